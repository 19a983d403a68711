//! Reductions and scans.
//!
//! A sum, maximum or the like along the last axis becomes a reducing `affine.parallel`. Any other reduction combines
//! whole slices into a buffer, which needs no identity and leaves the inner loop parallel for any combiner.

use tegula_dialects::affine::Build as _;
use tegula_dialects::arith::AtomicKind;
use tegula_dialects::tile;
use tegula_ir::{AffineExpr, Builder, Ir, Mapping, Op, Region, Result, Type, Value};

use super::element::needs_scalar_lowering;
use super::nest::{Index, Scope, long_axes};
use super::scratch::Buffer;
use super::{Lowering, is_tile};

/// How many partial results a reduction with its own combiner keeps side by side along the last axis.
const LANES: i64 = 16;

/// Gives the elements at one position of one slice.
type Slices<'a> = dyn Fn(&mut Builder, &mut Scope, &Index, AffineExpr) -> Vec<Value> + 'a;

/// The kind of a combiner that is one standard op on its two arguments.
fn standard_kind(ir: &Ir, combiner: Region) -> Option<AtomicKind> {
    let (&[left, right], &[combined]) = (ir.arguments(ir.entry(combiner)), ir.yielded(combiner)) else { return None };
    let op = ir.defining_op(combined).filter(|_| ir.ops(ir.entry(combiner)).count() == 2)?;
    let is_plain = ir.operands(op) == [left, right] || ir.operands(op) == [right, left];
    AtomicKind::of(ir, op).filter(|_| is_plain)
}

fn combine(b: &mut Builder, combiner: Region, left: &[Value], right: &[Value]) -> Vec<Value> {
    b.clone_body(combiner, &[left, right].concat(), &mut Mapping::default())
}

fn with_axis<T: Clone>(items: &[T], axis: usize, item: T) -> Vec<T> {
    [&items[..axis], &[item], &items[axis..]].concat()
}

fn without_axis(shape: &[i64], axis: usize) -> Vec<i64> {
    [&shape[..axis], &shape[axis + 1..]].concat()
}

fn load_all(b: &mut Builder, scope: &Scope, buffers: &[Buffer], index: &Index) -> Vec<Value> {
    buffers.iter().map(|buffer| buffer.load(b, scope, index)).collect()
}

fn store_all(b: &mut Builder, scope: &Scope, buffers: &[Buffer], index: &Index, values: &[Value]) {
    buffers.iter().zip(values).for_each(|(buffer, &value)| buffer.store(b, scope, index, value));
}

impl Lowering {
    pub(super) fn reduce(&mut self, b: &mut Builder, op: Op, reduce: &tile::Reduce) {
        let (shape, axis) = (b.ty(reduce.sources[0]).shape(), reduce.axis);
        let (length, rest) = (shape[axis], without_axis(shape, axis));
        let is_innermost = long_axes(shape).last() == Some(&axis) && length > 2;
        let slices = |b: &mut Builder, scope: &mut Scope, index: &Index, at| {
            self.elements(b, scope, &reduce.sources, &with_axis(index, axis, at))
        };
        let buffers = match standard_kind(b, reduce.combiner) {
            Some(kind) if is_innermost => vec![self.reduce_rows(b, reduce, kind, &rest, length, &slices)],
            _ if is_innermost && length > LANES && length % LANES == 0 => {
                let partial = self.fold(
                    b,
                    reduce,
                    &with_axis(&rest, rest.len(), LANES),
                    length / LANES,
                    &|b, scope, index, at| {
                        let (lane, index) = index.split_last().expect("the lanes are an axis");
                        slices(b, scope, index, at * LANES + lane.clone())
                    },
                );
                self.fold(b, reduce, &rest, LANES, &|b, scope, index, lane| {
                    load_all(b, scope, &partial, &with_axis(index, index.len(), lane))
                })
            }
            _ => self.fold(b, reduce, &rest, length, &slices),
        };
        b.results(op).zip(buffers).for_each(|(result, buffer)| self.bind(b, result, buffer));
    }

