//! A rule's left side with its types, ops and attributes settled, so that only values remain to be chosen.

use std::ops::Range;

use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Attr, Name, OpInfo, Type, sign_extend};

use crate::egraph::rule::{Bindings, Flags, Head, Known, Pattern, Rule, Site, Step, Wanted, Workspace};

/// An op's attributes, as they are stored.
pub(super) type Attributes = Vec<(Name, Attr)>;

pub(super) type Operator = (&'static OpInfo, Attributes);

/// The bits of every element of every input, one input after another.
pub(super) type Case = Vec<u64>;

pub(super) struct Instance<'rule> {
    pub(super) rule: &'rule Rule,
    /// Flags that are taken to be in the guard, though they are not.
    granted: Flags,
    /// By site.
    pub(super) types: Vec<Type>,
    /// By site.
    pub(super) operators: Vec<Option<Operator>>,
    /// By site, where its elements are in a case. Only variables and constants have any.
    pub(super) places: Vec<Range<usize>>,
    /// The type of each number in a case.
    pub(super) elements: Vec<Type>,
}

impl<'rule> Instance<'rule> {
    /// The instance, if each of its ops verifies and each of its literals has a value.
    pub(super) fn new(
        rule: &'rule Rule,
        granted: Flags,
        types: Vec<Type>,
        operators: Vec<Option<Operator>>,
        workspace: &mut Workspace,
    ) -> Option<Self> {
        let (mut places, mut elements) = (Vec::new(), Vec::new());
        for ((site, &ty), operator) in rule.sites().iter().zip(&types).zip(&operators) {
            let count = match &site.pattern {
                Pattern::Variable(_) => carrier(ty).element_count()?,
                Pattern::Constant(_) => (ty.element().is_int_or_index() || ty.element().is_float()).then_some(1)?,
                Pattern::Literal(literal) => literal.bits(ty.element()).map(|_| 0)?,
                Pattern::Op(_, operands) => {
                    let (info, attrs) = operator.as_ref()?;
                    let operands: Vec<Type> = operands.iter().map(|&operand| types[operand]).collect();
                    workspace.verifies(info, attrs, &operands, ty).then_some(0)?
                }
            };
            places.push(elements.len()..elements.len() + count);
            elements.resize(elements.len() + count, carrier(ty).element());
        }
        Some(Self { rule, granted, types, operators, places, elements })
    }

    /// This instance of scalars, on tiles of `count` elements.
    pub(super) fn widened(&self, count: usize, workspace: &mut Workspace) -> Option<Self> {
        let widen = |&ty: &Type| ty.width().map(|_| Type::tensor(&[count as i64], ty));
        let types = self.types.iter().map(widen).collect::<Option<_>>()?;
        Self::new(self.rule, self.granted, types, self.operators.clone(), workspace)
    }

    /// The flags of the guard.
    pub(super) fn flags(&self) -> Flags {
        self.rule.flags() | self.granted
    }

    fn flags_at(&self, site: usize) -> Flags {
        let carried = self.operators[site].as_ref().map_or(Flags::NONE, |(info, _)| Flags::carried_by(info));
        match &self.rule.sites()[site] {
            Site { pattern: Pattern::Op(Head::Elementwise(_), _), .. } => self.flags() & carried,
            Site { flags, .. } => *flags | self.granted & carried,
        }
    }

    /// The number of bits in a case.
    pub(super) fn bits(&self) -> u32 {
        self.elements.iter().map(|&element| width(element)).sum()
    }

    /// The left side, in the form that right sides are built in, and with its flags.
    pub(super) fn left(&self) -> Vec<Step> {
        let sites = self.rule.sites();
        let mut order: Vec<usize> = (0..sites.len()).rev().collect();
        order.sort_by_key(|&site| self.operators[site].is_some());
        let position = |site: &usize| order.iter().position(|other| other == site).expect("every site has a step");
        let step = |site: usize| match (&sites[site].pattern, &self.operators[site], self.types[site]) {
            (Pattern::Op(_, operands), Some((info, attrs)), ty) => Step::Op {
                info,
                attrs: attrs.iter().cloned().chain(self.flags_at(site).attrs(info)).collect(),
                ty,
                operands: operands.iter().map(position).collect(),
            },
            (Pattern::Literal(literal), _, ty) => {
                Step::Constant(ty, literal.bits(ty.element()).expect("an instance's literals have values"))
            }
            _ => Step::Site(site),
        };
        order.iter().copied().map(step).collect()
    }

