//! The settings of a configuration, and what becomes of each.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use tegula_base::{Result, ensure, error};

use super::keys::{Key, Kind, Value, excerpt};

/// The scope of what is given outside any solver.
pub(super) const TOP: &str = "default";

/// What version 1 called two keys.
const OLD_KEYS: [(&str, &str); 2] = [("smoother_weight", "relaxation_factor"), ("min_block_rows", "min_coarse_rows")];
/// The same for solvers, and a misspelling that FiPy sends.
const OLD_SOLVERS: [(&str, &str); 3] =
    [("JACOBI", "BLOCK_JACOBI"), ("JACOBI_NO_CUSP", "BLOCK_JACOBI"), ("PCIBCGSTAB", "PBICGSTAB")];

struct Setting {
    scope: String,
    key: Key,
    value: Value,
    /// The scope that the solver which it names reads.
    opens: String,
    is_read: bool,
    /// Why it has no effect, in case it is never read.
    why_unread: Option<String>,
    /// Each continues a sentence that the setting begins.
    remarks: Vec<String>,
}

/// Reading a setting marks it, so that those which have no effect can be listed at the end.
#[derive(Default)]
pub(super) struct Settings {
    given: Vec<Setting>,
    positions: BTreeMap<(String, &'static str), usize>,
    /// The notes that are about no setting in `given`.
    notes: Vec<String>,
}

/// A key in its scope, as the string form writes it.
pub(super) fn label(scope: &str, key: &str) -> String {
    if scope == TOP { excerpt(key) } else { format!("{}:{}", excerpt(scope), excerpt(key)) }
}

fn renamed<'a>(name: &'a str, renamings: &[(&str, &'static str)]) -> &'a str {
    renamings.iter().find(|(old, _)| *old == name).map_or(name, |(_, new)| new)
}

/// The key of this name, or of this former name.
pub(super) fn key(scope: &str, name: &str) -> Result<Key> {
    let found = Key::named(renamed(name, &OLD_KEYS));
    found.map_err(|error| if scope == TOP { error } else { error!(Value, "in scope `{}`: {error}", excerpt(scope)) })
}

impl Settings {
    /// Adds a setting, in place of any of the same key and scope.
    pub fn give(&mut self, scope: &str, name: &str, text: &str, opens: Option<&str>) -> Result<()> {
        let (key, place) = (key(scope, name)?, label(scope, name));
        ensure!(opens.is_none() || key.kind == Kind::Solver, Value, "{place} is no solver, so it cannot have a scope");
        let word = if key.kind == Kind::Solver { renamed(text, &OLD_SOLVERS) } else { text };
        let mut value = key.value(word).map_err(|error| error!(Value, "{place}: {error}"))?;
        let mut is_as_written = key.name == name && word == text;
        if let (Kind::Flag | Kind::Whole(..), Value::Number(number)) = (key.kind, &mut value) {
            is_as_written &= number.fract() == 0.0;
            *number = number.trunc();
        }

        let mut remarks = Vec::new();
        if !is_as_written {
            remarks.push(format!("stands for {name}={}", excerpt(text)));
        }
        let position = *self.positions.entry((scope.into(), key.name)).or_insert(self.given.len());
        if position < self.given.len() {
            remarks.push("is the last of several values, and the others are ignored".into());
        }
        let (scope, opens) = (scope.into(), opens.unwrap_or(TOP).into());
        let setting = Setting { scope, key, value, opens, is_read: false, why_unread: None, remarks };
        match self.given.get_mut(position) {
            Some(earlier) => *earlier = setting,
            None => self.given.push(setting),
        }
        Ok(())
    }

    fn find(&mut self, scope: &str, name: &'static str) -> Option<&mut Setting> {
        self.positions.get(&(scope.into(), name)).map(|&position| &mut self.given[position])
    }

    /// What was given, if anything. This does not count as reading it.
    pub fn peek(&mut self, scope: &str, name: &'static str) -> Option<Value> {
        self.find(scope, name).map(|setting| setting.value)
    }

    /// What was given or else the default: a scope inherits nothing.
    fn read(&mut self, scope: &str, name: &'static str) -> Value {
        if let Some(setting) = self.find(scope, name) {
            setting.is_read = true;
            return setting.value;
        }
        Key::named(name).ok().and_then(|key| key.default()).expect("a key that is read has a default")
    }

    pub fn number(&mut self, scope: &str, name: &'static str) -> f64 {
        let Value::Number(number) = self.read(scope, name) else { unreachable!("`{name}` takes no number") };
        number
    }

    /// A negative number, by which AmgX means "none", gives 0.
    pub fn whole(&mut self, scope: &str, name: &'static str) -> usize {
        self.number(scope, name) as usize
    }

    pub fn flag(&mut self, scope: &str, name: &'static str) -> bool {
        self.number(scope, name) != 0.0
    }

    pub fn word(&mut self, scope: &str, name: &'static str) -> &'static str {
        let Value::Word(word) = self.read(scope, name) else { unreachable!("`{name}` takes no word") };
        word
    }

    /// The scope of the solver that a key names.
    pub fn opened(&mut self, scope: &str, name: &'static str) -> String {
        self.find(scope, name).map_or(TOP, |setting| &setting.opens).into()
    }

    /// Says something about a setting, if it was given.
    pub fn remark(&mut self, scope: &str, name: &'static str, remark: impl Display) {
        let remark = remark.to_string();
        if let Some(setting) = self.find(scope, name).filter(|setting| !setting.remarks.contains(&remark)) {
            setting.remarks.push(remark);
        }
    }

    /// Says why a setting has no effect. That is reported unless another solver, of the same scope, reads it.
    pub fn ignore(&mut self, scope: &str, name: &'static str, why: impl Display) {
        if let Some(setting) = self.find(scope, name) {
            setting.why_unread.get_or_insert_with(|| why.to_string());
        }
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// The notes, once all that matters has been read. No setting has more than one.
    pub fn into_notes(self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let notes = self.given.into_iter().filter_map(Setting::into_note).chain(self.notes);
        notes.filter(|note| seen.insert(note.clone())).collect()
    }
}

impl Setting {
    /// Whether it asks for what happens if it is not read.
    fn is_met_anyway(&self) -> bool {
        let is_neutral = self.key.why_ignored.is_some() && self.key.default() == Some(self.value);
        let is_off = self.key.kind == Kind::Flag && self.value == Value::Number(0.0);
        is_neutral || is_off || self.value == Value::Word("NOSOLVER") || self.key.name == "determinism_flag"
    }

    fn into_note(mut self) -> Option<String> {
        if self.key.name == "determinism_flag" && self.scope != TOP {
            self.remarks.push("belongs at the top level, but results are deterministic anyway".into());
        }
        if !self.is_read && !self.is_met_anyway() {
            let unused = match self.scope.as_str() {
                TOP => "no solver reads it from the top level, and scopes inherit nothing",
                _ => "no solver reads it from this scope, and scopes inherit nothing",
            };
            let why = self.key.why_ignored.or(self.why_unread.as_deref()).unwrap_or(unused);
            self.remarks.push(format!("is ignored: {why}"));
        }
        let place = label(&self.scope, self.key.name);
        let subject = if self.key.kind == Kind::Text { place } else { format!("{place}={}", self.value) };
        (!self.remarks.is_empty()).then(|| format!("{subject} {}", self.remarks.join("; it ")))
    }
}
