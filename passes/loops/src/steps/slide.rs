//! Sliding windows: `store-at` a loop further out than `compute-at` keeps what neighbouring iterations share.
//!
//! ```text
//! for y in y0..y1, with b[3]                  for y in y0..y1        (b[4] belongs to a loop around)
//!   for v in y..y + 3                           for v in max(y, min(y + 2, y + 4 * (y - y0)))..y + 3
//!     B: b[v - y] = f(a[v])                       B: b[v mod 4] = f(a[v])
//!   S: c[y] = b[0] + b[2]                       S: c[y] = b[y mod 4] + b[(y + 2) mod 4]
//! ```
//!
//! The first iteration fills the window, and each later one starts where the one before it stopped. The buffer becomes a
//! ring, whose length is a power of two so that the remainder is a mask.

use tegula_ir::{Diagnostic, Result};
use tegula_sets::{Index, Var};

use super::buffers::{change_accesses, disown, loops_in};
use super::stage::{Slice, Stage};
use crate::region::{Scope, Span};
use crate::tree::{BufferId, Path, Program, Subscript};

/// Gives `buffer`, which the loop at `along` owns, to the loop at `at` around it.
pub(super) fn slide(program: &mut Program, buffer: BufferId, along: &Path, at: &Path) -> Result {
    let stage = Stage::find(program, buffer, &along.child(0, 0))?;
    let last = &stage.nests[stage.nests.len() - 1];
    stage.require_readers(program, |reader| along.contains(reader) && reader > last, "before it is complete")?;
    stage
        .require_inputs(program, |_, _| true)
        .map_err(|error| error.help("slide a consumer before computing its inputs there"))?;

    let outer = program.loop_at(along);
    let (var, step, first) = (outer.var, outer.step, outer.lower.clone());
    let message = format!(
        "`{}` is not a window of a fixed size that moves forwards along `{}`",
        program.buffer(buffer).name,
        outer.name
    );
    let refusal = Diagnostic::new(message).at(&outer.location);
    let dimensions = 0..program.buffer(buffer).sizes.len();
    let Some(ring) = dimensions.into_iter().find_map(|dimension| Ring::find(program, &stage, along, dimension)) else {
        return Err(refusal);
    };
    for &each in &stage.buffers {
        change_accesses(program.node_mut(along), each, &|access| {
            if let Subscript::Affine(index) = &mut access.subscripts[ring.dimension] {
                *index = (index.clone() + ring.origin.clone()).modulo(ring.length);
            }
        });
        program.buffer_mut(each).sizes[ring.dimension] = ring.length.into();
        disown(program, each);
        program.loop_at_mut(at).locals.push(each);
    }
    if !is_same_in_every_iteration(program, &stage, &ring.slices, var) {
        return Err(refusal);
    }
    let stopped = ring.range.end.with(var, &(Index::from(var) - step));
    let unless_first = ring.range.start.clone() + (Index::from(var) - first) * ring.length;
    let start = Index::greatest([ring.range.start.clone(), Index::least([stopped, unless_first])]);
    ring.slices.iter().for_each(|slice| program.loop_at_mut(&slice.path).lower = start.clone());
    Ok(())
}

/// The dimension of a stage that moves with a loop.
struct Ring {
    dimension: usize,
    slices: Vec<Slice>,
    /// The indices that each slice runs through.
    range: Span,
    /// The index whose subscript is zero.
    origin: Index,
    length: i64,
}

impl Ring {
    fn find(program: &Program, stage: &Stage, along: &Path, dimension: usize) -> Option<Self> {
        let slices = stage.slices(program, dimension)?;
        let shape = |slice: &Slice| {
            let inner = program.loop_at(&slice.path);
            let range = Span { start: inner.lower.clone(), end: inner.upper.clone() };
            (slice.stride == 1 && inner.step == 1).then(|| (range, Index::from(inner.var) - slice.subscript.clone()))
        };
        let (range, origin) = shape(slices.first()?)?;
        slices
            .iter()
            .all(|slice| shape(slice).is_some_and(|other| other.0 == range && other.1 == origin))
            .then_some(())?;
        let mut own = stage.nests.iter().flat_map(|nest| loops_in(program.node(nest)));
        (!own.any(|inner| range.uses(inner.var) || origin.uses(inner.var))).then_some(())?;

        let outer = program.loop_at(along);
        let next = range.start.with(outer.var, &(Index::from(outer.var) + outer.step));
        (range.uses(outer.var) && Scope::inside(program, along).is_at_most(&range.start, &next)).then_some(())?;
        let statements = program.node(along).statements();
        let mut loads = statements
            .iter()
            .flat_map(|statement| statement.loads())
            .filter(|load| stage.buffers.contains(&load.buffer));
        loads.all(|load| load.subscripts[dimension].as_affine().is_some()).then_some(())?;
        let sizes = stage
            .buffers
            .iter()
            .map(|&each| u32::try_from(program.buffer(each).sizes.get(dimension)?.as_constant()?).ok());
        let length = sizes.collect::<Option<Vec<u32>>>()?.into_iter().max()?.checked_next_power_of_two()?;
        Some(Self { dimension, slices, range, origin, length: length.into() })
    }
}

/// Whether only the bounds of the slices tell the stage which iteration it is in.
fn is_same_in_every_iteration(program: &Program, stage: &Stage, slices: &[Slice], var: Var) -> bool {
    let mut unbounded = program.clone();
    for slice in slices {
        let inner = unbounded.loop_at_mut(&slice.path);
        (inner.lower, inner.upper) = (0.into(), 0.into());
    }
    stage.nests.iter().all(|nest| {
        let mut without = unbounded.node(nest).clone();
        without.map_indices(&|index| index.with(var, &0.into()));
        without == *unbounded.node(nest)
    })
}
