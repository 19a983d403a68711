//! The leaves of a loop tree: reads and pure arithmetic, and then one effect.

use std::fmt;
use std::hash::{Hash, Hasher};

use tegula_ir::{Attr, Location, Name, Op, OpInfo, Type, Value};
use tegula_sets::{Index, Var};

use super::{BufferId, Condition};

/// Works out its terms in order, and then acts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Statement {
    /// What schedules call it. It is unique in the program.
    pub name: Name,
    /// Each refers only to those before it.
    pub terms: Vec<Term>,
    /// Its effect.
    pub action: Action,
    /// Where the effect came from.
    pub location: Location,
}

/// The position of a [`Term`] in its statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermId(pub u32);

/// A value in a statement.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// A number.
    Constant(Attr),
    /// A value from outside the program.
    Outer(Value, Type),
    /// An `index`.
    Index(Index),
    /// An `i1` that says whether all the conditions hold.
    Holds(Vec<Condition>),
    /// An element of a buffer.
    Load(Access, Location),
    /// The result of an op on earlier terms.
    Apply(Operation, Vec<TermId>),
}

/// An op with no effects, no regions and one result, apart from its operands.
#[derive(Clone)]
pub struct Operation {
    /// Its declaration.
    pub info: &'static OpInfo,
    /// Its attributes.
    pub attrs: Vec<(Name, Attr)>,
    /// The type of its result.
    pub result: Type,
    /// Where it came from, which is no part of its identity.
    pub location: Location,
}

/// One element of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The buffer.
    pub buffer: BufferId,
    /// One for each of its dimensions.
    pub subscripts: Vec<Subscript>,
}

/// A position along one dimension.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subscript {
    /// One that loop indices and symbols decide.
    Affine(Index),
    /// One that depends on data, and so may be anywhere.
    Computed(TermId),
}

/// What a statement does with its terms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Writes a term to memory.
    Store(Access, TermId),
    /// Runs an op that the tree cannot express, such as a call, a print or an `scf.while`.
    Opaque {
        /// The op, in the IR that the program was lifted from.
        op: Op,
        /// The term for each value from inside the program that the op or its regions use.
        inputs: Vec<(Value, TermId)>,
        /// Where each of its results goes, if it is used.
        outputs: Vec<Option<Access>>,
        /// The buffers of which it may read any element.
        reads: Vec<BufferId>,
        /// The buffers of which it may write any element.
        writes: Vec<BufferId>,
        /// Whether it has effects besides, so that it keeps its order with everything.
        is_barrier: bool,
        /// Whether it is a [formula](crate::is_formula), which vectors and a GPU's threads can run.
        is_formula: bool,
        /// Whether it has a loop whose bounds may change while the program runs.
        is_ragged: bool,
    },
}

impl Statement {
    /// The term with this number.
    pub fn term(&self, id: TermId) -> &Term {
        &self.terms[id.0 as usize]
    }

    /// Appends a term.
    pub fn push(&mut self, term: Term) -> TermId {
        self.terms.push(term);
        TermId(self.terms.len() as u32 - 1)
    }

    /// The elements that its terms read.
    pub fn loads(&self) -> impl Iterator<Item = &Access> {
        self.terms.iter().filter_map(|term| if let Term::Load(access, _) = term { Some(access) } else { None })
    }

    /// The element that it writes, unless it is opaque.
    pub fn target(&self) -> Option<&Access> {
        if let Action::Store(access, _) = &self.action { Some(access) } else { None }
    }

    /// Its target, or the elements that the results of its op go to.
    pub fn outputs(&self) -> impl Iterator<Item = &Access> {
        let outputs = if let Action::Opaque { outputs, .. } = &self.action { &outputs[..] } else { &[] };
        self.target().into_iter().chain(outputs.iter().flatten())
    }

    /// Every element that it names, to change.
    pub fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        let written: Vec<&mut Access> = match &mut self.action {
            Action::Store(access, _) => vec![access],
            Action::Opaque { outputs, .. } => outputs.iter_mut().flatten().collect(),
        };
        let terms = self.terms.iter_mut();
        terms.filter_map(|term| if let Term::Load(access, _) = term { Some(access) } else { None }).chain(written)
    }

    /// Replaces every expression in it.
    pub fn map_indices(&mut self, change: &dyn Fn(&Index) -> Index) {
        for term in &mut self.terms {
            match term {
                Term::Index(index) => *index = change(index),
                Term::Holds(conditions) => conditions.iter_mut().for_each(|each| each.index = change(&each.index)),
                _ => {}
            }
        }
        for subscript in self.accesses_mut().flat_map(|access| &mut access.subscripts) {
            if let Subscript::Affine(index) = subscript {
                *index = change(index);
            }
        }
    }
}

impl Access {
    /// The element of `buffer` at affine subscripts.
    pub fn new(buffer: BufferId, indices: impl IntoIterator<Item = Index>) -> Self {
        Self { buffer, subscripts: indices.into_iter().map(Subscript::Affine).collect() }
    }

    /// Whether the element may change with `var`.
    pub fn uses(&self, var: Var) -> bool {
        self.subscripts.iter().any(|subscript| subscript.as_affine().is_none_or(|index| index.uses(var)))
    }

    /// The subscripts, if all are affine.
    pub fn indices(&self) -> Option<Vec<&Index>> {
        self.subscripts.iter().map(Subscript::as_affine).collect()
    }
}

impl Subscript {
    /// The expression, if it is affine.
    pub fn as_affine(&self) -> Option<&Index> {
        if let Self::Affine(index) = self { Some(index) } else { None }
    }
}

impl Operation {
    fn identity(&self) -> (&str, &[(Name, Attr)], Type) {
        (self.info.name(), &self.attrs, self.result)
    }
}

impl PartialEq for Operation {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Operation {}

impl Hash for Operation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.identity().fmt(f)
    }
}
