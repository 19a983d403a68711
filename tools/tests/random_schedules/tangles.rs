//! Imperfect nests that read and write the same few buffers, in every way that the affine dialect has.

use fastrand::Rng;

use crate::nest::{Array, Bounds, Expression, SIDE, Writer};

const FOLDS: [&str; 6] = ["add", "add", "add", "sub", "max", "min"];

struct Tangle {
    out: Writer,
    writable: Vec<Array>,
    /// Values from earlier statements that are in scope.
    values: Vec<String>,
    /// How many more statements and guards there may be.
    room: i32,
}

/// Floats have no flags, so their results must agree to the bit.
pub fn generate(mut rng: Rng) -> Writer {
    let (element, room) = (["i32", "i32", "i64", "f32", "f64"][rng.usize(..5)], rng.i32(1..6));
    let out = Writer::new(rng, element, "");
    let mut this = Tangle { writable: out.arguments[..5].to_vec(), out, values: Vec::new(), room };
    if this.out.one_in(6) {
        this.view();
    }
    while this.room > 0 {
        this.nest();
    }
    this.out
}

impl Tangle {
    /// Adds another name for a row of a matrix.
    fn view(&mut self) {
        let Array { name, ty, .. } = &self.writable[0];
        let (row, element) = (self.out.rng.i64(12..16), self.out.element);
        let offset = if ty.contains("x?") { "?".into() } else { (row * SIDE).to_string() };
        let view = format!("memref<{SIDE}x{element}, strided<[1], offset: {offset}>>");
        let name = self.out.text.op(format!("memref.subview {name}[{row}, 0] [1, {SIDE}] [1, 1] : {ty} to {view}"));
        self.writable.push(Array { name, ty: view, rank: 1 });
    }

    fn scoped(&mut self, write: impl FnOnce(&mut Self)) {
        let (depth, writable, values) = (self.out.indices.len(), self.writable.len(), self.values.len());
        write(self);
        self.out.close_to(depth);
        self.writable.truncate(writable);
        self.values.truncate(values);
    }

    fn nest(&mut self) {
        self.scoped(|this| {
            let bounds = this.out.bounds();
            this.out.open(&bounds);
            this.body();
        });
    }

    fn body(&mut self) {
        self.part();
        while self.room > 0 && self.out.one_in(2) {
            self.part();
        }
    }

    fn part(&mut self) {
        let depth = self.out.indices.len();
        match self.out.rng.u8(..20) {
            0..6 if depth < 3 => self.nest(),
            6..12 if depth < 2 => self.nest(),
            12 if self.room > 0 => self.guard(),
            13 if depth < 3 => self.carried(),
            14 if depth < 3 && self.room > 0 => self.scratch(),
            15 if self.out.one_in(3) => self.irregular(),
            _ => self.statement(),
        }
    }

    fn guard(&mut self) {
        self.room -= 1;
        let condition = |_| {
            let (lhs, rhs) = (self.subscript(), self.subscript().times(-1));
            format!("{} {} 0", lhs.plus(rhs).plus(self.out.rng.i64(0..3)).text, self.out.pick(&[">=", ">=", "=="]))
        };
        let conditions = [(); 2].map(condition);
        let count = self.out.pick(&[1, 1, 2]);
        self.out.text.line(format!("affine.if {} {{", self.out.set(&conditions[..count])));
        self.scoped(Self::body);
        if self.out.one_in(2) {
            self.out.text.line("} else {".into());
            self.scoped(Self::body);
        }
        self.out.text.line("}".into());
    }

    /// A loop that carries a value, which is then stored.
    fn carried(&mut self) {
        let (start, bounds, element) = (self.operand(), self.out.bounds(), self.out.element);
        let (result, total) = (self.out.text.name(), self.out.text.name());
        self.scoped(|this| {
            let carries = format!("iter_args({total} = {start}) -> {element} ");
            this.out.open_with(&bounds, &format!("{result} = "), &carries);
            if this.out.one_in(4) {
                this.values.push(total.clone());
                this.statement();
            }
            let (value, fold) = (this.value(), this.out.pick(&FOLDS));
            let next = this.out.combine(fold, &total, &value);
            this.out.text.line(format!("affine.yield {next} : {element}"));
        });
        let (array, at) = self.target();
        self.out.store(&result, &array, &at);
        self.values.push(result);
        self.room -= 1;
    }

