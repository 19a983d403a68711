//! A bundle's bytes. Numbers are little-endian.
//!
//! ```text
//! | magic | version | size of the file | size of the manifest | manifest | a section for each code | CRC-32 |
//!     12       4              8                    8               JSON         object or PTX           4
//! ```
//!
//! The version also stands for what an object may expect of the runtime: the slots of [`cpu`](crate::cpu), the
//! relocations that the loader applies, and the closed list of symbols that it supplies.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Code;
use crate::{Error, Result, error};

/// That of a bundle of kernels, which so stays readable by every runtime.
pub(super) const VERSION: u32 = 1;

/// That of a bundle that holds a [model](super::model).
pub(super) const MODEL_VERSION: u32 = 2;

/// As in PNG, a transfer in text mode cannot leave it as it is: it has a byte above 127, and both kinds of line end.
const MAGIC: &[u8; 12] = b"\x89TEGULA\r\n\x1a\n\0";

/// The bytes that are enough for [`is_recognised`], even if they have become UTF-16.
pub(super) const RECOGNISED_BY: usize = 32;

pub(super) const HEADER_BYTES: usize = MAGIC.len() + 4 + 8 + 8;
pub(super) const CHECKSUM_BYTES: usize = 4;

/// What the manifest says of one section.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section<C> {
    bytes: usize,
    code: C,
}

impl<'a> Section<&'a Code> {
    pub(super) fn of(code: &'a Code) -> Self {
        Self { bytes: code.bytes().len(), code }
    }
}

impl Section<Code> {
    /// Its code, with the bytes that it takes from the start of `rest`.
    pub(super) fn fill(self, rest: &mut &[u8]) -> Result<Code> {
        let Self { bytes, mut code } = self;
        let section = rest.split_off(..bytes).ok_or_else(|| damaged("a section runs past its end"))?;
        match &mut code {
            Code::Cpu(code) => code.object = section.to_vec(),
            Code::Gpu(code) => code.ptx = str::from_utf8(section).map_err(|_| damaged("its PTX is not text"))?.into(),
        }
        Ok(code)
    }
}

/// Whether `bytes` start with the magic, with what a transfer as text leaves of it, or are what a cut leaves of it.
pub(super) fn is_recognised(bytes: &[u8]) -> bool {
    let lasting = |bytes: &[u8]| -> Vec<u8> {
        bytes.iter().take(RECOGNISED_BY).copied().filter(|&byte| byte.is_ascii_uppercase() || byte == 0x1a).collect()
    };
    lasting(bytes).starts_with(&lasting(MAGIC)) || !bytes.is_empty() && MAGIC.starts_with(bytes)
}

/// The version that `bytes` say they are of.
pub(super) fn version(bytes: &[u8]) -> Option<u32> {
    bytes.strip_prefix(MAGIC)?.first_chunk().copied().map(u32::from_le_bytes)
}

pub(super) fn encode(codes: &[Code]) -> Vec<u8> {
    let line = |code| serde_json::to_string(&Section::of(code)).expect("JSON can hold a manifest");
    let manifest = format!("\n[\n{}\n]\n", codes.iter().map(line).collect::<Vec<_>>().join(",\n"));
    assemble(&manifest, &codes.iter().map(Code::bytes).collect::<Vec<_>>())
}

fn assemble(manifest: &str, sections: &[&[u8]]) -> Vec<u8> {
    frame(VERSION, manifest, sections, |parts| parts.concat())
}

/// Gives `write` the parts of a whole file, with no copy of the sections.
pub(super) fn frame<T>(version: u32, manifest: &str, sections: &[&[u8]], write: impl FnOnce(&[&[u8]]) -> T) -> T {
    let section_bytes: usize = sections.iter().map(|section| section.len()).sum();
    let size = HEADER_BYTES + manifest.len() + section_bytes + CHECKSUM_BYTES;
    let (version, sizes) = (version.to_le_bytes(), [size, manifest.len()].map(|size| (size as u64).to_le_bytes()));
    let mut parts = [&[MAGIC, &version[..], sizes.as_flattened(), manifest.as_bytes()], sections].concat();
    let mut checksum = crc32fast::Hasher::new();
    parts.iter().for_each(|part| checksum.update(part));
    let checksum = checksum.finalize().to_le_bytes();
    parts.push(&checksum);
    write(&parts)
}

