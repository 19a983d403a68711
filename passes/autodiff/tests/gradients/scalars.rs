//! Each rule, and its edges.

use tegula_autodiff::gradient;

use crate::harness::{check, derive, number, parse, slope};

fn function(body: &str) -> String {
    format!("func.func @f(%x: f64, %y: f64, %z: f64) -> f64 {{ {body}\n return %r : f64 }}")
}

fn slopes(body: &str, at: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|parameter| slope(&function(body), parameter, &at.map(number))[0])
}

#[test]
fn each_rule_matches_differences() {
    let unary = "absf ceil floor round roundeven trunc cbrt exp exp2 expm1 log1p erf erfc sin cos tan asin acos atan \
                 sinh cosh tanh asinh atanh";
    let mut bodies: Vec<String> = unary.split(' ').map(|name| format!("%r = math.{name} %x : f64")).collect();
    bodies.extend("sqrt rsqrt log log2 log10 acosh".split(' ').map(|name| format!("%r = math.{name} %z : f64")));
    let binary = "arith.addf arith.subf arith.mulf arith.divf arith.remf arith.maximumf arith.minimumf arith.maxnumf \
                  arith.minnumf math.copysign math.atan2";
    bodies.extend(binary.split(' ').map(|name| format!("%r = {name} %x, %y : f64")));
    bodies.extend(
        [
            "%r = arith.negf %x : f64",
            "%r = math.powf %z, %x : f64",
            "%r = math.fma %x, %y, %z : f64",
            "%r = math.clampf %x to [%y, %z] : f64",
            "%r = math.clampf %z to [%x, %y] : f64",
            "%n = arith.constant -3 : i32  %r = math.fpowi %x, %n : f64, i32",
            "%s, %c = math.sincos %x : f64  %r = arith.divf %s, %c : f64",
            "%c = arith.cmpf olt, %x, %y : f64  %p = arith.mulf %x, %z : f64  %r = arith.select %c, %p, %x : f64",
            "%n = arith.fptosi %z : f64 to i32  %w = arith.sitofp %n : i32 to f64  %r = arith.mulf %w, %z : f64",
        ]
        .map(String::from),
    );
    for body in bodies {
        for at in [[0.7, 0.3, 1.6], [-0.7, 0.3, 2.2], [0.2, -0.9, 1.1]] {
            check(&function(&body), &at.map(number));
        }
    }
}

#[test]
fn edges_are_as_in_pytorch() {
    assert_eq!(slopes("%r = math.absf %x : f64", [0.0; 3]), [0.0; 3]);
    assert_eq!(slopes("%r = math.copysign %x, %y : f64", [0.0, -1.0, 0.0]), [0.0; 3]);
    assert_eq!(slopes("%r = arith.maximumf %x, %y : f64", [1.0; 3]), [0.5, 0.5, 0.0]);
    assert_eq!(slopes("%r = arith.minimumf %x, %y : f64", [f64::NAN, 1.0, 0.0]), [1.0, 1.0, 0.0]);
    assert_eq!(slopes("%r = arith.maxnumf %x, %y : f64", [1.0; 3]), [0.5, 0.5, 0.0]);
    assert_eq!(slopes("%r = arith.minnumf %x, %y : f64", [f64::NAN, 1.0, 0.0]), [0.0, 1.0, 0.0]);
    assert_eq!(slopes("%r = math.powf %x, %y : f64", [0.0; 3]), [0.0; 3]);
    assert_eq!(slopes("%r = math.powf %x, %y : f64", [0.0, 2.0, 0.0]), [0.0; 3]);
    assert_eq!(slopes("%r = math.atan2 %x, %y : f64", [0.0; 3]), [0.0; 3]);
    assert_eq!(slopes("%r = math.clampf %x to [%y, %z] : f64", [1.0, 1.0, 2.0]), [0.5, 0.5, 0.0]);
    assert_eq!(slopes("%r = math.clampf %x to [%y, %z] : f64", [1.0; 3]), [1.0, 0.0, 0.0]);
    assert_eq!(slopes("%r = math.sqrt %x : f64", [0.0; 3])[0], f64::INFINITY);
}

#[test]
fn a_branch_that_is_turned_down_adds_nothing() {
    let softplus = "%e = math.exp %x : f64  %l = math.log1p %e : f64  %c = arith.cmpf ogt, %x, %y : f64
                    %r = arith.select %c, %x, %l : f64";
    assert_eq!(slopes(softplus, [1000.0, 20.0, 0.0]), [1.0, 0.0, 0.0]);
    let shared = "%s = math.sqrt %x : f64  %c = arith.cmpf ogt, %x, %y : f64  %d = arith.cmpf ogt, %x, %z : f64
                  %a = arith.select %c, %s, %y : f64  %b = arith.select %d, %s, %x : f64  %r = arith.addf %a, %b : f64";
    assert_eq!(slopes(shared, [-1.0, 0.0, 0.0]), [1.0, 1.0, 0.0]);
    assert_eq!(slopes(shared, [4.0, 5.0, 0.0]), [0.25, 1.0, 0.0]);
}

#[test]
fn results_are_used_unless_they_were_rounded() {
    let text = |text| derive(&parse(text), 0).to_string();
    let tanh = text("func.func @f(%x: f32) -> f32 { %r = math.tanh %x : f32  return %r : f32 }");
    assert!(!tanh.contains("math.tanh"), "{tanh}");
    let half = "func.func @f(%x: f16) -> f16 { %w = arith.extf %x : f16 to f32  %t = math.tanh %w : f32
                %r = arith.truncf %t : f32 to f16  return %r : f16 }";
    assert!(text(half).contains("math.tanh"));
    // The result rounds to 1, whose slope would be 0.
    assert!((slope(half, 0, &[number(5.0)])[0] * 5f64.cosh().powi(2) - 1.0).abs() < 2e-3);
}

#[test]
fn refusals_name_the_cause() {
    let refusal = |text: &str, parameter| gradient(&parse(text), parameter).unwrap_err().to_string();
    let branch = function(
        "%c = arith.cmpf olt, %x, %y : f64
                           %r = scf.if %c -> f64 { scf.yield %x : f64 } else { scf.yield %y : f64 }",
    );
    assert!(refusal(&branch, 0).contains("scf.if"));
    assert!(gradient(&parse(&branch), 2).is_ok());
    assert!(refusal(&branch, 3).contains("no parameter 3"));
    assert!(refusal("func.func @f(%n: i32) { return }", 0).contains("is i32"));
    assert!(refusal("func.func private @f(f32) -> f32", 0).contains("one block"));
}
