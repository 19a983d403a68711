//! `inline`: works out an element of a local buffer wherever it is read.
//!
//! ```text
//! for i in 0..n + 1
//!   B: b[i] = a[i] * 2                      for i in 0..n
//! for i in 0..n                               S: c[i] = a[i] * 2 + a[i + 1] * 2
//!   S: c[i] = b[i] + b[i + 1]
//! ```

use tegula_ir::{Diagnostic, Result};
use tegula_sets::{Index, Var};

use super::buffers::{disown, loops_in, owned_in, read_by, reads, require_local, require_same_inputs, users, writes};
use super::cover::{Witness, shared_depth, unknown};
use super::terms::{Terms, renumbered};
use crate::region::Scope;
use crate::tree::{Access, Action, BufferId, Node, Path, Program, Statement, Subscript, Term, TermId};

/// The most terms that inlining may leave in a statement. A chain of stencils grows by a factor with each stage.
const MOST_TERMS: usize = 4096;

pub(crate) fn inline(program: &mut Program, buffer: BufferId) -> Result {
    require_local(program, buffer)?;
    let (producers, consumers): (Vec<_>, Vec<_>) =
        users(program, buffer).into_iter().partition(|(_, user)| writes(user, buffer));
    let name = program.buffer(buffer).name;
    let (path, statement) = match &producers[..] {
        [only] => only.clone(),
        [] => return Err(Diagnostic::new(format!("nothing writes `{name}`"))),
        [(_, first), (_, second), ..] => {
            let message = format!("both `{}` and `{}` write `{name}`", first.name, second.name);
            return Err(Diagnostic::new(message).at(&second.location).help("`compute-at` can move a reduction"));
        }
    };
    let (Action::Store(store, value), false) = (&statement.action, reads(statement, buffer)) else {
        let message = format!("`{}` does not work out each element of `{name}` by itself", statement.name);
        return Err(Diagnostic::new(message).at(&statement.location));
    };
    let producer = Producer { program, path: &path, statement, store, value: *value };
    let inlined = consumers.into_iter().map(|(at, consumer)| Ok((producer.inline_into(&at, consumer)?, at)));
    for (consumer, at) in inlined.collect::<Result<Vec<_>>>()? {
        *program.node_mut(&at) = consumer.into();
    }
    disown(program, buffer);
    remove(program, path);
    Ok(())
}

/// Removes a node, and the loops and guards that this leaves empty.
fn remove(program: &mut Program, mut path: Path) {
    loop {
        program.siblings_mut(&path).remove(path.position());
        path = path.parent();
        if path.0.is_empty() || program.node(&path).bodies().iter().any(|body| !body.is_empty()) {
            return;
        }
    }
}

/// The one statement that writes the buffer.
struct Producer<'a> {
    program: &'a Program,
    path: &'a Path,
    statement: &'a Statement,
    store: &'a Access,
    value: TermId,
}

impl Producer<'_> {
    fn inline_into(&self, path: &Path, consumer: &Statement) -> Result<Statement> {
        let scope = Scope::around(self.program, path);
        let mut terms = Terms::default();
        let mut moved: Vec<TermId> = Vec::new();
        for term in &consumer.terms {
            moved.push(match term {
                Term::Load(load, _) if load.buffer == self.store.buffer => {
                    let witness = self.witness(path, consumer, load)?;
                    let mut copy = self.statement.clone();
                    copy.map_indices(&|index| scope.simplify(&witness.apply(index)));
                    let computed = load.subscripts.iter().enumerate().filter_map(|(dimension, each)| match each {
                        Subscript::Computed(term) => Some((unknown(self.program, dimension), moved[term.0 as usize])),
                        Subscript::Affine(_) => None,
                    });
                    let copied = add_copy(&mut terms, copy, &computed.collect::<Vec<_>>());
                    copied.ok_or_else(|| self.not_affine(consumer))?[self.value.0 as usize]
                }
                _ => terms.add(renumbered(term.clone(), &moved)),
            });
            if terms.count() > MOST_TERMS {
                let message = format!("`{}` would have more than {MOST_TERMS} terms", consumer.name);
                return Err(Diagnostic::new(message).at(&consumer.location));
            }
        }
        self.require_inputs(path)?;
        Ok(terms.finish(consumer, &moved))
    }

    fn not_affine(&self, consumer: &Statement) -> Diagnostic {
        let (reader, writer, buffer) =
            (consumer.name, self.statement.name, self.program.buffer(self.store.buffer).name);
        let message =
            format!("`{reader}` computes a subscript of `{buffer}` that `{writer}` clamps, divides or compares");
        Diagnostic::new(message).at(&consumer.location)
    }

    /// The iteration of the producer whose value a load sees.
    fn witness(&self, path: &Path, consumer: &Statement, load: &Access) -> Result<Witness> {
        let (reader, writer, buffer) = (consumer.name, self.statement.name, self.program.buffer(load.buffer).name);
        let refuse = |message: String| Diagnostic::new(message).at(&consumer.location);
        let witness = Witness::find(self.program, self.path, self.store, path, load);
        let witness = witness.ok_or_else(|| {
            refuse(format!("`{reader}` may read an element of `{buffer}` that `{writer}` has not just written"))
        })?;
        let nest = self.program.node(&self.path.prefix(shared_depth(self.path, path) + 1));
        for inner in loops_in(nest).into_iter().filter(|inner| !witness.solved.contains(&inner.var)) {
            let mut without = self.statement.clone();
            without.map_indices(&|index| index.with(inner.var, &0.into()));
            if without != *self.statement {
                return Err(refuse(format!(
                    "an element of `{buffer}` does not decide the index of `{}` in `{writer}`",
                    inner.name
                )));
            }
        }
        Ok(witness)
    }

    /// Refuses a consumer at which the producer's inputs may have changed or gone.
    fn require_inputs(&self, consumer: &Path) -> Result {
        let depth = shared_depth(self.path, consumer) + 1;
        let (from, to) = (self.path.prefix(depth), consumer.prefix(depth));
        let between = &self.program.siblings(&from)[from.position()..=to.position()];
        if let Some(input) =
            owned_in(&between[0]).into_iter().find(|&local| read_by(self.statement).any(|read| read == local))
        {
            let (producer, input) = (self.statement.name, self.program.buffer(input).name);
            return Err(Diagnostic::new(format!("`{producer}` reads `{input}`, which lives only in its nest"))
                .at(&self.statement.location));
        }
        // A statement by itself reads before it writes.
        let passed = &between[..between.len() - usize::from(matches!(between.last(), Some(Node::Statement(_))))];
        passed.iter().try_for_each(|node| require_same_inputs(self.program, self.statement, node))
    }
}

/// Adds the terms of a statement in which some variables stand for terms, and gives where they went.
fn add_copy(terms: &mut Terms, copy: Statement, values: &[(Var, TermId)]) -> Option<Vec<TermId>> {
    let is_computed = |index: &Index| values.iter().any(|&(var, _)| index.uses(var));
    let mut moved = Vec::new();
    for term in copy.terms {
        moved.push(match renumbered(term, &moved) {
            Term::Index(index) => terms.add_index(&index, values, &copy.location)?,
            Term::Holds(conditions) if conditions.iter().any(|each| is_computed(&each.index)) => return None,
            Term::Load(mut access, location) => {
                for subscript in &mut access.subscripts {
                    if let Some(index) = subscript.as_affine().filter(|index| is_computed(index)) {
                        *subscript = Subscript::Computed(terms.add_index(index, values, &location)?);
                    }
                }
                terms.add(Term::Load(access, location))
            }
            other => terms.add(other),
        });
    }
    Some(moved)
}
