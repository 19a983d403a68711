//! Queueing, joining, cancelling and shutting down, with workers that behave.

use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use tegula_service::{Error, Ticket};

use crate::processes::{signal, state, until};
use crate::{Named, Stage, named, request, worker_of};

pub const TESTS: Named = named![
    workers_start_on_demand_up_to_the_limit,
    a_warm_worker_takes_the_first_request,
    large_messages_cross_whole,
    identical_requests_compile_once,
    a_cancelled_request_leaves_the_queue,
    cancelling_stops_the_worker_only_with_the_last_ticket,
    threads_that_submit_and_cancel_the_same_requests_get_their_own_replies,
    a_ticket_is_a_future,
    a_waker_may_drop_the_last_handle,
    shutting_down_fails_what_is_in_flight_and_leaves_no_process,
    the_last_handle_takes_the_workers_with_it,
    a_worker_exits_by_itself_when_told_to,
    a_worker_that_ignores_the_order_to_exit_is_killed,
    an_idle_worker_leaves,
];

fn workers_start_on_demand_up_to_the_limit() {
    let stage = Stage::new(3);
    assert!(stage.pool.backend_path().is_absolute());
    assert_eq!(stage.pool.statistics().started, 0);
    let first = stage.succeeds("echo 0");
    assert!((1..50).all(|number| stage.succeeds(&format!("echo {number}")) == first));

    let held = ["a", "b", "c"].map(|gate| stage.hold(gate));
    let mut queued = stage.submit("echo queued");
    assert!(queued.wait_for(Duration::from_millis(50)).is_none());
    stage.open("b");
    worker_of(queued.wait(), "echo queued");
    assert_eq!(stage.pool.statistics().started, 3);
    drop(held);
}

fn a_warm_worker_takes_the_first_request() {
    let stage = Stage::new(4);
    (0..3).for_each(|_| stage.pool.warm_up());
    until("it starts", || stage.pool.statistics().started == 1);
    assert_eq!(stage.pool.statistics().workers, [stage.succeeds("echo")]);
}

fn large_messages_cross_whole() {
    let stage = Stage::new(1);
    for length in [(1 << 16) - 40, 1 << 16, 5 << 20] {
        stage.succeeds(&format!("echo {}", "é".repeat(length / 2)));
    }
}

fn identical_requests_compile_once() {
    let stage = Stage::new(2);
    let (running, cue) = (stage.hold("gate"), stage.cue("wait", "gate"));
    let different = request(&cue).with_entry("other");
    let tickets = [running, stage.submit(&cue), stage.submit(&cue), stage.pool.submit(different)];
    stage.open("gate");
    tickets.into_iter().for_each(|ticket| _ = worker_of(ticket.wait(), &cue));
    let statistics = stage.pool.statistics();
    assert_eq!((statistics.submitted, statistics.joined, statistics.attempts), (4, 2, 2));

    stage.succeeds(&cue);
    assert_eq!(stage.pool.statistics().attempts, 3, "the pool is no cache");
}

fn a_cancelled_request_leaves_the_queue() {
    let stage = Stage::new(1);
    let running = stage.hold("gate");
    stage.submit("crash").cancel();
    drop(stage.submit("hang"));
    stage.open("gate");
    assert_eq!(worker_of(running.wait(), &stage.cue("wait", "gate")), stage.succeeds("echo"));
    let statistics = stage.pool.statistics();
    assert_eq!((statistics.cancelled, statistics.attempts), (2, 2));
}

fn cancelling_stops_the_worker_only_with_the_last_ticket() {
    let stage = Stage::new(1);
    let (first, cue) = (stage.hold("gate"), stage.cue("wait", "gate"));
    let (mut second, worker) = (stage.submit(&cue), stage.pool.statistics().workers[0]);
    first.cancel();
    assert!(second.wait_for(Duration::from_millis(50)).is_none());
    stage.open("gate");
    assert_eq!(worker_of(second.wait(), &cue), worker);

    stage.hold("never").cancel();
    assert_ne!(stage.succeeds("echo"), worker);
    assert_eq!(state(worker), None);
    let statistics = stage.pool.statistics();
    assert_eq!((statistics.cancelled, statistics.faults), (1, 0));
}

