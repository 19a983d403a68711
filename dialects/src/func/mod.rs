//! Functions, calls and returns.

mod indirect;

use tegula_ir::{Attr, Dialect, Env, Eval, Evaluated, Flow, Ir, Name, Op, Parser, Printer, Region, RegionStyle};
use tegula_ir::{Result, Symbol, Syntax, Type, Value, Verify, bail, ensure, op, ops};

pub use self::indirect::{CallIndirect, Constant};

/// The `func` dialect.
pub static DIALECT: Dialect = Dialect::new("func", ops![Func, Return, Call, CallIndirect, Constant]);

const VISIBILITIES: [&str; 3] = ["private", "public", "nested"];

/// A function, or with no body the declaration of one.
///
/// ```mlir
/// func.func private @square(%x: f32) -> f32 {
///   %0 = arith.mulf %x, %x : f32
///   return %0 : f32
/// }
/// ```
#[op("func.func", Function, AffineScope, DefaultDialect)]
pub struct Func {
    pub sym_name: Name,
    pub function_type: Type,
    pub sym_visibility: Option<Name>,
    pub arg_attrs: Option<Vec<Attr>>,
    pub res_attrs: Option<Vec<Attr>>,
    #[attr(unit)]
    pub no_inline: bool,
    pub body: Region,
}

impl Func {
    /// A public function with no other attributes.
    pub fn new(name: impl Into<Name>, function_type: Type, body: Region) -> Self {
        let (sym_visibility, arg_attrs, res_attrs, no_inline) = Default::default();
        Self { sym_name: name.into(), function_type, sym_visibility, arg_attrs, res_attrs, no_inline, body }
    }
}

impl Syntax for Func {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let sym_visibility = VISIBILITIES.into_iter().find(|word| parser.eat(word)).map(Name::new);
        let (name, signature) = (parser.symbol_name()?, parser.function_signature()?);
        parser.attr_dict_with_keyword()?;
        let body = if parser.peek("{") {
            let body = parser.region(&signature.arguments)?;
            ensure!(!parser.ir().blocks(body).is_empty(), "the body of `@{name}` is empty: it needs a `return`");
            body
        } else {
            parser.empty_region()
        };
        let (arg_attrs, res_attrs) = (signature.arg_attrs, signature.res_attrs);
        Ok(Self { sym_visibility, arg_attrs, res_attrs, ..Self::new(name, signature.ty, body) })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        if let Some(visibility) = self.sym_visibility {
            printer.text(" ").text(&visibility);
        }
        printer.text(" ").symbol_name(&self.sym_name);
        printer.function_signature(self.function_type, self.body, self.arg_attrs.as_deref(), self.res_attrs.as_deref());
        printer.attr_dict_with_keyword(op, &["sym_name", "function_type", "sym_visibility", "arg_attrs", "res_attrs"]);
        if !printer.ir().blocks(self.body).is_empty() {
            printer.text(" ").region(self.body, RegionStyle { entry_arguments: false, empty_terminator: true });
        }
    }
}

impl Verify for Func {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let visibility = self.sym_visibility.map_or("public", |name| name.as_str());
        ensure!(VISIBILITIES.contains(&visibility), "has the unknown visibility `{visibility}`");
        ensure!(visibility != "public" || !ir.blocks(self.body).is_empty(), "has no body, so it must be `private`");
        let (inputs, results) = self.function_type.signature().unwrap_or_default();
        for (name, attrs, count) in
            [("arg_attrs", &self.arg_attrs, inputs.len()), ("res_attrs", &self.res_attrs, results.len())]
        {
            let fits = |all: &Vec<Attr>| all.len() == count && all.iter().all(|each| each.as_dictionary().is_some());
            ensure!(attrs.as_ref().is_none_or(fits), "needs {count} dictionaries as its `{name}`");
        }
        Ok(())
    }
}

/// Leaves a function with its results.
///
/// ```mlir
/// return %0, %1 : f32, i32
/// ```
#[op("func.return", Terminator, Pure)]
#[syntax("attr-dict ($operands^ `:` type($operands))?")]
pub struct Return {
    pub operands: Vec<Value>,
}

impl Verify for Return {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let is_in_function = ir.parent_op(op).is_some_and(|parent| ir.is::<Func>(parent));
        let Some((_, results)) = ir.function_type().filter(|_| is_in_function) else {
            bail!("must be directly inside a `func.func`")
        };
        let given = ir.types(&self.operands);
        ensure!(given == results, "gives {}, but its function returns {}", Type::list(&given), Type::list(results));
        Ok(())
    }
}

/// Calls a function of the same module.
///
/// ```mlir
/// %1 = func.call @square(%0) : (f32) -> f32
/// ```
#[op("func.call")]
#[syntax("$callee `(` $operands `)` attr-dict `:` functional-type($operands, $results)")]
pub struct Call {
    pub callee: Symbol,
    pub operands: Vec<Value>,
    #[result]
    pub results: Vec<Type>,
    pub arg_attrs: Option<Vec<Attr>>,
    pub res_attrs: Option<Vec<Attr>>,
    #[attr(unit)]
    pub no_inline: bool,
}

impl Call {
    /// A call with no other attributes.
    pub fn new(callee: Symbol, operands: Vec<Value>, results: Vec<Type>) -> Self {
        Self { callee, operands, results, arg_attrs: None, res_attrs: None, no_inline: false }
    }
}

impl Verify for Call {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(self.callee.path().len() == 1, "cannot call `{}`, which is in another module", self.callee);
        Ok(())
    }
}

impl tegula_ir::Call for Call {
    fn callee(&self) -> Symbol {
        self.callee.clone()
    }

    fn arguments(&self) -> &[Value] {
        &self.operands
    }
}

impl Eval for Call {
    fn eval(&self, env: &mut Env) -> Evaluated {
        env.call(&self.callee, &env.data(&self.operands)).map(Flow::Next)
    }
}
