//! Values that differ between the iterations of `threads` loops.
//!
//! Each such loop is an axis, numbered from the outermost. A value is a tile along just the axes that it depends on, so
//! inside `threads i` and `threads j`, of 8 and 32 lanes,
//!
//! ```text
//! alpha       f32                 a[i, k]     tensor<8xf32>
//! b[k, j]     tensor<32xf32>      c[i, j]     tensor<8x32xf32>
//! ```

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{self, AtomicKind, Build as _, IntPredicate};
use tegula_dialects::tile::{self, Broadcast, Range, Reduce, Reshape, Splat};
use tegula_ir::{Attr, Builder, Type, Value};
use tegula_loops::sets::{Atom, Index, Var};
use tegula_loops::tree::Condition;

/// A set of axes, with a bit for each.
pub(super) type Axes = u32;

/// A tile along `axes`, or a scalar if there are none.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub(super) value: Value,
    pub(super) axes: Axes,
}

impl From<Value> for Lanes {
    fn from(value: Value) -> Self {
        Self { value, axes: 0 }
    }
}

/// One `threads` loop: its index, which counts from zero, and its number of lanes.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) var: Var,
    pub(super) size: i64,
}

/// The axes around a place in a kernel, and the `i64` that each variable is there.
#[derive(Default)]
pub(super) struct Frame {
    pub(super) axes: Vec<Axis>,
    pub(super) variables: FxHashMap<Var, Lanes>,
}

/// The members of a set, outermost first.
fn members(axes: Axes) -> impl DoubleEndedIterator<Item = usize> {
    (0..Axes::BITS as usize).filter(move |axis| axes >> axis & 1 == 1)
}

/// The type that a kernel holds a number of type `ty` in.
pub(super) fn on_device(ty: Type) -> Type {
    if ty == Type::INDEX { Type::I64 } else { ty }
}

impl Frame {
    pub(super) fn enter(&mut self, b: &mut Builder, axis: Axis) {
        let value = b.value(Range::new(axis.size, Type::I64));
        self.variables.insert(axis.var, Lanes { value, axes: 1 << self.axes.len() });
        self.axes.push(axis);
    }

    pub(super) fn all(&self) -> Axes {
        (1 << self.axes.len()) - 1
    }

    pub(super) fn shape(&self, axes: Axes) -> Vec<i64> {
        members(axes).map(|axis| self.axes[axis].size).collect()
    }

    pub(super) fn axes_of(&self, index: &Index) -> Axes {
        index.vars().iter().fold(0, |axes, var| axes | self.variables[var].axes)
    }

    /// `lanes` along all of `axes`, which include its own.
    pub(super) fn spread(&self, b: &mut Builder, lanes: Lanes, axes: Axes) -> Value {
        if lanes.axes == axes {
            return lanes.value;
        } else if lanes.axes == 0 {
            return b.value(Splat::new(b, lanes.value, &self.shape(axes)));
        }
        let size = |axis: usize| if lanes.axes >> axis & 1 == 1 { self.axes[axis].size } else { 1 };
        let thin = b.value(Reshape::new(b, lanes.value, &members(axes).map(size).collect::<Vec<_>>()));
        b.value(Broadcast::new(b, thin, &self.shape(axes)))
    }

    /// What `build` makes of the operands, once they have one shape.
    pub(super) fn map(
        &self,
        b: &mut Builder,
        operands: &[Lanes],
        build: impl FnOnce(&mut Builder, &[Value]) -> Value,
    ) -> Lanes {
        let axes = operands.iter().fold(0, |axes, operand| axes | operand.axes);
        let values: Vec<Value> = operands.iter().map(|&operand| self.spread(b, operand, axes)).collect();
        Lanes { value: build(b, &values), axes }
    }

    pub(super) fn select(&self, b: &mut Builder, mask: Option<Lanes>, yes: Lanes, no: Lanes) -> Lanes {
        mask.map_or(yes, |mask| self.map(b, &[mask, yes, no], |b, x| b.select(x[0], x[1], x[2])))
    }

    /// Combines parts, unless there are none. Those with the same axes go first, while they are small.
    pub(super) fn fold(
        &self,
        b: &mut Builder,
        kind: AtomicKind,
        parts: impl IntoIterator<Item = Lanes>,
    ) -> Option<Lanes> {
        let mut groups = BTreeMap::<Axes, Value>::new();
        for Lanes { value, axes } in parts {
            groups.entry(axes).and_modify(|total| *total = kind.combine(b, *total, value)).or_insert(value);
        }
        let groups = groups.into_iter().map(|(axes, value)| Lanes { value, axes });
        groups.reduce(|total, next| self.map(b, &[total, next], |b, x| kind.combine(b, x[0], x[1])))
    }

