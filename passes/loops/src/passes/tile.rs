//! Tiling: each loop of a perfect nest is split, and the loops over tiles go outside those within a tile.

use indexmap::IndexSet;
use tegula_ir::{Diagnostic, Ir, PassContext, Result, pass};
use tegula_sets::Index;

use super::{Remarks, accesses, each_nest, outermost, serial_band};
use crate::steps::bounds::{extreme, slacks};
use crate::steps::copy::Copier;
use crate::steps::reorder::{band, permute};
use crate::steps::split::split;
use crate::tree::{Condition, Guard, Loop, Node, Path, Program};

/// The size for the loops that `tile-sizes` leaves out, as upstream has it.
const DEFAULT_SIZE: u32 = 4;

/// Tiles each outermost perfect nest of loops, or as many of its loops as the dependences allow.
#[pass("affine-loop-tile")]
#[allow(clippy::too_many_arguments, reason = "they are the pass's options")]
pub fn affine_loop_tile(
    ir: &mut Ir,
    context: &PassContext,
    /// The size of a tile along every loop.
    tile_size: u32,
    /// The size along each loop, outermost first, unless `tile-size` is given.
    tile_sizes: Vec<u32>,
    /// The KiB that a tile's data should fit in, if no size is given.
    #[default(512)]
    cache_size: u64,
    /// Gives whole tiles their own code, with constant trip counts.
    separate: bool,
    /// Says why each nest is not tiled in full.
    remarks: bool,
) -> Result {
    if tile_sizes.contains(&0) {
        return Err(Diagnostic::new("a tile size must be at least 1"));
    }
    each_nest(ir, context, remarks, |program, remarks| {
        for top in outermost(program).iter().rev() {
            let loops = serial_band(program, top);
            let sizes = match (tile_size, tile_sizes.is_empty()) {
                (0, true) => vec![size_for_cache(program, &loops, cache_size.saturating_mul(1024)); loops.len()],
                (0, false) => (0..loops.len()).map(|at| *tile_sizes.get(at).unwrap_or(&DEFAULT_SIZE)).collect(),
                _ => vec![tile_size; loops.len()],
            };
            tile_most(program, top, &sizes, separate, remarks);
        }
    })
}

/// Tiles the longest outer part of the nest that allows it. To split one loop of several would change no order.
fn tile_most(program: &mut Program, top: &Path, sizes: &[u32], separate: bool, remarks: &mut Remarks) {
    for depth in (sizes.len().min(2)..=sizes.len()).rev() {
        let outcome = program.attempt(|program| tile(program, top, &sizes[..depth], separate));
        if remarks.accept(program, top, format_args!("{depth} loops are not tiled"), outcome).is_some() {
            return;
        }
    }
}

fn tile(program: &mut Program, top: &Path, sizes: &[u32], separate: bool) -> Result {
    let (paths, mut tiles) = (band(top, 2 * sizes.len()), Vec::new());
    for (path, &size) in paths.iter().step_by(2).zip(sizes) {
        let name = program.unused_loop_name(path, &format!("{}o", program.loop_at(path).name));
        split(program, path, size, name)?;
        tiles.push((Index::from(program.loop_at(path).var), program.loop_at(path).step));
    }
    let order: Vec<usize> = (0..paths.len()).step_by(2).chain((1..paths.len()).step_by(2)).collect();
    permute(program, top, &order)?;
    if separate {
        separate_whole_tiles(program, &paths[sizes.len()..], &tiles);
    }
    Ok(())
}

/// Guards a copy of the loops at `points` that runs all of a tile, given the start and the extent of each side.
fn separate_whole_tiles(program: &mut Program, points: &[Path], tiles: &[(Index, i64)]) {
    let whole = |(path, (start, extent)): (&Path, &(Index, i64))| Loop {
        lower: start.clone(),
        upper: start.clone() + *extent,
        body: Vec::new(),
        ..program.loop_at(path).clone()
    };
    let whole: Vec<Loop> = points.iter().zip(tiles).map(whole).collect();
    let least = |slack: Index| whole.iter().fold(slack, |slack, over| extreme(&slack, over, false));
    let margins = points.iter().flat_map(|path| slacks(program.loop_at(path))).map(least);
    let mut conditions: Vec<Condition> = margins.map(Condition::non_negative).collect();
    conditions.retain(|condition| !program.proves(&points[0], condition));
    if conditions.is_empty() {
        return;
    }
    let partial = vec![program.node(&points[0]).clone()];
    let copy = Copier::new(program).copy(program, &partial, &mut []);
    program.splice(&points[0], copy);
    for (path, whole) in points.iter().zip(whole) {
        let inner = program.loop_at_mut(path);
        (inner.lower, inner.upper) = (whole.lower, whole.upper);
    }
    let (bodies, location) = ([vec![program.node(&points[0]).clone()], partial], &program.loop_at(&points[0]).location);
    *program.node_mut(&points[0]) = Node::Guard(Guard { conditions, bodies, location: location.clone() });
}

/// The largest power of two for which the elements that a tile of `loops` names take no more than `bytes`.
fn size_for_cache(program: &Program, loops: &[Path], bytes: u64) -> u32 {
    let accesses: IndexSet<_> = accesses(program.node(&loops[0])).collect();
    let footprint = |size: u32| {
        let each = accesses.iter().map(|access| {
            let moving = loops.iter().filter(|path| super::moves(access, program.loop_at(path).var)).count();
            let elements = u64::from(size).saturating_pow(moving.min(access.subscripts.len()) as u32);
            elements.saturating_mul(super::element_bytes(program, access.buffer))
        });
        each.fold(0, u64::saturating_add)
    };
    (1..=12).rev().map(|power| 1 << power).find(|&size| footprint(size) <= bytes).unwrap_or(1)
}
