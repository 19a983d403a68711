//! What the service needs of Linux and the standard library lacks.

#![allow(unsafe_code, reason = "forks, signals and `poll` are reached through the C library")]

use std::ffi::{c_int, c_short, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::panic::{self, AssertUnwindSafe};
use std::process::{self, Child};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;
use std::{fs, io, ptr};

/// A value that each process makes for itself.
///
/// A fork copies the parent's value at any moment, perhaps locked or half changed by a thread that the child does not
/// have. So the child neither reads nor drops that copy, and finding its own takes no lock.
pub(crate) struct PerProcess<T>(AtomicPtr<(u32, T)>, PhantomData<T>);

impl<T: Send + Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    pub(crate) fn get(&self) -> Option<&T> {
        // SAFETY: the pointer is null, or from a box that only `drop` frees.
        let (owner, value) = unsafe { self.0.load(Ordering::Acquire).as_ref() }?;
        (*owner == process::id()).then_some(value)
    }

    /// Threads that race may each `make` a value, and all get the first.
    pub(crate) fn get_or_make(&self, make: impl Fn() -> T) -> &T {
        loop {
            let seen = self.0.load(Ordering::Acquire);
            if let Some(value) = self.get() {
                return value;
            }
            let made = Box::into_raw(Box::new((process::id(), make())));
            if self.0.compare_exchange(seen, made, Ordering::AcqRel, Ordering::Acquire).is_err() {
                // SAFETY: no other thread has seen the box.
                drop(unsafe { Box::from_raw(made) });
            }
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let entry = *self.0.get_mut();
        // SAFETY: the pointer is null, or from a box that nothing borrows any more.
        unsafe {
            if entry.as_ref().is_some_and(|(owner, _)| *owner == process::id()) {
                drop(Box::from_raw(entry));
            }
        }
    }
}

/// Runs `work` on a detached thread, on which a write to a broken pipe, or past `ulimit -f`, is an error and no signal.
///
/// `std::thread` takes a global lock as a thread starts and ends. A fork at that moment leaves it locked for ever in
/// the child, which could then start no worker.
pub(crate) fn spawn_thread<F: FnOnce() + Send + 'static>(work: F) -> io::Result<()> {
    extern "C" fn start<F: FnOnce()>(work: *mut c_void) -> *mut c_void {
        let mut signals = MaybeUninit::uninit();
        // SAFETY: the set is emptied before it is read, and `work` is the box that was given up for this thread.
        let work = unsafe {
            libc::sigemptyset(signals.as_mut_ptr());
            libc::sigaddset(signals.as_mut_ptr(), libc::SIGPIPE);
            libc::sigaddset(signals.as_mut_ptr(), libc::SIGXFSZ);
            libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), ptr::null_mut());
            libc::pthread_setname_np(libc::pthread_self(), c"tegula-pool".as_ptr());
            Box::from_raw(work.cast::<F>())
        };
        // The panic has been reported, and must not unwind into C.
        let _ = panic::catch_unwind(AssertUnwindSafe(work));
        ptr::null_mut()
    }

    let (work, mut thread) = (Box::into_raw(Box::new(work)), MaybeUninit::uninit());
    // SAFETY: the box goes to the thread if there is one, and is taken back if not.
    unsafe {
        let code = libc::pthread_create(thread.as_mut_ptr(), ptr::null(), start::<F>, work.cast());
        if code != 0 {
            drop(Box::from_raw(work));
            return Err(io::Error::from_raw_os_error(code));
        }
        libc::pthread_detach(thread.assume_init());
    }
    Ok(())
}

pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function that takes nothing.
    unsafe { libc::atexit(handler) };
}

/// Ends this process without the C++ destructors, which another thread's compile may still depend on.
pub(crate) fn exit_at_once(status: c_int) -> ! {
    // SAFETY: `_exit` has no conditions.
    unsafe { libc::_exit(status) }
}

pub(crate) fn open_file_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` can be written.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur
}

pub(crate) fn set_nonblocking(pipe: impl AsFd) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    let result = unsafe { libc::fcntl(pipe.as_fd().as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Sleeps until a pipe that is given can be written or read, a signal comes, or `timeout` has passed.
pub(crate) fn wait_for_pipes(write: Option<BorrowedFd>, read: [Option<BorrowedFd>; 2], timeout: Duration) {
    let entry = |pipe: Option<BorrowedFd>, events: c_short| {
        // `poll` skips a negative descriptor.
        libc::pollfd { fd: pipe.map_or(-1, |pipe| pipe.as_raw_fd()), events, revents: 0 }
    };
    let mut entries = [entry(write, libc::POLLOUT), entry(read[0], libc::POLLIN), entry(read[1], libc::POLLIN)];
    // SAFETY: the count is the array's.
    unsafe { libc::poll(entries.as_mut_ptr(), entries.len() as libc::nfds_t, timeout.as_millis() as c_int) };
}

/// Kills a child that leads a process group, and whatever it has started. It must not have been waited for, since its
/// id might then be another's.
pub(crate) fn kill_group(leader: &mut Child) {
    // SAFETY: sending a signal touches no memory.
    unsafe { libc::killpg(leader.id() as libc::pid_t, libc::SIGKILL) };
    // It may have left the group.
    let _ = leader.kill();
}

pub(crate) fn exists(process: libc::pid_t) -> bool {
    // SAFETY: the signal 0 is never sent.
    let found = unsafe { libc::kill(process, 0) } == 0;
    found || io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
}

/// The resident bytes of a process, less the pages of files, such as its own code, which all workers share.
pub(crate) fn private_bytes(process: u32) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{process}/statm")).ok()?;
    let mut pages = text.split(' ').skip(1).map(|count| count.parse::<u64>().ok());
    let (resident, shared) = (pages.next()??, pages.next()??);
    // SAFETY: `sysconf` has no conditions.
    Some(resident.saturating_sub(shared) * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64)
}
