//! Running a [`Kernel`] on a CPU's cores, in the place of its nest.

use tegula_dialects::affine::{self, Build as _};
use tegula_dialects::arith::{self, Build as _};
use tegula_dialects::scf::Build as _;
use tegula_dialects::{memref, tile};
use tegula_ir::{Attr, Builder, DYNAMIC, Diagnostic, Ir, Op, PassContext, Point, Result, Type, TypeKind, Value};
use tegula_ir::{bail, ensure, pass};
use tegula_loops::marks::MODE;
use tegula_loops::sets::{Index, Var};
use tegula_loops::tree::{BufferId, Mode, Node, Path, Program, Storage, Term, Variable};

use super::arithmetic::{evaluate, number};
use super::frame::held;
use super::{Inputs, Kernel, Machine, Memory};

/// How many runs the blocks are dealt into, if their number is not known until run time. That number is a product of
/// sizes, which an affine loop may not have as its bound.
const RUNS: i64 = 256;

/// Computes each nest that has `schedule.mode = "contraction"` with `tile.dot`, a block at a time on all the cores.
///
/// A marked nest that is no contraction stays as it is, with a warning.
#[pass("contractions-to-tile")]
pub(crate) fn contractions_to_tile(
    ir: &mut Ir,
    context: &PassContext,
    /// The width of the target's vector registers.
    #[default(256)]
    vector_bits: u32,
    /// The most rows, columns and steps of depth in a block. By default they suit the nest and the caches.
    block_sizes: Vec<u32>,
) -> Result {
    ensure!((64..=2048).contains(&vector_bits), "`vector-bits` must be from 64 to 2048");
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
            && let Err(reason) = rewrite(ir, context, op, machine)
        {
            let warning = Diagnostic::warning(format!("this nest stays plain loops: {}", reason.message()));
            context.report(ir, warning.at(ir.location(op)));
            ir.set_attr(op, MODE, None);
        }
    }
    Ok(())
}

fn rewrite(ir: &mut Ir, context: &PassContext, op: Op, machine: Machine) -> Result {
    ensure!(ir.results(op).len() == 0, "it has results");
    let program = tegula_loops::lift_op(ir, context, op).filter(|program| matches!(program.body[..], [Node::Loop(_)]));
    let Some(program) = program else { bail!("it is not one affine loop") };
    let kernel = Kernel::new(ir, &program, &Path::default().child(0, 0), machine)?;
    let memrefs = memrefs(ir, &program)?;
    let mut b = Builder::before(ir, op);
    let inputs = inputs(&mut b, &program, &memrefs);
    launch(&mut b, &kernel, &inputs);
    ir.erase(op);
    Ok(())
}

/// The memref behind each buffer that the statement reads or writes.
fn memrefs(ir: &Ir, program: &Program) -> Result<Vec<(BufferId, Value)>> {
    let statement = program.body[0].statements()[0];
    let mut ids: Vec<BufferId> = statement.loads().map(|access| access.buffer).collect();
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
    let terms = &program.body[0].statements()[0].terms;
    inputs.values.extend(terms.iter().filter_map(|term| match *term {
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
