//! What the three kinds of matrix product ask of layouts.
//!
//! The layout of the sums decides which warp multiplies what, and the operands' follow from it. A lone product gives
//! each warp as square a part as it can, so that each operand it reads serves the most sums. A *chained* one, whose
//! result is the left operand of another, gives each warp whole rows: they then stay in that warp's registers from one
//! product to the next, and so does any reduction along them.

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::arith::Bitcast;
use tegula_dialects::gpu::WARP_SIZE;
use tegula_dialects::simt::{Convert, Mma, MmaAsync};
use tegula_dialects::tile::Dot;
use tegula_ir::{Ir, Op, Value};

use super::encoding::{element_bytes, is_shared, layout_of, shape_of};
use super::rules;
use crate::layout::{Conversion, Input, Layout, MMA_COLUMNS, MMA_ROWS, Matrix, Panels, Route, Shape, Side};

/// The warps that do an asynchronous product together, each on rows of its own.
pub(super) const WARPGROUP_WARPS: u32 = 4;

/// What multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unit {
    /// Each thread, by fused multiply-adds.
    Thread,
    /// The tensor cores of each warp.
    Warp,
    /// The tensor cores of each warpgroup.
    Warpgroup,
}

/// A matrix product of any kind. Its operands are the left factor, the right one and the sums.
#[derive(Clone, Copy)]
pub(super) struct Product {
    pub(super) op: Op,
    pub(super) unit: Unit,
    pub(super) factors: [Value; 2],
    pub(super) acc: Value,
    pub(super) result: Value,
}

impl Product {
    pub(super) fn of(ir: &Ir, op: Op) -> Option<Self> {
        let units = [
            (ir.is::<Dot>(op), Unit::Thread),
            (ir.is::<Mma>(op), Unit::Warp),
            (ir.is::<MmaAsync>(op), Unit::Warpgroup),
        ];
        let (unit, operands) = (units.into_iter().find(|&(is, _)| is)?.1, ir.operands(op));
        Some(Self { op, unit, factors: [operands[0], operands[1]], acc: operands[2], result: ir.result(op) })
    }

    pub(super) fn all(ir: &Ir) -> Vec<Self> {
        ir.walk(ir.root()).filter_map(|op| Self::of(ir, op)).collect()
    }

    /// What tensor cores ask of the factor on `side`, if the sums are in the layout `sums`.
    pub(super) fn factor(&self, ir: &Ir, side: Side, sums: &Layout) -> Factor {
        let ty = ir.ty(self.factors[side as usize]);
        let bytes = element_bytes(ty);
        Factor { side, unit: self.unit, bytes, fragments: sums.operand(side, &shape_of(ty), bytes) }
    }
}

/// Whether `op`, or an op in it, reads the registers that hold the left factor of an asynchronous `product`. Until that
/// has finished, only other such products may.
pub(super) fn reads_factor(ir: &Ir, op: Op, product: &MmaAsync) -> bool {
    let held = first_name(ir, product.lhs);
    let reads = |op: Op| {
        !ir.is::<MmaAsync>(op)
            && !renames_registers(ir, op)
            && ir.operands(op).iter().any(|&operand| first_name(ir, operand) == held)
    };
    !is_shared(ir.ty(held)) && std::iter::once(op).chain(ir.walk(op)).any(reads)
}

/// The tile for which the registers of `tile` were written.
fn first_name(ir: &Ir, tile: Value) -> Value {
    let source =
        |&tile: &Value| ir.defining_op(tile).filter(|&op| renames_registers(ir, op)).map(|op| ir.operands(op)[0]);
    std::iter::successors(Some(tile), source).last().unwrap_or(tile)
}

/// Whether the op gives the very registers of its one operand.
fn renames_registers(ir: &Ir, op: Op) -> bool {
    match ir.get(op) {
        Some(Convert { source, result }) => {
            let (from, to) = (layout_of(ir.ty(source), 1), layout_of(result, 1));
            !from.is_shared() && !to.is_shared() && Conversion::between(&from, &to).route() < Route::Warp
        }
        None => ir.operands(op).len() == 1 && (rules::relabels(ir, op) || ir.is::<Bitcast>(op)),
    }
}

/// Where tensor cores can take a factor from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Factor {
    side: Side,
    unit: Unit,
    bytes: u32,
    /// What each thread's instructions multiply.
    pub(super) fragments: Layout,
}

impl Factor {
    /// The layout in which it can be given in registers, if it can.
    pub(super) fn in_registers(&self) -> Option<&Layout> {
        (self.unit == Unit::Warp || self.side == Side::Left).then_some(&self.fragments)
    }

    pub(super) fn accepts(&self, layout: &Layout) -> bool {
        match self.unit {
            _ if !layout.is_shared() => self.in_registers() == Some(layout),
            Unit::Warpgroup => self.panels(layout).is_some(),
            _ => true,
        }
    }

    /// The panels of a shared `layout`, if a warpgroup can read them. It can transpose only 16-bit types.
    pub(super) fn panels(&self, layout: &Layout) -> Option<Panels> {
        let (depth, other) = self.side.axes(layout.shape());
        let suits = |panels: &Panels| {
            panels.order[..2] == [depth, other] || (self.bytes == 2 && panels.order[..2] == [other, depth])
        };
        Panels::of(layout, self.bytes).filter(suits)
    }

    /// If rows run along `axis` and not along the sum: the bits of an index in which the rows that a warp reads at once
    /// differ, each with the bit that it would be if those rows were neighbours.
    pub(super) fn rows_read_together(&self, axis: usize) -> Vec<(u32, u32)> {
        let shape = self.fragments.shape();
        let depth = self.side.axes(shape).0;
        let rows = self
            .fragments
            .bases(Input::Lane)
            .columns()
            .filter(move |row| axis != depth && row & shape.mask(depth) != 0);
        rows.zip((shape.shift(depth)..).map(|bit| 1 << bit)).collect()
    }

