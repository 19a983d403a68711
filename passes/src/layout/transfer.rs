//! Moving a tile between registers and shared memory: which instruction fits, and what it costs.
//!
//! Shared memory has 32 banks of four bytes, and serves one word of each in a *wavefront*. An instruction takes one for
//! each *phase* of 128 bytes, and more if a phase wants several words of one bank. Addresses are linear in the lane, so
//! that number is a power of two, which two ranks give.
//!
//! An instruction fits if the low bits of an offset come from just the places that it walks through:
//!
//! | Instruction | Low bits of the offset, in turn | A phase |
//! |---|---|---|
//! | a vector | up to 16 bytes of registers | the first 32, 16 or 8 lanes |
//! | matrices | 4 bytes of registers, lane bits 0 and 1 | lane bits 2 to 4 |
//! | transposed matrices | 2 bytes of registers, lane bits 2 to 4 | a register bit, lane bits 0 and 1 |

use super::{Input, LANE_BITS, Layout, Matrix};

/// The most that one instruction moves for one thread.
pub(crate) const VECTOR_BYTES: u32 = 16;

/// The bytes in one word of each bank.
pub(super) const BANK_ROW_BYTES: u32 = 128;

/// What there is to move elements with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Means {
    pub(crate) element_bytes: u32,
    /// Whether neighbours can be moved together.
    pub(crate) vectors: bool,
    /// Whether `ldmatrix` or `stmatrix` may be used.
    pub(crate) matrices: bool,
}

impl Means {
    /// How many bits of an offset count within so many `bytes`.
    pub(crate) fn bits_within(self, bytes: u32) -> usize {
        (bytes / self.element_bytes).max(1).ilog2() as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Instruction {
    Vector,
    Matrices { transposed: bool },
}

/// One way to move the registers of a layout. All its maps give indices.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub(crate) instruction: Instruction,
    /// From an element's position among those that a thread moves at once.
    pub(crate) members: Matrix,
    /// From a thread's number to the element whose address it gives, in the first instruction.
    pub(crate) addresses: Matrix,
    /// What differs between the addresses of one phase.
    pub(super) phase: Matrix,
    /// What one instruction takes.
    pub(crate) wavefronts: u32,
}

impl Transfer {
    /// The cheapest way to move `layout` to or from a buffer that maps indices to `offsets`. The caller flips the
    /// `foreign` bits of each offset for reasons of its own.
    pub(crate) fn best(layout: &Layout, offsets: &Matrix, means: Means, foreign: u32) -> Self {
        let options = Self::options(layout, offsets, means, foreign);
        options
            .min_by_key(|transfer| (transfer.cost(layout), transfer.drawbacks(layout, means)))
            .expect("single elements can always be moved")
    }

    /// The instructions and wavefronts of one warp.
    pub(crate) fn cost(&self, layout: &Layout) -> u32 {
        (1 + self.wavefronts) << (layout.bases(Input::Register).bits() - self.members.bits())
    }

    /// What breaks a tie. Its words may differ from those that a thread has anyway, which hold neighbouring registers. And
    /// matrices move each lane's copy of an element apart, where a vector may broadcast it.
    pub(super) fn drawbacks(&self, layout: &Layout, means: Means) -> usize {
        let count = means.bits_within(4);
        let repacks = !self.members.columns().take(count).eq(layout.bases(Input::Register).columns().take(count));
        let repeats = self.instruction != Instruction::Vector && layout.bases(Input::Lane).free_bits() != 0;
        usize::from(repacks) + usize::from(repeats)
    }

    /// Every way that fits, matrices first.
    pub(super) fn options(layout: &Layout, offsets: &Matrix, means: Means, foreign: u32) -> impl Iterator<Item = Self> {
        let fit = Fit { layout, offsets, means, foreign };
        [fit.matrices(false), fit.matrices(true), Some(fit.vector())].into_iter().flatten()
    }
}

struct Fit<'a> {
    layout: &'a Layout,
    offsets: &'a Matrix,
    means: Means,
    foreign: u32,
}

impl Fit<'_> {
    /// Whether `basis` gives this `bit` of an offset, and nothing else touches that.
    fn gives(&self, basis: u32, bit: usize) -> bool {
        let places = self.layout.bases(Input::Register).beside(&self.layout.threads());
        let users = places.columns().filter(|&other| self.offsets.apply(other) >> bit & 1 == 1).count();
        self.offsets.apply(basis) == 1 << bit && users == 1 && self.foreign >> bit & 1 == 0
    }

    /// The registers that give the low bits of an offset, for up to so many `bytes`.
    fn run(&self, bytes: u32) -> Vec<u32> {
        let register = |bit| self.layout.bases(Input::Register).columns().find(|&basis| self.gives(basis, bit));
        (0..self.means.bits_within(bytes)).map_while(register).collect()
    }

    fn vector(&self) -> Transfer {
        let members = Matrix::from_iter(self.run(if self.means.vectors { VECTOR_BYTES } else { 0 }));
        let phase_bits = ((self.means.element_bytes << members.bits()) / 4).max(1).ilog2();
        let phase: Matrix = self.layout.bases(Input::Lane).columns().take((LANE_BITS - phase_bits) as usize).collect();
        let wavefronts = self.conflicts(&phase) << phase_bits;
        Transfer { instruction: Instruction::Vector, members, addresses: self.layout.threads(), phase, wavefronts }
    }

    fn matrices(&self, transposed: bool) -> Option<Transfer> {
        let unit = if transposed { 2 } else { 4 };
        let (mut members, lanes) = (self.run(unit), self.layout.bases(Input::Lane).columns().collect::<Vec<_>>());
        let (along, across) = if transposed { (&lanes[2..], &lanes[..2]) } else { lanes.split_at(2) };
        let fills_rows = self.means.element_bytes << members.len() == unit
            && (members.len()..).zip(along).all(|(bit, &lane)| self.gives(lane, bit));
        if !(self.means.matrices && self.means.vectors && fills_rows) {
            return None;
        }
        let others: Vec<u32> =
            self.layout.bases(Input::Register).columns().filter(|basis| !members.contains(basis)).collect();
        let (pair, others) = others.split_at_checked(transposed.into())?;
        let (phase, matrices) = (Matrix::from_iter([pair, across].concat()), &others[..others.len().min(2)]);
        members.extend([pair, matrices].concat());
        // The lanes beyond the last row give addresses that are ignored, but that have to be valid.
        let rows: Matrix =
            phase.columns().chain(matrices.iter().copied()).chain([0, 0]).take(LANE_BITS as usize).collect();
        Some(Transfer {
            instruction: Instruction::Matrices { transposed },
            members: members.into_iter().collect(),
            addresses: rows.beside(self.layout.bases(Input::Warp)),
            wavefronts: self.conflicts(&phase) << matrices.len(),
            phase,
        })
    }

    /// How many different words a phase wants of each bank that it uses.
    fn conflicts(&self, phase: &Matrix) -> u32 {
        let words = phase.then(self.offsets).map(|offset| offset * self.means.element_bytes / 4);
        1 << (words.rank() - words.map(|word| word % (BANK_ROW_BYTES / 4)).rank())
    }
}
