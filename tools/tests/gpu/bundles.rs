//! Bundles on both devices, with no back end.

use tegula::runtime::{Buffer, DType, npy};

use crate::{MOCKED, multiples, workspace};

const RUN: &str = "TEGULA_BACKEND=absent tegula run";

#[test]
fn each_device_gets_the_best_code_that_it_can_run() {
    let workspace = workspace();
    workspace.succeeds("tegula compile add.mlir --target cpu,sm_80,sm_90 --emit bundle -o both");
    workspace.succeeds("tegula compile add.mlir --target sm_90 --emit bundle -o hopper");
    let flags = "--grid 2 --repeat 2 --save out --report report.json -- 1500.npy 1500.npy 1500.npy 1500";
    let cuda = |capability: u32, rest| format!("{MOCKED} MOCK_CUDA_CAPABILITY={capability} {RUN} --device cuda {rest}");
    for (start, expected) in [
        (format!("{RUN} --device sim both"), "sm_80"),
        (format!("{RUN} --device sim both --target sm_90"), "sm_90"),
        (format!("cat hopper | {RUN} --device sim -"), "sm_90"),
        (cuda(86, "both"), "sm_80"),
        (cuda(90, "both"), "sm_90"),
        (cuda(90, "both --target sm_80"), "sm_80"),
        (cuda(100, "both"), "sm_80"),
    ] {
        workspace.output(&format!("rm -rf out; {start} {flags}"));
        assert_eq!((workspace.saved(2), &workspace.report()["target"]), (multiples(2.0, 0..1500), &expected.into()));
    }
    workspace.fails(&cuda(100, "hopper"), 1, &["compiled for sm_90, which Mock GPU (sm_100) cannot run"]);
    workspace.fails(&cuda(75, "both"), 1, &["compiled for sm_80, sm_90, which Mock GPU (sm_75) cannot run"]);
    workspace.fails(&format!("{RUN} hopper"), 1, &["not compiled for a CPU", "`--device sim`"]);
}

#[test]
fn a_fault_is_shown_at_its_source_line() {
    let workspace = workspace();
    workspace.succeeds("tegula compile add.mlir --target sm_80 --emit bundle -o k");
    workspace.fails(&format!("{RUN} k --device sim -- 8.npy 8.npy 8.npy 64"), 1, &["add.mlir:17", "argument 0"]);
}

#[test]
fn shared_memory_and_tensor_maps_are_launched_as_from_source() {
    let workspace = workspace();
    workspace.write("matmul.mlir", include_str!("../../../examples/matmul_f16.mlir"));
    let halves: Vec<_> = (0..64 * 64u16).flat_map(|index| (0x3c00 + index % 61).to_le_bytes()).collect();
    npy::write(&workspace.path("a.npy"), &Buffer::from_bytes(DType::F16, &[64, 64], &halves).unwrap()).unwrap();
    workspace.succeeds("tegula compile matmul.mlir --target sm_90 --emit bundle -o k");
    assert!(workspace.output("tegula inspect k").contains("tensor maps"));
    let arguments = "-- a.npy a.npy a.npy 64 64 64";
    workspace.output(&format!("tegula run matmul.mlir --device sim --target sm_90 --save source {arguments}"));
    workspace.output(&format!("{MOCKED} {RUN} k --device cuda --save bundle {arguments}"));
    workspace.succeeds("cmp source/arg2.npy bundle/arg2.npy && ! cmp -s a.npy bundle/arg2.npy");
}
