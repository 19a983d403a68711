//! A model's bytes, which are those of a bundle of version 2.
//!
//! ```text
//! | header | manifest | a section for each code | padding | weight | padding | weight | CRC-32 |
//! ```
//!
//! Each weight starts at a multiple of 64, so it is used where the file was read to.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::Model;
use super::manifest::{Listing, Manifest};
use crate::bundle::format::{self, MODEL_VERSION, Section, damaged};
use crate::bundle::{Code, read_file, unreadable};
use crate::program::{ALIGNMENT, Executable, Memory};
use crate::{Buffer, DType, Result, error, write_file};

impl Model {
    /// The version of the format that holds a model.
    pub const VERSION: u32 = MODEL_VERSION;

    /// Reads the file at `path`. The weights are not copied again.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = || match fs::metadata(path).ok().filter(fs::Metadata::is_file) {
            Some(metadata) => {
                let mut buffer = Buffer::zeros(DType::U8, &[metadata.len() as usize])?;
                let read = File::open(path).and_then(|mut file| file.read_exact(buffer.bytes_mut()));
                read.map_err(|cause| error!("{cause}")).and_then(|()| Self::decode(buffer.into()))
            }
            None => Self::from_bytes(&read_file(path)?),
        };
        read().map_err(|cause| unreadable(path, &cause))
    }

    /// Reads the contents of a file, such as `include_bytes!` gives.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(Buffer::from_bytes(DType::U8, &[bytes.len()], bytes)?.into())
    }

    /// Whether `bytes` start as a model does, even one that is damaged.
    #[doc(hidden)]
    pub fn is_model(bytes: &[u8]) -> bool {
        format::version(bytes) == Some(MODEL_VERSION)
    }

    /// Writes its file at `path`, which on failure is left as it was.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        self.encode(|parts| write_file(path.as_ref(), parts))
    }

    /// The contents of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode(|parts| parts.concat())
    }

    /// Gives `write` the parts of its file, among which the weights are borrowed.
    fn encode<T>(&self, write: impl FnOnce(&[&[u8]]) -> T) -> T {
        let mut codes: Vec<&Code> = Vec::new();
        let mut programs = Vec::new();
        for (target, program) in &self.programs {
            let number = |code| {
                let known = codes.iter().position(|&own| own == code);
                codes.extend(known.is_none().then_some(code));
                known.unwrap_or(codes.len() - 1)
            };
            programs.push(Listing::of(target, program, |weight| self.position(weight), number));
        }
        let manifest = Manifest {
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            codes: codes.iter().copied().map(Section::of).collect(),
            weights: self.weights.iter().map(Memory::bytes).collect(),
            programs,
        };
        let manifest = format!("\n{}\n", serde_json::to_string(&manifest).expect("JSON can hold a manifest"));
        let mut sections: Vec<&[u8]> = codes.iter().map(|code| code.bytes()).collect();
        let mut end = format::HEADER_BYTES + manifest.len() + sections.iter().map(|code| code.len()).sum::<usize>();
        for weight in self.weights.iter().filter_map(Memory::on_host) {
            sections.extend([&[0; ALIGNMENT][..end.wrapping_neg() % ALIGNMENT], weight]);
            end = end.next_multiple_of(ALIGNMENT) + weight.len();
        }
        format::frame(MODEL_VERSION, &manifest, &sections, write)
    }

    fn decode(file: Arc<Buffer>) -> Result<Self> {
        let (manifest, mut rest) = format::open(file.bytes(), MODEL_VERSION)?;
        let Manifest { inputs, outputs, codes, weights, programs } = format::parse::<Manifest>(manifest)?;
        let codes: Vec<_> =
            codes.into_iter().map(|code| Executable::new(code.fill(&mut rest)?)).collect::<Result<_>>()?;
        let last = file.bytes().len() - format::CHECKSUM_BYTES;
        let mut end = last - rest.len();
        let weight = |bytes: usize| {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start
                .checked_add(bytes)
                .filter(|&end| end <= last)
                .ok_or_else(|| damaged("a weight runs past its end"))?;
            Ok(Memory::within(&file, start..end))
        };
        let weights: Vec<_> = weights.into_iter().map(weight).collect::<Result<_>>()?;
        format::check_end(&file.bytes()[end..last])?;
        let programs = programs.into_iter().map(|listing| listing.build(&codes, &weights)).collect::<Result<_>>();
        let model = programs
            .and_then(|programs| Self { inputs, outputs, weights, programs, resident: Mutex::default() }.checked());
        model.map_err(|cause| error!("the bundle's model is invalid: {cause}"))
    }
}
