//! Compiling a file's entries for several targets into one bundle.
//!
//! The module is scheduled once for each target, and then each entry is compiled from that. Both steps run in parallel.

use std::collections::HashMap;
use std::sync::mpsc;

use indexmap::IndexSet;
use tegula_ir::{Diagnostic, Ir, Location, Registry, Result};
use tegula_runtime::{Bundle, Contract};

use super::batch;
use super::schedule::ScheduleFlags;
use crate::console::diagnostic;
use crate::template::Template;
use crate::{Compiler, Entry, Target, entry};

/// What goes into a bundle, and how it is compiled.
pub(super) struct Contents<'a> {
    pub(super) registry: &'a Registry,
    pub(super) template: &'a Template<'a>,
    /// The values that the template's constants were given.
    pub(super) constants: &'a [i64],
    pub(super) targets: &'a [Target],
    /// By default, every public function that can be launched.
    pub(super) entry: Option<&'a str>,
    pub(super) schedule: &'a ScheduleFlags,
    /// How many codes to compile at once.
    pub(super) threads: usize,
}

/// One thread's share of the work.
struct Part<'a> {
    target: Target,
    module: &'a Ir,
    /// The name of the entry, once there is one part for each.
    entry: Option<&'a str>,
}

impl Contents<'_> {
    pub(super) fn compile(&self, compiler: &Compiler, mut module: Ir) -> Result<Bundle> {
        let (entries, contracts): (Vec<_>, Vec<_>) = self.entries(compiler, &mut module)?.into_iter().unzip();
        let kernels = if self.targets.iter().any(|target| target.is_gpu()) {
            kernels(compiler, &module, &entries)?
        } else {
            Vec::new()
        };
        let contracts: HashMap<_, _> = entries.iter().map(|entry| &*entry.signature().name).zip(contracts).collect();
        let targets: IndexSet<_> = self.targets.iter().copied().collect();
        let parts: Vec<_> = targets.iter().map(|&target| Part { target, module: &module, entry: None }).collect();
        let scheduled = self.share(compiler, &parts, |compiler, mut module, _| {
            self.schedule.apply(compiler, &mut module).map(|_| module)
        })?;

        let mut parts = Vec::new();
        for (&target, module) in targets.iter().zip(&scheduled) {
            let entries = if target.is_gpu() { &kernels } else { &entries };
            parts.extend(entries.iter().map(|entry| Part { target, module, entry: Some(&entry.signature().name) }));
        }
        let codes = self.share(compiler, &parts, |compiler, mut module, name| {
            let entry = Entry::select(self.registry, &mut module, name)?;
            let contract = &contracts[&*entry.signature().name];
            Ok(compiler.code(module, &entry)?.with_contract(contract))
        })?;
        codes.into_iter().try_fold(Bundle::default(), Bundle::merge).map_err(diagnostic)
    }

    /// The functions that can be launched as the file's directives say. The others are left out, unless there is none.
    fn entries(&self, compiler: &Compiler, module: &mut Ir) -> Result<Vec<(Entry, Contract)>> {
        entry::import(self.registry, module)?;
        let mut public = if self.entry.is_some() { Vec::new() } else { entry::public(module) };
        if !public.iter().any(Result::is_ok) {
            // This finds a lone private function too, and otherwise says why there is none.
            public = vec![Entry::select(self.registry, module, self.entry)];
        }
        let bound: Vec<_> = public.into_iter().map(|entry| self.bind(entry?, module)).collect();
        if !bound.iter().any(Result::is_ok) {
            return bound.into_iter().collect();
        }
        Ok(bound.into_iter().filter_map(|entry| entry.map_err(|cause| leave_out(compiler, &cause)).ok()).collect())
    }

    /// The contract comes from the source as it was written, and so is the same for every target.
    fn bind(&self, entry: Entry, module: &Ir) -> Result<(Entry, Contract)> {
        let mut contract = entry.contract(module)?;
        self.template.bind(self.constants, entry.signature(), &mut contract).map(|()| (entry, contract))
    }

    /// Does `work` on a copy of each part's module. Whatever the threads do, each warning comes once and in the parts'
    /// order, and the error is that of the first part to have one.
    fn share<T: Send>(
        &self,
        compiler: &Compiler,
        parts: &[Part],
        work: impl Fn(&Compiler, Ir, Option<&str>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let outcomes = batch::map(parts, self.threads, |part| {
            let (sender, warnings) = mpsc::channel();
            let keep = move |warning: &Diagnostic| drop(sender.send(warning.clone()));
            let compiler = compiler.clone().with_target(part.target).with_reporter(keep);
            (work(&compiler, part.module.clone(), part.entry), Vec::from_iter(warnings.try_iter()))
        });
        let mut reported = IndexSet::new();
        let conclude = |(part, (result, warnings)): (&Part, (Result<T>, Vec<Diagnostic>))| {
            let fresh = warnings.iter().filter(|warning| reported.insert(warning.to_string()));
            fresh.for_each(|warning| compiler.report(warning));
            result.map_err(|error| if parts.len() > 1 { part.blame(error) } else { error })
        };
        parts.iter().zip(outcomes).map(conclude).collect()
    }
}

impl Part<'_> {
    fn blame(&self, error: Diagnostic) -> Diagnostic {
        let doing = self.entry.map_or("scheduling".into(), |entry| format!("compiling `@{entry}`"));
        error.note(&Location::Unknown, format!("while {doing} for {}", self.target))
    }
}

/// The entries that a GPU can launch. If there is none it gives them all, so that compiling says what is wrong.
fn kernels(compiler: &Compiler, module: &Ir, entries: &[Entry]) -> Result<Vec<Entry>> {
    let (kernels, others): (Vec<_>, _) =
        entries.iter().cloned().partition(|entry| entry.signature().results.is_empty());
    if kernels.is_empty() {
        return Ok(others);
    }
    for entry in others {
        let (function, name) = (entry.function(module)?, &entry.signature().name);
        let cause = format!("`@{name}` cannot be launched on a GPU: it returns a value");
        leave_out(compiler, &function.error(function.root(), cause));
    }
    Ok(kernels)
}

fn leave_out(compiler: &Compiler, cause: &Diagnostic) {
    let warning = Diagnostic::warning(cause.message()).at(cause.location());
    compiler.report(&warning.help("it is left out; if it is only a helper, mark it `private`"));
}
