//! Sums of boxes of pixels.

use tegula::runtime::program::View;
use tegula_base::kernel::Steps;
use tegula_base::{DType, Result, ensure};

use crate::analysis::{Form, Mapping, Setting};
use crate::frames::Block;

/// The most floats that are summed along an axis in the working type.
const MOST_TERMS: usize = 256;

pub(crate) struct Binning {
    /// The rows and columns of a box.
    factors: [usize; 2],
    form: Form,
    /// The type that it sums in.
    accumulator: DType,
    columns: usize,
}

impl Binning {
    pub(crate) fn new(setting: &Setting, rows: usize, columns: usize) -> Result<Self> {
        let ([height, width], pixel) = (setting.detector.shape(), setting.corrector.exact_type(setting.detector));
        let fits = (1..=height).contains(&rows) && (1..=width).contains(&columns);
        ensure!(fits, Value, "a frame of {height} by {width} cannot be binned by {rows} by {columns}");
        let dtype = match (pixel.bits() + (rows * columns).next_power_of_two().ilog2(), pixel.is_unsigned()) {
            _ if pixel.is_float() => pixel,
            (..=32, true) => DType::U32,
            (..=32, false) => DType::I32,
            (..=64, true) => DType::U64,
            (..=64, false) => DType::I64,
            _ => DType::F64,
        };
        let accumulator = if dtype.is_float() && rows.max(columns) > MOST_TERMS { DType::F64 } else { dtype };
        let form = Form::new(dtype, &[height / rows, width / columns]);
        Ok(Self { factors: [rows, columns], form, accumulator, columns: width })
    }
}

impl Mapping for Binning {
    fn forms(&self) -> Vec<Form> {
        vec![self.form.clone()]
    }

    fn scratch(&self) -> usize {
        self.form.shape[0] * self.columns * self.accumulator.size()
    }

    fn record(&self, steps: &mut Steps, block: &mut Block) -> Result<View> {
        let (pixels, [rows, columns]) = (block.pixels(steps)?, self.factors);
        let [binned] = steps.launch("binning", |k| {
            let pixels = pixels.load(k);
            let [f, _, _] = pixels.axes();
            let (y, x) = (k.fixed(self.form.shape[0]).named("y"), k.fixed(self.form.shape[1]).named("x"));
            let strips = k.stage("strips", &[f, y, k.fixed(self.form.shape[1] * columns).named("c")], |i| {
                let pixel = |r| pixels.exact(&[i[0], i[1] * rows + r, i[2]]).cast(self.accumulator);
                k.sum(&[k.fixed(rows).named("r")], |r| pixel(r[0]))
            });
            [k.stage("binned", &[f, y, x], |i| {
                let strip = |c| strips.at(&[i[0], i[1], i[2] * columns + c]);
                k.sum(&[k.fixed(columns).named("c")], |c| strip(c[0])).cast(self.form.dtype)
            })]
        })?;
        Ok(binned)
    }
}
