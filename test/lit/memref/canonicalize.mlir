// RUN: tegula-opt %s --canonicalize

func.func @sizes(%n: index) -> (index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = memref.alloc(%n) : memref<4x?xf32>
  %any = memref.cast %a : memref<4x?xf32> to memref<?x?xf32>
  %rows = memref.dim %any, %c0 : memref<?x?xf32>
  %columns = memref.dim %any, %c1 : memref<?x?xf32>
  %rank = memref.rank %any : memref<?x?xf32>
  return %rows, %columns, %rank : index, index, index
}

func.func @same_view(%a: memref<4xf32>) {
  %whole = memref.subview %a[0] [4] [1] : memref<4xf32> to memref<4xf32>
  %any = memref.cast %whole : memref<4xf32> to memref<?xf32>
  %back = memref.cast %any : memref<?xf32> to memref<4xf32>
  memref.copy %a, %back : memref<4xf32> to memref<4xf32>
  return
}
