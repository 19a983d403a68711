//! Making vectors out of scalars and smaller vectors.

use tegula_ir::constraint::{Constraint, INDEX, VECTOR, element_of};
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{
    Canonicalize, Env, Eval, Evaluated, Fold, Folded, Ir, Match, Op, Result, Rewrite, Type, Value, Verify,
};
use tegula_ir::{ensure, op};

use super::{lanes, ravel};
use crate::memref::access::unravel;

const INDEX_VECTOR: Constraint = Constraint::new("a vector of index with one axis", |ty| {
    ty.is_vector() && ty.rank() == 1 && ty.element() == Type::INDEX
});
const MASK: Constraint = Constraint::new("a vector of i1", |ty| ty.is_vector() && ty.element() == Type::I1);

/// Repeats a scalar, or repeats a vector along new leading axes and along its axes of size 1.
///
/// ```mlir
/// %v = vector.broadcast %x : f32 to vector<8xf32>
/// ```
#[op("vector.broadcast", Pure)]
#[syntax("$source attr-dict `:` type($source) `to` type($result)")]
pub struct Broadcast {
    pub source: Value,
    #[result]
    #[ty(VECTOR)]
    pub result: Type,
}

impl Verify for Broadcast {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, result) = (ir.ty(self.source), self.result);
        let mut sizes = source.shape().iter().rev().zip(result.shape().iter().rev());
        let stretches = source.is_vector()
            && source.element() == result.element()
            && source.rank() <= result.rank()
            && sizes.all(|(&from, &to)| from == 1 || from == to);
        ensure!(source == result.element() || stretches, "cannot broadcast {source} to {result}");
        Ok(())
    }
}

impl Eval for Broadcast {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (source, from, to) = (env.get(self.source), env.ir.ty(self.source).shape(), self.result.shape());
        if from.is_empty() {
            return Ok(Datum::splat(self.result, source.lane(0))?.into());
        }
        let pick = |position| {
            let point = unravel(position, to).into_iter().skip(to.len() - from.len());
            source.lane(ravel(point.zip(from).map(|(index, size)| index % size), from))
        };
        Ok((0..lanes(to)).map(pick).collect::<Datum>().into())
    }
}

impl Fold for Broadcast {
    fn fold(&self, _: &Ir) -> Option<Folded> {
        Some(self.source.into())
    }
}

impl Canonicalize for Broadcast {
    fn canonicalize(self, m: Match) -> Rewrite {
        let source = m.def::<Self>(self.source).filter(|inner| inner.source != self.source)?.source;
        m.replace_with(Self { source, ..self })
    }
}

/// The indices 0, 1, 2 and so on.
///
/// ```mlir
/// %lanes = vector.step : vector<8xindex>
/// ```
#[op("vector.step", Pure)]
#[syntax("attr-dict `:` type($result)")]
pub struct Step {
    #[result]
    #[ty(INDEX_VECTOR)]
    pub result: Type,
}

impl Eval for Step {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok((0..lanes(self.result.shape()) as u64).map(Scalar::from).collect::<Datum>().into())
    }
}

/// The vector of these scalars, in row-major order.
///
/// ```mlir
/// %pair = vector.from_elements %x, %y : vector<2xf32>
/// ```
#[op("vector.from_elements", Pure)]
#[syntax("$elements attr-dict `:` type($result)")]
pub struct FromElements {
    #[ty(element_of(result))]
    pub elements: Vec<Value>,
    #[result]
    #[ty(VECTOR)]
    pub result: Type,
}

impl Verify for FromElements {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let count = self.elements.len();
        ensure!(self.result.element_count() == Some(count), "cannot make {} from {count} elements", self.result);
        Ok(())
    }
}

impl Eval for FromElements {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(self.elements.iter().map(|&element| env.scalar(element)).collect::<Datum>().into())
    }
}

impl Canonicalize for FromElements {
    fn canonicalize(self, m: Match) -> Rewrite {
        let (&source, rest) = self.elements.split_first()?;
        m.require(rest.iter().all(|&element| element == source))?;
        m.replace_with(Broadcast { source, result: self.result })
    }
}

/// The mask that is set where the index along each axis is below that axis's bound.
///
/// ```mlir
/// %mask = vector.create_mask %remaining : vector<8xi1>
/// ```
#[op("vector.create_mask", Pure)]
#[syntax("$bounds attr-dict `:` type($result)")]
pub struct CreateMask {
    #[ty(INDEX)]
    pub bounds: Vec<Value>,
    #[result]
    #[ty(MASK)]
    pub result: Type,
}

impl Verify for CreateMask {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let (given, wanted) = (self.bounds.len(), self.result.rank().max(1));
        ensure!(given == wanted, "has {given} bounds, but {} needs {wanted}", self.result);
        Ok(())
    }
}

impl Eval for CreateMask {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let Ok(bounds) = env.indices(&self.bounds, "a bound") else {
            return Ok(Datum::splat(self.result, Scalar::POISON)?.into());
        };
        let shape = if self.result.rank() == 0 { &[1] } else { self.result.shape() };
        let is_set = |position| unravel(position, shape).iter().zip(&bounds).all(|(index, bound)| index < bound);
        Ok((0..lanes(shape)).map(|position| u64::from(is_set(position)).into()).collect::<Datum>().into())
    }
}
