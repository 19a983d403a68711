//! Checks a [`Statement`], and makes a [`Rule`] of each of its directions.

use tegula_ir::{Attr, Location, Name, Result};

use super::Rule;
use super::apply::{Make, Part};
use super::draft::{Draft, Loader, What};
use super::flags::Flags;
use super::formula::{Binding, Formula, Sort};
use super::functions;
use super::infer::Restrictions;
use super::pattern::{Head, Pattern, Site, Wanted};
use super::plan::Planner;
use super::resolve::{Context, Setting, equal, setting_of};
use super::signature::Signature;
use super::term::{Statement, Term};
use super::typing::Classes;

/// The rule from left to right and, if it is two-way, the one from right to left.
pub(super) fn rules(loader: &mut Loader, statement: &Statement) -> Result<(Rule, Option<Rule>)> {
    let Statement { left, right, .. } = statement;
    let forward = direction(loader, statement, [left, right])?;
    let backward = statement.is_two_way.then(|| direction(loader, statement, [right, left])).transpose();
    let backward = backward
        .map_err(|error| error.note(&Location::Unknown, "`<=>` also matches the right side, and builds the left"))?;
    Ok((forward, backward.map(|rule| Rule { name: format!("{} (reversed)", rule.name).into(), ..rule })))
}

fn direction(loader: &mut Loader, statement: &Statement, sides: [&Term; 2]) -> Result<Rule> {
    let mut guard = Vec::new();
    statement.guard.iter().for_each(|term| conjuncts(term, &mut guard));
    let flag = |term: &Term| Flags::named(&term.as_name()?);
    let flags = guard.iter().filter_map(|term| flag(term)).fold(Flags::NONE, |all, one| all | one);

    let mut draft = Draft::new(loader, statement, Vec::new());
    // `-x` has other nodes on floats than on integers, so finding one that is on floats means starting again.
    let (root, restrictions) = loop {
        let known = draft.negations.len();
        let inferred = draft.infer(sides, flags)?;
        if draft.negations.len() == known {
            break inferred;
        }
        draft = Draft::new(draft.loader, statement, draft.negations);
    };
    let mut conditions = Vec::new();
    for term in guard {
        match flag(term) {
            Some(flag) => draft.check_flag(term, flag)?,
            None => conditions.push(draft.expect(term, Sort::Bool, Context::guard(flags))?),
        }
    }
    Finisher { sites: draft.sites.unwrap_or_default(), draft, flags, conditions }.rule(root, restrictions)
}

fn conjuncts<'a>(term: &'a Term, all: &mut Vec<&'a Term>) {
    match term.as_call() {
        Some(("and", parts)) => parts.iter().for_each(|part| conjuncts(part, all)),
        _ => all.push(term),
    }
}

impl<'a> Draft<'a, '_> {
    /// Adds and types both sides, and gives the root of the one that is built.
    fn infer(&mut self, [matched, built]: [&'a Term; 2], flags: Flags) -> Result<(usize, Restrictions<'a>)> {
        let mut restrictions = Restrictions::default();
        self.add(matched)?;
        self.check_matchable()?;
        self.tie_op_variables(0)?;
        self.apply_written(&mut restrictions)?;
        self.apply_domain(&mut restrictions)?;
        let (sites, left_alone) = (self.nodes.len(), self.elements.clone());
        self.sites = Some(sites);
        let root = self.add(built)?;
        self.tie_op_variables(sites)?;
        self.apply_written(&mut restrictions)?;
        self.join_sides(root, built)?;
        self.check_booleans(&left_alone, built)?;
        self.decide_operators(flags)?;
        Ok((root, restrictions))
    }

    fn check_matchable(&self) -> Result {
        if matches!(self.nodes[0].what, What::Variable(_) | What::Constant(..) | What::Literal(_)) {
            let error = self.error(self.nodes[0].term, "the side that is matched must be an op");
            let help = if self.statement.is_two_way {
                "write the rule one way, with `=>`"
            } else {
                "a rule rewrites its left side into its right"
            };
            return Err(error.help(help));
        }
        let is_constant = |&node: &usize| matches!(self.nodes[node].what, What::Constant(..) | What::Literal(_));
        let is_folded = |&node: &usize| self.is_elementwise(node) && self.nodes[node].operands.iter().all(is_constant);
        let Some(node) = (1..self.nodes.len()).find(is_folded) else { return Ok(()) };
        let error = self.error(self.nodes[node].term, "an op on constants alone is folded before it can be matched");
        Err(error.help("match a constant such as `L`, and compare it in the guard"))
    }

    fn check_flag(&self, term: &Term, flag: Flags) -> Result {
        let carries = |what: &What| matches!(what, What::Op { signature, .. } if signature.flags.contains(flag));
        let mut matched = self.nodes.iter().take(self.sites.unwrap_or_default());
        if matched.any(|node| carries(&node.what) || matches!(node.what, What::Any(..))) {
            return Ok(());
        }
        Err(self.error(term, format!("no op that is matched can carry `{flag}`")))
    }
}

