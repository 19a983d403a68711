//! Structured control flow: loops and branches whose bodies are regions, and which give their values by yielding.

mod build;
pub(crate) mod channels;
mod conditional;
mod for_loop;
mod forall;
pub(crate) mod grid;
mod parallel;
pub(crate) mod sharing;
mod simplify;
mod switch;
mod while_loop;

use tegula_ir::{Dialect, Ir, Op, OpDef, Parser, Printer, Region, RegionStyle, Result, Type, Unresolved};
use tegula_ir::{Value, Verify, bail, ensure, op, ops};

pub use self::build::Build;
pub use self::conditional::{ExecuteRegion, If};
pub use self::for_loop::For;
pub use self::forall::{Forall, InParallel};
pub use self::parallel::{Parallel, Reduce, ReduceReturn};
pub use self::switch::IndexSwitch;
pub use self::while_loop::{Condition, While};

/// The `scf` dialect.
pub static DIALECT: Dialect = Dialect::new(
    "scf",
    ops![
        For,
        If,
        While,
        Condition,
        ExecuteRegion,
        IndexSwitch,
        Parallel,
        Reduce,
        ReduceReturn,
        Forall,
        InParallel,
        Yield
    ],
);

/// Ends a region, and gives its values to the op that holds it.
///
/// ```mlir
/// scf.yield %sum : f32
/// ```
#[op("scf.yield", Terminator, Pure)]
#[syntax("attr-dict ($operands^ `:` type($operands))?")]
#[derive(Default)]
pub struct Yield {
    pub operands: Vec<Value>,
}

impl Verify for Yield {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let holders = [For::INFO, If::INFO, While::INFO, ExecuteRegion::INFO, IndexSwitch::INFO];
        let is_held = ir.parent_op(op).is_some_and(|parent| holders.contains(&ir.info(parent)));
        ensure!(
            is_held,
            "must end a region of `scf.for`, `scf.if`, `scf.while`, `scf.index_switch` or `scf.execute_region`"
        );
        Ok(())
    }
}

/// Checks that a region takes `arguments` and ends in a `T`, and gives that. `what` names the region in errors.
pub(crate) fn check_region<T: OpDef>(ir: &Ir, region: Region, what: &str, arguments: &[Type]) -> Result<T> {
    let Some(&entry) = ir.blocks(region).first() else { bail!("needs a block in its {what}") };
    let taken = ir.types(ir.arguments(entry));
    ensure!(taken == arguments, "gives {} to its {what}, which takes {}", Type::list(arguments), Type::list(&taken));
    let Some(terminator) = ir.get(ir.terminator(entry)) else { bail!("must end its {what} with `{}`", T::INFO.name()) };
    Ok(terminator)
}

pub(crate) fn check_yielded(ir: &Ir, what: &str, yielded: &[Value], wanted: &[Type]) -> Result {
    let given = ir.types(yielded);
    ensure!(given == wanted, "needs {} from its {what}, which gives {}", Type::list(wanted), Type::list(&given));
    Ok(())
}

/// Reads `(%argument = %init, ...)`, and gives the arguments and the inits.
fn parse_assignments(parser: &mut Parser) -> Result<(Vec<Unresolved>, Vec<Unresolved>)> {
    let pairs = parser.delimited("(", ")", |parser| {
        let argument = parser.argument()?;
        parser.expect("=")?;
        Ok((argument, parser.operand()?))
    })?;
    Ok(pairs.into_iter().unzip())
}

fn print_assignments(printer: &mut Printer, arguments: &[Value], inits: &[Value]) {
    let pairs = arguments.iter().zip(inits);
    printer.text("(").list(pairs, |printer, (&argument, &init)| _ = printer.value(argument).text(" = ").value(init));
    printer.text(")");
}

fn print_region(printer: &mut Printer, region: Region, empty_terminator: bool) {
    printer.text(" ").region(region, RegionStyle { entry_arguments: false, empty_terminator });
}
