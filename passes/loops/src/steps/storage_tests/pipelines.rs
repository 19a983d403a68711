//! Random pipelines of two-dimensional stages: stencils with every kind of boundary, resampling, sums, scans, histograms
//! and stages with two results. Some keep a stage in a parameter, work in place, or repeat in a loop over time.

use fastrand::Rng;
use tegula_dialects::arith::{AddI, MulI, RemUI, Select};
use tegula_ir::{Attr, Location, Name, OpDef, OpInfo, Registry, Type, Value};
use tegula_sets::{Index, Var};

use crate::region::Span;
use crate::steps::buffers::{empty_loop, guarded};
use crate::tree::{
    Access, Action, Buffer, BufferId, Condition, Loop, Node, Operation, Program, Statement, Storage, Subscript, Term,
    TermId, Variable,
};

const HERE: Location = Location::Unknown;

/// Some value, for the trees to name as the source of whatever comes from outside.
fn placeholder() -> Value {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    let module = registry.parse("%0 = arith.constant 0 : index", "placeholder.mlir").unwrap();
    module.all_ops().into_iter().find_map(|op| module.results(op).next()).unwrap()
}

struct Generator<'a> {
    random: &'a mut Rng,
    program: Program,
    value: Value,
    /// The sizes of the smallest stage.
    base: [Index; 2],
    /// The buffers that are complete, with how much larger than that they are.
    ready: Vec<(BufferId, i64)>,
    statements: usize,
}

/// A pipeline whose first two variables are symbols that are not negative.
pub(super) fn generate(random: &mut Rng) -> Program {
    let value = placeholder();
    let program = Program { variables: vec![Variable::Size(value, 0), Variable::Size(value, 1)], ..Program::default() };
    let base = [0, 1].map(|var| if random.bool() { Var(var).into() } else { random.i64(1..9).into() });
    let mut generator = Generator { random, program, value, base, ready: Vec::new(), statements: 0 };
    let stages = generator.random.i64(1..4);
    let input = generator.buffer(2 * stages + 2, true);
    generator.ready.push((input, 2 * stages + 2));
    let mut body = Vec::new();
    for margin in (0..=stages).rev().map(|left| 2 * left) {
        let is_outer = margin == 0 || generator.one_in(8);
        let target = if margin == 0 && generator.one_in(8) { input } else { generator.buffer(margin, is_outer) };
        body.extend(generator.stage(target, margin));
    }
    if generator.one_in(4) {
        body = vec![generator.nest("t", 0.into(), 2.into(), |_, _| body)];
    }
    Program { body, ..generator.program }
}

