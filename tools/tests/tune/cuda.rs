//! Tuning on the mock of CUDA's driver, where every launch takes a made-up millisecond.

use std::{env, fs, os::unix};

use tegula::ir::FloatKind;
use tegula::runtime::{Buffer, DType};

use crate::faults::{ARGUMENTS, moody};
use crate::workspace::Workspace;
use crate::{assert_mentions, multiples};

const TUNE: &str = "LD_LIBRARY_PATH=driver tegula tune --device cuda --verbose --budget 600 --time-limit 600";
const RUN: &str = "LD_LIBRARY_PATH=driver tegula run --device cuda";

fn workspace() -> Workspace {
    let workspace = crate::workspace();
    let mock = env::current_exe().unwrap().with_file_name("libtegula_mock_cuda.so");
    fs::create_dir(workspace.path("driver")).unwrap();
    unix::fs::symlink(mock.canonicalize().unwrap(), workspace.path("driver/libcuda.so")).unwrap();
    workspace
}

#[test]
fn a_plain_kernel_has_its_warps_and_stages_searched() {
    let workspace = workspace();
    let arguments = "plain.mlir --grid 1 --save out -- 64.npy 64.npy 64.npy 64";
    let (flags, said) = workspace.says(&format!("MOCK_CUDA_TRACE=trace {TUNE} --cold {arguments}"));
    assert_mentions(
        &said,
        &["--num-warps 16: took 1.000 ms", "--num-warps 4: the same code as 1", "all 42 candidates; 37 with"],
    );
    assert_eq!((flags.as_str(), workspace.saved_floats(2)), ("\n", multiples(2.0, 64)));
    // One child loads the inputs and each code once, and then `--save` does.
    let calls = |name| workspace.read("trace").matches(name).count();
    assert_eq!([calls("cuModuleLoad"), calls("cuMemcpyHtoD")], [5 + 1, 2 * 3 + 3]);
}

#[test]
fn a_flag_fixes_its_axis_and_the_winner_is_this_gpus() {
    let workspace = workspace();
    let arguments = "scale.ttir -- 48.npy 3";
    let (flags, said) = workspace.says(&format!("{TUNE} --num-stages 2 {arguments}"));
    assert_mentions(&said, &["all 6 candidates"]);
    assert_eq!(flags, "-D BLOCK=16 --num-stages 2\n");
    assert_eq!(workspace.tuned(&format!("{RUN} --num-stages 2 {arguments}")).as_deref(), Some(flags.trim_end()));
    for run in [RUN.into(), format!("MOCK_CUDA_CAPABILITY=80 {RUN} --num-stages 2"), "tegula run".into()] {
        workspace.fails(
            &format!("TEGULA_NO_CACHE=1 TEGULA_CACHE_DIR=cache {run} {arguments}"),
            1,
            &["requirement is not met"],
        );
    }
}

#[test]
fn a_product_is_right_with_any_stages_that_fit() {
    let workspace = workspace();
    let bits = |at: usize| (FloatKind::F16.encode((at * at % 19) as f64 / 7.0 - 1.0) as u16).to_le_bytes();
    let bytes: Vec<_> = (0..40 * 200).flat_map(bits).collect();
    workspace.save("half.npy", Buffer::from_bytes(DType::F16, &[40, 200], &bytes).unwrap());
    let flags = "-D BM=64 -D BN=128 -D BK=128 --num-warps 4 -- half.npy half.npy half.npy 40 40 200";
    let (_, said) = workspace.says(&format!("{TUNE} matmul_f16.mlir {flags}"));
    assert_mentions(&said, &["--num-stages 1: took", "--num-stages 6: unfit", "shared memory", "all 7 candidates"]);
    assert!(!said.contains("wrong") && !said.contains("crashed"), "{said}");
}

#[test]
fn a_spoilt_context_is_left_behind() {
    let workspace = workspace();
    workspace.write("moody.mlir", moody("2, 0, 1, 3, 4"));
    workspace.says(&format!("tegula run moody.mlir -D MOOD=1 --save right {ARGUMENTS}"));
    let (flags, said) =
        workspace.says(&format!("{TUNE} moody.mlir --num-warps 1 --num-stages 1 --expect right {ARGUMENTS}"));
    assert_mentions(&said, &["ILLEGAL_ADDRESS", "writes past the end", "ASSERT", "; 2 wrong; 2 crashed"]);
    assert!(flags.starts_with("-D MOOD=1 "));
}

#[test]
fn the_schedules_of_a_host_function_are_timed() {
    let workspace = workspace();
    workspace.write("blur.mlir", include_str!("../../../examples/graph/blur.mlir"));
    workspace.save("ones.npy", Buffer::from_slice(&[20, 40], &[9f32; 800]).unwrap());
    workspace.save("zeros.npy", Buffer::zeros(DType::F32, &[20, 40]).unwrap());
    let (schedule, said) = workspace.says(&format!("{TUNE} blur.mlir --candidates 3 --save out -- ones.npy zeros.npy"));
    assert!(schedule.starts_with("version 1\n") && said.contains("tried all 3 candidates\n"), "{said}");
    assert_eq!(workspace.saved_floats(1), [9.0; 800]);
}
