//! Random, well-defined tile kernels on `i32`, where every order of evaluation gives the same bits.

use std::sync::LazyLock;

use tegula::runtime::{Argument, Buffer, DType};

use crate::simulate::number;
use crate::text::{Text, tensor};

/// Each buffer is a square of this side, which holds the largest tile with room to spare.
const SIDE: usize = 256;
const BUFFERS: usize = 3;

type Shape = [usize; 2];

pub struct Generator {
    state: u64,
    /// Those of an axis, none above 100.
    sizes: &'static [usize],
    text: Text,
    /// The tiles that are in scope. Using them again is what tests fusion and in-place updates.
    tiles: Vec<(String, Shape)>,
    /// The `i32` scalars that are in scope, all between 0 and 127.
    scalars: Vec<String>,
}

fn ints(shape: &[usize]) -> String {
    tensor(shape, "i32")
}

/// Arguments for any kernel.
pub fn arguments(seed: u64) -> Vec<Argument> {
    static CONTENTS: LazyLock<[Vec<u8>; BUFFERS]> = LazyLock::new(|| {
        let element = |buffer: usize, at: usize| (at * 7919 + buffer * 31) as i32 % 1009 - 500;
        std::array::from_fn(|buffer| (0..SIDE * SIDE).flat_map(|at| element(buffer, at).to_le_bytes()).collect())
    });
    let buffer = |bytes: &Vec<u8>| Argument::Buffer(Buffer::from_bytes(DType::I32, &[SIDE, SIDE], bytes).unwrap());
    let numbers = [1, SIDE as u64, seed % 4, 20 + seed * 37 % 100].map(|value| number(DType::I32, value as usize));
    CONTENTS.iter().map(buffer).chain(numbers).collect()
}

impl Generator {
    /// A kernel of the buffers, and of the run-time numbers `%one`, `%side`, `%few` and `%many`.
    pub fn kernel(seed: u64, sizes: &'static [usize], outputs: usize) -> String {
        let scalars = ["%few", "%many", "%one"].map(String::from).to_vec();
        let mut this = Self { state: seed, sizes, text: Text::default(), tiles: Vec::new(), scalars };
        for _ in 0..outputs {
            let shape = [this.pick(sizes), this.pick(sizes)];
            let tile = this.tile(shape, 3);
            this.output(&tile, shape);
        }
        let buffers: String = (0..BUFFERS).map(|buffer| format!("%buffer{buffer}: !tile.ptr<i32>, ")).collect();
        format!("func.func @kernel({buffers}%one: i32, %side: i32, %few: i32, %many: i32) {{\n{}return\n}}", this.text)
    }

