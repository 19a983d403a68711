//! A request as a file, to replay a fault by hand or send with a bug report.
//!
//! It is the request's MLIR below a header of comments, so `mlir-opt` reads it too. A value is JSON.
//!
//! ```text
//! // tegula-reproducer: 1
//! // backend: "0.1.0 (protocol 2)"
//! // fault: "died before it replied (signal: 6 (SIGABRT))"
//! // gpu: 80
//! // emit: "assembly"
//!
//! gpu.module @kernels { ... }
//! ```

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use crate::{Cause, Emit, Request, Target, wire};

const FORMAT: &str = "tegula-reproducer";
const VERSION: u64 = 1;
const KEYS: [&str; 10] = [FORMAT, "backend", "fault", "triple", "cpu", "features", "tune", "gpu", "emit", "entry"];
const EMITS: [(Emit, &str); 3] = [(Emit::LlvmIr, "llvm"), (Emit::Assembly, "assembly"), (Emit::Object, "object")];

/// A request that a pool has [saved](crate::Error::Failed), read back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reproducer {
    /// The request, as the workers got it.
    pub request: Request,
    /// How many lines of the file come before the request's MLIR.
    pub header_lines: u32,
}

impl Reproducer {
    /// Reads a file of this version or an earlier one. An error names the file, and the line if it is about one.
    pub fn read(path: &Path) -> io::Result<Self> {
        let name = path.display();
        let text = fs::read_to_string(path)
            .map_err(|cause| io::Error::new(cause.kind(), format!("cannot read `{name}`: {cause}")))?;
        parse(&text).map_err(|(line, cause)| io::Error::new(ErrorKind::InvalidData, format!("{name}:{line}: {cause}")))
    }
}

/// Saves `request` in `folder`, or else in the temporary folder. The name follows from the request, so a build that
/// fails again and again leaves one file.
pub(crate) fn save(request: &Request, cause: Cause, folder: &Path) -> Option<PathBuf> {
    let name = format!("tegula-{:016x}.mlir", BuildHasherDefault::<DefaultHasher>::new().hash_one(request));
    let text = print(request, cause);
    let save_in = |folder: &Path| -> io::Result<PathBuf> {
        // This may be what creates the user's cache folder, which is for nobody else.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let (mut draft, path) = (tempfile::NamedTempFile::new_in(folder)?, folder.join(&name));
        draft.write_all(text.as_bytes())?;
        draft.persist(&path)?;
        Ok(path)
    };
    save_in(folder).or_else(|_| save_in(&env::temp_dir())).ok()
}

fn print(request: &Request, cause: Cause) -> String {
    let mut header: Vec<(&str, Value)> =
        vec![(FORMAT, VERSION.into()), ("backend", wire::VERSION.into()), ("fault", cause.to_string().into())];
    match request.target.clone() {
        Target::Cpu { triple, name, features, tune } => {
            header.extend([("triple", triple.into()), ("cpu", name.into()), ("features", features.into())]);
            header.extend(tune.map(|tune| ("tune", tune.into())));
        }
        Target::Gpu { capability } => header.push(("gpu", capability.into())),
    }
    header.extend(EMITS.iter().find(|(emit, _)| *emit == request.emit).map(|&(_, name)| ("emit", name.into())));
    header.extend(request.entry.clone().map(|entry| ("entry", entry.into())));
    header.iter().map(|(key, value)| format!("// {key}: {value}\n")).collect::<String>() + "\n" + &request.mlir
}

/// A line's number, and what is wrong with it.
type Complaint = (u32, String);

fn parse(text: &str) -> Result<Reproducer, Complaint> {
    let (header, mlir) = Header::split(text.strip_prefix('\u{feff}').unwrap_or(text))?;
    let string = |value: &Value| value.as_str().map(str::to_owned);
    let required = |key| header.require(key, "a string in double quotes", string);
    let target = match header.get("gpu", "a number, such as 80", |value| value.as_u64()?.try_into().ok())? {
        Some(capability) => Target::Gpu { capability },
        None => Target::Cpu {
            triple: required("triple")?,
            name: required("cpu")?,
            features: required("features")?,
            tune: header.get("tune", "a string in double quotes", string)?,
        },
    };
    let emit = header.require("emit", r#""llvm", "assembly" or "object""#, |value| {
        EMITS.iter().find(|(_, name)| value == name).map(|&(emit, _)| emit)
    })?;
    let entry = header.get("entry", "a string in double quotes", string)?;
    Ok(Reproducer { request: Request { mlir: mlir.into(), target, emit, entry }, header_lines: header.lines })
}

