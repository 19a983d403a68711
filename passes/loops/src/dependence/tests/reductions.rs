//! Which statements are reductions, and which of their dependences may be ignored.

use tegula_dialects::arith::AtomicKind;

use crate::dependence::carried_by;
use crate::testing;
use crate::tree::{Node, Path, Program};

/// A loop whose `body` has `%old` from `%sum[]` and `%x` from an array, and gives the `%new` to store.
fn folding(ty: &str, body: &str) -> Program {
    let body = body.replace(';', &format!(" : {ty}\n")).replace("$sum", &format!("%sum[] : memref<{ty}>\n"));
    testing::program(&format!(
        "func.func @f(%a: memref<8x{ty}>, %sum: memref<{ty}>) {{
           affine.for %i = 0 to 8 {{
             %x = affine.load %a[%i] : memref<8x{ty}>
             %old = affine.load %sum[] : memref<{ty}>
             {body}
             affine.store %new, %sum[] : memref<{ty}>
           }}
           return
         }}"
    ))
}

/// The kind of the last statement, and whether the loop carries only reductions.
fn classify(ty: &str, body: &str) -> (Option<AtomicKind>, bool) {
    let program = folding(ty, body);
    let reduction = program.body.iter().flat_map(Node::statements).last().and_then(|last| last.reduction());
    let carried = carried_by(&program, &Path::default().child(0, 0));
    assert!(!carried.is_empty());
    (reduction.map(|reduction| reduction.kind), carried.iter().all(|found| found.is_reduction))
}

#[test]
fn integers_and_extremes_may_be_reordered() {
    assert_eq!(classify("i32", "%new = arith.xori %x, %old;"), (Some(AtomicKind::XOrI), true));
    assert_eq!(classify("i32", "%new = arith.subi %old, %x;"), (Some(AtomicKind::AddI), true));
    assert_eq!(classify("f32", "%new = arith.maximumf %old, %x;"), (Some(AtomicKind::MaximumF), true));
    assert_eq!(classify("i32", "%new = arith.addi %old, %x overflow<nsw>;"), (Some(AtomicKind::AddI), false));
}

#[test]
fn every_op_of_a_float_sum_needs_reassoc() {
    let chain =
        |first| format!("%part = math.fma %x, %x, %old {first}; %new = arith.subf %part, %x fastmath<reassoc>;");
    assert_eq!(classify("f32", &chain("fastmath<fast>")), (Some(AtomicKind::AddF), true));
    assert_eq!(classify("f32", &chain("fastmath<contract>")), (Some(AtomicKind::AddF), false));
}

#[test]
fn other_recurrences_are_not_reductions() {
    for body in [
        "%new = arith.subi %x, %old;",
        "%new = arith.addi %old, %old;",
        "%part = arith.muli %old, %x; %new = arith.addi %part, %x;",
        "%part = arith.addi %old, %x; %new = arith.addi %part, %old;",
    ] {
        assert_eq!(classify("i32", body), (None, false), "{body}");
    }
    assert_eq!(classify("f32", "%new = math.fma %old, %x, %x fastmath<fast>;"), (None, false));
}

#[test]
fn another_use_of_the_element_keeps_the_order() {
    assert!(!classify("i32", "%again = affine.load $sum %new = arith.addi %old, %again;").1);
    assert!(!classify("i32", "%new = arith.addi %old, %x; affine.store %old, %a[%i] : memref<8xi32>\n").1);
    let after_a_sum = |op| {
        format!(
            "%first = arith.addi %old, %x; affine.store %first, $sum %next = affine.load $sum %new = {op} %next, %x;"
        )
    };
    assert!(classify("i32", &after_a_sum("arith.subi")).1);
    assert!(!classify("i32", &after_a_sum("arith.muli")).1);
}

#[test]
fn partial_differences_are_added() {
    let program = folding("f32", "%new = arith.subf %old, %x fastmath<reassoc>;");
    let statement = program.body[0].statements()[0];
    let combiner = statement.reduction().expect("it is a sum").combiner(statement);
    assert_eq!(
        (combiner.info.name(), combiner.attrs[0].1.to_string()),
        ("arith.addf", "#arith.fastmath<reassoc>".into())
    );
}