impl Generator<'_> {
    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn buffer(&mut self, margin: i64, is_outer: bool) -> BufferId {
        let name = Name::new(&format!("b{}", self.program.buffers.len()));
        let sizes = self.base.iter().map(|size| size.clone() + margin).collect();
        let storage = if is_outer { Storage::Outer(self.value) } else { Storage::Local };
        let id = self.program.add_buffer(Buffer { name, element: Type::INDEX, sizes, storage, overlaps: Vec::new() });
        self.program.locals.extend((!is_outer).then_some(id));
        id
    }

    fn nest(&mut self, name: &str, start: Index, end: Index, body: impl FnOnce(&mut Self, Index) -> Vec<Node>) -> Node {
        let inner = empty_loop(&mut self.program, name.into(), Span { start, end }, &HERE);
        Loop { body: body(self, inner.var.into()), ..inner }.into()
    }

    fn image(&mut self, margin: i64, body: impl FnOnce(&mut Self, [Index; 2]) -> Vec<Node>) -> Node {
        let [height, width] = self.base.clone().map(|size| size + margin);
        self.nest("y", 0.into(), height, |this, y| vec![this.nest("x", 0.into(), width, |this, x| body(this, [y, x]))])
    }

    fn stage(&mut self, target: BufferId, margin: i64) -> Vec<Node> {
        let own = |at: &[Index; 2]| Access::new(target, at.clone());
        let second = self.one_in(8).then(|| self.buffer(margin, false));
        let mut nests = vec![self.image(margin, |this, at| {
            let mut body = vec![this.statement(own(&at), None, &at, margin)];
            body.extend(second.map(|second| this.statement(Access::new(second, at.clone()), None, &at, margin)));
            if this.one_in(5) {
                body.push(this.sum(own(&at), &at, margin));
            }
            body
        })];
        match self.random.u32(..12) {
            0 | 1 => nests.push(self.image(margin, |this, at| vec![this.sum(own(&at), &at, margin)])),
            2 => nests.push(self.image(margin, |this, [y, x]| {
                let before = own(&[y.clone(), Index::greatest([x.clone() - 1, 0.into()])]);
                let at = [y, x];
                vec![this.statement(own(&at), Some(before), &at, margin)]
            })),
            3 | 4 => nests.push(self.image(margin, |this, at| {
                let bin = own(&at
                    .clone()
                    .map(|index| [index.clone(), index.floor_div(3), 0.into()][this.random.usize(..3)].clone()));
                vec![this.statement(bin.clone(), Some(bin), &at, margin)]
            })),
            5 => nests.push(self.image(margin, |this, at| {
                let condition = this.condition(&at, margin);
                vec![guarded(vec![condition], this.statement(own(&at), Some(own(&at)), &at, margin), &HERE)]
            })),
            _ => {}
        }
        self.ready.extend(second.into_iter().chain([target]).map(|buffer| (buffer, margin)));
        nests
    }

    /// A loop, which may be triangular or empty, that adds neighbours of an element to it.
    fn sum(&mut self, element: Access, [y, x]: &[Index; 2], margin: i64) -> Node {
        let end = if self.one_in(3) { Index::least([y.clone(), 3.into()]) } else { 3.into() };
        self.nest("k", 0.into(), end, |this, k| {
            let last = this.base[1].clone() + (margin - 1);
            let at = [y.clone(), Index::least([x.clone() + k, last])];
            vec![this.statement(element.clone(), Some(element), &at, margin)]
        })
    }

    fn condition(&mut self, at: &[Index; 2], margin: i64) -> Condition {
        let dimension = self.random.usize(..2);
        let (index, size, offset) =
            (at[dimension].clone(), self.base[dimension].clone() + margin, self.random.i64(0..3));
        let index =
            [index.clone() - offset, size - index.clone() - offset - 1, -index + offset, at[0].clone() - at[1].clone()];
        Condition { index: index[self.random.usize(..4)].clone(), is_equality: self.one_in(4) }
    }

    /// `target = old + ...`, of some reads around `at`.
    fn statement(&mut self, target: Access, old: Option<Access>, at: &[Index; 2], margin: i64) -> Node {
        self.statements += 1;
        let name = Name::new(&format!("S{}", self.statements));
        let mut statement =
            Statement { name, terms: Vec::new(), action: Action::Store(target.clone(), TermId(0)), location: HERE };
        let mut sum =
            statement.push(old.map_or(Term::Index(at[0].clone() * 5 + at[1].clone()), |old| Term::Load(old, HERE)));
        for _ in 0..self.random.usize(1..4) {
            let source = if self.one_in(4) { self.random.usize(..self.ready.len()) } else { self.ready.len() - 1 };
            let mut read = self.read(&mut statement, self.ready[source], at, margin);
            if self.one_in(6) {
                let holds = statement.push(Term::Holds(vec![self.condition(at, margin), self.condition(at, margin)]));
                read = apply(&mut statement, Select::INFO, &[holds, read, TermId(0)]);
            }
            let weight = statement.push(Term::Constant(Attr::int(Type::INDEX, self.random.i64(2..99))));
            let product = apply(&mut statement, MulI::INFO, &[read, weight]);
            sum = apply(&mut statement, AddI::INFO, &[sum, product]);
        }
        Statement { action: Action::Store(target, sum), ..statement }.into()
    }

    fn read(
        &mut self,
        statement: &mut Statement,
        (source, wider): (BufferId, i64),
        at: &[Index; 2],
        margin: i64,
    ) -> TermId {
        let subscript = |dimension: usize| {
            let (index, last) = (at[dimension].clone(), self.base[dimension].clone() + (wider - 1));
            let clamp = |index: Index| Index::greatest([Index::least([index, last.clone()]), 0.into()]);
            let shifted = index.clone() + self.random.i64(-2..3);
            Subscript::Affine(match self.random.u32(..24) {
                0..6 => clamp(shifted),
                6 => clamp(Index::least([
                    Index::greatest([shifted.clone(), -shifted.clone()]),
                    last.clone() * 2 - shifted,
                ])),
                7 => last.as_constant().map_or(index, |last| shifted.modulo(last + 1)),
                8 => (index + 1).floor_div(2),
                9 => clamp(index * 2),
                10 => last - index,
                11 => clamp(at[1 - dimension].clone()),
                12 if self.random.bool() => return Subscript::Computed(statement.push(Term::Index(index))),
                13 => {
                    let (ahead, size) = (index + self.random.i64(0..4), last + 1);
                    let operands = [ahead, size].map(|each| statement.push(Term::Index(each)));
                    return Subscript::Computed(apply(statement, RemUI::INFO, &operands));
                }
                _ => index + self.random.i64(0..=wider - margin),
            })
        };
        let subscripts = (0..2).map(subscript).collect();
        statement.push(Term::Load(Access { buffer: source, subscripts }, HERE))
    }
}

fn apply(statement: &mut Statement, info: &'static OpInfo, operands: &[TermId]) -> TermId {
    let operation = Operation { info, attrs: Vec::new(), result: Type::INDEX, location: HERE };
    statement.push(Term::Apply(operation, operands.to_vec()))
}
