//! Workers that crash, hang, grow or never start.

use std::time::Duration;
use std::{env, fs};

use tegula_service::{Cause, Error, Fault, Reproducer};

use crate::processes::{signal, state, until, until_orphan_exits};
use crate::{Named, Stage, named, request, worker_of};

pub const TESTS: Named = named![
    one_crash_is_tried_again,
    two_crashes_give_a_reproducer_and_the_others_carry_on,
    a_reproducer_falls_back_on_the_temporary_folder,
    a_hang_meets_the_time_limit_with_all_that_the_worker_started,
    an_endless_line_is_cut_short,
    a_glutton_meets_the_memory_limit,
    a_worker_that_has_grown_is_retired,
    what_is_no_message_is_a_fault,
    a_death_while_idle_costs_no_attempt,
    false_starts_cost_no_attempt,
    a_back_end_that_never_starts_is_given_up,
    a_pool_makes_do_with_the_workers_that_there_is_room_for,
    a_stranger_is_refused_at_once,
];

/// It is also the time that a worker has to start, at each of its five tries.
const SHORT_LIMIT: Duration = Duration::from_secs(1);

fn second_fault(error: &Error) -> &Fault {
    let Error::Failed { faults, .. } = error else { panic!("{error}") };
    assert_eq!(faults[0].cause, faults[1].cause);
    &faults[1]
}

fn one_crash_is_tried_again() {
    let stage = Stage::new(1);
    let first = stage.succeeds("echo");
    assert_ne!(stage.succeeds(&stage.cue("crash-once", "mark")), first);
    assert_eq!((state(first), stage.pool.statistics().faults), (None, 1));
    assert!(!stage.path("saved here").exists());
}

fn two_crashes_give_a_reproducer_and_the_others_carry_on() {
    let stage = Stage::new(2);
    let (running, doomed, queued) = (stage.hold("gate"), stage.submit("crash"), stage.submit("echo"));
    let error = doomed.wait().unwrap_err();
    let Error::Failed { reproducer: Some(file), .. } = &error else { panic!("{error}") };
    assert_eq!(Reproducer::read(file).unwrap().request, request("crash"));
    let message = error.to_string();
    assert!(message.contains("failed twice on this module: it died before it replied (exit status: 3)\n  line 89\n"));
    assert!(message.contains("  line 100\n") && message.ends_with(&format!(" --replay '{}'", file.display())));

    stage.open("gate");
    worker_of(running.wait(), &stage.cue("wait", "gate"));
    worker_of(queued.wait(), "echo");
    assert_eq!(stage.pool.statistics().attempts, 4);
    stage.fails("crash");
    assert_eq!(fs::read_dir(stage.path("saved here")).unwrap().count(), 1);
}

fn a_reproducer_falls_back_on_the_temporary_folder() {
    let stage = Stage::new(1);
    fs::write(stage.path("saved here"), "a file is in the folder's way").unwrap();
    let Error::Failed { reproducer: Some(file), .. } = stage.fails(&stage.cue("crash", "unique")) else { panic!() };
    fs::remove_file(&file).unwrap();
    assert_eq!(file.parent(), Some(env::temp_dir().as_path()));
}

fn a_hang_meets_the_time_limit_with_all_that_the_worker_started() {
    let script = r#"sleep 1000 & echo $! >> "$0.helpers"; "$ACTOR""#;
    let stage = Stage::scripted(script, |options| options.time_limit = SHORT_LIMIT);
    let error = stage.fails("hang");
    assert_eq!(second_fault(&error).cause, Cause::TimeLimit(SHORT_LIMIT));
    assert!(error.to_string().contains("passed its time limit of 1 s\nto allow it more, set TEGULA_TIME_LIMIT"));
    let helpers = fs::read_to_string(stage.path("backend.helpers")).unwrap();
    assert!(helpers.lines().count() >= 2);
    helpers.lines().for_each(|helper| until_orphan_exits(helper.parse().unwrap()));
}

fn an_endless_line_is_cut_short() {
    let error = Stage::with(|options| options.time_limit = SHORT_LIMIT).fails("babble");
    let Fault { cause, output, .. } = second_fault(&error);
    assert_eq!((cause, output), (&Cause::TimeLimit(SHORT_LIMIT), &"x".repeat(4096)));
}

fn a_glutton_meets_the_memory_limit() {
    let stage = Stage::with(|options| options.memory_limit = 32 << 20);
    let error = stage.fails("gorge 48");
    assert_eq!(second_fault(&error).cause, Cause::MemoryLimit(32 << 20));
    assert!(error.to_string().contains("memory limit of 32 MiB\nto allow it more, set TEGULA_MEMORY_LIMIT"));
    stage.succeeds("echo");
}

