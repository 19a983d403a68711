//! Softmax, and the loss that goes with it. Each is a few maps and reductions over rows, which fuse.

use super::in_floats;
use crate::define::Combine;
use crate::dispatch::declare;
use crate::error::ensure;
use crate::ops::elementwise::{INTEGERS, elementwise, function};
use crate::ops::{all, cast, divide, dropped, indices_along, log, multiply, reduce, reshaped, subtract, sum};
use crate::{DType, ErrorKind, Result, Tensor, trace, types};

/// The steps of a softmax along one axis.
pub(super) struct Exponentials {
    /// What is taken from each row so that `exp` cannot overflow. It changes no result, so it needs no gradient.
    shift: Tensor,
    powers: Tensor,
    total: Tensor,
}

impl Exponentials {
    fn of(x: &Tensor, axis: usize) -> Result<Self> {
        Self::shifted(x, axis, reduce(&x.detach(), Combine::Max, &[axis])?)
    }

    /// As [`of`](Self::of), but a row of minus infinities gets shares of 0 and a total of 1, where it would get NaN.
    pub(super) fn of_masked(x: &Tensor, axis: usize) -> Result<Self> {
        let highest = reduce(&x.detach(), Combine::Max, &[axis])?;
        let steps = Self::shifted(x, axis, function([&highest], |[x]| x.ne(f64::NEG_INFINITY).select(x, 0))?)?;
        Ok(Self { total: function([&steps.total], |[total]| total.ne(0).select(total, 1))?, ..steps })
    }

    fn shifted(x: &Tensor, axis: usize, shift: Tensor) -> Result<Self> {
        let powers = function([x, &shift], |[x, shift]| (x - shift).exp())?;
        Ok(Self { total: reduce(&powers, Combine::Sum, &[axis])?, shift, powers })
    }

    /// The softmax, with one division for each row.
    pub(super) fn shares(&self) -> Result<Tensor> {
        multiply(&self.powers, &function([&self.total], |[total]| 1.0 / total)?)
    }

    pub(super) fn logsumexp(&self) -> Result<Tensor> {
        function([&self.total, &self.shift], |[total, shift]| total.log() + shift)
    }
}

fn log_shares(x: &Tensor, axis: usize) -> Result<Tensor> {
    let Exponentials { shift, total, .. } = Exponentials::of(x, axis)?;
    subtract(&subtract(x, &shift)?, &log(&total)?)
}

/// A cross-entropy, before its classes are weighted and added up.
struct Losses {
    terms: Tensor,
    /// 1 for the class of each row that counts, if the target names classes.
    hits: Option<Tensor>,
}

impl Losses {
    fn of_classes(logs: &Tensor, target: &Tensor, axis: usize, ignored: Option<i64>, smoothing: f64) -> Result<Self> {
        let (mut rows, dtype) = (logs.shape().to_vec(), logs.dtype());
        let count = rows.remove(axis);
        types::require(target.dtype(), INTEGERS)?;
        ensure!(target.shape() == rows, Value, "the classes must have the shape {rows:?}, not {:?}", target.shape());
        rows.insert(axis, 1);
        let target = reshaped(&target.converted(DType::I64, logs.device())?, &rows)?;
        let (ignored, limit) = (Tensor::number(ignored.unwrap_or(i64::MIN)), Tensor::number(count as i64));
        let are_known =
            elementwise([&target, &ignored, &limit], [DType::I64; 3], DType::Bool, |[class, ignored, limit]| {
                class.eq(ignored) | (class.ge(0) & class.lt(limit))
            })?;
        trace::require(&all(&are_known, None, false)?, ErrorKind::Index, || {
            format!("a class is not among the {count}")
        })?;

        let classes = indices_along(logs.shape(), axis, logs.device())?;
        let shares = |own: f64, others: f64| {
            let operands = [&classes, &target, &ignored, &Tensor::number(own), &Tensor::number(others)];
            let dtypes = [DType::I64, DType::I64, DType::I64, dtype, dtype];
            elementwise(operands, dtypes, dtype, |[class, target, ignored, own, others]| {
                target.ne(ignored).select(class.eq(target).select(own, others), 0)
            })
        };
        let spread = smoothing / count as f64;
        // A class with no share may have a logit of minus infinity.
        let wanted = shares(1.0 - smoothing + spread, spread)?;
        let terms = function([&wanted, logs], |[share, log]| share.ne(0).select(-(share * log), 0))?;
        Ok(Self { terms, hits: Some(shares(1.0, 0.0)?) })
    }

