//! The search for a counterexample to one rule. All of it is bounded by counts, and seeded by the rule's text.
//!
//! Scalars come first: every case of the narrowest types, and edges and samples of the others. Then come small tiles.

use std::hash::BuildHasher;

use fastrand::Rng;
use rustc_hash::FxBuildHasher;
use tegula_dialects::{graph, tile};
use tegula_ir::{OpDef, Type, sign_extend, truncate};

use super::CheckOptions;
use super::elements::{Catalogue, Outline};
use super::instance::{Case, Instance, named_ops, width};
use super::report::Counterexample;
use super::rounding::is_loose;
use super::shapes::Shapes;
use super::trial::{Outcome, Results, Sides, Trial};
use super::values::{self, Values};
use crate::egraph::rule::{Flags, Pattern, Rule, Workspace};

/// The cases of one rule that are enumerated one at a time.
const ENUMERATED: u64 = 6_000;

/// The cases that are enumerated as the elements of tiles, which is much faster. This many cover both 16-bit floats.
const SWEPT: u64 = 1 << 17;

/// The most elements of such a tile, as a power of two.
const SWEPT_AT_ONCE: u32 = 16;

/// The random cases of one rule on scalars, and the fewest for one choice of types.
const SAMPLES: (u64, u64) = (2_400, 16);

/// The most combinations of edge values for one choice of the usual types.
const EDGE_CASES: usize = 256;

/// The shapes of a rule that is only for tiles, of one that is also for scalars, and for each op of an any-op variable.
const SHAPES: [u64; 3] = [96, 6, 2];

/// The random cases for each of those shapes.
const SAMPLES_PER_SHAPE: u64 = 8;

/// How many shapes may be drawn for each one that the rule applies to.
const DRAWS_PER_SHAPE: u64 = 40;

/// How many simpler cases are tried on a counterexample.
const SHRINKS: usize = 20_000;

pub(super) enum Failure {
    Unsound(Counterexample),
    /// Why the rule could not be checked.
    Unchecked(String),
}

type Searched<T = ()> = Result<T, Failure>;

pub(super) struct Search<'a> {
    rule: &'a Rule,
    catalogue: &'a Catalogue<'a>,
    effort: u64,
    shapes: Shapes<'a>,
    workspace: Workspace,
    sampler: Sampler<'a>,
    is_typed: bool,
}

impl<'a> Search<'a> {
    /// The search for `rule`, as if its guard also had the flags that are `granted`.
    pub(super) fn new(rule: &'a Rule, granted: Flags, catalogue: &'a Catalogue<'a>, options: &CheckOptions) -> Self {
        let mut random = Rng::with_seed(FxBuildHasher.hash_one((rule.text(), options.seed)));
        let regroups_dots = (rule.flags() | granted).contains(Flags::REASSOC)
            && named_ops(rule).any(|info| [tile::Dot::INFO, graph::Matmul::INFO].contains(&info));
        let shapes = Shapes::new(rule, granted, catalogue, random.fork());
        let sampler =
            Sampler { values: Values::new(rule, regroups_dots, random), met: Vec::new(), applied: 0, agreed: 0 };
        let (effort, workspace) = (options.effort.get().into(), Workspace::default());
        Self { rule, catalogue, effort, shapes, workspace, sampler, is_typed: false }
    }

    /// The number of cases on which the sides agreed.
    pub(super) fn run(mut self) -> Searched<u64> {
        let lists = self.catalogue.outlines(self.rule, &mut self.workspace, &mut self.sampler.values.random);
        let scalars = lists.iter().flatten().filter_map(|outline| self.shapes.scalars(outline, &mut self.workspace));
        let scalars: Vec<Instance> = scalars.collect();
        self.on_scalars(&scalars)?;
        let count = SHAPES[if lists.len() > 1 { 2 } else { usize::from(self.sampler.applied > 0) }];
        lists.iter().try_for_each(|outlines| self.on_shapes(outlines, count * self.effort))?;
        let reason = match self.sampler {
            Sampler { agreed: 1.., .. } => return Ok(self.sampler.agreed),
            Sampler { applied: 1.., .. } => "wherever it applied, its left side was poison or out of range",
            _ if self.is_typed => "it never applied: its guard did not hold, or its right side had no valid types",
            _ => "no types were found for its left side, among numbers, pointers, small tiles and sampled types",
        };
        Err(Failure::Unchecked(reason.into()))
    }

