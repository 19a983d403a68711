//! One back-end process, seen from its supervisor.
//!
//! Nothing here blocks for longer than a tick, and nothing relies on a pipe's closing: a fork of the owner may hold a
//! copy of either end for ever. Between ticks the worker is checked for its life, its time and its memory.

use std::io::{self, ErrorKind, Read, Write};
use std::mem;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::wire::{self, Answer, Garbled, Order};
use crate::{Cause, Error, Fault, Options, Reply, serve, system};

const TICK: Duration = Duration::from_millis(10);

/// The longest that a worker may need to start and take a request, if the time limit is no shorter.
const START_LIMIT: Duration = Duration::from_secs(30);

/// How long a worker has to obey the order to shut down.
const GRACE: Duration = Duration::from_secs(2);

/// How much of what a worker prints is kept to explain a fault.
const LAST_BYTES: usize = 4096;
const LAST_LINES: usize = 12;

/// Why a worker gave no reply. It is of no more use.
pub(super) enum Failure {
    /// No other worker need try.
    Final(Error),
    BeforeTaking(Fault),
    AfterTaking(Fault),
}

/// A running back end. Dropping it kills the process, and waits for it.
pub(super) struct Worker {
    process: Child,
    /// Each pipe is `None` once the other end has closed it.
    orders: Option<ChildStdin>,
    answers: Option<ChildStdout>,
    prints: Option<ChildStderr>,
    /// The start of the next message.
    received: Vec<u8>,
    printed: Vec<u8>,
    has_greeted: bool,
}

