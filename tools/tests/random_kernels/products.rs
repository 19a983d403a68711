//! Random kernels around a loop of dots, which is what tensor cores and asynchronous copies act on.
//!
//! The inputs are small whole numbers, so every sum is exact in any order and in any of the precisions.

use fastrand::Rng;
use tegula::runtime::DType;

use crate::text::{Text, tensor};

/// Each buffer is a square of this side.
pub const SIDE: usize = 320;

pub const GRID: [u32; 3] = [2, 2, 1];

/// A kernel with what to pass it: three buffers of `operand`, one of `output`, and then `numbers`.
pub struct Product {
    pub text: String,
    pub operand: DType,
    pub output: DType,
    pub numbers: Vec<usize>,
}

/// The start and the extent of a tile's axis in its array, as the names of two `i32`.
type Axis<'a> = (usize, &'a str, &'a str);

/// How a tile is reached: the text of a `tile.read` or a `tile.load` after its name.
enum Place {
    View(String),
    Pointers(String),
}

struct Generator {
    rng: Rng,
    text: Text,
    operand: &'static str,
    sum: &'static str,
    precision: &'static str,
}

pub fn product(seed: u64) -> Product {
    let mut rng = Rng::with_seed(seed);
    let (operand, sum, precision) = [
        (DType::F16, "f32", ""),
        (DType::F16, "f32", ""),
        (DType::BF16, "f32", ""),
        (DType::F16, "f16", ""),
        (DType::F32, "f32", "precision tf32"),
        (DType::F32, "f32", ""),
        (DType::I8, "i32", ""),
    ][rng.usize(..7)];
    let wide = if operand == DType::I8 { DType::I32 } else { DType::F32 };
    let output = if sum == "f16" || rng.bool() { operand } else { wide };

    // Whether each of `%rows`, `%columns`, `%depth` and `%side` is promised to be a multiple of 16.
    let is_tidy = rng.bool();
    let aligned = [(); 4].map(|()| is_tidy || rng.u8(..3) > 0);
    let bounds = [0..SIDE - 20, 0..SIDE - 20, 0..SIDE - 60, SIDE - 16..SIDE];
    let numbers =
        bounds.into_iter().zip(aligned).map(|(bounds, aligned)| rng.usize(bounds) & if aligned { !15 } else { !0 });
    let numbers = numbers.collect();

    let promise = |aligned| if aligned { " {tile.divisibility = 16}" } else { "" };
    let buffers = [("a", operand), ("b", operand), ("c", operand), ("out", output)]
        .map(|(name, dtype)| format!("%{name}: !tile.ptr<{}>{}", name_of(dtype), promise(is_tidy || rng.u8(..8) > 0)));
    let scalars = ["rows", "columns", "depth", "side"].iter().zip(aligned);
    let scalars: Vec<_> = scalars.map(|(name, aligned)| format!("%{name}: i32{}", promise(aligned))).collect();
    let mut generator = Generator { rng, text: Text::default(), operand: name_of(operand), sum, precision };
    generator.body(name_of(output));
    let parameters = [&buffers[..], &scalars].concat().join(", ");
    Product {
        text: format!("func.func @kernel({parameters}) {{\n{}return\n}}", generator.text),
        operand,
        output,
        numbers,
    }
}

fn name_of(dtype: DType) -> &'static str {
    match dtype {
        DType::F16 => "f16",
        DType::BF16 => "bf16",
        DType::F32 => "f32",
        DType::I8 => "i8",
        _ => "i32",
    }
}

impl Generator {
    fn size(&mut self) -> usize {
        let sizes: &[usize] = if self.rng.u8(..6) > 0 { &[16, 32, 64, 64, 128] } else { &[1, 4, 8, 12, 24, 48, 80] };
        sizes[self.rng.usize(..sizes.len())]
    }

    /// One or two passes over the program's tile of the output.
    fn body(&mut self, output: &str) {
        let [m, n, k] = [self.size(), self.size(), self.size().min(64)];
        let [row, column] = [(0, m), (1, n)].map(|(axis, size)| {
            let (id, size) = (self.text.op(format!("tile.program_id {axis}")), self.text.constant(size, "i32"));
            self.text.op(format!("arith.muli {id}, {size} : i32"))
        });
        let (rows, columns) = ((m, &*row, "%rows"), (n, &*column, "%columns"));
        let is_repeated = self.rng.u8(..5) == 0;
        if is_repeated {
            let ([start, end, step], pass) =
                ([0, 2, 1].map(|bound| self.text.constant(bound, "i32")), self.text.name());
            self.text.line(format!("scf.for {pass} = {start} to {end} step {step} : i32 {{"));
        }
        let is_chained = self.sum != "f16" && self.rng.u8(..3) == 0;
        let mut sums = if is_chained { self.chain(rows, columns, k) } else { self.sum_of_products(rows, columns, k) };
        sums = self.finish(&sums, rows, columns);
        let ty = tensor(&[m, n], output);
        let result = self.cast(&sums, [m, n], self.sum, output);
        let line = match self.place("%out", output, [rows, columns]) {
            Place::View(view) => format!("tile.write {result}, {view} : {ty}"),
            Place::Pointers(pointers) => format!("tile.store {result}, {pointers}"),
        };
        self.text.line(line);
        if is_repeated {
            self.text.line("}".into());
        }
    }

