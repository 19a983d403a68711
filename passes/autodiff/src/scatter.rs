//! The adjoint of `graph.scatter`: each update gathers its share from the place that it went to.

use tegula_dialects::arith::{AtomicKind, Build as _, IntPredicate};
use tegula_dialects::graph::{Boundary, Read, Scatter};
use tegula_ir::{Builder, Op, Type, Value};

use crate::cotangent::{Cotangent, convert};
use crate::nest::{box_of, yielded};
use crate::reverse::Reverse;
use crate::shares;
use crate::sizes::{Size, define, define_all, read, shape};
use crate::spread::scatter;
use crate::sweep::{Frame, is_inside};

/// What stands for the winning update at a place that has none.
const UNTOUCHED: i64 = -1;

impl Reverse {
    /// Stores what the updates need for their shares. It gives the operand, and what that gets.
    pub(crate) fn prepare_scatter(
        &mut self,
        b: &mut Builder,
        op: Op,
        it: &Scatter,
        cotangent: Value,
    ) -> (Value, Value) {
        let (weights, part) = match it.kind {
            AtomicKind::AddF => (Vec::new(), cotangent),
            AtomicKind::Assign => overwrite(b, op, it.into, cotangent),
            kind => combine(b, op, kind, it.into, cotangent),
        };
        self.weights.insert(op, weights);
        (it.into, part)
    }

    pub(crate) fn seed_scatter(&self, b: &mut Builder, frame: &mut Frame, op: Op) {
        let Scatter { kind, .. } = b.get(op).expect("no other op has a body with indices");
        let (result, element, update) = (b.result(op), yielded(b, op)[0], update(b, frame, op));
        let (place, weights) = (&update[1..], &self.weights[&op]);
        let value = read_or(b, self.totals[&result], place, 0);
        let mut seed = Cotangent::new(b, value);
        if kind == AtomicKind::Assign {
            let (winner, own) = (read_or(b, weights[0], place, UNTOUCHED), ordinal(b, op, &frame.index));
            seed = seed.only_if(b.cmpi(IntPredicate::Eq, winner, own), true);
        } else if kind != AtomicKind::AddF || b.def::<Read>(element).is_none() {
            // A dropped update gets nothing, whatever the derivative of what it came from.
            seed = seed.only_if(is_inside(b, result, place), true);
        }
        if !matches!(kind, AtomicKind::AddF | AtomicKind::Assign) {
            let weights: Vec<Value> = weights.iter().map(|&tensor| read_or(b, tensor, place, 0)).collect();
            let combined = read_or(b, result, place, 0);
            seed = seed.then(shares::share(b, kind, update[0], combined, &weights));
        }
        frame.add(b, element, seed);
    }
}

/// The value and then the place that the body of `op` yields in `frame`.
fn update(b: &Builder, frame: &Frame, op: Op) -> Vec<Value> {
    yielded(b, op).into_iter().map(|value| frame.values.get(value)).collect()
}

/// An element, or the number with the bits of `fill` beyond the edges.
fn read_or(b: &mut Builder, tensor: Value, place: &[Value], fill: i64) -> Value {
    let fill = Some(b.int(b.ty(tensor).element(), fill));
    b.value(Read { fill, boundary: Some(Boundary::Constant), ..Read::new(tensor, place) })
}

fn turns(b: &Builder, op: Op) -> Vec<Size> {
    box_of(b, op).expect("a scatter has indices")
}

/// How many updates come before the one at `index`.
fn ordinal(b: &mut Builder, op: Op, index: &[Value]) -> Value {
    let mut count = b.index(0);
    for (size, &place) in turns(b, op).into_iter().zip(index) {
        let size = size.value(b);
        let whole = b.muli(count, size);
        count = b.addi(whole, place);
    }
    b.cast_int(count, Type::I64)
}

/// A scatter to the same places as `op`, of what `value` makes of each update.
fn again(
    b: &mut Builder,
    op: Op,
    kind: AtomicKind,
    into: Value,
    value: impl FnOnce(&mut Builder, &[Value], &[Value]) -> Value,
) -> Value {
    scatter(b, kind, into, &turns(b, op), |b, index| {
        let frame = Frame::default().replay(b, op, index);
        let mut update = update(b, &frame, op);
        update[0] = value(b, index, &update);
        update
    })
}

/// The last update to each place, and the cotangent of the places that have none.
fn overwrite(b: &mut Builder, op: Op, into: Value, cotangent: Value) -> (Vec<Value>, Value) {
    let sizes = shape(b, into);
    let untouched = define(b, &sizes, |b, _| b.int(Type::I64, UNTOUCHED));
    let winners = again(b, op, AtomicKind::MaxS, untouched, |b, index, _| ordinal(b, op, index));
    let part = again(b, op, AtomicKind::Assign, cotangent, |b, _, update| b.zero(b.ty(update[0])));
    (vec![winners], part)
}

/// The weights of each place, and the operand's share, as one more element among those that were combined.
fn combine(b: &mut Builder, op: Op, kind: AtomicKind, into: Value, cotangent: Value) -> (Vec<Value>, Value) {
    let (sizes, result) = (shape(b, into), b.result(op));
    let tally = |(position, &combine): (usize, &AtomicKind)| {
        let start = define(b, &sizes, |b, index| {
            let (element, combined) = (read(b, into, index), read(b, result, index));
            shares::tally(b, kind, element, combined)[position]
        });
        again(b, op, combine, start, |b, _, update| {
            let combined = read_or(b, result, &update[1..], 0);
            shares::tally(b, kind, update[0], combined)[position]
        })
    };
    let tallies: Vec<Value> = shares::tallies(kind).iter().enumerate().map(tally).collect();
    let read_all = |b: &mut Builder, tensors: &[Value], index: &[Value]| -> Vec<Value> {
        tensors.iter().map(|&tensor| read(b, tensor, index)).collect()
    };
    let weights = define_all(b, &sizes, |b, index| {
        let (cotangent, tallies) = (read(b, cotangent, index), read_all(b, &tallies, index));
        shares::weights(b, kind, cotangent, &tallies)
    });
    let part = define(b, &sizes, |b, index| {
        let (element, combined, weights) = (read(b, into, index), read(b, result, index), read_all(b, &weights, index));
        let share = shares::share(b, kind, element, combined, &weights);
        let share = Cotangent::new(b, share.value).then(share).settle(b);
        convert(b, share, b.ty(element))
    });
    (weights, part)
}
