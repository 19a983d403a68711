//! Prefetching what the next iteration, or the next program, will read.
//!
//! The hardware fetches ahead only while a stream is being read, so memory stands idle during a dot or between the
//! passes over a row. The compiler knows better: it works out the next address from the kernel's own arithmetic.

use rustc_hash::FxHashSet;
use tegula_dialects::arith::Build as _;
use tegula_dialects::{llvm, scf, tile};
use tegula_ir::{Block, Builder, Ir, Mapping, Op, Traits, Type, Value};

use super::element::needs_scalar_lowering;
use super::nest::{Index, Scope, long_axes};
use super::scratch::linearize;
use super::{Lowering, is_tile};
use crate::analysis::BlockFacts;
use crate::cpu::{CACHE_LINE, alignment, recompute_by};

/// The most cache lines that one register block asks for. More would fill the queue of misses and stall it.
const LINES_A_BLOCK: i64 = 48;

/// A row shorter than this is over before a prefetch could arrive.
const SHORTEST_ROW_BYTES: i64 = 1024;

/// The matrix that a `tile.read` or a `tile.load` will cover next time round.
pub(super) struct Upcoming {
    corner: Value,
    element: Type,
    rows: i64,
    row_stride: Value,
    row_bytes: i64,
}

/// The row that a `tile.read` will cover next time round, waiting for a nest of its shape to prefetch it.
pub(super) struct Row {
    block: Block,
    start: Value,
    tile: Type,
}

/// The loads of matrices whose columns are known to be contiguous.
pub(super) fn column_loads(ir: &Ir) -> FxHashSet<Op> {
    let is_column = |&op: &Op| {
        let pointer = ir.operands(op)[0];
        ir.ty(pointer).rank() == 2 && ir.analysis::<BlockFacts>().of(pointer).contiguity(0) > 1
    };
    ir.all::<tile::Load>().into_iter().filter(is_column).collect()
}

fn depends_on(ir: &Ir, holder: Op, value: Value, is_changed: impl Fn(Value) -> bool) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![value]);
    while let Some(value) = pending.pop() {
        if is_changed(value) {
            return true;
        }
        if seen.insert(value) && ir.is_defined_inside(value, holder) {
            pending.extend(ir.defining_op(value).into_iter().flat_map(|op| ir.operands(op)));
        }
    }
    false
}

impl Lowering {
    /// Where a window will start in the next iteration of the `scf.for` that `op` is directly in or, at the top level, in
    /// the program that this thread most likely runs next.
    fn next_corner(&self, b: &mut Builder, op: Op, corner: Value) -> Option<Value> {
        let (holder, block) = (b.parent_op(op)?, b.parent_block(op)?);
        let (arguments, mut next) = (b.arguments(block).to_vec(), Mapping::default());
        if let Some(repeat) = b.get::<scf::For>(holder) {
            let mut current = Mapping::default();
            current.zip(&arguments, &arguments);
            next.insert(arguments[0], b.addi(arguments[0], repeat.step));
            for (&carried, yielded) in arguments[1..].iter().zip(b.yielded(repeat.body).to_vec()) {
                if b.ty(carried).width().is_some()
                    && let Some(value) = self.recompute(b, holder, yielded, &mut current)
                {
                    next.insert(carried, value);
                }
            }
        } else if holder == b.root() {
            let is_id = |&op: &Op| b.get::<tile::ProgramId>(op).is_some_and(|id| id.axis == 0);
            let id = b.result(b.ops(block).take_while(|&earlier| earlier != op).find(is_id)?);
            let one = b.int(Type::I32, 1);
            next.zip(&arguments, &arguments);
            next.insert(id, b.addi(id, one));
        }
        let moves = depends_on(b, holder, corner, |value| next.get(value) != value);
        moves.then(|| self.recompute(b, holder, corner, &mut next))?
    }

