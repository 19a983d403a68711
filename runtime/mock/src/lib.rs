//! A mock of `libcuda`, for tests. It is not hardware: it runs kernels on the simulator, and its times are made up.
//!
//! Link it as `libcuda.so` into a folder on `LD_LIBRARY_PATH`. It keeps the driver API's documented rules as strictly
//! as they can be read. Work is only queued, and is done when something waits for it. A call that breaks a rule fails,
//! and a line that starts with `mock libcuda:` on standard error says why. So does a leak. Its numbers are taken from
//! `cuda.h` and not from the bindings that it tests.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `MOCK_CUDA_VERSION` | The driver's version; by default 13000 |
//! | `MOCK_CUDA_DEVICES` | The number of GPUs, 0 or 1 |
//! | `MOCK_CUDA_CAPABILITY` | The GPU's compute capability; by default 90 |
//! | `MOCK_CUDA_REGISTERS` | The registers that a thread of any kernel takes; by default 32 |
//! | `MOCK_CUDA_TRACE` | A file to list the calls in |
//! | `MOCK_CUDA_FAIL` | The number of a call, counted from 1, that fails with a status that no driver has |

#![allow(unsafe_code, non_snake_case, reason = "it exports a C library's functions")]

mod code;
mod device;
mod state;
mod work;

/// Exports functions whose bodies get the [`state::State`], once what is named in brackets holds.
macro_rules! export {
    ($(
        [$needs:ident] fn $name:ident($state:pat_param $(, $parameter:ident: $ty:ty)* $(,)?) $body:block
    )*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe, clippy::too_many_arguments)]
        unsafe extern "C" fn $name($($parameter: $ty),*) -> u32 {
            // SAFETY: the caller's pointers are what the driver's documentation asks for.
            $crate::state::call(stringify!($name), $crate::state::Needs::$needs, |$state| unsafe { $body; Ok(()) })
        }
    )*};
}
use export;
