//! Gradients beside finite differences, on the interpreter.

mod forms;
mod graphs;
mod harness;
mod pass;
mod random;
mod scalars;
