//! `tegula._native`, the native module of the Python package.
//!
//! The front end, which is Python, makes a kernel's ops through a [`builder::Builder`].

mod amg;
mod arguments;
mod builder;
mod device;
mod error;
mod launch;
mod module;
mod stem;
mod tensor;
mod tuning;

use std::sync::LazyLock;

use pyo3::prelude::*;
use tegula::ir::Registry;

/// Tegula's dialects and passes.
static REGISTRY: LazyLock<Registry> = LazyLock::new(tegula::standard);

/// The native part of Tegula. All of it is private to the package.
#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::amg::{AmgMatrix, AmgSolver, amgx_configuration, read_market};
    #[pymodule_export]
    use crate::builder::{Builder, Region, Type, Value};
    #[pymodule_export]
    use crate::error::{Location, render};
    #[pymodule_export]
    use crate::launch::Dispatcher;
    #[pymodule_export]
    use crate::module::{Machine, Module, Source, write_file};
    #[pymodule_export]
    use crate::stem::{StemAnalysis, StemPass};
    #[pymodule_export]
    use crate::tensor::{
        Csr, DType, Registration, Tensor, Traced, call, copy_array, evaluate, gradients, result_type, set_tracking,
        share_array, signatures, statistics,
    };
    #[pymodule_export]
    use crate::tuning::{GpuClock, Memo, Snapshot, race, take_launches, tuning_key};

    #[pymodule_init]
    fn init(module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::device::fork::register(module)
    }

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "it is Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