    /// A buffer that is filled, and then used like any other.
    fn scratch(&mut self) {
        let rank = self.out.rng.usize(..2);
        let array = self.out.local("alloca", rank);
        self.scoped(|this| {
            let at: Vec<_> = (0..rank).map(|_| this.out.open(&Bounds::new(-12, SIDE - 12))).collect();
            let value = this.operand();
            this.out.store(&value, &array, &at);
        });
        self.writable.extend([array.clone(), array.clone(), array]);
        self.part();
    }

    /// A statement that is not affine: a histogram, or a print.
    fn irregular(&mut self) {
        self.room -= 1;
        let (value, element) = (self.value(), self.out.element);
        if self.out.is_float() || self.out.one_in(4) {
            let index = self.out.pick(&self.out.indices.clone()).text;
            return self.out.text.line(format!("vector.print %{index} : index"));
        }
        let (mask, Array { name, ty, .. }) = (self.out.text.constant(15, element), self.writable[2].clone());
        let bits = self.out.text.op(format!("arith.andi {value}, {mask} : {element}"));
        let bin = self.out.text.op(format!("arith.index_cast {bits} : {element} to index"));
        let old = self.out.text.op(format!("memref.load {name}[{bin}] : {ty}"));
        let new = self.out.combine("add", &old, &value);
        self.out.text.line(format!("memref.store {new}, {name}[{bin}] : {ty}"));
    }

    fn statement(&mut self) {
        self.room -= 1;
        let (value, (array, at)) = (self.value(), self.target());
        if self.out.one_in(2) {
            let fold = self.out.pick(&FOLDS);
            self.out.update(fold, &value, &array, &at);
        } else {
            self.out.store(&value, &array, &at);
        }
        self.values.push(value);
    }

    fn value(&mut self) -> String {
        (0..self.out.rng.u8(..3)).fold(self.operand(), |lhs: String, _| {
            let (stem, rhs) = (self.out.pick(&["add", "sub", "mul"]), self.operand());
            self.out.combine(stem, &lhs, &rhs)
        })
    }

    fn operand(&mut self) -> String {
        let (array, at) = match self.out.rng.u8(..12) {
            0 => return self.out.number(),
            1 | 2 if !self.values.is_empty() => return self.out.pick(&self.values),
            3 if !self.out.is_float() => {
                let (index, element) = (self.out.pick(&self.out.indices.clone()).text, self.out.element);
                return self.out.text.op(format!("arith.index_cast %{index} : index to {element}"));
            }
            4..8 => self.target(),
            _ => (self.out.arguments[5].clone(), self.subscripts(2)),
        };
        self.out.load(&array, &at)
    }

    fn target(&mut self) -> (Array, Vec<Expression>) {
        let array = self.out.pick(&self.writable);
        let at = self.subscripts(array.rank);
        (array, at)
    }

    /// Mostly neighbours of the enclosing indices in order, so that dependences are short and many steps are legal.
    fn subscripts(&mut self, rank: usize) -> Vec<Expression> {
        let first = self.out.rng.usize(..=self.out.indices.len().saturating_sub(rank));
        let subscript = |depth: usize| match self.out.indices.get(depth).cloned() {
            Some(index) if !self.out.one_in(5) => index.plus(self.out.pick(&[0, 0, 0, 0, 1, -1, 2])),
            _ => self.subscript(),
        };
        (first..first + rank).map(subscript).collect()
    }

    fn subscript(&mut self) -> Expression {
        let [index, other] = [(); 2].map(|()| self.out.pick(&self.out.indices.clone()));
        match self.out.rng.u8(..12) {
            0 => self.out.rng.i64(0..4).into(),
            1 => index.plus(other),
            2 => index.times(2).plus(self.out.rng.i64(0..2)),
            3 => index.times(-1).plus(Expression::symbol(0)),
            4 => index.floor_div(self.out.rng.i64(2..4)),
            5 => index.plus(other).modulo(self.out.rng.i64(2..5)),
            6 => index.plus(Expression::symbol(1)),
            _ => index,
        }
    }
}
