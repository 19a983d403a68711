//! Every kernel of the solve phase, in the `graph` dialect. The autoscheduler maps each to cores and vectors, or to a
//! GPU's threads.
//!
//! No size is compiled in, so one kernel serves every level of every matrix. Coefficients are read from memory, as a
//! GPU's launches are planned once for each set of numbers that they are passed.

use std::slice;

use tegula::runtime::program::View;
use tegula_base::DType;
use tegula_base::define::{Array, Combine, Expr, Size};
use tegula_base::kernel::{Extent, Kernel};

/// Schedules are chosen for vectors of about this length, and rows with about so many entries.
const LIKELY_ROWS: usize = 1 << 18;
const LIKELY_WIDTH: usize = 8;

/// A kernel. Each takes its inputs in the order in which they are listed here, and then its outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// `A, x`: `A x`.
    Product,
    /// `A, x, [c], u`: `u + c A x`.
    AddProduct,
    /// `A, x, [c], d, b`: `x + c d (b - A x)`.
    Relax,
    /// `[c], d, b`: `c d b`.
    Scale,
    /// `[c...], v...`: the sum of so many `c v`.
    Sum(usize),
    /// `u, v...`: so many `u . v`.
    Dots(usize),
    /// `[c], x, p, r, q`: `x + c p`, `r - c q`, and the square of the latter's length.
    Advance,
    /// `v`: the sum of its magnitudes.
    Magnitudes,
    /// `v`: the greatest of them.
    Greatest,
}

impl Op {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Product => "product",
            Self::AddProduct => "add_product",
            Self::Relax => "relax",
            Self::Scale => "scale",
            Self::Sum(_) => "sum",
            Self::Dots(_) => "dots",
            Self::Advance => "advance",
            Self::Magnitudes => "magnitudes",
            Self::Greatest => "greatest",
        }
    }

    pub(super) fn describe(self, kernel: &Kernel, views: &[View]) {
        let mut parameters = Parameters { kernel, views: views.iter() };
        let results = match self {
            Self::Product | Self::AddProduct | Self::Relax => vec![self.by_rows(&mut parameters)],
            Self::Scale => vec![scale(&mut parameters)],
            Self::Sum(terms) => vec![sum(&mut parameters, terms)],
            Self::Dots(count) => dots(&mut parameters, count),
            Self::Advance => advance(&mut parameters),
            Self::Magnitudes => vec![norm(&mut parameters, Combine::Sum)],
            Self::Greatest => vec![norm(&mut parameters, Combine::Max)],
        };
        results.into_iter().for_each(|result| kernel.store(result, parameters.next()));
    }

    /// A sparse product, and what becomes of each row of it.
    fn by_rows<'k>(self, parameters: &mut Parameters<'k>) -> Array<'k> {
        let (matrix, x) = (parameters.matrix(), parameters.vector());
        match self {
            Self::AddProduct => {
                let (c, u) = (parameters.coefficients(1)[0], parameters.vector());
                matrix.product(x, |row, product| u.at(row) + c * product)
            }
            Self::Relax => {
                let (c, d, b) = (parameters.coefficients(1)[0], parameters.vector(), parameters.vector());
                matrix.product(x, |row, product| x.at(row) + c * d.at(row) * (b.at(row) - product))
            }
            _ => matrix.product(x, |_, product| product),
        }
    }
}

fn scale<'k>(parameters: &mut Parameters<'k>) -> Array<'k> {
    let (c, d, b) = (parameters.coefficients(1)[0], parameters.vector(), parameters.vector());
    parameters.kernel.stage("scaled", &d.sizes(), |i| c * d.at(i) * b.at(i))
}

fn sum<'k>(parameters: &mut Parameters<'k>, terms: usize) -> Array<'k> {
    let (c, v) = (parameters.coefficients(terms), parameters.vectors(terms));
    let total = |i: &[Expr<'k>]| (1..terms).fold(c[0] * v[0].at(i), |total, term| total + c[term] * v[term].at(i));
    parameters.kernel.stage("total", &v[0].sizes(), total)
}

