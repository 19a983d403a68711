//! Compiling several files at once, with the diagnostics that one after another would give.

use std::any::Any;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError, mpsc};
use std::{iter, thread};

use tegula_ir::{Diagnostic, Result};
use tegula_service::{Options, Pool};

use crate::Compiler;
use crate::console::{self, Input};

/// Reads each file and gives it to `work`, with its position and a compiler. At most `jobs` files are in progress, on
/// as many back ends. One that fails, or makes a pass panic, does not stop the others.
pub(super) fn compile(
    files: &[PathBuf],
    jobs: Option<NonZeroUsize>,
    compiler: &Compiler,
    work: impl Fn(&Compiler, usize, &Input) -> Result + Sync,
) -> ExitCode {
    let mut options = Options::default();
    options.workers = jobs.unwrap_or(options.workers);
    let threads = options.workers.get().min(files.len());
    let compiler = compiler.clone().with_pool(Pool::new(options));

    let mut order = Vec::from_iter(0..files.len());
    if threads > 1 {
        // A long job must not start last, and the size of its file is the only hint that comes free.
        order.sort_by_cached_key(|&position| Reverse(files[position].metadata().map_or(0, |file| file.len())));
    }
    let transcript = Mutex::new(Transcript::default());
    map(&order, threads, |&position| {
        let outcome = attempt(&files[position], &compiler, |compiler, input| work(compiler, position, input));
        transcript.lock().unwrap_or_else(PoisonError::into_inner).add(position, outcome);
    });
    let has_failed = transcript.into_inner().unwrap_or_else(PoisonError::into_inner).has_failed;
    if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// Does `work` on each item, starting them in order, on at most so many threads, the caller's included.
pub(super) fn map<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let taken = AtomicUsize::new(0);
    let take_part = || {
        let positions = iter::repeat_with(|| taken.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(positions.map_while(|position| Some((position, work(items.get(position)?)))))
    };
    let results: BTreeMap<_, _> = thread::scope(|scope| {
        let spawn = |_| console::large_stack().spawn_scoped(scope, take_part).ok();
        let helpers: Vec<_> = (1..threads.min(items.len())).map_while(spawn).collect();
        take_part().into_iter().chain(helpers.into_iter().flat_map(console::join)).collect()
    });
    results.into_values().collect()
}

/// What became of one file.
struct Outcome {
    diagnostics: String,
    has_failed: bool,
}

fn attempt(file: &Path, compiler: &Compiler, work: impl FnOnce(&Compiler, &Input) -> Result) -> Outcome {
    let input = match Input::read(file) {
        Ok(input) => input,
        Err(error) => return Outcome { diagnostics: console::render(&error, None), has_failed: true },
    };
    let (sender, warnings) = mpsc::channel();
    let compiler = compiler.clone().with_reporter(move |warning| drop(sender.send(warning.clone())));
    let error = contain(input.name(), || work(&compiler, &input)).err();
    let (has_failed, source) = (error.is_some(), input.into_source().ok());
    let diagnostics = warnings.try_iter().chain(error).map(|diagnostic| console::render(&diagnostic, source.as_ref()));
    Outcome { diagnostics: diagnostics.collect(), has_failed }
}

/// Does some `work` on `file`, and makes an error of a panic. All that one can leave half done is that work's module.
pub(super) fn contain<T, E: From<Diagnostic>>(file: &str, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(explain(&*panic, file).into()))
}

fn explain(panic: &(dyn Any + Send), file: &str) -> Diagnostic {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    Diagnostic::new(format!("the compiler panicked on `{file}`: {}", message.unwrap_or("with no message")))
        .help("`tegula-opt` with the target's pipeline, `--cpu` or `--gpu`, names the pass and writes a reproducer")
}

/// Shows each file's diagnostics as soon as those of all the files before it have been shown.
#[derive(Default)]
struct Transcript {
    shown: usize,
    waiting: BTreeMap<usize, String>,
    has_failed: bool,
}

impl Transcript {
    fn add(&mut self, position: usize, outcome: Outcome) {
        self.has_failed |= outcome.has_failed;
        self.waiting.insert(position, outcome.diagnostics);
        while let Some(diagnostics) = self.waiting.remove(&self.shown) {
            console::remark(diagnostics);
            self.shown += 1;
        }
    }
}
