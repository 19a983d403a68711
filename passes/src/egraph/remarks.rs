//! Explanations, put into words.

use tegula_ir::{Diagnostic, Ir, Location};

use super::classes::Contradiction;
use super::domain::Domain;
use super::explain::{Explainer, Reason, Step};
use super::extract::Replacement;
use super::graph::Graph;
use super::rule::Head;
use super::rulebook::Rulebook;

/// The most steps of a proof that are shown.
const STEPS: usize = 32;

/// A remark at the op that is about to be replaced, with a note for each step that leads to its replacement.
pub(super) fn replacement(ir: &Ir, replacement: &Replacement, steps: &[Step], book: &Rulebook) -> Diagnostic {
    let Replacement { old, new, built, saved, .. } = replacement;
    let op = ir.defining_op(*old).unwrap_or(ir.root());
    let made =
        built.iter().filter(|(value, _)| ir.constant(*value).is_none()).filter_map(|made| ir.defining_op(made.0));
    let made: Vec<String> = made.map(|op| format!("`{}`", ir.name(op))).collect();
    let what = match ir.constant(*new) {
        Some(constant) => format!("the constant `{constant}`"),
        None if made.is_empty() => "a value that is already there".to_owned(),
        None => made.join(", "),
    };
    let saving = if *saved == 0 { String::new() } else { format!(", which saves {saved}") };
    let remark = Diagnostic::remark(format!("`{}` becomes {what}{saving}", ir.name(op))).at(ir.location(op));
    let lines = steps.iter().take(STEPS).map(|&step| describe(step, book));
    let rest = (steps.len() > STEPS).then(|| format!("and by {} more steps", steps.len() - STEPS));
    lines.chain(rest).fold(remark, |remark, line| remark.note(&Location::Unknown, line))
}

fn describe((reason, is_reversed): Step, book: &Rulebook) -> String {
    let rule = match reason {
        Reason::Rule(position) => book.entries[position].rule,
        Reason::Folding => return "by folding constants".to_owned(),
        Reason::Ranges => return "by ranges and divisors".to_owned(),
        Reason::Counting => return "by the bounds of a loop".to_owned(),
        Reason::Forwarding => return "since control flow forwards only equal values".to_owned(),
    };
    // The second half of a two-way rule has the text of the first.
    let own = rule.name().strip_suffix(" (reversed)");
    let direction = if is_reversed != own.is_some() { ", from right to left" } else { "" };
    match own.unwrap_or(rule.name()) {
        name if name == rule.text() => format!("by `{name}`{direction}"),
        name => format!("by `{name}: {}`{direction}", rule.text()),
    }
}

/// A warning for each rule that can never match, since it names an op that is partial.
pub(super) fn idle_rules<'a>(book: &'a Rulebook) -> impl Iterator<Item = Diagnostic> + 'a {
    book.entries.iter().filter_map(|entry| {
        let partial = entry.ops.iter().find_map(|op| match op.head {
            Head::Named(info, _) if Domain::of(info) == Domain::Unknown => Some(info.name()),
            _ => None,
        })?;
        let warning =
            Diagnostic::warning(format!("this rule never applies, since `{partial}` may trap or make poison"));
        Some(warning.at(entry.rule.location()).help("an op that can do neither says so with the trait `Total`"))
    })
}

/// The warning for a graph, with a log, that has found unequal things equal. Nothing if no rule is to blame.
pub(super) fn contradiction(graph: &Graph, book: &Rulebook) -> Option<Diagnostic> {
    let knowledge = &graph.classes.analysis;
    let (claim, mut reasons) = match knowledge.contradiction? {
        Contradiction::Payloads => return None,
        Contradiction::Ranges => ("values with no number in common are equal".to_owned(), Vec::new()),
        Contradiction::Constants(a, b) => {
            let steps = Explainer::new(graph).between_constants(a, b);
            let [a, b] = [a, b].map(|id| graph.tables().constant(id));
            (format!("`{a}` equals `{b}`"), steps.into_iter().map(|step| step.0).collect())
        }
    };
    if reasons.is_empty() {
        reasons.extend(knowledge.log.as_ref()?.latest());
    }
    let mut suspects: Vec<usize> = reasons
        .into_iter()
        .filter_map(|reason| if let Reason::Rule(rule) = reason { Some(rule) } else { None })
        .collect();
    // A user's own rules come last in a set, and are the likeliest to be wrong.
    suspects.sort_unstable_by_key(|&rule| std::cmp::Reverse(rule));
    suspects.dedup();
    suspects.first()?;
    let warning = Diagnostic::warning(format!("a rule is unsound: it follows from the rules that {claim}"))
        .note(&Location::Unknown, "the ops in that e-graph are left as they were")
        .help("`tegula check-rules FILE` finds a counterexample");
    let rules = suspects.into_iter().take(STEPS).map(|position| book.entries[position].rule);
    Some(rules.fold(warning, |warning, rule| warning.note(rule.location(), format!("`{}` took part", rule.name()))))
}
