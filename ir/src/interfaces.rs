//! What passes can ask of any op. An op's struct takes part in one of these just by implementing it.
//!
//! Every method is called only on an op whose fields have passed their declared checks.

use std::ops::Range;

use smallvec::SmallVec;

use crate::interp::evaluate_constants;
use crate::{Attr, Channel, Ir, Match, Op, OpDef, Parser, Printer, Region, Result, Rewrite, Symbol, Traits, Value};

/// A custom syntax that `#[syntax]` cannot express.
pub trait Syntax: OpDef {
    /// Reads all that follows the op's name.
    fn parse(parser: &mut Parser) -> Result<Self>;

    /// Writes all that follows the op's name, starting with a space.
    fn print(&self, printer: &mut Printer, op: Op);
}

/// Checks beyond the declared ones. They run after the ops in its regions have had their declared checks.
pub trait Verify {
    /// An error is placed at the op and prefixed with its name, so write `ensure!(fits, "has too few indices")`.
    fn verify(&self, ir: &Ir, op: Op) -> Result;
}

/// An op that names a symbol. A [`Call`] is checked without this.
pub trait SymbolUser {
    /// Checks the names against the nearest module around the op. Errors are written as for [`Verify`].
    fn verify_symbols(&self, module: &Ir) -> Result;
}

/// What a result is known to equal.
#[derive(Clone, Debug, PartialEq)]
pub enum Folded {
    /// A value that is already there.
    Value(Value),
    /// A constant.
    Constant(Attr),
}

impl From<Value> for Folded {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<Attr> for Folded {
    fn from(attr: Attr) -> Self {
        Self::Constant(attr)
    }
}

/// Identities of an op with one result that need no new op, such as `x + 0`. Folding constant operands comes free
/// with [`Eval`](crate::Eval). A fold to something of another type than the result's is ignored.
pub trait Fold {
    /// What the result equals, if something simpler.
    fn fold(&self, ir: &Ir) -> Option<Folded>;
}

/// The rewrites that `canonicalize` tries on an op.
pub trait Canonicalize {
    /// Rewrites the op into something simpler, if it can.
    fn canonicalize(self, m: Match) -> Rewrite;
}

/// Something that an op does besides computing its results. A memory effect names the buffer or pointer that it goes
/// through, or nothing if it may be anywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// Reads memory.
    Read(Option<Value>),
    /// Writes memory.
    Write(Option<Value>),
    /// Gives fresh memory as its result.
    Allocate,
    /// Ends the life of memory.
    Free(Value),
    /// Does something that can be seen from outside but changes no buffer, such as printing or asserting.
    Output,
}

/// The effects of one op.
pub type EffectList = SmallVec<[Effect; 2]>;

/// The effects of an op that is neither [`Pure`](Traits::Pure) nor [`NoEffects`](Traits::NoEffects).
pub trait Effects {
    /// All of them, apart from those of the ops in its regions.
    fn effects(&self, ir: &Ir) -> EffectList;
}

/// An op that passes values on unchanged, as control flow does. Data-flow analyses follow these edges.
pub trait Forwarding {
    /// Each `(source, target)` where `target`, a result or an argument of one of its blocks, may be given `source`.
    /// A value that is a target at all has every one of its sources listed.
    /// By default they join each source of a [channel](Self::channels) to each of its targets.
    fn edges(&self, ir: &Ir, op: Op) -> Vec<(Value, Value)> {
        let mut edges = Vec::new();
        for Channel { sources, targets } in self.channels(ir, op) {
            let passed = sources.iter().map(|source| ir.operands(source.op)[source.position]);
            edges.extend(passed.flat_map(|source| targets.iter().map(move |&target| (source, target))));
        }
        edges
    }

    /// The carried values that can be removed if nothing needs them.
    fn channels(&self, _ir: &Ir, _op: Op) -> Vec<Channel> {
        Vec::new()
    }
}

/// An op that runs some of its regions any number of times.
pub trait Loop {
    /// The regions that repeat.
    fn repeated(&self) -> Vec<Region>;

    /// How many times they all run, if that is known.
    fn trip_count(&self, _ir: &Ir) -> Option<u64> {
        None
    }

    /// The block arguments that count its iterations.
    fn counters(&self, _ir: &Ir) -> Vec<Counter> {
        Vec::new()
    }
}

/// A variable that goes from `lower`, by a positive `step`, while it is below `upper`. The value after its last one
/// still fits its type.
#[derive(Clone, Debug)]
pub struct Counter {
    /// The block argument.
    pub variable: Value,
    /// Its first value.
    pub lower: Folded,
    /// What it stays below.
    pub upper: Folded,
    /// The distance between its values.
    pub step: Folded,
    /// Whether it is compared as an unsigned number.
    pub is_unsigned: bool,
}

/// An op that runs one of its regions once, or jumps to one of its successors, as an integer decides.
pub trait Choice {
    /// The operand that decides.
    fn selector(&self) -> Value;

    /// The position of the region or successor for a selector with this value, as [`Attr::as_int`] reads it.
    fn chosen(&self, ir: &Ir, selector: i64) -> usize;
}

