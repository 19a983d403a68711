//! From a module to code: a target's pipeline, and then the back end, unless the cache has the result.
//!
//! Each public method describes its work as a [`Job`] and hands it to [`Compiler::recall`], which does the work only if
//! nobody has yet. The result is bytes either way, so a hit and a miss cannot give different things.

mod flights;
mod key;
mod lowering;
mod plan;
mod product;
mod recall;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tegula_ir::{Diagnostic, Ir, Registry, Result, ensure};
use tegula_runtime::bundle::GpuCode;
use tegula_runtime::cpu::{Kernel, Kind};
use tegula_runtime::gpu::{self as device, Device};
use tegula_runtime::{Bundle, Cache};
use tegula_service::{Emit, Pool};

use self::key::Job;
pub use self::plan::Plan;
use self::recall::{Activity, Store};
use crate::console::{self, diagnostic};
use crate::entry::{self, Entry};
use crate::gpu::{self, Program, Ptx};
use crate::{GpuOptions, Target, processor};

/// How far to compile. A module at any stage up to `Mlir` can be compiled further, or run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    /// Optimised tile IR, which any target can take further.
    Tile,
    /// Affine loops over buffers, on the way to a CPU.
    Affine,
    /// Tiles with layouts, on the way to a GPU.
    Gpu,
    /// What one thread of a GPU does, in typed ops.
    Threads,
    /// The low-level IR that goes to the back end.
    Mlir,
    /// LLVM IR.
    Llvm,
    /// Assembly, which for a GPU is PTX.
    Assembly,
}

/// Compiles modules for one target, on any number of threads at once.
///
/// Passes run on the caller's thread, and the back end in a [`Pool`]. All that the back end makes, and each schedule,
/// is kept in a [`Cache`]. Threads that ask for the same thing at the same time share the work.
#[derive(Clone)]
pub struct Compiler<'r> {
    registry: &'r Registry,
    target: Target,
    options: GpuOptions,
    egraph: bool,
    cores: Option<NonZeroUsize>,
    /// If it is not the shared one.
    pool: Option<Pool>,
    store: Store,
    reporter: Arc<dyn Fn(&Diagnostic) + Send + Sync + 'r>,
    stop: Option<&'r AtomicBool>,
    activity: Arc<Activity>,
}

impl<'r> Compiler<'r> {
    /// A compiler that uses the pipelines of `registry`, the [shared pool](Pool::shared), and the
    /// [user's cache](Cache::user) unless `TEGULA_NO_CACHE` turns that off.
    pub fn new(registry: &'r Registry, target: Target) -> Self {
        Self {
            registry,
            target,
            options: GpuOptions::default(),
            egraph: true,
            cores: None,
            pool: None,
            store: Store::of_user(),
            reporter: Arc::new(|warning| console::report(warning, None)),
            stop: None,
            activity: Arc::default(),
        }
    }

    /// The same compiler for another machine.
    pub fn with_target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// The same compiler with other choices for a GPU. They mean nothing to a CPU.
    pub fn with_options(self, options: GpuOptions) -> Self {
        Self { options, ..self }
    }

    /// The same compiler with or without the `egraph` pass, which it runs by default.
    pub fn with_egraph(self, egraph: bool) -> Self {
        Self { egraph, ..self }
    }

    /// The same compiler, whose autoscheduler plans for so many cores of a CPU, rather than for the target's.
    pub fn with_cores(self, cores: Option<NonZeroUsize>) -> Self {
        Self { cores, ..self }
    }

    /// The same compiler with other back ends.
    pub fn with_pool(self, pool: Pool) -> Self {
        Self { pool: Some(pool), ..self }
    }

    /// The same compiler with another cache, or with none.
    pub fn with_cache(self, cache: Option<Cache>) -> Self {
        Self { store: Store::new(cache.map(Ok)), ..self }
    }

    /// The same compiler, which gives `reporter` its warnings and remarks rather than printing them. It gets those of
    /// passes for a result from the cache too.
    pub fn with_reporter(self, reporter: impl Fn(&Diagnostic) + Send + Sync + 'r) -> Self {
        Self { reporter: Arc::new(reporter), ..self }
    }

    /// The same compiler, whose work fails once another thread has raised `stop`: before its next pass, or at once in
    /// the back end.
    pub fn with_stop(self, stop: &'r AtomicBool) -> Self {
        Self { stop: Some(stop), ..self }
    }

    pub(crate) fn report(&self, warning: &Diagnostic) {
        (self.reporter)(warning);
    }

