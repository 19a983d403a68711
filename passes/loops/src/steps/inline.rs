//! `inline`: works out an element of a local buffer wherever it is read.
//!
//! ```text
//! for i in 0..n + 1
//!   B: b[i] = a[i] * 2                      for i in 0..n
//! for i in 0..n                               S: c[i] = a[i] * 2 + a[i + 1] * 2
//!   S: c[i] = b[i] + b[i + 1]
//! ```

use rustc_hash::FxHashMap;
use tegula_ir::{Diagnostic, Result};

use super::buffers::{disown, loops_in, owned_in, read_by, reads, require_local, require_same_inputs, users, writes};
use super::cover::{Witness, shared_depth};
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
        let mut moved = Vec::new();
        for term in &consumer.terms {
            moved.push(match term {
                Term::Load(load, _) if load.buffer == self.store.buffer => {
                    let witness = self.witness(path, consumer, load)?;
                    let mut copy = self.statement.clone();
                    copy.map_indices(&|index| scope.simplify(&witness.apply(index)));
                    let mut copied = Vec::new();
                    for term in copy.terms {
                        copied.push(terms.add(term, &copied));
                    }
                    copied[self.value.0 as usize]
                }
                _ => terms.add(term.clone(), &moved),
            });
            if terms.list.len() > MOST_TERMS {
                let message = format!("`{}` would have more than {MOST_TERMS} terms", consumer.name);
                return Err(Diagnostic::new(message).at(&consumer.location));
            }
        }
        self.require_inputs(path)?;
        let mut action = consumer.action.clone();
        match &mut action {
            Action::Store(access, value) => {
                renumber_subscripts(access, &moved);
                *value = moved[value.0 as usize];
            }
            Action::Opaque { inputs, .. } => inputs.iter_mut().for_each(|(_, term)| *term = moved[term.0 as usize]),
        }
        Ok(Statement { name: consumer.name, terms: terms.list, action, location: consumer.location.clone() })
    }

    /// The iteration of the producer whose value a load sees.
    fn witness(&self, path: &Path, consumer: &Statement, load: &Access) -> Result<Witness> {
        let (reader, writer, buffer) = (consumer.name, self.statement.name, self.program.buffer(load.buffer).name);
        let refuse = |message: String| Diagnostic::new(message).at(&consumer.location);
        if load.indices().is_none() {
            return Err(refuse(format!("`{reader}` reads `{buffer}` at a subscript that is not affine")));
        }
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

/// The terms of a new statement, each once. Neighbouring elements of a stencil share most of theirs.
#[derive(Default)]
struct Terms {
    list: Vec<Term>,
    known: FxHashMap<Term, TermId>,
}

impl Terms {
    /// Adds a term of another statement, whose earlier terms went to `moved`.
    fn add(&mut self, mut term: Term, moved: &[TermId]) -> TermId {
        match &mut term {
            Term::Apply(_, operands) => operands.iter_mut().for_each(|operand| *operand = moved[operand.0 as usize]),
            Term::Load(access, _) => renumber_subscripts(access, moved),
            _ => {}
        }
        let key = match &term {
            Term::Load(access, _) => Term::Load(access.clone(), Default::default()),
            other => other.clone(),
        };
        *self.known.entry(key).or_insert_with(|| {
            self.list.push(term);
            TermId(self.list.len() as u32 - 1)
        })
    }
}

fn renumber_subscripts(access: &mut Access, moved: &[TermId]) {
    for subscript in &mut access.subscripts {
        if let Subscript::Computed(term) = subscript {
            *term = moved[term.0 as usize];
        }
    }
}
