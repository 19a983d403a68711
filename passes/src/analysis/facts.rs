//! The lattice. Every length and divisor in it is a power of two, and is held as its logarithm.

use std::ops::RangeInclusive;

use tegula_dialects::tile::pointee;
use tegula_ir::Type;

/// What holds for a scalar, or for the elements of a tile, each time it is computed.
///
/// A *run* of length `n` along an axis is `n` neighbours, the first of which has an index that is a multiple of `n`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facts {
    pub(super) ty: Type,
    bounds: Bounds,
    /// How many low bits of every element are zero.
    pub(super) zeros: u32,
    pub(super) axes: Vec<Axis>,
}

/// The least and the greatest signed value, with room for any sum or product of two.
pub(super) type Bounds = (i128, i128);

/// The runs along one axis. The end of the tile may cut the last of them short.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Axis {
    /// The length of runs that count up by one.
    pub contiguity: u32,
    /// The length of runs of equal elements.
    pub constancy: u32,
    /// How many low bits are zero in the first element of each run that counts up.
    pub zeros: u32,
}

/// The length of the one run that covers an axis.
pub(super) fn whole(size: i64) -> u32 {
    (size.max(1) as u64).next_power_of_two().ilog2()
}

/// The bits of an element, as far as a range can describe them.
pub(super) fn width(ty: Type) -> u32 {
    ty.element().width().unwrap_or(64).clamp(1, 64)
}

fn limits(ty: Type) -> Bounds {
    let half = 1 << (width(ty) - 1);
    (-half, half - 1)
}

/// The distance between contiguous elements: one for integers, and the pointee's size for pointers.
pub(super) fn unit(ty: Type) -> u32 {
    pointee(ty.element()).and_then(Type::bytes).map_or(0, usize::trailing_zeros)
}

impl Facts {
    /// Bounds on every element of an integer of up to 64 bits, read as signed: `true` is -1.
    pub fn range(&self) -> RangeInclusive<i64> {
        let (min, max) = self.bounds();
        min as i64..=max as i64
    }

    /// A power of two that divides every element. For a pointer it counts bytes.
    pub fn divisibility(&self) -> u64 {
        1 << self.zeros.min(63)
    }

    /// The length of runs along `axis` in which each element is one more than the last. It divides the axis.
    ///
    /// Integers count modulo their width. Pointers count elements modulo 2³², since their offsets may have wrapped.
    /// That is exact for those that one access uses, because neighbours among them are less than 2³¹ elements apart.
    pub fn contiguity(&self, axis: usize) -> u64 {
        self.dividing(axis, self.axes[axis].contiguity)
    }

    /// The length of runs along `axis` in which all elements are equal. It divides the axis.
    pub fn constancy(&self, axis: usize) -> u64 {
        self.dividing(axis, self.axes[axis].constancy)
    }

    /// A power of two that divides the first element of every run of `length` along `axis`, in bytes for a pointer.
    pub fn alignment(&self, axis: usize, length: u64) -> u64 {
        1 << self.zeros_at(axis, length.trailing_zeros()).min(63)
    }

    /// Whether neighbours along `axis` differ by exactly their stride, given that they do modulo the type's width.
    pub(crate) fn never_wraps(&self, axis: usize, stride: Option<i64>) -> bool {
        let ((min, max), modulus) = (self.bounds(), 1 << width(self.ty));
        let longest_step = stride.map_or(modulus / 2, |stride| i128::from(stride).abs());
        max - min + longest_step < modulus || self.unwrapped(axis) >= whole(self.ty.shape()[axis])
    }

    fn dividing(&self, axis: usize, run: u32) -> u64 {
        1 << run.min(self.ty.shape()[axis].trailing_zeros())
    }

    /// What holds for any value of the type.
    pub(super) fn unknown(ty: Type) -> Self {
        Self { ty, bounds: limits(ty), zeros: 0, axes: vec![Axis::default(); ty.rank()] }
    }

