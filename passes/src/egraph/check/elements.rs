//! The element types that a left side can have, and the ops and attributes that go with them.
//!
//! Most ops have a short list of *signatures*, found by offering types to its declaration and its verifier.
//! Joining these, site by site, gives the left side's *outlines*: for `trunci(extsi(x))`, triples of widths.

use std::sync::OnceLock;

use fastrand::Rng;
use tegula_dialects::tile;
use tegula_ir::support::{Arity, AttrCodec, Field, Part};
use tegula_ir::{Attr, Name, OpInfo, Registry, Traits, Type};

use super::instance::{Attributes, Operator, is_consistent, named_ops};
use super::side;
use crate::egraph::rule::{Flags, Head, Pattern, Rule, Site, Wanted, Workspace};

/// The most outlines of one rule. Beyond it, some are dropped at random.
const MOST_OUTLINES: usize = 400;

/// The most ways to write one op's attributes.
const MOST_ATTRIBUTES: usize = 512;

const FLOATS: [Type; 4] = [Type::F16, Type::BF16, Type::F32, Type::F64];

/// Element types on which an op verifies, in scalars if it is elementwise and otherwise in tiles of one element.
pub(super) struct Signature {
    /// The op, if it is elementwise.
    operator: Option<Operator>,
    /// Its operands', then its result's.
    types: Vec<Type>,
}

/// A left side without its shapes.
#[derive(Clone)]
pub(super) struct Outline {
    /// By the first site of each group.
    elements: Vec<Option<Type>>,
    /// By site. An op that is not elementwise is absent, since its attributes may depend on shapes.
    pub(super) operators: Vec<Option<Operator>>,
}

impl Outline {
    pub(super) fn element(&self, rule: &Rule, site: usize) -> Type {
        self.elements[rule.sites()[site].element_group].expect("a whole outline has every element")
    }

    /// With these types at these sites, unless they have others already or cannot have these.
    fn with(&self, rule: &Rule, sites: &[usize], types: &[Type]) -> Option<Self> {
        let mut elements = self.elements.clone();
        let mut fits = |(&site, &ty): (&usize, &Type)| {
            *elements[rule.sites()[site].element_group].get_or_insert(ty) == ty && rule.admits(site, ty)
        };
        sites.iter().zip(types).all(&mut fits).then(|| Self { elements, operators: self.operators.clone() })
    }
}

/// What the checks of all rules share.
pub(super) struct Catalogue<'registry> {
    registry: &'registry Registry,
    elementwise: OnceLock<Vec<Vec<Signature>>>,
}

impl<'registry> Catalogue<'registry> {
    pub(super) fn new(registry: &'registry Registry) -> Self {
        Self { registry, elementwise: OnceLock::new() }
    }

    /// For each elementwise op that can be run, its signatures on the types that tiles hold.
    fn elementwise(&self) -> &[Vec<Signature>] {
        self.elementwise.get_or_init(|| {
            let (menu, workspace) = (tile_elements(), &mut Workspace::default());
            let ops = self.registry.dialects().flat_map(|dialect| dialect.ops());
            let ops = ops.filter(|info| info.has(Traits::Elementwise.with(Traits::NoEffects)));
            let runs =
                |Signature { operator, types }: &Signature| operator.iter().all(|op| side::has_semantics(op, types));
            let all = ops.map(|info| self.signatures(info, &[], &menu, workspace));
            all.filter(|signatures| signatures.first().is_some_and(runs)).collect()
        })
    }

    /// The outlines of a rule: one list or, if it has an any-op variable, a list for each op that this can stand for.
    pub(super) fn outlines(&self, rule: &Rule, workspace: &mut Workspace, random: &mut Rng) -> Vec<Vec<Outline>> {
        let (sites, menu) = (rule.sites(), menu(rule, self.registry));
        let of_named = |site: &Site| match &site.pattern {
            Pattern::Op(Head::Named(info, wanted), _) => {
                Some(self.signatures(info, wanted, &menu, workspace)).filter(|list| !list.is_empty())
            }
            _ => None,
        };
        let own: Vec<_> = sites.iter().map(of_named).collect();
        let is_any = |site: usize| matches!(sites[site].pattern, Pattern::Op(Head::Elementwise(_), _));
        let mut options: Vec<Option<Vec<&Signature>>> = (0..sites.len())
            .map(|site| match is_any(site) {
                true => Some(self.elementwise().iter().flatten().collect()),
                false => own[site].as_ref().map(|list| list.iter().collect()),
            })
            .collect();
        let Some(first) = (0..sites.len()).find(|&site| is_any(site)) else {
            return vec![join(rule, &options, &menu, random)];
        };
        let for_one_op = |signatures| {
            options[first] = Some(Vec::from_iter(signatures));
            join(rule, &options, &menu, random)
        };
        self.elementwise().iter().map(for_one_op).filter(|outlines| !outlines.is_empty()).collect()
    }

