//! What a GPU kernel takes, and how a word of the command line is read for it.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Result;
use super::error::{ensure, failure};
use crate::{Argument, Buffer, DType, Scalar, npy};

/// The type of one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Parameter {
    /// A number.
    Scalar(DType),
    /// An address, of elements whose type may be known.
    Pointer(Option<DType>),
    /// PTX's `.u64` or `.s64`, which is an integer or an address.
    Wide,
    /// So many bytes of no declared type: PTX's `.b32`, or an array, which is how a struct is passed.
    Bits(usize),
}

/// What is passed for one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// A number.
    Scalar(Scalar),
    /// An address in the device's memory, whoever owns it. Zero is null.
    Address(u64),
    /// The representation of anything else.
    Bytes(&'a [u8]),
}

impl Parameter {
    /// The bytes that it takes.
    pub fn size(self) -> usize {
        match self {
            Self::Scalar(dtype) => dtype.size(),
            Self::Pointer(_) | Self::Wide => 8,
            Self::Bits(bytes) => bytes,
        }
    }

    /// Whether a buffer is passed to it by its address, and not by its contents.
    pub fn takes_address(self) -> bool {
        matches!(self, Self::Pointer(_) | Self::Wide | Self::Bits(8))
    }

    /// The bytes that pass `value`, if it fits.
    pub(super) fn pack(self, value: Value<'_>) -> Result<Cow<'_, [u8]>> {
        let word = |bits: u64| Cow::Owned(bits.to_le_bytes()[..self.size()].to_vec());
        match (self, value) {
            (Self::Scalar(dtype), Value::Scalar(number)) if dtype.accepts(number.dtype()) => Ok(word(number.bits())),
            (Self::Wide | Self::Bits(_), Value::Scalar(number)) if number.dtype().size() == self.size() => {
                Ok(word(number.bits()))
            }
            (_, Value::Address(address)) if self.takes_address() => Ok(word(address)),
            (Self::Bits(size), Value::Bytes(bytes)) if bytes.len() == size => Ok(Cow::Borrowed(bytes)),
            (_, Value::Scalar(number)) => Err(failure!("got a number of type {}", number.dtype())),
            (_, Value::Address(_)) => Err(failure!("got an address")),
            (_, Value::Bytes(bytes)) => Err(failure!("got {} bytes", bytes.len())),
        }
    }

    /// Reads a number or a `.npy` file. A null pointer is the number zero.
    pub(super) fn parse(self, word: &OsStr) -> Result<Argument> {
        let (text, path) = (word.to_string_lossy(), Path::new(word));
        let typed = text.split_once(':').and_then(|(number, name)| Some((number, DType::from_name(name)?)));
        let is_number = text.parse::<f64>().is_ok() || typed.is_some();
        let number = match (self, typed) {
            (Self::Pointer(_), _) if text == "0" => Scalar::from_bits(DType::U64, 0),
            (Self::Pointer(_), _) if is_number && !path.exists() => {
                return Err(failure!("expected a `.npy` file, or 0 for null, but got the number {text}"));
            }
            (Self::Scalar(dtype), None) => Scalar::parse(dtype, &text)?,
            (Self::Scalar(_) | Self::Wide | Self::Bits(_), Some((number, dtype))) => Scalar::parse(dtype, number)?,
            (Self::Wide, _) if is_number => Scalar::parse(DType::I64, &text)?,
            (Self::Bits(bytes), _) if is_number => Scalar::parse(spelt_type(bytes, &text)?, &text)?,
            _ => return self.read(path),
        };
        Ok(Argument::Scalar(number))
    }

    fn read(self, path: &Path) -> Result<Argument> {
        let buffer = npy::read(path)?;
        self.check(&buffer).map_err(|error| failure!("{error} in `{}`", path.display()))?;
        Ok(Argument::Buffer(buffer))
    }

    pub(super) fn check(self, buffer: &Buffer) -> Result {
        if let Self::Pointer(Some(wanted)) = self {
            ensure!(wanted.accepts(buffer.dtype()), "expected the element type {wanted}, but got {}", buffer.dtype());
        }
        Ok(())
    }
}

/// The type of a number whose parameter has only a size: an integer if it is spelt as one, and otherwise a float.
fn spelt_type(bytes: usize, text: &str) -> Result<DType> {
    let is_whole = text.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit());
    match (bytes, is_whole) {
        (1, _) => Ok(DType::I8),
        (2, true) => Ok(DType::I16),
        (2, false) => Err(failure!("{text} could be of either 16-bit float type")
            .with_help(format!("write `{text}:f16` or `{text}:bf16`"))),
        (4, true) => Ok(DType::I32),
        (4, false) => Ok(DType::F32),
        (8, true) => Ok(DType::I64),
        (8, false) => Ok(DType::F64),
        _ => Err(failure!("expected a `.npy` file of {bytes} bytes, but got the number {text}")),
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(dtype) => write!(f, "{dtype}"),
            Self::Pointer(Some(dtype)) => write!(f, "ptr<{dtype}>"),
            Self::Pointer(None) => f.write_str("ptr"),
            Self::Wide => f.write_str("i64 or ptr"),
            Self::Bits(bytes @ (1 | 2 | 4 | 8)) => write!(f, "b{}", 8 * bytes),
            Self::Bits(bytes) => write!(f, "b8[{bytes}]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_takes_its_parameters_type_or_else_its_spelling() {
        for (parameter, word, expected) in [
            (Parameter::Scalar(DType::F32), "2", "2.0: f32"),
            (Parameter::Scalar(DType::I32), "-3", "-3: i32"),
            (Parameter::Scalar(DType::I32), "1.5", "`1.5` is not an integer"),
            (Parameter::Bits(4), "2", "2: i32"),
            (Parameter::Bits(4), "2.0", "2.0: f32"),
            (Parameter::Bits(4), "1e-05", "1e-5: f32"),
            (Parameter::Bits(4), "2:f32", "2.0: f32"),
            (Parameter::Bits(8), "-inf", "-inf: f64"),
            (Parameter::Bits(2), "0.5:bf16", "0.5: bf16"),
            (Parameter::Bits(2), "0.5", "0.5 could be of either 16-bit float type"),
            (Parameter::Bits(128), "0", "expected a `.npy` file of 128 bytes"),
            (Parameter::Wide, "-1", "-1: i64"),
            (Parameter::Wide, "absent.npy", "cannot read `absent.npy`"),
            (Parameter::Pointer(None), "0", "0: u64"),
            (Parameter::Pointer(None), "7", "expected a `.npy` file, or 0 for null"),
        ] {
            let read = match parameter.parse(word.as_ref()) {
                Ok(Argument::Scalar(number)) => format!("{number}: {}", number.dtype()),
                other => other.unwrap_err().to_string(),
            };
            assert!(read.starts_with(expected), "{word} for {parameter} gave {read}");
        }
    }
}
