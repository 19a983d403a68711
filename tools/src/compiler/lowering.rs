//! The work itself: a target's pipeline, and a request to the back end.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tegula_ir::{
    Diagnostic, Ir, Location, Name, Observer, Pass, PassManager, Pipeline, Position, PrintOptions, Result, ensure,
    limits,
};
use tegula_service::{Emit, LogEntry, Request, Severity};

use super::{Compiler, Stage};
use crate::console::diagnostic;
use crate::{Entry, gpu};

/// How often a wait for the back end looks whether it is to stop.
const PATIENCE: Duration = Duration::from_millis(20);

impl Compiler<'_> {
    /// The passes that take a module to `stage`.
    pub(super) fn pipeline(&self, stage: Stage) -> Result<Pipeline> {
        Pipeline::parse(self.registry, &self.passes(stage)?)
    }

    /// That [pipeline](Self::pipeline), as a user would write it.
    pub(crate) fn passes(&self, stage: Stage) -> Result<String> {
        let (name, options) = self.target.pipeline();
        let (costs, choices) = match self.target.processor() {
            Some(cpu) => ("cpu", format!(" cores={}", cpu.cores)),
            None => ("gpu", self.options.to_string()),
        };
        let options = format!("{options}{choices} egraph={}", self.egraph);
        Ok(match (stage, self.target.is_gpu()) {
            (Stage::Tile, _) => format!("tile-optimize{{target={costs} egraph={}}}", self.egraph),
            (Stage::Affine, false) => format!("{name}{{{options} until=affine}}"),
            (Stage::Gpu, true) => format!("{name}{{{options} until=gpu}}"),
            (Stage::Threads, true) => format!("{name}{{{options} until=threads}}"),
            (Stage::Affine, true) => return Err(diagnostic("the way to a GPU has no `affine` stage").help("try `gpu`")),
            (Stage::Gpu | Stage::Threads, false) => {
                return Err(diagnostic("the way to a CPU has no `gpu` or `threads` stage").help("try `affine`"));
            }
            _ => format!("{name}{{{options}}}"),
        })
    }

    pub(super) fn run(&self, pipeline: &Pipeline, module: &mut Ir) -> Result {
        self.activity.has_run_passes.store(true, Relaxed);
        PassManager::new(self.registry).observe(&mut Reporter(self)).run(pipeline, module)
    }

    pub(crate) fn lower(&self, module: &mut Ir, stage: Stage) -> Result {
        check_types(module)?;
        self.run(&self.pipeline(stage)?, module)
    }

    /// Lowers `module`, and gives the back end's code for it.
    pub(super) fn generate(&self, module: &mut Ir, emit: Emit, entry: Option<&Entry>) -> Result<Vec<u8>> {
        // It starts up while our passes run. A fault of the program's is reported before any of the back end's.
        self.pool().warm_up();
        self.lower(module, Stage::Mlir)?;
        module.for_each_child(false, |function| {
            leave_to_runtime(function);
            Ok(())
        })?;
        let kernels = gpu::without_host(module).filter(|_| self.target.is_gpu());
        let mlir = kernels.as_ref().unwrap_or(module).print(&PrintOptions { generic: false, locations: true });
        let mut request = Request::new(mlir, self.target.for_backend(), emit);
        request.entry = entry.map(|entry| entry.signature().name.clone());
        let mut ticket = self.pool().submit(request);
        let reply = loop {
            match ticket.wait_for(PATIENCE) {
                Some(reply) => break reply,
                None => self.check_stop()?,
            }
        };
        let reply =
            reply.inspect_err(|error| _ = self.activity.service_error.set(error.clone())).map_err(diagnostic)?;
        reply.code.ok_or_else(|| first_error(&reply.log))
    }

    fn check_stop(&self) -> Result {
        ensure!(!self.stop.is_some_and(|stop| stop.load(Relaxed)), "compiling was stopped");
        Ok(())
    }
}

struct Reporter<'a>(&'a Compiler<'a>);

impl Observer for Reporter<'_> {
    fn before(&mut self, _: &'static Pass, _: &Ir) -> Result {
        self.0.check_stop()
    }

    fn report(&mut self, diagnostic: &Diagnostic) {
        self.0.report(diagnostic);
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