    fn signatures(
        &self,
        info: &'static OpInfo,
        wanted: &[(Name, Wanted)],
        menu: &[Type],
        workspace: &mut Workspace,
    ) -> Vec<Signature> {
        let (mut signatures, is_elementwise) = (Vec::new(), info.has(Traits::Elementwise));
        let probe = |&ty: &Type| if is_elementwise { Some(ty) } else { ty.width().map(|_| Type::tensor(&[1, 1], ty)) };
        let probes: Vec<Type> = menu.iter().filter_map(probe).collect();
        let attributes = self.attributes(info, wanted, if is_elementwise { 0 } else { 2 });
        for types in declared_types(info.fields(), &probes) {
            let (&result, operands) = types.split_last().expect("there is one result");
            let valid = attributes.iter().filter(|attrs| workspace.verifies(info, attrs, operands, result));
            signatures.extend(valid.take(if is_elementwise { usize::MAX } else { 1 }).map(|attrs| Signature {
                operator: is_elementwise.then(|| (info, attrs.clone())),
                types: types.iter().map(|ty| ty.element()).collect(),
            }));
        }
        signatures
    }

    /// Ways to give an op the attributes that are `wanted`, and any values for the rest. A list has `length` items.
    pub(super) fn attributes(
        &self,
        info: &'static OpInfo,
        wanted: &[(Name, Wanted)],
        length: usize,
    ) -> Vec<Attributes> {
        let flags = Flags::carried_by(info).attrs(info);
        let mut all = vec![Vec::new()];
        for field in info.fields() {
            let Some((name, codec)) = field.attribute.map(|(name, codec)| (Name::new(name), codec)) else { continue };
            let values = match wanted.iter().find(|wanted| wanted.0 == name) {
                Some((_, Wanted::Exactly(value))) => vec![value.clone()],
                _ if flags.iter().any(|flag| flag.0 == name) => continue,
                _ => self.attribute_values(field.arity, codec, length),
            };
            let with = |attrs: &Vec<_>, value: &Option<Attr>| {
                attrs.iter().cloned().chain(value.clone().map(|value| (name, value))).collect()
            };
            let each = all.iter().flat_map(|attrs| values.iter().map(|value| with(attrs, value)));
            all = each.take(MOST_ATTRIBUTES).collect();
        }
        all.iter_mut().for_each(|attrs| attrs.sort_by_key(|entry| entry.0.as_str()));
        all
    }

    /// The stored forms of whatever an attribute's own parser makes of its keywords, small numbers and short lists.
    fn attribute_values(&self, arity: Arity, codec: AttrCodec, length: usize) -> Vec<Option<Attr>> {
        let keywords = codec.description.split('`').skip(1).step_by(2);
        let keywords = keywords.flat_map(|keyword| [keyword.to_owned(), format!("<{keyword}>")]);
        let words = ["", "true", "false", "0", "1", "2", "3", "4", "7", "-1", "-2"].map(str::to_owned);
        let base = length.max(3);
        let digits =
            |number: usize| (0..length as u32).map(|place| number / base.pow(place) % base).collect::<Vec<_>>();
        let lists = (0..base.pow(length as u32)).map(|number| format!("{:?}", digits(number)));
        let mut values = Vec::from_iter((arity != Arity::One).then_some(None));
        for text in keywords.chain(words).chain(lists) {
            let value = self.registry.parse_fragment(&text, codec.parse).map(|value| codec.unless_default(value));
            values.extend(value.into_iter().find(|value| !values.contains(value)));
        }
        values
    }
}

