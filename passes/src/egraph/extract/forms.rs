//! What each class of a graph offers: the values that are in it, and the ops that could be built for it.

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tegula_dialects::arith;
use tegula_ir::{Attr, Builder, Ir, Name, Op, OpDef, OpInfo, OpState, Traits, Type, Value};

use super::levels::Levels;
use crate::egraph::cost::{CostModel, Operation};
use crate::egraph::domain::{Domain, spreads};
use crate::egraph::graph::Graph;
use crate::egraph::node::{Head, KindId, Node};
use crate::egraph::rule::Flags;

/// How many times every form is looked at for the estimates. Classes come mostly after their operands, so few are needed.
const ROUNDS: usize = 8;

/// An op to build, but for its operands.
struct Blueprint {
    info: &'static OpInfo,
    attrs: Vec<(Name, Attr)>,
    results: SmallVec<[Type; 1]>,
    position: usize,
}

/// One way to build a class.
pub(super) struct Form<'g> {
    pub(super) node: &'g Node,
    pub(super) cost: u64,
    pub(super) permissions: Flags,
    blueprint: usize,
    operands: SmallVec<[Type; 3]>,
}

/// The cheapest tree of a class, if nothing were shared. It only says which forms to try first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Estimate {
    cost: u128,
    /// How often the class changes.
    frequency: u64,
}

#[derive(Default)]
struct Class<'g> {
    forms: Vec<Form<'g>>,
    /// Each with the op that has it as a result or an argument, which may since have been erased.
    values: SmallVec<[(Value, Option<Op>); 1]>,
    estimate: Option<Estimate>,
}

pub(super) struct Forms<'g> {
    pub(super) graph: &'g Graph,
    classes: Vec<Class<'g>>,
    blueprints: Vec<Blueprint>,
    /// The class of each value that has been built.
    built: FxHashMap<Value, Id>,
}

impl<'g> Forms<'g> {
    pub(super) fn new(ir: &Ir, graph: &'g Graph, costs: &dyn CostModel, levels: &Levels) -> Self {
        let classes = std::iter::repeat_with(Class::default).take(graph.capacity()).collect();
        let mut forms = Self { graph, classes, blueprints: Vec::new(), built: FxHashMap::default() };
        for (value, class) in graph.values() {
            let owner = ir.defining_op(value).or_else(|| ir.block_owner(ir.defining_block(value)?));
            forms.classes[usize::from(class)].values.push((value, owner));
        }
        let mut kinds = FxHashMap::default();
        for class in graph.classes() {
            let mut is_given = false;
            for node in graph.nodes(class) {
                let Some(blueprint) = forms.blueprint(class, node, &mut kinds) else {
                    is_given = true;
                    continue;
                };
                let operands = node.children.iter().map(|&child| graph.ty(child)).collect();
                let permissions = Flags::of(&forms.blueprints[blueprint].attrs);
                let mut form = Form { node, cost: 0, permissions, blueprint, operands };
                form.cost = costs.cost(&forms.operation(&form));
                forms.classes[usize::from(class)].forms.push(form);
            }
            let frequencies = forms.values(ir, class).map(|value| levels.frequency(levels.home_of_value(ir, value)));
            let given = frequencies.min().filter(|_| is_given).map(|frequency| Estimate { cost: 0, frequency });
            forms.classes[usize::from(class)].estimate = given;
        }
        forms.estimate();
        forms
    }

    /// The position of the node's blueprint, if it can be built.
    fn blueprint(&mut self, class: Id, node: &Node, kinds: &mut FxHashMap<KindId, usize>) -> Option<usize> {
        let (graph, next) = (self.graph, self.blueprints.len());
        self.blueprints.push(match node.head {
            Head::Constant(_) => {
                let (ty, value) = (graph.ty(class), graph.constant(class)?.clone());
                let attrs = vec![(Name::new("value"), value)];
                Blueprint { info: arith::Constant::INFO, attrs, results: [ty].into(), position: 0 }
            }
            Head::Op(id) if graph.is_total(node) && cannot_trap(graph, graph.kind(id).info, node) => {
                let (kind, known) = (graph.kind(id), *kinds.entry(id).or_insert(next));
                if known != next {
                    return Some(known);
                }
                // A new op makes no promise, such as `nsw`, but has the permissions of the ops that it stands for.
                let mut attrs = kind.attrs.clone();
                attrs.extend((kind.flags & Flags::PERMISSIONS).attrs(kind.info));
                attrs.sort_by_key(|(name, _)| name.as_str());
                Blueprint { info: kind.info, attrs, results: kind.results.clone(), position: kind.position }
            }
            _ => return None,
        });
        Some(next)
    }

