//! The layouts in which tensor cores take their operands and keep their sums.
//!
//! One instruction of one warp adds to 16x8 sums the product of operands that are 32 bytes deep. That fixes the lanes and
//! the first registers of each matrix's *fragment*. For `f16`:
//!
//! ```text
//!        registers                lanes
//! sums   n 1, m 8                 n 2, n 4, m 1, m 2, m 4
//! lhs    k 1, m 8, k 8            k 2, k 4, m 1, m 2, m 4
//! rhs    k 1, k 8                 k 2, k 4, n 1, n 2, n 4
//! ```
//!
//! Warps and further registers repeat the instruction over the tile. Where the warps all lie along M, the sums of one
//! product are thus the very layout that the next wants on its left. A tile that is smaller than the instruction lacks
//! some of these bits, and threads then hold copies.

use super::{Input, Layout, Matrix, Shape};

/// The rows of one warp's instruction.
pub const MMA_ROWS: u32 = 16;

/// The columns of one warp's instruction.
pub const MMA_COLUMNS: u32 = 8;

/// The bytes that one instruction takes along the sum.
pub const MMA_DEPTH_BYTES: u32 = 32;

/// One of the two operands of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// MxK
    Left,
    /// KxN
    Right,
}

impl Side {
    /// Both, in the order of a dot's operands.
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    /// The axis that is summed over, and the other axis of the matrix, in a tile of `shape`.
    pub fn axes(self, shape: &Shape) -> (usize, usize) {
        let last = shape.rank() - 1;
        if self == Self::Left { (last, last - 1) } else { (last - 1, last) }
    }

    /// The index, in an operand of `shape`, of term number `step` of the sum at `index` of `sums`.
    pub fn term(self, shape: &Shape, sums: &Shape, index: u32, step: u32) -> u32 {
        shape.index(|axis| if axis == self.axes(shape).0 { step } else { sums.coordinate(index, axis) })
    }
}

/// What one instruction has in a warp: the row and the column that each bit of a register and of a lane selects.
pub struct Fragment {
    registers: Vec<[u32; 2]>,
    lanes: [[u32; 2]; 5],
}

impl Fragment {
    /// The fragment of the sums.
    pub fn of_sums() -> Self {
        Self { registers: vec![[0, 1], [8, 0]], lanes: [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]] }
    }

    /// The fragment of an operand.
    pub fn of_operand(side: Side, element_bytes: u32) -> Self {
        let word = 4 / element_bytes;
        let within_word = (0..word.ilog2()).map(|bit| [0, 1 << bit]);
        let registers = within_word.chain((side == Side::Left).then_some([8, 0])).chain([[0, 4 * word]]);
        let turn = |[row, step]: [u32; 2]| if side == Side::Left { [row, step] } else { [step, row] };
        Self {
            registers: registers.map(turn).collect(),
            lanes: [[0, word], [0, 2 * word], [1, 0], [2, 0], [4, 0]].map(turn),
        }
    }

    /// What the bits of a register and of a lane add to the coordinate along `axis` of `shape`, however short it is.
    pub fn along(&self, shape: &Shape, axis: usize) -> [Matrix; 2] {
        [&self.registers[..], &self.lanes]
            .map(|bases| bases.iter().map(|basis| basis[axis + 2 - shape.rank()]).collect())
    }

    /// The index of each element of a thread's fragment in a tile of `shape`, in the order that the instruction takes.
    pub fn indices(&self, shape: &Shape) -> Vec<u32> {
        let bases = placed(&self.registers, shape);
        (0..1 << bases.bits()).map(|register| bases.apply(register)).collect()
    }

    /// The layout of a tile of `shape` in which the fragment is repeated by `warps`, and then by registers: first along
    /// the axis `first`, and then along the others from the last.
    pub fn layout(&self, shape: &Shape, warps: Matrix, first: usize) -> Layout {
        let (registers, lanes) = (placed(&self.registers, shape), placed(&self.lanes, shape));
        let taken = registers.support() | lanes.support() | warps.support();
        let mut rest: Vec<u32> = Matrix::identity(shape.bits()).columns().filter(|bit| bit & taken == 0).collect();
        rest.sort_by_key(|bit| bit & shape.mask(first) == 0);
        let registers = registers.columns().filter(|&basis| basis != 0).chain(rest).collect();
        Layout::distributed(shape.clone(), registers, lanes, warps)
    }
}

fn placed(bases: &[[u32; 2]], shape: &Shape) -> Matrix {
    let index =
        |basis: &[u32; 2]| shape.index(|axis| (axis + 2).checked_sub(shape.rank()).map_or(0, |axis| basis[axis]));
    bases.iter().map(index).collect()
}

