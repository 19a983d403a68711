//! Definitions, reductions, reads, scans and scatters.

use crate::harness::{check, check_function, derive, gradient_inputs, list, noise, noises, number, parse, slope};

/// `y[i] = body`, for `i < n`.
fn over_n(body: &str) -> String {
    format!(
        "func.func @f(%x: T1, %s: f64, %n: index) -> T1 {{
           %d = graph.dim %x, 0 : T1
           %y = graph.define (%i < %n) : T1 {{ {body}\n graph.yield %r : f64 }}
           return %y : T1 }}"
    )
}

#[test]
fn each_subscript_with_each_boundary() {
    let subscripts = [
        "%i",
        "%i + 2",
        "%i * 3 - 2",
        "4 - %i * 2",
        "%i floordiv 2",
        "%i mod 3",
        "%i + %d - %n",
        "1",
        "(%i + 1) floordiv 2",
        "%i ceildiv 2",
        "(%i floordiv 2) * 3 + %i mod 2",
    ];
    for subscript in subscripts {
        for (boundary, size) in [("clamp", 4), ("wrap", 4), ("mirror", 4), ("constant %s", 4), ("constant %s", 7)] {
            let body = format!("%v = graph.read %x[{subscript}] {boundary} : T1  %r = math.sin %v : f64");
            check(&over_n(&body), &[noise(&[size], 1), number(0.3), number(6.0)]);
        }
    }
}

#[test]
fn each_kind_of_reduction_in_each_place() {
    for kind in ["addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf"] {
        let reduction = |size: &str, subscript: &str| {
            format!(
                "graph.reduce {kind} (%k < {size}) : f64 {{
                   %v = graph.read %x[{subscript}] : T1  %p = arith.mulf %v, %s : f64  graph.yield %p : f64 }}"
            )
        };
        let next = "%one = arith.constant 1 : index  %m = arith.addi %i, %one : index";
        let bodies = [
            format!("%r = {}", reduction("3", "%i * 2 + %k")),
            format!("%r = {}", reduction("2", "%i * 2 + %k")),
            format!("%t = {}  %v = graph.read %x[%i] : T1  %r = arith.divf %t, %v : f64", reduction("%d", "%k")),
            format!("{next}  %r = {}", reduction("%m", "%k")),
            format!("{next}  %t = {}  %r = math.tanh %t : f64", reduction("%m", "%i + %k")),
            format!(
                "{next}  %r = graph.reduce addf (%j < %i) : f64 {{
                   %t = {}  %u = math.sin %t : f64  graph.yield %u : f64 }}",
                reduction("2", "%j + %k")
            ),
            format!(
                "%r = graph.reduce maximumf (%j < 2) : f64 {{ %t = {}  graph.yield %t : f64 }}",
                reduction("2", "%i + %j * 3 + %k")
            ),
        ];
        for body in bodies {
            check(&over_n(&body), &[noise(&[8], 1), number(-1.3), number(3.0)]);
        }
        let alone =
            format!("func.func @f(%x: T1, %s: f64) -> f64 {{ %r = {}  return %r : f64 }}", reduction("3", "%k"));
        check(&alone, &noises(&[&[4], &[]]));
    }
}

#[test]
fn zeros_and_ties() {
    let total = |kind: &str, elements: &[f64]| {
        let body =
            format!("%r = graph.reduce {kind} (%k < %d) : f64 {{ %v = graph.read %x[%k] : T1  graph.yield %v : f64 }}");
        slope(&over_n(&body), 0, &[list(elements), number(0.0), number(1.0)])
    };
    assert_eq!(total("mulf", &[2.0, 0.0, 3.0]), [0.0, 6.0, 0.0]);
    assert_eq!(total("mulf", &[2.0, 0.0, 0.0]), [0.0; 3]);
    assert_eq!(total("maximumf", &[2.0, 1.0, 2.0]), [0.5, 0.0, 0.5]);
    assert_eq!(total("maximumf", &[2.0, f64::NAN, 2.0]), [0.0, 1.0, 0.0]);
    assert_eq!(total("minnumf", &[2.0, f64::NAN, 2.0]), [0.5, 0.0, 0.5]);
    assert_eq!(total("addf", &[]), [0.0; 0]);
}

