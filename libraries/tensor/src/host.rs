//! How this library uses the compiler and the runtime, and what a host such as Python may change of that.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use tegula::ir::{self, Registry};
use tegula::runtime::program::{Memory, Place, Program};
use tegula::{Compiler, Target};

use crate::{Result, kernel};

pub(crate) static REGISTRY: LazyLock<Registry> = LazyLock::new(tegula::standard);

static HOST: OnceLock<Box<dyn Host>> = OnceLock::new();

static LAUNCHES: AtomicUsize = AtomicUsize::new(0);

/// A program that this library is embedded in.
pub trait Host: Send + Sync {
    /// Calls `work` once, with `compiler` as the host would have it.
    fn compile(&self, compiler: Compiler, work: &mut dyn FnMut(&Compiler));

    /// Is called now and then during long work, on the thread that asked for it. An error ends the work.
    fn poll(&self) -> Result<()>;
}

/// Only the first host counts.
pub fn set_host(host: impl Host + 'static) {
    HOST.get_or_init(|| Box::new(host));
}

pub(crate) fn poll() -> Result<()> {
    HOST.get().map_or(Ok(()), |host| host.poll())
}

pub(crate) fn with_compiler<T>(target: Target, work: impl FnOnce(&Compiler) -> ir::Result<T>) -> Result<T> {
    let compiler = Compiler::new(&REGISTRY, target);
    let Some(host) = HOST.get() else { return Ok(work(&compiler)?) };
    let (mut work, mut result) = (Some(work), None);
    host.compile(compiler, &mut |compiler| result = work.take().map(|work| work(compiler)));
    Ok(result.expect("a host does the work once")?)
}

pub(crate) fn run(program: &Program, place: &Place, inputs: &[Memory]) -> Result<Vec<Memory>> {
    let interruption = Cell::new(None);
    let attend = || match poll() {
        Ok(()) => ControlFlow::Continue(()),
        Err(error) => {
            interruption.set(Some(error));
            ControlFlow::Break(())
        }
    };
    LAUNCHES.fetch_add(program.launches(), Relaxed);
    let outputs = program.run(place, inputs, &attend);
    interruption.into_inner().map_or_else(|| Ok(outputs?), Err)
}

/// What this process has done so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The kernels that it has made of recorded ops, whether or not the cache had their code.
    pub kernels: usize,
    /// The times that it has run a kernel.
    pub launches: usize,
}

/// The counts so far. Two of them show how well some ops fuse, or whether they compile anything new.
pub fn statistics() -> Statistics {
    Statistics { kernels: kernel::count(), launches: LAUNCHES.load(Relaxed) }
}
