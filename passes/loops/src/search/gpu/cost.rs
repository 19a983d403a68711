//! How long a program takes on a GPU.
//!
//! Each launch has a fixed cost, and then takes as long as the slowest of four things:
//!
//! | Limit | Is |
//! |---|---|
//! | Issue | The instructions of the warps on one multiprocessor, or the starting of their blocks |
//! | Sectors | The 32-byte sectors that those warps ask for, so an access that is not coalesced costs up to 32 times more |
//! | Memory | The bytes of each buffer that it touches, once |
//! | Latency | One block's waits for memory and barriers, for each wave of blocks that fills the device |

use std::collections::BTreeMap;

use tegula_sets::{Index, Var};

use super::{Gpu, MOST_LANES, lanes};
use crate::search::measures::arithmetic;
use crate::search::{CostModel, Estimates, Sample};
use crate::tree::{Access, BufferId, Loop, Mode, Node, Program, Statement, Subscript, Term, TermId};

const WARP: f64 = 32.0;
const SECTOR_BYTES: f64 = 32.0;

/// What one multiprocessor has, and does in a cycle.
const SCHEDULERS: f64 = 4.0;
const RESIDENT_WARPS: f64 = 32.0;
const SECTORS_PER_CYCLE: f64 = 2.0;

/// Cycles: for a read of global memory, for lanes to meet in a reduction, and for a barrier.
const MEMORY_LATENCY: f64 = 300.0;
const REDUCTION_LATENCY: f64 = 200.0;
const BARRIER_LATENCY: f64 = 40.0;

/// How many iterations of a loop that stores nothing have their reads in flight together.
const READS_AHEAD: f64 = 4.0;

/// The instructions with which a warp finds its place, and the cycles for which starting a block holds a multiprocessor.
const PROLOGUE: f64 = 30.0;
const BLOCK_CYCLES: f64 = 100.0;

/// A guess at a formula, whose loops depend on data: its instructions, and the reads that it waits for in turn.
const FORMULA_INSTRUCTIONS: f64 = 200.0;
const FORMULA_READS: f64 = 16.0;

/// The side of the result that one block of a contraction computes, and the instructions that each term costs it.
const PRODUCT_SIDE: f64 = 64.0;
const PRODUCT_INSTRUCTIONS: f64 = 1.1;

/// The same where the factors have 16 bits or fewer, and so reach the tensor cores.
const NARROW_PRODUCT_INSTRUCTIONS: f64 = 0.06;

/// The limits that do not decide still count for this much, since no overlap is perfect.
const OVERLAP: f64 = 0.15;

impl CostModel for Gpu {
    fn seconds(&self, program: &Program, estimates: &Estimates) -> f64 {
        self.on_host(program, &program.body, &mut Sample::new(program, estimates))
    }
}

fn has_grid(node: &Node) -> bool {
    node.as_loop().is_some_and(|inner| matches!(inner.mode, Mode::Blocks(_) | Mode::Contraction))
        || node.bodies().iter().flatten().any(has_grid)
}

/// The most lanes that `nodes` run at once.
fn widest(nodes: &[Node]) -> f64 {
    let of = |node: &Node| {
        let own = node.as_loop().filter(|inner| inner.mode == Mode::Threads).and_then(lanes).unwrap_or(1);
        own as f64 * node.bodies().iter().map(|body| widest(body)).fold(1.0, f64::max)
    };
    nodes.iter().map(of).fold(1.0, f64::max).min(MOST_LANES as f64)
}

impl Gpu {
    fn on_host(&self, program: &Program, nodes: &[Node], sample: &mut Sample) -> f64 {
        let seconds = |group: &[Node]| match group {
            [Node::Loop(inner)] if inner.mode == Mode::Contraction => self.contraction(program, group, sample),
            [node @ Node::Loop(inner)] if has_grid(node) && !matches!(inner.mode, Mode::Blocks(_)) => {
                sample.enter(inner).ceil() * self.on_host(program, &inner.body, sample)
            }
            [node @ Node::Guard(guard)] if has_grid(node) => {
                let sides = sample.odds(guard).into_iter().zip(&guard.bodies);
                sides.map(|(odds, body)| odds * self.on_host(program, body, sample)).sum()
            }
            _ => self.launch(&Block::run(program, group, sample)),
        };
        nodes.chunk_by(|first, second| !has_grid(first) && !has_grid(second)).map(seconds).sum()
    }

