//! What a kernel takes and gives, and the checking of arguments against that, for every device.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Buffer, DType, Result, Scalar, buffer, error, npy};

/// The type of one parameter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Parameter {
    /// A number.
    Scalar(DType),
    /// The address of a buffer of any shape.
    Pointer(DType),
    /// A buffer with its shape, in which `None` is a dynamic size.
    MemRef(DType, Vec<Option<usize>>),
}

/// What is passed for one parameter.
#[derive(Debug, PartialEq)]
pub enum Argument {
    /// For a [`Parameter::Scalar`].
    Scalar(Scalar),
    /// For a [`Parameter::Pointer`] or a [`Parameter::MemRef`]. The kernel changes it in place.
    Buffer(Buffer),
}

impl Argument {
    /// The buffer, if it is one.
    pub fn as_buffer(&self) -> Option<&Buffer> {
        match self {
            Self::Buffer(buffer) => Some(buffer),
            Self::Scalar(_) => None,
        }
    }
}

/// A kernel as its caller sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Signature {
    /// The name by which messages call it.
    pub name: String,
    /// What the caller passes; those that a launcher adds for the grid are not among them.
    pub parameters: Vec<Parameter>,
    /// The numbers that it returns.
    pub results: Vec<DType>,
    /// What each integer or address must be a multiple of, since the code relies on its `tile.divisibility` or on a
    /// `memref.assume_alignment`. Those past the end may be anything.
    pub divisors: Vec<u64>,
}

impl Signature {
    /// A signature that promises nothing of its arguments but their types.
    pub fn new(name: &str, parameters: Vec<Parameter>, results: Vec<DType>) -> Self {
        Self { name: name.into(), parameters, results, divisors: Vec::new() }
    }

    /// Reads and checks command-line words: a number for each scalar, and a `.npy` file for each buffer.
    pub fn parse_arguments(&self, words: &[impl AsRef<OsStr>]) -> Result<Vec<Argument>> {
        check_count(self, self.parameters.len(), words.len())?;
        let parse = |(position, (parameter, word)): (usize, (&Parameter, &OsStr))| {
            parameter.parse(word).map_err(|cause| self.blame(position, &cause))
        };
        let words = words.iter().map(AsRef::as_ref);
        let arguments: Vec<_> = self.parameters.iter().zip(words).enumerate().map(parse).collect::<Result<_>>()?;
        self.check_divisors(&arguments).map(|()| arguments)
    }

    /// Checks the number, types and shapes of `arguments`, and that each is a multiple of its divisor.
    pub fn check(&self, arguments: &[Argument]) -> Result<()> {
        check_count(self, self.parameters.len(), arguments.len())?;
        self.parameters.iter().zip(arguments).enumerate().try_for_each(|(position, (parameter, argument))| {
            parameter.check(argument).map_err(|cause| self.blame(position, &cause))
        })?;
        self.check_divisors(arguments)
    }

    fn check_divisors(&self, arguments: &[Argument]) -> Result<()> {
        for (position, (argument, &divisor)) in arguments.iter().zip(&self.divisors).enumerate() {
            let (value, what) = match argument {
                Argument::Scalar(number) if number.dtype().is_float() => continue,
                Argument::Scalar(number) => (number.signed(), "is"),
                Argument::Buffer(_) => (buffer::ALIGNMENT as i64, "is only aligned to"),
            };
            if !value.unsigned_abs().is_multiple_of(divisor.max(1)) {
                let promise = format!("its `tile.divisibility` promises a multiple of {divisor}");
                return Err(error!("argument {position} of `{}` {what} {value}, but {promise}", self.name));
            }
        }
        Ok(())
    }

    pub(crate) fn blame(&self, position: usize, cause: &crate::Error) -> crate::Error {
        error!("argument {position} of `{}` ({}): {cause}", self.name, self.parameters[position])
    }
}

pub(crate) fn check_count(kernel: &dyn fmt::Display, wanted: usize, given: usize) -> Result<()> {
    if given == wanted {
        return Ok(());
    }
    let (plural, verb) = (if wanted == 1 { "" } else { "s" }, if given == 1 { "was" } else { "were" });
    Err(error!("`{kernel}` takes {wanted} argument{plural}, but {given} {verb} given"))
}

impl Parameter {
    /// The type of the number, or of the buffer's elements.
    pub fn dtype(&self) -> DType {
        let (Self::Scalar(dtype) | Self::Pointer(dtype) | Self::MemRef(dtype, _)) = *self;
        dtype
    }

    /// Whether it takes a buffer, and not a number.
    pub fn is_buffer(&self) -> bool {
        !matches!(self, Self::Scalar(_))
    }

