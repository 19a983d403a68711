//! Seeded functions of every construct that lifting treats specially, through every way of writing them back.

use std::fmt::Write;

use crate::testing::{check, check_pass, seeds};

/// Every memref has this many elements, and every subscript is taken modulo it unless it is known to fit.
const SIZE: i64 = 12;
const PLAIN: &str = "memref<12xi32>";

/// The values that are in scope.
#[derive(Clone)]
struct Visible {
    numbers: Vec<String>,
    /// Those that affine maps may use.
    dims: Vec<String>,
    /// Each with its type and its size.
    memrefs: Vec<(String, String, i64)>,
    depth: usize,
}

struct Generator {
    random: fastrand::Rng,
    text: String,
    values: usize,
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        // Recent values are likelier, so that chains form.
        let (a, b) = (self.random.usize(..choices.len()), self.random.usize(..choices.len()));
        choices[a.max(b)].clone()
    }

    fn fresh(&mut self) -> String {
        self.values += 1;
        format!("%v{}", self.values)
    }

    fn line(&mut self, text: impl std::fmt::Display) {
        _ = writeln!(self.text, "{text}");
    }

    fn define(&mut self, op: impl std::fmt::Display) -> String {
        let name = self.fresh();
        self.line(format!("{name} = {op}"));
        name
    }

    fn expression(&mut self) -> String {
        let constant = self.random.i64(-2..5);
        match self.random.u8(..7) {
            0 | 1 => constant.to_string(),
            2 => format!("d0 + {constant}"),
            3 => format!("d0 - d1 + {constant}"),
            4 => format!("(d0 + {constant}) {} 3", self.pick(&["floordiv", "ceildiv", "mod"])),
            5 => format!("d1 * 2 + {constant}"),
            _ => "d0".into(),
        }
    }

    fn applied(&mut self, visible: &Visible, results: &str) -> String {
        format!("affine_map<(d0, d1) -> ({results})>({}, {})", self.pick(&visible.dims), self.pick(&visible.dims))
    }

    /// The dialect of an access, and what follows its name.
    fn element(&mut self, visible: &Visible) -> (&'static str, String) {
        let ((memref, ty, size), expression) = (self.pick(&visible.memrefs), self.expression());
        let (dialect, subscript) = match self.random.u8(..10) {
            0 => {
                let number = self.pick(&visible.numbers);
                let masked = self.define(format!("arith.andi {number}, %three : i32"));
                ("memref", self.define(format!("arith.index_cast {masked} : i32 to index")))
            }
            1 => {
                let low = self.applied(visible, &format!("{expression}, 0"));
                let low = self.define(format!("affine.max {low}"));
                ("memref", self.define(format!("affine.min affine_map<(d0) -> (d0, {})>({low})", size - 1)))
            }
            2..5 => ("affine", self.random.u8(..3).to_string()),
            _ => {
                let map = self.applied(visible, &format!("({expression}) mod {size}"));
                ("affine", self.define(format!("affine.apply {map}")))
            }
        };
        (dialect, format!("{memref}[{subscript}] : {ty}"))
    }

    fn block(&mut self, visible: &mut Visible) {
        for _ in 0..self.random.usize(1..9 - visible.depth) {
            match self.random.u8(..if visible.depth < 3 { 22 } else { 15 }) {
                0..12 => self.simple(visible),
                12..15 => self.special(visible),
                15..19 => self.repeat(visible),
                _ => self.branch(visible),
            }
        }
    }

    fn simple(&mut self, visible: &mut Visible) {
        let (lhs, rhs) = (self.pick(&visible.numbers), self.pick(&visible.numbers));
        let op = match self.random.u8(..7) {
            0..3 => {
                let (dialect, element) = self.element(visible);
                format!("{dialect}.load {element}")
            }
            3 | 4 => {
                let (dialect, element) = self.element(visible);
                return self.line(format!("{dialect}.store {lhs}, {element}"));
            }
            _ => format!("arith.{} {lhs}, {rhs} : i32", self.pick(&["muli", "subi", "xori", "addi"])),
        };
        visible.numbers.push(self.define(op));
    }

    fn special(&mut self, visible: &mut Visible) {
        let (number, dim) = (self.pick(&visible.numbers), self.pick(&visible.dims));
        let (memref, ty, size) = self.pick(&visible.memrefs);
        match self.random.u8(..8) {
            0 => self.line(format!("vector.print {number} : i32")),
            1 => visible.numbers.push(self.define(format!("arith.index_cast {dim} : index to i32"))),
            2 => {
                let (predicate, other) =
                    (self.pick(&["eq", "ne", "slt", "sle", "sgt", "sge"]), self.pick(&visible.dims));
                let holds = self.define(format!("arith.cmpi {predicate}, {dim}, {other} : index"));
                visible.numbers.push(self.define(format!("arith.select {holds}, {number}, %three : i32")));
            }
            3 => {
                let (kind, counter) = (self.pick(&["alloc", "alloca"]), self.fresh());
                let local = self.define(format!("memref.{kind}() : {PLAIN}"));
                self.line(format!("affine.for {counter} = 0 to {SIZE} {{"));
                self.line(format!("affine.store {number}, {local}[{counter}] : {PLAIN} }}"));
                visible.memrefs.push((local, PLAIN.into(), SIZE));
            }
            4 if ty == PLAIN => {
                let offset = self.define(format!("affine.apply affine_map<(d0) -> (d0 mod 3)>({dim})"));
                let view = "memref<4xi32, strided<[2], offset: ?>>";
                let window = self.define(format!("memref.subview {memref}[{offset}] [4] [2] : {ty} to {view}"));
                visible.memrefs.push((window, view.into(), 4));
            }
            5 if ty == PLAIN => {
                let (view, step) = ("memref<4xi32, strided<[?], offset: 1>>", self.pick(&["0", "1"]));
                let step = self.define(format!("arith.constant {step} : index"));
                let layout = format!("offset: [1], sizes: [4], strides: [{step}]");
                let window = self.define(format!("memref.reinterpret_cast {memref} to {layout} : {ty} to {view}"));
                visible.memrefs.push((window, view.into(), 4));
            }
            6 if visible.depth == 0 => {
                let masked = self.define(format!("arith.andi {number}, %three : i32"));
                visible.dims.push(self.define(format!("arith.index_cast {masked} : i32 to index")));
            }
            _ => {
                let at = self.define(format!("arith.constant {} : index", size - 2));
                visible
                    .numbers
                    .push(self.define(format!("memref.atomic_rmw addi {number}, {memref}[{at}] : (i32, {ty}) -> i32")));
            }
        }
    }

    /// Names for the results of an op, and what comes before it.
    fn results(&mut self) -> (Vec<String>, String, String) {
        let names: Vec<String> = (0..self.random.usize(..4).saturating_sub(1)).map(|_| self.fresh()).collect();
        let (head, types) = (format!("{} = ", names.join(", ")), format!("({})", vec!["i32"; names.len()].join(", ")));
        if names.is_empty() { Default::default() } else { (names, head, format!("-> {types}")) }
    }

    fn region(&mut self, mut visible: Visible, dialect: &str, results: usize) {
        visible.depth += 1;
        self.block(&mut visible);
        let yielded: Vec<String> = (0..results).map(|_| self.pick(&visible.numbers)).collect();
        if results > 0 {
            self.line(format!("{dialect}.yield {} : {}", yielded.join(", "), vec!["i32"; results].join(", ")));
        }
    }

    fn repeat(&mut self, visible: &mut Visible) {
        let (mut inside, counter, (results, head, types)) = (visible.clone(), self.fresh(), self.results());
        let lower = format!("{}, -1", self.expression());
        let upper = format!("{} + 3, {}", self.expression(), self.pick(&["d0 + 4", "7", "5"]));
        let (lower, upper, step) =
            (self.applied(visible, &lower), self.applied(visible, &upper), self.pick(&[2, 1, 1]));
        let mut carried = Vec::new();
        for _ in &results {
            inside.numbers.push(self.fresh());
            carried.push(format!("{} = {}", inside.numbers[inside.numbers.len() - 1], self.pick(&visible.numbers)));
        }
        let carried =
            if results.is_empty() { String::new() } else { format!("iter_args({}) {types}", carried.join(", ")) };
        self.line(format!("{head}affine.for {counter} = max {lower} to min {upper} step {step} {carried} {{"));
        inside.dims.push(counter);
        self.region(inside, "affine", results.len());
        match self.random.u8(..8) {
            factor @ 2..5 => self.line(format!("}} {{schedule.mode = \"unrolled\", schedule.factor = {factor}}}")),
            _ => self.line("}"),
        }
        visible.numbers.extend(results);
    }

    fn branch(&mut self, visible: &mut Visible) {
        let (results, head, types) = self.results();
        let dialect = self.pick(&["scf", "affine"]);
        let condition = if dialect == "scf" {
            let number = self.pick(&visible.numbers);
            self.define(format!("arith.cmpi sgt, {number}, %three : i32"))
        } else {
            let constraint = format!("{} {} 0", self.expression(), self.pick(&["==", ">=", ">="]));
            format!("affine_set<(d0, d1) : ({constraint})>({}, {})", self.pick(&visible.dims), self.pick(&visible.dims))
        };
        self.line(format!("{head}{dialect}.if {condition} {types} {{"));
        self.region(visible.clone(), dialect, results.len());
        if !results.is_empty() || self.random.bool() {
            self.line("} else {");
            self.region(visible.clone(), dialect, results.len());
        }
        self.line("}");
        visible.numbers.extend(results);
    }
}

