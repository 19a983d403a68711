//! Matrix products and convolutions under fast-math. Their elements are small integers, so every order gives one sum.

use fastrand::Rng;

use crate::nest::{Bounds, Expression, Writer};

pub fn generate(mut rng: Rng) -> Writer {
    let element = ["f32", "f64"][rng.usize(..2)];
    let mut out = Writer::new(rng, element, "fastmath<fast>");
    let (result, scale) = (out.arguments[0].clone(), out.number());
    let mut indices = Vec::new();
    let is_in_order = out.one_in(2);
    for depth in 0..3 {
        if depth == 2 && is_in_order && out.one_in(2) {
            out.update("mul", &scale, &result, &indices);
        }
        let bounds = out.bounds();
        indices.push(out.open(&bounds));
    }
    if !is_in_order {
        out.rng.shuffle(&mut indices);
    }
    let [row, column, depth] = [0, 1, 2].map(|role| indices[role].clone());
    let tap = if out.one_in(4) { out.open(&Bounds::new(0, 3)) } else { 0.into() };
    let product = |out: &mut Writer| {
        let lhs = operand(out, [row.plus(tap.clone()), depth.clone()]);
        let lhs = if out.one_in(3) { out.combine("mul", &scale, &lhs) } else { lhs };
        let rhs = operand(out, [depth.plus(tap.times(2)), column.clone()]);
        out.combine("mul", &lhs, &rhs)
    };
    let mut sum = product(&mut out);
    if out.one_in(4) {
        let second = product(&mut out);
        sum = out.combine("add", &sum, &second);
    }
    let fold = out.pick(&["add", "add", "sub"]);
    out.update(fold, &sum, &result, &[row, column]);
    out.close_to(0);
    out
}

/// An element of an input, which may be transposed.
fn operand(out: &mut Writer, mut at: [Expression; 2]) -> String {
    if out.one_in(3) {
        at.reverse();
    }
    let array = out.arguments[out.rng.usize(5..7)].clone();
    out.load(&array, &at)
}
