//! The ops that every tool has.

use crate::interp::MemRef;
use crate::{Dialect, Fold, Folded, Ir, Name, Op, Parser, Printer, Region, RegionStyle, Result, Syntax, Type, Value};
use crate::{Env, Eval, Evaluated, TypeKind, Verify, bail, ensure, op, ops};

/// The `builtin` dialect.
pub static DIALECT: Dialect = Dialect::new("builtin", ops![Module, UnrealizedConversionCast]);

/// A container of functions and other symbols.
///
/// ```mlir
/// module @name { ... }
/// ```
#[op("builtin.module", SymbolTable, NoTerminator, SingleBlock, GraphRegions, AffineScope, DefaultDialect)]
pub struct Module {
    pub sym_name: Option<Name>,
    pub body: Region,
}

impl Syntax for Module {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let sym_name = if parser.peek("@") { Some(parser.symbol_name()?) } else { None };
        parser.attr_dict_with_keyword()?;
        let body = parser.region(&[])?;
        if parser.ir().blocks(body).is_empty() {
            parser.ir().add_block(body, &[]);
        }
        Ok(Self { sym_name, body })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        if let Some(name) = self.sym_name {
            printer.text(" ").symbol_name(&name);
        }
        printer.attr_dict_with_keyword(op, &["sym_name"]).text(" ");
        printer.region(self.body, RegionStyle { entry_arguments: false, empty_terminator: true });
    }
}

impl Verify for Module {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(
            matches!(ir.blocks(self.body), &[only] if ir.arguments(only).is_empty()),
            "needs one block with no arguments"
        );
        Ok(())
    }
}

/// Stands between two type systems while a conversion is under way.
///
/// ```mlir
/// %1 = builtin.unrealized_conversion_cast %0 : index to i64
/// ```
#[op("builtin.unrealized_conversion_cast", Pure)]
#[syntax("($inputs^ `:` type($inputs))? `to` type($outputs) attr-dict")]
pub struct UnrealizedConversionCast {
    pub inputs: Vec<Value>,
    #[result]
    pub outputs: Vec<Type>,
}

impl Fold for UnrealizedConversionCast {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let (&[input], &[output]) = (&*self.inputs, &*self.outputs) else { return None };
        if ir.ty(input) == output {
            return Some(input.into());
        }
        let earlier: Self = ir.def(input)?;
        (earlier.inputs.len() == 1 && earlier.outputs.len() == 1).then(|| earlier.inputs[0].into())
    }
}

impl Eval for UnrealizedConversionCast {
    /// Only one cast has a meaning: from a memref to a pointer, which is the address of its first element.
    fn eval(&self, env: &mut Env) -> Evaluated {
        let is_pointer = |ty: Type| matches!(ty.kind(), TypeKind::Dialect(..)) && ty.width() == Some(64);
        let inputs = env.ir.types(&self.inputs);
        let bytes = match (&*inputs, &*self.outputs) {
            (&[from], &[to]) if from.is_memref() && is_pointer(to) => from.element().bytes(),
            _ => None,
        };
        let Some(bytes) = bytes else {
            bail!("a cast from {} to {} cannot be run", Type::list(&inputs), Type::list(&self.outputs))
        };
        Ok(env.other::<MemRef>(self.inputs[0])?.address(&[], bytes)?.into())
    }
}