fn a_worker_that_has_grown_is_retired() {
    let stage = Stage::with(|options| options.memory_limit = 64 << 20);
    let first = stage.succeeds("leak 20");
    assert_eq!(stage.succeeds("leak 20"), first);
    assert_ne!(stage.succeeds("echo"), first);
    let statistics = stage.pool.statistics();
    assert_eq!((statistics.retired, statistics.faults, state(first)), (1, 0, None));
}

fn what_is_no_message_is_a_fault() {
    let stage = Stage::new(1);
    assert_eq!(second_fault(&stage.fails("garble")).cause, Cause::Garbled);
    stage.succeeds("echo");
}

fn a_death_while_idle_costs_no_attempt() {
    let stage = Stage::new(1);
    // Stopped, it looks alive, and is sent the request before it dies.
    let worker = stage.succeeds("echo");
    assert!(signal("STOP", worker));
    until("it has stopped", || state(worker) == Some('T'));
    let cue = stage.cue("crash-once", "mark");
    let mut ticket = stage.submit(&cue);
    assert!(ticket.wait_for(Duration::from_millis(50)).is_none() && signal("KILL", worker));
    let worker = worker_of(ticket.wait(), &cue);
    assert_eq!(stage.pool.statistics().faults, 1);

    assert!(signal("KILL", worker));
    until("its zombie is gone", || state(worker).is_none());
    stage.succeeds(&stage.cue("crash-once", "another mark"));
}

fn false_starts_cost_no_attempt() {
    let script = r#"echo >> "$0.starts"; [ "$(wc -l < "$0.starts")" -gt 3 ] && exec "$ACTOR""#;
    let stage = Stage::scripted(script, |_| {});
    stage.succeeds(&stage.cue("crash-once", "mark"));
    assert_eq!(stage.pool.statistics().started, 5);
}

fn a_back_end_that_never_starts_is_given_up() {
    for (script, limit, expected) in [
        ("kill -9 $$", 300_000, "takes no requests: it died before it replied (signal: 9 (SIGKILL))"),
        ("echo 'no libzstd' >&2; exit 127", 300_000, "(exit status: 127)\n  no libzstd"),
        ("exec sleep 1000", 50, "takes no requests: it passed its time limit of 1 s"),
    ] {
        let stage = Stage::scripted(script, |options| options.time_limit = Duration::from_millis(limit));
        let error = stage.fails("echo");
        assert!(matches!(error, Error::Unavailable { .. }) && error.to_string().contains(expected), "{error}");
        assert!(stage.pool.statistics().workers.is_empty() && !stage.path("saved here").exists());
    }
    let message = Stage::with(|options| options.program = "no such program".into()).fails("echo").to_string();
    assert!(message.contains("cannot start the back end `no such program`") && message.contains("TEGULA_BACKEND"));
}

fn a_pool_makes_do_with_the_workers_that_there_is_room_for() {
    let script = r#"mkdir "$0.room" && exec "$ACTOR""#;
    let stage = Stage::scripted(script, |options| options.workers = 4.try_into().unwrap());
    let (running, cues) = (stage.hold("gate"), ["echo 1", "echo 2", "echo 3"]);
    let mut tickets = cues.map(|cue| stage.submit(cue));
    until("the other workers are given up", || {
        let statistics = stage.pool.statistics();
        statistics.started > 5 && statistics.workers.len() == 1
    });
    assert!(tickets.iter_mut().all(|ticket| ticket.wait_for(Duration::from_millis(20)).is_none()));
    stage.open("gate");
    let worker = worker_of(running.wait(), &stage.cue("wait", "gate"));
    assert!(tickets.into_iter().zip(cues).all(|(ticket, cue)| worker_of(ticket.wait(), cue) == worker));

    // With room for none, no request waits for ever.
    stage.pool.shut_down();
    let tickets = cues.map(|cue| stage.submit(cue));
    assert!(tickets.into_iter().all(|ticket| matches!(ticket.wait(), Err(Error::Unavailable { .. }))));
}

fn a_stranger_is_refused_at_once() {
    for (script, expected) in [
        ("echo 'some other program'", "does not answer as a Tegula back end"),
        (r"printf '\177TEGULA\n\377\377\377\377\0\0\0\0'", "does not answer as a Tegula back end"),
        (r"printf '\177TEGULA\n\013\0\0\0\0\0\0\0\003\0\0\0\0\0\0\0009.9'", "is version 9.9, not 0."),
    ] {
        let stage = Stage::scripted(&format!("{script}; exec sleep 1000"), |_| {});
        let message = stage.fails("echo").to_string();
        assert!(message.contains(expected), "{message}");
        assert_eq!(stage.pool.statistics().started, 1);
    }
}
