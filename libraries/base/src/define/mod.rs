//! Writing a function in the `graph` dialect. Each call builds an op of that dialect, or of `arith` or `math`.
//!
//! ```text
//! b.define(&[x.size(0)], |i| b.sum(&[x.size(1)], |k| x.at(&[i[0], k[0]]) * y.at(k)))
//! ```

mod array;
mod convert;
mod expr;

use std::cell::RefCell;

use tegula::dialects::arith::{AtomicKind, Build as _};
use tegula::dialects::func;
use tegula::dialects::graph::{Define, Names, Reduce, Scan, Scatter, Yield};
use tegula::ir::{Attr, Block, Builder, DYNAMIC, Ir, Location, OpDef, Point, Region, Type, Value};
use tegula::runtime::Scalar;

pub use self::array::{Array, Size, dimension};
pub use self::expr::Expr;
use crate::DType;
use crate::number::{convert, ir_type};

/// A function that is being built. It gains a parameter for each thing that it is given.
pub struct Body(RefCell<Draft>);

struct Draft {
    function: Ir,
    /// Where the next op goes.
    block: Block,
    /// For each array, each size and the value that has it, unless it is fixed.
    shapes: Vec<Vec<(usize, Option<Value>)>>,
}

/// How a reduction, a scan or a scatter combines numbers of any type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Sum,
    Product,
    /// NaN wins, as it does in `Min`.
    Max,
    Min,
}

impl Combine {
    pub fn kind(self, dtype: DType) -> AtomicKind {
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
pub fn empty_function(name: &str) -> (Ir, Block) {
    let ty = Type::function(Vec::new(), Vec::new());
    let function = Ir::build(Location::Unknown, |b| func::Func::new(name, ty, b.region(&[], |_, _| {})));
    let block = function.entry(function.regions(function.root())[0]);
    (function, block)
}

/// The block of a function's body.
pub fn entry(function: &Ir) -> Block {
    function.entry(function.regions(function.root())[0])
}

/// Ends a function, and gives it the type that it has come to have.
pub fn finish_function(function: &mut Ir, results: &[Value]) {
    let block = entry(function);
    Builder::new(function, Point::End(block), Location::Unknown).build(func::Return { operands: results.to_vec() });
    let ty = Type::function(function.types(function.arguments(block)), function.types(results));
    function.set_attr(function.root(), "function_type", Attr::Type(ty));
}

impl Body {
    pub fn new(name: &str) -> Self {
        let (function, block) = empty_function(name);
        Self(RefCell::new(Draft { function, block, shapes: Vec::new() }))
    }

    pub fn function(&self, results: &[Value]) -> Ir {
        let mut function = std::mem::replace(&mut self.0.borrow_mut().function, empty_function("op").0);
        finish_function(&mut function, results);
        function
    }

    pub(crate) fn build<T>(&self, build: impl FnOnce(&mut Builder) -> T) -> T {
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

    pub(crate) fn parameter(&self, ty: Type) -> Value {
        let function = &mut self.0.borrow_mut().function;
        function.add_argument(entry(function), ty)
    }

    /// A parameter that is one number.
    pub fn element(&self, dtype: DType) -> Expr<'_> {
        Expr::new(self, self.parameter(ir_type(dtype)), dtype)
    }

    /// A parameter that is a tensor of any sizes, which are these in this call.
    pub fn tensor(&self, dtype: DType, shape: &[usize]) -> Array<'_> {
        let source = self.parameter(Type::tensor(&vec![DYNAMIC; shape.len()], ir_type(dtype)));
        Array::of(self, source, dtype, shape)
    }

    /// A parameter that is a size, and is `now` in this call.
    pub fn any_size(&self, now: usize) -> Size<'_> {
        Size::new(self, now, Some(self.parameter(Type::INDEX)))
    }

