//! Running a [`Kernel`] on a CPU's cores, in the place of its nest.

use tegula_dialects::affine::{self, Applied, Build as _, Span};
use tegula_dialects::arith::{self, Build as _};
use tegula_dialects::scf::Build as _;
use tegula_dialects::{memref, tile};
use tegula_ir::{AffineExpr, AffineMap, bail, ensure, pass};
use tegula_ir::{Attr, Builder, DYNAMIC, Diagnostic, Ir, Op, PassContext, Point, Result, Type, TypeKind, Value};
use tegula_loops::contraction::Contraction;
use tegula_loops::marks::MODE;
use tegula_loops::sets::{Index, Var};
use tegula_loops::tree::{BufferId, Mode, Node, Path, Program, Storage, Term, Variable};

use super::arithmetic::{evaluate, number};
use super::frame::held;
use super::panels::{Panels, Processor};
use super::{Inputs, Kernel, Machine, Memory};
use crate::cpu::Vectors;

/// How many runs the blocks are dealt into, if their number is not known until run time. That number is a product of
/// sizes, which an affine loop may not have as its bound.
const RUNS: i64 = 256;

/// Computes each nest that has `schedule.mode = "contraction"` with `tile.dot`, a block at a time on all the cores.
///
/// A plain product of sizes that come at run time, or with statements beside its sums, becomes vector code instead.
/// A marked nest that is no contraction stays as it is, with a warning.
#[pass("contractions-to-tile")]
pub(crate) fn contractions_to_tile(
    ir: &mut Ir,
    context: &PassContext,
    /// The width of the target's vector registers.
    #[default(256)]
    vector_bits: u32,
    /// How many vector registers the target has.
    #[default(16)]
    vector_registers: u32,
    /// How many cores to cut blocks for, where their sizes are chosen at run time.
    #[default(8)]
    cores: u32,
    /// The most rows, columns and steps of depth in a block. By default they suit the nest and the caches.
    block_sizes: Vec<u32>,
) -> Result {
    ensure!(cores > 0, "`cores` must be at least 1");
    let processor = Processor { vectors: Vectors::new(vector_bits, vector_registers)?, cores: cores.into() };
    let machine = match block_sizes[..] {
        [] => Machine::Cpu { vector_bits },
        [rows @ 1..=1024, columns @ 1..=1024, depth @ 1..=1024] => {
            Machine::Given([rows, columns, depth].map(i64::from))
        }
        _ => bail!("`block-sizes` must be three numbers from 1 to 1024"),
    };
    for op in ir.all::<affine::For>() {
        if ir.contains(op)
            && Mode::of(ir, op) == Mode::Contraction
            && let Err(reason) = rewrite(ir, context, op, machine, processor)
        {
            let warning = Diagnostic::warning(format!("this nest stays plain loops: {}", reason.message()));
            context.report(ir, warning.at(ir.location(op)));
            ir.set_attr(op, MODE, None);
        }
    }
    Ok(())
}

fn rewrite(ir: &mut Ir, context: &PassContext, op: Op, machine: Machine, processor: Processor) -> Result {
    ensure!(ir.results(op).len() == 0, "it has results");
    let program = tegula_loops::lift_op(ir, context, op).filter(|program| matches!(program.body[..], [Node::Loop(_)]));
    let Some(program) = program else { bail!("it is not one affine loop") };
    let path = Path::default().child(0, 0);
    let contraction = Contraction::find_fused(&program, &path)?;
    contraction.require_separate(&program)?;
    let memrefs = memrefs(ir, &program)?;
    let is_dynamic = contraction.axes.iter().any(|axis| axis.extent.as_constant().is_none());
    let suits_panels = is_dynamic && contraction.is_plain(&program) && !matches!(machine, Machine::Given(_));
    if contraction.is_fused() || suits_panels {
        let unseen = unseen(ir, op, &contraction, &memrefs);
        let b = &mut Builder::before(ir, op);
        let inputs = inputs(b, &program, &memrefs);
        let panels = Panels::new(b, &program, &contraction, &inputs, &unseen, processor);
        share(b, op, panels.runs(), |b, run, runs| panels.emit(b, run, runs));
    } else {
        let kernel = Kernel::new(ir, &program, &path, machine)?;
        let b = &mut Builder::before(ir, op);
        let inputs = inputs(b, &program, &memrefs);
        launch(b, &kernel, &inputs);
    }
    ir.erase(op);
    Ok(())
}

