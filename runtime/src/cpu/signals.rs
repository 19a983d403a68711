//! Getting control back from compiled code, which never looks whether it should stop.
//!
//! That code holds no lock and owns nothing, and nor do the C functions that it may call. So a signal's handler that
//! finds a thread there may do whatever a function called at that point could, such as run an interpreter's own
//! handlers, and may then jump out. The runtime's functions that do lock or allocate are [`shielded`].
//!
//! ```text
//! watched(attend) ─► interruptibly ─► compiled code ─► tick ─► attend() ─► true: return, and go on
//!                          ▲                │                     └──────► false ─┐
//!                          └────────────────┴─ fault ─────────────────────────────┘
//! ```
//!
//! A *tick* comes from a timer of the thread's own processor time, which fires once and is set again only while there
//! is something to watch. A stream of tiny launches thus makes one system call for each tick. And since a thread that
//! sleeps uses no time, the last tick, which may come after the launch, does not break into the host's system calls.

use std::arch::asm;
use std::cell::{Cell, UnsafeCell};
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed, Ordering::SeqCst, compiler_fence};
use std::time::Duration;
use std::{mem, ptr};

use super::fault::{self, FAULTS};

const TICK: Duration = Duration::from_millis(20);

/// Says whether a thread's code is to go on.
type Attend<'a> = &'a dyn Fn() -> bool;

/// Room for the C library's `jmp_buf`, which takes 200 bytes on x86-64 and 312 on AArch64.
#[repr(align(16))]
pub(super) struct JumpBuffer(pub(super) UnsafeCell<[u8; 512]>);

unsafe extern "C" {
    fn _setjmp(buffer: *mut c_void) -> c_int;
    fn _longjmp(buffer: *mut c_void, value: c_int) -> !;
}

struct Handlers {
    /// Finds each [`Thread`]. In a shared library a `thread_local!` may allocate, which a handler must not.
    key: libc::pthread_key_t,
    /// The signal of ticks, unless none was free.
    tick: Option<c_int>,
    /// What was there before for each of [`FAULTS`].
    previous: [libc::sigaction; FAULTS.len()],
}

static HANDLERS: OnceLock<Handlers> = OnceLock::new();

