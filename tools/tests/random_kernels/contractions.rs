//! Random loop nests that are marked as contractions.
//!
//! Each buffer is just as large as the nest needs, so a block that reads past the nest's own elements is caught. The
//! numbers are small and whole, which makes every order of summing exact, and some are infinite.

use fastrand::Rng;
use tegula::runtime::{Argument, Buffer, DType};

use super::simulate::number;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Batch,
    Row,
    Column,
    Depth,
}

struct Loop {
    role: Role,
    lower: i64,
    upper: i64,
    step: i64,
    /// Whether its bounds are parameters.
    is_dynamic: bool,
    /// An outer loop and a distance from it, as a further lower bound and as a further upper one.
    ties: [Option<(usize, i64)>; 2],
}

/// A sum of multiples of the loops' indices, perhaps wrapped round.
#[derive(Clone)]
struct Subscript {
    terms: Vec<(usize, i64)>,
    modulus: Option<i64>,
}

impl Subscript {
    fn at(&self, point: &[i64]) -> i64 {
        let sum = self.terms.iter().map(|&(depth, times)| point[depth] * times).sum();
        self.modulus.map_or(sum, |modulus| i64::rem_euclid(sum, modulus))
    }

    fn spell(&self, offset: i64) -> String {
        let terms: Vec<String> = self.terms.iter().map(|(depth, times)| format!("%i{depth} * {times}")).collect();
        let wrapped = self.modulus.map_or(String::new(), |modulus| format!(" mod {modulus}"));
        format!("({}){wrapped} + {offset}", terms.join(" + "))
    }
}

struct Generator {
    rng: Rng,
    loops: Vec<Loop>,
    /// Every iteration.
    points: Vec<Vec<i64>>,
    dtype: DType,
    parameters: Vec<String>,
    arguments: Vec<Argument>,
    body: Vec<String>,
}

/// A function, and arguments for it. A `large` one has several blocks at the sizes that the targets choose.
pub fn nest(seed: u64, is_large: bool) -> (String, Vec<Argument>) {
    let mut rng = Rng::with_seed(seed);
    let loops = loops(&mut rng, is_large);
    let dtype = [DType::F32, DType::F64, DType::I32][rng.usize(..3)];
    let (points, (parameters, arguments, body)) = (points(&loops), Default::default());
    let mut generator = Generator { rng, loops, points, dtype, parameters, arguments, body };
    generator.statement();
    (generator.function(), generator.arguments)
}

fn loops(rng: &mut Rng, is_large: bool) -> Vec<Loop> {
    let mut roles = vec![Role::Row, Role::Column, Role::Depth];
    for _ in 0..rng.usize(..if is_large { 2 } else { 4 }) {
        roles.push([Role::Batch, Role::Row, Role::Column, Role::Depth][rng.usize(..4)]);
    }
    let long = rng.usize(..3);
    let longest = |position| {
        if !is_large {
            7
        } else if position == long {
            150
        } else if position < 3 {
            40
        } else {
            4
        }
    };
    let mut roles: Vec<(Role, i64)> = roles.into_iter().enumerate().map(|(at, role)| (role, longest(at))).collect();
    rng.shuffle(&mut roles);
    let mut loops: Vec<Loop> = Vec::new();
    for (role, longest) in roles {
        let (lower, step) = (rng.i64(-3..3), if rng.u8(..8) == 0 { 2 } else { 1 });
        let upper = lower + if rng.u8(..30) == 0 { rng.i64(-2..1) } else { rng.i64(longest / 4..longest) * step };
        let ties = [(); 2].map(|()| {
            let outer = rng.usize(..loops.len().max(1));
            let may_tie = step == 1 && loops.get(outer).is_some_and(|outer| outer.step == 1);
            (may_tie && rng.u8(..6) == 0).then(|| (outer, rng.i64(-2..4)))
        });
        loops.push(Loop { role, lower, upper, step, is_dynamic: rng.u8(..5) == 0, ties });
    }
    loops
}

fn points(loops: &[Loop]) -> Vec<Vec<i64>> {
    loops.iter().fold(vec![Vec::new()], |points, inner| {
        let extend = |point: Vec<i64>| {
            let [above, below] = inner.ties.map(|tie| tie.map(|(outer, distance)| point[outer] + distance));
            let range = inner.lower.max(above.unwrap_or(i64::MIN))..inner.upper.min(below.unwrap_or(i64::MAX));
            range.step_by(inner.step as usize).map(move |index| [&point[..], &[index]].concat())
        };
        points.into_iter().flat_map(extend).collect()
    })
}

