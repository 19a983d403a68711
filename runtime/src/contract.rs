//! What a function's callers must know that its types do not say.

use serde::{Deserialize, Serialize};

/// How a function uses its arguments and its launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Contract {
    /// The positions of the buffers that it is known never to change.
    pub read_only: Vec<usize>,
    /// Whether a buffer that it changes may overlap another.
    pub may_alias: bool,
    /// Whether it asks for its program's id, or for the grid's size.
    pub reads_grid: bool,
}
