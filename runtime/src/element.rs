//! Rust's numbers as a kernel's arguments and results.

use half::{bf16, f16};
use zerocopy::{FromBytes, IntoBytes};

use crate::{Argument, Buffer, DType, Result, Scalar, error};

const ALIGNED: &str = "a buffer is aligned, and holds whole elements";

/// A Rust type that is one of the [`DType`]s: an integer of 8 to 64 bits, `f32`, `f64`, or the `half` crate's `f16` or
/// `bf16`. An `index` is an `i64`, and an array of `i1` is read as `u8`.
pub trait Element: sealed::Sealed {
    /// The type that it stands for.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed: Copy + zerocopy::FromBytes + zerocopy::IntoBytes + zerocopy::Immutable {}
}

macro_rules! elements {
    ($($rust:ty: $dtype:ident)*) => {$(
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}
elements!(i8: I8 i16: I16 i32: I32 i64: I64 u8: U8 u16: U16 u32: U32 u64: U64 f16: F16 bf16: BF16 f32: F32 f64: F64);

/// Checks that data of the type `held` can be seen as `T`. The IR's integers have no sign, so either will do.
fn check<T: Element>(held: DType) -> Result<()> {
    let is_same = held.accepts(T::DTYPE) || (held, T::DTYPE) == (DType::Bool, DType::U8);
    if is_same { Ok(()) } else { Err(error!("data of type {held} cannot be read as {}", T::DTYPE)) }
}

impl Buffer {
    /// An array with a copy of `elements`, in row-major order.
    pub fn from_slice<T: Element>(shape: &[usize], elements: &[T]) -> Result<Self> {
        if crate::buffer::byte_count(T::DTYPE, shape) != Some(size_of_val(elements)) {
            return Err(error!("{} elements do not make an array of shape {shape:?}", elements.len()));
        }
        Self::from_bytes(T::DTYPE, shape, elements.as_bytes())
    }

    /// Its elements, if they are of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        check::<T>(self.dtype()).map(|()| <[T]>::ref_from_bytes(self.bytes()).expect(ALIGNED))
    }

    /// Its elements to change, if they are of type `T`.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        check::<T>(self.dtype()).map(|()| <[T]>::mut_from_bytes(self.bytes_mut()).expect(ALIGNED))
    }
}

impl Scalar {
    /// The number, if it is of type `T`.
    pub fn get<T: Element>(self) -> Result<T> {
        check::<T>(self.dtype())
            .map(|()| T::read_from_prefix(self.bits().as_bytes()).expect("an element fits in 64 bits").0)
    }
}

impl Argument {
    /// The elements of the buffer, if it is one and they are of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.as_buffer().ok_or_else(no_buffer)?.as_slice()
    }

    /// The elements of the buffer to change, if it is one and they are of type `T`.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        if let Self::Buffer(buffer) = self { buffer.as_mut_slice() } else { Err(no_buffer()) }
    }
}

fn no_buffer() -> crate::Error {
    error!("the argument is a number, not a buffer")
}

impl<T: Element> From<T> for Scalar {
    fn from(number: T) -> Self {
        let mut bits = [0; 8];
        bits[..size_of::<T>()].copy_from_slice(number.as_bytes());
        Self::from_bits(T::DTYPE, u64::from_le_bytes(bits))
    }
}

impl From<bool> for Scalar {
    fn from(truth: bool) -> Self {
        Self::from_bits(DType::Bool, truth.into())
    }
}

impl<T: Into<Scalar>> From<T> for Argument {
    fn from(number: T) -> Self {
        Self::Scalar(number.into())
    }
}

impl From<Buffer> for Argument {
    fn from(buffer: Buffer) -> Self {
        Self::Buffer(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_types_and_values() {
        for (scalar, dtype, text) in [
            (Scalar::from(-3i8), DType::I8, "-3"),
            (Scalar::from(u64::MAX), DType::U64, "18446744073709551615"),
            (Scalar::from(bf16::from_f32(0.5)), DType::BF16, "0.5"),
            (Scalar::from(1e-5f32), DType::F32, "1e-5"),
            (Scalar::from(true), DType::Bool, "true"),
        ] {
            assert_eq!(Ok(scalar), Scalar::parse(dtype, text));
        }
        assert_eq!(Scalar::parse(DType::Index, "-2").unwrap().get(), Ok(-2i64));
        assert_eq!(Scalar::from(-1i16).get(), Ok(u16::MAX));
        assert_eq!(Scalar::from(1f32).get::<i32>().unwrap_err().0, "data of type f32 cannot be read as i32");
    }

    #[test]
    fn a_buffer_is_seen_only_as_what_it_holds() {
        let mut argument = Argument::from(Buffer::from_slice(&[2, 2], &[1f64, 2.0, 3.0, 4.0]).unwrap());
        argument.as_mut_slice::<f64>().unwrap()[3] = -4.0;
        assert_eq!(argument.as_slice::<f64>(), Ok(&[1.0, 2.0, 3.0, -4.0][..]));
        assert!(argument.as_slice::<f32>().is_err() && argument.as_mut_slice::<i64>().is_err());
        assert!(Argument::from(1f64).as_slice::<f64>().is_err());
        assert_eq!(Buffer::from_slice::<u16>(&[0, 3], &[]).unwrap().as_slice::<u16>(), Ok(&[][..]));
        assert_eq!(Buffer::zeros(DType::Bool, &[1]).unwrap().as_slice::<u8>(), Ok(&[0][..]));
        let error = Buffer::from_slice(&[2, 2], &[1u8, 2, 3]).unwrap_err();
        assert_eq!(error.0, "3 elements do not make an array of shape [2, 2]");
    }
}
