//! Tile shapes, padded so that coordinates are fields of bits.

/// The sizes of a tile's axes.
///
/// Each axis is padded to a power of two, and an element is named by its *index*: its coordinates packed into one word,
/// the last axis lowest. In a 3x5 tile, padded to 4x8, element (2, 4) has the index `0b10_100`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    sizes: Vec<u32>,
}

impl FromIterator<u32> for Shape {
    fn from_iter<I: IntoIterator<Item = u32>>(sizes: I) -> Self {
        Self { sizes: sizes.into_iter().collect() }
    }
}

impl Shape {
    /// The true size of each axis.
    pub fn sizes(&self) -> &[u32] {
        &self.sizes
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    /// The number of bits in an index.
    pub fn bits(&self) -> u32 {
        (0..self.rank()).map(|axis| self.axis_bits(axis)).sum()
    }

    /// The number of bits in a coordinate along `axis`.
    pub fn axis_bits(&self, axis: usize) -> u32 {
        self.sizes[axis].next_power_of_two().ilog2()
    }

    /// Where the coordinate along `axis` starts in an index.
    pub fn shift(&self, axis: usize) -> u32 {
        (axis + 1..self.rank()).map(|later| self.axis_bits(later)).sum()
    }

    /// The bits of an index that hold the coordinate along `axis`.
    pub fn mask(&self, axis: usize) -> u32 {
        ((1 << self.axis_bits(axis)) - 1) << self.shift(axis)
    }

    /// The coordinate of `index` along `axis`.
    pub fn coordinate(&self, index: u32, axis: usize) -> u32 {
        (index & self.mask(axis)) >> self.shift(axis)
    }

    /// All the coordinates of `index`.
    pub fn coordinates(&self, index: u32) -> Vec<u32> {
        (0..self.rank()).map(|axis| self.coordinate(index, axis)).collect()
    }

    /// The index with the given coordinate along each axis. Bits beyond an axis's padded size are dropped.
    pub fn index(&self, mut coordinate: impl FnMut(usize) -> u32) -> u32 {
        (0..self.rank()).map(|axis| coordinate(axis) << self.shift(axis) & self.mask(axis)).sum()
    }

    /// Whether `index` names an element and not padding.
    pub fn contains(&self, index: u32) -> bool {
        (0..self.rank()).all(|axis| self.coordinate(index, axis) < self.sizes[axis])
    }

    /// Whether reshaping to `other` leaves every element at its index.
    ///
    /// That is so when the padding stays where it is: a padded axis may split off or absorb whole powers of two on its
    /// right, as 12 does in becoming 3x4, and otherwise only the unpadded axes regroup.
    pub fn indexes_like(&self, other: &Self) -> bool {
        self.bits() == other.bits() && self.padded_fields() == other.padded_fields()
    }

    /// For each padded axis, the lowest bit that its padding depends on and the odd factor of its size.
    fn padded_fields(&self) -> Vec<(u32, u32)> {
        let field = |(axis, size): (usize, &u32)| {
            let twos = size.trailing_zeros();
            (self.shift(axis) + twos, size >> twos)
        };
        self.sizes.iter().enumerate().map(field).filter(|&(_, odd)| odd != 1).collect()
    }
}
