//! The operators and functions of [formulas](super::formula).
//!
//! Each must be monotone: what it says of a set of integers, it says of every member. That is why a guard which has
//! been checked on single values is sound on ranges, and why there is no function that gives a range's bounds.

use tegula_dialects::arith::IntPredicate;
use tegula_ir::{AttrValue, FloatKind, Type};

use super::formula::{Axes, Sort, Value};
use super::span::{Span, gcd};

/// One meaning of an operator or a function.
pub(super) struct Function {
    pub(super) name: &'static str,
    pub(super) parameters: &'static [Sort],
    pub(super) result: Sort,
    /// Whether it is also given the type of the first variable among its arguments.
    pub(super) takes_own_type: bool,
    pub(super) apply: fn(&[Value]) -> Option<Value>,
}

macro_rules! functions {
    ($($name:literal($($argument:ident: $sort:ident),+) $(in $own:ident)? -> $result:ident = $body:expr;)*) => {
        pub(super) static FUNCTIONS: &[Function] = &[$(Function {
            name: $name,
            parameters: &[$(Sort::$sort),+],
            result: Sort::$result,
            takes_own_type: !stringify!($($own)?).is_empty(),
            apply: |arguments| {
                let [$(Value::$sort($argument)),+ $(, Value::Type($own))?] = arguments else { return None };
                $(let $argument = ToOwned::to_owned($argument);)+
                $(let $own = *$own;)?
                Some(Value::$result($body))
            },
        }),*];
    };
}

functions! {
    "<"(a: Int, b: Int) -> Bool = a.is_below(b)?;
    "<="(a: Int, b: Int) -> Bool = !b.is_below(a)?;
    ">"(a: Int, b: Int) -> Bool = b.is_below(a)?;
    ">="(a: Int, b: Int) -> Bool = !a.is_below(b)?;
    "=="(a: Int, b: Int) -> Bool = a.equals(b)?;
    "!="(a: Int, b: Int) -> Bool = !a.equals(b)?;
    "+"(a: Int, b: Int) -> Int = a.add(b)?;
    "-"(a: Int, b: Int) -> Int = a.subtract(b)?;
    "*"(a: Int, b: Int) -> Int = a.multiply(b)?;
    "/"(a: Int, b: Int) -> Int = a.divide(b)?;
    "%"(a: Int, b: Int) -> Int = a.remainder(b)?;
    "<<"(a: Int, b: Int) -> Int = a.shift_left(b)?;
    ">>"(a: Int, b: Int) -> Int = a.shift_right(b)?;
    "&"(a: Int, b: Int) -> Int = a.and(b);
    "|"(a: Int, b: Int) -> Int = a.or(b);
    "^"(a: Int, b: Int) -> Int = a.xor(b);
    "-"(a: Int) -> Int = Span::from(0).subtract(a)?;
    "!"(a: Int) -> Int = Span::from(-1).subtract(a)?;
    "not"(a: Bool) -> Bool = !a;

    "fits"(a: Int) in ty -> Bool = fits(a, ty)?;
    "fits"(a: Int, ty: Type) -> Bool = fits(a, ty)?;
    "fits_unsigned"(a: Int) in ty -> Bool = a.is_within(0, (1 << width(ty)?) - 1)?;
    "fits_unsigned"(a: Int, ty: Type) -> Bool = a.is_within(0, (1 << width(ty)?) - 1)?;
    "unsigned"(a: Int) in ty -> Int = a.unsigned(width(ty)?);
    "divides"(d: Int, a: Int) -> Bool = a.remainder(d)?.equals(0.into())?;
    "power_of_two"(a: Int) in ty -> Bool = bits(a, ty)?.count_ones() == 1;
    "log2"(a: Int) in ty -> Int = count(bits(a, ty)?.checked_ilog2()?)?;
    "trailing_zeros"(a: Int) in ty -> Int = count(bits(a, ty)?.trailing_zeros().min(width(ty)?))?;
    "abs"(a: Int) -> Int = a.magnitude()?;
    "min"(a: Int, b: Int) -> Int = a.least(b);
    "max"(a: Int, b: Int) -> Int = a.greatest(b);
    "gcd"(a: Int, b: Int) -> Int = count(gcd(a.single()?.unsigned_abs(), b.single()?.unsigned_abs()))?;

    "<"(a: Float, b: Float) -> Bool = a < b;
    "<="(a: Float, b: Float) -> Bool = a <= b;
    ">"(a: Float, b: Float) -> Bool = a > b;
    ">="(a: Float, b: Float) -> Bool = a >= b;
    "=="(a: Float, b: Float) -> Bool = a == b;
    "!="(a: Float, b: Float) -> Bool = a != b;
    "+"(a: Float, b: Float) -> Float = a + b;
    "-"(a: Float, b: Float) -> Float = a - b;
    "*"(a: Float, b: Float) -> Float = a * b;
    "/"(a: Float, b: Float) -> Float = a / b;
    "-"(a: Float) -> Float = -a;
    "abs"(a: Float) -> Float = a.abs();
    "finite"(a: Float) in ty -> Bool = rounded(a, format(ty)?).is_finite();
    "normal"(a: Float) in ty -> Bool = is_normal(a, format(ty)?);
    "exact_reciprocal"(a: Float) in ty -> Bool = has_exact_reciprocal(a, format(ty)?);

    "=="(a: Type, b: Type) -> Bool = a == b;
    "!="(a: Type, b: Type) -> Bool = a != b;
    "type"(ty: Type) -> Type = ty;
    "element"(ty: Type) -> Type = ty.element();
    "scalar"(ty: Type) -> Bool = ty.element() == ty;
    "shape"(ty: Type) -> List = shape(ty)?.into();
    "width"(ty: Type) -> Int = count(ty.element().width()?)?;
    "rank"(ty: Type) -> Int = count(shape(ty)?.len())?;
    "count"(ty: Type) -> Int = count(shape(ty).and(ty.element_count())?)?;
    "size"(ty: Type, axis: Int) -> Int = count(size(shape(ty)?, axis.single()?)?)?;

    "=="(a: List, b: List) -> Bool = a == b;
    "!="(a: List, b: List) -> Bool = a != b;
    "permute"(items: List, order: List) -> List = permute(&items, &order)?;
    "inverse"(order: List) -> List = inverse(&order)?;
    "is_identity"(order: List) -> Bool = order.iter().copied().eq(0..order.len() as i64);

    "=="(a: Attribute, b: Attribute) -> Bool = a == b;
    "!="(a: Attribute, b: Attribute) -> Bool = a != b;
    "=="(a: Predicate, b: Predicate) -> Bool = a == b;
    "!="(a: Predicate, b: Predicate) -> Bool = a != b;
    "swapped"(predicate: Predicate) -> Predicate = IntPredicate::from_attr(&predicate)?.swapped().to_attr();
    "negated"(predicate: Predicate) -> Predicate = IntPredicate::from_attr(&predicate)?.negated().to_attr();
}

