//! Views that lay the same memory out anew.

use smallvec::smallvec;
use tegula_ir::constraint::{Constraint, INDEX, MEMREF};
use tegula_ir::interp::MemRef;
use tegula_ir::{AffineExpr, AffineMap, DYNAMIC, Effect, EffectList, Effects, Env, Eval, Evaluated, Fold, Folded, Ir};
use tegula_ir::{Op, Parser, Printer, Result, Syntax, Type, Value, Verify, bail, ensure, op, row_major_strides};

use super::access::element_bytes;
use super::view::{may_describe, typed};
use super::{ANY_MEMREF, holds_the_same, is_row_major, space};
use crate::mixed::Mixed;

const BYTES: Constraint =
    Constraint::new("a memref of i8 with one axis", |ty| ty.is_memref() && ty.rank() == 1 && ty.element() == Type::I8);
const SHAPE: Constraint = Constraint::new("a memref of signless integers or indices with one axis", |ty| {
    ty.is_memref() && ty.rank() == 1 && ty.element().is_int_or_index()
});

/// A row-major view of these sizes, unless one is negative.
fn row_major(base: u64, offset: i64, sizes: Vec<i64>) -> Option<MemRef> {
    sizes.iter().all(|&size| size >= 0).then(|| MemRef { base, offset, strides: row_major_strides(&sizes), sizes })
}

/// Some bytes of a buffer, as row-major elements of any type.
///
/// ```mlir
/// %matrix = memref.view %bytes[%shift][%rows] : memref<2048xi8> to memref<?x4xf32>
/// ```
#[op("memref.view", Pure)]
#[syntax("$source `[` $byte_shift `]` `` `[` $sizes `]` attr-dict `:` type($source) `to` type($result)")]
pub struct View {
    #[ty(BYTES)]
    pub source: Value,
    #[ty(INDEX)]
    pub byte_shift: Value,
    /// One for each dynamic size.
    #[ty(INDEX)]
    pub sizes: Vec<Value>,
    #[result]
    #[ty(MEMREF)]
    pub result: Type,
}

impl Verify for View {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        let fits = is_row_major(source) && is_row_major(self.result) && space(source) == space(self.result);
        ensure!(fits, "needs memrefs with no layout in one memory space, but has {source} and {}", self.result);
        Mixed(self.result.shape(), &self.sizes).verify("sizes")
    }
}

impl Eval for View {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let view = || {
            let base = env.other::<MemRef>(self.source).ok()?.base.wrapping_add(env.scalar(self.byte_shift).bits()?);
            row_major(base, 0, Mixed(self.result.shape(), &self.sizes).evaluate(env)?)
        };
        Ok(typed(view(), self.result).into())
    }
}

/// The elements of a row-major memref, in the shape that another memref holds.
///
/// ```mlir
/// %matrix = memref.reshape %m(%shape) : (memref<8xf32>, memref<2xindex>) -> memref<?x?xf32>
/// ```
#[op("memref.reshape")]
#[syntax("$source `(` $shape `)` attr-dict `:` functional-type(operands, results)")]
pub struct Reshape {
    #[ty(ANY_MEMREF)]
    pub source: Value,
    #[ty(SHAPE)]
    pub shape: Value,
    #[result]
    #[ty(ANY_MEMREF)]
    pub result: Type,
}

impl Verify for Reshape {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, result, rank) = (ir.ty(self.source), self.result, ir.ty(self.shape).shape()[0]);
        let fits = source.element() == result.element() && is_row_major(source) && is_row_major(result);
        ensure!(fits, "needs memrefs of one element type with no layout, but has {source} and {result}");
        ensure!(!result.is_memref() || rank != DYNAMIC, "needs a shape of static length to give a ranked memref");
        ensure!(!result.is_memref() || rank == result.rank() as i64, "has {rank} sizes for {result}");
        Ok(())
    }
}

impl Effects for Reshape {
    fn effects(&self, _: &Ir) -> EffectList {
        smallvec![Effect::Read(Some(self.shape))]
    }
}

impl Eval for Reshape {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (shape, ty): (&MemRef, _) = (env.other(self.shape)?, env.ir.ty(self.shape).element());
        let size = |axis| env.machine.memory.load(shape.address(&[axis], element_bytes(ty)?)?, ty)?.defined("a size");
        let sizes = (0..shape.sizes[0]).map(|axis| Ok(size(axis)? as i64)).collect::<Result<_>>()?;
        let view =
            env.other::<MemRef>(self.source).ok().and_then(|source| row_major(source.base, source.offset, sizes));
        Ok(typed(view, self.result).into())
    }
}

