//! The analyses of one function, on structured control flow and on jumps.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use tegula_ir::{Block, Ir, Op, Type, Value, sign_extend};
use tegula_passes::analysis::{BlockFacts, Constancy, Liveness, Origins, Solution};

use crate::programs::{Observe, Program};

fn both_forms(program: Program) -> [Program; 2] {
    [program.after("convert-scf-to-cf"), program]
}

/// Whether a path from the start of `first` gets to a use of `value` before its definition.
fn leads_to_use(ir: &Ir, first: Op, value: Value, seen: &mut BTreeSet<Block>) -> bool {
    if ir.operands(first).contains(&value) {
        return true;
    }
    ir.defining_op(value) != Some(first) && leads_on_to_use(ir, first, value, seen)
}

/// The same, from just after `op`.
fn leads_on_to_use(ir: &Ir, op: Op, value: Value, seen: &mut BTreeSet<Block>) -> bool {
    if let Some(next) = ir.next_op(op) {
        return leads_to_use(ir, next, value, seen);
    }
    let mut successors = ir.successors(op).iter().filter(|&&next| !ir.arguments(next).contains(&value));
    successors.any(|&next| seen.insert(next) && leads_to_use(ir, ir.first_op(next).unwrap(), value, seen))
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn constants_ranges_and_reachability_hold_in_a_run(program in Program::any()) {
        for program in both_forms(program) {
            let ir = &program.ir;
            let (solution, facts) = (Solution::<Constancy>::new(ir), ir.analysis::<BlockFacts>());
            for event in program.run().0 {
                prop_assert!(solution.is_reachable(ir.parent_block(event.op).unwrap()));
                let constant = solution.of(event.value).unwrap().attr();
                prop_assert!(constant.is_none_or(|constant| constant.as_bits() == Some(event.bits)));
                let range = facts.of(event.value).range();
                prop_assert!(ir.ty(event.value) != Type::I8 || range.contains(&sign_extend(event.bits, 8)));
            }
        }
    }

    #[test]
    fn views_of_one_buffer_may_alias(program in Program::any()) {
        for program in both_forms(program) {
            let origins = Origins::new(&program.ir, true);
            let mut views = BTreeMap::<u64, BTreeSet<Value>>::new();
            for event in program.run().0.into_iter().filter(|event| program.ir.ty(event.value).is_memref()) {
                let others = views.entry(event.bits).or_default();
                others.insert(event.value);
                prop_assert!(others.iter().all(|&other| origins.may_alias(other, event.value)));
            }
        }
    }

    #[test]
    fn a_value_is_live_from_its_definition_to_each_use_in_a_run(program in Program::any()) {
        let (ir, trace) = (&program.ir, program.run().0);
        let liveness = ir.analysis::<Liveness>();
        for (now, event) in trace.iter().enumerate().take(200) {
            // The op after an observation runs next. If it is another, it marks a definition rather than a use.
            let Some(next) = ir.next_op(event.op).filter(|&next| !ir.is::<Observe>(next)) else { continue };
            for &value in ir.operands(next).iter().filter(|&&value| ir.ty(value) == Type::I8) {
                let Some(defined) = trace[..=now].iter().rposition(|earlier| earlier.value == value) else { continue };
                let range = liveness.range(ir, value);
                prop_assert!(trace[defined..=now].iter().all(|between| range.is_live_after(between.op)));
            }
        }
    }

    #[test]
    fn liveness_is_what_a_search_of_every_path_finds(program in Program::any()) {
        let ir = &program.after("convert-scf-to-cf").ir;
        let liveness = ir.analysis::<Liveness>();
        for observed in ir.all::<Observe>().into_iter().step_by(7) {
            let value = ir.operands(observed)[0];
            let range = liveness.range(ir, value);
            for op in ir.walk(ir.root()).step_by(3) {
                prop_assert_eq!(range.is_live_after(op), leads_on_to_use(ir, op, value, &mut BTreeSet::new()));
            }
            for &block in ir.blocks(ir.function_body().unwrap()) {
                let is_used = leads_to_use(ir, ir.first_op(block).unwrap(), value, &mut BTreeSet::new());
                prop_assert_eq!(range.is_live_in(block), is_used && !ir.arguments(block).contains(&value));
            }
        }
    }
}

const VIEWS: &str = "
    func.func @f(%a: memref<8xi8>, %b: memref<8xi8>, %c: i1)
        -> (memref<8xi8>, memref<8xi8>, memref<8xi8>, memref<2xi8, strided<[1], offset: 4>>, memref<8xi8>) {
      %own = memref.alloc() : memref<8xi8>
      %window = memref.subview %own[4] [2] [1] : memref<8xi8> to memref<2xi8, strided<[1], offset: 4>>
      %either = arith.select %c, %own, %a : memref<8xi8>
      return %a, %b, %own, %window, %either
        : memref<8xi8>, memref<8xi8>, memref<8xi8>, memref<2xi8, strided<[1], offset: 4>>, memref<8xi8>
    }";

#[test]
fn only_views_of_one_buffer_alias() {
    let module = crate::registry().parse(VIEWS, "views.mlir").unwrap();
    let ir = module.children().next().unwrap();
    let &[a, b, own, window, either] = ir.yielded(ir.function_body().unwrap()) else { panic!("it returns five") };
    let (entry_point, callee) = (Origins::new(ir, true), Origins::new(ir, false));
    assert!(!entry_point.may_alias(a, b) && callee.may_alias(a, b));
    assert!(callee.may_alias(window, own) && !callee.may_alias(window, a));
    assert!(callee.may_alias(either, window) && callee.may_alias(either, a));
    assert_eq!(callee.allocation(window), ir.defining_op(own));
}
