//! PTX's types, state spaces and targets.

use std::fmt;

macro_rules! types {
    ($($variant:ident $name:literal $bits:literal,)*) => {
        /// A type of PTX, as in `.u32`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Type {
            $(#[doc = concat!("`.", $name, "`")] $variant,)*
        }

        impl Type {
            pub(crate) fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// Its name, without the dot.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Its width.
            pub fn bits(self) -> u32 {
                match self {
                    $(Self::$variant => $bits,)*
                }
            }
        }
    };
}

types! {
    Pred "pred" 1,
    B8 "b8" 8, B16 "b16" 16, B32 "b32" 32, B64 "b64" 64, B128 "b128" 128,
    U8 "u8" 8, U16 "u16" 16, U32 "u32" 32, U64 "u64" 64, U16x2 "u16x2" 32,
    S8 "s8" 8, S16 "s16" 16, S32 "s32" 32, S64 "s64" 64, S16x2 "s16x2" 32,
    F16 "f16" 16, F16x2 "f16x2" 32, BF16 "bf16" 16, BF16x2 "bf16x2" 32, TF32 "tf32" 32, F32 "f32" 32, F64 "f64" 64,
    E4M3 "e4m3" 8, E4M3x2 "e4m3x2" 16, E5M2 "e5m2" 8, E5M2x2 "e5m2x2" 16,
}

impl Type {
    /// Whether it is a floating-point type, packed or not.
    pub fn is_float(self) -> bool {
        use Type::*;
        matches!(self.element(), F16 | BF16 | TF32 | F32 | F64 | E4M3 | E5M2)
    }

    /// Whether it is a signed integer type, packed or not.
    pub fn is_signed(self) -> bool {
        matches!(self.element(), Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    pub(crate) fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// The type of each half of a packed type, and any other type itself.
    pub(crate) fn element(self) -> Self {
        match self {
            Self::U16x2 => Self::U16,
            Self::S16x2 => Self::S16,
            Self::F16x2 => Self::F16,
            Self::BF16x2 => Self::BF16,
            Self::E4M3x2 => Self::E4M3,
            Self::E5M2x2 => Self::E5M2,
            other => other,
        }
    }

    pub(crate) fn is_packed(self) -> bool {
        self.element() != self
    }

    /// The low bits of `value` as this type, extended to 64 bits by its signedness.
    #[inline]
    pub(crate) fn extend(self, value: u64) -> u64 {
        let spare = 64u32.saturating_sub(self.bits());
        if self.is_signed() { ((value << spare) as i64 >> spare) as u64 } else { value << spare >> spare }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ".{}", self.name())
    }
}

/// Where a variable lives, or where an access goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Register,
    Generic,
    Global,
    Constant,
    Parameter,
    Shared,
    Local,
}

/// The `.target` of a module: `sm_90a` is version 90, and specific.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub version: u32,
    pub specific: bool,
}

impl Target {
    /// The most shared memory that one block can have.
    pub fn shared_bytes(self) -> u64 {
        1024 * match self.version {
            90.. => 227,
            80 | 87 => 163,
            86 | 89 => 99,
            70 | 72 => 96,
            75 => 64,
            _ => 48,
        }
    }

    /// The multiprocessors of an H100, or else of an A100.
    pub fn multiprocessors(self) -> u32 {
        if self.version >= 90 { 132 } else { 108 }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sm_{}{}", self.version, if self.specific { "a" } else { "" })
    }
}