    /// SplitMix64.
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ mixed >> 31) as usize % bound
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn scalar(&mut self) -> String {
        let (known, value) = (self.pick(&self.scalars.clone()), self.below(40));
        if self.below(3) > 0 { known } else { self.text.constant(value, "i32") }
    }

    fn splat(&mut self, scalar: &str, shape: Shape) -> String {
        self.text.op(format!("tile.splat {scalar} : {}", ints(&shape)))
    }

    /// The positions along `axis`, plus a scalar.
    fn positions(&mut self, shape: Shape, axis: usize) -> String {
        let range = self.text.op(format!("tile.range : {}", ints(&[shape[axis]])));
        let (spread, start) = (self.text.spread(&range, shape, axis, "i32"), self.scalar());
        let start = self.splat(&start, shape);
        self.text.op(format!("arith.addi {spread}, {start} : {}", ints(&shape)))
    }

    fn strides(&mut self, ty: &str) -> [String; 2] {
        let widen = |this: &mut Self, name: &str| {
            if ty == "i32" { name.to_owned() } else { this.text.op(format!("arith.extsi {name} : i32 to i64")) }
        };
        let unit = if self.below(3) == 0 { widen(self, "%one") } else { self.text.constant(1, ty) };
        let side = if self.below(2) == 0 { widen(self, "%side") } else { self.text.constant(SIDE, ty) };
        if self.below(3) == 0 { [unit, side] } else { [side, unit] }
    }

    /// `%view[%row, %column]`, which may hang over any edge.
    fn window(&mut self) -> String {
        let ([rows, columns], buffer) = (self.strides("i64"), self.below(BUFFERS));
        let [height, width] = [(); 2].map(|()| {
            let extent = self.pick(&["%few", "%many", "%side", "%side"]);
            self.text.op(format!("arith.extsi {extent} : i32 to i64"))
        });
        let view = self.text.op(format!(
            "tile.view %buffer{buffer}[{height}, {width}] strides [{rows}, {columns}] : !tile.view<i32, 2>"
        ));
        let [row, column] = [(); 2].map(|()| {
            let (start, back) = (self.scalar(), self.pick(&[0, 0, 0, 6]));
            let (start, back) =
                (self.text.op(format!("arith.extsi {start} : i32 to i64")), self.text.constant(back, "i64"));
            self.text.op(format!("arith.subi {start}, {back} : i64"))
        });
        format!("{view}[{row}, {column}]")
    }

    /// `%pointers`, all distinct and in bounds, and perhaps `mask %mask`.
    fn pointers(&mut self, shape: Shape) -> String {
        let (ty, pointers_type) = (ints(&shape), tensor(&shape, "!tile.ptr<i32>"));
        let (strides, buffer) = (self.strides("i32"), self.below(BUFFERS));
        let mut pointers = self.text.op(format!("tile.splat %buffer{buffer} : {pointers_type}"));
        let mut mask = None;
        for (axis, stride) in strides.iter().enumerate() {
            let mut at = self.positions(shape, axis);
            if self.below(2) == 0 {
                let (bound, predicate) = (self.scalar(), self.pick(&["slt", "slt", "sle", "sge", "ult", "ne"]));
                let bound = self.splat(&bound, shape);
                let holds = self.text.op(format!("arith.cmpi {predicate}, {at}, {bound} : {ty}"));
                mask = Some(mask.map_or(holds.clone(), |mask| {
                    self.text.op(format!("arith.andi {mask}, {holds} : {}", tensor(&shape, "i1")))
                }));
            }
            if self.below(5) == 0 {
                let modulus = self.text.constant("dense<101>", &ty);
                at = self.text.op(format!("arith.remsi {at}, {modulus} : {ty}"));
            }
            let stride = self.splat(stride, shape);
            let offset = self.text.op(format!("arith.muli {at}, {stride} : {ty}"));
            pointers = self.text.op(format!("tile.offset {pointers}, {offset} : {pointers_type}, {ty}"));
        }
        mask.map_or(pointers.clone(), |mask| format!("{pointers} mask {mask}"))
    }

    fn output(&mut self, tile: &str, shape: Shape) {
        let line = match self.below(2) {
            0 => format!("tile.write {tile}, {} : {}", self.window(), ints(&shape)),
            _ => format!("tile.store {tile}, {} : {}", self.pointers(shape), tensor(&shape, "!tile.ptr<i32>")),
        };
        self.text.line(line);
    }

    fn tile(&mut self, shape: Shape, depth: usize) -> String {
        let known: Vec<String> = self.tiles.iter().filter(|tile| tile.1 == shape).map(|tile| tile.0.clone()).collect();
        if !known.is_empty() && self.below(4) < if depth == 0 { 3 } else { 1 } {
            return self.pick(&known);
        }
        let tile = if depth == 0 { self.leaf(shape) } else { self.compound(shape, depth - 1) };
        self.tiles.push((tile.clone(), shape));
        if self.below(10) == 0 {
            self.output(&tile, shape);
        }
        tile
    }

    fn leaf(&mut self, shape: Shape) -> String {
        let op = match self.below(7) {
            0..3 => format!("tile.read {} padding {} : {}", self.window(), self.scalar(), ints(&shape)),
            3..6 => format!("tile.load {} : {}", self.pointers(shape), tensor(&shape, "!tile.ptr<i32>")),
            _ => return self.positions(shape, shape[0] % 2),
        };
        self.text.op(op)
    }

    fn combiner(&mut self) -> String {
        let [a, b, c, d, e] = [(); 5].map(|()| self.text.name());
        let body = match self.pick(&["addi", "maxsi", "xori", "minui", "own"]) {
            "own" => format!(
                "{c} = arith.muli {a}, {b} : i32\n{d} = arith.addi {a}, {b} : i32\n{e} = arith.addi {c}, {d} : i32"
            ),
            op => format!("{e} = arith.{op} {a}, {b} : i32"),
        };
        format!("({a}, {b}) {{\n{body}\ntile.yield {e} : i32\n}}")
    }

    fn compound(&mut self, shape @ [rows, columns]: Shape, depth: usize) -> String {
        let (ty, axis, size) = (ints(&shape), self.below(2), self.pick(self.sizes));
        let op = match self.below(14) {
            0..3 => {
                let op = self.pick(&["addi", "subi", "muli", "xori", "maxsi"]);
                format!("arith.{op} {}, {} : {ty}", self.tile(shape, depth), self.tile(shape, depth))
            }
            3 => {
                let [a, b, c] = [(); 3].map(|()| self.tile(shape, depth));
                let less = self.text.op(format!("arith.cmpi slt, {a}, {b} : {ty}"));
                format!("arith.select {less}, {c}, {a} : {}, {ty}", tensor(&shape, "i1"))
            }
            4 => format!(
                "tile.transpose {} [1, 0] : {} to {ty}",
                self.tile([columns, rows], depth),
                ints(&[columns, rows])
            ),
            5 => format!("tile.reshape {} : {} to {ty}", self.tile([columns, rows], depth), ints(&[columns, rows])),
            6 => {
                let source = if axis == 0 { [size, columns] } else { [rows, size] };
                let (tile, combiner) = (self.tile(source, depth), self.combiner());
                let (from, to) = (ints(&source), ints(&[shape[1 - axis]]));
                let reduced = self.text.op(format!("tile.reduce {tile} axis {axis} : {from} to {to} {combiner}"));
                return self.text.spread(&reduced, shape, 1 - axis, "i32");
            }
            7 => {
                let direction = self.pick(&["", "reverse"]);
                format!("tile.scan {} axis {axis} {direction} : {ty} {}", self.tile(shape, depth), self.combiner())
            }
            8 | 9 => {
                let [a, b, c] = [[rows, size], [size, columns], shape].map(|shape| self.tile(shape, depth));
                format!("tile.dot {a}, {b}, {c} : {}, {} to {ty}", ints(&[rows, size]), ints(&[size, columns]))
            }
            10 => {
                let source = [rows.max(size), columns.max(size)];
                let (tile, top, left) = (self.tile(source, depth), source[0] - rows, (source[1] - columns) / 2);
                format!("tile.slice {tile} [{top}, {left}] : {} to {ty}", ints(&source))
            }
            11 => return self.branch(shape, depth),
            _ => return self.repeat(shape, depth),
        };
        self.text.op(op)
    }

    /// The body of a region, up to the end of its `scf.yield` of `count` tiles.
    fn body(&mut self, shape: Shape, depth: usize, carried: &[String], count: usize) {
        let outer = self.tiles.len();
        self.tiles.extend(carried.iter().cycle().take(3 * carried.len()).map(|tile| (tile.clone(), shape)));
        let tiles: Vec<String> = (0..count).map(|_| self.tile(shape, depth)).collect();
        self.text.line(format!("scf.yield {} : {}\n}}", tiles.join(", "), vec![ints(&shape); count].join(", ")));
        self.tiles.truncate(outer);
    }

    fn branch(&mut self, shape: Shape, depth: usize) -> String {
        let (a, b) = (self.scalar(), self.scalar());
        let condition = self.text.op(format!("arith.cmpi slt, {a}, {b} : i32"));
        let result = self.text.op(format!("scf.if {condition} -> {} {{", ints(&shape)));
        self.body(shape, depth, &[], 1);
        self.text.line("else {".into());
        self.body(shape, depth, &[], 1);
        result
    }

    fn repeat(&mut self, shape: Shape, depth: usize) -> String {
        let ([first, second], ty) = ([(); 2].map(|()| self.tile(shape, 0)), ints(&shape));
        let ([result, variable, a, b], zero) = ([(); 4].map(|()| self.text.name()), self.text.constant(0, "i32"));
        let (carried, types) = (format!("{a} = {first}, {b} = {second}"), format!("({ty}, {ty})"));
        self.text.line(format!(
            "{result}:2 = scf.for {variable} = {zero} to %few step %one iter_args({carried}) -> {types} : i32 {{"
        ));
        self.scalars.push(variable);
        self.body(shape, depth.max(1), &[a, b], 2);
        self.scalars.pop();
        self.text.op(format!("arith.subi {result}#0, {result}#1 : {ty}"))
    }
}
