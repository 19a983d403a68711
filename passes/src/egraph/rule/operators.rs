//! The ops that operators stand for.

use tegula_dialects::arith::{self, FloatPredicate, IntPredicate};
use tegula_ir::{Attr, AttrValue, OpDef, OpInfo};

/// An op, with its predicate if it is a comparison.
pub(super) type Meaning = (&'static OpInfo, Option<Attr>);

/// What a symbol such as `+`, or a predicate such as `ult`, means on integers and on floats.
#[derive(Clone)]
pub(super) enum Operator {
    Only(Meaning),
    Either { int: Meaning, float: Meaning },
}

impl Operator {
    pub(super) fn named(word: &str) -> Option<Self> {
        let only = |info| Some(Self::Only((info, None)));
        let either = |int, float| Some(Self::Either { int: (int, None), float: (float, None) });
        match word {
            "+" => either(arith::AddI::INFO, arith::AddF::INFO),
            "-" => either(arith::SubI::INFO, arith::SubF::INFO),
            "*" => either(arith::MulI::INFO, arith::MulF::INFO),
            "/" => either(arith::DivSI::INFO, arith::DivF::INFO),
            "%" => either(arith::RemSI::INFO, arith::RemF::INFO),
            "<<" => only(arith::ShLI::INFO),
            ">>" => only(arith::ShRSI::INFO),
            "&" => only(arith::AndI::INFO),
            "|" => only(arith::OrI::INFO),
            "^" | "!" => only(arith::XOrI::INFO),
            "==" => Self::comparison("eq", "oeq"),
            "!=" => Self::comparison("ne", "une"),
            "<" => Self::comparison("slt", "olt"),
            "<=" => Self::comparison("sle", "ole"),
            ">" => Self::comparison("sgt", "ogt"),
            ">=" => Self::comparison("sge", "oge"),
            _ if word.len() <= 3 => Self::comparison(word, word),
            _ => None,
        }
    }

    fn comparison(int: &str, float: &str) -> Option<Self> {
        let int = IntPredicate::from_keyword(int).map(|predicate| (arith::CmpI::INFO, Some(predicate.to_attr())));
        let float = FloatPredicate::from_keyword(float).map(|predicate| (arith::CmpF::INFO, Some(predicate.to_attr())));
        match (int, float) {
            (Some(int), Some(float)) => Some(Self::Either { int, float }),
            (int, float) => int.or(float).map(Self::Only),
        }
    }
}
