// The digit loop carries a value through memory and must stay sequential inside the parallel lane loop.
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu
// RUN: tegula-opt %s --inline --canonicalize --cse --loop-invariant-code-motion --lower-affine --canonicalize \
// RUN:   | tegula run - --entry main --device interp
// RUN: tegula-opt %s --affine-parallelize | tegula run - --entry main --device interp
// RUN: tegula-opt %s --affine-parallelize | tegula run - --entry main --device cpu

func.func @kernel(%digits: memref<3x4xi32>, %value: memref<3xi32>, %base: i32) {
  affine.parallel (%lane) = (0) to (3) {
    affine.for %d = 0 to 4 {
      %old = affine.load %value[%lane] : memref<3xi32>
      %x = affine.load %digits[%lane, %d] : memref<3x4xi32>
      %shifted = arith.muli %old, %base : i32
      %new = arith.addi %shifted, %x : i32
      affine.store %new, %value[%lane] : memref<3xi32>
    }
  }
  return
}
func.func @main() {
  %zero = arith.constant 0 : i32
  %ten = arith.constant 10 : i32
  %digits = memref.alloc() : memref<3x4xi32>
  %value = memref.alloc() : memref<3xi32>
  affine.for %l = 0 to 3 {
    affine.store %zero, %value[%l] : memref<3xi32>
    affine.for %d = 0 to 4 {
      %k = affine.apply affine_map<(l, d) -> (l * 2 + d + 1)>(%l, %d)
      %v = arith.index_cast %k : index to i32
      affine.store %v, %digits[%l, %d] : memref<3x4xi32>
    }
  }
  func.call @kernel(%digits, %value, %ten) : (memref<3x4xi32>, memref<3xi32>, i32) -> ()
  %a = affine.load %value[0] : memref<3xi32>
  %b = affine.load %value[1] : memref<3xi32>
  %c = affine.load %value[2] : memref<3xi32>
  vector.print %a : i32
  vector.print %b : i32
  vector.print %c : i32
  memref.dealloc %digits : memref<3x4xi32>
  memref.dealloc %value : memref<3xi32>
  return
}