fn threads_that_submit_and_cancel_the_same_requests_get_their_own_replies() {
    let stage = Stage::new(3);
    let churn = |thread: usize| {
        for round in 0..200 {
            let cue = format!("echo {}", round % 5);
            let ticket = stage.submit(&cue);
            if (round + thread).is_multiple_of(3) { ticket.cancel() } else { _ = worker_of(ticket.wait(), &cue) }
        }
    };
    thread::scope(|scope| (0..6).for_each(|thread| _ = scope.spawn(move || churn(thread))));
    assert_eq!(stage.pool.statistics().faults, 0);
}

/// An executor's task, which owns its future and says when it is woken.
struct Task(Mutex<Option<Ticket>>, mpsc::Sender<()>);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        let woken = self.1.clone();
        drop(self);
        woken.send(()).unwrap();
    }
}

fn a_ticket_is_a_future() {
    let (stage, (sender, woken)) = (Stage::new(1), mpsc::channel());
    let (mut ticket, waker) = (stage.hold("gate"), Waker::from(Arc::new(Task(Mutex::default(), sender))));
    let mut poll = |waker| Pin::new(&mut ticket).poll(&mut Context::from_waker(waker));
    assert!(poll(Waker::noop()).is_pending() && poll(&waker).is_pending());
    stage.open("gate");
    woken.recv().unwrap();
    let Poll::Ready(outcome) = poll(&waker) else { panic!("it was woken for nothing") };
    worker_of(outcome, &stage.cue("wait", "gate"));
}

fn a_waker_may_drop_the_last_handle() {
    let (stage, (sender, woken)) = (Stage::with(|options| options.idle_limit = Duration::MAX), mpsc::channel());
    let (mut ticket, task) = (stage.hold("gate"), Arc::new(Task(Mutex::default(), sender)));
    assert!(Pin::new(&mut ticket).poll(&mut Context::from_waker(&task.clone().into())).is_pending());
    *task.0.lock().unwrap() = Some(ticket);
    let (gate, worker) = (stage.path("gate"), stage.pool.statistics().workers[0]);
    drop((stage.pool, task));
    std::fs::write(gate, "").unwrap();
    woken.recv().unwrap();
    until("the worker is gone", || state(worker).is_none());
}

fn shutting_down_fails_what_is_in_flight_and_leaves_no_process() {
    let stage = Stage::new(2);
    let tickets = [stage.hold("a"), stage.hold("b"), stage.submit("echo queued")];
    let workers = stage.pool.statistics().workers;
    stage.pool.clone().shut_down();
    assert_eq!(workers.into_iter().map(state).collect::<Vec<_>>(), [None, None]);
    assert!(stage.pool.statistics().workers.is_empty());
    assert!(tickets.into_iter().all(|ticket| matches!(ticket.wait(), Err(Error::ShutDown))));
    stage.succeeds("echo again");
}

fn the_last_handle_takes_the_workers_with_it() {
    let stage = Stage::new(1);
    let ticket = stage.submit("echo");
    drop(stage.pool);
    assert_eq!(state(worker_of(ticket.wait(), "echo")), None);
}

fn a_worker_exits_by_itself_when_told_to() {
    let stage = Stage::scripted(r#""$ACTOR" && : > "$0.exited""#, |_| {});
    // A machine may be so busy that the pool loses patience first.
    until("it exits in time", || {
        stage.succeeds("echo");
        stage.pool.shut_down();
        stage.path("backend.exited").exists()
    });
}

fn a_worker_that_ignores_the_order_to_exit_is_killed() {
    let stage = Stage::new(1);
    let worker = stage.succeeds("echo");
    assert!(signal("STOP", worker));
    stage.pool.shut_down();
    assert_eq!(state(worker), None);
}

fn an_idle_worker_leaves() {
    let stage = Stage::with(|options| options.idle_limit = Duration::from_millis(20));
    for _ in 0..2 {
        let worker = stage.succeeds("echo");
        until("it has left", || state(worker).is_none());
    }
}
