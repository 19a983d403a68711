//! The swizzles that the hardware knows, which serve `ldmatrix`, `wgmma` and bulk copies alike.
//!
//! The tile is cut along its contiguous axis into *panels*, whose rows have 32, 64 or 128 bytes. The panels are stored
//! one after another, each densely. Then bits 7 and up of each byte address are xor-ed into bits 4 and up, as many as it
//! takes to number a row's 16-byte pieces, so that a column of eight pieces lies in all the banks. A 64x128 tile of
//! `f16` is two panels of 64x64, and its element (1, 0) is at byte 128 ^ 16.

use super::{Input, Layout, Matrix, Shape};

/// The swizzle moves pieces of this many bytes, each as a whole.
const PIECE_BYTES: u32 = 16;

/// The lowest bit of an address that decides where a piece goes.
const PHASE_SHIFT: u32 = 7;

/// The widths of a row, widest first.
const ROW_BYTES: [u32; 3] = [128, 64, 32];

/// How a tile is stored in one of the hardware's swizzles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Panels {
    /// The axes of a panel, from the contiguous one outwards.
    pub order: Vec<usize>,
    /// The bytes in a row of a panel.
    pub row_bytes: u32,
}

impl Panels {
    /// The swizzle's pattern repeats after this many rows.
    pub const PERIOD: u32 = 8;

    /// The widest panels of `shape` in `order`. There are none if a row is too short, or a panel has too few rows to
    /// leave the next one aligned.
    pub fn widest(shape: &Shape, order: &[usize], element_bytes: u32) -> Option<Self> {
        let row_bytes = ROW_BYTES.into_iter().find(|&bytes| Self::fit(shape, order, bytes, element_bytes))?;
        Some(Self { order: order.to_vec(), row_bytes })
    }

    /// The panels that `layout` stores its tile in, if it is such a layout.
    pub fn of(layout: &Layout, element_bytes: u32) -> Option<Self> {
        let (shape, offsets) = (layout.shape(), layout.bases(Input::Offset));
        // The swizzle adds only pieces of a row to an offset's element, so each other axis shows where it is stored.
        let first_offset = |axis| offsets.columns().take_while(|basis| basis & shape.mask(axis) == 0).count();
        let mut order: Vec<usize> = (0..shape.rank()).rev().collect();
        order.sort_by_key(|&axis| first_offset(axis));
        let fitting = ROW_BYTES.into_iter().filter(|&bytes| Self::fit(shape, &order, bytes, element_bytes));
        let mut candidates = fitting.map(|row_bytes| Self { order: order.clone(), row_bytes });
        candidates.find(|panels| panels.layout(shape, element_bytes) == *layout)
    }

    /// The shared layout of a tile of `shape`.
    pub fn layout(&self, shape: &Shape, element_bytes: u32) -> Layout {
        let along = |axis| (0..shape.axis_bits(axis)).map(move |bit| 1 << (shape.shift(axis) + bit));
        let row_bits = (self.row_bytes / element_bytes).ilog2() as usize;
        let (row, panels) = (along(self.order[0]).take(row_bits), along(self.order[0]).skip(row_bits));
        let mut bases: Vec<u32> = row.chain(self.order[1..].iter().copied().flat_map(along)).chain(panels).collect();
        let [piece, phase] = [PIECE_BYTES.ilog2(), PHASE_SHIFT].map(|bit| (bit - element_bytes.ilog2()) as usize);
        for bit in 0..row_bits - piece {
            bases[phase + bit] ^= bases[piece + bit];
        }
        let offsets = Matrix::from_iter(bases);
        Layout::new(shape.clone(), |input| if input == Input::Offset { offsets.clone() } else { Matrix::default() })
    }

    /// What the buffer's address must be a multiple of, since the hardware swizzles addresses and not offsets.
    pub fn alignment(&self) -> u32 {
        Self::PERIOD * self.row_bytes
    }

    fn fit(shape: &Shape, order: &[usize], row_bytes: u32, element_bytes: u32) -> bool {
        order.first().is_some_and(|&axis| {
            let length = shape.axis_bits(axis);
            element_bytes << length >= row_bytes && 1 << (shape.bits() - length) >= Self::PERIOD
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn each_element_is_where_the_hardware_looks_for_it(
            sizes in (1..=3u32, 1..=40u32, 1..=150u32),
            order in Just(vec![0, 1, 2]).prop_shuffle(),
            bytes in proptest::sample::select(&[1, 2, 4, 8][..]),
        ) {
            let shape = Shape::from_iter([sizes.0, sizes.1, sizes.2]);
            let Some(panels) = Panels::widest(&shape, &order, bytes) else { return Ok(()) };
            let layout = panels.layout(&shape, bytes);
            prop_assert!(layout.is_shared() && layout.is_well_formed());
            prop_assert_eq!(Panels::of(&layout, bytes).map(|found| found.layout(&shape, bytes)), Some(layout.clone()));
            prop_assert_eq!(Panels::of(&Layout::dense(&shape, &order), bytes), None);

            let (offsets, width) = (layout.inverse(), panels.row_bytes / bytes);
            let [middle, outer] = [order[1], order[2]].map(|axis| 1 << shape.axis_bits(axis));
            for index in (0..1 << shape.bits()).step_by(7) {
                let [column, row, plane] = [0, 1, 2].map(|place| shape.coordinate(index, order[place]));
                let plain = (((column / width * outer + plane) * middle + row) * width + column % width) * bytes;
                prop_assert_eq!(offsets.apply(index) * bytes, plain ^ (plain / 128 % (panels.row_bytes / 16) * 16));
            }
        }
    }
}
