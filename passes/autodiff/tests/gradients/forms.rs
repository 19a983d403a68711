//! The shapes of the gradients that must be fast.

use crate::harness::{check, derive, noises, parse};

/// The `graph` ops, float ops and selects of a gradient, with a star for a boundary.
fn outline(text: &str, parameter: usize) -> String {
    let new = derive(&parse(text), parameter);
    let word = |op| {
        let name = new.name(op).split_once('.')?.1;
        let is_shown = name.ends_with('f') || ["define", "reduce", "read", "scatter", "select"].contains(&name);
        is_shown.then(|| format!("{name}{}", if new.attr(op, "boundary").is_some() { "*" } else { "" }))
    };
    new.walk(new.root()).filter_map(word).collect::<Vec<_>>().join(" ")
}

/// `y[indices] = kind over steps of a[left] * b[right]`.
fn product(ranks: [usize; 3], indices: &str, steps: &str, left: &str, right: &str) -> String {
    let [a, b, y] = ranks;
    let dims = |name: &str, rank: usize| -> String {
        (0..rank).map(|axis| format!("%{name}{axis} = graph.dim %{name}, {axis} : T{rank}\n")).collect()
    };
    format!(
        "func.func @f(%a: T{a}, %b: T{b}) -> T{y} {{ {}{}
           %zero = arith.constant 0.0 : f64  %two = arith.constant 2 : index  %four = arith.constant 4 : index
           %y = graph.define ({indices}) : T{y} {{
             %r = graph.reduce addf ({steps}) : f64 {{
               %p = graph.read %a{left} : T{a}  %q = graph.read %b{right} : T{b}
               %t = arith.mulf %p, %q : f64  graph.yield %t : f64 }}
             graph.yield %r : f64 }}
           return %y : T{y} }}",
        dims("a", a),
        dims("b", b)
    )
}

#[test]
fn a_product_gives_products() {
    let text = product([2, 2, 2], "%i < %a0, %j < %b1", "%k < %a1", "[%i, %k]", "[%k, %j]");
    assert_eq!(outline(&text, 0), "define reduce read read mulf");
    // Nothing says that `b` has no more rows than are read.
    assert_eq!(outline(&text, 1), "define reduce read read* mulf");
    check(&text, &noises(&[&[2, 3], &[4, 2]]));
    let equal = "%same = arith.cmpi eq, %a1, %b0 : index  cf.assert %same, \"sizes\"  %zero =";
    assert_eq!(outline(&text.replace("%zero =", equal), 1), "define reduce read read mulf");
    let whole = "func.func @f(%a: T2, %b: T2) -> T2 { %c = graph.matmul %a, %b : T2, T2 to T2  return %c : T2 }";
    assert_eq!([outline(whole, 0), outline(whole, 1)], ["define reduce read read mulf"; 2]);
}

#[test]
fn a_sum_gives_a_read() {
    let text = "func.func @f(%a: T2) -> T1 { %c = graph.sum %a along [1] : T2 to T1  return %c : T1 }";
    assert_eq!(outline(text, 0), "define read");
}

#[test]
fn a_convolution_gives_contractions() {
    let (indices, steps) = ("%o < %b0, %h < %four", "%c < %a0, %k < %b2");
    let convolution =
        |place: &str| product([2, 3, 2], indices, steps, &format!("[%c, {place}] constant %zero"), "[%o, %c, %k]");
    assert_eq!(outline(&convolution("%h + %k - 1"), 0), "define reduce read* read mulf");
    let strided = convolution("%h * 2 + %k * 3 - 1");
    assert_eq!(outline(&strided, 0), "define reduce read* read select mulf");
    check(&strided, &noises(&[&[2, 9], &[2, 2, 3]]));
}

#[test]
fn groups_do_not_loop_over_other_groups() {
    let text = product([1, 2, 1], "%o < %b0", "%c < 3", "[(%o floordiv 2) * 3 + %c]", "[%o, %c]");
    assert!(derive(&parse(&text), 0).to_string().contains("< 2)"));
    assert_eq!(outline(&text, 0), "define reduce read* read* mulf");
    check(&text, &noises(&[&[9], &[5, 3]]));
}

#[test]
fn halves_are_summed_in_single_precision() {
    let text = "func.func @f(%a: tensor<2x3xf16>, %b: tensor<3x4xf16>) -> tensor<2x4xf16> {
      %c = graph.matmul %a, %b : tensor<2x3xf16>, tensor<3x4xf16> to tensor<2x4xf16>  return %c : tensor<2x4xf16> }";
    assert_eq!(outline(text, 0), "define reduce read extf read extf mulf truncf");
}
