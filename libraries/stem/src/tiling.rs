//! How weighted sums walk through a frame.
//!
//! A *tile* is up to 256 runs of a few dozen neighbouring pixels, the *lanes*. Each lane of a tile has its own sum, in
//! the working float, and those sums are then added in `f64`. So:
//!
//! - counts of 16 bits under weights of 0 and 1 come out exact, as 256 of them fit in an `f32`;
//! - no error grows with the size of the detector;
//! - the sums fit in registers while memory is read in order.
//!
//! Only the pixels around the weights that are not 0 are covered: a narrow box row by row, and anything else as one
//! stretch of the flattened frame.

use std::ops::Range;

use tegula::runtime::program::View;
use tegula_base::kernel::Extent;

use crate::Detector;

/// The most terms of a sum in the working float.
const TERMS: usize = 256;

/// Tiles of one shape, one after another. The pixel `[t, k, g, l]` is lane `l` of run `g` in line `k` of tile `t`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tiles {
    /// The position of its first pixel in a frame.
    pub(crate) first: usize,
    pub(crate) shape: [usize; 4],
    /// The distance between lines.
    pitch: usize,
}

impl Tiles {
    fn strides(&self) -> [usize; 4] {
        [self.shape[1] * self.pitch, self.pitch, self.shape[3], 1]
    }

    /// These tiles of each image of `view`, whose last axis is a flattened frame.
    pub(crate) fn of(&self, view: &View) -> View {
        let outer = view.shape.len() - 1;
        let shape = [&view.shape[..outer], &self.shape].concat();
        let strides = [&view.strides[..outer], &self.strides().map(|stride| stride as isize)].concat();
        View { offset: view.offset + self.first, shape, strides, ..view.clone() }
    }

    /// What a kernel knows of their axes, on a detector of so many pixels.
    pub(crate) fn extents(&self, pixels: usize) -> [Extent; 4] {
        let [_, _, runs, lanes] = self.shape;
        let lines = (TERMS / runs).max(1);
        [Extent::Any((pixels / (TERMS * lanes)).max(1)), Extent::Any(lines), Extent::Fixed, Extent::Fixed]
    }

    /// The pixels of each run, in order.
    pub(crate) fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let Self { first, shape: [tiles, lines, runs, lanes], pitch } = *self;
        let starts =
            (0..tiles * lines).flat_map(move |line| (0..runs).map(move |run| first + line * pitch + run * lanes));
        starts.map(move |start| start..start + lanes)
    }

    /// So many lines of so many runs, as full tiles and then one with the rest.
    fn of_lines(first: usize, lines: usize, pitch: usize, [runs, lanes]: [usize; 2]) -> Vec<Self> {
        let height = (TERMS / runs).max(1);
        let full = Self { first, shape: [lines / height, height, runs, lanes], pitch };
        let rest =
            Self { first: first + lines / height * height * pitch, shape: [1, lines % height, runs, lanes], pitch };
        [full, rest].into_iter().filter(|tiles| !tiles.shape.contains(&0)).collect()
    }
}

/// The rows and the columns of the box around some pixels.
pub(crate) type Window = [Range<usize>; 2];

/// The box around the weights of a stack that are not 0, or one pixel if all are.
pub(crate) fn support(detector: &Detector, weights: &[f64]) -> Window {
    let join = |a: &Range<usize>, b: &Range<usize>| a.start.min(b.start)..a.end.max(b.end);
    let used = weights.chunks(detector.columns).enumerate().filter_map(|(line, weights)| {
        let (row, counts) = (line % detector.rows, |weight: &f64| *weight != 0.0);
        Some([row..row + 1, weights.iter().position(counts)?..weights.iter().rposition(counts)? + 1])
    });
    used.reduce(|a, b| [join(&a[0], &b[0]), join(&a[1], &b[1])]).unwrap_or([0..1, 0..1])
}

/// Tiles that cover `window` with a line for each row, unless whole runs of `lanes` would not fit in a row.
pub(crate) fn by_rows(detector: &Detector, [rows, columns]: &Window, lanes: usize) -> Option<Vec<Tiles>> {
    let runs = columns.len().div_ceil(lanes);
    let left = columns.start.min(detector.columns.checked_sub(runs * lanes)?);
    let first = rows.start * detector.columns + left;
    (runs <= TERMS).then(|| Tiles::of_lines(first, rows.len(), detector.columns, [runs, lanes]))
}

/// Tiles that cover `window`, in runs of at most `lanes`. The last may overlap the one before it.
pub(crate) fn cover(detector: &Detector, window: &Window, lanes: usize) -> Vec<Tiles> {
    let is_narrow = 2 * window[1].len().next_multiple_of(lanes) <= detector.columns;
    if let Some(tiles) = by_rows(detector, window, lanes).filter(|_| is_narrow) {
        return tiles;
    }
    let (pixels, span) = (detector.pixels(), window[0].start * detector.columns..window[0].end * detector.columns);
    let lanes = lanes.min(pixels);
    let lines = span.len().div_ceil(lanes);
    match pixels.checked_sub(lines * lanes) {
        Some(latest) => Tiles::of_lines(span.start.min(latest), lines, lanes, [1, lanes]),
        None => [(0, lines - 1), (pixels - lanes, 1)]
            .into_iter()
            .flat_map(|(first, lines)| Tiles::of_lines(first, lines, lanes, [1, lanes]))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use tegula_base::DType;

    use super::*;

    #[test]
    fn tiles_cover_their_window_within_the_frame_and_no_sum_is_long() {
        for (rows, columns) in [(1, 1), (3, 5), (50, 61), (64, 64), (300, 257), (2, 20_000)] {
            let detector = Detector::new(DType::U16, rows, columns);
            let spans = |size: usize| [0..size, 0..1, size - 1..size, size / 3..size / 2 + 1];
            for window in spans(rows).into_iter().flat_map(|rows| spans(columns).map(|columns| [rows.clone(), columns]))
            {
                let (all, mut is_covered) = (cover(&detector, &window, 32), vec![false; rows * columns]);
                all.iter().flat_map(Tiles::runs).flatten().for_each(|pixel| is_covered[pixel] = true);
                assert!(
                    window[0].clone().all(|row| window[1].clone().all(|column| is_covered[row * columns + column]))
                );
                assert!(all.iter().all(|tiles| tiles.shape[1] * tiles.shape[2] <= TERMS));
            }
        }
    }
}
