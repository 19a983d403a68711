//! Random nests under random steps must leave the same memory as before.
//!
//! A statement stores a hash of all that it reads, so any dependence that is turned round shows. Parallel loops run
//! backward, and unrolled ones are written out first.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use fastrand::Rng;
use rustc_hash::FxBuildHasher;
use tegula_ir::{Location, Name, Registry, Type};
use tegula_sets::{Index, Var};

use crate::steps::Step;
use crate::steps::triangle::is_triangle;
use crate::steps::unroll::{unroll, unroll_and_jam};
use crate::testing::seeds;
use crate::tree::{
    Access, Action, Buffer, BufferId, Condition, Guard, Loop, LoopName, Mode, Node, Path, Program, Statement, Storage,
    Term, TermId, Variable,
};

const SYMBOL: Var = Var(0);
const ARRAYS: u32 = 4;

struct Maker {
    random: Rng,
    program: Program,
    statements: usize,
}

impl Maker {
    fn program(seed: u64) -> Program {
        let mut registry = Registry::new();
        tegula_dialects::register(&mut registry);
        let ir = registry.parse("%n = arith.constant 0 : index", "symbol.mlir").unwrap();
        let block = ir.entry(ir.regions(ir.root())[0]);
        let value = ir.results(ir.ops(block).next().unwrap()).next().unwrap();
        let program = Program { variables: vec![Variable::Symbol(value)], ..Program::default() };
        let mut maker = Self { random: Rng::with_seed(seed), program, statements: 0 };
        (0..ARRAYS).for_each(|_| _ = maker.buffer(2, Storage::Outer(value)));
        maker.program.body = maker.body(&[], &[]);
        maker.program
    }

    fn buffer(&mut self, rank: usize, storage: Storage) -> BufferId {
        let name = format!("b{}", self.program.buffers.len()).as_str().into();
        let sizes = vec![1000.into(); rank];
        self.program.add_buffer(Buffer { name, element: Type::int(64), sizes, storage, overlaps: Vec::new() })
    }

    fn index(&mut self, vars: &[Var]) -> Index {
        let offset = self.random.i64(-1..=1);
        let Some(&var) = self.random.choice(vars) else { return offset.into() };
        let (index, other) = (Index::from(var) + offset, vars[self.random.usize(..vars.len())]);
        match self.random.u32(..16) {
            0 => index * 2,
            1 => -index + 3,
            2 => index + other,
            3 => index.floor_div(2),
            4 => index.modulo(3),
            5..10 => index,
            _ => var.into(),
        }
    }

    fn access(&mut self, vars: &[Var], locals: &[BufferId]) -> Access {
        match self.random.choice(locals).filter(|_| self.random.u32(..3) == 0) {
            Some(&local) => Access::new(local, []),
            None => Access::new(BufferId(self.random.u32(..ARRAYS)), [self.index(vars), self.index(vars)]),
        }
    }

    fn statement(&mut self, target: Access, vars: &[Var], locals: &[BufferId]) -> Node {
        let mut terms: Vec<Term> = vars.iter().map(|&var| Term::Index(var.into())).collect();
        terms.push(Term::Index((self.statements as i64).into()));
        terms.extend((0..self.random.u32(..3)).map(|_| Term::Load(self.access(vars, locals), Location::Unknown)));
        self.statements += 1;
        let name = format!("S{}", self.statements).as_str().into();
        Statement { name, terms, action: Action::Store(target, TermId(0)), location: Location::Unknown }.into()
    }

    fn body(&mut self, vars: &[Var], locals: &[BufferId]) -> Vec<Node> {
        (0..[1, 1, 1, 2, 2, 3][self.random.usize(..6)]).map(|_| self.node(vars, locals)).collect()
    }

    fn node(&mut self, vars: &[Var], locals: &[BufferId]) -> Node {
        if self.statements < 5 && self.random.u32(..10) < [10, 8, 4, 0][vars.len()] {
            return self.nest(vars, locals);
        }
        if self.statements < 5 && self.random.u32(..8) == 0 {
            let conditions = vec![Condition { index: self.index(vars) - 1, is_equality: self.random.u32(..4) == 0 }];
            let bodies = [self.body(vars, locals), self.body(vars, locals)];
            return Node::Guard(Guard { conditions, bodies, location: Location::Unknown });
        }
        let target = match vars {
            [.., row, column] if self.random.bool() => {
                Access::new(BufferId(self.random.u32(..ARRAYS)), [(*row).into(), (*column).into()])
            }
            _ => self.access(vars, locals),
        };
        self.statement(target, vars, locals)
    }

