//! Random kernels, run as tiles and as threads. The two must leave the same bytes, and the threads must not race.

mod products;

use std::fmt::Write;

use proptest::collection::vec;
use proptest::prelude::*;
use tegula_dialects::gpu;
use tegula_ir::interp::{Datum, Machine};
use tegula_ir::{Ir, Registry, row_major_strides};

/// The most elements that a tile grows to.
const ELEMENTS: i64 = 600;
const BUFFER_BYTES: usize = 8 * ELEMENTS as usize;

/// A kernel that is being written: a chain of ops on one tile of integers, which is exact in any order.
struct Kernel {
    text: String,
    names: usize,
    element: &'static str,
    tile: String,
    shape: Vec<i64>,
}

fn tensor(shape: &[i64], element: &str) -> String {
    format!("tensor<{}{element}>", shape.iter().map(|size| format!("{size}x")).collect::<String>())
}

fn replaced(shape: &[i64], axis: usize, sizes: &[i64]) -> Vec<i64> {
    [&shape[..axis], sizes, &shape[axis + 1..]].concat()
}

impl Kernel {
    fn emit(&mut self, results: usize, op: String) -> String {
        self.names += 1;
        writeln!(self.text, "%v{}:{results} = {op}", self.names).unwrap();
        format!("%v{}", self.names)
    }

    fn ty(&self) -> String {
        tensor(&self.shape, self.element)
    }

    fn count(&self) -> i64 {
        self.shape.iter().product()
    }

    /// Continues the chain with `op`, which takes the tile to `shape`.
    fn reshape_by(&mut self, op: &str, rest: &str, shape: Vec<i64>) {
        self.tile =
            self.emit(1, format!("tile.{op} {}{rest} : {} to {}", self.tile, self.ty(), tensor(&shape, self.element)));
        self.shape = shape;
    }

    fn combine(&mut self, op: &str, other: &str) {
        self.tile = self.emit(1, format!("arith.{op} {}, {other} : {}", self.tile, self.ty()));
    }

    fn constant(&mut self, value: i64) -> String {
        self.emit(1, format!("arith.constant dense<{value}> : {}", self.ty()))
    }

    /// A pointer into `buffer` for each element, in row-major or in column-major order, and the type of them all.
    fn pointers(&mut self, buffer: &str, by_columns: bool) -> (String, String) {
        let shape = self.shape.clone();
        let (ty, offsets) = (tensor(&shape, &format!("!tile.ptr<{}>", self.element)), tensor(&shape, "i32"));
        let mut pointers = self.emit(1, format!("tile.splat {buffer} : {ty}"));
        for (axis, &size) in shape.iter().enumerate() {
            let stride = if by_columns { shape[..axis].iter().product() } else { row_major_strides(&shape)[axis] };
            let (line, thin) = (tensor(&[size], "i32"), tensor(&replaced(&vec![1; shape.len()], axis, &[size]), "i32"));
            let range = self.emit(1, format!("tile.range : {line}"));
            let stride = self.emit(1, format!("arith.constant dense<{stride}> : {line}"));
            let steps = self.emit(1, format!("arith.muli {range}, {stride} : {line}"));
            let steps = self.emit(1, format!("tile.reshape {steps} : {line} to {thin}"));
            let steps = self.emit(1, format!("tile.broadcast {steps} : {thin} to {offsets}"));
            pointers = self.emit(1, format!("tile.offset {pointers}, {steps} : {ty}, {offsets}"));
        }
        (pointers, ty)
    }

    fn load(&mut self, buffer: &str, by_columns: bool) -> String {
        let (pointers, ty) = self.pointers(buffer, by_columns);
        self.emit(1, format!("tile.load {pointers} : {ty}"))
    }

    fn store(&mut self, buffer: &str, by_columns: bool) {
        let (pointers, ty) = self.pointers(buffer, by_columns);
        writeln!(self.text, "tile.store {}, {pointers} : {ty}", self.tile).unwrap();
    }

