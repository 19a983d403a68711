//! The ops that only rename axes or pointees, and that analyses therefore see through.

use tegula_dialects::tile::{Broadcast, Cast, Reshape, Transpose, pointee};
use tegula_ir::{Ir, Op, Type, Value};

/// Whether the op casts between pointers to elements of the same size.
pub(crate) fn is_pointer_rename(ir: &Ir, op: Op) -> bool {
    let size = |ty: Type| pointee(ty.element())?.bytes();
    ir.get(op).is_some_and(|Cast { source, result }| size(result).is_some() && size(result) == size(ir.ty(source)))
}

/// A broadcast, a transposition, or a reshape that only adds or drops axes of length one.
pub(crate) struct AxisMap {
    pub source: Value,
    /// The axis of the source that each axis of the result runs along. Along any other, the result is constant.
    axes: Vec<Option<usize>>,
}

impl AxisMap {
    /// How `value` is made from another tile, if by one of those ops.
    pub fn of(ir: &Ir, value: Value) -> Option<Self> {
        let long = |source| move |axis: &usize| ir.ty(source).shape()[*axis] != 1;
        if let Some(Transpose { source, order, .. }) = ir.def(value) {
            return Some(Self {
                source,
                axes: order.into_iter().map(|axis| Some(axis).filter(long(source))).collect(),
            });
        }
        if let Some(Broadcast { source, result }) = ir.def(value) {
            return Some(Self {
                source,
                axes: (0..result.rank()).map(|axis| Some(axis).filter(long(source))).collect(),
            });
        }
        let Reshape { source, result } = ir.def(value)?;
        let sizes = |value| ir.ty(value).shape().iter().filter(|&&size| size != 1);
        let mut kept = (0..ir.ty(source).rank()).filter(long(source));
        let axes = result.shape().iter().map(|&size| if size == 1 { None } else { kept.next() }).collect();
        sizes(source).eq(sizes(value)).then_some(Self { source, axes })
    }

    /// Carries something that each axis of the source has over to the result. `fresh` is given each of its other axes.
    pub fn forward<T: Copy>(&self, source: &[T], mut fresh: impl FnMut(usize) -> T) -> Vec<T> {
        self.axes.iter().enumerate().map(|(axis, from)| from.map_or_else(|| fresh(axis), |from| source[from])).collect()
    }

    /// Carries something that each axis of the result has back to the source. Its other axes get the default.
    pub fn backward<T: Copy + Default>(&self, ir: &Ir, result: &[T]) -> Vec<T> {
        let mut source = vec![T::default(); ir.ty(self.source).rank()];
        for (from, &item) in self.axes.iter().zip(result) {
            from.iter().for_each(|&from| source[from] = item);
        }
        source
    }
}
