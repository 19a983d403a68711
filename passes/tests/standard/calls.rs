//! The call graph and `symbol-dce`, against the transitive closure of random calls.

use std::fmt::Write;

use proptest::prelude::*;
use tegula_ir::{Ir, Op};
use tegula_passes::analysis::CallGraph;

const COUNT: usize = 7;

/// Only the first function is public.
fn module(calls: &[(usize, usize)]) -> Ir {
    let mut text = String::new();
    for function in 0..COUNT {
        writeln!(text, "func.func {} @f{function}() {{", if function == 0 { "" } else { "private" }).unwrap();
        for (_, callee) in calls.iter().filter(|call| call.0 == function) {
            writeln!(text, "call @f{callee}() : () -> ()").unwrap();
        }
        text.push_str("return }\n");
    }
    crate::registry().parse(&text, "calls.mlir").unwrap()
}

fn leads_to(calls: &[(usize, usize)], from: usize, to: usize) -> bool {
    let mut reached = [false; COUNT];
    for _ in 0..COUNT {
        calls.iter().for_each(|&(caller, callee)| reached[callee] |= caller == from || reached[caller]);
    }
    reached[to]
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn the_graph_has_the_calls_and_their_cycles(calls in prop::collection::vec((0..COUNT, 0..COUNT), 0..14)) {
        let module = module(&calls);
        let (graph, ops) = (CallGraph::new(&module), module.symbols().map(|(_, op)| op).collect::<Vec<Op>>());
        let group = |function: usize| graph.bottom_up().iter().position(|group| group.contains(&ops[function])).unwrap();
        for (from, to) in (0..COUNT).flat_map(|from| (0..COUNT).map(move |to| (from, to))) {
            let wanted = usize::from(calls.contains(&(from, to)));
            prop_assert_eq!(graph.callees(ops[from]).filter(|&op| op == ops[to]).count(), wanted);
            prop_assert_eq!(graph.callers(ops[to]).filter(|&op| op == ops[from]).count(), wanted);
            let (forth, back) = (leads_to(&calls, from, to), leads_to(&calls, to, from));
            prop_assert_eq!(group(from) == group(to), from == to || (forth && back));
            prop_assert!(!forth || group(to) <= group(from));
            prop_assert_eq!(graph.is_recursive(ops[from]), leads_to(&calls, from, from));
        }
    }

    #[test]
    fn what_a_public_function_leads_to_is_kept(calls in prop::collection::vec((0..COUNT, 0..COUNT), 0..14)) {
        let mut module = module(&calls);
        crate::registry().run("symbol-dce", &mut module).unwrap();
        let wanted = (0..COUNT).filter(|&to| to == 0 || leads_to(&calls, 0, to)).map(|function| format!("f{function}"));
        prop_assert!(module.symbols().map(|(name, _)| name.to_string()).eq(wanted));
    }
}
