//! From IR to [`Program`]s.
//!
//! Any function can be lifted. Affine loops and branches become nodes, each store becomes a statement together with the
//! loads and arithmetic that feed it, and every other op with an effect becomes an opaque statement. The affine nests
//! inside an opaque op, such as an `scf.while`, are programs of their own.
//!
//! ```text
//! /// Runs the nests backwards, legal or not.
//! #[pass("my-pass")]
//! fn my_pass(ir: &mut Ir, context: &PassContext) -> Result {
//!     tegula_loops::rewrite(ir, context, |program| Ok(program.body.reverse()))
//! }
//! ```

mod aliasing;
mod buffers;
mod formula;
mod indices;
mod names;
mod nodes;
mod opaque;
#[cfg(test)]
mod random;
mod stretch;
mod terms;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use tegula_dialects::affine;
use tegula_ir::limits::recurse;
use tegula_ir::{Block, Ir, Op, PassContext, Result, Traits, Value};
use tegula_sets::{Index, Var};

pub(crate) use self::aliasing::{Aliasing, CallSites};
use self::buffers::View;
pub use self::formula::is_formula;
pub(crate) use self::stretch::{Scope, Stretch, is_harmless};
use self::stretch::{blocks_of, is_structure, symbolic_values};
use self::terms::Source;
use crate::emit::emit;
use crate::marks;
use crate::tree::{Action, BufferId, Node, Program, Variable};

/// The programs of the function that a pass runs on. There is usually one.
pub fn lift(ir: &Ir, context: &PassContext) -> Vec<Program> {
    Function::in_pass(ir, context).lift(ir)
}

/// The programs of one of the functions of `module`.
pub fn lift_in(module: &Ir, function: &Ir) -> Vec<Program> {
    Function::in_module(module, function).lift(function)
}

/// One affine loop as a program, unless it would be opaque. The indices of the loops around it are symbols, and all
/// that the program refers to is defined before the loop. If its results are used, the body has more nodes than it.
pub fn lift_op(ir: &Ir, context: &PassContext, op: Op) -> Option<Program> {
    let (function, stretch) = (Function::in_pass(ir, context), Stretch::of_one(ir, op)?);
    let mut lifter = Lifter::new(ir, &function, &stretch);
    lifter.height(op).map(|_| lifter.finish())
}

/// Lets `change` edit each program of the function that a pass runs on, in the order of [`lift`], and writes back
/// those that it changed. Names are written only where the IR had some.
pub fn rewrite(ir: &mut Ir, context: &PassContext, mut change: impl FnMut(&mut Program) -> Result) -> Result {
    Function::in_pass(ir, context).rewrite(ir, &mut change)
}

/// Like [`rewrite`], but the IR keeps the names of loops, statements and buffers, for a later schedule to use.
pub fn reschedule(ir: &mut Ir, context: &PassContext, mut change: impl FnMut(&mut Program) -> Result) -> Result {
    Function { writes_names: true, is_scheduled: true, ..Function::in_pass(ir, context) }.rewrite(ir, &mut change)
}

/// What the programs of one function have in common.
pub(crate) struct Function {
    pub aliasing: Aliasing,
    pub scope: Scope,
    pub writes_names: bool,
    pub writes_unchanged: bool,
    /// Whether a schedule has left any mark on it.
    pub is_scheduled: bool,
}

impl Function {
    fn new(ir: &Ir, aliasing: Aliasing) -> Self {
        let writes_names = ir.walk(ir.root()).any(|op| ir.attr(op, marks::NAME).is_some());
        let is_scheduled = writes_names || ir.walk(ir.root()).any(|op| ir.attr(op, marks::MODE).is_some());
        Self { aliasing, scope: Scope::new(ir), writes_names, writes_unchanged: false, is_scheduled }
    }

    pub(crate) fn in_pass(ir: &Ir, context: &PassContext) -> Self {
        Self::new(ir, context.survey().map_or_else(Aliasing::anything, |sites: &CallSites| sites.aliasing(ir)))
    }

    pub(crate) fn in_module(module: &Ir, function: &Ir) -> Self {
        Self::new(function, module.analysis::<CallSites>().aliasing(function))
    }

    fn lift(&self, ir: &Ir) -> Vec<Program> {
        let mut programs = Vec::new();
        self.lift_inside(ir, ir.root(), &mut programs);
        programs
    }

    fn lift_inside(&self, ir: &Ir, holder: Op, programs: &mut Vec<Program>) {
        for block in blocks_to_lift(ir, holder) {
            let (symbolic, mut next) = (symbolic_values(ir, block), ir.first_op(block));
            while let Some(first) = next {
                let stretch = Stretch::new(ir, block, first, &symbolic);
                let program = self.program(ir, &stretch);
                for inner in unlifted(ir, &stretch, program.as_ref()) {
                    recurse(|| self.lift_inside(ir, inner, programs));
                }
                programs.extend(program);
                next = resume(ir, &stretch);
            }
        }
    }

