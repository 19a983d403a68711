//! The adjoint of a read that cannot be inverted: a scatter over the loops that its subscripts depend on, of the sum
//! over the others.

use tegula_dialects::arith::{AtomicKind, Build as _, IntPredicate, RemSI};
use tegula_dialects::graph::{Boundary, Read, Scatter};
use tegula_ir::{AffineExpr, Builder, Mapping, Type, Value};

use crate::cotangent::convert;
use crate::nest::{Loop, Slice, loops};
use crate::reads::Site;
use crate::reverse::Reverse;
use crate::sizes::{Size, plus, reduce};
use crate::subscripts::emit;
use crate::sweep::{Descent, Payload};

/// `into`, combined with what `update` gives at each index: a value, and then its place.
pub(crate) fn scatter(
    b: &mut Builder,
    kind: AtomicKind,
    into: Value,
    sizes: &[Size],
    update: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
) -> Value {
    let (shape, sizes) = Size::split(sizes);
    let scatter = Scatter::new(b, kind, into, &shape, &sizes, update);
    b.value(scatter)
}

impl Reverse {
    /// `into`, with what the read at `site` passes to each element added.
    pub(crate) fn spread(&self, b: &mut Builder, site: &Site, into: Value, payload: Payload) -> Value {
        let slice = Slice::of(b, &site.read.indices, &site.loops);
        let (used, others): (Vec<Loop>, Vec<Loop>) = site.loops.iter().partition(|it| slice.uses(it));
        let others: Vec<Loop> = others.into_iter().filter(|it| !it.is_ragged).collect();
        let sizes: Vec<Size> = used.iter().map(|it| self.longest(b, site, it)).collect();
        scatter(b, AtomicKind::AddF, into, &sizes, |b, outer| {
            let value = reduce(b, plus, &others.iter().map(|it| it.size).collect::<Vec<_>>(), |b, inner| {
                let index = indices(site, &[&used[..], &others].concat(), &[outer, inner].concat());
                let descent = Descent { path: &site.path, index: &index, kind: plus };
                self.descend(b, &self.top, descent, &|b, frame| frame.payload(b, site.element, payload))
            });
            let mut update = vec![convert(b, value, b.ty(into).element())];
            update.extend((0..site.sizes.len()).map(|axis| self.place(b, site, axis, &used, outer)));
            update
        })
    }

    /// The most turns that a loop takes.
    fn longest(&self, b: &mut Builder, site: &Site, target: &Loop) -> Size {
        let Some(size) = target.size.dynamic().filter(|_| target.is_ragged) else {
            return if b.parent_op(target.owner) == Some(b.root()) {
                target.size
            } else {
                target.size.at_least_zero(b)
            };
        };
        let path = &site.path[..site.path.iter().position(|&op| op == target.owner).unwrap_or(0)];
        let (around, zero) = (loops(b, path), b.index(0));
        let slice = Slice::of(b, &[size], &around);
        let index: Vec<Option<Value>> = around.iter().map(|it| (!slice.uses(it)).then_some(zero)).collect();
        let descent = Descent { path, index: &index, kind: |_: Type| AtomicKind::MaxS };
        Size::Dynamic(self.descend(b, &self.top, descent, &|_, frame| frame.values.get(size))).at_least_zero(b)
    }

    /// Where along `axis` the read is, when the loops `used` are at `turn`. It is -1 beyond the end of a ragged loop.
    fn place(&self, b: &mut Builder, site: &Site, axis: usize, used: &[Loop], turn: &[Value]) -> Value {
        let Read { map, indices: operands, boundary, .. } = &site.read;
        let (expr, boundary) = (&map.results()[axis], boundary.filter(|_| !self.covers(b, site, axis)));
        let compute = |b: &mut Builder, values: &Mapping| {
            let operands: Vec<Value> = operands.iter().map(|&operand| values.get(operand)).collect();
            let place = emit(b, expr, &operands, &[]);
            fold(b, boundary, place, site.sizes[axis])
        };
        let mentioned: Vec<Value> =
            (0..operands.len()).filter(|&it| mentions(expr, it)).map(|it| operands[it]).collect();
        let slice = Slice::of(b, &mentioned, &site.loops);
        if !used.iter().any(|it| it.is_ragged && slice.uses(it)) {
            let mut values = Mapping::default();
            values.zip(&used.iter().map(|it| it.index).collect::<Vec<_>>(), turn);
            site.path.first().into_iter().for_each(|&stage| slice.copy(b, stage, &mut values));
            return compute(b, &values);
        }
        // A sum of no turns is 0, so the place goes through it raised by one.
        let (zero, one) = (b.index(0), b.index(1));
        let index: Vec<Option<Value>> = indices(site, used, turn).into_iter().map(|it| it.or(Some(zero))).collect();
        let descent = Descent { path: &site.path, index: &index, kind: plus };
        let raised = self.descend(b, &self.top, descent, &|b, frame| {
            let place = compute(b, &frame.values);
            b.addi(place, one)
        });
        b.subi(raised, one)
    }
}

/// For each loop of `site`, its value if it is one of `known`.
fn indices(site: &Site, known: &[Loop], values: &[Value]) -> Vec<Option<Value>> {
    site.loops.iter().map(|it| Some(values[known.iter().position(|known| known.index == it.index)?])).collect()
}

fn mentions(expr: &AffineExpr, operand: usize) -> bool {
    match expr {
        AffineExpr::Binary(_, sides) => mentions(&sides.0, operand) || mentions(&sides.1, operand),
        _ => *expr == AffineExpr::Dim(operand),
    }
}

/// The place inside an axis that stands for `place`. A scatter drops what is beyond a `constant` boundary by itself.
fn fold(b: &mut Builder, boundary: Option<Boundary>, place: Value, size: Size) -> Value {
    let (size, zero, one) = (size.value(b), b.index(0), b.index(1));
    let wrap = |b: &mut Builder, period| {
        let remainder = b.value(RemSI::new(place, period));
        let (is_negative, raised) = (b.cmpi(IntPredicate::Slt, remainder, zero), b.addi(remainder, period));
        b.select(is_negative, raised, remainder)
    };
    match boundary {
        None | Some(Boundary::Constant) => place,
        Some(Boundary::Wrap) => wrap(b, size),
        Some(Boundary::Clamp) => {
            let last = b.subi(size, one);
            let capped = b.minsi(place, last);
            b.maxsi(capped, zero)
        }
        Some(Boundary::Mirror) => {
            let period = b.addi(size, size);
            let (turn, last) = (wrap(b, period), b.subi(period, one));
            let back = b.subi(last, turn);
            b.minsi(turn, back)
        }
    }
}
