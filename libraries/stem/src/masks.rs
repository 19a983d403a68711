//! Weighted sums of each frame: virtual images.
//!
//! A kernel takes a few masks through the [tiles](crate::tiling) together, so that they share each pixel that it reads.

use tegula::runtime::program::{Memory, View};
use tegula_base::define::Array;
use tegula_base::kernel::{Extent, Kernel, Steps};
use tegula_base::{DType, Result, ensure};

use crate::analysis::{Form, Mapping, Setting};
use crate::frames::{Block, upload};
use crate::tiling::{self, Tiles};

/// The most masks that one kernel takes.
const GROUP: usize = 8;

/// The weights of some masks for some tiles, in the order that a kernel reads them.
pub(crate) struct Weights {
    pub(crate) tiles: Tiles,
    masks: usize,
    dtype: DType,
    memory: Memory,
}

impl Weights {
    /// Those of the stack `weights` for each of `all`. Where tiles overlap, the first has the weight.
    pub(crate) fn arrange(setting: &Setting, mut weights: Vec<f64>, all: Vec<Tiles>) -> Result<Vec<Self>> {
        let (pixels, dtype, place) = (setting.detector.pixels(), setting.detector.working(), setting.device.place()?);
        let arrange = |tiles: Tiles| {
            let mut arranged = Vec::with_capacity(weights.len());
            for run in tiles.runs() {
                for mask in weights.chunks_mut(pixels) {
                    arranged.extend_from_slice(&mask[run.clone()]);
                    mask[run.clone()].fill(0.0);
                }
            }
            Ok(Self { tiles, masks: weights.len() / pixels, dtype, memory: upload(&place, dtype, &arranged)? })
        };
        all.into_iter().map(arrange).collect()
    }

    /// They are `[t, k, g, mask, l]`.
    pub(crate) fn view(&self, steps: &mut Steps) -> View {
        let [tiles, lines, runs, lanes] = self.tiles.shape;
        steps.weight(&self.memory, self.dtype, &[tiles, lines, runs, self.masks, lanes])
    }
}

/// `weights` are those of corrected pixels. The result has the gain and the bad pixels in it.
pub(crate) fn folded(setting: &Setting, weights: &[f64]) -> Result<Vec<f64>> {
    ensure!(weights.iter().all(|weight| weight.is_finite()), Value, "a mask has a weight that is not finite");
    let mut weights = weights.to_vec();
    weights.chunks_mut(setting.detector.pixels()).for_each(|mask| setting.corrector.fold_into(mask));
    Ok(weights)
}

/// Adds each of `sums` to its column of `totals`, from the column `first` on.
pub(crate) fn add_to<'k>(k: &'k Kernel, totals: &View, first: usize, sums: &[Array<'k>], usual: usize) {
    let columns = View { offset: first, shape: vec![totals.shape[0], sums.len()], ..totals.clone() };
    k.update(&columns, &[Extent::Any(usual), Extent::Fixed], |earlier| {
        k.stage("totals", &[sums[0].size(0).named("f"), earlier.size(1).named("m")], |i| {
            let sum = |column: usize| sums[column].at(&i[..1]);
            earlier.at(i) + (1..sums.len()).fold(sum(0), |others, column| i[1].eq(column).select(sum(column), others))
        })
    });
}

pub(crate) struct Masks {
    count: usize,
    pixels: usize,
    /// Each with the number of its first mask.
    groups: Vec<(usize, Weights)>,
}

impl Masks {
    pub(crate) fn new(setting: &Setting, weights: &[f64]) -> Result<Self> {
        let (given, pixels) = (weights.len(), setting.detector.pixels());
        ensure!(given > 0 && given % pixels == 0, Value, "masks of {pixels} pixels each cannot have {given} in all");
        let (count, mut groups) = (given / pixels, Vec::new());
        let size = count.div_ceil(count.div_ceil(GROUP));
        for (number, stack) in weights.chunks(size * pixels).enumerate() {
            let stack = folded(setting, stack)?;
            let lanes = if size <= GROUP / 2 { 64 } else { 16 };
            let tiles = tiling::cover(setting.detector, &tiling::support(setting.detector, &stack), lanes);
            groups.extend(Weights::arrange(setting, stack, tiles)?.into_iter().map(|weights| (number * size, weights)));
        }
        Ok(Self { count, pixels, groups })
    }
}

impl Mapping for Masks {
    fn forms(&self) -> Vec<Form> {
        vec![Form::new(DType::F64, &[self.count])]
    }

    /// Each kernel after the first reads the block again.
    fn scratch(&self) -> usize {
        if self.count > GROUP { self.pixels } else { 0 }
    }

    fn record(&self, steps: &mut Steps, block: &mut Block) -> Result<View> {
        let stored = block.unmended().without_gain().flat();
        let images = steps.zeros(DType::F64, &[stored.frames.shape[0], self.count])?;
        for (first, group) in &self.groups {
            let (weights, extents @ [t, k, g, l]) = (group.view(steps), group.tiles.extents(self.pixels));
            let weight_extents = [t, k, g, Extent::Fixed, l];
            steps.launch(&format!("masks{}", group.masks), |kernel| {
                let pixels = stored.map(|view| group.tiles.of(view)).load_as(kernel, &extents);
                let (weights, [f, t, k, g, l]) = (kernel.load(&weights, &weight_extents), pixels.axes());
                let lanes = kernel.stages(&["lanes"], &[t, f, l], |i| {
                    kernel.sums(&[k, g], |j| {
                        let weight = |mask| weights.at(&[i[0], j[0], j[1], kernel.index(mask as i64), i[2]]);
                        (0..group.masks)
                            .map(|mask| pixels.weighted(&[i[1], i[0], j[0], j[1], i[2]], weight(mask)))
                            .collect()
                    })
                });
                let sums = kernel.stages(&["sums"], &[f], |i| {
                    kernel.sums(&[t, l], |j| {
                        lanes.iter().map(|sums| sums.at(&[j[0], i[0], j[1]]).cast(DType::F64)).collect()
                    })
                });
                add_to(kernel, &images, *first, &sums, stored.usual);
                []
            })?;
        }
        Ok(images)
    }
}
