//! What a marked nest comes to on a GPU: its grid, the lanes of each `threads` loop, and where each local lives.
//!
//! ```text
//! blocks io in 0..n step 128               grid x: ceil(n / 128)
//!   threads i in io..min(io + 128, n)  =>    threads lane in 0..min(128, n - io), 128 lanes
//!     y[i] = x[i]                              y[io + lane] = x[io + lane]
//! ```
//!
//! A mark that no kernel could honour is dropped, which leaves the loop to run in order inside each block.

use std::collections::BTreeMap;

use tegula_loops::dependence;
use tegula_loops::sets::{Atom, Index, Var};
use tegula_loops::tree::{BufferId, Condition, Guard, Loop, Mode, Node, Path, Program};

use super::locals;

/// The most lanes of a nest of `threads` loops: 32 for each of 128 threads. A loop that would need more takes turns.
const LANE_LIMIT: i64 = 4096;

/// The lanes of a loop that takes turns.
const TURN_LANES: i64 = 256;

/// The most blocks along y or z.
const NARROW_AXIS_LIMIT: i64 = 65535;

/// One axis of the grid.
#[derive(Clone)]
pub(super) struct GridAxis {
    /// The block's place along it.
    pub(super) id: Var,
    /// The number of blocks, in symbols.
    pub(super) blocks: Index,
    /// Whether each block has just one iteration. If not, they deal the iterations out among themselves.
    pub(super) is_exact: bool,
}

/// A `threads` loop.
#[derive(Clone, Copy)]
pub(super) struct Threads {
    /// Its lanes, which are a power of two.
    pub(super) size: i64,
    /// Whether it is known to have an iteration.
    pub(super) is_inhabited: bool,
}

pub(super) struct Plan {
    /// The nest. The index of each `threads` loop is its lane, and only locals in registers have an owner.
    pub(super) program: Program,
    pub(super) grid: [Option<GridAxis>; 3],
    pub(super) threads: BTreeMap<Var, Threads>,
    /// The locals that are in global memory, which the host allocates.
    pub(super) scratch: Vec<BufferId>,
}

impl Plan {
    /// For a program whose body is one loop.
    pub(super) fn new(nest: &Program) -> Self {
        let mut plan =
            Self { program: nest.clone(), grid: Default::default(), threads: BTreeMap::new(), scratch: Vec::new() };
        plan.program.body = plan.nodes(nest, &Path::default(), 0, &nest.body, true).0;
        locals::place(&mut plan);
        plan
    }

    /// The new form of one body of the node at `path`, and the most lanes that it uses at once. If `may_spread`, its
    /// last node may be spread over the grid.
    fn nodes(
        &mut self,
        nest: &Program,
        path: &Path,
        body: usize,
        nodes: &[Node],
        may_spread: bool,
    ) -> (Vec<Node>, i64) {
        let mut most = 1;
        let planned = nodes.iter().enumerate().map(|(position, node)| {
            let (path, may_spread) = (path.child(body, position), may_spread && position + 1 == nodes.len());
            let (node, lanes) = match node {
                Node::Loop(inner) => self.repeat(nest, &path, inner, may_spread),
                Node::Guard(guard) => self.guard(nest, &path, guard, may_spread),
                Node::Statement(_) => (node.clone(), 1),
            };
            most = most.max(lanes);
            node
        });
        (planned.collect(), most)
    }

    fn guard(&mut self, nest: &Program, path: &Path, guard: &Guard, may_spread: bool) -> (Node, i64) {
        let may_spread = may_spread && guard.bodies[0].len() == 1 && guard.bodies[1].is_empty();
        let [(yes, first), (no, second)] = [0, 1].map(|at| self.nodes(nest, path, at, &guard.bodies[at], may_spread));
        (Node::Guard(Guard { bodies: [yes, no], ..guard.clone() }), first.max(second))
    }

    fn repeat(&mut self, nest: &Program, path: &Path, inner: &Loop, may_spread: bool) -> (Node, i64) {
        let mode = match inner.mode {
            Mode::Blocks(axis) if may_spread && self.grid.get(usize::from(axis)).is_some_and(Option::is_none) => {
                self.grid[usize::from(axis)] = Some(self.grid_axis(nest, path, axis));
                inner.mode
            }
            Mode::Threads if runs_in_step(nest, path) => inner.mode,
            _ => Mode::Serial,
        };
        let may_spread = matches!(mode, Mode::Blocks(_)) && may_repeat_prelude(nest, inner);
        let (body, lanes) = self.nodes(nest, path, 0, &inner.body, may_spread);
        let planned = Loop { mode, body, ..inner.clone() };
        if mode != Mode::Threads {
            return (planned.into(), lanes);
        }
        let is_inhabited = nest.proves(path, &Condition::non_negative(inner.upper.clone() - inner.lower.clone() - 1));
        let (node, size) = self.share(planned, LANE_LIMIT / lanes, is_inhabited);
        (node, lanes * size)
    }

