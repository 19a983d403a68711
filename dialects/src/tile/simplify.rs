//! Folds and canonical forms of the shape ops: each vanishes on a splat, and merges with another of its kind.

use tegula_ir::{Attr, Canonicalize, Fold, Folded, Ir, Match, Rewrite, Type, TypeKind, Value};

use super::shape::permuted;
use super::{Broadcast, Extract, Join, Reshape, Slice, Splat, Split, Transpose};

/// A splat constant, as a constant of another shape.
fn constant_splat(ir: &Ir, value: Value, ty: Type) -> Option<Folded> {
    Some(Attr::bits(ty, ir.constant(value)?.as_bits()?).into())
}

/// An encoding says how a back end lays a tile out, so only that back end may merge the ops that make it.
fn is_plain(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Tensor { encoding: None, .. })
}

impl Fold for Splat {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        constant_splat(ir, self.value, self.result)
    }
}

impl Fold for Extract {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        Some(ir.def::<Splat>(self.source)?.value.into())
    }
}

/// Each op comes with when it does nothing, given that it keeps the type, and with what it is after another.
macro_rules! simplify {
    ($($name:ident, |$inner:ident, $outer:ident| $is_identity:expr, $merged:expr;)*) => {$(
        impl Fold for $name {
            fn fold(&self, ir: &Ir) -> Option<Folded> {
                #[allow(unused_variables, reason = "most ops do nothing whenever they keep the type")]
                let $outer = self;
                let does_nothing = ir.ty(self.source) == self.result && $is_identity;
                if does_nothing { Some(self.source.into()) } else { constant_splat(ir, self.source, self.result) }
            }
        }

        impl Canonicalize for $name {
            fn canonicalize(self, m: Match) -> Rewrite {
                if let Some(Splat { value, .. }) = m.def(self.source) {
                    return m.replace_with(Splat { value, result: self.result });
                }
                m.require(is_plain(self.result))?;
                let ($inner, $outer) = (m.def::<$name>(self.source)?, self);
                m.replace_with($merged)
            }
        }
    )*};
}

simplify! {
    Broadcast, |inner, outer| true, Broadcast { source: inner.source, ..outer };
    Reshape, |inner, outer| true, Reshape { source: inner.source, ..outer };
    Transpose, |inner, outer| outer.order.is_sorted(),
        Transpose { source: inner.source, order: permuted(&inner.order, &outer.order), ..outer };
    Slice, |inner, outer| true, {
        let offsets = inner.offsets.iter().zip(&outer.offsets).map(|(first, second)| first + second).collect();
        Slice { source: inner.source, offsets, ..outer }
    };
}

impl Fold for Join {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let op = ir.defining_op(self.lhs)?;
        let split: Split = ir.get(op)?;
        ir.results(op).eq([self.lhs, self.rhs]).then(|| split.source.into())
    }
}

impl Canonicalize for Split {
    fn canonicalize(self, m: Match) -> Rewrite {
        let join: Join = m.def(self.source)?;
        m.require(m.ty(join.lhs) == self.lhs)?;
        m.replace(&[join.lhs, join.rhs])
    }
}
