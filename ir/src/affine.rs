//! Affine expressions, maps and sets.
//!
//! ```
//! use tegula_ir::{AffineExpr, AffineMap};
//!
//! let map = AffineMap::new(1, 1, vec![AffineExpr::Dim(0) * 4 + AffineExpr::Symbol(0) - 1]);
//! assert_eq!(map.to_string(), "(d0)[s0] -> (d0 * 4 + s0 - 1)");
//! assert_eq!(map.evaluate(&[2, 3]), Some(vec![10]));
//! ```

use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

/// The operator of an [`AffineExpr::Binary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AffineOperator {
    /// `+`
    Add,
    /// `*`
    Mul,
    /// `mod`: never negative.
    Mod,
    /// `floordiv`
    FloorDiv,
    /// `ceildiv`
    CeilDiv,
}

impl AffineOperator {
    /// The result on two numbers. Sums and products wrap; a divisor that is not positive gives nothing.
    pub fn apply(self, lhs: i64, rhs: i64) -> Option<i64> {
        match self {
            Self::Add => Some(lhs.wrapping_add(rhs)),
            Self::Mul => Some(lhs.wrapping_mul(rhs)),
            _ if rhs <= 0 => None,
            Self::Mod => Some(lhs.rem_euclid(rhs)),
            Self::FloorDiv => Some(lhs.div_euclid(rhs)),
            Self::CeilDiv => Some(lhs.div_euclid(rhs) + i64::from(lhs.rem_euclid(rhs) != 0)),
        }
    }

    /// The result, unless it would wrap or be the one number that upstream cannot read. Such a term stays as written.
    fn exact(self, lhs: i64, rhs: i64) -> Option<i64> {
        let result = match self {
            Self::Add => lhs.checked_add(rhs),
            Self::Mul => lhs.checked_mul(rhs),
            _ => self.apply(lhs, rhs),
        };
        result.filter(|&result| result != i64::MIN)
    }
}

/// An expression over dimensions and symbols. The arithmetic operators build one, folding constants as they go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AffineExpr {
    /// `d0`
    Dim(usize),
    /// `s0`
    Symbol(usize),
    /// `42`
    Constant(i64),
    /// `d0 floordiv 4`
    Binary(AffineOperator, Arc<(AffineExpr, AffineExpr)>),
}

impl AffineExpr {
    /// `lhs operator rhs`, with constants folded and moved to the right.
    pub fn binary(operator: AffineOperator, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr {
        use AffineOperator::{Add, CeilDiv, FloorDiv, Mod, Mul};
        let commutes = matches!(operator, Add | Mul);
        match (operator, lhs.as_constant(), rhs.as_constant()) {
            (_, Some(a), Some(b)) if let Some(result) = operator.exact(a, b) => return result.into(),
            (_, Some(_), None) if commutes => return Self::binary(operator, rhs, lhs),
            (Add, _, Some(0)) | (Mul | FloorDiv | CeilDiv, _, Some(1)) => return lhs,
            (Mul, _, Some(0)) | (Mod, _, Some(1)) => return 0.into(),
            _ => {}
        }
        if let Self::Binary(inner, operands) = &lhs
            && commutes
            && *inner == operator
            && let Some(merged) =
                operands.1.as_constant().zip(rhs.as_constant()).and_then(|(a, b)| operator.exact(a, b))
        {
            return Self::binary(operator, operands.0.clone(), merged.into());
        }
        Self::Binary(operator, Arc::new((lhs, rhs)))
    }

    /// The value of a constant.
    pub fn as_constant(&self) -> Option<i64> {
        if let Self::Constant(value) = self { Some(*value) } else { None }
    }

    /// Whether any dimension occurs in the expression.
    pub fn has_dims(&self) -> bool {
        match self {
            Self::Binary(_, operands) => operands.0.has_dims() || operands.1.has_dims(),
            leaf => matches!(leaf, Self::Dim(_)),
        }
    }

    /// The value at a point, unless it divides by a number that is not positive.
    pub fn evaluate(&self, dims: &[i64], symbols: &[i64]) -> Option<i64> {
        match self {
            Self::Dim(position) => Some(dims[*position]),
            Self::Symbol(position) => Some(symbols[*position]),
            Self::Constant(value) => Some(*value),
            Self::Binary(operator, operands) => {
                operator.apply(operands.0.evaluate(dims, symbols)?, operands.1.evaluate(dims, symbols)?)
            }
        }
    }

    /// The expression with each dimension and symbol replaced.
    pub fn substitute(&self, dims: &[AffineExpr], symbols: &[AffineExpr]) -> AffineExpr {
        match self {
            Self::Dim(position) => dims[*position].clone(),
            Self::Symbol(position) => symbols[*position].clone(),
            Self::Constant(_) => self.clone(),
            Self::Binary(operator, operands) => {
                Self::binary(*operator, operands.0.substitute(dims, symbols), operands.1.substitute(dims, symbols))
            }
        }
    }
}

impl From<i64> for AffineExpr {
    fn from(value: i64) -> Self {
        Self::Constant(value)
    }
}

impl<T: Into<AffineExpr>> Add<T> for AffineExpr {
    type Output = Self;

