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
        let (mut is_taken, mut allowance) = (false, Allowance::to_start(options));
        self.printed.clear();
        let cause = loop {
            if !is_wanted() {
                return Err(Failure::Final(Error::ShutDown));
            }
            // Asked first, so that all that a dead worker wrote is read before it is given up.
            let is_alive = self.is_alive();
            let has_heard = self.exchange(&mut order, is_alive);
            self.check_greeting(&options.program).map_err(Failure::Final)?;
            match self.next_answer(options.memory_limit) {
                Ok(Some(Answer::Taken {})) if !is_taken => {
                    (is_taken, allowance) = (true, Allowance::to_compile(options));
                    on_taken();
                }
                Ok(Some(Answer::Done { reply })) if is_taken => return Ok(reply),
                Ok(Some(_)) | Err(Garbled) => break Cause::Garbled,
                Ok(None) if !is_alive && !has_heard => break Cause::Died(self.stop()),
                Ok(None) if let Some(cause) = allowance.passed_by(self) => break cause,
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

    /// Checks the greeting, once all of it has come.
    fn check_greeting(&mut self, program: &Path) -> Result<(), Error> {
        if self.has_greeted {
            return Ok(());
        }
        match self.take(wire::take_greeting) {
            Ok(Some(version)) if version != wire::VERSION => Err(Error::Version { path: program.into(), version }),
            Ok(version) => {
                self.has_greeted = version.is_some();
                Ok(())
            }
            Err(Garbled) => Err(Error::Protocol { path: program.into() }),
        }
    }

    /// The next answer, if all of it has come. A worker cannot send more than it may hold.
    fn next_answer(&mut self, longest: u64) -> Result<Option<Answer>, Garbled> {
        if self.has_greeted { self.take(|bytes| wire::take(bytes, longest)) } else { Ok(None) }
    }

    /// Forgets the received bytes that `read` moves past.
    fn take<T>(&mut self, read: impl FnOnce(&mut &[u8]) -> T) -> T {
        let mut rest = self.received.as_slice();
        let taken = read(&mut rest);
        if rest.len() < self.received.len() {
            self.received = rest.to_vec();
        }
        taken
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

/// The time and memory that a worker may use, and the time that it has had.
struct Allowance {
    time: Duration,
    bytes: u64,
    spent: Duration,
    last_look: Instant,
}

impl Allowance {
    fn to_compile(options: &Options) -> Self {
        Self { time: options.time_limit, bytes: options.memory_limit, spent: Duration::ZERO, last_look: Instant::now() }
    }

    /// To start and take a request. However tight the limits are, it is the request that should meet them.
    fn to_start(options: &Options) -> Self {
        let time = options.time_limit.clamp(Duration::from_secs(1), Duration::from_secs(30));
        Self { time, bytes: options.memory_limit.max(256 << 20), ..Self::to_compile(options) }
    }

    /// The limit that `worker` has passed. It looks at most once a tick.
    fn passed_by(&mut self, worker: &Worker) -> Option<Cause> {
        let gap = Some(self.last_look.elapsed()).filter(|&gap| gap >= TICK)?;
        self.last_look += gap;
        // A long gap means that the owner was suspended, by Ctrl-Z or a debugger, and a worker may have waited for it.
        self.spent += gap.min(25 * TICK);
        if self.spent > self.time {
            return Some(Cause::TimeLimit(self.time));
        }
        (worker.bytes() > self.bytes).then_some(Cause::MemoryLimit(self.bytes))
    }
}
