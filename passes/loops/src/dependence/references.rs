//! The statements under a node, with the memory that each touches.

use std::cell::OnceCell;

use smallvec::SmallVec;
use tegula_dialects::arith::AtomicKind;
use tegula_ir::Location;
use tegula_sets::Set;

use crate::tree::{Access, Action, BufferId, Loop, Node, Path, Program, Statement, Subscript, Term, TermId};

/// A statement in its place.
pub(super) struct Placed<'p> {
    pub statement: &'p Statement,
    pub path: Path,
    /// The loops around it, outermost first.
    pub loops: SmallVec<[&'p Loop; 8]>,
    pub references: Vec<Reference<'p>>,
    domain: OnceCell<Set>,
}

/// What one statement does to one element, or to a whole buffer.
pub(super) struct Reference<'p> {
    pub buffer: BufferId,
    /// Nothing, if it may be any element.
    pub subscripts: Option<&'p [Subscript]>,
    pub reads: bool,
    pub writes: bool,
    /// How it folds a value into the element, if it does no more than that and may be reordered.
    pub reduction: Option<AtomicKind>,
    pub location: &'p Location,
}

impl<'p> Placed<'p> {
    /// The statements in the node at `path`, or in the program if that is empty, in order.
    pub fn under(program: &'p Program, path: &Path) -> Vec<Self> {
        let mut found = Vec::new();
        if path.0.is_empty() {
            for (position, node) in program.body.iter().enumerate() {
                Self::collect(node, path.child(0, position), &mut SmallVec::new(), &mut found);
            }
        } else {
            let mut loops = program.loops_around(path).into_iter().map(|(_, around)| around).collect();
            Self::collect(program.node(path), path.clone(), &mut loops, &mut found);
        }
        found
    }

    fn collect(node: &'p Node, path: Path, loops: &mut SmallVec<[&'p Loop; 8]>, found: &mut Vec<Self>) {
        if let Node::Statement(statement) = node {
            let (loops, references) = (loops.clone(), references(statement));
            return found.push(Self { statement, path, loops, references, domain: OnceCell::new() });
        }
        let depth = loops.len();
        loops.extend(node.as_loop());
        for (body, nodes) in node.bodies().iter().enumerate() {
            for (position, inner) in nodes.iter().enumerate() {
                Self::collect(inner, path.child(body, position), loops, found);
            }
        }
        loops.truncate(depth);
    }

    /// Its instances.
    pub fn domain(&self, program: &Program) -> &Set {
        self.domain.get_or_init(|| program.domain(&self.path))
    }

    pub fn is_barrier(&self) -> bool {
        matches!(self.statement.action, Action::Opaque { is_barrier: true, .. })
    }

    /// How many loops are around both.
    pub fn common_depth(&self, other: &Self) -> usize {
        self.loops.iter().zip(&other.loops).take_while(|(own, other)| std::ptr::eq(**own, **other)).count()
    }

    /// How many of the loops around it have a new `buffer` in each iteration.
    pub fn private_depth(&self, buffer: BufferId) -> usize {
        self.loops.iter().rposition(|around| around.locals.contains(&buffer)).map_or(0, |level| level + 1)
    }
}

impl<'p> Reference<'p> {
    fn element(access: &'p Access, writes: bool, location: &'p Location) -> Self {
        Self { subscripts: Some(&access.subscripts), ..Self::whole(access.buffer, writes, location) }
    }

    fn whole(buffer: BufferId, writes: bool, location: &'p Location) -> Self {
        Self { buffer, subscripts: None, reads: !writes, writes, reduction: None, location }
    }
}

/// What `statement` touches. Accesses with the same subscripts are one reference, so that they are analysed once.
fn references(statement: &Statement) -> Vec<Reference<'_>> {
    let (mut found, location) = (Vec::new(), &statement.location);
    let reduction = statement.reduction().filter(|reduction| reduction.may_reorder);
    match &statement.action {
        Action::Store(access, _) => {
            let reduction = reduction.as_ref().map(|reduction| reduction.kind);
            found.push(Reference { reduction, ..Reference::element(access, true, location) });
        }
        Action::Opaque { outputs, reads, writes, .. } => {
            found.extend(outputs.iter().flatten().map(|output| Reference::element(output, true, location)));
            let written =
                |&buffer| Reference { reads: reads.contains(&buffer), ..Reference::whole(buffer, true, location) };
            found.extend(writes.iter().map(written));
            let only_read = reads.iter().filter(|buffer| !writes.contains(buffer));
            found.extend(only_read.map(|&buffer| Reference::whole(buffer, false, location)));
        }
    }
    for (position, term) in statement.terms.iter().enumerate() {
        let Term::Load(access, location) = term else { continue };
        let load = Reference::element(access, false, location);
        match found.iter_mut().find(|known| known.buffer == load.buffer && known.subscripts == load.subscripts) {
            Some(known) => {
                known.reads = true;
                if reduction.as_ref().is_none_or(|reduction| reduction.accumulator != TermId(position as u32)) {
                    known.reduction = None;
                }
            }
            None => found.push(load),
        }
    }
    found
}
