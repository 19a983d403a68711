// RUN: tegula-opt %s --affine-loop-invariant-code-motion -o %t && tegula equiv %s %t
// RUN: tegula-opt %s --affine-loop-invariant-code-motion

func.func @scaled_row(%a: memref<4xf32>, %b: memref<4x8xf32>, %alpha: f32) {
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 8 {
      %x = affine.load %a[%i] : memref<4xf32>
      %scale = arith.mulf %alpha, %x : f32
      %y = affine.load %b[%i, %j] : memref<4x8xf32>
      %product = arith.mulf %scale, %y : f32
      affine.store %product, %b[%i, %j] : memref<4x8xf32>
    }
  }
  return
}

// If the loop does not run, there may be no element to read, and nothing is written.
func.func @may_not_run(%a: memref<?xi32>, %flag: memref<i32>, %n: index) {
  affine.for %i = 0 to affine_map<()[s0] -> (s0 mod 4 - 1)>()[%n] {
    %x = affine.load %a[0] : memref<?xi32>
    affine.store %x, %flag[] : memref<i32>
  }
  return
}

// The loop overwrites `%a[3]` on its way, and the division traps unless the loop is empty.
func.func @stays(%a: memref<8xi32>, %x: i32, %y: i32, %n: index) {
  affine.for %i = 0 to min affine_map<()[s0] -> (s0, 8)>()[%n] {
    %old = affine.load %a[3] : memref<8xi32>
    %quotient = arith.divui %x, %y : i32
    %new = arith.addi %old, %quotient : i32
    affine.store %new, %a[%i] : memref<8xi32>
  }
  return
}