    pub(crate) fn rewrite(&self, ir: &mut Ir, change: &mut dyn FnMut(&mut Program) -> Result) -> Result {
        self.rewrite_inside(ir, ir.root(), &mut |_, program| change(program))
    }

    /// Rewrites the programs in `holder`. `change` also gets the IR as it is by then, which has the program's symbols.
    pub(crate) fn rewrite_inside(
        &self,
        ir: &mut Ir,
        holder: Op,
        change: &mut dyn FnMut(&Ir, &mut Program) -> Result,
    ) -> Result {
        for block in blocks_to_lift(ir, holder) {
            let (symbolic, mut next) = (symbolic_values(ir, block), ir.first_op(block));
            while let Some(first) = next {
                let mut stretch = Stretch::new(ir, block, first, &symbolic);
                let mut program = self.program(ir, &stretch);
                let holders = unlifted(ir, &stretch, program.as_ref());
                holders.iter().try_for_each(|&inner| recurse(|| self.rewrite_inside(ir, inner, change)))?;
                if program.is_some() && !holders.is_empty() {
                    // Its opaque ops may now use other values.
                    stretch = Stretch::new(ir, block, first, &symbolic);
                    program = self.program(ir, &stretch);
                }
                next = resume(ir, &stretch);
                let Some(before) = program else { continue };
                let mut after = before.clone();
                change(ir, &mut after)?;
                if self.writes_unchanged || after != before {
                    emit(ir, self, &stretch, after);
                }
            }
        }
        Ok(())
    }

    /// The stretch as a program, unless there is nothing affine in it.
    fn program(&self, ir: &Ir, stretch: &Stretch) -> Option<Program> {
        let is_affine = |&op: &Op| is_structure(ir, op) || ir.is::<affine::Load>(op) || ir.is::<affine::Store>(op);
        stretch.ops.iter().any(is_affine).then(|| Lifter::new(ir, self, stretch).finish())
    }
}

fn blocks_to_lift(ir: &Ir, holder: Op) -> Vec<Block> {
    let is_ordinary = !ir.has(holder, Traits::GraphRegions) && !ir.has(holder, Traits::Qualifier);
    blocks_of(ir, holder).filter(|_| is_ordinary).collect()
}

/// The first op of the next stretch.
fn resume(ir: &Ir, stretch: &Stretch) -> Option<Op> {
    if stretch.ops.is_empty() { ir.next_op(stretch.end) } else { Some(stretch.end) }
}

/// The ops whose regions the stretch's program does not describe. An empty stretch answers for the op that ends it.
fn unlifted(ir: &Ir, stretch: &Stretch, program: Option<&Program>) -> Vec<Op> {
    let mut ops = match program {
        Some(program) => {
            let statements = program.body.iter().flat_map(Node::statements);
            let opaque = statements.filter_map(|statement| match statement.action {
                Action::Opaque { op, .. } if op != stretch.end => Some(op),
                _ => None,
            });
            opaque.collect()
        }
        None if stretch.ops.is_empty() => vec![stretch.end],
        None => stretch.ops.clone(),
    };
    ops.retain(|&op| !ir.regions(op).is_empty());
    ops
}

/// The making of one program. Each file of this module adds the methods for its part.
struct Lifter<'a> {
    ir: &'a Ir,
    function: &'a Function,
    stretch: &'a Stretch,
    program: Program,
    symbols: FxHashMap<Variable, Var>,
    indices: FxHashMap<Value, Option<Index>>,
    /// The variables that are never negative.
    naturals: rustc_hash::FxHashSet<Var>,
    views: FxHashMap<Value, Option<View>>,
    buffers: FxHashMap<Value, BufferId>,
    /// Whether each allocation can be a local buffer.
    private: FxHashMap<Op, bool>,
    /// How deep the nest of each affine loop or branch is, unless it has to be opaque.
    heights: FxHashMap<Op, Option<usize>>,
    sources: FxHashMap<Value, Source>,
}

impl<'a> Lifter<'a> {
    fn new(ir: &'a Ir, function: &'a Function, stretch: &'a Stretch) -> Self {
        let (program, symbols, indices, naturals, views, buffers, private, heights, sources) = Default::default();
        Self { ir, function, stretch, program, symbols, indices, naturals, views, buffers, private, heights, sources }
    }

    fn finish(mut self) -> Program {
        let body = self.whole_stretch();
        (self.program.body, self.program.locals) = (body.nodes, body.locals);
        names::complete(&mut self.program);
        self.program
    }
}
