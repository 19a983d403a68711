//! Users keep models, so this one must run for as long as version 2 is read. Never make it again: if it fails, the
//! format has changed, and that needs a new version. It is the model of `models.rs` for x86-64-v3, aarch64 and sm_80.

use tegula::runtime::Model;
use tegula::runtime::gpu::Device;

use crate::models::{expected, input};

const FILE: &[u8] = include_bytes!("version_2.bundle");

#[test]
fn it_runs_and_is_written_as_it_was() {
    let model = Model::from_bytes(FILE).unwrap();
    assert_eq!([model.run(&input()), model.run_on(&Device::simulator(80), &input())], [Ok(expected()), Ok(expected())]);
    assert!(model.to_bytes() == FILE);
}

fn manifest() -> &'static str {
    let size = u64::from_le_bytes(FILE[24..32].try_into().unwrap());
    str::from_utf8(&FILE[32..][..size as usize]).unwrap()
}

/// The file as a faulty writer would make it, which gets the sizes and the checksum right.
fn with_manifest(changed: &str) -> Vec<u8> {
    // Spaces keep the weights aligned.
    let changed = changed.to_owned() + &" ".repeat(manifest().len().wrapping_sub(changed.len()) % 64);
    let sections = &FILE[32 + manifest().len()..FILE.len() - 4];
    let sizes = [32 + changed.len() + sections.len() + 4, changed.len()].map(|size| (size as u64).to_le_bytes());
    let body = [&FILE[..16], sizes.as_flattened(), changed.as_bytes(), sections].concat();
    [&body[..], &crc32fast::hash(&body).to_le_bytes()].concat()
}

#[test]
fn a_right_checksum_earns_no_trust() {
    for (from, to, expected) in [
        (r#""weights":[60,"#, r#""weights":[6000,"#, "a weight runs past its end"),
        (r#""weights":[60,40]"#, r#""weights":[60]"#, "more sections than its manifest lists"),
        (r#"{"weight":1}"#, r#"{"weight":2}"#, "there is no weight 2"),
        (r#""code":0,"#, r#""code":99,"#, "there is no code 99"),
        (r#""kernel":0"#, r#""kernel":1"#, "the code has no kernel 1"),
        (r#""strides":[1,3]"#, r#""strides":[1,4]"#, "does not fit in 60 bytes"),
        (r#""strides":[1,3]"#, r#""strides":[-1,3]"#, "does not fit in 60 bytes"),
        (r#""to":1,"from":0"#, r#""to":2,"from":0"#, "a copy can only go to a temporary"),
        (r#""flag":4"#, r#""flag":44"#, "the program has no slot 44"),
        (r#""shape":[6]"#, r#""shape":[7]"#, "does not give the model's outputs"),
    ] {
        let outcome = Model::from_bytes(&with_manifest(&manifest().replacen(from, to, 1)));
        let message = outcome.err().map(|error| error.to_string()).unwrap_or_default();
        assert!(message.contains(expected), "{to} gave `{message}`");
    }
}

#[test]
fn no_number_in_the_manifest_makes_reading_panic() {
    let (text, mut refusals) = (manifest(), 0);
    for start in (1..text.len()).filter(|&at| text[at - 1..].starts_with([':', '[', ','])) {
        let rest = text[start..].trim_start_matches(|letter: char| letter.is_ascii_digit());
        for number in [0, i64::MAX as u64, u64::MAX].into_iter().filter(|_| rest.len() < text.len() - start) {
            let changed = format!("{}{number}{rest}", &text[..start]);
            refusals += usize::from(Model::from_bytes(&with_manifest(&changed)).is_err());
        }
    }
    assert!(refusals > 100);
}
