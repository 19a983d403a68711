//! Regions that run at most once.

use tegula_ir::constraint::{I1, lane};
use tegula_ir::{Builder, Syntax, Type, Value, Verify, bail, ensure, op};
use tegula_ir::{Canonicalize, Env, Eval, Evaluated, Flow, Ir, Match, Op, Parser, Printer, Region, Result, Rewrite};

use super::{Yield, channels, check_region, check_yielded, print_region, simplify};
use crate::arith::Build;
use crate::cf::Br;
use crate::func::Func;

/// Runs one of two regions. With no results, the second may have no block.
///
/// ```mlir
/// %x = scf.if %inside -> (f32) {
///   %0 = memref.load %buffer[%i] : memref<?xf32>
///   scf.yield %0 : f32
/// } else {
///   scf.yield %zero : f32
/// }
/// ```
#[op("scf.if", RecursiveEffects, SingleBlock)]
pub struct If {
    #[ty(I1)]
    pub condition: Value,
    pub then_region: Region,
    pub else_region: Region,
    #[result]
    pub results: Vec<Type>,
}

impl If {
    /// The region that runs, if it has a block.
    pub(super) fn arm(&self, ir: &Ir, condition: bool) -> Option<Region> {
        Some(if condition { self.then_region } else { self.else_region }).filter(|&arm| !ir.blocks(arm).is_empty())
    }
}

impl Syntax for If {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let condition = parser.operand()?;
        let (condition, results) = (parser.resolve(condition, Type::I1)?, parser.arrow_types()?);
        let arm =
            |parser: &mut Parser| parser.region(&[]).inspect(|&arm| parser.ensure_terminator(arm, Yield::default()));
        let then_region = arm(parser)?;
        let else_region = if parser.eat("else") { arm(parser)? } else { parser.empty_region() };
        parser.attr_dict()?;
        Ok(Self { condition, then_region, else_region, results })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").value(self.condition);
        if !self.results.is_empty() {
            printer.text(" -> (").types(&self.results).text(")");
        }
        print_region(printer, self.then_region, false);
        if let Some(otherwise) = self.arm(printer.ir(), false) {
            print_region(printer.text(" else"), otherwise, false);
        }
        printer.attr_dict(op, &[]);
    }
}

impl Verify for If {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let check =
            |arm, what| check_yielded(ir, what, &check_region::<Yield>(ir, arm, what, &[])?.operands, &self.results);
        check(self.then_region, "first region")?;
        match self.arm(ir, false) {
            Some(otherwise) => check(otherwise, "`else` region"),
            None if self.results.is_empty() => Ok(()),
            None => bail!("has results, so it needs an `else` region"),
        }
    }
}

impl tegula_ir::Choice for If {
    fn selector(&self) -> Value {
        self.condition
    }

    fn chosen(&self, _: &Ir, selector: i64) -> usize {
        usize::from(selector == 0)
    }
}

impl Eval for If {
    fn eval(&self, env: &mut Env) -> Evaluated {
        match self.arm(env.ir, env.int(self.condition, "a branch condition")? != 0) {
            Some(arm) => Ok(Flow::Next(env.run(arm, &[])?.values)),
            None => Ok(Flow::NEXT),
        }
    }
}

impl Canonicalize for If {
    fn canonicalize(self, mut m: Match) -> Rewrite {
        take_known_arm(m.attempt(), &self)
            .or_else(|| channels::prune(m.attempt()))
            .or_else(|| select(m.attempt(), &self))
            .or_else(|| drop_empty_else(m.attempt(), &self))
            .or_else(|| simplify::branch_on_negation(m.attempt(), &self))
            .or_else(|| simplify::use_known_condition(m.attempt(), &self))
            .or_else(|| simplify::merge_with_previous(m, &self))
    }
}

fn take_known_arm(m: Match, branch: &If) -> Rewrite {
    let arm = branch.arm(&m, m.constant_int(branch.condition)? != 0);
    m.rewrite(|b| arm.map_or_else(Vec::new, |arm| b.inline_body(arm, &[])))
}

fn only_yields(ir: &Ir, arm: Region) -> bool {
    ir.first_op(ir.entry(arm)) == ir.last_op(ir.entry(arm))
}

