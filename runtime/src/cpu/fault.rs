//! Turning a kernel's crash into a message.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

/// The signals that an instruction raises.
pub(super) const FAULTS: [(c_int, &str); 5] = [
    (libc::SIGSEGV, "an invalid memory access or a stack overflow"),
    (libc::SIGBUS, "an invalid memory access"),
    (libc::SIGFPE, "an integer division by zero, or one that overflows"),
    (libc::SIGILL, "an illegal instruction"),
    (libc::SIGTRAP, "a trap"),
];

/// What the allocator raises later, if it notices a write out of bounds.
const ABORT: (c_int, &str) = (libc::SIGABRT, "a damaged heap");

pub(super) fn describe(signal: c_int) -> &'static str {
    FAULTS.into_iter().chain([ABORT]).find(|&(fault, _)| fault == signal).map_or("a signal", |(_, cause)| cause)
}

/// From now on, a fault ends the process with a message that points to `--device interp`, and the exit status 1.
///
/// This is for a command-line tool to call just before it launches; a library must leave signals to its host. It stays
/// in force after the launch, since a write out of bounds may only show when memory is freed.
pub fn exit_on_fault() {
    for (signal, _) in FAULTS.into_iter().chain([ABORT]) {
        // SAFETY: all zeros is a valid `sigaction`, and the handler makes only async-signal-safe calls.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = report as *const () as usize;
            // Each thread of a Rust program has a second stack, on which even a stack overflow can be reported.
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

extern "C" fn report(signal: c_int) {
    static REPORTING: AtomicBool = AtomicBool::new(false);
    let help = "\nhelp: run it with `--device interp`, which checks every step and shows the source line at fault\n";
    // SAFETY: `pause`, `write` and `_exit` are async-signal-safe, and each text is valid for its length.
    unsafe {
        // Every thread of a grid tends to fault at once. One speaks, and ends them all.
        while REPORTING.swap(true, Ordering::Relaxed) {
            libc::pause();
        }
        for text in ["error: the kernel faulted with ", describe(signal), help] {
            libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
        }
        libc::_exit(1);
    }
}
