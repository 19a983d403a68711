//! Writing an op's definition. Each call builds an op of the `graph`, `arith` or `math` dialect.
//!
//! ```text
//! graph(|b| {
//!     let (x, y) = (b.input(x), b.input(y));
//!     b.define(&[x.size(0)], |i| b.sum(&[x.size(1)], |k| x.at(&[i[0], k[0]]) * y.at(k)))
//! })
//! ```
//!
//! What is a parameter can change with no new kernel: the inputs, their sizes, [`Body::size`], [`Body::offset`] and
//! [`Body::number`]. A literal or a [`Body::fixed`] size is compiled in.

mod array;
mod convert;
mod expr;

use std::cell::RefCell;

use tegula::dialects::arith::{AtomicKind, Build as _};
use tegula::dialects::func;
use tegula::dialects::graph::{Define, Names, Reduce, Scan, Scatter, Yield};
use tegula::ir::{Attr, Block, Builder, DYNAMIC, Ir, Location, OpDef, Point, Region, Type, Value};
use tegula::runtime::Scalar;

pub(crate) use self::array::{Array, Size, dimension};
pub(crate) use self::expr::Expr;
use crate::types::{convert, ir_type};
use crate::{DType, Tensor};

/// A function that is being built. It gains a parameter for each thing that it is given.
pub(crate) struct Body(RefCell<Draft>);

struct Draft {
    function: Ir,
    /// Where the next op goes.
    block: Block,
    inputs: Vec<Tensor>,
    sizes: Vec<i64>,
    /// For each array, each size and the value that has it, unless it is fixed.
    shapes: Vec<Vec<(usize, Option<Value>)>>,
}

/// How a reduction, a scan or a scatter combines numbers of any type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Combine {
    Sum,
    Product,
    /// NaN wins, as it does in `Min`.
    Max,
    Min,
}

impl Combine {
    pub(crate) fn kind(self, dtype: DType) -> AtomicKind {
        use AtomicKind::*;
        let [float, signed, unsigned, boolean] = match self {
            Self::Sum => [AddF, AddI, AddI, OrI],
            Self::Product => [MulF, MulI, MulI, AndI],
            Self::Max => [MaximumF, MaxS, MaxU, OrI],
            Self::Min => [MinimumF, MinS, MinU, AndI],
        };
        match dtype {
            DType::Bool => boolean,
            _ if dtype.is_float() => float,
            _ if dtype.is_unsigned() => unsigned,
            _ => signed,
        }
    }
}

/// A function with no parameters and no ops yet, and its block.
pub(crate) fn empty_function(name: &str) -> (Ir, Block) {
    let ty = Type::function(Vec::new(), Vec::new());
    let function = Ir::build(Location::Unknown, |b| func::Func::new(name, ty, b.region(&[], |_, _| {})));
    let block = function.entry(function.regions(function.root())[0]);
    (function, block)
}

/// The block of a function's body.
pub(crate) fn entry(function: &Ir) -> Block {
    function.entry(function.regions(function.root())[0])
}

/// Ends a function, and gives it the type that it has come to have.
pub(crate) fn finish_function(function: &mut Ir, results: &[Value]) {
    let block = entry(function);
    Builder::new(function, Point::End(block), Location::Unknown).build(func::Return { operands: results.to_vec() });
    let ty = Type::function(function.types(function.arguments(block)), function.types(results));
    function.set_attr(function.root(), "function_type", Attr::Type(ty));
}

impl Body {
    pub(crate) fn new() -> Self {
        let ((function, block), (inputs, sizes, shapes)) = (empty_function("op"), Default::default());
        Self(RefCell::new(Draft { function, block, inputs, sizes, shapes }))
    }

    /// What it has been given for its tensor parameters, and for its `index` parameters.
    pub(crate) fn arguments(&self) -> (Vec<Tensor>, Vec<i64>) {
        let mut draft = self.0.borrow_mut();
        (std::mem::take(&mut draft.inputs), std::mem::take(&mut draft.sizes))
    }

    pub(crate) fn function(&self, results: &[Value]) -> Ir {
        let mut function = std::mem::replace(&mut self.0.borrow_mut().function, empty_function("op").0);
        finish_function(&mut function, results);
        function
    }

    fn build<T>(&self, build: impl FnOnce(&mut Builder) -> T) -> T {
        let Draft { function, block, .. } = &mut *self.0.borrow_mut();
        build(&mut Builder::new(function, Point::End(*block), Location::Unknown))
    }

    /// As [`build`](Self::build), outside every region.
    fn build_first<T>(&self, build: impl FnOnce(&mut Builder) -> T) -> T {
        let function = &mut self.0.borrow_mut().function;
        let end = Point::End(entry(function));
        build(&mut Builder::new(function, end, Location::Unknown))
    }