/// The allocations that only `nest` uses, and that it writes before it reads. They need never be in memory.
fn unseen(ir: &Ir, nest: Op, contraction: &Contraction, memrefs: &[(BufferId, Value)]) -> Vec<BufferId> {
    let is_unseen = |&&(id, memref): &&(BufferId, Value)| {
        let is_allocation = ir.def::<memref::Alloc>(memref).is_some() || ir.def::<memref::Alloca>(memref).is_some();
        let is_own = |user| ir.is::<memref::Dealloc>(user) || ir.ancestors(user).any(|holder| holder == nest);
        let mut accesses = contraction.statements().flat_map(|statement| {
            statement.loads().map(|load| (load, false)).chain(statement.target().map(|target| (target, true)))
        });
        let starts_written = accesses.find(|(access, _)| access.buffer == id).is_some_and(|(_, is_write)| is_write);
        is_allocation && starts_written && ir.users(memref).all(is_own)
    };
    memrefs.iter().filter(is_unseen).map(|&(id, _)| id).collect()
}

/// Emits a loop on the cores, before `nest`. `body` gets its index and its count, which is `wanted` if that can be.
fn share(b: &mut Builder, nest: Op, wanted: Value, body: impl FnOnce(&mut Builder, Value, Value)) {
    // Only at the top of a function is any value a bound for an affine loop.
    let runs = if b.parent_op(nest) == Some(b.root()) { b.cast_int(wanted, Type::INDEX) } else { b.index(RUNS) };
    let upper = Applied::new(&AffineMap::new(0, 1, vec![AffineExpr::Symbol(0)]), &[runs]);
    let span = Span { lower: Applied::new(&AffineMap::constants(&[0]), &[]), upper, step: 1 };
    let region = b.region(&[Type::INDEX], |b, arguments| {
        let [run, runs] = [arguments[0], runs].map(|index| b.cast_int(index, Type::I64));
        body(b, run, runs);
        b.build(affine::Yield { operands: Vec::new() });
    });
    let shared = b.build(affine::Parallel::new(&[span], &[], region));
    b.set_attr(shared, MODE, Attr::string("cores"));
}

/// The memref behind each buffer that the nest reads or writes.
fn memrefs(ir: &Ir, program: &Program) -> Result<Vec<(BufferId, Value)>> {
    let statements = program.body[0].statements();
    let accesses = statements.iter().flat_map(|statement| statement.loads().chain(statement.target()));
    let mut ids: Vec<BufferId> = accesses.map(|access| access.buffer).collect();
    ids.sort_unstable();
    ids.dedup();
    let is_plain = |ty: Type| matches!(ty.kind(), TypeKind::MemRef { space: None, .. }) && ty.strides().is_some();
    let memref = |id: BufferId| match program.buffer(id).storage {
        Storage::Outer(memref) if is_plain(ir.ty(memref)) => Ok((id, memref)),
        _ => bail!("`{}` is not a strided memref in ordinary memory", program.buffer(id).name),
    };
    ids.into_iter().map(memref).collect()
}

