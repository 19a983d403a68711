//! Programs that mix every type of number with `arith`, `math`, `scf`, `affine`, `memref`, calls and tiles.
//!
//! A value is written from its type downwards. Each op that could be undefined, or give one of several results, gets
//! the guard that a person would write, so every device must give the same bits.

mod arithmetic;
mod control;
pub mod kernels;
pub mod lanes;
mod numbers;

use std::fmt;

use fastrand::Rng;
use tegula::runtime::{Argument, DType, Scalar};

use self::numbers::Contents;
use crate::case::Draft;
use crate::text::{Text, tensor};

const INTEGERS: &[DType] = &[DType::I8, DType::I16, DType::I32, DType::I32, DType::I64];
const FLOATS: &[DType] = &[DType::F16, DType::BF16, DType::F32, DType::F32, DType::F64];

/// The elements of each buffer.
const LENGTH: usize = 1024;

/// A tile, or with no shape a scalar.
#[derive(Clone, PartialEq)]
struct Type {
    element: DType,
    shape: Vec<usize>,
}

impl Type {
    fn scalar(element: DType) -> Self {
        Self { element, shape: Vec::new() }
    }

    fn of(&self, element: DType) -> Self {
        Self { element, shape: self.shape.clone() }
    }

    fn shaped(&self, shape: &[usize]) -> Self {
        Self { element: self.element, shape: shape.to_vec() }
    }

    /// The text of a type of this shape.
    fn around(&self, element: &str) -> String {
        if self.shape.is_empty() { element.to_owned() } else { tensor(&self.shape, element) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.around(&spell(self.element)))
    }
}

fn spell(element: DType) -> String {
    if element == DType::Bool { "i1".into() } else { element.to_string() }
}

/// What sets one family of programs apart.
#[derive(Clone, Copy)]
struct Style {
    /// Writes a value that needs no others.
    leaf: fn(&mut Writer, &Type) -> String,
    /// Writes a value with ops of the family's own, over values of at most some depth.
    compound: fn(&mut Writer, &Type, u32) -> String,
    /// How many of the [`control::KINDS`] it uses.
    controls: usize,
}

/// What can be used here.
#[derive(Clone, Default)]
struct Scope {
    values: Vec<(String, Type)>,
    /// The indices of the enclosing affine loops, none negative or large.
    indices: Vec<String>,
    /// Memrefs of one element, which have been written.
    cells: Vec<(String, Type)>,
}

struct Writer {
    rng: Rng,
    text: Text,
    style: Style,
    scope: Scope,
    /// The buffer parameters so far, which are called `%buffer0` and so on.
    buffers: Vec<(DType, Contents)>,
    callees: Vec<String>,
}

impl Writer {
    fn new(seed: u64, style: Style) -> Self {
        let (rng, text, scope) = (Rng::with_seed(seed), Text::default(), Scope::default());
        Self { rng, text, style, scope, buffers: Vec::new(), callees: Vec::new() }
    }