/// Makes a rule of a draft whose types are inferred.
struct Finisher<'a, 'r> {
    draft: Draft<'a, 'r>,
    sites: usize,
    flags: Flags,
    /// The guard, and what the left side asks of its attributes and shapes.
    conditions: Vec<Formula>,
}

impl Finisher<'_, '_> {
    fn rule(mut self, root: usize, restrictions: Restrictions) -> Result<Rule> {
        let patterns: Vec<Pattern> = (0..self.sites).map(|site| self.pattern(site)).collect::<Result<_>>()?;
        let makes: Vec<Make> =
            (self.sites..self.draft.nodes.len()).map(|node| self.make(node)).collect::<Result<_>>()?;
        let shapes = self.written_shapes(restrictions.shapes)?;
        let planner = Planner::new(&self.draft, self.sites, shapes);
        let part = |(node, make): (usize, Make)| {
            Ok(Part { make, operands: self.draft.nodes[node].operands.clone(), slots: planner.slots_of(node)? })
        };
        let (parts, slots) = ((self.sites..).zip(makes).map(part).collect::<Result<_>>()?, planner.slots);
        let (statement, first) = (self.draft.statement, |node| self.draft.elements.first(node));
        let elements = restrictions.elements.into_iter().map(|(node, choices)| (first(node), choices));
        let mut literals = Vec::new();
        for term in [&statement.left, &statement.right].into_iter().chain(&statement.guard) {
            term.collect_literals(&mut literals);
        }
        Ok(Rule {
            name: statement.name.map_or_else(|| statement.text.clone(), |name| name.as_str().into()),
            is_named: statement.name.is_some(),
            text: statement.text.clone(),
            location: Location::File(statement.start),
            flags: self.flags,
            literals,
            elements: elements.filter(|entry| entry.0 < self.sites).collect(),
            sites: self.sites(patterns),
            names: self.draft.names,
            conditions: self.conditions,
            parts,
            slots,
            root,
        })
    }

    fn sites(&self, patterns: Vec<Pattern>) -> Vec<Site> {
        let site = |(site, pattern): (usize, Pattern)| Site {
            pattern,
            flags: match &self.draft.nodes[site].what {
                What::Op { signature, .. } => signature.flags & self.flags,
                _ => Flags::NONE,
            },
            element_group: self.draft.elements.first(site),
            shape_group: self.draft.shapes.first(site),
            classes: self.draft.elements.get(site),
        };
        (0..self.sites).zip(patterns).map(site).collect()
    }

    fn pattern(&mut self, site: usize) -> Result<Pattern> {
        let head = match self.draft.nodes[site].what.clone() {
            What::Variable(name) => return Ok(Pattern::Variable(name)),
            What::Constant(name, _) => return Ok(Pattern::Constant(name)),
            What::Literal(literal) => return Ok(Pattern::Literal(literal)),
            What::Any(name, _) => Head::Elementwise(name),
            What::Op { signature, predicate, settings } => {
                Head::Named(signature.info, self.wanted(site, &signature, predicate, settings)?)
            }
            What::Computed | What::Either(..) => {
                unreachable!("nothing is computed on the left, and operators are decided")
            }
        };
        Ok(Pattern::Op(head, self.draft.nodes[site].operands.clone()))
    }

