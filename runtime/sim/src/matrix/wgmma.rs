//! `wgmma`: four warps multiply a 64xK matrix by a KxN one that is in shared memory.
//!
//! Each warp computes its own sixteen rows when it issues the instruction. What makes that asynchronous is that its
//! reads of shared memory, and its registers, stay in flight in its [`Pipeline`](super::Pipeline) until it waits.

use super::descriptor::Descriptor;
use super::element::{Element, Sum};
use super::fragment::{self, Left, Right};
use super::{collective, pipeline, shape};
use crate::asynchronous::pending_groups;
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::instructions::vectorised;
use crate::machine::{ALL, Actor, Context, Lanes, Outcome, Register};
use crate::syntax::Form;
use crate::types::Type;

pub(super) fn decode(statement: &mut Statement) -> Parsed<Action> {
    statement.require_specific(90)?;
    collective(statement)?;
    match statement.take_any(&["mma_async", "fence", "commit_group", "wait_group"]) {
        Some("mma_async") => {
            let multiply = Multiply::decode(statement)?;
            action(move |context| {
                vectorised(
                    #[inline(always)]
                    || multiply.run(context),
                )
            })
        }
        Some("fence") => action(pipeline::fence),
        Some("commit_group") => action(pipeline::commit),
        Some(_) => {
            let pending = pending_groups(statement)?;
            action(move |context| pipeline::wait(context, pending))
        }
        None => Err(statement.error("is not an instruction that the simulator knows")),
    }
}

/// A factor that is in shared memory.
struct SharedFactor {
    descriptor: Register,
    k_major: bool,
}

enum LeftFactor {
    Registers(Vec<Register>),
    Shared(SharedFactor),
}

struct Multiply {
    n: usize,
    k: usize,
    elements: [Element; 2],
    sum: Sum,
    accumulator: Vec<Register>,
    left: LeftFactor,
    right: SharedFactor,
    /// A predicate. Where it is false, the accumulator counts as zero.
    accumulates: Register,
    negated: bool,
}

impl Multiply {
    fn decode(statement: &mut Statement) -> Parsed<Self> {
        let ([m, n, k], satfinite) = (shape(statement)?, statement.take("satfinite"));
        let [d, a, b] = [(); 3].map(|()| statement.take_with(Some).unwrap_or_default());
        let (Some(sum), Some(a), Some(b)) = (Sum::named(d, satfinite), Element::named(a), Element::named(b)) else {
            return Err(statement.error("has types that the simulator does not support"));
        };
        statement.ensure(a.combines(b, sum), "has types that do not go together")?;
        let is_integer = matches!(a, Element::S8 | Element::U8);
        let step = if is_integer && n > 32 { 16 } else { 8 };
        let is_shape = m == 64 && k == 8 * a.per_word() && (8..=256).contains(&n) && n.is_multiple_of(step);
        statement.ensure(is_shape, "has no such shape for its types")?;

        let accumulator = statement.destinations(Type::B32, n / 8 * sum.registers_per_block())?;
        let shared = |descriptor| SharedFactor { descriptor, k_major: true };
        let mut left = match statement.length(0) {
            1 => LeftFactor::Shared(shared(statement.source(Type::B64)?)),
            _ => LeftFactor::Registers(statement.sources(Type::B32, 4)?),
        };
        let mut right = shared(statement.source(Type::B64)?);
        let accumulates = match statement.peek() {
            Some(Form::Integer(_)) => {
                let accumulates = flag(statement, [0, 1])?;
                statement.constant(accumulates.into(), Type::Pred)
            }
            _ => statement.source(Type::Pred)?,
        };
        let negated = !is_integer && flag(statement, [1, -1])? != flag(statement, [1, -1])?;
        if a.per_word() == 2 {
            if let LeftFactor::Shared(left) = &mut left {
                left.k_major = !flag(statement, [0, 1])?;
            }
            right.k_major = !flag(statement, [0, 1])?;
        }
        Ok(Self { n, k, elements: [a, b], sum, accumulator, left, right, accumulates, negated })
    }

    #[inline(always)]
    fn run(&self, context: &mut Context) -> Outcome {
        context.whole_warp()?;
        let right_bits = context.uniform(self.right.descriptor, "the descriptor of B")?;
        let (left_bits, fragments) = match &self.left {
            LeftFactor::Shared(left) => (context.uniform(left.descriptor, "the descriptor of A")?, &[][..]),
            LeftFactor::Registers(registers) => (0, &registers[..]),
        };
        let operation =
            pipeline::issue(context, [left_bits, right_bits], &self.accumulator, fragments, [self.n, self.k])?;
        let actor = context.actor(ALL).within(operation).through_async_proxy();
        let left = self.left(context, actor, Descriptor::decode(left_bits))?;
        let fresh = !context.warp.registers.predicate(self.accumulates);
        let mut right = Right::ZERO;
        for (block, registers) in (0..).zip(self.accumulator.chunks(self.sum.registers_per_block())) {
            for half in 0..2 {
                let words = self.right.read(context, actor, Descriptor::decode(right_bits), block, half)?;
                right.load(self.elements[1], half as usize, &words);
            }
            let product = left.times(&right, self.k);
            for (index, &register) in registers.iter().enumerate() {
                if fresh != 0 {
                    context.warp.registers.set(register, fresh, &[0u32; 32]);
                }
                self.sum.add(context.warp.registers.row_mut(register.row), &product, index);
            }
        }
        // A core matrix is one wavefront in every layout. The four warps share one reading of B.
        let of_left = if fragments.is_empty() { 4 } else { 0 };
        let of_right = if context.warp.index.is_multiple_of(4) { self.n as u64 / 4 } else { 0 };
        context.counters().shared_wavefronts += of_left + of_right;
        context.counters().mma_flops += (2 * 16 * self.n * self.k) as u64;
        Ok(())
    }

    #[inline(always)]
    fn left(&self, context: &mut Context, actor: Actor, descriptor: Descriptor) -> Outcome<Left> {
        let mut left = Left::ZERO;
        for index in 0..4 {
            let words = match &self.left {
                LeftFactor::Registers(registers) => context.get(registers[index as usize]),
                LeftFactor::Shared(factor) => {
                    factor.read(context, actor, descriptor, 2 * (context.warp.index % 4) + index % 2, index / 2)?
                }
            };
            left.load(self.elements[0], 2, index as usize, &words);
        }
        if self.negated {
            left.negate();
        }
        Ok(left)
    }
}

impl SharedFactor {
    /// Reads a core matrix as the register that `mma.sync` would take it in.
    #[inline(always)]
    fn read(&self, context: &mut Context, actor: Actor, at: Descriptor, block: u32, half: u32) -> Outcome<Lanes<u32>> {
        let mut words = [0; 32];
        for (row, address) in words.as_chunks_mut::<4>().0.iter_mut().zip(at.core_matrix(self.k_major, block, half)) {
            *row = fragment::words(context.read_async(actor, address.into())?);
        }
        Ok(if self.k_major { words } else { fragment::transpose(&words) })
    }
}

/// Takes a constant that is one of two, and says whether it is the second.
fn flag(statement: &mut Statement, [no, yes]: [i64; 2]) -> Parsed<bool> {
    let value = statement.immediate()?;
    statement.ensure(value == no || value == yes, &format!("takes {no} or {yes} where it has {value}"))?;
    Ok(value == yes)
}
