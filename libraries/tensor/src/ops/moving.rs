//! Ops that move, repeat or blank out elements by a rule.

use super::places::{Places, Subscript, conformed, unshared};
use super::{concat, expand, not_equal, reshaped, sliced, subtract};
use crate::autograd::depending_on;
use crate::define::Expr;
use crate::dispatch::declare;
use crate::error::{ensure, error};
use crate::tensor::checked_count;
use crate::{DType, Result, Tensor, record};

/// The place, along an axis of some size, that stands for one which may be beyond its edges.
type Fold = for<'b> fn(Expr<'b>, Expr<'b>) -> Expr<'b>;

const WRAP: Fold = |place, size| place.modulo(size);

fn fold_of(mode: &str) -> Result<Fold> {
    Ok(match mode {
        "edge" | "replicate" => |place, size| place.min(size - 1).max(0),
        "wrap" => WRAP,
        "reflect" => |place, size| {
            let period = ((size - 1) * 2).max(1);
            place.modulo(period).min(period - place.modulo(period))
        },
        "symmetric" => |place, size| place.modulo(size * 2).min(size * 2 - 1 - place.modulo(size * 2)),
        _ => return Err(error!(Value, "`mode` must be constant, edge, reflect, symmetric or wrap, not `{mode}`")),
    })
}

/// A tensor of `shape` in which `x` is moved along the axes that have `shifts`, and goes on beyond its edges by `fold`.
/// Each axis gets a table of its places, so that no element needs a division.
fn folded(x: &Tensor, shape: &[usize], shifts: &[Option<isize>], fold: Fold) -> Result<Tensor> {
    let subscript = |axis: usize| {
        let Some(shift) = shifts[axis] else { return Ok(Subscript::Along(axis)) };
        ensure!(x.shape()[axis] > 0 || shape[axis] == 0, Value, "axis {axis} has no elements to pad it with");
        let table = record::graph_on(Some(x.device()), |b| {
            let (shift, size) = (b.offset(shift as i64), b.offset(x.shape()[axis] as i64));
            vec![b.define(&[b.size(shape[axis])], |index| fold(index[0] - shift, size).cast(DType::I64))]
        })?;
        reshaped(&table[0], &[&[shape[axis]], &vec![1; x.rank() - axis - 1][..]].concat()).map(Subscript::At)
    };
    Places { shape: shape.to_vec(), subscripts: (0..x.rank()).map(subscript).collect::<Result<_>>()? }.gather(x)
}

/// As [`folded`], with `fill` beyond the edges.
fn filled(x: &Tensor, shape: &[usize], shifts: &[Option<isize>], fill: &Tensor) -> Result<Tensor> {
    if x.size() == 0 {
        return Ok(depending_on(expand(&unshared(fill)?, shape)?, x));
    }
    record::graph(|b| {
        let (x, fill) = (b.input(x), b.input(fill));
        let size = |axis: usize| if shifts[axis].is_some() { b.size(shape[axis]) } else { x.size(axis) };
        b.define(&(0..shape.len()).map(size).collect::<Vec<_>>(), |index| {
            let back = |axis: usize| shifts[axis].map_or(index[axis], |shift| index[axis] - b.offset(shift as i64));
            x.at_or(&(0..shape.len()).map(back).collect::<Vec<_>>(), fill.at(&[]))
        })
    })
}

/// `x`, with `values` at the places from `starts` on, which are `steps` apart.
fn overlaid(x: &Tensor, values: &Tensor, starts: &[usize], steps: &[usize]) -> Result<Tensor> {
    let partial: Vec<usize> = (0..x.rank()).filter(|&axis| values.shape()[axis] != x.shape()[axis]).collect();
    if partial.is_empty() {
        return unshared(values);
    }
    record::graph(|b| {
        let (x, values) = (b.input(x), b.input(values));
        b.define(&x.sizes(), |index| {
            let (mut there, mut is_inside) = (index.to_vec(), b.constant(DType::Bool, true));
            for &axis in &partial {
                let along = index[axis] - b.offset(starts[axis] as i64);
                there[axis] = if steps[axis] == 1 { along } else { along.floor_div(steps[axis]) };
                is_inside = is_inside & along.ge(0) & there[axis].lt(values.size(axis).expr());
                is_inside = if steps[axis] == 1 { is_inside } else { is_inside & along.modulo(steps[axis]).eq(0) };
            }
            is_inside.select(values.at_or(&there, b.constant(x.dtype(), 0)), x.at(index))
        })
    })
}

/// The elements whose column less their row is at most `k`, or else at least `k`.
fn triangle(x: &Tensor, k: isize, is_lower: bool) -> Result<Tensor> {
    ensure!(x.rank() >= 2, Value, "needs two axes or more, not the shape {:?}", x.shape());
    let row = x.rank() - 2;
    record::graph(|b| {
        let (x, k) = (b.input(x), b.offset(k as i64));
        b.define(&x.sizes(), |index| {
            let diagonal = index[row + 1] - index[row];
            (if is_lower { diagonal.le(k) } else { diagonal.ge(k) }).select(x.at(index), 0)
        })
    })
}