impl Generator {
    fn element(&self) -> &'static str {
        match self.dtype {
            DType::F32 => "f32",
            DType::F64 => "f64",
            _ => "i32",
        }
    }

    fn emit(&mut self, op: String) -> String {
        self.body.push(format!("%{} = {op}", self.body.len()));
        format!("%{}", self.body.len() - 1)
    }

    fn binary(&mut self, name: &str, lhs: &str, rhs: &str) -> String {
        let (suffix, flags) = if self.dtype.is_float() { ('f', "fastmath<reassoc,contract>") } else { ('i', "") };
        self.emit(format!("arith.{name}{suffix} {lhs}, {rhs} {flags} : {}", self.element()))
    }

    /// Adds a buffer that is indexed by the loops with any role but `without`, and gives the access.
    fn access(&mut self, without: Role) -> String {
        let is_operand = without != Role::Depth;
        let mut depths: Vec<usize> = (0..self.loops.len()).filter(|&at| self.loops[at].role != without).collect();
        self.rng.shuffle(&mut depths);
        let mut subscripts: Vec<Subscript> = Vec::new();
        for depth in depths {
            let term = (depth, [1, 1, 1, 1, -1, 2][self.rng.usize(..6)]);
            match subscripts.last_mut().filter(|_| is_operand && self.rng.u8(..5) == 0) {
                Some(window) => window.terms.push(term),
                None => {
                    let modulus = (is_operand && self.rng.u8(..10) == 0).then_some(3);
                    subscripts.push(Subscript { terms: vec![term], modulus });
                }
            }
        }
        let (mut shape, mut spelt, mut sizes) = (Vec::new(), Vec::new(), String::new());
        for subscript in &subscripts {
            let values = || self.points.iter().map(|point| subscript.at(point));
            let (least, greatest) = (values().min().unwrap_or(0), values().max().unwrap_or(-1));
            shape.push((greatest - least + 1) as usize);
            spelt.push(subscript.spell(-least));
            sizes += &if self.rng.u8(..4) == 0 { "?x".into() } else { format!("{}x", greatest - least + 1) };
        }
        let (name, ty) = (format!("%m{}", self.arguments.len()), format!("memref<{sizes}{}>", self.element()));
        let contents = self.contents(shape.iter().product());
        self.parameters.push(format!("{name}: {ty}"));
        self.arguments.push(Argument::Buffer(Buffer::from_bytes(self.dtype, &shape, &contents).unwrap()));
        format!("{name}[{}] : {ty}", spelt.join(", "))
    }

    fn contents(&mut self, count: usize) -> Vec<u8> {
        let infinite = (self.rng.u8(..4) == 0).then(|| self.rng.usize(..count.max(1)));
        let element = |position| {
            let whole = self.rng.i32(-3..4);
            let real = if Some(position) == infinite { f64::INFINITY } else { whole.into() };
            match self.dtype {
                DType::F32 => (real as f32).to_le_bytes().to_vec(),
                DType::F64 => real.to_le_bytes().to_vec(),
                _ => whole.to_le_bytes().to_vec(),
            }
        };
        (0..count).flat_map(element).collect()
    }

    /// A load, or an expression of one that is not zero where the load is.
    fn factor(&mut self, without: Role) -> String {
        let (access, element) = (self.access(without), self.element());
        let load = self.emit(format!("affine.load {access}"));
        match self.rng.u8(..8) {
            0 => self.binary("mul", "%two", &load),
            1 => self.binary("add", &load, "%two"),
            2 => {
                let depth = self.loops.iter().position(|each| each.role == Role::Depth).unwrap();
                let mut index = self.emit(format!("arith.index_cast %i{depth} : index to i32"));
                if self.dtype.is_float() {
                    index = self.emit(format!("arith.sitofp {index} : i32 to {element}"));
                }
                self.binary("sub", &load, &index)
            }
            _ => load,
        }
    }

    fn statement(&mut self) {
        let target = self.access(Role::Depth);
        let mut sum = self.emit(format!("affine.load {target}"));
        for _ in 0..if self.rng.u8(..4) == 0 { 2 } else { 1 } {
            let [left, right] = [Role::Column, Role::Row].map(|without| self.factor(without));
            let (product, name) =
                (self.binary("mul", &left, &right), if self.rng.u8(..4) == 0 { "sub" } else { "add" });
            sum = self.binary(name, &sum, &product);
        }
        self.body.push(format!("affine.store {sum}, {target}"));
    }

    fn function(&mut self) -> String {
        let two = if self.dtype.is_float() { "2.0" } else { "2" };
        let (mut prelude, mut headers) =
            (vec![format!("%two = arith.constant {two} : {}", self.element())], Vec::new());
        for (depth, each) in self.loops.iter().enumerate() {
            let mut bound = |side: usize, value: i64| {
                let (mut symbols, mut choices) = (String::new(), value.to_string());
                if each.is_dynamic {
                    self.parameters.push(format!("%p{depth}_{side}: i32"));
                    self.arguments.push(number(DType::I32, (value + 8) as usize));
                    prelude.push(format!("%s{depth}_{side} = arith.index_cast %p{depth}_{side} : i32 to index"));
                    (symbols, choices) = (format!("%s{depth}_{side}"), "s - 8".into());
                }
                let (dims, tie) = each.ties[side].map_or_else(Default::default, |(outer, distance)| {
                    (format!("%i{outer}"), format!(", d + {distance}"))
                });
                let (d, s) = (if dims.is_empty() { "" } else { "d" }, if symbols.is_empty() { "" } else { "s" });
                format!("affine_map<({d})[{s}] -> ({choices}{tie})>({dims})[{symbols}]")
            };
            let (lower, upper) = (bound(0, each.lower), bound(1, each.upper));
            headers.push(format!("affine.for %i{depth} = max {lower} to min {upper} step {} {{", each.step));
        }
        let ends = "}".repeat(self.loops.len()) + " {schedule.mode = \"contraction\"}\nreturn\n}\n";
        let signature = format!("func.func @nest({}) {{", self.parameters.join(", "));
        [vec![signature], prelude, headers, self.body.clone(), vec![ends]].concat().join("\n")
    }
}
