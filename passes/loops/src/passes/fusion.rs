//! Fusion: loops that use the same data are merged, from the outside in, so that it is used again while it is cached.
//! A local buffer that only one merged loop then uses shrinks to what an iteration needs.

use std::collections::BTreeSet;

use tegula_ir::{Diagnostic, Ir, OptionValue, PassContext, Result, pass};

use super::{Remarks, each_program};
use crate::steps::Step;
use crate::steps::buffers::users;
use crate::steps::legality::independence;
use crate::steps::merge::{beside, merge};
use crate::tree::{BufferId, Loop, Mode, Path, Program, Storage};

/// How many of the nodes after a loop are considered for it.
const WINDOW: usize = 16;
/// The most statements that fusion puts in one loop. Past that, registers run out and proofs grow slow.
const MOST_STATEMENTS: usize = 64;
/// The most iterations by which one loop may trail another, or by which their bounds may differ.
const MOST_LAG: u32 = 4;

/// Which loops to fuse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fusion {
    /// Both of the other kinds.
    #[default]
    Greedy,
    /// A loop, and a later one that reads what it writes.
    Producer,
    /// Two loops that read the same buffer.
    Sibling,
}

impl OptionValue for Fusion {
    fn parse(text: &str) -> Result<Self> {
        match text {
            "greedy" => Ok(Self::Greedy),
            "producer" => Ok(Self::Producer),
            "sibling" => Ok(Self::Sibling),
            _ => Err(Diagnostic::new(format!("expected `greedy`, `producer` or `sibling`, found `{text}`"))),
        }
    }

    fn placeholder() -> String {
        "greedy|producer|sibling".into()
    }
}

/// Merges loops that read what an earlier one writes or reads, and shrinks the local buffers between them.
#[pass("affine-loop-fusion")]
#[allow(clippy::too_many_arguments, reason = "they are the pass's options")]
pub fn affine_loop_fusion(
    ir: &mut Ir,
    context: &PassContext,
    /// Which loops to fuse.
    mode: Fusion,
    /// Also fuses loops whose ranges differ widely, and siblings that then cannot run in parallel.
    maximal: bool,
    /// The fraction by which the work may grow. Nothing is computed twice, so any is met.
    compute_tolerance: Option<String>,
    /// Upstream's memory space for small buffers. It is refused.
    fast_mem_space: Option<u32>,
    /// Upstream's limit in KiB on those buffers. It is refused.
    local_buf_threshold: Option<u64>,
    /// Says why loops that share data stay apart.
    remarks: bool,
) -> Result {
    if let Some(text) = compute_tolerance.filter(|text| !text.parse::<f64>().is_ok_and(|fraction| fraction >= 0.0)) {
        return Err(Diagnostic::new(format!(
            "`compute-tolerance` must be a number that is not negative, not `{text}`"
        )));
    }
    if fast_mem_space.is_some() || local_buf_threshold.is_some() {
        return Err(Diagnostic::new("`fast-mem-space` and `local-buf-threshold` are not supported"));
    }
    let policy = Policy { mode, maximal };
    each_program(ir, context, remarks, |program, remarks| {
        let mut fused = BTreeSet::new();
        policy.fuse_program(program, &mut fused, remarks);
        fused.into_iter().for_each(|buffer| shrink(program, buffer));
    })
}

struct Policy {
    mode: Fusion,
    maximal: bool,
}

impl Policy {
    /// Fuses everywhere. `fused` gets the buffers that now pass from a producer to a consumer in one loop. Only a window
    /// of nodes is in the program at a time, so that an attempt copies no others.
    fn fuse_program(&self, program: &mut Program, fused: &mut BTreeSet<BufferId>, remarks: &mut Remarks) {
        let (mut pending, mut done) = (std::mem::take(&mut program.body).into_iter(), Vec::new());
        let first = Path::default().child(0, 0);
        loop {
            program.body.extend(pending.by_ref().take(WINDOW + 1 - program.body.len()));
            if program.body.is_empty() {
                break;
            } else if !self.fuse_into(program, &first, fused, remarks) {
                self.fuse_inside(program, &first, fused, remarks);
                done.push(program.body.remove(0));
            }
        }
        program.body = done;
    }

    /// Fuses in each list that the node at `path` holds, and further in.
    fn fuse_inside(&self, program: &mut Program, path: &Path, fused: &mut BTreeSet<BufferId>, remarks: &mut Remarks) {
        for side in 0..program.node(path).bodies().len() {
            let mut first = path.child(side, 0);
            while first.position() < program.siblings(&first).len() {
                // After a merge, the same place holds the merged loop or something that moved before it.
                if !self.fuse_into(program, &first, fused, remarks) {
                    self.fuse_inside(program, &first, fused, remarks);
                    first = beside(&first, first.position() + 1);
                }
            }
        }
    }

