//! The searches that come with Tegula, by name.

use tegula_ir::{Diagnostic, OptionValue, Result};

use super::baselines::Guess;
use super::{Beam, Exhaustive, Random, Search};

/// A search with its usual settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// [`Beam`].
    #[default]
    Beam,
    /// The best guess at every decision, with no search. It is quick, and leans little on the estimates.
    Guess,
    /// [`Random`], with 200 samples.
    Random,
    /// [`Exhaustive`], up to 20,000 schedules.
    Exhaustive,
}

impl Strategy {
    /// The search itself.
    pub fn search(self) -> Box<dyn Search> {
        match self {
            Self::Beam => Box::new(Beam::default()),
            Self::Guess => Box::new(Guess),
            Self::Random => Box::new(Random { samples: 200, seed: 0 }),
            Self::Exhaustive => Box::new(Exhaustive { limit: 20_000 }),
        }
    }
}

impl OptionValue for Strategy {
    fn parse(text: &str) -> Result<Self> {
        match text {
            "beam" => Ok(Self::Beam),
            "guess" => Ok(Self::Guess),
            "random" => Ok(Self::Random),
            "exhaustive" => Ok(Self::Exhaustive),
            _ => Err(Diagnostic::new(format!("expected `beam`, `guess`, `random` or `exhaustive`, found `{text}`"))),
        }
    }

    fn placeholder() -> String {
        "beam|guess|random|exhaustive".into()
    }
}
