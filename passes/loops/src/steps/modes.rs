//! Marks that say how a loop's iterations run. A mark changes no code, so a step only has to prove it; and every later
//! step proves again the marks of the loops that it changes.
//!
//! | Mode | Needs |
//! |---|---|
//! | `Unrolled` | Nothing |
//! | `Jammed` | No dependence between nearby iterations that merging the inner loops would turn round |
//! | `Independent`, `Cores`, `Blocks` | No dependence between iterations |
//! | `Vector`, `Threads` | None but reductions, which may be reordered, into elements that the loop does not move |

use tegula_ir::{Diagnostic, Result};

use super::legality;
use super::split::span;
use super::unroll::MOST_STATEMENTS;
use crate::contraction::Contraction;
use crate::tree::{Loop, Mode, Node, Path, Program};

/// The most lanes that a vector loop may have.
const MOST_LANES: u32 = 1024;

/// Gives the loop at `path` a mode. The program is unchanged on error.
pub(crate) fn mark(program: &mut Program, path: &Path, mode: Mode) -> Result {
    let marked = program.loop_at_mut(path);
    let previous = marked.mode;
    if !matches!(previous, Mode::Serial | Mode::Independent) {
        return Err(Diagnostic::new(format!("`{}` is already {}", marked.name, describe(previous))));
    }
    marked.mode = mode;
    prove_new(program, path).inspect_err(|_| program.loop_at_mut(path).mode = previous)
}

fn prove_new(program: &Program, path: &Path) -> Result {
    let around = program.loops_around(path);
    check_nesting(program.node(path), &mut around.iter().map(|(_, outer)| *outer).collect())?;
    prove(program, path)?;
    // Jamming counts on the order of the loops inside.
    let mut jammed = around.iter().filter(|(_, outer)| matches!(outer.mode, Mode::Jammed(_)));
    jammed.try_for_each(|(outer, _)| prove(program, outer))
}

/// Proves the marks of the loops in which `program` differs from `before`. A plain `affine.parallel` asks for nothing,
/// so one that cannot be proved becomes serial.
pub(crate) fn prove_again(program: &mut Program, before: &Program) -> Result {
    let new = marked(program);
    if new.is_empty() {
        return Ok(());
    }
    program.body.iter().try_for_each(|node| check_nesting(node, &mut Vec::new()))?;
    let (old, mut serial) = (marked(before), Vec::new());
    for (path, inner) in new.into_iter().filter(|(_, inner)| old.iter().all(|(_, was)| was != inner)) {
        match prove(program, &path) {
            Err(_) if inner.mode == Mode::Independent => serial.push(path),
            Err(error) => {
                let message = format!("`{}` could not stay {}: {}", inner.name, describe(inner.mode), error.message());
                return Err(Diagnostic::new(message).at(error.location()));
            }
            Ok(()) => {}
        }
    }
    serial.iter().for_each(|path| program.loop_at_mut(path).mode = Mode::Serial);
    Ok(())
}

fn marked(program: &Program) -> Vec<(Path, &Loop)> {
    let loops = program.walk().into_iter().filter_map(|(path, node)| Some((path, node.as_loop()?)));
    loops.filter(|(_, inner)| inner.mode != Mode::Serial).collect()
}

/// Proves the mode of the loop at `path`.
fn prove(program: &Program, path: &Path) -> Result {
    let inner = program.loop_at(path);
    let refuse = |message: String| Err(Diagnostic::new(message));
    match inner.mode {
        Mode::Serial => Ok(()),
        Mode::Unrolled(factor) => span(inner, factor).map(drop),
        Mode::Jammed(factor) => span(inner, factor).and_then(|_| legality::jamming(program, path, factor)),
        Mode::Blocks(3..) => refuse("a grid has only the axes x, y and z".into()),
        Mode::Independent | Mode::Cores | Mode::Blocks(_) => legality::independence(program, path),
        Mode::Vector(1..=MOST_LANES) => legality::independence_but_for_reductions(program, path),
        Mode::Vector(_) => refuse(format!("a vector has from 1 to {MOST_LANES} lanes")),
        Mode::Threads if inner.most_trips().is_none() => {
            let error = Diagnostic::new(format!("no constant bounds the iterations of `{}`", inner.name));
            Err(error.help("split it first"))
        }
        Mode::Threads => legality::independence_but_for_reductions(program, path),
        Mode::Contraction => Contraction::find_fused(program, path)?.require_separate(program),
    }
}

/// Checks the modes in `node` against each other and those of the loops `around` it.
fn check_nesting<'a>(node: &'a Node, around: &mut Vec<&'a Loop>) -> Result {
    let depth = around.len();
    if let Some(inner) = node.as_loop().filter(|inner| inner.mode != Mode::Serial) {
        if let Some(outer) = around.iter().find(|outer| !can_hold(outer.mode, inner.mode)) {
            let (is, is_too) = (describe(outer.mode), describe(inner.mode));
            let message = format!("`{}` cannot be {is_too} inside `{}`, which is {is}", inner.name, outer.name);
            return Err(Diagnostic::new(message));
        }
        around.push(inner);
        let count = around.iter().map(|each| copies(each)).fold(1, u64::saturating_mul);
        if count > 1 && count.saturating_mul(node.statements().len() as u64) > MOST_STATEMENTS {
            let message = format!("{count} copies of `{}` are more than {MOST_STATEMENTS} statements", inner.name);
            return Err(Diagnostic::new(message));
        }
    }
    node.bodies().iter().flatten().try_for_each(|inner| check_nesting(inner, around))?;
    around.truncate(depth);
    Ok(())
}

/// How many times a loop's body is written out.
fn copies(of: &Loop) -> u64 {
    let (Mode::Unrolled(factor) | Mode::Jammed(factor)) = of.mode else { return 1 };
    of.most_trips().map_or(factor.into(), |most| most.unsigned_abs().min(factor.into()))
}

fn can_hold(outer: Mode, inner: Mode) -> bool {
    use Mode::{Blocks, Contraction, Cores, Independent, Jammed, Serial, Threads, Vector};
    match (outer, inner) {
        (_, Serial | Independent) => true,
        (Contraction, _) | (Vector(_) | Threads | Jammed(_) | Blocks(_), Contraction) => false,
        (Vector(_), Vector(_) | Cores | Blocks(_) | Threads) => false,
        (Cores | Threads, Blocks(_)) | (Cores, Threads) | (Blocks(_) | Threads, Cores) => false,
        (Blocks(axis), Blocks(other)) => axis != other,
        _ => true,
    }
}

fn describe(mode: Mode) -> &'static str {
    match mode {
        Mode::Serial => "serial",
        Mode::Unrolled(_) => "unrolled",
        Mode::Jammed(_) => "unrolled and jammed",
        Mode::Independent => "parallel",
        Mode::Cores => "on the cores",
        Mode::Vector(_) => "vectorised",
        Mode::Blocks(0) => "on the blocks along x",
        Mode::Blocks(1) => "on the blocks along y",
        Mode::Blocks(_) => "on the blocks along z",
        Mode::Threads => "on the threads",
        Mode::Contraction => "a contraction",
    }
}
