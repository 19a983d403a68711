// RUN: tegula-opt %s --convert-scf-to-cf --check-semantics
// One value goes through `scf.condition` twice.
func.func @repeated(%start: i8) -> i8 {
  %one = arith.constant 1 : i8
  %out:2 = scf.while (%x = %start) : (i8) -> (i8, i8) {
    %more = arith.cmpi sgt, %x, %one : i8
    %half = scf.if %more -> i8 {
      %0 = arith.shrsi %x, %one : i8
      scf.yield %0 : i8
    } else {
      scf.yield %x : i8
    }
    scf.condition(%more) %half, %half : i8, i8
  } do {
  ^bb0(%a: i8, %b: i8):
    %next = arith.andi %a, %b : i8
    scf.yield %next : i8
  }
  return %out#1 : i8
}

// The case differs from 1 only in its high bits.
func.func @wide_case(%i: index, %x: i8, %y: i8) -> i8 {
  %0 = scf.index_switch %i -> i8
  case 4294967297 {
    scf.yield %x : i8
  }
  default {
    %1 = scf.execute_region -> i8 {
      cf.br ^exit(%y : i8)
    ^exit(%z: i8):
      scf.yield %z : i8
    }
    scf.yield %1 : i8
  }
  return %0 : i8
}

// The value after the last does not fit an index.
func.func @near_the_limit() -> index {
  %lower = arith.constant 9223372036854775800 : index
  %upper = arith.constant 9223372036854775807 : index
  %step = arith.constant 5 : index
  %total = scf.parallel (%i) = (%lower) to (%upper) step (%step) init (%step) -> index {
    scf.reduce(%i : index) {
    ^bb0(%a: index, %b: index):
      %sum = arith.addi %a, %b : index
      scf.reduce.return %sum : index
    }
  }
  return %total : index
}

func.func @grid(%out: memref<2x3xindex>) {
  scf.forall (%i, %j) in (2, 3) {
    memref.store %j, %out[%i, %j] : memref<2x3xindex>
  }
  return
}
