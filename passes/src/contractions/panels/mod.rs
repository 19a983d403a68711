//! A plain product on a CPU, in blocks whose sizes are chosen at run time, so that one kernel suits every size.
//!
//! ```text
//! for each task: a batch, a block of rows and a block of columns         on the cores; see `sizes`
//!   for each block of the depth
//!     pack the right operand                                             `pack`
//!     for each strip of 6 or 4 rows
//!       for each panel of columns
//!         sums += left * right, in registers                             `registers`
//!         and meanwhile prefetch the next block of the right operand     `stream`
//!       after the last block of the depth, write the strip's elements    `finish`
//! ```
//!
//! The register blocks write only scratch memory. So they need no masks, and the loops that pack and finish, which are
//! left to the vectoriser, are the only ones that know the nest's own arithmetic and edges.

mod finish;
mod line;
mod numbers;
mod pack;
mod registers;
mod sizes;
mod stream;

use tegula_dialects::arith::{Build as _, IntPredicate};
use tegula_dialects::scf::Build as _;
use tegula_dialects::{llvm, memref};
use tegula_ir::{Builder, DYNAMIC, Type, Value};
use tegula_loops::contraction::{Contraction, Role};
use tegula_loops::tree::{Access, BufferId, Program, Term, TermId};

use self::line::{Line, Range};
use self::numbers::{Count, Numbers as _, advance, choose, each};
use self::pack::Rows;
use self::registers::{Strip, Strips, TALL};
use self::sizes::{COLUMN_BYTES, Givens, Sizes};
use self::stream::Stream;
use super::arithmetic::number;
use super::blocking::Chooser;
use super::place::Place;
use super::{Inputs, Machine};
use crate::cpu::buffers::start_of;
use crate::cpu::{Vectors, alignment};

/// A cache line. Rows of scratch memory are padded by one, so that a column of them does not crowd a few sets.
const LINE_BYTES: i64 = 64;

/// Scratch memory comes in multiples of this many bytes.
const SCRATCH_UNIT: i64 = 512 << 10;

/// What the blocks are shaped for.
#[derive(Clone, Copy)]
pub(super) struct Processor {
    pub(super) vectors: Vectors,
    pub(super) cores: i64,
}

/// How the factors on one side lie in memory.
struct Operand<'a> {
    /// The load that tells most about it, if that has linear subscripts, and the bytes of its elements.
    main: Option<&'a Access>,
    bytes: i64,
    /// That load, if it is all there is to the operand and can be read where it is.
    whole: Option<&'a Access>,
    /// Whether neighbours in the depth are closer than those in the rows or columns.
    is_along_depth: bool,
}

impl<'a> Operand<'a> {
    /// The product of `factors`, which vary along the axes `across` and `depth`.
    fn new(
        program: &Program,
        contraction: &'a Contraction,
        chooser: &Chooser,
        factors: &[TermId],
        axes: [usize; 2],
    ) -> Self {
        let (statement, [across, depth]) = (&contraction.statement, axes.map(|axis| &contraction.axes[axis]));
        let loads = statement.loads().filter(|load| **load != contraction.target && load.uses(across.var));
        let main = loads.min_by_key(|load| !load.uses(depth.var));
        let distance = |axis| main.and_then(|load| chooser.distance(load, axis)).unwrap_or(i64::MAX);
        let is_along_depth = distance(depth) < distance(across);
        let is_linear = |load: &&Access| {
            let indices = load.indices();
            indices
                .is_some_and(|all| all.iter().all(|at| contraction.axes.iter().all(|by| at.stride(by.var).is_some())))
        };
        let main = main.filter(is_linear);
        let is_whole = |main: &&Access| matches!(*factors, [only] if matches!(statement.term(only), Term::Load(load, _) if load == *main));
        let bytes = main.map_or(1, |load| alignment(program.buffer(load.buffer).element));
        Self { main, bytes, whole: main.filter(is_whole), is_along_depth }
    }
}

/// One task's part of the result.
struct Block<'a> {
    batch: Value,
    /// A place in that batch.
    place: Place<'a>,
    rows: Range,
    columns: Range,
}

/// A thread's own memory.
struct Scratch {
    left: Rows,
    right: Rows,
    /// Some columns of the right operand, on their way to being transposed.
    lines: Rows,
    sums: Rows,
    /// Where each step of the depth is in a row of the left operand.
    offsets: Value,
}

