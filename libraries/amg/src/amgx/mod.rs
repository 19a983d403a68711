//! AmgX's configurations, as a [`Config`].
//!
//! Both of AmgX's forms are a flat list of settings, each in a *scope*. A setting that names a solver may open a scope
//! for it, and the solver reads that scope alone. Every setting that no solver reads, or that is met in another way
//! than it asks, gets a note.
//!
//! ```
//! use tegula_amg::amgx::Configuration;
//!
//! let text = "config_version=2, solver(s)=PCG, s:monitor_residual=1, s:preconditioner(p)=GS, p:max_iters=1, \
//!             p:symmetric_GS=1";
//! let parsed = Configuration::parse(text)?;
//! assert_eq!(parsed.config.iterations, Some(100));
//! assert_eq!(parsed.notes, ["s:preconditioner=GS is replaced by MULTICOLOR_GS"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod json;
mod keys;
mod multigrid;
mod settings;
mod solvers;
mod string;
#[cfg(test)]
mod tests;

use serde::Serialize;
use tegula_base::Result;

use self::settings::{Settings, TOP};
use self::solvers::Translator;
use crate::config::Config;

/// How many solvers may lie one inside another.
const MAX_DEPTH: usize = 8;

/// What one of AmgX's configurations asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Configuration {
    /// The solver.
    pub config: Config,
    /// A line for each key that is ignored or substituted, and for each trap that the configuration falls into.
    pub notes: Vec<String>,
    /// Whether the hierarchy is printed after the set-up.
    pub prints_grid: bool,
    /// Whether the residuals are printed after a solve.
    pub prints_residuals: bool,
    /// Whether the times are.
    pub prints_timings: bool,
    /// Whether a second set-up, for a matrix of the same pattern, keeps the coarsening of the first.
    pub reuses_structure: bool,
    /// Whether a file without a right-hand side gets the sums of its rows, rather than ones.
    pub rhs_from_matrix: bool,
}

impl Configuration {
    /// Reads JSON, or a list of `scope:key(new scope)=value`. An unknown key or value is an error.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let mut settings = Settings::default();
        if text.trim_start().starts_with(['{', '[']) {
            json::read(text, &mut settings)?;
        } else {
            string::read(text, &mut settings)?;
        }
        settings.whole(TOP, "config_version");
        let rhs_from_matrix = settings.flag(TOP, "rhs_from_a");
        Ok(Self { rhs_from_matrix, ..Translator::new(settings).finish()? })
    }
}
