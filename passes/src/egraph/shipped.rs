//! The rule sets that come with the compiler. Each is read once, when it is first wanted.

use std::sync::{LazyLock, OnceLock};

use tegula_ir::{Diagnostic, Registry, Result};

use super::rule::RuleSet;

macro_rules! sets {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("rules/", $name, ".rules")))),*] };
}

const SETS: [(&str, &str); 7] = sets!["integer" "bits" "index" "floats" "tiles" "dots" "graphs"];

static READ: [OnceLock<RuleSet>; SETS.len()] = [const { OnceLock::new() }; SETS.len()];

static DIALECTS: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    registry
});

impl RuleSet {
    /// All the shipped rules.
    pub fn shipped() -> Self {
        Self::shipped_sets(SETS.map(|set| set.0)).expect("the shipped rules have distinct names")
    }

    /// The shipped sets of these names: any of `integer`, `bits`, `index`, `floats`, `tiles`, `dots` and `graphs`.
    pub fn shipped_sets<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let (mut is_wanted, known) = ([false; SETS.len()], SETS.map(|set| set.0));
        for name in names {
            let Some(position) = known.iter().position(|&known| known == name) else {
                let error = Diagnostic::new(format!("there is no shipped rule set `{name}`"));
                return Err(error.help(format!("the sets are `{}`", known.join("`, `"))).suggest(name, known));
            };
            is_wanted[position] = true;
        }
        let mut rules = Self::default();
        for position in (0..SETS.len()).filter(|&position| is_wanted[position]) {
            let (name, text) = SETS[position];
            let read =
                || Self::parse(&DIALECTS, text, &format!("{name}.rules")).unwrap_or_else(|error| panic!("{error}"));
            rules.extend(READ[position].get_or_init(read).clone())?;
        }
        Ok(rules)
    }
}