/// A contraction that [is plain](Contraction::is_plain), whose sizes have been worked out before its nest.
pub(super) struct Panels<'a> {
    contraction: &'a Contraction,
    /// A place at which no axis has been entered.
    origin: Place<'a>,
    /// The buffers whose elements need not be stored.
    unseen: &'a [BufferId],
    element: Type,
    lanes: i64,
    /// The columns in a panel, and in the narrowest.
    wide: i64,
    narrow: i64,
    batches: Line,
    rows: Line,
    columns: Line,
    depth: Line,
    left: Operand<'a>,
    right: Operand<'a>,
    sizes: Sizes,
}

impl<'a> Panels<'a> {
    pub(super) fn new(
        b: &mut Builder,
        program: &'a Program,
        contraction: &'a Contraction,
        inputs: &'a Inputs,
        unseen: &'a [BufferId],
        Processor { vectors, cores }: Processor,
    ) -> Self {
        let chooser = Chooser::new(b, program, contraction, Machine::Cpu { vector_bits: vectors.bits });
        let (origin, element) = (Place::new(contraction, inputs), program.buffer(contraction.target.buffer).element);
        let orders = [Role::Batch, Role::Row, Role::Column, Role::Depth].map(|role| chooser.order(role));
        let [mut batches, rows, columns, depth] = orders.each_ref().map(|axes| Line::new(b, &origin, axes));
        // Statements beside the sums run even if there is nothing to add.
        for condition in contraction.preconditions.iter().filter(|_| !contraction.is_fused()) {
            let slack = origin.fixed(b, condition);
            let fails = b.is_less(slack, 0);
            batches.extent = choose(b, fails, 0, batches.extent);
        }

        let product = &contraction.products[0];
        let mut left = Operand::new(program, contraction, &chooser, &product.left, [orders[1][0], orders[3][0]]);
        let right = Operand::new(program, contraction, &chooser, &product.right, [orders[2][0], orders[3][0]]);
        // Across its memory, each step of a strip would be in another line, and soon in another page.
        left.whole = left.whole.filter(|_| left.is_along_depth && !product.is_negated);
        let (packs_left, is_right_along_depth) = (left.whole.is_none(), right.is_along_depth);
        let givens = Givens { element_bytes: alignment(element), cores, packs_left, is_right_along_depth };
        let sizes = Sizes::new(b, [&batches, &rows, &columns, &depth].map(|line| line.extent), &givens);

        let lanes = vectors.lanes(element).clamp(2, LINE_BYTES / alignment(element));
        let (wide, narrow) = (lanes * if vectors.registers >= 32 { 4 } else { 2 }, lanes * 2);
        Self {
            contraction,
            origin,
            unseen,
            element,
            lanes,
            wide,
            narrow,
            batches,
            rows,
            columns,
            depth,
            left,
            right,
            sizes,
        }
    }

    /// How many runs the tasks are best dealt into.
    pub(super) fn runs(&self) -> Value {
        self.sizes.runs
    }

    /// Emits the tasks of one of so many runs.
    pub(super) fn emit(&self, b: &mut Builder, run: Value, runs: Value) {
        let (memref, scratch) = self.allocate(b);
        let [begin, end] = [run, b.plus(run, 1)].map(|run| {
            let scaled = b.times(run, self.sizes.tasks);
            b.over(scaled, runs)
        });
        each(b, begin, end, 1, |b, task| {
            let (next, last) = (b.plus(task, 1), b.minus(self.sizes.tasks, 1));
            let next = b.least(next, last);
            let (block, next) = (self.block(b, task), self.block(b, next));
            each(b, 0, self.sizes.depth.blocks, 1, |b, number| self.multiply(b, [&block, &next], number, &scratch));
        });
        b.build(memref::Dealloc { memref });
    }