    fn nest(&mut self, vars: &[Var], locals: &[BufferId]) -> Node {
        let lower = match self.random.u32(..8) {
            0..4 => self.random.i64(-2..=1).into(),
            4 => Index::greatest([self.index(vars), 0.into()]),
            _ => self.index(vars),
        };
        let upper = match self.random.u32(..8) {
            0..2 => self.random.i64(0..=8).into(),
            2 => lower.clone() + 4,
            3 => Index::least([self.index(vars) + 3, SYMBOL.into()]),
            4 => self.index(vars) + 2,
            _ => SYMBOL.into(),
        };
        let (name, var, step) =
            (["i", "j", "k"][vars.len()].into(), self.program.new_var(), self.random.i64(-2..=3).max(1));
        let (vars, mut own, mut body) = ([vars, &[var]].concat(), Vec::new(), Vec::new());
        if self.random.u32(..6) == 0 {
            own.push(self.buffer(0, Storage::Temporary));
            body.push(self.statement(Access::new(own[0], []), &vars, locals));
        }
        body.extend(self.body(&vars, &[locals, &own].concat()));
        Loop { name, var, lower, upper, step, mode: Mode::Serial, locals: own, body, location: Location::Unknown }
            .into()
    }
}

fn step(random: &mut Rng, program: &Program, fresh: Name) -> Option<Step> {
    let statements: Vec<_> = program.body.iter().flat_map(Node::statements).map(|each| each.name).collect();
    let mut choose = || {
        let statement = *random.choice(&statements)?;
        let path = program.find_statement(statement).unwrap();
        let names: Vec<Name> = program.loops_around(&path).iter().map(|(_, each)| each.name).collect();
        Some((LoopName { statement, name: *random.choice(&names)? }, names))
    };
    let ((at, mut names), (second, _)) = (choose()?, choose()?);
    let (factor, other) = (random.u32(1..=4), *random.choice(&names)?);
    Some(match random.u32(..20) {
        0..3 => Step::Split { at, factor, outer: fresh },
        3..9 => {
            random.shuffle(&mut names);
            names.truncate(random.usize(2..=5));
            Step::Reorder { statement: at.statement, order: names }
        }
        9 => Step::Fuse { outer: at, inner: other, fused: fresh },
        10..14 => Step::Merge { first: at, second, lag: factor / 2 },
        14 | 15 => Step::Distribute { at },
        16 => Step::Skew { at, by: other, factor: random.i64(-2..=2) },
        17 => Step::UnrollJam { at, factor },
        18 if random.bool() => Step::Unroll { at, factor },
        18 => Step::Vectorize { at, lanes: 4 },
        _ => Step::Parallelize { at },
    })
}

/// The program with no loop left to unroll.
fn written_out(mut program: Program, is_inner_first: bool) -> Program {
    loop {
        let mode = |(path, node): (_, &Node)| Some((path, node.as_loop()?.mode));
        let modes = program.walk().into_iter().filter_map(mode);
        let mut pending = modes.filter(|(_, mode)| matches!(mode, Mode::Unrolled(_) | Mode::Jammed(_)));
        match if is_inner_first { pending.next_back() } else { pending.next() } {
            Some((path, Mode::Unrolled(factor))) => unroll(&mut program, &path, factor).unwrap(),
            Some((path, Mode::Jammed(factor))) => unroll_and_jam(&mut program, &path, factor).unwrap(),
            _ => return program,
        }
    }
}

type Memory = BTreeMap<(BufferId, Vec<i64>), u64>;

fn run(program: &Program, symbol: i64) -> Memory {
    let (mut memory, mut values) = (Memory::new(), vec![None; program.variables.len()]);
    values[SYMBOL.0 as usize] = Some(symbol);
    run_nodes(&program.body, &mut values, &mut memory);
    memory.retain(|(buffer, _), _| buffer.0 < ARRAYS);
    memory
}

