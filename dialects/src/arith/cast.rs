//! Conversions between element types. Each keeps its operand's shape.

use tegula_ir::constraint::{Constraint, FIXED_INT_LIKE, FLOAT_LIKE, lane};
use tegula_ir::{Env, Eval, Evaluated, FloatKind, Ir, Op, Result, Type, Value, Verify, ensure, enum_attr, op};

use super::float::format;
use super::integer::{Reading, fits, signed, unsigned};
use super::{FastMath, Overflow};

enum_attr! {
    /// Which way `arith.truncf` rounds.
    pub enum Rounding: "i32" {
        ToNearestEven "to_nearest_even" = 0,
        Downward "downward" = 1,
        Upward "upward" = 2,
        TowardZero "toward_zero" = 3,
        ToNearestAway "to_nearest_away" = 4,
    }
}

const INTEGERS: Constraint =
    Constraint::new("a signless integer or index, or a container of them", |ty| ty.element().is_int_or_index());
const NUMBERS: Constraint = Constraint::new("a signless integer or a float, or a container of them", |ty| {
    ty.element().is_int() || ty.element().is_float()
});

/// What a cast demands of its two element types, and the words that complete "must convert ...".
type Relation = (fn(Type, Type) -> bool, &'static str);

const ANY: Relation = (|_, _| true, "");
const WIDER: Relation = (|from, to| from.width() < to.width(), "to a wider type");
const NARROWER: Relation = (|from, to| from.width() > to.width(), "to a narrower type");
const AS_WIDE: Relation = (|from, to| from.width() == to.width(), "to a type of the same width");
const INDEX: Relation = (|from, to| (from == Type::INDEX) != (to == Type::INDEX), "between index and an integer");

macro_rules! casts {
    ($syntax:tt $extra:tt $($(#[doc = $doc:literal])+ $op:ident $name:literal $example:literal $types:tt $eval:expr;)+) => {
        $(casts!(@one $syntax $extra $($doc)+, $op $name $example $types $eval);)+
    };
    (@one $syntax:tt {$($(#[$attr:meta])? $field:ident: [$($ty:tt)+]),*} $($doc:literal)+,
        $op:ident $name:literal $example:literal [$trait:ident, $from:ident, $to:ident, $relation:ident]
        $eval:expr) => {
        $(#[doc = $doc])+
        #[doc = concat!("\n ```mlir\n %1 = ", $name, " %0 : ", $example, "\n ```")]
        #[op($name, $trait, Elementwise)]
        #[syntax($syntax)]
        pub struct $op {
            #[ty($from)]
            pub operand: Value,
            #[result]
            #[ty($to)]
            pub result: Type,
            $($(#[$attr])? pub $field: $($ty)+,)*
        }

        impl $op {
            /// The cast of `operand` to the type `result`, with no flags.
            pub fn new(operand: Value, result: Type) -> Self {
                Self { operand, result, $($field: Default::default()),* }
            }
        }

        impl Verify for $op {
            fn verify(&self, ir: &Ir, _: Op) -> Result {
                verify(ir.ty(self.operand), self.result, $relation)
            }
        }

        impl Eval for $op {
            fn eval(&self, env: &mut Env) -> Evaluated {
                ensure!(lane(self.result) == self.result.element(), "`{}` cannot be run on a memref", $name);
                let eval: fn(&Env, [Value; 1], $($($ty)+),*) -> Evaluated = $eval;
                eval(env, [self.operand], $(self.$field),*)
            }
        }
    };
}

casts! {
    "$operand attr-dict `:` type($operand) `to` type($result)" {}
    /// Widens an integer, copying its sign.
    ExtSI "arith.extsi" "i8 to i32" [Total, FIXED_INT_LIKE, FIXED_INT_LIKE, WIDER] |env, x| resize(env, x, signed);
    /// Widens an integer with zeros.
    ExtUI "arith.extui" "i8 to i32" [Total, FIXED_INT_LIKE, FIXED_INT_LIKE, WIDER] |env, x| resize(env, x, unsigned);
    /// The float nearest to a signed integer.
    SIToFP "arith.sitofp" "i32 to f32" [Total, FIXED_INT_LIKE, FLOAT_LIKE, ANY] |env, x| to_float(env, x, signed);
    /// The float nearest to an unsigned integer.
    UIToFP "arith.uitofp" "i32 to f32" [Total, FIXED_INT_LIKE, FLOAT_LIKE, ANY] |env, x| to_float(env, x, unsigned);
    /// Rounds a float toward zero to a signed integer. One that does not fit gives poison.
    FPToSI "arith.fptosi" "f32 to i32" [Pure, FLOAT_LIKE, FIXED_INT_LIKE, ANY] |env, x| to_integer(env, x, signed);
    /// Rounds a float toward zero to an unsigned integer. One that does not fit gives poison.
    FPToUI "arith.fptoui" "f32 to i32" [Pure, FLOAT_LIKE, FIXED_INT_LIKE, ANY] |env, x| to_integer(env, x, unsigned);
    /// Reads the same bits as another type.
    Bitcast "arith.bitcast" "f32 to i32" [Total, NUMBERS, NUMBERS, AS_WIDE] |env, x| resize(env, x, unsigned);
    /// Converts to or from `index`, which has 64 bits, by truncating or by copying the sign.
    IndexCast "arith.index_cast" "i32 to index" [Total, INTEGERS, INTEGERS, INDEX] |env, x| resize(env, x, signed);
    /// Converts to or from `index`, which has 64 bits, by truncating or by adding zeros.
    IndexCastUI "arith.index_castui" "i32 to index" [Total, INTEGERS, INTEGERS, INDEX] |env, x| {
        resize(env, x, unsigned)
    };
}

casts! {
    "$operand (`overflow` `` $flags^)? attr-dict `:` type($operand) `to` type($result)"
    { #[attr("overflowFlags", default)] flags: [Overflow] }
    /// Keeps an integer's low bits.
    TruncI "arith.trunci" "i32 to i8" [Total, FIXED_INT_LIKE, FIXED_INT_LIKE, NARROWER] |env, x, flags| {
        let width = result_width(env);
        env.ints(x, |[a]| flags.wrap(width, |read| read(a)))
    };
}

casts! {
    "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($operand) `to` type($result)"
    { fastmath: [Option<FastMath>] }
    /// Widens a float, exactly.
    ExtF "arith.extf" "f16 to f32" [Total, FLOAT_LIKE, FLOAT_LIKE, WIDER] |env, x, flags| {
        flags.unwrap_or_default().on_floats(env, x, |[a]| a)
    };
}

casts! {
    "$operand ($rounding^)? (`fastmath` `` $fastmath^)? attr-dict `:` type($operand) `to` type($result)"
    { #[attr("roundingmode")] rounding: [Option<Rounding>], fastmath: [Option<FastMath>] }
    /// Narrows a float, to the nearest unless another rounding is given.
    TruncF "arith.truncf" "f32 to f16" [Total, FLOAT_LIKE, FLOAT_LIKE, NARROWER] |env, x, rounding, flags| {
        let (rounding, to) = (rounding.unwrap_or(Rounding::ToNearestEven), format(env.result_type()));
        flags.unwrap_or_default().on_bits(env, x, |[a], from| rounding.narrow(from.decode(a), to))
    };
}

fn verify(from: Type, to: Type, (relates, demand): Relation) -> Result {
    ensure!(from.with_element(to.element()) == to, "must keep its operand's shape, but converts {from} to {to}");
    ensure!(relates(from.element(), to.element()), "must convert {demand}, but converts {from} to {to}");
    Ok(())
}

fn result_width(env: &Env) -> u32 {
    env.result_type().element().width().unwrap_or(64)
}

fn resize(env: &Env, operand: [Value; 1], read: Reading) -> Evaluated {
    env.ints(operand, |[a]| Some(read(a) as i64))
}

fn to_float(env: &Env, operand: [Value; 1], read: Reading) -> Evaluated {
    let to = format(env.result_type());
    env.ints(operand, |[a]| {
        let mut value = read(a);
        if to != FloatKind::F64 && value.abs() >= 1 << 53 && value & 0x7FF != 0 {
            // The bits that `f64` would round away become one sticky bit, so that only the second rounding counts.
            value = value & !0x7FF | 0x800;
        }
        Some(to.encode(value as f64) as i64)
    })
}

fn to_integer(env: &Env, operand: [Value; 1], read: Reading) -> Evaluated {
    let (from, width) = (format(env.ir.ty(operand[0])), result_width(env));
    env.bits(operand, |[a]| {
        let value = from.decode(a);
        (!value.is_nan() && fits(value as i128, width, read)).then_some(value as i128 as u64)
    })
}

impl Rounding {
    /// The bits of `value` in the format `to`. Floats of one sign are ordered like their bits.
    pub(super) fn narrow(self, value: f64, to: FloatKind) -> u64 {
        let nearest = to.encode(value);
        if value.is_nan() || to.decode(nearest) == value {
            return nearest;
        }
        let inner = nearest - u64::from(to.decode(nearest).abs() > value.abs());
        let is_outer = match self {
            Self::ToNearestEven => nearest != inner,
            Self::ToNearestAway => nearest != inner || to.decode(inner) + to.decode(inner + 1) == 2.0 * value,
            Self::TowardZero => false,
            Self::Downward => value < 0.0,
            Self::Upward => value > 0.0,
        };
        inner + u64::from(is_outer)
    }
}
