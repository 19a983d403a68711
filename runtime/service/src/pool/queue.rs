//! What tickets and supervisors share. One lock guards it, and is never held across a call to a worker or a waker.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{io, mem};

use super::{Statistics, supervisor};
use crate::{Error, Options, Reply, Request};

/// After the system has had no room for a worker, the pool makes do with those that it has for so long.
const RESPITE: Duration = Duration::from_secs(5);

pub(super) type Outcome = Result<Reply, Error>;

/// One compile, which any number of tickets may wait for.
pub(super) struct Job {
    pub(super) request: Arc<Request>,
    /// Set once the job has left the queue's books, for whatever reason. A worker that is still on it is then stopped.
    pub(super) outcome: OnceLock<Outcome>,
    /// That of its first ticket.
    number: u64,
}

pub(super) struct Queue {
    pub(super) options: Options,
    state: Mutex<State>,
    /// Wakes idle supervisors.
    work: Condvar,
    /// Wakes those who wait for the supervisors to leave.
    departure: Condvar,
}

#[derive(Default)]
struct State {
    /// The jobs that are waiting or running.
    in_flight: HashMap<Arc<Request>, Entry>,
    /// The jobs that no supervisor has taken, by number.
    waiting: BTreeMap<u64, Arc<Job>>,
    supervisors: usize,
    /// The supervisors that have no job.
    idle: usize,
    /// The calls of `shut_down` in progress, and one more after `close`.
    closers: usize,
    /// When a job was last given back.
    last_shortage: Option<Instant>,
    statistics: Statistics,
}

struct Entry {
    job: Arc<Job>,
    /// By number, each with the waker of its last poll.
    tickets: BTreeMap<u64, Option<Waker>>,
}

/// What an idle supervisor is to do.
pub(super) enum Next {
    Run(Arc<Job>),
    Wait,
    Leave,
}

