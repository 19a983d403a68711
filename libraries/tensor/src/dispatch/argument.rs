//! The arguments and results of ops, for code that handles any op.

use crate::error::error;
use crate::{Csr, DType, Device, Result, Tensor};

/// An argument or a result of an op.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are named after what they hold")]
#[allow(clippy::large_enum_variant, reason = "a call has few, and a box would be in the way of every match")]
pub enum Argument {
    None,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    DType(DType),
    Device(Device),
    Tensor(Tensor),
    Csr(Csr),
    List(Vec<Argument>),
}

impl Argument {
    /// Each tensor in it, in order.
    pub(super) fn tensors(&self) -> Vec<&Tensor> {
        match self {
            Self::Tensor(tensor) => vec![tensor],
            Self::Csr(matrix) => vec![matrix.values()],
            Self::List(items) => items.iter().flat_map(Self::tensors).collect(),
            _ => Vec::new(),
        }
    }

    /// The same, with the next of `others` in place of each tensor.
    pub(super) fn with_tensors(&self, others: &mut impl Iterator<Item = Tensor>) -> Self {
        let mut next = || others.next().expect("there is one for each");
        match self {
            Self::Tensor(_) => Self::Tensor(next()),
            Self::Csr(matrix) => Self::Csr(matrix.with_values(next())),
            Self::List(items) => Self::List(items.iter().map(|item| item.with_tensors(others)).collect()),
            other => other.clone(),
        }
    }

    fn refuse(&self, wanted: &str) -> crate::Error {
        let given = match self {
            Self::None => "nothing",
            Self::Bool(_) => "a bool",
            Self::Integer(..0) => "a negative integer",
            Self::Integer(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Text(_) => "a string",
            Self::DType(_) => "a dtype",
            Self::Device(_) => "a device",
            Self::Tensor(_) => "a tensor",
            Self::Csr(_) => "a sparse matrix",
            Self::List(_) => "a list",
        };
        match self {
            Self::Integer(..0) if wanted == SIZE => error!(Value, "must be {wanted}, not {given}"),
            _ => error!(Type, "must be {wanted}, not {given}"),
        }
    }
}

const SIZE: &str = "an integer that is not negative";

/// A type that an [`Argument`] can hold.
pub(crate) trait Packed: Sized {
    fn pack(&self) -> Argument;
    fn unpack(argument: &Argument) -> Result<Self>;
}

macro_rules! packed {
    ($($ty:ty, $wanted:expr, |$own:ident| $pack:expr, { $($pattern:pat $(if $guard:expr)? => $value:expr),+ };)*) => {$(
        impl Packed for $ty {
            fn pack(&self) -> Argument {
                let $own = self;
                $pack
            }

            fn unpack(argument: &Argument) -> Result<Self> {
                match argument {
                    $($pattern $(if $guard)? => Ok($value),)+
                    other => Err(other.refuse($wanted)),
                }
            }
        }
    )*};
}

packed! {
    bool, "a bool", |own| Argument::Bool(*own), { &Argument::Bool(value) => value };
    i64, "an integer", |own| Argument::Integer(*own), { &Argument::Integer(value) => value };
    isize, "an integer", |own| Argument::Integer(*own as i64), { &Argument::Integer(value) => value as isize };
    usize, SIZE, |own| Argument::Integer(*own as i64), { &Argument::Integer(value @ 0..) => value as usize };
    f64, "a number", |own| Argument::Float(*own), {
        &Argument::Float(value) => value, &Argument::Integer(value) => value as f64
    };
    String, "a string", |own| Argument::Text(own.clone()), { Argument::Text(text) => text.clone() };
    DType, "a dtype", |own| Argument::DType(*own), { &Argument::DType(dtype) => dtype };
    Device, "a device", |own| Argument::Device(*own), {
        &Argument::Device(device) => device, Argument::Text(name) => name.parse()?, Argument::None => Device::Cpu
    };
    Csr, "a sparse matrix", |own| Argument::Csr(own.clone()), { Argument::Csr(matrix) => matrix.clone() };
    Tensor, "a tensor or a number", |own| pack_tensor(own), {
        Argument::Tensor(tensor) => tensor.clone(),
        &Argument::Bool(value) => Tensor::number(value),
        &Argument::Integer(value) => Tensor::number(value),
        &Argument::Float(value) => Tensor::number(value)
    };
}

fn pack_tensor(tensor: &Tensor) -> Argument {
    match tensor.view.as_constant().filter(|_| tensor.is_number()) {
        Some(number) if number.dtype() == DType::Bool => Argument::Bool(number.bits() == 1),
        Some(number) if number.dtype().is_float() => Argument::Float(crate::types::real(number)),
        Some(number) if number.dtype() != DType::U64 => Argument::Integer(crate::types::integer(number) as i64),
        _ => Argument::Tensor(tensor.clone()),
    }
}

impl<T: Packed> Packed for Option<T> {
    fn pack(&self) -> Argument {
        self.as_ref().map_or(Argument::None, T::pack)
    }

    fn unpack(argument: &Argument) -> Result<Self> {
        if let Argument::None = argument { Ok(None) } else { T::unpack(argument).map(Some) }
    }
}

/// One item may stand for a list of one.
impl<T: Packed> Packed for Vec<T> {
    fn pack(&self) -> Argument {
        Argument::List(self.iter().map(T::pack).collect())
    }

    fn unpack(argument: &Argument) -> Result<Self> {
        match argument {
            Argument::List(items) => items.iter().map(T::unpack).collect(),
            item => Ok(vec![T::unpack(item)?]),
        }
    }
}

impl<T: Packed, const N: usize> Packed for [T; N] {
    fn pack(&self) -> Argument {
        Argument::List(self.iter().map(T::pack).collect())
    }

    fn unpack(argument: &Argument) -> Result<Self> {
        Vec::unpack(argument)?.try_into().map_err(|_| argument.refuse(&format!("a list of {N}")))
    }
}

/// The type of a parameter of an op, which may borrow from what is unpacked.
pub(crate) trait Parameter<'a>: Copy {
    type Owned: Packed + 'a;
    fn lend(owned: &'a Self::Owned) -> Self;
    fn own(self) -> Self::Owned;
}

macro_rules! parameters {
    (copied: $($copied:ty),*; borrowed: $($borrowed:ty),*) => {
        $(impl<'a> Parameter<'a> for $copied {
            type Owned = Self;

            fn lend(owned: &Self) -> Self {
                *owned
            }

            fn own(self) -> Self {
                self
            }
        })*
        $(impl<'a> Parameter<'a> for &'a $borrowed {
            type Owned = <$borrowed as ToOwned>::Owned;

            fn lend(owned: &'a Self::Owned) -> Self {
                owned
            }

            fn own(self) -> Self::Owned {
                self.to_owned()
            }
        })*
    };
}
parameters!(copied: bool, i64, isize, usize, f64, DType, Device; borrowed: Tensor, Csr, str);

impl<'a, T: Packed + Clone> Parameter<'a> for &'a [T] {
    type Owned = Vec<T>;

    fn lend(owned: &'a Vec<T>) -> Self {
        owned
    }

    fn own(self) -> Vec<T> {
        self.to_vec()
    }
}

impl<'a, T: Parameter<'a>> Parameter<'a> for Option<T> {
    type Owned = Option<T::Owned>;

    fn lend(owned: &'a Self::Owned) -> Self {
        owned.as_ref().map(T::lend)
    }

    fn own(self) -> Self::Owned {
        self.map(T::own)
    }
}
