// RUN: tegula-opt %s --canonicalize --check-semantics
// RUN: tegula run %s --device interp --entry main
// RUN: not tegula run %s --device cpu --entry main

// The element is squared where it is, and then survives the move to a longer buffer: 9.
func.func @main() -> f32 {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %three = arith.constant 3.0 : f32
  %short = memref.alloc() : memref<2xf32>
  memref.alloca_scope {
    %unread = memref.alloca(%c8) : memref<?xf32>
    memref.store %three, %unread[%c1] : memref<?xf32>
    memref.store %three, %short[%c1] : memref<2xf32>
  }
  %new = memref.generic_atomic_rmw %short[%c1] : memref<2xf32> {
  ^bb0(%old: f32):
    %square = arith.mulf %old, %old : f32
    memref.atomic_yield %square : f32
  }
  %long = memref.realloc %short(%c8) : memref<2xf32> to memref<?xf32>
  %kept = memref.load %long[%c1] : memref<?xf32>
  memref.dealloc %long : memref<?xf32>
  return %kept : f32
}

// The size is what the shape held when it was read, so the load goes before the store.
func.func @reshaped(%m: memref<8xf32>, %shape: memref<2xindex>) -> index {
  %c1 = arith.constant 1 : index
  %reshaped = memref.reshape %m(%shape) : (memref<8xf32>, memref<2xindex>) -> memref<?x?xf32>
  memref.store %c1, %shape[%c1] : memref<2xindex>
  %columns = memref.dim %reshaped, %c1 : memref<?x?xf32>
  return %columns : index
}
