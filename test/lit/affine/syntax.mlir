// RUN: tegula-opt %s

#pair = affine_map<(d0)[s0] -> (d0, s0 - 1)>

func.func @loops(%n: index, %x: f32) -> f32 {
  affine.for %i = -2 to %n step 3 {
    affine.for %j = max #pair(%i)[%n] to affine_map<(d0) -> (d0 + 8)>(%i) {
    } {tag}
  }
  %last = affine.for %i = 0 to min #pair(%n)[%n] iter_args(%carried = %x) -> f32 {
    affine.yield %carried : f32
  }
  %sum, %top = affine.parallel (%i, %j) = (0, max(%n, 1)) to (min(symbol(%n), 4), 8) step (1, 2)
      reduce ("addf", "maximumf") -> (f32, f32) {
    affine.yield %x, %last : f32, f32
  }
  return %sum : f32
}

func.func @conditions(%i: index, %n: index, %x: f32, %y: f32) -> f32 {
  affine.if affine_set<(d0) : (d0 mod 2 == 0)>(%i) {
  }
  %chosen = affine.if affine_set<(d0)[s0] : (d0 >= 0, d0 <= s0)>(%i)[%n] -> f32 {
    affine.yield %x : f32
  } else {
    affine.yield %y : f32
  }
  return %chosen : f32
}

func.func @indices(%a: memref<?x8xf32>, %cell: memref<f32>, %i: index, %n: index) {
  %0 = affine.apply affine_map<(d0)[s0] -> (d0 floordiv s0)>(%i)[%n]
  %1 = affine.min #pair(%0)[%n]
  %2 = affine.max #pair(%1)[%n]
  %x = affine.load %a[%i * 2 + 1, symbol(%n) - %2] : memref<?x8xf32>
  affine.store %x, %cell[] : memref<f32>
  %v = affine.vector_load %a[%i, 0] : memref<?x8xf32>, vector<4xf32>
  affine.vector_store %v, %a[%i, 4] : memref<?x8xf32>, vector<4xf32>
  %y = "affine.load"(%a, %i, %i) <{map = affine_map<(d0, d1) -> (d0, d1)>}> : (memref<?x8xf32>, index, index) -> f32
  return
}

// Constants, pure ops on symbols, and the sizes of some memrefs are symbols wherever they are.
func.func @symbols(%a: memref<?xf32>, %n: index) {
  affine.for %i = 0 to 4 {
    %c0 = arith.constant 0 : index
    %size = memref.dim %a, %c0 : memref<?xf32>
    %total = arith.addi %size, %n : index
    %local = memref.alloc(%total) : memref<?xf32>
    %again = memref.dim %local, %c0 : memref<?xf32>
    affine.for %j = 0 to %again {
    }
  }
  return
}
