//! Building loops from closures.

use std::ops::Range;

use tegula_ir::{AffineMap, Builder, Type, Value};

use super::{Applied, For, Parallel, Span, Yield};
use crate::arith::AtomicKind;

/// Affine loops with constant bounds, on a [`Builder`]. For other bounds, see [`For::new`] and [`Parallel::new`].
pub trait Build {
    /// An `affine.for`, and its results. `body` gets the index and the carried values, and gives their next values.
    fn affine_for(
        &mut self,
        range: Range<i64>,
        step: i64,
        inits: &[Value],
        body: impl FnOnce(&mut Builder, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value>;

    /// An `affine.parallel` of one dimension, and its results. `body` gets the index, and gives a value for each of
    /// the reductions.
    fn affine_parallel(
        &mut self,
        range: Range<i64>,
        reductions: &[(AtomicKind, Type)],
        body: impl FnOnce(&mut Builder, Value) -> Vec<Value>,
    ) -> Vec<Value>;
}

fn span(range: Range<i64>, step: i64) -> Span {
    let bound = |number| Applied::new(&AffineMap::constants(&[number]), &[]);
    Span { lower: bound(range.start), upper: bound(range.end), step }
}

impl Build for Builder<'_> {
    fn affine_for(
        &mut self,
        range: Range<i64>,
        step: i64,
        inits: &[Value],
        body: impl FnOnce(&mut Builder, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let body = self.region(&[vec![Type::INDEX], self.types(inits)].concat(), |b, arguments| {
            let operands = body(b, arguments[0], &arguments[1..]);
            b.build(Yield { operands });
        });
        self.values(For::new(span(range, step), inits.to_vec(), body))
    }

    fn affine_parallel(
        &mut self,
        range: Range<i64>,
        reductions: &[(AtomicKind, Type)],
        body: impl FnOnce(&mut Builder, Value) -> Vec<Value>,
    ) -> Vec<Value> {
        let body = self.region(&[Type::INDEX], |b, arguments| {
            let operands = body(b, arguments[0]);
            b.build(Yield { operands });
        });
        self.values(Parallel::new(&[span(range, 1)], reductions, body))
    }
}