    /// A size that is compiled in, such as that of a filter.
    pub fn fixed(&self, size: usize) -> Size<'_> {
        Size::new(self, size, None)
    }

    /// A literal.
    pub fn constant(&self, dtype: DType, value: impl Into<Scalar>) -> Expr<'_> {
        let value = Attr::bits(ir_type(dtype), convert(value.into(), dtype).bits());
        self.op(dtype, tegula::dialects::arith::Constant { value })
    }

    pub fn index(&self, value: i64) -> Expr<'_> {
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
    pub fn define<'b>(&'b self, sizes: &[Size<'b>], element: impl FnOnce(&[Expr<'b>]) -> Expr<'b>) -> Array<'b> {
        self.define_all(sizes, |index| vec![element(index)])[0]
    }

    /// As [`define`](Self::define), for several tensors that share their work.
    pub fn define_all<'b>(
        &'b self,
        sizes: &[Size<'b>],
        elements: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Vec<Array<'b>> {
        self.stages(&[], sizes, elements)
    }

    /// As [`define`](Self::define), with a name for schedules.
    pub fn stage<'b>(
        &'b self,
        name: &str,
        sizes: &[Size<'b>],
        element: impl FnOnce(&[Expr<'b>]) -> Expr<'b>,
    ) -> Array<'b> {
        self.stages(&[name], sizes, |index| vec![element(index)])[0]
    }

    /// As [`define_all`](Self::define_all), with names for schedules.
    pub fn stages<'b>(
        &'b self,
        names: &[&str],
        sizes: &[Size<'b>],
        elements: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Vec<Array<'b>> {
        let ((shape, dynamic), axes) = (Size::mixed(sizes), Size::names(sizes));
        let names: Names = names.iter().copied().collect();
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
    pub fn reduce<'b>(
        &'b self,
        combine: Combine,
        sizes: &[Size<'b>],
        term: impl FnOnce(&[Expr<'b>]) -> Expr<'b>,
    ) -> Expr<'b> {
        self.reduce_all(combine, sizes, |index| vec![term(index)])[0]
    }

    /// As [`reduce`](Self::reduce), for several terms that share their work. They are all floats, or all of one type.
    pub fn reduce_all<'b>(
        &'b self,
        combine: Combine,
        sizes: &[Size<'b>],
        terms: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Vec<Expr<'b>> {
        let (body, terms) = self.region(&vec![DType::Index; sizes.len()], terms);
        let (axes, (shape, sizes), combiner) = (Size::names(sizes), Size::mixed(sizes), self.build(|b| b.new_region()));
        let (kind, inits) = (Some(combine.kind(terms[0].dtype())), Vec::new());
        let results = terms.iter().map(|term| ir_type(term.dtype())).collect();
        let totals = self.build(|b| b.values(Reduce { sizes, inits, shape, kind, axes, body, combiner, results }));
        totals.iter().zip(terms).map(|(&total, term)| Expr::new(self, total, term.dtype())).collect()
    }

    pub fn sum<'b>(&'b self, sizes: &[Size<'b>], term: impl FnOnce(&[Expr<'b>]) -> Expr<'b>) -> Expr<'b> {
        self.reduce(Combine::Sum, sizes, term)
    }

    pub fn sums<'b>(&'b self, sizes: &[Size<'b>], terms: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>) -> Vec<Expr<'b>> {
        self.reduce_all(Combine::Sum, sizes, terms)
    }

    /// At each place along `axis`, the combination of the elements of `source` up to and with that one.
    pub fn scan<'b>(&'b self, combine: Combine, source: Array<'b>, axis: usize) -> Array<'b> {
        let scan = Scan { source: source.value(), kind: combine.kind(source.dtype()), axis, reverse: false };
        Array::new(self, self.build(|b| b.value(scan)), source.dtype(), &source.sizes())
    }

    /// A copy of `into`, with an `update` for each index of a box: a value, and then where it goes. It is combined with
    /// what is there, or else replaces that. One that falls outside is dropped.
    pub fn scatter<'b>(
        &'b self,
        combine: Option<Combine>,
        into: Array<'b>,
        sizes: &[Size<'b>],
        update: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Array<'b> {
        let kind = combine.map_or(AtomicKind::Assign, |combine| combine.kind(into.dtype()));
        let ((shape, dynamic), axes) = (Size::mixed(sizes), Size::names(sizes));
        let (body, _) = self.region(&vec![DType::Index; sizes.len()], update);
        let scatter = Scatter { into: into.value(), sizes: dynamic, shape, kind, axes, body };
        Array::new(self, self.build(|b| b.value(scatter)), into.dtype(), &into.sizes())
    }
}

fn values(expressions: &[Expr]) -> Vec<Value> {
    expressions.iter().map(|expression| expression.value()).collect()
}
