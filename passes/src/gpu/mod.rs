//! From tiles to threads. A block of threads runs each program of a kernel, and shares out each of its tiles.
//!
//! | Pass | Decides |
//! |---|---|
//! | `tile-expand-views` | nothing: views become tiles of pointers, so that there is one kind of access |
//! | `simt-assign-layouts` | which register of which thread holds each element, and which tiles go to shared memory |
//! | `simt-allocate-shared` | where in shared memory they go |
//! | `simt-place-barriers` | where threads must wait for each other |
//! | `convert-tile-to-gpu` | nothing: it writes out what one thread does |
//!
//! Up to the last, the IR is still a tile program with the same meaning, and runs as one.

mod allocate;
mod assign;
mod barriers;
mod coalesce;
mod distribute;
mod encoding;
mod propagate;
mod rules;
mod scratch;
#[cfg(test)]
mod tests;
mod views;

use tegula_ir::{Diagnostic, OptionValue, Registry, Result};

/// Adds the passes of this module.
pub(crate) fn register(registry: &mut Registry) {
    registry.pass(&views::EXPAND_VIEWS).pass(&assign::ASSIGN_LAYOUTS).pass(&allocate::ALLOCATE_SHARED);
    registry.pass(&barriers::PLACE_BARRIERS).pass(&distribute::CONVERT_TILE_TO_GPU);
}

/// A generation of NVIDIA GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Sm80,
    Sm90,
}

impl Target {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sm80 => "sm_80",
            Self::Sm90 => "sm_90",
        }
    }

    /// The most shared memory that a block can ask for.
    fn shared_bytes(self) -> u32 {
        match self {
            Self::Sm80 => 163 << 10,
            Self::Sm90 => 227 << 10,
        }
    }
}

impl OptionValue for Target {
    fn parse(text: &str) -> Result<Self> {
        let known = [Self::Sm80, Self::Sm90].into_iter().find(|target| target.name() == text);
        known.ok_or_else(|| Diagnostic::new(format!("expected `sm_80` or `sm_90`, found `{text}`")))
    }

    fn placeholder() -> String {
        "sm_80|sm_90".into()
    }
}
