//! Writing affine nests whose accesses stay in bounds.
//!
//! Expressions name the index of the loop at each depth `x0`, `x1`... and the two symbols `p0` and `p1`, and carry bounds
//! on their values.

use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::text::Text;

/// The size of each dimension of each buffer.
pub const SIDE: i64 = 48;
/// Where a subscript of zero lands, so that small negative ones are in bounds.
const ORIGIN: i64 = 12;
/// The values that `%p0` and `%p1` may have.
pub const SYMBOLS: [RangeInclusive<i64>; 2] = [0..=11, -3..=6];
/// The name and the rank of each buffer argument. The last two are never written.
pub const ARGUMENTS: [(&str, usize); 7] =
    [("%a", 2), ("%b", 2), ("%u", 1), ("%v", 1), ("%s", 0), ("%in", 2), ("%w", 2)];

#[derive(Clone)]
pub struct Expression {
    pub text: String,
    pub least: i64,
    pub greatest: i64,
}

impl From<i64> for Expression {
    fn from(value: i64) -> Self {
        Self { text: value.to_string(), least: value, greatest: value }
    }
}

impl Expression {
    pub fn symbol(number: usize) -> Self {
        Self { text: format!("p{number}"), least: *SYMBOLS[number].start(), greatest: *SYMBOLS[number].end() }
    }

    pub fn plus(&self, other: impl Into<Self>) -> Self {
        let Self { text, least, greatest } = other.into();
        Self { text: format!("{} + {text}", self.text), least: self.least + least, greatest: self.greatest + greatest }
    }

    pub fn times(&self, factor: i64) -> Self {
        let (a, b) = (self.least * factor, self.greatest * factor);
        Self { text: format!("({}) * {factor}", self.text), least: a.min(b), greatest: a.max(b) }
    }

    pub fn floor_div(&self, divisor: i64) -> Self {
        let [least, greatest] = [self.least, self.greatest].map(|bound| bound.div_euclid(divisor));
        Self { text: format!("({}) floordiv {divisor}", self.text), least, greatest }
    }

    pub fn modulo(&self, divisor: i64) -> Self {
        Self { text: format!("({}) mod {divisor}", self.text), least: 0, greatest: divisor - 1 }
    }

    /// As a subscript, which wraps round if it could be out of bounds.
    pub fn placed(&self) -> Self {
        let moved = self.plus(ORIGIN);
        if moved.least >= 0 && moved.greatest < SIDE { moved } else { moved.modulo(SIDE) }
    }
}

#[derive(Clone)]
pub struct Array {
    pub name: String,
    pub ty: String,
    pub rank: usize,
}

/// The greatest of `lower`, and each `step` from there below the least of `upper`.
#[derive(Clone)]
pub struct Bounds {
    pub lower: Vec<Expression>,
    pub upper: Vec<Expression>,
    pub step: i64,
}

impl Bounds {
    pub fn new(lower: impl Into<Expression>, upper: impl Into<Expression>) -> Self {
        Self { lower: vec![lower.into()], upper: vec![upper.into()], step: 1 }
    }
}

pub struct Writer {
    pub rng: Rng,
    pub text: Text,
    /// The type of every element.
    pub element: &'static str,
    /// The flags of every float op.
    pub flags: &'static str,
    /// The indices of the enclosing loops.
    pub indices: Vec<Expression>,
    pub arguments: Vec<Array>,
}

impl Writer {
    pub fn new(mut rng: Rng, element: &'static str, flags: &'static str) -> Self {
        let argument = |&(name, rank): &(&str, usize)| {
            let sizes = (0..rank).map(|_| if rng.u8(..4) == 0 { "?x".into() } else { format!("{SIDE}x") });
            Array { name: name.into(), ty: format!("memref<{}{element}>", sizes.collect::<String>()), rank }
        };
        let arguments = ARGUMENTS.iter().map(argument).collect();
        Self { rng, text: Text::default(), element, flags, indices: Vec::new(), arguments }
    }

