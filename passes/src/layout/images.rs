//! Layouts carried across the ops that change a tile's shape.
//!
//! Each function gives the layout in which the op moves no data between threads. They come in pairs, one for each
//! direction: a broadcast's operand has the [`collapsed`](Layout::collapsed) layout of its result, and a join's
//! operands have its result's layout [`without`](Layout::without) the last axis.

use super::{Input, Layout, Matrix, Shape};

impl Layout {
    /// The layout of the tile whose axis `i` is this tile's axis `permutation[i]`.
    pub fn transposed(&self, permutation: &[usize]) -> Self {
        let from = self.shape();
        let shape: Shape = permutation.iter().map(|&axis| from.sizes()[axis]).collect();
        self.map(shape.clone(), |index| shape.index(|axis| from.coordinate(index, permutation[axis])))
    }

    /// The layout of the tile reshaped to `shape`, unless that would move its padding.
    pub fn reshaped(&self, shape: &Shape) -> Option<Self> {
        self.shape().indexes_like(shape).then(|| self.map(shape.clone(), |index| index))
    }

    /// The layout of a tile that broadcasts to this one from `shape`, which has size 1 along the broadcast axes.
    pub fn collapsed(&self, shape: &Shape) -> Self {
        self.map(shape.clone(), |index| shape.index(|axis| self.shape().coordinate(index, axis)))
    }

    /// The layout of what is left when the elements that differ in the index `bits` have been combined. It keeps the
    /// shape, and holds only the indices without those bits.
    pub fn cleared(&self, bits: u32) -> Self {
        self.map(self.shape().clone(), |index| index & !bits)
    }

    /// The layout of the tile reduced along `axis`, or split along it. Threads that differed along it hold copies.
    pub fn without(&self, axis: usize) -> Self {
        let from = self.shape();
        let source = |kept| if kept < axis { kept } else { kept + 1 };
        let shape: Shape = (0..from.rank() - 1).map(|kept| from.sizes()[source(kept)]).collect();
        self.map(shape.clone(), |index| shape.index(|kept| from.coordinate(index, source(kept))))
    }

    /// The layout of two such tiles joined along a new last axis, each pair in neighbouring registers.
    pub fn joined(&self) -> Self {
        let sizes = self.shape().sizes();
        let pair = Self::identity(Input::Register, 1, sizes.len(), sizes.len() + 1);
        pair * self.map(sizes.iter().copied().chain([1]).collect(), |index| index)
    }

    /// The distributed layout with the given bases.
    pub fn distributed(shape: Shape, registers: Matrix, lanes: Matrix, warps: Matrix) -> Self {
        let mut bases = [registers, lanes, warps, Matrix::default()];
        Self::new(shape, |input| std::mem::take(&mut bases[input as usize]))
    }
}