    /// Allocates the scratch memory, and gives its parts.
    fn allocate(&self, b: &mut Builder) -> (Value, Scratch) {
        let [rows, columns, depth] = [self.sizes.rows, self.sizes.columns, self.sizes.depth].map(|it| it.longest(b));
        let line = LINE_BYTES / self.bytes();
        let [along_rows, padded, along_depth] = [b.round_up(rows, line), columns, depth].map(|it| b.plus(it, line));
        let is_wide = b.is_less(COLUMN_BYTES / self.bytes(), columns);
        let (across, keeps_sums) = (choose(b, is_wide, padded, columns), b.is_less(1, self.sizes.depth.blocks));
        let (kept, lanes, one) = (choose(b, keeps_sums, rows, 0), number(b, self.lanes), number(b, 1));
        let kept = b.plus(kept, TALL);
        let left = match self.left.whole {
            Some(_) => (one, one),
            None if self.left.is_along_depth => (rows, along_depth),
            None => (depth, along_rows),
        };
        let shapes =
            [left, (depth, across), (lanes, along_depth), (kept, across), (depth, number(b, 8 / self.bytes()))];
        let mut size = number(b, 0);
        let parts = shapes.map(|(rows, pitch)| {
            let (offset, elements) = (size, b.times(rows, pitch));
            let elements = b.round_up(elements, line);
            size = b.plus(size, elements);
            (offset, pitch)
        });
        // A thread reuses a block of the same size, which is then still in its cache.
        let size = b.round_up(size, SCRATCH_UNIT / self.bytes());
        let (sizes, plain) =
            (vec![b.cast_int(size, Type::INDEX)], memref::Alloc::new(Type::memref(&[DYNAMIC], self.element)));
        let memref = b.value(memref::Alloc { sizes, alignment: Some(LINE_BYTES), ..plain });
        let (start, element) = (start_of(b, memref), self.element);
        let [left, right, lines, sums, offsets] =
            parts.map(|(offset, pitch)| Rows { start: advance(b, start, offset, element), pitch, element });
        (memref, Scratch { left, right, lines, sums, offsets: offsets.start })
    }

    /// The block of a task. Neighbours share their rows, which then stay in a cache.
    fn block(&self, b: &mut Builder, task: Value) -> Block<'a> {
        let Sizes { rows, columns, .. } = self.sizes;
        let (across, rest) = (b.rest(task, columns.blocks), b.over(task, columns.blocks));
        let (down, batch) = (b.rest(rest, rows.blocks), b.over(rest, rows.blocks));
        let place = self.batches.enter(b, &self.origin, batch);
        Block { batch, place, rows: rows.range(b, down), columns: columns.range(b, across) }
    }

    /// Adds the products of one block of the depth to the sums of `block`. The task after it is `next`.
    fn multiply(&self, b: &mut Builder, [block, next]: [&Block; 2], number: Value, scratch: &Scratch) {
        let (depth, following) = (self.sizes.depth.range(b, number), b.plus(number, 1));
        let (has_sums, goes_on) = (b.is_less(0, number), b.is_less(following, self.sizes.depth.blocks));
        self.pack_right(b, block, depth, scratch);
        let left = self.prepare_left(b, block, depth, scratch);
        let (strips, panels) = (Strips::new(b, block.rows.count), b.over_up(block.columns.count, self.wide));
        let blocks = b.times(strips.count, panels);
        let steps = b.times(blocks, depth.count);
        let stream = self.upcoming(b, [block, next], goes_on, following, steps);

        let (zero, one, keeps_sums) = (0.value(b), 1.value(b), b.ori(has_sums, goes_on));
        b.for_loop(zero, strips.count, one, &[zero; 2], |b, strip, cursor| {
            let rows = strips.range(b, strip);
            let first = choose(b, keeps_sums, rows.start, 0);
            let (left, sums) = (left.rows(b, self, block, rows), scratch.sums.from(b, first, 0));
            let (right, depth, stream) = (scratch.right, depth.count, stream.as_ref());
            let strip = Strip { panels: self, left, right, sums, depth, has_sums, stream };
            let cursor = strip.emit(b, rows.count, block.columns.count, cursor);
            let is_done = b.cmpi(IntPredicate::Eq, following, self.sizes.depth.blocks);
            b.if_then(is_done, |b| self.finish(b, block, rows, sums));
            cursor
        });
    }

    /// The next block of the right operand: that of the depth `following` if the task `goes_on`, or else the first of
    /// the next task.
    fn upcoming(
        &self,
        b: &mut Builder,
        [block, next]: [&Block; 2],
        goes_on: Value,
        following: Value,
        steps: Value,
    ) -> Option<Stream> {
        let batch = b.select(goes_on, block.batch, next.batch);
        let start = b.select(goes_on, block.columns.start, next.columns.start);
        let count = b.select(goes_on, block.columns.count, next.columns.count);
        let number = choose(b, goes_on, following, 0);
        let (place, depth) = (self.batches.enter(b, &self.origin, batch), self.sizes.depth.range(b, number));
        Stream::new(b, self, &place, [Range { start, count }, depth], steps)
    }

    fn vector(&self) -> Type {
        Type::vector(&[self.lanes], self.element)
    }

    fn bytes(&self) -> i64 {
        alignment(self.element)
    }

    fn load(&self, b: &mut Builder, address: Value, ty: Type) -> Value {
        b.value(llvm::Load::new(address, ty, self.bytes()))
    }

    fn store(&self, b: &mut Builder, value: Value, address: Value) {
        b.build(llvm::Store::new(value, address, self.bytes()));
    }
}
