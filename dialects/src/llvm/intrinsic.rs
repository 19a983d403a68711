//! GPU instructions that upstream has no op for, reached through the names of LLVM's intrinsics.

use tegula_ir::{Attr, Env, Eval, Evaluated, Ir, Op, Parser, Printer, Result, Syntax, Type, Value, Verify};
use tegula_ir::{bail, ensure, op};

/// An instruction on `f32` that a GPU computes to within about 2 ULP. The interpreter rounds it correctly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approximation {
    /// 2 to a power.
    Exp2,
    /// As `Exp2`, but a subnormal result is zero, which saves three of four machine instructions.
    FlushedExp2,
    /// A quotient.
    Divide,
    /// A quotient that, like its operands, is known to be a normal number below 2^126. That saves scaling them.
    BoundedDivide,
    /// A square root.
    Sqrt,
    /// The reciprocal of a square root.
    Rsqrt,
}

/// Each intrinsic's name, and how many operands it takes.
const INTRINSICS: [(Approximation, &str, usize); 6] = [
    (Approximation::Exp2, "llvm.nvvm.ex2.approx.f32", 1),
    (Approximation::FlushedExp2, "llvm.nvvm.ex2.approx.ftz.f32", 1),
    (Approximation::Divide, "llvm.nvvm.div.full", 2),
    (Approximation::BoundedDivide, "llvm.nvvm.div.approx.ftz.f", 2),
    (Approximation::Sqrt, "llvm.nvvm.sqrt.approx.f", 1),
    (Approximation::Rsqrt, "llvm.nvvm.rsqrt.approx.f", 1),
];

/// Calls an intrinsic. The known ones are a GPU's approximate `ex2`, `div`, `sqrt` and `rsqrt`.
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

    /// The GPU's own instruction for `function`.
    pub fn approximate(function: Approximation, operands: &[Value]) -> Self {
        Self::new(INTRINSICS[function as usize].1.into(), operands.to_vec(), Type::F32)
    }

    fn intrinsic(&self) -> Result<(Approximation, usize)> {
        let Some(&(function, _, arity)) = INTRINSICS.iter().find(|(_, name, _)| *name == self.name) else {
            bail!("calls `{}`, which is not supported", self.name)
        };
        Ok((function, arity))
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
        let (_, arity) = self.intrinsic()?;
        let is_single = ir.types(&self.arguments) == vec![Type::F32; arity] && self.result == Type::F32;
        ensure!(is_single, "must take {arity} f32 and give one");
        let has_no_bundles = self.bundles.is_empty() && self.op_bundle_sizes == Attr::int_array(Type::I32, []);
        ensure!(has_no_bundles, "has operand bundles, which are not supported");
        Ok(())
    }
}

impl Eval for CallIntrinsic {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (function, arity) = self.intrinsic()?;
        env.floats([self.arguments[0], self.arguments[arity - 1]], |[x, y]| match function {
            Approximation::FlushedExp2 if x < f64::from(f32::MIN_EXP - 1) => 0.0,
            Approximation::Exp2 | Approximation::FlushedExp2 => libm::exp2(x),
            Approximation::Divide | Approximation::BoundedDivide => x / y,
            Approximation::Sqrt => x.sqrt(),
            Approximation::Rsqrt => x.sqrt().recip(),
        })
    }
}
