//! The Fourier transform of a real image, from those of its rows and columns.
//!
//! A spectrum is left transposed, with a row for each frequency across the image, since only a product is taken of it.

use std::sync::Arc;

use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner};

pub(super) struct Fourier {
    rows: usize,
    columns: usize,
    across: Arc<dyn RealToComplex<f32>>,
    back_across: Arc<dyn ComplexToReal<f32>>,
    down: Arc<dyn Fft<f32>>,
    back_down: Arc<dyn Fft<f32>>,
}

/// What one thread transforms.
pub(super) struct Workspace {
    pub(super) image: Vec<f32>,
    pub(super) spectrum: Vec<Complex32>,
    /// The spectrum of each row.
    halfway: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Fourier {
    pub(super) fn new([rows, columns]: [usize; 2]) -> Self {
        let (mut real, mut complex) = (RealFftPlanner::new(), FftPlanner::new());
        let (across, back_across) = (real.plan_fft_forward(columns), real.plan_fft_inverse(columns));
        let (down, back_down) = (complex.plan_fft_forward(rows), complex.plan_fft_inverse(rows));
        Self { rows, columns, across, back_across, down, back_down }
    }

    fn frequencies(&self) -> usize {
        self.columns / 2 + 1
    }

    pub(super) fn workspace(&self) -> Workspace {
        let real = self.across.get_scratch_len().max(self.back_across.get_scratch_len());
        let complex = self.down.get_inplace_scratch_len().max(self.back_down.get_inplace_scratch_len());
        let (spectrum, scratch) =
            (vec![Complex32::ZERO; self.rows * self.frequencies()], vec![Complex32::ZERO; real.max(complex)]);
        Workspace { image: vec![0.0; self.rows * self.columns], halfway: spectrum.clone(), spectrum, scratch }
    }

    /// Makes the spectrum of the image, which it spoils.
    pub(super) fn forward(&self, Workspace { image, spectrum, halfway, scratch }: &mut Workspace) {
        for (row, waves) in image.chunks_mut(self.columns).zip(halfway.chunks_mut(self.frequencies())) {
            self.across.process_with_scratch(row, waves, scratch).expect("the lengths are the plan's");
        }
        transpose::transpose(halfway, spectrum, self.frequencies(), self.rows);
        self.down.process_with_scratch(spectrum, scratch);
    }

    /// Makes the image of the spectrum, which it spoils, times the number of pixels.
    pub(super) fn inverse(&self, Workspace { image, spectrum, halfway, scratch }: &mut Workspace) {
        self.back_down.process_with_scratch(spectrum, scratch);
        transpose::transpose(spectrum, halfway, self.rows, self.frequencies());
        for (row, waves) in image.chunks_mut(self.columns).zip(halfway.chunks_mut(self.frequencies())) {
            // Rounding leaves a little in parts that are 0 for any real row.
            waves[0].im = 0.0;
            if self.columns.is_multiple_of(2) {
                waves[self.columns / 2].im = 0.0;
            }
            self.back_across.process_with_scratch(waves, row, scratch).expect("the lengths are the plan's");
        }
    }
}