    fn launch(&self, work: &Work) -> f64 {
        let multiprocessors = f64::from(self.multiprocessors.max(1));
        let turns = (work.blocks / multiprocessors).ceil();
        let waves = (turns * work.warps / RESIDENT_WARPS).ceil();
        let limits = [
            turns * ((work.instructions + PROLOGUE * work.warps) / SCHEDULERS).max(BLOCK_CYCLES) / self.clock,
            turns * work.sectors / SECTORS_PER_CYCLE / self.clock,
            work.bytes / self.bandwidth,
            waves * (work.stalls + 2.0 * work.instructions / work.warps) / self.clock,
        ];
        self.launch_seconds + limits.into_iter().fold(0.0, f64::max) + OVERLAP * limits.iter().sum::<f64>()
    }

    /// Whole square blocks, each with all of the depth.
    fn contraction(&self, program: &Program, nest: &[Node], sample: &mut Sample) -> f64 {
        let Some(target) = nest[0].statements().first().and_then(|statement| statement.target()) else { return 0.0 };
        let (mut results, mut depth, mut sides, mut nodes) = (1.0, 1.0, Vec::new(), nest);
        while let [node] = nodes {
            if let Node::Loop(inner) = node {
                let trips = sample.enter(inner);
                if moves_with(target, inner.var) { sides.push(trips) } else { depth *= trips }
            }
            nodes = node.bodies().first().map_or(&[], Vec::as_slice);
        }
        for (position, trips) in sides.iter().rev().enumerate() {
            let is_cut = position < 2 && sides.len() == 2;
            results *= if is_cut { (trips / PRODUCT_SIDE).ceil() * PRODUCT_SIDE } else { *trips };
        }
        let (area, bytes) = (PRODUCT_SIDE * PRODUCT_SIDE, element_bytes(program, target));
        let statements = nest[0].statements();
        let factors = statements.iter().flat_map(|statement| statement.loads()).filter(|&load| load != target);
        let factor_bytes = factors.map(|load| element_bytes(program, load)).fold(1.0, f64::max);
        let (each, step) =
            if factor_bytes <= 2.0 { (NARROW_PRODUCT_INSTRUCTIONS, 32.0) } else { (PRODUCT_INSTRUCTIONS, 16.0) };
        self.launch(&Work {
            blocks: (results / area).ceil(),
            warps: SCHEDULERS,
            instructions: depth * area / WARP * each,
            sectors: 2.0 * (depth * PRODUCT_SIDE * factor_bytes + area * bytes) / SECTOR_BYTES,
            bytes: results * bytes,
            stalls: 2.0 * MEMORY_LATENCY + depth / step * BARRIER_LATENCY,
        })
    }
}

/// What a launch does. The instructions, sectors and stalls are those of one block.
#[derive(Default)]
struct Work {
    blocks: f64,
    warps: f64,
    instructions: f64,
    sectors: f64,
    bytes: f64,
    stalls: f64,
}

/// A loop around a statement, in a block.
#[derive(Clone, Copy)]
struct Around<'a> {
    inner: &'a Loop,
    /// Its lanes, or else its iterations.
    count: f64,
}

/// A walk through one typical block.
struct Block<'a> {
    program: &'a Program,
    sample: &'a mut Sample,
    around: Vec<Around<'a>>,
    /// The buffers that never leave the multiprocessor.
    on_chip: Vec<BufferId>,
    /// For each other buffer, the most sectors that one access asks for. The other accesses are taken to share those.
    sectors: BTreeMap<BufferId, f64>,
    work: Work,
}

fn moves_with(access: &Access, var: Var) -> bool {
    access.subscripts.iter().any(|subscript| subscript.as_affine().is_none_or(|index| index.uses(var)))
}

/// Whether a term may change with `var`. A scalar in memory may have been set by any loop.
fn depends(statement: &Statement, term: TermId, var: Var) -> bool {
    let mut found: Vec<bool> = Vec::new();
    for term in &statement.terms[..=term.0 as usize] {
        let moves = |subscript: &Subscript| match subscript {
            Subscript::Affine(index) => index.uses(var),
            Subscript::Computed(term) => found[term.0 as usize],
        };
        found.push(match term {
            Term::Constant(_) | Term::Outer(..) => false,
            Term::Index(index) => index.uses(var),
            Term::Holds(conditions) => conditions.iter().any(|condition| condition.index.uses(var)),
            Term::Load(access, _) => access.subscripts.is_empty() || access.subscripts.iter().any(moves),
            Term::Apply(_, operands) => operands.iter().any(|operand| found[operand.0 as usize]),
        });
    }
    found[term.0 as usize]
}

