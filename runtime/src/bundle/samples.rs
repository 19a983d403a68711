//! Bundles for tests. Their objects are only labels, since nothing here loads them.

use super::{Bundle, CpuCode, GpuCode};
use crate::cpu::Kind;
use crate::{DType, Parameter, Signature};

pub(super) fn native(entry: &str, target: &str, features: &[&str]) -> CpuCode {
    let architecture = if target == "aarch64" { target } else { "x86_64" };
    CpuCode {
        target: target.into(),
        architecture: architecture.into(),
        features: features.iter().map(|&feature| feature.into()).collect(),
        signature: Signature::new(entry, vec![Parameter::Pointer(DType::F32)], vec![]),
        contract: Default::default(),
        kind: Kind::Function,
        object: format!("{entry}\r\n\0{target}").into(),
    }
}

pub(super) fn ptx(entry: &str, target: &str) -> GpuCode {
    let text = format!(".version 8.0\n.target {target}\n.entry {entry}(.param .u32 n) .reqntid 32 {{ ret; }}\n");
    GpuCode::new(target.trim_end_matches('a'), entry, text).unwrap()
}

pub(super) fn merged(parts: impl IntoIterator<Item: Into<Bundle>>) -> Bundle {
    parts.into_iter().map(Into::into).try_fold(Bundle::default(), Bundle::merge).unwrap()
}
