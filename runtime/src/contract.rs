//! What a function's callers must know that its types do not say.

use serde::{Deserialize, Serialize};

use crate::{Argument, Formula, Result, error};

/// How a function uses its arguments and its launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Contract {
    /// The positions of the buffers that it is known never to change.
    pub read_only: Vec<usize>,
    /// Whether a buffer that it changes may overlap another.
    pub may_alias: bool,
    /// Whether it asks for its program's id, or for the grid's size.
    pub reads_grid: bool,
    /// The programs along each axis, if its file has a `tegula.grid`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grid: Vec<Formula>,
    /// What must be true of its arguments, by its file's `tegula.require`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<Formula>,
}

impl Contract {
    /// Checks that `arguments` meet its requirements.
    pub fn check(&self, arguments: &[Argument]) -> Result<()> {
        self.requirements.iter().try_for_each(|requirement| match requirement.evaluate(arguments)? {
            0 => Err(error!("the arguments do not meet the requirement `{requirement}`")),
            _ => Ok(()),
        })
    }

    /// [Checks](Self::check) `arguments`, and gives the grid for them if it knows one.
    pub fn grid_for(&self, arguments: &[Argument]) -> Result<Option<[u32; 3]>> {
        self.check(arguments)?;
        let mut grid = [1; 3];
        for (slot, axis) in grid.iter_mut().zip(&self.grid) {
            let size = axis.evaluate(arguments)?;
            let fitted = i32::try_from(size).ok().and_then(|size| size.try_into().ok());
            *slot =
                fitted.ok_or_else(|| error!("`{axis}` is {size}, but a grid's axis has 0 to {} programs", i32::MAX))?;
        }
        Ok((!self.grid.is_empty()).then_some(grid))
    }
}