    /// Merges the nearest loop that it can into the node at `first`, and says whether there was one.
    fn fuse_into(
        &self,
        program: &mut Program,
        first: &Path,
        fused: &mut BTreeSet<BufferId>,
        remarks: &mut Remarks,
    ) -> bool {
        let Some((reads, writes)) = traffic(program, first) else { return false };
        for second in (first.position() + 1..program.siblings(first).len()).take(WINDOW).map(|at| beside(first, at)) {
            let Some((wanted, _)) = traffic(program, &second) else { continue };
            let is_consumer = !wanted.is_disjoint(&writes);
            let is_chosen = match self.mode {
                Fusion::Greedy => is_consumer || !wanted.is_disjoint(&reads),
                Fusion::Producer => is_consumer,
                Fusion::Sibling => !is_consumer && !wanted.is_disjoint(&reads),
            };
            if is_chosen {
                let outcome = self.fuse(program, first, &second, is_consumer);
                if remarks.accept(program, &second, "this loop is not fused with an earlier one", outcome).is_some() {
                    fused.extend(wanted.intersection(&writes));
                    return true;
                }
            }
        }
        false
    }

    /// Merges two loops with the least lag that is legal.
    fn fuse(&self, program: &mut Program, first: &Path, second: &Path, is_consumer: bool) -> Result {
        if [first, second].iter().map(|path| program.node(path).statements().len()).sum::<usize>() > MOST_STATEMENTS {
            return Err(Diagnostic::new(format!("together they have more than {MOST_STATEMENTS} statements")));
        }
        if !self.maximal && !have_like_ranges(program.loop_at(first), program.loop_at(second)) {
            return Err(Diagnostic::new("their ranges differ too much"));
        }
        let is_declared = [first, second].iter().any(|path| program.loop_at(path).mode == Mode::Independent);
        let is_parallel = |path| independence(program, path).is_ok();
        let stays_parallel = is_declared || !(self.maximal || is_consumer) && is_parallel(first) && is_parallel(second);
        let mut with_lag = |lag| {
            program.attempt(|program| {
                let merged = merge(program, first, second, lag)?;
                if is_declared {
                    program.loop_at_mut(&merged).mode = Mode::Independent;
                }
                if stays_parallel { independence(program, &merged) } else { Ok(()) }
            })
        };
        with_lag(0).or_else(|error| (1..=MOST_LAG).find_map(|lag| with_lag(lag).ok()).ok_or(error))
    }
}

/// The arrays that the node at `path` reads and those that it writes, if it is a loop that no schedule has marked.
fn traffic(program: &Program, path: &Path) -> Option<(BTreeSet<BufferId>, BTreeSet<BufferId>)> {
    program.node(path).as_loop().filter(|inner| matches!(inner.mode, Mode::Serial | Mode::Independent))?;
    let statements = program.node(path).statements();
    let is_array = |&buffer: &BufferId| program.buffer(buffer).storage != Storage::Temporary;
    let reads = statements.iter().flat_map(|each| each.loads()).map(|access| access.buffer).filter(is_array);
    let writes = statements.iter().filter_map(|each| each.target()).map(|access| access.buffer).filter(is_array);
    Some((reads.collect(), writes.collect()))
}

fn have_like_ranges(first: &Loop, second: &Loop) -> bool {
    let gaps = [first.lower.clone() - second.lower.clone(), first.upper.clone() - second.upper.clone()];
    let most = first.step.unsigned_abs().saturating_mul(MOST_LAG.into());
    gaps.iter().all(|gap| gap.as_constant().is_some_and(|gap| gap.unsigned_abs() <= most))
}

/// Stores a local `buffer` in the innermost loop whose iterations do not pass it to each other.
fn shrink(program: &mut Program, buffer: BufferId) {
    if program.buffer(buffer).storage != Storage::Local {
        return;
    }
    let users = users(program, buffer);
    let (Some((first, _)), Some((last, _))) = (users.first(), users.last()) else { return };
    let around = program.loops_around(first).into_iter().map(|(path, _)| path).filter(|path| path.contains(last));
    for path in around.rev().collect::<Vec<_>>() {
        let Some(at) = program.name_of(&path) else { continue };
        if program.apply(&Step::StoreAt { buffer: program.buffer(buffer).name, at }).is_ok() {
            return;
        }
    }
}
