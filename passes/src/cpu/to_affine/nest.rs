//! Loop nests over a tile's positions.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::affine::{self, Build as _};
use tegula_dialects::arith::Build as _;
use tegula_dialects::scf::Build as _;
use tegula_ir::{AffineExpr, AffineMap, Builder, Ir, Op, Value};

use super::Lowering;
use super::lookahead::{Upcoming, prefetch};

/// A position in a tile, as expressions whose dimensions are the [`Scope`]'s induction variables.
pub(super) type Index = [AffineExpr];

/// What emits the code for one position.
pub(super) type Body<'a> = dyn Fn(&mut Builder, &mut Scope, &Index) + 'a;

/// Below this size an axis makes a poor innermost loop.
const SHORT_AXIS: i64 = 4;

/// A place inside some loops.
#[derive(Clone, Default)]
pub(super) struct Scope {
    variables: Vec<Value>,
    /// Whether every window is known to lie within its view here, so that it needs no guard.
    pub(super) is_whole: bool,
    /// The elements that have been worked out already.
    pub(super) known: FxHashMap<(Value, Vec<AffineExpr>), Value>,
}

impl Scope {
    /// The scope inside one more loop, and that loop's dimension.
    pub(super) fn enter(&self, variable: Value) -> (Scope, AffineExpr) {
        let mut inner = self.clone();
        inner.variables.push(variable);
        (inner, AffineExpr::Dim(self.variables.len()))
    }

    /// The map and operands that an affine op takes for these expressions.
    pub(super) fn map(&self, results: Vec<AffineExpr>) -> (AffineMap, Vec<Value>) {
        (AffineMap::new(self.variables.len(), 0, results), self.variables.clone())
    }

    /// An expression as an `index` value.
    pub(super) fn value(&self, b: &mut Builder, expression: &AffineExpr) -> Value {
        match expression {
            AffineExpr::Constant(constant) => b.index(*constant),
            AffineExpr::Dim(position) => self.variables[*position],
            _ => {
                let (map, operands) = self.map(vec![expression.clone()]);
                b.value(affine::Apply { map, operands })
            }
        }
    }

    /// Runs `body` in order for each of `range`, in steps. A single trip needs no loop.
    pub(super) fn repeat(
        &self,
        b: &mut Builder,
        range: std::ops::Range<i64>,
        step: i64,
        body: impl FnOnce(&mut Builder, &mut Scope, AffineExpr),
    ) {
        if range.end - range.start > step {
            b.affine_for(range, step, &[], |b, variable, _| {
                let (mut inner, at) = self.enter(variable);
                body(b, &mut inner, at);
                Vec::new()
            });
        } else if !range.is_empty() {
            body(b, &mut self.clone(), range.start.into());
        }
    }

    /// Emits one loop for each of `axes`, outermost first.
    pub(super) fn loops(&self, b: &mut Builder, shape: &[i64], axes: &[usize], is_parallel: bool, body: &Body) {
        self.descend(b, shape, axes, is_parallel, &mut vec![0.into(); shape.len()], body);
    }

    fn descend(
        &self,
        b: &mut Builder,
        shape: &[i64],
        axes: &[usize],
        is_parallel: bool,
        index: &mut Index,
        body: &Body,
    ) {
        let Some((&axis, rest)) = axes.split_first() else { return body(b, &mut self.clone(), index) };
        let mut inside = |b: &mut Builder, variable| {
            let (inner, at) = self.enter(variable);
            index[axis] = at;
            inner.descend(b, shape, rest, is_parallel, index, body);
            Vec::new()
        };
        if is_parallel {
            b.affine_parallel(0..shape[axis], &[], inside);
        } else {
            b.affine_for(0..shape[axis], 1, &[], |b, variable, _| inside(b, variable));
        }
    }
}

/// The axes that need a loop, in row-major order.
pub(super) fn long_axes(shape: &[i64]) -> Vec<usize> {
    (0..shape.len()).filter(|&axis| shape[axis] > 1).collect()
}

/// The axes that need a loop, with `innermost` last or, without one, the last that is long enough for a vector.
pub(super) fn loop_order(shape: &[i64], innermost: Option<usize>) -> Vec<usize> {
    let mut axes = long_axes(shape);
    let innermost = innermost.or_else(|| shape.iter().rposition(|&size| size >= SHORT_AXIS));
    axes.sort_by_key(|&axis| Some(axis) == innermost);
    axes
}

impl Lowering {
    /// Emits a parallel nest over `shape`, whose body works out elements of `tiles`.
    pub(super) fn nest(&self, b: &mut Builder, scope: &Scope, shape: &[i64], tiles: &[Value], body: &Body) {
        self.nest_ahead(b, scope, shape, tiles, &[], body);
    }

    /// The same, where each iteration of the outermost loop also prefetches its share of `matrices`.
    pub(super) fn nest_ahead(
        &self,
        b: &mut Builder,
        scope: &Scope,
        shape: &[i64],
        tiles: &[Value],
        matrices: &[Upcoming],
        body: &Body,
    ) {
        let axes = loop_order(shape, None);
        let (windows, (outermost, rest)) = (self.windows_under(b, tiles), axes.split_at(axes.len().min(1)));
        self.versions(b, scope, &windows, axes.len(), &|b, scope| {
            scope.loops(b, shape, outermost, true, &|b, scope, index| {
                for &axis in outermost.iter().filter(|_| !matrices.is_empty()) {
                    let row = scope.value(b, &index[axis]);
                    prefetch(b, matrices, row, shape[axis]);
                }
                scope.descend(b, shape, rest, true, &mut index.to_vec(), body);
            });
        });
    }

    /// Emits a nest of `depth` loops twice: without guards for when the windows of all `accesses` are whole, and with
    /// them otherwise. A single loop is emitted once, since the vectoriser splits it where its guards stop holding.
    pub(super) fn versions(
        &self,
        b: &mut Builder,
        scope: &Scope,
        accesses: &[Op],
        depth: usize,
        emit: &dyn Fn(&mut Builder, &Scope),
    ) {
        let windows = accesses.iter().map(|access| &self.windows[access]);
        let is_worthwhile = depth > 1 || windows.clone().any(|window| window.guesses_stride());
        let conditions: Vec<Value> = windows.filter_map(|window| window.is_whole).filter(|_| is_worthwhile).collect();
        let Some(are_whole) = conditions.into_iter().reduce(|all, next| b.andi(all, next)) else {
            return emit(b, scope);
        };
        let version = |is_whole| {
            move |b: &mut Builder| {
                emit(b, &Scope { is_whole, ..scope.clone() });
                Vec::new()
            }
        };
        b.if_else(are_whole, &[], version(true), version(false));
    }

    /// The `tile.read`s that working out `tiles` leads to.
    pub(super) fn windows_under(&self, ir: &Ir, tiles: &[Value]) -> Vec<Op> {
        let mut reads = self.expression(ir, tiles);
        reads.retain(|op| self.windows.contains_key(op));
        reads
    }

    /// The ops that working out `tiles` goes through: those of the tiles that have no buffer, or none yet.
    pub(super) fn expression(&self, ir: &Ir, tiles: &[Value]) -> Vec<Op> {
        let (mut ops, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), tiles.to_vec());
        while let Some(tile) = pending.pop() {
            let op = ir.defining_op(tile).filter(|_| super::is_tile(ir, tile) && !self.buffers.contains_key(&tile));
            if let Some(op) = op.filter(|&op| seen.insert(op)) {
                ops.push(op);
                pending.extend(ir.operands(op));
            }
        }
        ops
    }
}