    /// Adds an op that moves elements, with the axis and other choices that `seed` makes.
    fn rearrange(&mut self, kind: usize, seed: usize) {
        let (shape, element, ty) = (self.shape.clone(), self.element, self.ty());
        let (rank, axis, pick) = (shape.len(), seed % shape.len(), seed as i64 / 4);
        match kind {
            0 => {
                let mut order: Vec<usize> = (0..rank).collect();
                order.swap(axis, rank - 1);
                self.reshape_by("transpose", &format!(" {order:?}"), order.iter().map(|&axis| shape[axis]).collect());
            }
            1 => {
                let rows = (1..=pick % 16 + 1).rfind(|rows| self.count() % rows == 0).unwrap();
                self.reshape_by("reshape", "", vec![rows, self.count() / rows]);
            }
            2 => {
                let start = pick % (shape[axis] / 2 + 1);
                let offsets = format!(" {:?}", replaced(&vec![0; rank], axis, &[start]));
                self.reshape_by("slice", &offsets, replaced(&shape, axis, &[shape[axis] - start]));
            }
            3 if 2 * self.count() <= ELEMENTS => {
                let other = self.load("%in", true);
                self.reshape_by("join", &format!(", {other}"), [&shape[..], &[2]].concat());
            }
            4 if self.count() % 2 == 0 => {
                self.reshape_by("reshape", "", vec![self.count() / 2, 2]);
                let half = tensor(&self.shape[..1], element);
                let pair = self.emit(2, format!("tile.split {} : {} to {half}", self.tile, self.ty()));
                (self.tile, _) = (format!("{pair}#0"), self.shape.pop());
                self.combine("subi", &format!("{pair}#1"));
            }
            _ => {
                let size = self.constant(shape[axis].min(100));
                let indices = self.emit(1, format!("arith.remui {}, {size} : {ty}", self.tile));
                self.tile =
                    self.emit(1, format!("tile.gather {}[{indices}] axis {axis} : {ty}, {ty} to {ty}", self.tile));
            }
        }
    }

    /// Adds an op that combines elements or goes through memory.
    fn compute(&mut self, kind: usize, seed: usize) {
        let (shape, element, ty, tile) = (self.shape.clone(), self.element, self.ty(), self.tile.clone());
        let (axis, flag) = (seed % shape.len(), seed / 4 % 2 == 1);
        match kind {
            0 | 1 => {
                let sum = format!("(%a, %b) {{ %c = arith.addi %a, %b : {element}  tile.yield %c : {element} }}");
                let (rest, thin) = (replaced(&shape, axis, &[]), tensor(&replaced(&shape, axis, &[1]), element));
                let reduced = if rest.is_empty() { element.to_owned() } else { tensor(&rest, element) };
                let sums = self.emit(1, format!("tile.reduce {tile} axis {axis} : {ty} to {reduced} {sum}"));
                let lift =
                    if rest.is_empty() { format!("splat {sums} :") } else { format!("reshape {sums} : {reduced} to") };
                let sums = self.emit(1, format!("tile.{lift} {thin}"));
                let sums = self.emit(1, format!("tile.broadcast {sums} : {thin} to {ty}"));
                self.combine("xori", &sums);
            }
            2 | 3 => {
                // Composing the maps `x -> m * x + c` is associative but not commutative.
                let (one, reverse) = (self.constant(1), if flag { "reverse" } else { "" });
                let odd = self.emit(1, format!("arith.ori {tile}, {one} : {ty}"));
                let compose = format!(
                    "(%m, %c, %n, %d) {{ %mn = arith.muli %m, %n : {element}  %cn = arith.muli %c, %n : {element}
                     %sum = arith.addi %cn, %d : {element}  tile.yield %mn, %sum : {element}, {element} }}"
                );
                self.tile = self
                    .emit(2, format!("tile.scan {odd}, {tile} axis {axis} {reverse} : {ty}, {ty} {compose}"))
                    + "#1";
            }
            4 if matches!(shape.len(), 2 | 3)
                && self.count() * shape[shape.len() - 2] <= ELEMENTS * shape[shape.len() - 1] =>
            {
                self.rearrange(0, shape.len() - 2);
                let (right, right_type) = (self.tile.clone(), self.ty());
                self.shape = replaced(&shape, shape.len() - 1, &[shape[shape.len() - 2]]);
                let start = self.load("%in", flag);
                self.tile =
                    self.emit(1, format!("tile.dot {tile}, {right}, {start} : {ty}, {right_type} to {}", self.ty()));
            }
            5 => {
                self.store("%spare", flag);
                self.tile = self.load("%spare", !flag);
            }
            6 => {
                let (pointers, pointer_type) = self.pointers("%spare", flag);
                let old = self.emit(1, format!("tile.atomic add {pointers}, {tile} ordering relaxed : {pointer_type}"));
                self.combine("addi", &old);
            }
            _ => {
                let other = self.load("%in", flag);
                let one = self.constant(1);
                let divisor = self.emit(1, format!("arith.maxui {other}, {one} : {ty}"));
                self.combine("divui", &divisor);
                self.combine("addi", &tile);
            }
        }
    }

    /// Adds a step, which may be a loop around a step that keeps the shape.
    fn step(&mut self, kind: usize, seed: usize) {
        match kind {
            0..6 => self.rearrange(kind, seed),
            6..14 => self.compute(kind - 6, seed),
            _ => {
                let (ty, carried) = (self.ty(), format!("%carried{}", self.names));
                let header =
                    format!("scf.for %i = %c0 to %c2 step %c1 iter_args({carried} = {}) -> {ty} {{", self.tile);
                let result = self.emit(1, header);
                self.tile = carried;
                self.compute([0, 2, 5, 6][seed / 8 % 4], seed);
                writeln!(self.text, "scf.yield {} : {ty} }}", self.tile).unwrap();
                self.tile = result;
            }
        }
    }
}

