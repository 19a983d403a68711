//! The tile code for one block of a contraction's result.
//!
//! ```text
//! if the block has any element of the result:
//!   sums = the block of the result
//!   for each block of the depth that the conditions leave:
//!     sums = tile.dot(left, right, sums)         for each product; what is not to be added is zero on both sides
//!   the block of the result = sums
//! ```
//!
//! A ragged depth is the exception. There an element of one operand is added to some sums and not to others, so only
//! its partner can be zero, and `0 * inf` is not zero. But it is NaN, which no addition undoes: a block that ends with
//! a NaN is summed again, a step at a time, with just the additions that the nest makes.

use tegula_dialects::arith::{self, Build as _, FloatPredicate, IntPredicate};
use tegula_dialects::scf::Build as _;
use tegula_dialects::{llvm, tile};
use tegula_ir::{Builder, Ir, Result, Type, Value};
use tegula_loops::contraction::{Contraction, Matrix, Product, Role};
use tegula_loops::sets::Index;
use tegula_loops::tree::{Action, Path, Program, Statement, Term, TermId};

use super::arithmetic::{all, combine, number, scale, sign_is, spread};
use super::blocking::{Blocking, Cut};
use super::frame::{Frame, is, reshape};
use super::place::Place;
use super::{Inputs, Machine};

/// Gives the next sums, from those so far and a block of every axis.
type Update<'a> = dyn Fn(&mut Builder, &Place, Value) -> Value + 'a;

/// A contraction that has been cut into blocks, which may run in any order or at once.
pub(crate) struct Kernel {
    contraction: Contraction,
    blocking: Blocking,
    /// The conditions of both operands.
    depth_conditions: Vec<Index>,
}

impl Kernel {
    /// The kernel for the nest from the loop at `path` inwards, in a program that was lifted from the function `ir`.
    pub(crate) fn new(ir: &Ir, program: &Program, path: &Path, machine: Machine) -> Result<Self> {
        let mut contraction = Contraction::find(program, path)?;
        contraction.require_separate(program)?;
        contraction.products.iter_mut().for_each(|product| narrow(program, &contraction.statement, product));
        let blocking = Blocking::new(ir, program, &contraction, machine);
        let depth_conditions = [Matrix::Left, Matrix::Right].map(|side| contraction.conditions(side)).concat();
        Ok(Self { contraction, blocking, depth_conditions })
    }

    /// The number of blocks along each axis of the result. There are as many as their product.
    pub(crate) fn grid(&self) -> Vec<Index> {
        self.grid_axes().map(|axis| self.count(axis)).collect()
    }

    /// The axes of the result, from the one whose blocks are numbered most quickly.
    fn grid_axes(&self) -> impl Iterator<Item = usize> {
        [Role::Column, Role::Row, Role::Batch].into_iter().flat_map(|role| self.axes(role).rev())
    }

