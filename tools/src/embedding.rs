//! What the Python package shares with the command line. None of it is promised to anyone else.

use tegula_ir::{Ir, ParseOptions, Registry, Result};

pub use crate::console::Source;
pub use crate::explore::Exploration;
use crate::template::Definitions;
pub use crate::tune::{Memo, Standings, race};

/// Parses `source` as `tegula compile` does, with its named sizes at their defaults.
pub fn parse(registry: &Registry, source: &Source) -> Result<Ir> {
    crate::cli::refuse_ptx(source)?;
    Definitions::default().expand(source)?.parse(registry, &ParseOptions::default())
}
