//! Tegula's dialects: their ops, semantics and folds.
