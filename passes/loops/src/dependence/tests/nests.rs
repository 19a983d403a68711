//! Small random loop trees, and the trace of every access that they make.

use fastrand::Rng;
use tegula_ir::{Attr, Location, Name, Type};
use tegula_sets::{Index, Var};

use crate::tree::{
    Access, Action, Buffer, BufferId, Condition, Guard, Loop, Mode, Node, Path, Program, Statement, Storage, Subscript,
    Term, TermId,
};

struct Generator {
    rng: Rng,
    program: Program,
    vars: Vec<Var>,
    buffers: Vec<BufferId>,
    statements: usize,
}

/// A program that is one nest. The index of its outermost loop serves the others as a symbol, and may be negative.
pub fn random(seed: u64) -> Program {
    let (vars, buffers, program) = Default::default();
    let mut this = Generator { rng: Rng::with_seed(seed), program, vars, buffers, statements: 0 };
    this.program.locals = vec![this.buffer(), this.buffer()];
    let nest = this.nest((-1).into(), 4.into(), 1);
    Program { body: vec![nest], ..this.program }
}

impl Generator {
    fn buffer(&mut self) -> BufferId {
        let name = Name::new(&format!("b{}", self.program.buffers.len()));
        let (sizes, storage) = (vec![100.into(); self.rng.usize(..3)], Storage::Local);
        let id = self.program.add_buffer(Buffer { name, element: Type::I32, sizes, storage, overlaps: Vec::new() });
        self.buffers.push(id);
        id
    }

    fn simple(&mut self) -> Index {
        let var = Index::from(self.vars[self.rng.usize(..self.vars.len())]);
        var * [0, 1, 1, 1, 1, -1, 2][self.rng.usize(..7)] + [0, 0, 0, 1, -1, 2][self.rng.usize(..6)]
    }

    fn index(&mut self) -> Index {
        match self.rng.u8(..12) {
            0 => self.simple() + self.simple(),
            1 => self.simple().floor_div(self.rng.i64(2..4)),
            2 => (self.simple() + self.simple()).modulo(self.rng.i64(2..4)),
            3 => Index::least([self.simple(), self.simple()]),
            4 => Index::greatest([self.simple(), self.simple()]),
            _ => self.simple(),
        }
    }

    fn nest(&mut self, lower: Index, upper: Index, step: i64) -> Node {
        let (var, visible) = (self.program.new_var(), self.buffers.len());
        let locals = (self.rng.u8(..4) == 0).then(|| self.buffer()).into_iter().collect();
        self.vars.push(var);
        let body = self.body();
        self.vars.pop();
        self.buffers.truncate(visible);
        let name = Name::new(&format!("x{}", var.0));
        Loop { name, var, lower, upper, step, mode: Mode::Serial, locals, body, location: Location::Unknown }.into()
    }

    fn body(&mut self) -> Vec<Node> {
        (0..self.rng.usize(1..3)).map(|_| self.node()).collect()
    }

    fn node(&mut self) -> Node {
        match self.rng.u8(..8) {
            0..5 if self.vars.len() < 3 && self.statements < 4 => {
                let lower = if self.rng.bool() { self.rng.i64(-2..2).into() } else { self.index() };
                let upper = if self.rng.bool() { self.rng.i64(0..5).into() } else { self.index() + 2 };
                let step = [1, 1, 1, 2, 3][self.rng.usize(..5)];
                self.nest(lower, upper, step)
            }
            5 if self.statements < 3 => {
                let condition =
                    |_| Condition { index: self.index() - self.simple(), is_equality: self.rng.u8(..4) == 0 };
                let conditions = [(); 2].map(condition)[..self.rng.usize(1..3)].to_vec();
                // This bounds how deeply guards nest.
                self.statements += 1;
                Node::Guard(Guard { conditions, bodies: [self.body(), self.body()], location: Location::Unknown })
            }
            _ => self.statement().into(),
        }
    }

    fn statement(&mut self) -> Statement {
        self.statements += 1;
        let mut terms = vec![Term::Constant(Attr::int(Type::I32, 0))];
        terms.extend((0..self.rng.usize(..3)).map(|_| Term::Load(self.access(), Location::Unknown)));
        let (name, action) = (Name::new(&format!("S{}", self.statements)), Action::Store(self.access(), TermId(0)));
        Statement { name, terms, action, location: Location::Unknown }
    }

    fn access(&mut self) -> Access {
        let buffer = self.buffers[self.rng.usize(..self.buffers.len())];
        let subscripts = (0..self.program.buffer(buffer).sizes.len()).map(|_| Subscript::Affine(self.index()));
        Access { buffer, subscripts: subscripts.collect() }
    }
}

/// One read or write.
pub struct Event {
    pub path: Path,
    /// Each enclosing loop's path, variable and index.
    pub loops: Vec<(Path, Var, i64)>,
    pub buffer: BufferId,
    /// Which allocation of the buffer, and the subscripts.
    pub element: (usize, Vec<i64>),
    pub writes: bool,
}

impl Event {
    pub fn value(&self, index: &Index) -> i64 {
        value(&self.loops, index)
    }
}

fn value(loops: &[(Path, Var, i64)], index: &Index) -> i64 {
    index.evaluate(&|var| loops.iter().find(|(_, own, _)| *own == var).expect("the variable is in scope").2)
}

struct Tracer {
    loops: Vec<(Path, Var, i64)>,
    allocations: Vec<usize>,
    events: Vec<Event>,
}

/// What the program reads and writes, in order.
pub fn trace(program: &Program) -> Vec<Event> {
    let mut tracer = Tracer { loops: Vec::new(), allocations: vec![0; program.buffers.len()], events: Vec::new() };
    tracer.run(&program.body, &Path::default(), 0);
    tracer.events
}

impl Tracer {
    fn run(&mut self, nodes: &[Node], parent: &Path, body: usize) {
        for (position, node) in nodes.iter().enumerate() {
            let (path, at) = (parent.child(body, position), |index| value(&self.loops, index));
            match node {
                Node::Loop(inner) => {
                    for index in (at(&inner.lower)..at(&inner.upper)).step_by(inner.step as usize) {
                        inner.locals.iter().for_each(|local| self.allocations[local.0 as usize] += 1);
                        self.loops.push((path.clone(), inner.var, index));
                        self.run(&inner.body, &path, 0);
                        self.loops.pop();
                    }
                }
                Node::Guard(guard) => {
                    let fails = |each: &Condition| {
                        let value = value(&self.loops, &each.index);
                        value < 0 || (each.is_equality && value > 0)
                    };
                    let side = usize::from(guard.conditions.iter().any(fails));
                    self.run(&guard.bodies[side], &path, side);
                }
                Node::Statement(statement) => {
                    statement.loads().for_each(|access| self.touch(&path, access, false));
                    self.touch(&path, statement.target().expect("it is a store"), true);
                }
            }
        }
    }

    fn touch(&mut self, path: &Path, access: &Access, writes: bool) {
        let indices = access.indices().expect("it is affine");
        let subscripts = indices.into_iter().map(|index| value(&self.loops, index)).collect();
        let element = (self.allocations[access.buffer.0 as usize], subscripts);
        self.events.push(Event {
            path: path.clone(),
            loops: self.loops.clone(),
            buffer: access.buffer,
            element,
            writes,
        });
    }
}
