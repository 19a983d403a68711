//! Where a `wgmma` operand lies in shared memory.
//!
//! An operand is made of *core matrices*: eight rows of 16 bytes. In a K-major operand a row runs along K, and in an
//! MN-major one along M or N. The 64-bit descriptor gives the start, two strides between core matrices, and a swizzle
//! whose width is also the distance between a core matrix's rows:
//!
//! | | next eight of M or N | next half of K |
//! |---|---|---|
//! | K-major, no swizzle | stride offset | leading offset |
//! | K-major, swizzled | stride offset | 16 bytes |
//! | MN-major, no swizzle | stride offset | leading offset |
//! | MN-major, swizzled | 16 bytes to the swizzle's width, then leading offset | stride offset |

use crate::asynchronous::Swizzle;

#[derive(Clone, Copy, Debug)]
pub(super) struct Descriptor {
    start: u32,
    leading_offset: u32,
    stride_offset: u32,
    /// How many 128-byte lines past its natural boundary the swizzle's pattern starts.
    base_offset: u32,
    swizzle: Swizzle,
}

impl Descriptor {
    pub fn decode(bits: u64) -> Self {
        let offset = |shift: u32| ((bits >> shift) as u32 & 0x3fff) << 4;
        let swizzle = [Swizzle::None, Swizzle::Bytes128, Swizzle::Bytes64, Swizzle::Bytes32][(bits >> 62) as usize];
        let base_offset = (bits >> 49) as u32 & 7;
        Self { start: offset(0), leading_offset: offset(16), stride_offset: offset(32), base_offset, swizzle }
    }

    /// The addresses of the rows of the core matrix for the `block`th eight of M or N, and the `half`th half of K.
    pub fn core_matrix(&self, k_major: bool, block: u32, half: u32) -> [u32; 8] {
        let width = self.swizzle.width();
        let offset = match (self.swizzle, k_major) {
            (Swizzle::None, _) => block * self.stride_offset + half * self.leading_offset,
            (_, true) => block * self.stride_offset + half * 16,
            (_, false) => 16 * block % width + 16 * block / width * self.leading_offset + half * self.stride_offset,
        };
        let shift = 128 * self.base_offset;
        std::array::from_fn(|row| {
            let address = self.start + offset + row as u32 * width;
            self.swizzle.apply(address.wrapping_sub(shift)).wrapping_add(shift)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn descriptor(swizzle: u64, leading: u64, stride: u64) -> Descriptor {
        Descriptor::decode(swizzle << 62 | stride << 32 | leading << 16)
    }

    /// The encodings and the layouts that they stand for are the PTX ISA's examples.
    #[test]
    fn canonical_layouts() {
        let plain = descriptor(0, 16, 8);
        assert_eq!(plain.core_matrix(true, 1, 0), [128, 144, 160, 176, 192, 208, 224, 240]);
        assert_eq!(plain.core_matrix(true, 0, 1)[0], 256);
        assert_eq!(plain.core_matrix(false, 1, 1)[1], 128 + 256 + 16);
        assert_eq!(descriptor(3, 1, 16).core_matrix(true, 1, 1), [272, 304, 336, 368, 384, 416, 448, 480]);
        let transposed = descriptor(2, 32, 64);
        assert_eq!(transposed.core_matrix(false, 3, 0), [48, 112, 160, 224, 272, 336, 384, 448]);
        assert_eq!(transposed.core_matrix(false, 5, 1)[0], 16 + 512 + 1024);
    }

    #[test]
    fn the_base_offset_moves_the_pattern() {
        let moved = Descriptor::decode(1 << 62 | 3 << 49 | (3 * 128) >> 4).core_matrix(true, 0, 1);
        assert_eq!(moved, descriptor(1, 0, 0).core_matrix(true, 0, 1).map(|address| address + 3 * 128));
    }
}