    fn wanted(
        &mut self,
        site: usize,
        signature: &Signature,
        predicate: Option<Attr>,
        settings: &[Term],
    ) -> Result<Vec<(Name, Wanted)>> {
        let mut all = Vec::new();
        for &(attribute, _) in &signature.attributes {
            let Some(term) = setting_of(settings, attribute.name) else {
                all.push((attribute.name, Wanted::Exactly(predicate.clone())));
                continue;
            };
            let wanted = match self.draft.attribute(term, attribute, Context::constant(self.flags))? {
                Setting::Fixed(value) => Wanted::Exactly(value),
                Setting::Computed(formula, sort) => {
                    if sort != attribute.sort {
                        let message = format!("`{}` cannot be compared with {}", attribute.name, sort.description());
                        return Err(self.draft.error(term, message));
                    }
                    let own = Formula::Read(Binding::Attribute(site, attribute));
                    if !is_binder(&formula, site, attribute.name) {
                        self.conditions.push(equal(sort, own, formula));
                    }
                    Wanted::Variable(term.as_name().unwrap_or_else(|| Name::new(&format!("{}{site}", attribute.name))))
                }
            };
            all.push((attribute.name, wanted));
        }
        Ok(all)
    }

    fn make(&mut self, node: usize) -> Result<Make> {
        let context = Context::constant(self.flags);
        Ok(match self.draft.nodes[node].what.clone() {
            What::Constant(_, site) => Make::Constant(site),
            What::Literal(literal) => Make::Literal(literal),
            What::Computed => Make::Computed(self.constant(node)?),
            What::Any(_, site) => Make::Like(site),
            What::Op { signature, predicate, settings } => {
                let mut all = Vec::new();
                for &(attribute, _) in &signature.attributes {
                    let given =
                        setting_of(settings, attribute.name).map(|term| self.draft.attribute(term, attribute, context));
                    all.push((attribute, given.transpose()?.unwrap_or_else(|| Setting::Fixed(predicate.clone()))));
                }
                all.sort_by_key(|entry| entry.0.name);
                Make::Op(signature.info, all)
            }
            What::Variable(_) | What::Either(..) => unreachable!("variables are sites, and operators are decided"),
        })
    }

    fn constant(&mut self, node: usize) -> Result<Formula> {
        let term = self.draft.nodes[node].term;
        let (formula, sort) = self.draft.formula(term, Context::constant(self.flags))?;
        let wrong = |draft: &Draft, wanted: String| {
            draft.error(term, format!("expected {wanted}, but this is {}", sort.description()))
        };
        let classes = match sort {
            Sort::Int => Classes::INT,
            Sort::Float => Classes::FLOAT,
            Sort::Bool => Classes::BOOL,
            _ => return Err(wrong(&self.draft, "a number".into())),
        };
        self.draft.elements.narrow(node, classes).map_err(|found| wrong(&self.draft, found.to_string()))?;
        Ok(formula)
    }

    /// The written shapes that decide a node's. One that is decided already becomes a condition.
    fn written_shapes(&mut self, written: Vec<(usize, &Term)>) -> Result<Vec<(usize, Formula)>> {
        let mut deciding: Vec<(usize, Formula)> = Vec::new();
        for (node, term) in written {
            let (group, shape) =
                (self.draft.shapes.first(node), self.draft.expect(term, Sort::List, Context::constant(self.flags))?);
            let of_site = |function| Formula::Call(function, vec![Formula::Read(Binding::Type(group))]);
            let matched = functions::named("shape").next().filter(|_| group < self.sites).map(of_site);
            match matched.or_else(|| deciding.iter().find(|entry| entry.0 == group).map(|entry| entry.1.clone())) {
                Some(decided) => self.conditions.push(equal(Sort::List, decided, shape)),
                None => deciding.push((group, shape)),
            }
        }
        Ok(deciding)
    }
}

/// Whether a formula is the capital that this very attribute binds.
fn is_binder(formula: &Formula, site: usize, name: Name) -> bool {
    matches!(formula, Formula::Read(Binding::Attribute(own, attribute)) if (*own, attribute.name) == (site, name))
}
