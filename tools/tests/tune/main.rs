//! Tunable files, and `tegula tune`. No test depends on which candidate is faster.

mod cuda;
mod faults;
mod files;
#[allow(dead_code, reason = "these tests need only part of it")]
#[path = "../../../runtime/service/tests/support/processes.rs"]
mod processes;
mod records;
#[path = "../support/workspace.rs"]
mod workspace;

use std::fs;

use tegula::runtime::{Buffer, npy};

use self::workspace::Workspace;

/// Gives a line of the shell records of its own.
const PRIVATELY: &str = "export TEGULA_CACHE_DIR=$PWD/cache;";

/// A folder with the kernels, and arrays that hold 0, 1, 2 and so on.
fn workspace() -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("moody.mlir", include_str!("moody.mlir"));
    workspace.write("scale.ttir", include_str!("scale.ttir"));
    workspace.write("add.mlir", include_str!("../../../examples/tunable/add.mlir"));
    workspace.write("matmul.mlir", include_str!("../../../examples/tunable/matmul.mlir"));
    workspace.write("matmul_f16.mlir", include_str!("../../../examples/tunable/matmul_f16.mlir"));
    workspace.write("plain.mlir", include_str!("../../../examples/add.mlir"));
    for size in [48, 64, 1500] {
        workspace.save(&format!("{size}.npy"), Buffer::from_slice(&[size], &multiples(1.0, size)).unwrap());
    }
    workspace.save("whole.npy", Buffer::from_slice(&[64], &Vec::from_iter(0..64i32)).unwrap());
    workspace
}

fn multiples(factor: f32, count: usize) -> Vec<f32> {
    (0..count).map(|value| factor * value as f32).collect()
}

impl Workspace {
    fn save(&self, name: &str, buffer: Buffer) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        npy::write(&self.path(name), &buffer).unwrap();
    }

    /// Runs a line that must succeed, and gives its standard output and its standard error.
    fn says(&self, line: &str) -> (String, String) {
        let output = self.run(&format!("{PRIVATELY} {line}"));
        let [printed, said] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{line}\n{said}");
        (printed, said)
    }

    fn saved_floats(&self, position: usize) -> Vec<f32> {
        npy::read(&self.path(&format!("out/arg{position}.npy"))).unwrap().as_slice().unwrap().into()
    }

    /// The flags that a run with these took from a record.
    fn tuned(&self, run: &str) -> Option<String> {
        self.says(&run.replace(" -- ", " --report report.json -- "));
        serde_json::from_str::<serde_json::Value>(&self.read("report.json")).unwrap()["tuned"]
            .as_str()
            .map(String::from)
    }
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}
