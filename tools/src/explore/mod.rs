//! One HTML page that shows a program after each pass, and which source lines each of its lines came from.
//!
//! An [`Exploration`] turns each state of the program into a [`Step`]: lines of text, each with its origins. Those of IR
//! are its ops' locations, and those of LLVM IR and PTX are read from their debug information. A [`Page`] writes the
//! steps as plain elements, which its script only shows, hides and lights up.

mod debug_info;
mod diff;
mod page;

use std::time::{Duration, Instant};

use tegula_ir::{
    Diagnostic, Ir, Location, Name, Observer, Pass, PassManager, Pipeline, PrintOptions, Registry, Result,
};

use self::page::Page;
use crate::console::Source;
use crate::opt::statistics::OpCounts;
use crate::{Compiler, Stage};

/// A line of a source file.
#[derive(Clone, Copy, PartialEq)]
struct Origin {
    file: Name,
    line: u32,
}

struct Line {
    text: String,
    /// For inlined code, the callee's line and then each call's.
    origins: Vec<Origin>,
}

/// The program at one point on its way.
struct Step {
    name: &'static str,
    lines: Vec<Line>,
    /// The time of the pass that made it, its verification included.
    time: Option<Duration>,
    /// Only IR has these.
    counts: Option<OpCounts>,
}

/// A program's steps. If one fails those before it are kept, since they are what the user wants to see.
pub struct Exploration {
    /// The pipeline, as the user would write it.
    passes: String,
    steps: Vec<Step>,
    /// What stopped the pipeline after the last step.
    error: Option<Diagnostic>,
}

impl Exploration {
    /// Follows `module` through `passes`. The error is for a pipeline that cannot be read.
    pub fn of_passes(registry: &Registry, passes: &str, mut module: Ir) -> Result<Self> {
        let pipeline = Pipeline::parse(registry, passes)?;
        let mut recorder = Recorder { steps: vec![Step::of_ir("input", &module, None)], pass_start: Instant::now() };
        let error = PassManager::new(registry).observe(&mut recorder).run(&pipeline, &mut module).err();
        Ok(Self { passes: passes.into(), steps: recorder.steps, error })
    }

    /// Follows `module` as `compiler` takes it down to assembly or PTX.
    pub fn of_compiler(compiler: &Compiler, module: Ir) -> Result<Self> {
        let mut exploration = Self::of_passes(compiler.registry(), &compiler.passes(Stage::Mlir)?, module.clone())?;
        if exploration.error.is_none() {
            exploration.error = exploration.add_code(compiler, module).err();
        }
        Ok(exploration)
    }

    fn add_code(&mut self, compiler: &Compiler, module: Ir) -> Result {
        let mut add = |name, lines| self.steps.push(Step { name, lines, time: None, counts: None });
        add("LLVM IR", debug_info::llvm_lines(&compiler.emit(module.clone(), Stage::Llvm, None)?));
        let name = if compiler.target().is_gpu() { "PTX" } else { "assembly" };
        add(name, debug_info::assembly_lines(&compiler.emit(module, Stage::Assembly, None)?));
        Ok(())
    }

    /// What stopped it, if anything did.
    pub fn error(&self) -> Option<&Diagnostic> {
        self.error.as_ref()
    }

    /// The files that lines came from, in the order of their first mention.
    pub fn files(&self) -> Vec<Name> {
        let mut files = Vec::new();
        for origin in self.steps.iter().flat_map(|step| &step.lines).flat_map(|line| &line.origins) {
            if !files.contains(&origin.file) {
                files.push(origin.file);
            }
        }
        files
    }

    /// The page's HTML. A file that is not among `sources` is read, if it is a source file.
    pub fn page(&self, title: &str, sources: &[Source]) -> String {
        Page { title, sources, exploration: self }.to_string()
    }
}

/// Collects the steps.
struct Recorder {
    steps: Vec<Step>,
    pass_start: Instant,
}

impl Observer for Recorder {
    fn before(&mut self, _: &'static Pass, _: &Ir) -> Result {
        self.pass_start = Instant::now();
        Ok(())
    }

    fn after(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
        self.steps.push(Step::of_ir(pass.name(), ir, Some(self.pass_start.elapsed())));
        Ok(())
    }
}

impl Step {
    fn of_ir(name: &'static str, ir: &Ir, time: Option<Duration>) -> Self {
        let (text, locations) = ir.print_traced(&PrintOptions::default());
        let (mut locations, mut end) = (locations.iter().peekable(), 0);
        let lines = text.split_inclusive('\n').map(|text| {
            end += text.len();
            let on_this_line = std::iter::from_fn(|| locations.next_if(|(offset, _)| *offset < end));
            Line { text: text.trim_end().into(), origins: on_this_line.flat_map(|(_, at)| origins(at)).collect() }
        });
        Self { name, lines: lines.collect(), time, counts: Some(OpCounts::of(ir)) }
    }
}

/// Every line that `location` names, innermost first.
fn origins(location: &Location) -> Vec<Origin> {
    let (mut found, mut pending) = (Vec::new(), vec![location]);
    while let Some(location) = pending.pop() {
        match location {
            Location::Named(_, inner) => pending.push(inner),
            Location::CallSite(site) => pending.extend([&site.1, &site.0]),
            Location::Fused(fused) => pending.extend(fused.1.iter().rev()),
            _ => found.extend(location.position().map(|at| Origin { file: at.file, line: at.line })),
        }
    }
    // The module that the parser puts around a file is at line 0.
    found.retain(|origin| origin.line > 0);
    found
}
