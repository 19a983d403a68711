//! Nests that load along one loop and store along the other.
//!
//! Either loop alone would need a gather or a scatter. Both are instead stepped a vector at a time: a square is loaded
//! as contiguous rows, transposed in registers, and the body then runs once for each of its columns.

use tegula_dialects::arith::Build as _;
use tegula_dialects::scf::Build as _;
use tegula_dialects::{llvm, vector};
use tegula_ir::{Builder, Ir, Mapping, Op, Type, Value};

use super::Loop;
use super::widen::Widener;
use crate::cpu::{alignment, recompute};

/// The body is emitted once a lane, so it may do only this much besides working out addresses.
const MOST_OPS: usize = 8;

/// The smallest square that is worth transposing.
const SMALLEST: i64 = 4;

/// Vectorises `inner` together with the loop around it, if that avoids a gather.
pub(super) fn try_squares(ir: &mut Ir, inner: &Loop, lanes: i64) -> bool {
    let Some(outer) = ir.parent_op(inner.op).and_then(|op| Loop::new(ir, op)) else { return false };
    let side = lanes.min(1 << (outer.trips | inner.trips).trailing_zeros());
    let is_across = |op: &Op| {
        ir.get::<llvm::Load>(*op).is_some_and(|load| {
            let size = Some(alignment(load.result));
            outer.strides.of(load.address).step() == size && inner.strides.of(load.address).step() != size
        })
    };
    let loads: Vec<Op> = ir.ops(inner.body).filter(is_across).collect();
    let is_data = |&op: &Op| !ir.is_speculatable(op) || ir.results(op).any(|value| ir.ty(value).is_float());
    let is_small_and_perfect = ir.ops(inner.body).filter(is_data).count() <= MOST_OPS
        && ir.walk(inner.op).all(|op| ir.regions(op).is_empty())
        && ir.ops(outer.body).all(|op| op == inner.op || (ir.regions(op).is_empty() && ir.is_speculatable(op)))
        && outer.reductions.len() + inner.reductions.len() == 0;
    if loads.is_empty() || side < SMALLEST || !is_small_and_perfect || !are_computable(ir, &outer, inner, &loads) {
        return false;
    }
    let mut b = Builder::before(ir, outer.op);
    let (zero, step, rows, columns) = (b.index(0), b.index(side), b.index(outer.trips), b.index(inner.trips));
    b.for_loop(zero, rows, step, &[], |b, row, _| {
        b.for_loop(zero, columns, step, &[], |b, column, _| {
            emit_square(b, &outer, inner, &loads, [row, column], side);
            Vec::new()
        })
    });
    ir.erase(outer.op);
    true
}

fn address_at(b: &mut Builder, outer: &Loop, inner: &Loop, load: Op, [row, column]: [Value; 2]) -> Option<Value> {
    let mut mapping = Mapping::default();
    mapping.zip(&[outer.variable, inner.variable], &[row, column]);
    let address = b.operands(load)[0];
    recompute(b, outer.op, address, &mut mapping)
}

/// Whether each load's address can be worked out ahead of the body. What trying it emits is dead.
fn are_computable(ir: &mut Ir, outer: &Loop, inner: &Loop, loads: &[Op]) -> bool {
    let mut b = Builder::before(ir, outer.op);
    let zero = b.index(0);
    loads.iter().all(|&load| address_at(&mut b, outer, inner, load, [zero, zero]).is_some())
}

fn emit_square(b: &mut Builder, outer: &Loop, inner: &Loop, loads: &[Op], [row, column]: [Value; 2], side: i64) {
    let plus = |b: &mut Builder, base, offset| {
        let offset = b.index(offset);
        b.addi(base, offset)
    };
    let square = |&load: &Op| {
        let element = b.ty(b.result(load));
        let line = |offset| {
            let at = [row, plus(b, column, offset)];
            let address = address_at(b, outer, inner, load, at).expect("found to be computable");
            b.value(llvm::Load::new(address, Type::vector(&[side], element), alignment(element)))
        };
        let lines = (0..side).map(line).collect();
        transpose(b, lines)
    };
    let squares: Vec<Vec<Value>> = loads.iter().map(square).collect();
    let prelude: Vec<Op> = b.ops(outer.body).take_while(|&op| op != inner.op).collect();
    for offset in 0..side {
        let mut scalars = Mapping::default();
        scalars.insert(outer.variable, plus(b, row, offset));
        for &op in &prelude {
            b.clone_op(op, &mut scalars);
        }
        scalars.insert(inner.variable, column);
        let mut widener = Widener::new(b, &inner.strides, side, scalars, &[]);
        widener
            .vectors
            .extend(loads.iter().zip(&squares).map(|(&load, square)| (b.result(load), square[offset as usize])));
        widener.block(b, inner.body, None);
    }
}

/// Transposes a square. Blocks of 128 bits a side are transposed by interleaving, which every target has instructions
/// for. Then off-diagonal blocks are swapped, at each size from there up.
pub(crate) fn transpose(b: &mut Builder, mut lines: Vec<Value>) -> Vec<Value> {
    let side = lines.len();
    let small = side.min(16 / alignment(b.ty(lines[0]).element()) as usize);
    for _ in 0..small.ilog2() {
        let interleaved = |line: usize| {
            let (first, half) = (line - line % small + line % small / 2, line % 2 * small / 2);
            let source = |lane: usize| (lane % 2 * side + lane - lane % small + half + lane % small / 2) as i64;
            let shuffle =
                vector::Shuffle::new(b, lines[first], lines[first + small / 2], (0..side).map(source).collect());
            b.value(shuffle)
        };
        lines = (0..side).map(interleaved).collect();
    }
    for block in (small.ilog2()..side.ilog2()).map(|stage| 1 << stage) {
        for upper in (0..side).filter(|line| line & block == 0) {
            let (first, second) = (lines[upper], lines[upper + block]);
            [lines[upper], lines[upper + block]] = [0, block].map(|shift| {
                let source = |lane: usize| (if lane & block == 0 { lane } else { side + lane - block }) + shift;
                let shuffle =
                    vector::Shuffle::new(b, first, second, (0..side).map(|lane| source(lane) as i64).collect());
                b.value(shuffle)
            });
        }
    }
    lines
}