#[derive(Default)]
struct Header<'t> {
    /// The line and the value of each key.
    settings: BTreeMap<&'t str, (u32, &'t str)>,
    lines: u32,
}

impl<'t> Header<'t> {
    /// Reads up to the first empty line, and gives the text after it too.
    fn split(mut text: &'t str) -> Result<(Self, &'t str), Complaint> {
        let mut header = Self::default();
        loop {
            let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
            (text, header.lines) = (rest, header.lines + 1);
            let setting = line.trim().strip_prefix("//").and_then(|comment| comment.split_once(':'));
            let setting = setting.map(|(key, value)| (key.trim(), value.trim()));
            let complaint = match setting {
                _ if header.lines == 1 => check_version(setting).err(),
                None if line.trim().is_empty() => return Ok((header, text)),
                None => Some("expected `// key: value`, or the empty line that ends the header".into()),
                Some((key, _)) if !KEYS.contains(&key) => Some(format!("`{key}` is none of {}", KEYS[1..].join(", "))),
                Some((key, value)) => {
                    header.settings.insert(key, (header.lines, value)).map(|_| format!("`{key}` is given twice"))
                }
            };
            if let Some(complaint) = complaint {
                return Err((header.lines, complaint));
            }
        }
    }

    fn get<T>(&self, key: &str, expected: &str, read: impl Fn(&Value) -> Option<T>) -> Result<Option<T>, Complaint> {
        let Some(&(line, value)) = self.settings.get(key) else { return Ok(None) };
        let value = serde_json::from_str(value).ok().and_then(|value| read(&value));
        value.map(Some).ok_or_else(|| (line, format!("`{key}` must be {expected}")))
    }

    fn require<T>(&self, key: &str, expected: &str, read: impl Fn(&Value) -> Option<T>) -> Result<T, Complaint> {
        self.get(key, expected, read)?.ok_or_else(|| (self.lines, format!("the header ends without `{key}`")))
    }
}

fn check_version(first: Option<(&str, &str)>) -> Result<(), String> {
    match first.filter(|&(key, _)| key == FORMAT).and_then(|(_, version)| version.parse::<u64>().ok()) {
        Some(VERSION) => Ok(()),
        Some(version) => Err(format!("this reproducer is version {version}, but this Tegula reads version {VERSION}")),
        None => Err(format!("this is not a reproducer, which starts with `// {FORMAT}: {VERSION}`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../tests/samples/version-1.mlir");

    #[test]
    fn version_1_is_read_however_it_was_saved() {
        let windows = format!("\u{feff}{}", SAMPLE.replace('\n', " \r\n").replace(": ", ":\t"));
        for text in [SAMPLE, &windows] {
            let Reproducer { request, header_lines } = parse(text).unwrap();
            assert_eq!((request.target, request.emit), (Target::cpu("x86_64", "x86-64-v3"), Emit::Assembly));
            assert_eq!((request.entry.as_deref(), header_lines), (Some("double"), 9));
            assert!(request.mlir.starts_with("func.func @double"));
        }
    }

    #[test]
    fn any_request_comes_back_as_it_was() {
        for (target, emit) in
            [(Target::host_with("+fma".into()), Emit::Object), (Target::Gpu { capability: 90 }, Emit::LlvmIr)]
        {
            let request =
                Request { mlir: "\n// gpu: 1\r\n\né".into(), target, emit, entry: Some("a: \"é\"\n".into()) };
            assert_eq!(parse(&print(&request, Cause::Garbled)).unwrap().request, request);
        }
    }

    #[test]
    fn a_bad_header_is_refused_at_its_line() {
        for (old, new, line, expected) in [
            ("reproducer: 1", "reproducer: 2", 1, "this reproducer is version 2, but this Tegula reads version 1"),
            (SAMPLE, "", 1, "this is not a reproducer"),
            ("cpu:", "cpus:", 5, "`cpus` is none of"),
            ("features:", "cpu:", 6, "`cpu` is given twice"),
            ("\"assembly\"", "assembly", 7, "`emit` must be \"llvm\""),
            ("// emit: \"assembly\"\n", "", 8, "the header ends without `emit`"),
            ("\n\n", "\n", 9, "expected `// key: value`"),
        ] {
            let complaint = parse(&SAMPLE.replace(old, new)).unwrap_err();
            assert!(complaint.0 == line && complaint.1.starts_with(expected), "{complaint:?}");
        }
    }
}
