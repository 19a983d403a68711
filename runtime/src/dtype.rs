//! The types of scalars and of buffers' elements.

use std::fmt;

use serde::de::value::{self, StrDeserializer};
use serde::{Deserialize, Serialize};

/// An element type. In a [`Signature`](crate::Signature), `I8` to `I64` are the IR's signless integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are named after their types")]
pub enum DType {
    /// `i1`, held in a byte that is 0 or 1.
    #[serde(rename = "i1")]
    Bool,
    I8,
    I16,
    I32,
    I64,
    /// The IR's `index`, which has 64 bits on every device.
    Index,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

impl DType {
    /// The type that is printed as `name`.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::deserialize(StrDeserializer::<value::Error>::new(name)).ok()
    }

    /// The bytes that one element takes.
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::Index | Self::U64 | Self::F64 => 8,
        }
    }

    /// The bits that carry its value.
    pub fn bits(self) -> u32 {
        if self == Self::Bool { 1 } else { 8 * self.size() as u32 }
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether it is one of `U8` to `U64`.
    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether a parameter of this type takes data of the type `given`.
    pub(crate) fn accepts(self, given: Self) -> bool {
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Index => {
                !given.is_float() && given.size() == self.size()
            }
            // NumPy has no bf16, so its bits often travel as `uint16`.
            Self::BF16 => matches!(given, Self::BF16 | Self::U16),
            _ => given == self,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Index => f.write_str("index"),
            Self::BF16 => f.write_str("bf16"),
            _ if self.is_float() => write!(f, "f{}", self.bits()),
            _ if self.is_unsigned() => write!(f, "u{}", self.bits()),
            _ => write!(f, "i{}", self.bits()),
        }
    }
}