/// Joins what each site can be. One with no list of signatures may have any element on the menu.
fn join(rule: &Rule, options: &[Option<Vec<&Signature>>], menu: &[Type], random: &mut Rng) -> Vec<Outline> {
    let mut outlines = vec![Outline { elements: vec![None; options.len()], operators: vec![None; options.len()] }];
    for (site, options) in options.iter().enumerate() {
        let mut next = Vec::new();
        if let (Some(signatures), Pattern::Op(_, operands)) = (options, &rule.sites()[site].pattern) {
            let sites = [operands.as_slice(), &[site]].concat();
            for Signature { operator, types } in signatures.iter().filter(|own| own.types.len() == sites.len()) {
                let open = outlines
                    .iter()
                    .filter(|outline| operator.iter().all(|op| is_consistent(rule, &outline.operators, site, op)));
                for mut outline in open.filter_map(|outline| outline.with(rule, &sites, types)) {
                    outline.operators[site].clone_from(operator);
                    next.push(outline);
                }
            }
        } else {
            for outline in &outlines {
                let settled = outline.elements[rule.sites()[site].element_group];
                let types = settled.as_ref().map_or(menu, std::slice::from_ref);
                next.extend(types.iter().filter_map(|&ty| outline.with(rule, &[site], &[ty])));
            }
        }
        if next.len() > MOST_OUTLINES {
            random.shuffle(&mut next);
            next.truncate(MOST_OUTLINES);
        }
        outlines = next;
    }
    outlines
}

/// The types of an op's operands and result, from the menu, that its declaration allows.
fn declared_types(fields: &[Field], menu: &[Type]) -> Vec<Vec<Type>> {
    let of = |part| (0..fields.len()).filter(move |&position| fields[position].part == part);
    let typed: Vec<usize> = of(Part::Operand).chain(of(Part::Result)).collect();
    if of(Part::Result).count() != 1 || typed.iter().any(|&position| fields[position].arity != Arity::One) {
        return Vec::new();
    }
    let mut choices = vec![vec![None; fields.len()]];
    for &position in typed.iter().filter(|&&position| fields[position].derived.is_none()) {
        let allowed = menu.iter().filter(|&&ty| fields[position].constraint.is_none_or(|set| set.accepts(ty)));
        let with = |chosen: &Vec<_>, ty| [&chosen[..position], &[Some(ty)], &chosen[position + 1..]].concat();
        choices = allowed.flat_map(|&ty| choices.iter().map(move |chosen| with(chosen, ty))).collect();
    }
    let all = |chosen: &Vec<_>| typed.iter().map(|&position| derive(fields, chosen, position)).collect();
    choices.iter().filter_map(all).collect()
}

fn derive(fields: &[Field], chosen: &[Option<Type>], position: usize) -> Option<Type> {
    let Some(derived) = fields[position].derived else { return chosen[position] };
    let source = derive(fields, chosen, derived.from)?;
    derived.rule.map_or(Some(source), |rule| rule(source))
}

fn tile_elements() -> Vec<Type> {
    [1, 8, 16, 32, 64].map(Type::int).into_iter().chain(FLOATS).chain([Type::INDEX, tile::ptr(Type::F32)]).collect()
}

/// The element types to try. A rule with several independent ones has fewer for each.
fn menu(rule: &Rule, registry: &Registry) -> Vec<Type> {
    let sites = rule.sites();
    let ops: Vec<&OpInfo> = named_ops(rule).collect();
    let is_free = |&site: &usize| sites[site].element_group == site && rule.admits(site, Type::int(2));
    let mut widths: Vec<u32> = match (0..sites.len()).filter(is_free).count() {
        _ if ops.iter().any(|info| info.dialect() == "tile" && !info.has(Traits::Elementwise)) => Vec::new(),
        0 | 1 => (2..16).chain([24, 31, 33, 48, 63]).collect(),
        _ => vec![2, 3, 4, 5],
    };
    // A guard may ask for one width, and a written type may be of any.
    widths.extend(rule.literals().iter().filter_map(|literal| u32::try_from(literal.bits(Type::I64)?).ok()));
    let only = |site| Some((1..=64).filter(|&width| rule.admits(site, Type::int(width))).collect::<Vec<_>>());
    widths.extend((0..sites.len()).filter_map(only).filter(|widths| widths.len() == 1).flatten());
    let declared = ops.iter().flat_map(|info| info.fields()).filter_map(|field| field.constraint?.exact());
    let integers = widths.into_iter().filter(|width| (1..=64).contains(width)).map(Type::int);
    let mut menu = tile_elements();
    menu.extend(registry.dialects().flat_map(|dialect| dialect.sampled_types()));
    for ty in integers.chain(declared.filter(|ty| ty.element() == *ty && ty.width().is_some_and(|width| width <= 64))) {
        if !menu.contains(&ty) && ty.is_computable() {
            menu.push(ty);
        }
    }
    menu
}