/// The same elements with the axes in another order.
///
/// ```mlir
/// %columns = memref.transpose %m (i, j) -> (j, i) : memref<4x8xf32> to memref<8x4xf32, strided<[1, 8]>>
/// ```
#[op("memref.transpose", Pure)]
pub struct Transpose {
    #[ty(MEMREF)]
    pub source: Value,
    /// The axis of the source that each axis of the result is.
    pub permutation: AffineMap,
    #[result]
    #[ty(MEMREF)]
    pub result: Type,
}

impl Transpose {
    /// The permutation, unless the map is none.
    pub(super) fn axes(&self) -> Option<Vec<usize>> {
        let mut is_free = vec![true; self.permutation.dims()];
        let axes = self.permutation.results().iter().map(|expr| match *expr {
            AffineExpr::Dim(axis) => std::mem::take(&mut is_free[axis]).then_some(axis),
            _ => None,
        });
        axes.collect::<Option<Vec<_>>>().filter(|axes| axes.len() == self.permutation.inputs())
    }
}

fn permute(numbers: &[i64], axes: &[usize]) -> Vec<i64> {
    axes.iter().map(|&axis| numbers[axis]).collect()
}

impl Syntax for Transpose {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (source, names) = (parser.operand()?, parser.delimited("(", ")", Parser::keyword)?);
        parser.expect("->")?;
        let axes = parser.delimited("(", ")", |parser| parser.one_of(names.iter().copied()).map(AffineExpr::Dim))?;
        parser.attr_dict()?;
        let (ty, permutation) = (parser.colon_type()?, AffineMap::new(names.len(), 0, axes));
        parser.expect("to")?;
        Ok(Self { source: parser.resolve(source, ty)?, permutation, result: parser.ty()? })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").value(self.source).text(&format!(" {}", self.permutation)).attr_dict(op, &["permutation"]);
        printer.text(" : ").type_of(self.source).text(" to ").ty(self.result);
    }
}

impl Verify for Transpose {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        let Some(axes) = self.axes().filter(|axes| axes.len() == source.rank()) else {
            bail!("needs a permutation of the axes of {source}, but has `{}`", self.permutation)
        };
        let shape = permute(source.shape(), &axes);
        let fits =
            |(strides, offset): (Vec<i64>, i64)| may_describe(self.result, &shape, &permute(&strides, &axes), offset);
        let agrees = holds_the_same(source, self.result) && shape == self.result.shape();
        ensure!(agrees && source.strides().is_none_or(fits), "cannot give {} from {source}", self.result);
        Ok(())
    }
}

impl Eval for Transpose {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let view = env.other::<MemRef>(self.source).ok().zip(self.axes()).map(|(source, axes)| MemRef {
            sizes: permute(&source.sizes, &axes),
            strides: permute(&source.strides, &axes),
            ..*source
        });
        Ok(typed(view, self.result).into())
    }
}

impl Fold for Transpose {
    fn fold(&self, _: &Ir) -> Option<Folded> {
        self.axes()?.is_sorted().then(|| self.source.into())
    }
}

/// The same view, as an address in another memory space.
///
/// ```mlir
/// %generic = memref.memory_space_cast %shared : memref<8xf32, 3> to memref<8xf32>
/// ```
#[op("memref.memory_space_cast", Pure)]
#[syntax("$source attr-dict `:` type($source) `to` type($result)")]
pub struct MemorySpaceCast {
    #[ty(ANY_MEMREF)]
    pub source: Value,
    #[result]
    #[ty(ANY_MEMREF)]
    pub result: Type,
}

impl Verify for MemorySpaceCast {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        let parts = |ty: Type| (ty.is_memref(), ty.element(), ty.shape(), super::layout(ty));
        ensure!(parts(source) == parts(self.result), "may change only the memory space of {source}");
        Ok(())
    }
}

impl Eval for MemorySpaceCast {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(env.get(self.source).clone().into())
    }
}

impl Fold for MemorySpaceCast {
    fn fold(&self, _: &Ir) -> Option<Folded> {
        Some(self.source.into())
    }
}
