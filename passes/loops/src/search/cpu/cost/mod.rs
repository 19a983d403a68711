//! The time of a program on a CPU, from its instructions, its caches and its cores.
//!
//! If one iteration of a loop fits in a cache, the loop brings each line that it touches into that cache once. If not,
//! every iteration pays its own way. A nest then takes as long as the slower of its instructions and its misses, and a
//! part of the other.

mod footprint;
mod instructions;

use std::array;
use std::ops::Range;

use smallvec::SmallVec;
use tegula_sets::Var;

use self::footprint::{Footprint, Shape, Span, Touch, Volume};
use self::instructions::{Depths, bit};
use super::Cpu;
use crate::contraction::{Contraction, Role};
use crate::search::measures::arithmetic;
use crate::search::{CostModel, Estimates, Sample};
use crate::tree::{Access, Loop, Mode, Node, Program, Statement, Subscript};

const CYCLES_PER_SECOND: f64 = 3.5e9;

/// What lies behind a cache.
struct Level {
    /// The bytes that one core gets from it in a cycle.
    bandwidth: f64,
    /// The cycles lost at the start of a run: of a short one, which overlaps with the next, and of a long one.
    start: [f64; 2],
}

const LEVELS: [Level; 3] = [
    Level { bandwidth: 32.0, start: [1.0, 4.0] },
    Level { bandwidth: 24.0, start: [10.0, 60.0] },
    Level { bandwidth: 7.0, start: [35.0, 350.0] },
];

/// The bytes from which a run counts as long.
const LONG_RUN: f64 = 3000.0;

/// A cache has no cliff, so the cost is the mean over several ideal caches, of these parts of its size.
const FILLS: [f64; 3] = [0.55, 0.8, 1.1];

/// The part of the shared cache that a program can count on.
const SHARE: f64 = 0.6;

/// A number for each ideal cache.
type Waits = [f64; LEVELS.len() * FILLS.len()];

/// How many cores it takes to use all the bandwidth of memory.
const MEMORY_CORES: f64 = 4.0;

/// The cycles to start and finish a loop on all cores, a vector loop, and any other; and those of each iteration.
const LAUNCH_CYCLES: f64 = 5000.0;
const VECTOR_ENTRY_CYCLES: f64 = 8.0;
const ENTRY_CYCLES: f64 = 3.0;
const ITERATION_CYCLES: f64 = 0.4;

/// For `tile.dot`: the rows of its register block, and the bits that it multiplies and adds in a cycle.
const BLOCK_ROWS: f64 = 6.0;
const PRODUCT_BITS: f64 = 380.0;

/// Its cycles for packing an element and for starting a product, and those of the task that one core takes.
const PACKING_CYCLES: f64 = 0.5;
const BLOCK_CYCLES: f64 = 1000.0;
const TASK_CYCLES: f64 = 400_000.0;

/// How well instructions [overlap](overlapped) with the misses of the first cache, and with those of the others.
const NEAR_OVERLAP: u32 = 2;
const FAR_OVERLAP: u32 = 1;

/// What a node costs each time that it runs.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// The cycles of its instructions, from its start to its end.
    cycles: f64,
    /// The same, if it had one core.
    work: f64,
    /// The cycles that the misses of each cache take, if it starts with all of them cold.
    waits: Waits,
    /// The cycles of waking the cores, which nothing hides.
    launches: f64,
}

impl Usage {
    fn serial(cycles: f64) -> Self {
        Self { cycles, work: cycles, ..Self::default() }
    }

    fn add(&mut self, other: Self, times: f64) {
        self.cycles += other.cycles * times;
        self.work += other.work * times;
        self.launches += other.launches * times;
        self.waits = array::from_fn(|cache| self.waits[cache] + other.waits[cache] * times);
    }

    /// How many cores it keeps busy.
    fn cores(&self) -> f64 {
        if self.cycles > 0.0 { (self.work / self.cycles).max(1.0) } else { 1.0 }
    }
}

/// A loop around the node that is being costed.
struct Frame {
    var: Var,
    mode: Mode,
    /// It, and the loops that its first index depends on.
    depths: Depths,
    /// The iterations that run together, as lanes or as jammed copies.
    group: f64,
    /// How many such groups there are.
    passes: f64,
    /// Its index while the loops from each depth inwards run, and last in one pass.
    spans: SmallVec<[Span; 8]>,
    /// What all its iterations touch.
    footprint: Footprint,
}

