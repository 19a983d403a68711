//! A folder in which a test runs the tools through the shell.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

pub struct Workspace(TempDir);

impl Workspace {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Runs a line of the shell in the folder, with the tools on `PATH`.
    pub fn run(&self, line: &str) -> Output {
        let tools = std::path::Path::new(env!("CARGO_BIN_EXE_tegula")).parent().unwrap();
        let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
        Command::new("sh").args(["-c", line]).env("PATH", path).current_dir(&self.0).output().unwrap()
    }

    pub fn succeeds(&self, line: &str) {
        let output = self.run(line);
        assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Checks a failure's status and message, and that it left nothing behind.
    pub fn fails(&self, line: &str, status: i32, expected: &[&str]) {
        let files = || fs::read_dir(&self.0).unwrap().count();
        let (before, output) = (files(), self.run(line));
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{line}\n{message}");
        assert!(expected.iter().all(|part| message.contains(part)), "{line}\n{message}");
        assert_eq!((files(), output.stdout.len()), (before, 0), "`{line}` left output");
    }
}
