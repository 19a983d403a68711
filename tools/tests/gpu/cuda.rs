//! What only `--device cuda` does: finding a driver and a target, timing, and meeting failures.

use crate::{MOCKED, REVERSE, multiples, workspace};

const REVERSAL: &str = "tegula run reverse.ptx --device cuda --block 64";

#[test]
fn without_a_driver_or_a_gpu_the_message_points_to_the_simulator() {
    let workspace = workspace();
    // A machine that has the real driver is made to have no GPU.
    workspace.fails(&format!("CUDA_VISIBLE_DEVICES=-1 {REVERSAL}"), 1, &["CUDA", "--device sim"]);
    workspace.fails(&format!("{MOCKED} MOCK_CUDA_DEVICES=0 {REVERSAL}"), 1, &["NO_DEVICE", "--device sim"]);
    workspace.fails(&format!("{MOCKED} MOCK_CUDA_VERSION=11080 {REVERSAL}"), 1, &["CUDA 11.8", "CUDA 12.0 or later"]);

    workspace.succeeds("mkdir other && cc -shared -x c /dev/null -o other/libcuda.so");
    workspace.fails(&format!("LD_LIBRARY_PATH=other {REVERSAL}"), 1, &["has no `cuInit`", "--device sim"]);
}

#[test]
fn every_gpu_gets_code_that_it_can_run() {
    let workspace = workspace();
    let add = |settings, flags| {
        format!("{MOCKED} {settings} tegula run add.mlir --device cuda {flags} -- 8.npy 8.npy 8.npy 8")
    };
    for (capability, version) in [(80, 12000), (89, 12040), (90, 12000), (100, 12080), (120, 13020)] {
        workspace.output(&add(format!("MOCK_CUDA_CAPABILITY={capability} MOCK_CUDA_VERSION={version}"), "--save out"));
        assert_eq!(workspace.saved(2), multiples(2.0, 0..8));
    }
    workspace.fails(&add("MOCK_CUDA_CAPABILITY=75".into(), ""), 1, &["Mock GPU is sm_75", "sm_80 and later"]);
    workspace.fails(&add("MOCK_CUDA_CAPABILITY=100".into(), "--target sm_90"), 1, &["sm_100", "`--target sm_80`"]);
    let line = format!("{MOCKED} MOCK_CUDA_CAPABILITY=100 tegula run corner.ptx --device cuda");
    workspace.fails(&line, 1, &["is for sm_90a", "(sm_100) cannot run"]);
}

#[test]
fn what_a_gpu_or_its_driver_lacks_is_given_in_figures() {
    let workspace = workspace();
    let line = format!("{MOCKED} MOCK_CUDA_CAPABILITY=86 {REVERSAL} --shared-bytes 131072 -- 64.npy 1.0 0 0");
    workspace.fails(&line, 1, &["needs 131072 bytes", "sm_86", "at most 101376", "--num-stages"]);
    let line = format!("{MOCKED} MOCK_CUDA_REGISTERS=128 {REVERSAL},16 -- 64.npy 1.0 0 0");
    workspace.fails(&line, 1, &["at most 512 threads", "128 registers", "not 1024"]);
}

#[test]
fn ptx_of_a_later_version_is_tried_as_the_drivers() {
    let workspace = workspace();
    let (later, run) =
        (REVERSE.replace(".version 8.0", ".version 8.4"), format!("{MOCKED} MOCK_CUDA_VERSION=12020 {REVERSAL}"));
    workspace.write("reverse.ptx", &later);
    workspace.output(&format!("{run} --shared-bytes 256 -- 64.npy 1.0 0 0"));
    workspace.write("reverse.ptx", later.replace("xor.b32", "novel.b32"));
    workspace.fails(&run, 1, &["novel.b32", "the driver is for CUDA 12.2, which reads PTX up to 8.2"]);
}

#[test]
fn only_the_kernel_lies_between_the_events() {
    let workspace = workspace();
    let flags = "--shared-bytes 256 --repeat 3 --cold --report report.json";
    workspace.output(&format!("{MOCKED} MOCK_CUDA_TRACE=trace {REVERSAL} {flags} -- 64.npy 1.0 0 0"));
    // The mock's clock counts a millisecond for each copy, fill and launch.
    assert_eq!(workspace.report()["run_seconds"], serde_json::json!([1e-3, 1e-3, 1e-3]));
    assert_eq!((&workspace.report()["registers"], workspace.report().get("counters")), (&32.into(), None));
    let trace = workspace.read("trace");
    let runs = &trace[trace.find("cuMemsetD8Async").unwrap()..trace.rfind("cuLaunchKernel").unwrap()];
    assert!(runs.matches("cuMemsetD8Async").count() == 3 && !runs.contains("Synchronize"), "{runs}");
}

#[test]
fn a_fault_points_to_the_simulator_and_leaks_nothing() {
    let workspace = workspace();
    let line = format!("{MOCKED} {REVERSAL} --shared-bytes 256 --repeat 2 --save out -- 8.npy 1.0 0 0");
    workspace.fails(&line, 1, &["a kernel faulted", "ILLEGAL_ADDRESS", "--device sim"]);
    assert!(!String::from_utf8_lossy(&workspace.run(&line).stderr).contains("mock libcuda"));
}

#[test]
fn a_failure_of_any_call_is_reported_by_name() {
    let workspace = workspace();
    workspace.write("printing.ptx", format!("// vprintf\n{}", workspace.read("corner.ptx")));
    let flags = "--device cuda --shared-bytes 65536 --repeat 2 --cold --save out";
    let run = format!("tegula run printing.ptx {flags} -- 64.npy 8.npy 2 8");
    workspace.output(&format!("{MOCKED} MOCK_CUDA_TRACE=trace {run} && rm -r out"));
    let trace = workspace.read("trace");
    // When the context has been released, there is no later call to report anything.
    let calls = trace.strip_suffix("cuDevicePrimaryCtxRelease_v2\n").unwrap();
    for (number, name) in (1..).zip(calls.lines()) {
        let output = workspace.run(&format!("{MOCKED} MOCK_CUDA_FAIL={number} {run}"));
        let errors = String::from_utf8_lossy(&output.stderr);
        let is_reported = output.status.code() == Some(1) && errors.contains(&format!("`{name}` failed"));
        assert!(is_reported && !workspace.path("out").exists(), "call {number}, of {name}:\n{errors}");
        // Something must leak if the call that gives it back fails, or the context around that call.
        let must_leak = ["cuCtxP", "Destroy", "Free", "Unload"].iter().any(|part| name.contains(part));
        assert!(must_leak || !errors.contains("mock libcuda"), "call {number}, of {name}:\n{errors}");
    }
}
