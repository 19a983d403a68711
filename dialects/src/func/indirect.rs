//! Functions as values.

use tegula_ir::constraint::Constraint;
use tegula_ir::interp::Datum;
use tegula_ir::{Attr, Canonicalize, Env, Eval, Evaluated, Flow, Ir, Match, Op, Parser, Printer, Result, Rewrite};
use tegula_ir::{Symbol, SymbolUser, Syntax, Type, Value, Verify, bail, ensure, op};

use super::Call;

const FUNCTION: Constraint = Constraint::new("a function", |ty| ty.signature().is_some());

/// A function of the same module, as a value.
///
/// ```mlir
/// %f = func.constant @square : (f32) -> f32
/// ```
#[op("func.constant", Constant)]
#[syntax("attr-dict $value `:` type($result)")]
pub struct Constant {
    pub value: Symbol,
    #[result]
    #[ty(FUNCTION)]
    pub result: Type,
}

impl SymbolUser for Constant {
    fn verify_symbols(&self, module: &Ir) -> Result {
        let function = module.lookup(&self.value).filter(|&(ir, op)| op == ir.root() && self.value.path().len() == 1);
        let Some(signature) = function.and_then(|(function, _)| function.function_type()) else {
            bail!("names `{}`, which is no function of this module", self.value)
        };
        ensure!(self.result.signature() == Some(signature), "names `{}`, which is not {}", self.value, self.result);
        Ok(())
    }
}

impl Eval for Constant {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(Datum::other(self.value.clone()).into())
    }
}

/// Calls a function that is given as a value.
///
/// ```mlir
/// %1 = func.call_indirect %f(%0) : (f32) -> f32
/// ```
#[op("func.call_indirect")]
pub struct CallIndirect {
    #[ty(FUNCTION)]
    pub callee: Value,
    pub operands: Vec<Value>,
    #[result]
    pub results: Vec<Type>,
    pub arg_attrs: Option<Vec<Attr>>,
    pub res_attrs: Option<Vec<Attr>>,
}

impl Syntax for CallIndirect {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (callee, operands) = (parser.operand()?, parser.delimited("(", ")", Parser::operand)?);
        parser.attr_dict()?;
        let ty = parser.colon_type()?;
        let Some((inputs, results)) = ty.signature() else { bail!("expected a function type, but found {ty}") };
        let (callee, operands) = (parser.resolve(callee, ty)?, parser.resolve_all(&operands, inputs)?);
        Ok(Self { callee, operands, results: results.to_vec(), arg_attrs: None, res_attrs: None })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").value(self.callee).text("(").values(&self.operands).text(")");
        printer.attr_dict(op, &[]).text(" : ").type_of(self.callee);
    }
}

impl Verify for CallIndirect {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (called, declared) = (Type::function(ir.types(&self.operands), self.results.clone()), ir.ty(self.callee));
        ensure!(called == declared, "calls a function as {called}, but it is {declared}");
        Ok(())
    }
}

impl Eval for CallIndirect {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let callee = env.other::<Symbol>(self.callee)?.clone();
        env.call(&callee, &env.data(&self.operands)).map(Flow::Next)
    }
}

impl Canonicalize for CallIndirect {
    fn canonicalize(self, m: Match) -> Rewrite {
        let Self { callee, operands, results, arg_attrs, res_attrs } = self;
        let callee = m.def::<Constant>(callee)?.value;
        m.replace_with(Call { arg_attrs, res_attrs, ..Call::new(callee, operands, results) })
    }
}
