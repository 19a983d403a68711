//! A file's `tegula.require` and `tegula.grid`, as tables that a call evaluates.
//!
//! C does not know how many elements a pointer has, so a formula that asks for that is left to the caller.

use tegula_runtime::formula::{Formula, Term};
use tegula_runtime::{Contract, Parameter, Signature};

use super::syntax::{ended, integer, list, string};

/// The initialiser of a `Directives`, with the formulas that can be evaluated.
pub(super) fn initialiser(contract: &Contract, signature: &Signature) -> String {
    let row = |formula: &Formula| {
        let terms = terms(formula, signature)?;
        Some(format!(
            "\n    {{{}, (const Term[]){}, {}}}",
            string(&formula.to_string()),
            list(terms.clone()),
            terms.len()
        ))
    };
    let rows = |formulas: &[Formula]| format!("(const Formula[]){}", ended(formulas.iter().filter_map(row), "{0}"));
    list([rows(&contract.requirements), rows(&contract.grid)])
}

pub(super) fn can_evaluate(formula: &Formula, signature: &Signature) -> bool {
    terms(formula, signature).is_some()
}

/// The initialiser of each `Term`, if every one can be had from the slots and they leave one value.
fn terms(formula: &Formula, signature: &Signature) -> Option<Vec<String>> {
    let width =
        |parameter: &Parameter| if let Parameter::MemRef(_, shape) = parameter { 3 + 2 * shape.len() } else { 1 };
    let slot = |position: usize, offset: usize| {
        let parameter = &signature.parameters[position];
        let kind = if parameter.is_buffer() || parameter.dtype().is_unsigned() { "UnsignedSlot" } else { "Slot" };
        format!("{{{kind}, {}}}", signature.parameters[..position].iter().map(width).sum::<usize>() + offset)
    };
    let (mut terms, mut depth) = (Vec::new(), 0usize);
    for &term in formula.terms() {
        depth = if let Term::Apply(_) = term { depth.checked_sub(2)? + 1 } else { depth + 1 };
        match term {
            Term::Number(value) => terms.push(format!("{{Constant, {}}}", integer(value))),
            Term::Apply(operator) => terms.push(format!("{{{operator:?}, 0}}")),
            Term::Integer(position) => match signature.parameters.get(position)? {
                Parameter::Scalar(dtype) if !dtype.is_float() => terms.push(slot(position, 0)),
                _ => return None,
            },
            Term::Size(position, axis) => match (signature.parameters.get(position)?, axis) {
                (Parameter::MemRef(_, shape), Some(axis)) if axis < shape.len() => terms.push(slot(position, 3 + axis)),
                (Parameter::MemRef(_, shape), None) => {
                    terms.push("{Constant, 1}".into());
                    terms.extend((0..shape.len()).flat_map(|axis| [slot(position, 3 + axis), "{Multiply, 0}".into()]));
                }
                _ => return None,
            },
        }
    }
    (depth == 1).then_some(terms)
}
