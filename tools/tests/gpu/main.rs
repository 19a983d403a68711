//! The `sim` and `cuda` devices. `cuda` runs on the mock of the driver, never on a GPU, even where there is one.

mod both;
mod bundles;
mod cuda;
mod library;
mod loops;
mod sim;
#[path = "../support/workspace.rs"]
mod workspace;

use std::{env, fs, os::unix};

use tegula::runtime::{Buffer, DType, npy};

use self::workspace::Workspace;

/// The start of a command whose driver is the mock.
const MOCKED: &str = "LD_LIBRARY_PATH=driver";

const REVERSE: &str = include_str!("reverse.ptx");

/// A folder with the kernels, the mock, and arrays that hold 0, 1, 2 and so on.
fn workspace() -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("add.mlir", include_str!("../../../examples/add.mlir"));
    workspace.write("softmax.mlir", include_str!("../../../examples/softmax.mlir"));
    workspace.write("corner.ptx", include_str!("corner.ptx"));
    workspace.write("reverse.ptx", REVERSE);
    workspace.write("reverse.src", "reverse:\n    stash = data\n    data = flip(stash) * scale\n");
    for size in [0, 8, 64, 1500] {
        let bytes: Vec<_> = (0..size).flat_map(|value| (value as f32).to_le_bytes()).collect();
        let buffer = Buffer::from_bytes(DType::F32, &[size], &bytes).unwrap();
        npy::write(&workspace.path(&format!("{size}.npy")), &buffer).unwrap();
    }
    let mock = env::current_exe().unwrap().with_file_name("libtegula_mock_cuda.so");
    fs::create_dir(workspace.path("driver")).unwrap();
    unix::fs::symlink(mock.canonicalize().unwrap(), workspace.path("driver/libcuda.so")).unwrap();
    workspace
}

impl Workspace {
    /// Runs a command that must succeed with nothing to say on standard error, where the mock complains.
    fn output(&self, line: &str) -> String {
        let output = self.run(line);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && errors.is_empty(), "{line}\n{errors}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn saved(&self, position: usize) -> Vec<f32> {
        floats(npy::read(&self.path(&format!("out/arg{position}.npy"))).unwrap().bytes())
    }

    fn report(&self) -> serde_json::Value {
        serde_json::from_str(&self.read("report.json")).unwrap()
    }
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

fn multiples(factor: f32, range: impl Iterator<Item = u16>) -> Vec<f32> {
    range.map(|value| factor * f32::from(value)).collect()
}
