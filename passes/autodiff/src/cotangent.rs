//! The cotangent of a number, with the conditions under which it has one.
//!
//! A zero would not do for the branch that a `select` turns down, since that branch's derivative may be infinite. So
//! the conditions travel beside the value, and are applied only where it is added or stored.

use tegula_dialects::arith::{Build as _, ExtF, TruncF};
use tegula_ir::{Builder, Type, Value};

use crate::rules::Partial;

/// The type that the cotangents of floats of type `ty` are computed and summed in.
pub(crate) fn working(ty: Type) -> Type {
    if ty.width() < Type::F32.width() { Type::F32 } else { ty }
}

/// Widens or narrows a float to `ty`, unless it has that type.
pub(crate) fn convert(b: &mut Builder, value: Value, ty: Type) -> Value {
    match b.def::<ExtF>(value) {
        _ if b.ty(value) == ty => value,
        Some(ExtF { operand, .. }) if b.ty(operand) == ty => operand,
        _ if b.ty(value).width() < ty.width() => b.value(ExtF::new(value, ty)),
        _ => b.value(TruncF::new(value, ty)),
    }
}

/// A float in its [working] type. An integer stays as it is.
pub(crate) fn widen(b: &mut Builder, value: Value) -> Value {
    let ty = b.ty(value);
    if ty.is_float() { convert(b, value, working(ty)) } else { value }
}

/// Adds in the wider of the two types.
pub(crate) fn add(b: &mut Builder, first: Value, second: Value) -> Value {
    let (first, second) = alike(b, first, second);
    b.addf(first, second)
}

fn alike(b: &mut Builder, first: Value, second: Value) -> (Value, Value) {
    let ty = std::cmp::max_by_key(b.ty(first), b.ty(second), |ty| ty.width());
    (convert(b, first, ty), convert(b, second, ty))
}

/// An `i1`, and what it must be.
type Condition = (Value, bool);

#[derive(Clone)]
pub(crate) struct Cotangent {
    /// It has a working type, and means nothing unless the conditions hold.
    pub(crate) value: Value,
    /// From the outermost `select` inwards. One may be poison where an earlier one fails.
    conditions: Vec<Condition>,
}

impl Cotangent {
    pub(crate) fn new(b: &mut Builder, value: Value) -> Self {
        Self { value: widen(b, value), conditions: Vec::new() }
    }

    /// Another value under the same conditions, and perhaps one more.
    pub(crate) fn then(&self, Partial { value, condition }: Partial) -> Self {
        let same = Self { value, conditions: self.conditions.clone() };
        match condition {
            Some(condition) => same.only_if(condition, true),
            None => same,
        }
    }

    pub(crate) fn only_if(mut self, condition: Value, wanted: bool) -> Self {
        if !self.conditions.contains(&(condition, wanted)) {
            self.conditions.push((condition, wanted));
        }
        self
    }

    /// The value, or zero where there is none.
    pub(crate) fn settle(&self, b: &mut Builder) -> Value {
        select(b, &self.conditions, self.value)
    }

    /// One, or zero where there is no value.
    pub(crate) fn presence(&self, b: &mut Builder) -> Value {
        let one = b.float(Type::F32, 1.0);
        select(b, &self.conditions, one)
    }

    pub(crate) fn plus(&self, b: &mut Builder, other: &Self) -> Self {
        let shared = self.conditions.iter().zip(&other.conditions).take_while(|(mine, its)| mine == its).count();
        let (mut conditions, mine, its) =
            (self.conditions[..shared].to_vec(), &self.conditions[shared..], &other.conditions[shared..]);
        let (first, second) = alike(b, self.value, other.value);
        if let (&[(condition, wanted)], &[opposite]) = (mine, its)
            && opposite == (condition, !wanted)
        {
            let value = if wanted { b.select(condition, first, second) } else { b.select(condition, second, first) };
            return Self { value, conditions };
        }
        let (first, second) = (select(b, mine, first), select(b, its, second));
        if !mine.is_empty() && !its.is_empty() {
            let always = b.int(Type::I1, 1);
            let (mine, its) = (select(b, mine, always), select(b, its, always));
            conditions.push((b.ori(mine, its), true));
        }
        Self { value: b.addf(first, second), conditions }
    }
}

/// `value` where all the conditions hold, and zero elsewhere.
fn select(b: &mut Builder, conditions: &[Condition], value: Value) -> Value {
    let zero = b.zero(b.ty(value));
    conditions.iter().rfold(value, |value, &(condition, wanted)| {
        if wanted { b.select(condition, value, zero) } else { b.select(condition, zero, value) }
    })
}
