//! The launch record: all that the host must know to launch a kernel.
//!
//! Tegula's PTX starts with a comment for each kernel that holds its record, on one line:
//!
//! ```text
//! // tegula.kernel {"version":1,"name":"scale","parameters":[{"pointer":"f32"},{"scalar":"i32"}],
//!                   "divisors":[16,1],"block":[128,1,1],"shared_bytes":0,"tensor_maps":[]}
//! ```
//!
//! For another compiler's kernel, the record is what its `.entry` declares.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::error::{ensure, failure};
use super::{Error, Parameter, Place, Recipe, Remark, Result, TensorMap, Value, header};
use crate::Argument;
use crate::signature::check_count;

const MARKER: &str = "// tegula.kernel ";
const VERSION: u32 = 1;

/// What a kernel takes and needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Record {
    version: u32,
    /// The name of its `.entry`.
    pub name: String,
    /// What the caller passes. The tensor maps that follow these are not among them.
    pub parameters: Vec<Parameter>,
    /// What each argument must be a multiple of, since the code relies on it. Those past the end may be anything.
    pub divisors: Vec<u64>,
    /// The threads that a block must have, if that is fixed.
    pub block: Option<[u32; 3]>,
    /// The bytes of dynamic shared memory.
    pub shared_bytes: u32,
    /// The tensor maps that a launch builds, and passes after the arguments.
    pub tensor_maps: Vec<Recipe>,
}

impl Record {
    /// The record of a kernel that needs nothing but its arguments.
    pub fn new(name: &str, parameters: Vec<Parameter>) -> Self {
        let (divisors, block, shared_bytes, tensor_maps) = Default::default();
        Self { version: VERSION, name: name.into(), parameters, divisors, block, shared_bytes, tensor_maps }
    }

    /// The line of PTX that holds it.
    pub fn comment(&self) -> String {
        format!("{MARKER}{}\n", serde_json::to_string(self).expect("a record has no map that JSON cannot hold"))
    }

    /// Reads command-line words: a number for each scalar, and a `.npy` file or 0 for each pointer.
    /// That 0 is given back as a number, and is to be passed as a [`Value::Address`].
    pub fn parse_arguments(&self, words: &[impl AsRef<OsStr>]) -> Result<Vec<Argument>> {
        check_count(self, self.parameters.len(), words.len()).map_err(|error| {
            match self.parameters.get(words.len()..) {
                Some([Parameter::Pointer(None) | Parameter::Wide, Parameter::Pointer(None) | Parameter::Wide]) => {
                    Error::from(error).with_help(
                        "if this is Triton's PTX, it takes two scratch pointers last; give 0 for one that is unused",
                    )
                }
                _ => error.into(),
            }
        })?;
        let parse = |(position, (parameter, word)): (usize, (&Parameter, &OsStr))| {
            parameter.parse(word).map_err(|error| self.blame(position, error))
        };
        self.parameters.iter().zip(words.iter().map(AsRef::as_ref)).enumerate().map(parse).collect()
    }

    /// Checks `arguments`, and gives the bytes of each.
    pub(super) fn pack<'a>(&self, arguments: &[Value<'a>]) -> Result<Vec<Cow<'a, [u8]>>> {
        check_count(self, self.parameters.len(), arguments.len())?;
        let pack = |position: usize| {
            let (value, divisor) = (arguments[position], self.divisors.get(position).map_or(1, |&by| by.max(1)));
            let (size, what) = match value {
                Value::Scalar(number) if !number.dtype().is_float() => (number.signed().unsigned_abs(), "the number"),
                Value::Address(address) => (address, "the address"),
                _ => (0, "it"),
            };
            ensure!(size % divisor == 0, "the kernel was compiled for a multiple of {divisor}, which {what} is not");
            self.parameters[position].pack(value)
        };
        (0..arguments.len()).map(|position| pack(position).map_err(|error| self.blame(position, error))).collect()
    }

    pub(super) fn blame(&self, position: usize, error: Error) -> Error {
        error.about(format_args!("argument {position} of `{}` ({})", self.name, self.parameters[position]))
    }

    /// The record of each kernel in `ptx`.
    pub(crate) fn read(ptx: &str, file: &str) -> Result<Vec<Self>> {
        let mut records = header::entries(ptx).map_err(|error| error.about(format_args!("`{file}`")))?;
        for (line, text) in (1..).zip(ptx.lines().flat_map(|line| line.split('\r'))) {
            let Some(json) = text.trim_start().strip_prefix(MARKER) else { continue };
            Self::parse(json).and_then(|record| record.replace(&mut records)).map_err(|error| {
                let ptx = Some(Place { file: file.into(), line, column: 1 });
                Error::new(Remark { message: format!("bad launch record: {error}"), ptx, source: None })
            })?;
        }
        Ok(records)
    }

    fn parse(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = serde_json::from_str(json).map_err(|cause| failure!("{cause}"))?;
        ensure!(version == VERSION, "its version is {version}, but this Tegula reads version {VERSION}");
        serde_json::from_str(json).map_err(|cause| failure!("{cause}"))
    }

    /// Takes the place of what its `.entry` declares. The driver reads as many bytes as that says, so they must agree.
    fn replace(self, declared: &mut [Self]) -> Result {
        let name = &self.name;
        let entry = declared.iter_mut().find(|entry| entry.name == *name);
        let entry = entry.ok_or_else(|| failure!("there is no kernel `{name}`"))?;
        let (sizes, wanted) = (self.sizes(), entry.sizes());
        ensure!(sizes == wanted, "its parameters have {sizes:?} bytes, but those of `{name}` have {wanted:?}");
        *entry = Self { block: entry.block.or(self.block), ..self };
        Ok(())
    }

    fn sizes(&self) -> Vec<usize> {
        let maps = self.tensor_maps.iter().map(|_| TensorMap::BYTES);
        self.parameters.iter().map(|parameter| parameter.size()).chain(maps).collect()
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(Parameter::to_string).collect();
        write!(f, "{}({})", self.name, parameters.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DType;

    const ENTRY: &str = ".entry scale(.param .u64 x, .param .u32 n) .reqntid 128 { ret; }";

    /// Users store this, so it must be read for ever.
    const VERSION_1: &str = concat!(
        r#"// tegula.kernel {"version":1,"name":"scale","parameters":[{"pointer":"bf16"},{"scalar":"f32"}],"#,
        r#""divisors":[16,1],"block":[128,1,1],"shared_bytes":512,"tensor_maps":[]}"#,
        "\n"
    );

    #[test]
    fn a_comment_says_more_than_the_entry() {
        let [record] = &Record::read(&format!("{VERSION_1}{ENTRY}"), "k.ptx").unwrap()[..] else { panic!() };
        assert_eq!(record.parameters, [Parameter::Pointer(Some(DType::BF16)), Parameter::Scalar(DType::F32)]);
        assert_eq!((record.shared_bytes, &*record.comment()), (512, VERSION_1));
    }

    #[test]
    fn a_record_that_does_not_fit_is_refused() {
        for (from, to, expected) in [
            (r#""version":1"#, r#""version":2,"new":0"#, "its version is 2, but this Tegula reads version 1"),
            ("scale", "other", "there is no kernel `other`"),
            ("f32", "f16", "its parameters have [8, 2] bytes, but those of `scale` have [8, 4]"),
            ("512", "-1", "invalid value"),
        ] {
            let error = Record::read(&format!("{}{ENTRY}", VERSION_1.replace(from, to)), "k.ptx").unwrap_err();
            assert!(error.to_string().starts_with(&format!("k.ptx:1:1: bad launch record: {expected}")), "{error}");
        }
    }
}
