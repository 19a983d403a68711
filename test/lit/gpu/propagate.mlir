// RUN: tegula-opt %s --tile-optimize --simt-select-tensor-cores --simt-assign-layouts \
// RUN:   | FileCheck %s --implicit-check-not=simt.convert

!h = tensor<64x64xf16>
!f = tensor<64x64xf32>

func.func private @at() -> tensor<64x64xi32> {
  %line = tile.range : tensor<64xi32>
  %width = arith.constant dense<64> : tensor<64xi32>
  %starts = arith.muli %line, %width : tensor<64xi32>
  %column = tile.reshape %starts : tensor<64xi32> to tensor<64x1xi32>
  %row = tile.reshape %line : tensor<64xi32> to tensor<1x64xi32>
  %down = tile.broadcast %column : tensor<64x1xi32> to tensor<64x64xi32>
  %across = tile.broadcast %row : tensor<1x64xi32> to tensor<64x64xi32>
  %at = arith.addi %down, %across : tensor<64x64xi32>
  return %at : tensor<64x64xi32>
}

func.func private @halves(%base: !tile.ptr<f16>) -> tensor<64x64x!tile.ptr<f16>> {
  %at = call @at() : () -> tensor<64x64xi32>
  %bases = tile.splat %base : tensor<64x64x!tile.ptr<f16>>
  %pointers = tile.offset %bases, %at : tensor<64x64x!tile.ptr<f16>>, tensor<64x64xi32>
  return %pointers : tensor<64x64x!tile.ptr<f16>>
}

func.func private @floats(%base: !tile.ptr<f32>) -> tensor<64x64x!tile.ptr<f32>> {
  %at = call @at() : () -> tensor<64x64xi32>
  %bases = tile.splat %base : tensor<64x64x!tile.ptr<f32>>
  %pointers = tile.offset %bases, %at : tensor<64x64x!tile.ptr<f32>>, tensor<64x64xi32>
  return %pointers : tensor<64x64x!tile.ptr<f32>>
}

// Pairs of `f32` fill whole sectors, so they are loaded and stored where the sums are. Pairs of `f16` do not, so those
// are converted, after the cast.
// CHECK-LABEL: @epilogue
// CHECK: %[[LOADED:.*]] = tile.load {{.*}} array<i64: 1, 8>
// CHECK: %[[SHARED:.*]] = simt.convert %[[LOADED]] {{.*}}offsets
// CHECK: tile.load {{.*}} array<i64: 1, 2>
// CHECK: simt.mma %[[SHARED]], %[[SHARED]]
// CHECK: tile.store {{.*}} array<i64: 1, 2>
// CHECK: %[[NARROW:.*]] = arith.truncf
// CHECK: simt.convert %[[NARROW]]
// CHECK: tile.store {{.*}} array<i64: 1, 8>
func.func @epilogue(%a: !tile.ptr<f16> {tile.divisibility = 16}, %c: !tile.ptr<f32> {tile.divisibility = 16}) {
  %halves = call @halves(%a) : (!tile.ptr<f16>) -> tensor<64x64x!tile.ptr<f16>>
  %floats = call @floats(%c) : (!tile.ptr<f32>) -> tensor<64x64x!tile.ptr<f32>>
  %factor = tile.load %halves : tensor<64x64x!tile.ptr<f16>>
  %start = tile.load %floats : tensor<64x64x!tile.ptr<f32>>
  %sums = tile.dot %factor, %factor, %start : !h, !h to !f
  tile.store %sums, %floats : tensor<64x64x!tile.ptr<f32>>
  %narrow = arith.truncf %sums : !f to !h
  tile.store %narrow, %halves : tensor<64x64x!tile.ptr<f16>>
  return
}

// A factor goes through shared memory before it is widened.
// CHECK-LABEL: @widened
// CHECK: %[[LOADED:.*]] = tile.load
// CHECK: %[[SHARED:.*]] = simt.convert %[[LOADED]] {{.*}}offsets
// CHECK: %[[FRAGMENTS:.*]] = simt.convert %[[SHARED]]
// CHECK: %[[WIDE:.*]] = arith.extf %[[FRAGMENTS]]
// CHECK: simt.mma %[[WIDE]]
func.func @widened(%a: !tile.ptr<f16> {tile.divisibility = 16}, %c: !tile.ptr<f32> {tile.divisibility = 16}) {
  %halves = call @halves(%a) : (!tile.ptr<f16>) -> tensor<64x64x!tile.ptr<f16>>
  %floats = call @floats(%c) : (!tile.ptr<f32>) -> tensor<64x64x!tile.ptr<f32>>
  %factor = tile.load %halves : tensor<64x64x!tile.ptr<f16>>
  %wide = arith.extf %factor : !h to !f
  %ones = arith.constant dense<1.0> : !f
  %sums = tile.dot %wide, %ones, %ones precision tf32 : !f, !f to !f
  tile.store %sums, %floats : tensor<64x64x!tile.ptr<f32>>
  return
}

// Nothing moves in the loop: each product's sums are the next one's left factor, and the right one is read once.
// CHECK-LABEL: @chain
// CHECK-COUNT-2: simt.convert
// CHECK: scf.for
// CHECK: simt.mma
// CHECK: scf.yield
// CHECK: simt.convert
// CHECK: tile.store
func.func @chain(%a: !tile.ptr<f16> {tile.divisibility = 16}, %n: i32) {
  %halves = call @halves(%a) : (!tile.ptr<f16>) -> tensor<64x64x!tile.ptr<f16>>
  %factor = tile.load %halves : tensor<64x64x!tile.ptr<f16>>
  %ones = arith.constant dense<1.0> : !h
  %zeros = arith.constant dense<0.0> : !f
  %one = arith.constant 1 : i32
  %power = scf.for %i = %one to %n step %one iter_args(%so_far = %ones) -> !h : i32 {
    %sums = tile.dot %so_far, %factor, %zeros : !h, !h to !f
    %next = arith.truncf %sums : !f to !h
    scf.yield %next : !h
  }
  tile.store %power, %halves : tensor<64x64x!tile.ptr<f16>>
  return
}
