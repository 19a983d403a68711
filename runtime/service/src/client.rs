//! Starting a back end, talking to it, and explaining its death.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};
use std::{collections::VecDeque, env, fmt};

use crate::{Reply, Request, wire};

const PROGRAM: &str = "tegula-backend";

/// How many lines of a back end's standard error are kept to explain a crash.
const LAST_LINES: usize = 12;

/// One running `tegula-backend`. Dropping it ends the process.
#[derive(Debug)]
pub struct Backend {
    path: PathBuf,
    process: Child,
    requests: ChildStdin,
    replies: ChildStdout,
    last_words: Option<JoinHandle<String>>,
    greeted: bool,
}

impl Backend {
    /// Starts the back end that `TEGULA_BACKEND` names, or else the one beside this program, in the folder above it,
    /// or on `PATH`. It does not wait, so start-up overlaps whatever the caller does next.
    pub fn start() -> Result<Self, Error> {
        let named = env::var_os("TEGULA_BACKEND").filter(|path| !path.is_empty()).map(PathBuf::from);
        let nearby = || {
            let program = env::current_exe().ok()?;
            program.ancestors().skip(1).take(2).map(|folder| folder.join(PROGRAM)).find(|path| path.is_file())
        };
        Self::start_at(&named.or_else(nearby).unwrap_or_else(|| PROGRAM.into()))
    }

    /// Starts the back end at `path`.
    pub fn start_at(path: &Path) -> Result<Self, Error> {
        let cannot_start = |cause| Error::Start { path: path.into(), cause };
        let mut command = Command::new(path);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().map_err(cannot_start)?;
        let (Some(requests), Some(replies), Some(errors)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            unreachable!("all three streams were piped")
        };
        let mut backend = Self { path: path.into(), process, requests, replies, last_words: None, greeted: false };
        backend.last_words = Some(thread::Builder::new().spawn(|| last_lines(errors)).map_err(cannot_start)?);
        Ok(backend)
    }

    /// The process's id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Compiles one module. Bad input is a [`Reply`] without code, after which the back end carries on; after an
    /// [`Error`] it is gone.
    pub fn compile(&mut self, request: &Request) -> Result<Reply, Error> {
        if !self.greeted {
            let version = wire::receive_greeting(&mut self.replies).map_err(|error| self.explain(&error))?;
            if version != wire::VERSION {
                self.stop();
                return Err(Error::Version { path: self.path.clone(), version });
            }
            self.greeted = true;
        }
        wire::send(&mut self.requests, request)
            .and_then(|()| wire::receive(&mut self.replies)?.ok_or(ErrorKind::UnexpectedEof.into()))
            .map_err(|error| self.explain(&error))
    }

    fn explain(&mut self, error: &io::Error) -> Error {
        let (path, status) = (self.path.clone(), self.stop());
        if error.kind() == ErrorKind::InvalidData {
            return Error::Protocol { path };
        }
        let output = self.last_words.take().and_then(|reader| reader.join().ok()).unwrap_or_default();
        Error::Died { path, status, output }
    }

    /// A process that is already exiting keeps its own status, so killing it first is harmless and never blocks.
    fn stop(&mut self) -> Option<ExitStatus> {
        self.process.kill().and_then(|()| self.process.wait()).ok()
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Drains `stream`, so that its writer never blocks, and gives the end of it.
fn last_lines(stream: impl Read) -> String {
    let mut lines = VecDeque::new();
    for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
        if lines.len() == LAST_LINES {
            lines.pop_front();
        }
        lines.push_back(String::from_utf8_lossy(&line).into_owned());
    }
    Vec::from(lines).join("\n")
}

/// Why a back end gave no reply.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// It could not be started.
    Start {
        /// The program that was tried.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It belongs to another version of Tegula.
    Version {
        /// The program.
        path: PathBuf,
        /// The version that it gave.
        version: String,
    },
    /// It sent something that is not a message.
    Protocol {
        /// The program.
        path: PathBuf,
    },
    /// It crashed, exited or was killed.
    Died {
        /// The program.
        path: PathBuf,
        /// How it ended, if the system could tell.
        status: Option<ExitStatus>,
        /// The last lines that it printed.
        output: String,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const HELP: &str = "build it with `cargo build --release`, or set TEGULA_BACKEND to its path";
        match self {
            Self::Start { path, cause } => write!(f, "cannot start the back end `{}`: {cause}; {HELP}", path.display()),
            Self::Version { path, version } => {
                write!(f, "the back end `{}` is version {version}, not {}; {HELP}", path.display(), wire::VERSION)
            }
            Self::Protocol { path } => write!(f, "`{}` does not answer as a Tegula back end; {HELP}", path.display()),
            Self::Died { path, status, output } => {
                write!(f, "the back end `{}` died before it replied", path.display())?;
                if let Some(status) = status {
                    write!(f, " ({status})")?;
                }
                output.lines().try_for_each(|line| write!(f, "\n  {line}"))
            }
        }
    }
}

impl std::error::Error for Error {}