impl Layout {
    /// The layout of sums of `shape` on tensor cores, in which each bit of a warp's number selects one of `warps`.
    pub fn sums(shape: &Shape, warps: Matrix) -> Self {
        Fragment::of_sums().layout(shape, warps, shape.rank() - 1)
    }

    /// Whether this is such a layout.
    pub fn holds_sums(&self) -> bool {
        self.shape().rank() >= 2
            && self.is_well_formed()
            && *self == Self::sums(self.shape(), self.bases(Input::Warp).clone())
    }

    /// The layout of an operand of `shape` whose product is added to these sums.
    pub fn operand(&self, side: Side, shape: &Shape, element_bytes: u32) -> Self {
        let warps = self.bases(Input::Warp).map(|index| side.term(shape, self.shape(), index, 0));
        Fragment::of_operand(side, element_bytes).layout(shape, warps, side.axes(shape).0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Sums of some shape, on up to eight warps that take any of the bits beyond one instruction, or hold copies.
    fn sums() -> impl Strategy<Value = Layout> {
        (1..=3u32, 1..=70u32, 1..=70u32).prop_flat_map(|(batch, rows, columns)| {
            let shape = Shape::from_iter([batch, rows, columns]);
            let inner = shape.index(|axis| [0, MMA_ROWS - 1, MMA_COLUMNS - 1][axis]);
            let free: Vec<u32> =
                Matrix::identity(shape.bits()).columns().filter(|bit| bit & inner == 0).chain([0; 3]).collect();
            (Just(free).prop_shuffle(), 0..=3usize)
                .prop_map(move |(bits, count)| Layout::sums(&shape, bits[..count].iter().copied().collect()))
        })
    }

    #[test]
    fn sums_on_warps_along_m_are_the_next_left_operand() {
        let shape = Shape::from_iter([128, 64]);
        let along_m = |shape: &Shape| [16, 32].into_iter().map(|row| row << shape.shift(0)).collect();
        let next = Shape::from_iter([128, 32]);
        assert_eq!(
            Layout::sums(&next, along_m(&next)).operand(Side::Left, &shape, 2),
            Layout::sums(&shape, along_m(&shape))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

        /// The expected places are the formulas of the PTX manual.
        #[test]
        fn each_thread_holds_what_each_instruction_takes_from_it(
            sums in sums(),
            depth in 1..=70u32,
            bytes in proptest::sample::select(&[1u32, 2, 4][..]),
            lane in 0..32u32,
            seed: u32,
        ) {
            prop_assert!(sums.holds_sums());
            let (shape, word, group, member) = (sums.shape(), 4 / bytes, lane / 4, lane % 4);
            let thread = (seed % (1 << sums.bases(Input::Warp).bits())) << 5 | lane;
            let inner = shape.index(|axis| [0, MMA_ROWS - 1, MMA_COLUMNS - 1][axis]);
            let origin = sums.bases(Input::Register).apply(seed >> 3) & !inner;
            let corner = shape.coordinates(origin | sums.threads().apply(thread) & !inner);
            let step = (seed >> 20) * MMA_DEPTH_BYTES / bytes;
            let check = |layout: &Layout, fragment: Fragment, origin: u32, place: &dyn Fn(u32) -> [u32; 3]| {
                for (position, index) in (0..).zip(fragment.indices(layout.shape())) {
                    let register = layout.register_of(origin | index) as u32;
                    let held = layout.bases(Input::Register).apply(register) ^ layout.threads().apply(thread);
                    assert_eq!(held, layout.shape().index(|axis| place(position)[axis]));
                }
            };
            check(&sums, Fragment::of_sums(), origin, &|i| {
                [corner[0], corner[1] + group + 8 * (i / 2), corner[2] + 2 * member + i % 2]
            });
            for side in Side::BOTH {
                let mut sizes = shape.sizes().to_vec();
                sizes[side.axes(shape).0] = depth;
                let layout = sums.operand(side, &Shape::from_iter(sizes), bytes);
                prop_assert!(layout.is_well_formed());
                let first = side.term(layout.shape(), shape, origin, step);
                check(&layout, Fragment::of_operand(side, bytes), first, &|i| {
                    let (which, near) = (i / word, step + word * member + i % word);
                    match side {
                        Side::Left => [corner[0], corner[1] + group + 8 * (which % 2), near + 4 * word * (which / 2)],
                        Side::Right => [corner[0], near + 4 * word * which, corner[2] + group],
                    }
                });
            }
        }
    }
}
