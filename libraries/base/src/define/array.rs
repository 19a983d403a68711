//! The tensors of a definition, and their sizes.

use tegula::dialects::arith::{AddI, FloorDivSI, MulI, SubI};
use tegula::dialects::graph::{Boundary, Dim, Names, Read};
use tegula::ir::{AffineExpr, AffineMap, AffineOperator, DYNAMIC, Ir, Value};

use super::{Body, Expr};
use crate::DType;

/// The size of an axis or of a loop.
#[derive(Clone, Copy)]
pub struct Size<'b> {
    body: &'b Body,
    /// What it is in this call.
    now: usize,
    /// Unless it is fixed.
    value: Option<Value>,
    /// What a schedule calls a loop of this size, or nothing.
    name: &'static str,
}

impl<'b> Size<'b> {
    pub(super) fn new(body: &'b Body, now: usize, value: Option<Value>) -> Self {
        Self { body, now, value, name: "" }
    }

    /// The same size, for a loop that schedules know by `name`.
    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub(super) fn names(sizes: &[Self]) -> Names {
        let named = sizes.iter().rposition(|size| !size.name.is_empty()).map_or(0, |last| last + 1);
        sizes[..named].iter().map(|size| size.name).collect()
    }

    /// A size that is worked out inside a body, such as the length of a sparse row. Only a reduction may have one.
    pub fn computed(size: Expr<'b>) -> Self {
        Self::new(size.body, 0, Some(size.value()))
    }

    /// The size as an `index`.
    pub fn expr(self) -> Expr<'b> {
        self.value.map_or_else(|| self.body.index(self.now as i64), |value| Expr::new(self.body, value, DType::Index))
    }

    /// A shape, and the values of its dynamic entries.
    pub(crate) fn mixed(sizes: &[Self]) -> (Vec<i64>, Vec<Value>) {
        let shape = sizes.iter().map(|size| if size.value.is_some() { DYNAMIC } else { size.now as i64 }).collect();
        (shape, sizes.iter().filter_map(|size| size.value).collect())
    }
}

/// A tensor inside a definition: one of its inputs, or something that it has defined.
#[derive(Clone, Copy)]
pub struct Array<'b> {
    body: &'b Body,
    value: Value,
    dtype: DType,
    /// Its place among the body's shapes.
    shape: usize,
}

impl<'b> Array<'b> {
    pub(super) fn new(body: &'b Body, value: Value, dtype: DType, sizes: &[Size]) -> Self {
        let shapes = &mut body.0.borrow_mut().shapes;
        shapes.push(sizes.iter().map(|size| (size.now, size.value)).collect());
        Self { body, value, dtype, shape: shapes.len() - 1 }
    }

    /// A tensor of the function's own block, which has this shape in this call.
    pub(crate) fn of(body: &'b Body, source: Value, dtype: DType, shape: &[usize]) -> Self {
        let dimension =
            |axis| body.build_first(|b| (b.ty(source).shape()[axis] == DYNAMIC).then(|| b.value(Dim { source, axis })));
        let sizes: Vec<_> =
            shape.iter().enumerate().map(|(axis, &now)| Size::new(body, now, dimension(axis))).collect();
        Self::new(body, source, dtype, &sizes)
    }

    pub fn value(self) -> Value {
        self.value
    }

    pub fn dtype(self) -> DType {
        self.dtype
    }

    pub fn sizes(self) -> Vec<Size<'b>> {
        self.body.0.borrow().shapes[self.shape].iter().map(|&(now, value)| Size::new(self.body, now, value)).collect()
    }

    pub fn size(self, axis: usize) -> Size<'b> {
        self.sizes()[axis]
    }

    /// Its shape in this call.
    pub fn shape(self) -> Vec<usize> {
        self.sizes().iter().map(|size| size.now).collect()
    }

    /// The element at `index`. A subscript that was read from a tensor is clamped; any other must be in range.
    pub fn at(self, index: &[Expr<'b>]) -> Expr<'b> {
        self.read(index, None, None)
    }

    /// The element at `index`, or `fill` beyond the edges.
    pub fn at_or(self, index: &[Expr<'b>], fill: Expr<'b>) -> Expr<'b> {
        self.read(index, Some(Boundary::Constant), Some(fill.value()))
    }

    /// The element at `index`, or the one that `boundary` puts there.
    pub fn at_within(self, index: &[Expr<'b>], boundary: Boundary) -> Expr<'b> {
        self.read(index, Some(boundary), None)
    }

    fn read(self, index: &[Expr<'b>], boundary: Option<Boundary>, fill: Option<Value>) -> Expr<'b> {
        let mut indices = Vec::new();
        let results = self.body.build(|b| index.iter().map(|place| affine(b, place.value(), &mut indices)).collect());
        let map = AffineMap::new(indices.len(), 0, results);
        self.body.op(self.dtype, Read { source: self.value, indices, fill, map, boundary })
    }
}

/// As much of the arithmetic behind `value` as is affine, in terms of `operands`, which it adds to.
fn affine(ir: &Ir, value: Value, operands: &mut Vec<Value>) -> AffineExpr {
    let by_constant = |lhs: Value, rhs: Value| Some((lhs, ir.constant_int(rhs)?));
    let product = ir.def(value).and_then(|MulI { lhs, rhs, .. }| by_constant(lhs, rhs).or(by_constant(rhs, lhs)));
    let quotient = ir.def(value).and_then(|FloorDivSI { lhs, rhs, .. }| by_constant(lhs, rhs));
    if let Some(constant) = ir.constant_int(value) {
        AffineExpr::Constant(constant)
    } else if let Some(AddI { lhs, rhs, .. }) = ir.def(value) {
        affine(ir, lhs, operands) + affine(ir, rhs, operands)
    } else if let Some(SubI { lhs, rhs, .. }) = ir.def(value) {
        affine(ir, lhs, operands) - affine(ir, rhs, operands)
    } else if let Some((factor, constant)) = product {
        affine(ir, factor, operands) * constant
    } else if let Some((dividend, divisor @ 1..)) = quotient {
        AffineExpr::binary(AffineOperator::FloorDiv, affine(ir, dividend, operands), AffineExpr::Constant(divisor))
    } else {
        dimension(value, operands)
    }
}

/// The dimension that `value` is among `operands`, which it joins if need be.
pub fn dimension(value: Value, operands: &mut Vec<Value>) -> AffineExpr {
    AffineExpr::Dim(operands.iter().position(|&operand| operand == value).unwrap_or_else(|| {
        operands.push(value);
        operands.len() - 1
    }))
}
