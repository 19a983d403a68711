//! The thread that owns a worker: it feeds it jobs, replaces it when it fails, and decides who is to blame.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, ptr};

use super::queue::{Job, Next, Outcome, Queue};
use super::worker::{Failure, Worker};
use crate::wire::{self, Order};
use crate::{Error, Reply, reproducer, system};

/// How many workers may fail before they have taken a request, until the back end is held to be broken.
const FALSE_STARTS: usize = 5;

/// A worker that holds more than this after a reply, or more than half its limit, is replaced. The allocator seldom
/// gives back what one huge module has taken.
const GROWN_BYTES: u64 = 256 << 20;

/// How often an idle worker is looked at, so that a dead one does not linger as a zombie.
const IDLE_TICK: Duration = Duration::from_millis(500);

thread_local! {
    static SERVED: Cell<*const Queue> = const { Cell::new(ptr::null()) };
}

/// Starts an idle supervisor, which starts its worker at once.
pub(super) fn start(queue: Arc<Queue>) -> io::Result<()> {
    system::spawn_thread(move || {
        SERVED.set(Arc::as_ptr(&queue));
        Supervisor { queue: &queue, worker: None }.run();
        queue.leave();
    })
}

pub(super) fn is_this_thread_of(queue: &Queue) -> bool {
    ptr::eq(SERVED.get(), queue)
}

struct Supervisor<'q> {
    queue: &'q Queue,
    worker: Option<Worker>,
}

impl Supervisor<'_> {
    fn run(mut self) {
        // A failure will come again with the first job, whose ticket can report it.
        let _ = self.worker();
        while let Some(job) = self.next_job() {
            let was_alone = self.queue.has_one_supervisor();
            let outcome = self.compile(&job);
            // What this worker lacked may be what the others hold.
            if outcome.as_ref().is_err_and(Error::may_be_shortage) && !(was_alone && self.queue.has_one_supervisor()) {
                return self.queue.give_back(job);
            }
            self.retire_if_grown();
            self.queue.finish(&job, outcome);
        }
        self.dismiss(Worker::shut_down);
    }

    /// Waits for a job, for as long as there is a worker worth keeping.
    fn next_job(&mut self) -> Option<Arc<Job>> {
        let since = Instant::now();
        loop {
            let is_alive = self.worker.as_mut().is_some_and(Worker::is_alive);
            let left = self.queue.options.idle_limit.saturating_sub(since.elapsed());
            let patience = if is_alive { left.min(IDLE_TICK) } else { Duration::ZERO };
            match self.queue.next(patience) {
                Next::Run(job) => return Some(job),
                Next::Wait if !patience.is_zero() => {}
                Next::Wait | Next::Leave => return None,
            }
        }
    }

    fn compile(&mut self, job: &Job) -> Outcome {
        let (queue, path) = (self.queue, || self.queue.options.program.clone());
        let order = wire::frame(&Order::Compile { request: job.request.clone() });
        let (mut first_fault, mut false_starts) = (None, 0);
        loop {
            let failure = match self.attempt(job, &order) {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            self.dismiss(drop);
            match failure {
                Failure::Final(error) => return Err(error),
                Failure::BeforeTaking(fault) => {
                    false_starts += 1;
                    if false_starts == FALSE_STARTS {
                        return Err(Error::Unavailable { path: path(), fault });
                    }
                }
                Failure::AfterTaking(fault) => {
                    queue.count(|statistics| statistics.faults += 1);
                    if let Some(first) = first_fault.replace(fault.clone()) {
                        let reproducer = reproducer::save(&job.request, fault.cause, &queue.options.reproducers);
                        return Err(Error::Failed { path: path(), faults: Box::new([first, fault]), reproducer });
                    }
                }
            }
        }
    }

    fn attempt(&mut self, job: &Job, order: &[u8]) -> Result<Reply, Failure> {
        let queue = self.queue;
        let is_wanted = || job.outcome.get().is_none();
        let on_taken = || queue.count(|statistics| statistics.attempts += 1);
        self.worker().map_err(Failure::Final)?.compile(order, &queue.options, is_wanted, on_taken)
    }

    /// The worker, started now if there is none.
    fn worker(&mut self) -> Result<&mut Worker, Error> {
        if let Some(worker) = self.worker.take() {
            return Ok(self.worker.insert(worker));
        }
        let path = &self.queue.options.program;
        let worker = Worker::start(path).map_err(|cause| Error::Start { path: path.clone(), cause: cause.into() })?;
        self.queue.count(|statistics| {
            statistics.started += 1;
            statistics.workers.push(worker.id());
        });
        Ok(self.worker.insert(worker))
    }

    fn retire_if_grown(&mut self) {
        let most = GROWN_BYTES.min(self.queue.options.memory_limit / 2);
        if self.worker.as_ref().is_some_and(|worker| worker.bytes() > most) {
            self.queue.count(|statistics| statistics.retired += 1);
            self.dismiss(Worker::shut_down);
        }
    }

    fn dismiss(&mut self, end: fn(Worker)) {
        if let Some(worker) = self.worker.take() {
            let id = worker.id();
            end(worker);
            self.queue.count(|statistics| statistics.workers.retain(|&other| other != id));
        }
    }
}
