//! How running code reaches its launch: to print, to fail, and to learn how many threads it may use.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ffi::{CStr, c_char, c_void};
use std::io::Write;
use std::num::NonZeroUsize;
use std::ptr;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::{Error, Result, error};

/// What the threads of one launch share.
pub(super) struct Session<'a> {
    output: Mutex<&'a mut (dyn Write + Send)>,
    failure: OnceLock<Error>,
    threads: Option<NonZeroUsize>,
}

/// Room for the C library's `jmp_buf`, which takes 200 bytes on x86-64 and 312 on AArch64.
#[repr(align(16))]
struct JumpBuffer(UnsafeCell<[u8; 512]>);

thread_local! {
    /// The session whose code this thread is running.
    static SESSION: Cell<*const c_void> = const { Cell::new(ptr::null()) };
    /// The line so far. A vector is printed in many pieces, which other threads' must not come between.
    static LINE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static JUMP_BUFFER: JumpBuffer = const { JumpBuffer(UnsafeCell::new([0; 512])) };
}

impl<'a> Session<'a> {
    pub(super) fn new(output: &'a mut (dyn Write + Send), threads: Option<NonZeroUsize>) -> Self {
        Self { output: Mutex::new(output), failure: OnceLock::new(), threads }
    }

    /// Lets the compiled code that `run` calls on this thread find the session.
    pub(super) fn enter(&self, run: impl FnOnce()) {
        let outer = SESSION.replace((&raw const *self).cast());
        run();
        LINE.with_borrow_mut(|line| self.write(line));
        SESSION.set(outer);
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

fn with_session(act: impl FnOnce(&Session)) {
    // SAFETY: the pointer is set only while `Session::enter` borrows the session.
    act(unsafe { SESSION.get().cast::<Session>().as_ref() }.expect("compiled code runs within a session"));
}

/// The most threads that the launch may use. A worker that is running part of a loop may use only itself.
pub(super) fn threads() -> Option<NonZeroUsize> {
    // SAFETY: as in `with_session`.
    unsafe { SESSION.get().cast::<Session>().as_ref() }.map_or(Some(NonZeroUsize::MIN), |session| session.threads)
}

fn print(text: &[u8]) {
    LINE.with_borrow_mut(|line| {
        line.extend(text);
        if text.ends_with(b"\n") {
            with_session(|session| session.write(line));
        }
    });
}

pub(super) extern "C" fn print_signed(value: i64) {
    print(value.to_string().as_bytes());
}

pub(super) extern "C" fn print_unsigned(value: u64) {
    print(value.to_string().as_bytes());
}

/// Prints as upstream's runner does, with C's `%g`.
pub(super) extern "C" fn print_double(value: f64) {
    let mut text = [0u8; 32];
    // SAFETY: the format takes one double, and `snprintf` keeps within the length given.
    let length = unsafe { libc::snprintf(text.as_mut_ptr().cast(), text.len(), c"%g".as_ptr(), value) };
    print(&text[..length as usize]);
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
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    with_session(|session| session.fail(error!("{}", message.trim_end())));
}

pub(super) extern "C" fn jump_buffer() -> *mut c_void {
    JUMP_BUFFER.with(|buffer| buffer.0.get().cast())
}