/// A choice between numbers that exist already needs no branch.
fn select(m: Match, branch: &If) -> Rewrite {
    let (then, otherwise) = (branch.then_region, branch.arm(&m, false)?);
    let are_numbers = branch.results.iter().all(|&ty| lane(ty).width().is_some());
    m.require(are_numbers && only_yields(&m, then) && only_yields(&m, otherwise))?;
    let pairs: Vec<_> = m.yielded(then).iter().copied().zip(m.yielded(otherwise).iter().copied()).collect();
    m.rewrite(|b| pairs.into_iter().map(|(yes, no)| b.select(branch.condition, yes, no)).collect())
}

fn drop_empty_else(m: Match, branch: &If) -> Rewrite {
    m.require(branch.results.is_empty() && only_yields(&m, branch.arm(&m, false)?))?;
    let block = m.entry(branch.else_region);
    m.edit(|b| b.erase_blocks(&[block]))
}

/// Runs its region once. The region may have several blocks, so this holds branches where only one block may be.
///
/// ```mlir
/// %x = scf.execute_region -> i32 {
///   cf.cond_br %c, ^one, ^two
/// ^one:
///   scf.yield %a : i32
/// ^two:
///   scf.yield %b : i32
/// }
/// ```
#[op("scf.execute_region", RecursiveEffects)]
pub struct ExecuteRegion {
    pub body: Region,
    #[result]
    pub results: Vec<Type>,
    #[attr(unit)]
    pub no_inline: bool,
}

impl Syntax for ExecuteRegion {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (results, no_inline, body) = (parser.arrow_types()?, parser.eat("no_inline"), parser.region(&[])?);
        parser.attr_dict()?;
        Ok(Self { body, results, no_inline })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_region(
            printer.arrow_types(&self.results).text(if self.no_inline { " no_inline" } else { "" }),
            self.body,
            true,
        );
        printer.attr_dict(op, &["no_inline"]);
    }
}

impl Verify for ExecuteRegion {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let blocks = ir.blocks(self.body);
        ensure!(blocks.first().is_some_and(|&entry| ir.arguments(entry).is_empty()), "needs a block with no arguments");
        let exits = blocks.iter().map(|&block| ir.terminator(block)).filter(|&last| ir.successors(last).is_empty());
        for exit in exits.filter(|&exit| ir.info(exit).is_registered()) {
            ensure!(ir.is::<Yield>(exit), "must be left by `scf.yield`, not by `{}`", ir.name(exit));
            check_yielded(ir, "body", ir.operands(exit), &self.results)?;
        }
        Ok(())
    }
}

impl Eval for ExecuteRegion {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(Flow::Next(env.run(self.body, &[])?.values))
    }
}

impl Canonicalize for ExecuteRegion {
    fn canonicalize(self, m: Match) -> Rewrite {
        match m.blocks(self.body) {
            &[only] if !self.no_inline && m.is::<Yield>(m.terminator(only)) => {
                m.rewrite(|b| b.inline_body(self.body, &[]))
            }
            [_, _, ..] if !self.no_inline && may_hold_branches(&m, m.parent_op(m.op())?) => splice(m, &self),
            _ => channels::prune(m),
        }
    }
}

fn may_hold_branches(ir: &Ir, op: Op) -> bool {
    ir.is::<Func>(op) || ir.is::<ExecuteRegion>(op)
}

/// Moves the region's blocks into the one around the op. Each `scf.yield` becomes a jump to what follows the op.
fn splice(m: Match, once: &ExecuteRegion) -> Rewrite {
    let (op, before, blocks) = (m.op(), m.parent_block(m.op())?, m.blocks(once.body).to_vec());
    let (outer, next) = (m.parent_region(before)?, m.next_op(op)?);
    let mut exits: Vec<Op> = blocks.iter().map(|&block| m.terminator(block)).collect();
    exits.retain(|&exit| m.successors(exit).is_empty());
    // With no way out, what follows would become unreachable while patterns still see it.
    m.require(!exits.is_empty() && exits.iter().all(|&exit| m.is::<Yield>(exit)))?;
    m.edit(|b| {
        let after = b.split_block(next);
        let results: Vec<Value> = once.results.iter().map(|&ty| b.add_argument(after, ty)).collect();
        for exit in exits {
            let arguments = b.operands(exit).to_vec();
            Builder::before(b, exit).build(Br { target: after, arguments });
            b.erase(exit);
        }
        let first = b.blocks(outer).iter().rposition(|&block| block == after).expect("a split block has its region");
        (first..).zip(&blocks).for_each(|(position, &block)| b.move_block(block, outer, position));
        b.build(Br { target: blocks[0], arguments: Vec::new() });
        b.replace(op, &results);
    })
}
