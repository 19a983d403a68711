//! Operands and constant expressions.

use super::lexer::{Kind, Lexer};
use super::{Form, Operand};
use crate::error::{Parsed, refuse};

const DEEPEST_EXPRESSION: u32 = 64;

impl<'a> Lexer<'a> {
    /// Parentheses are lists in a call, and part of an expression elsewhere.
    pub(super) fn operand(&mut self, in_call: bool) -> Parsed<Operand<'a>> {
        let at = self.token.at;
        let form = if self.eat("{")? {
            Form::Vector(self.list("}", Self::scalar)?)
        } else if in_call && self.eat("(")? {
            Form::List(self.list(")", Self::scalar)?)
        } else if self.eat("[")? {
            self.address()?
        } else {
            let first = self.scalar()?;
            if self.eat("|")? { Form::Pair(Box::new([first, self.scalar()?])) } else { first.form }
        };
        Ok(Operand { at, form })
    }

    fn address(&mut self) -> Parsed<Form<'a>> {
        let (base, offset) = match self.scalar()? {
            Operand { form: Form::Name { name, component: None, negated: false, offset }, .. } => (Some(name), offset),
            Operand { form: Form::Integer(offset), .. } => (None, offset),
            other => return refuse(other.at, "expected a register, a variable or an integer"),
        };
        let mut coordinates = Vec::new();
        if self.eat(",")? {
            self.expect("{")?;
            coordinates = self.list("}", Self::scalar)?;
        }
        self.expect("]")?;
        Ok(Form::Address { base, offset, coordinates })
    }

    pub(super) fn scalar(&mut self) -> Parsed<Operand<'a>> {
        let at = self.token.at;
        let negated = self.eat("!")?;
        let form = if !negated && self.eat("_")? {
            Form::Sink
        } else if self.token.kind == Kind::Word && self.token.text != "WARP_SZ" {
            let name = self.advance()?.text;
            let component = if self.token.kind == Kind::Dotted { Some(&self.advance()?.text[1..]) } else { None };
            Form::Name { name, component, negated, offset: self.offset()? }
        } else if negated {
            Form::Integer((self.integer()? == 0).into())
        } else {
            self.expression(0, 0)?
        };
        Ok(Operand { at, form })
    }

    /// What follows a name: `+ 4`, `-4` or nothing.
    pub(super) fn offset(&mut self) -> Parsed<i64> {
        if matches!(self.token.text, "+" | "-") { self.integer() } else { Ok(0) }
    }

    pub(super) fn integer(&mut self) -> Parsed<i64> {
        let at = self.token.at;
        match self.expression(0, 0)? {
            Form::Integer(value) => Ok(value),
            _ => refuse(at, "expected an integer"),
        }
    }

    /// One number from 0 to `largest`, with no arithmetic.
    pub(super) fn natural(&mut self, largest: u64) -> Parsed<u64> {
        let token = self.take(Kind::Number, "a number")?;
        match number(token.text) {
            Some(Form::Integer(value)) if value as u64 <= largest => Ok(value as u64),
            _ => refuse(token.at, format!("expected an integer of at most {largest}")),
        }
    }

    fn expression(&mut self, weakest: u32, depth: u32) -> Parsed<Form<'a>> {
        let mut left = self.unary(depth)?;
        while let Some((strength, apply)) = operator(self.token.text).filter(|&(strength, _)| strength > weakest) {
            let at = self.advance()?.at;
            let (Form::Integer(a), Form::Integer(b)) = (left, self.expression(strength, depth + 1)?) else {
                return refuse(at, "arithmetic on floating-point constants is not supported");
            };
            let Some(value) = apply(a, b) else { return refuse(at, "this constant is undefined") };
            left = Form::Integer(value);
        }
        Ok(left)
    }

    fn unary(&mut self, depth: u32) -> Parsed<Form<'a>> {
        if depth > DEEPEST_EXPRESSION {
            return refuse(self.token.at, format!("expressions nest at most {DEEPEST_EXPRESSION} deep"));
        }
        if self.token.kind != Kind::Number && !matches!(self.token.text, "+" | "-" | "~" | "(" | "WARP_SZ") {
            return self.unexpected("an operand");
        }
        let token = self.advance()?;
        let value = match token.text {
            "WARP_SZ" => Some(Form::Integer(32)),
            "(" => Some(self.expression(0, depth + 1).and_then(|inner| self.expect(")").map(|()| inner))?),
            "+" | "-" | "~" => match (token.text, self.unary(depth + 1)?) {
                ("+", value) => Some(value),
                ("-", Form::Integer(value)) => Some(Form::Integer(value.wrapping_neg())),
                ("-", Form::Single(bits)) => Some(Form::Single(bits ^ 1 << 31)),
                ("-", Form::Double(bits)) => Some(Form::Double(bits ^ 1 << 63)),
                (_, Form::Integer(value)) => Some(Form::Integer(!value)),
                _ => None,
            },
            digits => number(digits),
        };
        value.map_or_else(|| refuse(token.at, "this is not a valid number"), Ok)
    }
}

type Operator = fn(i64, i64) -> Option<i64>;

/// A binary operator, and how strongly it binds.
fn operator(symbol: &str) -> Option<(u32, Operator)> {
    Some(match symbol {
        "|" => (1, |a, b| Some(a | b)),
        "^" => (2, |a, b| Some(a ^ b)),
        "&" => (3, |a, b| Some(a & b)),
        "<<" => (4, |a, b| a.checked_shl(b.try_into().ok()?)),
        ">>" => (4, |a, b| a.checked_shr(b.try_into().ok()?)),
        "+" => (5, |a, b| Some(a.wrapping_add(b))),
        "-" => (5, |a, b| Some(a.wrapping_sub(b))),
        "*" => (6, |a, b| Some(a.wrapping_mul(b))),
        "/" => (6, i64::checked_div),
        "%" => (6, |a, b| (a as u64).checked_rem(b as u64).map(u64::cast_signed)),
        _ => return None,
    })
}

fn number(text: &str) -> Option<Form<'static>> {
    let integer = |digits: &str, radix| {
        let value = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix);
        value.ok().map(|value| Form::Integer(value as i64))
    };
    match text.split_at_checked(2).unwrap_or_default() {
        ("0x" | "0X", digits) => integer(digits, 16),
        ("0b" | "0B", digits) => integer(digits, 2),
        ("0f" | "0F", digits) if digits.len() == 8 => u32::from_str_radix(digits, 16).ok().map(Form::Single),
        ("0d" | "0D", digits) if digits.len() == 16 => u64::from_str_radix(digits, 16).ok().map(Form::Double),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(f64::to_bits).map(Form::Double),
        _ => integer(text, if text.starts_with('0') { 8 } else { 10 }),
    }
}
