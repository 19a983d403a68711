// RUN: sed -e '/WAS$/d' -e 's,^ *// NOW ,,' %s | tegula equiv %s -
// Each rewrite changes only what was poison, undefined, unspecified or free to round another way.

func.func @less_poison(%x: i8) -> i1 {
  %one = arith.constant 1 : i8
  %next = arith.addi %x, %one overflow<nsw> : i8
  %grew = arith.cmpi sgt, %next, %x : i8 // WAS
  // NOW %grew = arith.constant true
  return %grew : i1
}

func.func @less_undefined(%x: i32) -> i32 {
  %one = arith.divui %x, %x : i32 // WAS
  // NOW %one = arith.constant 1 : i32
  return %one : i32
}

func.func @uninitialised(%out: memref<i32>) {
  %cell = memref.alloca() : memref<i32>
  %any = memref.load %cell[] : memref<i32> // WAS
  // NOW %any = arith.constant 7 : i32
  memref.store %any, %out[] : memref<i32>
  return
}

func.func @sign_of_a_nan(%x: f32) -> (f32, i32) {
  %zero = arith.constant -0.0 : f32
  %negated = arith.subf %zero, %x : f32 // WAS
  // NOW %negated = arith.negf %x : f32
  %bits = arith.bitcast %negated : f32 to i32
  vector.print %negated : f32
  return %negated, %bits : f32, i32
}

func.func @reciprocal(%x: f32) -> f32 {
  %three = arith.constant 3.0 : f32 // WAS
  %third = arith.divf %x, %three fastmath<arcp> : f32 // WAS
  // NOW %factor = arith.constant 0.33333334 : f32
  // NOW %third = arith.mulf %x, %factor : f32
  vector.print %third : f32
  return %third : f32
}

func.func @independent(%data: memref<?xi32>, %tag: i32) {
  affine.for %i = 0 to 100 { // WAS
  // NOW affine.parallel (%i) = (0) to (100) {
    affine.store %tag, %data[%i] : memref<?xi32>
  }
  return
}

func.func private @specialised(%x: i32) -> i32 {
  return %x : i32 // WAS
  // NOW %known = arith.constant 3 : i32
  // NOW return %known : i32
}

func.func @caller() -> i32 {
  %three = arith.constant 3 : i32
  %got = call @specialised(%three) : (i32) -> i32
  return %got : i32
}
