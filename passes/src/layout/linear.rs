//! Layouts, the pieces they are built from, and what can be read off them.

use std::ops::Mul;

use super::{LANE_BITS, Matrix, Shape};

/// One part of the place where an element lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// A register of a thread.
    Register,
    /// A thread of a warp.
    Lane,
    /// A warp of the block.
    Warp,
    /// An offset in a shared-memory buffer, in elements.
    Offset,
}

impl Input {
    /// Every input, from the innermost outwards.
    pub const ALL: [Self; 4] = [Self::Register, Self::Lane, Self::Warp, Self::Offset];
}

/// A linear map from places to the elements of a tile.
///
/// A finished layout is of one of two kinds. A *distributed* one has registers, lanes and warps; each bit of an index
/// is the basis of exactly one of their bits, and the remaining lane and warp bits are free. A *shared* one has only
/// offsets, and is any bijection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: Shape,
    bases: [Matrix; 4],
}

impl Layout {
    /// The layout with the given bases for each input, as indices into `shape`.
    pub fn new(shape: Shape, bases: impl FnMut(Input) -> Matrix) -> Self {
        Self { shape, bases: Input::ALL.map(bases) }
    }

    /// The piece in which `bits` bits of `input` count along `axis` of a tile of `rank` axes.
    pub fn identity(input: Input, bits: u32, axis: usize, rank: usize) -> Self {
        let shape = (0..rank).map(|own| if own == axis { 1 << bits } else { 1 }).collect();
        Self::new(shape, |own| Matrix::identity(if own == input { bits } else { 0 }))
    }

    /// The piece in which `bits` bits of `input` all hold the one element of a tile of `rank` axes.
    pub fn zero(input: Input, bits: u32, rank: usize) -> Self {
        Self::new((0..rank).map(|_| 1).collect(), |own| Matrix::zero(if own == input { bits } else { 0 }))
    }

    /// The shape of the tile.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The map from the bits of `input` to indices.
    pub fn bases(&self, input: Input) -> &Matrix {
        &self.bases[input as usize]
    }

    /// The map from a thread's number in its block to the index in its first register.
    pub fn threads(&self) -> Matrix {
        self.bases(Input::Lane).beside(self.bases(Input::Warp))
    }

    /// The index in each register of the first thread. Another thread adds its own first index to each.
    pub fn registers(&self) -> impl ExactSizeIterator<Item = u32> + '_ {
        let bases = self.bases(Input::Register);
        (0..1u32 << bases.bits()).map(|register| bases.apply(register))
    }

    /// The register that holds `index`, in the threads that hold it.
    pub fn register_of(&self, index: u32) -> usize {
        let bases = self.bases(Input::Register).columns();
        bases.enumerate().filter(|(_, basis)| index & basis != 0).map(|(bit, _)| 1 << bit).sum()
    }

    /// Whether the tile lives in shared memory.
    pub fn is_shared(&self) -> bool {
        self.bases(Input::Lane).bits() == 0
    }

    /// Whether this is a finished layout, distributed or shared.
    pub fn is_well_formed(&self) -> bool {
        let bits = self.shape.bits();
        let places = self.places();
        let covers =
            places.bits() < 32 && places.support().checked_shr(bits) == Some(0) && places.right_inverse(bits).is_some();
        if self.is_shared() {
            return covers && self.bases(Input::Offset).bits() == bits && places.bits() == bits;
        }
        covers
            && places.columns().map(u32::count_ones).sum::<u32>() == bits
            && self.bases(Input::Register).free_bits() == 0
            && self.bases(Input::Lane).bits() == LANE_BITS
            && self.bases(Input::Offset).bits() == 0
    }

    /// The map from an index to the first place that holds it: its register, lane and warp from the low bits up, or its
    /// offset.
    pub fn inverse(&self) -> Matrix {
        self.places().right_inverse(self.shape.bits()).expect("a layout holds every element of its tile")
    }

    /// How many neighbours along `axis` a thread holds, as aligned runs.
    pub fn contiguity(&self, axis: usize) -> u32 {
        let held = self.shape.coordinate(self.bases(Input::Register).support(), axis);
        1 << held.trailing_ones()
    }

    /// How many elements a thread can move at once to or from a buffer that maps indices to `offsets`: the longest
    /// aligned run of offsets that lies in its registers, in the same order in every thread.
    pub fn contiguity_in(&self, offsets: &Matrix) -> u32 {
        let (registers, threads) = (self.bases(Input::Register).then(offsets), self.threads().then(offsets));
        let is_register_alone = |&bit: &u32| {
            let users = registers.columns().chain(threads.columns()).filter(|column| column >> bit & 1 == 1);
            registers.position(1 << bit).is_some() && users.count() == 1
        };
        1 << (0..self.shape.bits()).take_while(is_register_alone).count()
    }

    /// The axes, first those along which a thread holds the most neighbours, and of those the ones along which
    /// neighbouring threads lie.
    pub fn order(&self) -> Vec<usize> {
        let threads = self.threads();
        let first_thread = |axis| threads.columns().take_while(|basis| basis & self.shape.mask(axis) == 0).count();
        let mut order: Vec<usize> = (0..self.shape.rank()).rev().collect();
        order.sort_by_key(|&axis| (std::cmp::Reverse(self.contiguity(axis)), first_thread(axis)));
        order
    }

    /// The bits of an index that some place sets.
    pub fn support(&self) -> u32 {
        self.places().support()
    }

    /// The layout of a tile of `shape` whose index at each place is a linear `function` of this one's. Registers that
    /// would hold copies are dropped.
    pub fn map(&self, shape: Shape, function: impl Fn(u32) -> u32) -> Self {
        Self::new(shape, |input| {
            self.bases(input).columns().map(&function).filter(|&basis| basis != 0 || input != Input::Register).collect()
        })
    }

    fn places(&self) -> Matrix {
        self.bases.iter().flat_map(Matrix::columns).collect()
    }
}

/// The product: `inner` repeated as `outer` says. Along each axis and in each input, `outer` takes the higher bits.
impl Mul for Layout {
    type Output = Self;

    fn mul(self, outer: Self) -> Self {
        let inner = self;
        let padded = |axis| 1 << inner.shape.axis_bits(axis);
        let shape: Shape = (0..inner.shape.rank()).map(|axis| padded(axis) * outer.shape.sizes()[axis]).collect();
        let low = |index| shape.index(|axis| inner.shape.coordinate(index, axis));
        let high = |index| shape.index(|axis| outer.shape.coordinate(index, axis) * padded(axis));
        Self::new(shape.clone(), |input| inner.bases(input).map(low).beside(&outer.bases(input).map(high)))
    }
}