    fn axes(&self, role: Role) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.contraction.axes.len()).filter(move |&axis| self.contraction.axes[axis].role == role)
    }

    fn count(&self, axis: usize) -> Index {
        Index::greatest([self.blocking.cuts[axis].count(&self.contraction.axes[axis]), 0.into()])
    }

    /// Emits the block whose number is the `i64` value `block`.
    pub(crate) fn emit(&self, b: &mut Builder, block: Value, inputs: &Inputs) {
        let (mut place, mut rest) = (Place::new(&self.contraction, inputs), block);
        for axis in self.grid_axes() {
            let count = place.fixed(b, &Index::greatest([self.count(axis), 1.into()]));
            let along = b.value(arith::RemUI::new(rest, count));
            rest = b.value(arith::DivUI::new(rest, count));
            let cut = self.blocking.cuts[axis];
            let first = scale(b, along, cut.size);
            place.enter(b, axis, cut, first);
        }
        let conditions = self.contraction.preconditions.iter().chain(self.contraction.conditions(Matrix::Result));
        let tests = conditions.map(|condition| {
            let peak = place.peak(b, condition);
            sign_is(b, IntPredicate::Sge, peak)
        });
        let tests = tests.collect();
        match all(b, tests) {
            Some(is_live) => b.if_then(is_live, |b| self.block(b, &place)),
            None => self.block(b, &place),
        }
    }

    fn block(&self, b: &mut Builder, place: &Place) {
        let mut frame = self.frame(place, Matrix::Result);
        let before = frame.load_target(b);
        let before = reshape(b, before, &self.shape(Matrix::Result));
        let depth: Vec<(usize, Cut)> = self.axes(Role::Depth).map(|axis| (axis, self.blocking.cuts[axis])).collect();
        let sums = self.descend(b, place, &depth, before, &|b, place, sums| self.multiply(b, place, sums));
        let mut sums = reshape(b, sums, &frame.shape);
        if self.contraction.is_ragged && b.ty(sums).element().is_float() {
            let (is_spoilt, ty) = (has_nan(b, &frame, sums), b.ty(sums));
            sums = b.if_else(is_spoilt, &[ty], |b| vec![self.sum_stepwise(b, place)], |_| vec![sums])[0];
        }
        frame.store_target(b, sums);
    }

    fn frame<'a>(&'a self, place: &'a Place<'a>, matrix: Matrix) -> Frame<'a> {
        let axes = matrix.roles().into_iter().flat_map(|role| self.tiled(role));
        Frame::new(place, axes.collect(), self.contraction.conditions(matrix))
    }

    fn tiled(&self, role: Role) -> impl Iterator<Item = usize> {
        self.blocking.tiled.iter().copied().filter(move |&axis| self.contraction.axes[axis].role == role)
    }

    /// The shape that `tile.dot` takes a matrix in.
    fn shape(&self, matrix: Matrix) -> [i64; 2] {
        matrix.roles().map(|role| self.tiled(role).map(|axis| self.blocking.cuts[axis].size).product())
    }

    /// Emits a loop over the blocks of each axis of `depth`, around `update`.
    fn descend(&self, b: &mut Builder, place: &Place, depth: &[(usize, Cut)], sums: Value, update: &Update) -> Value {
        let Some((&(axis, cut), inner)) = depth.split_first() else { return update(b, place, sums) };
        let step = |b: &mut Builder, first: Value, sums: Value| {
            let mut place = place.clone();
            place.enter(b, axis, cut, first);
            self.descend(b, &place, inner, sums, update)
        };
        if cut.is_single {
            let first = number(b, 0);
            return step(b, first, sums);
        }
        let ([lower, upper], size) = (self.range(b, place, axis), number(b, cut.size));
        b.for_loop(lower, upper, size, &[sums], |b, first, sums| vec![step(b, first, sums[0])])[0]
    }

    /// The positions of a depth axis outside which the conditions fail throughout the block.
    fn range(&self, b: &mut Builder, place: &Place, axis: usize) -> [Value; 2] {
        let axis = &self.contraction.axes[axis];
        let (mut lower, mut upper) = (number(b, 0), place.fixed(b, &axis.extent));
        for condition in &self.depth_conditions {
            let at_lower = condition.with(axis.var, &axis.lower);
            match condition.stride(axis.var).filter(|_| place.decides(&at_lower)) {
                Some(1) => {
                    let peak = place.peak(b, &at_lower);
                    let least = scale(b, peak, -1);
                    lower = b.maxsi(lower, least);
                }
                Some(-1) => {
                    let end = place.peak(b, &(at_lower + 1));
                    upper = b.minsi(upper, end);
                }
                _ => {}
            }
        }
        [lower, upper]
    }

    fn multiply(&self, b: &mut Builder, place: &Place, sums: Value) -> Value {
        let [mut left, mut right] = [Matrix::Left, Matrix::Right].map(|side| self.frame(place, side));
        self.contraction.products.iter().fold(sums, |sums, product| {
            let element = b.ty(sums).element();
            let lhs = multiply_out(b, &mut left, &product.left, product.is_negated, element);
            let rhs = multiply_out(b, &mut right, &product.right, false, element);
            let [lhs, rhs] = [(&left, lhs, Matrix::Left), (&right, rhs, Matrix::Right)].map(|(frame, tile, side)| {
                let tile = self.zero_unused(b, frame, tile);
                reshape(b, tile, &self.shape(side))
            });
            b.value(tile::Dot::new(lhs, rhs, sums, tile::Precision::Ieee))
        })
    }

    /// An operand with zero wherever its elements are not to be added.
    fn zero_unused(&self, b: &mut Builder, frame: &Frame, tile: Value) -> Value {
        let is_depth = |axis: usize| self.contraction.axes[axis].role == Role::Depth;
        let is_shifted = self.tiled(Role::Depth).any(|axis| self.blocking.cuts[axis].is_shifted);
        let source = b.def::<tile::Reshape>(tile).map_or(tile, |reshape| reshape.source);
        let is_padded = b.def::<tile::Read>(source).is_some() && !is_shifted;
        let Some(mask) = frame.owned(b, &|axis| is_depth(axis) && !is_padded) else { return tile };
        let zero = b.zero(b.ty(tile));
        b.select(mask, tile, zero)
    }

    /// The block's sums, by running the statement on the whole block for each step of depth.
    fn sum_stepwise(&self, b: &mut Builder, place: &Place) -> Value {
        let Action::Store(_, value) = self.contraction.statement.action else { unreachable!("a contraction stores") };
        let conditions = [&self.depth_conditions, self.contraction.conditions(Matrix::Result)].concat();
        let depth: Vec<(usize, Cut)> = self.axes(Role::Depth).map(|axis| (axis, Cut::SCALAR)).collect();
        let before = self.frame(place, Matrix::Result).load_target(b);
        self.descend(b, place, &depth, before, &|b, place, sums| {
            let mut frame = Frame { conditions: &conditions, ..self.frame(place, Matrix::Result) };
            frame.terms[self.contraction.accumulator.0 as usize] = Some(sums);
            let next = frame.term(b, value);
            frame.owned(b, &|_| false).map_or(next, |is_added| b.select(is_added, next, sums))
        })
    }
}

