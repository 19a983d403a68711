//! Tensor maps: the 128-byte records that tell a bulk copy where a tensor is and how to cut a box out of it.
//!
//! The driver's encoding is opaque, so the simulator has its own. It has a place for each field that
//! `tensormap.replace` sets, and a map is judged by the same rules wherever it was built.

use std::fmt;
use std::ops::Range;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are PTX's")]
pub enum TensorElement {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Ftz,
    F64,
    BF16,
    TF32,
    TF32Ftz,
}

impl TensorElement {
    /// In the numbering of `tensormap.replace`, which is not the driver's.
    const ALL: [Self; 13] = {
        use TensorElement::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F32Ftz, F64, BF16, TF32, TF32Ftz]
    };

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::S32 | Self::F32 | Self::F32Ftz | Self::TF32 | Self::TF32Ftz => 4,
            Self::U64 | Self::S64 | Self::F64 => 8,
        }
    }

    fn is_float(self) -> bool {
        !matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::S32 | Self::U64 | Self::S64)
    }
}

/// How the 16-byte pieces of each row are permuted in shared memory, named by the width of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Swizzle {
    /// Rows lie as they are.
    None,
    /// The pattern repeats after 256 bytes.
    Bytes32,
    /// The pattern repeats after 512 bytes.
    Bytes64,
    /// The pattern repeats after 1024 bytes.
    Bytes128,
}

impl Swizzle {
    const ALL: [Self; 4] = [Self::None, Self::Bytes32, Self::Bytes64, Self::Bytes128];

    /// The span within which pieces move.
    pub(crate) fn width(self) -> u32 {
        16 << self as u32
    }

    /// Where the byte that would be at `address` really is. The hardware swizzles addresses, not offsets in a buffer.
    pub(crate) fn apply(self, address: u32) -> u32 {
        address ^ (address >> 3 & (self.width() - 16))
    }
}

/// What a load gives for the elements of a box that are outside the tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fill {
    /// Zero.
    Zero,
    /// A NaN, for float elements only.
    Nan,
}

/// The arguments of `cuTensorMapEncodeTiled`, with no interleaving. Every list starts at the innermost dimension.
///
/// ```
/// use tegula_sim::{Fill, Swizzle, TensorElement, TensorMap};
///
/// // 64x64 boxes of a matrix with 100 rows and 80 columns.
/// let map = TensorMap {
///     element: TensorElement::F16,
///     address: 0x1000,
///     sizes: vec![80, 100],
///     strides: vec![160],
///     box_sizes: vec![64, 64],
///     element_strides: vec![1, 1],
///     swizzle: Swizzle::Bytes128,
///     fill: Fill::Zero,
/// };
/// assert!(map.encode().is_ok());
/// assert!(TensorMap { strides: vec![170], ..map }.encode().is_err());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorMap {
    /// The type of the elements.
    pub element: TensorElement,
    /// The global address of the first element.
    pub address: u64,
    /// The tensor's size in elements, in each of one to five dimensions.
    pub sizes: Vec<u64>,
    /// The stride in bytes of each dimension but the innermost.
    pub strides: Vec<u64>,
    /// The size in elements of the box that one copy traverses.
    pub box_sizes: Vec<u32>,
    /// The steps in which a copy traverses the box, usually ones. The innermost is ignored.
    pub element_strides: Vec<u32>,
    /// The layout of a box in shared memory.
    pub swizzle: Swizzle,
    /// The value of elements outside the tensor.
    pub fill: Fill,
}

/// The rule of `cuTensorMapEncodeTiled` that a [`TensorMap`] breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidTensorMap(String);

impl fmt::Display for InvalidTensorMap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "invalid tensor map: {}", self.0)
    }
}

impl std::error::Error for InvalidTensorMap {}

macro_rules! require {
    ($holds:expr, $($format:tt)*) => {
        if !$holds {
            return Err(InvalidTensorMap(format!($($format)*)));
        }
    };
}

