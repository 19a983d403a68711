//! Keeps the greatest weights of a row of the interpolation, scaled up to the sum that all of them had. Constants are
//! then interpolated as well as before, and the coarse matrix stays sparse.

use crate::Classical;
use crate::sparse::Part;

/// A row with more weights than this is dense. It would fill the coarse matrix, so it keeps only a few, and passes none
/// on to its neighbours.
pub(super) const MOST_WEIGHTS: usize = 128;
const KEPT_IF_DENSE: usize = 4;

pub(super) struct Truncation {
    most: usize,
    least_part: f64,
    /// What to sort by in the upper half, and a weight's place in the lower.
    keys: Vec<u64>,
}

impl Truncation {
    pub fn new(options: &Classical) -> Self {
        let most = options.max_weights.map_or(usize::MAX, |most| most.max(1));
        let least_part = if options.truncation > 0.0 { options.truncation.min(1.0) } else { 0.0 };
        Self { most, least_part, keys: Vec::new() }
    }

    /// Writes what is kept of the weights, over `divisor`. If that breaks down, the point is left to the smoother.
    #[inline(never)]
    pub fn write(&mut self, (columns, weights): (&[u32], &[f64]), divisor: f64, part: &mut Part) {
        let (mut total, mut greatest) = (0.0, 0.0);
        for &weight in weights {
            total += weight;
            greatest = if weight.abs() > greatest { weight.abs() } else { greatest };
        }
        if self.keys.len() < weights.len() {
            self.keys.resize(weights.len(), 0);
        }
        let (least, mut count) = (self.least_part * greatest, 0);
        let keys = &mut self.keys[..weights.len()];
        for (place, weight) in weights.iter().enumerate() {
            if weight.abs() >= least {
                keys[count] = !weight.abs().to_bits() & !0 << 32 | place as u64;
                count += 1;
            }
        }
        let most = if count > MOST_WEIGHTS { self.most.min(KEPT_IF_DENSE) } else { self.most };
        if count > most {
            keys[..count].sort_unstable();
            count = most;
        }
        let (keys, mut kept) = (&mut keys[..count], 0.0);
        for key in keys.iter_mut() {
            let place = *key as u32 as usize;
            kept += weights[place];
            *key = u64::from(columns[place]) << 32 | place as u64;
        }
        let scale = total / kept / divisor;
        if !(scale * greatest).is_normal() {
            return part.end_row(0);
        }
        if !keys.is_sorted() {
            keys.sort_unstable();
        }
        let (new_columns, values) = part.room(count);
        for ((column, value), &key) in new_columns.iter_mut().zip(values).zip(&*keys) {
            (*column, *value) = ((key >> 32) as u32, scale * weights[key as u32 as usize]);
        }
        part.end_row(count);
    }
}
