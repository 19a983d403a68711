//! Tegula's analyses, transforms, conversions and pipelines.

pub mod layout;
