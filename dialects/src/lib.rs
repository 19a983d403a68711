//! Tegula's dialects, a module each: their ops, semantics and folds.
//!
//! Those that upstream MLIR has too keep its syntax. Only what an outside crate could use is used here.

pub mod affine;
pub mod arith;
pub mod cf;
pub mod func;
pub mod gpu;
pub mod graph;
pub mod index;
pub mod llvm;
pub mod math;
pub mod memref;
mod mixed;
pub mod nvvm;
pub mod ptx;
pub mod scf;
pub mod simt;
pub mod tile;
pub mod tt;
pub mod ub;
pub mod vector;

use tegula_ir::Registry;

/// Adds every dialect of this crate to `registry`.
pub fn register(registry: &mut Registry) {
    registry.dialect(&simt::DIALECT);
    registry.dialect(&gpu::DIALECT);
    registry.dialect(&cf::DIALECT);
    registry.dialect(&func::DIALECT);
    registry.dialect(&scf::DIALECT);
    registry.dialect(&affine::DIALECT);
    registry.dialect(&memref::DIALECT);
    registry.dialect(&vector::DIALECT);
    registry.dialect(&arith::DIALECT);
    registry.dialect(&math::DIALECT);
    registry.dialect(&index::DIALECT);
    registry.dialect(&tile::DIALECT);
    registry.dialect(&graph::DIALECT);
    registry.dialect(&tt::DIALECT).dialect(&tt::GPU_DIALECT);
    registry.dialect(&ub::DIALECT);
    registry.dialect(&llvm::DIALECT).dialect(&nvvm::DIALECT).dialect(&ptx::DIALECT);
}
