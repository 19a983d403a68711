//! What the tools share: reading input, writing output, and showing errors.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, panic, thread};

use tegula_ir::{Diagnostic, Location, Name, Position, Result};
use tegula_runtime::{Bundle, Model};

/// The exit status for wrong usage, as clap has it.
pub(crate) const USAGE: u8 = 2;

/// Room for a kernel's `memref.alloca`s and recursion. Only the pages that are used cost memory.
const STACK_BYTES: usize = 256 << 20;

/// The bytes of an input file.
#[derive(Clone)]
pub(crate) struct Input {
    name: String,
    bytes: Vec<u8>,
}

/// The text of an input file.
#[derive(Clone)]
pub struct Source {
    /// What locations call it.
    pub name: String,
    /// All that it holds.
    pub text: String,
}

impl Input {
    /// Reads the file at `path`, or standard input for `-`.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let (name, read) = match is_dash(path) {
            true => ("<stdin>".to_owned(), io::stdin().read_to_end(&mut bytes)),
            false => {
                (path.display().to_string(), fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)))
            }
        };
        read.map_err(|cause| Diagnostic::new(format!("cannot read `{name}`: {cause}")))?;
        Ok(Self { name, bytes })
    }

    /// Whether it is meant as a bundle, by its contents or by its name.
    pub(crate) fn is_bundle(&self) -> bool {
        Bundle::is_bundle(&self.bytes) || self.name.ends_with(".bundle")
    }

    pub(crate) fn to_bundle(&self) -> Result<Bundle> {
        Bundle::from_bytes(&self.bytes).map_err(|cause| {
            let error = Diagnostic::new(format!("cannot read `{}`: {cause}", self.name));
            if Bundle::is_bundle(&self.bytes) { error } else { error.help("`tegula compile --emit bundle` makes one") }
        })
    }

    pub(crate) fn is_model(&self) -> bool {
        Model::is_model(&self.bytes)
    }

    pub(crate) fn to_model(&self) -> Result<Model> {
        Model::from_bytes(&self.bytes).map_err(|cause| Diagnostic::new(format!("cannot read `{}`: {cause}", self.name)))
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn into_source(self) -> Result<Source> {
        let Self { name, bytes } = self;
        if Bundle::is_bundle(&bytes) {
            let error = Diagnostic::new(format!("`{name}` is a bundle, which is compiled already"));
            let takers = "only `tegula run` and `tegula inspect` take one, and `tegula compile --emit library`";
            return Err(error.help(format!("{takers}; give the file that it came from")));
        }
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Source { name, text }),
            Err(error) if error.as_bytes().starts_with(b"ML\xefR") => {
                Err(Diagnostic::new(format!("`{name}` is MLIR bytecode")).help("turn it into text with `mlir-opt`"))
            }
            Err(error) => {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                let lines = || valid.rsplit(|&byte| byte == b'\n');
                let (line, column) = (lines().count() as u32, lines().next().map_or(0, <[u8]>::len) as u32 + 1);
                let position = Position { file: Name::new(&name), line, column };
                Err(Diagnostic::new("the file is not UTF-8 text").at(&Location::File(position)))
            }
        }
    }
}

impl Source {
    /// Reads the file at `path`, or standard input for `-`.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Input::read(path)?.into_source()
    }

    /// The text in the `bytes` of a file. The error says what they are instead.
    pub fn decode(name: String, bytes: Vec<u8>) -> Result<Self> {
        Input { name, bytes }.into_source()
    }

    /// Whether it is PTX, by its contents or by its name.
    pub(crate) fn is_ptx(&self) -> bool {
        tegula_runtime::gpu::is_ptx(&self.text) || self.name.ends_with(".ptx")
    }
}

pub(crate) fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Writes `bytes` to standard output for `-`, and otherwise to the file at `path`, whole or not at all.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result {
    if !is_dash(path) {
        return tegula_runtime::write_file(path, &[bytes]).map_err(diagnostic);
    }
    let mut output = io::stdout().lock();
    match output.write_all(bytes).and_then(|()| output.flush()) {
        // A reader such as `head` has seen all that it wants.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(diagnostic(format!("cannot write the output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Writes to standard error. If that fails there is nobody left to tell.
pub(crate) fn remark(text: impl Display) {
    let _ = io::stderr().write_all(text.to_string().as_bytes());
}

/// Shows an error, with the lines that it points at in `source` or in any other file.
pub(crate) fn report(error: &Diagnostic, source: Option<&Source>) {
    remark(render(error, source));
}

/// The text that [`report`] shows.
pub(crate) fn render(error: &Diagnostic, source: Option<&Source>) -> String {
    let colour = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none();
    error.render(colour, |file| match source {
        Some(source) if source.name == file.as_str() => Some(source.text.clone()),
        _ => {
            Some(Path::new(file.as_str())).filter(|path| path.is_file()).and_then(|path| fs::read_to_string(path).ok())
        }
    })
}

/// Shows the warnings and remarks of passes.
pub(crate) struct Reporter<'a>(pub(crate) Option<&'a Source>);

impl tegula_ir::Observer for Reporter<'_> {
    fn report(&mut self, diagnostic: &Diagnostic) {
        report(diagnostic, self.0);
    }
}

/// The exit status for `result`, whose error it shows.
pub(crate) fn finish(result: Result, source: Option<&Source>) -> ExitCode {
    result.inspect_err(|error| report(error, source)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// An error of the runtime or the service, which know nothing of locations.
pub(crate) fn diagnostic(error: impl Display) -> Diagnostic {
    Diagnostic::new(error.to_string())
}

/// A thread whose stack does not depend on the user's limits.
pub(crate) fn large_stack() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

/// Waits for a thread, and passes its panic on.
pub(crate) fn join<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
}

/// Runs a tool on a [`large_stack`].
pub(crate) fn on_large_stack(tool: impl FnOnce() -> ExitCode + Send) -> ExitCode {
    thread::scope(|scope| match large_stack().spawn_scoped(scope, tool) {
        Ok(thread) => join(thread),
        Err(cause) => finish(Err(diagnostic(format!("cannot start a thread: {cause}"))), None),
    })
}