    fn grid_axis(&mut self, nest: &Program, path: &Path, axis: u8) -> GridAxis {
        let inner = nest.loop_at(path);
        let trips = (inner.upper.clone() - inner.lower.clone()).ceil_div(inner.step);
        let around = nest.loops_around(path);
        let most = around.iter().rev().fold(trips.clone(), |most, (_, outer)| extreme(&most, outer, true));
        let fits = axis == 0 || most.as_constant().is_some_and(|most| most <= NARROW_AXIS_LIMIT);
        let is_exact = fits && most == trips;
        let most = if fits { most } else { Index::least([most, NARROW_AXIS_LIMIT.into()]) };
        GridAxis { id: self.program.new_var(), blocks: Index::greatest([most, 0.into()]), is_exact }
    }

    /// Gives a `threads` loop at most `room` lanes, and says how many.
    fn share(&mut self, inner: Loop, room: i64, is_inhabited: bool) -> (Node, i64) {
        let (lane, step) = (self.program.new_var(), inner.step);
        let fitting = window(&inner).filter(|(_, count)| *count <= room);
        let size = fitting.as_ref().map_or(room.min(TURN_LANES), |(_, count)| padded(*count));
        let Some(stride) = step.checked_mul(size).filter(|_| size > 1) else {
            return (Loop { mode: Mode::Serial, ..inner }.into(), 1);
        };
        let turn = self.program.new_var();
        let origin = fitting.as_ref().map_or(turn.into(), |(origin, _)| origin.clone());
        let lane_of = |bound: Index| (bound - origin.clone()).ceil_div(step);
        let mut shared = Loop { var: lane, lower: 0.into(), step: 1, ..inner.clone() };
        shared.upper = Index::least(inner.upper.min_choices().into_iter().map(lane_of).chain([size.into()]));
        if fitting.is_some() && step == 1 {
            shared.lower = Index::greatest(inner.lower.max_choices().into_iter().map(lane_of));
        }
        let index = origin.clone() + Index::from(lane) * step;
        shared.body.iter_mut().for_each(|node| node.map_indices(&|each| each.with(inner.var, &index)));
        self.threads.insert(lane, Threads { size, is_inhabited: is_inhabited || fitting.is_none() });
        if fitting.is_some() {
            return (shared.into(), size);
        }
        let (body, locals) = (vec![shared.into()], Vec::new());
        (Loop { var: turn, step: stride, mode: Mode::Serial, body, locals, ..inner }.into(), size)
    }
}

/// The power of two that holds `count`.
pub(super) fn padded(count: i64) -> i64 {
    (count.clamp(1, 1 << 62) as u64).next_power_of_two() as i64
}

/// The first index and the length of the shortest row of a constant length that holds all of a loop's iterations.
fn window(inner: &Loop) -> Option<(Index, i64)> {
    let origins = if inner.step == 1 { inner.lower.max_choices() } else { vec![inner.lower.clone()] };
    let rows = origins.into_iter().filter_map(|origin| {
        let length = |end: Index| (end - origin.clone()).ceil_div(inner.step).as_constant();
        let count = inner.upper.min_choices().into_iter().filter_map(length).min()?;
        Some((origin, count))
    });
    rows.min_by_key(|(_, count)| *count)
}

/// A bound from above, or else from below, on `index` over the iterations of `inner`.
fn extreme(index: &Index, inner: &Loop, above: bool) -> Index {
    let of = |atom: &Atom, above: bool| match atom {
        _ if !atom.uses(inner.var) => atom.clone().into(),
        Atom::Var(_) if above => inner.upper.clone() - 1,
        Atom::Var(_) => inner.lower.clone(),
        Atom::Remainder(_, divisor) => Index::from(if above { divisor - 1 } else { 0 }),
        _ => atom.map(|operand| extreme(operand, inner, above)),
    };
    let terms = index.terms().iter().map(|(atom, times)| of(atom, above == (*times > 0)) * *times);
    terms.fold(index.offset().into(), |sum: Index, term| sum + term)
}

/// Whether the loop's iterations can run in step: all that it carries are reductions into which every lane adds.
fn runs_in_step(nest: &Program, path: &Path) -> bool {
    let is_shared = |statement: &Path| {
        let mut varying = vec![nest.loop_at(path).var];
        for (_, inner) in nest.loops_around(statement) {
            if varying.iter().any(|&var| inner.lower.uses(var)) {
                varying.push(inner.var);
            }
        }
        let target = nest.node(statement).statements()[0].target().and_then(|target| target.indices());
        target.is_some_and(|target| target.iter().all(|index| !varying.iter().any(|&var| index.uses(var))))
    };
    dependence::carried_by(nest, path).iter().all(|carried| {
        carried.is_reduction && [&carried.source, &carried.sink].iter().all(|site| is_shared(&site.path))
    })
}

/// Whether each of many blocks could run all but the last node of the loop's body for itself.
fn may_repeat_prelude(nest: &Program, inner: &Loop) -> bool {
    let Some((last, prelude)) = inner.body.split_last() else { return false };
    let written: Vec<BufferId> = last.statements().iter().filter_map(|each| Some(each.target()?.buffer)).collect();
    let is_written = |id: BufferId| written.iter().any(|own| *own == id || nest.buffer(id).overlaps.contains(own));
    let is_private = |id: BufferId| inner.locals.contains(&id) || prelude.iter().any(|node| locals::owns(node, id));
    !inner.locals.iter().any(|&local| is_written(local))
        && prelude.iter().flat_map(Node::statements).all(|statement| {
            statement.target().is_some_and(|target| is_private(target.buffer))
                && !statement.loads().any(|load| is_written(load.buffer))
        })
}
