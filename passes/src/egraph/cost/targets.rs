//! The cost models that come with the pass.
//!
//! Each counts instructions: how many it takes to pass once over a value, times a weight for the sort of work. So they
//! agree that a smaller tile and a shallower loop are better, and differ in how much.

use tegula_dialects::simt;
use tegula_dialects::tile::Precision;
use tegula_ir::{AttrValue, Diagnostic, OptionValue, Result, Type};

use super::work::Work;
use super::{CostModel, Operation, attached};
use crate::egraph::rule::Flags;
use crate::layout::{MMA_COLUMNS, MMA_DEPTH_BYTES, MMA_ROWS};

/// The cost of one instruction that adds. A renaming costs one, so that it goes where it can, but decides nothing else.
const ADDITION: u64 = 8;

const VECTOR_BITS: u64 = 256;
const BLOCK_THREADS: u64 = 128;
const BLOCK_WARPS: u64 = 4;

/// How many additions a warp could issue in the time of one tensor-core instruction.
const MMA_ADDITIONS: u64 = 4;

/// The length that an axis is taken to have if it is not known.
const UNKNOWN_LENGTH: u64 = 64;

/// A machine to extract for, and its [`CostModel`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// One element at a time.
    #[default]
    Generic,
    /// Vectors of 256 bits, with no vector division of integers.
    Cpu,
    /// A block of 128 threads, with tensor cores.
    Gpu,
}

impl Target {
    /// The cost of adding two values of this type, to measure other costs by.
    pub fn addition(self, ty: Type) -> u64 {
        self.instructions(elements(ty), ty.element()).saturating_mul(ADDITION)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Generic => "generic",
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        }
    }

    /// How many instructions pass once over so many elements.
    fn instructions(self, count: u64, element: Type) -> u64 {
        // Pointers have no width, and a mask is as wide as what it was compared from.
        let bits = element.width().map_or(64, |width| if width == 1 { 32 } else { u64::from(width).max(8) });
        match self {
            Self::Generic => count,
            Self::Cpu => count.saturating_mul(bits).div_ceil(VECTOR_BITS),
            Self::Gpu => count.div_ceil(BLOCK_THREADS).saturating_mul(bits.div_ceil(32)),
        }
    }

    /// The cost of one instruction's worth of work.
    fn weight(self, work: Work) -> u64 {
        match (work, self) {
            (Work::Nothing | Work::Renaming, _) => 0,
            (Work::Addition | Work::Dot, _) => ADDITION,
            (Work::Product, _) => ADDITION * 3 / 2,
            (Work::Unknown, _) | (Work::Shuffle, Self::Generic | Self::Cpu) => ADDITION * 2,
            // Elements that change threads go through shared memory.
            (Work::Shuffle, Self::Gpu) => ADDITION * 4,
            (Work::FloatDivision, _) => ADDITION * 8,
            (Work::IntegerDivision, Self::Generic | Self::Cpu) => ADDITION * 10,
            (Work::IntegerDivision, Self::Gpu) | (Work::Elementary, Self::Generic | Self::Cpu) => ADDITION * 20,
            (Work::Elementary, Self::Gpu) => ADDITION * 12,
        }
    }

    /// The multiply-adds, and bringing each factor into the order that they read it in.
    fn dot(self, op: &Operation, [lhs, rhs, sum]: [Type; 3]) -> u64 {
        let from_end = |ty: Type, axis| ty.shape().iter().rev().nth(axis).copied().map_or(1, length);
        let batch = product(sum.shape().iter().rev().skip(2).copied().map(length));
        let (rows, columns, depth) = (from_end(sum, 1), from_end(sum, 0), from_end(lhs, 0));
        let instructions = match self {
            Self::Gpu if has_tensor_cores(op, lhs.element(), sum.element()) => {
                let step = u64::from(MMA_DEPTH_BYTES) / lhs.element().bytes().unwrap_or(1) as u64;
                let tiles =
                    [rows.div_ceil(MMA_ROWS.into()), columns.div_ceil(MMA_COLUMNS.into()), depth.div_ceil(step)];
                product([batch, product(tiles), MMA_ADDITIONS]).div_ceil(BLOCK_WARPS)
            }
            Self::Cpu => product([batch, rows, self.instructions(columns, sum.element()), depth]),
            _ => product([self.instructions(elements(sum), sum.element()), depth]),
        };
        let staging = [lhs, rhs].map(|ty| self.pass_over(ty, Work::Shuffle));
        staging.into_iter().fold(product([instructions, self.weight(Work::Dot)]), u64::saturating_add)
    }

    fn pass_over(self, ty: Type, work: Work) -> u64 {
        let is_scalar_only = (self, work) == (Self::Cpu, Work::IntegerDivision);
        let instructions = if is_scalar_only { elements(ty) } else { self.instructions(elements(ty), ty.element()) };
        // However short a tile is, the same work on a scalar is better.
        product([instructions, self.weight(work)]).saturating_add(if ty == ty.element() { 0 } else { 2 })
    }
}

impl CostModel for Target {
    fn cost(&self, op: &Operation) -> u64 {
        if let Some(cost) = attached(op.info) {
            return cost(op, *self);
        }
        match (Work::of(op), op.operands) {
            (Work::Nothing, _) => 0,
            (Work::Renaming, _) => 1,
            (Work::Dot, &[lhs, rhs, sum]) => self.dot(op, [lhs, rhs, sum]),
            (Work::Dot, &[lhs, rhs]) => self.dot(op, [lhs, rhs, op.results[0]]),
            // An approximate division is a product with a reciprocal, which the assembler shares among its dividends.
            (Work::FloatDivision, &[ty, _]) if *self == Self::Gpu && Flags::of(op.attrs).contains(Flags::AFN) => {
                self.pass_over(ty, Work::Product)
            }
            (work, operands) => {
                let values = operands.iter().chain(op.results).filter(|ty| !ty.is_memref());
                values.map(|&ty| self.pass_over(ty, work)).max().unwrap_or(ADDITION)
            }
        }
    }
}

impl OptionValue for Target {
    fn parse(text: &str) -> Result<Self> {
        let known = [Self::Generic, Self::Cpu, Self::Gpu].into_iter().find(|target| target.name() == text);
        known.ok_or_else(|| Diagnostic::new(format!("expected `generic`, `cpu` or `gpu`, found `{text}`")))
    }

    fn placeholder() -> String {
        "generic|cpu|gpu".into()
    }
}

fn has_tensor_cores(dot: &Operation, operand: Type, sum: Type) -> bool {
    let may_be_cut = dot.attr("precision").and_then(Precision::from_attr) == Some(Precision::Tf32);
    // They may add up in a more exact type than the dot asks for.
    let multiplies = [sum, Type::F32, Type::I32].into_iter().any(|exact| simt::multiplies(operand, exact));
    multiplies && sum.width() <= Some(32) && (operand != Type::F32 || may_be_cut)
}

fn length(size: i64) -> u64 {
    u64::try_from(size).unwrap_or(UNKNOWN_LENGTH).max(1)
}

fn elements(ty: Type) -> u64 {
    product(ty.shape().iter().copied().map(length))
}

fn product(factors: impl IntoIterator<Item = u64>) -> u64 {
    factors.into_iter().fold(1, u64::saturating_mul)
}
