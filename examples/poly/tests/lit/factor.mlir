// RUN: poly-opt %s --poly-factor

!p = !poly.poly<3>

func.func @common_factor(%a: !p, %b: !p, %c: !p) -> !p {
  %ab = poly.mul %a, %b : !p
  %ca = poly.mul %c, %a : !p
  %sum = poly.add %ab, %ca : !p
  return %sum : !p
}

func.func @product_is_needed_anyway(%a: !p, %b: !p, %c: !p) -> (!p, !p) {
  %ab = poly.mul %a, %b : !p
  %ac = poly.mul %a, %c : !p
  %sum = poly.add %ab, %ac : !p
  return %sum, %ab : !p, !p
}
