//! The means of bins of pixels, such as rings.
//!
//! Summing one ring after another would jump about a frame that is still in memory. So each bin is cut into *pieces*
//! of a few pixels, which are near each other, and the pieces are summed in the order of their places. That sweeps the
//! frame once. A sparse product then adds up the pieces of each bin, and the few pixels that were left over.

use bytemuck::cast_slice;
use tegula::runtime::program::{Memory, View};
use tegula_base::define::{Expr, Size};
use tegula_base::kernel::{Extent, Steps};
use tegula_base::{DType, Result, ensure};

use crate::analysis::{Form, Mapping, Setting};
use crate::frames::Block;

/// The pixels in a piece.
const PIECE: usize = 16;

pub(crate) struct Profiles {
    bins: usize,
    pieces: usize,
    /// The pixels of each piece.
    members: Memory,
    /// For each bin in turn, its pieces and then its other pixels.
    lists: Memory,
    /// For each bin, where its list starts, and how many pieces and other pixels it has.
    spans: Memory,
}

impl Profiles {
    pub(crate) fn new(setting: &Setting, bin_of: &[u32], bins: usize) -> Result<Self> {
        setting.detector.check_image("the map of bins", bin_of)?;
        ensure!((1..=1 << 20).contains(&bins), Value, "there must be from 1 to 2^20 bins, not {bins}");
        // What a kernel gathers from must not be empty, so there is a piece and an entry that no bin has.
        let (mut members, mut lists, mut spans) = (vec![0u32; PIECE], vec![0u32], Vec::with_capacity(bins));
        let mut contents = vec![(Vec::new(), Vec::new()); bins];
        for (pixel, &bin) in (0..).zip(bin_of) {
            let Some((pieces, others)) = contents.get_mut(bin as usize) else { continue };
            others.push(pixel);
            if others.len() == PIECE {
                pieces.push((members.len() / PIECE) as u32);
                members.append(others);
            }
        }
        for (pieces, others) in contents {
            spans.push([lists.len(), pieces.len(), others.len()].map(|number| number as i64));
            lists.extend(pieces.into_iter().chain(others));
        }
        let (place, pieces) = (setting.device.place()?, members.len() / PIECE);
        let tables: [&[u8]; 3] = [cast_slice(&members), cast_slice(&lists), cast_slice(&spans)];
        let [members, lists, spans] = tables.map(|table| Memory::copy_of(&place, table));
        Ok(Self { bins, pieces, members: members?, lists: lists?, spans: spans? })
    }
}

/// `value`, in a type that holds the sum of a piece.
fn widened(value: Expr) -> Expr {
    match value.dtype() {
        dtype if dtype.is_float() => value,
        dtype => value.cast(if dtype.size() <= 2 { DType::I32 } else { DType::F64 }),
    }
}

impl Mapping for Profiles {
    fn forms(&self) -> Vec<Form> {
        vec![Form::new(DType::F64, &[self.bins])]
    }

    fn scratch(&self) -> usize {
        self.pieces * DType::F64.size()
    }

    fn record(&self, steps: &mut Steps, block: &mut Block) -> Result<View> {
        let pixels = block.pixels(steps)?.flat();
        let members = steps.weight(&self.members, DType::U32, &[self.pieces, PIECE]);
        let lists = steps.weight(&self.lists, DType::U32, &[self.lists.bytes() / DType::U32.size()]);
        let spans = steps.weight(&self.spans, DType::Index, &[self.bins, 3]);
        let count = pixels.frames.shape[1];
        let [usual_pieces, usual_bins] = [count.div_ceil(PIECE), count.isqrt()].map(Extent::Any);
        let [sums] = steps.launch("pieces", |k| {
            let (pixels, members) = (pixels.load(k), k.load(&members, &[usual_pieces, Extent::Fixed]));
            let ([f, _], s, n) = (pixels.axes(), members.size(0).named("s"), members.size(1).named("n"));
            [k.stage("pieces", &[f, s], |i| {
                k.sum(&[n], |n| widened(pixels.exact(&[i[0], members.at(&[i[1], n[0]]).cast(DType::Index)])))
            })]
        })?;
        let [profiles] = steps.launch("profiles", |k| {
            let (sums, pixels) = (k.load(&sums, &[Extent::Any(pixels.usual), usual_pieces]), pixels.load(k));
            let (lists, spans) = (k.load(&lists, &[usual_pieces]), k.load(&spans, &[usual_bins, Extent::Fixed]));
            [k.stage("profiles", &[sums.size(0).named("f"), spans.size(0).named("b")], |i| {
                let [start, pieces, others] = [0, 1, 2].map(|field| spans.at(&[i[1], k.index(field)]));
                let (middle, entry) = (start + pieces, |at| [i[0], lists.at(&[at]).cast(DType::Index)]);
                let most = k.sum(&[Size::computed(pieces)], |n| sums.at(&entry(start + n[0])).cast(DType::F64));
                let rest = k.sum(&[Size::computed(others)], |n| pixels.exact(&entry(middle + n[0])).cast(DType::F64));
                (most + rest) / (pieces * PIECE + others).cast(DType::F64)
            })]
        })?;
        Ok(profiles)
    }
}
