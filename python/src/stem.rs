//! The Python face of `tegula-stem`. Files, scans and clusters are the business of `tegula/stem`.

use std::collections::BTreeMap;
use std::sync::Arc;

use pyo3::prelude::*;
use tegula_base::kernel::Scheduling;
use tegula_base::number::dtype_name;
use tegula_stem::{Analysis, Corrections, Detector, DiskSearch, Pass};
use tegula_tensor::Device;

use crate::arguments::Plain;
use crate::tensor::{Foreign, Tensor, call_back, exception, released};

/// One thing to work out. Its images are `float64`.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct StemAnalysis(Analysis);

fn image(array: &Plain) -> PyResult<Vec<f64>> {
    array.elements().map(<[f64]>::to_vec)
}

#[pymethods]
impl StemAnalysis {
    #[staticmethod]
    fn masks(weights: Plain) -> PyResult<Self> {
        Ok(Self(Analysis::Masks(image(&weights)?)))
    }

    #[staticmethod]
    fn moments(mask: Option<Plain>) -> PyResult<Self> {
        Ok(Self(Analysis::Moments(mask.as_ref().map(image).transpose()?)))
    }

    #[staticmethod]
    fn sum() -> Self {
        Self(Analysis::Sum)
    }

    #[staticmethod]
    fn maximum() -> Self {
        Self(Analysis::Maximum)
    }

    #[staticmethod]
    fn spread() -> Self {
        Self(Analysis::Spread)
    }

    #[staticmethod]
    fn profiles(bins: Plain, count: usize) -> PyResult<Self> {
        Ok(Self(Analysis::Profiles(bins.elements()?.to_vec(), count)))
    }

    #[staticmethod]
    fn binning(rows: usize, columns: usize) -> Self {
        Self(Analysis::Binning(rows, columns))
    }

    #[staticmethod]
    fn corrected() -> Self {
        Self(Analysis::Corrected)
    }

    /// `least` is the intensity, the relative intensity and the spacing.
    #[staticmethod]
    fn disks(
        template: Plain,
        power: f64,
        sigma: f64,
        subpixel: bool,
        least: [f64; 3],
        edge: usize,
        most: usize,
    ) -> PyResult<Self> {
        let mut search = DiskSearch::new(image(&template)?);
        (search.power, search.sigma, search.is_subpixel, search.edge, search.most) =
            (power, sigma, subpixel, edge, most);
        [search.min_intensity, search.min_relative, search.min_spacing] = least;
        Ok(Self(Analysis::Disks(search)))
    }

    #[staticmethod]
    fn custom(function: Py<PyAny>) -> Self {
        Self(Analysis::Custom(Arc::new(move |frame| {
            call_back(|py| {
                let result = function.bind(py).call1((Tensor::from(frame.clone()),))?;
                Ok(result.cast::<Tensor>()?.get().value(py))
            })
        })))
    }
}

/// Analyses that are ready for records like those of an example.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct StemPass(Pass);

#[pymethods]
impl StemPass {
    /// `layout` is a frame's rows and columns, how many elements come before it, and whether its bytes are swapped.
    /// `corrections` are the dark frame, the gain map, and the bad pixels as `uint8`. Kernels with no entry in
    /// `schedules` are autoscheduled, and with no `schedules` at all none is.
    #[new]
    fn new(
        example: &Bound<PyAny>,
        layout: (usize, usize, usize, bool),
        corrections: [Option<Plain>; 3],
        analyses: Vec<Bound<StemAnalysis>>,
        device: &str,
        schedules: Option<BTreeMap<String, String>>,
    ) -> PyResult<Self> {
        let (py, example, (rows, columns, before, is_swapped)) = (example.py(), Foreign::read(example)?, layout);
        let mut detector = Detector::new(example.dtype, rows, columns);
        let after = example.shape.last().map_or(0, |record| record.saturating_sub(before + rows * columns));
        (detector.before, detector.after, detector.is_swapped) = (before, after, is_swapped);

        let ([dark, gain, bad], mut corrections) = (corrections, Corrections::default());
        corrections.dark = dark.as_ref().map(image).transpose()?;
        corrections.gain = gain.as_ref().map(image).transpose()?;
        let flags = bad.as_ref().map(Plain::elements::<u8>).transpose()?;
        corrections.bad_pixels = flags.map(|flags| flags.iter().map(|&flag| flag != 0).collect());

        let analyses: Vec<Analysis> = analyses.iter().map(|analysis| analysis.get().0.clone()).collect();
        let device: Device = device.parse().map_err(|error| exception(py, error))?;
        let scheduling = schedules.map_or(Scheduling::None, Scheduling::Written);
        released(py, || Pass::scheduled(&detector, &corrections, &analyses, device, scheduling)).map(Self)
    }

    /// The type and shape of each result for so many frames.
    fn results(&self, frames: usize) -> Vec<(String, Vec<usize>)> {
        self.0.results(frames).into_iter().map(|(dtype, shape)| (dtype_name(dtype), shape)).collect()
    }

    /// Fills an array for each result.
    fn run(&self, records: &Bound<PyAny>, mut results: Vec<Plain>) -> PyResult<()> {
        let (py, records) = (records.py(), Foreign::read(records)?);
        let mut results: Vec<&mut [u8]> = results.iter_mut().map(Plain::bytes_mut).collect::<PyResult<_>>()?;
        released(py, || self.0.run_into(&records.on(Device::Cpu)?, &mut results))
    }
}
