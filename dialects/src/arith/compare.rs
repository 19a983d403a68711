//! Comparisons, and `arith.select`.

use std::cmp::Ordering;

use tegula_ir::constraint::{BOOL_LIKE, FLOAT_LIKE, INT_LIKE, bool_like};
use tegula_ir::interp::{Datum, Int, Scalar};
use tegula_ir::{Env, Eval, Evaluated, Ir, Op, Parser, Printer, Result, Syntax, Type, Value, Verify};
use tegula_ir::{ensure, enum_attr, op};

use super::FastMath;

enum_attr! {
    /// A relation between two integers. `s` reads them as signed, and `u` as unsigned.
    pub enum IntPredicate: "i64" {
        Eq "eq" = 0, Ne "ne" = 1,
        Slt "slt" = 2, Sle "sle" = 3, Sgt "sgt" = 4, Sge "sge" = 5,
        Ult "ult" = 6, Ule "ule" = 7, Ugt "ugt" = 8, Uge "uge" = 9,
    }
}

impl IntPredicate {
    /// Whether `lhs` and `rhs` are in this relation.
    pub fn holds(self, lhs: Int, rhs: Int) -> bool {
        let order = if self.is_signed() { lhs.signed().cmp(&rhs.signed()) } else { lhs.bits.cmp(&rhs.bits) };
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Slt | Self::Ult => order.is_lt(),
            Self::Sle | Self::Ule => order.is_le(),
            Self::Sgt | Self::Ugt => order.is_gt(),
            Self::Sge | Self::Uge => order.is_ge(),
        }
    }

    /// Whether it orders integers as signed.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }

    /// The relation that holds just where this one does not.
    pub fn negated(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult][self as usize]
    }

    /// The same relation with its operands exchanged.
    pub fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Sgt, Sge, Slt, Sle, Ugt, Uge, Ult, Ule][self as usize]
    }
}

enum_attr! {
    /// A relation between two floats. If either is NaN, those with `o` are false and those with `u` are true.
    pub enum FloatPredicate: "i64" {
        False "false" = 0,
        Oeq "oeq" = 1, Ogt "ogt" = 2, Oge "oge" = 3, Olt "olt" = 4, Ole "ole" = 5, One "one" = 6, Ord "ord" = 7,
        Ueq "ueq" = 8, Ugt "ugt" = 9, Uge "uge" = 10, Ult "ult" = 11, Ule "ule" = 12, Une "une" = 13, Uno "uno" = 14,
        True "true" = 15,
    }
}

impl FloatPredicate {
    /// Whether `lhs` and `rhs` are in this relation.
    pub fn holds(self, lhs: f64, rhs: f64) -> bool {
        use FloatPredicate::*;
        match lhs.partial_cmp(&rhs) {
            Some(Ordering::Less) => matches!(self, Olt | Ole | One | Ord | Ult | Ule | Une | True),
            Some(Ordering::Equal) => matches!(self, Oeq | Oge | Ole | Ord | Ueq | Uge | Ule | True),
            Some(Ordering::Greater) => matches!(self, Ogt | Oge | One | Ord | Ugt | Uge | Une | True),
            None => matches!(self, Ueq | Ugt | Uge | Ult | Ule | Une | Uno | True),
        }
    }
}

/// Compares integers.
///
/// ```mlir
/// %2 = arith.cmpi slt, %0, %1 : i32
/// ```
#[op("arith.cmpi", Total, Elementwise, result = bool_like(lhs))]
#[syntax("$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)")]
pub struct CmpI {
    pub predicate: IntPredicate,
    #[ty(INT_LIKE)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
}

impl CmpI {
    /// The op on these operands.
    pub fn new(predicate: IntPredicate, lhs: Value, rhs: Value) -> Self {
        Self { predicate, lhs, rhs }
    }
}

impl Eval for CmpI {
    fn eval(&self, env: &mut Env) -> Evaluated {
        env.ints([self.lhs, self.rhs], |[a, b]| Some(self.predicate.holds(a, b).into()))
    }
}

/// Compares floats.
///
/// ```mlir
/// %2 = arith.cmpf olt, %0, %1 : f32
/// ```
#[op("arith.cmpf", Total, Elementwise, result = bool_like(lhs))]
#[syntax("$predicate `,` $lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($lhs)")]
pub struct CmpF {
    pub predicate: FloatPredicate,
    #[ty(FLOAT_LIKE)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
    #[attr(default)]
    pub fastmath: FastMath,
}

impl CmpF {
    /// The op with no flags.
    pub fn new(predicate: FloatPredicate, lhs: Value, rhs: Value) -> Self {
        Self { predicate, lhs, rhs, fastmath: FastMath::NONE }
    }
}

impl Eval for CmpF {
    fn eval(&self, env: &mut Env) -> Evaluated {
        self.fastmath.on_bits(env, [self.lhs, self.rhs], |[a, b], format| {
            self.predicate.holds(format.decode(a), format.decode(b)).into()
        })
    }
}

/// Picks one of two values of any type: whole with an `i1`, or lane by lane with a mask. Poison in the value that is
/// not picked has no effect.
///
/// ```mlir
/// %3 = arith.select %mask, %0, %1 : vector<4xi1>, vector<4xf32>
/// ```
#[op("arith.select", Pure, Elementwise, result = true_value)]
pub struct Select {
    #[ty(BOOL_LIKE)]
    pub condition: Value,
    pub true_value: Value,
    #[ty(same_as(true_value))]
    pub false_value: Value,
}

impl Select {
    /// The op on these operands.
    pub fn new(condition: Value, true_value: Value, false_value: Value) -> Self {
        Self { condition, true_value, false_value }
    }
}

impl Syntax for Select {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let operands = parser.operands()?;
        parser.attr_dict()?;
        let first = parser.colon_type()?;
        let (condition, ty) = if parser.eat(",") { (first, parser.ty()?) } else { (Type::I1, first) };
        let operands = parser.resolve_all(&operands, &[condition, ty, ty])?;
        Ok(Self::new(operands[0], operands[1], operands[2]))
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").values(&[self.condition, self.true_value, self.false_value]).attr_dict(op, &[]).text(" : ");
        if printer.ir().ty(self.condition) != Type::I1 {
            printer.type_of(self.condition).text(", ");
        }
        printer.type_of(self.true_value);
    }
}

impl Verify for Select {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (condition, ty) = (ir.ty(self.condition), ir.ty(self.true_value));
        ensure!(
            condition == Type::I1 || Some(condition) == bool_like(ty),
            "needs a condition that is i1 or has the shape of {ty}, not {condition}"
        );
        Ok(())
    }
}

impl Eval for Select {
    fn eval(&self, env: &mut Env) -> Evaluated {
        if let Datum::Scalar(condition) = env.get(self.condition)
            && let Some(condition) = condition.bits()
        {
            return Ok(env.get(if condition == 1 { self.true_value } else { self.false_value }).clone().into());
        }
        let picked = env.zip([self.condition, self.true_value, self.false_value], |[condition, yes, no]| {
            Ok(condition.bits().map_or(Scalar::POISON, |condition| if condition == 1 { yes } else { no }))
        });
        Ok(picked?.into())
    }
}
