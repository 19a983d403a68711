//! Patterns as values, and sets of them indexed by the kind of op.

use rustc_hash::FxHashMap;

use super::{Match, Rewrite};
use crate::{Ir, Op, OpDef, OpInfo};

/// Makes a `Vec` of [`Pattern`]s from functions or closures that take a [`Match`] and an op's struct.
#[macro_export]
macro_rules! patterns {
    ($($pattern:expr),* $(,)?) => { ::std::vec![$($crate::Pattern::new($pattern)),*] };
}

type Apply<'a> = Box<dyn Fn(Match) -> Rewrite + 'a>;

/// A rewrite rule. It may borrow for `'a`.
pub struct Pattern<'a> {
    kind: Option<&'static OpInfo>,
    apply: Apply<'a>,
}

impl<'a> Pattern<'a> {
    /// A pattern that is tried on every `T`.
    pub fn new<T: OpDef>(pattern: impl Fn(Match, T) -> Rewrite + 'a) -> Self {
        let apply = Box::new(move |m: Match| {
            let fields = m.get(m.op())?;
            pattern(m, fields)
        });
        Self { kind: Some(T::INFO), apply }
    }

    /// A pattern that is tried on every op, after those for the op's own kind.
    pub fn any(pattern: impl Fn(Match) -> Rewrite + 'a) -> Self {
        Self { kind: None, apply: Box::new(pattern) }
    }
}

#[derive(Default)]
pub(super) struct PatternSet<'a> {
    by_kind: FxHashMap<&'static OpInfo, Vec<Apply<'a>>>,
    general: Vec<Apply<'a>>,
}

impl<'a> PatternSet<'a> {
    pub(super) fn extend(&mut self, patterns: impl IntoIterator<Item = Pattern<'a>>) {
        for Pattern { kind, apply } in patterns {
            kind.map_or(&mut self.general, |kind| self.by_kind.entry(kind).or_default()).push(apply);
        }
    }

    /// Applies the first pattern that changes `op`. If none does, gives the first refusal.
    pub(super) fn apply(&self, ir: &mut Ir, op: Op) -> Rewrite {
        let mut refusal = None;
        for pattern in self.by_kind.get(ir.info(op)).into_iter().flatten().chain(&self.general) {
            match pattern(Match::new(ir, op)) {
                Some(rewritten) if rewritten.changed() => return Some(rewritten),
                refused => refusal = refusal.or(refused),
            }
        }
        refusal
    }
}
