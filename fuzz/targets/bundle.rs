//! Bundles of kernels and of models. Their code is never loaded.
//!
//! An input is a manifest, a zero byte and the sections. It is given a right header and checksum, without which nearly
//! nothing would reach the decoder.

#![no_main]

use tegula_runtime::{Bundle, Model};

const MAGIC: &[u8] = b"\x89TEGULA\r\n\x1a\n\0";

fn sealed(version: u32, input: &[u8]) -> Vec<u8> {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let (manifest, sections) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let size = MAGIC.len() + 4 + 8 + 8 + manifest.len() + sections.len() + 4;
    let sizes = [size, manifest.len()].map(|size| (size as u64).to_le_bytes());
    let mut file = [MAGIC, &version.to_le_bytes(), sizes.as_flattened(), manifest, sections].concat();
    file.extend(crc32fast::hash(&file).to_le_bytes());
    file
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // As it is, it tries the header.
    _ = Bundle::from_bytes(input);
    if let Ok(bundle) = Bundle::from_bytes(&sealed(Bundle::VERSION, input)) {
        _ = bundle.best_here(None);
        assert_eq!(Bundle::from_bytes(&bundle.to_bytes()), Ok(bundle));
    }
    if let Ok(model) = Model::from_bytes(&sealed(Model::VERSION, input)) {
        Model::from_bytes(&model.to_bytes()).unwrap();
    }
});
