//! What a function's callers must know that its types do not say.

use serde::{Deserialize, Serialize};

use crate::formula::{Formula, Operand, Term};
use crate::{Argument, Result, error};

/// How a function uses its arguments and its launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Contract {
    /// What its file calls each parameter, without the `%`. It is empty if that is not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parameter_names: Vec<String>,
    /// The positions of the buffers that it is known never to change.
    pub read_only: Vec<usize>,
    /// Whether a buffer that it changes may overlap another.
    pub may_alias: bool,
    /// Whether it asks for its program's id, or for the grid's size.
    #[doc(hidden)]
    pub reads_grid: bool,
    /// The programs along each axis, if its file has a `tegula.grid`.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grid: Vec<Formula>,
    /// What must be true of its arguments, by its file's `tegula.require`.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<Formula>,
}

impl Contract {
    /// Checks that `arguments` meet each `tegula.require` of its file, as a launch does.
    pub fn check(&self, arguments: &[Argument]) -> Result<()> {
        self.requirements.iter().try_for_each(|requirement| check(requirement, arguments))
    }

    /// Checks the requirements that ask for no size that is unknown, for a launch that may have only addresses.
    pub(crate) fn check_numbers(&self, arguments: &[impl Operand]) -> Result<()> {
        let has_shape = |position: usize| arguments.get(position).is_some_and(|argument| argument.shape().is_some());
        let is_unknown = |term: &Term| matches!(*term, Term::Size(position, _) if !has_shape(position));
        let is_known = |formula: &&Formula| !formula.terms().iter().any(is_unknown);
        self.requirements.iter().filter(is_known).try_for_each(|requirement| check(requirement, arguments))
    }

    /// [Checks](Self::check) `arguments`, and gives the grid for them if its file has a `tegula.grid`.
    pub fn grid_for(&self, arguments: &[Argument]) -> Result<Option<[u32; 3]>> {
        self.check(arguments)?;
        let mut grid = [1; 3];
        for (slot, axis) in grid.iter_mut().zip(&self.grid) {
            *slot = axis.programs(axis.evaluate(arguments)?)?;
        }
        Ok((!self.grid.is_empty()).then_some(grid))
    }
}

fn check(requirement: &Formula, arguments: &[impl Operand]) -> Result<()> {
    match requirement.evaluate(arguments)? {
        0 => Err(error!("the arguments do not meet the requirement `{requirement}`")),
        _ => Ok(()),
    }
}
