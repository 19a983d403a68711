// RUN: poly-opt %s --canonicalize

func.func @identities(%p: !poly.poly<3>) -> (!poly.poly<3>, !poly.poly<3>) {
  %zero = poly.constant #poly.coefficients<0> : !poly.poly<3>
  %one = poly.constant #poly.coefficients<1, 0> : !poly.poly<3>
  %one_plus_x = poly.constant #poly.coefficients<1, 1> : !poly.poly<3>
  %sum = poly.add %zero, %p : !poly.poly<3>
  %same = poly.mul %sum, %one : !poly.poly<3>
  %other = poly.mul %p, %one_plus_x : !poly.poly<3>
  return %same, %other : !poly.poly<3>, !poly.poly<3>
}
