//! From syntax to a program that is ready to run: names become rows of registers and indices, and each instruction a
//! closure that handles a whole warp.

mod body;
mod flow;
mod link;
mod reconvergence;
mod scope;
mod special;
mod statement;

use std::ops::Range;

pub(crate) use link::link;
pub(crate) use special::Special;
pub(crate) use statement::{Address, Fit, Statement};

use crate::error::Parsed;
use crate::machine::{Context, Outcome, Register};
use crate::matrix::Role;
use crate::module::Parameter;
use crate::source::Origin;
use crate::types::{Space, Target};

/// What an instruction does to the active lanes of a warp.
pub(crate) type Action = Box<dyn Fn(&mut Context) -> Outcome + Send + Sync>;

/// The usual last line of a decoder.
pub(crate) fn action(run: impl Fn(&mut Context) -> Outcome + Send + Sync + 'static) -> Parsed<Action> {
    Ok(Box::new(run))
}

pub(crate) struct Program {
    pub target: Target,
    pub code: Vec<Instruction>,
    pub functions: Vec<Function>,
    /// Those in the global, constant and shared spaces.
    pub variables: Vec<Variable>,
    /// The functions whose addresses are in initialisers, which any kernel may call.
    pub tabled: Vec<usize>,
    /// Whether any instruction is a bulk copy or builds a tensor map, so that global accesses must be followed.
    pub has_bulk_copies: bool,
}

pub(crate) struct Instruction {
    pub step: Step,
    pub guard: Option<Register>,
    /// Among divergent lanes, those at the lowest rank run first.
    pub rank: u32,
    /// Whether divergent lanes may meet here.
    pub is_join: bool,
    /// Whether it only computes registers from registers.
    pub is_pure: bool,
    pub role: Role,
    /// Rows of registers, without the guard's.
    pub reads: Box<[u32]>,
    pub writes: Box<[u32]>,
    pub origin: Origin,
}

pub(crate) enum Step {
    Act(Action),
    Branch(u32),
    /// `brx.idx`
    Switch(Register, Box<[u32]>),
    Call(Box<Call>),
    Return,
    Exit,
}

pub(crate) struct Call {
    /// Holds a function's address, if the call is indirect.
    pub pointer: Option<Register>,
    pub function: u32,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// Holds an argument or a result of a call.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Register(Register),
    /// A `.param` variable, in its function's frame.
    Frame {
        offset: u32,
        bytes: u32,
    },
}

impl Slot {
    pub fn bytes(self) -> usize {
        match self {
            Self::Register(register) => usize::from(register.bits).div_ceil(8),
            Self::Frame { bytes, .. } => bytes as usize,
        }
    }
}

/// The address of the first function. The others follow at intervals of 16.
pub(crate) const FUNCTIONS: u64 = 3 << 32;

#[derive(Default)]
pub(crate) struct Function {
    pub name: String,
    /// Empty for one that is only declared.
    pub code: Range<u32>,
    /// Functions have rows of their own, and all kernels reuse those that come after.
    pub rows: Range<u32>,
    /// What rows hold from the start.
    pub presets: Vec<(Register, Preset)>,
    /// Its local and `.param` variables, in each thread's local memory.
    pub frame_bytes: u32,
    pub frame_alignment: u32,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
    /// The functions that it names.
    pub callees: Vec<u32>,
    pub entry: Option<Entry>,
}

/// What only a kernel has.
pub(crate) struct Entry {
    pub parameters: Vec<Parameter>,
    pub required_threads: Option<[u32; 3]>,
    pub most_threads: Option<[u32; 3]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Preset {
    Constant(u64),
    Special(Special),
    /// The address of a variable in its own space, plus an offset.
    Variable(u32, i64),
    /// A local address, by its offset in the function's frame.
    Frame(i64),
}

pub(crate) struct Variable {
    pub name: String,
    pub space: Space,
    pub bytes: u64,
    pub alignment: u64,
    /// For shared memory, whether it is the dynamic part.
    pub is_external: bool,
    pub initial: Vec<Datum>,
}

/// One element of an initialiser.
pub(crate) struct Datum {
    pub offset: u64,
    pub bytes: u8,
    /// Applies to the sum of `value` and the variable's address.
    pub shift: u8,
    pub value: u64,
    pub variable: Option<u32>,
}

impl Program {
    /// A kernel, and the functions that it may call.
    pub fn reachable(&self, kernel: usize) -> Vec<&Function> {
        let mut seen = vec![false; self.functions.len()];
        let (mut found, mut pending) = (Vec::new(), [&self.tabled[..], &[kernel]].concat());
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut seen[index], true) {
                found.push(&self.functions[index]);
                pending.extend(self.functions[index].callees.iter().map(|&callee| callee as usize));
            }
        }
        found
    }
}
