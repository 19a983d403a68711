//! The compile service: how a program that does not link MLIR gets code from `tegula-backend`, which does.
//!
//! The back end is a child process, so an abort inside LLVM is an error here and not the end of the caller. It greets
//! with its version, and then answers each [`Request`] with a [`Reply`] until its input is closed.
//!
//! ```no_run
//! use tegula_service::{Backend, Emit, Request, Target};
//!
//! let mut backend = Backend::start()?;
//! let mlir = "func.func @main() { return }".to_owned();
//! let reply = backend.compile(&Request { mlir, target: Target::host(), emit: Emit::Object, entry: Some("main".into()) })?;
//! assert!(reply.code.is_some());
//! # Ok::<(), tegula_service::Error>(())
//! ```

mod client;
mod message;
mod wire;

use std::io::{self, Read, Write};

pub use client::{Backend, Error};
pub use message::{Emit, Location, LogEntry, Reply, Request, Severity, Target};

/// Plays the back end's part: greets, and answers the requests on `input` with `compile` until `input` ends.
pub fn serve(
    mut input: impl Read,
    mut output: impl Write,
    mut compile: impl FnMut(&Request) -> Reply,
) -> io::Result<()> {
    wire::send_greeting(&mut output)?;
    while let Some(request) = wire::receive(&mut input)? {
        wire::send(&mut output, &compile(&request))?;
    }
    Ok(())
}
