//! Branching on whether a point is in an integer set.

use tegula_ir::constraint::INDEX;
use tegula_ir::{
    AttrValue, Canonicalize, Channel, Env, Eval, Evaluated, Flow, Forwarding, IntegerSet, Ir, Match, Op, Parser,
};
use tegula_ir::{Printer, Region, RegionStyle, Result, Rewrite, Syntax, Type, Value, Verify, bail, ensure, op};

use super::{Applied, Yield, verify_body};
use crate::scf::channels;

/// Runs its first region if the operands are in the set, and otherwise its second, which may have no block.
///
/// ```mlir
/// %y = affine.if affine_set<(d0) : (d0 - 1 >= 0)>(%i) -> f32 {
///   affine.yield %x : f32
/// } else {
///   affine.yield %zero : f32
/// }
/// ```
#[op("affine.if", RecursiveEffects, SingleBlock)]
pub struct If {
    #[ty(INDEX)]
    pub operands: Vec<Value>,
    pub condition: IntegerSet,
    pub then_region: Region,
    pub else_region: Region,
    #[result]
    pub results: Vec<Type>,
}

impl If {
    /// The left-hand sides of the constraints.
    pub fn constraints(&self) -> Applied {
        Applied::new(self.condition.constraints(), &self.operands)
    }

    /// The region that runs, unless it has no block.
    fn taken(&self, ir: &Ir, holds: bool) -> Option<Region> {
        Some(if holds { self.then_region } else { self.else_region }).filter(|&region| !ir.blocks(region).is_empty())
    }

    /// Whether the condition holds, if its constant constraints decide that.
    fn outcome(&self) -> Option<bool> {
        let constraints = self.condition.constraints().results().iter().zip(self.condition.is_equality());
        let mut outcome = Some(true);
        for (expr, &is_equality) in constraints {
            match expr.as_constant() {
                Some(value) if value < 0 || (is_equality && value > 0) => return Some(false),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome
    }
}

impl Syntax for If {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let condition = IntegerSet::parse(parser)?;
        let operands = Applied::parse_operands(parser, condition.constraints().clone())?.operands;
        let results = parser.arrow_types()?;
        let branch = |parser: &mut Parser| {
            parser.region(&[]).inspect(|&region| parser.ensure_terminator(region, Yield { operands: Vec::new() }))
        };
        let then_region = branch(parser)?;
        let else_region = if parser.eat("else") { branch(parser)? } else { parser.empty_region() };
        parser.attr_dict()?;
        Ok(Self { operands, condition, then_region, else_region, results })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let style = RegionStyle { entry_arguments: false, empty_terminator: false };
        self.constraints().print_operands(printer.text(" ").attr(&self.condition.to_attr()));
        printer.arrow_types(&self.results).text(" ").region(self.then_region, style);
        if let Some(region) = self.taken(printer.ir(), false) {
            printer.text(" else ").region(region, style);
        }
        printer.attr_dict(op, &["condition"]);
    }
}

impl Verify for If {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        self.constraints().verify(ir, self.condition.constraints().dims())?;
        verify_body(ir, op, self.then_region, &[])?;
        let otherwise = self.taken(ir, false);
        ensure!(otherwise.is_some() || self.results.is_empty(), "needs an `else`, since it has results");
        otherwise.map_or(Ok(()), |region| verify_body(ir, op, region, &[]))
    }
}

impl Eval for If {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let Some(holds) = self.condition.contains(&env.indices(&self.operands, "a condition")?) else {
            bail!("use of poison as a condition: `{}` has a divisor that is not positive", self.condition)
        };
        self.taken(env.ir, holds).map_or(Ok(Flow::NEXT), |region| Ok(Flow::Next(env.run(region, &[])?.values)))
    }
}

impl Forwarding for If {
    fn channels(&self, ir: &Ir, op: Op) -> Vec<Channel> {
        let branches = [true, false].into_iter().filter_map(|holds| self.taken(ir, holds));
        let sources: Vec<_> = branches.map(|region| (ir.terminator(ir.entry(region)), 0)).collect();
        channels::parallel(&sources, &[&ir.results(op).to_vec()])
    }
}

impl Canonicalize for If {
    fn canonicalize(self, m: Match) -> Rewrite {
        if let Some(holds) = self.outcome() {
            return m.rewrite(|b| self.taken(b, holds).map_or_else(Vec::new, |region| b.inline_body(region, &[])));
        }
        let idle =
            self.taken(&m, false).map(|region| m.entry(region)).filter(|&block| m.first_op(block) == m.last_op(block));
        if let Some(block) = idle.filter(|_| self.results.is_empty()) {
            return m.edit(|b| b.erase_blocks(&[block]));
        }
        let Some(Applied { map, operands }) = self.constraints().simplified(&m) else { return channels::prune(m) };
        let condition = IntegerSet::new(map, self.condition.is_equality().to_vec());
        m.update(|op: &mut Self| (op.condition, op.operands) = (condition, operands))
    }
}
