//! Applying the rules until they add nothing, or a bound is reached.
//!
//! Each iteration lets the shrinking rules run until they are done, and then gives the growing ones a single turn.
//! Those may fill only part of the graph, so the others always have room to profit from them. Classes take turns too:
//! each has its first match applied before any has its second.

use std::hash::{BuildHasher, Hash, Hasher};

use egg::Id;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;
use tegula_ir::{Attr, Name, OpInfo, Type};

use super::classes::{Kinds, has_constants};
use super::explain::{Reason, Term};
use super::graph::Graph;
use super::matching::{Bound, Query, Search};
use super::node::{Head, Kind};
use super::rule::{Bindings, Flags, Known, Pattern, Step};
use super::rulebook::{Candidates, Entry, Phase, Rulebook};
use super::snapshot::{Class, Snapshot};
use super::statistics::{Statistics, Stop};

/// How many turns the shrinking rules may take in one iteration.
const SHRINKING_TURNS: usize = 8;

/// The work that one graph may take.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) iterations: u32,
    pub(super) nodes: usize,
    pub(super) matches: usize,
}

pub(super) struct Saturator<'a> {
    pub(super) book: &'a Rulebook<'a>,
    /// For each kind, the rules that may match there. The graphs of a function share their kinds, and so this too.
    pub(super) candidates: &'a mut Vec<Candidates>,
    pub(super) statistics: &'a mut Statistics,
    pub(super) graph: &'a mut Graph,
    pub(super) limits: Limits,
    pub(super) is_cone: bool,
}

/// How far saturation has come.
#[derive(Default)]
struct Progress {
    /// A hash of each match that has been tried. A collision can only lose an application.
    tried: FxHashSet<u64>,
    /// How many nodes there were at the start.
    imported: usize,
    /// When each phase last searched.
    searched: [u32; 2],
    /// The bound that has kept a match from being tried.
    stop: Option<Stop>,
}

impl Saturator<'_> {
    pub(super) fn run(mut self) -> Stop {
        let mut progress = Progress { imported: self.graph.capacity(), ..Progress::default() };
        self.graph.join();
        self.graph.rebuild();
        let mut stop = Stop::Iterations;
        for iteration in 1..=self.limits.iterations {
            let turns = (0..SHRINKING_TURNS).take_while(|_| self.turn(Phase::Shrinking, &mut progress)).count();
            let may_grow = progress.stop.is_none() && iteration < self.limits.iterations;
            if !(may_grow && self.turn(Phase::Growing, &mut progress)) && turns < SHRINKING_TURNS {
                stop = progress.stop.unwrap_or(if may_grow { Stop::Saturated } else { Stop::Iterations });
                break;
            }
        }
        if self.graph.classes.analysis.contradiction.is_some() { Stop::Contradiction } else { stop }
    }

    /// Applies the rules of one phase once. Says whether anything was learnt.
    fn turn(&mut self, phase: Phase, progress: &mut Progress) -> bool {
        if self.graph.classes.analysis.contradiction.is_some() {
            return false;
        }
        let kinds = self.graph.tables().kinds();
        self.candidates.extend(kinds.iter().skip(self.candidates.len()).map(|kind| self.book.candidates(kind)));
        let snapshot = Snapshot::new(self.graph, self.candidates, phase);
        let query = Query { phase, uses_flags: self.is_cone, since: progress.searched[phase as usize] };
        let mut matches = Search::new(self.book, &snapshot, kinds).run(self.candidates, query);
        matches.found.sort_by_key(|found| found.rank);

        self.graph.classes.analysis.clock += 1;
        progress.searched[phase as usize] = self.graph.classes.analysis.clock;
        let share = |whole: usize| if phase == Phase::Growing { whole / 3 * 2 } else { whole };
        let (size, mut changed) = (self.graph.capacity(), false);
        for found in &matches.found {
            if self.graph.capacity() - progress.imported >= share(self.limits.nodes) {
                progress.stop = Some(Stop::Nodes);
                break;
            }
            if progress.tried.len() >= share(self.limits.matches) {
                progress.stop = Some(Stop::Matches);
                break;
            }
            let sites = Sites { snapshot: &snapshot, bounds: &matches.bounds[found.sites.clone()] };
            if progress.tried.insert(sites.hash(found.rule)) {
                let is_new = self.apply(found.rule, sites);
                self.statistics.count(found.rule, is_new);
                changed |= is_new;
            }
        }
        if changed || self.graph.capacity() > size {
            self.graph.rebuild();
            if self.graph.join() {
                self.graph.rebuild();
            }
        }
        changed
    }

    /// Says whether the right side was new to the matched class.
    fn apply(&mut self, rule: usize, sites: Sites) -> bool {
        let (entry, root) = (&self.book.entries[rule], sites.class(0).id);
        let (kinds, workspace) = self.graph.classes.analysis.tables.lend();
        let Some(steps) = entry.rule.apply(&Matched { sites, kinds }, workspace) else { return false };
        if steps.iter().any(|step| matches!(step, Step::Constant(ty, _) if !has_constants(*ty))) {
            return false;
        }
        let withheld = entry.ops.iter().map(|op| self.candidates[sites.bounds[op.site].kind.0 as usize].withheld);
        let granted = entry.ops.iter().map(|op| kinds[sites.bounds[op.site].kind.0 as usize].flags);
        let permissions = granted.fold(Flags::NONE, |all, own| all | own) & Flags::PERMISSIONS;
        let built = self.build(steps, sites, withheld.fold(permissions, Flags::without));
        let Some(&(equal, _)) = built.last() else { return false };

        let classes = &mut self.graph.classes;
        // In a cone, two constants differ by rounding or where the root is poison. Elsewhere a rule is at fault.
        let is_refused = || self.is_cone && classes.analysis.meet(&classes[root].data, &classes[equal].data).is_err();
        if classes.find(root) == classes.find(equal) || is_refused() {
            return false;
        }
        if let Some(log) = &mut classes.analysis.log {
            log.equal(sites.term(entry, 0), right_term(&built, built.len() - 1), Reason::Rule(rule));
        }
        classes.union(root, equal)
    }

    /// Adds a right side, whose ops get the `permissions` that they can carry.
    fn build(&mut self, steps: Vec<Step>, sites: Sites, permissions: Flags) -> SmallVec<[Built; 8]> {
        let mut built = SmallVec::<[Built; 8]>::new();
        for step in steps {
            built.push(match step {
                Step::Site(site) => (sites.class(site).id, None),
                Step::Constant(ty, bits) => {
                    let constant = self.graph.intern_constant(Attr::bits(ty, bits));
                    (self.graph.add_constant(constant), None)
                }
                Step::Op { info, attrs, ty, operands } => {
                    let flags =
                        if permissions.is_empty() { permissions } else { permissions & Flags::carried_by(info) };
                    let kind = self.graph.intern(Kind::new(info, attrs, flags, ty));
                    let class = self.graph.add_op(kind, operands.iter().map(|&step| built[step].0).collect());
                    (class, Some((Head::Op(kind), operands)))
                }
            });
        }
        built
    }
}

