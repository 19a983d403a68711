//! Jumps between blocks, and assertions.

mod simplify;
mod switch;

use std::ops::Range;

use tegula_ir::constraint::I1;
use tegula_ir::{AttrValue, Match, Op, Parser, Printer, Result, Rewrite, Syntax, Type, Value, Verify, ensure, op, ops};
use tegula_ir::{Block, Branch, Canonicalize, Dialect, Effect, EffectList, Effects, Env, Eval, Evaluated, Flow, Ir};

pub use self::switch::Switch;

/// The `cf` dialect.
pub static DIALECT: Dialect = Dialect::new("cf", ops![Br, CondBr, Switch, Assert]);

/// Reads `^block` or `^block(%a, %b : i32, f32)`.
fn parse_target(parser: &mut Parser) -> Result<Br> {
    let target = parser.successor()?;
    if !parser.eat("(") {
        return Ok(Br { target, arguments: Vec::new() });
    }
    let operands = parser.operands()?;
    parser.expect(":")?;
    let types = parser.types()?;
    parser.expect(")")?;
    Ok(Br { target, arguments: parser.resolve_all(&operands, &types)? })
}

fn print_target(printer: &mut Printer, block: Block, arguments: &[Value]) {
    printer.text(" ").successor(block);
    if !arguments.is_empty() {
        printer.text("(").values(arguments).text(" : ").types_of(arguments).text(")");
    }
}

/// Jumps to a block.
///
/// ```mlir
/// cf.br ^loop(%i : index)
/// ```
#[op("cf.br", Terminator, NoEffects)]
#[derive(PartialEq)]
pub struct Br {
    pub target: Block,
    pub arguments: Vec<Value>,
}

impl Syntax for Br {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let jump = parse_target(parser)?;
        parser.attr_dict().map(|()| jump)
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_target(printer, self.target, &self.arguments);
        printer.attr_dict(op, &[]);
    }
}

impl Branch for Br {
    fn passed(&self, _: usize) -> Range<usize> {
        0..self.arguments.len()
    }
}

impl Eval for Br {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(Flow::Jump(self.target, env.data(&self.arguments)))
    }
}

/// Jumps to one of two blocks.
///
/// ```mlir
/// cf.cond_br %done, ^exit(%sum : f32), ^body
/// ```
#[op("cf.cond_br", Terminator, NoEffects)]
pub struct CondBr {
    #[ty(I1)]
    pub condition: Value,
    pub true_target: Block,
    pub true_arguments: Vec<Value>,
    pub false_target: Block,
    pub false_arguments: Vec<Value>,
    /// How likely each target is, beside the other.
    #[attr("branch_weights")]
    pub weights: Option<Vec<i32>>,
}

impl CondBr {
    /// The branch with no weights.
    pub fn new(condition: Value, yes: Br, no: Br) -> Self {
        Self {
            condition,
            true_target: yes.target,
            true_arguments: yes.arguments,
            false_target: no.target,
            false_arguments: no.arguments,
            weights: None,
        }
    }

    fn taken(&self, condition: bool) -> Br {
        match condition {
            true => Br { target: self.true_target, arguments: self.true_arguments.clone() },
            false => Br { target: self.false_target, arguments: self.false_arguments.clone() },
        }
    }
}

impl Syntax for CondBr {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (condition, mut weights) = (parser.operand()?, None);
        let condition = parser.resolve(condition, Type::I1)?;
        if parser.eat("weights") {
            parser.expect("(")?;
            weights = Some(AttrValue::parse(parser)?);
            parser.expect(")")?;
        }
        let mut target = || parser.expect(",").and_then(|()| parse_target(parser));
        let (yes, no) = (target()?, target()?);
        parser.attr_dict()?;
        Ok(Self { weights, ..Self::new(condition, yes, no) })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").value(self.condition);
        if let Some(weights) = &self.weights {
            printer.text(&format!(" weights({weights:?})"));
        }
        print_target(printer.text(","), self.true_target, &self.true_arguments);
        print_target(printer.text(","), self.false_target, &self.false_arguments);
        printer.attr_dict(op, &["branch_weights"]);
    }
}

impl Verify for CondBr {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let fits = |weights: &Vec<i32>| weights.is_empty() || (weights.len() == 2 && weights[..] != [0, 0]);
        ensure!(self.weights.as_ref().is_none_or(fits), "needs two weights, which are not both zero");
        Ok(())
    }
}

impl Branch for CondBr {
    fn passed(&self, successor: usize) -> Range<usize> {
        let middle = 1 + self.true_arguments.len();
        if successor == 0 { 1..middle } else { middle..middle + self.false_arguments.len() }
    }
}

impl tegula_ir::Choice for CondBr {
    fn selector(&self) -> Value {
        self.condition
    }

    fn chosen(&self, _: &Ir, selector: i64) -> usize {
        usize::from(selector == 0)
    }
}

impl Eval for CondBr {
    fn eval(&self, env: &mut Env) -> Evaluated {
        self.taken(env.int(self.condition, "a branch condition")? != 0).eval(env)
    }
}

/// Stops the program with a message unless the condition holds.
///
/// ```mlir
/// cf.assert %fits, "the index is out of range"
/// ```
#[op("cf.assert")]
#[syntax("$condition `,` $message attr-dict")]
pub struct Assert {
    #[ty(I1)]
    pub condition: Value,
    #[attr("msg")]
    pub message: String,
}

impl Effects for Assert {
    fn effects(&self, _: &Ir) -> EffectList {
        [Effect::Output].into_iter().collect()
    }
}

impl Eval for Assert {
    fn eval(&self, env: &mut Env) -> Evaluated {
        ensure!(env.int(self.condition, "an asserted condition")? != 0, "assertion failed: {}", self.message);
        Ok(Flow::NEXT)
    }
}

impl Canonicalize for Assert {
    fn canonicalize(self, m: Match) -> Rewrite {
        m.require(m.constant_int(self.condition)? != 0)?;
        m.erase()
    }
}