declare!(
    /// Adds places before and after each axis, or takes them off the result if a width is negative. The new elements
    /// of `a b c` are, by `mode`: `constant`, `value` or 0; `edge`, `a a | c c`; `reflect`, `c b | b a`; `symmetric`,
    /// `b a | c b`; `wrap`, `b c | a b`.
    pub fn pad(x: &Tensor, widths: &[[isize; 2]], mode: &str, value: Option<&Tensor>) -> Result<Tensor> {
        ensure!(widths.len() == x.rank(), Value, "the shape {:?} needs {} pairs of widths", x.shape(), x.rank());
        ensure!(mode == "constant" || value.is_none(), Value, "only the mode `constant` takes a value");
        let padded = |(&size, &[before, after]): (&usize, &[isize; 2])| {
            let size = before.checked_add(after).and_then(|added| size.checked_add_signed(added));
            size.ok_or_else(|| error!(Value, "the shape {:?} cannot take the widths {widths:?}", x.shape()))
        };
        let shape: Vec<usize> = x.shape().iter().zip(widths).map(padded).collect::<Result<_>>()?;
        checked_count(&shape)?;
        let shifts: Vec<_> = widths.iter().map(|&pair| (pair != [0, 0]).then_some(pair[0])).collect();
        match mode {
            "constant" => filled(x, &shape, &shifts, &conformed(value.unwrap_or(&Tensor::number(0)), x, &[])?),
            _ => folded(x, &shape, &shifts, fold_of(mode)?),
        }
    }

    /// Moves the elements along some axes, or else in row-major order. Those that leave one end come in at the other.
    pub fn roll(x: &Tensor, shift: &[isize], axis: Option<&[isize]>) -> Result<Tensor> {
        let Some(axes) = axis else {
            return reshaped(&roll(&reshaped(x, &[x.size()])?, shift, Some(&[0]))?, x.shape());
        };
        ensure!([1, axes.len()].contains(&shift.len()), Value, "the axes {axes:?} do not go with the shifts {shift:?}");
        let mut shifts = vec![None; x.rank()];
        for (&axis, &shift) in axes.iter().zip(shift.iter().cycle()) {
            let axis = x.axis(axis)?;
            *shifts[axis].get_or_insert(0) += shift % x.shape()[axis].max(1) as isize;
        }
        folded(x, x.shape(), &shifts, WRAP)
    }

    /// Copies of all of `x`, so many along each axis. The shorter of its shape and `repetitions` gets leading ones.
    pub fn tile(x: &Tensor, repetitions: &[usize]) -> Result<Tensor> {
        let rank = x.rank().max(repetitions.len());
        let [sizes, counts] = [x.shape(), repetitions].map(|own| [&vec![1; rank - own.len()], own].concat());
        let pairs = || counts.iter().zip(&sizes).map(|(&count, &size)| (count, size));
        let shape: Vec<usize> = pairs().map(|(count, size)| count.saturating_mul(size)).collect();
        let (once, all): (Vec<usize>, Vec<usize>) =
            pairs().flat_map(|(count, size)| [(1, count), (size, size)]).filter(|&(_, size)| size != 1).unzip();
        unshared(&reshaped(&expand(&reshaped(x, &once)?, &all)?, &shape)?)
    }

    /// `x`, with `values` at the places that start at `starts` and are `steps` apart. Each axis has one of each.
    pub fn update_slice(x: &Tensor, values: &Tensor, starts: &[usize], steps: &[isize]) -> Result<Tensor> {
        let are_alike = [values.rank(), starts.len(), steps.len()] == [x.rank(); 3];
        ensure!(are_alike, Value, "the values, the starts and the steps each need {} axes", x.rank());
        let (mut values, mut firsts, mut strides) = (conformed(values, x, values.shape())?, Vec::new(), Vec::new());
        if values.size() == 0 {
            return Ok(depending_on(unshared(x)?, &values));
        }
        for (axis, (&start, &step)) in starts.iter().zip(steps).enumerate() {
            let (count, size) = (values.shape()[axis], x.shape()[axis]);
            let last = step.checked_mul(count as isize - 1).and_then(|reach| start.checked_add_signed(reach));
            let last = last.filter(|&last| step != 0 && start.max(last) < size).ok_or_else(|| {
                error!(Index, "axis {axis}, of size {size}, has no {count} places from {start} on and {step} apart")
            })?;
            values = if step < 0 { sliced(&values, axis, count - 1, count, -1) } else { values };
            firsts.push(start.min(last));
            strides.push(if count > 1 { step.unsigned_abs() } else { 1 });
        }
        overlaid(x, &values, &firsts, &strides)
    }

    /// Each matrix with zeros above its diagonal `k`. The main one is 0, and those above it are positive.
    pub fn tril(x: &Tensor, k: isize) -> Result<Tensor> {
        triangle(x, k, true)
    }

    /// Each matrix with zeros below its diagonal `k`.
    pub fn triu(x: &Tensor, k: isize) -> Result<Tensor> {
        triangle(x, k, false)
    }

    /// Each element less the one before it along an axis, `n` times over. Of bools, it is whether they differ.
    pub fn diff(
        x: &Tensor,
        axis: isize,
        n: usize,
        prepend: Option<&Tensor>,
        append: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (position, mut edge) = (x.axis(axis)?, x.shape().to_vec());
        edge[position] = 1;
        let piece = |piece: &Tensor| match piece.rank() {
            0 => expand(&piece.converted(crate::result_type(&[x, piece])?, x.device())?, &edge),
            _ => Ok(piece.clone()),
        };
        let pieces: Vec<Tensor> = [prepend, Some(x), append].into_iter().flatten().map(piece).collect::<Result<_>>()?;
        let mut x = concat(&pieces, Some(axis))?;
        let difference = if x.dtype() == DType::Bool { not_equal } else { subtract };
        for count in (0..x.shape()[position]).rev().take(n) {
            x = difference(&sliced(&x, position, 1, count, 1), &sliced(&x, position, 0, count, 1))?;
        }
        Ok(x)
    }
);
