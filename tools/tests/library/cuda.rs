//! Calls on a GPU, which here is the mock of the driver even where there is a real one.

use std::{env, fs, os::unix};

use tegula::Library;
use tegula::runtime::Bundle;
use tegula::runtime::gpu::{Expression, Operator, Recipe};

use crate::Workspace;

const MOCKED: &str = "LD_LIBRARY_PATH=driver";

/// A folder with the mock, and with `libk.so` of `matmul_f16` for `targets`.
fn workspace(targets: &str) -> Workspace {
    let workspace = crate::workspace();
    let mock = env::current_exe().unwrap().with_file_name("libtegula_mock_cuda.so");
    fs::create_dir(workspace.path("driver")).unwrap();
    unix::fs::symlink(mock.canonicalize().unwrap(), workspace.path("driver/libcuda.so.1")).unwrap();
    workspace.emit("matmul_f16.mlir", targets);
    workspace
}

impl Workspace {
    /// Checks that `./program` prints each part of `expected` and exits with `status`.
    fn refuses(&self, settings: &str, arguments: &str, status: i32, expected: &[&str]) {
        let output = self.run(&format!("{MOCKED} {settings} ./program {arguments}"));
        let message = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.code() == Some(status) && expected.iter().all(|part| message.contains(part)),
            "{message}"
        );
    }
}

#[test]
fn each_gpu_gets_its_best_code_loaded_once_for_each_context() {
    let workspace = workspace("sm_80,sm_90");
    workspace.build("matmul.c libk.so -Ldriver -l:libcuda.so.1");
    for (capability, version, sizes, maps) in [
        (90, 13000, "130 136 72", 12),
        (90, 12000, "8 8 0", 12),
        (80, 12040, "130 136 72", 0),
        (100, 13020, "8 8 8", 0),
    ] {
        workspace.write("trace", "");
        let settings = format!("MOCK_CUDA_CAPABILITY={capability} MOCK_CUDA_VERSION={version} MOCK_CUDA_TRACE=trace");
        assert_eq!(workspace.printed(&format!("{MOCKED} {settings} ./program {sizes}")), "right\n");
        let calls = |name| workspace.read("trace").lines().filter(|&call| call == name).count();
        assert_eq!(["cuModuleGetFunction", "cuLaunchKernel", "cuTensorMapEncodeTiled"].map(calls), [2, 4, maps]);
    }
    workspace.refuses("MOCK_CUDA_CAPABILITY=75", "8 8 8", 2, &["the GPU is sm_75", "only for sm_90, sm_80"]);
    workspace.refuses("MOCK_CUDA_REGISTERS=1024", "8 8 8", 2, &["registers for only 64", "--num-warps"]);
    workspace.refuses("", "8 8 12", 1, &["`k` of `matmul_f16` is 12, but must be a multiple of 8"]);
}

/// `value`, by way of every operator.
fn roundabout(value: &Expression) -> Expression {
    use Operator::*;
    let steps =
        [(Add, 1 << 32), (Sub, -7), (Mul, -3), (Div, -3), (Sub, 7), (Min, i64::MAX), (Max, i64::MIN), (And, -1)];
    let apply = |operator, lhs, rhs| Expression::Binary(operator, Box::new(lhs), Box::new(rhs));
    let step = |lhs, (operator, rhs)| apply(operator, lhs, Expression::Constant(rhs));
    let wrapped = Expression::Wrap(32, steps.into_iter().fold(value.clone(), step).into());
    apply(Add, wrapped, step(value.clone(), (Div, 0)))
}

#[test]
fn the_grid_and_the_tensor_maps_are_worked_out_on_the_host() {
    let workspace = workspace("sm_90");
    workspace.printed("tegula compile tunable/matmul_f16.mlir -D BM=64 --target sm_90 --emit bundle -o k.bundle");
    let mut code = Bundle::read(workspace.path("k.bundle")).unwrap().codes()[0].as_gpu().unwrap().clone();
    assert!(!code.records[0].tensor_maps.is_empty());
    for Recipe { offset, sizes, strides, .. } in &mut code.records[0].tensor_maps {
        sizes.iter_mut().chain(strides).chain([offset]).for_each(|value| *value = roundabout(value));
    }
    Library::new(&code.into()).write(workspace.path("libk.so")).unwrap();
    workspace.build("-DGRID= matmul.c libk.so -Ldriver -l:libcuda.so.1");
    assert_eq!(workspace.printed(&format!("{MOCKED} ./program 130 136 72")), "right\n");
}

/// A program that makes one call with no context and made-up addresses, so that no kernel may run.
fn launcher(workspace: &Workspace) {
    let program = r#"
      #include "k.h"
      #include "test.h"
      int main(int count, char **words) {
          k_f16 *a = (k_f16 *)4096;
          k_status status = k_matmul_f16_cuda(1, atoi(words[1]), 1, NULL, a, a, a + 64, 8, 8, atoll(words[2]));
          if (status == K_OK) status = k_cuda_unload();
          return puts(k_last_error()), status;
      }"#;
    workspace.write("launcher.c", program);
    workspace.build("launcher.c libk.so");
}

#[test]
fn what_the_driver_or_the_gpu_cannot_do_is_a_status() {
    let workspace = workspace("sm_90");
    launcher(&workspace);
    workspace.refuses("MOCK_CUDA_DEVICES=0", "0 8", 2, &["`cuInit` failed", "CUDA_ERROR_NO_DEVICE"]);
    workspace.refuses("MOCK_CUDA_VERSION=11080", "0 8", 2, &["CUDA 11.8", "CUDA 12.0 or later"]);
    workspace.refuses("MOCK_CUDA_CAPABILITY=100", "0 8", 2, &["the GPU is sm_100", "only for sm_90"]);
    workspace.refuses("", "65536 8", 1, &["0 to 65535 programs along y"]);
    workspace.refuses("", "1 2147483648", 1, &["`a` of `matmul_f16` cannot be copied in bulk", "--no-bulk-copies"]);

    workspace.printed(&format!("{MOCKED} MOCK_CUDA_TRACE=trace ./program 0 8"));
    for call in 1..=workspace.read("trace").lines().count() {
        workspace.refuses(&format!("MOCK_CUDA_FAIL={call}"), "0 8", 5, &["failed with the status 4242"]);
    }

    workspace
        .succeeds("mkdir other empty && cc -shared -x c /dev/null -o other/libcuda.so.1 && touch empty/libcuda.so.1");
    workspace.refuses("LD_LIBRARY_PATH=other", "0 8", 2, &["the CUDA driver has no `cuInit`"]);
    workspace.refuses("LD_LIBRARY_PATH=empty", "0 8", 2, &["there is no CUDA driver", "libcuda.so.1"]);

    workspace.emit("matmul_f16.mlir --num-stages 4", "sm_80");
    workspace.refuses(
        "MOCK_CUDA_CAPABILITY=86",
        "0 8",
        2,
        &["bytes of shared memory", "at most 101376", "--num-stages"],
    );
}
