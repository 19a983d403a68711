//! The layouts that the compiler starts from.
//!
//! An *order* lists a tile's axes from the one that varies fastest in memory to the one that varies slowest.

use super::transfer::BANK_ROW_BYTES;
use super::{Input, LANE_BITS, Layout, Matrix, Shape};

impl Layout {
    /// The layout in which each thread holds a block of `per_thread[axis]` neighbours along each axis. Lanes and then
    /// warps hold the next blocks in `order`, and further registers repeat the pattern until it covers the tile.
    /// Threads that are left over hold copies.
    pub fn blocked(shape: &Shape, order: &[usize], per_thread: &[u32], warps: u32) -> Self {
        let rank = shape.rank();
        let mut layout = Self::zero(Input::Register, 0, rank);
        for &axis in order {
            layout = layout.grown(Input::Register, per_thread[axis].ilog2(), &[axis], shape);
        }
        for (input, bits) in [(Input::Lane, LANE_BITS), (Input::Warp, warps.ilog2())] {
            layout = layout.grown(input, bits, order, shape);
            let spare = bits - layout.bases(input).bits();
            layout = layout * Self::zero(input, spare, rank);
        }
        layout.grown(Input::Register, shape.bits(), order, shape).map(shape.clone(), |index| index)
    }

    /// The shared layout that stores the padded tile densely in `order`.
    pub fn dense(shape: &Shape, order: &[usize]) -> Self {
        let layout = Self::zero(Input::Offset, 0, shape.rank()).grown(Input::Offset, shape.bits(), order, shape);
        layout.map(shape.clone(), |index| index)
    }

    /// A dense layout in which each row has its runs of `vector` elements permuted, so that the runs of one column lie
    /// in different banks. It can be walked along either of its two fastest axes without bank conflicts.
    pub fn swizzled(shape: &Shape, order: &[usize], vector: u32, element_bytes: u32) -> Self {
        let dense = Self::dense(shape, order);
        let row_bits = order.first().map_or(0, |&axis| shape.axis_bits(axis));
        let bank_bits = (BANK_ROW_BYTES / element_bytes).ilog2();
        // Rows shorter than the banks already start in different ones, until they wrap around.
        let phases = row_bits.max(bank_bits)..;
        let runs = vector.max(4 / element_bytes).ilog2()..row_bits.min(bank_bits);
        let mut swizzle: Vec<u32> = Matrix::identity(shape.bits()).columns().collect();
        for (phase, run) in phases.zip(runs).take_while(|&(phase, _)| phase < shape.bits()) {
            swizzle[phase as usize] |= 1 << run;
        }
        let offsets = Matrix::from_iter(swizzle).then(dense.bases(Input::Offset));
        Self::new(shape.clone(), |input| if input == Input::Offset { offsets.clone() } else { Matrix::default() })
    }

    /// This piece, extended along `axes` in turn by up to `bits` bits of `input`, as far as `shape` has room.
    fn grown(self, input: Input, mut bits: u32, axes: &[usize], shape: &Shape) -> Self {
        axes.iter().fold(self, |layout, &axis| {
            let taken = bits.min(shape.axis_bits(axis) - layout.shape().axis_bits(axis));
            bits -= taken;
            layout * Self::identity(input, taken, axis, shape.rank())
        })
    }
}
