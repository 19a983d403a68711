//! Image pipelines: stages that each fill a local buffer from neighbourhoods of earlier ones.

use fastrand::Rng;

use crate::nest::{Array, Bounds, Expression, Writer};

/// How far a stage reads from its own position.
const REACH: i64 = 2;

struct Stages {
    out: Writer,
    /// The size of the result.
    sizes: [Expression; 2],
    /// Whether reads are clamped to that size. If not, each stage has a margin for the later ones.
    is_clamped: bool,
    /// The input, and each stage so far.
    sources: Vec<Array>,
}

pub fn generate(mut rng: Rng) -> Writer {
    let element = ["i32", "i32", "f32"][rng.usize(..3)];
    let mut out = Writer::new(rng, element, "");
    let sizes = [(); 2].map(|()| if out.one_in(2) { Expression::symbol(0) } else { out.rng.i64(3..12).into() });
    let mut this = Stages { sizes, is_clamped: out.one_in(3), sources: vec![out.arguments[5].clone()], out };
    for later in (1..=this.out.rng.i64(1..4)).rev() {
        let array = this.out.local("alloc", 2);
        this.stage(&array, if this.is_clamped { 0 } else { later * REACH });
        this.sources.push(array);
    }
    for result in 0..this.out.pick(&[1, 1, 1, 2]) {
        this.stage(&this.out.arguments[result].clone(), 0);
    }
    for Array { name, ty, .. } in &this.sources[1..] {
        this.out.text.line(format!("memref.dealloc {name} : {ty}"));
    }
    this.out
}

impl Stages {
    fn open(&mut self, margin: i64) -> [Expression; 2] {
        self.sizes.clone().map(|size| self.out.open(&Bounds::new(-margin, size.plus(margin))))
    }

    fn stage(&mut self, array: &Array, margin: i64) {
        let mut at = self.open(margin);
        let value = (0..self.out.rng.u8(..3)).fold(self.tap(&at), |sum, _| {
            let (stem, tap) = (self.out.pick(&["add", "sub", "mul"]), self.tap(&at));
            self.out.combine(stem, &sum, &tap)
        });
        self.out.store(&value, array, &at);
        if self.out.one_in(3) {
            // An update over a window, in the same nest or in its own.
            if self.out.one_in(2) {
                self.out.close_to(0);
                at = self.open(margin);
            }
            let (offset, mut from) = (self.out.open(&Bounds::new(-1, REACH + 1)), at.clone());
            let axis = self.out.rng.usize(..2);
            from[axis] = from[axis].plus(offset);
            let (value, fold) = (self.read(&from), self.out.pick(&["add", "add", "max"]));
            self.out.update(fold, &value, array, &at);
        }
        self.out.close_to(0);
    }

    fn tap(&mut self, at: &[Expression; 2]) -> String {
        let near = at.clone().map(|index| match self.out.rng.u8(..10) {
            0 => index.floor_div(2),
            1..5 => index.plus(self.out.rng.i64(-REACH..=REACH)),
            _ => index,
        });
        self.read(&near)
    }

    fn read(&mut self, at: &[Expression; 2]) -> String {
        let source = if self.out.one_in(4) {
            self.out.pick(&self.sources)
        } else {
            self.sources[self.sources.len() - 1].clone()
        };
        if self.is_clamped {
            self.out.load_clamped(&source, at, &self.sizes.clone().map(|size| [0.into(), size.plus(-1)]))
        } else {
            self.out.load(&source, at)
        }
    }
}
