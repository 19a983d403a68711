//! Running pipelines.
//!
//! Each pass finishes on every function before the next one starts, however the pipeline is nested. So the verifier
//! and the observers always see the whole program between two passes, in the same state on any number of threads.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::pipeline::{Anchor, Invocation, Step};
use super::support::Scope;
use super::{Pass, Pipeline};
use crate::limits::recurse;
use crate::registry::Survey;
use crate::verify::LocalChecks;
use crate::{Analysis, Diagnostic, Ir, Registry, Result, Traits};

/// What a pass has said of each IR, by its address.
type Reports = FxHashMap<usize, Vec<Diagnostic>>;

/// What a pass may know beyond its own IR. A pass that needs it takes it as its second parameter.
///
/// Such a pass waits for the [surveys](Self::survey), so one that needs only the [`Registry`] should take that instead.
#[derive(Clone, Copy)]
pub struct PassContext<'a> {
    registry: &'a Registry,
    threading: bool,
    verify_each: bool,
    reports: &'a Mutex<Reports>,
    surveys: &'a [Survey],
}

impl<'a> PassContext<'a> {
    /// The dialects and passes in use.
    pub fn registry(&self) -> &'a Registry {
        self.registry
    }

    /// Whether the pass may use several threads, as through [`Ir::for_each_child`].
    pub fn threading(&self) -> bool {
        self.threading
    }

    /// What `A` found in the whole program before this pass began, if it is [registered](Registry::survey).
    pub fn survey<A: Analysis>(&self) -> Option<&'a A> {
        self.surveys.iter().find_map(|survey| survey.downcast_ref())
    }

    /// Gives a [warning](Diagnostic::warning) or a [remark](Diagnostic::remark) about `ir`, which is the one that the
    /// pass runs on or is inside it. [Observers](Observer::report) get them in the order of the text.
    pub fn report(&self, ir: &Ir, diagnostic: Diagnostic) {
        let mut reports = self.reports.lock().unwrap_or_else(PoisonError::into_inner);
        reports.entry(std::ptr::from_ref(ir).addr()).or_default().push(diagnostic.at(ir.location(ir.root())));
    }
}

/// Watches a pipeline run, to print, time or check it. It gets the whole program, and an error stops the run.
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait Observer {
    /// Called before each pass.
    fn before(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
        Ok(())
    }

    /// Called after each pass that succeeds, once its output is verified.
    fn after(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
        Ok(())
    }

    /// Called with each warning or remark of a pass, once it has ended.
    fn report(&mut self, diagnostic: &Diagnostic) {}
}

/// Runs [`Pipeline`]s.
pub struct PassManager<'a> {
    registry: &'a Registry,
    threading: bool,
    verify_each: bool,
    observers: Vec<&'a mut dyn Observer>,
}

impl Registry {
    /// Parses a [`Pipeline`] and runs it, verifying after each pass.
    pub fn run(&self, pipeline: &str, ir: &mut Ir) -> Result {
        PassManager::new(self).run(&Pipeline::parse(self, pipeline)?, ir)
    }
}

impl<'a> PassManager<'a> {
    /// A manager that verifies after each pass, and uses all cores.
    pub fn new(registry: &'a Registry) -> Self {
        Self { registry, threading: true, verify_each: true, observers: Vec::new() }
    }

    /// Sets whether the IR is verified after each pass.
    pub fn verify_each(mut self, verify: bool) -> Self {
        self.verify_each = verify;
        self
    }

    /// Sets whether a pass runs on several functions at once. The output is the same either way.
    pub fn threading(mut self, threading: bool) -> Self {
        self.threading = threading;
        self
    }

    /// Adds an observer.
    pub fn observe(mut self, observer: &'a mut dyn Observer) -> Self {
        self.observers.push(observer);
        self
    }

    /// Runs the passes in order, up to the first that fails.
    pub fn run(&mut self, pipeline: &Pipeline, ir: &mut Ir) -> Result {
        let is_alone = pipeline.steps.len() == 1;
        pipeline.steps.iter().try_for_each(|step| match step {
            Step::Nest(anchor, inner) if anchor.matches(ir) && (is_alone || *anchor != Anchor::ANY) => {
                inner.steps.iter().try_for_each(|step| self.step(step, &mut Vec::new(), ir))
            }
            _ => self.step(step, &mut Vec::new(), ir),
        })
    }

    /// `path` leads from the root down to the ops that the step is anchored on.
    fn step(&mut self, step: &Step, path: &mut Vec<Anchor>, ir: &mut Ir) -> Result {
        match step {
            Step::Pass(invocation) => self.pass(invocation, path, ir),
            Step::Nest(anchor, inner) => {
                path.push(*anchor);
                recurse(|| inner.steps.iter().try_for_each(|step| self.step(step, path, ir)))?;
                path.pop();
                Ok(())
            }
        }
    }

    fn pass(&mut self, invocation: &Invocation, path: &[Anchor], ir: &mut Ir) -> Result {
        let pass = invocation.pass;
        self.observers.iter_mut().try_for_each(|observer| observer.before(pass, ir))?;
        let reports = Mutex::default();
        let surveys = self.registry.surveys.iter().filter(|_| invocation.takes_context);
        let surveys: &Vec<Survey> = &surveys.map(|survey| survey(ir)).collect();
        let Self { registry, threading, verify_each, .. } = *self;
        let context = PassContext { registry, threading, verify_each, reports: &reports, surveys };
        let outcome = invocation.run_under(path, &context, ir);
        self.deliver(&mut reports.into_inner().unwrap_or_else(PoisonError::into_inner), ir);
        outcome?;
        if self.verify_each {
            ir.verify().map_err(|error| error.prefixed(format!("the pass `{}` left invalid IR: ", pass.name)))?;
        }
        self.observers.iter_mut().rev().try_for_each(|observer| observer.after(pass, ir))
    }

    /// Hands over what was said of the IRs inside this one, and then of itself.
    fn deliver(&mut self, reports: &mut Reports, ir: &Ir) {
        if reports.is_empty() {
            return;
        }
        ir.children().for_each(|child| recurse(|| self.deliver(reports, child)));
        for diagnostic in reports.remove(&std::ptr::from_ref(ir).addr()).unwrap_or_default() {
            self.observers.iter_mut().for_each(|observer| observer.report(&diagnostic));
        }
    }
}

impl Invocation {
    fn run_under(&self, path: &[Anchor], context: &PassContext, ir: &mut Ir) -> Result {
        let [anchor, rest @ ..] = path else { return self.run_in_scope(context, ir) };
        ir.for_each_child(context.threading, |child| match anchor.matches(child) {
            true => recurse(|| self.run_under(rest, context, child)),
            false => Ok(()),
        })
    }

    fn run_in_scope(&self, context: &PassContext, ir: &mut Ir) -> Result {
        // Lending the children counts as an edit, which would cost a function its cached analyses.
        if self.scope != Scope::Anchor && ir.children().next().is_some() {
            ir.for_each_child(context.threading, |child| recurse(|| self.run_in_scope(context, child)))?;
        }
        if self.scope == Scope::Functions && !is_defined_function(ir) {
            return Ok(());
        }
        (self.run)(ir, context, &self.arguments).map_err(|error| error.at(ir.location(ir.root())))?;
        if context.verify_each {
            // The function is still in this core's cache. The verifier finds the outcome later.
            ir.analysis::<LocalChecks>();
        }
        Ok(())
    }
}

fn is_defined_function(ir: &Ir) -> bool {
    let root = ir.root();
    ir.has(root, Traits::Function) && ir.regions(root).first().is_some_and(|&body| !ir.blocks(body).is_empty())
}
