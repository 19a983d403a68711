//! The type `!poly.poly<4>` and the attribute `#poly.coefficients<1, 2>`.

use tegula::ir::constraint::Constraint;
use tegula::ir::interp::{Datum, Sampling};
use tegula::ir::{Attr, AttrValue, Parametric, Type, ensure};

const MOST_TERMS: i64 = 64;

/// `!poly.poly<N>`: a polynomial with `N` coefficients, which are `i32`s that wrap. Powers from `N` up are dropped.
pub static POLY: Parametric = Parametric::new("poly.poly", |parameters| {
    let is_count = |count: &Attr| count.as_int().is_some_and(|count| (1..=MOST_TERMS).contains(&count));
    ensure!(matches!(parameters, [count] if is_count(count)), "a polynomial has from 1 to {MOST_TERMS} terms");
    Ok(())
})
.sampled(&ByCoefficients);

/// Lets `check-rules` make polynomials, and compare them.
struct ByCoefficients;

impl Sampling for ByCoefficients {
    fn types(&self) -> Vec<Type> {
        (1..=4).map(|count| POLY.ty(vec![Attr::int(Type::I64, count)])).collect()
    }

    fn carrier(&self, ty: Type) -> Type {
        Type::tensor(&[terms(ty).unwrap_or(1) as i64], Type::I32)
    }

    fn pack(&self, _: Type, numbers: &[u64]) -> Datum {
        Datum::other(Coefficients(numbers.iter().map(|&bits| bits as i32).collect()))
    }

    fn unpack(&self, _: Type, value: &Datum) -> Vec<u64> {
        let coefficients = value.as_other::<Coefficients>().into_iter().flat_map(|all| &all.0);
        coefficients.map(|&number| u64::from(number as u32)).collect()
    }
}

/// The number of coefficients of a polynomial type.
pub fn terms(ty: Type) -> Option<usize> {
    Some(ty.parameters(&POLY)?[0].as_int()? as usize)
}

/// A field that must be a polynomial.
pub const POLYNOMIAL: Constraint = Constraint::new("a polynomial", |ty| terms(ty).is_some());

/// `#poly.coefficients<1, 2>`: the coefficients of `1 + 2x`.
pub static COEFFICIENTS: Parametric = Parametric::new("poly.coefficients", |parameters| {
    ensure!(parameters.iter().all(|number| coefficient(number).is_some()), "each coefficient must fit in an i32");
    Ok(())
});

fn coefficient(number: &Attr) -> Option<i32> {
    number.as_int()?.try_into().ok()
}

/// A polynomial's coefficients, lowest power first. Those that are left out are zero.
#[derive(Clone, Debug)]
pub struct Coefficients(pub Vec<i32>);

impl AttrValue for Coefficients {
    const DESCRIPTION: &'static str = "a `#poly.coefficients`";

    fn to_attr(&self) -> Attr {
        COEFFICIENTS.attr(self.0.iter().map(|&number| Attr::int(Type::I64, number.into())).collect())
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        let Attr::Dialect(declaration, numbers) = attr else { return None };
        (*declaration == &COEFFICIENTS).then(|| Self(numbers.iter().filter_map(coefficient).collect()))
    }
}

impl Coefficients {
    /// The coefficient of `x` to this power.
    pub fn get(&self, power: usize) -> i32 {
        self.0.get(power).copied().unwrap_or(0)
    }

    /// Whether the polynomial is just this number.
    pub fn is(&self, number: i32) -> bool {
        self.get(0) == number && self.0.iter().skip(1).all(|&higher| higher == 0)
    }
}
