// RUN: tegula-opt %s --affine-simplify-structures -o %t && tegula equiv %s %t
// RUN: tegula-opt %s --affine-simplify-structures --mlir-print-local-scope

func.func @decided(%a: memref<64xi32>, %b: memref<8x8xi32>, %x: i32) {
  affine.for %io = 0 to 64 step 8 {
    affine.for %i = affine_map<(d0) -> (d0)>(%io) to min affine_map<(d0) -> (d0 + 8, 64)>(%io) {
      affine.if affine_set<(d0, d1) : (d0 - d1 >= 0, d0 - 3 >= 0)>(%i, %io) {
        affine.store %x, %a[(%i floordiv 4) * 4 + %i mod 4] : memref<64xi32>
      }
      affine.if affine_set<(d0) : (d0 - 64 >= 0)>(%i) {
        affine.store %x, %a[%i] : memref<64xi32>
      } else {
        affine.store %x, %b[%io mod 8 + %i floordiv 64, (%io * 8 + %i) mod 8] : memref<8x8xi32>
      }
    }
  }
  affine.for %i = 6 to 6 {
    affine.store %x, %a[0] : memref<64xi32>
  }
  return
}

// Below zero, the quotient is not zero and the remainder is not the index.
func.func @negative(%a: memref<2x8xindex>) {
  affine.for %i = -8 to 0 {
    affine.store %i, %a[%i floordiv 8 + 1, %i mod 8] : memref<2x8xindex>
  }
  return
}