    /// Lowers the scalar `tile` ops in a combiner, ahead of its being copied.
    pub(super) fn lower_combiner(&self, ir: &mut Ir, op: Op) -> Result {
        for inner in ir.walk(op).collect::<Vec<_>>() {
            if ir.operands(inner).iter().copied().chain(ir.results(inner)).any(|value| is_tile(ir, value)) {
                return Err(ir.error(inner, "a combiner that uses tiles cannot be compiled for the CPU"));
            }
            if needs_scalar_lowering(ir, inner) {
                let lowered = self.scalar(&mut Builder::before(ir, inner), inner);
                ir.replace(inner, &[lowered]);
            }
        }
        Ok(())
    }

    fn buffers_like(&self, b: &mut Builder, tiles: &[Value], shape: &[i64]) -> Vec<Buffer> {
        b.types(tiles).into_iter().map(|ty| self.allocate(b, Type::tensor(shape, ty.element()))).collect()
    }

    fn reduce_rows(
        &self,
        b: &mut Builder,
        reduce: &tile::Reduce,
        kind: AtomicKind,
        shape: &[i64],
        length: i64,
        slices: &Slices,
    ) -> Buffer {
        let buffer = self.buffers_like(b, &reduce.sources, shape)[0];
        self.nest(b, &Scope::default(), shape, &reduce.sources, &|b, scope, index| {
            let total = b.affine_parallel(0..length, &[(kind, buffer.tile.element())], |b, variable| {
                let (mut inner, at) = scope.enter(variable);
                slices(b, &mut inner, index, at)
            });
            buffer.store(b, scope, index, total[0]);
        });
        buffer
    }

    /// Combines `count` slices of one shape, in order.
    fn fold(&self, b: &mut Builder, reduce: &tile::Reduce, shape: &[i64], count: i64, slices: &Slices) -> Vec<Buffer> {
        let buffers = self.buffers_like(b, &reduce.sources, shape);
        self.nest(b, &Scope::default(), shape, &[], &|b, scope, index| {
            let first = slices(b, scope, index, 0.into());
            store_all(b, scope, &buffers, index, &first);
        });
        Scope::default().repeat(b, 1..count, 1, |b, scope, at| {
            self.nest(b, scope, shape, &[], &|b, scope, index| {
                let (so_far, next) = (load_all(b, scope, &buffers, index), slices(b, scope, index, at.clone()));
                let combined = combine(b, reduce.combiner, &so_far, &next);
                store_all(b, scope, &buffers, index, &combined);
            });
        });
        buffers
    }

    pub(super) fn scan(&mut self, b: &mut Builder, op: Op, scan: &tile::Scan) {
        let (shape, axis) = (b.ty(scan.sources[0]).shape(), scan.axis);
        let (length, rest) = (shape[axis], without_axis(shape, axis));
        let buffers = self.buffers_like(b, &scan.sources, shape);
        let position =
            |index: &Index, at: AffineExpr| with_axis(index, axis, if scan.reverse { -at + (length - 1) } else { at });
        // One step of the scan. It gives the running values, which it also stores.
        let step = |b: &mut Builder, scope: &mut Scope, index: &Index, at, so_far: Option<&[Value]>| {
            let index = position(index, at);
            let next = self.elements(b, scope, &scan.sources, &index);
            let values = so_far.map_or(next.clone(), |so_far| combine(b, scan.combiner, so_far, &next));
            store_all(b, scope, &buffers, &index, &values);
            values
        };
        if long_axes(shape).last() == Some(&axis) {
            self.nest(b, &Scope::default(), &rest, &[], &|b, scope, index| {
                let first = step(b, scope, index, 0.into(), None);
                b.affine_for(1..length, 1, &first, |b, variable, so_far| {
                    let (mut inner, at) = scope.enter(variable);
                    step(b, &mut inner, index, at, Some(so_far))
                });
            });
        } else {
            self.nest(b, &Scope::default(), &rest, &[], &|b, scope, index| drop(step(b, scope, index, 0.into(), None)));
            Scope::default().repeat(b, 1..length, 1, |b, scope, at| {
                self.nest(b, scope, &rest, &[], &|b, scope, index| {
                    let so_far = load_all(b, scope, &buffers, &position(index, at.clone() - 1));
                    step(b, scope, index, at.clone(), Some(&so_far));
                });
            });
        }
        self.buffers.extend(b.results(op).zip(buffers));
    }
}
