//! Gradients beside finite differences, on the interpreter.

mod forms;
mod graphs;
mod harness;
mod random;
mod scalars;
