//! The programs run bundles with no compiler beside them, or linked into them.

use std::fs;
use std::path::Path;
use std::process::Command;

use tegula_runtime::{Buffer, npy};

const PROGRAM: &str = env!("CARGO_BIN_EXE_add-vectors");

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn it_adds_with_no_back_end_to_be_found() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("add-vectors");
    let (program, bundle) = (folder.join("program"), folder.join("add.bundle"));
    fs::create_dir_all(&folder).unwrap();
    let tegula = Path::new(PROGRAM).with_file_name("tegula");
    assert!(tegula.exists(), "build `tegula` first, or test the whole workspace");
    let flags =
        ["compile", "../tunable/add.mlir", "--target", "cpu,sm_80,sm_90", "--emit", "bundle", "--no-cache", "-o"];
    output(Command::new(tegula).args(flags).arg(&bundle));

    // A copy made here would be open for writing while the other test forks, and so could not be run.
    output(Command::new("cp").arg(PROGRAM).arg(&program));
    for device in ["cpu", "sim"] {
        let printed = output(Command::new(&program).arg(&bundle).arg(device).env_clear().env("PATH", &folder));
        assert_eq!(printed, "3000 sums, from 0.5 to 2999.5, with a total of 4500000\n");
    }
}

#[test]
fn the_other_runs_a_model() {
    let input = Path::new(env!("CARGO_TARGET_TMPDIR")).join("run-model.npy");
    npy::write(&input, &Buffer::from_slice(&[2, 3], &[1f32, -2.0, 3.0, 0.0, 5.0, -1.0]).unwrap()).unwrap();
    for device in ["cpu", "sim"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_run-model"));
        let printed =
            output(command.args(["../../tools/tests/programs/version_2.bundle", device]).arg(&input).env_clear());
        assert_eq!(
            printed,
            "f32[2, 5], starting [-28.0, -15.0, -14.0, -35.0, -5.0, 11.0, 24.0, 22.0]\n\
             f32[6], starting [1.0, -2.0, 3.0, 0.0, 5.0, -1.0]\n"
        );
    }
}

#[test]
fn it_depends_on_no_compiler_crate() {
    let flags = ["tree", "--offline", "--locked", "--edges", "normal,build", "--prefix", "none"];
    let tree = output(Command::new(env!("CARGO")).args(flags));
    let names = tree.lines().filter_map(|line| line.split(' ').next());
    let is_suspect = |name: &&str| ["tegula", "mlir", "melior", "llvm", "pyo3"].iter().any(|part| name.contains(part));
    let allowed = ["tegula-runtime", "tegula-service", "tegula-sim"];
    let suspects: Vec<_> = names.filter(is_suspect).collect();
    assert!(suspects.contains(&allowed[0]) && suspects.iter().all(|name| allowed.contains(name)), "{tree}");
}
