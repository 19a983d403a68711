// RUN: tegula-opt %s --gpu='target=sm_90 until=gpu' | FileCheck %s
// RUN: tegula-opt %s --gpu='target=sm_90 until=threads' | FileCheck %s --check-prefix=THREADS
// RUN: tegula-opt %s --gpu='target=sm_90 until=gpu num-stages=2' | FileCheck %s --check-prefix=TWO
// RUN: tegula-opt %s --gpu='target=sm_90 until=gpu bulk-copies=false' | FileCheck %s --check-prefix=POINTERS
// RUN: not tegula-opt %s --gpu='target=sm_90 num-stages=10' 2>&1 | FileCheck %s --check-prefix=DEEP
// RUN: not tegula-opt %s --gpu='num-stages=0' 2>&1 | FileCheck %s --check-prefix=NONE

// DEEP: error: with 10 stages the kernel needs 245840 bytes of shared memory here, but sm_90 has 232448
// NONE: error: the number of stages must be from 1 to 64, not 0

!a = tensor<64x64xf16>
!b = tensor<64x128xf16>
!c = tensor<64x128xf32>

// One product stays in flight, so the copies run two ahead in a ring of four. An iteration has one barrier and no fence.
// CHECK-LABEL: @matmul
// CHECK:       %[[SIGNALS:.*]] = simt.signals {{.*}} !simt.signals<4>
// CHECK:       simt.fence
// CHECK-NEXT:  tile.barrier
// CHECK-NEXT:  scf.for %{{.*}} to %c2_i32
// CHECK:       scf.for
// CHECK-NOT:     simt.fence
// CHECK:         tile.barrier
// CHECK-NEXT:    scf.if
// CHECK:           simt.expect %[[SIGNALS]][%{{.*}}] bytes 24576
// CHECK-NEXT:      simt.bulk_read
// CHECK-NEXT:      simt.bulk_read
// CHECK-NOT:     {{tile.barrier|simt.fence}}
// CHECK:         simt.await %[[SIGNALS]]
// CHECK-NOT:     {{tile.barrier|simt.fence}}
// CHECK:         simt.mma_async
// CHECK-NEXT:    simt.mma_wait pending 1
// CHECK-NEXT:    scf.yield
// CHECK:       simt.mma_wait %{{.*}} pending 0
// CHECK-NOT:   simt.release

// With two stages, the slot that a product in flight would read is the only one to copy into.
// TWO-LABEL: @matmul
// TWO:       simt.mma_async
// TWO-NEXT:  simt.mma_wait %{{.*}} pending 0

// The promise of alignment makes the copies wide. The threads fence what they wrote before the one barrier.
// POINTERS-LABEL: @matmul
// POINTERS:       simt.wait %{{.*}} pending 1
// POINTERS:       simt.fence
// POINTERS-NEXT:  tile.barrier
// POINTERS-NOT:   {{tile.barrier|simt.fence}}
// POINTERS:       simt.copy {{.*}}simt.run = array<i64: 1, 8>
// POINTERS-NOT:   {{tile.barrier|simt.fence}}
// POINTERS:       simt.mma_wait pending 1

// The host adds the offset of the second base. That tile is two panels wide, and so takes two boxes.
// THREADS-LABEL: @matmul
// THREADS-SAME:  {base = 0 : i64, box = array<i64: 64, 64>, element_bytes = 2 : i64, offset = 0 : i64,
// THREADS-SAME:  strides = {{\[\[}}"mul", ["parameter", 3], 2]], swizzle = 128
// THREADS-SAME:  {base = 1 : i64, box = array<i64: 64, 64>, element_bytes = 2 : i64, offset = ["mul", ["parameter", 3], 2]
// THREADS:       nvvm.mbarrier.arrive.expect_tx
// THREADS-NOT:   scf.if
// THREADS:       ptx.bulk_load %arg4
// THREADS-NOT:   scf.if
// THREADS:       ptx.bulk_load %arg5
// THREADS-NOT:   scf.if
// THREADS:       ptx.bulk_load %arg5
func.func @matmul(%a: !tile.ptr<f16>, %b: !tile.ptr<f16>, %c: !tile.ptr<f32>, %n: i64 {tile.divisibility = 16}) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c64 = arith.constant 64 : i64
  %zero = arith.constant dense<0.0> : !c
  %moved = tile.offset %b, %n : !tile.ptr<f16>, i64
  %left = tile.view %a[%n, %n] strides [%n, %c1] aligned : !tile.view<f16, 2>
  %right = tile.view %moved[%n, %n] strides [%n, %c1] aligned : !tile.view<f16, 2>
  %result = tile.view %c[%n, %n] strides [%n, %c1] aligned : !tile.view<f32, 2>
  %total = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> !c : i64 {
    %x = tile.read %left[%c0, %k] : !a
    %y = tile.read %right[%k, %c0] : !b
    %next = tile.dot %x, %y, %sum : !a, !b to !c
    scf.yield %next : !c
  }
  tile.write %total, %result[%c0, %c0] : !c
  return
}

