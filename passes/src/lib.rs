//! Tegula's analyses, transforms, conversions and pipelines.
