//! Distances between rows, in the `p`-norm. The differences fuse into their sums, so they take no memory. A distance of
//! 0 has a gradient of 0.

use super::in_floats;
use crate::define::{Combine, Expr};
use crate::dispatch::declare;
use crate::error::ensure;
use crate::ops::elementwise::function;
use crate::ops::{abs, dropped, expand_dims, reduce, square, subtract};
use crate::{DType, Result, Tensor, record};

/// The norm along the last axis.
fn lengths(x: &Tensor, p: f64) -> Result<Tensor> {
    ensure!(p >= 0.0, Value, "`p` cannot be {p}");
    let last = [x.rank() - 1];
    let total = |combine, terms: Tensor| dropped(&reduce(&terms, combine, &last)?, &last, false);
    match p {
        0.0 => total(Combine::Sum, function([x], |[x]| x.ne(0).cast(x.dtype()))?),
        1.0 => total(Combine::Sum, abs(x)?),
        2.0 => function([&total(Combine::Sum, square(x)?)?], |[sum]| sum.ne(0).select(sum.sqrt(), 0)),
        f64::INFINITY => function([&total(Combine::Max, abs(x)?)?], |[most]| most.le(0).select(most.like(0), most)),
        _ => {
            let sum = total(Combine::Sum, function([x, &Tensor::number(p)], |[x, p]| x.abs().powf(p))?)?;
            function([&sum, &Tensor::number(p.recip())], |[sum, root]| sum.ne(0).select(sum.powf(root), 0))
        }
    }
}

/// The rows of pair `number`, where each of `count` rows is paired with each later one in turn.
fn pair<'b>(number: Expr<'b>, count: Expr<'b>) -> [Expr<'b>; 2] {
    let (number, middle) = (number.cast(DType::F64), count.cast(DType::F64) - 0.5);
    // Row `i` starts at pair `(middle² - (middle - i)²) / 2`. Aiming half a pair further on allows for rounding.
    let first = (middle - (middle * middle - number * 2 - 1).sqrt()).floor();
    let second = number - first * (middle - first * 0.5) + first + 1;
    [first, second].map(|row| row.cast(DType::Index).max(0).min(count - 1))
}

declare!(
    /// The distance from each row of `x1` to each row of `x2`. Leading axes broadcast.
    pub fn cdist(x1: &Tensor, x2: &Tensor, p: f64) -> Result<Tensor> {
        let (a, b) = (x1.shape(), x2.shape());
        let do_fit = matches!((a, b), ([.., _, first], [.., _, second]) if first == second);
        ensure!(do_fit, Value, "the shapes {a:?} and {b:?} do not have rows of one length");
        in_floats(x1, [Some(x2)], |x1| lengths(&subtract(&expand_dims(x1, &[-2])?, &expand_dims(x2, &[-3])?)?, p))
    }

    /// The distance from each row of a matrix to each later row, in row-major order.
    pub fn pdist(x: &Tensor, p: f64) -> Result<Tensor> {
        ensure!(x.rank() == 2, Value, "needs a matrix, not the shape {:?}", x.shape());
        let pairs = x.shape()[0].saturating_mul(x.shape()[0].saturating_sub(1)) / 2;
        in_floats(x, [], |x| {
            let differences = record::graph(|b| {
                let x = b.input(x);
                b.define(&[b.size(pairs), x.size(1)], |i| {
                    let [first, second] = pair(i[0], x.size(0).expr());
                    x.at(&[first, i[1]]) - x.at(&[second, i[1]])
                })
            })?;
            lengths(&differences, p)
        })
    }
);