/// An op that does nothing but read one element of a buffer as its result, or write one. Being out of bounds is
/// undefined behaviour.
pub trait Access {
    /// The buffer.
    fn buffer(&self) -> Value;

    /// What it writes, unless it reads.
    fn stored(&self) -> Option<Value>;
}

/// A terminator that passes operands to the blocks that it jumps to.
pub trait Branch {
    /// The positions of the operands that become the arguments of one successor.
    fn passed(&self, successor: usize) -> Range<usize>;

    /// The `array<i32>` attribute, if it has one, that counts the operands of each of its last few successors. It is
    /// kept true when a block loses an argument.
    fn sizes_attribute(&self) -> Option<&'static str> {
        None
    }
}

/// An op that calls a [function](Traits::Function), and whose results are the function's.
pub trait Call {
    /// The function.
    fn callee(&self) -> Symbol;

    /// The arguments.
    fn arguments(&self) -> &[Value];
}

impl Ir {
    /// The op as a loop.
    pub fn as_loop(&self, op: Op) -> Option<Box<dyn Loop>> {
        Some(self.info(op).hooks.as_loop?(self, op))
    }

    /// The op as a branch.
    pub fn as_branch(&self, op: Op) -> Option<Box<dyn Branch>> {
        Some(self.info(op).hooks.as_branch?(self, op))
    }

    /// The op as a choice.
    pub fn as_choice(&self, op: Op) -> Option<Box<dyn Choice>> {
        Some(self.info(op).hooks.as_choice?(self, op))
    }

    /// The op as an access to one element.
    pub fn as_access(&self, op: Op) -> Option<Box<dyn Access>> {
        Some(self.info(op).hooks.as_access?(self, op))
    }

    /// The op as a call.
    pub fn as_call(&self, op: Op) -> Option<Box<dyn Call>> {
        Some(self.info(op).hooks.as_call?(self, op))
    }

    /// The op's [`Forwarding`] edges or, for a [`Branch`], those to its successors' arguments.
    pub fn forwarded(&self, op: Op) -> Vec<(Value, Value)> {
        let Some(branch) = self.as_branch(op) else {
            return self.info(op).hooks.forwarding.map_or_else(Vec::new, |edges| edges(self, op));
        };
        let edges = self.successors(op).iter().enumerate().flat_map(|(position, &block)| {
            self.operands(op)[branch.passed(position)].iter().copied().zip(self.arguments(block).iter().copied())
        });
        edges.collect()
    }

    /// The effects of the op itself, without those of its regions; nothing if it may do anything.
    pub fn own_effects(&self, op: Op) -> Option<EffectList> {
        let info = self.info(op);
        match info.hooks.effects {
            Some(effects) => Some(effects(self, op)),
            None => (info.has(Traits::NoEffects) || info.has(Traits::RecursiveEffects)).then(EffectList::new),
        }
    }

    /// Whether every effect of the op, and of the ops that it runs, is known and is `allowed`.
    pub fn all_effects(&self, op: Op, mut allowed: impl FnMut(Effect) -> bool) -> bool {
        let mut passes = |op| self.own_effects(op).is_some_and(|effects| effects.into_iter().all(&mut allowed));
        passes(op) && (!self.has(op, Traits::RecursiveEffects) || self.walk(op).all(passes))
    }

    /// Whether the op has no effects. It may still trap.
    pub fn is_effect_free(&self, op: Op) -> bool {
        self.all_effects(op, |_| false)
    }

    /// Whether the op may run where the program would not have run it: it has no effects, cannot trap, and ends.
    pub fn is_speculatable(&self, op: Op) -> bool {
        let is_safe = |op| {
            let only_steers = || self.has(op, Traits::RecursiveEffects) && self.info(op).hooks.effects.is_none();
            let ends = || self.as_loop(op).is_none_or(|repeat| repeat.trip_count(self).is_some());
            self.has(op, Traits::Pure) || (only_steers() && ends())
        };
        is_safe(op) && self.walk(op).all(is_safe)
    }

    /// Whether nothing would notice if the op were erased.
    pub fn is_dead(&self, op: Op) -> bool {
        self.results(op).all(|value| !self.is_used(value))
            && !self.has(op, Traits::Terminator)
            && self.all_effects(op, |effect| matches!(effect, Effect::Read(_) | Effect::Allocate))
    }

    /// The results that an effect-free op would have if its operands were these, unless they are poison or it traps.
    pub fn evaluate(&self, op: Op, operands: &[&Attr]) -> Option<Vec<Attr>> {
        evaluate_constants(self, op, &|position| operands.get(position).copied())
    }

    /// What each of the op's results equals, by evaluating it on constants or through [`Fold`].
    pub fn fold(&self, op: Op) -> Option<Vec<Folded>> {
        if let Some(constants) = evaluate_constants(self, op, &|position| self.constant(self.operands(op)[position])) {
            return Some(constants.into_iter().map(Folded::Constant).collect());
        }
        let folded = self.info(op).hooks.fold?(self, op)?;
        let result = self.result(op);
        let fits = match &folded {
            Folded::Value(value) => *value != result && self.ty(*value) == self.ty(result),
            Folded::Constant(attr) => attr.ty().is_none_or(|ty| ty == self.ty(result)),
        };
        fits.then(|| vec![folded])
    }
}