struct Walk<'a> {
    cpu: &'a Cpu,
    program: &'a Program,
    sample: Sample,
    shapes: Vec<Shape>,
    /// For each buffer, how many loops are around its allocation.
    owners: Vec<usize>,
    frames: Vec<Frame>,
}

impl CostModel for Cpu {
    fn seconds(&self, program: &Program, estimates: &Estimates) -> f64 {
        let sample = Sample::new(program, estimates);
        let shapes = program.buffers.iter().map(|buffer| Shape {
            sizes: buffer.sizes.iter().map(|size| sample.value(size).max(1) as f64).collect(),
            element: buffer.element.bytes().unwrap_or(8) as f64,
        });
        let (shapes, owners) = (shapes.collect(), vec![0; program.buffers.len()]);
        let mut walk = Walk { cpu: self, program, sample, shapes, owners, frames: Vec::new() };
        let mut all = Footprint::default();
        let nests: Vec<_> = program.body.iter().map(|node| walk.body(std::slice::from_ref(node), &mut all)).collect();

        // A program whose data all fits in a cache is taken to find it there, unless it says otherwise.
        let volume = all.volume(&walk.shapes);
        let time = |nest: &Usage| {
            let missed = |cache: &usize| estimates.is_streamed() || !walk.fits(volume, *cache, nest.cores());
            let waiting = |caches: Range<usize>| caches.filter(missed).map(|cache| nest.waits[cache]).sum::<f64>();
            let [near, far] = [0..FILLS.len(), FILLS.len()..nest.waits.len()].map(waiting);
            let busy = overlapped(nest.cycles, near / FILLS.len() as f64, NEAR_OVERLAP);
            overlapped(busy, far / FILLS.len() as f64, FAR_OVERLAP) + nest.launches
        };
        nests.iter().map(time).sum::<f64>() / CYCLES_PER_SECOND
    }
}

fn is_loop(node: &Node, wanted: &Loop) -> bool {
    node.as_loop().is_some_and(|inner| std::ptr::eq(inner, wanted))
}

/// The time of two things at once: their sum if `degree` is 0, and ever nearer to the longer as it grows.
fn overlapped(first: f64, second: f64, degree: u32) -> f64 {
    if degree == 0 { first + second } else { overlapped(first * first, second * second, degree - 1).sqrt() }
}

fn is_shared(cache: usize) -> bool {
    cache / FILLS.len() + 1 == LEVELS.len()
}

/// How much faster `cores` cores take the misses of a cache than one does.
fn sharing(cache: usize, cores: f64) -> f64 {
    if is_shared(cache) { cores.min(MEMORY_CORES) } else { cores }
}

/// The cycles that it takes to bring `volume` into a cache.
fn misses(volume: Volume, cache: usize) -> f64 {
    let Level { bandwidth, start: [short, long] } = LEVELS[cache / FILLS.len()];
    volume.traffic / bandwidth + volume.runs * short + (long - short) * volume.runs.min(volume.traffic / LONG_RUN)
}

