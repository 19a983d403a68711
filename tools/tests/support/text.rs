//! Writing the body of a kernel, with a fresh name for each value.

use std::fmt::{self, Display, Write};

#[derive(Default)]
pub struct Text {
    lines: String,
    names: usize,
}

pub fn tensor(shape: &[usize], element: &str) -> String {
    format!("tensor<{}{element}>", shape.iter().map(|size| format!("{size}x")).collect::<String>())
}

impl Text {
    pub fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    pub fn line(&mut self, line: String) {
        writeln!(self.lines, "{line}").unwrap();
    }

    pub fn op(&mut self, op: String) -> String {
        let name = self.name();
        self.line(format!("{name} = {op}"));
        name
    }

    pub fn constant(&mut self, value: impl Display, ty: &str) -> String {
        self.op(format!("arith.constant {value} : {ty}"))
    }

    /// Spreads a vector along `axis` over the other axis.
    pub fn spread(&mut self, vector: &str, shape: [usize; 2], axis: usize, element: &str) -> String {
        let mut thin = [1, 1];
        thin[axis] = shape[axis];
        let [line, thin, whole] = [&[shape[axis]][..], &thin, &shape].map(|shape| tensor(shape, element));
        let thin_tile = self.op(format!("tile.reshape {vector} : {line} to {thin}"));
        self.op(format!("tile.broadcast {thin_tile} : {thin} to {whole}"))
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.lines)
    }
}
