//! Views that split axes or merge them.
//!
//! Both directions are described from the side with fewer axes: `[[0, 1], [2]]` says that its first axis stands for
//! axes 0 and 1 of the other side, and its second for axis 2.

use std::ops::Range;

use tegula_ir::constraint::{INDEX, MEMREF};
use tegula_ir::interp::MemRef;
use tegula_ir::{Attr, AttrValue, DYNAMIC, Env, Eval, Evaluated, Fold, Folded, Ir, Op, Parser, Printer, Result};
use tegula_ir::{Syntax, Type, Value, Verify, ensure, op};

use super::view::{may_describe, typed};
use super::{holds_the_same, may_agree, multiply};
use crate::mixed::Mixed;

/// For each axis of the smaller rank, the axes of the larger rank that it stands for. They follow each other from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reassociation(pub Vec<Range<usize>>);

impl AttrValue for Reassociation {
    const DESCRIPTION: &'static str = "groups of consecutive axes, such as `[[0, 1], [2]]`";

    fn to_attr(&self) -> Attr {
        let group = |axes: &Range<usize>| Attr::Array(axes.clone().map(|axis| axis.to_attr()).collect());
        Attr::Array(self.0.iter().map(group).collect())
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        let mut next = 0;
        let group = |axes: &Attr| {
            let axes = axes.as_array().filter(|axes| !axes.is_empty())?;
            let range = next..next + axes.len();
            next = range.end;
            axes.iter().map(usize::from_attr).eq(range.clone().map(Some)).then_some(range)
        };
        attr.as_array()?.iter().map(group).collect::<Option<_>>().map(Self)
    }
}

impl Reassociation {
    /// The size of each group, where any number may be [`DYNAMIC`].
    pub(super) fn merge_sizes(&self, sizes: &[i64]) -> Vec<i64> {
        self.0.iter().map(|axes| sizes[axes.clone()].iter().copied().fold(1, multiply)).collect()
    }

    /// The stride of each group, unless the axes of one are known not to be contiguous.
    fn merge_strides(&self, sizes: &[i64], strides: &[i64]) -> Option<Vec<i64>> {
        let merge = |axes: &Range<usize>| {
            let mut stepping = axes.clone().rev().filter(|&axis| sizes[axis] != 1);
            let inner = stepping.next().unwrap_or(axes.start);
            let mut extent = multiply(strides[inner], sizes[inner]);
            for axis in stepping {
                let is_next = extent == 0 || may_agree(&[extent], &[strides[axis]]);
                extent = is_next.then(|| multiply(extent, sizes[axis]))?;
            }
            // An axis of unknown size may have the size 1, and then its stride says nothing.
            Some(if sizes[inner] == DYNAMIC && inner != axes.start { DYNAMIC } else { strides[inner] })
        };
        self.0.iter().map(merge).collect()
    }

    /// The strides of the axes with these `sizes` that the groups, which have these `strides`, split into.
    fn split_strides(&self, sizes: &[i64], strides: &[i64]) -> Vec<i64> {
        let mut split = vec![1; sizes.len()];
        for (axes, &stride) in self.0.iter().zip(strides) {
            axes.clone().rev().fold(stride, |stride, axis| {
                split[axis] = stride;
                multiply(stride, sizes[axis])
            });
        }
        split
    }

    fn verify(&self, merged: Type, split: Type) -> Result {
        ensure!(holds_the_same(merged, split), "cannot relate {merged} to {split}, which holds something else");
        let covers = self.0.last().map_or(split.shape().iter().all(|&size| size == 1), |last| last.end == split.rank());
        ensure!(covers && self.0.len() == merged.rank(), "needs a group of the axes of {split} for each of {merged}");
        for (axes, (size, &wanted)) in
            self.0.iter().zip(self.merge_sizes(split.shape()).into_iter().zip(merged.shape()))
        {
            let size = if split.shape()[axes.clone()].contains(&DYNAMIC) { DYNAMIC } else { size };
            ensure!(size == wanted, "has sizes in {split} whose products are not those of {merged}");
        }
        Ok(())
    }
}

/// Splits axes. It is poison unless the new sizes multiply to the old ones.
///
/// ```mlir
/// %rows = memref.expand_shape %m [[0, 1]] output_shape [%n, 4] : memref<?xf32> into memref<?x4xf32>
/// ```
#[op("memref.expand_shape", Pure)]
pub struct ExpandShape {
    #[ty(MEMREF)]
    pub source: Value,
    pub reassociation: Reassociation,
    /// One for each [`DYNAMIC`] in `static_sizes`.
    #[ty(INDEX)]
    pub sizes: Vec<Value>,
    #[attr("static_output_shape")]
    pub static_sizes: Vec<i64>,
    #[result]
    #[ty(MEMREF)]
    pub result: Type,
}

