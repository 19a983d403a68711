//! The process in which candidates run.

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Signal, getpid, kill_process};
use tegula_ir::{Diagnostic, Registry, Result, bail};
use tegula_runtime::{Argument, cpu};

use super::messages::{self, Reply, Request};
use super::reference::Reference;
use super::stand::{Loaded, Stand};
use crate::cli::batch;
use crate::console::{self, diagnostic};
use crate::tune::Flaw;

/// The hidden subcommand that this is.
pub(in crate::cli) const COMMAND: &str = "run-candidates";

/// The most runs that are queued without a look at the clock.
const BATCH_LIMIT: usize = 256;

type Message = (Request, Vec<Argument>);

pub(in crate::cli) fn main(registry: &Registry) -> ExitCode {
    let socket = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from);
    let served = socket.and_then(|socket| socket.peer_addr().and_then(|_| serve(registry, &socket)));
    console::finish(
        served.map_err(|cause| diagnostic(format!("`{COMMAND}` cannot reach `tegula tune`: {cause}"))),
        None,
    )
}

fn serve(registry: &Registry, socket: &UnixStream) -> io::Result<()> {
    let ((sender, requests), incoming) = (mpsc::channel(), socket.try_clone()?);
    thread::Builder::new().spawn(move || listen(incoming, &sender))?;
    cpu::exit_on_fault();
    let mut session = match Session::start(registry, requests.recv().map_err(io::Error::other)?) {
        Ok(session) => session,
        Err(cause) => return messages::send(socket, &failed(Flaw::Untried, &cause), &[]),
    };
    messages::send(socket, &Reply::Done, &[])?;
    requests.iter().try_for_each(|message| {
        let reply = session.answer(message);
        let adopted = if let Reply::Agrees { adopted } = &reply { &adopted[..] } else { &[] };
        messages::send(
            socket,
            &reply,
            &adopted.iter().map(|&output| session.reference.expected(output)).collect::<Vec<_>>(),
        )
    })
}

/// Has a thread of its own, so that it sees the parent go even while a kernel hangs.
fn listen(socket: UnixStream, requests: &Sender<Message>) {
    let mut socket = BufReader::new(socket);
    while messages::receive(&mut socket).is_ok_and(|message| requests.send(message).is_ok()) {}
    // An ordinary exit would run the handlers of a GPU's driver, which may wait for the kernel.
    let _ = kill_process(getpid(), Signal::KILL);
}

fn failed(flaw: Flaw, cause: &Diagnostic) -> Reply {
    Reply::Failed { flaw, message: cause.message().into(), help: cause.advice().map(String::from) }
}

struct Session<'r> {
    registry: &'r Registry,
    reference: Reference,
    stand: Stand,
    /// The fewest runs in a sample.
    runs: usize,
    codes: HashMap<String, Result<Loaded>>,
}

impl<'r> Session<'r> {
    fn start(registry: &'r Registry, (request, mut inputs): Message) -> Result<Self> {
        let Request::Start { setup, known, is_complete } = request else { bail!("expected to be started") };
        let outputs = inputs.split_off(setup.signature.parameters.len());
        let stand = Stand::new(&setup, &inputs)?;
        let reference = Reference::new(&setup, inputs, known.into_iter().zip(outputs).collect(), is_complete);
        Ok(Self { registry, reference, stand, runs: setup.runs, codes: HashMap::new() })
    }

    fn answer(&mut self, (request, values): Message) -> Reply {
        match request {
            Request::Start { .. } => unreachable!("a child is started once"),
            Request::Load(names) => {
                let loaded =
                    batch::map(values.as_chunks().0, names.len(), |parts| self.stand.load(self.registry, parts));
                self.codes.extend(names.into_iter().zip(loaded));
                Reply::Done
            }
            Request::Time { name, grid, duration } => self.time(&name, grid, duration),
            Request::Compare => match self.stand.outputs().map(|outputs| self.reference.judge(outputs)) {
                Ok(Ok(adopted)) => Reply::Agrees { adopted },
                Ok(Err(difference)) => failed(Flaw::Wrong, &difference),
                Err(cause) => failed(Flaw::Crashes, &cause),
            },
        }
    }

    fn time(&mut self, name: &str, grid: [u32; 3], duration: Option<Duration>) -> Reply {
        let code = match &self.codes[name] {
            Ok(code) => code,
            Err(cause) => return failed(Flaw::Unfit, cause),
        };
        // Restoring a buffer that the kernel only reads would push it out of the cache for nothing.
        let written = self.reference.written_inputs();
        let (start, mut runs, mut least) = (Instant::now(), duration.map_or(1, |_| self.runs), f64::MAX);
        loop {
            match self.stand.run(code, grid, runs, &written) {
                Ok(seconds) => least = seconds.into_iter().fold(least, f64::min),
                Err(cause) => return failed(Flaw::Crashes, &cause),
            }
            if start.elapsed() >= duration.unwrap_or_default() {
                return Reply::Seconds(least);
            }
            runs = runs.saturating_mul(2).min(BATCH_LIMIT);
        }
    }
}
