//! The cycles that a core spends on one statement, if all its data is in the nearest cache.
//!
//! A term is charged as often as the loops that it depends on run, so what a compiler hoists is nearly free, and what
//! jammed copies share is charged once.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use tegula_dialects::arith::MulF;
use tegula_ir::{OpDef, Type};
use tegula_sets::{Atom, Index, Var};

use super::{Frame, Walk};
use crate::search::measures::{divides_integers, recurrence, weight};
use crate::tree::{Access, Action, Mode, Statement, Storage, Subscript, Term, TermId};

/// The cycles of an add, a load and a store, on a scalar or on 256 bits.
const ARITHMETIC: f64 = 0.5;
const LOAD: f64 = 0.65;
const STORE: f64 = 1.0;

/// The cycles before a float sum can be added to again.
const FLOAT_LATENCY: f64 = 3.5;

/// The cycles before a load can have what was just stored.
const FORWARDING: f64 = 8.0;

/// The cycles to combine the lanes of a vector.
const LANE_REDUCTION: f64 = 12.0;

/// The cycles of an op that the tree cannot see into.
const OPAQUE: f64 = 50.0;

/// How much longer a loop takes for each lane that has bounds of its own, with masks and gathers, than by itself.
const RAGGED: f64 = 1.5;

/// The loops that a value depends on: a bit for each depth.
pub(super) type Depths = u64;

/// What one pass through a statement takes, with all its lanes and jammed copies.
#[derive(Clone, Copy, Default)]
pub(super) struct Issue {
    /// The cycles if nothing waits for anything.
    pub(super) throughput: f64,
    /// The cycles before the next iteration can update the same accumulator, or read what this one stores.
    pub(super) latency: f64,
    /// The vector registers that hold its accumulators.
    pub(super) accumulators: f64,
}

/// The adds, roughly, that it takes to work out `index` beyond what an address gives for free.
fn index_weight(index: &Index) -> f64 {
    let of_atom = |atom: &Atom| match atom {
        Atom::Var(_) => 0.0,
        _ => 2.0 + atom.operands().iter().map(index_weight).sum::<f64>(),
    };
    index.terms().iter().map(|term| of_atom(&term.0)).sum()
}

fn operands(term: &Term) -> &[TermId] {
    if let Term::Apply(_, operands) = term { operands } else { &[] }
}

pub(super) fn bit(depth: usize) -> Depths {
    1 << depth.min(Depths::BITS as usize - 1)
}

