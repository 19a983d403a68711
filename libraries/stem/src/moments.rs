//! The sums behind a centre of mass.
//!
//! They are three [masks](crate::masks). But where each line of a [tile](crate::tiling) is a row, the row and the column
//! follow from the loops' indices, so a pixel needs at most one weight.

use tegula::runtime::Scalar;
use tegula::runtime::program::View;
use tegula_base::define::Expr;
use tegula_base::kernel::{Extent, Steps};
use tegula_base::{DType, Result};

use crate::Detector;
use crate::analysis::{Form, Mapping, Setting};
use crate::frames::Block;
use crate::masks::{self, Masks, Weights};
use crate::tiling::{self, Tiles};

struct Moments {
    detector: Detector,
    /// Each with its weights, unless all are 1.
    tiles: Vec<(Tiles, Option<Weights>)>,
}

pub(crate) fn prepare(setting: &Setting, mask: Option<&[f64]>) -> Result<Box<dyn Mapping>> {
    let (detector, corrector) = (setting.detector, setting.corrector);
    mask.iter().try_for_each(|mask| detector.check_image("the mask", mask))?;
    let has_weights = mask.is_some() || corrector.images()[1].is_some();
    let mask = mask.map_or_else(|| vec![1.0; detector.pixels()], <[f64]>::to_vec);
    let window = tiling::support(detector, &mask);
    let by_rows = [64, 32, 16].into_iter().find_map(|lanes| tiling::by_rows(detector, &window, lanes));
    // A neighbour stands in for a bad pixel at that pixel's place, not at its own.
    let Some(all) = by_rows.filter(|_| !corrector.has_bad_pixels()) else {
        let factors = |pixel: usize| [1, pixel / detector.columns, pixel % detector.columns];
        let stack =
            (0..3).flat_map(|moment| mask.iter().enumerate().map(move |(at, x)| x * factors(at)[moment] as f64));
        return Ok(Box::new(Masks::new(setting, &stack.collect::<Vec<_>>())?));
    };
    let tiles = if has_weights {
        let weights = Weights::arrange(setting, masks::folded(setting, &mask)?, all)?;
        weights.into_iter().map(|weights| (weights.tiles.clone(), Some(weights))).collect()
    } else {
        all.into_iter().map(|tiles| (tiles, None)).collect()
    };
    Ok(Box::new(Moments { detector: detector.clone(), tiles }))
}

fn real(index: Expr, dtype: DType) -> Expr {
    index.cast(DType::I32).cast(dtype)
}

impl Mapping for Moments {
    fn forms(&self) -> Vec<Form> {
        vec![Form::new(DType::F64, &[3])]
    }

    fn record(&self, steps: &mut Steps, block: &mut Block) -> Result<View> {
        let stored = block.unmended().without_gain().flat();
        let moments = steps.zeros(DType::F64, &[stored.frames.shape[0], 3])?;
        for (tiles, weights) in &self.tiles {
            let (weights, columns) = (weights.as_ref().map(|weights| weights.view(steps)), self.detector.columns);
            let extents @ [t, k, g, l] = tiles.extents(self.detector.pixels());
            let weight_extents = [t, k, g, Extent::Fixed, l];
            steps.launch(if weights.is_some() { "weighted_moments" } else { "moments" }, |kernel| {
                let pixels = stored.map(|view| tiles.of(view)).load_as(kernel, &extents);
                let weights = weights.as_ref().map(|weights| kernel.load(weights, &weight_extents));
                let [top, left] =
                    [tiles.first / columns, tiles.first % columns].map(|at| kernel.number(Scalar::from(at as f64)));
                let [f, t, k, g, l] = pixels.axes();
                let lanes = kernel.stages(&["lanes", "by_line", "by_run"], &[f, t, l], |i| {
                    kernel.sums(&[k, g], |j| {
                        let place = [i[0], i[1], j[0], j[1], i[2]];
                        let value = match weights {
                            Some(weights) => {
                                pixels.weighted(&place, weights.at(&[i[1], j[0], j[1], kernel.index(0), i[2]]))
                            }
                            None => pixels.at(&place),
                        };
                        vec![value, value * real(j[0], value.dtype()), value * real(j[1], value.dtype())]
                    })
                });
                let sums = kernel.stages(&["sums", "by_row", "by_column"], &[f], |i| {
                    kernel.sums(&[t, l], |j| {
                        let [mass, by_line, by_run] =
                            [0, 1, 2].map(|sum| lanes[sum].at(&[i[0], j[0], j[1]]).cast(DType::F64));
                        let [tile, lane, lines, width] =
                            [j[0], j[1], k.expr(), l.expr()].map(|index| real(index, DType::F64));
                        vec![mass, by_line + mass * (top + tile * lines), by_run * width + mass * (left + lane)]
                    })
                });
                masks::add_to(kernel, &moments, 0, &sums, stored.usual);
                []
            })?;
        }
        Ok(moments)
    }
}
