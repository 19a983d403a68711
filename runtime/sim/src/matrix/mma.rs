//! `mma.sync`: one warp multiplies fragments that are in its registers.

use super::element::{Element, Sum};
use super::fragment::{Left, Right};
use super::{collective, shape};
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::instructions::vectorised;
use crate::machine::{Context, Lanes, Outcome, Register};
use crate::types::Type;

/// The registers of `d = a * b + c`.
struct Operands {
    d: Vec<Register>,
    a: Vec<Register>,
    b: Vec<Register>,
    c: Vec<Register>,
}

impl Operands {
    fn decode(statement: &mut Statement, ty: Type, [sums, a, b]: [usize; 3]) -> Parsed<Self> {
        let (d, a) = (statement.destinations(ty, sums)?, statement.sources(ty, a)?);
        Ok(Self { d, a, b: statement.sources(ty, b)?, c: statement.sources(ty, sums)? })
    }
}

pub(super) fn decode(statement: &mut Statement) -> Parsed<Action> {
    collective(statement)?;
    let [m, n, k] = shape(statement)?;
    statement.ensure(statement.modifiers().first() == Some(&"row"), "needs `.row.col`")?;
    statement.expect("row")?;
    statement.expect("col")?;
    if statement.modifiers().contains(&"f64") {
        return doubles(statement, [m, n, k]);
    }
    let satfinite = statement.take("satfinite");
    let [d, a, b, c] = [(); 4].map(|()| statement.take_with(Some).unwrap_or_default());
    let (Some(sum), Some(a), Some(b)) = (Sum::named(d, satfinite), Element::named(a), Element::named(b)) else {
        return Err(statement.error("has types that the simulator does not support"));
    };
    statement.ensure(a.combines(b, sum) && c == d, "has types that do not go together")?;
    // K is one or two registers of B.
    let (halves, steps) = (m / 8, k / (4 * a.per_word()));
    let first_target = match (a, m, steps) {
        _ if n != 8 || k != steps * 4 * a.per_word() => None,
        (Element::F16, 16, 1) | (Element::S8 | Element::U8, 8, 1) => Some(75),
        (Element::E4M3 | Element::E5M2, 16, 1 | 2) => Some(89),
        (_, 16, 1 | 2) => Some(80),
        _ => None,
    };
    statement.require(first_target.ok_or_else(|| statement.error("has no such shape for its types"))?)?;
    let counts = [sum.registers_per_block() * halves / 2, halves * steps, steps];
    let multiply = Multiply { m, k, elements: [a, b], sum, operands: Operands::decode(statement, Type::B32, counts)? };
    action(move |context| {
        vectorised(
            #[inline(always)]
            || multiply.run(context),
        )
    })
}

struct Multiply {
    m: usize,
    k: usize,
    elements: [Element; 2],
    sum: Sum,
    operands: Operands,
}

impl Multiply {
    #[inline(always)]
    fn run(&self, context: &mut Context) -> Outcome {
        context.whole_warp()?;
        let (registers, Operands { d, a, b, c }) = (&context.warp.registers, &self.operands);
        let (mut left, mut right) = (Left::ZERO, Right::ZERO);
        for (index, register) in a.iter().enumerate() {
            left.load(self.elements[0], self.m / 8, index, registers.row(register.row));
        }
        for (index, register) in b.iter().enumerate() {
            right.load(self.elements[1], index, registers.row(register.row));
        }
        let product = left.times(&right, self.k);
        // All of `c` is read before any of `d` is written, since they may overlap in any order.
        let mut sums = [[0; 32]; 4];
        for (index, (sums, register)) in sums.iter_mut().zip(c).enumerate() {
            *sums = *registers.row(register.row);
            self.sum.add(sums, &product, index);
        }
        d.iter().zip(&sums).for_each(|(&register, sums)| context.set(register, sums));
        context.counters().mma_flops += (2 * self.m * 8 * self.k) as u64;
        Ok(())
    }
}

/// Each sum is a chain of fused multiply-adds.
fn doubles(statement: &mut Statement, [m, n, k]: [usize; 3]) -> Parsed<Action> {
    (0..4).try_for_each(|_| statement.expect("f64"))?;
    statement.take("rn");
    match [m, n, k] {
        [8, 8, 4] => statement.require(80)?,
        [16, 8, 4 | 8 | 16] => statement.require(90)?,
        _ => return Err(statement.error("has no such shape for its types")),
    }
    let halves = m / 8;
    let operands = Operands::decode(statement, Type::F64, [2 * halves, halves * k / 4, k / 4])?;
    action(move |context| {
        context.whole_warp()?;
        let [a, b, c] = [&operands.a, &operands.b, &operands.c]
            .map(|registers| registers.iter().map(|&register| context.get(register)).collect::<Vec<Lanes<f64>>>());
        for (index, &register) in operands.d.iter().enumerate() {
            let sums = std::array::from_fn(|lane| {
                let (row, column) = (lane / 4, 2 * (lane % 4) + index % 2);
                (0..k).fold(c[index][lane], |sum, at| {
                    a[at / 4 * halves + index / 2][4 * row + at % 4].mul_add(b[at / 4][4 * column + at % 4], sum)
                })
            });
            context.set(register, &sums);
        }
        context.counters().mma_flops += (2 * m * n * k) as u64;
        Ok(())
    })
}
