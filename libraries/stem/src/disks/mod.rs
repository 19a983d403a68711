//! Finding Bragg disks, by the cross-correlation of each frame with a template.
//!
//! ```text
//! frame -> FFT -> times the template's conjugate -> inverse FFT -> clip at 0, smooth, mark maxima -> pick, refine
//!         library            kernel                   library                 kernel                   host
//! ```
//!
//! A thread takes one frame through all of that, so it stays in that core's cache, and the kernels use no other core.

mod fourier;
mod kernels;
mod peaks;

use bytemuck::cast_slice;
use tegula::runtime::program::{Memory, View};
use tegula_base::kernel::{Runnable, Steps};
use tegula_base::{DType, Result, ensure};

use self::fourier::{Fourier, Workspace};
use self::peaks::Map;
use crate::analysis::{Form, Mapping, Setting};
use crate::frames::Block;
use crate::threads;

/// What disks look like, and which of them count.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DiskSearch {
    /// An image of one disk, with its centre at pixel (0, 0), so that it wraps around the edges.
    pub template: Vec<f64>,
    /// The power of the magnitudes in the spectrum: 1 for cross-correlation, and 0 for phase correlation.
    pub power: f64,
    /// The width of the Gaussian that smooths the correlation, in pixels. It may be 0.
    pub sigma: f64,
    /// Whether a parabola through each maximum and its neighbours refines its place.
    pub is_subpixel: bool,
    /// The least correlation of a disk.
    pub min_intensity: f64,
    /// The least correlation of a disk, as a part of the frame's strongest.
    pub min_relative: f64,
    /// A maximum that is nearer than this to a stronger disk is dropped.
    pub min_spacing: f64,
    /// How many pixels at each edge hold no disk. It is at least 1.
    pub edge: usize,
    /// The most disks in a frame.
    pub most: usize,
}

impl DiskSearch {
    /// A search with the usual settings.
    pub fn new(template: Vec<f64>) -> Self {
        let (power, sigma, min_intensity, min_relative, min_spacing) = (1.0, 2.0, 0.0, 0.005, 0.0);
        Self { template, power, sigma, is_subpixel: true, min_intensity, min_relative, min_spacing, edge: 1, most: 70 }
    }

    fn check(&self) -> Result<()> {
        ensure!(self.template.iter().all(|value| value.is_finite()), Value, "the template is not finite");
        let ranges = [
            ("power", self.power, 1.0),
            ("sigma", self.sigma, 64.0),
            ("min_intensity", self.min_intensity, f64::INFINITY),
            ("min_relative", self.min_relative, 1.0),
            ("min_spacing", self.min_spacing, f64::INFINITY),
        ];
        for (name, value, most) in ranges {
            ensure!((0.0..=most).contains(&value), Value, "`{name}` must be from 0 to {most}, not {value}");
        }
        ensure!(self.edge >= 1, Value, "`edge` must be at least 1, as a maximum needs its neighbours");
        ensure!(self.most >= 1, Value, "a frame must be allowed at least one disk");
        Ok(())
    }
}

pub(crate) struct Disks {
    search: DiskSearch,
    shape: [usize; 2],
    fourier: Fourier,
    product: Runnable,
    maxima: Runnable,
}

impl Disks {
    pub(crate) fn new(setting: &Setting, search: &DiskSearch) -> Result<Self> {
        setting.detector.check_image("the template", &search.template)?;
        search.check()?;
        let (shape, mut search) = (setting.detector.shape(), search.clone());
        // No two neighbours are both maxima.
        search.most = search.most.min(shape[0].div_ceil(2) * shape[1].div_ceil(2));

        let fourier = Fourier::new(shape);
        let mut space = fourier.workspace();
        space.image.iter_mut().zip(&search.template).for_each(|(pixel, &value)| *pixel = value as f32);
        fourier.forward(&mut space);
        let steps = || Steps::new(setting.device, setting.scheduling).map(Steps::on_one_core);
        let product = kernels::product(steps()?, &space.spectrum, search.power, setting.detector.pixels())?;
        let maxima = kernels::maxima(steps()?, shape, search.sigma)?;
        Ok(Self { search, shape, fourier, product, maxima })
    }

    /// The row, column and intensity of each disk in the workspace's image.
    fn find(&self, space: &mut Workspace) -> Result<Vec<[f32; 3]>> {
        let place = self.product.place();
        self.fourier.forward(space);
        let spectrum = bytemuck::cast_slice_mut(&mut space.spectrum);
        self.product.run(&[Memory::copy_of(place, spectrum)?])?[0].read(0, spectrum)?;
        self.fourier.inverse(space);
        let made = self.maxima.run(&[Memory::copy_of(place, cast_slice(&space.image))?])?;
        Map::with(&made, self.shape, |map| map.disks(&self.search))
    }
}

impl Mapping for Disks {
    fn forms(&self) -> Vec<Form> {
        vec![Form::new(DType::U32, &[]), Form::new(DType::F32, &[self.search.most, 3])]
    }

    fn scratch(&self) -> usize {
        self.shape[0] * self.shape[1] * size_of::<f32>()
    }

    fn record(&self, steps: &mut Steps, block: &mut Block) -> Result<View> {
        kernels::narrowed(block.corrected(steps)?, steps)
    }

    fn finish(&self, frames: &Memory, results: &mut [&mut [u8]]) -> Result<()> {
        let [counts, disks] = results else { unreachable!("it has two results") };
        let shares =
            counts.chunks_mut(size_of::<u32>()).zip(disks.chunks_mut(self.search.most * size_of::<[f32; 3]>()));
        threads::for_each(
            shares.enumerate(),
            || self.fourier.workspace(),
            |space, (frame, (count, disks))| {
                let image = bytemuck::cast_slice_mut(&mut space.image);
                frames.read(frame * image.len(), image)?;
                let found = self.find(space)?;
                count.copy_from_slice(&(found.len() as u32).to_ne_bytes());
                let (used, spare) = disks.split_at_mut(size_of_val(&found[..]));
                used.copy_from_slice(cast_slice(&found));
                spare.fill(0);
                Ok(())
            },
        )
    }
}
