//! Sharing memory with other libraries, as DLPack does.
//!
//! While another library may write a tensor's memory, an op on it runs at once, or else takes a copy. So no result ever
//! changes after its op has returned.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;
use tegula::runtime::program::Memory;

use crate::error::ensure;
use crate::layout::Layout;
use crate::node::{Node, State, View};
use crate::tensor::checked_count;
use crate::{DType, Device, Result, Tensor, record};

/// Leave to read and write a tensor's memory, which lasts as long as this does.
pub struct Loan {
    node: Arc<Node>,
    address: u64,
}

impl Loan {
    /// That of the tensor's first element.
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.node.loans.fetch_sub(1, Relaxed);
    }
}

/// A tensor on memory that others may write, which starts at its lowest element.
pub fn borrow(memory: Memory, device: Device, dtype: DType, shape: &[usize], strides: &[isize]) -> Result<Tensor> {
    checked_count(shape)?;
    let layout = Layout::strided(shape, strides);
    ensure!(layout.end() * dtype.size() <= memory.bytes(), Value, "the strides {strides:?} reach beyond the memory");
    let view = View::of(device, dtype, layout, State::Ready(vec![memory]));
    view.node.loans.fetch_add(1, Relaxed);
    Ok(Tensor::new(view, None))
}

/// Computes `tensor`, and lends its memory. It is first moved to memory of its own if anything else still needs the
/// elements as they are, or if its strides are ones that not every library takes.
pub fn lend(tensor: &mut Tensor) -> Result<Loan> {
    let view = &tensor.view;
    let is_plain = is_plain(tensor);
    if is_plain {
        crate::evaluate(&[tensor])?;
    }
    let is_own = view.node.is_lent() || Arc::strong_count(&view.node) == 1 && view.node.has_own_memory();
    let moved = match view.memory() {
        _ if view.layout.is_empty() => Some(with_memory(view, Memory::copy_of(&view.node.device.place()?, &[])?)),
        Some(_) if is_plain && is_own => None,
        Some(memory) if view.is_whole() => Some(with_memory(view, memory.duplicate()?)),
        _ => Some(record::dense_copy(view)?),
    };
    if let Some(view) = moved {
        *tensor = Tensor::new(view, tensor.link.clone());
    }
    expose(tensor)
}

/// Lends the memory of `tensor` as it is, for a caller who knows that nothing else needs it.
pub fn expose(tensor: &Tensor) -> Result<Loan> {
    let View { node, layout, .. } = &tensor.view;
    ensure!(tensor.view.as_constant().is_none(), Value, "a constant has no memory");
    let address = tensor.memory()?.address() + (layout.offset * tensor.dtype().size()) as u64;
    node.loans.fetch_add(1, Relaxed);
    Ok(Loan { node: node.clone(), address })
}

/// Whether it has memory of its own for each element, with no stride that is negative. Every library takes that.
pub fn is_plain(tensor: &Tensor) -> bool {
    let layout = &tensor.view.layout;
    tensor.view.as_constant().is_none() && !layout.is_broadcast() && layout.strides.iter().all(|&stride| stride >= 0)
}

/// `tensor`, or a copy of it if others may write its memory.
pub fn unshared(tensor: &Tensor) -> Result<Tensor> {
    let copy = || Ok(Tensor::new(record::dense_copy(&tensor.view)?, tensor.link.clone()));
    if tensor.view.node.is_lent() { copy() } else { Ok(tensor.clone()) }
}

/// `view`, or if others may write its memory, a copy with the same strides.
pub(crate) fn snapshot(view: &View) -> Result<View> {
    match view.memory().filter(|_| view.node.is_lent()) {
        Some(memory) => Ok(with_memory(view, memory.duplicate()?)),
        None => Ok(view.clone()),
    }
}

/// Computes `tensor`, and gives its elements in row-major order, with no copy if they are so already.
pub fn elements(tensor: &Tensor) -> Result<Memory> {
    if tensor.size() == 0 {
        return Ok(Memory::copy_of(&tensor.device().place()?, &[])?);
    }
    let is_dense = tensor.view.layout.is_contiguous() && tensor.view.as_constant().is_none();
    let dense = if is_dense { tensor.detach() } else { Tensor::new(record::dense_copy(&tensor.view)?, None) };
    let (start, bytes) = (offset(&dense) * dense.dtype().size(), dense.size() * dense.dtype().size());
    Ok(dense.memory()?.part(start..start + bytes)?)
}

/// How many elements into its memory it starts.
pub fn offset(tensor: &Tensor) -> usize {
    tensor.view.layout.offset
}

/// Whether it depends on an input of a trace.
pub fn is_symbolic(tensor: &Tensor) -> bool {
    tensor.view.node.is_symbolic
}

/// The outputs of a trace, each of which will be row-major in memory of its own. Only those that must be are copied.
pub fn set_apart(outputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let mut taken = FxHashSet::default();
    let apart = |Tensor { view, .. }: &Tensor| {
        let is_own = view.is_whole() && view.node.is_pending() && taken.insert((Arc::as_ptr(&view.node), view.result));
        Ok(Tensor::new(if is_own { view.clone() } else { record::dense_copy(view)? }, None))
    };
    outputs.iter().map(apart).collect()
}

fn with_memory(view: &View, memory: Memory) -> View {
    View::of(view.node.device, view.dtype(), view.layout.clone(), State::Ready(vec![memory]))
}