fn kernels() -> impl Strategy<Value = String> {
    let size = prop_oneof![1..=13i64, (0..=6u32).prop_map(|bits| 1 << bits)];
    let shape = vec(size, 1..=3).prop_filter("too large", |shape| shape.iter().product::<i64>() <= ELEMENTS);
    let element = proptest::sample::select(&["i8", "i16", "i32", "i64"][..]);
    (shape, element, any::<bool>(), vec((0..16usize, 0..256usize), 1..6)).prop_map(
        |(shape, element, by_columns, steps)| {
            let buffers =
                ["in", "spare", "out"].map(|name| format!("%{name}: !tile.ptr<{element}> {{tile.divisibility = 16}}"));
            let bounds = (0..3).map(|bound| format!("%c{bound} = arith.constant {bound} : index\n"));
            let text = format!("func.func @kernel({}) {{\n{}", buffers.join(", "), bounds.collect::<String>());
            let mut kernel = Kernel { text, names: 0, element, tile: String::new(), shape };
            kernel.tile = kernel.load("%in", by_columns);
            steps.into_iter().for_each(|(kind, seed)| kernel.step(kind, seed));
            kernel.store("%out", false);
            kernel.text + "return\n}"
        },
    )
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    crate::register(&mut registry);
    registry
}

/// Runs one program of the module's kernel, as tiles or as threads.
fn launch<'ir>(machine: &mut Machine<'ir>, module: &'ir Ir, arguments: &[Datum]) {
    let first = module.children().next().unwrap();
    match first.children().next() {
        Some(kernel) => gpu::launch(machine, kernel, arguments, [1; 3]).unwrap(),
        None => drop(machine.call(first, arguments).unwrap()),
    }
}

/// The buffers after one program of the module's kernel has run.
fn run(module: &Ir) -> Vec<Vec<u8>> {
    let mut machine = Machine::new(module);
    let bytes = (0..BUFFER_BYTES).map(|position| ((position * position * 2_654_435_761) >> 13) as u8);
    let buffers = ["in", "spare", "out"].map(|name| machine.memory.import(name, bytes.clone().collect()).unwrap());
    launch(&mut machine, module, &buffers.map(Datum::from));
    buffers.map(|buffer| machine.memory.free(buffer).unwrap()).into()
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, max_shrink_iters: 64, ..ProptestConfig::with_cases(64) })]

    #[test]
    fn threads_compute_what_tiles_do(text in kernels(), warp_bits in 0..3, target in proptest::sample::select(&["sm_80", "sm_90"][..])) {
        let registry = registry();
        let mut module = registry.parse(&text, "random.mlir").unwrap();
        let expected = run(&module);
        let assign = format!("simt-measure-accesses{{target={target}}},simt-assign-layouts{{num-warps={}}}", 1 << warp_bits);
        registry.run(&format!("{assign},simt-allocate-shared,simt-place-barriers,convert-tile-to-gpu{{target={target}}}"), &mut module).unwrap();
        prop_assert!(run(&module) == expected);
    }
}