    /// Works out a scalar again. An op that comes later in the loop is not lowered yet, and its copy never would be.
    fn recompute(&self, b: &mut Builder, holder: Op, value: Value, mapping: &mut Mapping) -> Option<Value> {
        recompute_by(b, holder, value, mapping, &|b, op, mapping| {
            if b.operands(op).iter().copied().chain(b.results(op)).any(|value| is_tile(b, value)) {
                return None;
            }
            if needs_scalar_lowering(b, op) {
                let operands: Vec<_> = b.operands(op).iter().map(|&operand| mapping.get(operand)).collect();
                mapping.insert(b.result(op), self.elementwise(b, op, b.result(op), &operands));
            } else {
                b.clone_op(op, mapping);
            }
            Some(())
        })
    }

    /// What the reads and loads under `tiles`, which the dot `op` uses, will cover next time round.
    pub(super) fn upcoming(&self, b: &mut Builder, op: Op, tiles: &[Value]) -> Vec<Upcoming> {
        let accesses = self.expression(b, tiles).into_iter();
        accesses.filter_map(|access| self.next_read(b, op, access).or_else(|| self.next_load(b, op, access))).collect()
    }

    fn next_read(&self, b: &mut Builder, op: Op, read: Op) -> Option<Upcoming> {
        let (window, shape) = (self.windows.get(&read)?, b.ty(b.result(read)).shape());
        let along = window.contiguous.unwrap_or(shape.len() - 1);
        let across = (0..shape.len()).rfind(|&axis| axis != along && shape[axis] > 1)?;
        let (corner, element) = (self.next_corner(b, op, window.corner)?, window.element);
        let row_bytes = shape[along] * alignment(element);
        Some(Upcoming { corner, element, rows: shape[across], row_stride: window.strides[across], row_bytes })
    }

    /// Pointers that are no view, such as those that wrap at an edge, are nearly always evenly spaced all the same.
    fn next_load(&self, b: &mut Builder, op: Op, load: Op) -> Option<Upcoming> {
        let pointers = b.get::<tile::Load>(load)?.pointer;
        let (tile::Offset { pointer: first, offset }, ty) = (b.def(pointers)?, b.ty(b.result(load)));
        let (along, element) = (usize::from(!self.columns.contains(&load)), ty.element());
        // Working a pointer out must not load anything, as its own mask may not hold here.
        let is_plain = self.expression(b, &[first]).into_iter().all(|op| b.is_speculatable(op));
        (is_plain && ty.rank() == 2 && long_axes(ty.shape()).len() == 2).then_some(())?;
        let moved = self.next_corner(b, op, b.def::<tile::Splat>(offset)?.value)?;
        let [corner, below] = [0, 1].map(|row| {
            let mut index = [row.into(), row.into()];
            index[along] = 0.into();
            self.element(b, &mut Scope::default(), first, &index)
        });
        let [start, end] = [corner, below].map(|operand| b.value(llvm::PtrToInt { operand, result: Type::I64 }));
        let (row_stride, moved) = (b.subi(end, start), b.cast_int(moved, Type::I64));
        let (corner, row_bytes) = (advance(b, corner, moved, element), ty.shape()[along] * alignment(element));
        Some(Upcoming { corner, element: Type::I8, rows: ty.shape()[1 - along], row_stride, row_bytes })
    }

    /// Notes the next matrix of a read that no dot uses. Its rows are too short for the hardware to follow.
    pub(super) fn expect_matrix(&mut self, b: &mut Builder, read: Op) {
        if !self.plan.sites(b.result(read)).iter().any(|&site| b.is::<tile::Dot>(site))
            && self.windows[&read].contiguous.is_some()
            && let Some(matrix) = self.next_read(b, read, read)
        {
            self.matrices.push((read, matrix));
        }
    }