/// Lets each later [`launch_foreign`](super::Kernel::launch_foreign) be interrupted, and survive its kernel's faults.
///
/// This takes `SIGURG`, or if that has a handler the highest real-time signal that has none. It also handles `SIGSEGV`
/// and its like, but passes each one that is not a kernel's to the handler that was there before. Calling it again does
/// nothing.
pub fn handle_signals() {
    // SAFETY: each call gets room for its result, and the handlers have the types that their flags say.
    HANDLERS.get_or_init(|| unsafe {
        let mut key = 0;
        assert!(libc::pthread_key_create(&mut key, Some(end_thread)) == 0, "the process has no thread-local key left");
        libc::pthread_atfork(None, None, Some(forget_timer));
        let is_free = |&signal: &c_int| exchange(signal, None).sa_sigaction == libc::SIG_DFL;
        // A tick that outlives its handler, in a process that resets its signals or calls `exec`, is ignored if it is this.
        let tick = [libc::SIGURG].into_iter().chain((libc::SIGRTMIN()..=libc::SIGRTMAX()).rev()).find(is_free);
        // The handler of a tick may not return, and may launch another kernel.
        tick.inspect(|&signal| _ = exchange(signal, Some((on_tick, libc::SA_RESTART | libc::SA_NODEFER))));
        Handlers { key, tick, previous: FAULTS.map(|(signal, _)| exchange(signal, Some((on_fault, libc::SA_ONSTACK)))) }
    });
}

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// Gives the action for `signal`, and replaces it if there is a handler with its flags.
unsafe fn exchange(signal: c_int, replacement: Option<(Handler, c_int)>) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and the caller vouches for the handler.
    unsafe {
        let mut old = mem::zeroed();
        let new = replacement.map(|(handler, flags)| {
            let mut action: libc::sigaction = mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (handler as usize, flags | libc::SA_SIGINFO);
            action
        });
        libc::sigaction(signal, new.as_ref().map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

/// What a thread shares with its own handlers. They touch the cells only while it has a landing.
#[derive(Default)]
struct Thread {
    /// Where to jump to. It is there just while the thread is in code that may be left.
    landing: AtomicPtr<Landing>,
    /// Whether a tick is to come.
    is_armed: AtomicBool,
    timer: Cell<Option<libc::timer_t>>,
    /// It is there just while [`watched`] borrows it, and it is not running.
    attend: Cell<Option<Attend<'static>>>,
}

struct Landing {
    buffer: JumpBuffer,
    /// The signal that led here, if it was a fault.
    fault: Cell<Option<c_int>>,
}

impl Thread {
    fn current() -> Option<&'static Self> {
        // SAFETY: the key holds null or this thread's box, which lasts as long as the thread and cannot leave it.
        unsafe { libc::pthread_getspecific(HANDLERS.get()?.key).cast::<Self>().as_ref() }
    }

    fn start() -> Option<&'static Self> {
        // SAFETY: the key is valid, and its destructor frees the box.
        unsafe { libc::pthread_setspecific(HANDLERS.get()?.key, Box::into_raw(Box::<Self>::default()).cast()) };
        Self::current()
    }

    fn watched() -> Option<&'static Self> {
        Self::current().filter(|thread| thread.attend.get().is_some())
    }

    /// Asks for a tick. If the system has no timer to give, none comes, and the thread counts as armed for good.
    #[cold]
    fn arm(&self) {
        self.is_armed.store(true, Relaxed);
        self.timer.set(self.timer.get().or_else(create_timer));
        // SAFETY: all zeros is a valid setting, and the timer is this thread's.
        self.timer.get().inspect(|&timer| unsafe {
            let mut setting: libc::itimerspec = mem::zeroed();
            setting.it_value.tv_nsec = TICK.subsec_nanos().into();
            libc::timer_settime(timer, 0, &setting, ptr::null_mut());
        });
    }

    /// Answers a tick, if one has come, and says whether to go on. The thread must have no landing.
    fn catch_up(&self) -> bool {
        if self.is_armed.load(Relaxed) {
            return true;
        }
        let attend = self.attend.take();
        let goes_on = attend.is_none_or(|attend| attend());
        self.attend.set(attend);
        self.arm();
        goes_on
    }

    /// Sets the landing, and gives the last. Nothing is moved across this, as a handler would see.
    fn land_at(&self, landing: *mut Landing) -> *mut Landing {
        compiler_fence(SeqCst);
        let last = self.landing.load(Relaxed);
        self.landing.store(landing, Relaxed);
        compiler_fence(SeqCst);
        last
    }

    /// Lets the code of `landing` be interrupted again, or leaves it if a tick has come that says so.
    ///
    /// # Safety
    /// `landing` must be the innermost, and nothing above it on the stack may need to be dropped.
    unsafe fn resume(&self, landing: *mut Landing) {
        // A tick that finds no landing only disarms, so one must be looked for after the landing is back.
        while {
            self.land_at(landing);
            !self.is_armed.load(Relaxed)
        } {
            self.land_at(ptr::null_mut());
            if !self.catch_up() {
                // SAFETY: the caller vouches for the stack.
                unsafe { jump(landing) }
            }
        }
    }
}

fn create_timer() -> Option<libc::timer_t> {
    // SAFETY: all zeros is a valid event, and the call gets room for its result.
    unsafe {
        let (mut event, mut timer) = (mem::zeroed::<libc::sigevent>(), ptr::null_mut());
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, HANDLERS.get()?.tick?);
        // The thread may have been started with every signal blocked.
        unblock(event.sigev_signo);
        event.sigev_notify_thread_id = libc::syscall(libc::SYS_gettid) as c_int;
        (libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) == 0).then_some(timer)
    }
}

fn unblock(signal: c_int) {
    // SAFETY: all zeros is the empty set.
    unsafe {
        let mut signals = mem::zeroed();
        libc::sigaddset(&mut signals, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, ptr::null_mut());
    }
}

unsafe extern "C" fn end_thread(thread: *mut c_void) {
    // SAFETY: the key held this box and now holds null, so no handler finds it.
    unsafe { Box::from_raw(thread.cast::<Thread>()).timer.get().inspect(|&timer| _ = libc::timer_delete(timer)) };
}

/// The child of a `fork` inherits no timer.
extern "C" fn forget_timer() {
    if let Some(thread) = Thread::current() {
        thread.timer.set(None);
        thread.is_armed.store(false, Relaxed);
    }
}

pub(super) fn are_handled() -> bool {
    HANDLERS.get().is_some()
}

/// Does `work`, during which `attend` is called on this thread at each tick, if signals are handled.
pub(super) fn watched<T>(attend: Attend, work: impl FnOnce() -> T) -> T {
    struct Restore(&'static Thread, Option<Attend<'static>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            self.0.attend.set(self.1);
        }
    }

    let Some(thread) = Thread::current().or_else(Thread::start) else { return work() };
    // SAFETY: the reference is taken back before its borrow ends.
    let attend = unsafe { mem::transmute::<Attend, Attend<'static>>(attend) };
    let _restore = Restore(thread, thread.attend.replace(Some(attend)));
    work()
}

