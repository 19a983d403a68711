// RUN: poly run %s --device interp -- 10
// RUN: poly-opt %s --poly-factor --convert-poly-to-vector --check-semantics | poly run - --device interp -- 10
// RUN: poly-opt %s --convert-poly-to-vector --canonicalize

!p = !poly.poly<3>

// (1 + 2x)² + (1 + 2x)(-3 + x²) is -2 - 2x + 5x² once x³ is dropped, which is 478 at 10.
func.func @main(%x: i32) -> i32 {
  %p = poly.constant #poly.coefficients<1, 2> : !p
  %q = poly.constant #poly.coefficients<-3, 0, 1> : !p
  %pp = poly.mul %p, %p : !p
  %pq = poly.mul %p, %q : !p
  %sum = poly.add %pp, %pq : !p
  %value = poly.at %sum[%x] : !p
  return %value : i32
}
