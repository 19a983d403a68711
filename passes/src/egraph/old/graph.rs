//! The e-graph of a window of ops, and its saturation.

use egg::{Analysis, DidMerge, EGraph, Id, Language};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use tegula_ir::{Attr, Ir, Name, Op, OpInfo, Type, Value, truncate};

use super::rules::{CONSTANTS, REARRANGING, Rule, SHRINKING, VARIABLES};
use super::term::{Calculator, Operator, Term, splatted, width};

/// How many nodes one rule may look at in one round, for each node that the graph may have.
const SEARCH_STEPS_PER_NODE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Head {
    Constant(u64),
    /// A value from outside the window.
    Leaf(Value),
    Binary(Operator),
    Splat,
    /// An op of any other kind, numbered by its name and attributes. It is equal to itself on equal operands.
    Other(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Node {
    pub(super) head: Head,
    /// The position in [`Facts::types`], since egg needs an order.
    ty: usize,
    pub(super) children: Vec<Id>,
}

impl Language for Node {
    type Discriminant = Head;

    fn discriminant(&self) -> Head {
        self.head
    }

    fn matches(&self, other: &Self) -> bool {
        (self.head, self.ty, self.children.len()) == (other.head, other.ty, other.children.len())
    }

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }
}

/// Finds the classes that are constants.
#[derive(Default)]
pub(super) struct Facts {
    types: IndexSet<Type, FxBuildHasher>,
    calculator: Calculator,
}

impl Analysis<Node> for Facts {
    /// The bits of every element.
    type Data = Option<u64>;

    fn make(classes: &mut EGraph<Node, Self>, node: &Node, _: Id) -> Option<u64> {
        let operand = |position: usize| classes[node.children[position]].data;
        match node.head {
            Head::Constant(bits) => Some(bits),
            Head::Splat => operand(0),
            Head::Binary(operator) => {
                let (operands, facts) = ([operand(0)?, operand(1)?], &mut classes.analysis);
                facts.calculator.apply(operator, facts.types[node.ty].element(), operands)
            }
            Head::Leaf(_) | Head::Other(_) => None,
        }
    }

    fn merge(&mut self, known: &mut Option<u64>, other: Option<u64>) -> DidMerge {
        egg::merge_option(known, other, |known, other| {
            assert_eq!(*known, other, "an unsound rule made two different constants equal");
            DidMerge(false, false)
        })
    }

    fn modify(classes: &mut EGraph<Node, Self>, class: Id) {
        let Some(bits) = classes[class].data else { return };
        let constant =
            classes.add(Node { head: Head::Constant(bits), ty: classes[class].nodes[0].ty, children: vec![] });
        classes.union(class, constant);
        // Zero has endless other forms, and none is of use.
        classes[class].nodes.retain(Node::is_leaf);
    }
}

/// What a rule's variables and constants stand for.
#[derive(Clone, Copy, Default)]
struct Bindings {
    variables: [Option<Id>; VARIABLES],
    constants: [Option<u64>; CONSTANTS],
}

#[derive(Default)]
pub(super) struct Graph {
    pub(super) classes: EGraph<Node, Facts>,
    /// The class of each value that the window defines or uses.
    pub(super) values: IndexMap<Value, Id, FxBuildHasher>,
}

impl Graph {
    pub(super) fn new(ir: &Ir, window: &[Op]) -> Self {
        let mut graph = Self::default();
        let mut kinds = IndexSet::<(&OpInfo, &[(Name, Attr)]), FxBuildHasher>::default();
        for &op in window.iter().filter(|&&op| ir.contains(op)) {
            let head = match (Operator::of(ir, op), splatted(ir, op)) {
                (Some(operator), _) => Head::Binary(operator),
                (_, Some(_)) => Head::Splat,
                _ => Head::Other(kinds.insert_full((ir.info(op), ir.attrs(op))).0),
            };
            let children = ir.operands(op).iter().map(|&operand| graph.operand(ir, operand)).collect();
            let class = graph.add(head, ir.ty(ir.result(op)), children);
            graph.values.insert(ir.result(op), class);
        }
        graph
    }

    fn operand(&mut self, ir: &Ir, value: Value) -> Id {
        self.values.get(&value).copied().unwrap_or_else(|| {
            let bits = width(ir.ty(value)).and_then(|_| ir.constant(value)?.as_bits());
            let class = self.add(bits.map_or(Head::Leaf(value), Head::Constant), ir.ty(value), Vec::new());
            *self.values.entry(value).or_insert(class)
        })
    }

    fn add(&mut self, head: Head, ty: Type, mut children: Vec<Id>) -> Id {
        if matches!(head, Head::Binary(operator) if operator.is_commutative()) {
            children.sort_unstable_by_key(|&child| self.classes.find(child));
        }
        let (ty, _) = self.classes.analysis.types.insert_full(ty);
        self.classes.add(Node { head, ty, children })
    }

    pub(super) fn ty(&self, class: Id) -> Type {
        self.classes.analysis.types[self.classes[class].nodes[0].ty]
    }

    /// Applies the rules until they add nothing or a bound is reached. Rearranging may fill only half of the graph,
    /// which leaves the other rules room to profit from it.
    pub(super) fn saturate(&mut self, max_iterations: u32, max_nodes: usize) {
        self.classes.rebuild();
        for _ in 0..max_iterations {
            let changed = self.apply(&SHRINKING, max_nodes) || self.apply(&REARRANGING, max_nodes / 2);
            if !(self.reorder_operands() || changed) {
                return;
            }
        }
    }

    /// Merging classes can unsort the operands of a commutative node, which then hides that it equals another.
    fn reorder_operands(&mut self) -> bool {
        let nodes = self.classes.classes().flat_map(|class| class.iter().map(|node| (class.id, node)));
        let unsorted = nodes.filter(|(_, node)| matches!(node.head, Head::Binary(_)) && !node.children.is_sorted());
        let mut changed = false;
        for (class, node) in unsorted.map(|(class, node)| (class, node.clone())).collect::<Vec<_>>() {
            let sorted = self.add(node.head, self.ty(class), node.children);
            changed |= self.classes.union(class, sorted);
        }
        self.classes.rebuild();
        changed
    }

    /// Says whether anything was learnt.
    fn apply(&mut self, rules: &[Rule], max_nodes: usize) -> bool {
        let mut found = Vec::new();
        let is_algebra = |node: &Node| matches!(node.head, Head::Binary(_));
        let roots: Vec<Id> =
            self.classes.classes().filter(|class| class.iter().any(is_algebra)).map(|class| class.id).collect();
        for rule in rules {
            let search = Search { graph: self, steps: (SEARCH_STEPS_PER_NODE * max_nodes).into() };
            for &root in &roots {
                search
                    .matches(&rule.from, root, Bindings::default(), &mut |bindings| found.push((rule, root, bindings)));
            }
        }
        let mut changed = false;
        for (rule, root, bindings) in found {
            let ty = self.ty(root);
            let is_allowed = rule.guard.is_none_or(|guard| bindings.constants[0].is_some_and(|k| guard(ty, k)));
            if is_allowed && self.classes.total_size() < max_nodes {
                let equal = self.instantiate(&rule.to, ty, &bindings);
                changed |= self.classes.union(root, equal);
            }
        }
        self.classes.rebuild();
        changed
    }

    fn instantiate(&mut self, term: &Term, ty: Type, bindings: &Bindings) -> Id {
        const UNBOUND: &str = "the right side of a rule names only what its left side binds";
        let constant = |bits| (Head::Constant(wrapped(bits, ty)), Vec::new());
        let (head, children) = match term {
            Term::Variable(number) => return bindings.variables[*number].expect(UNBOUND),
            Term::Constant(number) => constant(bindings.constants[*number].expect(UNBOUND)),
            Term::Log2 => constant(bindings.constants[0].expect(UNBOUND).trailing_zeros().into()),
            Term::Literal(value) => constant(*value as u64),
            Term::Splat(scalar) => (Head::Splat, vec![self.instantiate(scalar, ty.element(), bindings)]),
            Term::Binary(operator, operands) => {
                (Head::Binary(*operator), operands.iter().map(|term| self.instantiate(term, ty, bindings)).collect())
            }
        };
        self.add(head, ty, children)
    }
}

fn wrapped(bits: u64, ty: Type) -> u64 {
    truncate(bits, ty.element().width().unwrap_or(64))
}

struct Search<'a> {
    graph: &'a Graph,
    steps: std::cell::Cell<usize>,
}