/// Answers a tick that has come while a [`watched`] thread was waiting for others.
pub(super) fn catch_up() {
    Thread::watched().map(Thread::catch_up);
}

/// Runs `code`. On a [`watched`] thread it is cut short if `attend` says so or if it faults, which this then describes.
///
/// # Safety
/// Except where it is [`shielded`], `code` must take no lock, allocate nothing, and own nothing that needs dropping.
pub(super) unsafe fn interruptibly(code: &mut dyn FnMut()) -> Option<&'static str> {
    let Some(thread) = Thread::watched() else {
        code();
        return None;
    };
    let landing = Landing { buffer: JumpBuffer(UnsafeCell::new([0; 512])), fault: Cell::new(None) };
    // A tick since the last launch was for nobody.
    if !thread.is_armed.load(Relaxed) {
        thread.arm();
    }
    // SAFETY: the landing is set only once its buffer is filled, and the caller vouches for what a jump skips.
    unsafe {
        call_with_jump(&landing.buffer, &mut || {
            thread.resume((&raw const landing).cast_mut());
            code();
            thread.land_at(ptr::null_mut());
        });
    }
    landing.fault.get().map(fault::describe)
}

/// Does `work` for compiled code, with no interruption. A tick that comes meanwhile is answered afterwards.
///
/// # Safety
/// The callers up to the compiled code must own nothing that needs dropping.
pub(super) unsafe fn shielded<T: Copy>(work: impl FnOnce() -> T) -> T {
    let Some(thread) = Thread::current() else { return work() };
    let landing = thread.land_at(ptr::null_mut());
    let result = work();
    if !landing.is_null() {
        // SAFETY: the caller vouches for the stack.
        unsafe { thread.resume(landing) };
    }
    result
}

/// Leaves the code that is running [`interruptibly`], if any is.
///
/// # Safety
/// As for [`shielded`].
pub(super) unsafe fn leave() {
    // SAFETY: the caller vouches for the stack.
    take_landing().inspect(|&(_, landing)| unsafe { jump(landing) });
}

fn take_landing() -> Option<(&'static Thread, *mut Landing)> {
    Thread::current().map(|thread| (thread, thread.land_at(ptr::null_mut()))).filter(|(_, landing)| !landing.is_null())
}

extern "C" fn on_tick(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
    Thread::current().inspect(|thread| thread.is_armed.store(false, Relaxed));
    if let Some((thread, landing)) = take_landing() {
        // SAFETY: a thread has a landing only in code that may be left, and which does not read `errno`.
        unsafe { thread.resume(landing) };
    }
}

extern "C" fn on_fault(signal: c_int, details: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes the details. A thread has a landing only in code that may be left, and the previous
    // handler has the type that its flags say.
    unsafe {
        // One that `kill` sent is not the kernel's. One that `raise` sent is, if a later handler is passing it on.
        if let Some((_, landing)) = ((*details).si_code != libc::SI_USER).then(take_landing).flatten() {
            unblock(signal);
            (*landing).fault.set(Some(signal));
            jump(landing);
        }
        let position = FAULTS.iter().position(|&(fault, _)| fault == signal);
        // Until the handlers are on record, a return makes the fault happen again.
        let Some(previous) = HANDLERS.get().zip(position).map(|(all, at)| &all.previous[at]) else { return };
        match previous.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, previous, ptr::null_mut());
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Handler>(handler)(signal, details, context);
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

/// Returns from the [`call_with_jump`] of `landing`, which must be on this thread's stack.
unsafe fn jump(landing: *mut Landing) -> ! {
    // SAFETY: the caller vouches for the landing.
    unsafe { _longjmp((*landing).buffer.0.get().cast(), 1) }
}

/// `if (!_setjmp(buffer)) code();` Rust has no functions that return twice, but this block ends only once.
unsafe fn call_with_jump(buffer: &JumpBuffer, mut code: &mut dyn FnMut()) {
    extern "C" fn call(code: &mut &mut dyn FnMut()) {
        code();
    }
    let (buffer, code) = (buffer.0.get(), (&raw mut code).cast::<c_void>());
    // SAFETY: both calls follow C's convention, under which `_setjmp` and a jump keep the register that holds `code`.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "call {setjmp}@PLT", "test eax, eax", "jnz 2f", "mov rdi, r12", "call {call}", "2:",
            setjmp = sym _setjmp, call = sym call, in("rdi") buffer, in("r12") code, clobber_abi("C"),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "bl {setjmp}", "cbnz w0, 2f", "mov x0, x20", "bl {call}", "2:",
            setjmp = sym _setjmp, call = sym call, in("x0") buffer, in("x20") code, clobber_abi("C"),
        );
    }
}