fn run_nodes(nodes: &[Node], values: &mut [Option<i64>], memory: &mut Memory) {
    for node in nodes {
        let value = |index: &Index| index.evaluate(&|var| values[var.0 as usize].expect("the index is in scope"));
        let place = |access: &Access| (access.buffer, access.indices().unwrap().into_iter().map(value).collect());
        match node {
            Node::Statement(statement) => {
                let read = |term: &Term| match term {
                    Term::Index(index) => value(index) as u64,
                    Term::Load(access, _) => memory.get(&place(access)).copied().unwrap_or(0),
                    _ => unreachable!("no other term is made"),
                };
                let read: Vec<u64> = statement.terms.iter().map(read).collect();
                memory.insert(place(statement.target().unwrap()), FxBuildHasher.hash_one(read));
            }
            Node::Guard(guard) => {
                let holds =
                    |each: &Condition| if each.is_equality { value(&each.index) == 0 } else { value(&each.index) >= 0 };
                run_nodes(&guard.bodies[usize::from(!guard.conditions.iter().all(holds))], values, memory);
            }
            Node::Loop(inner) => {
                let mut indices: Vec<i64> =
                    (value(&inner.lower)..value(&inner.upper)).step_by(inner.step as usize).collect();
                if inner.mode != Mode::Serial {
                    indices.reverse();
                }
                assert!(values[inner.var.0 as usize].is_none(), "no loop around has the same index");
                for index in indices {
                    values[inner.var.0 as usize] = Some(index);
                    memory.retain(|(buffer, _), _| !inner.locals.contains(buffer));
                    run_nodes(&inner.body, values, memory);
                }
                values[inner.var.0 as usize] = None;
            }
        }
    }
}

const SYMBOLS: [i64; 3] = [-2, 3, 7];

#[test]
fn swapping_triangles_keeps_the_meaning() {
    let (mut swapped, mut refused) = (0, 0);
    for seed in seeds(3000) {
        let before = Maker::program(seed);
        let is_inner = |path: &Path| {
            let outer = (path.0.len() > 1).then(|| before.node(&path.parent()).as_loop()).flatten();
            outer.is_some_and(|outer| is_triangle(outer, path.position()))
        };
        for (path, _) in before.walk().into_iter().filter(|(path, _)| is_inner(path)) {
            let (LoopName { statement, name }, mut after) = (before.name_of(&path).unwrap(), before.clone());
            if after
                .apply(&Step::Reorder { statement, order: vec![name, before.loop_at(&path.parent()).name] })
                .is_err()
            {
                refused += 1;
                continue;
            }
            swapped += 1;
            let results = |program| SYMBOLS.map(|symbol| run(program, symbol));
            assert!(results(&after) == results(&before), "seed {seed}:\n{before}\n{after}");
        }
    }
    assert!(swapped >= 50 && refused >= 50, "{swapped} were swapped and {refused} refused");
}

#[test]
fn steps_keep_the_meaning() {
    let mut kinds = Vec::new();
    for seed in seeds(300) {
        let (mut program, mut random, mut taken) = (Maker::program(seed), Rng::with_seed(!seed), Vec::new());
        let expected = SYMBOLS.map(|symbol| run(&program, symbol));
        for attempt in 0..24 {
            let Some(step) = step(&mut random, &program, format!("n{attempt}").as_str().into()) else { continue };
            let before = program.clone();
            if program.apply(&step).is_err() || program == before {
                assert_eq!(program, before, "seed {seed}: {step:?} was refused");
                continue;
            }
            kinds.push(std::mem::discriminant(&step));
            taken.push(step);
            let after = written_out(program.clone(), random.bool());
            assert!(
                SYMBOLS.map(|symbol| run(&after, symbol)) == expected,
                "seed {seed}: {taken:?}\n{before:?}\n{after:?}"
            );
            if taken.len() == 6 {
                break;
            }
        }
    }
    assert_eq!(kinds.iter().collect::<indexmap::IndexSet<_>>().len(), 10, "every kind of step was taken");
}
