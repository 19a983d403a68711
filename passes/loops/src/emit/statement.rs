//! The ops of one statement.

use tegula_dialects::affine::{self, Applied};
use tegula_dialects::memref;
use tegula_ir::{Attr, Builder, Mapping, Op, OpState, Value};
use tegula_sets::Index;

use super::Emitter;
use super::bounds::obstacle;
use super::carried::is_value;
use crate::marks;
use crate::tree::{
    Access, Action, BufferId, Condition, Operation, Statement, Storage, Subscript, Term, TermId, Writes,
};

/// How many earlier loads a later one is compared with.
const MOST_REMEMBERED: usize = 128;

/// Something pure, which need not be worked out twice.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Computation {
    Index(Index),
    Holds(Vec<Condition>),
    Apply(Operation, Vec<Value>),
}

/// Which terms the statement's action depends on.
fn needed_terms(statement: &Statement) -> Vec<bool> {
    let computed = |access: &Access| -> Vec<TermId> {
        access
            .subscripts
            .iter()
            .filter_map(|it| if let Subscript::Computed(id) = it { Some(*id) } else { None })
            .collect()
    };
    let mut pending: Vec<TermId> = match &statement.action {
        Action::Store(access, value) => computed(access).into_iter().chain([*value]).collect(),
        Action::Opaque { inputs, outputs, .. } => {
            inputs.iter().map(|&(_, id)| id).chain(outputs.iter().flatten().flat_map(computed)).collect()
        }
    };
    let mut needed = vec![false; statement.terms.len()];
    while let Some(id) = pending.pop() {
        match statement.term(id) {
            _ if std::mem::replace(&mut needed[id.0 as usize], true) => {}
            Term::Load(access, _) => pending.extend(computed(access)),
            Term::Apply(_, operands) => pending.extend(operands),
            _ => {}
        }
    }
    needed
}

/// The value of each term so far, if it is needed.
struct Terms(Vec<Option<Value>>);

impl Terms {
    fn get(&self, id: TermId) -> Value {
        self.0[id.0 as usize].expect("a needed term uses only needed terms")
    }
}

impl Emitter<'_> {
    pub(super) fn shared(&mut self, computation: Computation, build: impl FnOnce(&mut Self) -> Value) -> Value {
        self.computed.get(&computation).copied().unwrap_or_else(|| {
            let value = build(self);
            self.computed.insert(computation, value);
            value
        })
    }

    pub(super) fn statement(&mut self, b: &mut Builder, statement: &Statement) {
        let mut terms = Terms(Vec::new());
        for (term, is_needed) in statement.terms.iter().zip(needed_terms(statement)) {
            b.locate(statement.location.clone());
            let value = is_needed.then(|| self.term(b, term, &terms));
            terms.0.push(value);
        }
        b.locate(statement.location.clone());
        match &statement.action {
            Action::Store(access, value) => {
                if let Some(store) = self.store(b, access, terms.get(*value), &terms) {
                    self.name(b, store, statement.name, marks::numbered("S", self.statements));
                }
            }
            Action::Opaque { op, inputs, .. } if *op == self.end => {
                inputs.iter().for_each(|&(old, id)| b.replace_uses(old, terms.get(id)));
            }
            Action::Opaque { op, inputs, outputs, .. } => {
                let mut mapping = Mapping::default();
                inputs.iter().for_each(|&(old, id)| mapping.insert(old, terms.get(id)));
                let copy = b.clone_op(*op, &mut mapping);
                for (output, result) in outputs.iter().zip(b.results(copy)) {
                    output.iter().for_each(|access| _ = self.store(b, access, result, &terms));
                }
            }
        }
        self.statements += 1;
    }

    /// Forgets the loads that are stale after these writes.
    pub(super) fn forget(&mut self, writes: &Writes) {
        self.loaded.retain(|(element, _)| !writes.may_change(self.program, element));
    }

    fn term(&mut self, b: &mut Builder, term: &Term, terms: &Terms) -> Value {
        match term {
            Term::Constant(value) => self.constant(b, value.clone()),
            Term::Outer(value, _) => *value,
            Term::Index(index) => self.index(b, index),
            Term::Holds(conditions) => self.holds(b, conditions),
            Term::Load(access, location) => {
                b.locate(location.clone());
                self.load(b, access, terms)
            }
            Term::Apply(operation, operands) => {
                let operands: Vec<Value> = operands.iter().map(|&id| terms.get(id)).collect();
                self.shared(Computation::Apply(operation.clone(), operands.clone()), |_| {
                    let mut state = OpState::new(operation.info);
                    state.operands.extend(operands);
                    state.results.push(operation.result);
                    operation.attrs.iter().for_each(|(name, attr)| state.set_attr(*name, attr.clone()));
                    b.locate(operation.location.clone());
                    let op = b.create(state);
                    b.result(op)
                })
            }
        }
    }

    /// What a temporary holds. One that is not yet written may hold anything, so it holds zero.
    pub(super) fn held(&mut self, b: &mut Builder, temporary: BufferId) -> Value {
        let zero = || Attr::bits(self.program.buffer(temporary).element, 0);
        self.contents.get(&temporary).copied().ok_or_else(zero).unwrap_or_else(|zero| self.constant(b, zero))
    }

    fn memref(&self, buffer: BufferId) -> Value {
        match self.program.buffer(buffer).storage {
            Storage::Outer(memref) => memref,
            _ => *self.contents.get(&buffer).expect("a local buffer is used only inside its owner"),
        }
    }

    /// The subscripts as a map if they can be one, and as values if not.
    fn subscripts(&mut self, b: &mut Builder, access: &Access, terms: &Terms) -> Result<Applied, Vec<Value>> {
        match access.indices().filter(|all| all.iter().all(|index| obstacle(index, &self.symbols).is_none())) {
            Some(indices) => Ok(self.applied(b, &indices.into_iter().cloned().collect::<Vec<_>>())),
            None => {
                let value = |subscript: &Subscript| match subscript {
                    Subscript::Affine(index) => self.index(b, index),
                    Subscript::Computed(id) => terms.get(*id),
                };
                Err(access.subscripts.iter().map(value).collect())
            }
        }
    }

    fn load(&mut self, b: &mut Builder, access: &Access, terms: &Terms) -> Value {
        if is_value(self.program, access.buffer) {
            return self.held(b, access.buffer);
        }
        if let Some(&(_, known)) = self.loaded.iter().find(|(element, _)| element == access) {
            return known;
        }
        let memref = self.memref(access.buffer);
        let value = match self.subscripts(b, access, terms) {
            Ok(Applied { map, operands }) => b.value(affine::Load { memref, indices: operands, map }),
            Err(indices) => b.value(memref::Load::new(memref, &indices)),
        };
        if self.loaded.len() == MOST_REMEMBERED {
            self.loaded.drain(..MOST_REMEMBERED / 2);
        }
        self.loaded.extend(access.indices().map(|_| (access.clone(), value)));
        value
    }

    /// Writes an element, and gives the op if that takes one.
    fn store(&mut self, b: &mut Builder, access: &Access, value: Value, terms: &Terms) -> Option<Op> {
        if is_value(self.program, access.buffer) {
            self.contents.insert(access.buffer, value);
            return None;
        }
        let memref = self.memref(access.buffer);
        Some(match self.subscripts(b, access, terms) {
            Ok(Applied { map, operands }) => b.build(affine::Store { value, memref, indices: operands, map }),
            Err(indices) => b.build(memref::Store::new(value, memref, &indices)),
        })
    }
}