// Each of the first three reads misses one thing: a known alignment of its boxes, a size that the host knows, and a buffer
// that is never written. The base of the last moves with the program, which takes two more axes.
// CHECK-LABEL:   @unfit
// CHECK:         tile.load
// CHECK-COUNT-2: simt.copy
// CHECK:         simt.bulk_read
// THREADS-LABEL: @unfit
// THREADS-SAME:  tile.tensor_maps = [{base = 0 : i64, box = array<i64: 64, 64, 1, 1>
// THREADS-SAME:  sizes = [64, 64, 1073741824, 1073741824], strides = [128, 16, 17179869184], swizzle = 128 : i64}]
func.func @unfit(%a: !tile.ptr<f16> {tile.divisibility = 16}, %b: !tile.ptr<f16>, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c64 = arith.constant 64 : i64
  %zero = arith.constant dense<0.0> : tensor<64x64xf32>
  %id = tile.program_id 0
  %own = arith.extsi %id : i32 to i64
  %moved = tile.offset %a, %own : !tile.ptr<f16>, i64
  %plain = tile.view %a[%c64, %c64] strides [%c64, %c1] aligned : !tile.view<f16, 2>
  %ragged = tile.view %a[%own, %c64] strides [%c64, %c1] aligned : !tile.view<f16, 2>
  %written = tile.view %b[%c64, %c64] strides [%c64, %c1] aligned : !tile.view<f16, 2>
  %moving = tile.view %moved[%c64, %c64] strides [%c64, %c1] aligned : !tile.view<f16, 2>
  %0 = tile.read %plain[%c0, %n] : !a
  %1 = tile.read %ragged[%c0, %c0] : !a
  %2 = tile.read %written[%c0, %c0] : !a
  %3 = tile.read %moving[%c0, %c0] : !a
  %4 = tile.dot %0, %1, %zero : !a, !a to tensor<64x64xf32>
  %5 = tile.dot %2, %3, %4 : !a, !a to tensor<64x64xf32>
  %6 = arith.truncf %5 : tensor<64x64xf32> to !a
  tile.write %6, %written[%c0, %c0] : !a
  return
}

// In a loop, signals are released for the next iteration. A result that must change its layout leaves by a bulk copy, once
// the threads have fenced it, unless its offset is negative.
// CHECK-LABEL:   @persistent
// CHECK:         scf.for
// CHECK:           simt.await
// CHECK:           simt.release
// CHECK:           %[[STORED:.*]] = simt.convert
// CHECK:           simt.fence
// CHECK-NEXT:      tile.barrier
// CHECK-NEXT:      scf.if
// CHECK-NEXT:        simt.bulk_write %[[STORED]]
// CHECK-NEXT:      } else {
// CHECK:             tile.store
// THREADS-LABEL: @persistent
// THREADS:       nvvm.mbarrier.inval
// THREADS:       ptx.bulk_store
// THREADS-NEXT:  ptx.bulk_drain{{$}}
func.func @persistent(%a: !tile.ptr<f16>, %b: !tile.ptr<f16>, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c64 = arith.constant 64 : i64
  %zero = arith.constant dense<0.0> : tensor<64x64xf32>
  %from = tile.view %a[%n, %c64] strides [%c64, %c1] aligned : !tile.view<f16, 2>
  %to = tile.view %b[%n, %c64] strides [%c64, %c1] aligned : !tile.view<f16, 2>
  %first = arith.subi %c0, %n : i64
  scf.for %row = %first to %n step %c64 : i64 {
    %is_fine = arith.cmpi ne, %row, %c0 : i64
    tile.assert %is_fine, "which keeps the loop from being pipelined" : i1
    %x = tile.read %from[%row, %c0] : !a
    %square = tile.dot %x, %x, %zero : !a, !a to tensor<64x64xf32>
    %narrow = arith.truncf %square : tensor<64x64xf32> to !a
    tile.write %narrow, %to[%row, %c0] : !a
  }
  return
}
