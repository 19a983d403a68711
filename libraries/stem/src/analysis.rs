//! What can be asked of a pass, and what the pass needs of each answer.

use std::sync::Arc;

use tegula::runtime::program::{Memory, View};
use tegula_base::kernel::{Scheduling, Steps};
use tegula_base::{DType, Device, Result};
use tegula_tensor::Tensor;

use crate::correction::{Corrected, Corrector};
use crate::frames::Block;
use crate::{Detector, DiskSearch, binning, custom, disks, masks, moments, patterns, radial};

/// A function of one corrected frame, in tensor ops. It is called once, on a stand-in.
pub type FrameFunction = Arc<dyn Fn(&Tensor) -> Result<Tensor> + Send + Sync>;

/// One thing to work out. An image is row-major, and of the detector's shape. A result is `f64` unless it says not.
#[derive(Clone)]
#[non_exhaustive]
pub enum Analysis {
    /// The weighted sum of each frame, for each of a stack of images: `[frames, masks]`. A pixel of weight 0 does not
    /// count, even if it is NaN.
    Masks(Vec<f64>),
    /// The sums of each frame, of it times the row, and of it times the column, under a mask if there is one:
    /// `[frames, 3]`. The centre of mass is the last two over the first.
    Moments(Option<Vec<f64>>),
    /// The sum of all frames: `[rows, columns]`.
    Sum,
    /// The greatest value of each pixel: `[rows, columns]`. NaN wins. It is of the data's type, unless that is `f16` or
    /// there are corrections.
    Maximum,
    /// Two results, each `[rows, columns]`: the mean of all frames, and the sum of their squared distances from it.
    Spread,
    /// The mean of each frame over each of so many bins, given the bin of each pixel: `[frames, bins]`. A pixel whose
    /// bin is beyond the last is in none, and an empty bin gives NaN.
    Profiles(Vec<u32>, usize),
    /// The sums of boxes of so many rows and columns: `[frames, rows / these, columns / those]`, in a type that cannot
    /// wrap. What is left over at the ends is dropped.
    Binning(usize, usize),
    /// The corrected frames: `[frames, rows, columns]`. They are `f32`, or `f64` for data that `f32` cannot hold.
    Corrected,
    /// Two results: how many disks each frame has, `[frames]` of `u32`; and the row, column and intensity of each,
    /// strongest first, in `[frames, most, 3]` of `f32`.
    Disks(DiskSearch),
    /// What a function gives for each frame: `[frames, ...]`.
    Custom(FrameFunction),
}

/// The type and shape of a result, or of one frame's share of it.
#[derive(Clone, Debug)]
pub(crate) struct Form {
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
}

impl Form {
    pub(crate) fn new(dtype: DType, shape: &[usize]) -> Self {
        Self { dtype, shape: shape.to_vec() }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.dtype.size() * self.shape.iter().product::<usize>()
    }
}

/// What every analysis of a pass is made for.
pub(crate) struct Setting<'a> {
    pub(crate) detector: &'a Detector,
    pub(crate) corrector: &'a Corrector,
    pub(crate) device: Device,
    pub(crate) scheduling: &'a Scheduling,
}

/// An analysis that gives something for each frame.
pub(crate) trait Mapping: Send + Sync {
    /// One frame's share of each result.
    fn forms(&self) -> Vec<Form>;

    /// The most bytes that its kernels may need for each frame, besides those.
    fn scratch(&self) -> usize {
        0
    }

    /// Adds its kernels for a block, and gives what [`finish`](Self::finish) needs.
    fn record(&self, steps: &mut Steps, block: &mut Block) -> Result<View>;

    /// Fills the block's share of each result. Usually there is one, and the kernels have made it.
    fn finish(&self, made: &Memory, results: &mut [&mut [u8]]) -> Result<()> {
        Ok(made.read(0, results[0])?)
    }
}

/// An analysis that carries a state from block to block.
pub(crate) trait Folding: Send + Sync {
    /// Each part of the state before any frame, as its form and the bits of every element.
    fn start(&self) -> Vec<(Form, u64)>;

    /// How many of the state's first parts are results.
    fn results(&self) -> usize {
        1
    }

    /// Adds its kernels for a block, and gives the state after it.
    fn record(&self, steps: &mut Steps, block: &mut Block, state: &[View]) -> Result<Vec<View>>;
}

/// An analysis that is ready for frames.
pub(crate) enum Prepared {
    Mapping(Box<dyn Mapping>),
    Folding(Box<dyn Folding>),
}

impl Analysis {
    pub(crate) fn prepare(&self, setting: &Setting) -> Result<Prepared> {
        fn mapping(analysis: impl Mapping + 'static) -> Prepared {
            Prepared::Mapping(Box::new(analysis))
        }
        Ok(match self {
            Self::Masks(weights) => mapping(masks::Masks::new(setting, weights)?),
            Self::Moments(mask) => Prepared::Mapping(moments::prepare(setting, mask.as_deref())?),
            Self::Sum => Prepared::Folding(Box::new(patterns::Sum::new(setting))),
            Self::Maximum => Prepared::Folding(Box::new(patterns::Maximum::new(setting))),
            Self::Spread => Prepared::Folding(Box::new(patterns::Spread::new(setting))),
            Self::Profiles(bins, count) => mapping(radial::Profiles::new(setting, bins, *count)?),
            Self::Binning(rows, columns) => mapping(binning::Binning::new(setting, *rows, *columns)?),
            Self::Corrected => mapping(Corrected::new(setting)),
            Self::Disks(search) => mapping(disks::Disks::new(setting, search)?),
            Self::Custom(function) => mapping(custom::Custom::new(setting, function)?),
        })
    }
}
