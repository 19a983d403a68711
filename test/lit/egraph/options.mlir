// RUN: tegula-opt %s --egraph='sets= rules=Inputs/own.rules explain statistics' 2>&1
// RUN: tegula-opt %s --egraph=rules=Inputs/unsound.rules -o %t 2>&1
// RUN: not tegula-opt %s --egraph=rules=Inputs/absent.rules 2>&1
// RUN: not tegula-opt %s --egraph=sets=intger 2>&1
func.func @f(%x: i32, %y: i32, %z: i32) -> i32 {
  %0 = arith.addi %x, %z : i32
  %1 = arith.addi %y, %0 : i32
  %2 = arith.subi %1, %z : i32
  return %2 : i32
}
