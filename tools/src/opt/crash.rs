//! What a pass that panics leaves behind: its name, and a lit test that runs it alone on its input.
//!
//! ```text
//! // RUN: tegula-opt %s '--pass-pipeline=func.func(unroll{limit=8})'
//! module { ... }
//! ```
//!
//! The pass has half changed that input by then, and copying it before every pass would slow every run. But passes are
//! deterministic, so the input is made again, by running the passes before it on the file.

use std::path::{Path, PathBuf};

use tegula_ir::{Diagnostic, Ir, Location, Observer, Pass, PassManager, Pipeline, PrintOptions, Registry, Result};

use super::Flags;
use crate::console;

/// Knows which pass is running.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    finished: usize,
    running: Option<&'static Pass>,
}

impl Observer for Progress {
    fn before(&mut self, pass: &'static Pass, _: &Ir) -> Result {
        self.running = Some(pass);
        Ok(())
    }

    fn after(&mut self, _: &'static Pass, _: &Ir) -> Result {
        *self = Self { finished: self.finished + 1, running: None };
        Ok(())
    }
}

/// A run that has panicked.
pub(super) struct Crash<'a> {
    pub(super) registry: &'a Registry,
    pub(super) flags: &'a Flags,
    pub(super) pipeline: &'a Pipeline,
    pub(super) progress: Progress,
}

impl Crash<'_> {
    /// Says which pass panicked, if one did. `input` gives the IR that the run started with.
    pub(super) fn report(&self, input: impl FnOnce() -> Result<Ir>) {
        let Some(pass) = self.progress.running else { return };
        let error = Diagnostic::new(format!("the pass `{}` panicked", pass.name()));
        let error = match input().and_then(|ir| self.write_reproducer(ir)) {
            Ok(command) => error.help(format!("to run it alone on its input: {command}")),
            Err(cause) => error.note(&Location::Unknown, format!("there is no reproducer: {}", cause.message())),
        };
        console::report(&error, None);
    }

    /// Gives the command that runs the reproducer.
    fn write_reproducer(&self, mut ir: Ir) -> Result<String> {
        let passes = self.pipeline.split();
        let mut manager = PassManager::new(self.registry).verify_each(false);
        passes[..self.progress.finished].iter().try_for_each(|pass| manager.run(pass, &mut ir))?;

        let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        let mut options = quoted(&format!("--pass-pipeline={}", passes[self.progress.finished]));
        if self.flags.allow_unregistered_dialect {
            options += " --allow-unregistered-dialect";
        }
        // Custom forms rely on the IR being valid.
        let text = ir.print(&PrintOptions { generic: ir.verify().is_err(), locations: true });
        let name = program.file_name().unwrap_or_default().display();
        let path = self.flags.mlir_pass_pipeline_crash_reproducer.clone().map_or_else(temporary_file, Ok)?;
        console::write(&path, format!("// RUN: {name} %s {options}\n{text}").as_bytes())?;
        let [program, path] = [&program, &path].map(|path| quoted(&Path::to_string_lossy(path)));
        Ok(format!("{program} {path} {options}"))
    }
}

fn temporary_file() -> Result<PathBuf> {
    let file = tempfile::Builder::new().prefix("tegula-crash-").suffix(".mlir").tempfile();
    file.map_err(console::diagnostic)?.into_temp_path().keep().map_err(console::diagnostic)
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).expect("a process's arguments hold no NUL").into_owned()
}
