//! What happens to the process that owns a pool: signals, its exit, and its death.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, fs, mem, thread};

use tegula_service::{Error, Pool};

use crate::forks::Fork;
use crate::processes::{signal, state, until, until_orphan_exits};
use crate::{Named, Stage, named, request, worker_of};

pub const TESTS: Named = named![
    the_hosts_handling_of_signals_changes_nothing,
    workers_follow_a_killed_owner_whoever_holds_their_pipes,
    a_worker_outlives_the_thread_that_asked_for_it,
    the_shared_pool_is_shut_down_at_exit,
];

/// The variable that names the part to play.
pub const PART: &str = "TEGULA_TEST_PART";
const PARTS: Named = named![broken_pipe, cramped, interrupted, suspended, childless, victim, forgetful];

pub fn play(part: &str) -> ExitCode {
    PARTS.iter().find(|(name, _)| *name == part).unwrap().1();
    ExitCode::SUCCESS
}

/// Starts an owner, and reads the process ids that it prints.
fn start(part: &str, stage: &Stage) -> (Child, Vec<u32>) {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env(PART, part).env("TEGULA_BACKEND", stage.pool.backend_path()).env("TEGULA_WORKERS", "2");
    let mut owner =
        command.env("TEGULA_CACHE_DIR", stage.path("cache")).process_group(0).stdout(Stdio::piped()).spawn();
    let mut line = String::new();
    BufReader::new(owner.as_mut().unwrap().stdout.take().unwrap()).read_line(&mut line).unwrap();
    (owner.unwrap(), line.split_whitespace().map(|id| id.parse().unwrap()).collect())
}

fn handle(signal: libc::c_int, handler: libc::sighandler_t) {
    // SAFETY: the handler is the default, none, or a function that does nothing.
    unsafe { libc::signal(signal, handler) };
}

fn the_hosts_handling_of_signals_changes_nothing() {
    for part in ["broken_pipe", "cramped", "interrupted", "suspended", "childless"] {
        let status = start(part, &Stage::new(1)).0.wait().unwrap();
        assert!(status.success(), "{part}: {status}");
    }
}

/// As in a C program, `SIGPIPE` is fatal.
fn broken_pipe() {
    handle(libc::SIGPIPE, libc::SIG_DFL);
    let error = Stage::scripted("exit 1", |_| {}).fails(&"more than a pipe holds".repeat(1 << 16));
    assert!(matches!(error, Error::Unavailable { .. }), "{error}");
}

/// As after `ulimit -f 0`, a write to a file raises a fatal signal.
fn cramped() {
    // SAFETY: the limit can be read.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) }, 0);
    assert!(matches!(Stage::new(1).fails("crash"), Error::Failed { reproducer: None, .. }));
}

/// As in Python, Ctrl-C is caught. A terminal sends it to the whole group.
fn interrupted() {
    extern "C" fn catch(_: libc::c_int) {}
    handle(libc::SIGINT, catch as *const () as libc::sighandler_t);
    let stage = Stage::new(1);
    let ticket = stage.hold("gate");
    // SAFETY: sending a signal touches no memory, and this process leads a group of its own.
    assert_eq!(unsafe { libc::killpg(std::process::id() as libc::pid_t, libc::SIGINT) }, 0);
    stage.open("gate");
    worker_of(ticket.wait(), &stage.cue("wait", "gate"));
    assert_eq!(stage.pool.statistics().faults, 0);
}

/// As by Ctrl-Z, for longer than the time limit.
fn suspended() {
    let stage = Stage::with(|options| options.time_limit = Duration::from_secs(3));
    let mut ticket = stage.hold("gate");
    Command::new("sh").args(["-c", "kill -STOP $PPID; sleep 3.1; kill -CONT $PPID"]).status().unwrap();
    assert!(ticket.wait_for(Duration::from_millis(50)).is_none());
    stage.open("gate");
    worker_of(ticket.wait(), &stage.cue("wait", "gate"));
    assert_eq!(stage.pool.statistics().faults, 0);
}

/// As in some daemons, children are waited for by the system.
fn childless() {
    handle(libc::SIGCHLD, libc::SIG_IGN);
    let stage = Stage::new(1);
    let worker = stage.succeeds(&stage.cue("crash-once", "mark"));
    assert!(matches!(stage.fails("crash"), Error::Failed { .. }));
    until("the worker is gone", || state(worker).is_none());
}

fn workers_follow_a_killed_owner_whoever_holds_their_pipes() {
    // A wrapper stays the worker's parent, and outlives the owner.
    for stage in [Stage::new(1), Stage::scripted(r#""$ACTOR"; exit"#, |_| {})] {
        let (mut owner, ids) = start("victim", &stage);
        let (&holder, workers) = ids.split_first().unwrap();
        assert_eq!(workers.len(), 2);
        owner.kill().and_then(|()| owner.wait()).unwrap();
        workers.iter().for_each(|&worker| until_orphan_exits(worker));
        assert!(signal("KILL", holder), "the pipes were not held");
    }
}

/// Has a hung worker, an idle one and a fork, and waits to be killed.
fn victim() {
    let pool = Pool::shared();
    let hung = pool.submit(request("hang"));
    until("a worker has it", || pool.statistics().attempts == 1);
    pool.compile(request("echo")).unwrap();
    let (holder, workers) = (Fork::idle(), pool.statistics().workers);
    println!("{} {} {}", holder.0, workers[0], workers[1]);
    hung.wait().unwrap();
}

fn a_worker_outlives_the_thread_that_asked_for_it() {
    let stage = Stage::new(1);
    let worker = thread::scope(|scope| scope.spawn(|| stage.succeeds("echo")).join().unwrap());
    thread::sleep(Duration::from_millis(300));
    assert_eq!(stage.succeeds("echo"), worker);
}

fn the_shared_pool_is_shut_down_at_exit() {
    let stage = Stage::new(1);
    let (mut owner, workers) = start("forgetful", &stage);
    assert!(owner.wait().unwrap().success());
    assert_eq!(workers.into_iter().map(state).collect::<Vec<_>>(), [None, None]);
    assert_eq!(fs::read_dir(stage.path("cache/reproducers")).unwrap().count(), 1);
}

/// Returns from `main` with a hung worker and an idle one.
fn forgetful() {
    let pool = Pool::shared();
    mem::forget(pool.submit(request("hang")));
    pool.compile(request("crash")).unwrap_err();
    pool.compile(request("echo")).unwrap();
    until("both have started", || pool.statistics().workers.len() == 2);
    println!("{} {}", pool.statistics().workers[0], pool.statistics().workers[1]);
}
