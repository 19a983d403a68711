//! Type inference: which nodes of a [`Draft`] must agree, and whether each operator is on integers or on floats.

use tegula_ir::{Diagnostic, Result, Traits, Type};

use super::draft::{Draft, What};
use super::flags::Flags;
use super::formula::Binding;
use super::signature::Signature;
use super::term::{Form, Literal, Term, is_capital};
use super::typing::{Classes, Groups, Meet};

const TYPE_WORDS: [&str; 12] = ["int", "float", "index", "i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"];

/// What the written types leave to be checked on each match.
#[derive(Default)]
pub(super) struct Restrictions<'a> {
    /// Each site must be in one of its classes.
    pub(super) elements: Vec<(usize, Vec<Classes>)>,
    /// Each node must have the shape that its term computes.
    pub(super) shapes: Vec<(usize, &'a Term)>,
}

impl<'a> Draft<'a, '_> {
    /// The node at a [port](Signature) of an op.
    pub(super) fn port(&self, node: usize, port: usize) -> usize {
        if port == 0 { node } else { self.nodes[node].operands[port - 1] }
    }

    pub(super) fn is_elementwise(&self, node: usize) -> bool {
        match &self.nodes[node].what {
            What::Op { signature, .. } => signature.info.has(Traits::Elementwise),
            What::Either(..) | What::Any(..) => true,
            _ => false,
        }
    }

    /// Makes an op's nodes obey its declaration. An undecided operator obeys the integer op's, but takes floats too.
    pub(super) fn constrain(&mut self, node: usize, signature: &Signature) -> Result {
        let (term, is_undecided) = (self.nodes[node].term, matches!(self.nodes[node].what, What::Either(..)));
        for (position, port) in signature.ports.iter().enumerate() {
            let at = self.port(node, position);
            let classes = if is_undecided && port.classes == Classes::INT { Classes::NUMBER } else { port.classes };
            let wrong = |draft: &Self, wanted: String, found: String| {
                let op = term.as_call().filter(|_| is_undecided).map_or(signature.info.name(), |call| call.0);
                let culprit = position.checked_sub(1).and_then(|position| term.parts().get(position));
                draft.error(
                    culprit.unwrap_or(term),
                    format!("`{op}` needs its `{}` to be {wanted}, but this is {found}", port.name),
                )
            };
            self.elements.narrow(at, classes).map_err(|found| wrong(self, classes.to_string(), found.to_string()))?;
            self.shapes.narrow(at, port.rank).map_err(|found| wrong(self, port.rank.to_string(), found.to_string()))?;
        }
        for tie in &signature.ties {
            let (from, to) = (self.port(node, tie.from), self.port(node, tie.port));
            if tie.same_element {
                self.same_element(from, to, term)?;
            }
            if tie.same_shape {
                self.same_shape(from, to, term)?;
            }
        }
        Ok(())
    }

    pub(super) fn same_element(&mut self, a: usize, b: usize, term: &Term) -> Result {
        self.elements
            .unite(a, b)
            .map_err(|(x, y)| self.advise(self.error(term, format!("this mixes {x} with {y}")), &[a, b]))
    }

    fn same_shape(&mut self, a: usize, b: usize, term: &Term) -> Result {
        let mixed = |draft: &Self, x, y| {
            draft.error(term, format!("this mixes {x} with {y}")).help("`tile.splat` makes a tile of a scalar")
        };
        self.shapes.unite(a, b).map_err(|(x, y)| mixed(self, x, y))
    }

    /// Says how to fix a clash between these nodes, if the cause may be an integer that was meant as a float.
    fn advise(&self, error: Diagnostic, nodes: &[usize]) -> Diagnostic {
        let is_involved = |node| nodes.iter().any(|&own| self.elements.first(own) == self.elements.first(node));
        let integer = self.nodes.iter().enumerate().find_map(|(node, own)| match own.term.form {
            Form::Literal(Literal::Int(value)) if is_involved(node) => Some(value),
            _ => None,
        });
        match integer {
            Some(value) => error.help(format!("`{value}` is an integer, and `{value}.0` is a float")),
            None => error,
        }
    }

    /// Ties each later use of an op variable to its first, from node `start` on.
    pub(super) fn tie_op_variables(&mut self, start: usize) -> Result {
        for node in start..self.nodes.len() {
            let What::Any(_, site) = self.nodes[node].what else { continue };
            for port in 0..=self.nodes[node].operands.len() {
                self.same_element(self.port(site, port), self.port(node, port), self.nodes[node].term)?;
            }
        }
        Ok(())
    }

    /// The type that a word such as `i32`, or a quotation, stands for.
    pub(super) fn literal_type(&self, term: &Term) -> Result<Type> {
        let parse = |text| self.loader.registry.parse_fragment(text, |parser| parser.ty());
        match &term.form {
            Form::Attr(attr) if let Some(ty) = attr.as_type() => Ok(ty),
            Form::Quoted(text) => parse(text).map_err(|error| self.place(term, error)),
            Form::Name(name) => parse(name).map_err(|_| {
                let error = self.error(term, format!("unknown type `{name}`"));
                error.help("write `int`, `float`, or a type such as `i1` or `f32`").suggest(name, TYPE_WORDS)
            }),
            _ => Err(self.error(term, "expected `int`, `float`, or a type such as `i32`")),
        }
    }

    fn classes(&self, term: &Term) -> Result<Classes> {
        match term.as_name().map(|name| name.as_str()) {
            Some("int") => return Ok(Classes::INT),
            Some("float") => return Ok(Classes::FLOAT),
            _ => {}
        }
        let ty = self.literal_type(term)?;
        if ty.element() != ty {
            let error = self.error(term, format!("expected an element type, but found {ty}"));
            return Err(error.help("a shape is written apart, as in `((x: f32): [4, 8])`"));
        }
        Ok(Classes::exactly(ty))
    }

    /// Takes in the types that have been written on the side that was added last.
    pub(super) fn apply_written(&mut self, restrictions: &mut Restrictions<'a>) -> Result {
        for (node, ty) in std::mem::take(&mut self.written) {
            let (part, source) = match ty.as_call() {
                Some((part @ ("type" | "element" | "shape"), [source])) => (part, source),
                _ => ("", ty),
            };
            let binding = source.as_name().and_then(|name| self.binding(name));
            match (binding.and_then(Binding::typed_site), &ty.form) {
                (Some(_), Form::Name(name)) if !matches!(binding, Some(Binding::Type(_))) => {
                    return Err(self
                        .error(ty, format!("`{name}` is not a type"))
                        .help(format!("write `type({name})`")));
                }
                (Some(site), _) => {
                    if part != "shape" {
                        self.same_element(node, site, ty)?;
                    }
                    if part != "element" {
                        self.same_shape(node, site, ty)?;
                    }
                }
                (None, Form::Name(name)) if binding.is_none() && is_capital(name) => {
                    return Err(self.unbound(ty, *name));
                }
                (None, Form::Name(_) | Form::Quoted(_) | Form::Attr(_)) if binding.is_none() => {
                    let classes = self.classes(ty)?;
                    let wrong =
                        |draft: &Self, found| draft.error(ty, format!("this is {found}, so it cannot be {classes}"));
                    self.elements.narrow(node, classes).map_err(|found| self.advise(wrong(self, found), &[node]))?;
                    restrictions.elements.push((node, vec![classes]));
                }
                (None, _) => restrictions.shapes.push((node, ty)),
            }
        }
        Ok(())
    }

    /// Writes the types after `for` on each variable and constant that can have one of them.
    pub(super) fn apply_domain(&mut self, restrictions: &mut Restrictions) -> Result {
        let Some(first) = self.statement.domain.first() else { return Ok(()) };
        let choices: Vec<Classes> = self.statement.domain.iter().map(|ty| self.classes(ty)).collect::<Result<_>>()?;
        let all = choices[1..].iter().fold(choices[0], |all, &one| all.or(one));
        let is_named = |&site: &usize| matches!(self.nodes[site].what, What::Variable(_) | What::Constant(..));
        let named: Vec<usize> = (0..self.nodes.len()).filter(is_named).collect();
        let before = restrictions.elements.len();
        for &site in &named {
            let own = self.elements.get(site);
            if choices.iter().any(|&choice| own.meet(choice).is_some()) && self.elements.narrow(site, all).is_ok() {
                restrictions.elements.push((site, choices.clone()));
            }
        }
        if restrictions.elements.len() == before {
            return Err(self.advise(self.error(first, format!("no variable that is matched can be {all}")), &named));
        }
        Ok(())
    }

    /// Makes the root of the right side agree with that of the left.
    pub(super) fn join_sides(&mut self, right: usize, term: &Term) -> Result {
        let differ = |draft: &Self, left: String, right: String| {
            draft.error(term, format!("the two sides' types differ: {left} is matched, but this is {right}"))
        };
        let clash = |draft: &Self, (a, b): (Classes, Classes)| {
            draft.advise(differ(draft, a.to_string(), b.to_string()), &[0, right])
        };
        self.elements.unite(0, right).map_err(|both| clash(self, both))?;
        self.shapes.unite(0, right).map_err(|(a, b)| differ(self, a.to_string(), b.to_string()))
    }

    /// Refuses a rule that is well typed only because its right side makes a variable `i1`, which is likely a slip.
    pub(super) fn check_booleans(&self, left_alone: &Groups<Classes>, term: &Term) -> Result {
        let is_bool = |groups: &Groups<Classes>, site| groups.get(site).only() == Some(Type::I1);
        let forced = self.names.iter().find(|(_, binding)| {
            matches!(*binding, Binding::Variable(site) if is_bool(&self.elements, site) && !is_bool(left_alone, site))
        });
        let Some((name, _)) = forced else { return Ok(()) };
        let error = self.error(term, format!("the two sides' types differ, unless `{name}` is i1"));
        Err(error.help(format!("if it is meant to be, write `({name}: i1)` or `for i1`")))
    }

    /// The ports of an op such as a product that are declared alike with this one, and so are likely to be alike.
    pub(super) fn neighbours(&self, member: usize) -> impl Iterator<Item = usize> {
        let ops = self.nodes.iter().enumerate().filter_map(|(node, own)| match &own.what {
            What::Op { signature, .. } if !self.is_elementwise(node) => Some((node, &signature.ports)),
            _ => None,
        });
        ops.flat_map(move |(node, ports)| {
            let is_member =
                move |&port: &usize| self.elements.first(self.port(node, port)) == self.elements.first(member);
            let own = (0..ports.len()).find(is_member).map(|port| ports[port].classes);
            let alike = (1..ports.len()).chain([0]).filter(move |&port| Some(ports[port].classes) == own);
            alike.map(move |port| self.port(node, port))
        })
    }

    /// Whether a node is to be a float. Where no op or literal says, its neighbours do, and then the rule's flags.
    pub(super) fn is_float(&self, node: usize, flags: Flags) -> bool {
        let is_settled = |&node: &usize| self.elements.get(node).is_settled();
        let near = || self.neighbours(node).flat_map(|next| self.neighbours(next));
        match Some(node).filter(is_settled).or_else(|| near().find(is_settled)) {
            Some(settled) => self.elements.get(settled).is_within(Classes::FLOAT),
            None => !(flags & Flags::FAST_MATH).is_empty(),
        }
    }

    /// Gives each operator its op. Any `-x` on floats that was laid out as `0 - x` is added to the known negations.
    pub(super) fn decide_operators(&mut self, flags: Flags) -> Result {
        for node in 0..self.nodes.len() {
            let What::Either(int, float) = &self.nodes[node].what else { continue };
            let (term, is_float) = (self.nodes[node].term, self.is_float(self.port(node, 1), flags));
            let (info, predicate) = if is_float { float.clone() } else { int.clone() };
            if is_float && term.parts().len() == 1 {
                self.negations.push(term);
            }
            let signature = self.signature(term, info, 2)?;
            self.nodes[node].what = What::Op { signature: signature.clone(), predicate, settings: &[] };
            self.constrain(node, &signature)?;
        }
        Ok(())
    }
}
