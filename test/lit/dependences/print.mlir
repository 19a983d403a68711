// RUN: tegula-opt %s --print-dependences -o /dev/null
// RUN: sed -n '/^func.func @stencil/,/^}/p' %s | tegula-opt --print-dependences=dot -o /dev/null
func.func @stencil(%a: memref<?x?xf32>, %n: index) {
  affine.for %i = 1 to %n {
    affine.for %j = 0 to %n {
      %x = affine.load %a[%i - 1, %j + 1] : memref<?x?xf32>
      affine.store %x, %a[%i, %j] : memref<?x?xf32>
    }
  }
  return
}

// Even and odd elements never meet, nor do the two halves. Three neighbours share a quotient.
func.func @strides(%a: memref<?xf32>, %b: memref<?xf32>, %c: memref<?xf32>, %n: index) {
  affine.for %i = 0 to %n step 2 {
    %x = affine.load %a[%i + 3] : memref<?xf32>
    affine.store %x, %a[%i] : memref<?xf32>
  }
  affine.for %i = 0 to %n {
    %x = affine.load %b[%i + symbol(%n)] : memref<?xf32>
    affine.store %x, %b[%i] : memref<?xf32>
    affine.store %x, %c[%i floordiv 3] : memref<?xf32>
  }
  return
}

// The views are folded into the subscripts.
func.func @views(%a: memref<16xf32>) {
  %tail = memref.subview %a[2] [14] [1] : memref<16xf32> to memref<14xf32, strided<[1], offset: 2>>
  affine.for %i = 0 to 14 {
    %x = affine.load %a[%i] : memref<16xf32>
    affine.store %x, %tail[%i] : memref<14xf32, strided<[1], offset: 2>>
  }
  return
}

func.func @may_alias(%a: memref<8xf32>, %b: memref<8xf32>) attributes {tile.may_alias} {
  affine.for %i = 0 to 8 {
    %x = affine.load %a[%i] : memref<8xf32>
    affine.store %x, %b[%i] : memref<8xf32>
  }
  return
}

// A bin may be any, but the counts may be added in any order.
func.func @histogram(%keys: memref<8xindex>, %bins: memref<4xi32>) {
  %one = arith.constant 1 : i32
  affine.for %i = 0 to 8 {
    %key = affine.load %keys[%i] : memref<8xindex>
    %old = memref.load %bins[%key] : memref<4xi32>
    %new = arith.addi %old, %one : i32
    memref.store %new, %bins[%key] : memref<4xi32>
  }
  return
}

// Each iteration has its own cell.
func.func @private(%a: memref<8xf32>) {
  affine.for %i = 0 to 8 {
    %cell = memref.alloca() : memref<2xf32>
    %x = affine.load %a[%i] : memref<8xf32>
    affine.store %x, %cell[0] : memref<2xf32>
    %y = affine.load %cell[0] : memref<2xf32>
    affine.store %y, %cell[1] : memref<2xf32>
  }
  return
}

func.func @opaque(%a: memref<8xf32>, %b: memref<8xf32>, %x: f32) {
  affine.for %i = 0 to 8 {
    affine.store %x, %a[%i] : memref<8xf32>
  }
  memref.copy %a, %b : memref<8xf32> to memref<8xf32>
  affine.for %i = 0 to 2 {
    vector.print %i : index
  }
  return
}
