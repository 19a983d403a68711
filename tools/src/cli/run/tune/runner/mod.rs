//! Candidates run in a child process, since one may crash, hang, or spoil a GPU's context.
//!
//! The child is this same program. It is given the inputs and the reference once, and is kept for as long as its
//! candidates behave. After one that does not, nothing in it can be trusted, and the next candidate gets a new one.

pub(in crate::cli) mod child;
mod messages;
mod reference;
mod stand;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::Signal;
use tegula_ir::{Diagnostic, Result};
use tegula_runtime::{Argument, Buffer, DType};

pub(super) use self::messages::Setup;
use self::messages::{Reply, Request};
pub(super) use self::reference::output_types;
use crate::console::diagnostic;
use crate::tune::{Failure, Flaw};

/// How long the child may take over anything but running a candidate.
const PATIENCE: Duration = Duration::from_secs(600);

/// Unless the user says, the first run may take this long. A later one may take a multiple of the first's time, and
/// a margin.
const FIRST_LIMIT: Duration = Duration::from_secs(60);
const LIMIT_FACTOR: u32 = 10;
const LIMIT_MARGIN: Duration = Duration::from_secs(5);

/// A reply that is no failure, and what came with it.
type Answer = Result<(Reply, Vec<Argument>), Failure>;

/// A compiled candidate.
pub(super) struct Code {
    /// The hash of the parts.
    name: String,
    parts: [Argument; 2],
    grid: [u32; 3],
}

impl Code {
    /// `code` is a bundle, or PTX. `host` is empty, or the text of a module whose entry launches the kernels of that.
    pub(super) fn new(code: &[u8], host: &str, grid: [u32; 3]) -> Result<Self> {
        let name = blake3::Hasher::new().update(code).update(host.as_bytes()).finalize().to_string();
        let attach = |bytes: &[u8]| Buffer::from_bytes(DType::U8, &[bytes.len()], bytes).map_err(diagnostic);
        Ok(Self { name, parts: [attach(code)?.into(), attach(host.as_bytes())?.into()], grid })
    }
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.grid) == (&other.name, other.grid)
    }
}

/// Keeps a child, and all that a new one would need.
pub(super) struct Runner<'a> {
    setup: Setup,
    inputs: &'a [Argument],
    /// The outputs that the user gave, and those that the first right candidate changed.
    reference: BTreeMap<usize, Argument>,
    is_complete: bool,
    time_limit: Option<Duration>,
    process: Option<Process>,
}

impl<'a> Runner<'a> {
    pub(super) fn new(
        setup: Setup,
        inputs: &'a [Argument],
        reference: BTreeMap<usize, Argument>,
        time_limit: Option<Duration>,
    ) -> Self {
        Self { setup, inputs, reference, is_complete: false, time_limit, process: None }
    }

    /// Whether a right run leaves no trace, so that every run looks right.
    pub(super) fn is_blind(&self) -> bool {
        self.reference.iter().all(|(position, output)| self.inputs.get(*position) == Some(output))
    }

    /// Loads all of `codes` at once, which for a GPU's driver is a compilation of its own.
    pub(super) fn load(&mut self, codes: &[&Code]) -> Result<(), Failure> {
        let process = self.process()?;
        let fresh: Vec<_> = codes.iter().filter(|code| process.loaded.insert(code.name.clone())).collect();
        if fresh.is_empty() {
            return Ok(());
        }
        let request = Request::Load(fresh.iter().map(|code| code.name.clone()).collect());
        self.ask(&request, &fresh.iter().flat_map(|code| &code.parts).collect::<Vec<_>>(), PATIENCE).map(drop)
    }

    /// As [`Bench::check`](crate::tune::Bench::check).
    pub(super) fn check(&mut self, code: &Code) -> Result<f64, Failure> {
        self.load(&[code])?;
        let start = Instant::now();
        let (seconds, waited) = (self.time(code, None)?, start.elapsed());
        let (Reply::Agrees { adopted }, outputs) = self.ask(&Request::Compare, &[], PATIENCE)? else {
            unreachable!("a comparison agrees or fails")
        };
        self.reference.extend(adopted.into_iter().zip(outputs));
        self.is_complete = true;
        self.time_limit.get_or_insert(waited * LIMIT_FACTOR + LIMIT_MARGIN);
        Ok(seconds)
    }

