//! What PTX declares about itself: its target, and the parameters of its kernels.
//!
//! The simulator's parser knows all this too, but it refuses instructions that a GPU runs. This reads only the
//! declarations, and leaves the judging of everything else to the device.

use std::collections::HashMap;
use std::{fmt, iter};

use super::error::failure;
use super::{Parameter, Record, Result};
use crate::DType;

/// Whether `text` is PTX, which always starts with its version.
pub fn is_ptx(text: &str) -> bool {
    words(text.trim_start_matches('\u{feff}')).next() == Some(".version")
}

/// `ptx` with another number after its `.version`.
pub(super) fn with_version(ptx: &str, version: &str) -> String {
    let Some(old) = words(ptx).skip_while(|&word| word != ".version").nth(1) else { return ptx.into() };
    let start = old.as_ptr().addr() - ptx.as_ptr().addr();
    [&ptx[..start], version, &ptx[start + old.len()..]].concat()
}

/// The GPUs that some PTX is for, such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Architecture {
    capability: u32,
    suffix: Option<char>,
}

impl Architecture {
    /// The `.target` of `ptx`.
    pub fn of(ptx: &str) -> Option<Self> {
        let name = words(ptx).skip_while(|&word| word != ".target").find_map(|word| word.strip_prefix("sm_"))?;
        let digits = name.trim_end_matches(['a', 'f']);
        Some(Self { capability: digits.parse().ok()?, suffix: name[digits.len()..].chars().next() })
    }

    /// The earliest compute capability that runs it.
    pub fn capability(self) -> u32 {
        self.capability
    }

    /// Later GPUs run earlier PTX, unless it is for one architecture (`a`) or one family (`f`).
    pub fn runs_on(self, capability: u32) -> bool {
        match self.suffix {
            None => capability >= self.capability,
            Some('f') => capability >= self.capability && capability / 10 == self.capability / 10,
            Some(_) => capability == self.capability,
        }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sm_{}", self.capability)?;
        self.suffix.iter().try_for_each(|suffix| write!(f, "{suffix}"))
    }
}

/// The names, numbers, strings and marks of PTX. An instruction is one word with its modifiers.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_inner = |c: char| c.is_ascii_alphanumeric() || "_$%.:".contains(c);
    let end_of = |text: &str, start: usize, mark: &str| text[start..].find(mark).map(|at| start + at + mark.len());
    let next = move || {
        rest = rest.trim_start();
        let end = match rest.chars().next()? {
            '/' if rest.starts_with("//") => rest.find(['\n', '\r']),
            '/' if rest.starts_with("/*") => end_of(rest, 2, "*/"),
            '"' => end_of(rest, 1, "\""),
            // Directives need no space between them, as in `.ptr.global.align`.
            '.' => rest[1..].find(|c| c == '.' || !is_inner(c)).map(|at| at + 1),
            first if is_inner(first) => rest.find(|c| !is_inner(c)),
            first => Some(first.len_utf8()),
        };
        let word;
        (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        Some(word)
    };
    iter::from_fn(next).filter(|word| !word.starts_with("//") && !word.starts_with("/*"))
}

/// What each `.entry` of `ptx` declares.
pub(super) fn entries(ptx: &str) -> Result<Vec<Record>> {
    let words: Vec<_> = words(ptx).collect();
    let defined = words.split(|&word| word == ".entry").skip(1).filter_map(|entry| {
        let (head, body) = entry.split_at(entry.iter().position(|&word| word == "{" || word == ";")?);
        let (name, head) = head.split_first()?;
        (body[0] == "{").then(|| entry_record(name, head, body))
    });
    defined.collect()
}

fn entry_record(name: &str, head: &[&str], body: &[&str]) -> Result<Record> {
    let list = head.iter().skip(1).position(|&word| word == ")").map_or(&[][..], |length| &head[1..=length]);
    let floats = float_loads(body);
    let read = |words: &[&str]| {
        parameter(words, &floats).ok_or_else(|| failure!("cannot pass `{}` to `{name}`", words.join(" ")))
    };
    let parameters = list.split(|&word| word == ",").filter(|words| !words.is_empty()).map(read);
    let mut record = Record::new(name, parameters.collect::<Result<_>>()?);
    record.block = head.iter().position(|&word| word == ".reqntid").map(|at| {
        let mut sizes = head[at + 1..].iter().filter(|&&word| word != ",").map_while(|word| number(word)).fuse();
        [(); 3].map(|()| sizes.next().unwrap_or(1))
    });
    Ok(record)
}

