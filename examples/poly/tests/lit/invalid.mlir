// RUN: poly-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a polynomial has from 1 to 64 terms}}
func.func private @empty(!poly.poly<0>)

// -----

// expected-error @+1 {{each coefficient must fit in an i32}}
%0 = poly.constant #poly.coefficients<4294967296> : !poly.poly<1>

// -----

// expected-error @+1 {{has more coefficients than !poly.poly<1>}}
%0 = poly.constant #poly.coefficients<1, 2> : !poly.poly<1>

// -----

func.func @integers(%a: i32) {
  // expected-error @+1 {{must be a polynomial}}
  %0 = poly.add %a, %a : i32
  return
}
