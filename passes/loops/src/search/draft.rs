//! A schedule in the making: the steps so far, and the decisions still open.

use std::collections::BTreeSet;
use std::sync::Arc;

use tegula_ir::{Name, Result};

use super::{Estimates, Sample};
use crate::steps::Step;
use crate::tree::{BufferId, Node, Path, Program};

/// A question about a program, such as which loop to vectorise. It is asked once the decisions before it are made.
#[derive(Clone)]
pub struct Decision(Arc<Choices>);

type Choices = dyn Fn(&Draft) -> Vec<Choice> + Send + Sync;

impl Decision {
    /// A decision among what `choices` gives, with its best guess first. If none is legal, nothing changes.
    pub fn new(choices: impl Fn(&Draft) -> Vec<Choice> + Send + Sync + 'static) -> Self {
        Self(Arc::new(choices))
    }

    /// The decisions that `decisions` finds when their time comes.
    pub fn then(decisions: impl Fn(&Draft) -> Vec<Self> + Send + Sync + 'static) -> Self {
        Self::new(move |draft| vec![Choice::steps([]).then(decisions(draft))])
    }
}

/// One answer to a [`Decision`].
pub struct Choice(Box<Making>);

type Making = dyn Fn(&mut Draft) -> Result + Send + Sync;

impl Choice {
    /// The choice that `make` makes, by taking steps and opening further decisions. If it fails, it is left out.
    pub fn new(make: impl Fn(&mut Draft) -> Result + Send + Sync + 'static) -> Self {
        Self(Box::new(make))
    }

    /// The choice to take these steps, which may be none.
    pub fn steps(steps: impl IntoIterator<Item = Step>) -> Self {
        let steps: Vec<_> = steps.into_iter().collect();
        Self::new(move |draft| steps.iter().try_for_each(|step| draft.apply(step.clone())))
    }

    /// The same choice, which then opens these decisions.
    pub fn then(self, decisions: impl IntoIterator<Item = Decision>) -> Self {
        let decisions: Vec<_> = decisions.into_iter().collect();
        Self::new(move |draft| self.0(draft).map(|()| draft.then(decisions.iter().cloned())))
    }
}

/// A program, the steps that led to it, and the decisions that are still open.
#[derive(Clone)]
pub struct Draft {
    program: Arc<Program>,
    estimates: Estimates,
    stages: Arc<BTreeSet<BufferId>>,
    steps: Vec<Step>,
    /// The next one is last.
    open: Vec<Decision>,
    effort: u64,
}

/// What trying a step costs in any program, in the same unit as a term.
const STEP_EFFORT: u64 = 20;

impl Draft {
    pub(super) fn new(program: Program, estimates: Estimates, stages: BTreeSet<BufferId>) -> Self {
        Self {
            program: Arc::new(program),
            estimates,
            stages: Arc::new(stages),
            steps: Vec::new(),
            open: Vec::new(),
            effort: 0,
        }
    }

    /// The same program, as if no step had led to it.
    pub(super) fn restarted(&self) -> Self {
        Self { steps: Vec::new(), open: Vec::new(), effort: 0, ..self.clone() }
    }

    /// The program as the steps have left it.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// What its symbols are likely to be.
    pub fn estimates(&self) -> &Estimates {
        &self.estimates
    }

    /// Whether `buffer` is an array that nothing outside this part of the program uses, and that no loop owns yet.
    pub fn is_stage(&self, buffer: BufferId) -> bool {
        self.stages.contains(&buffer) && self.program.locals.contains(&buffer)
    }

    /// The steps so far.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Takes a step, or changes nothing if it is not legal.
    pub fn apply(&mut self, step: Step) -> Result {
        let statements = self.program.body.iter().flat_map(Node::statements);
        self.effort += STEP_EFFORT + statements.map(|statement| statement.terms.len() as u64).sum::<u64>();
        Arc::make_mut(&mut self.program).apply(&step)?;
        self.steps.push(step);
        Ok(())
    }

    /// Makes all the changes that `make` does, or none if it fails.
    pub fn attempt(&mut self, make: impl FnOnce(&mut Self) -> Result) -> Result {
        let before = self.clone();
        make(self).inspect_err(|_| *self = Self { effort: self.effort, ..before })
    }

    /// Opens decisions, to be made in this order and before those that are open already.
    pub fn then(&mut self, decisions: impl IntoIterator<Item = Decision>) {
        let start = self.open.len();
        self.open.extend(decisions);
        self.open[start..].reverse();
    }

    /// Whether there is nothing left to decide.
    pub fn is_complete(&self) -> bool {
        self.open.is_empty()
    }

    /// What each legal choice for the next decision leads to, with the best guess first. There is at least one.
    pub fn successors(&self) -> impl Iterator<Item = Self> + use<> {
        let mut base = self.clone();
        let choices = base.open.pop().map_or_else(Vec::new, |decision| decision.0(self));
        let (mut choices, mut is_first) = (choices.into_iter(), true);
        std::iter::from_fn(move || {
            let made = choices.by_ref().find_map(|choice| {
                let mut next = base.clone();
                choice.0(&mut next).inspect_err(|_| base.effort = next.effort).ok().map(|()| next)
            });
            let was_first = std::mem::take(&mut is_first);
            made.or_else(|| was_first.then(|| base.clone()))
        })
    }

    /// What it comes to if each open decision gets its best guess.
    pub fn completed(&self) -> Self {
        let mut draft = self.clone();
        while !draft.is_complete() {
            draft = draft.successors().next().expect("a draft has a successor");
        }
        draft
    }

    /// The steps tried on the way to it, each times the terms of the program: work, measured alike on any machine.
    pub(super) fn effort(&self) -> u64 {
        self.effort
    }

    /// A typical point among the iterations that reach the node at `path`.
    pub(crate) fn sample(&self, path: &Path) -> Sample {
        let mut sample = Sample::new(self.program(), &self.estimates);
        for (_, around) in self.program.loops_around(path) {
            sample.enter(around);
        }
        sample
    }

    /// Roughly how often the node at `path` runs.
    pub(crate) fn runs(&self, path: &Path) -> f64 {
        let mut sample = Sample::new(self.program(), &self.estimates);
        self.program.loops_around(path).iter().map(|(_, around)| sample.enter(around)).product()
    }

    /// `stem`, with a number after it if a buffer, a statement or a loop in or around the node at `path` has that name.
    pub(crate) fn fresh_name(&self, path: &Path, stem: &str) -> Name {
        let mut taken: Vec<Name> = self.program.buffers.iter().map(|buffer| buffer.name).collect();
        taken.extend(self.program.walk().into_iter().filter_map(|(other, node)| match node {
            Node::Statement(statement) => Some(statement.name),
            Node::Loop(inner) if path.contains(&other) || other.contains(path) => Some(inner.name),
            _ => None,
        }));
        let names = std::iter::once(Name::new(stem)).chain((2..).map(|number| Name::new(&format!("{stem}{number}"))));
        names.into_iter().find(|name| !taken.contains(name)).expect("there is always another number")
    }
}
