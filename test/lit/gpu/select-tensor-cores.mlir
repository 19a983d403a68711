// RUN: tegula-opt %s --simt-select-tensor-cores='target=sm_90' | FileCheck %s
// RUN: tegula-opt %s --simt-select-tensor-cores='target=sm_80' | FileCheck %s --check-prefix=SM80 --implicit-check-not=mma_async
// RUN: tegula-opt %s --simt-select-tensor-cores='target=sm_90 num-warps=2' | FileCheck %s --check-prefix=FEW

// SM80-COUNT-6: simt.mma %
// FEW: simt.mma {{.*}} "wgmma needs at least 4 warps"
func.func @fits(%h: f16, %x: f32) {
  %a = tile.splat %h : tensor<64x16xf16>
  %b = tile.splat %h : tensor<16x8xf16>
  %c = tile.splat %x : tensor<64x8xf32>
  // CHECK: %[[FLYING:.*]] = simt.mma_async
  // CHECK-NEXT: simt.mma_wait %[[FLYING]] pending 0
  %warpgroup = tile.dot %a, %b, %c : tensor<64x16xf16>, tensor<16x8xf16> to tensor<64x8xf32>
  %halves = tile.splat %h : tensor<64x8xf16>
  // CHECK: simt.mma {{.*}} "wgmma is used only with sums of 32 bits"
  %in_pairs = tile.dot %a, %b, %halves : tensor<64x16xf16>, tensor<16x8xf16> to tensor<64x8xf16>
  %square = tile.splat %h : tensor<8x8xf16>
  // CHECK: simt.mma {{.*}} "wgmma needs a depth that is a multiple of 16, not 8"
  %shallow = tile.dot %halves, %square, %c : tensor<64x8xf16>, tensor<8x8xf16> to tensor<64x8xf32>
  return
}

func.func @precision(%x: f32) {
  %a = tile.splat %x : tensor<8x8xf32>
  // CHECK: tile.dot {{.*}} "tensor cores would cut f32 to tf32
  %exact = tile.dot %a, %a, %a : tensor<8x8xf32>, tensor<8x8xf32> to tensor<8x8xf32>
  // CHECK: simt.mma {{.*}} "8x8 sums are fewer than wgmma's 64x8"
  %cut = tile.dot %a, %a, %a precision tf32 : tensor<8x8xf32>, tensor<8x8xf32> to tensor<8x8xf32>
  %b = tile.splat %x : tensor<2x2xf32>
  // CHECK: tile.dot {{.*}} "2x2x2 fills too little of a 16x8x8 instruction"
  %tiny = tile.dot %b, %b, %b precision tf32 : tensor<2x2xf32>, tensor<2x2xf32> to tensor<2x2xf32>
  return
}

// Sums that tensor cores lack are made in a more exact type.
func.func @types(%h: bf16, %i: i8, %d: f64) {
  %a = tile.splat %h : tensor<16x16xbf16>
  // CHECK: arith.extf
  // CHECK-NEXT: simt.mma {{.*}} to tensor<16x16xf32>
  // CHECK-NEXT: arith.truncf
  %floats = tile.dot %a, %a, %a : tensor<16x16xbf16>, tensor<16x16xbf16> to tensor<16x16xbf16>
  %b = tile.splat %i : tensor<16x16xi8>
  // CHECK: arith.extsi
  // CHECK-NEXT: simt.mma {{.*}} to tensor<16x16xi32>
  // CHECK-NEXT: arith.trunci
  %integers = tile.dot %b, %b, %b : tensor<16x16xi8>, tensor<16x16xi8> to tensor<16x16xi8>
  %c = tile.splat %d : tensor<16x16xf64>
  // CHECK: tile.dot {{.*}} "no tensor-core instruction is used for f64 with f64 sums"
  %doubles = tile.dot %c, %c, %c : tensor<16x16xf64>, tensor<16x16xf64> to tensor<16x16xf64>
  return
}
