//! How running code reaches its launch: to print, to fail, and to learn how many threads it may use.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ffi::{CStr, c_char, c_void};
use std::fmt::Display;
use std::io::Write;
use std::num::NonZeroUsize;
use std::ptr;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::signals::{self, JumpBuffer};
use crate::{Error, Result, error};

/// What the threads of one launch share.
pub(super) struct Session<'a> {
    output: Mutex<&'a mut (dyn Write + Send)>,
    failure: OnceLock<Error>,
    /// The most that the launch may use.
    pub(super) threads: Option<NonZeroUsize>,
    /// Whether its threads are to leave their code when it fails.
    is_watched: bool,
}

thread_local! {
    /// The session whose code this thread is running.
    static SESSION: Cell<*const c_void> = const { Cell::new(ptr::null()) };
    /// The line so far. A vector is printed in many pieces, which other threads' must not come between.
    static LINE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static JUMP_BUFFER: JumpBuffer = const { JumpBuffer(UnsafeCell::new([0; 512])) };
}

impl<'a> Session<'a> {
    pub(super) fn new(output: &'a mut (dyn Write + Send), threads: Option<NonZeroUsize>, is_watched: bool) -> Self {
        Self { output: Mutex::new(output), failure: OnceLock::new(), threads, is_watched }
    }

    /// Lets the compiled code that `run` calls on this thread find the session.
    pub(super) fn enter(&self, run: impl FnOnce()) {
        let outer = SESSION.replace((&raw const *self).cast());
        run();
        LINE.with_borrow_mut(|line| self.write(line));
        SESSION.set(outer);
    }

    /// Does `work`, which may launch another kernel, in the middle of a program of this thread's.
    pub(super) fn aside<T>(work: impl FnOnce() -> T) -> T {
        let buffer = JUMP_BUFFER.with(|buffer| buffer.0.get());
        // SAFETY: the buffer is this thread's, whose compiled code is not running.
        let (line, saved) = (LINE.take(), unsafe { buffer.read() });
        let result = work();
        // SAFETY: likewise.
        unsafe { buffer.write(saved) };
        LINE.set(line);
        result
    }

    /// Does `work` on one of the pool's threads.
    pub(super) fn as_worker<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.is_watched { signals::watched(&|| !self.has_failed(), work) } else { work() }
    }

    /// Runs `code`, of which [`signals::interruptibly`] says what it must be. Its fault ends the launch.
    pub(super) unsafe fn run_code(&self, code: &mut dyn FnMut()) {
        // SAFETY: the caller vouches for the code.
        if let Some(cause) = unsafe { signals::interruptibly(code) } {
            self.fail(error!("the kernel faulted with {cause}"));
        }
    }

    /// Ends the launch with `cause`, unless something else already has.
    pub(super) fn fail(&self, cause: Error) {
        self.failure.get_or_init(|| cause);
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    pub(super) fn finish(self) -> Result<()> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    fn write(&self, line: &mut Vec<u8>) {
        if !line.is_empty() {
            let written = self.output.lock().unwrap_or_else(PoisonError::into_inner).write_all(line);
            written.unwrap_or_else(|cause| self.fail(error!("cannot write what the kernel prints: {cause}")));
            line.clear();
        }
    }
}

/// The session of the compiled code that is calling, which must not be kept beyond that call.
pub(super) unsafe fn session<'a>() -> Option<&'a Session<'a>> {
    // SAFETY: the pointer is set only while `Session::enter` borrows the session.
    unsafe { signals::shielded(|| SESSION.get()).cast::<Session>().as_ref() }
}

/// Does something for compiled code, which must have called the caller directly.
fn with_session(act: impl FnOnce(&Session) + Copy) {
    // SAFETY: what is `Copy` needs no dropping, and the callers own nothing else.
    unsafe { signals::shielded(|| act(session().expect("compiled code runs within a session"))) }
}

fn print_with(write: impl FnOnce(&mut Vec<u8>) + Copy) {
    with_session(|session| {
        LINE.with_borrow_mut(|line| {
            write(line);
            if line.ends_with(b"\n") {
                session.write(line);
            }
        });
    });
}

fn print(text: &[u8]) {
    print_with(|line| line.extend(text));
}

fn print_integer(value: impl Display + Copy) {
    print_with(|line| line.extend(value.to_string().as_bytes()));
}

pub(super) extern "C" fn print_signed(value: i64) {
    print_integer(value);
}

pub(super) extern "C" fn print_unsigned(value: u64) {
    print_integer(value);
}

/// Prints as upstream's runner does, with C's `%g`.
pub(super) extern "C" fn print_double(value: f64) {
    print_with(|line| {
        let mut text = [0u8; 32];
        // SAFETY: the format takes one double, and `snprintf` keeps within the length given.
        let length = unsafe { libc::snprintf(text.as_mut_ptr().cast(), text.len(), c"%g".as_ptr(), value) };
        line.extend(&text[..length as usize]);
    });
}

pub(super) extern "C" fn print_float(value: f32) {
    print_double(value.into());
}

pub(super) extern "C" fn print_f16(bits: u16) {
    print_double(half::f16::from_bits(bits).into());
}

pub(super) extern "C" fn print_bf16(bits: u16) {
    print_double(half::bf16::from_bits(bits).into());
}

pub(super) unsafe extern "C" fn print_string(text: *const c_char) {
    // SAFETY: compiled code passes a C string.
    print(unsafe { CStr::from_ptr(text) }.to_bytes());
}

pub(super) extern "C" fn print_open() {
    print(b"( ");
}

pub(super) extern "C" fn print_close() {
    print(b" )");
}

pub(super) extern "C" fn print_comma() {
    print(b", ");
}

pub(super) extern "C" fn print_newline() {
    print(b"\n");
}

/// Records a failed assertion. The compiled code then jumps back to its entry point, through [`jump_buffer`].
pub(super) unsafe extern "C" fn fail(message: *const c_char) {
    // SAFETY: compiled code passes a C string.
    let message = unsafe { CStr::from_ptr(message) };
    with_session(|session| session.fail(error!("{}", message.to_string_lossy().trim_end())));
}

pub(super) extern "C" fn jump_buffer() -> *mut c_void {
    // SAFETY: compiled code calls this directly.
    unsafe { signals::shielded(|| JUMP_BUFFER.with(|buffer| buffer.0.get().cast())) }
}
