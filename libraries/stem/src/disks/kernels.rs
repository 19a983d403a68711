//! The kernels of a search for disks.

use num_complex::Complex32;
use tegula::dialects::graph::Boundary;
use tegula::runtime::Scalar;
use tegula::runtime::program::{Memory, View};
use tegula_base::define::{Combine, Expr};
use tegula_base::kernel::{Extent, Runnable, Steps};
use tegula_base::{DType, Result};

use crate::frames::upload;

/// How many standard deviations a Gaussian reaches to each side.
const REACH: f64 = 4.0;

/// `frames` as `f32`.
pub(super) fn narrowed(frames: View, steps: &mut Steps) -> Result<View> {
    if frames.dtype == DType::F32 {
        return Ok(frames);
    }
    let all = View::dense(frames.slot, frames.dtype, &[frames.shape.iter().product()]);
    let [narrow] = steps.launch("narrow", |k| {
        let wide = k.load(&all, &[Extent::Any(1 << 20)]);
        [k.stage("narrow", &wide.sizes(), |i| wide.at(i).cast(DType::F32))]
    })?;
    Ok(narrow)
}

/// Multiplies a spectrum by the conjugate of `template`, raises each magnitude to `power`, and divides by `pixels`.
///
/// A complex number is read and written as one `u64`, so that no access has a stride.
pub(super) fn product(mut steps: Steps, template: &[Complex32], power: f64, pixels: usize) -> Result<Runnable> {
    let spectrum = steps.input(DType::U64, &[template.len()]);
    let memory = Memory::copy_of(steps.place(), bytemuck::cast_slice(template))?;
    let template = steps.weight(&memory, DType::U64, &[template.len()]);
    let [product] = steps.launch("product", |k| {
        let (spectrum, template) = (k.load_fixed(&spectrum), k.load_fixed(&template));
        let exponent = (power != 1.0).then(|| k.number(Scalar::from((power - 1.0) / 2.0)));
        [k.stage("product", &[spectrum.size(0).named("w")], |i| {
            let ([a, b], [c, d]) = (unpack(spectrum.at(i)), unpack(template.at(i)));
            let (real, imaginary) = (a * c + b * d, b * c - a * d);
            let scale = exponent.map_or(real.like(1.0), |exponent| {
                let [x, y] = [real, imaginary].map(|part| part.cast(DType::F64));
                let square = x * x + y * y;
                square.ne(0).select(square.powf(exponent), 0).cast(DType::F32)
            }) * (1.0 / pixels as f64);
            let [low, high] = [real, imaginary].map(|part| (part * scale).bitcast(DType::U32).cast(DType::U64));
            low | (high << 32)
        })]
    })?;
    steps.output(&product);
    Ok(steps.finish())
}

fn unpack(pair: Expr) -> [Expr; 2] {
    [pair, pair >> 32].map(|part| part.cast(DType::U32).bitcast(DType::F32))
}

/// Clips a correlation at 0 and smooths it. It gives that; an image that has its value at each maximum and is otherwise
/// 0; and the greatest of each row of that. The last two leave out the edges.
pub(super) fn maxima(mut steps: Steps, shape: [usize; 2], sigma: f64) -> Result<Runnable> {
    let (correlation, taps) = (steps.input(DType::F32, &shape), gaussian(sigma));
    let (reach, memory) = (taps.len() / 2, upload(steps.place(), DType::F32, &taps)?);
    let taps = steps.weight(&memory, DType::F32, &[taps.len()]);
    let made = steps.launch("maxima", |k| {
        let (correlation, taps) = (k.load_fixed(&correlation), k.load_fixed(&taps));
        let axes = |rows: usize, columns: usize| [k.fixed(rows).named("r"), k.fixed(columns).named("c")];
        let ([rows, columns], t) = (shape, [taps.size(0).named("t")]);
        let clipped = k.stage("clipped", &axes(rows, columns + 2 * reach), |i| {
            correlation.at_within(&[i[0], i[1] - reach], Boundary::Mirror).max(0)
        });
        let across =
            k.stage("across", &axes(rows, columns), |i| k.sum(&t, |t| taps.at(t) * clipped.at(&[i[0], i[1] + t[0]])));
        let smooth = k.stage("smooth", &axes(rows, columns), |i| {
            k.sum(&t, |t| taps.at(t) * across.at_within(&[i[0] + t[0] - reach, i[1]], Boundary::Mirror))
        });
        let inner @ [r, c] = axes(rows.saturating_sub(2), columns.saturating_sub(2));
        let peaks = k.stage("peaks", &inner, |i| {
            let near = |down: usize, right: usize| smooth.at(&[i[0] + down, i[1] + right]);
            let value = near(1, 1);
            // Of equal neighbours, just one is a maximum.
            let beats = [(0, 0), (0, 1), (1, 0), (2, 0)].map(|(down, right)| value.gt(near(down, right)));
            let matches = [(0, 2), (1, 2), (2, 1), (2, 2)].map(|(down, right)| value.ge(near(down, right)));
            beats.into_iter().chain(matches).reduce(|all, holds| all & holds).expect("there are eight").select(value, 0)
        });
        // The bits of floats that are not negative are in their order, and need no care for NaN.
        let best =
            k.stage("best", &[r], |i| k.reduce(Combine::Max, &[c], |c| peaks.at(&[i[0], c[0]]).bitcast(DType::U32)));
        [smooth, peaks, best]
    })?;
    made.iter().for_each(|view| steps.output(view));
    Ok(steps.finish())
}

/// Weights that sum to 1.
fn gaussian(sigma: f64) -> Vec<f64> {
    let reach = (REACH * sigma).round() as i32;
    let weight = |offset: i32| if offset == 0 { 1.0 } else { (-0.5 * (f64::from(offset) / sigma).powi(2)).exp() };
    let total: f64 = (-reach..=reach).map(weight).sum();
    (-reach..=reach).map(|offset| weight(offset) / total).collect()
}
