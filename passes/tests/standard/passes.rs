//! Each pass keeps what a program observes.

use proptest::prelude::*;
use tegula_ir::Type;

use crate::programs::Program;

const PIPELINES: [&str; 8] = [
    "sccp",
    "int-range-optimizations",
    "mem2reg",
    "scf-for-loop-peeling{skip-partial=false}",
    "scf-for-loop-peeling{peel-front=true}",
    "convert-scf-to-cf,mem2reg{region-simplify=false}",
    "convert-scf-to-cf,mem2reg,sccp",
    "convert-scf-to-cf,mem2reg,int-range-optimizations",
];

/// The bytes that the program observes, if it is defined.
fn bytes(program: &Program) -> Option<Vec<u64>> {
    let (trace, is_defined) = program.run();
    let bytes = trace.iter().filter(|event| program.ir.ty(event.value) == Type::I8).map(|event| event.bits);
    is_defined.then(|| bytes.collect())
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn passes_refine_their_input(program in Program::any()) {
        // Lowering adds steps, so a long run might not end within the bound on them.
        if let Some(wanted) = bytes(&program).filter(|bytes| bytes.len() < 5_000) {
            for pipeline in PIPELINES {
                let after = program.after(pipeline);
                prop_assert!(bytes(&after).as_ref() == Some(&wanted), "{pipeline} gave\n{:?}", after.ir);
            }
        }
    }
}