    fn estimate(&mut self) {
        for _ in 0..ROUNDS {
            let mut changed = false;
            for class in 0..self.classes.len() {
                let best = self.classes[class].forms.iter().filter_map(|form| self.tree(form, |_| None)).min();
                if best.is_some_and(|best| self.classes[class].estimate.is_none_or(|known| best < known)) {
                    (self.classes[class].estimate, changed) = (best, true);
                }
            }
            if !changed {
                break;
            }
        }
    }

    fn tree(&self, form: &Form, mut price: impl FnMut(Id) -> Option<u128>) -> Option<Estimate> {
        let (mut cost, mut frequency) = (0u128, 1);
        for &child in &form.node.children {
            let (known, price) = (self.classes[usize::from(child)].estimate, price(child));
            cost = cost.saturating_add(price.or(known.map(|known| known.cost))?);
            frequency = frequency.max(known.map_or(1, |known| known.frequency));
        }
        Some(Estimate { cost: cost.saturating_add(u128::from(form.cost) * u128::from(frequency)), frequency })
    }

    /// The forms of a class that look cheapest, given the price of each class that has a value to offer.
    pub(super) fn most_promising(
        &self,
        class: Id,
        count: usize,
        mut price: impl FnMut(Id) -> Option<u128>,
    ) -> Vec<&Form<'g>> {
        let forms = self.classes[usize::from(class)].forms.iter().filter(|form| !form.node.children.contains(&class));
        let mut forms: Vec<&Form> = forms.collect();
        forms.sort_by_cached_key(|form| self.tree(form, &mut price).map_or(u128::MAX, |tree| tree.cost));
        forms.truncate(count);
        forms
    }

    /// Whether the class has anything but one value and the op that makes it.
    pub(super) fn has_choice(&self, class: Id) -> bool {
        let Class { values, .. } = &self.classes[usize::from(class)];
        values.len() > 1 || self.graph.nodes(class).len() > 1 || self.graph.constant(class).is_some()
    }

    /// A form of the class that is a splat or a broadcast.
    pub(super) fn spreading(&self, class: Id) -> Option<&Form<'g>> {
        self.classes[usize::from(class)].forms.iter().find(|form| {
            spreads(self.blueprints[form.blueprint].info)
                && self.graph.ty(form.node.children[0]) != self.graph.ty(class)
        })
    }

    pub(super) fn class_of(&self, value: Value) -> Option<Id> {
        self.built.get(&value).copied().or_else(|| self.graph.class_of(value))
    }

    /// The values of the class that are still there.
    pub(super) fn values<'a>(&'a self, ir: &'a Ir, class: Id) -> impl Iterator<Item = Value> + 'a {
        let values = self.classes[usize::from(class)].values.iter();
        values.filter(|(_, op)| op.is_none_or(|op| ir.contains(op))).map(|&(value, _)| value)
    }

    pub(super) fn operation<'a>(&'a self, form: &'a Form) -> Operation<'a> {
        let Blueprint { info, attrs, results, .. } = &self.blueprints[form.blueprint];
        Operation::new(info, attrs, &form.operands, results)
    }

    pub(super) fn build(&self, b: &mut Builder, form: &Form, operands: &[Value]) -> Value {
        let Blueprint { info, attrs, results, position } = &self.blueprints[form.blueprint];
        let mut state = OpState::new(info);
        (state.operands, state.results) = (operands.into(), results.iter().copied().collect());
        attrs.iter().for_each(|(name, attr)| state.set_attr(*name, attr.clone()));
        if info.has(Traits::Commutative) && operands.len() == 2 && b.constant(operands[0]).is_some() {
            state.operands.reverse();
        }
        let op = b.create(state);
        b.results(op).nth(*position).expect("a kind names one of its results")
    }

    /// Offers a value that was built to the replacements that follow.
    pub(super) fn add(&mut self, ir: &Ir, class: Id, value: Value) {
        self.classes[usize::from(class)].values.push((value, ir.defining_op(value)));
        self.built.insert(value, class);
    }
}

/// The ops that are built though they are not pure are divisions by constants, and those that need only that sizes agree.
fn cannot_trap(graph: &Graph, info: &'static OpInfo, node: &Node) -> bool {
    info.has(Traits::Pure)
        || Domain::of(info) == Domain::Everywhere
        || matches!(node.children[..], [_, divisor] if graph.constant(divisor).is_some())
}