    fn parse(&self, word: &OsStr) -> Result<Argument> {
        let (text, path) = (word.to_string_lossy(), Path::new(word));
        if let Self::Scalar(dtype) = self {
            return Scalar::parse(*dtype, &text).map(Argument::Scalar);
        }
        if text.parse::<f64>().is_ok() && !path.exists() {
            return Err(error!("expected a `.npy` file, but got the number {text}"));
        }
        let argument = Argument::Buffer(npy::read(path)?);
        self.check(&argument).map_err(|cause| error!("{cause} in `{text}`"))?;
        Ok(argument)
    }

    /// Whether a memref of the shape `wanted` takes one of the shape `given`.
    pub(crate) fn fits(wanted: &[Option<usize>], given: &[usize]) -> bool {
        let fits = |(wanted, given): (&Option<usize>, &usize)| wanted.is_none_or(|size| size == *given);
        wanted.len() == given.len() && wanted.iter().zip(given).all(fits)
    }

    fn check(&self, argument: &Argument) -> Result<()> {
        let wanted = self.dtype();
        let given = match (self, argument) {
            (Self::Scalar(_), Argument::Scalar(scalar)) => scalar.dtype(),
            (Self::Scalar(_), Argument::Buffer(_)) => return Err(error!("expected a number, but got a buffer")),
            (_, Argument::Scalar(_)) => return Err(error!("expected a buffer, but got a number")),
            (_, Argument::Buffer(buffer)) => buffer.dtype(),
        };
        if !wanted.accepts(given) {
            return Err(error!("expected the element type {wanted}, but got {given}"));
        }
        if let (Self::MemRef(_, wanted), Argument::Buffer(buffer)) = (self, argument) {
            let given = buffer.shape();
            if !Self::fits(wanted, given) {
                let wanted: Vec<_> = wanted.iter().map(|&size| show_size(size)).collect();
                return Err(error!("expected the shape [{}], but got {given:?}", wanted.join(", ")));
            }
        }
        Ok(())
    }
}

fn show_size(size: Option<usize>) -> String {
    size.map_or("?".into(), |size| size.to_string())
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(dtype) => write!(f, "{dtype}"),
            Self::Pointer(dtype) => write!(f, "ptr<{dtype}>"),
            Self::MemRef(dtype, shape) => {
                write!(f, "memref<{}{dtype}>", shape.iter().map(|&size| show_size(size) + "x").collect::<String>())
            }
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(Parameter::to_string).collect();
        write!(f, "{}({})", self.name, parameters.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(parameter: Parameter, dtype: DType, shape: &[usize]) -> Result<(), String> {
        let signature = Signature::new("f", vec![parameter], vec![]);
        signature.check(&[Argument::Buffer(Buffer::zeros(dtype, shape).unwrap())]).map_err(|error| error.0)
    }

    #[test]
    fn element_types_match_by_their_bits() {
        use DType::*;
        for (wanted, given) in [(I32, U32), (I8, Bool), (Bool, Bool), (Index, I64), (BF16, U16)] {
            assert_eq!(check(Parameter::Pointer(wanted), given, &[2]), Ok(()));
        }
        for (wanted, given) in [(I32, I64), (I32, F32), (Bool, U8), (F32, F64), (BF16, F16)] {
            let message =
                format!("argument 0 of `f` (ptr<{wanted}>): expected the element type {wanted}, but got {given}");
            assert_eq!(check(Parameter::Pointer(wanted), given, &[2]), Err(message));
        }
    }

    #[test]
    fn only_static_sizes_must_match() {
        let matrix = || Parameter::MemRef(DType::F32, vec![None, Some(3)]);
        assert_eq!(check(matrix(), DType::F32, &[7, 3]), Ok(()));
        assert!(check(matrix(), DType::F32, &[3]).is_err());
        let message = "argument 0 of `f` (memref<?x3xf32>): expected the shape [?, 3], but got [3, 7]";
        assert_eq!(check(matrix(), DType::F32, &[3, 7]), Err(message.into()));
    }

    #[test]
    fn wrong_words_are_explained() {
        let signature = Signature::new("f", vec![Parameter::Pointer(DType::F32)], vec![]);
        let message = |words: &[&str]| signature.parse_arguments(words).unwrap_err().0;
        assert_eq!(message(&[]), "`f(ptr<f32>)` takes 1 argument, but 0 were given");
        assert!(message(&["-3"]).ends_with("expected a `.npy` file, but got the number -3"));
        assert!(message(&["absent.npy"]).contains("cannot read `absent.npy`"));
    }
}
