//! Forwarding values from one access to the next, and dropping the stores that this leaves unread.
//!
//! Each load and store goes through a temporary of its own, which later loads of that element then use:
//!
//! ```text
//! S0: c[j] = c[j] + x                r0[] = c[j]
//! S1: c[j] = c[j] + y                r1[] = r0[] + x
//!                                    r2[] = r1[] + y
//!                                    c[j] = r2[]
//! ```

use std::sync::Arc;

use super::{copy, is_fence, is_temporary, new_temporary, scalar};
use crate::tree::{Access, Action, BufferId, Mode, Node, Program, Statement, Term, Writes};

/// How many elements are remembered at once.
const MOST_KNOWN: usize = 128;

/// Elements, each with the temporary that equals it.
type Known = Vec<(Access, BufferId)>;

/// The program is left as it is if no access would go.
pub(super) fn forward(program: &mut Program) {
    let mut forwarder = Forwarder { program: program.clone(), has_gained: false };
    let (body, mut locals) = (std::mem::take(&mut forwarder.program.body), program.locals.clone());
    let body = forwarder.nodes(body, Vec::new(), &mut locals);
    if forwarder.has_gained {
        *program = Program { body, locals, ..forwarder.program };
    }
}

struct Forwarder {
    program: Program,
    has_gained: bool,
}

impl Forwarder {
    fn nodes(&mut self, nodes: Vec<Node>, mut known: Known, locals: &mut Vec<BufferId>) -> Vec<Node> {
        let mut done = Vec::new();
        for mut node in nodes {
            if let Node::Statement(statement) = node {
                self.statement(Arc::unwrap_or_clone(statement), &mut known, locals, &mut done);
                continue;
            }
            let on_entry = known.clone();
            self.forget(&mut known, &node);
            match &mut node {
                Node::Loop(inner) if inner.mode != Mode::Contraction => {
                    let throughout = if is_fence(inner.mode) { Vec::new() } else { known.clone() };
                    inner.body = self.nodes(std::mem::take(&mut inner.body), throughout, &mut inner.locals);
                }
                Node::Guard(guard) => {
                    guard.bodies =
                        std::mem::take(&mut guard.bodies).map(|body| self.nodes(body, on_entry.clone(), locals));
                }
                _ => {}
            }
            done.push(node);
        }
        self.drop_overwritten(done)
    }

    fn forget(&self, known: &mut Known, writer: &Node) {
        let writes = Writes::of(std::slice::from_ref(writer));
        known.retain(|(element, _)| !writes.may_change(&self.program, element));
    }

    fn is_tracked(&self, access: &Access) -> bool {
        !is_temporary(&self.program, access) && access.indices().is_some()
    }

    /// A new temporary that is to equal `element`.
    fn remember(&mut self, element: &Access, known: &mut Known, locals: &mut Vec<BufferId>) -> BufferId {
        let ty = self.program.buffer(element.buffer).element;
        let temporary = new_temporary(&mut self.program, ty);
        locals.push(temporary);
        if known.len() == MOST_KNOWN {
            known.drain(..MOST_KNOWN / 2);
        }
        known.push((element.clone(), temporary));
        temporary
    }

    fn statement(
        &mut self,
        mut statement: Statement,
        known: &mut Known,
        locals: &mut Vec<BufferId>,
        done: &mut Vec<Node>,
    ) {
        for term in &mut statement.terms {
            let Term::Load(element, location) = term else { continue };
            if let Some(&(_, temporary)) = known.iter().find(|(other, _)| other == element) {
                (*element, self.has_gained) = (scalar(temporary), true);
            } else if self.is_tracked(element) {
                let temporary = self.remember(element, known, locals);
                let element = std::mem::replace(element, scalar(temporary));
                done.push(copy(self.program.buffer(temporary).name, scalar(temporary), element, location));
            }
        }
        self.forget(known, &statement.clone().into());
        let (name, location) = (statement.name, statement.location.clone());
        let store = match &mut statement.action {
            Action::Store(target, _) if self.is_tracked(target) => {
                let temporary = self.remember(target, known, locals);
                Some(copy(name, std::mem::replace(target, scalar(temporary)), scalar(temporary), &location))
            }
            _ => None,
        };
        done.push(statement.into());
        done.extend(store);
    }

    /// The nodes without each store that a later one repeats before anything can read it.
    fn drop_overwritten(&mut self, nodes: Vec<Node>) -> Vec<Node> {
        let (mut doomed, mut kept): (Vec<Access>, Vec<Node>) = Default::default();
        for node in nodes.into_iter().rev() {
            if let Node::Statement(statement) = &node
                && let Some(target) = statement.target().filter(|target| self.is_tracked(target))
            {
                if doomed.contains(target) {
                    self.has_gained = true;
                    continue;
                }
                doomed.truncate(MOST_KNOWN);
                doomed.insert(0, target.clone());
            }
            for statement in node.statements() {
                doomed.retain(|element| !self.may_read(statement, element));
            }
            kept.push(node);
        }
        kept.reverse();
        kept
    }

    fn may_read(&self, statement: &Statement, element: &Access) -> bool {
        let overlaps = &self.program.buffer(element.buffer).overlaps;
        let meets = |load: &Access| {
            overlaps.contains(&load.buffer) || (load.buffer == element.buffer && !load.is_apart_from(element))
        };
        statement.loads().any(meets)
            || matches!(&statement.action, Action::Opaque { reads, is_barrier, .. }
                if *is_barrier || reads.iter().any(|read| *read == element.buffer || overlaps.contains(read)))
    }
}
