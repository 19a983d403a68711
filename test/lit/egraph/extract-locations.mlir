// RUN: tegula-opt %s --egraph --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

// CHECK: arith.addi %arg1, %arg2 : i32 loc("sum")
// CHECK-NEXT: arith.muli {{.*}} loc("sum")
func.func @new_ops_take_the_location_of_the_one_they_replace(%a: i32, %b: i32, %c: i32) -> i32 {
  %0 = arith.muli %a, %b : i32 loc("left")
  %1 = arith.muli %a, %c : i32 loc("right")
  %2 = arith.addi %0, %1 : i32 loc("sum")
  return %2 : i32
}
