//! What elementwise ops share, and those that convert or choose.

use super::{broadcast_shapes, expand};
use crate::define::Expr;
use crate::dispatch::declare;
use crate::error::ensure;
use crate::node::View;
use crate::record::{self, device_of};
use crate::types::{self, Kind, dtype_name, floating, result_type, working};
use crate::{DType, Device, Result, Tensor, autograd};

pub(crate) const NUMBERS: &[Kind] = &[Kind::Integer, Kind::Float];
pub(crate) const INTEGERS: &[Kind] = &[Kind::Integer];
pub(crate) const BITS: &[Kind] = &[Kind::Bool, Kind::Integer];
pub(crate) const FLOATS: &[Kind] = &[Kind::Float];
pub(crate) const ANY: &[Kind] = &[Kind::Bool, Kind::Integer, Kind::Float];

/// Broadcasts `operands`, converts each to its type in `dtypes`, and applies `element` to each element. A float that it
/// gives is rounded to `result`.
pub(crate) fn elementwise<const N: usize>(
    operands: [&Tensor; N],
    dtypes: [DType; N],
    result: DType,
    element: impl for<'b> FnOnce([Expr<'b>; N]) -> Expr<'b>,
) -> Result<Tensor> {
    let (device, shape) = (device_of(operands)?, broadcast_shapes(&operands.map(Tensor::shape))?);
    let input = |(&operand, &dtype): (&&Tensor, &DType)| match operand.is_number() {
        true => expand(&fitted(operand, working(dtype), device)?, &shape),
        false => expand(operand, &shape),
    };
    let inputs: Vec<Tensor> = operands.iter().zip(&dtypes).map(input).collect::<Result<_>>()?;
    record::map(&inputs, |elements| {
        let converted = |at: usize| if operands[at].is_number() { elements[at] } else { elements[at].cast(dtypes[at]) };
        element(std::array::from_fn(|at| converted(at).cast(working(dtypes[at])))).cast(result)
    })
}

/// A plain number as a tensor, unless it is an integer that `dtype` cannot hold.
pub(crate) fn fitted(number: &Tensor, dtype: DType, device: Device) -> Result<Tensor> {
    let converted = number.converted(dtype, device)?;
    if let Some((old, new)) = number.view.as_constant().zip(converted.view.as_constant())
        && [old, new].iter().all(|value| types::kind(value.dtype()) == Kind::Integer)
    {
        ensure!(
            types::integer(old) == types::integer(new),
            Value,
            "{} cannot hold {}",
            dtype_name(dtype),
            types::integer(old)
        );
    }
    Ok(converted)
}

/// An op whose operands and result have one type, which must be of these kinds.
pub(crate) fn arithmetic<const N: usize>(
    operands: [&Tensor; N],
    kinds: &[Kind],
    element: impl for<'b> FnOnce([Expr<'b>; N]) -> Expr<'b>,
) -> Result<Tensor> {
    let dtype = types::require(result_type(&operands)?, kinds)?;
    elementwise(operands, [dtype; N], dtype, element)
}

/// A function of floats, which other operands are converted to.
pub(crate) fn function<const N: usize>(
    operands: [&Tensor; N],
    element: impl for<'b> FnOnce([Expr<'b>; N]) -> Expr<'b>,
) -> Result<Tensor> {
    let dtype = floating(result_type(&operands)?);
    elementwise(operands, [dtype; N], dtype, element)
}

/// A test of operands of one type. A plain number is rounded to that first, or else widens it if it is out of range.
pub(crate) fn predicate<const N: usize>(
    operands: [&Tensor; N],
    element: impl for<'b> FnOnce([Expr<'b>; N]) -> Expr<'b>,
) -> Result<Tensor> {
    let (dtype, device) = (result_type(&operands)?, device_of(operands)?);
    let fit = |operand: &Tensor| if operand.is_number() { fitted(operand, dtype, device) } else { Ok(operand.clone()) };
    match operands.into_iter().map(fit).collect::<Result<Vec<_>>>() {
        Ok(all) => elementwise(std::array::from_fn(|at| &all[at]), [dtype; N], DType::Bool, element),
        Err(_) => {
            elementwise(operands, [if dtype.size() < 8 { DType::I64 } else { DType::F64 }; N], DType::Bool, element)
        }
    }
}

/// As [`astype`], whatever users have registered.
pub(crate) fn cast(x: &Tensor, dtype: DType) -> Result<Tensor> {
    ensure!(dtype != DType::Index, Type, "a tensor cannot be of type index; use int64");
    match x.view.as_constant() {
        Some(value) if !x.requires_grad() => {
            Ok(Tensor::new(View::constant(x.device(), types::convert(value, dtype), x.shape()), None))
        }
        _ if x.dtype() == dtype => Ok(x.clone()),
        _ => record::map(std::slice::from_ref(x), |x| x[0].cast(dtype)),
    }
}

declare!(
    /// The same elements as another type. Floats round to the nearest, or toward zero if they become integers.
    pub fn astype(x: &Tensor, dtype: DType) -> Result<Tensor> {
        cast(x, dtype)
    }

    /// The same bits as another type that is as wide.
    pub fn bitcast(x: &Tensor, dtype: DType) -> Result<Tensor> {
        let (from, to) = (dtype_name(x.dtype()), dtype_name(dtype));
        ensure!(x.dtype().bits() == dtype.bits() && dtype != DType::Index, Type, "{from} and {to} differ in width");
        record::map(&[x.detach()], |x| x[0].bitcast(dtype))
    }

    /// The same elements in row-major order, in memory that nothing else shares.
    pub fn copy(x: &Tensor) -> Result<Tensor> {
        let same = |at: autograd::Pullback| Ok(at.cotangents[0].clone());
        Ok(autograd::track(std::slice::from_ref(x), vec![record::dense_copy(&x.view)?], same).remove(0))
    }

    /// The same elements on another device. It computes them now.
    pub fn to_device(x: &Tensor, device: Device) -> Result<Tensor> {
        let moved = match x.view.as_constant() {
            _ if x.device() == device && !x.is_number() => return Ok(x.clone()),
            Some(value) => View::constant(device, value, x.shape()),
            None => Tensor::from_buffer(&x.to_buffer()?, device)?.view.clone(),
        };
        let back = |at: autograd::Pullback| to_device(&at.cotangents[0], at.inputs[0].device());
        Ok(autograd::track(std::slice::from_ref(x), vec![moved], back).remove(0))
    }

    /// `x1` where `condition` is true, and `x2` elsewhere.
    pub fn r#where(condition: &Tensor, x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        let dtype = result_type(&[x1, x2])?;
        elementwise([condition, x1, x2], [DType::Bool, dtype, dtype], dtype, |[condition, a, b]| condition.select(a, b))
    }

    /// `x`, but no less than `min` and then no more than `max`. At a bound, the gradient goes to `x`.
    pub fn clip(x: &Tensor, min: Option<&Tensor>, max: Option<&Tensor>) -> Result<Tensor> {
        let raise = |min| arithmetic([x, min], ANY, |[x, min]| (x.ge(min) | x.is_nan()).select(x, min));
        let x = min.map_or_else(|| Ok(x.clone()), raise)?;
        let lower = |max| arithmetic([&x, max], ANY, |[x, max]| (x.le(max) | x.is_nan()).select(x, max));
        max.map_or_else(|| Ok(x.clone()), lower)
    }
);
