// RUN: tegula-opt %s --split-input-file --verify-diagnostics
// expected-error @+1 {{has no body, so it must be `private`}}
func.func @f()
// -----
func.func @f(%x: i32) -> f32 {
  // expected-error @+1 {{gives (i32), but its function returns (f32)}}
  return %x : i32
}
// -----
func.func @f(%c: i1) {
  // expected-error @+1 {{must end its first region with `scf.yield`}}
  scf.if %c {
    func.return
  }
  return
}
// -----
func.func @f(%c: i1) {
  // expected-error @+1 {{has results, so it needs an `else` region}}
  %0 = scf.if %c -> i1 {
    scf.yield %c : i1
  }
  return
}
// -----
func.func @f(%n: index) {
  // expected-error @+1 {{needs (index) from its body, which gives ()}}
  %0 = scf.for %i = %n to %n step %n iter_args(%x = %n) -> index {
  }
  return
}
// -----
func.func @f(%c: i1) {
  // expected-error @+1 {{must end its first region with `scf.condition`}}
  scf.while : () -> () {
    scf.yield
  } do {
    scf.yield
  }
  return
}
// -----
func.func @f(%c: i1) {
  // expected-error @+1 {{passes (i1) to a block that takes ()}}
  cf.br ^next(%c : i1)
^next:
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{must end a region of `scf.for`}}
  scf.yield
}