#[test]
fn combiners() {
    let biased = "%r = graph.reduce (%k < %d) init(%s) : f64 {
                    %v = graph.read %x[%k] : T1  %p = arith.mulf %v, %v : f64  graph.yield %p : f64
                  } combine (%a, %b) { %c = arith.addf %b, %a : f64  graph.yield %c : f64 }";
    check(&over_n(biased), &[noise(&[3], 1), number(0.5), number(2.0)]);
    let pair = "%r, %at = graph.reduce (%k < %d) init(%s, %d) : f64, index {
                  %v = graph.read %x[%k] : T1  graph.yield %v, %k : f64, index
                } combine (%a, %p, %b, %q) {
                  %c = arith.maximumf %a, %b : f64  %e = arith.minsi %p, %q : index  graph.yield %c, %e : f64, index }";
    for start in [-2.0, 2.0] {
        check(&over_n(pair), &[noise(&[3], 1), number(start), number(2.0)]);
    }
}

#[test]
fn sparse_product() {
    let text = "func.func @f(%values: T1, %x: T2, %offsets: I1, %columns: I1, %n: index) -> T2 {
      %m = graph.dim %x, 1 : T2
      %y = graph.define (%i < %n, %j < %m) : T2 {
        %start = graph.read %offsets[%i] : I1
        %end = graph.read %offsets[%i + 1] : I1
        %count = arith.subi %end, %start : index
        %r = graph.reduce addf (%k < %count) : f64 {
          %column = graph.read %columns[%start + %k] : I1
          %a = graph.read %values[%start + %k] : T1
          %b = graph.read %x[%column, %j] : T2
          %p = arith.mulf %a, %b : f64
          graph.yield %p : f64
        }
        graph.yield %r : f64
      }
      return %y : T2 }";
    let structure = [list(&[0.0, 1.0, 1.0, 4.0, 4.0]), list(&[2.0, 0.0, 2.0, 1.0]), number(4.0)];
    check(text, &[&noises(&[&[4], &[3, 2]])[..], &structure].concat());
}

#[test]
fn whole_tensors_and_several_results() {
    let text = "func.func @f(%a: T3, %b: T3, %c: T1, %s: f64) -> (T1, index, T2, T3) {
      %p = graph.matmul %a, %b : T3, T3 to T3
      %n = graph.dim %p, 0 : T3
      %m = graph.dim %p, 1 : T3
      %bias = graph.broadcast %c along [0, 1] (%n, %m) : T1 to T3
      %q = arith.addf %p, %bias : T3
      %t = math.tanh %q : T3
      %u = graph.transpose %t [2, 0, 1] : T3 to T3
      %v = graph.sum %u along [1] : T3 to T2
      %k = graph.dim %c, 0 : T1
      %count = arith.muli %k, %m : index
      %flat = graph.reshape %v (%count) : T2 to T1
      %e = math.exp %s : f64
      %scale = graph.broadcast %e along [0] (%count) : f64 to T1
      %w = arith.mulf %flat, %scale : T1
      return %w, %n, %v, %a : T1, index, T2, T3 }";
    check(text, &noises(&[&[2, 2, 3], &[2, 3, 4], &[4], &[]]));
}

