//! The caller's claim on a reply.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{fmt, process};

use super::Pool;
use super::queue::Job;
use crate::{Error, Reply, Request};

/// A request that has been submitted. Wait for it, or await it on any executor. Dropping it [cancels](Self::cancel).
///
/// In the child of a `fork`, a ticket that had no reply yet submits its request again, to the child's workers.
#[must_use = "dropping a ticket cancels its request"]
pub struct Ticket {
    pool: Pool,
    job: Arc<Job>,
    number: u64,
    /// The process whose queue has the job.
    process: u32,
}

impl Ticket {
    pub(super) fn new(pool: Pool, request: Arc<Request>) -> Self {
        let (job, number) = pool.queue().submit(request);
        Self { pool, job, number, process: process::id() }
    }

    /// Waits for the reply.
    pub fn wait(mut self) -> Result<Reply, Error> {
        loop {
            if let Some(outcome) = self.wait_for(Duration::MAX) {
                return outcome;
            }
        }
    }

    /// Waits for the reply, but no longer than `timeout`. With a timeout of zero it only looks.
    pub fn wait_for(&mut self, timeout: Duration) -> Option<Result<Reply, Error>> {
        let (start, waker) = (Instant::now(), Waker::from(Arc::new(Unpark(thread::current()))));
        loop {
            if let Poll::Ready(outcome) = Pin::new(&mut *self).poll(&mut Context::from_waker(&waker)) {
                return Some(outcome);
            }
            thread::park_timeout(timeout.checked_sub(start.elapsed()).filter(|left| !left.is_zero())?);
        }
    }

    /// Gives up the request. Unless an identical one still waits, it is dropped from the queue, or its worker is
    /// stopped.
    pub fn cancel(self) {}
}

impl Future for Ticket {
    type Output = Result<Reply, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        if self.job.outcome.get().is_none() {
            if self.process != process::id() {
                *self = Self::new(self.pool.clone(), self.job.request.clone());
            }
            self.pool.queue().watch(&self.job, self.number, context.waker());
        }
        self.job.outcome.get().cloned().map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.job.outcome.get().is_none() && self.process == process::id() {
            self.pool.queue().release(&self.job, self.number);
        }
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Ticket").field("ready", &self.job.outcome.get().is_some()).finish_non_exhaustive()
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
