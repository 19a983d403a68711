//! The compile service: how a program that does not link MLIR gets code from `tegula-backend`, which does.
//!
//! A [`Pool`] keeps back ends as child processes, its *workers*, so an abort or a hang inside LLVM is an error here and
//! not the end of the caller. Each [`Request`] gets a [`Ticket`] at once, and a [`Reply`] when a worker has compiled
//! it.
//!
//! ```no_run
//! use tegula_service::{Emit, Pool, Request, Target};
//!
//! let submit = |name: &str| {
//!     let mlir = format!("func.func @{name}() {{ return }}");
//!     Pool::shared().submit(Request::new(mlir, Target::host(), Emit::Object).with_entry(name))
//! };
//! for ticket in ["first", "second"].map(submit) {
//!     assert!(ticket.wait()?.code.is_some());
//! }
//! # Ok::<(), tegula_service::Error>(())
//! ```

mod error;
mod message;
mod options;
mod pool;
mod reproducer;
mod serve;
mod system;
mod wire;

pub use error::{Cause, Error, Fault};
pub use message::{Emit, Location, LogEntry, Reply, Request, Severity, Target};
pub use options::Options;
pub use pool::{Pool, Statistics, Ticket};
// For Tegula's own crates, and no promise to others.
#[doc(hidden)]
pub use {options::user_folder, reproducer::Reproducer, serve::serve};
