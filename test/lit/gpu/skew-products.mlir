// RUN: tegula-opt %s --gpu='target=sm_90 num-stages=3 until=gpu' | FileCheck %s
// RUN: tegula-opt %s --gpu='target=sm_90 num-stages=3 until=threads' | FileCheck %s --check-prefix=THREADS

!h = tensor<64x64xf16>
!f = tensor<64x64xf32>

// The first iteration has only the first product.
// CHECK:      arith.cmpi slt, %c0_i32, %arg4
// CHECK-NEXT: scf.if
// CHECK:        simt.mma_async
// CHECK-NOT:    simt.mma_async
// CHECK:        scf.for
// CHECK:          %[[FIRST:.*]] = simt.mma_async
// CHECK-NEXT:     %[[SLOT:.*]] = simt.slot
// CHECK-NEXT:     %[[SECOND:.*]] = simt.mma_async %[[FACTOR:arg[0-9]+]], %[[SLOT]], %arg
// CHECK-NEXT:     simt.mma_wait %[[FIRST]] pending 1
// CHECK:          math.exp
// CHECK:          simt.mma_wait %[[SECOND]], %[[FACTOR]] pending 0
// CHECK-DAG:      arith.truncf
// CHECK-DAG:      arith.mulf
// CHECK:          scf.yield
// CHECK:        %[[LAST:.*]] = simt.mma_async
// CHECK-NEXT:   simt.mma_wait %[[LAST]] pending 0

// The first product starts from zero, and only the wait that arithmetic overlaps is pinned.
// THREADS: ptx.wgmma f16 {{.*}} into []
// THREADS: ptx.wgmma.wait {{.*}} pending 1 :
// THREADS: ptx.wgmma.wait {{.*}} pending 0 pinned
func.func @chain(%q: !tile.ptr<f16> {tile.divisibility = 16}, %k: !tile.ptr<f16> {tile.divisibility = 16},
                 %v: !tile.ptr<f16> {tile.divisibility = 16}, %out: !tile.ptr<f32>, %n: i32) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 64 : i32
  %origin = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %width = arith.constant 64 : i64
  %length = arith.extsi %n : i32 to i64
  %queries = tile.view %q[%width, %width] strides [%width, %one] : !tile.view<f16, 2>
  %keys = tile.view %k[%length, %width] strides [%width, %one] : !tile.view<f16, 2>
  %values = tile.view %v[%length, %width] strides [%width, %one] : !tile.view<f16, 2>
  %results = tile.view %out[%width, %width] strides [%width, %one] : !tile.view<f32, 2>
  %query = tile.read %queries[%origin, %origin] : !h
  %zeros = arith.constant dense<0.0> : !f
  %total = scf.for %i = %zero to %n step %step iter_args(%sum = %zeros) -> !f : i32 {
    %row = arith.extsi %i : i32 to i64
    %key = tile.read %keys[%row, %origin] : !h
    %value = tile.read %values[%row, %origin] : !h
    %logits = tile.dot %query, %key, %zeros : !h, !h to !f
    %weights = math.exp %logits fastmath<afn> : !f
    %scaled = arith.mulf %sum, %weights : !f
    %narrow = arith.truncf %weights : !f to !h
    %next = tile.dot %narrow, %value, %scaled : !h, !h to !f
    scf.yield %next : !f
  }
  tile.write %total, %results[%origin, %origin] : !f
  return
}
