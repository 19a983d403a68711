//! Writing an op's definition.
//!
//! ```text
//! graph(|b| {
//!     let (x, y) = (b.input(x), b.input(y));
//!     b.define(&[x.size(0)], |i| b.sum(&[x.size(1)], |k| x.at(&[i[0], k[0]]) * y.at(k)))
//! })
//! ```
//!
//! What is a parameter can change with no new kernel: the inputs, their sizes, [`Body::size`], [`Body::offset`] and
//! [`Body::number`]. A literal or a `fixed` size is compiled in.

use std::cell::RefCell;
use std::ops::Deref;

use tegula_base::define;
pub(crate) use tegula_base::define::{Array, Combine, Expr, Size, dimension, empty_function, entry, finish_function};

use crate::types::convert;
use crate::{DType, Scalar, Tensor};

/// A function that is being built, and what this call gives it. It gains a parameter for each thing that it is given.
pub(crate) struct Body {
    function: define::Body,
    inputs: RefCell<Vec<Tensor>>,
    sizes: RefCell<Vec<i64>>,
}

impl Deref for Body {
    type Target = define::Body;

    fn deref(&self) -> &define::Body {
        &self.function
    }
}

impl Body {
    pub(crate) fn new() -> Self {
        Self { function: define::Body::new("op"), inputs: RefCell::default(), sizes: RefCell::default() }
    }

    /// What it has been given for its tensor parameters, and for its `index` parameters.
    pub(crate) fn arguments(&self) -> (Vec<Tensor>, Vec<i64>) {
        (self.inputs.take(), self.sizes.take())
    }

    pub(crate) fn input(&self, tensor: &Tensor) -> Array<'_> {
        self.inputs.borrow_mut().push(tensor.clone());
        self.tensor(tensor.dtype(), tensor.shape())
    }

    /// A number that may differ from call to call.
    pub(crate) fn number(&self, dtype: DType, value: impl Into<Scalar>) -> Expr<'_> {
        self.input(&Tensor::number(convert(value.into(), dtype))).at(&[])
    }

    /// An `index` that may differ from call to call.
    pub(crate) fn offset(&self, value: i64) -> Expr<'_> {
        self.sizes.borrow_mut().push(value);
        self.element(DType::Index)
    }

    /// A size that may differ from call to call.
    pub(crate) fn size(&self, size: usize) -> Size<'_> {
        self.sizes.borrow_mut().push(size as i64);
        self.any_size(size)
    }

    pub(crate) fn sizes(&self, sizes: &[usize]) -> Vec<Size<'_>> {
        sizes.iter().map(|&size| self.size(size)).collect()
    }
}