    /// Combines each source along `gone`. All have the axes `axes`.
    pub(super) fn reduce(b: &mut Builder, sources: &[(AtomicKind, Value)], mut axes: Axes, gone: Axes) -> Vec<Lanes> {
        let mut values: Vec<Value> = sources.iter().map(|source| source.1).collect();
        for axis in members(gone & axes).rev() {
            let position = (axes & ((1 << axis) - 1)).count_ones() as usize;
            let reduce = Reduce::new(b, &values, position, |b, left, right| {
                sources.iter().enumerate().map(|(at, (kind, _))| kind.combine(b, left[at], right[at])).collect()
            });
            (values, axes) = (b.values(reduce), axes & !(1 << axis));
        }
        values.into_iter().map(|value| Lanes { value, axes }).collect()
    }

    /// The tile along `axes` that is `value` throughout.
    pub(super) fn constant(&self, b: &mut Builder, value: &Attr, axes: Axes) -> Lanes {
        let element = on_device(value.ty().expect("a number has a type"));
        let value = Attr::bits(tile::shaped(&self.shape(axes), element), value.as_bits().expect("it is a number"));
        Lanes { value: b.value(arith::Constant { value }), axes }
    }

    /// The part of `index` that all lanes share, and the rest. Loops seldom change the rest, which is the dear part.
    pub(super) fn split(&self, index: &Index) -> (Index, Index) {
        let terms = index.terms().iter().map(|(atom, times)| Index::from(atom.clone()) * *times);
        let varying = terms.filter(|term| self.axes_of(term) != 0).fold(Index::default(), |sum, term| sum + term);
        (index.clone() - varying.clone(), varying)
    }

    pub(super) fn index(&self, b: &mut Builder, index: &Index) -> Lanes {
        let mut parts = Vec::new();
        for (atom, times) in index.terms() {
            let Lanes { value, axes } = self.atom(b, atom);
            let factor = (*times != 1).then(|| b.int(b.ty(value), *times));
            parts.push(Lanes { value: factor.map_or(value, |factor| b.muli(value, factor)), axes });
        }
        if index.offset() != 0 || parts.is_empty() {
            parts.push(b.int(Type::I64, index.offset()).into());
        }
        self.fold(b, AtomicKind::AddI, parts).expect("there is a part")
    }

    fn atom(&self, b: &mut Builder, atom: &Atom) -> Lanes {
        let operands: Vec<Lanes> = atom.operands().iter().map(|operand| self.index(b, operand)).collect();
        match *atom {
            Atom::Var(var) => self.variables[&var],
            Atom::Quotient(_, divisor) => self.map(b, &operands, |b, x| divide(b, x[0], divisor)[0]),
            Atom::Remainder(_, divisor) => self.map(b, &operands, |b, x| divide(b, x[0], divisor)[1]),
            Atom::Min(_) => self.fold(b, AtomicKind::MinS, operands).expect("there are choices"),
            Atom::Max(_) => self.fold(b, AtomicKind::MaxS, operands).expect("there are choices"),
        }
    }

    /// Whether all the conditions hold, unless there are none.
    pub(super) fn holds(&self, b: &mut Builder, conditions: &[Condition]) -> Option<Lanes> {
        let answers: Vec<Lanes> = conditions.iter().map(|condition| self.condition(b, condition)).collect();
        self.fold(b, AtomicKind::AndI, answers)
    }

    /// An upper bound is spelt `lanes < bound`, which lets the analysis of accesses see whole vectors inside it.
    fn condition(&self, b: &mut Builder, condition: &Condition) -> Lanes {
        let (shared, varying) = self.split(&condition.index);
        let (predicate, left, right) = match varying.terms().first() {
            _ if condition.is_equality => (IntPredicate::Eq, varying, -shared),
            Some((_, ..0)) => (IntPredicate::Slt, -varying, shared + 1),
            Some(_) => (IntPredicate::Sge, varying, -shared),
            None => (IntPredicate::Sge, shared, varying),
        };
        let sides = [left, right].map(|side| self.index(b, &side));
        self.map(b, &sides, |b, x| b.cmpi(predicate, x[0], x[1]))
    }
}

/// The quotient by a positive number, rounded down, and the remainder.
fn divide(b: &mut Builder, dividend: Value, divisor: i64) -> [Value; 2] {
    let ty = b.ty(dividend);
    if divisor.count_ones() == 1 {
        let [shift, low_bits] = [divisor.ilog2().into(), divisor - 1].map(|number| b.int(ty, number));
        return [b.shrsi(dividend, shift), b.andi(dividend, low_bits)];
    }
    // Below zero, the floor is the complement of the complement's quotient.
    let [divisor, top] = [divisor, 63].map(|number| b.int(ty, number));
    let sign = b.shrsi(dividend, top);
    let magnitude = b.xori(dividend, sign);
    let truncated = b.value(arith::DivUI::new(magnitude, divisor));
    let quotient = b.xori(truncated, sign);
    let whole = b.muli(quotient, divisor);
    [quotient, b.subi(dividend, whole)]
}