impl Worker {
    /// Does not wait for the greeting.
    pub(super) fn start(program: &Path) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own it does not get the terminal's Ctrl-C, which would look like a crash.
        let mut process = command.env(serve::OWNER, process::id().to_string()).process_group(0).spawn()?;
        let (orders, answers, prints) = (process.stdin.take(), process.stdout.take(), process.stderr.take());
        let (received, printed) = Default::default();
        let worker = Self { process, orders, answers, prints, received, printed, has_greeted: false };
        worker.orders.iter().try_for_each(system::set_nonblocking)?;
        worker.answers.iter().try_for_each(system::set_nonblocking)?;
        worker.prints.iter().try_for_each(system::set_nonblocking)?;
        Ok(worker)
    }

    pub(super) fn id(&self) -> u32 {
        self.process.id()
    }

    /// An error means that the host ignores `SIGCHLD`, or has waited for the process itself.
    pub(super) fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    pub(super) fn bytes(&self) -> u64 {
        system::private_bytes(self.id()).unwrap_or(0)
    }

    /// Sends `order`, and waits for the reply while it `is_wanted`.
    pub(super) fn compile(
        &mut self,
        mut order: &[u8],
        options: &Options,
        is_wanted: impl Fn() -> bool,
        on_taken: impl Fn(),
    ) -> Result<Reply, Failure> {
        let (mut is_taken, mut clock) = (false, Clock::new(options.time_limit.min(START_LIMIT)));
        self.printed.clear();
        let cause = loop {
            if !is_wanted() {
                return Err(Failure::Final(Error::ShutDown));
            }
            // Asked first, so that all that a dead worker wrote is read before it is given up.
            let is_alive = self.is_alive();
            let has_heard = self.exchange(&mut order, is_alive);
            match self.next_answer(options).map_err(Failure::Final)? {
                Ok(Some(Answer::Taken {})) if !is_taken => {
                    (is_taken, clock) = (true, Clock::new(options.time_limit));
                    on_taken();
                }
                Ok(Some(Answer::Done { reply })) if is_taken => return Ok(reply),
                Ok(Some(_)) | Err(Garbled) => break Cause::Garbled,
                Ok(None) if !is_alive && !has_heard => break Cause::Died(self.stop()),
                Ok(None) if !clock.has_ticked() => {}
                Ok(None) if clock.spent > clock.limit => break Cause::TimeLimit(clock.limit),
                Ok(None) if self.bytes() > options.memory_limit => break Cause::MemoryLimit(options.memory_limit),
                Ok(None) => {}
            }
        };
        let fault = Fault { cause, output: self.last_words() };
        Err(if is_taken { Failure::AfterTaking(fault) } else { Failure::BeforeTaking(fault) })
    }

    /// Tells an idle worker to exit, and kills it if it will not. One that is still starting has nothing to lose.
    pub(super) fn shut_down(mut self) {
        let (order, since) = (wire::frame(&Order::ShutDown {}), Instant::now());
        let mut order = order.as_slice();
        while self.has_greeted && self.prints.is_some() && self.is_alive() && since.elapsed() < GRACE {
            self.exchange(&mut order, true);
            self.received.clear();
        }
    }

    /// Moves what it can through each pipe, after waiting up to a tick if it `may_wait` and has no message in hand.
    /// Says whether any part of an answer came.
    fn exchange(&mut self, unsent: &mut &[u8], may_wait: bool) -> bool {
        if may_wait && !(self.has_greeted && wire::is_whole(&self.received)) {
            let write = self.orders.as_ref().filter(|_| !unsent.is_empty()).map(AsFd::as_fd);
            let read = [self.answers.as_ref().map(AsFd::as_fd), self.prints.as_ref().map(AsFd::as_fd)];
            system::wait_for_pipes(write, read, TICK);
        }
        if !unsent.is_empty() {
            *unsent = &unsent[transfer(&mut self.orders, |pipe| pipe.write(unsent))..];
        }
        self.read_prints();
        read(&mut self.answers, &mut self.received) > 0
    }

    fn read_prints(&mut self) {
        read(&mut self.prints, &mut self.printed);
        self.printed.drain(..self.printed.len().saturating_sub(LAST_BYTES));
    }

    /// The next answer, if all of it has come. An error is about the greeting.
    fn next_answer(&mut self, options: &Options) -> Result<Result<Option<Answer>, Garbled>, Error> {
        let (mut rest, path) = (self.received.as_slice(), || options.program.clone());
        if !self.has_greeted {
            match wire::take_greeting(&mut rest) {
                Ok(Some(version)) if version == wire::VERSION => self.has_greeted = true,
                Ok(Some(version)) => return Err(Error::Version { path: path(), version }),
                Ok(None) => return Ok(Ok(None)),
                Err(Garbled) => return Err(Error::Protocol { path: path() }),
            }
        }
        // A worker cannot send more than it may hold.
        let answer = wire::take(&mut rest, options.memory_limit);
        if rest.len() < self.received.len() {
            self.received = rest.to_vec();
        }
        Ok(answer)
    }

    fn last_words(&mut self) -> String {
        self.stop();
        self.read_prints();
        let printed = mem::take(&mut self.printed);
        let text = String::from_utf8_lossy(&printed);
        let lines: Vec<_> = text.lines().collect();
        lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
    }

    /// A process that is already exiting keeps its own status.
    fn stop(&mut self) -> Option<ExitStatus> {
        if self.is_alive() {
            system::kill_group(&mut self.process);
        }
        self.process.wait().ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Appends at most a pipe's worth to `bytes`, and gives the count.
fn read(pipe: &mut Option<impl Read>, bytes: &mut Vec<u8>) -> usize {
    let mut buffer = [0; 1 << 16];
    let count = transfer(pipe, |pipe| pipe.read(&mut buffer));
    bytes.extend_from_slice(&buffer[..count]);
    count
}

/// Reads or writes once, gives the count, and closes a pipe that has ended.
fn transfer<P>(pipe: &mut Option<P>, act: impl FnOnce(&mut P) -> io::Result<usize>) -> usize {
    match pipe.as_mut().map(act) {
        Some(Ok(count @ 1..)) => return count,
        Some(Err(error)) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
        _ => *pipe = None,
    }
    0
}

/// The time that a worker has had. A long gap between two looks means that the owner was suspended, by Ctrl-Z or a
/// debugger, and counts for little.
struct Clock {
    limit: Duration,
    spent: Duration,
    last: Instant,
}

impl Clock {
    fn new(limit: Duration) -> Self {
        Self { limit, spent: Duration::ZERO, last: Instant::now() }
    }

    fn has_ticked(&mut self) -> bool {
        let gap = self.last.elapsed();
        if gap >= TICK {
            (self.spent, self.last) = (self.spent + gap.min(25 * TICK), self.last + gap);
        }
        gap >= TICK
    }
}
