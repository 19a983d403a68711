//! The arithmetic that `arith` and `math` lack.

use tegula_ir::constraint::{Constraint, VECTOR, element_of};
use tegula_ir::{Env, Eval, Evaluated, Ir, Op, Result, Value, Verify, ensure, enum_attr, op};

use crate::arith::{AtomicKind, FastMath};
use crate::math;

const FLOAT_VECTOR: Constraint = Constraint::new("a vector of floats", |ty| ty.is_vector() && ty.element().is_float());

/// `lhs * rhs + acc` in each lane, rounded once.
///
/// ```mlir
/// %next = vector.fma %a, %b, %acc : vector<8xf32>
/// ```
#[op("vector.fma", Pure, result = lhs)]
#[syntax("$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs)")]
pub struct Fma {
    #[ty(FLOAT_VECTOR)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
    #[ty(same_as(lhs))]
    pub acc: Value,
}

impl Eval for Fma {
    fn eval(&self, env: &mut Env) -> Evaluated {
        math::Fma::new(self.lhs, self.rhs, self.acc).eval(env)
    }
}

enum_attr! {
    /// How a `vector.reduction` combines lanes. `add` and `mul` serve integers and floats alike.
    pub enum CombiningKind: "#vector.kind<" {
        Add "add" = 0, Mul "mul" = 1, MinUI "minui" = 2, MinSI "minsi" = 3, MinNumF "minnumf" = 4, MaxUI "maxui" = 5,
        MaxSI "maxsi" = 6, MaxNumF "maxnumf" = 7, And "and" = 8, Or "or" = 9, XOr "xor" = 10,
        MinimumF "minimumf" = 11, MaximumF "maximumf" = 12,
    }
}

const KINDS: [(CombiningKind, AtomicKind); 15] = {
    use {AtomicKind as Atomic, CombiningKind::*};
    [
        (Add, Atomic::AddF),
        (Add, Atomic::AddI),
        (Mul, Atomic::MulF),
        (Mul, Atomic::MulI),
        (MinUI, Atomic::MinU),
        (MinSI, Atomic::MinS),
        (MaxUI, Atomic::MaxU),
        (MaxSI, Atomic::MaxS),
        (And, Atomic::AndI),
        (Or, Atomic::OrI),
        (XOr, Atomic::XOrI),
        (MinNumF, Atomic::MinNumF),
        (MaxNumF, Atomic::MaxNumF),
        (MinimumF, Atomic::MinimumF),
        (MaximumF, Atomic::MaximumF),
    ]
};

impl CombiningKind {
    /// The kind that combines as `kind` does. `assign` has none.
    pub fn of(kind: AtomicKind) -> Option<Self> {
        KINDS.iter().find(|pair| pair.1 == kind).map(|pair| pair.0)
    }
}

/// Combines the lanes of a vector of one axis, in order, starting from `acc`. Without one a float sum starts from +0.
///
/// ```mlir
/// %sum = vector.reduction <add>, %v, %acc fastmath<reassoc> : vector<8xf32> into f32
/// ```
#[op("vector.reduction", Pure, result = element_of(vector))]
#[syntax(
    "` ` `<` $kind `>` `,` $vector (`,` $acc^)? (`fastmath` `` $fastmath^)? attr-dict
     `:` type($vector) `into` type($result)"
)]
pub struct Reduction {
    pub kind: CombiningKind,
    #[ty(VECTOR)]
    pub vector: Value,
    #[ty(element_of(vector))]
    pub acc: Option<Value>,
    #[attr(default)]
    pub fastmath: FastMath,
}

impl Reduction {
    fn combiner(&self, ir: &Ir) -> Option<AtomicKind> {
        KINDS.iter().find(|pair| pair.0 == self.kind && pair.1.accepts(ir.ty(self.vector))).map(|pair| pair.1)
    }
}

impl Verify for Reduction {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let ty = ir.ty(self.vector);
        ensure!(ty.rank() <= 1, "reduces one axis, but {ty} has {}", ty.rank());
        ensure!(self.combiner(ir).is_some(), "has a kind that cannot combine {}", ty.element());
        Ok(())
    }
}

impl Eval for Reduction {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (kind, ty) = (self.combiner(env.ir).expect("the kind is verified to fit"), env.result_type());
        let start = self.acc.map(|acc| env.scalar(acc)).or((kind == AtomicKind::AddF).then_some(0.into()));
        let lanes = start.into_iter().chain(env.get(self.vector).lanes().iter().copied());
        Ok(lanes.reduce(|total, lane| kind.apply(ty, total, lane)).expect("a vector has a lane").into())
    }
}
