//! Runs loop trees of integers directly. It is stricter than the IR's interpreter: it also holds each access against the
//! regions of the loops around it, and each buffer against the life of its owner.

use std::collections::BTreeMap;

use tegula_dialects::arith::{AddI, MulI, RemUI, Select};
use tegula_ir::OpDef;
use tegula_sets::Index;

use crate::region::{Span, Usage};
use crate::tree::{
    Access, Action, BufferId, Condition, Loop, Node, Path, Program, Statement, Storage, Subscript, Term,
};

/// The elements of a buffer. One that was never written, or that comes from one such, is `None`.
type Contents = Vec<Option<i64>>;

struct Machine<'a> {
    program: &'a Program,
    values: Vec<Option<i64>>,
    memory: Vec<Option<(Vec<i64>, Contents)>>,
    regions: BTreeMap<Path, Vec<Option<Vec<Span>>>>,
    /// For each loop that is running and each buffer, the bounds of its region.
    boxes: Vec<Vec<Option<Vec<[i64; 2]>>>>,
}

/// Runs `program`, whose first variables are `symbols`, and gives what its outer buffers then hold.
pub(super) fn run(program: &Program, symbols: &[i64]) -> Vec<Contents> {
    let values = (0..program.variables.len()).map(|var| symbols.get(var).copied()).collect();
    let memory = vec![None; program.buffers.len()];
    let mut machine = Machine { program, values, memory, regions: BTreeMap::new(), boxes: Vec::new() };
    let outer: Vec<_> =
        buffers(program).filter(|&id| matches!(program.buffer(id).storage, Storage::Outer(_))).collect();
    for &id in &outer {
        machine.allocate(id, |position| Some((position as i64 + 3) * (i64::from(id.0) + 7) % 23));
    }
    program.locals.iter().for_each(|&id| machine.allocate(id, |_| None));
    machine.nodes(&program.body, &Path::default(), 0);
    outer.iter().map(|id| machine.memory[id.0 as usize].take().unwrap().1).collect()
}

fn buffers(program: &Program) -> impl Iterator<Item = BufferId> {
    (0..program.buffers.len() as u32).map(BufferId)
}

impl Machine<'_> {
    fn evaluate(&self, index: &Index) -> i64 {
        index.evaluate(&|var| self.values[var.0 as usize].expect("a variable is used only inside its loop"))
    }

    fn hold(&self, conditions: &[Condition]) -> bool {
        conditions.iter().all(|each| {
            if each.is_equality { self.evaluate(&each.index) == 0 } else { self.evaluate(&each.index) >= 0 }
        })
    }

    fn allocate(&mut self, id: BufferId, element: impl Fn(usize) -> Option<i64>) {
        let sizes = &self.program.buffer(id).sizes;
        assert!(sizes.iter().flat_map(Index::vars).all(|var| self.program.is_symbol(var)), "sizes are in symbols");
        let sizes: Vec<i64> = sizes.iter().map(|size| self.evaluate(size)).collect();
        let count: usize = sizes.iter().map(|&size| usize::try_from(size).expect("a size is not negative")).product();
        let old = self.memory[id.0 as usize].replace((sizes, (0..count).map(element).collect()));
        assert!(old.is_none(), "a buffer has one owner");
    }

    fn nodes(&mut self, nodes: &[Node], parent: &Path, body: usize) {
        for (position, node) in nodes.iter().enumerate() {
            let path = parent.child(body, position);
            match node {
                Node::Statement(statement) => self.statement(statement),
                Node::Loop(inner) => self.repeat(inner, &path),
                Node::Guard(guard) => {
                    let body = usize::from(!self.hold(&guard.conditions));
                    self.nodes(&guard.bodies[body], &path, body);
                }
            }
        }
    }

    fn repeat(&mut self, inner: &Loop, path: &Path) {
        let program = self.program;
        self.regions
            .entry(path.clone())
            .or_insert_with(|| buffers(program).map(|id| program.region(path, id, Usage::Any)).collect());
        let bounds = |region: &Vec<Span>| {
            region.iter().map(|span| [self.evaluate(&span.start), self.evaluate(&span.end)]).collect()
        };
        let boxes = self.regions[path].iter().map(|region| region.as_ref().map(bounds)).collect();
        self.boxes.push(boxes);
        assert!(self.values[inner.var.0 as usize].is_none(), "no loop is inside another with its variable");
        for index in (self.evaluate(&inner.lower)..self.evaluate(&inner.upper)).step_by(inner.step as usize) {
            self.values[inner.var.0 as usize] = Some(index);
            inner.locals.iter().for_each(|&id| self.allocate(id, |_| None));
            self.nodes(&inner.body, path, 0);
            inner.locals.iter().for_each(|id| self.memory[id.0 as usize] = None);
        }
        self.values[inner.var.0 as usize] = None;
        self.boxes.pop();
    }

    fn statement(&mut self, statement: &Statement) {
        let mut terms: Vec<Option<i64>> = Vec::new();
        for term in &statement.terms {
            terms.push(match term {
                Term::Constant(number) => number.as_int(),
                Term::Index(index) => Some(self.evaluate(index)),
                Term::Holds(conditions) => Some(self.hold(conditions).into()),
                Term::Load(access, _) => *self.element(access, &terms),
                Term::Apply(operation, operands) => {
                    let operand = |position: usize| terms[operands[position].0 as usize];
                    let pair = operand(0).zip(operand(1));
                    match operation.info {
                        info if info == AddI::INFO => pair.map(|(a, b)| a.wrapping_add(b)),
                        info if info == MulI::INFO => pair.map(|(a, b)| a.wrapping_mul(b)),
                        info if info == RemUI::INFO => pair.map(|(a, b)| (a as u64 % b as u64) as i64),
                        info if info == Select::INFO => {
                            operand(0).and_then(|is_first| operand(if is_first != 0 { 1 } else { 2 }))
                        }
                        info => panic!("`{}` is not generated", info.name()),
                    }
                }
                Term::Outer(..) => panic!("outer values are not generated"),
            });
        }
        let Action::Store(access, value) = &statement.action else { panic!("opaque ops are not generated") };
        *self.element(access, &terms) = terms[value.0 as usize];
    }

    fn element(&mut self, access: &Access, terms: &[Option<i64>]) -> &mut Option<i64> {
        let (id, name) = (access.buffer.0 as usize, self.program.buffer(access.buffer).name);
        let subscript = |subscript: &Subscript| match subscript {
            Subscript::Affine(index) => self.evaluate(index),
            Subscript::Computed(term) => terms[term.0 as usize].expect("a subscript is defined"),
        };
        let indices: Vec<i64> = access.subscripts.iter().map(subscript).collect();
        for bounds in &self.boxes {
            let bounds = bounds[id].as_ref().expect("a buffer that is used has a region");
            let is_inside = indices.iter().zip(bounds).all(|(index, [start, end])| (start..end).contains(&index));
            assert!(is_inside, "{name}{indices:?} is outside the region {bounds:?}");
        }
        let (sizes, contents) =
            self.memory[id].as_mut().unwrap_or_else(|| panic!("`{name}` is used outside its owner"));
        let is_inside =
            indices.len() == sizes.len() && indices.iter().zip(&*sizes).all(|(index, &size)| (0..size).contains(index));
        assert!(is_inside, "{name}{indices:?} is outside {sizes:?}");
        &mut contents[indices.iter().zip(&*sizes).fold(0, |offset, (index, size)| offset * size + index) as usize]
    }
}
