//! What `--fast-math` means.

use tegula_dialects::arith::FastMath;
use tegula_ir::{AttrValue, Ir, Op, Result, pass};

/// Lets every float op be contracted, reassociated and approximated, and ignore the sign of zero.
///
/// It does not set `nnan` or `ninf`, which would turn a softmax's `-inf` padding into poison.
#[pass("fast-math")]
pub(crate) fn fast_math(ir: &mut Ir) -> Result {
    let allowed = FastMath::REASSOC | FastMath::NSZ | FastMath::ARCP | FastMath::CONTRACT | FastMath::AFN;
    for op in ir.all_ops() {
        // Some ops, such as `tile.dot`, take integers too.
        if ir.operands(op).iter().any(|&operand| ir.ty(operand).element().is_float()) {
            allow(ir, op, allowed);
        }
    }
    Ok(())
}

/// The op's fast-math flags.
pub(crate) fn flags(ir: &Ir, op: Op) -> FastMath {
    ir.attr(op, "fastmath").and_then(FastMath::from_attr).unwrap_or(FastMath::NONE)
}

/// Adds to the op's fast-math flags, if it can have any.
pub(crate) fn allow(ir: &mut Ir, op: Op, allowed: FastMath) {
    if ir.info(op).is_inherent("fastmath") {
        ir.set_attr(op, "fastmath", (flags(ir, op) | allowed).to_attr());
    }
}
