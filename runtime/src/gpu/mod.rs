//! The `sim` and `cuda` devices, which run PTX, behind one interface.
//!
//! A [`Device`] loads [`Module`]s and owns [`Allocation`]s, which last from one launch to the next. A [`Stream`] orders
//! copies and launches. What is common to the devices, from the limits of a grid to the rules of a tensor map, is
//! checked here, so a launch that the simulator accepts is one that the driver accepts.
//!
//! ```
//! use tegula_runtime::gpu::{Device, Launch, Value};
//!
//! let ptx = ".version 8.0 .target sm_80 .address_size 64
//!     .entry answer(.param .u64 out) .reqntid 1 {
//!         .reg .b64 %address;
//!         ld.param.u64 %address, [out];
//!         st.global.u32 [%address], 42;
//!         ret;
//!     }";
//! let device = Device::simulator(80); // Or `Device::cuda(0)?`.
//! let kernel = device.load(ptx, "answer.ptx")?.kernel(None)?;
//! let (stream, out) = (device.stream()?, device.allocate("out", 4)?);
//! stream.launch(&kernel, &Launch::new([1, 1, 1]), &[Value::Address(out.address())], &mut std::io::stdout())?;
//! let mut bytes = [0; 4];
//! stream.download(&out, 0, &mut bytes)?;
//! assert_eq!(u32::from_le_bytes(bytes), 42);
//! # Ok::<(), tegula_runtime::gpu::Error>(())
//! ```
//!
//! As on the CPU, a kernel is trusted with the addresses that it is given. Only the simulator checks its accesses.

mod backend;
mod cuda;
mod device;
mod error;
mod expression;
mod header;
mod kernel;
mod parameter;
mod record;
mod round_trip;
mod simulator;
mod stream;
mod tensor_map;

pub use tegula_sim::{Counters, Profile};

pub use self::device::{Allocation, Device, Properties};
pub use self::error::{Error, Place, Remark, Result};
pub use self::expression::{Expression, Operator};
pub use self::header::{Architecture, is_ptx};
pub use self::kernel::{Kernel, Launch, Module, Usage};
pub use self::parameter::{Parameter, Value};
pub use self::record::Record;
#[doc(hidden)]
pub use self::round_trip::Copies;
pub use self::stream::{Event, Stream};
pub use self::tensor_map::{Fill, Recipe, TensorMap};
