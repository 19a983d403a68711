//! Decides, when a rule is loaded, where each type on its right side will come from.
//!
//! A *slot* is a type that is worked out for each match. A node takes its element from one slot and its shape from
//! another. In `?f(tile.broadcast(x)) => tile.broadcast(?f(x))`, the new `?f` has the root's element and the shape of
//! `x`.

use tegula_ir::{Result, Type};

use super::draft::{Draft, What};
use super::formula::Formula;
use super::typing::Rank;

/// Where a type comes from. Any slots that it names are earlier ones.
#[derive(Clone)]
pub(super) enum Slot {
    Site(usize),
    Fixed(Type),
    /// A shape that is written in the rule.
    Written(Formula),
    /// The shape of an elementwise op: that of any operand which is not a scalar.
    Widest(Vec<usize>),
    /// What an op's declaration derives from another of its types.
    Derived(fn(Type) -> Option<Type>, Slots),
    /// What the [shape rule](super::signature::ShapeRule) of the op at a node gives for its operands.
    Shaped(usize, Vec<Option<usize>>),
}

/// The slots of one node.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    pub(super) element: usize,
    pub(super) shape: usize,
}

pub(super) struct Planner<'d, 'a, 'r> {
    draft: &'d Draft<'a, 'r>,
    pub(super) slots: Vec<Slot>,
    /// The slot of each group, at its first member.
    elements: Vec<Option<usize>>,
    shapes: Vec<Option<usize>>,
    sites: usize,
}

impl<'d, 'a, 'r> Planner<'d, 'a, 'r> {
    /// Each of `written` is the shape of a node whose group has no site.
    pub(super) fn new(draft: &'d Draft<'a, 'r>, sites: usize, written: Vec<(usize, Formula)>) -> Self {
        let nothing = vec![None; draft.nodes.len()];
        let mut planner = Self { draft, slots: Vec::new(), elements: nothing.clone(), shapes: nothing, sites };
        for (node, shape) in written {
            planner.set_shape(node, Slot::Written(shape));
        }
        let operands = draft.nodes[sites..].iter().flat_map(|node| node.operands.iter().copied());
        (sites..draft.nodes.len()).chain(operands).for_each(|node| planner.seed(node));
        // The surer inferences come first, and each may allow a surer one again.
        let steps = [Self::derive, Self::by_operands, Self::by_user, Self::by_some_operands, Self::by_neighbour];
        while steps.iter().any(|step| (sites..draft.nodes.len()).any(|node| step(&mut planner, node).is_some())) {}
        planner
    }

    /// The slots of a node on the right.
    pub(super) fn slots_of(&self, node: usize) -> Result<Slots> {
        let unknown = |what: &str, example: &str| {
            let error = self
                .draft
                .error(self.draft.nodes[node].term, format!("the {what} of this does not follow from the match"));
            error.help(format!("write it after a colon, as in {example}"))
        };
        let element =
            self.element(node).ok_or_else(|| unknown("element type", "`(...: i32)` or `(...: element(x))`"))?;
        let shape = self.shape(node).ok_or_else(|| unknown("shape", "`(...: [4, 8])` or `(...: shape(x))`"))?;
        Ok(Slots { element, shape })
    }

    fn element(&self, node: usize) -> Option<usize> {
        self.elements[self.draft.elements.first(node)]
    }

    fn shape(&self, node: usize) -> Option<usize> {
        self.shapes[self.draft.shapes.first(node)]
    }

    fn add(&mut self, slot: Slot) -> usize {
        let is_same = |own: &Slot| matches!((own, &slot), (Slot::Site(a), Slot::Site(b)) if a == b);
        self.slots.iter().position(is_same).unwrap_or_else(|| {
            self.slots.push(slot);
            self.slots.len() - 1
        })
    }

    /// Each of these two gives nothing if the node has its slot already.
    fn set_element(&mut self, node: usize, slot: Slot) -> Option<()> {
        self.element(node).is_none().then(|| self.elements[self.draft.elements.first(node)] = Some(self.add(slot)))
    }

    fn set_shape(&mut self, node: usize, slot: Slot) -> Option<()> {
        self.shape(node).is_none().then(|| self.shapes[self.draft.shapes.first(node)] = Some(self.add(slot)))
    }

    /// A group's first member is a site if any is.
    fn seed(&mut self, node: usize) {
        let (element, shape) = (self.draft.elements.first(node), self.draft.shapes.first(node));
        if element < self.sites {
            self.set_element(node, Slot::Site(element));
        } else if let Some(only) = self.draft.elements.get(node).only() {
            self.set_element(node, Slot::Fixed(only));
        }
        if shape < self.sites {
            self.set_shape(node, Slot::Site(shape));
        } else if self.draft.shapes.get(node) == Rank::Scalar {
            self.set_shape(node, Slot::Fixed(Type::I1));
        }
    }

    fn operand_shapes(&self, node: usize) -> impl Iterator<Item = Option<usize>> {
        self.draft.nodes[node].operands.iter().map(|&operand| self.shape(operand))
    }

    fn derive(&mut self, node: usize) -> Option<()> {
        let What::Op { signature, .. } = &self.draft.nodes[node].what else { return None };
        signature.ties.iter().find_map(|tie| {
            let (from, to) = (self.draft.port(node, tie.from), self.draft.port(node, tie.port));
            let slot = Slot::Derived(tie.rule?, Slots { element: self.element(from)?, shape: self.shape(from)? });
            self.set_element(to, slot.clone()).or_else(|| self.set_shape(to, slot))
        })
    }

    fn by_operands(&mut self, node: usize) -> Option<()> {
        let shapes = &self.draft.shapes;
        let is_ready = |&operand: &usize| self.shape(operand).is_some() || shapes.first(operand) == shapes.first(node);
        if self.shape(node).is_some() || !self.draft.nodes[node].operands.iter().all(is_ready) {
            return None;
        }
        match &self.draft.nodes[node].what {
            What::Op { signature, .. } if signature.has_shape_rule => {
                self.set_shape(node, Slot::Shaped(node, self.operand_shapes(node).collect()))
            }
            // What is left has an operand of its own shape, as `select` has, and the others may be scalars.
            _ if self.operand_shapes(node).any(|shape| shape.is_none()) => None,
            _ => self.by_some_operands(node),
        }
    }

    fn by_user(&mut self, node: usize) -> Option<()> {
        let shape = self.shape(node).filter(|_| self.draft.is_elementwise(node))?;
        let operand = *self.draft.nodes[node].operands.iter().find(|&&operand| self.shape(operand).is_none())?;
        self.set_shape(operand, Slot::Widest(vec![shape]))
    }

    fn by_some_operands(&mut self, node: usize) -> Option<()> {
        if self.shape(node).is_some() || !self.draft.is_elementwise(node) {
            return None;
        }
        let known: Vec<usize> = self.operand_shapes(node).flatten().collect();
        (!known.is_empty()).then(|| self.set_shape(node, Slot::Widest(known)))?
    }

    fn by_neighbour(&mut self, node: usize) -> Option<()> {
        if self.element(node).is_some() {
            return None;
        }
        let slot = self.draft.neighbours(node).find_map(|neighbour| self.element(neighbour))?;
        self.elements[self.draft.elements.first(node)] = Some(slot);
        Some(())
    }
}
