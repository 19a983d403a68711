//! What the Python package shares with the command line. None of it is promised to anyone else.

use clap::ValueEnum;
use tegula_ir::{Diagnostic, Ir, ParseOptions, Registry, Result};

use crate::Target;
pub use crate::accesses::Accesses;
pub use crate::console::Source;
pub use crate::explore::Exploration;
pub use crate::gpu::Ptx;
pub use crate::interpret::each_program;
pub use crate::routine::Routine;
use crate::template::Definitions;
pub use crate::tune::{Memo, Standings, race};

/// Parses `source` as `tegula compile` does, with its named sizes at their defaults.
pub fn parse(registry: &Registry, source: &Source) -> Result<Ir> {
    crate::cli::refuse_ptx(source)?;
    Definitions::default().expand(source)?.parse(registry, &ParseOptions::default())
}

/// The target that `--target` calls `name`.
pub fn target(name: &str) -> Result<Target> {
    Target::from_str(name, false).map_err(|_| {
        let names: Vec<_> = Target::value_variants().iter().map(Target::to_string).collect();
        Diagnostic::new(format!("there is no target `{name}`; there are {}", names.join(", ")))
    })
}