impl Walk<'_> {
    pub(super) fn issue(&self, statement: &Statement) -> Issue {
        let (mut computing, mut multiplying, mut moving) = (0.0_f64, 0.0, 0.0);
        let mut depths: Vec<Depths> = Vec::with_capacity(statement.terms.len());
        for (term, part) in statement.terms.iter().zip(self.unshared(statement)) {
            let (own, adds, ty) = match term {
                Term::Constant(_) | Term::Outer(..) => (0, 0.0, Type::I32),
                Term::Index(index) => (self.depths_of(index), 1.0 + index_weight(index), Type::I32),
                Term::Holds(conditions) => {
                    let own = conditions.iter().fold(0, |all, condition| all | self.depths_of(&condition.index));
                    (own, 2.0 * conditions.len() as f64, Type::I32)
                }
                Term::Load(access, _) => {
                    moving += part * self.transfer(access, &depths, LOAD);
                    let is_accumulator = statement.target() == Some(access);
                    let own = self.depths_of_access(access, &depths);
                    (if is_accumulator { own | self.innermost() } else { own }, 0.0, Type::I32)
                }
                Term::Apply(operation, operands) => {
                    let own = operands.iter().fold(0, |all, operand| all | depths[operand.0 as usize]);
                    (own, weight(operation), operation.result)
                }
            };
            let cycles = part * ARITHMETIC * self.frequency(own) * self.vector_work(own, ty);
            match term {
                // It has a unit of its own, or joins the add that follows.
                Term::Apply(operation, _) if operation.info == MulF::INFO => multiplying += cycles,
                // There is no vector instruction for it, so each lane is taken out, divided and put back.
                Term::Apply(operation, operands) if divides_integers(operation) && self.is_vector(own) => {
                    let is_constant = matches!(statement.term(operands[1]), Term::Constant(_));
                    let lanes = self.vector().map_or(1.0, |(_, frame)| frame.group) / self.vector_work(own, ty);
                    computing += cycles * if is_constant { adds } else { (adds + 6.0) * lanes };
                }
                _ => computing += adds * cycles,
            }
            depths.push(own);
        }
        let computing = computing.max(multiplying);
        let Action::Store(target, _) = &statement.action else {
            return Issue { throughput: computing + moving + self.opaque(statement, &depths), ..Issue::default() };
        };
        moving += self.transfer(target, &depths, STORE);
        moving += self.spills(statement, &depths);
        let throughput = computing.max(moving) + 0.2 * computing.min(moving);
        let issue = Issue { throughput, latency: self.recurring(statement).unwrap_or(0.0), ..Issue::default() };
        if statement.loads().any(|load| load == target) { self.accumulating(issue, target, &depths) } else { issue }
    }

    /// The cycles of an op that the tree cannot see into. Lanes share a ragged loop unless they give it different data,
    /// from which its bounds are likely to come.
    fn opaque(&self, statement: &Statement, depths: &[Depths]) -> f64 {
        let differs = |(term, &own): (&Term, &Depths)| matches!(term, Term::Load(..)) && self.is_vector(own);
        let lanes = match (&statement.action, self.vector()) {
            (Action::Opaque { is_ragged: true, .. }, Some((_, frame))) => {
                let shared = (1.0 + self.vector_work(Depths::MAX, Type::I32)) / 2.0;
                if statement.terms.iter().zip(depths).any(differs) { frame.group * RAGGED } else { shared }
            }
            _ => 1.0,
        };
        OPAQUE * lanes * self.copies(Depths::MAX)
    }

    /// The cycles from one store of `statement` to the next, if that needs the value of the one before.
    fn recurring(&self, statement: &Statement) -> Option<f64> {
        let innermost = self.frames.last()?;
        let previous = recurrence(statement, innermost.var)?;
        let mut waits: Vec<Option<f64>> = Vec::with_capacity(statement.terms.len());
        for (position, term) in statement.terms.iter().enumerate() {
            let latest = operands(term).iter().filter_map(|operand| waits[operand.0 as usize]).reduce(f64::max);
            waits.push(match term {
                Term::Apply(operation, _) => {
                    let least = if operation.result.is_float() { FLOAT_LATENCY } else { 1.0 };
                    latest.map(|latest| latest + weight(operation).max(least))
                }
                _ => (position == previous.0 as usize).then_some(0.0),
            });
        }
        // Unrolled copies pass the value on in a register.
        let copies = if let Mode::Unrolled(factor) = innermost.mode { factor } else { 1 };
        Some(waits.into_iter().flatten().fold(0.0, f64::max) + FORWARDING / f64::from(copies))
    }

    /// The cycles spent on values that are held in memory between their uses, for want of registers.
    fn spills(&self, statement: &Statement, depths: &[Depths]) -> f64 {
        let mut last_uses: Vec<usize> = (0..statement.terms.len()).collect();
        for (position, term) in statement.terms.iter().enumerate() {
            operands(term).iter().for_each(|operand| last_uses[operand.0 as usize] = position);
        }
        // A value takes up registers from the op that first needs it.
        let (mut changes, mut is_live) = (vec![0.0; last_uses.len()], vec![false; last_uses.len()]);
        for (position, term) in statement.terms.iter().enumerate() {
            let Term::Apply(operation, _) = term else { continue };
            for value in operands(term).iter().map(|operand| operand.0 as usize).chain([position]) {
                if !std::mem::replace(&mut is_live[value], true) {
                    let registers =
                        if self.is_vector(depths[value]) { self.registers(operation.result).ceil() } else { 1.0 };
                    changes[position] += registers;
                    changes[last_uses[value]] -= registers;
                }
            }
        }
        let excess = |live: &mut f64, change: &f64| {
            *live += change;
            Some(change.max(0.0).min(*live - f64::from(self.cpu.vector_registers)).max(0.0))
        };
        let spilled: f64 = changes.iter().scan(0.0, excess).sum();
        spilled * (STORE + LOAD) * (f64::from(self.cpu.vector_bits) / 256.0).max(1.0) * self.copies(Depths::MAX)
    }

    /// For each term, the part of its jammed copies that are not also a term of the next copy, as in a stencil.
    fn unshared(&self, statement: &Statement) -> Vec<f64> {
        let Some(jammed) = self.frames.iter().rfind(|frame| matches!(frame.mode, Mode::Jammed(_))) else {
            return vec![1.0; statement.terms.len()];
        };
        // Terms are taken to be equal if they are at the typical iteration.
        let fingerprints = |ahead: i64| {
            let value =
                |index: &Index| index.evaluate(&|var| self.sample.of(var) + if var == jammed.var { ahead } else { 0 });
            let mut all: Vec<u64> = Vec::with_capacity(statement.terms.len());
            for term in &statement.terms {
                let mut hasher = FxHasher::default();
                match term {
                    Term::Load(access, _) if let Some(indices) = access.indices() => {
                        access.buffer.hash(&mut hasher);
                        indices.into_iter().for_each(|index| value(index).hash(&mut hasher));
                    }
                    Term::Apply(operation, operands) => {
                        operation.info.name().hash(&mut hasher);
                        operands.iter().for_each(|operand| all[operand.0 as usize].hash(&mut hasher));
                    }
                    _ => term.hash(&mut hasher),
                }
                all.push(hasher.finish());
            }
            all
        };
        let (own, next) = (fingerprints(0), fingerprints(1));
        let part = |(now, then)| if now != then && own.contains(then) { 1.0 / jammed.group } else { 1.0 };
        own.iter().zip(&next).map(part).collect()
    }

    /// Adds what it costs to update the same element in one iteration after another.
    fn accumulating(&self, mut issue: Issue, target: &Access, depths: &[Depths]) -> Issue {
        let (own, element) = (self.depths_of_access(target, depths), self.program.buffer(target.buffer).element);
        let held = self.frames.iter().enumerate().rev().take_while(|(depth, _)| own & bit(*depth) == 0);
        let updates: f64 = held.map(|(_, frame)| frame.passes).product();
        if self.vector().is_some_and(|(depth, _)| own & bit(depth) == 0) {
            let passes = self.vector().map_or(1.0, |(depth, _)| self.passes_from(depth));
            issue.throughput += LANE_REDUCTION * self.copies(own) / passes.min(updates).max(1.0);
        }
        if own & self.innermost() == 0 {
            let in_turn = self.copies(Depths::MAX) / self.copies(own);
            issue.latency = in_turn * if element.is_float() { FLOAT_LATENCY } else { 1.0 };
            issue.accumulators = self.copies(own) * self.registers(element).ceil();
        }
        issue
    }

    /// The cycles that `access` takes in each pass, where `cycles` is what a plain one takes.
    fn transfer(&self, access: &Access, depths: &[Depths], cycles: f64) -> f64 {
        let buffer = self.program.buffer(access.buffer);
        if buffer.storage != Storage::Temporary && !access.subscripts.is_empty() {
            let own = self.depths_of_access(access, depths);
            let indices = access.subscripts.iter().filter_map(Subscript::as_affine);
            let addressing: f64 = indices.map(|index| index_weight(index) * self.repeats(self.depths_of(index))).sum();
            let each = match self.vector().filter(|(depth, _)| own & bit(*depth) != 0) {
                None => cycles * 0.7,
                Some((depth, frame)) => match self.lane_stride(access, depths, depth, frame.var) {
                    Some(1) => cycles * self.vector_work(own, buffer.element) * self.straddling(access),
                    Some(stride @ -4..=4) => {
                        (cycles + 0.5) * stride.abs() as f64 * self.vector_work(own, buffer.element)
                    }
                    // No processor gathers narrow numbers, so each lane is taken out, loaded and put back.
                    _ if buffer.element.bytes().is_some_and(|bytes| bytes < 4) => (cycles + 2.0) * frame.group,
                    _ => (cycles + 0.8) * frame.group,
                },
            };
            each * self.frequency(own) + addressing * ARITHMETIC
        } else {
            0.0
        }
    }

    /// The cache lines that a register's worth of `access` lies in, on average. Rows are taken to start on one.
    fn straddling(&self, access: &Access) -> f64 {
        let offset = access.subscripts.last().and_then(Subscript::as_affine).map_or(0, Index::offset);
        if offset % 8 == 0 { 1.0 } else { 1.0 + f64::from(self.cpu.vector_bits.min(512)) / 1024.0 }
    }

    /// The elements between the addresses of neighbouring lanes, if that is a constant.
    fn lane_stride(&self, access: &Access, depths: &[Depths], depth: usize, var: Var) -> Option<i64> {
        let shape = &self.shapes[access.buffer.0 as usize];
        let is_private = self.owners[access.buffer.0 as usize] > depth;
        let strides = access.subscripts.iter().zip(&shape.sizes).try_fold(0.0, |outer, (subscript, size)| {
            let own = match subscript {
                Subscript::Affine(index) => index.stride(var)?,
                Subscript::Computed(term) => (depths[term.0 as usize] & bit(depth) == 0).then_some(0)?,
            };
            Some(outer * size + own as f64)
        });
        strides.filter(|&stride| stride != 0.0 && !is_private).map(|stride| stride as i64)
    }

    pub(super) fn depths_of(&self, index: &Index) -> Depths {
        self.frames.iter().filter(|frame| index.uses(frame.var)).fold(0, |all, frame| all | frame.depths)
    }

    /// A local is another one in each iteration of the loops around it.
    fn depths_of_access(&self, access: &Access, depths: &[Depths]) -> Depths {
        access.subscripts.iter().fold(
            bit(self.owners[access.buffer.0 as usize]) - 1,
            |all, subscript| match subscript {
                Subscript::Affine(index) => all | self.depths_of(index),
                Subscript::Computed(term) => all | depths[term.0 as usize],
            },
        )
    }

    fn innermost(&self) -> Depths {
        self.frames.len().checked_sub(1).map_or(0, bit)
    }

    fn vector(&self) -> Option<(usize, &Frame)> {
        self.frames.iter().enumerate().rfind(|(_, frame)| matches!(frame.mode, Mode::Vector(_)))
    }

    /// Whether a value differs from lane to lane.
    pub(super) fn is_vector(&self, own: Depths) -> bool {
        self.vector().is_some_and(|(depth, _)| own & bit(depth) != 0)
    }

    fn passes_from(&self, depth: usize) -> f64 {
        self.frames[depth..].iter().map(|frame| frame.passes.max(1.0)).product()
    }

    /// How many of the jammed copies of a value differ.
    pub(super) fn copies(&self, own: Depths) -> f64 {
        let differing = self.frames.iter().enumerate().filter(|(depth, _)| own & bit(*depth) != 0);
        differing.filter(|(_, frame)| matches!(frame.mode, Mode::Jammed(_))).map(|(_, frame)| frame.group).product()
    }

    /// How often a value is worked out in each pass through its statement.
    fn frequency(&self, own: Depths) -> f64 {
        let depth = (Depths::BITS - own.leading_zeros()) as usize;
        self.copies(own) / self.passes_from(depth.min(self.frames.len()))
    }

    /// How often, in each pass, an op on indices is done to a register.
    fn repeats(&self, own: Depths) -> f64 {
        self.frequency(own) * self.vector_work(own, Type::INDEX)
    }

    /// The registers that a value of this type fills, over all lanes.
    fn registers(&self, ty: Type) -> f64 {
        let bits = f64::from(ty.width().unwrap_or(64).max(8));
        self.vector().map_or(1.0, |(_, frame)| frame.group * bits / f64::from(self.cpu.vector_bits))
    }

    /// The cost of an op on all the lanes of a value, over its cost on a scalar.
    fn vector_work(&self, own: Depths, ty: Type) -> f64 {
        if self.is_vector(own) {
            (self.registers(ty) * (f64::from(self.cpu.vector_bits) / 256.0).max(1.0)).max(1.0)
        } else {
            1.0
        }
    }
}
