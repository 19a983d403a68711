// RUN: sed -e '/WAS$/d' -e 's,^ *// NOW ,,' %s | not tegula equiv %s -
// Each rewrite is right on ordinary numbers, and wrong at one edge.

func.func @signed_zero(%x: f32) -> f32 {
  %zero = arith.constant 0.0 : f32
  %sum = arith.addf %x, %zero : f32
  return %sum : f32 // WAS
  // NOW return %x : f32
}

func.func @nan(%x: f32) -> i1 {
  %same = arith.cmpf oeq, %x, %x : f32 // WAS
  // NOW %same = arith.constant true
  return %same : i1
}

func.func @lowest(%x: i32) -> i1 {
  %zero = arith.constant 0 : i32
  %size = math.absi %x : i32
  %positive = arith.cmpi sge, %size, %zero : i32 // WAS
  // NOW %positive = arith.constant true
  return %positive : i1
}

func.func @empty_loop(%flag: memref<i32>, %tag: i32, %count: index) {
  affine.for %i = 0 to %count { // WAS
    affine.store %tag, %flag[] : memref<i32>
  } // WAS
  return
}

func.func @near_a_constant(%x: i64) -> i1 {
  %bound = arith.constant 987654321 : i64
  %below = arith.cmpi slt, %x, %bound : i64 // WAS
  // NOW %below = arith.cmpi sle, %x, %bound : i64
  return %below : i1
}

func.func @reassociated(%a: f32, %b: f32, %c: f32) -> f32 {
  %inner = arith.addf %a, %b : f32 // WAS
  %sum = arith.addf %inner, %c : f32 // WAS
  // NOW %inner = arith.addf %b, %c : f32
  // NOW %sum = arith.addf %a, %inner : f32
  return %sum : f32
}

func.func @more_poison(%x: i8) -> i8 {
  %twice = arith.addi %x, %x : i8 // WAS
  // NOW %twice = arith.addi %x, %x overflow<nsw> : i8
  return %twice : i8
}

func.func @speculated(%x: i32, %y: i32) -> i32 {
  // NOW %unused = arith.divui %x, %y : i32
  return %x : i32
}
