//! Ending the life of stack buffers before their function returns.

use tegula_ir::{
    Canonicalize, Channel, Env, Eval, Evaluated, Flow, Forwarding, Ir, Match, Op, Parser, Printer, Region,
};
use tegula_ir::{RegionStyle, Result, Rewrite, Syntax, Type, Value, Verify, ensure, op};

use super::Alloca;
use crate::scf::{channels, check_region, check_yielded};

/// Runs its body once. The buffers that `memref.alloca` makes in it end with it.
///
/// ```mlir
/// memref.alloca_scope {
///   %buffer = memref.alloca(%n) : memref<?xf32>
/// }
/// ```
#[op("memref.alloca_scope", RecursiveEffects, SingleBlock)]
pub struct AllocaScope {
    pub body: Region,
    #[result]
    pub results: Vec<Type>,
}

impl Syntax for AllocaScope {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (results, body) = (parser.arrow_types()?, parser.region(&[])?);
        parser.ensure_terminator(body, AllocaScopeReturn { operands: Vec::new() });
        parser.attr_dict()?;
        Ok(Self { body, results })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        if !self.results.is_empty() {
            printer.text(" -> (").types(&self.results).text(")");
        }
        printer.text(" ").region(self.body, RegionStyle { entry_arguments: false, empty_terminator: false });
        printer.attr_dict(op, &[]);
    }
}

impl Verify for AllocaScope {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let exit: AllocaScopeReturn = check_region(ir, self.body, "body", &[])?;
        check_yielded(ir, "body", &exit.operands, &self.results)
    }
}

impl Forwarding for AllocaScope {
    fn channels(&self, ir: &Ir, op: Op) -> Vec<Channel> {
        channels::parallel(&[(ir.terminator(ir.entry(self.body)), 0)], &[&ir.results(op).to_vec()])
    }
}

impl Eval for AllocaScope {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(Flow::Next(env.run(self.body, &[])?.values))
    }
}

impl Canonicalize for AllocaScope {
    fn canonicalize(self, m: Match) -> Rewrite {
        let may_allocate = |op| m.is::<Alloca>(op) || !m.info(op).is_registered();
        let ends_the_function = m.next_op(m.op()).is_some_and(|next| m.is::<crate::func::Return>(next));
        m.require(ends_the_function || !m.walk(m.op()).any(may_allocate))?;
        m.rewrite(|b| b.inline_body(self.body, &[]))
    }
}

/// Ends an [`AllocaScope`] with its results.
///
/// ```mlir
/// memref.alloca_scope.return %sum : f32
/// ```
#[op("memref.alloca_scope.return", Terminator, Pure)]
#[syntax("attr-dict ($operands^ `:` type($operands))?")]
pub struct AllocaScopeReturn {
    pub operands: Vec<Value>,
}

impl Verify for AllocaScopeReturn {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        ensure!(
            ir.parent_op(op).is_some_and(|parent| ir.is::<AllocaScope>(parent)),
            "must end a `memref.alloca_scope`"
        );
        Ok(())
    }
}