fn dots<'k>(parameters: &mut Parameters<'k>, count: usize) -> Vec<Array<'k>> {
    let (kernel, u, others) = (parameters.kernel, parameters.vector(), parameters.vectors(count));
    let terms = |i: &[Expr<'k>]| others.iter().map(|v| wide(u.at(i)) * wide(v.at(i))).collect();
    kernel.define_all(&[], |_| kernel.sums(&u.sizes(), terms))
}

fn advance<'k>(parameters: &mut Parameters<'k>) -> Vec<Array<'k>> {
    let (kernel, c) = (parameters.kernel, parameters.coefficients(1)[0]);
    let [x, p, r, q] = [(); 4].map(|()| parameters.vector());
    let residual = |i: &[Expr<'k>]| r.at(i) - c * q.at(i);
    let mut results = kernel.stages(&["x", "r"], &x.sizes(), |i| vec![x.at(i) + c * p.at(i), residual(i)]);
    let square = |i: &[Expr<'k>]| wide(results[1].at(i)) * wide(results[1].at(i));
    results.push(kernel.stage("square", &[], |_| kernel.sum(&x.sizes(), square)));
    results
}

fn norm<'k>(parameters: &mut Parameters<'k>, combine: Combine) -> Array<'k> {
    let (kernel, v) = (parameters.kernel, parameters.vector());
    kernel.stage("norm", &[], |_| kernel.reduce(combine, &v.sizes(), |i| wide(v.at(i)).abs()))
}

/// Reductions are in `f64`, where the squares of `f32` neither overflow nor drift.
fn wide(number: Expr) -> Expr {
    number.cast(DType::F64)
}

/// The views of a launch, which become parameters as they are taken.
struct Parameters<'k> {
    kernel: &'k Kernel,
    views: slice::Iter<'k, View>,
}

impl<'k> Parameters<'k> {
    fn next(&mut self) -> &'k View {
        self.views.next().expect("a launch has a view for each parameter")
    }

    fn vector(&mut self) -> Array<'k> {
        self.kernel.load(self.next(), &[Extent::Any(LIKELY_ROWS)])
    }

    fn vectors(&mut self, count: usize) -> Vec<Array<'k>> {
        (0..count).map(|_| self.vector()).collect()
    }

    fn coefficients(&mut self, count: usize) -> Vec<Expr<'k>> {
        let all = self.kernel.load_fixed(self.next());
        (0..count).map(|position| all.at(&[self.kernel.index(position as i64)])).collect()
    }

    fn matrix(&mut self) -> Matrix<'k> {
        let (kernel, [spans, columns, values]) = (self.kernel, [(); 3].map(|()| self.next()));
        let lanes = values.shape[1];
        let slices = LIKELY_ROWS / lanes;
        let spans = kernel.load(spans, &[Extent::Any(slices), Extent::Fixed]);
        let [columns, values] =
            [columns, values].map(|view| kernel.load(view, &[Extent::Any(slices * LIKELY_WIDTH), Extent::Fixed]));
        Matrix { kernel, lanes, spans, columns, values }
    }
}

/// A [sliced matrix](super::sliced) inside a kernel.
struct Matrix<'k> {
    kernel: &'k Kernel,
    lanes: usize,
    spans: Array<'k>,
    columns: Array<'k>,
    values: Array<'k>,
}

impl<'k> Matrix<'k> {
    /// What `finish` makes of each row's index and its product with `x`, by slice and lane.
    fn product(&self, x: Array<'k>, finish: impl FnOnce(&[Expr<'k>], Expr<'k>) -> Expr<'k>) -> Array<'k> {
        let Self { kernel, lanes, spans, columns, values } = *self;
        kernel.stage("rows", &[spans.size(0).named("slice"), kernel.fixed(lanes).named("lane")], |index| {
            let (slice, lane) = (index[0], index[1]);
            let [start, width] = [0, 1].map(|field| spans.at(&[slice, kernel.index(field)]).cast(DType::Index));
            let product = kernel.sum(&[Size::computed(width)], |step| {
                let entry = [start + step[0], lane];
                values.at(&entry) * x.at(&[columns.at(&entry).cast(DType::Index)])
            });
            finish(&[slice * lanes + lane], product)
        })
    }
}
