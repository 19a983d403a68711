//! Adding work to the record. Every op that is not a view comes down to [`map`] or [`graph`].

use std::sync::Arc;

use tegula::runtime::Scalar;

use crate::autograd::{self, Pullback};
use crate::define::{Array, Body, Expr};
use crate::definition::{Definition, Map};
use crate::error::ensure;
use crate::layout::Layout;
use crate::node::{Node, State, Task, View, Work};
use crate::tensor::checked_count;
use crate::{DType, Device, Result, Tensor, plan};

/// A longer chain of pending work is run, so that a loop that reads no result holds bounded memory.
const DEEPEST: usize = 512;

/// The device of the operands that are not plain numbers.
pub(crate) fn device_of<'a>(operands: impl IntoIterator<Item = &'a Tensor>) -> Result<Device> {
    let mut devices = operands.into_iter().filter(|operand| !operand.is_number()).map(Tensor::device);
    let first = devices.next().unwrap_or_default();
    for other in devices {
        ensure!(other == first, Value, "the operands are on both {first} and {other}; move one with `to_device`");
    }
    Ok(first)
}

/// Applies `element` to each element of `inputs`, which have one shape.
pub(crate) fn map(inputs: &[Tensor], element: impl for<'b> FnOnce(&[Expr<'b>]) -> Expr<'b>) -> Result<Tensor> {
    let body = Body::new();
    let result = element(&inputs.iter().map(|input| body.element(input.dtype())).collect::<Vec<_>>());
    let dtype = result.dtype();
    apply_map(Map::intern(body.function(&[result.value()]))?, inputs, dtype)
}

fn apply_map(map: &'static Map, inputs: &[Tensor], dtype: DType) -> Result<Tensor> {
    let inputs = settled(inputs)?;
    let views: Vec<View> = inputs.iter().map(|input| input.view.clone()).collect();
    let result = map_views(map, device_of(&inputs)?, views, dtype)?;
    let pullback = move |at: Pullback| {
        let operands = [at.inputs, at.results, at.cotangents].concat();
        apply_map(map.gradient(at.input)?, &operands, at.inputs[at.input].dtype())
    };
    Ok(autograd::track(&inputs, vec![result], pullback).remove(0))
}

/// Along an axis where every input only repeats itself, so does the result.
fn map_views(map: &'static Map, device: Device, mut inputs: Vec<View>, dtype: DType) -> Result<View> {
    let whole = inputs[0].layout.shape.clone();
    let varies = |axis: usize| {
        inputs.iter().enumerate().any(|(position, input)| map.reads(position) && input.layout.strides[axis] != 0)
    };
    let shape: Vec<usize> =
        (0..whole.len()).map(|axis| if varies(axis) { whole[axis] } else { whole[axis].min(1) }).collect();
    for Layout { shape: own, .. } in inputs.iter_mut().map(|input| &mut input.layout) {
        own.clone_from(&shape);
    }
    let sizes = shape.iter().map(|&size| size as i64).collect();
    let result = add(device, Task::Apply(map.over(shape.len())?, sizes), inputs, vec![(dtype, shape)])?.remove(0);
    Ok(result.with_layout(result.layout.broadcast(&whole)))
}

/// A new node with the elements of `view`, in row-major order.
pub(crate) fn dense_copy(view: &View) -> Result<View> {
    let (body, shape) = (Body::new(), &view.layout.shape);
    let element = body.element(view.dtype()).value();
    let definition = Map::intern(body.function(&[element]))?.over(shape.len())?;
    let task = Task::Apply(definition, shape.iter().map(|&size| size as i64).collect());
    Ok(add(view.node.device, task, vec![view.clone()], vec![(view.dtype(), shape.clone())])?.remove(0))
}

/// The tensor that `define` builds in the `graph` dialect.
pub(crate) fn graph(define: impl for<'b> FnOnce(&'b Body) -> Array<'b>) -> Result<Tensor> {
    Ok(graph_on(None, |body| vec![define(body)])?.remove(0))
}

/// As [`graph`], for several results, or for one that has no inputs to take its device from.
pub(crate) fn graph_on(
    device: Option<Device>,
    define: impl for<'b> FnOnce(&'b Body) -> Vec<Array<'b>>,
) -> Result<Vec<Tensor>> {
    let body = Body::new();
    let arrays = define(&body);
    let values: Vec<_> = arrays.iter().map(|array| array.value()).collect();
    let results = arrays.iter().map(|array| (array.dtype(), array.shape())).collect();
    let (inputs, sizes) = body.arguments();
    let device = device.map_or_else(|| device_of(&inputs), Ok)?;
    apply(Definition::intern(body.function(&values))?, device, &inputs, sizes, results)
}

fn apply(
    definition: &'static Definition,
    device: Device,
    inputs: &[Tensor],
    sizes: Vec<i64>,
    results: Vec<(DType, Vec<usize>)>,
) -> Result<Vec<Tensor>> {
    let inputs = settled(inputs)?;
    let views = inputs.iter().map(|input| input.view.clone()).collect();
    let results = add(device, Task::Apply(definition, sizes.clone()), views, results)?;
    let pullback = move |at: Pullback| {
        let cotangents = at.cotangents.iter().filter(|cotangent| cotangent.dtype().is_float());
        let operands: Vec<Tensor> = at.inputs.iter().chain(at.results).chain(cotangents).cloned().collect();
        let result = (at.inputs[at.input].dtype(), at.inputs[at.input].shape().to_vec());
        if at.cotangents.iter().all(|cotangent| cotangent.size() == 0) {
            return Ok(Tensor::new(View::zeros(device, result.0, &result.1), None));
        }
        let gradient =
            definition.gradient(at.input, |extent| extent.value(&sizes, |input| at.inputs[input].shape()))?;
        Ok(apply(gradient, device, &operands, sizes.clone(), vec![result])?.remove(0))
    };
    Ok(autograd::track(&inputs, results, pullback))
}

/// `inputs`, with a copy for any that others may write and that will be needed after this call.
pub(crate) fn settled(inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let is_needed_later = autograd::is_tracked(inputs) || inputs.iter().any(|input| input.view.node.is_symbolic);
    let settle = |input: &Tensor| match is_needed_later && input.view.node.is_lent() {
        true => Ok(Tensor::new(dense_copy(&input.view)?, input.link.clone())),
        false => Ok(input.clone()),
    };
    inputs.iter().map(settle).collect()
}

/// Records a task, and gives its results. One that reads memory which others may write is run at once.
pub(crate) fn add(
    device: Device,
    task: Task,
    mut inputs: Vec<View>,
    results: Vec<(DType, Vec<usize>)>,
) -> Result<Vec<View>> {
    results.iter().try_for_each(|(_, shape)| checked_count(shape).map(drop))?;
    if results.iter().all(|(_, shape)| shape.contains(&0)) {
        return Ok(results.iter().map(|(dtype, shape)| View::zeros(device, *dtype, shape)).collect());
    }
    if let Task::Apply(definition, _) = &task {
        let usages = inputs.iter_mut().zip(&definition.outline.inputs);
        for (input, _) in usages.filter(|(input, usage)| !usage.is_read || input.layout.is_empty()) {
            *input = View::constant(device, Scalar::from_bits(input.dtype(), 0), &input.layout.shape);
        }
    }
    let cannot_wait = inputs.iter().any(|input| input.node.is_lent());
    let node = Node::new(device, results, State::Pending(Arc::new(Work { task, inputs })));
    if cannot_wait || node.depth() > DEEPEST && !node.is_symbolic {
        plan::evaluate(&[&node])?;
    }
    Ok(node.views().collect())
}