    /// Takes the expected matrices that the nest of `op` can prefetch: any in its block if it `is_slow`, and otherwise
    /// those that it does arithmetic on.
    pub(super) fn take_matrices(&mut self, ir: &Ir, op: Op, is_slow: bool) -> Vec<Upcoming> {
        let reads = self.windows_under(ir, &ir.results(op).to_vec());
        let is_own = |read: Op| is_slow || ir.has(op, Traits::Elementwise) && reads.contains(&read);
        let is_taken = |&mut (read, _): &mut (Op, _)| ir.parent_block(read) == ir.parent_block(op) && is_own(read);
        self.matrices.extract_if(.., is_taken).map(|(_, matrix)| matrix).collect()
    }

    /// Notes the next row of a read that is not streamed straight to a write, and so leaves memory idle.
    pub(super) fn expect_row(&mut self, b: &mut Builder, read: Op) {
        let (window, result) = (&self.windows[&read], b.result(read));
        let (tile, axis) = (b.ty(result), window.contiguous);
        let is_row = axis.is_some_and(|axis| {
            long_axes(tile.shape()) == [axis] && tile.shape()[axis] * alignment(tile.element()) >= SHORTEST_ROW_BYTES
        });
        let is_streamed =
            !self.plan.is_stored(result) && self.plan.sites(result).iter().all(|&site| b.is::<tile::Write>(site));
        if is_row
            && !is_streamed
            && let Some((start, block)) = self.next_corner(b, read, window.corner).zip(b.parent_block(read))
        {
            self.rows.push(Row { block, start, tile });
        }
    }

    /// Takes the expected rows that the nest of `op`, over `shape`, can prefetch.
    pub(super) fn take_rows(&mut self, ir: &Ir, op: Op, shape: &[i64]) -> Vec<Row> {
        self.rows.extract_if(.., |row| Some(row.block) == ir.parent_block(op) && row.tile.shape() == shape).collect()
    }
}

/// Prefetches the element of each row at `index`. The vectoriser keeps one prefetch a vector.
pub(super) fn prefetch_rows(b: &mut Builder, scope: &Scope, rows: &[Row], index: &Index) {
    for row in rows {
        let position = scope.value(b, &linearize(row.tile.shape(), index));
        let position = b.cast_int(position, Type::I64);
        let address = advance(b, row.start, position, row.tile.element());
        fetch(b, address);
    }
}

/// Prefetches into the second-level cache, since the first is full of what is being worked on.
fn fetch(b: &mut Builder, address: Value) {
    b.build(llvm::Prefetch { hint: 2, ..llvm::Prefetch::read(address) });
}

/// Prefetches the share of each matrix that falls to `block`, an `index`, of so many register blocks or rows.
pub(super) fn prefetch(b: &mut Builder, matrices: &[Upcoming], block: Value, blocks: i64) {
    let share =
        |matrix: &Upcoming| ((matrix.rows + blocks - 1) / blocks, (matrix.row_bytes + CACHE_LINE - 1) / CACHE_LINE);
    if matrices.iter().map(share).map(|(rows, lines)| rows * lines).sum::<i64>() > LINES_A_BLOCK {
        return;
    }
    let block = b.cast_int(block, Type::I64);
    for matrix in matrices {
        let (rows, lines) = share(matrix);
        let (count, last) = (b.int(Type::I64, rows), b.int(Type::I64, matrix.rows - rows));
        let first = b.muli(block, count);
        let first = b.minsi(first, last);
        let offset = b.muli(first, matrix.row_stride);
        let mut row = advance(b, matrix.corner, offset, matrix.element);
        for _ in 0..rows {
            for line in 0..lines {
                let offset = b.int(Type::I64, line * CACHE_LINE);
                let address = advance(b, row, offset, Type::I8);
                fetch(b, address);
            }
            row = advance(b, row, matrix.row_stride, matrix.element);
        }
    }
}

fn advance(b: &mut Builder, base: Value, offset: Value, element: Type) -> Value {
    let address = llvm::GetElementPtr::new(b, base, offset, element);
    b.value(address)
}
