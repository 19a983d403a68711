//! Loops that run on all the cores.
//!
//! The body of such a loop becomes a function of a range of iterations, which the runtime calls on its pool of threads.
//! What the body uses from outside goes through a record on the caller's stack:
//!
//! ```text
//! affine.parallel (%i) = (0) to (%n) {          llvm.store %x, %record
//!   ... %i, %x ...                        =>    call @tegula_share_loop(@f.cores, %record, %n)
//! } {schedule.mode = "cores"}
//!                                               func.func @f.cores(%record, %begin, %end) {
//!                                                 %x = llvm.load %record
//!                                                 affine.for %i = %begin to %end { ... %i, %x ... }
//!                                               }
//! ```
//!
//! The module gets a definition of `@tegula_share_loop` that runs the whole range at once, so it keeps its meaning on
//! the interpreter. The runtime's own takes its place in compiled code.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use tegula_dialects::affine::{self, Applied, Span};
use tegula_dialects::arith::Build as _;
use tegula_dialects::scf::Build as _;
use tegula_dialects::{func, llvm, memref, tile};
use tegula_ir::builtin::UnrealizedConversionCast;
use tegula_ir::{AffineExpr, AffineMap, Attr, Builder, Effect, Ir, Location, Mapping, Name, Op, Point, Symbol};
use tegula_ir::{Traits, Type, Value, pass};

use super::SCRATCH;
use super::buffers::{is_addressable, start_of};
use super::marks::{Iterations, index_at, is_for_cores};
use super::serial::run_in_order;
use super::work::is_slight;

/// The function of the runtime that shares out a loop.
const SHARE_LOOP: &str = "tegula_share_loop";

/// Marks a function whose body only stands in for the runtime's function of the same name.
const IN_RUNTIME: &str = "tile.in_runtime";

/// Marks a store to a loop's record. What it stores is not used once the loop has ended.
pub(super) const CAPTURE: &str = "tile.capture";

/// The bytes that each value takes in a record.
const SLOT: i64 = 8;

/// Moves each outermost `affine.parallel` with `schedule.mode = "cores"` into a function that runs on the thread pool.
///
/// A loop stays as it is if it has results, calls, prints or asserts, or uses a memref from outside that
/// `lower-buffers` has not turned into a pointer.
#[pass("outline-cores", module)]
pub(crate) fn outline_cores(module: &mut Ir) {
    let mut names: FxHashSet<Name> = module.symbols().map(|(name, _)| name).collect();
    let existing = module.symbols().find(|(name, _)| name.as_str() == SHARE_LOOP).map(|(_, op)| op);
    if existing.is_some_and(|op| module.attr(op, IN_RUNTIME).is_none()) {
        return;
    }
    let mut last = None;
    for (name, holder) in module.symbols().filter(|&(_, op)| module.is::<func::Func>(op)).collect::<Vec<_>>() {
        let function = module.nested_mut(holder).expect("a function is isolated");
        let mut outlined = Vec::new();
        for op in function.all::<affine::Parallel>() {
            if let Some(shared) = function.contains(op).then(|| SharedLoop::new(function, op)).flatten() {
                let mut candidates = (0..).map(|number| Name::new(&format!("{name}.cores{number}")));
                let name = candidates.find(|&name| names.insert(name)).expect("some number is free");
                outlined.push(shared.outline(function, name));
            }
        }
        let mut b = Builder::after(module, holder);
        outlined.into_iter().for_each(|function| last = Some(b.insert(function)));
    }
    if let Some(last) = last.filter(|_| existing.is_none()) {
        let location = module.location(last).clone();
        Builder::after(module, last).insert(share_serially(location));
    }
}

/// The type of an outlined loop, which takes its record and a range of iterations.
fn range_function() -> Type {
    Type::function(vec![llvm::ptr(), Type::INDEX, Type::INDEX], Vec::new())
}

