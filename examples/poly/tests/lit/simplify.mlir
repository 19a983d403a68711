// RUN: poly-opt %s --poly-simplify

!p = !poly.poly<3>

// The products meet only once the sum is regrouped.
func.func @regroups_to_factor(%a: !p, %b: !p, %c: !p, %d: !p) -> !p {
  %ab = poly.mul %a, %b : !p
  %ca = poly.mul %c, %a : !p
  %part = poly.add %ab, %d : !p
  %sum = poly.add %part, %ca : !p
  return %sum : !p
}

// The two points are equal by the shipped rules for integers.
func.func @evaluates_once(%a: !p, %b: !p, %x: i32, %y: i32) -> i32 {
  %far = arith.addi %x, %y : i32
  %near = arith.subi %far, %y : i32
  %first = poly.at %a[%x] : !p
  %second = poly.at %b[%near] : !p
  %sum = arith.addi %first, %second : i32
  return %sum : i32
}