/// Leaves the widening of two factors to `tile.dot`, if tensor cores multiply what they are widened from.
fn narrow(program: &Program, statement: &Statement, product: &mut Product) {
    let source = |factors: &[TermId]| {
        let (&[only], false) = (factors, product.is_negated) else { return None };
        let Term::Apply(operation, operands) = statement.term(only) else { return None };
        let widens =
            (is::<arith::ExtF>(operation) || is::<arith::ExtSI>(operation)) && operation.result.width() == Some(32);
        match statement.term(*operands.first().filter(|_| widens)?) {
            Term::Load(access, _) => Some((operands[0], program.buffer(access.buffer).element)),
            Term::Apply(operation, _) => Some((operands[0], operation.result)),
            _ => None,
        }
    };
    if let (Some((left, ty)), Some((right, other))) = (source(&product.left), source(&product.right))
        && ty == other
        && [Type::F16, Type::BF16, Type::I8].contains(&ty)
    {
        (product.left, product.right) = (vec![left], vec![right]);
    }
}

/// The product of `factors`, as a tile. That of none is a one of the type `element`.
pub(super) fn multiply_out(
    b: &mut Builder,
    frame: &mut Frame,
    factors: &[TermId],
    is_negated: bool,
    element: Type,
) -> Value {
    let constant = |b: &mut Builder, value: i8| {
        if element.is_float() { b.float(element, value.into()) } else { b.int(element, value.into()) }
    };
    let mut values: Vec<Value> = factors.iter().map(|&factor| frame.term(b, factor)).collect();
    values.extend(is_negated.then(|| constant(b, -1)));
    values.sort_by_key(|&value| b.ty(value).is_tensor());
    let multiply = if element.is_float() { Builder::mulf } else { Builder::muli };
    let product = values.into_iter().reduce(|product, next| combine(b, multiply, product, next));
    let product = product.unwrap_or_else(|| constant(b, 1));
    spread(b, product, &frame.shape)
}

/// Whether any element of `sums` that the block owns is NaN.
fn has_nan(b: &mut Builder, frame: &Frame, sums: Value) -> Value {
    let is_nan = b.cmpf(FloatPredicate::Uno, sums, sums);
    let mut found = b.value(arith::ExtUI::new(is_nan, Type::tensor(&frame.shape, Type::I32)));
    if let Some(is_owned) = frame.owned(b, &|_| true) {
        let none = b.zero(b.ty(found));
        found = b.select(is_owned, found, none);
    }
    for axis in (0..frame.shape.len()).rev() {
        let reduce = tile::Reduce::new(b, &[found], axis, |b, lhs, rhs| vec![b.ori(lhs[0], rhs[0])]);
        found = b.value(reduce);
    }
    // The nest may store a poison sum, but nothing may branch on one.
    let (found, none) = (b.value(llvm::Freeze { operand: found }), b.zero(Type::I32));
    b.cmpi(IntPredicate::Ne, found, none)
}