impl Syntax for ExpandShape {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (source, reassociation) = (parser.operand()?, Reassociation::parse(parser)?);
        parser.expect("output_shape")?;
        let (static_sizes, sizes) = Mixed::parse(parser)?;
        parser.attr_dict()?;
        let ty = parser.colon_type()?;
        parser.expect("into")?;
        Ok(Self { source: parser.resolve(source, ty)?, reassociation, sizes, static_sizes, result: parser.ty()? })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        self.reassociation.print(printer.text(" ").value(self.source).text(" "));
        Mixed(&self.static_sizes, &self.sizes).print(printer.text(" output_shape "));
        printer.attr_dict(op, &["reassociation", "static_output_shape"]);
        printer.text(" : ").type_of(self.source).text(" into ").ty(self.result);
    }
}

impl Verify for ExpandShape {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, shape) = (ir.ty(self.source), self.result.shape());
        self.reassociation.verify(source, self.result)?;
        Mixed(&self.static_sizes, &self.sizes).verify("sizes")?;
        let fits = |(strides, offset): (Vec<i64>, i64)| {
            may_describe(self.result, shape, &self.reassociation.split_strides(shape, &strides), offset)
        };
        let agrees = may_agree(&self.static_sizes, shape) && source.strides().is_none_or(fits);
        ensure!(agrees, "cannot give {} from {source} with this output shape", self.result);
        Ok(())
    }
}

impl Eval for ExpandShape {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let view = || {
            let source: &MemRef = env.other(self.source).ok()?;
            let sizes = Mixed(&self.static_sizes, &self.sizes).evaluate(env)?;
            let fits = sizes.iter().all(|&size| size >= 0) && self.reassociation.merge_sizes(&sizes) == source.sizes;
            let strides = self.reassociation.split_strides(&sizes, &source.strides);
            fits.then_some(MemRef { base: source.base, offset: source.offset, sizes, strides })
        };
        Ok(typed(view(), self.result).into())
    }
}

impl Fold for ExpandShape {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let Some(inner) = ir.def::<CollapseShape>(self.source).filter(|_| ir.ty(self.source) != self.result) else {
            return Some(self.source.into());
        };
        // With one unknown size in a group, and no zero beside it, the group's product says what it is.
        let is_determined = |axes: &Range<usize>| {
            let sizes = &self.result.shape()[axes.clone()];
            sizes.iter().filter(|&&size| size <= 0).count() <= 1
        };
        let undoes = inner.reassociation == self.reassociation && self.reassociation.0.iter().all(is_determined);
        undoes.then(|| inner.source.into())
    }
}

/// Merges axes. It is poison unless those of each group are contiguous.
///
/// ```mlir
/// %flat = memref.collapse_shape %m [[0, 1]] : memref<?x4xf32> into memref<?xf32>
/// ```
#[op("memref.collapse_shape", Pure)]
#[syntax("$source $reassociation attr-dict `:` type($source) `into` type($result)")]
pub struct CollapseShape {
    #[ty(MEMREF)]
    pub source: Value,
    pub reassociation: Reassociation,
    #[result]
    #[ty(MEMREF)]
    pub result: Type,
}

impl Verify for CollapseShape {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        self.reassociation.verify(self.result, source)?;
        let Some((strides, offset)) = source.strides() else { return Ok(()) };
        let merged = self.reassociation.merge_strides(source.shape(), &strides);
        ensure!(merged.is_some(), "cannot merge axes of {source} that are not contiguous");
        let fits = merged.is_some_and(|merged| may_describe(self.result, self.result.shape(), &merged, offset));
        ensure!(fits, "cannot give {} from {source}", self.result);
        Ok(())
    }
}

impl Eval for CollapseShape {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let view = || {
            let source: &MemRef = env.other(self.source).ok()?;
            let strides = self.reassociation.merge_strides(&source.sizes, &source.strides)?;
            let sizes = self.reassociation.merge_sizes(&source.sizes);
            Some(MemRef { base: source.base, offset: source.offset, sizes, strides })
        };
        Ok(typed(view(), self.result).into())
    }
}

impl Fold for CollapseShape {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let undone = ir.def::<ExpandShape>(self.source).filter(|inner| inner.reassociation == self.reassociation);
        Some(undone.map_or(self.source, |inner| inner.source).into())
    }
}
