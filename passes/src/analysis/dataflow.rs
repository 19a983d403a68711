//! The sparse data-flow solver. It finds one fact for each value, and which blocks can run, each helping the other.
//!
//! A value starts with no fact at all, as if it were never computed, and loses ground from there. So a lattice of
//! constants finds that `%x` is 1 here, which takes both the guess that it is and the branch that the guess decides:
//!
//! ```text
//! scf.for ... iter_args(%x = %one) {
//!   %same = arith.cmpi eq, %x, %one
//!   %next = scf.if %same { scf.yield %one } else { scf.yield %two }
//!   scf.yield %next
//! }
//! ```

use std::collections::BTreeSet;
use std::ops::Range;

use tegula_ir::{Block, Counter, Ir, Op, Value};

use super::equations::{Equations, Gate, Rule};

/// How often the same edges may change a value again before its fact is widened.
const PATIENCE: u32 = 2;

/// How often any edges may. Each change costs a visit to all the value's users.
const CHANGES: u32 = 16;

/// What an analysis knows of one value. The solver follows control flow, so this only has to describe plain ops.
pub trait Lattice: Clone + PartialEq {
    /// What holds for a value whose source cannot be seen, such as a parameter.
    fn unknown(ir: &Ir, value: Value) -> Self;

    /// What holds for one result of an op with no regions, given the facts of its operands.
    fn transfer(ir: &Ir, op: Op, result: Value, operands: &[&Self]) -> Self;

    /// What holds for a value that is one or the other.
    fn join(&self, other: &Self) -> Self;

    /// Gives up on whatever has moved since `earlier`. A lattice with long chains needs this to settle quickly.
    fn widen(&mut self, _earlier: &Self) {}

    /// What holds for a loop's counter. `known` gives the facts of its bounds and its step.
    fn counter(ir: &Ir, counter: &Counter, _known: &dyn Fn(Value) -> Self) -> Self {
        Self::unknown(ir, counter.variable)
    }

    /// The one integer that the value can be, read as signed. It decides which way a branch goes.
    fn as_int(&self) -> Option<i64> {
        None
    }
}

/// The fixed point of a [`Lattice`] over one function.
pub struct Solution<L> {
    pub(super) facts: Vec<Option<L>>,
    is_open: Vec<bool>,
}

impl<L: Lattice> Solution<L> {
    /// Solves for all that is inside the root of `ir`. What a call returns is up to [`Lattice::transfer`].
    pub fn new(ir: &Ir) -> Self {
        let equations = Equations::new(ir);
        let mut solver = Solver {
            ir,
            equations: &equations,
            solution: Self { facts: vec![None; ir.value_capacity()], is_open: vec![false; equations.guarded.len()] },
            pending: BTreeSet::new(),
            has_passed: vec![false; equations.rules.len()],
            changes: vec![Changes::default(); ir.value_capacity()],
        };
        solver.open(equations.start);
        // Taking rules in the order of the text settles each loop before anything that follows it.
        while let Some(position) = solver.pending.pop_first() {
            solver.apply(position);
        }
        solver.solution
    }

    /// What holds for the value each time it is computed; nothing if it never is, or is newer than the solution.
    pub fn of(&self, value: Value) -> Option<&L> {
        self.facts.get(value.index())?.as_ref()
    }

    /// Whether a block that was there when it was solved may run.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.is_open[block.index()]
    }
}

#[derive(Clone, Copy, Default)]
struct Changes {
    all: u32,
    repeated: u32,
}

struct Solver<'a, L> {
    ir: &'a Ir,
    equations: &'a Equations,
    solution: Solution<L>,
    pending: BTreeSet<usize>,
    has_passed: Vec<bool>,
    changes: Vec<Changes>,
}

impl<L: Lattice> Solver<'_, L> {
    fn apply(&mut self, position: usize) {
        let (ir, (gate, rule)) = (self.ir, &self.equations.rules[position]);
        if !self.solution.is_open[*gate] {
            return;
        }
        let known = |&input: &Value| self.solution.of(input);
        let Some(inputs) = rule.inputs(ir).iter().map(known).collect::<Option<Vec<&L>>>() else { return };
        match rule {
            Rule::Unknown(value) => self.set(*value, L::unknown(ir, *value)),
            Rule::Compute(op) => {
                let facts: Vec<L> = ir.results(*op).map(|result| L::transfer(ir, *op, result, &inputs)).collect();
                ir.results(*op).zip(facts).for_each(|(result, fact)| self.set(result, fact));
            }
            Rule::Count(counter, _) => {
                let fact =
                    L::counter(ir, counter, &|value| self.solution.of(value).expect("a bound is an input").clone());
                self.set(counter.variable, fact);
            }
            Rule::Pass { target, .. } => self.pass(position, inputs[0].clone(), *target),
            Rule::Choose { op, ways, .. } => self.choose(*op, inputs[0].as_int(), ways.clone()),
            Rule::Open(gate) => self.open(*gate),
        }
    }

    fn pass(&mut self, edge: usize, mut fact: L, target: Value) {
        let is_repeat = std::mem::replace(&mut self.has_passed[edge], true);
        if let Some(old) = self.solution.of(target) {
            fact = fact.join(old);
            if fact == *old {
                return;
            }
            let changes = &mut self.changes[target.index()];
            *changes = Changes { all: changes.all + 1, repeated: changes.repeated + u32::from(is_repeat) };
            if changes.repeated >= PATIENCE || changes.all >= CHANGES {
                fact.widen(old);
            }
        }
        self.set(target, fact);
    }

    fn choose(&mut self, op: Op, selector: Option<i64>, mut ways: Range<Gate>) {
        match selector.zip(self.ir.as_choice(op)) {
            Some((selector, choice)) => {
                ways.nth(choice.chosen(self.ir, selector)).into_iter().for_each(|way| self.open(way))
            }
            None => ways.for_each(|way| self.open(way)),
        }
    }

    fn set(&mut self, value: Value, fact: L) {
        if self.solution.of(value) != Some(&fact) {
            self.solution.facts[value.index()] = Some(fact);
            self.pending.extend(&self.equations.readers[value.index()]);
        }
    }

    fn open(&mut self, gate: Gate) {
        if !std::mem::replace(&mut self.solution.is_open[gate], true) {
            self.pending.extend(&self.equations.guarded[gate]);
        }
    }
}
