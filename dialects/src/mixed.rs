//! Lists such as `[%i, 4]`, which mix numbers with values.
//!
//! An op stores one as its numbers, with [`DYNAMIC`] wherever a value stands, and those values in order.

use tegula_ir::{DYNAMIC, Env, Ir, Parser, Printer, Result, Type, Value, ensure};

/// The numbers of a list, and the values that fill its gaps.
#[derive(Clone, Copy)]
pub(crate) struct Mixed<'a>(pub &'a [i64], pub &'a [Value]);

impl Mixed<'_> {
    pub(crate) fn parse(parser: &mut Parser) -> Result<(Vec<i64>, Vec<Value>)> {
        Self::parse_between(parser, "[", "]")
    }

    pub(crate) fn parse_between(parser: &mut Parser, open: &str, close: &str) -> Result<(Vec<i64>, Vec<Value>)> {
        let mut values = Vec::new();
        let numbers = parser.delimited(open, close, |parser| {
            if !parser.peek("%") {
                return parser.integer();
            }
            let operand = parser.operand()?;
            values.push(parser.resolve(operand, Type::INDEX)?);
            Ok(DYNAMIC)
        })?;
        Ok((numbers, values))
    }

    pub(crate) fn print(self, printer: &mut Printer) {
        self.print_between(printer, "[", "]");
    }

    pub(crate) fn print_between(self, printer: &mut Printer, open: &str, close: &str) {
        printer.text(open).list(self.entries(), |printer, (number, value)| {
            match value {
                Some(value) => printer.value(value),
                None => printer.text(&number.to_string()),
            };
        });
        printer.text(close);
    }

    /// Checks that there is a value for each gap. `what` names the entries.
    pub(crate) fn verify(self, what: &str) -> Result {
        let gaps = self.0.iter().filter(|&&number| number == DYNAMIC).count();
        ensure!(gaps == self.1.len(), "has {gaps} dynamic {what}, but {} operands for them", self.1.len());
        Ok(())
    }

    /// Each number, with the value that stands in its place if there is one.
    pub(crate) fn entries(self) -> impl Iterator<Item = (i64, Option<Value>)> {
        let mut values = self.1.iter().copied();
        self.0.iter().map(move |&number| (number, if number == DYNAMIC { values.next() } else { None }))
    }

    /// The entries at run time, unless one is poison.
    pub(crate) fn evaluate(self, env: &Env) -> Option<Vec<i64>> {
        let now = |value| Some(env.scalar(value).bits()? as i64);
        self.entries().map(|(number, value)| value.map_or(Some(number), now)).collect()
    }

    /// The list with a number in place of each value that is a constant and is `allowed`.
    pub(crate) fn absorb_constants(self, ir: &Ir, allowed: impl Fn(i64) -> bool) -> (Vec<i64>, Vec<Value>) {
        let mut values = Vec::new();
        let absorb = |(number, value): (i64, Option<Value>)| {
            let constant = value.and_then(|value| ir.constant_int(value));
            constant.filter(|&constant| constant != DYNAMIC && allowed(constant)).unwrap_or_else(|| {
                values.extend(value);
                number
            })
        };
        (self.entries().map(absorb).collect(), values)
    }

    /// The numbers, if every value is a constant.
    pub(crate) fn constants(self, ir: &Ir) -> Option<Vec<i64>> {
        self.entries().map(|(number, value)| value.map_or(Some(number), |value| ir.constant_int(value))).collect()
    }
}
