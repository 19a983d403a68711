//! From typed PTX instructions to the inline assembly that the back end knows.

use tegula_dialects::arith::{self, Build as _};
use tegula_dialects::{llvm, ptx};
use tegula_ir::{Builder, Ir, Op, Result, Type, pass};

/// Replaces each op of the `ptx` dialect with an `llvm.inline_asm`, which the interpreter cannot run.
#[pass("convert-ptx-to-llvm")]
pub(crate) fn convert_ptx_to_llvm(ir: &mut Ir) -> Result {
    for op in ir.all_ops() {
        if let Some(results) = ptx::spell(&mut Builder::before(ir, op), op) {
            ir.replace(op, &results);
        } else if ir.is::<arith::ShLI>(op) || ir.is::<arith::ShRUI>(op) {
            hide_wide_amount(&mut Builder::before(ir, op), op);
        }
    }
    Ok(())
}

/// LLVM 22 takes `n < 64 ? x << n : 0` for PTX's own shift, though that looks at only the low 32 bits of `n`. It cannot
/// see that pattern if we narrow the amount ourselves.
fn hide_wide_amount(b: &mut Builder, shift: Op) {
    let (amount, ty) = (b.operands(shift)[1], b.ty(b.result(shift)));
    let is_narrow = b.constant(amount).is_some() || b.def::<arith::ExtUI>(amount).is_some();
    if is_narrow || ![Type::I64, Type::INDEX].contains(&ty) {
        return;
    }
    let (operands, text, constraints) =
        (vec![b.cast_int(amount, Type::I64)], "cvt.u32.u64 $0, $1;".into(), "=r,l".into());
    let (has_side_effects, tail_call_kind, result) = (false, None, Some(Type::I32));
    let low = b.value(llvm::InlineAsm { operands, text, constraints, has_side_effects, tail_call_kind, result });
    let wide = b.value(arith::ExtUI::new(low, Type::I64));
    let amount = b.cast_int(wide, ty);
    b.set_operand(shift, 1, amount);
}
