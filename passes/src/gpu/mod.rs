//! From tiles to threads. A block of threads runs each program of a kernel, and shares out each of its tiles.
//!
//! | Pass | Decides |
//! |---|---|
//! | `tile-expand-views` | nothing: views become tiles of pointers, so that there is one kind of access |
//! | `simt-guard-remainders` | which signs to check at run time, so that wrapped rows are known to be neighbours |
//! | `simt-measure-accesses` | how wide each access can be, and which of its addresses share a pointer |
//! | `simt-select-tensor-cores` | what multiplies each dot |
//! | `simt-assign-layouts` | which register of which thread holds each element, and which tiles go to shared memory |
//! | `simt-sink-waits` | what overlaps an asynchronous product |
//! | `simt-pipeline` | which loads become asynchronous copies, and how far ahead they run |
//! | `simt-skew-products` | which products start an iteration late, to overlap arithmetic |
//! | `simt-allocate-shared` | where in shared memory they go |
//! | `simt-place-barriers` | where threads must wait for each other |
//! | `convert-tile-to-gpu` | nothing: it writes out what one thread does |
//!
//! Up to the last, the IR is still a tile program with the same meaning, and runs as one.

mod allocate;
mod assign;
mod barriers;
mod buffers;
mod coalesce;
mod conversions;
mod distribute;
mod dots;
mod encoding;
mod hazards;
mod maps;
mod measure;
#[cfg(test)]
mod move_tests;
mod pipeline;
mod propagate;
mod remainders;
mod rules;
mod scratch;
mod skew;
mod strides;
mod supply;
mod tensor_cores;
#[cfg(test)]
mod tests;
mod views;
mod warps;

use tegula_dialects::ptx;
use tegula_dialects::tile::RmwKind;
use tegula_ir::{Diagnostic, Ir, OptionValue, Registry, Result, Type};

/// The name of the `gpu.module` that holds the kernels.
pub(crate) const KERNELS: &str = "kernels";

/// On a function: it launches kernels, and is none itself.
pub(crate) const HOST: &str = "tile.host";

/// On a kernel: the warps of its blocks, unless the pipeline says otherwise.
pub(crate) const NUM_WARPS: &str = "tile.num_warps";

pub(crate) fn is_host(function: &Ir) -> bool {
    function.attr(function.root(), HOST).is_some()
}

/// Marks a kernel whose launcher passes no tensor maps, which bulk copies need.
pub(crate) const NO_BULK_COPIES: &str = "tile.no_bulk_copies";

/// Adds the passes of this module.
pub(crate) fn register(registry: &mut Registry) {
    registry.pass(&views::EXPAND_VIEWS).pass(&assign::ASSIGN_LAYOUTS).pass(&allocate::ALLOCATE_SHARED);
    registry.pass(&remainders::GUARD_REMAINDERS).pass(&measure::MEASURE_ACCESSES).pass(&pipeline::PIPELINE);
    registry.pass(&tensor_cores::SELECT_TENSOR_CORES).pass(&tensor_cores::SINK_WAITS).pass(&skew::SKEW_PRODUCTS);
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

    fn has_stmatrix(self) -> bool {
        self == Self::Sm90
    }

    /// The most `element`s that one instruction can update atomically, if there is such an instruction.
    fn longest_atomic(self, kind: RmwKind, element: Type) -> Option<usize> {
        let (exists, bytes) = (ptx::Atomic::exists(kind, element, 1), element.bytes()?);
        match (self, kind == RmwKind::Add && element.is_float()) {
            (Self::Sm80, true) if element == Type::BF16 => None,
            (Self::Sm80, true) if bytes == 2 => Some(2),
            (Self::Sm90, true) if matches!(bytes, 2 | 4) => Some(16 / bytes),
            _ => exists.then_some(1),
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
