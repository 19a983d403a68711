// A nest with dependence distance (1,-2) must keep its result: rectangular tiling of it is illegal.
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu
// RUN: tegula-opt %s --inline --canonicalize --cse --loop-invariant-code-motion --lower-affine --canonicalize \
// RUN:   | tegula run - --entry main --device interp
// RUN: tegula-opt %s --affine-loop-tile=tile-size=3 | tegula run - --entry main --device interp
// RUN: tegula-opt %s --affine-loop-tile=tile-size=3 | tegula run - --entry main --device cpu

func.func @kernel(%g: memref<7x9xi32>) {
  affine.for %t = 1 to 7 {
    affine.for %x = 0 to 7 {
      %up = affine.load %g[%t - 1, %x + 2] : memref<7x9xi32>
      %me = affine.load %g[%t, %x] : memref<7x9xi32>
      %s = arith.addi %up, %me : i32
      affine.store %s, %g[%t, %x] : memref<7x9xi32>
    }
  }
  return
}
func.func @main() {
  %g = memref.alloc() : memref<7x9xi32>
  affine.for %t = 0 to 7 {
    affine.for %x = 0 to 9 {
      %k = affine.apply affine_map<(t, x) -> (t * 9 + x)>(%t, %x)
      %v = arith.index_cast %k : index to i32
      affine.store %v, %g[%t, %x] : memref<7x9xi32>
    }
  }
  func.call @kernel(%g) : (memref<7x9xi32>) -> ()
  %a = affine.load %g[2, 1] : memref<7x9xi32>
  %b = affine.load %g[3, 4] : memref<7x9xi32>
  %c = affine.load %g[6, 0] : memref<7x9xi32>
  vector.print %a : i32
  vector.print %b : i32
  vector.print %c : i32
  memref.dealloc %g : memref<7x9xi32>
  return
}