impl TensorMap {
    /// The bytes to pass to a simulated kernel. It refuses what the driver would refuse.
    pub fn encode(&self) -> Result<[u8; 128], InvalidTensorMap> {
        self.validate()?;
        let mut bytes = [0; 128];
        let mut put = |field: Field, value: u64| {
            let place = field.place();
            bytes[place.clone()].copy_from_slice(&value.to_le_bytes()[..place.len()]);
        };
        put(Field::Address, self.address);
        put(Field::LastDimension, self.sizes.len() as u64 - 1);
        put(Field::Element, self.element as u64);
        put(Field::Swizzle, self.swizzle as u64);
        put(Field::Fill, self.fill as u64);
        for (dimension, &size) in self.sizes.iter().enumerate() {
            put(Field::Size(dimension), size);
            put(Field::BoxSize(dimension), self.box_sizes[dimension].into());
            put(Field::ElementStride(dimension), self.element_strides[dimension].into());
        }
        self.strides.iter().enumerate().for_each(|(index, &stride)| put(Field::Stride(index), stride));
        Ok(bytes)
    }

    pub(super) fn decode(bytes: &[u8; 128]) -> Result<Self, InvalidTensorMap> {
        let get = |field: Field| bytes[field.place()].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
        let [last, element, swizzle, fill] =
            [Field::LastDimension, Field::Element, Field::Swizzle, Field::Fill].map(|field| get(field) as usize);
        require!(last < 5, "its rank is {}, not 1 to 5", last + 1);
        require!(element < TensorElement::ALL.len(), "{element} is no element type of sm_90");
        require!(swizzle < Swizzle::ALL.len(), "{swizzle} is no swizzle of sm_90");
        require!(fill < 2, "{fill} is no fill mode");
        require!(get(Field::Interleave) == 0, "the simulator does not support interleaved layouts");
        let map = Self {
            element: TensorElement::ALL[element],
            address: get(Field::Address),
            sizes: (0..=last).map(Field::Size).map(get).collect(),
            strides: (0..last).map(Field::Stride).map(get).collect(),
            box_sizes: (0..=last).map(|dimension| get(Field::BoxSize(dimension)) as u32).collect(),
            element_strides: (0..=last).map(|dimension| get(Field::ElementStride(dimension)) as u32).collect(),
            swizzle: Swizzle::ALL[swizzle],
            fill: [Fill::Zero, Fill::Nan][fill],
        };
        map.validate().map(|()| map)
    }

    fn validate(&self) -> Result<(), InvalidTensorMap> {
        let rank = self.sizes.len();
        require!((1..=5).contains(&rank), "its rank is {rank}, not 1 to 5");
        require!(
            [self.strides.len() + 1, self.box_sizes.len(), self.element_strides.len()] == [rank; 3],
            "rank {rank} takes {rank} box sizes, {rank} element strides and one stride fewer"
        );
        require!(self.address.is_multiple_of(16), "its address {:#x} is not a multiple of 16", self.address);
        for dimension in 0..rank {
            let (size, extent, step) =
                (self.sizes[dimension], self.box_sizes[dimension], self.element_strides[dimension]);
            require!((1..=1 << 32).contains(&size), "dimension {dimension} has size {size}, not 1 to 2^32");
            require!((1..=256).contains(&extent), "dimension {dimension} has box size {extent}, not 1 to 256");
            require!((1..=8).contains(&step), "dimension {dimension} has element stride {step}, not 1 to 8");
        }
        for (dimension, &stride) in (1..).zip(&self.strides) {
            require!(
                stride.is_multiple_of(16) && stride < 1 << 40,
                "dimension {dimension} has a stride of {} bytes, not a multiple of 16 from 0 to below 2^40",
                stride as i64
            );
        }
        let (row, width) = (self.row_bytes(), self.swizzle.width() as usize);
        require!(row.is_multiple_of(16), "a row of its box has {row} bytes, not a multiple of 16");
        require!(
            self.swizzle == Swizzle::None || row <= width,
            "a row of its box has {row} bytes, more than its swizzle's {width}"
        );
        require!(self.fill == Fill::Zero || self.element.is_float(), "integers cannot be filled with NaN");
        Ok(())
    }

    /// The size of the box's innermost dimension.
    pub(super) fn row_bytes(&self) -> usize {
        self.box_sizes[0] as usize * self.element.bytes()
    }

    /// How many rows a copy visits along each outer dimension.
    fn outer_counts(&self) -> impl Iterator<Item = usize> {
        self.box_sizes.iter().zip(&self.element_strides).skip(1).map(|(size, &step)| size.div_ceil(step) as usize)
    }

    /// What a box takes in shared memory, and counts for on an mbarrier.
    pub(super) fn box_bytes(&self) -> u64 {
        self.outer_counts().fold(self.row_bytes() as u64, |bytes, count| bytes * count as u64)
    }

