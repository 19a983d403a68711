//! Numbers in bulk, held as memory holds them so that large equal buffers compare quickly.

use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Diagnostic, Result, Signedness, Type, TypeKind, sign_extend, truncate};

/// How many elements of an array a report shows.
const SHOWN: usize = 16;

/// A scalar, or the elements of a tile or a buffer in row-major order.
#[derive(Clone, PartialEq)]
pub(super) struct Array {
    pub(super) element: Type,
    pub(super) shape: Vec<i64>,
    pub(super) bytes: Vec<u8>,
    /// A flag for each byte.
    pub(super) poisoned: Vec<bool>,
}

/// The size in memory of a scalar that the interpreter can hold.
pub(super) fn lane_bytes(element: Type) -> Result<usize> {
    let bytes = element.width().filter(|&width| width > 0 && element.is_computable()).and(element.bytes());
    bytes.ok_or_else(|| Diagnostic::new(format!("values of type {element} cannot be run")))
}

impl Array {
    pub(super) fn new(element: Type, shape: Vec<i64>, lanes: impl IntoIterator<Item = Scalar>) -> Result<Self> {
        let (size, mut bytes, mut poisoned) = (lane_bytes(element)?, Vec::new(), Vec::new());
        for lane in lanes {
            bytes.extend_from_slice(&lane.bits().unwrap_or(0).to_le_bytes()[..size]);
            poisoned.resize(bytes.len(), lane.bits().is_none());
        }
        Ok(Self { element, shape, bytes, poisoned })
    }

    pub(super) fn lanes(&self) -> impl ExactSizeIterator<Item = Scalar> {
        let (size, width) = (self.element.bytes().unwrap_or(1), self.element.width().unwrap_or(64));
        self.bytes.chunks(size).zip(self.poisoned.chunks(size)).map(move |(bytes, poisoned)| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            if poisoned.contains(&true) { Scalar::POISON } else { truncate(bits, width).into() }
        })
    }

    /// The array as a value of type `ty`.
    pub(super) fn datum(&self, ty: Type) -> Datum {
        match self.lanes().next() {
            Some(scalar) if ty.element() == ty => scalar.into(),
            _ => self.lanes().collect(),
        }
    }

    /// The indices of the element at a row-major position.
    pub(super) fn indices(&self, mut position: usize) -> Vec<usize> {
        let mut indices = vec![0; self.shape.len()];
        for (index, &size) in indices.iter_mut().zip(&self.shape).rev() {
            (*index, position) = (position % size as usize, position / size as usize);
        }
        indices
    }

    /// The first few elements.
    pub(super) fn show(&self) -> String {
        let shown: Vec<_> = self.lanes().take(SHOWN).map(|lane| show(lane, self.element)).collect();
        let more = if self.lanes().len() > SHOWN { ", ..." } else { "" };
        if self.shape.is_empty() { shown.concat() } else { format!("[{}{more}]", shown.join(", ")) }
    }
}

/// A scalar, with all the digits that tell it from its neighbours.
pub(super) fn show(lane: Scalar, ty: Type) -> String {
    let Some(bits) = lane.bits() else { return "poison".into() };
    match *ty.kind() {
        TypeKind::Float(kind) if kind.width() < 64 => format!("{:?}", kind.decode(bits) as f32),
        TypeKind::Float(kind) => format!("{:?}", kind.decode(bits)),
        TypeKind::Integer { width: 1, .. } => (bits == 1).to_string(),
        TypeKind::Integer { signedness: Signedness::Unsigned, .. } => bits.to_string(),
        TypeKind::Integer { width, .. } => sign_extend(bits, width).to_string(),
        TypeKind::Index => (bits as i64).to_string(),
        _ => format!("{bits:#x}"),
    }
}
