//! The passes that find loops whose iterations can run at the same time.

use tegula_dialects::arith::AtomicKind;
use tegula_ir::{Diagnostic, Ir, PassContext, Result, Type, pass};

use super::{each_nest, innermost, serial_loops};
use crate::dependence::{Dependence, carried_by};
use crate::steps::modes::mark;
use crate::tree::{Mode, Node, Path, Program, Storage};

/// Turns each `affine.for` that carries no dependence into an `affine.parallel`.
#[pass("affine-parallelize")]
pub fn affine_parallelize(
    ir: &mut Ir,
    context: &PassContext,
    /// The most parallel loops to have inside one another.
    max_nested: Option<usize>,
    /// Also converts a loop whose `iter_args` are reductions that may be reordered.
    parallel_reductions: bool,
    /// Says why each loop stays sequential.
    remarks: bool,
) -> Result {
    each_nest(ir, context, remarks, |program, remarks| {
        for path in serial_loops(program) {
            let nested =
                program.loops_around(&path).iter().filter(|(_, outer)| outer.mode == Mode::Independent).count();
            if max_nested.is_some_and(|most| nested >= most) {
                continue;
            }
            if parallel_reductions && carries_only_values(program, &path) {
                program.loop_at_mut(&path).mode = Mode::Independent;
            } else {
                let outcome = mark(program, &path, Mode::Independent);
                remarks.accept(program, &path, "this loop stays sequential", outcome);
            }
        }
    })
}

/// Whether the loop at `path` carries something, and all of it is reductions that `affine.parallel` can express.
fn carries_only_values(program: &Program, path: &Path) -> bool {
    let is_value = |found: &Dependence| {
        let (Some(buffer), Node::Statement(statement)) = (found.buffer, program.node(&found.source.path)) else {
            return false;
        };
        let buffer = program.buffer(buffer);
        let is_known = statement.reduction().is_some_and(|reduction| is_valid_upstream(reduction.kind, buffer.element));
        found.is_reduction && found.source.path == found.sink.path && buffer.storage == Storage::Temporary && is_known
    };
    let carried = carried_by(program, path);
    !carried.is_empty() && carried.iter().all(is_value)
}

/// Whether upstream's verifier takes such a reduction in an `affine.parallel`.
fn is_valid_upstream(kind: AtomicKind, element: Type) -> bool {
    use AtomicKind::{AddF, AddI, AndI, MaximumF, MinimumF, MulF, MulI, OrI};
    match kind {
        AddF | MulF | MaximumF | MinimumF => element.is_float(),
        AddI | MulI | AndI | OrI => element.is_int(),
        _ => false,
    }
}

/// Marks the innermost loop of each nest that can run in the lanes of a vector, for the `cpu` pipeline to vectorise.
#[pass("affine-vectorize")]
pub fn affine_vectorize(
    ir: &mut Ir,
    context: &PassContext,
    /// How many lanes a vector has. The last one of a loop is masked.
    #[default(8)]
    lanes: u32,
    /// Says why each loop is not marked.
    remarks: bool,
) -> Result {
    if lanes == 0 {
        return Err(Diagnostic::new("`lanes` must be at least 1"));
    }
    each_nest(ir, context, remarks, |program, remarks| {
        let (mut candidates, mut tried) = (innermost(program), Vec::new());
        while let Some(path) = candidates.pop() {
            let outcome = mark(program, &path, Mode::Vector(lanes));
            if remarks.accept(program, &path, "this loop is not vectorised", outcome).is_none() {
                // An outer loop is tried after all the innermost ones, which it must not take lanes from.
                let outer = program.loops_around(&path).pop().map(|(outer, _)| outer);
                if let Some(outer) = outer.filter(|outer| !tried.contains(outer)) {
                    tried.push(outer.clone());
                    candidates.insert(0, outer);
                }
            }
        }
    })
}
