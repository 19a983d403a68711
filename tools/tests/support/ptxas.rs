//! NVIDIA's assembler, the judge of our PTX. It needs no GPU.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The program: `$PTXAS`, or else the one that `scripts/setup.sh` installs, or else the one on `PATH`.
pub fn path() -> PathBuf {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../.venv/bin/ptxas");
    env::var_os("PTXAS").map(PathBuf::from).or(installed.exists().then_some(installed)).unwrap_or("ptxas".into())
}

/// Panics unless `ptxas` assembles `ptx` for the target that it names, with nothing left to link.
pub fn assemble(ptx: &str) {
    let target = ptx.lines().find_map(|line| line.strip_prefix(".target ")).expect("PTX names its target");
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("kernel.ptx");
    fs::write(&source, ptx).unwrap();
    let output = Command::new(path())
        .args(["--gpu-name", target, "--output-file"])
        .args([&folder.path().join("kernel.cubin"), &source])
        .output()
        .expect("cannot run `ptxas`; install it with `scripts/setup.sh`, or set PTXAS to its path");
    assert!(output.status.success(), "{}\n{ptx}", String::from_utf8_lossy(&output.stderr));
}