    fn on_scalars(&mut self, instances: &[Instance]) -> Searched {
        self.is_typed |= !instances.is_empty();
        let mut order: Vec<&Instance> = instances.iter().collect();
        order.sort_by_key(|instance| instance.bits());
        // A counterexample is easiest to read in a familiar type.
        let is_familiar = |instance: &&Instance| instance.elements.iter().all(|ty| [Type::I8, Type::F32].contains(ty));
        let familiar = order.iter().copied().find(is_familiar);
        familiar.into_iter().try_for_each(|instance| self.sample(instance, 4 * SAMPLES.1, true))?;

        let (mut swept, mut enumerated) = (SWEPT * self.effort, ENUMERATED * self.effort);
        let mut rest = Vec::new();
        for instance in order {
            let count = 1u64.checked_shl(instance.bits()).unwrap_or(u64::MAX);
            if count <= swept && self.sweep(instance)? {
                swept -= count;
            } else if count <= enumerated {
                enumerated -= count;
                self.enumerate(instance)?;
            } else {
                rest.push(instance);
            }
        }
        let is_usual = |instance: &Instance| instance.types.iter().all(|&ty| width(ty).is_power_of_two());
        let weight = |instance: &Instance| if is_usual(instance) { 8 } else { 1 };
        let total: u64 = rest.iter().map(|instance| weight(instance)).sum();
        rest.iter().try_for_each(|instance| {
            let count = (SAMPLES.0 * weight(instance) / total).max(SAMPLES.1) * self.effort;
            self.sample(instance, count, is_usual(instance) && count >= EDGE_CASES as u64 / 4)
        })
    }

    fn enumerate(&mut self, instance: &Instance) -> Searched {
        let sides = Sides::new(instance);
        let trial = &mut Trial::new(instance, &sides, &mut self.workspace);
        let mut cases = (0..1 << instance.bits()).map(|position| values::nth_case(&instance.elements, position));
        cases.try_for_each(|case| self.sampler.test(trial, case.collect()).map(drop))
    }

    /// Tries every case at once, as the elements of tiles, if the rule applies whatever they hold.
    fn sweep(&mut self, instance: &Instance) -> Searched<bool> {
        let has_constants = self.rule.sites().iter().any(|site| matches!(site.pattern, Pattern::Constant(_)));
        if has_constants || is_loose(instance.flags()) || !(6..=SWEPT_AT_ONCE).contains(&instance.bits()) {
            return Ok(false);
        }
        let count = 1 << instance.bits();
        let Some(tiles) = instance.widened(count, &mut self.workspace) else { return Ok(false) };
        let mut case = vec![0; tiles.elements.len()];
        for lane in 0..count {
            let numbers = values::nth_case(&instance.elements, lane as u64);
            numbers.enumerate().for_each(|(input, bits)| case[input * count + lane] = bits);
        }
        match Trial::new(&tiles, &Sides::new(&tiles), &mut self.workspace).run(&case) {
            Outcome::Agrees => self.sampler.agreed += count as u64,
            Outcome::Differs(_) => return self.enumerate(instance).map(|()| true),
            _ => return Ok(false),
        }
        self.sampler.applied += count as u64;
        Ok(true)
    }

    fn sample(&mut self, instance: &Instance, count: u64, with_edges: bool) -> Searched {
        let sides = Sides::new(instance);
        let trial = &mut Trial::new(instance, &sides, &mut self.workspace);
        if with_edges {
            self.sampler.edges(trial, values::edges)?;
            self.sampler.edges(trial, |ty| values::literals(self.rule, ty))?;
        }
        self.sampler.sample(trial, count)
    }

    /// Tries random shapes until the rule has applied to `count` of them. They start small, and grow.
    fn on_shapes(&mut self, outlines: &[Outline], count: u64) -> Searched {
        let mut useful = 0;
        for _ in 0..count * DRAWS_PER_SHAPE {
            let Some(outline) = self.sampler.values.random.choice(outlines).filter(|_| useful < count) else { break };
            let largest = 2 + 3 * useful / count;
            let Some(instance) = self.shapes.random(outline, largest as i64, &mut self.workspace) else { continue };
            let before = self.sampler.applied;
            self.is_typed = true;
            self.sample(&instance, SAMPLES_PER_SHAPE, false)?;
            useful += u64::from(self.sampler.applied > before);
        }
        Ok(())
    }
}

