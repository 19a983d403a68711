//! Loop nests as plain values.
//!
//! ```text
//! for i in 0..n                       affine.for %i = 0 to %n {
//!   S0: sum[] = 0                       %sum = affine.for %j = 0 to #id(%i) iter_args(%s = %zero) { ... }
//!   for j in 0..i                       affine.store %sum, %y[%i]
//!     S1: sum[] = sum[] + a[i, j]     }
//!   S2: y[i] = sum[]
//! ```
//!
//! Statements share nothing but memory: a value that one passes to another, or that a loop carries, is in a
//! [temporary](Storage::Temporary) buffer. So memory dependences are all that a transform has to respect.

mod display;
mod path;
mod statement;
mod writes;

use std::sync::Arc;

use tegula_ir::{Location, Name, Type, Value};
use tegula_sets::{Index, Var};

pub use self::path::{LoopName, Path};
pub use self::statement::{Access, Action, Operation, Statement, Subscript, Term, TermId};
pub(crate) use self::writes::Writes;

/// The loops and statements of one block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    /// What each [`Var`] stands for, by its number.
    pub variables: Vec<Variable>,
    /// What each [`BufferId`] stands for, by its number.
    pub buffers: Vec<Buffer>,
    /// The buffers that live for the whole block.
    pub locals: Vec<BufferId>,
    /// What runs, in order.
    pub body: Vec<Node>,
}

/// What a [`Var`] stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Variable {
    /// The index of a loop. Copies of a loop may share it, but no loop is inside another with the same one.
    Loop,
    /// An `index` value that is fixed while the program runs.
    Symbol(Value),
    /// The size of a dimension of a memref from outside, which is not negative.
    Size(Value, usize),
}

/// The number of a [`Buffer`] in its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BufferId(pub u32);

/// An array that statements reach by subscripts. Views with affine offsets are folded into the accesses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    /// What schedules call it. It is unique in the program.
    pub name: Name,
    /// The type of an element.
    pub element: Type,
    /// The size of each dimension, in symbols alone.
    pub sizes: Vec<Index>,
    /// Where it lives.
    pub storage: Storage,
    /// The other buffers that may share memory with it, in ways that subscripts do not show.
    pub overlaps: Vec<BufferId>,
}

/// Where a [`Buffer`] lives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// In this memref, whose contents are seen after the program ends.
    Outer(Value),
    /// In dense memory that one [`Loop::locals`], or [`Program::locals`], owns. It starts undefined.
    Local,
    /// A local of rank zero that stands for an SSA value, and becomes one again.
    Temporary,
}

/// A part of a program. Copies of a program share their statements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A loop.
    Loop(Loop),
    /// An affine branch.
    Guard(Guard),
    /// A leaf.
    Statement(Arc<Statement>),
}

/// Runs its body for `lower`, `lower + step` and so on, below `upper`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// What schedules call it. No loop around it or inside it has the same name.
    pub name: Name,
    /// Its index.
    pub var: Var,
    /// The first index.
    pub lower: Index,
    /// Every index is below this.
    pub upper: Index,
    /// The distance between indices, which is positive.
    pub step: i64,
    /// How its iterations run.
    pub mode: Mode,
    /// The buffers of which each iteration has its own.
    pub locals: Vec<BufferId>,
    /// What each iteration runs, in order.
    pub body: Vec<Node>,
    /// Where it came from.
    pub location: Location,
}

/// How a loop's iterations run. Whatever the mode, running them in order gives the program's meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// One after another.
    #[default]
    Serial,
    /// One after another, with this many copies of the body.
    Unrolled(u32),
    /// This many at a time, with their copies of each inner loop merged.
    Jammed(u32),
    /// In any order: a plain `affine.parallel`.
    Independent,
    /// On all the cores of a CPU.
    Cores,
    /// In this many lanes of a vector, with inner loops in step. It may carry reductions that can be reordered.
    Vector(u32),
    /// One in each block of a GPU's grid, along this axis.
    Blocks(u8),
    /// Shared among the threads of a block. It may carry reductions that can be reordered.
    Threads,
    /// It and the loops inside it are a sum of matrix products, for `tile.dot`.
    Contraction,
}

