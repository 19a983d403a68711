//! Ops that join tensors.

use super::places::unshared;
use super::{expand_dims, reshaped, sliced, zeros};
use crate::autograd::{self, Pullbacks};
use crate::dispatch::declare;
use crate::error::ensure;
use crate::tensor::checked_count;
use crate::types::result_type;
use crate::{Result, Tensor, record};

/// One kernel joins at most so many pieces, since it reads each of them for every element.
const FEW: usize = 4;

/// Along so many elements, vectors are worth a kernel that its readers cannot share.
const LONG: usize = 8;

/// Joins pieces that are not empty, in one kernel.
fn join_few(pieces: &[Tensor], axis: usize) -> Result<Tensor> {
    if let [only] = pieces {
        return unshared(only);
    }
    let total = pieces.iter().map(|piece| piece.shape()[axis]).sum();
    let is_innermost = pieces[0].shape()[axis + 1..].iter().all(|&size| size == 1);
    let shape = pieces[0].shape();
    // Rows that are all as long are stacked, so that the choice among them is made outside the innermost loop.
    if is_innermost && shape[axis] >= LONG && pieces.iter().all(|piece| piece.shape() == shape) {
        let rows: Vec<Tensor> =
            pieces.iter().map(|piece| expand_dims(piece, &[axis as isize])).collect::<Result<_>>()?;
        return reshaped(&join_few(&rows, axis)?, &[&shape[..axis], &[total], &shape[axis + 1..]].concat());
    }
    record::graph(|b| {
        let arrays: Vec<_> = pieces.iter().map(|piece| b.input(piece)).collect();
        let mut sizes = arrays[0].sizes();
        sizes[axis] = b.size(total);
        b.define(&sizes, |index| {
            let (mut there, mut chosen) = (index.to_vec(), None);
            let mut along = index[axis];
            for array in &arrays {
                let length = array.size(axis).expr();
                // An edge keeps neighbours in a vector, and a clamp leaves the inner axes plain.
                there[axis] = if is_innermost { along } else { along.min(length - 1).max(0) };
                let element =
                    if is_innermost { array.at_or(&there, b.constant(array.dtype(), 0)) } else { array.at(&there) };
                chosen = Some(chosen.map_or(element, |earlier| along.ge(0).select(element, earlier)));
                along = along - length;
            }
            chosen.expect("there are pieces")
        })
    })
}

/// Joins any number of pieces in a tree. As rows, and in pairs at first, they have few layouts and need few kernels.
fn join_many(pieces: &[Tensor], axis: usize, shape: &[usize]) -> Result<Tensor> {
    let rows = shape[..axis].iter().product();
    let flat = |piece: &Tensor| reshaped(piece, &[rows, piece.size() / rows]);
    let (mut level, mut width): (Vec<Tensor>, _) = (pieces.iter().map(flat).collect::<Result<_>>()?, 2);
    while level.len() > 1 {
        (level, width) = (level.chunks(width).map(|few| join_few(few, 1)).collect::<Result<_>>()?, FEW);
    }
    reshaped(&level[0], shape)
}

/// The cotangent of each piece is a view of the whole's, which takes no kernel.
fn split(at: Pullbacks, axis: usize) -> Vec<Option<Tensor>> {
    let mut end = 0;
    let part = |(piece, &is_wanted): (&Tensor, &bool)| {
        let length = piece.shape()[axis];
        end += length;
        is_wanted.then(|| sliced(&at.cotangents[0], axis, end - length, length, 1))
    };
    at.inputs.iter().zip(at.wanted).map(part).collect()
}

fn joined(arrays: &[Tensor], axis: isize) -> Result<Tensor> {
    let (dtype, device) = (result_type(&arrays.iter().collect::<Vec<_>>())?, record::device_of(arrays)?);
    let (axis, first) = (arrays[0].axis(axis)?, arrays[0].shape());
    let mut shape = [&first[..axis], &[0], &first[axis + 1..]].concat();
    for other in arrays.iter().map(Tensor::shape) {
        let fits = other.len() == first.len() && (0..first.len()).all(|at| at == axis || other[at] == first[at]);
        ensure!(fits, Value, "the shapes {first:?} and {other:?} may differ only along axis {axis}");
        shape[axis] = shape[axis].saturating_add(other[axis]);
    }
    checked_count(&shape)?;
    let arrays: Vec<Tensor> = arrays.iter().map(|array| array.converted(dtype, device)).collect::<Result<_>>()?;
    let pieces: Vec<Tensor> = arrays.iter().filter(|array| array.size() > 0).map(Tensor::detach).collect();
    let whole = match &pieces[..] {
        [] => zeros(&shape, Some(dtype), device)?,
        few if few.len() <= FEW => join_few(few, axis)?,
        many => join_many(many, axis, &shape)?,
    };
    Ok(autograd::track_together(&arrays, vec![whole.view.clone()], move |at| Ok(split(at, axis))).remove(0))
}

declare!(
    /// The tensors one after another along an axis, or else all their elements in one vector.
    pub fn concat(arrays: &[Tensor], axis: Option<isize>) -> Result<Tensor> {
        ensure!(!arrays.is_empty(), Value, "needs a tensor or more");
        match axis {
            Some(axis) => joined(arrays, axis),
            None => joined(&arrays.iter().map(|x| reshaped(x, &[x.size()])).collect::<Result<Vec<_>>>()?, 0),
        }
    }

    /// Tensors of one shape, along a new axis.
    pub fn stack(arrays: &[Tensor], axis: isize) -> Result<Tensor> {
        ensure!(!arrays.is_empty(), Value, "needs a tensor or more");
        let (dtype, device) = (result_type(&arrays.iter().collect::<Vec<_>>())?, record::device_of(arrays)?);
        let widened = |x: &Tensor| {
            let (first, own) = (arrays[0].shape(), x.shape());
            ensure!(own == first, Value, "the shapes {first:?} and {own:?} differ");
            expand_dims(&x.converted(dtype, device)?, &[axis])
        };
        joined(&arrays.iter().map(widened).collect::<Result<Vec<_>>>()?, axis)
    }
);
