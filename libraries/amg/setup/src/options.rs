//! The ways to make a coarser level.

use serde::{Deserialize, Serialize};

/// How a coarser level is made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Coarsening {
    /// Some points are kept, and the others are interpolated from them.
    Classical(Classical),
    /// Points are joined in pairs, several times over.
    Pairwise(Pairwise),
    /// Each point is joined with its neighbours, and the interpolation is smoothed.
    Smoothed(Smoothed),
}

/// The settings of classical coarsening.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Classical {
    /// How the coarse points are chosen.
    pub selector: Selector,
    /// How the others are interpolated.
    pub interpolation: Interpolation,
    /// An entry is strong if it reaches this part of its row's greatest, among those of the opposite sign to the
    /// diagonal. It is 0.25 by default.
    pub strength: f64,
    /// A row whose sum exceeds this part of its diagonal has no strong entries. It is 0.9 by default.
    pub max_row_sum: f64,
    /// The most weights that a row of the interpolation keeps. It is 4 by default.
    pub max_weights: Option<usize>,
    /// Weights below this part of their row's greatest are dropped. It is 0.3 by default.
    pub truncation: f64,
}

impl Default for Classical {
    fn default() -> Self {
        let (selector, interpolation) = (Selector::Hmis, Interpolation::DistanceTwo);
        Self { selector, interpolation, strength: 0.25, max_row_sum: 0.9, max_weights: Some(4), truncation: 0.3 }
    }
}

/// How classical coarsening chooses its coarse points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Selector {
    /// An independent set, by pseudo-random weights.
    Pmis,
    /// The first pass of Ruge and Stüben within blocks of rows, and PMIS for what that leaves.
    Hmis,
}

/// How classical coarsening interpolates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Interpolation {
    /// From a point's strong coarse neighbours.
    Direct,
    /// From theirs too: "extended+i".
    DistanceTwo,
}

/// The settings of pairwise aggregation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Pairwise {
    /// How many times points are paired for each level, so 3 gives aggregates of about 8. It is 2 by default.
    pub passes: usize,
}

impl Default for Pairwise {
    fn default() -> Self {
        Self { passes: 2 }
    }
}

/// The settings of smoothed aggregation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Smoothed {
    /// An entry is strong if its magnitude reaches this part of the geometric mean of its row's and its column's
    /// diagonals. In a row where none does, those that reach half of the greatest are. It is 0 by default.
    pub strength: f64,
}
