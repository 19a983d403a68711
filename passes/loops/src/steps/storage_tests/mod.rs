//! Tests of the steps that move storage.

mod machine;
mod pipelines;
mod random;
