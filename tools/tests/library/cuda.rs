//! Calls on a GPU, which here is the mock of the driver even where there is a real one.

use std::{env, fs, os::unix};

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
    workspace.refuses("", "65536 8", 1, &["at most 65535 along y"]);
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
