// RUN: tegula-opt %s --egraph
func.func @cancels(%x: i32, %y: i32, %z: i32) -> (i32, i32, i32) {
  %0 = arith.addi %x, %z : i32
  %1 = arith.addi %y, %0 : i32
  %2 = arith.subi %1, %z : i32
  %sum = arith.subi %2, %y : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %3 = arith.muli %y, %three : i32
  %4 = arith.shli %y, %one : i32
  %multiple = arith.subi %3, %4 : i32
  %ones = arith.constant -1 : i32
  %5 = arith.xori %y, %ones : i32
  %6 = arith.andi %z, %y : i32
  %7 = arith.andi %5, %z : i32
  %bits = arith.ori %6, %7 : i32
  return %sum, %multiple, %bits : i32, i32, i32
}

// Factoring pays in the first sum. In the second, the products are needed anyway.
func.func @shared_terms_count_once(%a: i32, %b: i32, %c: i32, %d: i32) -> (i32, i32, i32, i32) {
  %0 = arith.muli %a, %b overflow<nsw> : i32
  %1 = arith.muli %c, %a overflow<nsw> : i32
  %first = arith.addi %0, %1 overflow<nsw> : i32
  %2 = arith.muli %d, %b : i32
  %3 = arith.muli %d, %c : i32
  %second = arith.subi %2, %3 : i32
  return %first, %second, %2, %3 : i32, i32, i32, i32
}

// The sum that may be poison must not stand in for the one that wraps.
func.func @flags(%a: i32, %b: i32) -> (i32, i32) {
  %0 = arith.addi %a, %b overflow<nsw> : i32
  %1 = arith.addi %a, %b : i32
  return %0, %1 : i32, i32
}

func.func @strength(%a: i32, %b: i32) -> (i32, i32, i32) {
  %eight = arith.constant 8 : i32
  %0 = arith.divui %a, %eight : i32
  %1 = arith.remui %b, %eight : i32
  %may_trap = arith.divui %a, %a : i32
  return %0, %1, %may_trap : i32, i32, i32
}

// The two counts are equal because their operands turn out to be.
func.func @any_pure_op(%a: i32, %b: i32) -> i32 {
  %0 = arith.addi %a, %b : i32
  %1 = arith.subi %0, %b : i32
  %2 = math.ctpop %1 : i32
  %3 = math.ctpop %a : i32
  %4 = arith.xori %2, %3 : i32
  return %4 : i32
}
