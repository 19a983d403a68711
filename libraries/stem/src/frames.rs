//! How frames lie in memory, and how a kernel reads their pixels.

use bytemuck::cast_slice;
use tegula::runtime::program::{Memory, Place, View};
use tegula_base::define::{Array, Expr, Size};
use tegula_base::kernel::{Extent, Kernel, Steps};
use tegula_base::number::dtype_name;
use tegula_base::{DType, Result, ensure};

use crate::correction::Corrector;

/// The shape and type of frames, and their place in the records that hold them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Detector {
    /// The type of a pixel.
    pub dtype: DType,
    /// The height of a frame.
    pub rows: usize,
    /// The width of a frame.
    pub columns: usize,
    /// Whether the bytes of a pixel are in the opposite order to this machine's.
    pub is_swapped: bool,
    /// How many elements of a record come before its frame, such as a header.
    pub before: usize,
    /// How many come after.
    pub after: usize,
}

impl Detector {
    /// Frames with nothing between them, in this machine's byte order.
    pub fn new(dtype: DType, rows: usize, columns: usize) -> Self {
        Self { dtype, rows, columns, is_swapped: false, before: 0, after: 0 }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (rows, columns) = (self.rows, self.columns);
        ensure!(rows > 0 && columns > 0, Value, "a frame of {rows} by {columns} has no pixels");
        let record =
            rows.checked_mul(columns).and_then(|pixels| pixels.checked_add(self.before)?.checked_add(self.after));
        let fits = record.is_some_and(|record| i32::try_from(record).is_ok());
        ensure!(fits, Value, "a frame of {rows} by {columns} is too large: a record has fewer than 2^31 elements");
        let is_number = !matches!(self.dtype, DType::Bool | DType::Index);
        ensure!(is_number, Type, "pixels cannot be {}; give them as uint8 or int64", dtype_name(self.dtype));
        Ok(())
    }

    pub(crate) fn shape(&self) -> [usize; 2] {
        [self.rows, self.columns]
    }

    pub(crate) fn pixels(&self) -> usize {
        self.rows * self.columns
    }

    pub(crate) fn record(&self) -> usize {
        self.before + self.pixels() + self.after
    }

    /// The narrower float that holds every pixel.
    pub(crate) fn working(&self) -> DType {
        if self.dtype.size() <= 2 || self.dtype == DType::F32 { DType::F32 } else { DType::F64 }
    }

    /// Checks that `what` is one image.
    pub(crate) fn check_image<T>(&self, what: &str, image: &[T]) -> Result<()> {
        let (given, rows, columns) = (image.len(), self.rows, self.columns);
        ensure!(given == self.pixels(), Value, "{what} has {given} pixels, but a frame has {rows} by {columns}");
        Ok(())
    }
}

/// Floats of the type `dtype` at `place`.
pub(crate) fn upload(place: &Place, dtype: DType, values: &[f64]) -> Result<Memory> {
    Ok(match dtype {
        DType::F32 => {
            Memory::copy_of(place, cast_slice(&values.iter().map(|&value| value as f32).collect::<Vec<_>>()))?
        }
        _ => Memory::copy_of(place, cast_slice(values))?,
    })
}

/// Frames in a program, and what must still be done to each pixel as it is read.
#[derive(Clone)]
pub(crate) struct Pixels {
    /// Frames, rows and columns.
    pub(crate) frames: View,
    pub(crate) is_swapped: bool,
    pub(crate) dark: Option<View>,
    pub(crate) gain: Option<View>,
    pub(crate) working: DType,
    /// How many frames its kernels are scheduled for.
    pub(crate) usual: usize,
}

impl Pixels {
    /// The same pixels, with `change` made to the views of the frames and of their corrections.
    pub(crate) fn map(&self, change: impl Fn(&View) -> View) -> Self {
        let (dark, gain) = (self.dark.as_ref().map(&change), self.gain.as_ref().map(&change));
        Self { frames: change(&self.frames), dark, gain, ..*self }
    }

    /// The same pixels, with one axis for rows and columns.
    pub(crate) fn flat(&self) -> Self {
        self.map(|view| {
            let mut flat = view.clone();
            let columns = flat.shape.pop().expect("an image has columns");
            *flat.shape.last_mut().expect("an image has rows") *= columns;
            flat.strides.remove(flat.strides.len() - 2);
            flat
        })
    }

    /// The same pixels, for a kernel that has the gain in weights of its own.
    pub(crate) fn without_gain(&self) -> Self {
        Self { gain: None, ..self.clone() }
    }

