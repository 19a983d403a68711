//! Choosing disks among the maxima of a correlation, and refining their places.

use std::collections::BinaryHeap;

use tegula::runtime::program::{Memory, Place};
use tegula_base::Result;

use super::DiskSearch;

/// What [`maxima`](super::kernels::maxima) gives.
pub(super) struct Map<'a> {
    shape: [usize; 2],
    smooth: &'a [f32],
    peaks: &'a [f32],
    best: &'a [f32],
}

impl Map<'_> {
    /// Calls `work` with `made` on the host.
    pub(super) fn with<T>(made: &[Memory], shape: [usize; 2], work: impl FnOnce(Map) -> T) -> Result<T> {
        let made: Vec<Memory> = made.iter().map(|memory| memory.to(&Place::Host)).collect::<Result<_, _>>()?;
        let floats =
            |at: usize| made[at].on_host().filter(|bytes| !bytes.is_empty()).map_or(&[][..], bytemuck::cast_slice);
        let [smooth, peaks, best] = [0, 1, 2].map(floats);
        Ok(work(Map { shape, smooth, peaks, best }))
    }

    /// The row, column and intensity of each disk, strongest first.
    pub(super) fn disks(&self, search: &DiskSearch) -> Vec<[f32; 3]> {
        let ([rows, columns], edge) = (self.shape, search.edge);
        if edge >= rows.min(columns).div_ceil(2) {
            return Vec::new();
        }
        // A row waits, with no column, until its best could be the strongest that is left. Most never do.
        let waiting = (edge..rows - edge).map(|row| (self.best[row - 1].to_bits(), row, None));
        let mut queue: BinaryHeap<(u32, usize, Option<usize>)> = waiting.collect();
        let (mut chosen, mut least) = (Vec::<[usize; 2]>::new(), search.min_intensity.max(f32::MIN_POSITIVE.into()));
        while let Some((bits, row, column)) = queue.pop() {
            let value = f64::from(f32::from_bits(bits));
            if value < least || chosen.len() == search.most {
                break;
            }
            let Some(column) = column else {
                let peaks = (edge..columns - edge).zip(&self.peaks[(row - 1) * (columns - 2) + edge - 1..]);
                let strong = peaks.filter(|&(_, &peak)| peak >= least as f32);
                queue.extend(strong.map(|(column, peak)| (peak.to_bits(), row, Some(column))));
                continue;
            };
            least = least.max(search.min_relative * value);
            let square = |[r, c]: &[usize; 2]| (r.abs_diff(row).pow(2) + c.abs_diff(column).pow(2)) as f64;
            if chosen.iter().all(|other| square(other) >= search.min_spacing.powi(2)) {
                chosen.push([row, column]);
            }
        }
        chosen.into_iter().map(|place| self.refined(place, search.is_subpixel)).collect()
    }

    fn refined(&self, [row, column]: [usize; 2], is_subpixel: bool) -> [f32; 3] {
        let at = |down: isize, right: isize| {
            f64::from(self.smooth[row.wrapping_add_signed(down) * self.shape[1] + column.wrapping_add_signed(right)])
        };
        if !is_subpixel {
            return [row as f32, column as f32, at(0, 0) as f32];
        }
        let vertex = |before: f64, after: f64| (after - before) / (4.0 * at(0, 0) - 2.0 * (before + after));
        let (y, x) = (vertex(at(-1, 0), at(1, 0)), vertex(at(0, -1), at(0, 1)));
        let (down, right) = (y.signum() as isize, x.signum() as isize);
        let along = |down| at(down, 0) * (1.0 - x.abs()) + at(down, right) * x.abs();
        [row as f64 + y, column as f64 + x, along(0) * (1.0 - y.abs()) + along(down) * y.abs()]
            .map(|value| value as f32)
    }
}
