//! Keeping an element in a temporary throughout a loop that does not move it.
//!
//! ```text
//! for k in 0..n                          if n - 1 >= 0
//!   S: c[i] = c[i] + a[i] * b[k]           r0[] = c[i]
//!                                          r1[] = a[i]
//!                                          for k in 0..n
//!                                            S: r0[] = r0[] + r1[] * b[k]
//!                                          c[i] = r0[]
//! ```
//!
//! The new accesses must be ones that the loop was sure to make, or ones that can do no harm.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::uses::{Use, Uses, children, surround};
use super::{copy, is_temporary, new_temporary, scalar};
use crate::tree::{Access, BufferId, Condition, Mode, Node, Path, Program, Storage};

/// The most elements of one buffer that leave one loop. Each is compared with every access to that buffer.
const MOST_ELEMENTS: usize = 256;

/// Which elements to keep.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Elements {
    /// Those that the loop only reads.
    Unchanged,
    /// Those that it writes too.
    All,
}

/// An element that can be kept.
struct Candidate {
    element: Access,
    /// A statement that writes it, if any does.
    writer: Option<Path>,
    /// Whether the new accesses need the loop's entry conditions.
    needs_entry: bool,
}

pub(super) fn promote(program: &mut Program, which: Elements) {
    promote_inside(program, &Path::default(), which);
}

/// Outer loops go first, so that an element is read as seldom as it can be.
fn promote_inside(program: &mut Program, holder: &Path, which: Elements) {
    for mut path in children(program, holder) {
        match program.node(&path).as_loop() {
            // It must stay one statement in a perfect nest.
            Some(inner) if inner.mode == Mode::Contraction => continue,
            Some(_) => path = promote_at(program, &path, which),
            None => {}
        }
        promote_inside(program, &path, which);
    }
}

/// Keeps what it can throughout the loop at `path`, and gives the loop's new path.
fn promote_at(program: &mut Program, path: &Path, which: Elements) -> Path {
    let uses = Uses::new(program, path);
    let fixed = uses.by_buffer.values().flat_map(|all| {
        let elements = all.iter().map(|it| it.access).filter(|it| !is_temporary(program, it) && uses.is_fixed(it));
        elements.collect::<IndexSet<_, FxBuildHasher>>().into_iter().take(MOST_ELEMENTS)
    });
    let mut candidates: Vec<Candidate> = fixed.filter_map(|element| candidate(program, path, &uses, element)).collect();
    candidates.retain(|it| which == Elements::All || it.writer.is_none());
    if candidates.is_empty() {
        return path.clone();
    }
    let conditions = if candidates.iter().any(|it| it.needs_entry) { uses.entry } else { Vec::new() };

    let (mut before, mut after, mut kept) = (Vec::new(), Vec::new(), IndexMap::default());
    for Candidate { element, writer, .. } in candidates {
        let temporary = new_temporary(program, program.buffer(element.buffer).element);
        let location = &program.loop_at(path).location;
        before.push(copy(program.buffer(temporary).name, scalar(temporary), element.clone(), location));
        for writer in writer.iter().flat_map(|writer| program.node(writer).statements()) {
            after.push(copy(writer.name, element.clone(), scalar(temporary), &writer.location));
        }
        kept.insert(element, temporary);
    }
    redirect(program.node_mut(path), &kept);
    program.adopt_around(path, kept.into_values());
    surround(program, path, conditions, before, after)
}

fn candidate(program: &Program, path: &Path, uses: &Uses, element: &Access) -> Option<Candidate> {
    let own: Vec<&Use> = uses.of(element).collect();
    let writer = own.iter().find(|it| it.writes).map(|it| it.path.clone());
    if own.iter().any(|it| it.is_pinned) || uses.has_rival(program, element, writer.is_some()) {
        return None;
    }
    let is_sure = own.iter().any(|it| it.is_sure && it.writes == writer.is_some());
    let is_harmless =
        || is_in_bounds(program, path, element) && (writer.is_none() || is_unshared(program, path, element));
    let needs_entry = match is_sure {
        // Memory from outside is written only if it was going to be, since it may be constant.
        true if writer.is_some() && program.buffer(element.buffer).storage != Storage::Local => true,
        true => !uses.entry.is_empty() && !is_harmless(),
        false => is_harmless().then_some(writer.is_some())?,
    };
    Some(Candidate { element: element.clone(), writer, needs_entry })
}

fn is_in_bounds(program: &Program, path: &Path, element: &Access) -> bool {
    let mut axes = element.indices().into_iter().flatten().zip(&program.buffer(element.buffer).sizes);
    axes.all(|(index, size)| {
        let margins = [index.clone(), size.clone() - index.clone() - 1];
        margins.into_iter().all(|margin| program.proves(path, &Condition::non_negative(margin)))
    })
}

/// Whether no iteration that may run beside this one can reach the element's buffer.
fn is_unshared(program: &Program, path: &Path, element: &Access) -> bool {
    let around = program.loops_around(path);
    let mut sharing = around.iter().rev().take_while(|(_, outer)| !outer.locals.contains(&element.buffer));
    sharing.all(|(_, outer)| outer.mode == Mode::Serial)
}

fn redirect(node: &mut Node, kept: &IndexMap<Access, BufferId, FxBuildHasher>) {
    if let Node::Statement(statement) = node {
        for access in Arc::make_mut(statement).accesses_mut() {
            if let Some(&temporary) = kept.get(access) {
                *access = scalar(temporary);
            }
        }
    }
    node.bodies_mut().iter_mut().flatten().for_each(|inner| redirect(inner, kept));
}