fn element_bytes(program: &Program, access: &Access) -> f64 {
    program.buffer(access.buffer).element.bytes().unwrap_or(8) as f64
}

impl<'a> Block<'a> {
    fn run(program: &'a Program, nodes: &'a [Node], sample: &'a mut Sample) -> Work {
        let warps = (widest(nodes) / WARP).max(1.0);
        let work = Work { blocks: 1.0, warps: if warps > 8.0 { SCHEDULERS } else { warps }, ..Work::default() };
        let mut block =
            Self { program, sample, around: Vec::new(), on_chip: Vec::new(), sectors: BTreeMap::new(), work };
        block.nodes(nodes, 1.0, true);
        for (&id, sectors) in &block.sectors {
            let sizes = program.buffer(id).sizes.iter().map(|size| block.sample.value(size).max(1) as f64);
            let whole = sizes.product::<f64>() * program.buffer(id).element.bytes().unwrap_or(8) as f64;
            block.work.bytes += whole.min(sectors * SECTOR_BYTES * block.work.blocks);
        }
        block.work
    }

    /// Counts `runs` runs of `nodes`. Only loops that are `outermost` can be spread over the grid.
    fn nodes(&mut self, nodes: &'a [Node], runs: f64, outermost: bool) {
        for node in nodes {
            match node {
                Node::Loop(inner) => self.repeat(inner, runs, outermost),
                Node::Guard(guard) => {
                    let sides = self.sample.odds(guard).into_iter().zip(&guard.bodies);
                    sides.for_each(|(odds, body)| self.nodes(body, runs * odds, outermost));
                }
                Node::Statement(statement) => self.statement(statement, runs),
            }
        }
    }

    fn repeat(&mut self, inner: &'a Loop, runs: f64, outermost: bool) {
        let trips = self.sample.enter(inner).ceil();
        let is_small = |local: &&BufferId| {
            let sizes = &self.program.buffer(**local).sizes;
            let size = sizes.iter().try_fold(1, |size: i64, each| Some(size.saturating_mul(each.as_constant()?)));
            size.is_some_and(|size| size <= MOST_LANES)
        };
        let small: Vec<BufferId> = inner.locals.iter().filter(is_small).copied().collect();
        self.on_chip.extend(small);
        if outermost && matches!(inner.mode, Mode::Blocks(_)) {
            self.work.blocks *= trips;
            return self.nodes(&inner.body, runs, true);
        }
        let lanes = lanes(inner).filter(|_| inner.mode == Mode::Threads);
        let runs = runs * lanes.map_or(trips, |lanes| (trips / lanes as f64).ceil().max(1.0));
        self.work.instructions += 2.0 * runs * self.work.warps;
        self.around.push(Around { inner, count: lanes.map_or(trips, |lanes| lanes as f64) });
        self.nodes(&inner.body, runs, false);
        self.around.pop();
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = Around<'a>> {
        self.around.iter().copied().filter(|each| each.inner.mode == Mode::Threads)
    }

    /// The warp instructions for one op on every lane.
    fn instructions_per_op(&self) -> f64 {
        (self.axes().map(|axis| axis.count).product::<f64>() / WARP).max(self.work.warps)
    }

    fn statement(&mut self, statement: &Statement, runs: f64) {
        self.work.instructions += runs * arithmetic(statement) * self.instructions_per_op();
        let Some(target) = statement.target() else {
            self.work.instructions += runs * FORMULA_INSTRUCTIONS * self.instructions_per_op();
            return self.work.stalls += runs * FORMULA_READS * MEMORY_LATENCY;
        };
        let may_reorder = statement.reduction().is_some_and(|sum| sum.may_reorder);
        let stores = runs / self.steady_runs(target, may_reorder).max(1.0);

        let mut seen = vec![target];
        for load in statement.loads() {
            if load == target {
                self.access(&self.as_affine(statement, load), stores);
            } else if !seen.contains(&load) {
                self.access(&self.as_affine(statement, load), runs);
                seen.push(load);
            }
        }
        self.access(&self.as_affine(statement, target), stores);
        let is_global = |access: &Access| !self.on_chip.contains(&access.buffer);
        let reads = if statement.loads().any(|load| load != target && is_global(load)) { runs - stores } else { 0.0 };
        let waits = if statement.loads().any(is_global) { stores + reads / READS_AHEAD } else { 0.0 };
        let meeting = if self.is_shared(target) { REDUCTION_LATENCY } else { BARRIER_LATENCY };
        self.work.stalls += waits * MEMORY_LATENCY + stores * meeting;
    }