/// A function that only its module sees.
fn private_function(name: Name, ty: Type, location: Location, fill: impl FnOnce(&mut Builder, &[Value])) -> Ir {
    Ir::build(location, |b| {
        let body = b.region(ty.signature().expect("it is the type of a function").0, |b, parameters| {
            fill(b, parameters);
            b.build(func::Return { operands: Vec::new() });
        });
        func::Func { sym_visibility: Some(Name::new("private")), no_inline: true, ..func::Func::new(name, ty, body) }
    })
}

fn share_serially(location: Location) -> Ir {
    let ty = Type::function(vec![range_function(), llvm::ptr(), Type::INDEX], Vec::new());
    let mut function = private_function(Name::new(SHARE_LOOP), ty, location, |b, parameters| {
        let (callee, operands) = (parameters[0], vec![parameters[1], b.index(0), parameters[2]]);
        b.build(func::CallIndirect { callee, operands, results: Vec::new(), arg_attrs: None, res_attrs: None });
    });
    function.set_attr(function.root(), IN_RUNTIME, Attr::Unit);
    function
}

/// A loop that can be outlined.
struct SharedLoop {
    op: Op,
    span: Span,
}

impl SharedLoop {
    fn new(ir: &Ir, op: Op) -> Option<Self> {
        let parallel: affine::Parallel = ir.get(op).filter(|_| is_for_cores(ir, op))?;
        let [span] = parallel.spans().try_into().ok()?;
        // A worker has nowhere to print to, and no entry point to jump back to.
        let is_quiet = |inner| ir.own_effects(inner).is_some_and(|effects| !effects.contains(&Effect::Output));
        let is_silent = ir.walk(op).all(|inner| is_quiet(inner) || ir.is::<llvm::Prefetch>(inner));
        let can_pass = |&value: &Value| {
            let ty = ir.ty(value);
            is_constant(ir, value) || ty == llvm::ptr() || is_addressable(ty)
        };
        (parallel.results.is_empty() && is_silent && used_from_outside(ir, op).iter().all(can_pass))
            .then_some(Self { op, span })
    }

    /// Replaces the loop with a call of the runtime, and gives the function that it has become.
    fn outline(mut self, ir: &mut Ir, name: Name) -> Ir {
        // The function will not be told its place in the grid.
        let asks_grid = |&op: &Op| ir.is::<tile::ProgramId>(op) || ir.is::<tile::NumPrograms>(op);
        for op in ir.walk(self.op).filter(asks_grid).collect::<Vec<_>>() {
            ir.move_op(op, Point::Before(self.op));
        }
        // Each iteration of a loop around this one writes the same record.
        for outer in ir.ancestors(self.op).skip(1).filter(|&op| ir.is::<affine::Parallel>(op)).collect::<Vec<_>>() {
            run_in_order(ir, outer);
        }
        // The bounds may have used the indices that this has replaced.
        self.span = ir.get::<affine::Parallel>(self.op).expect("it is still one").spans().remove(0);
        let Iterations { lower, count, .. } = Iterations::new(&mut Builder::before(ir, self.op), &self.span);
        let mut used = used_from_outside(ir, self.op);
        used.insert(lower);
        let (constants, captured): (Vec<Value>, Vec<Value>) = used.into_iter().partition(|&x| is_constant(ir, x));
        let mut function = private_function(name, range_function(), ir.location(self.op).clone(), |b, parameters| {
            let mut mapping = Mapping::default();
            for op in constants.iter().filter_map(|&constant| ir.defining_op(constant)) {
                b.import_op(ir, op, &mut mapping);
            }
            for (slot, &value) in captured.iter().enumerate() {
                mapping.insert(value, load_slot(b, parameters[0], slot, ir.ty(value)));
            }
            let range = [1, 2].map(|end| parameters[end]);
            self.copy_range(b, ir, mapping.get(lower), range, &mut mapping);
        });
        take_own_scratch(&mut function);

        let mut b = Builder::before(ir, self.op);
        let record = write_record(&mut b, &captured);
        let share = |b: &mut Builder| {
            let body = b.value(func::Constant { value: Symbol::new(name), result: range_function() });
            b.values(func::Call::new(Symbol::new(SHARE_LOOP), vec![body, record, count], Vec::new()))
        };
        let keep = |b: &mut Builder| {
            let operands = vec![record, b.index(0), count];
            b.values(func::Call::new(Symbol::new(name), operands, Vec::new()))
        };
        match is_slight(&mut b, self.op, count) {
            Some(is_slight) => b.if_else(is_slight, &[], keep, share),
            None => share(&mut b),
        };
        ir.erase(self.op);
        function
    }

