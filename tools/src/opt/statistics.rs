//! `--mlir-pass-statistics`: what each pass did to the number of ops. A pass needs no counters of its own.
//!
//! ```text
//! canonicalize: 12 -> 9 ops
//!       -4 arith.addi
//!       +1 arith.constant
//! ```

use std::collections::BTreeMap;
use std::fmt;

use tegula_ir::{Ir, Observer, Pass, Result};

/// How many ops there are of each name.
#[derive(Default)]
pub(crate) struct OpCounts(BTreeMap<&'static str, usize>);

impl OpCounts {
    /// Counts all that is inside the root.
    pub(crate) fn of(ir: &Ir) -> Self {
        let (mut counts, mut pending) = (BTreeMap::new(), vec![ir]);
        while let Some(ir) = pending.pop() {
            ir.walk(ir.root()).for_each(|op| *counts.entry(ir.name(op)).or_default() += 1);
            pending.extend(ir.children());
        }
        Self(counts)
    }

    pub(crate) fn total(&self) -> usize {
        self.0.values().sum()
    }

    /// For each name in either, the number now and its change since `earlier`.
    pub(crate) fn since(&self, earlier: &Self) -> BTreeMap<&'static str, (usize, isize)> {
        let count = |counts: &Self, name| counts.0.get(name).copied().unwrap_or(0);
        let row = |name| (count(self, name), count(self, name) as isize - count(earlier, name) as isize);
        self.0.keys().chain(earlier.0.keys()).map(|&name| (name, row(name))).collect()
    }
}

/// The counts before and after each pass.
#[derive(Default)]
pub(super) struct Statistics {
    input: OpCounts,
    passes: Vec<(&'static Pass, OpCounts)>,
}

impl Observer for Statistics {
    fn before(&mut self, _: &'static Pass, ir: &Ir) -> Result {
        if self.passes.is_empty() {
            self.input = OpCounts::of(ir);
        }
        Ok(())
    }

    fn after(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
        self.passes.push((pass, OpCounts::of(ir)));
        Ok(())
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut before = &self.input;
        for (pass, after) in &self.passes {
            writeln!(f, "{}: {} -> {} ops", pass.name(), before.total(), after.total())?;
            for (name, (_, change)) in after.since(before).into_iter().filter(|&(_, (_, change))| change != 0) {
                writeln!(f, "{change:+8} {name}")?;
            }
            before = after;
        }
        Ok(())
    }
}