    /// A stand-in for `access`, in which a computed subscript leaps with each loop that it depends on, and no other.
    fn as_affine(&self, statement: &Statement, access: &Access) -> Access {
        let leaping = |term: TermId| {
            let vars = self.around.iter().map(|each| each.inner.var).filter(|&var| depends(statement, term, var));
            vars.fold(Index::default(), |sum, var| sum + Index::from(var) * SECTOR_BYTES as i64)
        };
        let index = |subscript: &Subscript| match subscript {
            Subscript::Affine(index) => index.clone(),
            Subscript::Computed(term) => leaping(*term),
        };
        Access::new(access.buffer, access.subscripts.iter().map(index))
    }

    /// Whether lanes that have the same element of `target` must combine their values.
    fn is_shared(&self, target: &Access) -> bool {
        let mut inside = self.around.iter().rev().take_while(|each| !each.inner.locals.contains(&target.buffer));
        inside.any(|each| each.inner.mode == Mode::Threads && !moves_with(target, each.inner.var))
    }

    /// How many runs of a statement go by while its target stays in a register.
    fn steady_runs(&self, target: &Access, may_reorder: bool) -> f64 {
        let is_steady = |each: &&Around| match each.inner.mode {
            Mode::Threads => may_reorder,
            _ => !moves_with(target, each.inner.var),
        };
        let steady = self.around.iter().rev().take_while(is_steady);
        steady.filter(|each| each.inner.mode != Mode::Threads).map(|each| each.count).product()
    }

    fn access(&mut self, access: &Access, runs: f64) {
        let (instructions, sectors) = self.traffic(access);
        self.work.instructions += 2.0 * runs * instructions;
        if !self.on_chip.contains(&access.buffer) {
            self.work.sectors += runs * sectors;
            let most = self.sectors.entry(access.buffer).or_default();
            *most = most.max(runs * sectors);
        }
    }

    /// The warp instructions and the sectors of one access by every lane. One that moves with every axis gets the layout
    /// that suits it best. Any other must do with its users', in which the lanes of a warp run along the last axis.
    fn traffic(&self, access: &Access) -> (f64, f64) {
        let (bytes, warps) = (element_bytes(self.program, access), self.work.warps);
        let apart = |axis: Around| {
            let (last, others) = access.subscripts.split_last()?;
            let is_fixed = |each: &Subscript| each.as_affine().is_some_and(|index| !index.uses(axis.inner.var));
            let stride = last.as_affine()?.stride(axis.inner.var).unwrap_or(1).saturating_mul(axis.inner.step);
            others.iter().all(is_fixed).then_some(stride.unsigned_abs() as f64 * bytes)
        };
        let row = |axis: Around, width: f64| {
            apart(axis).map_or(width, |gap| (width * gap / SECTOR_BYTES).ceil().clamp(1.0, width))
        };
        let Some(last) = self.axes().next_back() else { return (warps, warps) };
        let used: f64 = self.axes().filter(|axis| moves_with(access, axis.inner.var)).map(|axis| axis.count).product();
        if self.axes().all(|axis| moves_with(access, axis.inner.var)) {
            let per_lane = self.axes().map(|axis| row(axis, axis.count) / axis.count).fold(1.0, f64::min);
            let instructions = (used / WARP).max(warps);
            return (instructions, per_lane * used.max(instructions * used.min(WARP)));
        }
        let (width, along_last) = (last.count.min(WARP), last.count.min(warps * WARP));
        let (holders, sectors) = match moves_with(access, last.inner.var) {
            true => (along_last, row(last, width)),
            false => (warps * WARP / along_last, (WARP / width).min(used)),
        };
        let instructions = warps * (used / holders).max(1.0);
        (instructions, instructions * sectors)
    }
}
