//! Gathering the loads and arithmetic that a value comes from into the terms of a statement.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{AddI, CeilDivSI, Constant, FloorDivSI, MaxSI, MinSI, MulI, SubI};
use tegula_dialects::{affine, memref};
use tegula_ir::limits::recurse;
use tegula_ir::{AffineExpr, AffineMap, AffineOperator, Ir, Location, Name, Op, OpDef, OpInfo, Type, Value};
use tegula_sets::Index;

use super::Lifter;
use super::buffers::{View, accessed, is_one_to_one};
use crate::tree::{Access, Action, BufferId, Operation, Statement, Subscript, Term, TermId};

/// How many levels of `arith.andi` one [`Term::Holds`] stands for.
const CONJUNCTION_DEPTH: usize = 8;

/// Where a statement gets a value that depends on memory.
#[derive(Clone)]
pub(super) enum Source {
    /// From a temporary.
    Kept(BufferId),
    /// By working it out again, which reads these elements. Nothing stands for too many to list.
    Recomputed(Option<Vec<Access>>),
}

/// A statement that has no action yet.
#[derive(Default)]
pub(super) struct Draft {
    terms: Vec<Term>,
    /// The term of each value so far.
    pub known: FxHashMap<Value, TermId>,
}

impl Draft {
    pub(super) fn push(&mut self, term: Term) -> TermId {
        self.terms.push(term);
        TermId(self.terms.len() as u32 - 1)
    }

    pub(super) fn finish(self, name: Name, action: Action, location: &Location) -> Statement {
        Statement { name, terms: self.terms, action, location: location.clone() }
    }

    fn index_op(&mut self, info: &'static OpInfo, lhs: TermId, rhs: Index, location: &Location) -> TermId {
        let rhs = self.push(Term::Index(rhs));
        self.binary(info, lhs, rhs, location)
    }

    fn binary(&mut self, info: &'static OpInfo, lhs: TermId, rhs: TermId, location: &Location) -> TermId {
        let operation = Operation { info, attrs: Vec::new(), result: Type::INDEX, location: location.clone() };
        self.push(Term::Apply(operation, vec![lhs, rhs]))
    }

    /// An `affine.apply`, `min` or `max` of values that are not expressions, as in a gather. It becomes `arith` ops,
    /// which can run in lanes and in a GPU's threads.
    fn affine_op(&mut self, ir: &Ir, op: Op, operands: &[TermId]) -> Option<TermId> {
        let lowest = || ir.get::<affine::Min>(op).map(|min| min.map);
        let highest = || ir.get::<affine::Max>(op).map(|max| max.map);
        let map: AffineMap = ir.get::<affine::Apply>(op).map(|apply| apply.map).or_else(lowest).or_else(highest)?;
        let choose = if ir.is::<affine::Min>(op) { MinSI::INFO } else { MaxSI::INFO };
        let (inputs, location) = (operands.split_at(map.dims()), ir.location(op));
        let choices: Vec<TermId> = map.results().iter().map(|expr| self.expression(expr, inputs, location)).collect();
        choices.into_iter().reduce(|lhs, rhs| self.binary(choose, lhs, rhs, location))
    }

    /// One result of a map, given its dimensions and its symbols.
    fn expression(&mut self, expr: &AffineExpr, inputs: (&[TermId], &[TermId]), location: &Location) -> TermId {
        let (operator, sides) = match expr {
            AffineExpr::Dim(position) => return inputs.0[*position],
            AffineExpr::Symbol(position) => return inputs.1[*position],
            AffineExpr::Constant(number) => return self.push(Term::Index((*number).into())),
            AffineExpr::Binary(operator, sides) => (operator, sides),
        };
        let [lhs, rhs] = [&sides.0, &sides.1].map(|side| recurse(|| self.expression(side, inputs, location)));
        match operator {
            AffineOperator::Add => self.binary(AddI::INFO, lhs, rhs, location),
            AffineOperator::Mul => self.binary(MulI::INFO, lhs, rhs, location),
            AffineOperator::FloorDiv => self.binary(FloorDivSI::INFO, lhs, rhs, location),
            AffineOperator::CeilDiv => self.binary(CeilDivSI::INFO, lhs, rhs, location),
            AffineOperator::Mod => {
                let quotient = self.binary(FloorDivSI::INFO, lhs, rhs, location);
                let multiple = self.binary(MulI::INFO, quotient, rhs, location);
                self.binary(SubI::INFO, lhs, multiple, location)
            }
        }
    }
}