/// That an expression is zero, or that it is not negative.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    /// The expression.
    pub index: Index,
    /// Whether it must be zero.
    pub is_equality: bool,
}

/// Runs one body if all its conditions hold, and the other if not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    /// The conditions.
    pub conditions: Vec<Condition>,
    /// The body for when they hold, and the body for when they do not.
    pub bodies: [Vec<Node>; 2],
    /// Where it came from.
    pub location: Location,
}

impl Program {
    /// A variable for a new loop.
    pub fn new_var(&mut self) -> Var {
        self.variables.push(Variable::Loop);
        Var(self.variables.len() as u32 - 1)
    }

    /// Whether `var` is fixed while the program runs.
    pub fn is_symbol(&self, var: Var) -> bool {
        self.variables[var.0 as usize] != Variable::Loop
    }

    /// The buffer with this number.
    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0 as usize]
    }

    /// The buffer with this number, to change.
    pub fn buffer_mut(&mut self, id: BufferId) -> &mut Buffer {
        &mut self.buffers[id.0 as usize]
    }

    /// Adds a buffer. A local one must then be given an owner.
    pub fn add_buffer(&mut self, buffer: Buffer) -> BufferId {
        self.buffers.push(buffer);
        BufferId(self.buffers.len() as u32 - 1)
    }
}

impl Loop {
    /// The number of iterations, if that is a constant.
    pub fn trips(&self) -> Option<i64> {
        (self.upper.clone() - self.lower.clone()).ceil_div(self.step).as_constant().map(|trips| trips.max(0))
    }

    /// A constant that the number of iterations is never above, if the bounds show one.
    pub fn most_trips(&self) -> Option<i64> {
        let extents = (self.upper.clone() - self.lower.clone()).min_choices();
        extents.into_iter().filter_map(|extent| extent.ceil_div(self.step).as_constant()).min().map(|most| most.max(0))
    }
}

impl Node {
    /// The loop, if it is one.
    pub fn as_loop(&self) -> Option<&Loop> {
        if let Self::Loop(inner) = self { Some(inner) } else { None }
    }

    /// The lists of nodes directly inside it.
    pub fn bodies(&self) -> &[Vec<Node>] {
        match self {
            Self::Loop(inner) => std::slice::from_ref(&inner.body),
            Self::Guard(guard) => &guard.bodies,
            Self::Statement(_) => &[],
        }
    }

    /// The lists of nodes directly inside it, to change.
    pub fn bodies_mut(&mut self) -> &mut [Vec<Node>] {
        match self {
            Self::Loop(inner) => std::slice::from_mut(&mut inner.body),
            Self::Guard(guard) => &mut guard.bodies,
            Self::Statement(_) => &mut [],
        }
    }

    /// Every statement in it, in order.
    pub fn statements(&self) -> Vec<&Statement> {
        match self {
            Self::Statement(statement) => vec![statement],
            _ => self.bodies().iter().flatten().flat_map(Self::statements).collect(),
        }
    }

    /// Replaces every expression in it, in bounds, conditions and statements.
    pub fn map_indices(&mut self, change: &dyn Fn(&Index) -> Index) {
        match self {
            Self::Loop(inner) => (inner.lower, inner.upper) = (change(&inner.lower), change(&inner.upper)),
            Self::Guard(guard) => guard.conditions.iter_mut().for_each(|each| each.index = change(&each.index)),
            Self::Statement(statement) => Arc::make_mut(statement).map_indices(change),
        }
        self.bodies_mut().iter_mut().flatten().for_each(|node| node.map_indices(change));
    }
}

impl From<Loop> for Node {
    fn from(inner: Loop) -> Self {
        Self::Loop(inner)
    }
}

impl From<Statement> for Node {
    fn from(statement: Statement) -> Self {
        Self::Statement(Arc::new(statement))
    }
}
