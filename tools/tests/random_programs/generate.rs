//! Random functions of arithmetic in loops and branches, with much for an optimiser to find and to get wrong.
//!
//! Operands come from the last few values, so terms often cancel. Ops are repeated with other flags, and in other
//! branches. Nothing keeps them from overflowing or from dividing by zero, apart from the guards that a person would write.

use fastrand::Rng;

use crate::text::Text;

const OPERATORS: &[&str] = &[
    "addi", "addi", "addi", "subi", "subi", "muli", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui",
];
const PARTIAL: &[&str] = &["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "shli", "shrsi", "shrui"];
const PREDICATES: &[&str] = &["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];

/// Those that leave a float's value alone, wherever it is defined.
const PROMISES: &[&str] = &["", "", "", "fastmath<nnan>", "fastmath<ninf>", "fastmath<nnan,ninf>"];

/// How many values of each kind a function returns.
pub const RESULTS: usize = 4;

/// What is in scope.
#[derive(Clone)]
struct Scope {
    ints: Vec<String>,
    floats: Vec<String>,
}

struct Generator {
    rng: Rng,
    text: Text,
    /// The width of the integers.
    bits: u32,
    /// Whether `%cell` is a pointer, and not a memref.
    is_kernel: bool,
    scope: Scope,
    /// The integer ops so far, whose operands may have gone out of scope.
    history: Vec<(&'static str, [String; 2])>,
}

/// A function `@name` of three integers of `bits` bits and two `f32`.
pub fn function(name: &str, seed: u64, bits: u32) -> String {
    let mut this = Generator::new(seed, bits, false);
    this.text.line(format!("%cell = memref.alloca() : memref<i{bits}>\nmemref.store %a, %cell[] : memref<i{bits}>"));
    let (results, parameters) = (this.results().concat().join(", "), this.parameters());
    let types = [vec![this.ty(); RESULTS], vec!["f32".into(); RESULTS]].concat().join(", ");
    format!("func.func @{name}({parameters}) -> ({types}) {{\n{}return {results} : {types}\n}}\n", this.text)
}

/// Such a function as a kernel. It first takes a cell to work in, and a buffer for its results of each type.
pub fn kernel(seed: u64, bits: u32) -> String {
    let mut this = Generator::new(seed, bits, true);
    for (results, (buffer, ty)) in this.results().iter().zip([("%ints", this.ty()), ("%floats", "f32".into())]) {
        for (position, result) in results.iter().enumerate() {
            let offset = this.text.constant(position, "i32");
            let pointer = this.text.op(format!("tile.offset {buffer}, {offset} : !tile.ptr<{ty}>, i32"));
            this.text.line(format!("tile.store {result}, {pointer} : !tile.ptr<{ty}>"));
        }
    }
    let buffers = format!("%cell: !tile.ptr<i{bits}>, %ints: !tile.ptr<i{bits}>, %floats: !tile.ptr<f32>");
    format!("func.func @random({buffers}, {}) {{\n{}return\n}}\n", this.parameters(), this.text)
}

impl Generator {
    fn new(seed: u64, bits: u32, is_kernel: bool) -> Self {
        let scope =
            Scope { ints: ["%a", "%b", "%c"].map(String::from).into(), floats: ["%x", "%y"].map(String::from).into() };
        Self { rng: Rng::with_seed(seed), text: Text::default(), bits, is_kernel, scope, history: Vec::new() }
    }

    fn parameters(&self) -> String {
        format!("%a: {0}, %b: {0}, %c: {0}, %x: f32, %y: f32", self.ty())
    }

    /// Writes the statements, and gives some of the last integers and floats. A kernel is compiled, so it is short.
    fn results(&mut self) -> [Vec<String>; 2] {
        self.statements(if self.is_kernel { 2 } else { 3 });
        let last = |values: &[String]| values.iter().rev().cycle().step_by(2).take(RESULTS).cloned().collect();
        [last(&self.scope.ints), last(&self.scope.floats)]
    }

    fn ty(&self) -> String {
        format!("i{}", self.bits)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn recent(rng: &mut Rng, values: &[String]) -> String {
        let reach = if rng.u8(..4) == 0 { values.len() } else { values.len().min(4) };
        values[values.len() - 1 - rng.usize(..reach)].clone()
    }

    fn constant(&mut self, value: i64) -> String {
        let unused = 64 - self.bits;
        self.text.constant(value << unused >> unused, &self.ty())
    }

    fn int(&mut self) -> String {
        if self.rng.u8(..4) > 0 {
            return Self::recent(&mut self.rng, &self.scope.ints);
        }
        let lowest = -1 << (self.bits - 1);
        let value = self.pick(&[0, 1, 1, -1, -1, 2, 2, 3, 4, 7, -2, lowest, !lowest]);
        self.constant(value)
    }

    fn float(&mut self) -> String {
        if self.rng.u8(..3) > 0 {
            return Self::recent(&mut self.rng, &self.scope.floats);
        }
        let value = self.pick(&["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "3.0", "0x7F800000"]);
        self.text.constant(value, "f32")
    }

    fn binary(&mut self, operator: &'static str, [lhs, rhs]: [&str; 2]) -> String {
        let flags = match operator {
            "addi" | "subi" | "muli" | "shli" => {
                self.pick(&["", "", "", "", "overflow<nsw>", "overflow<nsw>", "overflow<nuw>"])
            }
            "divsi" | "divui" | "shrsi" | "shrui" => self.pick(&["", "", "", "", "", "exact"]),
            _ => "",
        };
        self.history.push((operator, [lhs.into(), rhs.into()]));
        self.text.op(format!("arith.{operator} {lhs}, {rhs} {flags} : {}", self.ty()))
    }

    fn compare(&mut self, predicate: &str, [lhs, rhs]: [&str; 2]) -> String {
        self.text.op(format!("arith.cmpi {predicate}, {lhs}, {rhs} : {}", self.ty()))
    }

    fn condition(&mut self) -> String {
        let (predicate, lhs, rhs) = (self.pick(PREDICATES), self.int(), self.int());
        let holds = self.compare(predicate, [&lhs, &rhs]);
        if self.rng.u8(..4) > 0 {
            return holds;
        }
        let (operator, other) = (self.pick(&["andi", "ori", "xori"]), self.condition());
        self.text.op(format!("arith.{operator} {holds}, {other} : i1"))
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(2..5 + 3 * depth) {
            if self.rng.u8(..5) == 0 {
                let value = self.float_op();
                self.scope.floats.push(value);
            } else {
                let value = self.int_op(depth);
                self.scope.ints.push(value);
            }
        }
    }

    fn float_op(&mut self) -> String {
        let (x, y, flags) = (self.float(), self.float(), self.pick(PROMISES));
        let op = match self.rng.u8(..8) {
            0 => format!("{} {x} {flags} : f32", self.pick(&["arith.negf", "math.absf"])),
            1 => format!("arith.select {}, {x}, {y} : f32", self.condition()),
            _ => {
                let operator = self.pick(&["addf", "subf", "subf", "mulf", "divf", "maximumf", "minimumf"]);
                format!("arith.{operator} {x}, {y} {flags} : f32")
            }
        };
        self.text.op(op)
    }

    fn int_op(&mut self, depth: u32) -> String {
        let (x, y, ty) = (self.int(), self.int(), self.ty());
        match self.rng.u8(..24) {
            0..2 => {
                let (operator, by) = (self.pick(PARTIAL), self.pick(&[1, 2, 2, 3]));
                let by = self.constant(by);
                self.binary(operator, [&x, &by])
            }
            2..4 => self.tiled(&x, &y),
            4..6 => self.twin().unwrap_or(x),
            6..8 => {
                let condition = self.condition();
                self.text.op(format!("arith.select {condition}, {x}, {y} : {ty}"))
            }
            8 => self.through_another_width(&x, &y),
            9 => {
                let (dialect, cell) = match self.is_kernel {
                    true => ("tile", format!("%cell : !tile.ptr<{ty}>")),
                    false => ("memref", format!("%cell[] : memref<{ty}>")),
                };
                let old = self.text.op(format!("{dialect}.load {cell}"));
                self.text.line(format!("{dialect}.store {x}, {cell}"));
                old
            }
            10 => self.guarded(&x, &y),
            11 | 12 if depth > 0 => self.branch(depth - 1),
            13 | 14 if depth > 0 => self.repeat(&x, depth - 1),
            _ => {
                let operator = self.pick(OPERATORS);
                self.binary(operator, [&x, &y])
            }
        }
    }

    /// An earlier op again, perhaps with other flags or the other way round.
    fn twin(&mut self) -> Option<String> {
        let visible =
            self.history.iter().filter(|(_, operands)| operands.iter().all(|value| self.scope.ints.contains(value)));
        let (operator, [lhs, rhs]) = self.rng.choice(visible.cloned().collect::<Vec<_>>())?;
        let is_swapped = OPERATORS.contains(&operator) && self.rng.bool();
        Some(self.binary(operator, if is_swapped { [&rhs, &lhs] } else { [&lhs, &rhs] }))
    }

    /// `(block * size + place) / size` and its kin, where the parts may or may not be in range.
    fn tiled(&mut self, block: &str, place: &str) -> String {
        let size = self.pick(&[2, 2, 3, 4]);
        let [block, place] = [block, place].map(|part| {
            let (operator, bound) =
                (self.pick(&["remui", "remui", "andi", "remsi", "ori"]), self.pick(&[size, size, size - 1, size + 1]));
            let bound = self.constant(bound);
            self.binary(operator, [part, &bound])
        });
        let size = self.constant(size);
        let start = self.binary("muli", [&block, &size]);
        let (index, operator) = (self.binary("addi", [&start, &place]), self.pick(&PARTIAL[..6]));
        self.scope.ints.extend([block, place, size.clone(), index.clone()]);
        self.binary(operator, [&index, &size])
    }

    fn through_another_width(&mut self, x: &str, y: &str) -> String {
        let ([first, second], operator) = ([(); 2].map(|()| self.pick(&["extsi", "extui"])), self.pick(OPERATORS));
        let (ty, is_wider) = (self.ty(), self.rng.bool());
        let (other, there, back) =
            if is_wider { (self.bits * 2, [first, second], "trunci") } else { (self.bits / 2, ["trunci"; 2], first) };
        let [x, y] = [(there[0], x), (there[1], y)]
            .map(|(cast, value)| self.text.op(format!("arith.{cast} {value} : {ty} to i{other}")));
        let result = self.text.op(format!("arith.{operator} {x}, {y} : i{other}"));
        self.text.op(format!("arith.{back} {result} : i{other} to {ty}"))
    }

    /// A division or a shift that runs only if its right operand is positive.
    fn guarded(&mut self, x: &str, y: &str) -> String {
        let (zero, operator, ty) = (self.constant(0), self.pick(PARTIAL), self.ty());
        let is_safe = self.compare("sgt", [y, &zero]);
        let result = self.text.op(format!("scf.if {is_safe} -> {ty} {{"));
        let quotient = self.binary(operator, [x, y]);
        self.text.line(format!("scf.yield {quotient} : {ty}\n}} else {{\nscf.yield {x} : {ty}\n}}"));
        result
    }

    /// A region's statements, its yield and its closing brace.
    fn body(&mut self, depth: u32, arguments: &[String]) {
        let outer = self.scope.clone();
        self.scope.ints.extend_from_slice(arguments);
        self.statements(depth);
        let result = Self::recent(&mut self.rng, &self.scope.ints);
        self.text.line(format!("scf.yield {result} : {}\n}}", self.ty()));
        self.scope = outer;
    }

    /// Half the time both arms start alike.
    fn branch(&mut self, depth: u32) -> String {
        let (condition, same) = (self.condition(), self.rng.bool().then(|| self.rng.clone()));
        let result = self.text.op(format!("scf.if {condition} -> {} {{", self.ty()));
        self.body(depth, &[]);
        self.text.line("else {".into());
        self.rng = same.unwrap_or_else(|| self.rng.fork());
        self.body(depth, &[]);
        result
    }

    /// A loop of a few iterations, or of none.
    fn repeat(&mut self, first: &str, depth: u32) -> String {
        let ([lower, mask, step], ty) =
            ([&[0, 0, 1, -2][..], &[3, 6], &[1, 1, 2]].map(|choices| self.pick(choices)), self.ty());
        let ([lower, mask, step], end) = ([lower, mask, step].map(|bound| self.constant(bound)), self.int());
        let (upper, [counter, carried]) = (self.binary("andi", [&end, &mask]), [(); 2].map(|()| self.text.name()));
        let header = format!("scf.for {counter} = {lower} to {upper} step {step} iter_args({carried} = {first})");
        let result = self.text.op(format!("{header} -> {ty} : {ty} {{"));
        self.body(depth, &[carried, upper, counter]);
        result
    }
}