fn function(seed: u64) -> String {
    let mut generator = Generator { random: fastrand::Rng::with_seed(seed), text: String::new(), values: 0 };
    generator.line(format!("func.func @f(%a: {PLAIN}, %b: {PLAIN}, %n: index, %x: i32) -> i32 {{"));
    generator.line("%three = arith.constant 3 : i32");
    let memrefs = ["%a", "%b"].map(|name| (name.to_owned(), PLAIN.to_owned(), SIZE)).into();
    let mut visible =
        Visible { numbers: vec!["%three".into(), "%x".into()], dims: vec!["%n".into()], memrefs, depth: 0 };
    (0..2).for_each(|_| generator.block(&mut visible));
    let result = generator.pick(&visible.numbers);
    generator.line(format!("return {result} : i32 }}"));
    generator.text
}

#[test]
fn writing_back_keeps_the_meaning() {
    seeds(40).for_each(|seed| _ = check(&function(seed), |_| {}));
}

#[test]
fn the_cleanup_passes_keep_the_meaning() {
    let pipelines = [
        "affine-scalrep",
        "affine-loop-invariant-code-motion,affine-simplify-structures",
        "expand-schedule",
        "affine-simplify-structures,affine-scalrep{loop-carried=true},affine-loop-invariant-code-motion",
    ];
    for seed in seeds(40) {
        pipelines.iter().for_each(|pipeline| _ = check_pass(&function(seed), pipeline));
    }
}
