// RUN: tegula-opt %s --split-input-file --apply-schedule='steps="unroll-jam S0.i 2"' --expand-schedule \
// RUN:   --check-semantics -o /dev/null

// Each jam is legal only because the copies do not share what is around the inner loop. Expansion takes that away.

func.func @always_taken(%a: memref<4x3xi32>, %last: memref<i32>) {
  affine.for %i = 0 to 4 {
    affine.if affine_set<(i) : (2 - (i * 2) mod 3 >= 0)>(%i) {
      affine.for %j = 0 to 3 {
        %x = affine.load %a[%i, %j] : memref<4x3xi32>
        %old = affine.load %last[] : memref<i32>
        %new = arith.subi %x, %old : i32
        affine.store %new, %last[] : memref<i32>
      }
    }
  }
  return
}

// -----

func.func @runs_once(%a: memref<4x3xi32>, %last: memref<i32>) {
  affine.for %i = 0 to 4 {
    affine.for %row = affine_map<(i) -> (i)>(%i) to affine_map<(i) -> (i + 1)>(%i) {
      affine.for %j = 0 to 3 {
        %x = affine.load %a[%row, %j] : memref<4x3xi32>
        %old = affine.load %last[] : memref<i32>
        %new = arith.subi %x, %old : i32
        affine.store %new, %last[] : memref<i32>
      }
    }
  }
  return
}
