//! What `--fast-math` means.

use tegula_dialects::arith::FastMath;
use tegula_ir::{AttrValue, Ir, Result, pass};

/// Lets every float op be contracted, reassociated and approximated, and ignore the sign of zero.
///
/// It does not set `nnan` or `ninf`, which would turn a softmax's `-inf` padding into poison.
#[pass("fast-math")]
pub(crate) fn fast_math(ir: &mut Ir) -> Result {
    let allowed = FastMath::REASSOC | FastMath::NSZ | FastMath::ARCP | FastMath::CONTRACT | FastMath::AFN;
    for op in ir.all_ops() {
        if ir.info(op).is_inherent("fastmath") {
            let flags = ir.attr(op, "fastmath").and_then(FastMath::from_attr).unwrap_or(FastMath::NONE);
            ir.set_attr(op, "fastmath", (flags | allowed).to_attr());
        }
    }
    Ok(())
}
