//! Finding the dependences between two statements.
//!
//! For each two references that may meet, the pairs of instances that touch one element are an integer set. It is cut
//! by the first loop whose index differs, and each part that has a point is a dependence. A subscript such as `i` in
//! `a[i, j]` and `a[i, k]` shows that `i` carries none without any set being built.

use std::cell::LazyCell;
use std::ops::Range;

use smallvec::SmallVec;
use tegula_sets::{Index, Set, Var};

use super::references::{Placed, Reference};
use super::{Dependence, Kind, Site, sink_var};
use crate::tree::{Program, Subscript};

/// Which dependences are wanted.
pub(super) struct Query<'p> {
    pub program: &'p Program,
    /// The depths of the loops that may carry them. Those further out are in the same iteration at both ends.
    pub carriers: Range<usize>,
    /// Whether those that no loop carries are wanted too.
    pub uncarried: bool,
}

/// The subscripts that must be equal for two references to meet, the source's first.
type Equations<'p> = SmallVec<[(&'p Index, &'p Index); 4]>;

impl Query<'_> {
    /// The dependences from any of `sources` to any of `sinks`.
    pub fn run<'p>(&self, sources: &[Placed<'p>], sinks: &[Placed<'p>]) -> Vec<Dependence> {
        let mut found = Vec::new();
        for (source, sink) in sources.iter().flat_map(|source| sinks.iter().map(move |sink| (source, sink))) {
            if source.is_barrier() || sink.is_barrier() {
                self.add_dependences([source, sink], None, &mut found);
            }
            for first in &source.references {
                for second in sink.references.iter().filter(|second| self.may_conflict(first, second)) {
                    self.add_dependences([source, sink], Some([first, second]), &mut found);
                }
            }
        }
        found
    }

    fn may_conflict(&self, first: &Reference, second: &Reference) -> bool {
        (first.writes || second.writes) && (first.buffer == second.buffer || self.overlap(first, second))
    }

    /// Whether they may meet in a way that their subscripts do not show.
    fn overlap(&self, first: &Reference, second: &Reference) -> bool {
        let lists = |a: &Reference, b: &Reference| self.program.buffer(a.buffer).overlaps.contains(&b.buffer);
        lists(first, second) || lists(second, first)
    }

    /// Adds the dependences between two references, or else between a barrier and a statement.
    fn add_dependences(&self, ends: [&Placed; 2], references: Option<[&Reference; 2]>, found: &mut Vec<Dependence>) {
        let ([source, sink], depth) = (ends, ends[0].common_depth(ends[1]));
        let (mut shared, mut equations, mut is_reduction) = (self.carriers.start.min(depth), Equations::new(), false);
        if let Some([first, second]) = references.filter(|[first, second]| !self.overlap(first, second)) {
            shared = shared.max(source.private_depth(first.buffer)).max(sink.private_depth(first.buffer));
            let dimensions = first.subscripts.unwrap_or_default().iter().zip(second.subscripts.unwrap_or_default());
            equations.extend(dimensions.filter_map(|(a, b)| Subscript::as_affine(a).zip(b.as_affine())));
            is_reduction = first.reduction.is_some() && first.reduction == second.reduction;
        }
        if shared > depth || equations.iter().any(|(a, b)| are_different_numbers(a, b)) {
            return;
        }
        let own_vars: SmallVec<[Var; 8]> = sink.loops[shared..].iter().map(|around| around.var).collect();
        let mut pairs = LazyCell::new(|| self.pairs(ends, &own_vars, &equations));
        let dependence = |carrier, pairs| Dependence {
            kind: references.map_or(Kind::Effect, |[first, second]| kind(first, second)),
            source: site(source, references.map(|both| both[0])),
            sink: site(sink, references.map(|both| both[1])),
            buffer: references.map(|[first, _]| first.buffer),
            loops: source.loops[..depth].iter().map(|around| (around.name, around.var)).collect(),
            carrier,
            is_reduction,
            buffer_names: references.map(|both| both.map(|each| self.program.buffer(each.buffer).name)),
            sink_vars: own_vars.clone(),
            pairs,
        };
        let is_uncarried_wanted = self.uncarried && source.path < sink.path;
        let end = depth.min(self.carriers.end);
        for level in shared..end {
            let var = source.loops[level].var;
            if equations.iter().any(|(a, b)| a == b && pins(a, var, &own_vars[level - shared + 1..])) {
                continue;
            }
            let gap = Index::from(sink_var(var)) - var;
            let mut carried = Set::clone(&pairs);
            carried.require(&(gap.clone() - 1));
            if !carried.is_empty() {
                found.push(dependence(Some(level), carried));
            }
            LazyCell::force_mut(&mut pairs).require_zero(&gap);
        }
        if is_uncarried_wanted && !pairs.is_empty() {
            found.push(dependence(None, Set::clone(&pairs)));
        }
    }

    /// The pairs of instances that meet the `equations`, where the sink has its own copy of each of `own_vars`.
    fn pairs(&self, [source, sink]: [&Placed; 2], own_vars: &[Var], equations: &Equations) -> Set {
        let rename = |var| if own_vars.contains(&var) { sink_var(var) } else { var };
        let mut pairs = source.domain(self.program).clone();
        pairs.intersect(sink.domain(self.program), &rename);
        for &(first, second) in equations {
            pairs.require_zero(&(second.substitute(&|var| Some(rename(var).into())) - first.clone()));
        }
        pairs
    }
}

fn are_different_numbers(a: &Index, b: &Index) -> bool {
    a.as_constant().zip(b.as_constant()).is_some_and(|(a, b)| a != b)
}

/// Whether `subscript` has another value for each value of `var`, whatever the `inner` loops do.
fn pins(subscript: &Index, var: Var, inner: &[Var]) -> bool {
    subscript.stride(var).is_some_and(|stride| stride != 0) && !inner.iter().any(|&other| subscript.uses(other))
}

fn kind(first: &Reference, second: &Reference) -> Kind {
    match (first.writes && second.reads, first.reads && second.writes) {
        (true, _) => Kind::Flow,
        (_, true) => Kind::Anti,
        _ => Kind::Output,
    }
}

fn site(placed: &Placed, reference: Option<&Reference>) -> Site {
    let location = reference.map_or(&placed.statement.location, |reference| reference.location).clone();
    Site { name: placed.statement.name, path: placed.path.clone(), location }
}
