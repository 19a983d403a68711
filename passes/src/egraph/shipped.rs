//! The rules that come with Tegula. They are text, like anyone's.

use tegula_ir::{Registry, Result};

use super::rule::RuleSet;

/// Each file's name and text.
const FILES: [(&str, &str); 6] = [
    ("integer.rules", include_str!("rules/integer.rules")),
    ("bits.rules", include_str!("rules/bits.rules")),
    ("index.rules", include_str!("rules/index.rules")),
    ("floats.rules", include_str!("rules/floats.rules")),
    ("tiles.rules", include_str!("rules/tiles.rules")),
    ("dots.rules", include_str!("rules/dots.rules")),
];

impl RuleSet {
    /// All the shipped rules. The registry must have the standard dialects.
    pub fn shipped(registry: &Registry) -> Result<Self> {
        let mut all = Self::default();
        FILES.iter().try_for_each(|(name, text)| all.extend(Self::parse(registry, text, name)?))?;
        Ok(all)
    }
}
