//! How a checker makes and compares values of a dialect's own type.

use super::Datum;
use crate::Type;

/// Lets a few numbers stand for a value that is a [`Datum::other`], as its coefficients do for a polynomial.
///
/// It is given to [`Parametric::sampled`](crate::Parametric::sampled). Rules on such a type can then be checked.
pub trait Sampling: Sync {
    /// A few small types of this kind.
    fn types(&self) -> Vec<Type>;

    /// The scalar or tensor type of the numbers that stand for a value of type `ty`.
    fn carrier(&self, ty: Type) -> Type;

    /// The value of type `ty` for any numbers, given as bits.
    fn pack(&self, ty: Type, numbers: &[u64]) -> Datum;

    /// The numbers of a value. Two values are equal if these are.
    fn unpack(&self, ty: Type, value: &Datum) -> Vec<u64>;
}
