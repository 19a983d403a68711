//! GPU instructions that upstream has no op for, reached through the names of LLVM's intrinsics.

use tegula_ir::{Attr, Env, Eval, Evaluated, Ir, Op, Parser, Printer, Result, Syntax, Type, Value, Verify, ensure, op};

const EXP2: &str = "llvm.nvvm.ex2.approx.f32";

/// Calls an intrinsic. Just one is known, `ex2.approx`: the interpreter rounds it correctly, and a GPU may be off by
/// 2 ULP.
///
/// ```mlir
/// %1 = llvm.call_intrinsic "llvm.nvvm.ex2.approx.f32"(%0) : (f32) -> f32
/// ```
#[op("llvm.call_intrinsic", Pure)]
pub struct CallIntrinsic {
    #[attr("intrin")]
    name: String,
    arguments: Vec<Value>,
    #[result]
    result: Type,
    // Upstream's generic form spells these out even when they are empty.
    bundles: Vec<Value>,
    op_bundle_sizes: Attr,
    #[attr("fastmathFlags")]
    fastmath: Option<Attr>,
}

impl CallIntrinsic {
    fn new(name: String, arguments: Vec<Value>, result: Type) -> Self {
        let op_bundle_sizes = Attr::int_array(Type::I32, []);
        Self { name, arguments, result, bundles: Vec::new(), op_bundle_sizes, fastmath: None }
    }

    /// 2 to the power of an `f32`, by the GPU's own instruction.
    pub fn approximate_exp2(operand: Value) -> Self {
        Self::new(EXP2.into(), vec![operand], Type::F32)
    }
}

impl Syntax for CallIntrinsic {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let name = parser.string()?;
        let arguments = parser.delimited("(", ")", Parser::operand)?;
        parser.attr_dict()?;
        let Some((inputs, &[result])) = parser.colon_type()?.signature() else {
            return Err(parser.error("expected the type of a function with one result"));
        };
        Ok(Self::new(name, parser.resolve_all(&arguments, inputs)?, result))
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let signature = Type::function(printer.ir().types(&self.arguments), vec![self.result]);
        printer.text(" ").attr(&Attr::string(&self.name)).text("(").values(&self.arguments).text(")");
        printer.attr_dict(op, &["intrin", "op_bundle_sizes"]).text(" : ").ty(signature);
    }
}

impl Verify for CallIntrinsic {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(self.name == EXP2, "calls `{}`, but only `{EXP2}` is supported", self.name);
        ensure!(ir.types(&self.arguments) == [Type::F32] && self.result == Type::F32, "must take and give one f32");
        let has_no_bundles = self.bundles.is_empty() && self.op_bundle_sizes == Attr::int_array(Type::I32, []);
        ensure!(has_no_bundles, "has operand bundles, which are not supported");
        Ok(())
    }
}

impl Eval for CallIntrinsic {
    fn eval(&self, env: &mut Env) -> Evaluated {
        env.floats([self.arguments[0]], |[x]| libm::exp2(x))
    }
}
