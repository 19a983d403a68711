// RUN: tegula-opt %s --tile-to-affine --canonicalize --cse | FileCheck %s

// CHECK-LABEL: @copy
// CHECK: tile.num_programs 0
// CHECK: scf.if
// CHECK: llvm.store {{.*}}nontemporal
// CHECK-NEXT: } else {
// CHECK-NEXT: affine.store
func.func @copy(%from: !tile.ptr<f32>, %to: !tile.ptr<f32>, %n: i64) {
  %id = tile.program_id 0
  %at = arith.extsi %id : i32 to i64
  %one = arith.constant 1 : i64
  %source = tile.view %from[%n] strides [%one] : !tile.view<f32, 1>
  %target = tile.view %to[%n] strides [%one] : !tile.view<f32, 1>
  %x = tile.read %source[%at] : tensor<256xf32>
  tile.write %x, %target[%at] : tensor<256xf32>
  return
}

// What is read is in the cache already.

// CHECK-LABEL: @in_place
// CHECK-NOT: nontemporal
func.func @in_place(%both: !tile.ptr<f32>, %n: i64) {
  %id = tile.program_id 0
  %at = arith.extsi %id : i32 to i64
  %one = arith.constant 1 : i64
  %view = tile.view %both[%n] strides [%one] : !tile.view<f32, 1>
  %x = tile.read %view[%at] : tensor<256xf32>
  %y = arith.addf %x, %x : tensor<256xf32>
  tile.write %y, %view[%at] : tensor<256xf32>
  return
}

// Another program may be waiting for this one's stores.

// CHECK-LABEL: @ordered
// CHECK-NOT: nontemporal
func.func @ordered(%to: !tile.ptr<f32>, %n: i64) {
  %id = tile.program_id 0
  %at = arith.extsi %id : i32 to i64
  %one = arith.constant 1 : i64
  %x = arith.constant dense<1.0> : tensor<256xf32>
  %target = tile.view %to[%n] strides [%one] : !tile.view<f32, 1>
  tile.write %x, %target[%at] : tensor<256xf32>
  tile.barrier
  return
}