    pub fn finish(self) -> String {
        let buffers: String = self.arguments.iter().map(|array| format!("{}: {}, ", array.name, array.ty)).collect();
        format!("func.func @random({buffers}%p0: index, %p1: index) {{\n{}return\n}}\n", self.text)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    pub fn is_float(&self) -> bool {
        self.element.starts_with('f')
    }

    /// `kind<(x0, ...)[p0, p1] link (body)>`, applied to everything in scope.
    fn applied(&self, kind: &str, link: &str, body: &str) -> String {
        let indices = self.indices.iter().map(|index| &*index.text).collect::<Vec<_>>().join(", ");
        format!("{kind}<({indices})[p0, p1] {link} ({body})>({})[%p0, %p1]", indices.replace('x', "%x"))
    }

    pub fn map(&self, results: &[Expression]) -> String {
        self.applied("affine_map", "->", &results.iter().map(|result| &*result.text).collect::<Vec<_>>().join(", "))
    }

    pub fn set(&self, conditions: &[String]) -> String {
        self.applied("affine_set", ":", &conditions.join(", "))
    }

    /// Starts a loop, between the texts `before` and `after`, and gives its index.
    pub fn open_with(&mut self, bounds: &Bounds, before: &str, after: &str) -> Expression {
        let least = bounds.lower.iter().map(|lower| lower.least).max().expect("there is a bound");
        let end = bounds.upper.iter().map(|upper| upper.greatest).min().expect("there is a bound");
        let index = Expression { text: format!("x{}", self.indices.len()), least, greatest: least.max(end - 1) };
        let (name, lower, upper, step) = (&index.text, self.map(&bounds.lower), self.map(&bounds.upper), bounds.step);
        self.text.line(format!("{before}affine.for %{name} = max {lower} to min {upper} step {step} {after}{{"));
        self.indices.push(index.clone());
        index
    }

    pub fn open(&mut self, bounds: &Bounds) -> Expression {
        self.open_with(bounds, "", "")
    }

    /// Ends loops until just `depth` are left.
    pub fn close_to(&mut self, depth: usize) {
        self.indices.drain(depth..).for_each(|_| self.text.line("}".into()));
    }

    /// Declares an uninitialised buffer.
    pub fn local(&mut self, op: &str, rank: usize) -> Array {
        let ty = format!("memref<{}{}>", format!("{SIDE}x").repeat(rank), self.element);
        Array { name: self.text.op(format!("memref.{op}() : {ty}")), ty, rank }
    }

    fn place(array: &Array, at: &[Expression]) -> String {
        let subscripts = at.iter().map(|each| each.placed().text).collect::<Vec<_>>().join(", ");
        let operands = subscripts.replace('x', "%x").replace("p0", "symbol(%p0)").replace("p1", "symbol(%p1)");
        format!("{}[{operands}] : {}", array.name, array.ty)
    }

    pub fn load(&mut self, array: &Array, at: &[Expression]) -> String {
        self.text.op(format!("affine.load {}", Self::place(array, at)))
    }

    /// Loads the nearest element that is within `bounds` in each dimension.
    pub fn load_clamped(&mut self, array: &Array, at: &[Expression], bounds: &[[Expression; 2]]) -> String {
        let clamp = |(wanted, [first, last]): (&Expression, &[Expression; 2])| {
            let below = self.text.op(format!("affine.min {}", self.map(&[wanted.placed(), last.placed()])));
            let first = self.text.op(format!("affine.apply {}", self.map(&[first.placed()])));
            self.text.op(format!("arith.maxsi {below}, {first} : index"))
        };
        let subscripts = at.iter().zip(bounds).map(clamp).collect::<Vec<_>>().join(", ");
        self.text.op(format!("memref.load {}[{subscripts}] : {}", array.name, array.ty))
    }

    pub fn store(&mut self, value: &str, array: &Array, at: &[Expression]) {
        self.text.line(format!("affine.store {value}, {}", Self::place(array, at)));
    }

    pub fn number(&mut self) -> String {
        let value = self.rng.i32(-2..4);
        self.text.constant(format!("{value}{}", if self.is_float() { ".0" } else { "" }), self.element)
    }

    /// `stem` is `add`, `sub`, `mul`, `max` or `min`.
    pub fn combine(&mut self, stem: &str, lhs: &str, rhs: &str) -> String {
        let suffix = match (self.is_float(), matches!(stem, "max" | "min")) {
            (true, true) => "imumf",
            (true, false) => "f",
            (false, true) => "si",
            (false, false) => "i",
        };
        self.text.op(format!("arith.{stem}{suffix} {lhs}, {rhs} {} : {}", self.flags, self.element))
    }

    /// Folds `value` into an element.
    pub fn update(&mut self, stem: &str, value: &str, array: &Array, at: &[Expression]) {
        let old = self.load(array, at);
        let new = self.combine(stem, &old, value);
        self.store(&new, array, at);
    }

    /// The bounds of a loop here: mostly those of a box, and else triangular, strided or empty.
    pub fn bounds(&mut self) -> Bounds {
        let mut known = self.indices.clone();
        known.push(Expression::symbol(1));
        let (outer, size) = (self.pick(&known), Expression::symbol(0));
        let mut bounds = if self.rng.bool() { Bounds::new(0, size) } else { Bounds::new(0, self.rng.i64(4..12)) };
        match self.rng.u8(..20) {
            0 | 1 => bounds.lower = vec![outer.plus(self.rng.i64(-1..2))],
            2 | 3 => bounds.upper = vec![outer.plus(self.rng.i64(0..3))],
            4 => bounds.lower = vec![self.rng.i64(-3..3).into()],
            5 => bounds.lower.push(outer.plus(-2)),
            6 => bounds.upper.push(outer.plus(4)),
            7 => bounds.upper = vec![outer.plus(5).floor_div(2)],
            8 => bounds = Bounds::new(outer.clone(), outer.plus(3)),
            9 => bounds.upper = vec![self.rng.i64(-1..3).into()],
            _ => {}
        }
        Bounds { step: if self.one_in(8) { self.rng.i64(2..4) } else { 1 }, ..bounds }
    }
}
