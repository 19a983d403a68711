//! Block-level analysis: what is known of every integer and pointer, alone or in a tile.
//!
//! With `%n` a multiple of 16, the analysis finds:
//!
//! ```text
//!                                      range                contiguity  constancy  first of a run
//! %start = program_id * 64             -2^31 ..= 2^31 - 64                         multiple of 64
//! %index = splat %start + range 64     any                  64          1          multiple of 64
//! %live  = %index < splat %n           any                  1           16
//! ```
//!
//! so sixteen neighbours can be loaded at once, under one condition. The [`Facts`] hold with wrapping arithmetic: above,
//! `%start` may well be negative. They say nothing about poison.
//!
//! ```text
//! let facts = ir.analysis::<BlockFacts>();
//! let width = facts.of(pointer).contiguity(axis).min(facts.of(mask).constancy(axis));
//! ```

use tegula_dialects::tile;
use tegula_ir::{Analysis, Attr, Counter, Definition, Folded, Ir, Op, Value};

use super::{Facts, Lattice, Solution, defined_values, transfer};

/// The [`Facts`] of every value of a function. Get it from [`Ir::analysis`].
pub struct BlockFacts(Solution<Facts>);

impl BlockFacts {
    /// What is known of a value that was there when the analysis ran.
    #[track_caller]
    pub fn of(&self, value: Value) -> &Facts {
        self.0.of(value).expect("the value is newer than the analysis")
    }

    /// What is known of a value, unless it is newer than the analysis.
    pub(crate) fn get(&self, value: Value) -> Option<&Facts> {
        self.0.of(value)
    }
}

impl Analysis for BlockFacts {
    fn compute(ir: &Ir) -> Self {
        let mut solution = Solution::new(ir);
        for value in defined_values(ir) {
            solution.facts[value.index()].get_or_insert_with(|| Facts::unknown(ir.ty(value)));
        }
        Self(solution)
    }
}

impl Lattice for Facts {
    fn unknown(ir: &Ir, value: Value) -> Self {
        let divisor = match ir.definition(value) {
            Definition::Argument(block, position) if ir.function_body().map(|body| ir.entry(body)) == Some(block) => {
                ir.parameter_attr(position as usize, tile::DIVISIBILITY).and_then(Attr::as_int)
            }
            _ => None,
        };
        transfer::multiple(ir.ty(value), divisor.filter(|&divisor| divisor > 0).map_or(0, i64::trailing_zeros))
    }

    fn transfer(ir: &Ir, op: Op, result: Value, operands: &[&Self]) -> Self {
        if ir.results(op).len() == 1 {
            transfer::result(ir, op, operands)
        } else {
            transfer::multiple(ir.ty(result), 0)
        }
    }

    fn join(&self, other: &Self) -> Self {
        Facts::join(self, other)
    }

    fn widen(&mut self, earlier: &Self) {
        Facts::widen(self, earlier);
    }

    fn counter(ir: &Ir, counter: &Counter, known: &dyn Fn(Value) -> Self) -> Self {
        let ty = ir.ty(counter.variable);
        let facts = |bound: &Folded| match bound {
            Folded::Value(value) => known(*value),
            Folded::Constant(attr) => {
                attr.as_int().map_or_else(|| Facts::unknown(ty), |only| transfer::exactly(ty, only))
            }
        };
        match counter.is_unsigned {
            true => Facts::unknown(ty),
            false => transfer::induction(&facts(&counter.lower), &facts(&counter.upper), &facts(&counter.step)),
        }
    }

    fn as_int(&self) -> Option<i64> {
        self.constant().map(|only| only as i64)
    }
}
