//! Random schedules: steps of every kind are proposed blindly, and those that the program accepts are kept.

use fastrand::Rng;
use tegula::ir::Name;
use tegula::loops::steps::Step;
use tegula::loops::tree::{LoopName, Node, Path, Program, Storage};

/// Proposes a step, unless the place does not suit its kind.
pub type Proposer = fn(&mut Place) -> Option<Step>;

/// The steps that suit any device.
pub const STRUCTURAL: &[Proposer] = &[
    |place| Some(Step::Split { at: place.at(), factor: place.pick(&[1, 2, 3, 4, 4, 8])?, outer: place.fresh("o") }),
    |place| {
        let mut order = place.loops[place.level..].to_vec();
        order.truncate(place.rng.usize(2..5));
        place.rng.shuffle(&mut order);
        Some(Step::Reorder { statement: place.statement, order })
    },
    |place| Some(Step::Fuse { outer: place.at(), inner: *place.loops.get(place.level + 1)?, fused: place.fresh("f") }),
    |place| Some(Step::Merge { first: place.at(), second: place.later_loop()?, lag: place.pick(&[0, 0, 1, 2, 4])? }),
    |place| Some(Step::Distribute { at: place.at() }),
    |place| {
        let outer = place.loops[..place.level].to_vec();
        Some(Step::Skew { at: place.at(), by: place.pick(&outer)?, factor: place.pick(&[1, 1, 2, -1])? })
    },
    |place| Some(Step::Inline { buffer: place.buffer }),
    |place| Some(Step::ComputeAt { buffer: place.buffer, at: place.at() }),
    |place| Some(Step::StoreAt { buffer: place.buffer, at: place.at() }),
    |place| Some(Step::Expand { buffer: place.buffer, at: place.at() }),
    |place| {
        let mut order: Vec<usize> = (0..place.rank).collect();
        place.rng.shuffle(&mut order);
        Some(Step::Pack { buffer: place.buffer, at: place.at(), packed: place.fresh("packed"), order })
    },
    |place| Some(Step::SplitReduction { at: place.at(), partial: place.fresh("partial") }),
    |place| Some(Step::Partition { at: place.at() }),
    |place| Some(Step::Unroll { at: place.at(), factor: place.rng.u32(2..5) }),
    |place| Some(Step::UnrollJam { at: place.at(), factor: place.rng.u32(2..4) }),
    |place| Some(Step::Contract { at: LoopName { name: place.loops[0], ..place.at() } }),
];

pub const CPU_MARKS: &[Proposer] = &[
    |place| Some(Step::Vectorize { at: place.at(), lanes: place.pick(&[2, 4, 4, 8, 16])? }),
    |place| Some(Step::Parallelize { at: place.at() }),
];

pub const GPU_MARKS: &[Proposer] = &[
    |place| Some(Step::Blocks { at: place.at(), axis: place.rng.u8(..3) }),
    |place| Some(Step::Threads { at: place.at() }),
];

/// The most statements that a program may have before a step, since some steps make copies.
const MOST_STATEMENTS: usize = 24;

/// A statement, one of the loops around it, and a buffer that it uses.
pub struct Place<'a> {
    rng: &'a mut Rng,
    program: &'a Program,
    statement: Name,
    loops: Vec<Name>,
    level: usize,
    path: Path,
    buffer: Name,
    rank: usize,
    /// How many steps have been taken.
    serial: usize,
}

impl<'a> Place<'a> {
    fn random(program: &'a Program, rng: &'a mut Rng, serial: usize) -> Option<Self> {
        let statements: Vec<_> = program.body.iter().flat_map(Node::statements).collect();
        let statement = rng.choice(&statements).filter(|_| statements.len() <= MOST_STATEMENTS)?;
        let around = program.loops_around(&program.find_statement(statement.name).ok()?);
        let level = rng.choice(0..around.len())?;
        let mut buffers: Vec<_> =
            statement.loads().chain(statement.target()).map(|to| program.buffer(to.buffer)).collect();
        // Most steps that name a buffer need a local one.
        buffers.extend(buffers.clone().into_iter().filter(|buffer| buffer.storage == Storage::Local));
        let (buffer, loops) = (rng.choice(buffers)?, around.iter().map(|(_, each)| each.name).collect());
        let (path, statement, rank) = (around[level].0.clone(), statement.name, buffer.sizes.len());
        Some(Self { rng, program, statement, loops, level, path, buffer: buffer.name, rank, serial })
    }

    fn at(&self) -> LoopName {
        LoopName { statement: self.statement, name: self.loops[self.level] }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        self.rng.choice(choices).copied()
    }

    fn fresh(&self, stem: &str) -> Name {
        Name::new(&format!("{stem}{}", self.serial))
    }

    fn later_loop(&mut self) -> Option<LoopName> {
        let later = self.program.siblings(&self.path)[self.path.position() + 1..].iter();
        let name =
            |node: &Node| Some(LoopName { name: node.as_loop()?.name, statement: node.statements().first()?.name });
        self.pick(&later.filter_map(name).collect::<Vec<_>>())
    }
}

/// Up to eight legal steps. A mark restricts what may follow it, so most of the `marks` come last.
pub fn schedule(mut program: Program, marks: &[Proposer], rng: &mut Rng) -> Vec<Step> {
    let (mut steps, any) = (Vec::new(), [STRUCTURAL, marks].concat());
    for (proposers, count) in [(&any[..], rng.usize(1..6)), (marks, rng.usize(..4))] {
        let wanted = steps.len() + count;
        for _ in 0..count * 4 {
            let propose = proposers[rng.usize(..proposers.len())];
            // Each kind gets several places, or those that are seldom legal would be rare.
            let found = (0..6).find_map(|_| {
                let step = propose(&mut Place::random(&program, rng, steps.len())?)?;
                let mut changed = program.clone();
                (changed.apply(&step).is_ok() && changed != program).then_some((step, changed))
            });
            if let Some((step, changed)) = found.filter(|_| steps.len() < wanted) {
                steps.push(step);
                program = changed;
            }
        }
    }
    steps
}
