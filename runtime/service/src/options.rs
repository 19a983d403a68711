//! A pool's settings, and the environment variables behind their defaults.

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use crate::{Error, system};

const PROGRAM: &str = "tegula-backend";
const WORKERS: &str = "TEGULA_WORKERS";
pub(crate) const TIME_LIMIT: &str = "TEGULA_TIME_LIMIT";
pub(crate) const MEMORY_LIMIT: &str = "TEGULA_MEMORY_LIMIT";

/// The files that may be open for each worker: its pipes, twice as many while it starts, and those of its caller.
const FILES_PER_WORKER: u64 = 8;

/// How a [`Pool`](crate::Pool) works. The default reads the environment; if a variable there makes no sense, each of
/// the pool's requests fails with [`Error::Setting`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The most workers at once: `TEGULA_WORKERS`, or else one for each core, if so many files may be open.
    pub workers: NonZeroUsize,
    /// How long a worker may spend on one request: `TEGULA_TIME_LIMIT` seconds, or else five minutes.
    pub time_limit: Duration,
    /// How many bytes of its own a worker may have resident: `TEGULA_MEMORY_LIMIT` MiB, or else 8 GiB.
    pub memory_limit: u64,
    /// How long a worker waits for a request before it leaves: a minute.
    pub idle_limit: Duration,
    /// The back end: `TEGULA_BACKEND`, or else the `tegula-backend` beside this program, in the folder above it, or on
    /// `PATH`.
    pub program: PathBuf,
    /// Where reproducers go: `reproducers` in the user's cache folder. If that cannot be written, the temporary folder
    /// does.
    pub reproducers: PathBuf,
    pub(crate) refusal: Option<Error>,
}

impl Default for Options {
    fn default() -> Self {
        let workers = setting(WORKERS, "a whole number above 0", |text| text.parse().ok());
        let time_limit = setting(TIME_LIMIT, "a number of seconds above 0", |text| {
            Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|limit| !limit.is_zero())
        });
        let memory_limit = setting(MEMORY_LIMIT, "a whole number of MiB above 0", |text| {
            Some(text.parse::<NonZeroU64>().ok()?.get().saturating_mul(1 << 20))
        });
        Self {
            refusal: workers.as_ref().err().or(time_limit.as_ref().err()).or(memory_limit.as_ref().err()).cloned(),
            workers: workers.ok().flatten().unwrap_or_else(usual_workers),
            time_limit: time_limit.ok().flatten().unwrap_or(Duration::from_secs(300)),
            memory_limit: memory_limit.ok().flatten().unwrap_or(8 << 30),
            idle_limit: Duration::from_secs(60),
            program: variable("TEGULA_BACKEND").map(PathBuf::from).or_else(nearby).unwrap_or_else(|| PROGRAM.into()),
            reproducers: user_folder().map_or_else(env::temp_dir, |folder| folder.join("reproducers")),
        }
    }
}

impl Options {
    /// Makes the paths absolute, so that they mean the same after the process has changed its folder or its `PATH`.
    pub(crate) fn anchored(self) -> Self {
        let absolute = |path: PathBuf| path::absolute(&path).unwrap_or(path);
        let program = if self.program.parent() == Some(Path::new("")) {
            on_path(&self.program).map_or(self.program, absolute)
        } else {
            absolute(self.program)
        };
        Self { program, reproducers: absolute(self.reproducers), ..self }
    }
}

/// The folder for what Tegula keeps between runs: `TEGULA_CACHE_DIR`, or else `tegula` in `XDG_CACHE_HOME` or in
/// `~/.cache`. It need not exist.
pub fn user_folder() -> Option<PathBuf> {
    let absolute = |folder: &PathBuf| folder.is_absolute();
    let home = || Some(env::home_dir().filter(absolute)?.join(".cache"));
    let standard =
        || Some(variable("XDG_CACHE_HOME").map(PathBuf::from).filter(absolute).or_else(home)?.join("tegula"));
    variable("TEGULA_CACHE_DIR").map(PathBuf::from).or_else(standard)
}

fn usual_workers() -> NonZeroUsize {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let room = usize::try_from(system::open_file_limit() / FILES_PER_WORKER).unwrap_or(usize::MAX);
    NonZeroUsize::new(cores.min(room)).unwrap_or(NonZeroUsize::MIN)
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn setting<T>(name: &'static str, expected: &'static str, parse: fn(&str) -> Option<T>) -> Result<Option<T>, Error> {
    let Some(value) = variable(name) else { return Ok(None) };
    let value = value.to_string_lossy();
    parse(value.trim()).map(Some).ok_or_else(|| Error::Setting { name, value: value.into(), expected })
}

fn nearby() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    program.ancestors().skip(1).take(2).map(|folder| folder.join(PROGRAM)).find(|path| path.is_file())
}

fn on_path(name: &Path) -> Option<PathBuf> {
    env::split_paths(&variable("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}
