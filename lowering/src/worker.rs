//! The process around [`compile`].

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::{env, thread};

use crate::compile;

/// MLIR and LLVM recurse on nested regions and long chains of values. Only the pages that are used cost memory.
const STACK_BYTES: usize = 512 << 20;

/// Runs `tegula-backend`: answers the requests on standard input until it is closed.
pub fn main() -> ExitCode {
    if env::args_os().nth(1).is_some_and(|argument| argument == "--version") {
        println!("tegula-backend {}", env!("CARGO_PKG_VERSION"));
        return ExitCode::SUCCESS;
    }
    if env::args_os().len() > 1 || io::stdin().is_terminal() {
        eprintln!("tegula-backend is started by `tegula`, and talks to it over pipes; try `tegula --help`");
        return ExitCode::from(2);
    }
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tegula-backend: {error}");
            ExitCode::FAILURE
        }
    }
}

fn serve() -> io::Result<()> {
    let replies = take_standard_output()?;
    let server = thread::Builder::new().stack_size(STACK_BYTES);
    let server = server.spawn(|| tegula_service::serve(io::stdin().lock(), replies, compile))?;
    server.join().unwrap_or_else(|_| Err(io::Error::other("the compiling thread panicked")))
}

/// Keeps the pipe for replies, and sends whatever LLVM prints on standard output to standard error.
fn take_standard_output() -> io::Result<File> {
    let replies = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors are open, and stay open.
    if unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(replies.into())
}
