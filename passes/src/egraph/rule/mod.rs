//! Rewrite rules, in text or in Rust. docs/rules.md describes the language.
//!
//! ```text
//! divui(x, K) => shrui(x, log2(K)) if power_of_two(K)
//! ```
//!
//! A line is read into terms (`parse`, or `syntax` for Rust), and each direction is typed (`draft`, `infer`) from the
//! ops' own declarations (`signature`). That gives a [`Rule`]: sites for a matcher to fill (`pattern`), conditions on
//! what it found (`formula`), and a plan for the right side's types (`plan`). `apply` then does as little as it can for
//! each match. Nothing here knows of e-graphs, so the checker of rules runs the very code that the pass does.

mod apply;
mod draft;
mod flags;
mod formula;
mod functions;
mod infer;
mod load;
mod operators;
mod parse;
mod pattern;
mod plan;
mod resolve;
mod signature;
mod span;
mod syntax;
mod term;
#[cfg(test)]
mod tests;
mod typing;
mod workspace;

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tegula_ir::{Diagnostic, Location, Name, Position, Registry, Result, Type};

use self::apply::Part;
use self::draft::Loader;
pub(crate) use self::flags::Flags;
pub use self::formula::Matched;
use self::formula::{Binding, Formula};
pub(crate) use self::pattern::{Bindings, Head, Known, Pattern, Site, Step, Wanted};
use self::plan::Slot;
pub use self::signature::{ShapeRule, Typing};
pub use self::syntax::{Arguments, Line, Variable};
pub(crate) use self::term::Literal;
use self::term::Statement;
pub use self::term::Term;
use self::typing::Classes;
pub(crate) use self::workspace::Workspace;

/// One direction of a rule, checked and ready to apply.
#[derive(Clone)]
pub struct Rule {
    name: Arc<str>,
    is_named: bool,
    text: Arc<str>,
    location: Location,
    flags: Flags,
    literals: Vec<Literal>,
    sites: Vec<Site>,
    names: Vec<(Name, Binding)>,
    /// The written types: each of these sites must be in one of its classes.
    elements: Vec<(usize, Vec<Classes>)>,
    conditions: Vec<Formula>,
    slots: Vec<Slot>,
    parts: Vec<Part>,
    /// The node that is the whole right side.
    root: usize,
}

impl Rule {
    /// Its name, or else its text. The second direction of a two-way rule adds ` (reversed)`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its line, without the name and any comment.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where it is written.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The flags in its guard.
    pub(crate) fn flags(&self) -> Flags {
        self.flags
    }

    /// The left side.
    pub(crate) fn sites(&self) -> &[Site] {
        &self.sites
    }

    /// The numbers that are written anywhere in it.
    pub(crate) fn literals(&self) -> &[Literal] {
        &self.literals
    }

    /// Whether the rule may apply with this element type at a site.
    pub(crate) fn admits(&self, site: usize, element: Type) -> bool {
        let Site { classes, element_group, .. } = self.sites[site];
        let mut written = self.elements.iter().filter(|entry| entry.0 == element_group);
        classes.contains(element) && written.all(|entry| allows(&entry.1, element))
    }
}

fn allows(choices: &[Classes], element: Type) -> bool {
    choices.iter().any(|classes| classes.contains(element))
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Rules in order, no two of which were given the same name. Cloning shares them.
///
/// ```
/// use tegula_passes::egraph::RuleSet;
///
/// let mut registry = tegula_ir::Registry::new();
/// tegula_dialects::register(&mut registry);
/// let error = RuleSet::parse(&registry, "x + 0 => x\nx * 1 => y", "my.rules").unwrap_err();
/// assert_eq!(error.to_string(), "my.rules:2:10: error: `y` is not bound by the side that is matched");
/// ```
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    rules: Vec<Arc<Rule>>,
    /// The position of each rule that was given a name.
    named: FxHashMap<Arc<str>, usize>,
}

impl RuleSet {
    /// Reads and checks `text`, which errors say is in `file`. It may name any op of the registry.
    pub fn parse(registry: &Registry, text: &str, file: &str) -> Result<Self> {
        let (mut set, mut loader, file) = (Self::default(), Loader::new(registry), Name::new(file));
        // A carriage return alone ends a line too: else a comment would silently swallow the rules after it.
        let lines =
            text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
        for (line, text) in (1..).zip(lines) {
            if let Some(statement) = parse::statement(text, Position { file, line, column: 1 })? {
                set.load(&mut loader, &statement)?;
            }
        }
        Ok(set)
    }

    /// Adds the rules of another set after these.
    pub fn extend(&mut self, other: RuleSet) -> Result {
        other.rules.into_iter().try_for_each(|rule| self.push(rule))
    }

    /// The rules. A two-way rule is two.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Rule> + Clone {
        self.rules.iter().map(|rule| &**rule)
    }

    /// How many rules there are.
    pub fn len(&self) -> usize {
        self.rules.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    fn load(&mut self, loader: &mut Loader, statement: &Statement) -> Result {
        let (forward, backward) = load::rules(loader, statement)?;
        std::iter::once(forward).chain(backward).try_for_each(|rule| self.push(Arc::new(rule)))
    }

    fn push(&mut self, rule: Arc<Rule>) -> Result {
        if rule.is_named {
            if let Some(&first) = self.named.get(&rule.name) {
                let error =
                    Diagnostic::new(format!("there is already a rule named `{}`", rule.name)).at(&rule.location);
                return Err(error.note(&self.rules[first].location, "it is here"));
            }
            self.named.insert(rule.name.clone(), self.rules.len());
        }
        self.rules.push(rule);
        Ok(())
    }
}
