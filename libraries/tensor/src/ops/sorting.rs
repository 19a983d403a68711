//! Sorting, by a bitonic network.
//!
//! In each pass, the element at `i` meets the one at `i ^ mask`, and the lesser goes to the lower place. The mask is a
//! run-time value, so one kernel does every pass at every length. A partner beyond the end counts as the greatest, and
//! so never moves. What is sorted is an integer key followed by the element's place, which makes the order stable.

use super::elementwise::elementwise;
use super::places::Places;
use super::{indices_along, moveaxis, reshaped, sliced};
use crate::define::Expr;
use crate::dispatch::declare;
use crate::error::ensure;
use crate::types::working;
use crate::{DType, Result, Tensor, record};

/// A key of 32 bits shares a word with a place below this.
const SHARED: i64 = 1 << 32;

/// An `i32` or an `i64` whose order is that of `x`, with NaN last and the two zeros equal.
fn key(x: Expr, descending: bool) -> Expr {
    let (signed, highest) = if x.dtype().size() == 8 { (DType::I64, i64::MAX) } else { (DType::I32, i32::MAX.into()) };
    let rising = if x.dtype().is_float() {
        let magnitude = x.bitcast(signed) & highest;
        x.is_nan().select(magnitude.like(highest), x.bitcast(signed).lt(0).select(-magnitude, magnitude))
    } else if x.dtype().is_unsigned() {
        x.cast(signed) ^ !highest
    } else {
        x.cast(signed)
    };
    if descending { !rising } else { rising }
}

/// Rows that are being sorted: a matrix of words, or one of keys and one of places.
struct Rows(Vec<Tensor>);

impl Rows {
    fn of(matrix: &Tensor, descending: bool) -> Result<Self> {
        let (places, dtype) = (indices_along(matrix.shape(), 1, matrix.device())?, matrix.dtype());
        if working(dtype).size() < 8 && matrix.shape()[1] as i64 <= SHARED {
            let words = elementwise([matrix, &places], [dtype, DType::I64], DType::I64, |[x, place]| {
                (key(x, descending).cast(DType::I64) * SHARED) | place
            })?;
            return Ok(Self(vec![words]));
        }
        let keys = elementwise([matrix], [dtype], DType::I64, |[x]| key(x, descending))?;
        Ok(Self(vec![keys, super::expand(&places, matrix.shape())?]))
    }

    fn length(&self) -> usize {
        self.0[0].shape()[1]
    }

    /// One pass. If some blocks are to be `kept`, it gives only every other block of that size, side by side.
    fn exchange(&self, mask: usize, kept: Option<usize>) -> Result<Self> {
        let length = self.length();
        let left = kept.map_or(length, |block| length / (2 * block) * block + (length % (2 * block)).min(block));
        let skipped = kept.map_or(0, |block| !(block as i64 - 1));
        let lanes = record::graph_on(None, |b| {
            let lanes: Vec<_> = self.0.iter().map(|lane| b.input(lane)).collect();
            let (mask, skipped, last) = (b.offset(mask as i64), b.offset(skipped), b.offset(length as i64 - 1));
            b.define_all(&[lanes[0].size(0), b.size(left)], |index| {
                let own = index[1] + (index[1] & skipped);
                let other = (own ^ mask).le(last).select(own ^ mask, own);
                let pairs: Vec<_> = lanes.iter().map(|lane| [own, other].map(|at| lane.at(&[index[0], at]))).collect();
                let never = b.constant(DType::Bool, false);
                let is_less =
                    pairs.iter().rfold(never, |later, &[mine, theirs]| mine.lt(theirs) | (mine.eq(theirs) & later));
                let moves = is_less ^ own.lt(other);
                pairs.iter().map(|&[mine, theirs]| moves.select(theirs, mine)).collect()
            })
        });
        lanes.map(Self)
    }

    /// Merges each pair of sorted blocks of `size`, and keeps just the lesser half of it unless it is wanted `whole`.
    fn merge(&self, size: usize, whole: bool) -> Result<Self> {
        let mirrored = self.exchange(2 * size - 1, (!whole).then_some(size))?;
        (0..size.ilog2()).rev().try_fold(mirrored, |rows, bit| rows.exchange(1 << bit, None))
    }

    /// The places of the first `count` elements of each row, in order.
    fn first(mut self, count: usize) -> Result<Tensor> {
        let mut size = 1;
        while size < self.length() {
            let whole = size < count;
            self = self.merge(size, whole)?;
            size <<= usize::from(whole);
        }
        let places = sliced(self.0.last().expect("there is a lane"), 1, 0, count, 1);
        match self.0.len() {
            1 => elementwise([&places], [DType::I64], DType::I64, |[word]| word & (SHARED - 1)),
            _ => Ok(places),
        }
    }
}

/// The places of the first `count` elements of each line along `axis`.
fn order(x: &Tensor, axis: isize, descending: bool, count: usize) -> Result<Tensor> {
    let lines = moveaxis(&x.detach(), &[axis], &[-1])?;
    let (leading, length) = (&lines.shape()[..x.rank() - 1], lines.shape()[x.rank() - 1]);
    let rows = Rows::of(&reshaped(&lines, &[leading.iter().product(), length])?, descending)?;
    moveaxis(&reshaped(&rows.first(count)?, &[leading, &[count]].concat())?, &[-1], &[axis])
}

declare!(
    /// The places that sort each line along an axis. Equal elements keep their order, and NaN is the greatest.
    pub fn argsort(x: &Tensor, axis: isize, descending: bool) -> Result<Tensor> {
        order(x, axis, descending, x.shape()[x.axis(axis)?])
    }

    /// Each line along an axis, in the order of [`argsort`].
    pub fn sort(x: &Tensor, axis: isize, descending: bool) -> Result<Tensor> {
        Places::along(x.axis(axis)?, &argsort(x, axis, descending)?).gather(x)
    }

    /// The `k` `largest` or else least elements of each line along an axis, and their places, as [`sort`] orders them.
    pub fn top_k(x: &Tensor, k: usize, axis: isize, largest: bool) -> Result<[Tensor; 2]> {
        let position = x.axis(axis)?;
        ensure!(k <= x.shape()[position], Value, "axis {position} of the shape {:?} has no {k} elements", x.shape());
        let places = order(x, axis, largest, k)?;
        Ok([Places::along(position, &places).gather(x)?, places])
    }
);