impl Walk<'_> {
    /// Whether `volume`, which so many cores share out, stays in a cache until it is used again.
    fn fits(&self, volume: Volume, cache: usize, cores: f64) -> bool {
        let bytes = self.cpu.caches[cache / FILLS.len()] as f64 * FILLS[cache % FILLS.len()];
        volume.pressure <= bytes * if is_shared(cache) { SHARE } else { cores }
    }

    /// One pass through `nodes`, whose accesses are added to `footprint`.
    fn body(&mut self, nodes: &[Node], footprint: &mut Footprint) -> Usage {
        let (mut usage, mut throughput, mut latency, mut accumulators) = (Usage::default(), 0.0, 0.0_f64, 0.0);
        for node in nodes {
            match node {
                Node::Loop(inner) => usage.add(self.repeat(inner, footprint), 1.0),
                Node::Guard(guard) => {
                    // Lanes that disagree take both bodies, under masks.
                    let is_masked = guard.conditions.iter().any(|each| self.is_vector(self.depths_of(&each.index)));
                    let odds = if is_masked { [1.0; 2] } else { self.sample.odds(guard) };
                    for (body, odds) in guard.bodies.iter().zip(odds) {
                        usage.add(self.body(body, footprint), odds);
                    }
                    throughput += 1.0;
                }
                Node::Statement(statement) => {
                    let issue = self.issue(statement);
                    (throughput, latency) = (throughput + issue.throughput, latency.max(issue.latency));
                    accumulators += issue.accumulators;
                    let touched = self.touch(statement);
                    let volume = touched.volume(&self.shapes);
                    usage.add(Usage { waits: array::from_fn(|cache| misses(volume, cache)), ..Usage::default() }, 1.0);
                    footprint.extend(touched);
                }
            }
        }
        let spilled = (accumulators - 0.75 * f64::from(self.cpu.vector_registers)).max(0.0);
        usage.add(Usage::serial((throughput + 2.0 * spilled).max(latency)), 1.0);
        usage
    }

    /// All the iterations of `inner`, whose accesses are added to `footprint`.
    fn repeat(&mut self, inner: &Loop, footprint: &mut Footprint) -> Usage {
        let passes = self.enter(inner);
        let mut touched = Footprint::default();
        let body = self.body(&inner.body, &mut touched);
        let mut whole = self.frames.pop().expect("the loop was entered").footprint;
        whole.reach_through(&touched, matches!(inner.mode, Mode::Jammed(_)), &self.shapes);
        let (one, all) = (touched.volume(&self.shapes), whole.volume(&self.shapes));
        footprint.extend(whole);
        if inner.mode == Mode::Contraction
            && let Some((path, _)) = self.program.walk().iter().find(|(_, node)| is_loop(node, inner))
            && let Ok(found) = Contraction::find_fused(self.program, path)
        {
            return self.contraction(&found, all);
        }

        let is_launch = inner.mode == Mode::Cores && !self.is_parallel();
        let (launch, cores) = if is_launch { (LAUNCH_CYCLES, self.busy_cores(passes)) } else { (0.0, 1.0) };
        let (entry, iteration) = match inner.mode {
            Mode::Vector(_) => (VECTOR_ENTRY_CYCLES, ITERATION_CYCLES),
            Mode::Unrolled(factor) if f64::from(factor) >= passes => (0.0, 0.0),
            Mode::Unrolled(factor) => (ENTRY_CYCLES, ITERATION_CYCLES / f64::from(factor)),
            _ => (ENTRY_CYCLES, ITERATION_CYCLES),
        };
        let waits = array::from_fn(|cache| {
            let (afresh, once) = (passes * body.waits[cache], misses(all, cache) / sharing(cache, body.cores()));
            let least = if self.fits(one, cache, body.cores()) { once.min(afresh) } else { afresh };
            least / sharing(cache, cores)
        });
        let (cycles, work) = (passes * (body.cycles + iteration) / cores, passes * (body.work + iteration));
        Usage { cycles: entry + cycles, work: entry + work, waits, launches: launch + passes * body.launches / cores }
    }

    fn is_parallel(&self) -> bool {
        self.frames.iter().any(|frame| frame.mode == Mode::Cores)
    }

    /// How many cores `tasks` keep busy, as some finish before others.
    fn busy_cores(&self, tasks: f64) -> f64 {
        let cores = f64::from(self.cpu.cores);
        (tasks / (tasks / cores + 0.5 * (1.0 - 1.0 / cores)).max(1.0)).max(1.0)
    }

    /// A nest that `tile.dot` computes: register blocks at nearly the peak rate, and the packing of their operands.
    fn contraction(&self, found: &Contraction, volume: Volume) -> Usage {
        let size = |role| found.size(role, &|var| self.sample.of(var)) as f64;
        let [batches, rows, columns, depth] = [Role::Batch, Role::Row, Role::Column, Role::Depth].map(size);
        let bits = self.shapes[found.target.buffer.0 as usize].element.max(4.0) * 8.0;
        let padded = |size: f64, block: f64| (size / block).ceil() * block;
        let part = if found.axes.iter().any(|axis| axis.is_coupled) { 0.6 } else { 1.0 };
        let depth = depth * found.products.len() as f64 * part;
        let products = padded(rows, BLOCK_ROWS) * padded(columns, f64::from(self.cpu.vector_bits) / bits) * depth;
        let packed = depth * (rows + columns) + rows * columns;
        let adds: f64 = found.before.iter().chain(&found.after).map(|statement| arithmetic(statement)).sum();
        let beside = rows * columns * adds * bits / (2.0 * PRODUCT_BITS);
        let work = batches * (products * bits / PRODUCT_BITS + PACKING_CYCLES * packed + beside + BLOCK_CYCLES);
        let cores = if self.is_parallel() { 1.0 } else { self.busy_cores(work / TASK_CYCLES) };
        let waits = array::from_fn(|cache| misses(volume, cache) / sharing(cache, cores));
        Usage { cycles: work / cores, work, waits, launches: LAUNCH_CYCLES / 5.0 }
    }

    /// Opens a frame for `inner`, and gives its passes.
    fn enter(&mut self, inner: &Loop) -> f64 {
        let trips = self.sample.enter(inner);
        let (group, passes) = match inner.mode {
            Mode::Vector(lanes) => (f64::from(lanes), (trips / f64::from(lanes)).ceil()),
            // What is left over runs one iteration at a time.
            Mode::Jammed(factor) if trips >= f64::from(factor) => {
                let factor = f64::from(factor);
                (factor, (trips / factor).floor() + trips % factor * 1.5 / factor)
            }
            _ => (1.0, trips),
        };
        let depth = self.frames.len();
        let over = |from: usize| {
            let [lower, upper] = [&inner.lower, &inner.upper].map(|end| Span::of(end, &|var| self.span(var, from)));
            Span::new(lower.first, upper.last - 1.0, trips.ceil() * lower.count.max(upper.count))
        };
        let (first, together) = (self.sample.of(inner.var) as f64, group.min(trips));
        let in_one_pass = Span::new(first, first + (together - 1.0) * inner.step as f64, together);
        let spans = (0..=depth).map(over).chain([in_one_pass]).collect();
        let (depths, footprint) = (bit(depth) | self.depths_of(&inner.lower), Footprint::default());
        self.frames.push(Frame { var: inner.var, mode: inner.mode, depths, group, passes, spans, footprint });
        inner.locals.iter().for_each(|local| self.owners[local.0 as usize] = depth + 1);
        passes
    }

    /// The values of `var` while the loops from `depth` inwards run.
    fn span(&self, var: Var, depth: usize) -> Span {
        match self.frames.iter().find(|frame| frame.var == var) {
            Some(frame) => frame.spans[depth.min(frame.spans.len() - 1)],
            None => Span::point(self.sample.of(var) as f64),
        }
    }

    /// Adds the accesses of `statement` to the footprint of each loop around it, and gives those of one pass.
    fn touch(&mut self, statement: &Statement) -> Footprint {
        let reads = statement.loads().map(|access| (access, false));
        let mut own = Footprint::default();
        for (access, is_written) in reads.chain(statement.target().map(|access| (access, true))) {
            if !access.subscripts.is_empty() {
                for depth in 0..self.frames.len() {
                    let touch = self.touched(access, is_written, depth);
                    self.frames[depth].footprint.add(touch);
                }
                own.add(self.touched(access, is_written, self.frames.len()));
            }
        }
        own
    }

    /// What `access` reaches while the loops from `depth` inwards run. A local is in the same place every time.
    fn touched(&self, access: &Access, is_written: bool, depth: usize) -> Touch {
        let depth = depth.max(self.owners[access.buffer.0 as usize]).min(self.frames.len());
        let span = |(subscript, &size): (&Subscript, &f64)| match subscript {
            Subscript::Affine(index) => Span::of(index, &|var| self.span(var, depth)).within(size),
            Subscript::Computed(_) => {
                let times = self.frames[depth..].iter().map(|frame| frame.passes * frame.group).product();
                Span::new(0.0, size - 1.0, times)
            }
        };
        let spans = access.subscripts.iter().zip(&self.shapes[access.buffer.0 as usize].sizes).map(span).collect();
        Touch { buffer: access.buffer, spans, is_written, longest_run: f64::MAX }
    }
}
