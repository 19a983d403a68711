//! The left side of a rule, as a matcher sees it: a list of *sites*, the root first and each op before its operands.
//!
//! ```text
//! (x + K) - x        0: Op subi [1, 2]     1: Op addi [2, 3]     2: Variable x     3: Constant K
//! ```
//!
//! A name has one site however often it is written, so a site that is reached twice must hold the same thing both
//! times.

use smallvec::SmallVec;
use tegula_ir::{Attr, Name, OpInfo, Traits, Type};

use super::flags::Flags;
use super::term::Literal;
use super::typing::Classes;

/// One place on the left side.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub(crate) pattern: Pattern,
    /// What the op here must carry.
    pub(crate) flags: Flags,
    /// The first site that must have the same element type for the rule to apply.
    pub(crate) element_group: usize,
    /// Likewise for the shape.
    pub(super) shape_group: usize,
    pub(super) classes: Classes,
}

/// What may stand at a site.
#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    /// Any value.
    Variable(Name),
    /// Any scalar or splat constant.
    Constant(Name),
    /// The constant with [these bits](Literal::bits).
    Literal(Literal),
    /// An op with one result and no regions, and the sites of its operands.
    Op(Head, SmallVec<[usize; 3]>),
}

/// Which ops a site takes.
#[derive(Clone, Debug)]
pub(crate) enum Head {
    /// This op. Each of its attributes but its flags is listed.
    Named(&'static OpInfo, Vec<(Name, Wanted)>),
    /// Any elementwise op.
    Elementwise(Name),
}

/// What an attribute must be.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Wanted {
    /// This, as it is stored: one that has its default is absent.
    Exactly(Option<Attr>),
    /// Anything, under this name.
    Variable(Name),
}

impl Head {
    /// Whether an op of this kind may stand here. What ties one site to another is left to the rule.
    pub(crate) fn accepts(&self, info: &OpInfo, attrs: &[(Name, Attr)]) -> bool {
        let Self::Named(own, wanted) = self else { return info.has(Traits::Elementwise.with(Traits::NoEffects)) };
        *own == info
            && wanted.iter().all(|(name, wanted)| match wanted {
                Wanted::Exactly(value) => value.as_ref() == find(attrs, *name),
                Wanted::Variable(_) => true,
            })
    }
}

pub(super) fn find(attrs: &[(Name, Attr)], name: Name) -> Option<&Attr> {
    attrs.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
}

/// What a match found at each site.
pub(crate) trait Bindings {
    /// The type at any site.
    fn ty(&self, site: usize) -> Type;

    /// The declaration and attributes at the site of an op. Any flags among the attributes are ignored.
    fn op(&self, site: usize) -> (&'static OpInfo, &[(Name, Attr)]);

    /// The flags that the op at a site may be taken to carry.
    fn flags(&self, site: usize) -> Flags;

    /// The bits at the site of a constant.
    fn bits(&self, site: usize) -> u64;

    /// What holds for every element at the site of an integer variable.
    fn known(&self, site: usize) -> Known;
}

/// What is known of an integer, read as signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Known {
    pub(crate) min: i64,
    pub(crate) max: i64,
    /// It is a multiple of this, which is 1 if nothing better is known.
    pub(crate) divisor: u64,
}

impl Known {
    pub(crate) fn exactly(value: i64) -> Self {
        Self { min: value, max: value, divisor: value.unsigned_abs() }
    }
}

/// One part of a right side that has been built. Each comes after its operands, and the last is the whole.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    /// What was matched at the site of a variable.
    Site(usize),
    /// A scalar or a splat, with these bits.
    Constant(Type, u64),
    /// An op that verifies, on earlier steps. Its attributes are sorted, are as they are stored, and have no flags.
    Op { info: &'static OpInfo, attrs: Vec<(Name, Attr)>, ty: Type, operands: SmallVec<[usize; 3]> },
}