#[test]
fn fields_diagonals_and_reads_that_stand_alone() {
    let text = "func.func @f(%x: T2) -> (T1, T1) {
      %n = graph.dim %x, 0 : T2
      %corner = graph.read %x[0, %n - 1] : T2
      %field = graph.define (%i) : !graph.field<f64, 1> {
        %v = graph.read %x[%i, %i] clamp : T2  %p = arith.mulf %v, %corner : f64  graph.yield %p : f64 }
      %y:2 = graph.define (%i < %n) : T1, T1 {
        %a = graph.read %field[%i - 1] : !graph.field<f64, 1>
        %b = graph.read %x[%i, %i] : T2
        %c = math.exp %b : f64
        %p = arith.mulf %a, %c : f64
        graph.yield %p, %c : f64, f64 }
      return %y#0, %y#1 : T1, T1 }";
    check(text, &noises(&[&[3, 3]]));
    // A gradient is a graph, so it has one too.
    let function = parse(text);
    check_function(&derive(&function, 0), &gradient_inputs(&function, &noises(&[&[3, 3]])));
}

#[test]
fn a_select_guards_earlier_stages() {
    let whole = "func.func @f(%x: tensor<2xf64>) -> tensor<2xf64> {
      %zero = arith.constant dense<0.0> : tensor<2xf64>
      %c = arith.cmpf ogt, %x, %zero : tensor<2xf64>
      %s = math.sqrt %x : tensor<2xf64>
      %t = math.log %s : tensor<2xf64>
      %r = arith.select %c, %t, %zero : tensor<2xi1>, tensor<2xf64>
      return %r : tensor<2xf64> }";
    assert_eq!(slope(whole, 0, &[list(&[-1.0, 4.0])]), [0.0, 0.125]);
    let sum = "%t = graph.reduce addf (%k < 1) : f64 {
                 %v = graph.read %x[%i + %k] : T1  %l = math.log %v : f64  graph.yield %l : f64 }
               %v = graph.read %x[%i] : T1  %c = arith.cmpf ogt, %v, %s : f64  %r = arith.select %c, %t, %s : f64";
    assert_eq!(slope(&over_n(sum), 0, &[list(&[0.0, 4.0]), number(0.0), number(2.0)]), [0.0, 0.25]);
}

#[test]
fn scans() {
    for kind in ["addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf"] {
        for along in ["0", "1", "1 reverse"] {
            let text = format!(
                "func.func @f(%x: T2) -> T2 {{ %r = graph.scan {kind} %x along {along} : T2  return %r : T2 }}"
            );
            check(&text, &noises(&[&[3, 4]]));
        }
    }
    let scan =
        |kind| format!("func.func @f(%x: T1) -> T1 {{ %r = graph.scan {kind} %x along 0 : T1  return %r : T1 }}");
    check(&scan("mulf"), &[list(&[2.0, 3.0, 0.0, 5.0, 0.0, 7.0])]);
    assert_eq!(slope(&scan("maximumf"), 0, &[list(&[1.0, 0.0, 1.0, 0.0, 0.0])]), [2.0, 0.0, 3.0, 0.0, 0.0]);
}

#[test]
fn scatters() {
    let scatter = |kind: &str| {
        format!(
            "func.func @f(%into: T1, %x: T1, %s: f64, %places: I1) -> T1 {{
               %n = graph.dim %x, 0 : T1
               %r = graph.scatter {kind} %into (%i < %n) : T1 {{
                 %v = graph.read %x[%i] : T1  %p = arith.mulf %v, %s : f64  %at = graph.read %places[%i] : I1
                 graph.yield %p, %at : f64, index }}
               return %r : T1 }}"
        )
    };
    let places = list(&[1.0, 3.0, 1.0, -1.0, 0.0, 9.0]);
    for kind in ["addf", "assign", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf"] {
        check(&scatter(kind), &[noise(&[4], 1), noise(&[6], 2), number(0.9), places.clone()]);
    }
    let (into, x) = (list(&[0.0, 2.0, 0.0, 4.0]), list(&[2.0, 0.0, 2.0, 1.0, 0.0, 1.0]));
    let inputs = [into, x, number(1.0), places];
    check(&scatter("mulf"), &inputs);
    assert_eq!(slope(&scatter("maximumf"), 0, &inputs), [0.5, 1.0 / 3.0, 1.0, 1.0]);
}
