//! The state that outlives a call: memory, output, and whatever dialects keep.

use std::any::Any;
use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;

use super::conflicts::Conflicts;
use super::env::Frame;
use super::{Choices, Data, Datum, Env, Eval, Memory};
use crate::limits::CALL_DEPTH;
use crate::{Ir, Result, Type, bail, ensure};

/// Each op's struct, read the first time that it runs.
pub(super) type Plan = Rc<[OnceCell<Option<Box<dyn Eval>>>]>;

/// Stands in for an unregistered op or a function with no body. It gets the name, the operands and the result types.
pub type Outside = fn(&mut Machine, &str, &[(Type, Datum)], &[Type]) -> Result<Data>;

/// A run of a module.
pub struct Machine<'ir> {
    /// The module in which symbols are looked up.
    pub module: &'ir Ir,
    /// The buffers.
    pub memory: Memory,
    /// What the program has printed.
    pub output: String,
    /// How many more steps may be taken before it is an error. An op takes one, and more if it makes a large tile.
    pub fuel: u64,
    /// A flag that another thread may raise, which ends the run with an error at its next step.
    pub stop: Option<&'ir AtomicBool>,
    /// How the run settles what is unspecified.
    pub choices: Choices,
    /// What runs in place of code that is not there. Without it, such code is refused by name.
    pub outside: Option<Outside>,
    pub(super) conflicts: Conflicts<'ir>,
    states: Vec<Box<dyn Any>>,
    plans: FxHashMap<*const Ir, Plan>,
    depth: usize,
}

impl<'ir> Machine<'ir> {
    /// A machine with no buffers, and no bound on its steps.
    pub fn new(module: &'ir Ir) -> Self {
        let (memory, output, stop, choices, outside, conflicts, states, plans) = Default::default();
        Self { module, memory, output, fuel: u64::MAX, stop, choices, outside, conflicts, states, plans, depth: 0 }
    }

    /// The state of type `T`, such as the id of the running program. It starts as the default.
    pub fn state<T: Any + Default>(&mut self) -> &mut T {
        let position = self.states.iter().position(|state| state.is::<T>()).unwrap_or_else(|| {
            self.states.push(Box::new(T::default()));
            self.states.len() - 1
        });
        self.states[position].downcast_mut().expect("found by its type")
    }

    /// Runs a function, and gives its results.
    pub fn call(&mut self, function: &'ir Ir, arguments: &[Datum]) -> Result<Data> {
        let name = || function.symbol_name(function.root()).map_or("", |name| name.as_str());
        let Some(body) = function.function_body() else {
            let Some((outside, (inputs, results))) = self.outside.zip(function.function_type()) else {
                bail!("`@{}` has no body to run", name())
            };
            let operands: Vec<_> = inputs.iter().copied().zip(arguments.iter().cloned()).collect();
            return outside(self, &format!("@{}", name()), &operands, results);
        };
        let wanted = function.arguments(function.entry(body)).len();
        ensure!(arguments.len() == wanted, "`@{}` takes {wanted} arguments, but got {}", name(), arguments.len());
        ensure!(self.depth < CALL_DEPTH, "calls nest deeper than the interpreter's call depth limit of {CALL_DEPTH}");
        let fresh = || (0..function.op_capacity()).map(|_| OnceCell::new()).collect();
        let plan = self.plans.entry(function).or_insert_with(fresh).clone();
        let frame = Frame::Call(vec![None; function.value_capacity()], plan);
        self.depth += 1;
        let mut env = Env::new(self, function, function.root(), frame);
        let exit = env.run(body, arguments);
        let released = env.release();
        self.depth -= 1;
        exit.and_then(|exit| released.map(|()| exit.values))
    }
}
