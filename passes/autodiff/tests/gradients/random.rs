//! Random chains of stages, with random nests of reductions and random subscripts.

use std::fmt::Write;

use fastrand::Rng;

use crate::harness::{check, noises};

struct Generator {
    random: Rng,
    text: String,
    /// Each has two axes.
    tensors: Vec<String>,
    names: usize,
}

impl Generator {
    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.random.usize(..items.len())]
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn emit(&mut self, op: String) -> String {
        let name = self.name();
        writeln!(self.text, "{name} = {op}").unwrap();
        name
    }

    fn subscript(&mut self, indices: &[String]) -> String {
        let mut terms = vec![self.pick(&["0", "0", "0", "1", "-1", "%n - 2"]).to_string()];
        for _ in 0..*self.pick(&[0, 1, 1, 1, 1, 2, 2, 3]) {
            let (index, form) =
                (self.pick(indices), self.pick(&["", "", "", "* 2", "* -1", "* 3", "floordiv 2", "mod 2"]));
            terms.push(format!("{index} {form}"));
        }
        terms.join(" + ")
    }

    fn read(&mut self, indices: &[String]) -> String {
        let (tensors, row, column) = (self.tensors.clone(), self.subscript(indices), self.subscript(indices));
        let (tensor, boundary) = (self.pick(&tensors), self.pick(&["clamp", "wrap", "mirror", "constant %s"]));
        let boundary = self.pick(&[boundary, "constant %zero", "constant %zero"]).to_string();
        self.emit(format!("graph.read {tensor}[{row}, {column}] {boundary} : T2"))
    }

    fn reduction(&mut self, indices: &[String], depth: usize) -> String {
        let (name, index, outer) = (self.name(), self.name(), self.pick(indices));
        // A maximum of nothing is infinite, so it gets a size that is positive.
        let choices =
            [("addf", "2"), ("addf", "%n"), ("addf", outer), ("mulf", outer), ("mulf", "2"), ("maximumf", "2")];
        let &(kind, size) = self.pick(&choices);
        writeln!(self.text, "{name} = graph.reduce {kind} ({index} < {size}) : f64 {{").unwrap();
        let indices = [indices, std::slice::from_ref(&index)].concat();
        let mut element = self.expression(&indices, depth);
        if kind == "maximumf" {
            // Differences cannot tell how a tie is shared, so each turn gets an offset of its own.
            let whole = self.emit(format!("arith.index_cast {index} : index to i32"));
            let turn = self.emit(format!("arith.sitofp {whole} : i32 to f64"));
            element = self.emit(format!("math.fma {turn}, %offset, {element} : f64"));
        }
        writeln!(self.text, "graph.yield {element} : f64 }}").unwrap();
        name
    }

    fn expression(&mut self, indices: &[String], depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.read(indices) };
        let choice = self.random.usize(..8);
        if choice < 3 {
            return self.reduction(indices, depth);
        }
        let first = self.expression(indices, depth);
        if choice == 3 {
            return self.emit(format!("math.sin {first} : f64"));
        }
        let second = if self.random.u8(..5) == 0 { "%s".to_owned() } else { self.expression(indices, depth) };
        if choice == 4 {
            let condition = self.emit(format!("arith.cmpf ogt, {first}, %offset : f64"));
            return self.emit(format!("arith.select {condition}, {first}, {second} : f64"));
        }
        self.emit(format!("arith.{} {first}, {second} : f64", ["addf", "mulf", "mulf"][choice - 5]))
    }

    fn stage(&mut self) {
        let (name, indices) = (self.name(), [self.name(), self.name()]);
        let sizes = [self.pick(&["%n", "%m"]), self.pick(&["%n", "%m"])];
        writeln!(
            self.text,
            "{name} = graph.define ({} < {}, {} < {}) : T2 {{",
            indices[0], sizes[0], indices[1], sizes[1]
        )
        .unwrap();
        let depth = self.random.usize(1..4);
        let element = self.expression(&indices, depth);
        writeln!(self.text, "graph.yield {element} : f64 }}").unwrap();
        self.tensors.push(name);
    }
}

#[test]
fn random_graphs_match_differences() {
    for seed in 0..300 {
        let text = "func.func @f(%x: T2, %w: T2, %s: f64) -> (T2, T2) {
                      %n = graph.dim %x, 0 : T2  %m = graph.dim %x, 1 : T2
                      %zero = arith.constant 0.0 : f64  %offset = arith.constant 0.137 : f64\n";
        let tensors = vec!["%x".to_owned(), "%w".to_owned()];
        let mut generator = Generator { random: Rng::with_seed(seed), text: text.to_owned(), tensors, names: 0 };
        (0..=seed % 3).for_each(|_| generator.stage());
        let [.., first, second] = &generator.tensors[..] else { unreachable!() };
        check(&format!("{} return {first}, {second} : T2, T2 }}", generator.text), &noises(&[&[3, 2], &[2, 4], &[]]));
    }
}
