// RUN: tegula-opt %s --egraph

// Each difference is as cheap without `%all`, but that goes only if both are rewritten.
func.func @users_give_up_a_term_together(%a: i32, %b: i32, %c: i32) -> (i32, i32, i32) {
  %pair = arith.addi %a, %b : i32
  %all = arith.addi %pair, %c : i32
  %first = arith.subi %all, %a : i32
  %second = arith.subi %all, %b : i32
  return %pair, %first, %second : i32, i32, i32
}

func.func @a_term_that_is_needed_twice_is_built_once(%a: i32, %b: i32, %c: i32) -> i32 {
  %0 = arith.addi %a, %c : i32
  %1 = arith.addi %0, %b : i32
  %sum = arith.subi %1, %c : i32
  %square = arith.muli %sum, %sum : i32
  return %square : i32
}

// Other forms cost as much, so the order and the flags stay.
func.func @keeps_its_shape(%a: i32, %b: i32, %c: i32) -> i32 {
  %0 = arith.addi %c, %a overflow<nsw> : i32
  %1 = arith.addi %b, %0 overflow<nsw> : i32
  return %1 : i32
}
