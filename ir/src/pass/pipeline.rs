//! A list of passes with their options, nested under the ops that they run on.

use std::fmt;

use super::support::{Run, Scope};
use super::{Arguments, Pass};
use crate::limits::recurse;
use crate::{Ir, Registry, Result};

/// Passes in order, ready to run. It prints as text that parses back, with each named pipeline expanded.
///
/// ```text
/// builtin.module(inline,func.func(canonicalize,unroll{max-trips=8}),dce)
/// ```
///
/// `name(...)` runs its passes on the ops of that name directly inside the enclosing anchor, and `any(...)` on all the
/// isolated ops there. At the top level, the root's own name stands for the root, and may be left out.
#[derive(Clone, Default)]
pub struct Pipeline {
    pub(super) steps: Vec<Step>,
}

#[derive(Clone)]
pub(super) enum Step {
    Pass(Invocation),
    Nest(Anchor, Pipeline),
}

#[derive(Clone)]
pub(super) struct Invocation {
    pub(super) pass: &'static Pass,
    pub(super) scope: Scope,
    pub(super) takes_context: bool,
    pub(super) run: Run,
    pub(super) arguments: Arguments,
}

/// The name of a kind of isolated op, or `any`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Anchor(pub(super) &'static str);

impl Anchor {
    pub(super) const ANY: Self = Self("any");
    pub(super) const MODULE: Self = Self("builtin.module");

    pub(super) fn matches(self, ir: &Ir) -> bool {
        self == Self::ANY || self.0 == ir.name(ir.root())
    }
}

impl Pipeline {
    /// Reads a pipeline in `mlir-opt`'s syntax, and checks the name and options of each pass.
    pub fn parse(registry: &Registry, text: &str) -> Result<Pipeline> {
        super::parse::pipeline(registry, text.trim_start_matches('\u{feff}'), 0)
    }

    /// Adds the steps of `other` at the end.
    pub fn append(&mut self, other: Pipeline) {
        self.steps.extend(other.steps);
    }

    /// One pipeline for each pass, with its options and anchors. Run in turn on a module, they do what this one does.
    pub fn split(&self) -> Vec<Pipeline> {
        let is_alone = self.steps.len() == 1;
        let anchored = self.steps.iter().flat_map(Step::split).map(|step| match step {
            // By itself, it would stand for the root.
            Step::Nest(Anchor::ANY, _) if !is_alone => step.under(Anchor::MODULE),
            step => step,
        });
        anchored.map(|step| Pipeline { steps: vec![step] }).collect()
    }
}

impl Step {
    fn under(self, anchor: Anchor) -> Step {
        Step::Nest(anchor, Pipeline { steps: vec![self] })
    }

    fn split(&self) -> Vec<Step> {
        let Step::Nest(anchor, inner) = self else { return vec![self.clone()] };
        recurse(|| inner.steps.iter().flat_map(Step::split).map(|step| step.under(*anchor)).collect())
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (position, step) in self.steps.iter().enumerate() {
            f.write_str(if position == 0 { "" } else { "," })?;
            match step {
                Step::Pass(Invocation { pass, arguments, .. }) => write!(f, "{}{arguments}", pass.name)?,
                Step::Nest(anchor, inner) => recurse(|| write!(f, "{}({inner})", anchor.0))?,
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