/// Draws cases, and steers toward those that meet the guard.
struct Sampler<'a> {
    values: Values<'a>,
    /// Some cases that the rule applied to, with their types. They lead to more, in wider types too.
    met: Vec<(Vec<Type>, Case)>,
    applied: u64,
    agreed: u64,
}

impl Sampler<'_> {
    const MOST_MET: usize = 32;

    /// Whether the rule applies to the case, on which it must then hold.
    fn test(&mut self, trial: &mut Trial, case: Case) -> Searched<bool> {
        match trial.run(&case) {
            Outcome::Inapplicable => return Ok(false),
            Outcome::Refused(error) => return Err(Failure::Unchecked(error.message().into())),
            Outcome::Differs(results) => return Err(Failure::Unsound(shrink(trial, case, results))),
            Outcome::Void => {}
            Outcome::Agrees => {
                self.agreed += 1;
                if self.met.len() == Self::MOST_MET {
                    self.met.swap_remove(self.values.random.usize(..Self::MOST_MET));
                }
                self.met.push((trial.instance.elements.clone(), case));
            }
        }
        self.applied += 1;
        Ok(true)
    }

    /// Every combination of the values that `edges` gives for each type, or of as many of the first as are few enough.
    fn edges(&mut self, trial: &mut Trial, edges: impl Fn(Type) -> Vec<u64>) -> Searched {
        let (mut cases, elements) = (vec![Case::new()], &trial.instance.elements);
        let are_few = |each: &usize| each.checked_pow(elements.len() as u32).is_some_and(|all| all <= EDGE_CASES);
        let each = (1..=EDGE_CASES).take_while(are_few).count();
        for mut edges in elements.iter().map(|&ty| edges(ty)) {
            edges.truncate(each);
            cases = cases.iter().flat_map(|case| edges.iter().map(|&edge| [case, &[edge][..]].concat())).collect();
        }
        cases.into_iter().try_for_each(|case| self.test(trial, case).map(drop))
    }

    /// Half of the cases are new, and half differ in one number from one that met the guard.
    fn sample(&mut self, trial: &mut Trial, count: u64) -> Searched {
        let instance = trial.instance;
        for _ in 0..count {
            let Some((base, place)) = self.start(instance) else {
                let case = self.values.case(instance);
                self.test(trial, case)?;
                continue;
            };
            let mut case = base.clone();
            case[place] = self.values.replacement(instance, &base, place);
            let outside = case[place];
            if !self.test(trial, case)? && self.values.random.u8(..8) == 0 && trial.applies(&base) {
                let edge = guard_edge(trial, base, place, outside);
                self.test(trial, edge)?;
            }
        }
        Ok(())
    }

    /// Half of the time, an earlier case in this instance's types, and a place in it.
    fn start(&mut self, instance: &Instance) -> Option<(Case, usize)> {
        let random = &mut self.values.random;
        let (types, case) = random.choice(&self.met).filter(|met| met.1.len() == instance.elements.len())?;
        let place = random.choice(0..case.len()).filter(|_| random.bool())?;
        let converted = (0..case.len()).map(|at| values::convert(case[at], types[at], instance.elements[at]));
        Some((converted.collect::<Option<_>>()?, place))
    }
}

/// Moves one number of a case toward a value that fails the guard, and stops at the last that passes.
fn guard_edge(trial: &mut Trial, mut case: Case, place: usize, outside: u64) -> Case {
    let width = width(trial.instance.elements[place]);
    let [mut inside, mut outside] = [case[place], outside].map(|bits| sign_extend(bits, width));
    while inside.abs_diff(outside) > 1 {
        let middle = inside.midpoint(outside);
        case[place] = truncate(middle as u64, width);
        *if trial.applies(&case) { &mut inside } else { &mut outside } = middle;
    }
    case[place] = truncate(inside as u64, width);
    case
}

/// Makes each number of a failing case as plain as it can be while the case still fails.
fn shrink(trial: &mut Trial, mut case: Case, mut results: Results) -> Counterexample {
    let (mut budget, mut is_simpler) = (SHRINKS, true);
    while std::mem::take(&mut is_simpler) {
        for place in 0..case.len() {
            let before = case[place];
            for bits in values::simpler(before, trial.instance.elements[place]).into_iter().take(budget) {
                (case[place], budget) = (bits, budget - 1);
                if let Outcome::Differs(simpler) = trial.run(&case) {
                    (results, is_simpler) = (simpler, true);
                    break;
                }
                case[place] = before;
            }
        }
    }
    Counterexample::new(trial.instance, &case, &results)
}
