//! From typed PTX instructions to the inline assembly that the back end knows.

use tegula_dialects::ptx;
use tegula_ir::{Builder, Ir, Result, pass};

/// Replaces each op of the `ptx` dialect with an `llvm.inline_asm`, which the interpreter cannot run.
#[pass("convert-ptx-to-llvm")]
pub(crate) fn convert_ptx_to_llvm(ir: &mut Ir) -> Result {
    for op in ir.all_ops() {
        if let Some(results) = ptx::spell(&mut Builder::before(ir, op), op) {
            ir.replace(op, &results);
        }
    }
    Ok(())
}
