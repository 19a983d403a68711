//! Algebraic multigrid and Krylov methods.

pub mod config;
