//! Applies a rule to one match: checks it, works out the types, and builds the right side.

use smallvec::SmallVec;
use tegula_ir::{Attr, DYNAMIC, Name, OpInfo, Traits, Type, TypeKind};

use super::flags::Flags;
use super::formula::{Attribute, Binding, Formula, Matched, Value};
use super::functions;
use super::pattern::{Bindings, Head, Pattern, Site, Step};
use super::plan::{Slot, Slots};
use super::resolve::Setting;
use super::signature::result_shape;
use super::term::Literal;
use super::workspace::Workspace;
use super::{Rule, allows};

/// A node of the right side. Nodes are numbered after the sites, and an operand that is a site is that variable.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) make: Make,
    pub(super) operands: SmallVec<[usize; 3]>,
    pub(super) slots: Slots,
}

#[derive(Clone)]
pub(super) enum Make {
    /// The number at a site.
    Constant(usize),
    Literal(Literal),
    Computed(Formula),
    /// With its attributes in order.
    Op(&'static OpInfo, Vec<(Attribute, Setting)>),
    /// The op at a site.
    Like(usize),
}

impl Rule {
    /// The right side for a match of the [sites](Self::sites), unless the rule does not apply there: a flag or a type
    /// is not as it asks, its guard is not known to hold, a constant is poison, or an op would not verify.
    pub(crate) fn apply(&self, bindings: &dyn Bindings, workspace: &mut Workspace) -> Option<Vec<Step>> {
        let matched = Matched { bindings, names: &self.names };
        let holds = |condition| matches!(matched.evaluate(condition), Some(Value::Bool(true)));
        if !self.fits(bindings) || !self.conditions.iter().all(holds) {
            return None;
        }
        let steps = Vec::with_capacity(2 * self.parts.len() + 1);
        let mut builder = Builder { rule: self, matched, workspace, types: SmallVec::new(), steps };
        for slot in &self.slots {
            builder.types.push(builder.slot(slot)?);
        }
        (builder.build(self.root)? == bindings.ty(0)).then_some(builder.steps)
    }

    /// How many ops the right side has, once those on constants are folded.
    pub(crate) fn built_ops(&self) -> usize {
        self.ops_under(self.root).unwrap_or(0)
    }

    /// Nothing for a constant.
    fn ops_under(&self, node: usize) -> Option<usize> {
        let Some(part) = self.part(node) else { return Some(0) };
        let inside = part.operands.iter().filter_map(|&operand| self.ops_under(operand)).reduce(|a, b| a + b);
        match part.make {
            Make::Op(info, _) if !info.has(Traits::Elementwise) => Some(inside.unwrap_or(0) + 1),
            _ => inside.map(|count| count + 1),
        }
    }

    fn part(&self, node: usize) -> Option<&Part> {
        node.checked_sub(self.sites.len()).map(|position| &self.parts[position])
    }

    /// Whether a match has all that ties one site to another, and the flags.
    fn fits(&self, bindings: &dyn Bindings) -> bool {
        let agrees = |(position, site): (usize, &Site)| {
            let ty = bindings.ty(position);
            ty.is_computable()
                && (site.element_group == position || bindings.ty(site.element_group).element() == ty.element())
                && (site.shape_group == position || bindings.ty(site.shape_group).shape() == ty.shape())
                && (site.flags.is_empty() || bindings.flags(position).contains(site.flags))
                && match site.pattern {
                    Pattern::Op(Head::Elementwise(name), _) => self.fits_op_variable(bindings, position, name),
                    _ => true,
                }
        };
        let is_chosen = |(site, choices): &(usize, Vec<_>)| allows(choices, bindings.ty(*site).element());
        self.sites.iter().enumerate().all(agrees) && self.elements.iter().all(is_chosen)
    }

    fn fits_op_variable(&self, bindings: &dyn Bindings, site: usize, name: Name) -> bool {
        let (info, attrs) = bindings.op(site);
        let is_first_op = |&(own, binding): &(Name, Binding)| match binding {
            Binding::Op(first) if own == name && first != site => {
                let (first_info, first_attrs) = bindings.op(first);
                first_info == info && (first_attrs == attrs || Flags::strip(first_attrs) == Flags::strip(attrs))
            }
            _ => true,
        };
        self.names.iter().all(is_first_op)
            && (self.flags.is_empty() || bindings.flags(site).contains(self.flags & Flags::carried_by(info)))
    }
}

struct Builder<'a> {
    rule: &'a Rule,
    matched: Matched<'a>,
    workspace: &'a mut Workspace,
    /// The type in each slot.
    types: SmallVec<[Type; 8]>,
    steps: Vec<Step>,
}

