//! A pool whose owner forks.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, thread};

use crate::processes::{eventually, signal, state, until};
use crate::{Named, Stage, named, worker_of};

pub const TESTS: Named = named![
    a_child_has_its_own_workers_and_leaves_its_parents_alone,
    a_fork_may_come_at_any_moment,
    a_child_that_holds_the_pipes_hides_no_death,
];

/// A forked child, which is killed if it is dropped before its end.
pub struct Fork(pub libc::pid_t);

impl Fork {
    pub fn run(work: impl FnOnce()) -> Self {
        // SAFETY: the child runs only `work`, which is what is being tested, and exits without returning.
        match unsafe { libc::fork() } {
            ..0 => panic!("cannot fork"),
            0 => unsafe { libc::_exit(panic::catch_unwind(AssertUnwindSafe(work)).is_err().into()) },
            child => Self(child),
        }
    }

    /// A child that does nothing but hold what it has inherited.
    pub fn idle() -> Self {
        Self::run(|| until("it is killed", || false))
    }

    fn join(self) {
        let mut status = 0;
        // SAFETY: `status` can be written.
        until("the child exits", || unsafe { libc::waitpid(self.0, &mut status, libc::WNOHANG) } == self.0);
        mem::forget(self);
        assert_eq!(status, 0, "the child failed");
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        // SAFETY: the process is a child that has not been waited for.
        unsafe {
            libc::kill(self.0, libc::SIGKILL);
            libc::waitpid(self.0, &mut 0, 0);
        }
    }
}

fn a_child_has_its_own_workers_and_leaves_its_parents_alone() {
    let stage = Stage::new(3);
    let (cue, mut answered) = (stage.cue("wait", "gate"), stage.submit("echo answered"));
    let answerer = worker_of(eventually("it is answered", || answered.wait_for(Default::default())), "echo answered");
    let mut tickets = Some((answered, stage.hold("gate"), stage.hold("other gate")));
    stage.succeeds("echo");
    let before = stage.pool.statistics();

    Fork::run(|| {
        let (answered, awaited, dropped) = tickets.take().unwrap();
        assert_eq!(stage.pool.statistics(), Default::default());
        drop(dropped);
        assert_eq!(worker_of(answered.wait(), "echo answered"), answerer);
        let own = stage.succeeds("echo");
        stage.open("gate");
        assert!(!before.workers.contains(&own) && worker_of(awaited.wait(), &cue) == own);
        Fork::run(|| assert_ne!(stage.succeeds("echo"), own)).join();
        stage.pool.shut_down();
        assert_eq!(state(own), None);
    })
    .join();

    assert_eq!(stage.pool.statistics(), before);
    let (_, awaited, dropped) = tickets.unwrap();
    stage.open("other gate");
    assert!(before.workers.contains(&worker_of(awaited.wait(), &cue)));
    assert!(before.workers.contains(&worker_of(dropped.wait(), &stage.cue("wait", "other gate"))));
    assert_eq!(stage.pool.statistics().started, 3);
}

/// Other threads keep the pool's lock busy, and keep supervisors and workers starting and ending.
fn a_fork_may_come_at_any_moment() {
    let (stage, is_over) = (Stage::new(3), AtomicBool::new(false));
    let loads: [&(dyn Fn() + Sync); 3] =
        [&|| _ = stage.pool.statistics(), &|| _ = stage.succeeds("echo load"), &|| stage.hold("never").cancel()];
    let forks = || {
        for round in 0..60 {
            let cue = format!("echo {round}");
            let mut ticket = Some(stage.submit(&cue));
            let child = Fork::run(|| {
                worker_of(ticket.take().unwrap().wait(), &cue);
                stage.succeeds("echo load");
                stage.pool.shut_down();
            });
            worker_of(ticket.unwrap().wait(), &cue);
            child.join();
        }
    };
    thread::scope(|scope| {
        for load in loads {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    load();
                }
            });
        }
        let outcome = scope.spawn(forks).join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
    assert_eq!(stage.pool.statistics().faults, 0);
}

/// A fork while a worker is being started holds the worker's own ends of the pipes, as the script's `sleep` does here.
fn a_child_that_holds_the_pipes_hides_no_death() {
    let stage = Stage::scripted(r#"exec 3<&0; sleep 1000 <&3 & echo $! >> "$0.holders"; exec "$ACTOR""#, |_| {});
    let (first, holder) = (stage.succeeds("echo"), Fork::idle());
    assert_ne!(stage.succeeds(&stage.cue("crash-once", "mark")), first);
    stage.pool.shut_down();
    assert!(stage.pool.statistics().workers.is_empty());
    drop(holder);
    let holders = std::fs::read_to_string(stage.path("backend.holders")).unwrap();
    holders.lines().for_each(|holder| _ = signal("KILL", holder.parse().unwrap()));
}
