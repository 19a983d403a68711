// RUN: tegula-opt %s --canonicalize --check-semantics
func.func @neighbours(%c: i1, %x: i32, %m: memref<2xi32>) -> (i32, i32) {
  %true = arith.constant true
  %not = arith.xori %c, %true : i1
  %a = scf.if %c -> i32 {
    %0 = affine.load %m[0] : memref<2xi32>
    scf.yield %0 : i32
  } else {
    scf.yield %x : i32
  }
  %b = scf.if %not -> i32 {
    scf.yield %a : i32
  } else {
    scf.if %c {
      affine.store %a, %m[1] : memref<2xi32>
    }
    scf.yield %x : i32
  }
  return %a, %b : i32, i32
}

func.func @spliced(%c: i1, %x: i32, %y: i32) -> i32 {
  %0 = scf.execute_region -> i32 {
    cf.cond_br %c, ^one, ^two
  ^one:
    scf.yield %x : i32
  ^two:
    scf.yield %y : i32
  }
  return %0 : i32
}

// The first argument of ^exit is dead, and the case 3 is the default.
func.func @switch(%flag: i8, %x: i8, %y: i8) -> i8 {
  cf.switch %flag : i8, [
    default: ^exit(%x, %x : i8, i8),
    1: ^hop(%y : i8),
    2: ^exit(%x, %flag : i8, i8),
    3: ^hop(%x : i8)
  ]
^hop(%z: i8):
  cf.br ^exit(%z, %z : i8, i8)
^exit(%dead: i8, %result: i8):
  return %result : i8
}

func.func @one_trip(%from: i32, %x: i32) -> i32 {
  %c4 = arith.constant 4 : i32
  %to = arith.addi %from, %c4 overflow<nsw> : i32
  %0 = scf.for %i = %from to %to step %c4 iter_args(%sum = %x) -> (i32) : i32 {
    %next = arith.addi %sum, %i : i32
    scf.yield %next : i32
  }
  return %0 : i32
}

func.func @parallel(%m: memref<4x4xindex>, %x: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.parallel (%i, %unit) = (%c0, %c0) to (%c4, %c1) step (%c1, %c1) {
    scf.parallel (%j) = (%c0) to (%c4) step (%c1) {
      %sum = arith.addi %j, %unit : index
      memref.store %sum, %m[%i, %j] : memref<4x4xindex>
    }
  }
  %0 = scf.parallel (%i) = (%c1) to (%c4) step (%c4) init (%x) -> index {
    scf.reduce(%c4 : index) {
    ^bb0(%lhs: index, %rhs: index):
      %product = arith.muli %lhs, %rhs : index
      scf.reduce.return %product : index
    }
  }
  return %0 : index
}
