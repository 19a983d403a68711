//! Tegula: a multi-dialect compiler toolkit that takes MLIR-style text to fast CPU code and to PTX.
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

mod console;
pub mod lit;
pub mod opt;

pub use tegula_dialects as dialects;
pub use tegula_ir as ir;
pub use tegula_passes as passes;
pub use tegula_runtime as runtime;
pub use tegula_service as service;

/// A registry of all of Tegula's dialects, passes and pipelines.
pub fn standard() -> ir::Registry {
    let mut registry = ir::Registry::new();
    dialects::register(&mut registry);
    passes::register(&mut registry);
    registry
}
