//! The grammar of what follows a directive's name, or stands in a hole.

use tegula_ir::{Diagnostic, Location, Position, Result};
use tegula_runtime::formula::Operator;

use super::Constant;
use super::expression::{Expression, Kind};

/// The most operands and brackets in one directive or hole, which bounds every recursion over it.
const TERM_LIMIT: usize = 200;

const COMPARISONS: &[(&str, Operator)] = &[
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("<", Operator::Less),
    (">", Operator::Greater),
];

/// The infix operators, from those that bind least.
const LEVELS: [&[(&str, Operator)]; 5] = [
    &[("||", Operator::Or)],
    &[("&&", Operator::And)],
    COMPARISONS,
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)],
];

const FUNCTIONS: [(&str, Operator); 3] = [("cdiv", Operator::DivideUp), ("min", Operator::Min), ("max", Operator::Max)];

/// Reads the rest of a line. It rests on the first byte of a token.
pub(super) struct Cursor<'a> {
    line: &'a str,
    rest: &'a str,
    /// Where the line starts.
    start: Position,
    terms: usize,
}

/// How `operator` is written, and whether that is between its operands.
pub(super) fn spelling(operator: Operator) -> (&'static str, bool) {
    let mut spellings = LEVELS.into_iter().flatten().chain(&FUNCTIONS);
    let spelling = spellings.find(|(_, other)| *other == operator).expect("every operator can be written");
    (spelling.0, !FUNCTIONS.contains(spelling))
}

pub(super) fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The name of a value, with its `%`, that `text` starts with.
pub(super) fn value_name(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('%')?.trim_start_matches(|c| is_in_name(c) || matches!(c, '.' | '$'));
    Some(&text[..text.len() - rest.len()])
}

impl<'a> Cursor<'a> {
    pub(super) fn new(line: &'a str, start: Position, offset: usize) -> Self {
        Self { line, rest: line[offset..].trim_start(), start, terms: 0 }
    }

    /// How many bytes of the line are behind it.
    pub(super) fn offset(&self) -> usize {
        self.line.len() - self.rest.len()
    }

    pub(super) fn location(&self) -> Location {
        Location::File(Position { column: self.start.column + self.offset() as u32, ..self.start })
    }

    pub(super) fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(&self.location())
    }

    pub(super) fn is_at(&self, token: &str) -> bool {
        self.rest.starts_with(token)
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    pub(super) fn expect(&mut self, token: &str) -> Result {
        if self.eat(token) { Ok(()) } else { Err(self.error(format!("expected `{token}`"))) }
    }

    /// A directive may end in a comment of its own.
    fn is_at_end(&self) -> bool {
        self.rest.is_empty() || self.is_at("//")
    }

    pub(super) fn expect_end(&self) -> Result {
        if self.is_at_end() { Ok(()) } else { Err(self.error("expected the end of the directive")) }
    }

    fn peek_word(&self) -> &'a str {
        self.rest.split(|c| !is_in_name(c)).next().unwrap_or_default()
    }

    pub(super) fn name(&mut self) -> Option<&'a str> {
        Some(self.peek_word()).filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()) && self.eat(word))
    }

    pub(super) fn number(&mut self) -> Result<i64> {
        let (location, sign) = (self.location(), if self.eat("-") { "-" } else { "" });
        let digits = self.peek_word();
        let number = format!("{sign}{digits}").parse().ok().filter(|_| self.eat(digits));
        number.ok_or_else(|| Diagnostic::new("expected a whole number of 64 bits, in decimal").at(&location))
    }

    pub(super) fn expression(&mut self, constants: &[Constant]) -> Result<Expression> {
        self.infix(0, constants)
    }

    fn infix(&mut self, level: usize, constants: &[Constant]) -> Result<Expression> {
        let Some(&operators) = LEVELS.get(level) else { return self.term(constants) };
        let (mut lhs, mut is_chain) = (self.infix(level + 1, constants)?, false);
        while let Some(&(token, operator)) = operators.iter().find(|(token, _)| !self.is_at_end() && self.is_at(token))
        {
            if is_chain && operators == COMPARISONS {
                return Err(self.error("comparisons cannot be chained").help("join them with `&&`"));
            }
            let location = self.location();
            self.eat(token);
            let kind = Kind::Binary(operator, Box::new([lhs, self.infix(level + 1, constants)?]));
            (lhs, is_chain) = (Expression { location, kind }, true);
        }
        Ok(lhs)
    }

    fn term(&mut self, constants: &[Constant]) -> Result<Expression> {
        self.terms += 1;
        if self.terms > TERM_LIMIT {
            return Err(self.error(format!("an expression has at most {TERM_LIMIT} terms")));
        }
        let location = self.location();
        let kind = if self.eat("(") {
            let inner = self.expression(constants)?;
            return self.expect(")").map(|()| inner);
        } else if self.eat("-") {
            let zero = Expression { location: location.clone(), kind: Kind::Number(0) };
            Kind::Binary(Operator::Subtract, Box::new([zero, self.term(constants)?]))
        } else if self.is_at("%") {
            Kind::Parameter(self.parameter()?)
        } else if let Some(name) = self.name() {
            let named = if self.eat("(") { self.call(name, constants) } else { constant(name, constants) };
            named.map_err(|error| error.at(&location))?
        } else if self.peek_word().is_empty() {
            return Err(self.error("expected a number, a constant or a parameter"));
        } else {
            Kind::Number(self.number()?)
        };
        Ok(Expression { location, kind })
    }

    fn parameter(&mut self) -> Result<String> {
        let name = value_name(self.rest).filter(|name| name.len() > 1 && self.eat(name));
        name.map(String::from).ok_or_else(|| self.error("expected a parameter, such as `%x`"))
    }

    fn call(&mut self, function: &str, constants: &[Constant]) -> Result<Kind> {
        let kind = if function == "size" {
            let (buffer, axis) = (self.parameter()?, self.eat(",").then(|| self.number()).transpose()?);
            Kind::Size(buffer, axis.map(|axis| axis.try_into().unwrap_or(usize::MAX)))
        } else if let Some(&(_, operator)) = FUNCTIONS.iter().find(|(name, _)| *name == function) {
            let lhs = self.expression(constants)?;
            self.expect(",")?;
            Kind::Binary(operator, Box::new([lhs, self.expression(constants)?]))
        } else {
            let error = Diagnostic::new(format!("there is no function `{function}`"));
            return Err(error.help("there are `cdiv`, `min`, `max` and `size`"));
        };
        self.expect(")").map(|()| kind)
    }
}

fn constant(name: &str, constants: &[Constant]) -> Result<Kind> {
    constants.iter().position(|constant| constant.name == name).map(Kind::Constant).ok_or_else(|| {
        let help = format!("declare it with `// tegula.constant`, or write `%{name}` for a parameter");
        let error = Diagnostic::new(format!("there is no constant `{name}`")).help(help);
        error.suggest(name, constants.iter().map(|constant| constant.name.as_str()))
    })
}