/// The class of a step, and for an op its head and the steps of its operands.
type Built = (Id, Option<(Head, SmallVec<[usize; 3]>)>);

fn right_term(built: &[Built], step: usize) -> Term {
    match &built[step] {
        (_, Some((head, operands))) => {
            Term::Node(*head, operands.iter().map(|&step| right_term(built, step)).collect())
        }
        (class, None) => Term::Class(*class),
    }
}

/// What one match found at each site.
#[derive(Clone, Copy)]
struct Sites<'a> {
    snapshot: &'a Snapshot,
    bounds: &'a [Bound],
}

impl<'a> Sites<'a> {
    fn class(&self, site: usize) -> &'a Class {
        self.snapshot.class(self.bounds[site].class)
    }

    /// It covers the facts, since a guard that failed may pass once they are sharper.
    fn hash(&self, rule: usize) -> u64 {
        let mut hasher = FxBuildHasher.build_hasher();
        rule.hash(&mut hasher);
        for (site, bound) in self.bounds.iter().enumerate() {
            let Class { id, known, .. } = self.class(site);
            (id, bound.kind, known.min, known.max, known.divisor).hash(&mut hasher);
        }
        hasher.finish()
    }

    fn term(&self, entry: &Entry, site: usize) -> Term {
        match &entry.sites[site].pattern {
            Pattern::Op(_, operands) => {
                let operands = operands.iter().map(|&operand| self.term(entry, operand));
                Term::Node(Head::Op(self.bounds[site].kind), operands.collect())
            }
            Pattern::Variable(_) => Term::Class(self.class(site).id),
            _ => self.class(site).constant.map_or(Term::Class(self.class(site).id), Term::constant),
        }
    }
}

struct Matched<'a> {
    sites: Sites<'a>,
    kinds: &'a Kinds,
}

impl Matched<'_> {
    fn kind(&self, site: usize) -> &Kind {
        &self.kinds[self.sites.bounds[site].kind.0 as usize]
    }
}

impl Bindings for Matched<'_> {
    fn ty(&self, site: usize) -> Type {
        self.sites.class(site).ty
    }

    fn op(&self, site: usize) -> (&'static OpInfo, &[(Name, Attr)]) {
        (self.kind(site).info, &self.kind(site).attrs)
    }

    fn flags(&self, site: usize) -> Flags {
        self.kind(site).flags
    }

    fn bits(&self, site: usize) -> u64 {
        self.sites.class(site).bits.expect("only a constant is bound at the site of one")
    }

    fn known(&self, site: usize) -> Known {
        self.sites.class(site).known
    }
}
