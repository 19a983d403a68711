//! Dark frames, gain maps and bad pixels.
//!
//! A pixel becomes `(pixel - dark) * gain` as each kernel reads it. A bad pixel needs its neighbours, so frames that have
//! any are corrected into memory first. Weighted sums are spared that: the mean of the neighbours is linear, so a bad
//! pixel's weight is shared out among them instead.

use bytemuck::cast_slice;
use tegula::runtime::program::{Memory, Place, View};
use tegula_base::define::Size;
use tegula_base::kernel::{Extent, Steps};
use tegula_base::{DType, Result, ensure};

use crate::Detector;
use crate::analysis::{Form, Mapping, Setting};
use crate::frames::{Block, Pixels, upload};

/// What is done to each frame before any analysis. Each is a row-major image of the detector's shape.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Corrections {
    /// Is subtracted first.
    pub dark: Option<Vec<f64>>,
    /// Then multiplies.
    pub gain: Option<Vec<f64>>,
    /// Each of these then becomes the mean of the good pixels among its eight neighbours, or 0 if there are none.
    pub bad_pixels: Option<Vec<bool>>,
}

/// Corrections that have been checked, and put on a device.
pub(crate) struct Corrector {
    /// The dark frame and the gain map, which are 0 at each bad pixel.
    images: [Option<Memory>; 2],
    gain: Option<Vec<f64>>,
    /// Each bad pixel, and its good neighbours.
    bad: Vec<(usize, Vec<usize>)>,
    /// For each bad pixel its row and column, and where its neighbours start and end; and their rows and columns.
    tables: [Memory; 2],
}

impl Corrector {
    pub(crate) fn new(detector: &Detector, corrections: &Corrections, place: &Place) -> Result<Self> {
        let is_bad = corrections.bad_pixels.as_deref().unwrap_or_default();
        corrections.bad_pixels.iter().try_for_each(|image| detector.check_image("the map of bad pixels", image))?;
        let good_neighbours = |pixel| neighbours(detector, pixel).filter(|&other| !is_bad[other]).collect();
        let bad: Vec<(usize, Vec<usize>)> =
            (0..is_bad.len()).filter(|&pixel| is_bad[pixel]).map(|pixel| (pixel, good_neighbours(pixel))).collect();
        let checked = |what: &str, image: &Vec<f64>| {
            detector.check_image(what, image)?;
            let mut image = image.clone();
            bad.iter().for_each(|&(pixel, _)| image[pixel] = 0.0);
            let flaw = image.iter().position(|value| !value.is_finite());
            let [row, column] = coordinates(detector, flaw.unwrap_or(0));
            ensure!(flaw.is_none(), Value, "{what} is not finite at ({row}, {column}); mark that pixel as bad");
            Ok(image)
        };
        let dark = corrections.dark.as_ref().map(|dark| checked("the dark frame", dark)).transpose()?;
        let gain = corrections.gain.as_ref().map(|gain| checked("the gain map", gain)).transpose()?;
        let placed = |image: &Option<Vec<f64>>| image.as_ref().map(|image| upload(place, detector.working(), image));
        let images = [placed(&dark).transpose()?, placed(&gain).transpose()?];

        let (mut places, mut sources) = (Vec::new(), Vec::new());
        for (pixel, others) in &bad {
            places.extend(coordinates(detector, *pixel));
            places.extend([sources.len() / 2, others.len()].map(|number| number as i64));
            sources.extend(others.iter().flat_map(|&other| coordinates(detector, other)));
        }
        // What a kernel gathers from must not be empty.
        sources.extend([0, 0]);
        let tables = [Memory::copy_of(place, cast_slice(&places))?, Memory::copy_of(place, cast_slice(&sources))?];
        Ok(Self { images, gain, bad, tables })
    }

    pub(crate) fn images(&self) -> [Option<&Memory>; 2] {
        self.images.each_ref().map(Option::as_ref)
    }

    pub(crate) fn has_bad_pixels(&self) -> bool {
        !self.bad.is_empty()
    }

    pub(crate) fn changes_pixels(&self) -> bool {
        self.has_bad_pixels() || self.images.iter().any(Option::is_some)
    }

    /// The type that [`Reader::exact`](crate::frames::Reader::exact) gives.
    pub(crate) fn exact_type(&self, detector: &Detector) -> DType {
        if self.changes_pixels() || detector.dtype.is_float() { detector.working() } else { detector.dtype }
    }

    /// Turns the weights of corrected pixels into those of pixels that have only had the dark frame taken off.
    pub(crate) fn fold_into(&self, weights: &mut [f64]) {
        for (pixel, others) in &self.bad {
            let share = std::mem::take(&mut weights[*pixel]) / others.len() as f64;
            others.iter().for_each(|&other| weights[other] += share);
        }
        weights.iter_mut().zip(self.gain.iter().flatten()).for_each(|(weight, gain)| *weight *= gain);
    }

    /// Adds the kernel that corrects `stored`.
    pub(crate) fn record(&self, steps: &mut Steps, stored: &Pixels) -> Result<View> {
        let [places, sources] = [(&self.tables[0], 4), (&self.tables[1], 2)]
            .map(|(table, width)| steps.weight(table, DType::Index, &[table.bytes() / (8 * width), width]));
        let [corrected] = steps.launch("correct", |k| {
            let pixels = stored.load(k);
            let axes @ [frames, _, _] = pixels.axes();
            let corrected = k.stage("corrected", &axes, |i| pixels.at(i));
            if self.bad.is_empty() {
                return [corrected];
            }
            let [places, sources] = [&places, &sources].map(|table| k.load(table, &[Extent::Any(64), Extent::Fixed]));
            [k.scatter(None, corrected, &[frames, places.size(0).named("b")], |i| {
                let [row, column, start, count] = [0, 1, 2, 3].map(|field| places.at(&[i[1], k.index(field)]));
                let total = k.sum(&[Size::computed(count)], |n| {
                    let [row, column] = [0, 1].map(|axis| sources.at(&[start + n[0], k.index(axis)]));
                    pixels.at(&[i[0], row, column])
                });
                vec![total / count.max(1).cast(total.dtype()), i[0], row, column]
            })]
        })?;
        Ok(corrected)
    }
}

fn coordinates(detector: &Detector, pixel: usize) -> [i64; 2] {
    [(pixel / detector.columns) as i64, (pixel % detector.columns) as i64]
}

/// The pixels around `pixel`, and itself.
fn neighbours(detector: &Detector, pixel: usize) -> impl Iterator<Item = usize> {
    let near = |at: usize, size: usize| at.saturating_sub(1)..(at + 2).min(size);
    let (rows, columns) = (detector.rows, detector.columns);
    near(pixel / columns, rows)
        .flat_map(move |row| near(pixel % columns, columns).map(move |column| row * columns + column))
}

/// The corrected frames, as a result.
pub(crate) struct Corrected(Form);

impl Corrected {
    pub(crate) fn new(setting: &Setting) -> Self {
        Self(Form::new(setting.detector.working(), &setting.detector.shape()))
    }
}

impl Mapping for Corrected {
    fn forms(&self) -> Vec<Form> {
        vec![self.0.clone()]
    }

    fn record(&self, steps: &mut Steps, block: &mut Block) -> Result<View> {
        block.corrected(steps)
    }
}
