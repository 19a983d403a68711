//! The pool: tickets on one side, worker processes on the other, and a queue between them.
//!
//! ```text
//! Ticket ─┐                 ┌─► supervisor ══ pipes ══ worker
//! Ticket ─┴► Job ─► Queue ──┤
//! Ticket ──► Job ─►         └─► supervisor ══ pipes ══ worker
//! ```
//!
//! Identical requests share a job. A supervisor is a thread that owns one worker, and nothing else touches that process
//! or its pipes. A fork copies no thread, so a child cannot reach its parent's workers, and it makes a queue of its
//! own.

mod queue;
mod supervisor;
mod ticket;
mod worker;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use self::queue::Queue;
pub use self::ticket::Ticket;
use crate::system::{self, PerProcess};
use crate::{Error, Options, Reply, Request};

/// Back-end processes that compile requests in parallel. They start on demand, and are replaced when they fail.
///
/// Clones share the workers, which are shut down when the last clone and the last [`Ticket`] are gone. After a `fork`,
/// the child's copy of a pool starts workers of its own.
#[derive(Clone)]
pub struct Pool(Arc<Handle>);

struct Handle {
    options: Options,
    queue: PerProcess<Arc<Queue>>,
}

static SHARED: PerProcess<Pool> = PerProcess::new();

impl Pool {
    /// A pool with no workers yet.
    pub fn new(options: Options) -> Self {
        Self(Arc::new(Handle { options: options.anchored(), queue: PerProcess::new() }))
    }

    /// The process's own pool, with the default [`Options`]. It is shut down when the process exits.
    pub fn shared() -> &'static Self {
        extern "C" fn shut_down() {
            SHARED.get().into_iter().for_each(Pool::shut_down);
        }
        SHARED.get_or_make(|| {
            system::at_exit(shut_down);
            Self::new(Options::default())
        })
    }

    /// Queues `request`, or joins an identical one that is queued or running. It does not wait for a worker.
    pub fn submit(&self, request: Request) -> Ticket {
        Ticket::new(self.clone(), Arc::new(request))
    }

    /// [Submits](Self::submit) `request`, and waits for the reply.
    pub fn compile(&self, request: Request) -> Result<Reply, Error> {
        self.submit(request).wait()
    }

    /// Starts a worker if none is idle and there is room, so that its start-up overlaps what the caller does next.
    pub fn warm_up(&self) {
        self.queue().warm_up();
    }

    /// The program that workers run. Asking starts none.
    pub fn backend_path(&self) -> &Path {
        &self.0.options.program
    }

    /// What the pool has done in this process.
    pub fn statistics(&self) -> Statistics {
        self.queue().statistics()
    }

    /// Fails the requests in flight with [`Error::ShutDown`], and returns when every worker is gone. A later request
    /// starts workers again.
    pub fn shut_down(&self) {
        self.0.queue.get().into_iter().for_each(Queue::shut_down);
    }

    fn queue(&self) -> &Arc<Queue> {
        self.0.queue.get_or_make(|| Arc::new(Queue::new(self.0.options.clone())))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.queue.get().into_iter().for_each(Queue::close);
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.0.options).finish()
    }
}

/// Counts of what a [`Pool`] has done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Requests that were submitted.
    pub submitted: u64,
    /// Those that joined an identical one.
    pub joined: u64,
    /// Compiles that were dropped or stopped, since no ticket waited for them any more.
    pub cancelled: u64,
    /// Times that a worker took a request.
    pub attempts: u64,
    /// Attempts that ended in a [`Fault`](crate::Fault).
    pub faults: u64,
    /// Workers that were started.
    pub started: u64,
    /// Workers that were sent away because they had grown.
    pub retired: u64,
    /// The process ids of the workers that there are now.
    pub workers: Vec<u32>,
}
