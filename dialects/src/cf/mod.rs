//! Jumps between blocks, and assertions.

use std::ops::Range;

use tegula_ir::constraint::I1;
use tegula_ir::{Block, Branch, Canonicalize, Dialect, Effect, EffectList, Effects, Env, Eval, Evaluated, Flow, Ir};
use tegula_ir::{Match, Op, Parser, Printer, Result, Rewrite, Syntax, Type, Value, ensure, op, ops};

/// The `cf` dialect.
pub static DIALECT: Dialect = Dialect::new("cf", ops![Br, CondBr, Assert]);

/// Reads `^block` or `^block(%a, %b : i32, f32)`.
fn parse_target(parser: &mut Parser) -> Result<(Block, Vec<Value>)> {
    let block = parser.successor()?;
    if !parser.eat("(") {
        return Ok((block, Vec::new()));
    }
    let operands = parser.operands()?;
    parser.expect(":")?;
    let types = parser.types()?;
    parser.expect(")")?;
    Ok((block, parser.resolve_all(&operands, &types)?))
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
pub struct Br {
    pub target: Block,
    pub arguments: Vec<Value>,
}

impl Syntax for Br {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (target, arguments) = parse_target(parser)?;
        parser.attr_dict()?;
        Ok(Self { target, arguments })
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
}

impl CondBr {
    fn taken(&self, condition: bool) -> (Block, &[Value]) {
        if condition { (self.true_target, &self.true_arguments) } else { (self.false_target, &self.false_arguments) }
    }
}

impl Syntax for CondBr {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let condition = parser.operand()?;
        let condition = parser.resolve(condition, Type::I1)?;
        parser.expect(",")?;
        let (true_target, true_arguments) = parse_target(parser)?;
        parser.expect(",")?;
        let (false_target, false_arguments) = parse_target(parser)?;
        parser.attr_dict()?;
        Ok(Self { condition, true_target, true_arguments, false_target, false_arguments })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_target(printer.text(" ").value(self.condition).text(","), self.true_target, &self.true_arguments);
        print_target(printer.text(","), self.false_target, &self.false_arguments);
        printer.attr_dict(op, &[]);
    }
}

impl Branch for CondBr {
    fn passed(&self, successor: usize) -> Range<usize> {
        let middle = 1 + self.true_arguments.len();
        if successor == 0 { 1..middle } else { middle..middle + self.false_arguments.len() }
    }
}

impl Eval for CondBr {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (target, arguments) = self.taken(env.int(self.condition, "a branch condition")? != 0);
        Ok(Flow::Jump(target, env.data(arguments)))
    }
}

impl Canonicalize for CondBr {
    fn canonicalize(self, m: Match) -> Rewrite {
        let condition = if self.taken(true) == self.taken(false) { 1 } else { m.constant_int(self.condition)? };
        let (target, arguments) = self.taken(condition != 0);
        m.replace_with(Br { target, arguments: arguments.to_vec() })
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
