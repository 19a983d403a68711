//! Random graphs mean the same before and after lowering, and wrong ones fail a check and touch no stray memory.

use std::fmt::Write;

use fastrand::Rng;
use tegula_ir::interp::{Datum, Machine, MemRef, Scalar};
use tegula_ir::{Ir, Registry, Result, Type};

const TENSOR: &str = "tensor<?x?xi32>";
const FIELD: &str = "!graph.field<i32, 2>";
const MEMREF: &str = "memref<?x?xi32>";

/// The sizes of a tensor, as names of values. A field has none.
type Shape = Option<[&'static str; 2]>;

/// Writes a function of four memrefs of one shape, `%h` by `%w`, of which it loads and stores any.
struct Generator {
    random: Rng,
    text: String,
    values: usize,
    stages: Vec<(String, Shape)>,
    /// Whether reads may have no boundary, and so be wrong.
    is_careless: bool,
}

impl Generator {
    fn op(&mut self, op: &str) -> String {
        self.values += 1;
        writeln!(self.text, "%v{} = {op}", self.values).unwrap();
        format!("%v{}", self.values)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.random.choice(choices).unwrap().clone()
    }

    /// A tensor, of this shape if one is given.
    fn tensor(&mut self, wanted: Shape) -> Option<(String, [&'static str; 2])> {
        let tensors = self.stages.iter().filter_map(|(name, shape)| Some((name.clone(), (*shape)?)));
        let fitting: Vec<_> = tensors.filter(|(_, shape)| wanted.is_none_or(|wanted| wanted == *shape)).collect();
        self.random.choice(&fitting[fitting.len().saturating_sub(3)..]).cloned()
    }

    fn subscript(&mut self, indices: &[String]) -> String {
        let (index, other, offset) = (self.pick(indices), self.pick(indices), self.random.i64(-2..3));
        match self.random.u8(..12) {
            0 => format!("{index} * 2 + {offset}"),
            1 => format!("({index} + {offset}) floordiv 2"),
            2 => format!("({index} + {offset}) mod 3"),
            3 => format!("{index} - {other}"),
            4 => format!("%h - 1 - {index}"),
            5 => {
                let found = self.read(indices, false);
                let found = self.op(&format!("arith.index_cast {found} : i32 to index"));
                let capped = self.op(&format!("arith.minsi {found}, %c3 : index"));
                self.op(&format!("arith.maxsi {capped}, %c0 : index"))
            }
            6..9 => format!("{index} + {offset}"),
            _ => index,
        }
    }

    fn read(&mut self, indices: &[String], may_shift: bool) -> String {
        let latest = self.stages[self.stages.len().saturating_sub(3)..].to_vec();
        let (source, shape) = self.pick(&latest);
        let [y, x] = [0, 1].map(|axis| if may_shift { self.subscript(indices) } else { indices[axis].clone() });
        let boundary = match shape {
            Some(_) if !self.is_careless || self.random.bool() => {
                self.pick(&["clamp", "wrap", "mirror", "constant %seven"])
            }
            _ => "",
        };
        self.op(&format!("graph.read {source}[{y}, {x}] {boundary} : {}", shape.map_or(FIELD, |_| TENSOR)))
    }

    fn reduction(&mut self, indices: &[String]) -> String {
        let found = self.read(indices, false);
        let found = self.op(&format!("arith.index_cast {found} : i32 to index"));
        let ragged = self.op(&format!("arith.minsi {found}, %c3 : index"));
        let (size, is_custom) = (self.pick(&["3", "0", "%w", &indices[0], &ragged]).to_owned(), self.random.bool());
        let (index, kind) = (format!("%r{}", self.values), self.pick(&["addi", "maxs", "xori"]));
        let head =
            if is_custom { format!("({index} < {size}) init(%seven)") } else { format!("{kind} ({index} < {size})") };
        let total = self.op(&format!("graph.reduce {head} : i32 {{"));
        let element = self.read(&[indices, &[index]].concat(), true);
        writeln!(self.text, "graph.yield {element} : i32 }}").unwrap();
        if is_custom {
            self.text += "combine (%left, %right) { %both = arith.addi %left, %right : i32 graph.yield %both : i32 }\n";
        }
        total
    }

    fn define(&mut self) {
        let shape = self.pick(&[None, None, Some(["%h", "%w"]), Some(["%h", "%w"]), Some(["%w", "%h"])]);
        let axes = shape.map_or("%y, %x".to_owned(), |[rows, columns]| format!("%y < {rows}, %x < {columns}"));
        let name = self.op(&format!("graph.define ({axes}) : {} {{", shape.map_or(FIELD, |_| TENSOR)));
        let indices = ["%y", "%x"].map(str::to_owned);
        let mut element = if self.random.u8(..3) == 0 { self.reduction(&indices) } else { self.read(&indices, true) };
        if self.random.bool() {
            let other = self.read(&indices, true);
            element = self.op(&format!("arith.subi {element}, {other} : i32"));
        }
        writeln!(self.text, "graph.yield {element} : i32 }}").unwrap();
        self.stages.push((name, shape));
    }

    fn named(&mut self) -> Option<()> {
        let (x, shape @ [rows, columns]) = self.tensor(None)?;
        let (op, shape) = match self.random.u8(..5) {
            0 => (format!("graph.transpose {x} [1, 0] : {TENSOR} to {TENSOR}"), [columns, rows]),
            1 => (format!("graph.reshape {x} ({columns}, {rows}) : {TENSOR} to {TENSOR}"), [columns, rows]),
            2 => {
                let (y, _) = self.tensor(Some([columns, "%w"]))?;
                (format!("graph.matmul {x}, {y} : {TENSOR}, {TENSOR} to {TENSOR}"), [rows, "%w"])
            }
            3 => {
                let sums = self.op(&format!("graph.sum {x} along [1] : {TENSOR} to tensor<?xi32>"));
                (format!("graph.broadcast {sums} along [1] (%w) : tensor<?xi32> to {TENSOR}"), [rows, "%w"])
            }
            _ => (
                format!("arith.addi {x}, {} : {TENSOR}", self.tensor(Some(shape).filter(|_| !self.is_careless))?.0),
                shape,
            ),
        };
        let name = self.op(&op);
        self.stages.push((name, Some(shape)));
        Some(())
    }

    fn scan(&mut self) -> Option<()> {
        let ((x, shape), kind) = (self.tensor(None)?, self.pick(&["addi", "maxs", "xori"]));
        let (axis, way) = (self.random.u8(..2), self.pick(&["", "reverse"]));
        let name = self.op(&format!("graph.scan {kind} {x} along {axis} {way} : {TENSOR}"));
        self.stages.push((name, Some(shape)));
        Some(())
    }

    fn scatter(&mut self) -> Option<()> {
        let ((into, shape), kind) = (self.tensor(None)?, self.pick(&["addi", "mins", "assign"]));
        let [rows, columns] = [0, 1].map(|_| self.pick(&["%h", "%w", "3"]));
        let name = self.op(&format!("graph.scatter {kind} {into} (%y < {rows}, %x < {columns}) : {TENSOR} {{"));
        let indices = ["%y", "%x"].map(str::to_owned);
        let value = if self.random.u8(..4) == 0 { self.reduction(&indices) } else { self.read(&indices, true) };
        let [row, column] = [0, 1].map(|_| match self.random.u8(..3) {
            0 => self.pick(&indices),
            1 => self.op("affine.apply affine_map<(y, x) -> (y - x + 1)>(%y, %x)"),
            _ => {
                let found = self.read(&indices, false);
                self.op(&format!("arith.index_cast {found} : i32 to index"))
            }
        });
        writeln!(self.text, "graph.yield {value}, {row}, {column} : i32, index, index }}").unwrap();
        self.stages.push((name, Some(shape)));
        Some(())
    }

    fn load(&mut self) {
        let memref = self.random.u8(..4);
        let name = self.op(&format!("graph.load %m{memref} : {MEMREF}"));
        self.stages.push((name, Some(["%h", "%w"])));
    }

    fn store(&mut self) {
        let ((tensor, _), memref) = (self.tensor(Some(["%h", "%w"])).unwrap(), self.random.u8(..4));
        writeln!(self.text, "graph.store {tensor}, %m{memref} : {TENSOR} to {MEMREF}").unwrap();
    }

    fn steps(&mut self, count: usize) {
        for _ in 0..count {
            match self.random.u8(..16) {
                0 => self.load(),
                1 | 2 => self.store(),
                3 if count > 3 => {
                    let outside = self.stages.len();
                    self.text += "scf.for %time = %c0 to %c3 step %c2 {\n";
                    self.steps(3);
                    self.store();
                    self.text += "}\n";
                    self.stages.truncate(outside);
                }
                4..7 => _ = self.named(),
                7 | 8 => _ = self.scan(),
                9 | 10 => _ = self.scatter(),
                _ => self.define(),
            }
        }
    }

    fn function(seed: u64, is_careless: bool, may_alias: bool) -> String {
        let parameters: Vec<_> = (0..4).map(|position| format!("%m{position}: {MEMREF}")).collect();
        let attributes = if may_alias { "attributes {tile.may_alias}" } else { "" };
        let mut text =
            format!("func.func @f({}) {attributes} {{\n%seven = arith.constant 7 : i32\n", parameters.join(", "));
        (0..4).for_each(|number| writeln!(text, "%c{number} = arith.constant {number} : index").unwrap());
        writeln!(text, "%h = memref.dim %m0, %c0 : {MEMREF}\n%w = memref.dim %m0, %c1 : {MEMREF}").unwrap();
        let mut generator = Self { random: Rng::with_seed(seed), text, values: 0, stages: Vec::new(), is_careless };
        generator.load();
        generator.steps(7);
        generator.store();
        generator.text + "return }"
    }
}

fn lowered(text: &str, pipeline: &str) -> [Ir; 2] {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    crate::register(&mut registry);
    let before = registry.parse(text, "random.mlir").unwrap_or_else(|error| panic!("{error}\n{text}"));
    let mut after = registry.parse(&before.to_string(), "printed.mlir").unwrap();
    registry.run(pipeline, &mut after).unwrap_or_else(|error| panic!("{error}\n{before}"));
    [before, after]
}

/// What the buffers hold after a run. There are `count` of them, which the four memrefs take in turn.
fn run(module: &Ir, [rows, columns]: [i64; 2], count: usize) -> Result<Vec<Scalar>> {
    let (mut machine, mut random, elements) = (Machine::new(module), Rng::with_seed(1), (rows * columns) as u64);
    let mut fill = || (0..elements).flat_map(|_| random.i32(-3..6).to_le_bytes()).collect();
    let bases: Vec<u64> = (0..count).map(|_| machine.memory.import("an argument", fill()).unwrap()).collect();
    let view = |&base| Datum::from(MemRef { base, offset: 0, sizes: vec![rows, columns], strides: vec![columns, 1] });
    let arguments: Vec<Datum> = bases.iter().cycle().take(4).map(view).collect();
    machine.call(module.children().next().unwrap(), &arguments)?;
    let addresses = bases.iter().flat_map(|base| (0..elements).map(move |element| base + 4 * element));
    addresses.map(|address| machine.memory.load(address, Type::I32)).collect()
}

#[test]
fn lowering_keeps_the_meaning() {
    for seed in 0..300 {
        let (may_alias, pipeline) =
            (seed % 3 == 0, ["graph-to-affine", "graph-optimize,graph-to-affine"][seed % 4 / 3]);
        let [before, after] = lowered(&Generator::function(seed as u64, false, may_alias), pipeline);
        for shape in [[1, 1], [2, 5], [4, 3]] {
            let count = if may_alias { 1 + seed % 2 } else { 4 };
            let got =
                run(&after, shape, count).unwrap_or_else(|error| panic!("{error} on {shape:?}\n{before}\n{after}"));
            assert_eq!(run(&before, shape, count).unwrap(), got, "on {shape:?}\n{before}\n{after}");
        }
    }
}

#[test]
fn automatic_schedules_keep_the_meaning() {
    for seed in 0..40 {
        let text = Generator::function(seed, false, false);
        let search = if seed % 2 == 0 { "beam" } else { "guess" };
        let pipeline = format!("graph-to-affine,autoschedule{{search={search}}},expand-schedule");
        let [before, after] = lowered(&text, &pipeline);
        for shape in [[1, 1], [3, 18], [9, 2]] {
            let got = run(&after, shape, 4).unwrap_or_else(|error| panic!("{error} on {shape:?}\n{before}\n{after}"));
            assert_eq!(run(&before, shape, 4).unwrap(), got, "on {shape:?}\n{before}\n{after}");
        }
    }
}

#[test]
fn wrong_programs_fail_checks_and_stay_in_bounds() {
    let (mut agreed, mut caught) = (0, 0);
    for seed in 0..300 {
        let [before, after] = lowered(&Generator::function(seed, true, false), "graph-to-affine");
        for shape in [[0, 0], [0, 2], [3, 0], [1, 1], [3, 3], [2, 5]] {
            match (run(&before, shape, 4), run(&after, shape, 4)) {
                (wanted, Err(error)) => {
                    assert!(error.message().starts_with("assertion failed"), "{error} on {shape:?}\n{before}\n{after}");
                    // A field is computed over a whole box, which may hold more than is read.
                    assert!(
                        wanted.is_err() || before.to_string().contains(FIELD),
                        "{error} on {shape:?}\n{before}\n{after}"
                    );
                    caught += 1;
                }
                (Ok(wanted), Ok(got)) => {
                    assert_eq!(wanted, got, "on {shape:?}\n{before}\n{after}");
                    agreed += 1;
                }
                // The fault was in an element that nothing needs, or in a subscript that is clamped.
                (Err(_), Ok(_)) => {}
            }
        }
    }
    assert!(agreed > 300 && caught > 100, "{agreed} runs agreed, and {caught} were caught");
}