    /// The right side, if the rule applies.
    pub(super) fn right(&self, case: &[u64], workspace: &mut Workspace) -> Option<Vec<Step>> {
        self.rule.apply(&Bound { instance: self, case }, workspace)
    }

    /// The value of a variable or a constant.
    pub(super) fn datum(&self, site: usize, case: &[u64]) -> Datum {
        let (ty, bits) = (self.types[site], &case[self.places[site].clone()]);
        match (ty.sampling(), bits) {
            (Some(sampling), _) => sampling.pack(ty, bits),
            (None, &[only]) => splat(ty, only),
            _ => bits.iter().map(|&bits| Scalar::from(bits)).collect(),
        }
    }
}

struct Bound<'a> {
    instance: &'a Instance<'a>,
    case: &'a [u64],
}

impl Bindings for Bound<'_> {
    fn ty(&self, site: usize) -> Type {
        self.instance.types[site]
    }

    fn op(&self, site: usize) -> (&'static OpInfo, &[(Name, Attr)]) {
        let (info, attrs) = self.instance.operators[site].as_ref().expect("the site of an op");
        (info, attrs)
    }

    fn flags(&self, site: usize) -> Flags {
        self.instance.flags_at(site)
    }

    fn bits(&self, site: usize) -> u64 {
        self.case[self.instance.places[site].start]
    }

    fn known(&self, site: usize) -> Known {
        let width = width(self.ty(site));
        let each = self.case[self.instance.places[site].clone()].iter();
        let all = each.map(|&bits| Known::exactly(sign_extend(bits, width))).reduce(|all, next| Known {
            min: all.min.min(next.min),
            max: all.max.max(next.max),
            divisor: gcd(next.divisor, all.divisor),
        });
        all.expect("a variable has an element")
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The type of the numbers that stand for a value. It is the value's own, but for a dialect's sampled types.
pub(super) fn carrier(ty: Type) -> Type {
    ty.sampling().map_or(ty, |sampling| sampling.carrier(ty))
}

/// A value, as numbers of its [`carrier`].
pub(super) fn unpacked(ty: Type, value: Datum) -> Datum {
    match (ty.sampling(), &value) {
        (Some(sampling), Datum::Other(_)) => sampling.unpack(ty, &value).into_iter().map(Scalar::from).collect(),
        (Some(sampling), &Datum::Scalar(poison)) => Datum::splat(sampling.carrier(ty), poison).unwrap_or(value),
        _ => value,
    }
}

/// The width of a type's elements.
pub(super) fn width(ty: Type) -> u32 {
    ty.element().width().unwrap_or(64)
}

pub(super) fn splat(ty: Type, bits: u64) -> Datum {
    Datum::splat(ty, bits.into()).expect("rules are checked on types that can be run")
}

/// The ops that a rule's left side names.
pub(super) fn named_ops(rule: &Rule) -> impl Iterator<Item = &'static OpInfo> {
    rule.sites().iter().filter_map(|site| match site.pattern {
        Pattern::Op(Head::Named(info, _), _) => Some(info),
        _ => None,
    })
}

/// The attribute variables of a site, each with the attribute that it stands for.
pub(super) fn attribute_variables(head: &Head) -> impl Iterator<Item = (Name, Name)> {
    let wanted = if let Head::Named(_, wanted) = head { wanted.as_slice() } else { &[] };
    wanted.iter().filter_map(|(attribute, wanted)| match wanted {
        Wanted::Variable(variable) => Some((*variable, *attribute)),
        Wanted::Exactly(_) => None,
    })
}

pub(super) fn attribute(attrs: &[(Name, Attr)], name: Name) -> Option<&Attr> {
    attrs.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
}

/// Whether `operator` may stand at `site`, given the ops at earlier sites that share one of its names.
pub(super) fn is_consistent(rule: &Rule, earlier: &[Option<Operator>], site: usize, operator: &Operator) -> bool {
    let head = |site: usize| if let Pattern::Op(head, _) = &rule.sites()[site].pattern { Some(head) } else { None };
    let Some(own) = head(site) else { return false };
    let agrees = |(other, taken): (&Head, &Operator)| match (own, other) {
        (Head::Elementwise(own), Head::Elementwise(other)) => own != other || operator == taken,
        _ => attribute_variables(own).all(|(variable, name)| {
            let mut shared = attribute_variables(other).filter(|other| other.0 == variable);
            shared.all(|(_, other)| attribute(&operator.1, name) == attribute(&taken.1, other))
        }),
    };
    (0..site).filter_map(|other| head(other).zip(earlier[other].as_ref())).all(agrees)
}
