//! The `index` dialect: arithmetic on `index` alone, which has 64 bits on every target.
//!
//! ```mlir
//! %two = index.constant 2
//! %half = index.divu %n, %two
//! ```
//!
//! Each op means, and folds as, its counterpart in `arith`.

use tegula_ir::constraint::{Constraint, I1, INDEX};
use tegula_ir::{Attr, AttrValue, Dialect, Env, Eval, Evaluated, Fold, Folded, Ir, Op, Parser, Printer, Result, Type};
use tegula_ir::{TypeKind, Value, Verify, ensure, enum_attr, op, ops};

use crate::arith::{self, IntPredicate};

/// The `index` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("index", ops![
    Add, Sub, Mul, DivS, DivU, CeilDivS, CeilDivU, FloorDivS, RemS, RemU, MaxS, MaxU, MinS, MinU, Shl, ShrS, ShrU,
    And, Or, XOr, CastS, CastU, Cmp, SizeOf, Constant, BoolConstant,
]);

macro_rules! binary {
    ($($op:ident $name:literal [$($trait:ident),+] $counterpart:ident;)+) => {$(
        #[doc = concat!(" As [`arith::", stringify!($counterpart), "`].\n\n ```mlir\n %2 = ", $name, " %0, %1\n ```")]
        #[op($name, $($trait),+, result = INDEX)]
        #[syntax("$lhs `,` $rhs attr-dict")]
        pub struct $op {
            #[ty(INDEX)]
            pub lhs: Value,
            #[ty(INDEX)]
            pub rhs: Value,
        }

        impl Eval for $op {
            fn eval(&self, env: &mut Env) -> Evaluated {
                arith::$counterpart::new(self.lhs, self.rhs).eval(env)
            }
        }

        impl Fold for $op {
            fn fold(&self, ir: &Ir) -> Option<Folded> {
                arith::$counterpart::new(self.lhs, self.rhs).fold(ir)
            }
        }
    )+};
}

binary! {
    Add "index.add" [Total, Commutative] AddI;
    Sub "index.sub" [Total] SubI;
    Mul "index.mul" [Total, Commutative] MulI;
    DivS "index.divs" [NoEffects] DivSI;
    DivU "index.divu" [NoEffects] DivUI;
    CeilDivS "index.ceildivs" [NoEffects] CeilDivSI;
    CeilDivU "index.ceildivu" [NoEffects] CeilDivUI;
    FloorDivS "index.floordivs" [NoEffects] FloorDivSI;
    RemS "index.rems" [NoEffects] RemSI;
    RemU "index.remu" [NoEffects] RemUI;
    MaxS "index.maxs" [Total, Commutative] MaxSI;
    MaxU "index.maxu" [Total, Commutative] MaxUI;
    MinS "index.mins" [Total, Commutative] MinSI;
    MinU "index.minu" [Total, Commutative] MinUI;
    Shl "index.shl" [Pure] ShLI;
    ShrS "index.shrs" [Pure] ShRSI;
    ShrU "index.shru" [Pure] ShRUI;
    And "index.and" [Total, Commutative] AndI;
    Or "index.or" [Total, Commutative] OrI;
    XOr "index.xor" [Total, Commutative] XOrI;
}

const INTEGER: Constraint =
    Constraint::new("an integer or index", |ty| matches!(ty.kind(), TypeKind::Integer { .. } | TypeKind::Index));

macro_rules! casts {
    ($($op:ident $name:literal $counterpart:ident;)+) => {$(
        #[doc = concat!(" As [`arith::", stringify!($counterpart), "`], for an integer of any signedness.")]
        #[doc = concat!("\n ```mlir\n %1 = ", $name, " %0 : index to i32\n ```")]
        #[op($name, Total)]
        #[syntax("$operand attr-dict `:` type($operand) `to` type($result)")]
        pub struct $op {
            #[ty(INTEGER)]
            pub operand: Value,
            #[result]
            #[ty(INTEGER)]
            pub result: Type,
        }

        impl Verify for $op {
            fn verify(&self, ir: &Ir, op: Op) -> Result {
                arith::$counterpart::new(self.operand, self.result).verify(ir, op)
            }
        }

        impl Eval for $op {
            fn eval(&self, env: &mut Env) -> Evaluated {
                arith::$counterpart::new(self.operand, self.result).eval(env)
            }
        }
    )+};
}

casts! {
    CastS "index.casts" IndexCast;
    CastU "index.castu" IndexCastUI;
}

enum_attr! {
    /// A relation between two indices. `s` reads them as signed, and `u` as unsigned.
    pub enum Predicate: "#index<cmp_predicate " {
        Eq "eq" = 0, Ne "ne" = 1,
        Slt "slt" = 2, Sle "sle" = 3, Sgt "sgt" = 4, Sge "sge" = 5,
        Ult "ult" = 6, Ule "ule" = 7, Ugt "ugt" = 8, Uge "uge" = 9,
    }
}

/// Compares indices.
///
/// ```mlir
/// %2 = index.cmp slt(%0, %1)
/// ```
#[op("index.cmp", Total, result = I1)]
#[syntax("$predicate `(` $lhs `,` $rhs `)` attr-dict")]
pub struct Cmp {
    #[attr("pred")]
    pub predicate: Predicate,
    #[ty(INDEX)]
    pub lhs: Value,
    #[ty(INDEX)]
    pub rhs: Value,
}

impl Cmp {
    fn counterpart(&self) -> arith::CmpI {
        let predicate = IntPredicate::from_keyword(self.predicate.keyword()).expect("both have the same cases");
        arith::CmpI::new(predicate, self.lhs, self.rhs)
    }
}

impl Eval for Cmp {
    fn eval(&self, env: &mut Env) -> Evaluated {
        self.counterpart().eval(env)
    }
}

impl Fold for Cmp {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        self.counterpart().fold(ir)
    }
}

/// The number of bits in an index.
///
/// ```mlir
/// %bits = index.sizeof
/// ```
#[op("index.sizeof", Pure, result = INDEX)]
#[syntax("attr-dict")]
pub struct SizeOf {}

impl Eval for SizeOf {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(u64::from(u64::BITS).into())
    }
}

/// An attribute of type `index`, which is written as a bare number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Index(pub i64);

impl AttrValue for Index {
    const DESCRIPTION: &'static str = "an index";

    fn to_attr(&self) -> Attr {
        Attr::int(Type::INDEX, self.0)
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        attr.as_int().filter(|_| attr.ty() == Some(Type::INDEX)).map(Self)
    }

    fn parse(parser: &mut Parser) -> Result<Self> {
        let number: i128 = parser.integer()?;
        ensure!((i64::MIN.into()..=u64::MAX.into()).contains(&number), "{number} does not fit an index");
        Ok(Self(number as i64))
    }

    fn print(&self, printer: &mut Printer) {
        self.0.print(printer);
    }
}

/// A constant index.
///
/// ```mlir
/// %0 = index.constant 42
/// ```
#[op("index.constant", Constant, result = INDEX)]
#[syntax("attr-dict $value")]
pub struct Constant {
    pub value: Index,
}

impl Eval for Constant {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok((self.value.0 as u64).into())
    }
}

/// A constant `i1`.
///
/// ```mlir
/// %0 = index.bool.constant true
/// ```
#[op("index.bool.constant", Constant, result = I1)]
#[syntax("attr-dict $value")]
pub struct BoolConstant {
    pub value: bool,
}

impl Eval for BoolConstant {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(u64::from(self.value).into())
    }
}