    pub(crate) fn registry(&self) -> &'r Registry {
        self.registry
    }

    /// The machine that it compiles for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The text of `module` at `stage`. For a CPU, code from the back end has only what `entry` reaches, if given.
    /// PTX starts with the [launch record](device::Record) of each kernel.
    pub fn emit(&self, mut module: Ir, stage: Stage, entry: Option<&Entry>) -> Result<String> {
        let emit = match stage {
            Stage::Assembly if self.target.is_gpu() => return self.ptx(module, entry).map(|[ptx, _]| text(ptx)),
            Stage::Assembly => Emit::Assembly,
            Stage::Llvm => Emit::LlvmIr,
            _ => return self.lower(&mut module, stage).map(|()| module.to_string()),
        };
        let generate = |compiler: &Compiler, module: &mut Ir| Ok([compiler.generate(module, emit, entry)?]);
        self.recall(&self.job(emit, entry)?, &mut module, generate).map(|[code]| text(code))
    }

    /// Compiles `entry` to a bundle, which runs with no compiler. For a GPU it must be a kernel, not loops or a graph.
    pub fn bundle(&self, module: Ir, entry: &Entry) -> Result<Bundle> {
        let contract = entry.contract(&module)?;
        Ok(self.code(module, entry)?.with_contract(&contract))
    }

    /// As [`bundle`](Self::bundle), for a caller that has the contract already or needs none.
    pub(crate) fn code(&self, mut module: Ir, entry: &Entry) -> Result<Bundle> {
        let signature = entry.signature();
        if self.target.is_gpu() {
            let function = entry.function(&module)?;
            let refusal = function.error(function.root(), needs_host(&signature.name, self.target));
            let [ptx, host] = self.ptx(module, Some(entry))?;
            if !host.is_empty() {
                return Err(refusal.help("compile it for a CPU, or run its source with `tegula run`"));
            }
            return Ok(GpuCode::new(&self.target.to_string(), &signature.name, text(ptx)).map_err(diagnostic)?.into());
        }
        let [bytes] = self.recall(&self.job(Emit::Object, Some(entry))?, &mut module, |compiler, module| {
            let object = compiler.generate(module, Emit::Object, Some(entry))?;
            let scratch_bytes = entry::scratch_bytes(entry.function(module)?);
            let kind = scratch_bytes.map_or(Kind::Function, |scratch_bytes| Kind::Grid { scratch_bytes });
            Ok([self.target.bundle(signature.clone(), kind, object)?.to_bytes()])
        })?;
        Bundle::from_bytes(&bytes).map_err(diagnostic)
    }

    /// Compiles `entry`, and loads it into this process.
    pub fn load(&self, module: Ir, entry: &Entry) -> Result<Kernel> {
        ensure!(self.target.runs_here(), "this machine's processor cannot run code for {}", self.target);
        self.code(module, entry)?.load(None).map_err(diagnostic)
    }

    /// Compiles `entry` to PTX, and loads it onto a GPU or the simulator. [`Target::best_for`] suits any device.
    pub fn load_on(&self, device: &Device, module: Ir, entry: &Entry) -> Result<device::Kernel> {
        self.program(module, entry)?.ptx.load(device, Some(&entry.signature().name))
    }

    /// Compiles `entry` for a GPU, whether it turns out as a kernel or as a function that launches kernels.
    pub(crate) fn program(&self, module: Ir, entry: &Entry) -> Result<Program> {
        ensure!(self.target.is_gpu(), "a GPU cannot run code for {}", self.target);
        let [ptx, host] = self.ptx(module, Some(entry))?;
        let host = (!host.is_empty()).then(|| product::thaw(self.registry, &host)).transpose()?;
        Ok(Program { ptx: Ptx::compiled(&entry.signature().name, text(ptx)), host })
    }

    /// The PTX of `module`, and the module that is left for the host if `entry` is there.
    fn ptx(&self, mut module: Ir, entry: Option<&Entry>) -> Result<[Vec<u8>; 2]> {
        self.recall(&self.job(Emit::Assembly, entry)?, &mut module, |compiler, module| {
            let code = compiler.generate(module, Emit::Assembly, entry)?;
            let records: String = gpu::records(module)?.iter().map(device::Record::comment).collect();
            let is_on_host = entry.is_some_and(|entry| entry.function(module).is_ok_and(gpu::is_host));
            let host = is_on_host.then(|| product::freeze(gpu::remove_kernels(module)));
            Ok([[records.into_bytes(), code].concat(), host.unwrap_or_default()])
        })
    }

    /// The job of having the back end make code.
    fn job(&self, emit: Emit, entry: Option<&Entry>) -> Result<Job> {
        let (target, machine) = (self.target, self.target.for_backend());
        // This processor's features are spelt out, but the back end finds out by itself which model to tune for.
        let model = if target == Target::Cpu { processor::model() } else { "" };
        let request = format!("{emit:?} of {entry:?} for {target} as {machine:?} {model}");
        let mut job = Job::new(request, self.pipeline(Stage::Mlir)?);
        job.backend = Some(self.pool().backend_path().into());
        Ok(job)
    }

    fn pool(&self) -> &Pool {
        self.pool.as_ref().unwrap_or_else(|| Pool::shared())
    }
}

fn needs_host(entry: &str, target: Target) -> String {
    format!(
        "for {target}, `@{entry}` becomes a host function that launches kernels, which no bundle or library can hold"
    )
}

fn text(code: Vec<u8>) -> String {
    String::from_utf8(code).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