    /// The panels whose rows run along the sum, if the factor is large enough to have them.
    pub(super) fn along_depth(&self) -> Option<Layout> {
        self.along(self.side.axes(self.fragments.shape()).0)
    }

    /// The panels whose rows run along `axis`, if whole fragments can be read from those.
    pub(super) fn along(&self, axis: usize) -> Option<Layout> {
        let shape = self.fragments.shape();
        let (depth, other) = self.side.axes(shape);
        let suits = axis == depth || (self.bytes == 2 && axis == other);
        Some(Panels::widest(shape, &order_from(shape, axis), self.bytes).filter(|_| suits)?.layout(shape, self.bytes))
    }
}

/// The axes of `shape` in row-major order, but with `axis` the fastest.
pub(super) fn order_from(shape: &Shape, axis: usize) -> Vec<usize> {
    std::iter::once(axis).chain((0..shape.rank()).rev().filter(|&other| other != axis)).collect()
}

/// The layout of the sums of each product.
pub(super) fn layouts(ir: &Ir, warps: u32) -> FxHashMap<Op, Layout> {
    let products = Product::all(ir);
    let chained = chained(ir, &products);
    let layout = |product: &Product| {
        let shape = shape_of(ir.ty(product.acc));
        match product.unit {
            Unit::Thread => thread_layout(&shape, warps),
            unit => Layout::sums(&shape, deal(&shape, warps, unit, chained.contains(&product.op))),
        }
    };
    products.iter().map(|product| (product.op, layout(product))).collect()
}

/// Each thread holds a square of the result, so that each operand it reads serves several products.
fn thread_layout(shape: &Shape, warps: u32) -> Layout {
    let side = 1 << (shape.bits().saturating_sub((warps * WARP_SIZE).ilog2()) / 2).min(2);
    let per_thread: Vec<u32> = (0..shape.rank()).map(|axis| if axis + 2 < shape.rank() { 1 } else { side }).collect();
    Layout::blocked(shape, &order_from(shape, shape.rank() - 1), &per_thread, warps)
}

/// The bit of an index that each bit of a warp's number selects.
fn deal(shape: &Shape, warps: u32, unit: Unit, is_chained: bool) -> Matrix {
    let last = shape.rank() - 1;
    let beyond = |axis: usize, size: u32| -> Vec<u32> {
        (size.ilog2()..shape.axis_bits(axis)).map(|bit| 1 << (shape.shift(axis) + bit)).collect()
    };
    // Each list is taken from its end. Warps take the rows in turn, which spreads any padding evenly.
    let (mut rows, mut columns) = (beyond(last - 1, MMA_ROWS), beyond(last, MMA_COLUMNS));
    let mut batch = if last == 2 { beyond(0, 1) } else { Vec::new() };
    rows.reverse();
    // So they do the columns, by the 16 that one `ldmatrix` reads. A warpgroup's columns must be consecutive.
    if let (Unit::Warp, Some(wider)) = (unit, columns.get_mut(1..)) {
        wider.reverse();
    }
    let next = |bit: u32| {
        let is_in_warpgroup = unit == Unit::Warpgroup && 1 << bit < WARPGROUP_WARPS;
        let wants_rows = unit == Unit::Warpgroup || is_chained || rows.len() + 1 >= columns.len();
        let lists = match wants_rows {
            _ if is_in_warpgroup => [&mut rows, &mut batch, &mut columns],
            true => [&mut batch, &mut rows, &mut columns],
            false => [&mut batch, &mut columns, &mut rows],
        };
        lists.into_iter().find_map(Vec::pop).unwrap_or(0)
    };
    (0..warps.ilog2()).map(next).collect()
}

/// The products that are chained, and those whose sums meet theirs.
pub(super) fn chained(ir: &Ir, products: &[Product]) -> FxHashSet<Op> {
    let mut classes = UnionFind::<usize>::new(ir.value_capacity());
    // Only what is computed from sums is followed, since a constant or a mask ties nothing together.
    let mut reached: FxHashSet<Value> = products.iter().map(|product| product.result).collect();
    let mut passed = FxHashMap::<Value, Vec<Value>>::default();
    for op in ir.walk(ir.root()) {
        let tiles = ir.operands(op).iter().filter(|_| rules::keeps_layout(ir, op));
        tiles.for_each(|&tile| passed.entry(tile).or_default().extend(ir.results(op)));
        for channel in ir.channels(op) {
            let sources = channel.sources.iter().map(|source| ir.operands(source.op)[source.position]);
            sources.for_each(|source| passed.entry(source).or_default().extend(&channel.targets));
        }
    }
    products.iter().for_each(|product| passed.entry(product.acc).or_default().push(product.result));
    let mut pending: Vec<Value> = products.iter().map(|product| product.result).collect();
    while let Some(tile) = pending.pop() {
        for &next in passed.get(&tile).into_iter().flatten() {
            classes.union(tile.index(), next.index());
            pending.extend(reached.insert(next).then_some(next));
        }
    }
    let links = products.iter().filter(|product| reached.contains(&product.factors[0]));
    let marked: FxHashSet<usize> =
        links.flat_map(|product| [product.factors[0], product.result]).map(|tile| classes.find(tile.index())).collect();
    let is_marked = |product: &&Product| marked.contains(&classes.find(product.result.index()));
    products.iter().filter(is_marked).map(|product| product.op).collect()
}
