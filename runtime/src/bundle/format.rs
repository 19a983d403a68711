//! A bundle's bytes. Numbers are little-endian.
//!
//! ```text
//! | magic | version | size of the file | size of the manifest | manifest | a section for each code | CRC-32 |
//!     12       4              8                    8               JSON         object or PTX           4
//! ```
//!
//! The version also stands for what an object may expect of the runtime: the slots of [`cpu`](crate::cpu), the
//! relocations that the loader applies, and the closed list of symbols that it supplies.

use serde::{Deserialize, Serialize};

use super::Code;
use crate::{Error, Result, error};

pub(super) const VERSION: u32 = 1;

/// As in PNG, a transfer in text mode cannot leave it as it is: it has a byte above 127, and both kinds of line end.
const MAGIC: &[u8; 12] = b"\x89TEGULA\r\n\x1a\n\0";

/// The bytes that are enough for [`is_recognised`], even if they have become UTF-16.
pub(super) const RECOGNISED_BY: usize = 32;

const HEADER_BYTES: usize = MAGIC.len() + 4 + 8 + 8;
const CHECKSUM_BYTES: usize = 4;

/// What the manifest says of one section.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section<C> {
    bytes: usize,
    code: C,
}

/// Whether `bytes` start with the magic, with what a transfer as text leaves of it, or are what a cut leaves of it.
pub(super) fn is_recognised(bytes: &[u8]) -> bool {
    let lasting = |bytes: &[u8]| -> Vec<u8> {
        bytes.iter().take(RECOGNISED_BY).copied().filter(|&byte| byte.is_ascii_uppercase() || byte == 0x1a).collect()
    };
    lasting(bytes).starts_with(&lasting(MAGIC)) || !bytes.is_empty() && MAGIC.starts_with(bytes)
}

pub(super) fn encode(codes: &[Code]) -> Vec<u8> {
    let line = |code: &Code| {
        serde_json::to_string(&Section { bytes: code.bytes().len(), code }).expect("JSON can hold a manifest")
    };
    let manifest = format!("\n[\n{}\n]\n", codes.iter().map(line).collect::<Vec<_>>().join(",\n"));
    assemble(&manifest, &codes.iter().map(Code::bytes).collect::<Vec<_>>())
}

fn assemble(manifest: &str, sections: &[&[u8]]) -> Vec<u8> {
    let code_bytes: usize = sections.iter().map(|section| section.len()).sum();
    let size = HEADER_BYTES + manifest.len() + code_bytes + CHECKSUM_BYTES;
    let mut bytes = Vec::with_capacity(size);
    bytes.extend(MAGIC);
    bytes.extend(VERSION.to_le_bytes());
    bytes.extend((size as u64).to_le_bytes());
    bytes.extend((manifest.len() as u64).to_le_bytes());
    bytes.extend(manifest.as_bytes());
    sections.iter().for_each(|section| bytes.extend_from_slice(section));
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub(super) fn decode(bytes: &[u8]) -> Result<Vec<Code>> {
    let (manifest, mut rest) = open(bytes)?;
    let sections: Vec<Section<Code>> =
        serde_json::from_slice(manifest).map_err(|cause| error!("the bundle's manifest is invalid: {cause}"))?;
    let fill = |Section { bytes, mut code }| {
        let section = rest.split_off(..bytes).ok_or_else(|| damaged("a section runs past its end"))?;
        match &mut code {
            Code::Cpu(code) => code.object = section.to_vec(),
            Code::Gpu(code) => code.ptx = str::from_utf8(section).map_err(|_| damaged("its PTX is not text"))?.into(),
        }
        Ok(code)
    };
    let codes = sections.into_iter().map(fill).collect::<Result<_>>()?;
    if rest.is_empty() { Ok(codes) } else { Err(damaged("it has more sections than its manifest lists")) }
}

/// Checks the header and the checksum, and gives the manifest and the sections.
fn open(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    let cut = || error!("the bundle is cut short: it ends within its header");
    let rest = match bytes.strip_prefix(MAGIC) {
        Some(rest) => rest,
        None if bytes.is_empty() => return Err(error!("it is empty, and so not a bundle")),
        None if MAGIC.starts_with(bytes) => return Err(cut()),
        None if is_recognised(bytes) => {
            return Err(damaged("it has been changed as text is in transfer; copy it again as binary data"));
        }
        None => return Err(error!("it is not a bundle")),
    };
    let (version, rest) = rest.split_first_chunk().ok_or_else(cut)?;
    check_version(u32::from_le_bytes(*version))?;
    let (size, rest) = rest.split_first_chunk().ok_or_else(cut)?;
    let (manifest_bytes, rest) = rest.split_first_chunk().ok_or_else(cut)?;
    check_size(bytes.len() as u64, u64::from_le_bytes(*size))?;
    let (rest, checksum) = rest.split_last_chunk().ok_or_else(|| damaged("it has no checksum"))?;
    if crc32fast::hash(&bytes[..bytes.len() - CHECKSUM_BYTES]) != u32::from_le_bytes(*checksum) {
        return Err(damaged("its checksum is wrong"));
    }
    let manifest_bytes = usize::try_from(u64::from_le_bytes(*manifest_bytes)).unwrap_or(usize::MAX);
    rest.split_at_checked(manifest_bytes).ok_or_else(|| damaged("its manifest runs past its end"))
}

fn check_version(version: u32) -> Result<()> {
    match version {
        0 => Err(damaged("its version is 0")),
        VERSION => Ok(()),
        _ => Err(error!(
            "the bundle is of version {version}, but this Tegula reads version {VERSION}; \
             use a later Tegula, or compile the bundle again"
        )),
    }
}

fn check_size(size: u64, declared: u64) -> Result<()> {
    match size.cmp(&declared) {
        std::cmp::Ordering::Less => Err(error!("the bundle is cut short: it has {size} of its {declared} bytes")),
        std::cmp::Ordering::Equal => Ok(()),
        std::cmp::Ordering::Greater => Err(damaged(&format!("it has {size} bytes, but should have {declared}"))),
    }
}

fn damaged(cause: &str) -> Error {
    error!("the bundle is damaged: {cause}")
}