impl Lifter<'_> {
    /// The term of the statement for `value`.
    pub(super) fn term(&mut self, draft: &mut Draft, value: Value) -> TermId {
        if let Some(&known) = draft.known.get(&value) {
            return known;
        }
        let id = recurse(|| self.new_term(draft, value));
        draft.known.insert(value, id);
        id
    }

    fn new_term(&mut self, draft: &mut Draft, value: Value) -> TermId {
        if let Some(leaf) = self.leaf(value) {
            return draft.push(leaf);
        }
        let ir = self.ir;
        let op = ir.defining_op(value).expect("an argument of a block is an index, or is kept in a temporary");
        let location = ir.location(op).clone();
        if let Some(view) = self.accessed_view(op) {
            let access = self.access(draft, op, view);
            return draft.push(Term::Load(access, location));
        }
        let operands: Vec<TermId> = ir.operands(op).iter().map(|&operand| self.term(draft, operand)).collect();
        draft.affine_op(ir, op, &operands).unwrap_or_else(|| {
            let operation =
                Operation { info: ir.info(op), attrs: ir.attrs(op).to_vec(), result: ir.ty(value), location };
            draft.push(Term::Apply(operation, operands))
        })
    }

    /// The term for `value`, if it needs no others.
    fn leaf(&mut self, value: Value) -> Option<Term> {
        let ir = self.ir;
        if let Some(Constant { value }) = ir.def(value) {
            return Some(Term::Constant(value));
        }
        if let Some(index) = self.index(value) {
            return Some(Term::Index(index));
        }
        if self.stretch.is_fixed(value) {
            return Some(Term::Outer(value, ir.ty(value)));
        }
        if let Some(&Source::Kept(temporary)) = self.sources.get(&value) {
            let location = ir.defining_op(value).map(|op| ir.location(op).clone()).unwrap_or_default();
            return Some(Term::Load(Access::new(temporary, []), location));
        }
        self.comparisons(value, CONJUNCTION_DEPTH).map(Term::Holds)
    }

    /// The view that the op goes through, if it is a load or a store that a statement can express.
    pub(super) fn accessed_view(&mut self, op: Op) -> Option<View> {
        self.view(accessed(self.ir, op)?)
    }

    /// The element that a load or a store reaches.
    pub(super) fn access(&mut self, draft: &mut Draft, op: Op, View { root, offsets, axes }: View) -> Access {
        let location = self.ir.location(op);
        let mut subscripts: Vec<Subscript> = offsets.iter().cloned().map(Subscript::Affine).collect();
        for (position, (axis, step)) in axes.into_iter().enumerate() {
            let offset = offsets[axis].clone();
            subscripts[axis] = match self.subscript(draft, op, position) {
                Subscript::Affine(index) => Subscript::Affine(index * step + offset),
                Subscript::Computed(mut term) => {
                    if step != 1 {
                        term = draft.index_op(MulI::INFO, term, step.into(), location);
                    }
                    if offset.as_constant() != Some(0) {
                        term = draft.index_op(AddI::INFO, term, offset, location);
                    }
                    Subscript::Computed(term)
                }
            };
        }
        if !is_one_to_one(self.ir, root) {
            for subscript in &mut subscripts {
                if let Subscript::Affine(index) = subscript {
                    *subscript = Subscript::Computed(draft.push(Term::Index(index.clone())));
                }
            }
        }
        Access { buffer: self.buffer(root), subscripts }
    }

    fn subscript(&mut self, draft: &mut Draft, op: Op, position: usize) -> Subscript {
        let ir = self.ir;
        let is_store = ir.is::<affine::Store>(op) || ir.is::<memref::Store>(op);
        let operands = &ir.operands(op)[1 + usize::from(is_store)..];
        let map = ir.get::<affine::Load>(op).map(|load| load.map).or_else(|| Some(ir.get::<affine::Store>(op)?.map));
        let Some(map) = map else {
            let value = operands[position];
            return self.index(value).map_or_else(|| Subscript::Computed(self.term(draft, value)), Subscript::Affine);
        };
        let expr = &map.results()[position];
        self.expression(expr, map.dims(), operands).map(Subscript::Affine).unwrap_or_else(|| {
            let operands: Vec<TermId> = operands.iter().map(|&operand| self.term(draft, operand)).collect();
            Subscript::Computed(draft.expression(expr, operands.split_at(map.dims()), ir.location(op)))
        })
    }
}
