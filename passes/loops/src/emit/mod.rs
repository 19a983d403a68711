//! From a [`Program`] back to IR, in place of the ops that it was lifted from.
//!
//! Statements share the loads and arithmetic that they have in common, and temporaries become SSA values again:
//!
//! ```text
//! S0: t0[] = 0.0                       %sum = affine.for %i = 0 to 8 iter_args(%t0 = %zero) -> (f32) {
//! for i in 0..8                          %x = affine.load %a[%i]
//!   S1: t0[] = t0[] + a[i]               %next = arith.addf %t0, %x
//!   S2: b[i] = a[i]                      affine.store %x, %b[%i]
//!                                        affine.yield %next
//!                                      }
//! ```

mod bounds;
mod carried;
mod indices;
mod nodes;
mod parallel;
mod statement;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tegula_dialects::arith::Constant;
use tegula_dialects::memref::Dim;
use tegula_ir::{Attr, Builder, Folded, Ir, Name, Op, Point, Value};
use tegula_sets::{Atom, Var};

pub(crate) use self::bounds::is_binding;
use self::carried::Carried;
use self::statement::Computation;
use crate::lift::{Function, Stretch};
use crate::marks;
use crate::tree::{Access, BufferId, Program, Variable};

/// Replaces the ops of `stretch` with those of `program`.
pub(crate) fn emit(ir: &mut Ir, function: &Function, stretch: &Stretch, mut program: Program) {
    let old: Vec<Op> = stretch.ops.iter().copied().filter(|op| !stretch.fixed.contains(op)).collect();
    let start = *old.first().expect("a program comes from at least one op that is not fixed");
    stretch.fixed.iter().for_each(|&op| ir.move_op(op, Point::Before(start)));
    let is_symbol = |variable: &Variable| match variable {
        Variable::Loop => false,
        Variable::Symbol(value) => function.scope.is_symbol(ir, *value),
        Variable::Size(..) => true,
    };
    let mut symbols: Vec<bool> = program.variables.iter().map(is_symbol).collect();
    bounds::make_affine(&mut program, &symbols);
    symbols.resize(program.variables.len(), false);

    let mut emitter = Emitter::new(&program, symbols, start, stretch.end, function);
    for &op in stretch.fixed.iter().rev() {
        emitter.constants.extend(ir.get::<Constant>(op).map(|constant| (constant.value, ir.result(op))));
    }
    emitter.body(&mut Builder::before(ir, stretch.end), &program.locals, &program.body);
    old.into_iter().rev().for_each(|op| ir.erase(op));
    for &op in stretch.fixed.iter().rev() {
        // The size of a local buffer must not keep its old allocation alive.
        if let Some([size]) = ir.is::<Dim>(op).then(|| ir.fold(op)).flatten().as_deref() {
            let size = match size {
                Folded::Value(value) => *value,
                Folded::Constant(value) => Builder::before(ir, op).value(Constant { value: value.clone() }),
            };
            ir.replace_uses(ir.result(op), size);
        }
        if ir.is_dead(op) {
            ir.erase(op);
        }
    }
}

/// The writing of one program. Each file of this module adds the methods for its part.
struct Emitter<'a> {
    program: &'a Program,
    carried: Carried,
    /// Whether each variable may be a symbol of a map, and not just a dimension.
    symbols: Vec<bool>,
    /// What is the same throughout goes before this op.
    start: Op,
    /// The op after the program.
    end: Op,
    function: &'a Function,
    constants: FxHashMap<Attr, Value>,
    /// The sizes, and the `min`s and `max`s of symbols, that are worked out before the start.
    fixed: FxHashMap<Atom, Value>,
    counters: FxHashMap<Var, Value>,
    /// The memref of each local buffer, and what each temporary holds now.
    contents: FxHashMap<BufferId, Value>,
    /// What has been worked out in the blocks around this point, outermost first.
    computed: IndexMap<Computation, Value, FxBuildHasher>,
    /// What has been read in this block, and not overwritten since.
    loaded: Vec<(Access, Value)>,
    /// How many loops are around this point, and how many statements and allocations come before it.
    depth: usize,
    statements: usize,
    allocations: usize,
}

impl<'a> Emitter<'a> {
    fn new(program: &'a Program, symbols: Vec<bool>, start: Op, end: Op, function: &'a Function) -> Self {
        let (constants, fixed, counters, contents, computed, loaded, depth, statements, allocations) =
            Default::default();
        let carried = Carried::new(program);
        Self {
            program,
            carried,
            symbols,
            start,
            end,
            function,
            constants,
            fixed,
            counters,
            contents,
            computed,
            loaded,
            depth,
            statements,
            allocations,
        }
    }

    fn constant(&mut self, b: &mut Builder, value: Attr) -> Value {
        let build = |value: &Attr| b.at(Point::Before(self.start)).value(Constant { value: value.clone() });
        *self.constants.entry(value).or_insert_with_key(build)
    }

    /// Marks the op with a name, unless it would get that one anyway.
    fn name(&self, ir: &mut Ir, op: Op, name: Name, default: Name) {
        if self.function.writes_names && name != default {
            ir.set_attr(op, marks::NAME, Attr::string(&name));
        }
    }
}