    /// A loop along `%depth` that carries a tile of sums, to which `step` adds.
    fn accumulate(
        &mut self,
        shape: [usize; 2],
        k: usize,
        step: impl FnOnce(&mut Self, Axis, &str) -> String,
    ) -> String {
        let (ty, first) = (tensor(&shape, self.sum), self.rng.u8(..4) / 3);
        let first = self.filled(first, shape, self.sum);
        let ([start, stride], [done, sums]) =
            ([0, k].map(|bound| self.text.constant(bound, "i32")), [(); 2].map(|()| self.text.name()));
        let header = format!("scf.for {done} = {start} to %depth step {stride} iter_args({sums} = {first})");
        let result = self.text.op(format!("{header} -> {ty} : i32 {{"));
        let next = step(self, (k, &done, "%depth"), &sums);
        self.text.line(format!("scf.yield {next} : {ty}\n}}"));
        result
    }

    fn sum_of_products(&mut self, rows: Axis, columns: Axis, k: usize) -> String {
        let shape = [rows.0, columns.0, k];
        self.accumulate([rows.0, columns.0], k, |this, depth, sums| {
            let (lhs, rhs) = (this.factor("%a", [rows, depth]), this.factor("%b", [depth, columns]));
            let sums = this.dot([&lhs, &rhs, sums], shape);
            if this.sum == "f16" || this.rng.u8(..5) > 0 {
                return sums;
            }
            let other = this.factor("%c", [depth, columns]);
            this.dot([&lhs, &other, &sums], shape)
        })
    }

    /// As in attention: a fixed tile times each of a row of tiles, and that product times another.
    fn chain(&mut self, rows: Axis, columns: Axis, k: usize) -> String {
        let (zero, width) = (self.text.constant(0, "i32"), self.size().min(64));
        let inner = (width, &*zero, "%side");
        let query = self.factor("%a", [rows, inner]);
        self.accumulate([rows.0, columns.0], k, |this, depth, sums| {
            let (key, zeros) = (this.factor("%b", [inner, depth]), this.filled(0, [rows.0, k], this.sum));
            let mut weights = this.dot([&query, &key, &zeros], [rows.0, k, width]);
            let mut sums = sums.to_owned();
            if this.rng.bool() {
                let tops = this.largest(&weights, [rows.0, k], 1);
                let [narrow, wide] = [k, columns.0].map(|size| this.text.spread(&tops, [rows.0, size], 0, this.sum));
                weights = this.arithmetic("sub", [&weights, &narrow], [rows.0, k]);
                sums = this.arithmetic("add", [&sums, &wide], [rows.0, columns.0]);
            }
            let weights = this.cast(&weights, [rows.0, k], this.sum, this.operand);
            let value = this.factor("%c", [depth, columns]);
            this.dot([&weights, &value, &sums], [rows.0, columns.0, k])
        })
    }

    /// An epilogue, or none.
    fn finish(&mut self, sums: &str, rows: Axis, columns: Axis) -> String {
        let (shape, axis) = ([rows.0, columns.0], self.rng.usize(..2));
        let other = match self.rng.u8(..4) {
            0 => {
                let bias = self.load("%c", [rows, columns]);
                self.cast(&bias, shape, self.operand, self.sum)
            }
            1 => {
                let tops = self.largest(sums, shape, axis);
                self.text.spread(&tops, shape, 1 - axis, self.sum)
            }
            _ => return sums.to_owned(),
        };
        self.arithmetic("sub", [sums, &other], shape)
    }

    fn dot(&mut self, [lhs, rhs, sums]: [&str; 3], [m, n, k]: [usize; 3]) -> String {
        let types = [[m, k], [k, n]].map(|shape| tensor(&shape, self.operand)).join(", ");
        self.text.op(format!(
            "tile.dot {lhs}, {rhs}, {sums} {} : {types} to {}",
            self.precision,
            tensor(&[m, n], self.sum)
        ))
    }

    fn filled(&mut self, value: u8, shape: [usize; 2], element: &str) -> String {
        let fraction = if element.starts_with('i') { "" } else { ".0" };
        self.text.constant(format!("dense<{value}{fraction}>"), &tensor(&shape, element))
    }

