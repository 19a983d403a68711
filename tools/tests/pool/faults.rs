//! Workers that are killed, or pass their limits.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use tegula::service::{Cause, Error, Pool, Reply, Ticket};

use crate::processes::{signal, state, until};
use crate::seeds::seeds;
use crate::workspace::Workspace;
use crate::{ABORTS, ENDLESS, assembling, numbered, pool, request};

fn causes(outcome: Result<Reply, Error>) -> [Cause; 2] {
    match outcome {
        Err(Error::Failed { faults, reproducer: Some(_), .. }) => faults.map(|fault| fault.cause),
        other => panic!("it did not fail twice: {other:?}"),
    }
}

fn compiles(pool: &Pool) {
    assert!(pool.compile(request(numbered(0))).unwrap().code.is_some());
}

/// Each group of requests meets one kill, which finds a worker that is starting, idle or compiling, as chance has it. A
/// killed worker takes nothing more, so no request is unlucky twice.
#[test]
fn no_result_is_lost_or_wrong_when_workers_are_killed_at_random() {
    const BATCH: usize = 120;
    let folder = Workspace::empty();
    let calm = pool(&folder.path(""), |_| {});
    let expected: Vec<_> = (0..BATCH).map(|number| calm.compile(request(numbered(number))).unwrap()).collect();
    for seed in seeds(3) {
        let (pool, mut chance) = (pool(&folder.path(""), |_| {}), fastrand::Rng::with_seed(seed));
        let (mut done, mut seen) = (0, Vec::new());
        while done < BATCH {
            let group = done..BATCH.min(done + chance.usize(1..12));
            let tickets: Vec<Ticket> = group.clone().map(|number| pool.submit(request(numbered(number)))).collect();
            std::thread::sleep(Duration::from_micros(chance.u64(..10_000)));
            let workers = pool.statistics().workers;
            if let Some(&victim) = chance.choice(&workers) {
                signal("KILL", victim);
            }
            for (number, ticket) in group.clone().zip(tickets) {
                assert_eq!(ticket.wait().unwrap(), expected[number], "seed {seed}");
            }
            seen.extend(workers);
            done = group.end;
        }
        let statistics = pool.statistics();
        assert!(statistics.started > 2 && statistics.attempts == BATCH as u64 + statistics.faults, "{statistics:?}");
        drop(pool);
        assert!(seen.into_iter().chain(statistics.workers).all(|worker| state(worker).is_none()), "seed {seed}");
    }
}

/// With no such care a request may lose two workers, or five that were starting, and then it says exactly that.
#[test]
fn a_massacre_gives_each_request_its_code_or_its_error() {
    let folder = Workspace::empty();
    let (calm, pool) = (pool(&folder.path(""), |_| {}), pool(&folder.path(""), |_| {}));
    let is_kill = |cause| matches!(cause, Cause::Died(Some(status)) if status.signal() == Some(9));
    for seed in seeds(1) {
        let mut chance = fastrand::Rng::with_seed(seed);
        let tickets: Vec<Ticket> = (0..100).map(|number| pool.submit(request(numbered(number)))).collect();
        for (number, mut ticket) in tickets.into_iter().enumerate() {
            let outcome = loop {
                match ticket.wait_for(Duration::from_micros(chance.u64(..15_000))) {
                    Some(outcome) => break outcome,
                    None => _ = chance.choice(pool.statistics().workers).map(|victim| signal("KILL", victim)),
                }
            };
            match outcome {
                Ok(reply) => assert_eq!(reply, calm.compile(request(numbered(number))).unwrap(), "seed {seed}"),
                Err(Error::Unavailable { fault, .. }) => assert!(is_kill(fault.cause), "{fault}"),
                failed => assert!(causes(failed).into_iter().all(is_kill), "seed {seed}"),
            }
        }
    }
    compiles(&pool);
}

#[test]
fn an_abort_of_llvm_has_a_command_that_replays_it() {
    let workspace = Workspace::empty();
    let pool = pool(&workspace.path("données d'ici"), |_| {});
    let (doomed, other) = (pool.submit(request(ABORTS)), pool.submit(request(numbered(1))));
    let message = doomed.wait().unwrap_err().to_string();
    assert!(message.contains("SIGABRT") && message.contains("\n  LLVM ERROR: Cannot select"), "{message}");
    assert!(other.wait().unwrap().code.is_some());

    let replay = workspace.run(message.split_once("to reproduce it: ").unwrap().1);
    assert!(!replay.status.success() && String::from_utf8_lossy(&replay.stderr).contains("LLVM ERROR: Cannot select"));
}

#[test]
fn a_hang_meets_the_time_limit() {
    let (folder, limit) = (Workspace::empty(), Duration::from_secs(2));
    let pool = pool(&folder.path(""), |options| options.time_limit = limit);
    assert_eq!(causes(pool.compile(request(assembling(ENDLESS)))), [Cause::TimeLimit(limit); 2]);
}

#[test]
fn a_huge_object_meets_the_memory_limit() {
    let folder = Workspace::empty();
    let pool = pool(&folder.path(""), |options| options.memory_limit = 100 << 20);
    let outcome = pool.compile(request(assembling(".fill 2000000000, 1, 7")));
    assert_eq!(causes(outcome), [Cause::MemoryLimit(100 << 20); 2]);
    compiles(&pool);
}

#[test]
fn cancelling_stops_a_hung_compile() {
    let folder = Workspace::empty();
    let pool = pool(&folder.path(""), |_| {});
    let ticket = pool.submit(request(assembling(ENDLESS)));
    until("a worker has it", || pool.statistics().attempts == 1);
    let worker = pool.statistics().workers[0];
    ticket.cancel();
    until("the worker is gone", || state(worker).is_none());
    compiles(&pool);
    assert_eq!(pool.statistics().faults, 0);
}

#[test]
fn what_llvm_prints_on_standard_output_does_no_harm() {
    let folder = Workspace::empty();
    let pool = pool(&folder.path(""), |_| {});
    let noise = format!(r".rept 5000\0A.print \22{}\22\0A.endr", "noise ".repeat(50));
    assert!(pool.compile(request(assembling(&noise))).unwrap().code.is_some());
    compiles(&pool);
    assert_eq!(pool.statistics().started, 1);

    let mut both = request(assembling(&noise) + &ABORTS.replace("@main", "@later"));
    both.entry = None;
    let message = pool.compile(both).unwrap_err().to_string();
    assert!(message.contains("noise noise"), "nothing was printed: {message}");
}
