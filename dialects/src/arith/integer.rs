//! Integer arithmetic. Each op computes its exact result in 128 bits, and then asks whether that fits.

use tegula_ir::constraint::INT_LIKE;
use tegula_ir::interp::{Int, Scalar};
use tegula_ir::{Env, Eval, Evaluated, Value, ensure, flags_attr, op, truncate};

flags_attr! {
    /// Promises that an integer op does not wrap. If it does, the result is poison.
    pub struct Overflow: "#arith.overflow<" {
        NONE "none" = 0,
        /// No wrapping when the operands are read as signed.
        NSW "nsw" = 1,
        /// No wrapping when they are read as unsigned.
        NUW "nuw" = 2,
    }
}

/// How an op reads an integer's bits.
pub(super) type Reading = fn(Int) -> i128;

pub(super) fn signed(int: Int) -> i128 {
    int.signed().into()
}

pub(super) fn unsigned(int: Int) -> i128 {
    int.bits.into()
}

/// Whether `width` bits can hold `value`.
pub(super) fn fits(value: i128, width: u32, read: Reading) -> bool {
    read(Int { bits: truncate(value as u64, width), width }) == value
}

impl Overflow {
    /// The low bits of what `exact` computes, unless it breaks one of these promises in `width` bits.
    pub(super) fn wrap(self, width: u32, exact: impl Fn(Reading) -> i128) -> Option<i64> {
        let keeps = |promise, read| !self.contains(promise) || fits(exact(read), width, read);
        (keeps(Self::NSW, signed) && keeps(Self::NUW, unsigned)).then(|| exact(signed) as i64)
    }
}