    fn op(&self, dtype: DType, op: impl OpDef) -> Expr<'_> {
        Expr::new(self, self.build(|b| b.value(op)), dtype)
    }

    fn parameter(&self, ty: Type) -> Value {
        let function = &mut self.0.borrow_mut().function;
        function.add_argument(entry(function), ty)
    }

    /// A parameter of a map.
    pub(crate) fn element(&self, dtype: DType) -> Expr<'_> {
        Expr::new(self, self.parameter(ir_type(dtype)), dtype)
    }

    pub(crate) fn input(&self, tensor: &Tensor) -> Array<'_> {
        self.0.borrow_mut().inputs.push(tensor.clone());
        let ty = Type::tensor(&vec![DYNAMIC; tensor.rank()], ir_type(tensor.dtype()));
        Array::parameter(self, self.parameter(ty), tensor)
    }

    /// A number that may differ from call to call.
    pub(crate) fn number(&self, dtype: DType, value: impl Into<Scalar>) -> Expr<'_> {
        self.input(&Tensor::number(convert(value.into(), dtype))).at(&[])
    }

    /// An `index` that may differ from call to call.
    pub(crate) fn offset(&self, value: i64) -> Expr<'_> {
        self.0.borrow_mut().sizes.push(value);
        Expr::new(self, self.parameter(Type::INDEX), DType::Index)
    }

    /// A size that may differ from call to call.
    pub(crate) fn size(&self, size: usize) -> Size<'_> {
        Size::new(self, size, Some(self.offset(size as i64).value()))
    }

    pub(crate) fn sizes(&self, sizes: &[usize]) -> Vec<Size<'_>> {
        sizes.iter().map(|&size| self.size(size)).collect()
    }

    /// A size that is compiled in, such as that of a filter.
    pub(crate) fn fixed(&self, size: usize) -> Size<'_> {
        Size::new(self, size, None)
    }

    /// A literal.
    pub(crate) fn constant(&self, dtype: DType, value: impl Into<Scalar>) -> Expr<'_> {
        let value = Attr::bits(ir_type(dtype), convert(value.into(), dtype).bits());
        self.op(dtype, tegula::dialects::arith::Constant { value })
    }

    pub(crate) fn index(&self, value: i64) -> Expr<'_> {
        Expr::new(self, self.build(|b| b.index(value)), DType::Index)
    }

    /// A region that takes numbers of these types, and what it yields.
    fn region<'b>(
        &'b self,
        dtypes: &[DType],
        fill: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> (Region, Vec<Expr<'b>>) {
        let types: Vec<Type> = dtypes.iter().copied().map(ir_type).collect();
        let region = self.build(|b| b.region(&types, |_, _| {}));
        let (block, arguments) = self.build(|b| (b.entry(region), b.arguments(b.entry(region)).to_vec()));
        let outer = std::mem::replace(&mut self.0.borrow_mut().block, block);
        let arguments: Vec<_> =
            arguments.iter().zip(dtypes).map(|(&value, &dtype)| Expr::new(self, value, dtype)).collect();
        let results = fill(&arguments);
        self.build(|b| b.build(Yield { operands: values(&results) }));
        self.0.borrow_mut().block = outer;
        (region, results)
    }

    /// The tensor of these sizes that has `element` at each index.
    pub(crate) fn define<'b>(&'b self, sizes: &[Size<'b>], element: impl FnOnce(&[Expr<'b>]) -> Expr<'b>) -> Array<'b> {
        self.define_all(sizes, |index| vec![element(index)])[0]
    }

    /// As [`define`](Self::define), for several tensors that share their work.
    pub(crate) fn define_all<'b>(
        &'b self,
        sizes: &[Size<'b>],
        elements: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Vec<Array<'b>> {
        let ((shape, dynamic), (names, axes)) = (Size::mixed(sizes), Default::default());
        let (body, elements) = self.region(&vec![DType::Index; sizes.len()], elements);
        let results = elements.iter().map(|element| Type::tensor(&shape, ir_type(element.dtype()))).collect();
        let tensors = self.build(|b| b.values(Define { sizes: dynamic, names, axes, body, results }));
        tensors
            .iter()
            .zip(elements)
            .map(|(&tensor, element)| Array::new(self, tensor, element.dtype(), sizes))
            .collect()
    }

    /// Combines `term` at each index of a box, in any order.
    pub(crate) fn reduce<'b>(
        &'b self,
        combine: Combine,
        sizes: &[Size<'b>],
        term: impl FnOnce(&[Expr<'b>]) -> Expr<'b>,
    ) -> Expr<'b> {
        let (body, terms) = self.region(&vec![DType::Index; sizes.len()], |index| vec![term(index)]);
        let (dtype, (shape, sizes), combiner) = (terms[0].dtype(), Size::mixed(sizes), self.build(|b| b.new_region()));
        let (kind, results, (inits, axes)) = (Some(combine.kind(dtype)), vec![ir_type(dtype)], Default::default());
        self.op(dtype, Reduce { sizes, inits, shape, kind, axes, body, combiner, results })
    }

    pub(crate) fn sum<'b>(&'b self, sizes: &[Size<'b>], term: impl FnOnce(&[Expr<'b>]) -> Expr<'b>) -> Expr<'b> {
        self.reduce(Combine::Sum, sizes, term)
    }

    /// At each place along `axis`, the combination of the elements of `source` up to and with that one.
    pub(crate) fn scan<'b>(&'b self, combine: Combine, source: Array<'b>, axis: usize) -> Array<'b> {
        let scan = Scan { source: source.value(), kind: combine.kind(source.dtype()), axis, reverse: false };
        Array::new(self, self.build(|b| b.value(scan)), source.dtype(), &source.sizes())
    }

    /// A copy of `into`, with an `update` for each index of a box: a value, and then where it goes. It is combined with
    /// what is there, or else replaces that. One that falls outside is dropped.
    pub(crate) fn scatter<'b>(
        &'b self,
        combine: Option<Combine>,
        into: Array<'b>,
        sizes: &[Size<'b>],
        update: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Array<'b> {
        let kind = combine.map_or(AtomicKind::Assign, |combine| combine.kind(into.dtype()));
        let ((shape, dynamic), axes) = (Size::mixed(sizes), Names::default());
        let (body, _) = self.region(&vec![DType::Index; sizes.len()], update);
        let scatter = Scatter { into: into.value(), sizes: dynamic, shape, kind, axes, body };
        Array::new(self, self.build(|b| b.value(scatter)), into.dtype(), &into.sizes())
    }
}

fn values(expressions: &[Expr]) -> Vec<Value> {
    expressions.iter().map(|expression| expression.value()).collect()
}
