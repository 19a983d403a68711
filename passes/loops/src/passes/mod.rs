//! Passes that apply one kind of [step](crate::steps) wherever it is legal and likely to pay. Where upstream MLIR has
//! such a pass, this one has its name and its options. With `remarks`, each says why it left a loop alone.

mod fusion;
mod order;
mod parallel;
mod storage;
#[cfg(test)]
mod tests;
mod tile;
mod unroll;

use std::fmt::Display;

use tegula_ir::{Diagnostic, Ir, PassContext, Registry, Result};
use tegula_sets::Var;

use crate::steps::reorder::{band, band_depth};
use crate::tree::{Access, BufferId, Mode, Node, Path, Program, Subscript};

/// The most loops of one perfect nest that a pass reorders or tiles together.
const MOST_BAND_DEPTH: usize = 12;

pub(crate) fn register(registry: &mut Registry) {
    registry
        .pass(&fusion::AFFINE_LOOP_FUSION)
        .pass(&order::AFFINE_LOOP_DISTRIBUTE)
        .pass(&order::AFFINE_LOOP_INTERCHANGE)
        .pass(&order::AFFINE_LOOP_SKEW)
        .pass(&parallel::AFFINE_PARALLELIZE)
        .pass(&parallel::AFFINE_VECTORIZE)
        .pass(&storage::AFFINE_LOOP_PACK)
        .pass(&storage::AFFINE_SPLIT_REDUCTION)
        .pass(&tile::AFFINE_LOOP_TILE)
        .pass(&unroll::AFFINE_LOOP_UNROLL)
        .pass(&unroll::AFFINE_LOOP_UNROLL_JAM);
}

/// Why a pass declined, if the user asked.
struct Remarks(Option<Vec<Diagnostic>>);

impl Remarks {
    /// What came of an attempt on the loop at `path`. A failure has left the loop there, and is remarked after `verdict`.
    fn accept<T>(&mut self, program: &Program, path: &Path, verdict: impl Display, outcome: Result<T>) -> Option<T> {
        if let (Err(error), Some(remarks)) = (&outcome, &mut self.0) {
            let remark =
                Diagnostic::remark(format!("{verdict}: {}", error.message())).at(&program.loop_at(path).location);
            remarks.push(error.notes().iter().fold(remark, |remark, (location, note)| remark.note(location, note)));
        }
        outcome.ok()
    }
}

/// Lets `change` work on each program in `ir`, and reports its remarks if they are `wanted`.
fn each_program(
    ir: &mut Ir,
    context: &PassContext,
    wanted: bool,
    change: impl Fn(&mut Program, &mut Remarks),
) -> Result {
    let mut remarks = Remarks(wanted.then(Vec::new));
    crate::rewrite(ir, context, |program| {
        change(program, &mut remarks);
        Ok(())
    })?;
    remarks.0.into_iter().flatten().for_each(|remark| context.report(ir, remark));
    Ok(())
}

/// Does as [`each_program`], with one outermost node in the program at a time, so that an attempt copies no others.
/// `change` must not count on seeing every use of a buffer that outlives the node.
fn each_nest(ir: &mut Ir, context: &PassContext, wanted: bool, change: impl Fn(&mut Program, &mut Remarks)) -> Result {
    each_program(ir, context, wanted, |program, remarks| {
        let mut done = Vec::new();
        for nest in std::mem::take(&mut program.body) {
            program.body.push(nest);
            change(program, remarks);
            done.append(&mut program.body);
        }
        program.body = done;
    })
}

fn is_serial(node: &Node) -> bool {
    node.as_loop().is_some_and(|inner| inner.mode == Mode::Serial)
}

/// The plain `affine.for` loops, each before those inside it. Passes leave alone a loop that has a mode.
fn serial_loops(program: &Program) -> Vec<Path> {
    program.walk().into_iter().filter(|(_, node)| is_serial(node)).map(|(path, _)| path).collect()
}

/// Those that are in no other.
fn outermost(program: &Program) -> Vec<Path> {
    let mut loops = serial_loops(program);
    loops.dedup_by(|later, earlier| earlier.contains(later));
    loops
}

/// Those that hold no loop.
fn innermost(program: &Program) -> Vec<Path> {
    serial_loops(program).into_iter().filter(|path| inner_loops(program, path).is_empty()).collect()
}

/// The loops in the node at `path` that have nothing but guards between it and them.
fn inner_loops(program: &Program, path: &Path) -> Vec<Path> {
    let bodies = program.node(path).bodies().iter().enumerate();
    let children = bodies.flat_map(|(side, nodes)| (0..nodes.len()).map(move |position| path.child(side, position)));
    let found =
        |child: Path| if program.node(&child).as_loop().is_some() { vec![child] } else { inner_loops(program, &child) };
    children.flat_map(found).collect()
}

/// The perfect nest of plain loops that starts at `top`.
fn serial_band(program: &Program, top: &Path) -> Vec<Path> {
    let loops = band(top, band_depth(program, top).min(MOST_BAND_DEPTH));
    loops.into_iter().take_while(|path| is_serial(program.node(path))).collect()
}

/// Every perfect nest of two or more plain loops that is not part of a deeper one.
fn bands(program: &Program) -> Vec<Vec<Path>> {
    let mut bands: Vec<Vec<Path>> = serial_loops(program).iter().map(|top| serial_band(program, top)).collect();
    bands.dedup_by(|later, earlier| earlier.contains(&later[0]));
    bands.retain(|band| band.len() > 1);
    bands
}

/// Every element that a statement in `node` names.
fn accesses(node: &Node) -> impl Iterator<Item = &Access> {
    node.statements().into_iter().flat_map(|statement| statement.loads().chain(statement.target()))
}

/// Whether `access` may name another element when `var` changes.
fn moves(access: &Access, var: Var) -> bool {
    access.subscripts.iter().map(Subscript::as_affine).any(|index| index.is_none_or(|index| index.uses(var)))
}

fn element_bytes(program: &Program, buffer: BufferId) -> u64 {
    program.buffer(buffer).element.bytes().map_or(8, |bytes| bytes as u64)
}
