//! The handle that users hold.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use tegula::runtime::program::Memory;
use tegula::runtime::{Buffer, Element, Scalar};

use crate::autograd::Link;
use crate::error::{ensure, error};
use crate::layout::Layout;
use crate::node::{State, View};
use crate::types::{self, dtype_name};
use crate::{DType, Device, Result, ops, plan, record};

/// The most axes that a tensor may have.
const MOST_AXES: usize = 32;

/// An array whose type, shape and device are run-time values.
///
/// A tensor is a value: nothing changes its elements, and a clone or a view costs nothing. An op checks its arguments at
/// once, but runs only when a result is read.
pub struct Tensor {
    pub(crate) view: View,
    /// Where its gradient goes.
    pub(crate) link: Option<Link>,
    is_number: bool,
}

impl Tensor {
    pub(crate) fn new(view: View, link: Option<Link>) -> Self {
        view.node.holders.fetch_add(1, Relaxed);
        Self { view, link, is_number: false }
    }

    /// A plain number. As an operand it is on any device, and takes the type of the tensors beside it.
    pub fn number(value: impl Into<Scalar>) -> Self {
        let mut number = Self::new(View::constant(Device::Cpu, value.into(), &[]), None);
        number.is_number = true;
        number
    }

    /// A tensor on the CPU with a copy of `elements`, which are in row-major order.
    pub fn from_slice<T: Element>(shape: &[usize], elements: &[T]) -> Result<Self> {
        let buffer = Buffer::from_slice(shape, elements).map_err(|cause| error!(Value, "{cause}"))?;
        Self::from_buffer(&buffer, Device::Cpu)
    }

    /// A tensor with a copy of `buffer`.
    pub fn from_buffer(buffer: &Buffer, device: Device) -> Result<Self> {
        Self::from_bytes(buffer.dtype(), buffer.shape(), buffer.bytes(), device)
    }

    /// A tensor with a copy of elements that are in row-major order, and in this machine's byte order.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8], device: Device) -> Result<Self> {
        let dtype = if dtype == DType::Index { DType::I64 } else { dtype };
        let needed = checked_count(shape)? * dtype.size();
        ensure!(bytes.len() == needed, Value, "the shape {shape:?} takes {needed} bytes, not {}", bytes.len());
        let memory = Memory::copy_of(&device.place()?, bytes)?;
        Ok(Self::new(View::of(device, dtype, Layout::dense(shape), State::Ready(vec![memory])), None))
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.view.dtype()
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.view.layout.shape
    }

    /// The distance between neighbours along each axis, in elements. It is 0 along an axis of size 1.
    pub fn strides(&self) -> &[isize] {
        &self.view.layout.strides
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.view.layout.count()
    }

    /// Where it is.
    pub fn device(&self) -> Device {
        self.view.node.device
    }

    /// Whether it is a plain [number](Self::number).
    pub(crate) fn is_number(&self) -> bool {
        self.is_number
    }

    /// Computes it if need be, and gives a copy of its elements in row-major order.
    pub fn to_buffer(&self) -> Result<Buffer> {
        let mut buffer = Buffer::zeros(self.dtype(), self.shape())?;
        let (width, layout) = (self.dtype().size(), &self.view.layout);
        if let Some(value) = self.view.as_constant() {
            let bytes = &value.bits().to_le_bytes()[..width];
            buffer.bytes_mut().chunks_mut(width).for_each(|element| element.copy_from_slice(bytes));
        } else if layout.is_contiguous() {
            self.memory()?.read(layout.offset * width, buffer.bytes_mut())?;
        } else if layout.count() <= FEW && layout.end() <= FEW * FEW {
            let mut all = vec![0; layout.end() * width];
            self.memory()?.read(0, &mut all)?;
            for (element, position) in buffer.bytes_mut().chunks_mut(width).zip(layout.positions()) {
                element.copy_from_slice(&all[position * width..][..width]);
            }
        } else {
            Self::new(record::dense_copy(&self.view)?, None).memory()?.read(0, buffer.bytes_mut())?;
        }
        Ok(buffer)
    }

    /// Its elements in row-major order, if they are of type `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        Ok(self.to_buffer()?.as_slice().map_err(|cause| error!(Type, "{cause}"))?.to_vec())
    }

    /// Its only element.
    pub fn item(&self) -> Result<Scalar> {
        ensure!(self.size() == 1, Value, "a tensor of shape {:?} is not one number", self.shape());
        let mut bits = [0; 8];
        bits[..self.dtype().size()].copy_from_slice(self.to_buffer()?.bytes());
        Ok(Scalar::from_bits(self.dtype(), u64::from_le_bytes(bits)))
    }

    /// Computes it, and gives all the memory that it is a view of. It must not be a constant.
    pub(crate) fn memory(&self) -> Result<Memory> {
        evaluate(&[self])?;
        Ok(self.view.memory().expect("it has been computed"))
    }

    /// The position of `axis`, which counts from the end if it is negative.
    pub(crate) fn axis(&self, axis: isize) -> Result<usize> {
        resolve_axis(axis, self.rank())
    }

    /// The positions of `axes`, in their order; or of every axis.
    pub(crate) fn axes(&self, axes: Option<&[isize]>) -> Result<Vec<usize>> {
        axes.map_or_else(|| Ok((0..self.rank()).collect()), |axes| resolve_axes(axes, self.rank()))
    }

    /// The same elements as another type. A plain number becomes a tensor on `device`.
    pub(crate) fn converted(&self, dtype: DType, device: Device) -> Result<Self> {
        match self.view.as_constant().filter(|_| self.is_number) {
            Some(value) => Ok(Self::new(View::constant(device, types::convert(value, dtype), self.shape()), None)),
            None => ops::cast(self, dtype),
        }
    }
}

/// So few elements are put in order without a kernel.
const FEW: usize = 256;

/// Computes `tensors` together, so that they share their work. Reading a tensor computes it too.
pub fn evaluate(tensors: &[&Tensor]) -> Result<()> {
    plan::evaluate(&tensors.iter().map(|tensor| &tensor.view.node).collect::<Vec<_>>())
}

/// The number of elements of a shape, unless their bytes could not be counted.
pub(crate) fn checked_count(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MOST_AXES, Value, "a tensor may have {MOST_AXES} axes, not {}", shape.len());
    let count = shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size.max(1)));
    ensure!(count.is_some_and(|count| count < 1 << 59), Value, "the shape {shape:?} is too large");
    Ok(shape.iter().product())
}

pub(crate) fn resolve_axis(axis: isize, rank: usize) -> Result<usize> {
    let position = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) };
    position.filter(|&position| position < rank).ok_or_else(|| error!(Index, "there is no axis {axis} among {rank}"))
}

pub(crate) fn resolve_axes(axes: &[isize], rank: usize) -> Result<Vec<usize>> {
    let positions: Vec<usize> = axes.iter().map(|&axis| resolve_axis(axis, rank)).collect::<Result<_>>()?;
    let is_repeated = (1..positions.len()).any(|later| positions[..later].contains(&positions[later]));
    ensure!(!is_repeated, Value, "{axes:?} names an axis twice");
    Ok(positions)
}

impl Clone for Tensor {
    fn clone(&self) -> Self {
        let mut clone = Self::new(self.view.clone(), self.link.clone());
        clone.is_number = self.is_number;
        clone
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        self.view.node.holders.fetch_sub(1, Relaxed);
    }
}

/// It shows no elements, and so computes nothing.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Tensor({}{:?} on {})", dtype_name(self.dtype()), self.shape(), self.device())
    }
}
