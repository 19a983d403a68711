//! NumPy's `.npy` files, and Matrix Market's.

#![no_main]

use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use tempfile::NamedTempFile;

/// Both readers take a path.
static FILE: LazyLock<NamedTempFile> =
    LazyLock::new(|| NamedTempFile::new_in(env!("CARGO_MANIFEST_DIR").to_owned() + "/corpus").unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    FILE.as_file().write_all_at(input, 0).unwrap();
    FILE.as_file().set_len(input.len() as u64).unwrap();
    _ = tegula_runtime::npy::read(FILE.path());
    _ = tegula_amg::market::read(FILE.path());
});
