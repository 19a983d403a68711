// RUN: tegula-opt %s --split-input-file --simt-pipeline='num-stages=3' --simt-allocate-shared --simt-place-barriers \
// RUN:   | FileCheck %s

!pointers = tensor<128x!tile.ptr<f32>, #simt.layout<registers = [1, 2], lanes = [4, 8, 16, 32, 64]>>
!held = tensor<128xf32, #simt.layout<registers = [1, 2], lanes = [4, 8, 16, 32, 64]>>
!stored = tensor<128xf32, #simt.layout<offsets = [1, 2, 4, 8, 16, 32, 64]>>

// The copies run two iterations ahead on a counter and a pointer of their own, which move only while the loop would.
// An iteration has one barrier, and what follows the loop reuses the ring.
// CHECK-LABEL: @carried
// CHECK-SAME:  tile.shared_bytes = 1536
// CHECK:       %[[RING:.*]] = simt.ring {simt.offset = 0 : i64} : !simt.ring<3,
// CHECK:       scf.for %[[SLOT:.*]] = %c0_i32 to %c2_i32 {{.*}} iter_args(%[[I:.*]] = %arg1, %[[P:.*]] = %arg0)
// CHECK-NEXT:    %[[LIVE:.*]] = arith.cmpi slt, %[[I]], %arg2
// CHECK-NEXT:    scf.if %[[LIVE]]
// CHECK:           simt.copy %{{.*}} into %[[RING]][%[[SLOT]]] {simt.run = array<i64: 0, 4>}
// CHECK-NEXT:      arith.addi %[[I]], %arg3
// CHECK:         } else {
// CHECK-NEXT:      scf.yield %[[I]], %[[P]]
// CHECK:         simt.commit
// CHECK:       scf.for
// CHECK-NEXT:    simt.wait %[[RING]] pending 1
// CHECK-NEXT:    arith.cmpi slt
// CHECK-NEXT:    tile.barrier
// CHECK-NOT:     tile.barrier
// CHECK:         simt.commit
// CHECK-NOT:     {{tile.barrier|tile.load}}
// CHECK:         %[[TILE:.*]] = simt.slot %[[RING]]
// CHECK-NEXT:    simt.convert %[[TILE]]
// CHECK-NOT:     tile.barrier
// CHECK:         scf.yield
// CHECK:       tile.barrier
// CHECK-NEXT:  simt.convert {{.*}} {simt.offset = 0 : i64}
func.func @carried(%x: !tile.ptr<f32>, %from: i32, %to: i32, %step: i32) attributes {nvvm.reqntid = array<i32: 32, 1, 1>} {
  %zero = arith.constant dense<0.0> : !held
  %end:2 = scf.for %i = %from to %to step %step iter_args(%p = %x, %sum = %zero) -> (!tile.ptr<f32>, !held) : i32 {
    %pointers = tile.splat %p : !pointers
    %loaded = tile.load %pointers {simt.run = array<i64: 0, 4>} : !pointers
    %stored = simt.convert %loaded : !held to !stored
    %read = simt.convert %stored : !stored to !held
    %next = tile.offset %p, %step : !tile.ptr<f32>, i32
    %total = arith.addf %sum, %read : !held
    scf.yield %next, %total : !tile.ptr<f32>, !held
  }
  %stored = simt.convert %end#1 : !held to !stored
  %read = simt.convert %stored : !stored to !held
  tile.print "{}", %read : !held
  return
}

// A load that may see the loop's own store is copied where it was, and the copy ends before the store.
// CHECK-LABEL: @aliased
// CHECK:       scf.for
// CHECK-NEXT:    simt.ring {{.*}} !simt.ring<1,
// CHECK:         simt.copy
// CHECK-NEXT:    simt.commit
// CHECK-NEXT:    simt.wait %{{.*}} pending 0
// CHECK:         tile.store
func.func @aliased(%x: !tile.ptr<f32>, %m: index, %n: index) attributes {nvvm.reqntid = array<i32: 32, 1, 1>} {
  %pointers = tile.splat %x : !pointers
  %zero = arith.constant dense<0.0> : !held
  scf.for %i = %m to %n step %n {
    %loaded = tile.load %pointers : !pointers
    %stored = simt.convert %loaded : !held to !stored
    tile.store %zero, %pointers : !pointers
    %read = simt.convert %stored : !stored to !held
    tile.print "{}", %read : !held
  }
  return
}

// An assertion may guard the next load. A copy fills only with zeros, and is never volatile.
// CHECK-LABEL: @kept
// CHECK-NOT:   !simt.ring<3,
// CHECK:       tile.assert
// CHECK:       simt.copy
// CHECK:       tile.load %{{.*}} other
// CHECK:       tile.load %{{.*}} volatile
func.func @kept(%x: !tile.ptr<f32>, %m: index, %n: index, %fine: i1) attributes {nvvm.reqntid = array<i32: 32, 1, 1>} {
  %pointers = tile.splat %x : !pointers
  %mask = tile.splat %fine : tensor<128xi1, #simt.layout<registers = [1, 2], lanes = [4, 8, 16, 32, 64]>>
  %ones = arith.constant dense<1.0> : !held
  scf.for %i = %m to %n step %n {
    tile.assert %fine, "in bounds" : i1
    %loaded = tile.load %pointers : !pointers
    %stored = simt.convert %loaded : !held to !stored
    %read = simt.convert %stored : !stored to !held
    tile.print "{}", %read : !held
  }
  %padded = tile.load %pointers mask %mask other %ones : !pointers
  %watched = tile.load %pointers volatile : !pointers
  %0 = simt.convert %padded : !held to !stored
  %1 = simt.convert %watched : !held to !stored
  %2 = simt.convert %0 : !stored to !held
  %3 = simt.convert %1 : !stored to !held
  tile.print "{} {}", %2, %3 : !held, !held
  return
}