pub(super) fn decode(bytes: &[u8]) -> Result<Vec<Code>> {
    let (manifest, mut rest) = open(bytes, VERSION)?;
    let sections: Vec<Section<Code>> = parse(manifest)?;
    let codes = sections.into_iter().map(|section| section.fill(&mut rest)).collect::<Result<_>>()?;
    check_end(rest).map(|()| codes)
}

pub(super) fn parse<T: DeserializeOwned>(manifest: &[u8]) -> Result<T> {
    serde_json::from_slice(manifest).map_err(|cause| error!("the bundle's manifest is invalid: {cause}"))
}

pub(super) fn check_end(rest: &[u8]) -> Result<()> {
    if rest.is_empty() { Ok(()) } else { Err(damaged("it has more sections than its manifest lists")) }
}

/// Checks the header and the checksum of a file of the `wanted` version, and gives the manifest and the sections.
pub(super) fn open(bytes: &[u8], wanted: u32) -> Result<(&[u8], &[u8])> {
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
    check_version(u32::from_le_bytes(*version), wanted)?;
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

fn check_version(version: u32, wanted: u32) -> Result<()> {
    match version {
        0 => Err(damaged("its version is 0")),
        _ if version == wanted => Ok(()),
        VERSION => Err(error!("the bundle holds kernels, not a model")),
        MODEL_VERSION => Err(error!("the bundle holds a model, not kernels")),
        _ => Err(error!(
            "the bundle is of version {version}, but this Tegula reads up to version {MODEL_VERSION}; \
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

pub(super) fn damaged(cause: &str) -> Error {
    error!("the bundle is damaged: {cause}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::samples::{merged, native, ptx};
    use crate::cpu::{self, Kind};
    use crate::formula::{Formula, Term};
    use crate::{Bundle, DType, Parameter};

    fn sample() -> Vec<u8> {
        merged([Bundle::from(native("f", "cpu", &["avx"])), ptx("f", "sm_80").into()]).to_bytes()
    }

    fn refusal(bytes: &[u8]) -> String {
        Bundle::from_bytes(bytes).unwrap_err().0
    }

    /// Changes the sample as a faulty writer would, which gets the checksum right.
    fn resealed(change: impl FnOnce(&mut [u8])) -> Vec<u8> {
        let mut bytes = sample();
        let (body, checksum) = bytes.split_last_chunk_mut().unwrap();
        change(body);
        *checksum = crc32fast::hash(body).to_le_bytes();
        bytes
    }

    #[test]
    fn every_kind_of_signature_comes_back() {
        use DType::*;
        let dtypes = [Bool, I8, I16, I32, I64, Index, U8, U16, U32, U64, F16, BF16, F32, F64];
        let shapes = [vec![], vec![None], vec![Some(0), None, Some(usize::MAX)]];
        let parameters = |dtype| {
            let memrefs = shapes.clone().map(|shape| Parameter::MemRef(dtype, shape));
            [Parameter::Scalar(dtype), Parameter::Pointer(dtype)].into_iter().chain(memrefs)
        };
        let mut full = native("é \"quoted\"\n", "cpu", &["avx", "sse4.1"]);
        full.signature.parameters = dtypes.into_iter().flat_map(parameters).collect();
        (full.signature.results, full.signature.divisors) = (dtypes.into(), vec![1, 16, u64::MAX]);
        full.kind = Kind::Grid { scratch_bytes: 1 << 28 };
        let mut bare = native("bare", "aarch64", &[]);
        (bare.signature.parameters, bare.object) = (vec![], vec![]);
        for bundle in [Bundle::default(), merged([Bundle::from(full), bare.into(), ptx("f", "sm_90a").into()])] {
            assert_eq!(Bundle::from_bytes(&bundle.to_bytes()), Ok(bundle));
        }
    }

    #[test]
    fn the_bytes_do_not_depend_on_the_order_of_merging() {
        let codes = [native("g", "cpu", &[]), native("f", "cpu", &["avx"]), native("f", "cpu", &[])];
        let backward_twice = codes.iter().rev().chain(&codes).cloned();
        assert_eq!(merged(backward_twice).to_bytes(), merged(codes).to_bytes());
    }

    #[test]
    fn codes_that_disagree_are_not_merged() {
        let first = native("f", "cpu", &[]);
        let conflict = |code| Bundle::from(first.clone()).merge(Bundle::from(code)).unwrap_err().0;
        let (mut other_code, mut other_signature) = (first.clone(), native("f", "x86-64-v3", &[]));
        other_code.object.push(0);
        other_signature.signature.divisors.push(16);
        let mut other_grid = native("f", "x86-64-v3", &[]);
        other_grid.contract.grid.push(Formula::new("2".into(), vec![Term::Number(2)]));
        assert_eq!(conflict(other_grid), "`f` has one grid or requirement for cpu, and another for x86-64-v3");
        assert_eq!(conflict(other_code), "there are two different codes of `f` for cpu");
        assert_eq!(conflict(other_signature), "`f` has one signature for cpu, and another for x86-64-v3");
    }

    #[test]
    fn every_cut_is_refused_as_one() {
        let bytes = sample();
        for length in 1..bytes.len() {
            assert!(is_recognised(&bytes[..length]) && refusal(&bytes[..length]).contains("cut short"), "{length}");
        }
        assert_eq!(refusal(&[]), "it is empty, and so not a bundle");
        assert!(refusal(&[&bytes[..], b"\n"].concat()).contains(&format!("but should have {}", bytes.len())));
    }

    #[test]
    fn every_flipped_bit_or_byte_is_refused() {
        for position in 0..sample().len() {
            for mask in (0..8).map(|bit| 1 << bit).chain([0xff]) {
                let mut bytes = sample();
                bytes[position] ^= mask;
                assert!(Bundle::from_bytes(&bytes).is_err(), "{position}");
            }
        }
    }

    #[test]
    fn a_right_checksum_earns_no_trust() {
        for position in 0..sample().len() - CHECKSUM_BYTES {
            for byte in [0, b'9', b'"', 0xff] {
                // A changed name or object may still make a bundle, which must then hold just what the file does.
                let bytes = resealed(|body| body[position] = byte);
                assert!(Bundle::from_bytes(&bytes).map_or(true, |bundle| bundle.to_bytes().len() == bytes.len()));
            }
        }
        assert!(refusal(&resealed(|body| body[24..32].fill(0xff))).ends_with("its manifest runs past its end"));
        let listing = |bytes| serde_json::to_string(&[Section { bytes, code: Code::Gpu(ptx("f", "sm_80")) }]).unwrap();
        for (manifest, section, expected) in [
            (listing(usize::MAX), &b"text"[..], "a section runs past its end"),
            (listing(3), b"text", "it has more sections than its manifest lists"),
            (listing(1), b"\xff", "its PTX is not text"),
            (listing(0).replace("entry", "exit"), b"", "unknown field `exit`"),
            ("[".repeat(100_000), b"", "manifest is invalid"),
        ] {
            assert!(refusal(&assemble(&manifest, &[section])).contains(expected), "{expected}");
        }
    }

    #[test]
    fn a_later_version_is_refused_whatever_follows() {
        let later = [&MAGIC[..], &3u32.to_le_bytes()].concat();
        assert!(refusal(&later).starts_with("the bundle is of version 3, but this Tegula reads up to version 2"));
    }

    /// A function that goes breaks old bundles, and one that comes makes bundles that old runtimes cannot load.
    #[test]
    fn the_list_of_symbols_changes_only_with_the_version() {
        let mut names = [cpu::RUNTIME_SYMBOLS, cpu::C_SYMBOLS].concat();
        names.sort_unstable();
        assert_eq!((VERSION, names.len(), crc32fast::hash(names.join(" ").as_bytes())), (1, 125, 1_056_482_367));
    }

    #[test]
    fn a_transfer_as_text_is_named() {
        let (bytes, latin) = (sample(), sample().into_iter().map(char::from).collect::<String>());
        let from_latin = |text: String| text.chars().map(|character| character as u8).collect::<Vec<_>>();
        for mangled in [
            from_latin(latin.replace("\r\n", "\n")),
            from_latin(latin.replace('\n', "\r\n")),
            bytes.iter().map(|byte| byte & 0x7f).collect(),
            String::from_utf8_lossy(&bytes).into_owned().into(),
            format!("\u{feff}{latin}").into(),
            format!("\u{feff}{latin}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ] {
            assert!(is_recognised(&mangled) && refusal(&mangled).ends_with("copy it again as binary data"));
        }
        for text in ["// TEGULA\nfunc.func @main() { return }", "\u{feff}.version 8.0", "\x7fELF"] {
            assert!(!is_recognised(text.as_bytes()) && refusal(text.as_bytes()) == "it is not a bundle");
        }
    }
}