impl Queue {
    pub(super) fn new(options: Options) -> Self {
        Self { options, state: Mutex::default(), work: Condvar::new(), departure: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn statistics(&self) -> Statistics {
        self.lock().statistics.clone()
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Statistics)) {
        change(&mut self.lock().statistics);
    }

    /// Gives the job for `request`, and the number of a new ticket for it.
    pub(super) fn submit(self: &Arc<Self>, request: Arc<Request>) -> (Arc<Job>, u64) {
        let mut state = self.lock();
        state.statistics.submitted += 1;
        let number = state.statistics.submitted;
        if let Some(entry) = state.in_flight.get_mut(&request) {
            entry.tickets.insert(number, None);
            let job = entry.job.clone();
            state.statistics.joined += 1;
            return (job, number);
        }
        let job = Arc::new(Job { request: request.clone(), outcome: OnceLock::new(), number });
        state.in_flight.insert(request, Entry { job: job.clone(), tickets: [(number, None)].into() });
        state.waiting.insert(number, job.clone());
        self.work.notify_one();
        self.staff(state);
        (job, number)
    }

    /// Has `waker` woken when `job` has its outcome, unless it has that already.
    pub(super) fn watch(&self, job: &Job, ticket: u64, waker: &Waker) {
        let mut waker = Some(waker.clone());
        if let Some(slot) = self.lock().entry(job).and_then(|entry| entry.tickets.get_mut(&ticket)) {
            mem::swap(slot, &mut waker);
        }
    }

    /// Gives up a ticket, and with the last one the job.
    pub(super) fn release(&self, job: &Job, ticket: u64) {
        let mut state = self.lock();
        let Some(entry) = state.entry(job) else { return };
        let waker = entry.tickets.remove(&ticket);
        if entry.tickets.is_empty() {
            state.statistics.cancelled += 1;
            // Nobody will read the outcome, but having one stops the job.
            state.settle(job, Err(Error::ShutDown));
        }
        // A waker's drop may run any code.
        drop((state, waker));
    }

    pub(super) fn warm_up(self: &Arc<Self>) {
        let mut state = self.lock();
        if state.idle == 0 && self.has_room(&state) {
            // The request that follows will report a failure.
            let _ = self.hire(&mut state);
        }
    }

    pub(super) fn shut_down(self: &Arc<Self>) {
        let mut state = self.lock();
        state.closers += 1;
        let wakers = state.fail_all(&Error::ShutDown);
        self.work.notify_all();
        // A waker may drop the last handle, and a supervisor cannot wait for itself.
        let own = usize::from(supervisor::is_this_thread_of(self));
        state =
            self.departure.wait_while(state, |state| state.supervisors > own).unwrap_or_else(PoisonError::into_inner);
        state.closers -= 1;
        self.staff(state);
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Shuts down for good, so that even a supervisor that calls this leaves.
    pub(super) fn close(self: &Arc<Self>) {
        self.lock().closers += 1;
        self.shut_down();
    }

    /// For an idle supervisor: waits at most `patience` for a job.
    pub(super) fn next(&self, patience: Duration) -> Next {
        let nothing_to_do = |state: &mut State| state.closers == 0 && state.waiting.is_empty();
        let (mut state, _) =
            self.work.wait_timeout_while(self.lock(), patience, nothing_to_do).unwrap_or_else(PoisonError::into_inner);
        if state.closers > 0 {
            return Next::Leave;
        }
        let Some((_, job)) = state.waiting.pop_first() else { return Next::Wait };
        state.idle -= 1;
        Next::Run(job)
    }

    /// For a supervisor that is done with `job`. It is idle before anyone hears of it, so that a caller who compiles
    /// one module after another keeps to one worker.
    pub(super) fn finish(&self, job: &Job, outcome: Outcome) {
        let mut state = self.lock();
        state.idle += 1;
        let wakers = state.settle(job, outcome);
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
    }

    pub(super) fn has_one_supervisor(&self) -> bool {
        self.lock().supervisors == 1
    }

    /// For a supervisor that can get no worker for `job`, and so is about to leave.
    pub(super) fn give_back(&self, job: Arc<Job>) {
        let mut state = self.lock();
        (state.idle, state.last_shortage) = (state.idle + 1, Some(Instant::now()));
        if job.outcome.get().is_none() {
            state.waiting.insert(job.number, job);
            self.work.notify_one();
        }
    }

    /// For an idle supervisor whose worker is gone. If a job has come meanwhile, another takes its place.
    pub(super) fn leave(self: &Arc<Self>) {
        let mut state = self.lock();
        state.idle -= 1;
        state.supervisors -= 1;
        self.departure.notify_all();
        self.staff(state);
    }

    /// Starts supervisors for the jobs that the idle ones will not take, as far as there is room.
    fn staff(self: &Arc<Self>, mut state: MutexGuard<State>) {
        let mut refusal = self.options.refusal.clone();
        while state.waiting.len() > state.idle && self.has_room(&state) {
            if let Err(cause) = self.hire(&mut state) {
                let error = Error::Start { path: self.options.program.clone(), cause: cause.into() };
                refusal = Some(error).filter(|_| state.supervisors == 0);
                break;
            }
        }
        let wakers = refusal.map(|error| state.fail_all(&error));
        drop(state);
        wakers.into_iter().flatten().for_each(Waker::wake);
    }

    fn has_room(&self, state: &State) -> bool {
        let is_short = state.last_shortage.is_some_and(|moment| moment.elapsed() < RESPITE);
        let most = if is_short { 1 } else { self.options.workers.get() };
        state.supervisors < most && state.closers == 0 && self.options.refusal.is_none()
    }

    fn hire(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        supervisor::start(self.clone())?;
        state.supervisors += 1;
        state.idle += 1;
        Ok(())
    }
}

impl State {
    /// The entry of `job` while it is in flight. After that, its request may belong to a later job.
    fn entry(&mut self, job: &Job) -> Option<&mut Entry> {
        self.in_flight.get_mut(&job.request).filter(|entry| entry.job.number == job.number)
    }

    /// Gives `job` its outcome unless it has one, and returns those to wake.
    fn settle(&mut self, job: &Job, outcome: Outcome) -> Vec<Waker> {
        if job.outcome.set(outcome).is_err() {
            return Vec::new();
        }
        self.waiting.remove(&job.number);
        self.in_flight
            .remove(&job.request)
            .into_iter()
            .flat_map(|entry| entry.tickets.into_values().flatten())
            .collect()
    }

    fn fail_all(&mut self, error: &Error) -> Vec<Waker> {
        let jobs: Vec<_> = self.in_flight.values().map(|entry| entry.job.clone()).collect();
        jobs.iter().flat_map(|job| self.settle(job, Err(error.clone()))).collect()
    }
}
