//! Statics that the child of a `fork` does not inherit, since they may have been locked, or have had threads.

/// A `&'static` default value of a type, which is made once in each process.
macro_rules! per_process {
    ($ty:ty) => {{
        use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

        static VALUE: AtomicPtr<$ty> = AtomicPtr::new(std::ptr::null_mut());
        static KNOWS_OF_FORKS: AtomicBool = AtomicBool::new(false);
        extern "C" fn forget() {
            VALUE.store(std::ptr::null_mut(), Ordering::Relaxed);
        }

        // SAFETY: the pointer is null or from a box that is never freed, and the handler is a safe function.
        unsafe {
            VALUE.load(Ordering::Acquire).as_ref().unwrap_or_else(|| {
                if !KNOWS_OF_FORKS.swap(true, Ordering::Relaxed) {
                    libc::pthread_atfork(None, None, Some(forget));
                }
                let (none, new) = (std::ptr::null_mut(), Box::into_raw(Box::default()));
                &*VALUE.compare_exchange(none, new, Ordering::AcqRel, Ordering::Acquire).err().unwrap_or(new)
            })
        }
    }};
}
pub(crate) use per_process;
