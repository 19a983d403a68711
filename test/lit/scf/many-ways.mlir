// Switches, parallel loops and calls through a value.
// RUN: tegula-opt %s
// RUN: tegula run %s --device interp --entry main
// RUN: tegula run %s --device cpu --entry main
func.func @classify(%flag: i32) -> i32 {
  %ten = arith.constant 10 : i32
  cf.switch %flag : i32, [
    default: ^done(%flag : i32),
    -1: ^done(%ten : i32),
    4: ^pick
  ]
^pick:
  %index = arith.index_cast %flag : i32 to index
  %picked = scf.index_switch %index -> i32
  case 4 {
    %square = arith.muli %flag, %flag : i32
    scf.yield %square : i32
  }
  default {
    scf.yield %ten : i32
  }
  %small = arith.cmpi slt, %picked, %ten : i32
  cf.cond_br %small weights([1, 9]), ^done(%ten : i32), ^done(%picked : i32)
^done(%result: i32):
  return %result : i32
}

// 10 for -1, 16 for 4, and the others as they are: 10 + 0 + 1 + 2 + 3 + 16 and the 100 that the sum starts as.
func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %start = arith.constant 100 : i32
  %classify = func.constant @classify : (i32) -> i32
  %table = memref.alloca() : memref<6xi32>
  scf.forall (%i) = (-1) to (5) step (%c1) {
    %flag = arith.index_cast %i : index to i32
    %class = func.call_indirect %classify(%flag) : (i32) -> i32
    %slot = arith.addi %i, %c1 : index
    memref.store %class, %table[%slot] : memref<6xi32>
  }
  %sum = scf.parallel (%i) = (%c0) to (%c6) step (%c1) init (%start) -> i32 {
    %class = memref.load %table[%i] : memref<6xi32>
    scf.reduce(%class : i32) {
    ^bb0(%lhs: i32, %rhs: i32):
      %both = arith.addi %lhs, %rhs : i32
      scf.reduce.return %both : i32
    }
  }
  return %sum : i32
}
