// RUN: tegula-opt %s --lower-affine --cse

func.func @loop(%a: memref<?xf32>, %n: index, %x: f32) {
  affine.for %i = 1 to min affine_map<()[s0] -> (s0, 64)>()[%n] step 2 {
    affine.if affine_set<(d0) : (d0 mod 4 == 0, d0 - 8 >= 0)>(%i) {
      affine.store %x, %a[%i floordiv 2] : memref<?xf32>
    }
  }
  return
}

func.func @parallel(%a: memref<4x8xf32>) -> f32 {
  %top = affine.parallel (%i, %j) = (0, 0) to (4, 8) reduce ("maximumf") -> f32 {
    %x = affine.load %a[%i, %j] : memref<4x8xf32>
    affine.yield %x : f32
  }
  return %top : f32
}

func.func @symbolic_divisor(%i: index, %n: index) -> index {
  %0 = affine.apply affine_map<(d0)[s0] -> (d0 ceildiv s0)>(%i)[%n]
  return %0 : index
}
