//! A template's grid and requirements as formulas, which a bundle's launch can work out without the file.

use tegula_ir::{Diagnostic, Result};
use tegula_runtime::formula::{Formula, Term};
use tegula_runtime::{Contract, Parameter, Signature};

use super::expression::{Expression, Kind, position};
use super::{Template, reader, syntax};

impl Template<'_> {
    /// Adds what the file says of a launch to the `contract` of a function, for these `values` of the constants.
    pub(crate) fn bind(&self, values: &[i64], signature: &Signature, contract: &mut Contract) -> Result {
        let requirements: Vec<_> = self.requirements.iter().filter(|each| each.needs_arguments()).collect();
        if self.grid.is_empty() && requirements.is_empty() {
            return Ok(());
        }
        let binder = Binder { values, signature, names: reader::parameter_names(&self.source.text, &signature.name) };
        contract.grid = self.grid.iter().map(|axis| binder.formula(axis)).collect::<Result<_>>()?;
        contract.requirements = requirements.into_iter().map(|each| binder.formula(each)).collect::<Result<_>>()?;
        Ok(())
    }
}

struct Binder<'a> {
    values: &'a [i64],
    signature: &'a Signature,
    names: Vec<String>,
}

impl Binder<'_> {
    fn formula(&self, expression: &Expression) -> Result<Formula> {
        let mut terms = Vec::new();
        Ok(Formula::new(self.add(expression, false, &mut terms)?, terms))
    }

    /// Appends the terms of `expression`, and gives its text, in brackets if it `is_operand` of an infix operator.
    fn add(&self, expression: &Expression, is_operand: bool, terms: &mut Vec<Term>) -> Result<String> {
        let find = |name, is_buffer| self.find(name, is_buffer).map_err(|error| error.at(&expression.location));
        let (term, text) = match &expression.kind {
            &Kind::Number(value) => (Term::Number(value), value.to_string()),
            &Kind::Constant(at) => (Term::Number(self.values[at]), self.values[at].to_string()),
            Kind::Parameter(name) => (Term::Integer(find(name, false)?), name.clone()),
            Kind::Size(name, None) => (Term::Size(find(name, true)?, None), format!("size({name})")),
            Kind::Size(name, Some(axis)) => {
                (Term::Size(find(name, true)?, Some(*axis)), format!("size({name}, {axis})"))
            }
            Kind::Binary(operator, operands) => {
                let (spelling, is_infix) = syntax::spelling(*operator);
                let (lhs, rhs) = (self.add(&operands[0], is_infix, terms)?, self.add(&operands[1], is_infix, terms)?);
                let text = match (is_infix, is_operand) {
                    (false, _) => format!("{spelling}({lhs}, {rhs})"),
                    (true, false) => format!("{lhs} {spelling} {rhs}"),
                    (true, true) => format!("({lhs} {spelling} {rhs})"),
                };
                (Term::Apply(*operator), text)
            }
        };
        terms.push(term);
        Ok(text)
    }

    /// The position of the parameter called `name`, which must be a buffer or else an integer.
    fn find(&self, name: &str, is_buffer: bool) -> Result<usize> {
        let at = position(&self.signature.name, &self.names, name)?;
        match (self.signature.parameters.get(at), is_buffer) {
            (Some(Parameter::Scalar(dtype)), false) if !dtype.is_float() => Ok(at),
            (Some(Parameter::Pointer(_) | Parameter::MemRef(..)), true) => Ok(at),
            _ => Err(Diagnostic::new(format!("`{name}` is not {}", if is_buffer { "a buffer" } else { "an integer" }))),
        }
    }
}
