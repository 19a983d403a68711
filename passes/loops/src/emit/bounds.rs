//! Making every bound and condition one that the `affine` dialect can write.
//!
//! It has `max` only in lower bounds and `min` only in upper ones. Anywhere else, such an expression gets a name from a
//! *binding*: a loop that starts at its value, with a step so long that it runs once. Lifting undoes that.
//!
//! ```text
//! for j in 0..max(i, 4)          affine.for %m = max(%i, 4) to 2^61 step 2^62 {
//!                                  affine.for %j = 0 to %m { ... }
//! ```

use tegula_dialects::affine::Span;
use tegula_ir::{Location, Name};
use tegula_sets::{Atom, Index, Var};

use crate::tree::{Condition, Loop, Mode, Node, Program};

/// A binding runs just once if its value is within this of zero.
const REACH: i64 = 1 << 61;

/// Whether the loop only gives a name to its lower bound.
pub(crate) fn is_binding(span: &Span) -> bool {
    span.step == 2 * REACH && span.upper.map.as_constant() == Some(REACH)
}

pub(super) fn binds(inner: &Loop) -> bool {
    inner.step == 2 * REACH && inner.upper.as_constant() == Some(REACH)
}

/// Whether the atom is a `min` or a `max` of something that is no symbol.
pub(super) fn is_varying_choice(atom: &Atom, symbols: &[bool]) -> bool {
    let varies = |choice: &Index| choice.vars().iter().any(|var| symbols.get(var.0 as usize) != Some(&true));
    matches!(atom, Atom::Min(_) | Atom::Max(_)) && atom.operands().iter().any(varies)
}

/// An atom that keeps the expression from being the result of a map on dimensions and symbols.
pub(super) fn obstacle<'a>(index: &'a Index, symbols: &[bool]) -> Option<&'a Atom> {
    index.terms().iter().find_map(|(atom, _)| match is_varying_choice(atom, symbols) {
        true => Some(atom),
        false => atom.operands().iter().find_map(|operand| obstacle(operand, symbols)),
    })
}

/// The expressions that `index` is the least of, or the greatest of. A quotient keeps the order of its dividends.
pub(super) fn choices(index: &Index, least: bool) -> Vec<Index> {
    let through_quotient = |choice: &Index| {
        choice.terms().iter().find_map(|(atom, times)| {
            let Atom::Quotient(dividend, divisor) = atom else { return None };
            let dividends = Some(choices(dividend, (*times > 0) == least)).filter(|all| all.len() > 1)?;
            let rest = choice.clone() - Index::from(atom.clone()) * *times;
            let each = dividends.into_iter().map(|dividend| dividend.floor_div(*divisor) * *times + rest.clone());
            Some(each.flat_map(|choice| choices(&choice, least)).collect())
        })
    };
    let direct = if least { index.min_choices() } else { index.max_choices() };
    direct.into_iter().flat_map(|choice| through_quotient(&choice).unwrap_or_else(|| vec![choice])).collect()
}

/// The expressions that must be zero, or not negative, for a condition to hold.
pub(super) fn constraints(condition: &Condition) -> Vec<Index> {
    if condition.is_equality { vec![condition.index.clone()] } else { choices(&condition.index, true) }
}

fn replace(index: &Index, old: &Atom, new: &Index) -> Index {
    let of = |atom: &Atom| if atom == old { new.clone() } else { atom.map(|operand| replace(operand, old, new)) };
    index.terms().iter().fold(index.offset().into(), |sum: Index, (atom, times)| sum + of(atom) * *times)
}

pub(super) fn make_affine(program: &mut Program, symbols: &[bool]) {
    let mut body = std::mem::take(&mut program.body);
    body.iter_mut().for_each(|node| visit(node, symbols, &mut || program.new_var()));
    program.body = body;
}

fn visit(node: &mut Node, symbols: &[bool], new_var: &mut dyn FnMut() -> Var) {
    loop {
        let (written, own, location): (Vec<Index>, Vec<&mut Index>, &Location) = match node {
            Node::Statement(_) => return,
            Node::Loop(Loop { lower, upper, location, .. }) => {
                ([choices(lower, false), choices(upper, true)].concat(), vec![lower, upper], location)
            }
            Node::Guard(guard) => {
                let written = guard.conditions.iter().flat_map(constraints).collect();
                (written, guard.conditions.iter_mut().map(|it| &mut it.index).collect(), &guard.location)
            }
        };
        let Some(atom) = written.iter().find_map(|index| obstacle(index, symbols)) else { break };
        let (var, sign) = (new_var(), if matches!(atom, Atom::Max(_)) { 1 } else { -1 });
        let (lower, value) = (Index::from(atom.clone()) * sign, Index::from(var) * sign);
        own.into_iter().for_each(|index| *index = replace(index, atom, &value));
        let (name, location, step) = (Name::new("bound"), location.clone(), 2 * REACH);
        let (upper, mode, locals, body) = (REACH.into(), Mode::Serial, Vec::new(), Vec::new());
        let inner =
            std::mem::replace(node, Loop { name, var, lower, upper, step, mode, locals, body, location }.into());
        node.bodies_mut()[0].push(inner);
    }
    node.bodies_mut().iter_mut().flatten().for_each(|inner| visit(inner, symbols, new_var));
}
