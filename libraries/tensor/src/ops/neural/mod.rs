//! The ops of neural networks. Where they leave a choice, it is PyTorch's.

pub(super) mod activations;
pub(super) mod attention;
pub(super) mod convolution;
pub(super) mod distances;
pub(super) mod grid;
pub(super) mod normalisation;
pub(super) mod pooling;
pub(super) mod resampling;
pub(super) mod softmax;
pub(super) mod window;

pub use self::activations::*;
pub use self::attention::*;
pub use self::convolution::*;
pub use self::distances::*;
pub use self::grid::*;
pub use self::normalisation::*;
pub use self::pooling::*;
pub use self::resampling::*;
pub use self::softmax::*;
pub use self::window::*;
use super::cast;
use crate::types::{floating, result_type, working};
use crate::{DType, Result, Tensor};

/// The type of floats that an op on `x` and `others` gives.
fn float_type<const N: usize>(x: &Tensor, others: [Option<&Tensor>; N]) -> Result<DType> {
    result_type(&others.into_iter().flatten().chain([x]).collect::<Vec<_>>()).map(floating)
}

/// Applies an op of several steps to `x`, widened, and rounds once. The `others` that it uses have a say in the type.
fn in_floats<const N: usize>(
    x: &Tensor,
    others: [Option<&Tensor>; N],
    op: impl FnOnce(&Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let dtype = float_type(x, others)?;
    cast(&op(&cast(x, working(dtype))?)?, dtype)
}