fn inputs(b: &mut Builder, program: &Program, memrefs: &[(BufferId, Value)]) -> Inputs {
    let mut inputs = Inputs::default();
    for (var, variable) in (0..).map(Var).zip(&program.variables) {
        let value = match *variable {
            Variable::Loop => continue,
            Variable::Symbol(value) => value,
            Variable::Size(source, dimension) => {
                let index = b.index(dimension as i64);
                b.value(memref::Dim { source, index })
            }
        };
        inputs.variables.insert(var, b.cast_int(value, Type::I64));
    }
    let terms = program.body[0].statements().into_iter().flat_map(|statement| &statement.terms);
    inputs.values.extend(terms.filter_map(|term| match *term {
        Term::Outer(value, _) => Some((value, value)),
        _ => None,
    }));
    inputs.buffers.extend(memrefs.iter().map(|&(id, memref)| (id, memory(b, memref))));
    inputs
}

fn memory(b: &mut Builder, source: Value) -> Memory {
    let ty = b.ty(source);
    let (strides, offset) = ty.strides().expect("it was found to have strides");
    let declared = [&[offset][..], &strides].concat();
    let held_numbers = if declared.contains(&DYNAMIC) { offset_and_strides(b, source) } else { Vec::new() };
    let numbers = declared.iter().enumerate().map(|(position, &declared)| match declared {
        DYNAMIC => b.cast_int(held_numbers[position], Type::I64),
        _ => number(b, declared),
    });
    let numbers: Vec<Value> = numbers.collect();
    let address = b.value(memref::ExtractAlignedPointerAsIndex { source });
    let address = b.cast_int(address, Type::I64);
    let pointer = b.value(tile::Cast { source: address, result: tile::ptr(held(ty.element())) });
    Memory { base: b.value(tile::Offset { pointer, offset: numbers[0] }), strides: numbers[1..].to_vec() }
}

fn offset_and_strides(b: &mut Builder, source: Value) -> Vec<Value> {
    let ty = b.ty(source);
    let each = vec![Type::INDEX; ty.rank()];
    let base = Type::memref(&[], ty.element());
    let parts = b.values(memref::ExtractStridedMetadata {
        source,
        base,
        offset: Type::INDEX,
        sizes: each.clone(),
        strides: each,
    });
    [&parts[1..2], &parts[2 + ty.rank()..]].concat()
}

/// Emits the loop over the blocks.
fn launch(b: &mut Builder, kernel: &Kernel, inputs: &Inputs) {
    let grid = kernel.grid();
    let known = grid.iter().try_fold(1_i64, |blocks, count| blocks.checked_mul(count.as_constant()?));
    let blocks = known.is_none().then(|| product(b, &grid, inputs));
    b.affine_parallel(0..known.unwrap_or(RUNS), &[], |b, index| {
        let index = b.cast_int(index, Type::I64);
        match blocks {
            None => kernel.emit(b, index, inputs),
            Some(blocks) => each_of_run(b, index, blocks, |b, block| kernel.emit(b, block, inputs)),
        }
        Vec::new()
    });
    let Point::Before(nest) = b.point() else { unreachable!("the builder is before the nest") };
    let shared = b.previous_op(nest).expect("the loop has just been built");
    b.set_attr(shared, MODE, Attr::string("cores"));
}

fn product(b: &mut Builder, counts: &[Index], inputs: &Inputs) -> Value {
    counts.iter().fold(number(b, 1), |product, count| {
        let count = evaluate(b, count, &|_, var| inputs.variables[&var]);
        b.muli(product, count)
    })
}

/// Emits a loop over the share of all the `blocks` that falls to one of the [`RUNS`].
fn each_of_run(b: &mut Builder, run: Value, blocks: Value, body: impl FnOnce(&mut Builder, Value)) {
    let (one, runs) = (number(b, 1), number(b, RUNS));
    let [begin, end] = [run, b.addi(run, one)].map(|run| {
        let scaled = b.muli(run, blocks);
        b.value(arith::DivUI::new(scaled, runs))
    });
    b.for_loop(begin, end, one, &[], |b, block, _| {
        body(b, block);
        Vec::new()
    });
}
