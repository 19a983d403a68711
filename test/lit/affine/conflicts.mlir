// The interpreter finds iterations of a parallel loop that conflict, and lets the harmless ones be.
// RUN: not tegula run %s --device interp --entry recurrence
// RUN: not tegula run %s --device interp --entry overwritten_later
// RUN: not tegula run %s --device interp --entry outer_loop_through_a_call
// RUN: not tegula run %s --device interp --entry part_of_an_element
// RUN: not tegula run %s --device interp --entry atomic_and_plain
// RUN: tegula run %s --device interp --entry harmless
func.func @recurrence() {
  %a = memref.alloca() : memref<4xf32>
  affine.parallel (%i) = (1) to (4) {
    %x = affine.load %a[%i - 1] : memref<4xf32>
    affine.store %x, %a[%i] : memref<4xf32>
  }
  return
}

// The last iteration's own read must not hide those before it.
func.func @overwritten_later() {
  %a = memref.alloca() : memref<i8>
  affine.parallel (%i, %j) = (-2, 0) to (1, 2) {
    %x = affine.load %a[] : memref<i8>
    affine.if affine_set<(d0, d1) : (d0 + d1 - 1 == 0)>(%i, %j) {
      affine.store %x, %a[] : memref<i8>
    }
  }
  return
}

func.func private @clear(%row: memref<2xindex>) {
  %zero = arith.constant 0 : index
  scf.forall (%j) in (2) {
    memref.store %zero, %row[%j] : memref<2xindex>
  }
  return
}

func.func @outer_loop_through_a_call() {
  %a = memref.alloca() : memref<2xindex>
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c9 = arith.constant 9 : index
  scf.parallel (%i) = (%c0) to (%c9) step (%c3) {
    func.call @clear(%a) : (memref<2xindex>) -> ()
  }
  return
}

func.func @part_of_an_element() {
  %bytes = memref.alloca() : memref<8xi8>
  %c0 = arith.constant 0 : index
  %words = memref.view %bytes[%c0][] : memref<8xi8> to memref<2xi32>
  %one = arith.constant 1 : i32
  affine.parallel (%i) = (0) to (2) {
    %x = affine.load %bytes[%i + 2] : memref<8xi8>
    affine.store %one, %words[%i] : memref<2xi32>
  }
  return
}

func.func @atomic_and_plain() {
  %count = memref.alloca() : memref<i32>
  %one = arith.constant 1 : i32
  affine.parallel (%i) = (0) to (2) {
    %old = memref.atomic_rmw addi %one, %count[] : (i32, memref<i32>) -> i32
    %new = memref.load %count[] : memref<i32>
  }
  return
}

memref.global constant @weights : memref<2xi8> = dense<[3, 4]>

// Neighbouring bytes, a private buffer, a shared constant, atomic updates, and one loop after another.
func.func @harmless() {
  %total = memref.alloca() : memref<i8>
  %zero = arith.constant 0 : i8
  affine.store %zero, %total[] : memref<i8>
  affine.parallel (%i) = (0) to (3) {
    %own = memref.alloca() : memref<2xi8>
    affine.parallel (%j) = (0) to (2) {
      %weights = memref.get_global @weights : memref<2xi8>
      %weight = affine.load %weights[%j] : memref<2xi8>
      affine.store %weight, %own[%j] : memref<2xi8>
    }
    affine.parallel (%j) = (0) to (2) {
      %weight = affine.load %own[1 - %j] : memref<2xi8>
      %old = memref.atomic_rmw addi %weight, %total[] : (i8, memref<i8>) -> i8
      %new = memref.generic_atomic_rmw %total[] : memref<i8> {
      ^bb0(%sum: i8):
        %more = arith.addi %sum, %weight : i8
        memref.atomic_yield %more : i8
      }
    }
  }
  %sum = affine.load %total[] : memref<i8>
  vector.print %sum : i8
  return
}
