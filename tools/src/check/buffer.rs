//! A buffer that is made up as an input, and whose dynamic sizes are learnt from the accesses to it.
//!
//! It starts small. Each time that the original runs past its end, it grows and the run starts again. At last it is cut
//! back to what was reached, so that a new access beyond that is out of bounds.

use std::sync::Arc;

use tegula_ir::interp::{Datum, MemRef, Memory};
use tegula_ir::{Attr, DYNAMIC, Diagnostic, Result, Type, TypeKind, ensure, row_major_strides};

use super::array::{Array, lane_bytes};
use super::numbers::Numbers;

/// The contents repeat after this many elements. It is prime, so that no likely stride is a multiple of it.
const PERIOD: usize = 1021;

/// How many elements there are behind a pointer at first.
const POINTER_ELEMENTS: i64 = 1024;

const LIMIT_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub(super) struct Buffer {
    /// A ranked memref type. For a pointer, it has one dynamic axis.
    ty: Type,
    is_pointer: bool,
    sizes: Vec<i64>,
    has_grown: bool,
    pattern: Arc<[u8]>,
    /// What stands for a dynamic offset, and for the gap that a dynamic stride leaves.
    padding: i64,
}

impl Buffer {
    /// A buffer for a memref type, with the elements of `initial` if that is dense. An unranked one has one axis.
    pub(super) fn for_memref(ty: Type, initial: Option<&Attr>, numbers: &mut Numbers) -> Result<Self> {
        let ty = if ty.is_memref() { ty } else { Type::memref(&[DYNAMIC], ty.element()) };
        let sizes = ty.shape().iter().map(|&size| if size == DYNAMIC { numbers.size() } else { size }).collect();
        let (lane, padding) = (ty.element().element(), i64::from(numbers.is_one_in(2)));
        ensure!(lane.is_float() || lane.is_int_or_index(), "an input of type {ty} cannot be run");
        lane_bytes(lane)?;
        let lanes: Vec<_> = match initial {
            Some(Attr::Dense(_, elements)) => elements.iter().map(|&bits| bits.into()).collect(),
            _ => {
                let count =
                    ty.element_count().filter(|_| ty.element() == lane).map_or(PERIOD, |count| count.min(PERIOD));
                let mut numbers = numbers.fork_elements();
                (0..count.max(1)).map(|_| numbers.next(lane).into()).collect()
            }
        };
        let pattern = Array::new(lane, Vec::new(), lanes)?.bytes.into();
        Ok(Self { ty, is_pointer: false, sizes, has_grown: false, pattern, padding })
    }

    pub(super) fn for_pointer(pointee: Type, numbers: &mut Numbers) -> Result<Self> {
        let buffer = Self::for_memref(Type::memref(&[DYNAMIC], pointee), None, numbers)?;
        Ok(Self { is_pointer: true, sizes: vec![POINTER_ELEMENTS], ..buffer })
    }

    /// Whether a value of this type is a buffer with sizes.
    pub(super) fn is_memref(ty: Type) -> bool {
        ty.is_memref() || matches!(ty.kind(), TypeKind::UnrankedMemRef { .. })
    }

    /// A view with no address yet, and the bytes beneath it.
    fn layout(&self) -> Result<(MemRef, usize)> {
        let refusal = || Diagnostic::new(format!("an input with the layout of {} cannot be run", self.ty));
        let (mut strides, offset) = self.ty.strides().ok_or_else(refusal)?;
        let is_plain = matches!(self.ty.kind(), TypeKind::MemRef { layout: None, .. });
        if is_plain {
            strides = row_major_strides(&self.sizes);
        }
        let (offset, mut span) = (if offset == DYNAMIC { self.padding } else { offset }, 1i64);
        for (stride, &size) in strides.iter_mut().zip(&self.sizes).rev() {
            *stride = if *stride == DYNAMIC { span.saturating_add(self.padding) } else { *stride };
            if offset < 0 || *stride < 0 {
                return Err(refusal());
            }
            span = span.saturating_add(stride.saturating_mul((size - 1).max(0)));
        }
        let count = if self.sizes.contains(&0) { 0 } else { span.saturating_add(offset) };
        let bytes = (count as usize).saturating_mul(self.ty.element().bytes().ok_or_else(refusal)?);
        ensure!(bytes <= LIMIT_BYTES, "an input of shape {:?} is over the size limit of 64 MiB", self.sizes);
        Ok((MemRef { base: 0, offset, sizes: self.sizes.clone(), strides }, bytes))
    }

