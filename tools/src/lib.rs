//! Tegula: a multi-dialect compiler toolkit that takes MLIR-style text to fast CPU code and to PTX.

pub use tegula_runtime as runtime;
pub use tegula_service as service;
