//! What a launch is told besides its arguments: by keywords, and by the environment.

use std::env;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arguments::Stream;
use crate::device::Device;

#[derive(Clone, Copy)]
pub(super) struct Options {
    pub(super) warps: Option<u32>,
    pub(super) stages: Option<u32>,
    /// Whether assertions are kept.
    pub(super) debug: bool,
    /// Whether a multiply and an add may fuse.
    pub(super) fuses: bool,
    pub(super) stream: Stream,
}

/// Hints to Triton's back ends, none of which changes what a kernel computes.
const HINTS: &[&str] = &[
    "allow_flush_denorm",
    "cluster_dims",
    "enable_reflect_ftz",
    "extern_libs",
    "grf_mode",
    "instruction_sched_variant",
    "kpack",
    "launch_pdl",
    "llvm_fn_attrs",
    "matrix_instr_nonkdim",
    "max_num_imprecise_acc_default",
    "maxnreg",
    "min_shared_mem",
    "num_buffers_warp_spec",
    "num_consumer_groups",
    "num_cpu_threads",
    "num_ctas",
    "num_threads",
    "ptx_options",
    "ptx_version",
    "reg_dec_producer",
    "reg_inc_consumer",
    "sanitize_overflow",
    "sched4reg",
    "schedule_hint",
    "threads_per_warp",
    "warp_size",
    "waves_per_eu",
    "wgp_cu_mode",
];

impl Options {
    /// The options that a misspelt keyword may have meant.
    pub(super) const DOCUMENTED: [&str; 7] =
        ["num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "debug", "stream"];

    pub(super) fn new(debug: bool) -> Self {
        Self { warps: None, stages: None, debug, fuses: true, stream: Stream::default() }
    }

    /// Takes a keyword, if it is an option. `None` leaves an option as it is.
    pub(super) fn set(&mut self, keyword: &str, value: &Bound<PyAny>) -> PyResult<bool> {
        let wrong = |wanted| PyValueError::new_err(format!("`{keyword}` must be {wanted}, not {value:?}"));
        match keyword {
            _ if value.is_none() && Self::DOCUMENTED.contains(&keyword) => {}
            "num_warps" => {
                let warps = value.extract().ok().filter(|warps: &u32| warps.is_power_of_two());
                self.warps = Some(warps.ok_or_else(|| wrong("a power of two"))?);
            }
            // To AMD's back end, zero once meant the default.
            "num_stages" => {
                self.stages = Some(value.extract().map_err(|_| wrong("a count"))?).filter(|&count| count > 0)
            }
            "debug" => self.debug = value.is_truthy()?,
            "enable_fp_fusion" => self.fuses = value.is_truthy()?,
            "stream" => self.stream.0 = Some(value.extract().map_err(|_| wrong("the handle of a CUDA stream"))?),
            "launch_cooperative_grid" if value.is_truthy()? => {
                return Err(wrong("false, since the programs of a grid may not all run at once"));
            }
            "launch_cooperative_grid" => {}
            _ => return Ok(HINTS.contains(&keyword)),
        }
        Ok(true)
    }
}

/// The value of a variable, unless it is empty. Changes to `os.environ` reach the process's own environment.
fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

/// The device that `TEGULA_DEVICE` asks for, or else the one that has the arrays: `gpu`, or the CPU.
pub(crate) fn device(gpu: Option<u32>) -> PyResult<Device> {
    let wrong = |name, value, choices| PyValueError::new_err(format!("{name} is `{value}`, but must be {choices}"));
    let Some(name) = variable("TEGULA_DEVICE") else { return Ok(gpu.map_or(Device::Cpu, Device::Cuda)) };
    Ok(match name.as_str() {
        "cpu" => Device::Cpu,
        "interp" => Device::Interp,
        "cuda" => Device::Cuda(gpu.unwrap_or(0)),
        "sim" => match variable("TEGULA_TARGET").as_deref() {
            None | Some("sm_80") => Device::Sim(80),
            Some("sm_90") => Device::Sim(90),
            Some(other) => return Err(wrong("TEGULA_TARGET", other, "sm_80 or sm_90")),
        },
        other => return Err(wrong("TEGULA_DEVICE", other, "cpu, interp, sim or cuda")),
    })
}

/// Whether the environment asks for assertions in every kernel.
pub(super) fn is_debugging() -> bool {
    let is_on = |value: String| !["0", "false", "off", "no"].iter().any(|word| value.eq_ignore_ascii_case(word));
    variable("TEGULA_DEBUG").or_else(|| variable("TRITON_DEBUG")).is_some_and(is_on)
}
