//! Why a request got no reply.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use crate::options::{MEMORY_LIMIT, TIME_LIMIT};
use crate::wire;

/// Why a request got no reply. A module that does not compile is no such error: its reply has a log and no code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// An environment variable has a value that makes no sense.
    #[non_exhaustive]
    Setting {
        /// The variable.
        name: &'static str,
        /// Its value.
        value: String,
        /// What it should have been.
        expected: &'static str,
    },
    /// The back end could not be started.
    #[non_exhaustive]
    Start {
        /// The program that was tried.
        path: PathBuf,
        /// What the system said.
        cause: Arc<io::Error>,
    },
    /// The back end belongs to another version of Tegula.
    #[non_exhaustive]
    Version {
        /// The program.
        path: PathBuf,
        /// The version that it gave.
        version: String,
    },
    /// The program does not greet as a back end does.
    #[non_exhaustive]
    Protocol {
        /// The program.
        path: PathBuf,
    },
    /// One worker after another failed before it had taken the request, which is therefore not to blame.
    #[non_exhaustive]
    Unavailable {
        /// The program.
        path: PathBuf,
        /// What became of the last worker.
        fault: Fault,
    },
    /// Two workers took the request, and both failed.
    #[non_exhaustive]
    Failed {
        /// The program.
        path: PathBuf,
        /// What became of each worker.
        faults: Box<[Fault; 2]>,
        /// The file that holds the request for `tegula-backend --replay`, unless none could be written.
        reproducer: Option<PathBuf>,
    },
    /// The pool was [shut down](crate::Pool::shut_down) first.
    ShutDown,
}

/// The end of a worker that owed a reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What happened.
    pub cause: Cause,
    /// The last lines that it printed.
    pub output: String,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// It crashed, exited or was killed; with its status, if the system could tell.
    Died(Option<ExitStatus>),
    /// It took longer than this.
    TimeLimit(Duration),
    /// It held more bytes than this.
    MemoryLimit(u64),
    /// It sent something that is not a message.
    Garbled,
}

impl Error {
    /// Whether the system may just have had no room for one more worker.
    pub(crate) fn may_be_shortage(&self) -> bool {
        match self {
            Self::Start { cause, .. } => {
                matches!(cause.raw_os_error(), Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE))
            }
            Self::Unavailable { fault, .. } => matches!(fault.cause, Cause::Died(_)),
            _ => false,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const HELP: &str = "build it with `cargo build --release`, or set TEGULA_BACKEND to its path";
        match self {
            Self::Setting { name, value, expected } => write!(f, "{name} is `{value}`, but must be {expected}"),
            Self::Start { path, cause } => {
                let help = if self.may_be_shortage() { "see `ulimit -a` for the limits of this process" } else { HELP };
                write!(f, "cannot start the back end `{}`: {cause}; {help}", path.display())
            }
            Self::Version { path, version } => {
                write!(f, "the back end `{}` is version {version}, not {}; {HELP}", path.display(), wire::VERSION)
            }
            Self::Protocol { path } => write!(f, "`{}` does not answer as a Tegula back end; {HELP}", path.display()),
            Self::Unavailable { path, fault } => {
                write!(f, "the back end `{}` takes no requests: it {fault}", path.display())
            }
            Self::Failed { path, faults, reproducer } => explain_failure(f, path, faults, reproducer.as_deref()),
            Self::ShutDown => f.write_str("the compile service was shut down before it replied"),
        }
    }
}

fn explain_failure(f: &mut fmt::Formatter, program: &Path, faults: &[Fault; 2], file: Option<&Path>) -> fmt::Result {
    let [first, second] = faults;
    write!(f, "the back end `{}` failed twice on this module: it ", program.display())?;
    if first.cause != second.cause {
        write!(f, "{}, and then it ", first.cause)?;
    }
    writeln!(f, "{second}")?;
    match second.cause {
        Cause::TimeLimit(_) => writeln!(f, "to allow it more, set {TIME_LIMIT} to a number of seconds")?,
        Cause::MemoryLimit(_) => writeln!(f, "to allow it more, set {MEMORY_LIMIT} to a number of MiB")?,
        Cause::Died(_) | Cause::Garbled => {}
    }
    match file {
        Some(file) => write!(f, "to reproduce it: {} --replay {}", quoted(program), quoted(file)),
        None => f.write_str("there is no reproducer, since neither its folder nor the temporary one can be written"),
    }
}

/// `path` as one word of the shell.
fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).map_or_else(|_| path.to_string(), Into::into)
}

impl std::error::Error for Error {}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        self.output.lines().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Died(Some(status)) => write!(f, "died before it replied ({status})"),
            Self::Died(None) => f.write_str("died before it replied"),
            Self::TimeLimit(limit) => write!(f, "passed its time limit of {} s", limit.as_secs_f64()),
            Self::MemoryLimit(bytes) => write!(f, "passed its memory limit of {} MiB", bytes.div_ceil(1 << 20)),
            Self::Garbled => f.write_str("sent something that is not a message"),
        }
    }
}