    fn bytes(&self, count: usize) -> Vec<u8> {
        let mut bytes = self.pattern.repeat(count.div_ceil(self.pattern.len().max(1)));
        bytes.resize(count, 0);
        bytes
    }

    /// Puts a fresh copy into `memory`.
    pub(super) fn place(&self, name: &str, memory: &mut Memory) -> Result<MemRef> {
        let (view, bytes) = self.layout()?;
        Ok(MemRef { base: memory.allocate_with(name, self.bytes(bytes))?, ..view })
    }

    /// What a function is passed for the copy at `view`.
    pub(super) fn datum(&self, view: &MemRef) -> Datum {
        if self.is_pointer { view.base.into() } else { view.clone().into() }
    }

    /// All of the copy at `base`, with the gaps between its elements; or nothing if it was freed.
    pub(super) fn read(&self, base: u64, memory: &Memory) -> Option<Array> {
        let contents = memory.contents(base)?;
        Some(self.array(contents.bytes.to_vec(), contents.poisoned.to_vec()))
    }

    fn array(&self, bytes: Vec<u8>, poisoned: Vec<bool>) -> Array {
        let element = self.ty.element().element();
        let lanes = (bytes.len() / element.bytes().unwrap_or(1)) as i64;
        let is_plain = matches!(self.ty.kind(), TypeKind::MemRef { layout: None, .. });
        let shape = if is_plain { [&self.sizes, self.ty.element().shape()].concat() } else { vec![lanes] };
        Array { element, shape, bytes, poisoned }
    }

    /// Makes room for an access at `indices`, and says whether anything grew. An access through a view says little
    /// about which axis is short, so if it is within the sizes, every dynamic axis grows.
    pub(super) fn grow(&mut self, indices: &[i64]) -> bool {
        if indices.iter().any(|&index| index < 0) {
            return false;
        }
        let is_direct = indices.len() == self.sizes.len() && indices.iter().zip(&self.sizes).any(|(i, size)| i >= size);
        let mut grew = false;
        for (axis, size) in self.sizes.iter_mut().enumerate().filter(|&(axis, _)| self.ty.shape()[axis] == DYNAMIC) {
            let needed = if is_direct { indices[axis] } else { *size };
            if needed >= *size {
                (*size, grew) = (needed.saturating_add(1).max(size.saturating_mul(2)), true);
            }
        }
        self.has_grown |= grew;
        grew
    }

    /// Cuts the first axis back to the `reach` of a run's accesses, in bytes, and says whether that changed it.
    pub(super) fn trim(&mut self, reach: usize) -> bool {
        let (Ok((view, _)), Some(bytes)) = (self.layout(), self.ty.element().bytes()) else { return false };
        if !(self.is_pointer || self.has_grown) || self.ty.shape()[0] != DYNAMIC {
            return false;
        }
        let elements = reach.div_ceil(bytes.max(1)).saturating_sub(view.offset as usize);
        self.sizes[0] = self.sizes[0].min(elements.div_ceil(view.strides[0].max(1) as usize) as i64);
        self.sizes != view.sizes
    }

    /// Its first elements, and its sizes unless its type has them.
    pub(super) fn show(&self) -> String {
        let count = self.layout().map_or(0, |(_, bytes)| bytes);
        let contents = self.array(self.bytes(count), vec![false; count]).show();
        if self.ty.shape().contains(&DYNAMIC) { format!("{contents} of shape {:?}", self.sizes) } else { contents }
    }
}