/// Declares ops on two integers: a group's syntax and extra field, then each op with its traits and semantics.
macro_rules! binary {
    ($syntax:tt $extra:tt $($(#[doc = $doc:literal])+ $op:ident $name:literal $traits:tt $eval:expr;)+) => {
        $(binary!(@one $syntax $extra $($doc)+, $op $name $traits $eval);)+
    };
    (@one $syntax:tt {$(#[$attr:meta] $field:ident: $ty:ty)?} $($doc:literal)+,
        $op:ident $name:literal [$($trait:ident),+] $eval:expr) => {
        $(#[doc = $doc])+
        #[doc = concat!("\n ```mlir\n %2 = ", $name, " %0, %1 : i32\n ```")]
        #[op($name, $($trait),+, Elementwise, result = lhs)]
        #[syntax($syntax)]
        pub struct $op {
            #[ty(INT_LIKE)]
            pub lhs: Value,
            #[ty(same_as(lhs))]
            pub rhs: Value,
            $(#[$attr] pub $field: $ty,)?
        }

        impl $op {
            /// The op with no flags.
            pub fn new(lhs: Value, rhs: Value) -> Self {
                Self { lhs, rhs, $($field: <$ty>::default())? }
            }
        }

        impl Eval for $op {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let eval: fn(&Env, [Value; 2], $($ty)?) -> Evaluated = $eval;
                eval(env, [self.lhs, self.rhs], $(self.$field)?)
            }
        }
    };
}

binary! {
    "$lhs `,` $rhs (`overflow` `` $flags^)? attr-dict `:` type($result)"
    { #[attr("overflowFlags", default)] flags: Overflow }
    /// Wrapping addition.
    AddI "arith.addi" [Total, Commutative] |env, x, flags| wrapping(env, x, flags, |a, b| a + b);
    /// Wrapping subtraction.
    SubI "arith.subi" [Total] |env, x, flags| wrapping(env, x, flags, |a, b| a - b);
    /// Wrapping multiplication.
    MulI "arith.muli" [Total, Commutative] |env, x, flags| wrapping(env, x, flags, i128::wrapping_mul);
    /// Shifts left. A shift by the width or more gives poison.
    ShLI "arith.shli" [Pure] |env, x, flags| env.ints(x, |[a, b]| {
        let places = places(b)?;
        flags.wrap(a.width, |read| read(a) << places)
    });
}

binary! {
    "$lhs `,` $rhs (`exact` $exact^)? attr-dict `:` type($result)"
    { #[attr("isExact", unit)] exact: bool }
    /// Signed division, rounding toward zero. Dividing by zero, or the lowest integer by -1, is undefined behaviour.
    /// With `exact`, a remainder gives poison.
    DivSI "arith.divsi" [NoEffects] |env, x, exact| divide(env, x, signed, |a, b| quotient(a, b, exact));
    /// Unsigned division. Dividing by zero is undefined behaviour. With `exact`, a remainder gives poison.
    DivUI "arith.divui" [NoEffects] |env, x, exact| divide(env, x, unsigned, |a, b| quotient(a, b, exact));
    /// Shifts right, copying the sign. A shift by the width or more gives poison, as does losing a one with `exact`.
    ShRSI "arith.shrsi" [Pure] |env, x, exact| shift_right(env, x, signed, exact);
    /// Shifts right, filling with zeros. A shift by the width or more gives poison, as does losing a one with `exact`.
    ShRUI "arith.shrui" [Pure] |env, x, exact| shift_right(env, x, unsigned, exact);
}

binary! {
    "$lhs `,` $rhs attr-dict `:` type($result)" {}
    /// The remainder of `divsi`, with the dividend's sign. It is undefined where the division is.
    RemSI "arith.remsi" [NoEffects] |env, x| divide(env, x, signed, |a, b| Some(a % b));
    /// The remainder of `divui`. It is undefined where the division is.
    RemUI "arith.remui" [NoEffects] |env, x| divide(env, x, unsigned, |a, b| Some(a % b));
    /// Signed division, rounding up. It is undefined where `divsi` is.
    CeilDivSI "arith.ceildivsi" [NoEffects] |env, x| divide(env, x, signed, |a, b| Some(-floor_divide(-a, b)));
    /// Unsigned division, rounding up. It is undefined where `divui` is.
    CeilDivUI "arith.ceildivui" [NoEffects] |env, x| divide(env, x, unsigned, |a, b| Some(-floor_divide(-a, b)));
    /// Signed division, rounding down. It is undefined where `divsi` is.
    FloorDivSI "arith.floordivsi" [NoEffects] |env, x| divide(env, x, signed, |a, b| Some(floor_divide(a, b)));
    /// Bitwise and.
    AndI "arith.andi" [Total, Commutative] |env, x| env.bits(x, |[a, b]| Some(a & b));
    /// Bitwise or.
    OrI "arith.ori" [Total, Commutative] |env, x| env.bits(x, |[a, b]| Some(a | b));
    /// Bitwise exclusive or.
    XOrI "arith.xori" [Total, Commutative] |env, x| env.bits(x, |[a, b]| Some(a ^ b));
    /// The lesser of two signed integers.
    MinSI "arith.minsi" [Total, Commutative] |env, x| env.ints(x, |[a, b]| Some(a.signed().min(b.signed())));
    /// The lesser of two unsigned integers.
    MinUI "arith.minui" [Total, Commutative] |env, x| env.bits(x, |[a, b]| Some(a.min(b)));
    /// The greater of two signed integers.
    MaxSI "arith.maxsi" [Total, Commutative] |env, x| env.ints(x, |[a, b]| Some(a.signed().max(b.signed())));
    /// The greater of two unsigned integers.
    MaxUI "arith.maxui" [Total, Commutative] |env, x| env.bits(x, |[a, b]| Some(a.max(b)));
}

fn wrapping(env: &Env, operands: [Value; 2], flags: Overflow, exact: impl Fn(i128, i128) -> i128) -> Evaluated {
    env.ints(operands, |[a, b]| flags.wrap(a.width, |read| exact(read(a), read(b))))
}

fn places(amount: Int) -> Option<u64> {
    (amount.bits < amount.width.into()).then_some(amount.bits)
}

fn shift_right(env: &Env, operands: [Value; 2], read: Reading, exact: bool) -> Evaluated {
    env.ints(operands, |[a, b]| {
        let places = places(b)?;
        (!exact || u64::from(a.bits.trailing_zeros()) >= places).then(|| (read(a) >> places) as i64)
    })
}

fn quotient(a: i128, b: i128, exact: bool) -> Option<i128> {
    (!exact || a % b == 0).then(|| a / b)
}

fn floor_divide(a: i128, b: i128) -> i128 {
    (a * b.signum()).div_euclid(b.abs())
}

/// Applies `lane` wherever a division is defined. Poison may stand for any number, so it must be safe for them all.
fn divide(env: &Env, operands: [Value; 2], read: Reading, lane: impl Fn(i128, i128) -> Option<i128>) -> Evaluated {
    let width = env.result_type().element().width().unwrap_or(64);
    let read_bits = |bits| read(Int { bits, width });
    let datum = env.zip(operands, |[a, b]| {
        let divisor = read_bits(b.defined("a divisor")?);
        ensure!(divisor != 0, "division by zero");
        if divisor == -1 {
            let dividend = read_bits(a.defined("a dividend over -1")?);
            ensure!(fits(-dividend, width, read), "signed overflow in the division of {dividend} by -1");
        }
        let result = a.bits().and_then(|dividend| lane(read_bits(dividend), divisor));
        Ok(Scalar::from(result.map(|result| truncate(result as u64, width))))
    });
    Ok(datum?.into())
}
