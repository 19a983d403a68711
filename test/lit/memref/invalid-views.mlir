// RUN: tegula-opt %s --split-input-file --verify-diagnostics
func.func @f(%m: memref<12xf32>) {
  // expected-error @+1 {{whose products are not those of memref<12xf32>}}
  %0 = memref.expand_shape %m [[0, 1]] output_shape [5, 2] : memref<12xf32> into memref<5x2xf32>
  return
}
// -----
func.func @f(%m: memref<2x3xf32, strided<[8, 1]>>) {
  // expected-error @+1 {{that are not contiguous}}
  %0 = memref.collapse_shape %m [[0, 1]] : memref<2x3xf32, strided<[8, 1]>> into memref<6xf32>
  return
}
// -----
func.func @f(%m: memref<2x3xf32>) {
  // expected-error @+1 {{needs a permutation of the axes}}
  %0 = memref.transpose %m (i, j) -> (i, i) : memref<2x3xf32> to memref<2x2xf32>
  return
}
// -----
func.func @f(%m: memref<f32>, %x: f32) {
  // expected-error @+1 {{cannot combine f32 with `ori`}}
  %0 = memref.atomic_rmw ori %x, %m[] : (f32, memref<f32>) -> f32
  return
}
// -----
func.func @f(%m: memref<4xf32>, %i: index) {
  // expected-error @+1 {{has too few operands}}
  "memref.dma_start"(%m, %i, %m) : (memref<4xf32>, index, memref<4xf32>) -> ()
  return
}
// -----
memref.global @table : memref<4xf32> = uninitialized
func.func @f() {
  // expected-error @+1 {{gives memref<8xf32>, but `@table` is memref<4xf32>}}
  %0 = memref.get_global @table : memref<8xf32>
  return
}