    /// Makes them parameters of a kernel that is compiled for the shape of a frame.
    pub(crate) fn load<'k>(&self, k: &'k Kernel) -> Reader<'k> {
        self.load_as(k, &vec![Extent::Fixed; self.frames.shape.len() - 1])
    }

    /// Makes them parameters of a kernel that knows this much of a frame's axes.
    pub(crate) fn load_as<'k>(&self, k: &'k Kernel, frame: &[Extent]) -> Reader<'k> {
        let frames = k.stream(&self.frames, &[&[Extent::Any(self.usual)], frame].concat());
        let [dark, gain] = [&self.dark, &self.gain].map(|image| image.as_ref().map(|image| k.load(image, frame)));
        Reader { frames, dark, gain, is_swapped: self.is_swapped, working: self.working }
    }
}

/// [`Pixels`] inside a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'k> {
    frames: Array<'k>,
    dark: Option<Array<'k>>,
    gain: Option<Array<'k>>,
    is_swapped: bool,
    working: DType,
}

impl<'k> Reader<'k> {
    /// The loops `f`, `r` and `c`; for flat frames `f` and `p`; and for [tiles](crate::tiling) `f`, `t`, `k`, `g` and `l`.
    pub(crate) fn axes<const N: usize>(self) -> [Size<'k>; N] {
        let names: &[&str] = match N {
            2 => &["f", "p"],
            3 => &["f", "r", "c"],
            _ => &["f", "t", "k", "g", "l"],
        };
        std::array::from_fn(|axis| self.frames.size(axis).named(names[axis]))
    }

    /// A corrected pixel, as the working float.
    pub(crate) fn at(self, index: &[Expr<'k>]) -> Expr<'k> {
        let value = self.stored(index).cast(self.working);
        let value = self.dark.map_or(value, |dark| value - dark.at(&index[1..]));
        self.gain.map_or(value, |gain| value * gain.at(&index[1..]))
    }

    /// A corrected pixel, which stays an integer if it is one and nothing changes it.
    pub(crate) fn exact(self, index: &[Expr<'k>]) -> Expr<'k> {
        let is_plain = !self.frames.dtype().is_float() && self.dark.is_none() && self.gain.is_none();
        if is_plain { self.stored(index) } else { self.at(index) }
    }

    /// The product of a pixel and its weight. A float of weight 0 may be NaN, and must not count.
    pub(crate) fn weighted(self, index: &[Expr<'k>], weight: Expr<'k>) -> Expr<'k> {
        let value = self.at(index);
        weight * if self.frames.dtype().is_float() { weight.ne(0).select(value, 0) } else { value }
    }

    fn stored(self, index: &[Expr<'k>]) -> Expr<'k> {
        let (value, bytes) = (self.frames.at(index), self.frames.dtype().size());
        if !self.is_swapped || bytes == 1 {
            return value;
        }
        let bits = value.bitcast([DType::U16, DType::U32, DType::U64][bytes.ilog2() as usize - 1]);
        let moved = (0..bytes).map(|byte| ((bits >> (8 * byte)) & 0xff) << (8 * (bytes - 1 - byte)));
        moved.reduce(|all, byte| all | byte).expect("a pixel has bytes").bitcast(value.dtype())
    }
}

/// The frames that one run of a program is given.
pub(crate) struct Block<'a> {
    stored: Pixels,
    corrector: &'a Corrector,
    corrected: Option<View>,
}

impl<'a> Block<'a> {
    /// The next input of `steps`, which is `count` records.
    pub(crate) fn new(
        steps: &mut Steps,
        detector: &Detector,
        corrector: &'a Corrector,
        count: usize,
        usual: usize,
    ) -> Self {
        let records = steps.input(detector.dtype, &[count, detector.record()]);
        let strides = vec![detector.record() as isize, detector.columns as isize, 1];
        let frames =
            View { offset: detector.before, shape: vec![count, detector.rows, detector.columns], strides, ..records };
        let (working, is_swapped) = (detector.working(), detector.is_swapped);
        let [dark, gain] = corrector.images().map(|image| Some(steps.weight(image?, working, &detector.shape())));
        Self { stored: Pixels { frames, is_swapped, dark, gain, working, usual }, corrector, corrected: None }
    }

    /// Its pixels, with the bad ones as they were stored.
    pub(crate) fn unmended(&self) -> &Pixels {
        &self.stored
    }

    /// Its pixels, with every correction.
    pub(crate) fn pixels(&mut self, steps: &mut Steps) -> Result<Pixels> {
        if !self.corrector.has_bad_pixels() {
            return Ok(self.stored.clone());
        }
        Ok(Pixels { frames: self.corrected(steps)?, is_swapped: false, dark: None, gain: None, ..self.stored })
    }

    /// Its corrected frames, in memory of their own. They are made once.
    pub(crate) fn corrected(&mut self, steps: &mut Steps) -> Result<View> {
        let view = self.corrected.take().map_or_else(|| self.corrector.record(steps, &self.stored), Ok)?;
        Ok(self.corrected.insert(view).clone())
    }
}
