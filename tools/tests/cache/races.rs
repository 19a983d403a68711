//! Many processes on one cache, some of which are killed.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use tegula::runtime::Result;
use tegula::runtime::cache::{Cache, Key};

use super::{ROLE, Workspace, tests, times, workspace};

tests![
    eight_compilers_share_a_small_cache_while_it_is_cleared,
    eight_users_read_only_what_was_written_and_keep_to_the_limit,
    writers_that_are_killed_leave_a_sound_cache,
];

const PROCESSES: usize = 8;
const KEYS: u64 = 64;

/// About a third of what all the keys would take.
const SIZE_LIMIT: u64 = 1 << 20;

fn key(number: u64) -> Key {
    Key::builder().add(number.to_le_bytes()).finish()
}

fn contents(number: u64) -> Vec<u8> {
    number.to_le_bytes().repeat(number as usize * 200)
}

/// Whether the cache has the entry, which must then be right.
fn has(cache: &Cache, number: u64) -> bool {
    cache.get(&key(number)).unwrap().inspect(|found| assert!(*found == contents(number))).is_some()
}

/// On a busy machine a writer may wait for its turn in vain, which is no fault of the cache's.
fn patiently<T>(write: impl Fn() -> Result<T>) {
    while let Err(error) = write() {
        assert!(error.to_string().ends_with("another process keeps it locked"), "{error}");
        thread::yield_now();
    }
}

/// Reads, writes and now and then clears, for some steps. It prints a line when it has begun, and its hits at the end.
pub(crate) fn user() -> ExitCode {
    let [_, folder, seed, steps] = Vec::from_iter(env::args()).try_into().unwrap();
    let (cache, mut random) =
        (Cache::new(folder).with_size_limit(SIZE_LIMIT), fastrand::Rng::with_seed(seed.parse().unwrap()));
    let mut hits = 0;
    println!();
    for _ in 0..steps.parse::<u32>().unwrap() {
        let number = random.u64(..KEYS);
        if has(&cache, number) {
            hits += 1;
        } else if random.u8(..200) == 0 {
            patiently(|| cache.clear());
        } else {
            patiently(|| cache.put(&key(number), &contents(number)));
        }
    }
    println!("{hits}");
    ExitCode::SUCCESS
}

fn start_user(workspace: &Workspace, seed: usize, steps: u32) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env(ROLE, "user").arg(workspace.path("cache")).args([seed.to_string(), steps.to_string()]);
    command.stdout(Stdio::piped()).spawn().unwrap()
}

/// Checks that each file is a whole entry or the ledger, and that they are within the limit.
fn check_sound(workspace: &Workspace) {
    let cache = workspace.cache().with_size_limit(SIZE_LIMIT);
    cache.put(&key(0), &contents(0)).unwrap();
    let whole = (0..KEYS).filter(|&number| has(&cache, number)).count();
    assert_eq!(fs::read_dir(workspace.path("cache/entries")).unwrap().count(), whole + 1);
    assert!(cache.usage().unwrap().bytes <= SIZE_LIMIT);
}

fn eight_users_read_only_what_was_written_and_keep_to_the_limit() {
    let workspace = Workspace::empty();
    for user in Vec::from_iter((0..PROCESSES).map(|seed| start_user(&workspace, seed, 500))) {
        let output = user.wait_with_output().unwrap();
        assert!(output.status.success());
        assert_ne!(String::from_utf8(output.stdout).unwrap().trim(), "0");
    }
    check_sound(&workspace);
}

fn writers_that_are_killed_leave_a_sound_cache() {
    let (workspace, mut random) = (Workspace::empty(), fastrand::Rng::with_seed(0));
    for round in 0..25 {
        for mut user in Vec::from_iter((0..3).map(|user| start_user(&workspace, 3 * round + user, 100_000))) {
            BufReader::new(user.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
            thread::sleep(Duration::from_micros(random.u64(..5000)));
            user.kill().unwrap();
            assert_eq!(user.wait().unwrap().code(), None, "it was running, and had found nothing wrong");
        }
        check_sound(&workspace);
    }
}

fn eight_compilers_share_a_small_cache_while_it_is_cleared() {
    const KERNELS: usize = 12;
    let workspace = &workspace();
    (0..KERNELS).for_each(|factor| workspace.write(&format!("by{factor}.mlir"), times(factor)));
    workspace.cached("tegula compile by*.mlir --target cpu --no-cache -o expected");
    let compile = |process: usize| {
        for round in 0..4 {
            let (factor, out) = ((process + round) % KERNELS, format!("out{process}.{round}"));
            let printed = workspace.cached(&format!(
                "export TEGULA_CACHE_SIZE=40K; tegula compile by*.mlir --target cpu --jobs 2 -o {out} \
                 && diff -r expected {out} && tegula run by{factor}.mlir -- 3"
            ));
            assert_eq!(printed, [format!("{}\n", 3 * factor), String::new()]);
        }
    };
    thread::scope(|scope| {
        let compilers = Vec::from_iter((0..PROCESSES).map(|process| scope.spawn(move || compile(process))));
        while !compilers.iter().all(|compiler| compiler.is_finished()) {
            assert_eq!(workspace.cached("tegula cache clear && tegula cache info && sleep 0.2")[1], "");
        }
    });
    assert!(workspace.cache().usage().unwrap().bytes <= 40 << 10);
    // Another process may have been given the id since, but not in this folder.
    let folder = workspace.path("").canonicalize().unwrap();
    let is_running = |id: &String| fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|its| its == folder);
    assert_eq!(workspace.backends().into_iter().find(is_running), None);
}