    /// The seconds of the fastest run in about `duration`, or else of a single one.
    pub(super) fn time(&mut self, code: &Code, duration: Option<Duration>) -> Result<f64, Failure> {
        self.load(&[code])?;
        let each = self.time_limit.unwrap_or(FIRST_LIMIT);
        let runs = self.setup.runs.try_into().unwrap_or(u32::MAX);
        // The child doubles its runs until the time is up, so the last batch takes twice as long as the one before.
        let limit = duration.map_or(each, |duration| each.saturating_mul(runs).saturating_add(3 * duration));
        let request = Request::Time { name: code.name.clone(), grid: code.grid, duration };
        let (Reply::Seconds(seconds), _) = self.ask(&request, &[], limit)? else {
            unreachable!("a run has a time or fails")
        };
        Ok(seconds)
    }

    fn ask(&mut self, request: &Request, values: &[&Argument], limit: Duration) -> Answer {
        let reply = self.process()?.ask(request, values, limit);
        // Only what was never run can have done no harm.
        if reply.as_ref().is_err_and(|failure| failure.flaw != Flaw::Unfit) {
            self.process = None;
        }
        reply
    }

    fn process(&mut self) -> Result<&mut Process, Failure> {
        let process = self.process.take().map_or_else(|| self.start(), Ok)?;
        Ok(self.process.insert(process))
    }

    fn start(&self) -> Result<Process, Failure> {
        let cannot_start = |cause| diagnostic(format!("cannot start a process to run candidates in: {cause}"));
        let mut process =
            Process::start().map_err(|cause| Failure { flaw: Flaw::Untried, cause: cannot_start(cause) })?;
        let (setup, known) = (self.setup.clone(), self.reference.keys().copied().collect());
        let request = Request::Start { setup, known, is_complete: self.is_complete };
        process.ask(&request, &self.inputs.iter().chain(self.reference.values()).collect::<Vec<_>>(), PATIENCE)?;
        Ok(process)
    }
}

/// A running child. Dropping it ends it.
struct Process {
    child: Child,
    /// Its standard input, which carries the replies too: a GPU's driver prints to its standard output.
    socket: BufReader<UnixStream>,
    /// Its standard error, in a file that is on no disk.
    errors: File,
    loaded: BTreeSet<String>,
}

impl Process {
    fn start() -> io::Result<Self> {
        let ((ours, theirs), errors) = (UnixStream::pair()?, File::from(memfd_create("errors", MemfdFlags::CLOEXEC)?));
        ours.set_write_timeout(Some(PATIENCE))?;
        // This is still the running program after an upgrade or a rebuild has replaced it.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("tegula");
        command.arg(child::COMMAND).stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(errors.try_clone()?);
        Ok(Self { child: command.spawn()?, socket: BufReader::new(ours), errors, loaded: BTreeSet::new() })
    }

    fn ask(&mut self, request: &Request, values: &[&Argument], limit: Duration) -> Answer {
        let socket = self.socket.get_ref();
        let sent = socket.set_read_timeout(Some(limit)).and_then(|()| messages::send(socket, request, values));
        match sent.and_then(|()| messages::receive(&mut self.socket)) {
            Ok((Reply::Failed { flaw, message, help }, _)) => {
                Err(Failure { flaw, cause: help.into_iter().fold(Diagnostic::new(message), Diagnostic::help) })
            }
            Ok(reply) => Ok(reply),
            Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                let cause = Diagnostic::new(format!("the kernel had not finished after {:.1} s", limit.as_secs_f64()));
                Err(Failure { flaw: Flaw::Hangs, cause: cause.help("`--time-limit` gives it longer") })
            }
            Err(_) => Err(self.last_words()),
        }
    }

    /// Why it died: the last error that it reported, with any help after that, or else its status.
    fn last_words(&mut self) -> Failure {
        let (status, mut bytes) = (self.child.kill().and_then(|()| self.child.wait()), Vec::new());
        let _ = self.errors.rewind().and_then(|()| self.errors.by_ref().take(1 << 16).read_to_end(&mut bytes));
        let text = String::from_utf8_lossy(&bytes);
        let said = |prefix| text.lines().rev().find_map(|line| line.strip_prefix(prefix));
        let is_killed = status.as_ref().is_ok_and(|status| status.signal() == Some(Signal::KILL.as_raw()));
        let status = status.map_or_else(|cause| cause.to_string(), |status| status.to_string());
        let died =
            format!("the process that ran the kernel died ({status}) {}", text.lines().last().unwrap_or_default());
        let cause = Diagnostic::new(said("error: ").unwrap_or(died.trim_end()));
        let flaw = if is_killed { Flaw::Killed } else { Flaw::Crashes };
        Failure { flaw, cause: said("help: ").into_iter().fold(cause, Diagnostic::help) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
