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
// -----
func.func @f() {
  // expected-error @+1 {{names `@g`, which is no function of this module}}
  %0 = func.constant @g : () -> ()
  return
}
// -----
func.func @f(%i: index) {
  // expected-error @+1 {{has the case 1 twice}}
  scf.index_switch %i case 1 { } case 1 { } default { }
  return
}
// -----
func.func @f(%i: index, %x: f32) {
  // expected-error @+1 {{needs (f32) from its body, which gives ()}}
  %0 = scf.parallel (%j) = (%i) to (%i) step (%i) init (%x) -> f32 { }
  return
}
// -----
func.func @f(%x: i32) {
  // expected-error @+1 {{to share out its operands among 1 cases}}
  "cf.switch"(%x)[^next, ^next] <{case_operand_segments = array<i32: 7>, case_values = dense<1> : vector<1xi32>, operandSegmentSizes = array<i32: 1, 0, 0>}> : (i32) -> ()
^next:
  return
}
