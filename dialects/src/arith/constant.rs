//! `arith.constant`.

use tegula_ir::constraint::lane;
use tegula_ir::interp::Datum;
use tegula_ir::{Attr, Builder, Env, Eval, Evaluated, Ir, Op, Result, Type, Value, Verify, ensure, op};

/// A number, or a tensor or vector of numbers.
///
/// ```mlir
/// %0 = arith.constant dense<1.5> : vector<4xf32>
/// ```
#[op("arith.constant", Constant, result = value)]
#[syntax("attr-dict $value")]
pub struct Constant {
    pub value: Attr,
}

fn is_numeric(ty: Type) -> bool {
    lane(ty).is_int_or_index() || lane(ty).is_float()
}

impl Verify for Constant {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let ty = ir.ty(ir.result(op));
        ensure!(self.value.ty() == Some(ty), "has a value that is no constant of type {ty}");
        ensure!(is_numeric(ty), "must give signless integers, indices or floats, not {ty}");
        Ok(())
    }
}

impl Eval for Constant {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(Datum::from_attr(&self.value)?.into())
    }
}

pub(super) fn materialize(b: &mut Builder, value: &Attr, ty: Type) -> Option<Value> {
    (value.ty() == Some(ty) && is_numeric(ty)).then(|| b.value(Constant { value: value.clone() }))
}
