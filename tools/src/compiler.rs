//! From a module to code: a target's pipeline, and then the back end.

use std::num::NonZeroUsize;

use tegula_ir::{
    Diagnostic, Ir, Location, Name, PassManager, Pipeline, Position, PrintOptions, Registry, Result, ensure, limits,
};
use tegula_passes::loops::schedule::Schedule;
use tegula_passes::loops::search::{Autoscheduler, Gpu, Search};
use tegula_runtime::cpu::{Kernel, Kind};
use tegula_runtime::gpu::{self as device, Device};
use tegula_service::{Emit, LogEntry, Pool, Request, Severity};

use crate::console::diagnostic;
use crate::entry::{self, Entry};
use crate::{GpuOptions, Target, gpu};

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

/// Compiles modules for one target.
pub struct Compiler<'r> {
    registry: &'r Registry,
    target: Target,
    options: GpuOptions,
    egraph: bool,
    cores: Option<NonZeroUsize>,
}

impl<'r> Compiler<'r> {
    /// A compiler that uses the pipelines of `registry`.
    pub fn new(registry: &'r Registry, target: Target) -> Self {
        Self { registry, target, options: GpuOptions::default(), egraph: true, cores: None }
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

    /// Turns `module` into loops, and gives those the best schedule that `search` finds for the target. That schedule
    /// comes first in the result, and up to `others` follow, the most promising first.
    pub fn autoschedule(&self, module: &mut Ir, search: &dyn Search, others: usize) -> Result<Vec<Schedule>> {
        self.expose_loops(module)?;
        let Some(mut cpu) = self.target.processor() else {
            let gpu = Gpu::default();
            return Autoscheduler { space: &gpu, model: &gpu, search }.schedule(module, others);
        };
        cpu.cores = self.cores.map_or(cpu.cores, |cores| cores.get().try_into().unwrap_or(u32::MAX));
        Autoscheduler { space: &cpu, model: &cpu, search }.schedule(module, others)
    }

    /// Turns `module` into loops, and [applies](Schedule::apply) `schedule` to them.
    pub fn schedule(&self, module: &mut Ir, schedule: &Schedule) -> Result<Schedule> {
        self.expose_loops(module)?;
        schedule.apply(module)
    }

    fn expose_loops(&self, module: &mut Ir) -> Result {
        self.run(&format!("expose-loops{{target={} egraph={}}}", self.target.pipeline().0, self.egraph), module)
    }

    fn run(&self, pipeline: &str, module: &mut Ir) -> Result {
        let pipeline = Pipeline::parse(self.registry, pipeline)?;
        PassManager::new(self.registry).observe(&mut crate::console::Reporter(None)).run(&pipeline, module)
    }

    /// The text of `module` at `stage`. For a CPU, code from the back end has only what `entry` reaches, if given.
    /// PTX starts with the [launch record](device::Record) of each kernel.
    pub fn emit(&mut self, mut module: Ir, stage: Stage, entry: Option<&Entry>) -> Result<String> {
        self.emit_in_place(&mut module, stage, entry)
    }

    /// As [`emit`](Self::emit), but leaves the caller the lowered module.
    pub(crate) fn emit_in_place(&mut self, module: &mut Ir, stage: Stage, entry: Option<&Entry>) -> Result<String> {
        let emit = match stage {
            Stage::Llvm => Emit::LlvmIr,
            Stage::Assembly => Emit::Assembly,
            _ => return self.lower(module, stage).map(|()| module.to_string()),
        };
        let code = self.generate(module, emit, entry)?;
        let records = if self.target.is_gpu() && emit == Emit::Assembly { gpu::records(module)? } else { Vec::new() };
        Ok(records.iter().map(device::Record::comment).collect::<String>() + &String::from_utf8_lossy(&code))
    }

    /// Compiles `entry` to PTX, and loads it onto a GPU or the simulator. [`Target::best_for`] suits any device.
    pub fn load_on(&mut self, device: &Device, mut module: Ir, entry: &Entry) -> Result<device::Kernel> {
        gpu::Ptx::compile(self, &mut module, entry)?.load(device, Some(&entry.signature().name))
    }

    pub(crate) fn target(&self) -> Target {
        self.target
    }

    /// Compiles `entry`, and loads it into this process.
    pub fn load(&mut self, mut module: Ir, entry: &Entry) -> Result<Kernel> {
        ensure!(self.target.runs_here(), "this machine's processor cannot run code for {}", self.target);
        let object = self.generate(&mut module, Emit::Object, Some(entry))?;
        let scratch_bytes = entry::scratch_bytes(entry.function(&module)?);
        let kind = scratch_bytes.map_or(Kind::Function, |scratch_bytes| Kind::Grid { scratch_bytes });
        Kernel::load(&object, entry.signature().clone(), kind).map_err(diagnostic)
    }

    pub(crate) fn lower(&self, module: &mut Ir, stage: Stage) -> Result {
        check_types(module)?;
        let (name, options) = self.target.pipeline();
        let (costs, choices) =
            if self.target.is_gpu() { ("gpu", self.options.to_string()) } else { ("cpu", String::new()) };
        let options = format!("{options}{choices} egraph={}", self.egraph);
        let pipeline = match (stage, self.target.is_gpu()) {
            (Stage::Tile, _) => format!("tile-optimize{{target={costs} egraph={}}}", self.egraph),
            (Stage::Affine, false) => format!("{name}{{{options} until=affine}}"),
            (Stage::Gpu, true) => format!("{name}{{{options} until=gpu}}"),
            (Stage::Threads, true) => format!("{name}{{{options} until=threads}}"),
            (Stage::Affine, true) => return Err(diagnostic("the way to a GPU has no `affine` stage").help("try `gpu`")),
            (Stage::Gpu | Stage::Threads, false) => {
                return Err(diagnostic("the way to a CPU has no `gpu` or `threads` stage").help("try `affine`"));
            }
            _ => format!("{name}{{{options}}}"),
        };
        self.run(&pipeline, module)
    }

    fn generate(&mut self, module: &mut Ir, emit: Emit, entry: Option<&Entry>) -> Result<Vec<u8>> {
        // It starts up while our passes run. A fault of the program's is reported before any of the back end's.
        Pool::shared().warm_up();
        self.lower(module, Stage::Mlir)?;
        module.for_each_child(false, |function| {
            leave_to_runtime(function);
            Ok(())
        })?;
        let kernels = gpu::without_host(module).filter(|_| self.target.is_gpu());
        let mlir = kernels.as_ref().unwrap_or(module).print(&PrintOptions { generic: false, locations: true });
        let entry = entry.map(|entry| entry.signature().name.clone());
        let request = Request { mlir, target: self.target.for_backend(), emit, entry };
        let reply = Pool::shared().compile(request).map_err(diagnostic)?;
        reply.code.ok_or_else(|| first_error(&reply.log))
    }
}

/// Makes a declaration of a function whose body only stands in, on the interpreter, for one of the runtime's.
fn leave_to_runtime(function: &mut Ir) {
    if let Some(body) = function.function_body().filter(|_| function.attr(function.root(), "tile.in_runtime").is_some())
    {
        let blocks = function.blocks(body).to_vec();
        function.erase_blocks(&blocks);
    }
}

/// Refuses the types that passes may carry along, but that no pipeline makes code for.
fn check_types(ir: &Ir) -> Result {
    ir.walk(ir.root()).try_for_each(|op| {
        let mut types = ir.operands(op).iter().copied().chain(ir.results(op)).map(|value| ir.ty(value));
        match types.find(|ty| !ty.is_computable()) {
            Some(ty) => Err(ir.error(op, format!("values of type {ty} cannot be compiled"))),
            None => ir.nested(op).map_or(Ok(()), |nested| limits::recurse(|| check_types(nested))),
        }
    })
}

/// The first error of a build log, with the entries after it as notes.
fn first_error(log: &[LogEntry]) -> Diagnostic {
    let place = |entry: &LogEntry| match &entry.location {
        Some(at) => Location::File(Position { file: Name::new(&at.file), line: at.line, column: at.column }),
        None => Location::Unknown,
    };
    let mut entries = log.iter().skip_while(|entry| entry.severity != Severity::Error);
    let Some(first) = entries.next() else { return diagnostic("the back end gave neither code nor an error") };
    entries.fold(diagnostic(&first.message).at(&place(first)), |error, entry| error.note(&place(entry), &entry.message))
}
