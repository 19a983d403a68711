//! PTX, as the simulator decodes it, and the launch records in its comments. Nothing is run.

#![no_main]

use tegula_runtime::bundle::GpuCode;
use tegula_sim::Module;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Module::parse(text, "fuzz.ptx") {
        Ok(module) => module.kernels().for_each(|kernel| _ = kernel.static_shared_bytes()),
        Err(error) => _ = error.to_string(),
    }
    match GpuCode::new("sm_90", "fuzz", text.to_owned()) {
        Ok(code) => _ = code.architecture(),
        Err(error) => _ = error.to_string(),
    }
});
