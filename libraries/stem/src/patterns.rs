//! One pattern for all frames: their sum, their maximum, and their spread.

use tegula::runtime::Scalar;
use tegula::runtime::program::View;
use tegula_base::define::Combine;
use tegula_base::kernel::Steps;
use tegula_base::number::convert;
use tegula_base::{DType, Result};

use crate::analysis::{Folding, Form, Setting};
use crate::frames::Block;

/// The most frames in a block, so that an `i32` holds the sum of its counts of 16 bits.
pub(crate) const MOST_FRAMES: usize = 1 << 15;

/// The pixels of `view`, which is one row-major image, along one axis.
fn flat(view: &View) -> View {
    View::dense(view.slot, view.dtype, &[view.shape.iter().product()])
}

pub(crate) struct Sum(Form);

impl Sum {
    pub(crate) fn new(setting: &Setting) -> Self {
        Self(Form::new(DType::F64, &setting.detector.shape()))
    }
}

impl Folding for Sum {
    fn start(&self) -> Vec<(Form, u64)> {
        vec![(self.0.clone(), 0)]
    }

    fn record(&self, steps: &mut Steps, block: &mut Block, state: &[View]) -> Result<Vec<View>> {
        let pixels = block.pixels(steps)?.flat();
        let state = steps.launch("sum", |k| {
            let (pixels, earlier) = (pixels.load(k), k.load_fixed(&flat(&state[0])));
            let [f, p] = pixels.axes();
            let sums = k.stage("sums", &[p], |p| {
                k.sum(&[f], |f| {
                    let value = pixels.exact(&[f[0], p[0]]);
                    value.cast(if value.dtype().size() <= 2 { DType::I32 } else { DType::F64 })
                })
            });
            [k.stage("totals", &[p], |p| earlier.at(p) + sums.at(p).cast(DType::F64))]
        })?;
        Ok(state.into())
    }
}

pub(crate) struct Maximum(Form);

impl Maximum {
    pub(crate) fn new(setting: &Setting) -> Self {
        Self(Form::new(setting.corrector.exact_type(setting.detector), &setting.detector.shape()))
    }
}

impl Folding for Maximum {
    fn start(&self) -> Vec<(Form, u64)> {
        let lowest = match self.0.dtype {
            dtype if dtype.is_float() => convert(Scalar::from(f64::NEG_INFINITY), dtype).bits(),
            dtype if dtype.is_unsigned() => 0,
            dtype => 1 << (dtype.bits() - 1),
        };
        vec![(self.0.clone(), lowest)]
    }

    fn record(&self, steps: &mut Steps, block: &mut Block, state: &[View]) -> Result<Vec<View>> {
        let pixels = block.pixels(steps)?.flat();
        let state = steps.launch("maximum", |k| {
            let (pixels, earlier) = (pixels.load(k), k.load_fixed(&flat(&state[0])));
            let [f, p] = pixels.axes();
            let maxima = k.stage("maxima", &[p], |p| k.reduce(Combine::Max, &[f], |f| pixels.exact(&[f[0], p[0]])));
            [k.stage("totals", &[p], |p| earlier.at(p).max(maxima.at(p)))]
        })?;
        Ok(state.into())
    }
}

/// The state is the mean so far, the sum of squared distances from it, and the count.
///
/// A block's pixels are measured from that mean, or at first from its first frame. So no large squares are subtracted,
/// however far the data are from 0.
pub(crate) struct Spread(Form);

impl Spread {
    pub(crate) fn new(setting: &Setting) -> Self {
        Self(Form::new(DType::F64, &setting.detector.shape()))
    }
}

impl Folding for Spread {
    fn start(&self) -> Vec<(Form, u64)> {
        vec![(self.0.clone(), 0), (self.0.clone(), 0), (Form::new(DType::F64, &[1]), 0)]
    }

    fn results(&self) -> usize {
        2
    }

    fn record(&self, steps: &mut Steps, block: &mut Block, state: &[View]) -> Result<Vec<View>> {
        let pixels = block.pixels(steps)?.flat();
        let state = steps.launch("spread", |k| {
            let (pixels, [mean, squares, seen]) = (pixels.load(k), [0, 1, 2].map(|at| k.load_fixed(&flat(&state[at]))));
            let ([f, p], first) = (pixels.axes(), k.index(0));
            let value = |f, p| pixels.at(&[f, p]).cast(DType::F64);
            let origin = k.stage("origin", &[p], |p| seen.at(&[first]).eq(0).select(value(first, p[0]), mean.at(p)));
            let sums = k.stages(&["offsets", "squared"], &[p], |p| {
                k.sums(&[f], |f| {
                    let offset = value(f[0], p[0]) - origin.at(p);
                    vec![offset, offset * offset]
                })
            });
            let count = || seen.at(&[first]) + f.expr().cast(DType::F64);
            let moved = k.stages(&["mean", "squares"], &[p], |p| {
                let step = sums[0].at(p) * (1.0 / count());
                vec![origin.at(p) + step, (squares.at(p) + (sums[1].at(p) - sums[0].at(p) * step)).max(0)]
            });
            [moved[0], moved[1], k.stage("count", &[k.fixed(1)], |_| count())]
        })?;
        Ok(state.into())
    }
}