impl Search<'_> {
    /// Calls `found` with each way to extend `bindings` so that `term` is in `class`.
    fn matches(&self, term: &Term, class: Id, mut bindings: Bindings, found: &mut dyn FnMut(Bindings)) {
        let constant = || self.graph.classes[class].data;
        let is_match = match term {
            Term::Variable(number) => *bindings.variables[*number].get_or_insert(class) == class,
            Term::Constant(number) => {
                constant().is_some_and(|bits| *bindings.constants[*number].get_or_insert(bits) == bits)
            }
            Term::Literal(value) => constant().is_some_and(|bits| bits == wrapped(*value as u64, self.graph.ty(class))),
            Term::Log2 => false,
            Term::Splat(scalar) => {
                return self.nodes(class, Head::Splat).for_each(|node| self.matches(scalar, node[0], bindings, found));
            }
            Term::Binary(operator, operands) => {
                for node in self.nodes(class, Head::Binary(*operator)) {
                    for first in 0..1 + usize::from(operator.is_commutative() && node[0] != node[1]) {
                        let mut then = |bindings| self.matches(&operands[1], node[1 - first], bindings, found);
                        self.matches(&operands[0], node[first], bindings, &mut then);
                    }
                }
                return;
            }
        };
        if is_match {
            found(bindings);
        }
    }

    /// The children of each node of the class with this head, for as long as the steps last.
    fn nodes(&self, class: Id, head: Head) -> impl Iterator<Item = &[Id]> {
        let nodes = &self.graph.classes[class].nodes;
        let step = || self.steps.replace(self.steps.get().saturating_sub(1)) > 0;
        // egg keeps a class's nodes sorted.
        let from_head = &nodes[nodes.partition_point(|node| node.head < head)..];
        from_head.iter().take_while(move |node| node.head == head && step()).map(|node| &*node.children)
    }
}
