// RUN: tegula-opt %s

memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]> {alignment = 64}
memref.global @scratch : memref<4xi8> = uninitialized
memref.global @elsewhere : memref<i32>

func.func @ops(%n: index, %p: !llvm.ptr) {
  %a = memref.alloc(%n) {alignment = 64} : memref<?x8xf32>
  %pointers = memref.alloca() : memref<4x!llvm.ptr>
  memref.store %p, %pointers[%n] : memref<4x!llvm.ptr>
  %row = memref.subview %a[%n, 2] [1, 2] [1, 3] : memref<?x8xf32> to memref<2xf32, strided<[3], offset: ?>>
  %table = memref.get_global @table : memref<2xf32>
  memref.copy %table, %row : memref<2xf32> to memref<2xf32, strided<[3], offset: ?>>
  %any = memref.cast %a : memref<?x8xf32> to memref<*xf32>
  %rank = memref.rank %any : memref<*xf32>
  %size = memref.dim %any, %n : memref<*xf32>
  %flat = memref.reinterpret_cast %any to offset: [0], sizes: [%size], strides: [1] : memref<*xf32> to memref<?xf32>
  %x = memref.load %flat[%n] : memref<?xf32>
  memref.dealloc %a : memref<?x8xf32>
  return
}
