//! Which thread holds which element of a matrix, and the product of one warp's fragments.
//!
//! Every shape follows one rule. A register, across the warp, is a block of eight rows of four words: lane `l` holds
//! word `l % 4` of row `l / 4`. The registers of A go down the rows first, then along K. Those of B, whose "rows" are
//! the columns of the product, go along K. A block of sums is 16x8, and a lane holds two neighbours in each half:
//!
//! ```text
//!  A: a0 a2      B: b0      sums:  row l/4:      c0 c1   at columns 2*(l%4) and 2*(l%4) + 1
//!     a1 a3         b1             row l/4 + 8:  c2 c3
//! ```

use super::element::Element;

/// The largest K of any instruction.
const DEPTH: usize = 32;

/// One warp's sixteen rows of A, decoded.
pub(super) struct Left(pub [[f32; DEPTH]; 16]);

/// Eight columns of B, decoded, by K and then by column.
pub(super) struct Right(pub [[f32; 8]; DEPTH]);

impl Left {
    pub const ZERO: Self = Self([[0.0; DEPTH]; 16]);

    /// Fills in what register number `index` holds of a matrix with `halves` times eight rows.
    #[inline(always)]
    pub fn load(&mut self, element: Element, halves: usize, index: usize, lanes: &[u32; 32]) {
        let (top, start) = (8 * (index % halves), 4 * element.per_word() * (index / halves));
        for (row, words) in self.0[top..].iter_mut().zip(lanes.as_chunks::<4>().0) {
            element.unpack(words, &mut row[start..]);
        }
    }

    pub fn negate(&mut self) {
        self.0.as_flattened_mut().iter_mut().for_each(|value| *value = -*value);
    }

    /// The product with `right` over the first `depth` values of K, by register and then by lane.
    #[inline(always)]
    pub fn times(&self, right: &Right, depth: usize) -> [[f32; 32]; 4] {
        let mut product = [[0.0; 32]; 4];
        for row in 0..8 {
            let (mut upper, mut lower) = ([-0.0f32; 8], [-0.0f32; 8]);
            for ((above, below), columns) in self.0[row].iter().zip(&self.0[row + 8]).zip(&right.0[..depth]) {
                for column in 0..8 {
                    upper[column] += above * columns[column];
                    lower[column] += below * columns[column];
                }
            }
            for column in 0..8 {
                product[column % 2][4 * row + column / 2] = upper[column];
                product[2 + column % 2][4 * row + column / 2] = lower[column];
            }
        }
        product
    }
}

impl Right {
    pub const ZERO: Self = Self([[0.0; 8]; DEPTH]);

    /// Fills in what register number `index` holds.
    #[inline(always)]
    pub fn load(&mut self, element: Element, index: usize, lanes: &[u32; 32]) {
        let mut values = [0.0; 128];
        element.unpack(lanes, &mut values);
        let count = 4 * element.per_word();
        for (k, columns) in self.0[index * count..][..count].iter_mut().enumerate() {
            *columns = std::array::from_fn(|column| values[column * count + k]);
        }
    }
}

/// A row as it is in memory, as the words of four lanes.
#[inline(always)]
pub(super) fn words(row: [u8; 16]) -> [u32; 4] {
    std::array::from_fn(|word| u32::from_le_bytes(row.as_chunks().0[word]))
}

/// Transposes the 8x8 matrix of 16-bit elements that one register holds across a warp.
#[inline(always)]
pub(super) fn transpose(lanes: &[u32; 32]) -> [u32; 32] {
    let element = |row: usize, column: usize| lanes[4 * row + column / 2] >> (16 * (column % 2)) & 0xffff;
    std::array::from_fn(|lane| element(2 * (lane % 4), lane / 4) | element(2 * (lane % 4) + 1, lane / 4) << 16)
}