fn number(word: &str) -> Option<u32> {
    word.strip_prefix("0x").map_or_else(|| word.parse().ok(), |digits| u32::from_str_radix(digits, 16).ok())
}

/// The parameters that a kernel loads whole as floats, whatever it declares them to be.
fn float_loads<'a>(body: &[&'a str]) -> HashMap<&'a str, DType> {
    let load = |words: &[&'a str]| match *words {
        [load, _, ",", "[", name, "]"] if load.starts_with("ld.param") => {
            Some((name, DType::from_name(load.rsplit('.').next()?).filter(|dtype| dtype.is_float())?))
        }
        _ => None,
    };
    body.windows(6).filter_map(load).collect()
}

/// Reads a declaration such as `.param .align 8 .b8 name[16]`.
fn parameter(words: &[&str], floats: &HashMap<&str, DType>) -> Option<Parameter> {
    let (kind, bits) = words.iter().find_map(|word| {
        let (kind, bits) = word.strip_prefix('.')?.split_at_checked(1)?;
        Some((kind, bits.parse::<usize>().ok().filter(|bits| [8, 16, 32, 64, 128].contains(bits))?))
    })?;
    let bytes = bits / 8;
    match (words, kind) {
        ([.., "[", count, "]"], _) => Some(Parameter::Bits(bytes * number(count)? as usize)),
        _ if words.contains(&".ptr") && bits == 64 => Some(Parameter::Pointer(None)),
        ([.., name], "b") => {
            let float = floats.get(name).filter(|dtype| dtype.size() == bytes);
            Some(float.map_or(Parameter::Bits(bytes), |&dtype| Parameter::Scalar(dtype)))
        }
        (_, "u" | "s") if bits == 64 => Some(Parameter::Wide),
        // LLVM declares every integer as unsigned, so the sign says nothing.
        (_, "u" | "s") => DType::from_name(&format!("i{bits}")).map(Parameter::Scalar),
        _ => DType::from_name(&format!("{kind}{bits}")).map(Parameter::Scalar),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_read_whatever_their_bodies_hold() {
        let ptx = r#"// .entry commented(
            .version 8.0 /* .target sm_70 */ .target sm_90a, debug
            .file 1 "a .entry in a string"
            .extern .entry elsewhere(.param .u32 x);
            .visible .entry all(
                .param .u64 .ptr.global.align 16 a, .param .u64 b, .param .s32 c, .param .f32 d,
                .param .b32 e, .param .b32 f, .param .align 64 .b8 g[128], .param .u8 h
            ) .reqntid 32, 4 .minnctapersm 2 { ld.param.f32 %f1, [e]; ld.param.b32 %r1, [f]; unheard.of; }
            .entry bare { ret; }"#;
        let [all, bare] = &entries(ptx).unwrap()[..] else { panic!("two kernels are defined") };
        assert_eq!(all.to_string(), "all(ptr, i64 or ptr, i32, f32, f32, b32, b8[128], i8)");
        assert_eq!((all.block, &*bare.to_string(), bare.block), (Some([32, 4, 1]), "bare()", None));
        assert!(is_ptx(ptx) && !is_ptx("// .version\nfunc.func") && !is_ptx(""));
        assert_eq!(Architecture::of(ptx).unwrap().to_string(), "sm_90a");
        let error = entries(".entry k(.param .texref t) {}").unwrap_err();
        assert_eq!(error.to_string(), "cannot pass `.param .texref t` to `k`");
    }

    #[test]
    fn only_plain_targets_run_on_later_gpus() {
        for (target, expected) in
            [("sm_80", &[80, 89, 90, 100, 103, 120][..]), ("sm_90a", &[90]), ("sm_100f", &[100, 103])]
        {
            let target = Architecture::of(&format!(".target {target}")).unwrap();
            let runs = [75, 80, 89, 90, 100, 103, 120].into_iter().filter(|&gpu| target.runs_on(gpu));
            assert_eq!(runs.collect::<Vec<_>>(), expected);
        }
    }
}
