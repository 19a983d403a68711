// RUN: tegula-opt %s --egraph --check-semantics
!T = tensor<4x4xi32>

// The result equals `%sum`, but the select may hide that sum's overflow, so the wrapping sum stays.
func.func @a_select_hides_poison(%a: i32, %b: i32, %c: i32, %flag: i1) -> (i32, i32) {
  %sum = arith.addi %a, %b overflow<nsw> : i32
  %chosen = arith.select %flag, %sum, %c : i32
  %wrapping = arith.addi %b, %a : i32
  %hidden = arith.xori %chosen, %wrapping : i32
  %again = arith.xori %hidden, %chosen : i32
  return %sum, %again : i32, i32
}

// Either arm's poison is the select's, since they are one value.
func.func @both_arms(%a: i32, %b: i32, %flag: i1) -> i32 {
  %0 = arith.addi %a, %b : i32
  %1 = arith.subi %0, %b : i32
  %2 = arith.select %flag, %a, %1 : i32
  return %2 : i32
}

// `%sum` is alive anyway, but it overflows at other elements than its transpose, so the last sum must not become it.
func.func @poison_is_by_element(%a: !T, %b: !T) -> (!T, !T) {
  %sum = arith.addi %a, %b overflow<nsw> : !T
  %turned = tile.transpose %sum [1, 0] : !T to !T
  %0 = arith.addi %turned, %a : !T
  %1 = arith.addi %0, %b : !T
  %2 = arith.subi %1, %turned : !T
  return %sum, %2 : !T, !T
}
