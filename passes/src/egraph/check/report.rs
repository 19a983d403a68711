//! The words for a rule that fails.

use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Diagnostic, Location, Result, Type, sign_extend};

use super::instance::{Instance, attribute, attribute_variables, carrier, unpacked, width};
use super::trial::Results;
use crate::egraph::rule::{Flags, Head, Pattern, Rule};

/// How many elements of a tile are shown.
const SHOWN: usize = 32;

pub(super) struct Counterexample {
    /// What each name stands for, such as `x = 64 : i8`.
    names: Vec<String>,
    /// What each side does.
    sides: [String; 2],
}

impl Counterexample {
    pub(super) fn new(instance: &Instance, case: &[u64], results: &Results) -> Self {
        let mut names = Vec::new();
        for (position, site) in instance.rule.sites().iter().enumerate() {
            match (&site.pattern, &instance.operators[position]) {
                (Pattern::Variable(name) | Pattern::Constant(name), _) => {
                    names
                        .push(format!("{name} = {}", value(&instance.datum(position, case), instance.types[position])));
                }
                (Pattern::Op(Head::Elementwise(name), _), Some((info, attrs))) => {
                    let attrs: String = attrs.iter().map(|(name, value)| format!(" {{{name} = {value}}}")).collect();
                    names.push(format!("{name} = {}{attrs}", info.name()));
                }
                (Pattern::Op(head, _), Some((_, attrs))) => {
                    names.extend(attribute_variables(head).map(|(variable, name)| {
                        format!(
                            "{variable} = {}",
                            attribute(attrs, name).map_or("its default".into(), ToString::to_string)
                        )
                    }))
                }
                _ => {}
            }
        }
        names.sort_by_key(|name| name.to_lowercase());
        names.dedup();
        let side = |result: &Result<Datum>| match result {
            Ok(datum) => format!("gives {}", value(datum, instance.types[0])),
            Err(error) => format!("is undefined: {}", error.message()),
        };
        Self { names, sides: results.each_ref().map(side) }
    }
}

/// `cure` is a flag with which the rule would hold.
pub(super) fn unsound(rule: &Rule, example: &Counterexample, cure: Option<Flags>) -> Diagnostic {
    let Counterexample { names, sides: [left, right] } = example;
    let mut error = Diagnostic::new(format!("`{}` is unsound", rule.name())).at(rule.location());
    let values = (!names.is_empty()).then(|| format!("with {}", names.join(", ")));
    for note in values.into_iter().chain([format!("the left side {left}"), format!("the right side {right}")]) {
        error = error.note(&Location::Unknown, note);
    }
    cure.into_iter().fold(error, |error, flag| error.help(format!("it holds with `{flag}` in its guard")))
}

pub(super) fn unchecked(rule: &Rule, reason: &str) -> Diagnostic {
    Diagnostic::new(format!("`{}` could not be checked: {reason}", rule.name())).at(rule.location())
}

fn value(datum: &Datum, ty: Type) -> String {
    let (datum, carrier) = (unpacked(ty, datum.clone()), carrier(ty));
    let lanes: Vec<String> = datum.lanes().iter().take(SHOWN).map(|&lane| number(lane, carrier.element())).collect();
    let more = if datum.lanes().len() > SHOWN { ", ..." } else { "" };
    if carrier.element() == carrier {
        format!("{} : {ty}", lanes.concat())
    } else {
        format!("[{}{more}] : {ty}", lanes.join(", "))
    }
}

/// A scalar, with all the digits that tell it from its neighbours.
fn number(lane: Scalar, ty: Type) -> String {
    match (lane.bits(), ty.float_kind()) {
        (None, _) => "poison".into(),
        (Some(bits), Some(kind)) if kind.width() < 64 => format!("{:?}", kind.decode(bits) as f32),
        (Some(bits), Some(kind)) => format!("{:?}", kind.decode(bits)),
        (Some(bits), None) if ty == Type::I1 => (bits == 1).to_string(),
        (Some(bits), None) => sign_extend(bits, width(ty)).to_string(),
    }
}