    /// The function of the buffers, whose types `container` spells, and of two indices:
    /// `%few` up to 3, and `%many` up to 70.
    fn finish(mut self, container: fn(DType) -> String, grid: [u32; 3]) -> Draft {
        let parameter = |(position, &(element, _))| format!("%buffer{position}: {}, ", container(element));
        let buffers: String = self.buffers.iter().enumerate().map(parameter).collect();
        let (body, callees) = (&self.text, self.callees.concat());
        let text = format!("func.func @random({buffers}%few: index, %many: index) {{\n{body}return\n}}\n{callees}");
        let input = |[few, many]: [std::ops::Range<u64>; 2]| {
            let indices =
                [few, many].map(|range| Argument::Scalar(Scalar::from_bits(DType::Index, self.rng.u64(range))));
            self.buffers
                .iter()
                .map(|&(element, contents)| contents.draw(element, &mut self.rng))
                .chain(indices)
                .collect()
        };
        Draft { text, grid, inputs: [[2..4, 40..71], [0..3, 0..20]].map(input).into(), is_fast: false }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn element(&mut self) -> DType {
        let kind = self.pick(&[INTEGERS, INTEGERS, INTEGERS, FLOATS, FLOATS, FLOATS, &[DType::Bool]]);
        self.pick(kind)
    }

    /// A new parameter.
    fn buffer(&mut self, element: DType, contents: Contents) -> String {
        self.buffers.push((element, contents));
        format!("%buffer{}", self.buffers.len() - 1)
    }

    /// The parameter of such contents, which a new one is only if there is none yet.
    fn shared(&mut self, element: DType, contents: Contents) -> String {
        let known = self.buffers.iter().position(|&buffer| buffer == (element, contents));
        known.map_or_else(|| self.buffer(element, contents), |position| format!("%buffer{position}"))
    }

    /// `value` in each element. A float is given by its bits.
    fn constant(&mut self, value: i64, ty: &Type) -> String {
        let unused = 64 - ty.element.bits();
        let literal = match ty.element {
            DType::Bool if ty.shape.is_empty() => return self.text.op(format!("arith.constant {}", value & 1 == 1)),
            DType::Bool => (value & 1 == 1).to_string(),
            element if element.is_float() => format!("0x{value:X}"),
            _ => (value << unused >> unused).to_string(),
        };
        self.text.constant(if ty.shape.is_empty() { literal } else { format!("dense<{literal}>") }, &ty.to_string())
    }

    fn any_constant(&mut self, ty: &Type) -> String {
        let bits = numbers::any(ty.element, &mut self.rng);
        self.constant(bits as i64, ty)
    }

    fn index(&mut self, value: i64) -> String {
        self.text.constant(value, "index")
    }

    /// `arith.operator` on two values of one type.
    fn binary(&mut self, operator: &str, lhs: &str, rhs: &str, ty: &Type) -> String {
        self.text.op(format!("arith.{operator} {lhs}, {rhs} : {ty}"))
    }

    fn with_constant(&mut self, operator: &str, lhs: &str, rhs: i64, ty: &Type) -> String {
        let rhs = self.constant(rhs, ty);
        self.binary(operator, lhs, &rhs, ty)
    }

    fn select(&mut self, condition: &str, [yes, no]: [&str; 2], ty: &Type) -> String {
        let mask = if ty.shape.is_empty() { String::new() } else { format!("{}, ", ty.of(DType::Bool)) };
        self.text.op(format!("arith.select {condition}, {yes}, {no} : {mask}{ty}"))
    }

    /// A value with at most `depth` levels of ops under it, or one that is in scope.
    fn value(&mut self, ty: &Type, depth: u32) -> String {
        let known: Vec<String> = self.scope.values.iter().filter(|it| it.1 == *ty).map(|it| it.0.clone()).collect();
        if !known.is_empty() && self.one_in(if depth == 0 { 2 } else { 6 }) {
            return self.pick(&known[known.len().saturating_sub(4)..]);
        }
        let cell = self.scope.cells.iter().rfind(|cell| cell.1 == *ty).map(|cell| cell.0.clone());
        let value = match (depth, self.rng.u8(..12), cell) {
            (0, 0..4, Some(cell)) => self.text.op(format!("memref.load {cell}[] : memref<{ty}>")),
            (0, 10.., _) => return self.any_constant(ty),
            (0, ..) => (self.style.leaf)(self, ty),
            (_, 0..2, _) => self.control(ty, depth - 1),
            (_, 2..6, _) => (self.style.compound)(self, ty, depth - 1),
            _ => self.arithmetic(ty, depth - 1),
        };
        self.scope.values.push((value.clone(), ty.clone()));
        value
    }

    /// One is as deep as it may be, and the other mostly a leaf, which keeps programs small.
    fn pair(&mut self, ty: &Type, depth: u32) -> [String; 2] {
        let other = if self.one_in(4) { depth } else { 0 };
        let depths = self.pick(&[[depth, other], [other, depth]]);
        depths.map(|depth| self.value(ty, depth))
    }

    /// Writes the inside of a region.
    fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = write(self);
        self.scope = outer;
        result
    }

    /// An operator that gives the same bits in any order.
    fn combiner(&mut self, element: DType) -> &'static str {
        match element.is_float() {
            true => self.pick(&["maximumf", "minimumf"]),
            false => self.pick(&["addi", "addi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui"]),
        }
    }
}
