//! The terms of a statement, worked out for a whole tile of iterations at once.

use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::tile;
use tegula_ir::{Attr, Builder, OpDef, OpState, Type, Value};
use tegula_loops::sets::Index;
use tegula_loops::tree::{Condition, Operation, Statement, Term, TermId};

use super::arithmetic::{alike, all, combine, compare, evaluate, scale, sign_is, spread};
use super::place::Place;

/// A tile of iterations. What does not vary over it stays a scalar.
pub(super) struct Frame<'a> {
    pub(super) place: &'a Place<'a>,
    pub(super) statement: &'a Statement,
    /// The axes of the nest that the tile spans.
    pub(super) axes: Vec<usize>,
    pub(super) shape: Vec<i64>,
    /// What an element must meet to take part in the product.
    pub(super) conditions: &'a [Index],
    /// The terms that have been worked out.
    pub(super) terms: Vec<Option<Value>>,
}

/// The type that a tile holds a scalar as.
pub(super) fn held(ty: Type) -> Type {
    if ty == Type::INDEX { Type::I64 } else { ty }
}

/// The elements of `tile` in another shape.
pub(super) fn reshape(b: &mut Builder, tile: Value, shape: &[i64]) -> Value {
    if b.ty(tile).shape() == shape {
        return tile;
    }
    let reshape = tile::Reshape::new(b, tile, shape);
    b.value(reshape)
}

impl<'a> Frame<'a> {
    pub(super) fn new(place: &'a Place<'a>, axes: Vec<usize>, conditions: &'a [Index]) -> Self {
        let shape = axes.iter().map(|&axis| place.span(axis).cut.size).collect();
        Self { axes, shape, conditions, ..Self::scalar(place, &place.contraction.statement) }
    }

    /// One iteration of any statement of the nest.
    pub(super) fn scalar(place: &'a Place<'a>, statement: &'a Statement) -> Self {
        let terms = vec![None; statement.terms.len()];
        Self { place, statement, axes: Vec::new(), shape: Vec::new(), conditions: &[], terms }
    }

    /// How far along one of the tile's dimensions each element is.
    fn steps(&self, b: &mut Builder, dimension: usize) -> Value {
        let mut line = vec![1; self.shape.len()];
        line[dimension] = self.shape[dimension];
        let range = b.value(tile::Range::new(self.shape[dimension], Type::I64));
        let line = reshape(b, range, &line);
        let broadcast = tile::Broadcast::new(b, line, &self.shape);
        b.value(broadcast)
    }

    pub(super) fn index(&self, b: &mut Builder, index: &Index) -> Value {
        evaluate(b, index, &|b, var| {
            let corner = self.place.variable(b, var, |span| span.start);
            let dimension = self.axes.iter().position(|&axis| Some(axis) == self.place.axis_of(var));
            let Some(dimension) = dimension else { return corner };
            let steps = self.steps(b, dimension);
            let distance = scale(b, steps, self.place.contraction.axes[self.axes[dimension]].step);
            combine(b, Builder::addi, corner, distance)
        })
    }

    /// The tests that an element is not past the end of any axis for which `is_tested` holds.
    pub(super) fn inside(&self, b: &mut Builder, is_tested: &dyn Fn(usize) -> bool) -> Vec<Value> {
        let spans = self.axes.iter().enumerate().filter(|(_, axis)| is_tested(**axis));
        let spans = spans.map(|(dimension, &axis)| (dimension, self.place.span(axis)));
        let tests = spans.filter(|(_, span)| span.cut.is_clipped).map(|(dimension, span)| {
            let (steps, room) = (self.steps(b, dimension), b.subi(span.extent, span.start));
            compare(b, IntPredicate::Slt, steps, room)
        });
        tests.collect()
    }

    /// The tests of the conditions.
    pub(super) fn meets(&self, b: &mut Builder) -> Vec<Value> {
        let tests = self.conditions.iter().map(|condition| {
            let value = self.index(b, condition);
            sign_is(b, IntPredicate::Sge, value)
        });
        tests.collect()
    }

    /// Whether each element meets the conditions, and is this block's own along the axes for which `is_tested` holds.
    pub(super) fn owned(&self, b: &mut Builder, is_tested: &dyn Fn(usize) -> bool) -> Option<Value> {
        let mut tests = [self.inside(b, is_tested), self.meets(b)].concat();
        for (dimension, &axis) in self.axes.iter().enumerate().filter(|(_, axis)| is_tested(**axis)) {
            let span = self.place.span(axis);
            if span.cut.is_shifted {
                let (steps, shift) = (self.steps(b, dimension), b.subi(span.first, span.start));
                tests.push(compare(b, IntPredicate::Sge, steps, shift));
            }
        }
        self.mask(b, tests)
    }

    /// A tile that says where all the `tests` hold, unless there are none.
    pub(super) fn mask(&self, b: &mut Builder, tests: Vec<Value>) -> Option<Value> {
        all(b, tests).map(|mask| spread(b, mask, &self.shape))
    }

    pub(super) fn term(&mut self, b: &mut Builder, id: TermId) -> Value {
        if let Some(known) = self.terms[id.0 as usize] {
            return known;
        }
        let value = match self.statement.term(id) {
            Term::Constant(attr) => {
                let (ty, bits) = attr.ty().zip(attr.as_bits()).expect("a contraction's constants are numbers");
                b.value(arith::Constant { value: Attr::bits(held(ty), bits) })
            }
            Term::Outer(value, ty) if *ty == Type::INDEX => b.cast_int(self.place.inputs.values[value], Type::I64),
            Term::Outer(value, _) => self.place.inputs.values[value],
            Term::Index(index) => self.index(b, index),
            Term::Holds(conditions) => self.holds(b, conditions),
            Term::Load(access, _) => self.load(b, access),
            Term::Apply(operation, operands) => {
                let operand = |&operand| tegula_ir::limits::recurse(|| self.term(b, operand));
                let operands: Vec<Value> = operands.iter().map(operand).collect();
                apply(b, operation, &operands)
            }
        };
        self.terms[id.0 as usize] = Some(value);
        value
    }

    fn holds(&self, b: &mut Builder, conditions: &[Condition]) -> Value {
        let tests = conditions.iter().map(|condition| {
            let value = self.index(b, &condition.index);
            sign_is(b, if condition.is_equality { IntPredicate::Eq } else { IntPredicate::Sge }, value)
        });
        let tests = tests.collect();
        all(b, tests).unwrap_or_else(|| b.int(Type::I1, 1))
    }
}

pub(super) fn is<T: OpDef>(operation: &Operation) -> bool {
    operation.info.name() == T::INFO.name()
}

fn apply(b: &mut Builder, operation: &Operation, operands: &[Value]) -> Value {
    let operands = alike(b, operands);
    let from = operands.first().map_or(Type::I64, |&operand| b.ty(operand));
    let result = tile::shaped(from.shape(), held(operation.result));
    if is::<arith::IndexCastUI>(operation) && from.element().width() < result.element().width() {
        return b.value(arith::ExtUI::new(operands[0], result));
    }
    if is::<arith::IndexCast>(operation) || is::<arith::IndexCastUI>(operation) {
        return b.cast_int(operands[0], result);
    }
    let mut state = OpState::new(operation.info);
    state.operands.extend(operands);
    state.results.push(result);
    operation.attrs.iter().for_each(|(name, attr)| state.set_attr(*name, attr.clone()));
    let outer = b.locate(operation.location.clone());
    let op = b.create(state);
    b.locate(outer);
    b.result(op)
}
