//! What an e-graph is made of. There is no list of ops: a node names a [`Kind`], which any op has.
//!
//! ```text
//! %sum = arith.addi %x, %one : i32        Op(arith.addi, i32) [Leaf(%x), Constant(1 : i32)]
//! ```

use std::sync::Arc;

use egg::{Id, Language};
use smallvec::SmallVec;
use tegula_ir::{Attr, Ir, Name, Op, OpInfo, OpState, Traits, Type, Value};

use super::rule::Flags;
use crate::cleanup::Spelling;

/// All of an op but its operands, and which of its results is meant.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub(crate) info: &'static OpInfo,
    /// Sorted by name, and without the flags.
    pub(crate) attrs: Vec<(Name, Attr)>,
    /// Promises such as `nsw` are among them only in a cone.
    pub(crate) flags: Flags,
    pub(crate) results: SmallVec<[Type; 1]>,
    pub(crate) position: usize,
    /// What its regions hold. Such an op is only ever found equal to another: no rule matches or builds it.
    pub(super) regions: Option<Arc<Spelling>>,
    /// The op that it runs under, if that may bear on its results, as a launch does on a thread's id.
    pub(super) place: Option<Op>,
}

impl Kind {
    /// An op with one result and no regions.
    pub(crate) fn new(info: &'static OpInfo, attrs: Vec<(Name, Attr)>, flags: Flags, ty: Type) -> Self {
        Self { info, attrs, flags, results: [ty].into(), position: 0, regions: None, place: None }
    }

    /// The first result of `op`, with those of its flags that are `kept`.
    pub(crate) fn of(ir: &Ir, op: Op, kept: Flags) -> Self {
        Self {
            info: ir.info(op),
            attrs: Flags::strip(ir.attrs(op)),
            flags: Flags::of(ir.attrs(op)) & kept,
            results: ir.results(op).map(|result| ir.ty(result)).collect(),
            position: 0,
            regions: None,
            place: None,
        }
    }

    pub(crate) fn ty(&self) -> Type {
        self.results[self.position]
    }

    /// A new op of this kind. It has the permissions, but makes no promise: its operands may round differently.
    pub(crate) fn state(&self, operands: &[Value]) -> OpState {
        let mut state = OpState::new(self.info);
        (state.operands, state.results) = (operands.into(), self.results.iter().copied().collect());
        for (name, attr) in self.attrs.iter().cloned().chain((self.flags & Flags::PERMISSIONS).attrs(self.info)) {
            state.set_attr(name, attr);
        }
        state
    }
}

/// A [`Kind`] by its number among those of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct KindId(pub(super) u32);

/// A constant by its number among those of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ConstantId(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Head {
    Constant(ConstantId),
    /// A value whose op, if it has one, is not in the graph.
    Leaf(Value),
    Op(KindId),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Node {
    pub(crate) head: Head,
    pub(crate) children: SmallVec<[Id; 4]>,
    /// Whether its two children are kept sorted.
    pub(super) commutes: bool,
}

impl Node {
    pub(super) fn leaf(head: Head) -> Self {
        Self { head, children: SmallVec::new(), commutes: false }
    }

    pub(super) fn op(id: KindId, kind: &Kind, children: SmallVec<[Id; 4]>) -> Self {
        Self { head: Head::Op(id), commutes: kind.info.has(Traits::Commutative) && children.len() == 2, children }
    }
}

impl Language for Node {
    // The matcher has an index of its own, so egg's need not be kept.
    type Discriminant = ();

    fn discriminant(&self) {}

    fn matches(&self, other: &Self) -> bool {
        (self.head, self.children.len()) == (other.head, other.children.len())
    }

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }

    /// This is how egg makes a node canonical, so sorting here gives congruence up to commutativity with no rule for
    /// it.
    fn update_children<F: FnMut(Id) -> Id>(&mut self, mut canonical: F) {
        self.children.iter_mut().for_each(|child| *child = canonical(*child));
        if self.commutes && self.children[0] > self.children[1] {
            self.children.swap(0, 1);
        }
    }
}
