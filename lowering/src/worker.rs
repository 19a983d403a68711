//! The process around a [`Toolchain`].

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;
use std::{env, thread};

use tegula_service::Reproducer;

use crate::toolchain::Toolchain;

/// MLIR and LLVM recurse on nested regions and long chains of values. Only the pages that are used cost memory.
const STACK_BYTES: usize = 512 << 20;

const USAGE: &str = "\
tegula-backend is started by `tegula`, and talks to it over pipes; try `tegula --help`

Usage: tegula-backend --replay FILE    Compile a reproducer, and write its code to standard output
       tegula-backend --version";

/// Runs `tegula-backend`: answers the requests on standard input until it is told to stop, or replays one from a file.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let outcome = match &arguments[..] {
        [] if !io::stdin().is_terminal() => on_large_stack(serve),
        [flag, file] if flag == "--replay" => on_large_stack(|| replay(file.as_ref())),
        [flag] if flag == "--version" => say(concat!("tegula-backend ", env!("CARGO_PKG_VERSION"))),
        [flag] if flag == "--help" || flag == "-h" => say(USAGE),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn say(text: &str) -> io::Result<ExitCode> {
    writeln!(io::stdout(), "{text}").map(|()| ExitCode::SUCCESS)
}

fn serve() -> io::Result<ExitCode> {
    let (replies, mut toolchain) = (take_standard_output()?, Toolchain::new());
    tegula_service::serve(io::stdin().lock(), replies, |request| toolchain.compile(request))?;
    // SAFETY: `_exit` has no conditions. It spares the pool, which is waiting, the destructors of MLIR and LLVM.
    unsafe { libc::_exit(0) }
}

/// Compiles in this process and with no limits, so that a debugger sees the fault.
fn replay(file: &Path) -> io::Result<ExitCode> {
    let reproducer = Reproducer::read(file)?;
    let mut output = take_standard_output()?;
    let reply = Toolchain::new().compile(&reproducer.request);
    for mut entry in reply.log {
        if let Some(place) = entry.location.as_mut().filter(|place| place.file == "-") {
            (place.file, place.line) = (file.display().to_string(), place.line.saturating_add(reproducer.header_lines));
        }
        eprintln!("{entry}");
    }
    match reply.code {
        Some(code) if output.is_terminal() && code.contains(&0) => {
            eprintln!("it compiles to an object of {} bytes; to keep that, redirect standard output", code.len());
        }
        Some(code) => output.write_all(&code)?,
        None => return Ok(ExitCode::FAILURE),
    }
    Ok(ExitCode::SUCCESS)
}

fn on_large_stack(work: impl FnOnce() -> io::Result<ExitCode> + Send) -> io::Result<ExitCode> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|_| Err(io::Error::other("the compiling thread panicked")))
    })
}

/// Keeps standard output for replies, and sends whatever LLVM prints there to standard error.
fn take_standard_output() -> io::Result<File> {
    let replies = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors are open, and stay open.
    if unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(replies.into())
}
