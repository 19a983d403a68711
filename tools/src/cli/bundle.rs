//! Compiling a file's entries for several targets into one bundle.

use std::sync::mpsc;

use indexmap::IndexSet;
use tegula_ir::{Diagnostic, Ir, Location, Registry, Result};
use tegula_runtime::Bundle;

use super::batch;
use super::schedule::ScheduleFlags;
use crate::console::diagnostic;
use crate::{Compiler, Entry, Target, entry};

/// What goes into a bundle, and how it is compiled.
pub(super) struct Contents<'a> {
    pub(super) registry: &'a Registry,
    pub(super) targets: &'a [Target],
    /// By default, every public function that can be launched.
    pub(super) entry: Option<&'a str>,
    pub(super) schedule: &'a ScheduleFlags,
    /// How many codes to compile at once.
    pub(super) threads: usize,
}

impl Contents<'_> {
    /// Compiles each entry of `module` for each target. Warnings come once each, and the error is the first code's, in
    /// an order that does not depend on the threads.
    pub(super) fn compile(&self, compiler: &Compiler, mut module: Ir) -> Result<Bundle> {
        let entries = self.entries(compiler, &mut module)?;
        let targets: IndexSet<_> = self.targets.iter().copied().collect();
        let codes: Vec<_> =
            entries.iter().flat_map(|entry| targets.iter().map(move |&target| (&**entry, target))).collect();
        let outcomes = batch::map(&codes, self.threads, |&(entry, target)| {
            let (sender, warnings) = mpsc::channel();
            let report = move |warning: &Diagnostic| drop(sender.send(warning.clone()));
            let compiler = compiler.clone().with_target(target).with_reporter(report);
            (self.compile_one(&compiler, module.clone(), entry), Vec::from_iter(warnings.try_iter()))
        });

        let (mut bundle, mut reported) = (Bundle::default(), Vec::new());
        for (&(entry, target), (code, warnings)) in codes.iter().zip(outcomes) {
            for warning in warnings {
                if !reported.contains(&warning) {
                    compiler.report(&warning);
                    reported.push(warning);
                }
            }
            let place = |error: Diagnostic| match codes.len() {
                1 => error,
                _ => error.note(&Location::Unknown, format!("while compiling `@{entry}` for {target}")),
            };
            bundle = bundle.merge(code.map_err(place)?).map_err(diagnostic)?;
        }
        Ok(bundle)
    }

    fn compile_one(&self, compiler: &Compiler, mut module: Ir, entry: &str) -> Result<Bundle> {
        let entry = Entry::select(self.registry, &mut module, Some(entry))?;
        self.schedule.apply(compiler, &mut module)?;
        compiler.bundle(module, &entry)
    }

    fn entries(&self, compiler: &Compiler, module: &mut Ir) -> Result<Vec<String>> {
        entry::import(self.registry, module)?;
        let public = if self.entry.is_some() { Vec::new() } else { entry::public(module) };
        let entries: Vec<_> = public.iter().flatten().map(|entry| entry.signature().name.clone()).collect();
        if entries.is_empty() {
            // This finds a lone private function too, and otherwise says why there is none.
            return Ok(vec![Entry::select(self.registry, module, self.entry)?.signature().name.clone()]);
        }
        for cause in public.iter().filter_map(|entry| entry.as_ref().err()) {
            let warning = Diagnostic::warning(cause.message()).at(cause.location());
            compiler.report(&warning.help("it is left out of the bundle; mark it `private` to say that this is meant"));
        }
        Ok(entries)
    }
}