/// The meanings of an operator or a function.
pub(super) fn named(name: &str) -> impl Iterator<Item = &'static Function> {
    FUNCTIONS.iter().filter(move |function| function.name == name)
}

fn count(number: impl TryInto<i128>) -> Option<Span> {
    number.try_into().ok().map(Span::from)
}

/// The width of integers that can be computed with.
pub(super) fn width(ty: Type) -> Option<u32> {
    ty.element().width().filter(|width| ty.element().is_int_or_index() && (1..=64).contains(width))
}

fn fits(span: Span, ty: Type) -> Option<bool> {
    let half = 1 << (width(ty)? - 1);
    span.is_within(-half, half - 1)
}

fn bits(span: Span, ty: Type) -> Option<i128> {
    span.unsigned(width(ty)?).single()
}

pub(super) fn format(ty: Type) -> Option<FloatKind> {
    ty.element().float_kind().filter(|format| format.is_computable())
}

fn rounded(value: f64, format: FloatKind) -> f64 {
    format.decode(format.encode(value))
}

fn is_normal(value: f64, format: FloatKind) -> bool {
    let (value, least) = (rounded(value, format), format.decode(1 << (format.precision() - 1)));
    value.is_finite() && value.abs() >= least
}

/// Only a power of two has one.
fn has_exact_reciprocal(value: f64, format: FloatKind) -> bool {
    let fraction = value.to_bits() << (u64::BITS + 1 - f64::MANTISSA_DIGITS);
    fraction == 0 && is_normal(value, format) && is_normal(1.0 / value, format)
}

/// The sizes, if all are known when compiling.
pub(super) fn shape(ty: Type) -> Option<&'static [i64]> {
    let is_ranked = ty.element() == ty || ty.is_tensor() || ty.is_vector();
    ty.element_count().filter(|_| is_ranked).map(|_| ty.shape())
}

fn size(shape: &[i64], axis: i128) -> Option<i64> {
    shape.get(usize::try_from(if axis < 0 { axis + shape.len() as i128 } else { axis }).ok()?).copied()
}

pub(super) fn permute(items: &[i64], order: &[i64]) -> Option<Axes> {
    order.iter().map(|&axis| items.get(usize::try_from(axis).ok()?).copied()).collect()
}

fn inverse(order: &[i64]) -> Option<Axes> {
    (0..order.len() as i64).map(|axis| order.iter().position(|&own| own == axis).map(|place| place as i64)).collect()
}