    /// The facts of a result that is within `bounds` before it wraps, completed with what each implies for the others.
    pub(super) fn new(ty: Type, bounds: Bounds, zeros: u32, axis: impl FnMut(usize) -> Axis) -> Self {
        let (least, greatest) = limits(ty);
        let bounds = if least <= bounds.0 && bounds.1 <= greatest { bounds } else { (least, greatest) };
        let mut facts = Self { ty, bounds, zeros: zeros.min(64), axes: (0..ty.rank()).map(axis).collect() };
        facts.zeros = (0..ty.rank()).map(|axis| facts.zeros_at(axis, 0)).fold(facts.zeros, u32::max).min(64);
        if let Some(only) = facts.constant() {
            facts.zeros = only.trailing_zeros().min(64);
            facts.axes.fill(Axis { constancy: u32::MAX, ..Axis::default() });
        }
        for (axis, &size) in facts.axes.iter_mut().zip(ty.shape()) {
            axis.constancy = axis.constancy.min(whole(size));
            axis.zeros = axis.zeros.clamp(facts.zeros, 64);
        }
        facts
    }

    /// A scalar integer in this range, with this many low bits zero.
    pub(crate) fn scalar(ty: Type, range: RangeInclusive<i64>, zeros: u32) -> Self {
        Self::new(ty, ((*range.start()).into(), (*range.end()).into()), zeros, |_| Axis::default())
    }

    /// The facts of a splat of one of these elements.
    pub(super) fn splat(&self, ty: Type) -> Self {
        Self::new(ty, self.bounds(), self.zeros, |_| Axis { constancy: u32::MAX, ..Axis::default() })
    }

    /// The bounds, moved in to multiples. That is what shows that `x * 64 + 63` cannot wrap, whatever `x` is.
    pub(super) fn bounds(&self) -> Bounds {
        let (min, max) = self.bounds;
        let rounded = (-(-min >> self.zeros << self.zeros), max >> self.zeros << self.zeros);
        // Only code that never runs has no multiple in its range.
        if rounded.0 <= rounded.1 { rounded } else { self.bounds }
    }

    pub(super) fn constant(&self) -> Option<i128> {
        let (min, max) = self.bounds();
        (min == max).then_some(min)
    }

    /// How many low bits are zero in the first element of each `run`.
    pub(super) fn zeros_at(&self, axis: usize, run: u32) -> u32 {
        let Axis { contiguity, zeros, .. } = self.axes[axis];
        if run >= contiguity { zeros } else { zeros.min(run + unit(self.ty)) }
    }

    /// The length of runs that count up from a multiple of that length, and so wrap neither as signed nor as unsigned.
    pub(super) fn aligned(&self, axis: usize) -> u32 {
        self.axes[axis].contiguity.min(self.axes[axis].zeros).min(width(self.ty) - 1)
    }

    /// The length of runs that count up as signed numbers.
    pub(super) fn unwrapped(&self, axis: usize) -> u32 {
        if self.bounds() == limits(self.ty) { self.aligned(axis) } else { self.axes[axis].contiguity }
    }

    /// The facts along an axis, for runs no longer than `run`.
    pub(super) fn cut(&self, axis: usize, run: u32) -> Axis {
        let Axis { contiguity, constancy, .. } = self.axes[axis];
        Axis { contiguity: contiguity.min(run), constancy: constancy.min(run), zeros: self.zeros_at(axis, run) }
    }

    /// What holds for a value that is one or the other.
    pub(super) fn join(&self, other: &Self) -> Self {
        let axis = |axis: usize| {
            let contiguity = self.axes[axis].contiguity.min(other.axes[axis].contiguity);
            let constancy = self.axes[axis].constancy.min(other.axes[axis].constancy);
            Axis { contiguity, constancy, zeros: self.zeros_at(axis, contiguity).min(other.zeros_at(axis, contiguity)) }
        };
        let bounds = (self.bounds.0.min(other.bounds.0), self.bounds.1.max(other.bounds.1));
        Self { ty: self.ty, bounds, zeros: self.zeros.min(other.zeros), axes: (0..self.axes.len()).map(axis).collect() }
    }

    /// Gives up each bound that has moved since `earlier`, so that a counter does not take a round for every value.
    pub(super) fn widen(&mut self, earlier: &Self) {
        let (least, greatest) = limits(self.ty);
        self.bounds.0 = if self.bounds.0 < earlier.bounds.0 { least } else { self.bounds.0 };
        self.bounds.1 = if self.bounds.1 > earlier.bounds.1 { greatest } else { self.bounds.1 };
    }
}
