//! Shell scripts play back ends that are broken in each way.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tegula_service::{Emit, Options, Pool, Request, Target};

/// One test, since a script cannot be run while a fork on another thread still holds it open for writing.
#[test]
fn each_failure_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("backend");
    let mut options = Options::default();
    options.program = path.clone();
    let pool = Pool::new(options);
    let request = Request { mlir: String::new(), target: Target::host(), emit: Emit::Object, entry: None };
    let missing = pool.compile(request.clone()).unwrap_err().to_string();
    assert!(missing.contains("cannot start the back end") && missing.contains("TEGULA_BACKEND"), "{missing}");

    for (script, expected) in [
        ("kill -9 $$", "died before it replied (signal: 9 (SIGKILL))"),
        ("echo 'LLVM ERROR: no' >&2; exit 3", "(exit status: 3)\n  LLVM ERROR: no"),
        ("echo 'some other program'", "does not answer as a Tegula back end"),
        (r"printf '\177TEGULA\n\013\0\0\0\0\0\0\0\003\0\0\0\0\0\0\0009.9'", "is version 9.9, not 0."),
    ] {
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        let message = pool.compile(request.clone()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
