// RUN: tegula-opt %s --canonicalize

func.func @compose(%a: memref<?x?xf32>, %n: index, %x: f32) {
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  affine.for %i = %c2 to min affine_map<()[s0, s1] -> (s0, s1)>()[%n, %c8] {
    %row = affine.apply affine_map<(d0)[s0] -> (d0 * s0)>(%i)[%c2]
    %column = affine.apply affine_map<(d0, d1)[s0] -> (d1 + s0)>(%row, %i)[%n]
    affine.store %x, %a[%row + 1, %column] : memref<?x?xf32>
  }
  return
}

func.func @no_trips(%a: memref<f32>, %x: f32) -> (f32, f32) {
  %carried = affine.for %i = 4 to 4 iter_args(%y = %x) -> f32 {
    %z = affine.load %a[] : memref<f32>
    affine.yield %z : f32
  }
  %reduced = affine.parallel (%i, %j) = (0, 2) to (4, 0) reduce ("mulf") -> f32 {
    affine.yield %x : f32
  }
  return %carried, %reduced : f32, f32
}

func.func @one_trip(%a: memref<8xf32>, %x: f32) -> f32 {
  %carried = affine.for %i = 3 to 7 step 4 iter_args(%y = %x) -> f32 {
    affine.store %y, %a[%i] : memref<8xf32>
    affine.yield %y : f32
  }
  %reduced = affine.parallel (%i) = (5) to (6) reduce ("addf") -> f32 {
    %z = affine.load %a[%i] : memref<8xf32>
    affine.yield %z : f32
  }
  return %reduced : f32
}

func.func @known_condition(%i: index, %x: f32, %y: f32) -> f32 {
  %c3 = arith.constant 3 : index
  %chosen = affine.if affine_set<(d0, d1) : (d0 >= 0, d1 - 4 >= 0)>(%i, %c3) -> f32 {
    affine.yield %x : f32
  } else {
    affine.yield %y : f32
  }
  return %chosen : f32
}

func.func @unchanged_carried_value(%a: memref<8xf32>, %x: f32) -> f32 {
  %same = affine.for %i = 0 to 8 iter_args(%y = %x) -> f32 {
    affine.store %y, %a[%i] : memref<8xf32>
    affine.yield %y : f32
  }
  return %same : f32
}