    fn of_probabilities(logs: &Tensor, target: &Tensor, axis: usize, smoothing: f64) -> Result<Self> {
        let (wanted, given) = (logs.shape(), target.shape());
        ensure!(given == wanted, Value, "the probabilities must have the shape {wanted:?}, not {given:?}");
        let [kept, spread] = [1.0 - smoothing, smoothing / wanted[axis] as f64].map(Tensor::number);
        let terms =
            function([target, logs, &kept, &spread], |[share, log, kept, spread]| -((share * kept + spread) * log))?;
        Ok(Self { terms, hits: None })
    }

    fn reduced(self, axis: usize, weight: Option<&Tensor>, reduction: &str) -> Result<Tensor> {
        let weight = weight.map(|weight| along(weight, &self.terms, axis, "weight")).transpose()?;
        let weighted = |x: &Tensor| weight.as_ref().map_or_else(|| Ok(x.clone()), |weight| multiply(x, weight));
        let rows = dropped(&reduce(&weighted(&self.terms)?, Combine::Sum, &[axis])?, &[axis], false)?;
        let total = |x: &Tensor| sum(x, None, None, false);
        match (reduction, &self.hits) {
            ("none", _) => Ok(rows),
            ("sum", _) => total(&rows),
            (_, Some(hits)) => divide(&total(&rows)?, &total(&weighted(hits)?)?),
            (_, None) => divide(&total(&rows)?, &Tensor::number(rows.size() as f64)),
        }
    }
}

/// A vector with an element for each place along an axis of `x`, shaped to broadcast against that.
pub(super) fn along(vector: &Tensor, x: &Tensor, axis: usize, name: &str) -> Result<Tensor> {
    let (size, given) = (x.shape()[axis], vector.shape());
    ensure!(given == [size], Value, "`{name}` must have the shape [{size}], not {given:?}");
    reshaped(vector, &[vec![size], vec![1; x.rank() - axis - 1]].concat())
}

declare!(
    /// `exp(x)` over its sum along an axis, with no overflow on the way.
    pub fn softmax(x: &Tensor, axis: isize) -> Result<Tensor> {
        in_floats(x, [], |x| Exponentials::of(x, x.axis(axis)?)?.shares())
    }

    /// As [`softmax`], but a row that is all minus infinity gives zeros, not NaN.
    pub fn safe_softmax(x: &Tensor, axis: isize) -> Result<Tensor> {
        in_floats(x, [], |x| Exponentials::of_masked(x, x.axis(axis)?)?.shares())
    }

    /// The logarithm of [`softmax`], accurate even where that is too small to hold.
    pub fn log_softmax(x: &Tensor, axis: isize) -> Result<Tensor> {
        in_floats(x, [], |x| log_shares(x, x.axis(axis)?))
    }

    /// The cross-entropy of the softmax of `logits`, whose classes lie along `axis`.
    ///
    /// `target` has integers, the class of each row, or floats, the probability of each class. `weight` has a factor
    /// for each class. `reduction` is "none", "sum" or "mean". For integers the mean is over the weights of the rows'
    /// classes, and rows whose class is `ignore_index` do not count.
    pub fn cross_entropy(
        logits: &Tensor,
        target: &Tensor,
        weight: Option<&Tensor>,
        axis: isize,
        ignore_index: Option<i64>,
        reduction: &str,
        label_smoothing: f64,
    ) -> Result<Tensor> {
        let is_known = ["none", "sum", "mean"].contains(&reduction);
        ensure!(is_known, Value, "`reduction` must be \"none\", \"sum\" or \"mean\", not {reduction:?}");
        ensure!((0.0..=1.0).contains(&label_smoothing), Value, "`label_smoothing` must be from 0 to 1");
        let (axis, is_soft) = (logits.axis(axis)?, target.dtype().is_float());
        ensure!(!is_soft || ignore_index.is_none(), Value, "`ignore_index` needs classes, not probabilities");
        in_floats(logits, [Some(target), weight], |logits| {
            let logs = log_shares(logits, axis)?;
            let losses = match is_soft {
                true => Losses::of_probabilities(&logs, &cast(target, logs.dtype())?, axis, label_smoothing)?,
                false => Losses::of_classes(&logs, target, axis, ignore_index, label_smoothing)?,
            };
            losses.reduced(axis, weight, reduction)
        })
    }
);
