//! The loop that runs while a condition holds.

use tegula_ir::constraint::I1;
use tegula_ir::{Canonicalize, Env, Eval, Evaluated, Flow, Ir, Loop, Match, Op, Parser, Printer, Region, RegionStyle};
use tegula_ir::{Result, Rewrite, Syntax, Type, Value, Verify, bail, ensure, op};

use super::{Yield, channels, check_region, check_yielded};
use super::{parse_assignments, print_assignments, print_region};

/// Runs `before`, and then `after` and `before` again for as long as `before` ends in a true [`Condition`].
///
/// ```mlir
/// %last = scf.while (%x = %start) : (i32) -> i32 {
///   %more = arith.cmpi slt, %x, %limit : i32
///   scf.condition(%more) %x : i32
/// } do {
/// ^bb0(%x: i32):
///   %next = arith.addi %x, %x : i32
///   scf.yield %next : i32
/// }
/// ```
#[op("scf.while", RecursiveEffects, SingleBlock)]
pub struct While {
    pub inits: Vec<Value>,
    pub before: Region,
    pub after: Region,
    #[result]
    pub results: Vec<Type>,
}

impl Syntax for While {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (carried, inits) = if parser.peek("(") { parse_assignments(parser)? } else { Default::default() };
        let ty = parser.colon_type()?;
        let Some((inputs, results)) = ty.signature() else { bail!("expected a function type, but found {ty}") };
        let inits = parser.resolve_all(&inits, inputs)?;
        let before = parser.region(&carried.into_iter().zip(inputs.iter().copied()).collect::<Vec<_>>())?;
        parser.expect("do")?;
        let after = parser.region(&[])?;
        parser.attr_dict_with_keyword()?;
        Ok(Self { inits, before, after, results: results.to_vec() })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let ir = printer.ir();
        if !self.inits.is_empty() {
            print_assignments(printer.text(" "), ir.arguments(ir.entry(self.before)), &self.inits);
        }
        printer.text(" : ").ty(Type::function(ir.types(&self.inits), self.results.clone()));
        print_region(printer, self.before, true);
        printer.text(" do ").region(self.after, RegionStyle { entry_arguments: true, empty_terminator: true });
        printer.attr_dict_with_keyword(op, &[]);
    }
}

impl Verify for While {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let carried = ir.types(&self.inits);
        let condition: Condition = check_region(ir, self.before, "first region", &carried)?;
        check_yielded(ir, "first region", &condition.arguments, &self.results)?;
        let next: Yield = check_region(ir, self.after, "`do` region", &self.results)?;
        check_yielded(ir, "`do` region", &next.operands, &carried)
    }
}

impl Loop for While {
    fn repeated(&self) -> Vec<Region> {
        vec![self.before, self.after]
    }
}

impl Eval for While {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let mut carried = env.data(&self.inits);
        loop {
            let mut exit = env.run(self.before, &carried)?;
            let condition = exit.values.remove(0).lane(0).defined("a loop condition");
            if condition.map_err(|error| error.at(env.ir.location(exit.op)))? == 0 {
                return Ok(Flow::Next(exit.values));
            }
            carried = env.run(self.after, &exit.values)?.values;
        }
    }
}

impl Canonicalize for While {
    fn canonicalize(self, m: Match) -> Rewrite {
        match m.constant_int(m.yielded(self.before)[0]) {
            Some(0) => m.rewrite(|b| b.inline_body(self.before, &self.inits).split_off(1)),
            _ => channels::prune(m),
        }
    }
}

/// Ends the first region of a [`While`]. Its arguments go to the second if the condition holds, and out otherwise.
///
/// ```mlir
/// scf.condition(%more) %x : i32
/// ```
#[op("scf.condition", Terminator, NoEffects)]
#[syntax("`(` $condition `)` attr-dict ($arguments^ `:` type($arguments))?")]
pub struct Condition {
    #[ty(I1)]
    pub condition: Value,
    pub arguments: Vec<Value>,
}

impl Verify for Condition {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        ensure!(ir.parent_op(op).is_some_and(|parent| ir.is::<While>(parent)), "must end a region of `scf.while`");
        Ok(())
    }
}
