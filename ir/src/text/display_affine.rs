//! Writes affine expressions, maps and sets.

use std::fmt::{self, Display, Formatter, Write};

use super::display::write_list;
use crate::{AffineExpr, AffineMap, AffineOperator, IntegerSet, limits};

type Leaf<'l, W> = &'l mut dyn FnMut(&mut W, &AffineExpr) -> fmt::Result;

impl AffineOperator {
    pub(super) fn token(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Mul => "*",
            Self::Mod => "mod",
            Self::FloorDiv => "floordiv",
            Self::CeilDiv => "ceildiv",
        }
    }
}

/// Writes `expr`, with `leaf` to write each dimension and symbol.
pub(super) fn write_affine_expr<W: Write>(out: &mut W, expr: &AffineExpr, leaf: Leaf<W>) -> fmt::Result {
    let (operator, (lhs, rhs)) = match expr {
        AffineExpr::Binary(operator, operands) => (*operator, &**operands),
        AffineExpr::Constant(value) => return write!(out, "{value}"),
        variable => return leaf(out, variable),
    };
    limits::recurse(|| match operator {
        AffineOperator::Add => {
            write_affine_expr(out, lhs, leaf)?;
            write_term(out, rhs, leaf)
        }
        AffineOperator::Mul if rhs.as_constant() == Some(-1) => {
            out.write_char('-')?;
            write_factor(out, lhs, leaf)
        }
        _ => {
            write_factor(out, lhs, leaf)?;
            write!(out, " {} ", operator.token())?;
            write_factor(out, rhs, leaf)
        }
    })
}

/// Writes ` + term`, or a subtraction if the term has a negative coefficient.
fn write_term<W: Write>(out: &mut W, term: &AffineExpr, leaf: Leaf<W>) -> fmt::Result {
    let negated = |expr: &AffineExpr| expr.as_constant()?.checked_neg().filter(|&value| value > 0);
    if let Some(value) = negated(term) {
        return write!(out, " - {value}");
    }
    let (sign, term) = match term {
        AffineExpr::Binary(AffineOperator::Mul, operands) if let Some(coefficient) = negated(&operands.1) => {
            if coefficient > 1 {
                out.write_str(" - ")?;
                write_factor(out, &operands.0, leaf)?;
                return write!(out, " * {coefficient}");
            }
            (" - ", &operands.0)
        }
        _ => (" + ", term),
    };
    out.write_str(sign)?;
    match term {
        AffineExpr::Binary(AffineOperator::Add, _) => write_factor(out, term, leaf),
        _ => write_affine_expr(out, term, leaf),
    }
}

/// Writes `expr` in parentheses, unless it is a variable or a constant.
fn write_factor<W: Write>(out: &mut W, expr: &AffineExpr, leaf: Leaf<W>) -> fmt::Result {
    if !matches!(expr, AffineExpr::Binary(..)) {
        return write_affine_expr(out, expr, leaf);
    }
    out.write_char('(')?;
    write_affine_expr(out, expr, leaf)?;
    out.write_char(')')
}

/// Writes `(d0, d1)[s0]`.
fn write_variables(f: &mut Formatter, map: &AffineMap) -> fmt::Result {
    write_list(f, "(", 0..map.dims(), ")", |f, position| write!(f, "d{position}"))?;
    if map.symbols() > 0 {
        write_list(f, "[", 0..map.symbols(), "]", |f, position| write!(f, "s{position}"))?;
    }
    Ok(())
}

impl Display for AffineExpr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Dim(position) => write!(f, "d{position}"),
            Self::Symbol(position) => write!(f, "s{position}"),
            _ => write_affine_expr(f, self, &mut |f, variable| variable.fmt(f)),
        }
    }
}

impl Display for AffineMap {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_variables(f, self)?;
        write_list(f, " -> (", self.results(), ")", |f, result| result.fmt(f))
    }
}

impl Display for IntegerSet {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_variables(f, self.constraints())?;
        let constraints = self.constraints().results().iter().zip(self.is_equality());
        write_list(f, " : (", constraints, ")", |f, (expr, &equal)| {
            write!(f, "{expr} {} 0", if equal { "==" } else { ">=" })
        })
    }
}
