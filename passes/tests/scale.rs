//! Long functions must take near-linear time and no stack to speak of.
//!
//! At this size a quadratic step would run for minutes, and a recursive one would overflow a test thread's stack.
//! Set `TEGULA_SCALE_OPS=1000000` for the full size.

use tegula_ir::{Ir, Registry};

fn size() -> usize {
    std::env::var("TEGULA_SCALE_OPS").map_or(30_000, |ops| ops.parse().expect("TEGULA_SCALE_OPS is a number"))
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    tegula_passes::register(&mut registry);
    registry
}

/// The ops that are left of a function made of `count` links and an end, once it is cleaned up, copied and read back.
fn ops_left(count: usize, link: impl Fn(usize, usize) -> String, end: &str) -> usize {
    let links: String = (0..count).map(|this| link(this, this + 1) + "\n").collect();
    let text = format!(
        "func.func private @flag() -> i1
         func.func @long(%v0: index, %buffer: memref<index>) -> index {{
           %zero = arith.constant 0 : index
           %k0 = arith.constant 1 : index
           {links} {end} : index
         }}"
    );
    let registry = registry();
    let mut ir = registry.parse(&text, "long.mlir").unwrap();
    registry.run("canonicalize,cse,dce", &mut ir).unwrap();
    let read_back = registry.parse(&ir.clone().to_string(), "printed.mlir").unwrap();
    read_back.children().map(Ir::all_ops).map(|ops| ops.len()).sum()
}

#[test]
fn a_use_chain_stays_if_it_is_live_and_goes_if_it_is_dead() {
    let link = |this, next| format!("%v{next} = arith.muli %v{this}, %v{this} : index");
    assert_eq!(ops_left(size(), link, &format!("return %v{}", size())), size() + 1);
    assert_eq!(ops_left(size(), link, "return %v0"), 1);
}

#[test]
fn a_chain_of_constants_folds() {
    let link = |this, next| format!("%k{next} = arith.addi %k{this}, %k0 : index");
    assert_eq!(ops_left(size(), link, &format!("return %k{}", size())), 2);
}

#[test]
fn one_value_takes_over_every_use() {
    let count = size() / 2;
    let stored = |next, value| format!("%v{next} = {value} : index memref.store %v{next}, %buffer[] : memref<index>");
    let identity = |this, next| stored(next, format!("arith.addi %v{this}, %zero"));
    let repeat = |_, next| stored(next, "arith.muli %v0, %v0".to_owned());
    assert!(ops_left(count, identity, "return %v0") <= count + 1);
    assert!(ops_left(count, repeat, "return %v0") <= count + 2);
}

#[test]
fn a_row_of_blocks_merges() {
    let link = |this, next| format!("cf.br ^b{next}(%v{this} : index) ^b{next}(%v{next}: index):");
    assert_eq!(ops_left(size(), link, &format!("return %v{}", size())), 1);
}

#[test]
fn many_blocks_may_share_an_exit() {
    let count = size() / 2;
    let link = |_, next| format!("%c{next} = call @flag() : () -> i1 cf.cond_br %c{next}, ^b{next}, ^exit ^b{next}:");
    assert_eq!(ops_left(count, link, "return %zero : index ^exit: return %v0"), 2 * count + 3);
}

#[test]
fn equality_saturation_works_through_a_long_chain() {
    // Each op costs far more here than in the clean-ups.
    let count = size() / 10;
    let link = |this: usize| {
        format!(
            "%p{this} = math.ctpop %v{this} : i32  %s{this} = arith.addi %p{this}, %y overflow<nsw> : i32
             %v{} = arith.subi %s{this}, %y : i32\n",
            this + 1
        )
    };
    let links: String = (0..count).map(link).collect();
    let text = format!("func.func @long(%v0: i32, %y: i32) -> i32 {{ {links} return %v{count} : i32 }}");
    let registry = registry();
    let mut ir = registry.parse(&text, "long.mlir").unwrap();
    registry.run("egraph", &mut ir).unwrap();
    assert_eq!(ir.children().map(|function| function.all_ops().len()).sum::<usize>(), count + 1);
}

#[test]
fn deep_nests_are_refused_by_name() {
    for (start, open) in [("", "module {"), ("func.func private @f() -> ", "tuple<"), ("#deep = ", "[")] {
        let error = registry().parse(&(start.to_owned() + &open.repeat(100_000)), "deep.mlir").unwrap_err();
        assert_eq!(error.message(), "the nesting limit of 1000 levels is exceeded");
    }
}
