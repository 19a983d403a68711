//! How the libraries use the compiler and the runtime, and what a host such as Python may change of that.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use tegula::ir::{self, Registry};
use tegula::runtime::program::{Memory, Place, Program};
use tegula::{Compiler, Target};

use crate::Result;

pub static REGISTRY: LazyLock<Registry> = LazyLock::new(tegula::standard);

static HOST: OnceLock<Box<dyn Host>> = OnceLock::new();

static LAUNCHES: AtomicUsize = AtomicUsize::new(0);

/// A program that the libraries are embedded in.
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

pub fn poll() -> Result<()> {
    HOST.get().map_or(Ok(()), |host| host.poll())
}

pub fn with_compiler<T>(target: Target, work: impl FnOnce(&Compiler) -> ir::Result<T>) -> Result<T> {
    hosted(Compiler::new(&REGISTRY, target), work)
}

/// Calls `work` with `compiler` as the host would have it.
pub(crate) fn hosted<T>(compiler: Compiler, work: impl FnOnce(&Compiler) -> ir::Result<T>) -> Result<T> {
    let Some(host) = HOST.get() else { return Ok(work(&compiler)?) };
    let (mut work, mut result) = (Some(work), None);
    host.compile(compiler, &mut |compiler| result = work.take().map(|work| work(compiler)));
    Ok(result.expect("a host does the work once")?)
}

pub fn run(program: &Program, place: &Place, inputs: &[Memory]) -> Result<Vec<Memory>> {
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

/// How many kernels [`run`] has launched in this process.
pub fn launches() -> usize {
    LAUNCHES.load(Relaxed)
}
