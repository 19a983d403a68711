//! A simulator of PTX. It runs any compiler's kernels without a GPU, reports what hardware would let pass in silence
//! (races, stray accesses, divergent barriers), and counts the work that they do.
//!
//! ```
//! use tegula_sim::{Launch, Memory, Module};
//!
//! let text = "
//!     .version 8.0
//!     .target sm_80
//!     .address_size 64
//!     .entry iota(.param .u64 out) {
//!         .reg .b32 %r;
//!         .reg .b64 %at;
//!         ld.param.u64 %at, [out];
//!         mov.u32 %r, %tid.x;
//!         mad.wide.u32 %at, %r, 4, %at;
//!         st.global.u32 [%at], %r;
//!         ret;
//!     }";
//! let module = Module::parse(text, "iota.ptx")?;
//! let mut memory = Memory::new();
//! let out = memory.allocate("out", 128)?;
//! let launch = Launch { grid: [1, 1, 1], block: [32, 1, 1], shared_bytes: 0, threads: 0 };
//! let profile = module.kernel("iota")?.launch(&launch, &[&out.to_le_bytes()], &mut memory, &mut std::io::stdout())?;
//!
//! let mut last = [0; 4];
//! memory.read(out + 124, &mut last)?;
//! assert_eq!((u32::from_le_bytes(last), profile.total().global_sectors), (31, 4));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `syntax` reads the text, `decode` turns each instruction into a closure over whole warps with the help of
//! `instructions`, `matrix` and `asynchronous`, and `machine` runs those.

mod asynchronous;
mod decode;
mod error;
mod fault;
mod instructions;
mod machine;
mod matrix;
mod memory;
mod module;
mod profile;
mod source;
mod syntax;
mod types;

pub use asynchronous::{Fill, InvalidTensorMap, Swizzle, TensorElement, TensorMap};
pub use error::Error;
pub use fault::{Fault, FaultKind, Site};
pub use memory::Memory;
pub use module::{Kernel, Launch, Module, Parameter};
pub use profile::{Counters, Profile};
pub use source::SourceLine;
pub use types::Type;