    /// Builds a serial copy of the loop, which is in `source`, for the iterations numbered `begin..end`.
    fn copy_range(&self, b: &mut Builder, source: &Ir, lower: Value, [begin, end]: [Value; 2], mapping: &mut Mapping) {
        let (step, one) = (self.span.step, b.index(1));
        // One step past the last index may overflow.
        let last = b.subi(end, one);
        let [first, last] = [begin, last].map(|number| index_at(b, lower, step, number));
        let bound = |value| Applied::new(&AffineMap::new(0, 1, vec![AffineExpr::Symbol(0)]), &[value]);
        let span = Span { lower: bound(first), upper: bound(b.addi(last, one)), step };
        let body = b.import_region(source, source.regions(self.op)[0], mapping);
        b.build(affine::For::new(span, Vec::new(), body));
    }
}

fn is_constant(ir: &Ir, value: Value) -> bool {
    ir.defining_op(value).is_some_and(|op| ir.has(op, Traits::Constant))
}

/// The values from outside `holder` that its body uses, in the order of their first use.
fn used_from_outside(ir: &Ir, holder: Op) -> IndexSet<Value> {
    let used = ir.walk(holder).flat_map(|op| ir.operands(op)).copied();
    used.filter(|&value| !ir.is_defined_inside(value, holder)).collect()
}

/// Turns scratch buffers, which would be in the memory of the launching thread, into buffers of the function's own.
fn take_own_scratch(ir: &mut Ir) {
    let entry = ir.entry(ir.regions(ir.root())[0]);
    for op in ir.all::<memref::Alloca>().into_iter().filter(|&op| ir.attr(op, SCRATCH).is_some()).collect::<Vec<_>>() {
        ir.set_attr(op, SCRATCH, None);
        ir.move_op(op, Point::Start(entry));
        let buffer = ir.result(op);
        let casts: Vec<Op> = ir.users(buffer).filter(|&user| ir.is::<UnrealizedConversionCast>(user)).collect();
        let start = start_of(&mut Builder::after(ir, op), buffer);
        for cast in casts.into_iter().filter(|&cast| ir.result_types(cast) == [llvm::ptr()]).collect::<Vec<_>>() {
            ir.replace(cast, &[start]);
        }
    }
}

/// Stores the values in a new record, and gives its address.
fn write_record(b: &mut Builder, values: &[Value]) -> Value {
    let entry = b.entry(b.regions(b.root())[0]);
    let ty = Type::memref(&[values.len().max(1) as i64], Type::I64);
    let buffer = b.at(Point::Start(entry)).value(memref::Alloca::new(ty));
    let record = start_of(b, buffer);
    for (slot, &value) in values.iter().enumerate() {
        let held = if b.ty(value) == Type::INDEX { b.cast_int(value, Type::I64) } else { value };
        let address = slot_address(b, record, slot);
        let store = b.build(llvm::Store::new(held, address, SLOT));
        b.set_attr(store, CAPTURE, Attr::Unit);
    }
    record
}

fn load_slot(b: &mut Builder, record: Value, slot: usize, ty: Type) -> Value {
    let address = slot_address(b, record, slot);
    if ty != Type::INDEX {
        return b.value(llvm::Load::new(address, ty, SLOT));
    }
    let held = b.value(llvm::Load::new(address, Type::I64, SLOT));
    b.cast_int(held, ty)
}

fn slot_address(b: &mut Builder, record: Value, slot: usize) -> Value {
    let slot = b.int(Type::I64, slot as i64);
    b.value(llvm::GetElementPtr::new(b, record, slot, Type::I64))
}
