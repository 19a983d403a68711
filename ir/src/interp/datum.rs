//! Run-time values. They hold no type: the IR has that.

use std::any::Any;
use std::sync::Arc;

use super::Overrun;
use crate::limits::TILE_ELEMENTS;
use crate::{Attr, DYNAMIC, Diagnostic, Result, Type, bail, sign_extend};

/// An integer, a float or a pointer as its bits, with zeros above its width; or poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar(Option<u64>);

impl Scalar {
    /// The result of an op whose precondition failed. It may be computed with, but not acted on.
    pub const POISON: Scalar = Scalar(None);

    /// The bits, unless this is poison.
    #[inline]
    pub fn bits(self) -> Option<u64> {
        self.0
    }

    /// The bits, where poison would be undefined behaviour. `role` is what it is used as, such as "an address".
    #[inline]
    pub fn defined(self, role: &str) -> Result<u64> {
        let Some(bits) = self.0 else { bail!("use of poison as {role}") };
        Ok(bits)
    }
}

impl From<u64> for Scalar {
    #[inline]
    fn from(bits: u64) -> Self {
        Self(Some(bits))
    }
}

impl From<Option<u64>> for Scalar {
    #[inline]
    fn from(bits: Option<u64>) -> Self {
        Self(bits)
    }
}

/// An integer of some width, which an op may read as signed or unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int {
    /// The value, read as unsigned.
    pub bits: u64,
    /// The width of its type.
    pub width: u32,
}

impl Int {
    /// The value, read as signed.
    #[inline]
    pub fn signed(self) -> i64 {
        sign_extend(self.bits, self.width)
    }
}

/// Where a memref's elements are. The offset and strides count elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemRef {
    /// The address that the offset counts from.
    pub base: u64,
    /// The position of the first element.
    pub offset: i64,
    /// The size along each axis.
    pub sizes: Vec<i64>,
    /// The step along each axis.
    pub strides: Vec<i64>,
}

impl MemRef {
    /// The address of an element of `bytes` bytes. Indices outside the sizes are an error.
    pub fn address(&self, indices: &[i64], bytes: usize) -> Result<u64> {
        if indices.iter().zip(&self.sizes).any(|(index, size)| !(0..*size).contains(index)) {
            let message = format!("out-of-bounds access: index {indices:?} in a memref of shape {:?}", self.sizes);
            return Err(Diagnostic::new(message).caused_by(Overrun { base: self.base, indices: indices.to_vec() }));
        }
        let steps = indices.iter().zip(&self.strides).map(|(index, stride)| index.wrapping_mul(*stride));
        let element = steps.fold(self.offset, i64::wrapping_add);
        Ok(self.base.wrapping_add_signed(element.wrapping_mul(bytes as i64)))
    }
}

/// A run-time value. Cloning one is cheap.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Datum {
    /// An integer, a float or a pointer.
    Scalar(Scalar),
    /// The elements of a tensor or vector, in row-major order.
    Shaped(Arc<[Scalar]>),
    /// The shape and the elements of a tensor whose type has a dynamic size.
    Dynamic(Arc<(Vec<i64>, Arc<[Scalar]>)>),
    /// A value of any other type, such as a [`MemRef`], as its dialect chooses to hold it.
    Other(Arc<dyn Any + Send + Sync>),
}

impl Datum {
    /// Wraps a value of a type that is neither scalar nor shaped.
    pub fn other(value: impl Any + Send + Sync) -> Self {
        Self::Other(Arc::new(value))
    }

    /// What [`other`](Self::other) wrapped, if it is a `T`.
    pub fn as_other<T: Any>(&self) -> Option<&T> {
        if let Self::Other(held) = self { held.downcast_ref() } else { None }
    }

    /// The scalar, tensor or vector of type `ty` whose every element is `element`.
    pub fn splat(ty: Type, element: Scalar) -> Result<Self> {
        let count = lane_count(ty)?;
        Ok(if ty.element() == ty { element.into() } else { std::iter::repeat_n(element, count).collect() })
    }

    /// The tensor of type `ty` with this shape and these elements.
    pub fn tensor(ty: Type, shape: &[i64], lanes: Arc<[Scalar]>) -> Self {
        if ty.shape().contains(&DYNAMIC) {
            Self::Dynamic(Arc::new((shape.to_vec(), lanes)))
        } else {
            Self::Shaped(lanes)
        }
    }

    /// Its sizes, if its type is `ty`.
    pub fn shape(&self, ty: Type) -> &[i64] {
        if let Self::Dynamic(tensor) = self { &tensor.0 } else { ty.shape() }
    }

    /// The value of a number or a `dense` attribute.
    pub fn from_attr(attr: &Attr) -> Result<Self> {
        match (attr, attr.ty().zip(attr.as_bits())) {
            (_, Some((ty, bits))) => Self::splat(ty, bits.into()),
            (Attr::Dense(ty, elements), _) if ty.is_computable() => {
                Ok(elements.iter().map(|&bits| bits.into()).collect())
            }
            _ => bail!("the constant {attr} cannot be run"),
        }
    }

    /// The constant of type `ty` with this value, unless some of it is poison.
    pub fn to_attr(&self, ty: Type) -> Option<Attr> {
        match self {
            Self::Scalar(scalar) => Some(Attr::bits(ty, scalar.bits()?)),
            Self::Shaped(lanes) => Some(Attr::dense(ty, &lanes.iter().map(|x| x.bits()).collect::<Option<Vec<_>>>()?)),
            Self::Dynamic(_) | Self::Other(_) => None,
        }
    }

    /// The elements. A scalar has one, and a value that is neither scalar nor shaped has none.
    #[inline]
    pub fn lanes(&self) -> &[Scalar] {
        match self {
            Self::Scalar(scalar) => std::slice::from_ref(scalar),
            Self::Shaped(lanes) => lanes,
            Self::Dynamic(tensor) => &tensor.1,
            Self::Other(_) => &[],
        }
    }

    /// The element at a row-major position. A scalar stands for a splat.
    #[inline]
    pub fn lane(&self, position: usize) -> Scalar {
        match self {
            Self::Scalar(scalar) => *scalar,
            Self::Shaped(lanes) => lanes[position],
            Self::Dynamic(tensor) => tensor.1[position],
            Self::Other(_) => Scalar::POISON,
        }
    }
}

/// The number of elements of a type that the interpreter can hold as scalars.
pub(super) fn lane_count(ty: Type) -> Result<usize> {
    match ty.element_count() {
        _ if !ty.is_computable() || ty.element().width().is_none_or(|width| width > 64) || ty.is_memref() => {
            bail!("values of type {ty} cannot be run")
        }
        Some(count) if count <= TILE_ELEMENTS => Ok(count),
        _ => bail!("{ty} is over the tile size limit: a static shape of at most {TILE_ELEMENTS} elements"),
    }
}

impl From<Scalar> for Datum {
    #[inline]
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl From<u64> for Datum {
    #[inline]
    fn from(bits: u64) -> Self {
        Self::Scalar(bits.into())
    }
}

impl From<MemRef> for Datum {
    fn from(memref: MemRef) -> Self {
        Self::other(memref)
    }
}

impl FromIterator<Scalar> for Datum {
    fn from_iter<I: IntoIterator<Item = Scalar>>(lanes: I) -> Self {
        Self::Shaped(lanes.into_iter().collect())
    }
}
