//! Tegula's analyses, transforms, conversions and pipelines.

mod affine_to_gpu;
pub mod analysis;
pub mod cleanup;
mod contractions;
mod convert;
mod cpu;
pub mod egraph;
mod fast_math;
mod gpu;
mod graph;
pub mod layout;
mod math;
mod peel;
mod pipelines;
#[doc(hidden)]
pub mod triton;
mod views;

pub use tegula_autodiff as autodiff;
use tegula_ir::Registry;
pub use tegula_loops as loops;

/// Adds every pass and pipeline of this crate to `registry`.
pub fn register(registry: &mut Registry) {
    gpu::register(registry);
    tegula_autodiff::register(registry);
    tegula_loops::register(registry);
    registry.pass(&contractions::CONTRACTIONS_TO_TILE);
    registry.pass(&affine_to_gpu::AFFINE_TO_GPU);
    registry.pass(&convert::lower_affine::LOWER_AFFINE);
    registry.pass(&convert::ptx_to_llvm::CONVERT_PTX_TO_LLVM);
    registry.pass(&cpu::buffers::LOWER_BUFFERS);
    registry.pass(&cpu::allocations::PLACE_BUFFERS);
    registry.pass(&cpu::cores::OUTLINE_CORES);
    registry.pass(&cpu::to_affine::TILE_TO_AFFINE);
    registry.pass(&cpu::vectorize::VECTORIZE);
    registry.pass(&cpu::launch::LOWER_LAUNCH);
    registry.pass(&fast_math::FAST_MATH);
    registry.pass(&graph::GRAPH_OPTIMIZE);
    registry.pass(&graph::GRAPH_TO_AFFINE);
    registry.pass(&math::EXPAND_MATH);
    registry.pass(&pipelines::CPU);
    registry.pass(&pipelines::EXPOSE_LOOPS);
    registry.pass(&pipelines::GPU);
    registry.pass(&pipelines::TILE_OPTIMIZE);
    registry.pass(&cleanup::CANONICALIZE);
    registry.pass(&cleanup::CSE);
    registry.pass(&cleanup::DCE);
    registry.pass(&cleanup::HOIST_INVARIANTS);
    registry.pass(&cleanup::INLINE);
    registry.pass(&cleanup::OPTIMIZE_RANGES);
    registry.pass(&cleanup::SCCP);
    registry.pass(&cleanup::MEM2REG);
    registry.pass(&convert::scf_to_cf::CONVERT_SCF_TO_CF);
    registry.pass(&peel::PEEL_LOOPS);
    registry.pass(&cleanup::SYMBOL_DCE);
    registry.pass(&triton::DROP_HINTS);
    registry.pass(&triton::IMPORT_TRITON);
    registry.pass(&views::SINK_INCREMENTS);
    registry.pass(&views::INFER_VIEWS);
    registry.pass(&egraph::EGRAPH);
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/writing-passes.md")]
struct WritingPasses;

#[cfg(doctest)]
#[doc = include_str!("../../docs/analysis.md")]
struct Analyses;

#[cfg(doctest)]
#[doc = include_str!("../../docs/rules.md")]
struct Rules;

#[cfg(doctest)]
#[doc = include_str!("../../docs/egraph.md")]
struct EqualitySaturation;

#[cfg(doctest)]
#[doc = include_str!("../../docs/schedules.md")]
struct Schedules;
