//! The sizes of tensors and loops, which of them are equal, and short ways to build over them.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{AtomicKind, Build as _, CmpI, IntPredicate, MaxSI};
use tegula_dialects::cf;
use tegula_dialects::graph::{Define, Dim, Read, Reduce, Reshape, Scan, Scatter};
use tegula_ir::{Builder, DYNAMIC, Ir, Type, Value};

use crate::nest::top;

/// The size of an axis or of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Size {
    Static(i64),
    Dynamic(Value),
}

impl Size {
    /// The entries of `shape`, of which `values` has the dynamic ones.
    pub(crate) fn list(shape: &[i64], values: &[Value]) -> Vec<Self> {
        let mut values = values.iter().copied().map(Self::Dynamic);
        shape
            .iter()
            .filter_map(|&size| if size == DYNAMIC { values.next() } else { Some(Self::Static(size)) })
            .collect()
    }

    /// The reverse of [`list`](Self::list).
    pub(crate) fn split(sizes: &[Self]) -> (Vec<i64>, Vec<Value>) {
        let shape = sizes.iter().map(|size| if let Self::Static(number) = size { *number } else { DYNAMIC });
        (shape.collect(), sizes.iter().filter_map(|size| size.dynamic()).collect())
    }

    pub(crate) fn dynamic(self) -> Option<Value> {
        if let Self::Dynamic(value) = self { Some(value) } else { None }
    }

    pub(crate) fn value(self, b: &mut Builder) -> Value {
        match self {
            Self::Static(number) => b.index(number),
            Self::Dynamic(value) => value,
        }
    }

    /// The size of a tensor that holds something for each turn of a loop. A reduction's own may be negative.
    pub(crate) fn at_least_zero(self, b: &mut Builder) -> Self {
        match self {
            Self::Static(number) => Self::Static(number.max(0)),
            Self::Dynamic(value) if b.def::<Dim>(value).is_some() => self,
            Self::Dynamic(value) => {
                let zero = b.index(0);
                Self::Dynamic(b.maxsi(value, zero))
            }
        }
    }

    /// Whether `place` is from zero to just below this size.
    pub(crate) fn contains(self, b: &mut Builder, place: Value) -> Value {
        let (zero, size) = (b.index(0), self.value(b));
        let (is_above, is_below) = (b.cmpi(IntPredicate::Sge, place, zero), b.cmpi(IntPredicate::Slt, place, size));
        b.andi(is_above, is_below)
    }
}

/// The sizes of a tensor. They are those that it was made with, so that asking does not keep it alive.
pub(crate) fn shape(b: &mut Builder, mut tensor: Value) -> Vec<Size> {
    while let Some(operand) = shaped_by(b, tensor) {
        tensor = operand;
    }
    let shape = b.ty(tensor).shape();
    let stated = b.def::<Define>(tensor).map(|define| define.sizes);
    let sizes = stated.or_else(|| b.def::<Reshape>(tensor).map(|reshape| reshape.sizes)).unwrap_or_else(|| {
        let dynamic = (0..shape.len()).filter(|&axis| shape[axis] == DYNAMIC);
        dynamic.map(|axis| b.value(Dim { source: tensor, axis })).collect()
    });
    Size::list(shape, &sizes)
}

fn shaped_by(ir: &Ir, tensor: Value) -> Option<Value> {
    ir.def::<Scan>(tensor).map(|scan| scan.source).or_else(|| ir.def::<Scatter>(tensor).map(|scatter| scatter.into))
}

/// Tensors whose elements `body` gives.
pub(crate) fn define_all(
    b: &mut Builder,
    sizes: &[Size],
    body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    let (shape, values) = Size::split(sizes);
    let stage = Define::tensors(b, &shape, &values, body);
    b.values(stage)
}

/// The tensor whose elements `body` gives.
pub(crate) fn define(b: &mut Builder, sizes: &[Size], body: impl FnOnce(&mut Builder, &[Value]) -> Value) -> Value {
    define_all(b, sizes, |b, index| vec![body(b, index)])[0]
}

/// Combines `term` over a box with the kind that `kind` gives for its type. With no sizes it is just the term.
pub(crate) fn reduce(
    b: &mut Builder,
    kind: fn(Type) -> AtomicKind,
    sizes: &[Size],
    term: impl FnOnce(&mut Builder, &[Value]) -> Value,
) -> Value {
    if sizes.is_empty() {
        return term(b, &[]);
    }
    let (shape, values) = Size::split(sizes);
    let reduce = Reduce::new(b, AtomicKind::AddF, &shape, &values, |b, index| vec![term(b, index)]);
    b.value(Reduce { kind: Some(kind(reduce.results[0])), ..reduce })
}

/// The kind that adds numbers of this type.
pub(crate) fn plus(ty: Type) -> AtomicKind {
    if ty.is_float() { AtomicKind::AddF } else { AtomicKind::AddI }
}

pub(crate) fn read(b: &mut Builder, tensor: Value, index: &[Value]) -> Value {
    b.value(Read::new(tensor, index))
}

/// What a size is, apart from the op that spells it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Meaning {
    Plain(Size),
    Axis(Value, usize),
}

/// Which sizes are known to be equal.
#[derive(Default)]
pub(crate) struct Equalities {
    parents: FxHashMap<Meaning, Meaning>,
}

impl Equalities {
    /// Takes the assertions out of a function, which was run before its gradient is, and keeps what they equate.
    pub(crate) fn take(ir: &mut Ir) -> Self {
        let mut known = Self::default();
        for op in ir.ops(top(ir)).collect::<Vec<_>>() {
            let Some(cf::Assert { condition, .. }) = ir.get(op) else { continue };
            if let Some(CmpI { predicate: IntPredicate::Eq, lhs, rhs }) = ir.def(condition) {
                known.equate(ir, Size::Dynamic(lhs), Size::Dynamic(rhs));
            }
            ir.erase(op);
        }
        known
    }

    pub(crate) fn equate(&mut self, ir: &Ir, first: Size, second: Size) {
        let (first, second) = (self.find(ir, first), self.find(ir, second));
        if first != second {
            self.parents.insert(first, second);
        }
    }

    /// Whether loops of these sizes take the same turns.
    pub(crate) fn same(&self, ir: &Ir, first: Size, second: Size) -> bool {
        self.find(ir, first) == self.find(ir, second)
    }

    fn find(&self, ir: &Ir, size: Size) -> Meaning {
        let mut meaning = Meaning::Plain(size);
        if let Size::Dynamic(value) = size {
            if let Some(max) = ir.def::<MaxSI>(value).filter(|max| ir.constant_int(max.rhs) == Some(0)) {
                return self.find(ir, Size::Dynamic(max.lhs));
            } else if let Some(Dim { source, axis }) = ir.def(value) {
                meaning = Meaning::Axis(source, axis);
            } else if let Some(number) = ir.constant_int(value) {
                meaning = Meaning::Plain(Size::Static(number));
            }
        }
        while let Some(&parent) = self.parents.get(&meaning) {
            meaning = parent;
        }
        meaning
    }
}
