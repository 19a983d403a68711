//! `--print-dependences`: each function's loops, and what must keep its order in them.

use std::fmt::Write;

use tegula_ir::{Diagnostic, Ir, Result, pass};
use tegula_passes::loops::dependence::{self, Dot};
use tegula_passes::loops::lift_in;
use tegula_passes::loops::tree::{Node, Program};

use crate::{console, entry};

/// The most statements in one program. Every two of them are compared.
const MOST_STATEMENTS: usize = 1000;

/// Prints each function's loops, and the dependences between their statements, to standard error.
#[pass("print-dependences", module)]
pub(crate) fn print_dependences(
    ir: &mut Ir,
    /// Whether to print Graphviz graphs.
    dot: bool,
) -> Result {
    for (name, function) in entry::functions(ir) {
        for program in lift_in(ir, function) {
            let count = program.body.iter().flat_map(Node::statements).count();
            if count > MOST_STATEMENTS {
                let message = format!("`@{name}` has {count} statements, which is over the limit of {MOST_STATEMENTS}");
                return Err(Diagnostic::new(message).at(function.location(function.root())));
            }
            let text = if dot { Dot::new(&dependence::graph(&program)).to_string() } else { listing(&program) };
            console::remark(format_args!("// @{name}\n{text}"));
        }
    }
    Ok(())
}

fn listing(program: &Program) -> String {
    let mut text = program.to_string();
    for found in dependence::graph(program).edge_weights() {
        writeln!(text, "{found}").expect("a string takes any text");
    }
    text
}