    /// For each row of the box at `corner`, the part inside the tensor: its global address and its bytes in the row.
    pub(super) fn rows(&self, corner: &[i32]) -> impl Iterator<Item = (u64, Range<usize>)> {
        let (size, first) = (self.element.bytes() as i64, i64::from(corner[0]));
        let [start, end] = [0, self.sizes[0] as i64].map(|edge| (edge - first).clamp(0, self.box_sizes[0].into()));
        (0..self.outer_counts().product()).map(move |mut rest: usize| {
            let mut address = self.address.wrapping_add_signed((first + start) * size);
            for (dimension, count) in (1..).zip(self.outer_counts()) {
                let at =
                    i64::from(corner[dimension]) + (rest % count) as i64 * i64::from(self.element_strides[dimension]);
                if !(0..self.sizes[dimension] as i64).contains(&at) {
                    return (0, 0..0);
                }
                address = address.wrapping_add((at as u64).wrapping_mul(self.strides[dimension - 1]));
                rest /= count;
            }
            (address, (start * size) as usize..(end * size) as usize)
        })
    }
}

/// A field of an encoded map.
#[derive(Clone, Copy, Debug)]
pub(super) enum Field {
    Address,
    Size(usize),
    Stride(usize),
    BoxSize(usize),
    ElementStride(usize),
    /// The rank less one.
    LastDimension,
    Element,
    Interleave,
    Swizzle,
    Fill,
}

impl Field {
    /// The bytes that hold it, least significant first.
    pub fn place(self) -> Range<usize> {
        let (start, length) = match self {
            Self::Address => (0, 8),
            Self::Size(dimension) => (8 + 8 * dimension, 8),
            Self::Stride(index) => (48 + 8 * index, 8),
            Self::BoxSize(dimension) => (80 + 4 * dimension, 4),
            Self::ElementStride(dimension) => (100 + 4 * dimension, 4),
            Self::LastDimension => (120, 4),
            Self::Element => (124, 1),
            Self::Interleave => (125, 1),
            Self::Swizzle => (126, 1),
            Self::Fill => (127, 1),
        };
        start..start + length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map() -> TensorMap {
        TensorMap {
            element: TensorElement::BF16,
            address: 0x1000,
            sizes: vec![20, 5, 1 << 32],
            strides: vec![48, 480],
            box_sizes: vec![16, 3, 2],
            element_strides: vec![1, 2, 1],
            swizzle: Swizzle::Bytes32,
            fill: Fill::Nan,
        }
    }

    #[test]
    fn encoding_keeps_every_field() {
        assert_eq!(TensorMap::decode(&map().encode().unwrap()), Ok(map()));
    }

    #[test]
    fn rows_are_clipped_on_every_side() {
        let rows = |corner| map().rows(corner).collect::<Vec<_>>();
        assert_eq!(rows(&[8, 3, 0]), [(0x1000 + 160, 0..24), (0, 0..0), (0x1000 + 640, 0..24), (0, 0..0)]);
        assert_eq!(rows(&[-8, 0, -1])[1..], [(0, 0..0), (0x1000, 16..32), (0x1000 + 96, 16..32)]);
        assert!(rows(&[24, 0, 0]).iter().all(|(_, bytes)| bytes.is_empty()));
        assert_eq!(map().box_bytes(), 128);
    }

    #[test]
    fn the_drivers_rules_hold() {
        let cases = [
            (TensorMap { sizes: vec![1; 6], ..map() }, "rank is 6"),
            (TensorMap { strides: vec![48], ..map() }, "one stride fewer"),
            (TensorMap { address: 8, ..map() }, "address 0x8"),
            (TensorMap { sizes: vec![20, 0, 1], ..map() }, "dimension 1 has size 0"),
            (TensorMap { strides: vec![40, 480], ..map() }, "stride of 40 bytes"),
            (TensorMap { strides: vec![48, -16i64 as u64], ..map() }, "stride of -16 bytes"),
            (TensorMap { box_sizes: vec![16, 257, 1], ..map() }, "box size 257"),
            (TensorMap { box_sizes: vec![4, 1, 1], ..map() }, "8 bytes, not a multiple"),
            (TensorMap { box_sizes: vec![24, 1, 1], ..map() }, "more than its swizzle's 32"),
            (TensorMap { element_strides: vec![1, 9, 1], ..map() }, "element stride 9"),
            (TensorMap { element: TensorElement::U16, ..map() }, "NaN"),
        ];
        for (map, cause) in cases {
            let error = map.encode().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
