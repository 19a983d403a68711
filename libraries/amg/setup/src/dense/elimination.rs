//! Gauss-Jordan elimination in place, with partial pivoting.
//!
//! The tableau starts as `y = A x`. A pivot at `(r, c)` solves equation `r` for `x_c`, so that row `r` then gives `x_c`
//! and column `c` multiplies `y_r`. Pivots are taken within a narrow panel of columns, and reach the other columns by
//! one matrix product, which is where nearly all the time goes.

use nalgebra::{DMatrix, DMatrixViewMut};
use rayon::prelude::*;

/// The columns that a thread updates at a time.
const STRIP: usize = 128;

/// Takes a pivot in each column that has one above `noise`, and returns their rows and columns.
pub(super) fn eliminate(tableau: &mut DMatrix<f64>, noise: f64) -> Vec<(usize, usize)> {
    let (height, width) = tableau.shape();
    let panel_width = (height / 16).clamp(8, 48);
    let (mut pivots, mut free_rows) = (Vec::new(), (0..height).collect());
    for first in (0..width).step_by(panel_width) {
        let mut panel = tableau.columns(first, panel_width.min(width - first)).into_owned();
        let (rows, columns): (Vec<_>, Vec<_>) = eliminate_panel(&mut panel, &mut free_rows, noise).into_iter().unzip();
        if rows.is_empty() {
            continue;
        }
        let factors = panel.select_columns(&columns);
        tableau.as_mut_slice().par_chunks_mut(STRIP * height).for_each(|strip| {
            let strip_width = strip.len() / height;
            let mut strip = DMatrixViewMut::from_slice(strip, height, strip_width);
            let take = |index: usize, column| std::mem::take(&mut strip[(rows[index], column)]);
            let pivot_rows = DMatrix::from_fn(rows.len(), strip_width, take);
            strip.gemm(-1.0, &factors, &pivot_rows, 1.0);
        });
        tableau.columns_mut(first, panel.ncols()).copy_from(&panel);
        pivots.extend(rows.into_iter().zip(columns.into_iter().map(|column| first + column)));
    }
    pivots
}

fn eliminate_panel(panel: &mut DMatrix<f64>, free_rows: &mut Vec<usize>, noise: f64) -> Vec<(usize, usize)> {
    let (height, mut pivots) = (panel.nrows(), Vec::new());
    for column in 0..panel.ncols() {
        let size = |place: usize| panel[(free_rows[place], column)].abs();
        let best = (0..free_rows.len()).max_by_key(|&place| size(place).to_bits());
        let Some(place) = best.filter(|&place| size(place) > noise) else { continue };
        let row = free_rows.swap_remove(place);
        let (before, rest) = panel.as_mut_slice().split_at_mut(column * height);
        let (factors, after) = rest.split_at_mut(height);
        let reciprocal = 1.0 / std::mem::replace(&mut factors[row], 1.0);
        factors.iter_mut().for_each(|factor| *factor *= reciprocal);
        for other in before.chunks_mut(height).chain(after.chunks_mut(height)) {
            let multiple = std::mem::take(&mut other[row]);
            other.iter_mut().zip(&*factors).for_each(|(value, factor)| *value -= multiple * factor);
        }
        pivots.push((row, column));
    }
    pivots
}
