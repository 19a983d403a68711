//! PTX as it is written: declarations and instructions, with names not yet resolved and opcodes not yet understood.

mod declaration;
mod lexer;
mod operand;
mod parser;

use rustc_hash::FxHashMap;

pub(crate) use parser::parse;

use crate::source::Origin;
use crate::types::{Space, Target, Type};

pub(crate) struct Tree<'a> {
    pub target: Target,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
    pub files: FxHashMap<u32, String>,
}

/// A declaration in any space, registers included.
pub(crate) struct Variable<'a> {
    pub at: u32,
    pub name: &'a str,
    pub space: Space,
    pub ty: Type,
    /// 1, or the N of `.vN`.
    pub vector: u32,
    pub alignment: u64,
    /// In all; 0 for `[]` without an initialiser.
    pub bytes: u64,
    /// The N of `%r<N>`.
    pub range: Option<u32>,
    pub is_external: bool,
    pub is_pointer: bool,
    /// Values by the index of their element.
    pub initial: Vec<(u64, Initial<'a>)>,
}

pub(crate) struct Initial<'a> {
    pub value: Operand<'a>,
    /// For `0xFF00(name)`, the bits to shift the value right by.
    pub shift: u32,
}

pub(crate) struct Function<'a> {
    pub at: u32,
    pub name: &'a str,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    pub required_threads: Option<[u32; 3]>,
    pub most_threads: Option<[u32; 3]>,
    /// From its `{` to its `}`; empty for a declaration.
    pub body: Vec<Item<'a>>,
}

pub(crate) enum Item<'a> {
    Open,
    Close(Origin),
    Variable(Variable<'a>),
    Label(u32, &'a str),
    /// `name: .branchtargets a, b;`, or with no targets a prototype or list for indirect calls.
    Targets(u32, &'a str, Vec<&'a str>),
    Instruction(Instruction<'a>),
}

pub(crate) struct Instruction<'a> {
    pub origin: Origin,
    pub guard: Option<Operand<'a>>,
    pub name: &'a str,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Operand<'a> {
    pub at: u32,
    pub form: Form<'a>,
}

#[derive(Clone, Debug)]
pub(crate) enum Form<'a> {
    /// `%r1`, `%tid.x`, `!%p` or `table + 4`.
    Name {
        name: &'a str,
        component: Option<&'a str>,
        negated: bool,
        offset: i64,
    },
    Integer(i64),
    /// `0f3F800000`, as bits.
    Single(u32),
    /// `0d...` or a decimal fraction, as bits.
    Double(u64),
    /// `_`
    Sink,
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `(a, b)` in a call.
    List(Vec<Operand<'a>>),
    /// `d|p`
    Pair(Box<[Operand<'a>; 2]>),
    /// `[base + offset]` or `[base, {x, y}]`
    Address {
        base: Option<&'a str>,
        offset: i64,
        coordinates: Vec<Operand<'a>>,
    },
}