    fn add(self, rhs: T) -> Self {
        Self::binary(AffineOperator::Add, self, rhs.into())
    }
}

impl<T: Into<AffineExpr>> Mul<T> for AffineExpr {
    type Output = Self;

    fn mul(self, rhs: T) -> Self {
        Self::binary(AffineOperator::Mul, self, rhs.into())
    }
}

impl<T: Into<AffineExpr>> Sub<T> for AffineExpr {
    type Output = Self;

    fn sub(self, rhs: T) -> Self {
        Self::binary(AffineOperator::Add, self, -rhs.into())
    }
}

impl Neg for AffineExpr {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}

/// A function from dimensions and symbols to a list of results. Its operands are the dimensions, then the symbols.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AffineMap {
    dims: u32,
    symbols: u32,
    results: Arc<[AffineExpr]>,
}

impl AffineMap {
    /// The map over so many dimensions and symbols.
    pub fn new(dims: usize, symbols: usize, results: Vec<AffineExpr>) -> Self {
        Self { dims: dims as u32, symbols: symbols as u32, results: results.into() }
    }

    /// `(d0, d1, ...) -> (d0, d1, ...)`
    pub fn identity(dims: usize) -> Self {
        Self::new(dims, 0, (0..dims).map(AffineExpr::Dim).collect())
    }

    /// `() -> (values...)`
    pub fn constants(values: &[i64]) -> Self {
        Self::new(0, 0, values.iter().map(|&value| value.into()).collect())
    }

    /// The number of dimensions.
    pub fn dims(&self) -> usize {
        self.dims as usize
    }

    /// The number of symbols.
    pub fn symbols(&self) -> usize {
        self.symbols as usize
    }

    /// The number of dimensions and symbols together.
    pub fn inputs(&self) -> usize {
        self.dims() + self.symbols()
    }

    /// The result expressions.
    pub fn results(&self) -> &[AffineExpr] {
        &self.results
    }

    /// The value of a map whose one result is a constant.
    pub fn as_constant(&self) -> Option<i64> {
        if let [only] = self.results() { only.as_constant() } else { None }
    }

    /// The results at a point, unless one divides by a number that is not positive.
    pub fn evaluate(&self, inputs: &[i64]) -> Option<Vec<i64>> {
        let (dims, symbols) = inputs.split_at(self.dims());
        self.results.iter().map(|result| result.evaluate(dims, symbols)).collect()
    }
}

/// The points at which each of some expressions is zero, or at least zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IntegerSet(Arc<(AffineMap, Vec<bool>)>);

impl IntegerSet {
    /// The set where each result of `constraints` is `== 0` if its flag is set, and `>= 0` otherwise.
    pub fn new(constraints: AffineMap, is_equality: Vec<bool>) -> Self {
        assert_eq!(constraints.results().len(), is_equality.len(), "each constraint of a set needs one flag");
        Self(Arc::new((constraints, is_equality)))
    }

    /// The left-hand sides of the constraints.
    pub fn constraints(&self) -> &AffineMap {
        &self.0.0
    }

    /// For each constraint, whether it is `== 0` rather than `>= 0`.
    pub fn is_equality(&self) -> &[bool] {
        &self.0.1
    }

    /// Whether the point is in the set, unless a constraint divides by a number that is not positive.
    pub fn contains(&self, inputs: &[i64]) -> Option<bool> {
        let values = self.constraints().evaluate(inputs)?;
        Some(values.iter().zip(self.is_equality()).all(|(&value, &equal)| if equal { value == 0 } else { value >= 0 }))
    }
}
