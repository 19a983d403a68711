//! Tegula: a multi-dialect compiler toolkit that takes MLIR-style text to fast CPU code and to PTX.
//!
//! To compile a kernel and run it:
//!
//! ```no_run
//! use tegula::runtime::cpu::Launch;
//! use tegula::{Compiler, Entry, Target};
//!
//! let registry = tegula::standard();
//! let mut module = registry.parse(&std::fs::read_to_string("add.mlir")?, "add.mlir")?;
//! let entry = Entry::select(&registry, &mut module, None)?;
//! let kernel = Compiler::new(&registry, Target::Cpu).load(module, &entry)?;
//! let mut arguments = entry.parse_arguments(&["x.npy", "y.npy", "sum.npy", "4096"])?;
//! kernel.launch(&mut arguments, &Launch::new([4, 1, 1]), &mut std::io::stdout())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! For a GPU or the simulator, [`Compiler::load_on`] gives a kernel for a stream of [`runtime::gpu`].
//!
//! A project with a dialect or a pass of its own gets a driver like `tegula-opt` in a few lines, and a test runner
//! from [`lit`]:
//!
//! ```no_run
//! use tegula::ir::{Ir, Result, pass};
//!
//! /// Counts the ops of each function.
//! #[pass("count-ops")]
//! fn count_ops(ir: &mut Ir) -> Result {
//!     eprintln!("{}", ir.all_ops().len());
//!     Ok(())
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     let mut registry = tegula::standard();
//!     registry.pass(&COUNT_OPS);
//!     tegula::opt::main(registry)
//! }
//! ```

mod accesses;
mod caches;
pub mod check;
pub mod cli;
mod compiler;
mod completions;
mod console;
#[doc(hidden)]
pub mod embedding;
mod entry;
mod explore;
mod gpu;
mod interpret;
mod launcher;
mod library;
pub mod lit;
pub mod opt;
mod processor;
pub mod reduce;
mod routine;
mod target;
mod template;
mod tune;

pub use tegula_dialects as dialects;
pub use tegula_ir as ir;
pub use tegula_passes as passes;
pub use tegula_passes::loops;
pub use tegula_runtime as runtime;
pub use tegula_service as service;

pub use self::compiler::{Compiler, Plan, Stage};
pub use self::entry::Entry;
pub use self::gpu::GpuOptions;
pub use self::interpret::interpret;
pub use self::library::Library;
pub use self::target::Target;

/// A registry of all of Tegula's dialects, passes and pipelines.
pub fn standard() -> ir::Registry {
    let mut registry = ir::Registry::new();
    dialects::register(&mut registry);
    passes::register(&mut registry);
    registry.pass(&opt::graph::VIEW_OP_GRAPH).pass(&opt::dependences::PRINT_DEPENDENCES);
    registry
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/dependences.md")]
struct Dependences;
