//! The jump with many targets.

use std::ops::Range;

use tegula_ir::constraint::Constraint;
use tegula_ir::{Attr, Block, Branch, Env, Eval, Evaluated, Ir, Op, Parser, Printer, Result, Syntax, Type};
use tegula_ir::{TypeKind, Value, Verify, ensure, op, sign_extend, truncate};

use super::{Br, parse_target, print_target};

const INTEGER: Constraint = Constraint::new("an integer", |ty| matches!(ty.kind(), TypeKind::Integer { .. }));
const CASE_SIZES: &str = "case_operand_segments";

/// Jumps to the first case that equals the flag, or else to the default.
///
/// ```mlir
/// cf.switch %flag : i32, [
///   default: ^other(%a : f32),
///   42: ^answer
/// ]
/// ```
#[op("cf.switch", Terminator, NoEffects)]
pub struct Switch {
    #[ty(INTEGER)]
    pub flag: Value,
    pub default_target: Block,
    pub default_arguments: Vec<Value>,
    pub case_targets: Vec<Block>,
    /// Those of every case, in order.
    pub case_arguments: Vec<Value>,
    /// A `dense` vector, unless there are no cases.
    pub case_values: Option<Attr>,
    /// How many arguments each case has.
    #[attr("case_operand_segments")]
    pub case_sizes: Vec<i32>,
}

impl Switch {
    /// The switch over `cases`, each of which has the bits of its value.
    pub fn new(ir: &Ir, flag: Value, default: Br, cases: &[(u64, Br)]) -> Self {
        let (values, jumps): (Vec<u64>, Vec<&Br>) = cases.iter().map(|(value, jump)| (*value, jump)).unzip();
        let dense = || Attr::dense(Type::vector(&[values.len() as i64], ir.ty(flag)), &values);
        Self {
            flag,
            default_target: default.target,
            default_arguments: default.arguments,
            case_targets: jumps.iter().map(|jump| jump.target).collect(),
            case_arguments: jumps.iter().flat_map(|jump| &jump.arguments).copied().collect(),
            case_values: (!cases.is_empty()).then(dense),
            case_sizes: jumps.iter().map(|jump| jump.arguments.len() as i32).collect(),
        }
    }

    /// The jump that is taken if no case is.
    pub fn default(&self) -> Br {
        Br { target: self.default_target, arguments: self.default_arguments.clone() }
    }

    /// The bits of each case's value, and its jump.
    pub fn cases(&self) -> Vec<(u64, Br)> {
        let Some(Attr::Dense(_, values)) = &self.case_values else { return Vec::new() };
        let mut arguments = self.case_arguments.iter().copied();
        let jumps = self.case_targets.iter().zip(&self.case_sizes);
        let jumps =
            jumps.map(|(&target, &size)| Br { target, arguments: arguments.by_ref().take(size as usize).collect() });
        values.iter().copied().cycle().zip(jumps).collect()
    }

    pub(super) fn taken(&self, flag: u64) -> Br {
        self.cases().into_iter().find(|case| case.0 == flag).map_or_else(|| self.default(), |case| case.1)
    }
}

impl Syntax for Switch {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (flag, ty) = (parser.operand()?, parser.colon_type()?);
        ensure!(INTEGER.accepts(ty), "the flag must be an integer, but has type {ty}");
        let flag = parser.resolve(flag, ty)?;
        [",", "[", "default", ":"].into_iter().try_for_each(|token| parser.expect(token))?;
        let (default, mut cases) = (parse_target(parser)?, Vec::new());
        while parser.eat(",") {
            let value = truncate(parser.integer::<i128>()? as u64, ty.width().unwrap_or(64));
            parser.expect(":")?;
            cases.push((value, parse_target(parser)?));
        }
        parser.expect("]")?;
        parser.attr_dict()?;
        Ok(Self::new(parser.ir(), flag, default, &cases))
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        // An `i1` is written as 0 or 1.
        let width = printer.ir().ty(self.flag).width().unwrap_or(64).max(2);
        printer.text(" ").value(self.flag).text(" : ").type_of(self.flag).text(", [").newline().text("  default:");
        print_target(printer, self.default_target, &self.default_arguments);
        for (value, Br { target, arguments }) in self.cases() {
            printer.text(",").newline().text(&format!("  {}:", sign_extend(value, width)));
            print_target(printer, target, &arguments);
        }
        printer.newline().text("]").attr_dict(op, &["case_values", CASE_SIZES]);
    }
}

impl Verify for Switch {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (ty, count) = (ir.ty(self.flag), self.case_targets.len());
        let fits = |values: &Attr| matches!(values, Attr::Dense(own, _) if own.element() == ty && own.element_count() == Some(count));
        ensure!(self.case_values.as_ref().map_or(count == 0, fits), "needs {count} case values of type {ty}");
        let total = self.case_sizes.iter().map(|&size| usize::try_from(size).ok()).sum::<Option<usize>>();
        let is_shared_out = self.case_sizes.len() == count && total == Some(self.case_arguments.len());
        ensure!(is_shared_out, "needs `{CASE_SIZES}` to share out its operands among {count} cases");
        Ok(())
    }
}

impl Branch for Switch {
    fn passed(&self, successor: usize) -> Range<usize> {
        let first_case = 1 + self.default_arguments.len();
        // The sizes may not have been verified yet.
        let start = |case: usize| {
            let skipped: usize = self.case_sizes.iter().take(case).map(|&size| size.max(0) as usize).sum();
            first_case + skipped.min(self.case_arguments.len())
        };
        successor.checked_sub(1).map_or(1..first_case, |case| start(case)..start(case + 1))
    }

    fn sizes_attribute(&self) -> Option<&'static str> {
        Some(CASE_SIZES)
    }
}

impl tegula_ir::Choice for Switch {
    fn selector(&self) -> Value {
        self.flag
    }

    fn chosen(&self, ir: &Ir, selector: i64) -> usize {
        let flag = tegula_ir::truncate(selector as u64, ir.ty(self.flag).width().unwrap_or(64));
        self.cases().iter().position(|case| case.0 == flag).map_or(0, |case| case + 1)
    }
}

impl Eval for Switch {
    fn eval(&self, env: &mut Env) -> Evaluated {
        self.taken(env.scalar(self.flag).defined("a switch's flag")?).eval(env)
    }
}
