//! What is still known of a view once it has become a tile of pointers.

use tegula_ir::constraint::I64;
use tegula_ir::{Env, Eval, Evaluated, Ir, Op, Result, Type, Value, Verify, ensure, op};

use crate::tile;

fn view_behind(pointers: Type) -> Option<Type> {
    Some(tile::view(tile::pointee(pointers.element()).filter(|_| pointers.is_tensor())?, pointers.rank()))
}

/// Gives `pointer`, with the promise that it points to the tile at `offsets` in `view`, and that an access through it is
/// masked to exactly the part that is inside. A bulk copy may then stand in for the access.
///
/// ```mlir
/// %1 = simt.window %0 is %view[%row, %column] : tensor<8x64x!tile.ptr<f16>>
/// ```
#[op("simt.window", Pure, Elementwise, result = pointer)]
#[syntax("$pointer `is` $view `[` $offsets `]` attr-dict `:` type($pointer)")]
pub struct Window {
    pub pointer: Value,
    #[ty(view_behind(pointer))]
    pub view: Value,
    #[ty(I64)]
    pub offsets: Vec<Value>,
}

impl Verify for Window {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(self.offsets.len() == ir.ty(self.pointer).rank(), "needs an offset for each axis");
        Ok(())
    }
}

impl Eval for Window {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(env.get(self.pointer).clone().into())
    }
}
