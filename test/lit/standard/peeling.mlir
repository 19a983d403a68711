// RUN: tegula-opt %s --scf-for-loop-peeling --check-semantics
// RUN: tegula-opt %s --scf-for-loop-peeling=peel-front=true --check-semantics
func.func @tiles() -> index {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c10 = arith.constant 10 : index
  %total = scf.for %i = %c0 to %c10 step %c4 iter_args(%sum = %c0) -> index {
    %size = affine.min affine_map<(d0)[s0] -> (4, s0 - d0)>(%i)[%c10]
    %next = arith.addi %sum, %size : index
    scf.yield %next : index
  }
  return %total : index
}

// The bounds may be in the wrong order, and the step may then be zero. Neither loop may run then.
func.func @any_bounds(%lower: i8, %upper: i8, %step: i8) -> i8 {
  %total = scf.for %i = %lower to %upper step %step iter_args(%sum = %step) -> i8 : i8 {
    %next = arith.addi %sum, %i : i8
    scf.yield %next : i8
  }
  return %total : i8
}