    fn arithmetic(&mut self, op: &str, [lhs, rhs]: [&str; 2], shape: [usize; 2]) -> String {
        self.text.op(format!("arith.{op}{} {lhs}, {rhs} : {}", &self.sum[..1], tensor(&shape, self.sum)))
    }

    fn largest(&mut self, tile: &str, shape: [usize; 2], axis: usize) -> String {
        let ([a, b, top], element) = ([(); 3].map(|()| self.text.name()), self.sum);
        let op = if element == "i32" { "maxsi" } else { "maxnumf" };
        let combiner =
            format!("({a}, {b}) {{\n{top} = arith.{op} {a}, {b} : {element}\ntile.yield {top} : {element}\n}}");
        let (from, to) = (tensor(&shape, element), tensor(&[shape[1 - axis]], element));
        self.text.op(format!("tile.reduce {tile} axis {axis} : {from} to {to} {combiner}"))
    }

    fn cast(&mut self, tile: &str, shape: [usize; 2], from: &str, to: &str) -> String {
        let op = match (from, to) {
            _ if from == to => return tile.to_owned(),
            (_, "i8") => "trunci",
            ("i8", _) => "extsi",
            ("f32", _) => "truncf",
            _ => "extf",
        };
        self.text.op(format!("arith.{op} {tile} : {} to {}", tensor(&shape, from), tensor(&shape, to)))
    }

    /// An operand of a dot: as it is loaded, or transposed, or computed from that.
    fn factor(&mut self, buffer: &str, [rows, columns]: [Axis; 2]) -> String {
        let ty = tensor(&[rows.0, columns.0], self.operand);
        match self.rng.u8(..10) {
            0..3 => {
                let tile = self.load(buffer, [columns, rows]);
                self.text.op(format!(
                    "tile.transpose {tile} [1, 0] : {} to {ty}",
                    tensor(&[columns.0, rows.0], self.operand)
                ))
            }
            3 => {
                let (tile, one) =
                    (self.load(buffer, [rows, columns]), self.filled(1, [rows.0, columns.0], self.operand));
                let op = if self.operand == "i8" { "maxsi" } else { "maxnumf" };
                self.text.op(format!("arith.{op} {tile}, {one} : {ty}"))
            }
            _ => self.load(buffer, [rows, columns]),
        }
    }

    fn load(&mut self, buffer: &str, axes: [Axis; 2]) -> String {
        let op = match self.place(buffer, self.operand, axes) {
            Place::View(view) => format!("tile.read {view} : {}", tensor(&axes.map(|axis| axis.0), self.operand)),
            Place::Pointers(pointers) => format!("tile.load {pointers}"),
        };
        self.text.op(op)
    }

    fn place(&mut self, buffer: &str, element: &str, axes: [Axis; 2]) -> Place {
        let (one, shape) = (self.text.constant(1, "i32"), axes.map(|axis| axis.0));
        let strides = if self.rng.u8(..4) > 0 { ["%side", &*one] } else { [&*one, "%side"] };
        if self.rng.bool() {
            let lists = [axes.map(|axis| axis.2), strides, axes.map(|axis| axis.1)];
            let [sizes, strides, starts] =
                lists.map(|list| list.map(|name| self.text.op(format!("arith.extsi {name} : i32 to i64"))).join(", "));
            let view =
                self.text.op(format!("tile.view {buffer}[{sizes}] strides [{strides}] : !tile.view<{element}, 2>"));
            return Place::View(format!("{view}[{starts}]"));
        }
        let (ints, ty) = (tensor(&shape, "i32"), tensor(&shape, &format!("!tile.ptr<{element}>")));
        let mut pointers = self.text.op(format!("tile.splat {buffer} : {ty}"));
        let [top, left] = [0, 1].map(|axis| {
            let (length, start, extent) = axes[axis];
            let range = self.text.op(format!("tile.range : {}", tensor(&[length], "i32")));
            let range = self.text.spread(&range, shape, axis, "i32");
            let [start, extent, stride] =
                [start, extent, strides[axis]].map(|scalar| self.text.op(format!("tile.splat {scalar} : {ints}")));
            let at = self.text.op(format!("arith.addi {start}, {range} : {ints}"));
            let offset = self.text.op(format!("arith.muli {at}, {stride} : {ints}"));
            pointers = self.text.op(format!("tile.offset {pointers}, {offset} : {ty}, {ints}"));
            self.text.op(format!("arith.cmpi slt, {at}, {extent} : {ints}"))
        });
        let mask = self.text.op(format!("arith.andi {top}, {left} : {}", tensor(&shape, "i1")));
        Place::Pointers(format!("{pointers} mask {mask} : {ty}"))
    }
}