impl Builder<'_> {
    fn ty(&self, slots: Slots) -> Type {
        let (element, shape) = (self.types[slots.element].element(), self.types[slots.shape]);
        if shape.element() == element { shape } else { shape.with_element(element) }
    }

    fn slot(&self, slot: &Slot) -> Option<Type> {
        let root = || self.matched.bindings.ty(0);
        match slot {
            Slot::Site(site) => Some(self.matched.bindings.ty(*site)),
            Slot::Fixed(ty) => Some(*ty),
            Slot::Written(formula) => {
                let Value::List(shape) = self.matched.evaluate(formula)? else { return None };
                let mut types = (0..self.rule.sites.len()).map(|site| self.matched.bindings.ty(site));
                with_shape(types.find(|&ty| ty.element() != ty).unwrap_or_else(root), &shape)
            }
            Slot::Widest(slots) => slots.iter().map(|&slot| self.types[slot]).max_by_key(|&ty| ty.element() != ty),
            Slot::Derived(rule, from) => rule(self.ty(*from)),
            Slot::Shaped(node, operands) => {
                let (info, attrs) = self.op(&self.rule.part(*node)?.make)?;
                let sizes = |ty: Type| if ty.is_tensor() { Some(ty.shape()) } else { functions::shape(ty) };
                let shape = |slot: &Option<usize>| slot.map_or(Some(&[][..]), |slot| sizes(self.types[slot]));
                let shapes: SmallVec<[_; 3]> = operands.iter().map(shape).collect::<Option<_>>()?;
                let like = operands.iter().flatten().next().map_or_else(root, |&slot| self.types[slot]);
                with_shape(like, &result_shape(info, &attrs, &shapes)?)
            }
        }
    }

    fn op(&self, make: &Make) -> Option<(&'static OpInfo, Vec<(Name, Attr)>)> {
        match make {
            &Make::Like(site) => Some(self.matched.bindings.op(site)).map(|(info, attrs)| (info, Flags::strip(attrs))),
            Make::Op(info, settings) => {
                let mut attrs = Vec::new();
                for (attribute, setting) in settings {
                    let value = match setting {
                        Setting::Fixed(value) => value.clone(),
                        Setting::Computed(formula, _) => self.matched.evaluate(formula)?.to_attr(attribute.codec)?,
                    };
                    attrs.extend(value.map(|value| (attribute.name, value)));
                }
                Some((info, attrs))
            }
            _ => None,
        }
    }

    /// Adds the steps of a node, and gives its type.
    fn build(&mut self, node: usize) -> Option<Type> {
        let Some(part) = self.rule.part(node) else {
            self.steps.push(Step::Site(node));
            return Some(self.matched.bindings.ty(node));
        };
        let ty = self.ty(part.slots);
        let step = match &part.make {
            &Make::Constant(site) => constant(ty, self.matched.bindings.bits(site))?,
            Make::Literal(literal) => constant(ty, literal.bits(ty)?)?,
            Make::Computed(formula) => constant(ty, self.matched.evaluate(formula)?.bits(ty)?)?,
            Make::Op(..) | Make::Like(_) => self.build_op(part, ty)?,
        };
        self.steps.push(step);
        Some(ty)
    }

    fn build_op(&mut self, part: &Part, ty: Type) -> Option<Step> {
        let (start, mut types, mut operands) = (self.steps.len(), SmallVec::<[Type; 3]>::new(), SmallVec::new());
        for &operand in &part.operands {
            types.push(self.build(operand)?);
            operands.push(self.steps.len() - 1);
        }
        let (info, attrs) = self.op(&part.make)?;
        let number = |step: &Step| if let &Step::Constant(ty, bits) = step { Some((ty, bits)) } else { None };
        let constants: Option<SmallVec<[_; 3]>> = self.steps[start..].iter().map(number).collect();
        if let Some(constants) = constants.filter(|constants| !constants.is_empty() && info.has(Traits::Elementwise)) {
            self.steps.truncate(start);
            return constant(ty, self.workspace.fold(info, &attrs, &constants, ty)?);
        }
        self.workspace.verifies(info, &attrs, &types, ty).then_some(Step::Op { info, attrs, ty, operands })
    }
}

fn constant(ty: Type, bits: u64) -> Option<Step> {
    functions::shape(ty).map(|_| Step::Constant(ty, bits))
}

/// A tile or a vector, as `like` is, of another shape. A tile's layout would not carry over, so one that has a layout
/// gives nothing.
fn with_shape(like: Type, shape: &[i64]) -> Option<Type> {
    match like.kind() {
        _ if shape.iter().any(|&size| size <= 0 && !(size == DYNAMIC && like.is_tensor())) => None,
        _ if shape.is_empty() => Some(like.element()),
        TypeKind::Tensor { encoding: Some(_), .. } => None,
        TypeKind::Vector { .. } => Some(Type::vector(shape, like.element())),
        _ => Some(Type::tensor(shape, like.element())),
    }
}
