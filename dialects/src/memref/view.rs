//! What is known of a view's shape: asking for it, and changing how much of it the type says.

use tegula_ir::constraint::INDEX;
use tegula_ir::interp::{Datum, MemRef, Scalar};
use tegula_ir::{Attr, DYNAMIC, Env, Eval, Evaluated, Fold, Folded, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::{ANY_MEMREF, Alloc, Alloca, ExpandShape, ReinterpretCast, SubView, View, holds_the_same, may_agree};
use crate::mixed::Mixed;

/// The size of one axis, or poison if there is no such axis.
///
/// ```mlir
/// %rows = memref.dim %buffer, %c0 : memref<?x8xf32>
/// ```
#[op("memref.dim", Pure, result = INDEX)]
#[syntax("attr-dict $source `,` $index `:` type($source)")]
pub struct Dim {
    #[ty(ANY_MEMREF)]
    pub source: Value,
    #[ty(INDEX)]
    pub index: Value,
}

impl Verify for Dim {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let ty = ir.ty(self.source);
        ensure!(!ty.is_memref() || ty.rank() > 0, "needs a memref that has an axis, but got {ty}");
        Ok(())
    }
}

impl Eval for Dim {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let size = || env.other::<MemRef>(self.source).ok()?.sizes.get(env.scalar(self.index).bits()? as usize);
        Ok(Scalar::from(size().map(|&size| size as u64)).into())
    }
}

impl Fold for Dim {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let axis = usize::try_from(ir.constant_int(self.index)?).ok()?;
        let source = ir.ty(self.source);
        let size = Some(*source.shape().get(axis)?).filter(|&size| size != DYNAMIC).map(|size| (size, None));
        match size.or_else(|| given_size(ir, self.source, axis))? {
            (DYNAMIC, value) => value.map(Folded::Value),
            (size, _) => Some(Attr::int(Type::INDEX, size).into()),
        }
    }
}

/// The number or the value that the op which makes `memref` was given as the size of `axis`.
fn given_size(ir: &Ir, memref: Value, axis: usize) -> Option<(i64, Option<Value>)> {
    let pick = |numbers: &[i64], values: &[Value], axis| Mixed(numbers, values).entries().nth(axis);
    if let Some(view) = ir.def::<SubView>(memref) {
        return pick(&view.static_sizes, &view.sizes, view.kept_axes(view.full_type(ir)?)?[axis]);
    }
    let listed = ir.def(memref).map(|view: ReinterpretCast| (view.static_sizes, view.sizes));
    if let Some((numbers, values)) =
        listed.or_else(|| ir.def(memref).map(|view: ExpandShape| (view.static_sizes, view.sizes)))
    {
        return pick(&numbers, &values, axis);
    }
    let sizes = ir.def(memref).map(|alloc: Alloc| alloc.sizes);
    let sizes = sizes.or_else(|| ir.def(memref).map(|alloca: Alloca| alloca.sizes));
    pick(ir.ty(memref).shape(), &sizes.or_else(|| ir.def(memref).map(|view: View| view.sizes))?, axis)
}

/// The number of axes.
///
/// ```mlir
/// %rank = memref.rank %buffer : memref<*xf32>
/// ```
#[op("memref.rank", Pure, result = INDEX)]
#[syntax("$memref attr-dict `:` type($memref)")]
pub struct Rank {
    #[ty(ANY_MEMREF)]
    pub memref: Value,
}

impl Eval for Rank {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(Scalar::from(env.other::<MemRef>(self.memref).ok().map(|view| view.sizes.len() as u64)).into())
    }
}

impl Fold for Rank {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let ty = ir.ty(self.memref);
        ty.is_memref().then(|| Attr::int(Type::INDEX, ty.rank() as i64).into())
    }
}

/// The same view, under a type that says more or less about it. It is poison if the new type is not true of it.
///
/// ```mlir
/// %any = memref.cast %buffer : memref<4xf32> to memref<?xf32>
/// ```
#[op("memref.cast", Pure)]
#[syntax("$source attr-dict `:` type($source) `to` type($result)")]
pub struct Cast {
    #[ty(ANY_MEMREF)]
    pub source: Value,
    #[result]
    #[ty(ANY_MEMREF)]
    pub result: Type,
}

impl Verify for Cast {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, result) = (ir.ty(self.source), self.result);
        let layouts_fit = match (source.is_memref(), result.is_memref(), source.strides()) {
            (true, true, Some((strides, offset))) => may_describe(result, source.shape(), &strides, offset),
            (true, true, None) => may_agree(source.shape(), result.shape()),
            (from_ranked, to_ranked, _) => from_ranked || to_ranked,
        };
        ensure!(layouts_fit && holds_the_same(source, result), "cannot cast {source} to {result}");
        Ok(())
    }
}

impl Eval for Cast {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(typed(env.other(self.source).ok().cloned(), self.result).into())
    }
}

impl Fold for Cast {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let is_unchanged = ir.ty(self.source) == self.result;
        Some(if is_unchanged { self.source } else { ir.def::<Cast>(self.source)?.source }.into())
    }
}

/// Whether nothing that a ranked type says is at odds with this layout. The stride of an axis of size 1 is never used.
pub(super) fn may_describe(ty: Type, sizes: &[i64], strides: &[i64], offset: i64) -> bool {
    may_agree(ty.shape(), sizes)
        && ty.strides().is_none_or(|(own_strides, own_offset)| {
            let fits = |axis: usize| {
                sizes[axis] == 1 || ty.shape()[axis] == 1 || may_agree(&[own_strides[axis]], &[strides[axis]])
            };
            may_agree(&[own_offset], &[offset]) && (0..sizes.len()).all(fits)
        })
}

/// The view as a value of type `ty`: poison unless there is one and the type is true of it.
pub(super) fn typed(view: Option<MemRef>, ty: Type) -> Datum {
    let fits = |view: &MemRef| !ty.is_memref() || may_describe(ty, &view.sizes, &view.strides, view.offset);
    view.filter(fits).map_or(Scalar::POISON.into(), Datum::from)
}
