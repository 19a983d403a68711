// RUN: tegula-opt %s --split-input-file --verify-diagnostics --simt-assign-layouts='num-warps=4' -o %t

func.func @more_warps(%h: f16, %x: f32) {
  %a = tile.splat %h : tensor<128x128xf16>
  %b = tile.splat %h : tensor<128x256xf16>
  %c = tile.splat %x : tensor<128x256xf32>
  // expected-error @+1 {{with 4 warps, each thread needs at least 280 registers here, 256 of them for sums, but can have only 255}}
  %d = simt.mma %a, %b, %c : tensor<128x128xf16>, tensor<128x256xf16> to tensor<128x256xf32>
  return
}

// -----

// Either product's sums would fit alone.
func.func @together(%h: f16, %x: f32, %n: index) {
  %a = tile.splat %h : tensor<128x128xf16>
  %c = tile.splat %x : tensor<128x128xf32>
  %sums:2 = scf.for %i = %n to %n step %n iter_args(%u = %c, %v = %c) -> (tensor<128x128xf32>, tensor<128x128xf32>) {
    // expected-error @+1 {{256 of them for sums}}
    %d = simt.mma %a, %a, %u : tensor<128x128xf16>, tensor<128x128xf16> to tensor<128x128xf32>
    %e = simt.mma %a, %a, %v : tensor<128x128xf16>, tensor<128x128xf16> to tensor<128x128xf32>
    scf.yield %d, %e : tensor<128x128xf32>, tensor<128x128xf32>
  }
  return
}

// -----

// Any other tile may spill.
func.func @spills(%x: f32) {
  %c = tile.splat %x : tensor<256x256xf32>
  tile.print "{}", %c : tensor<256x256xf32>
  return
}
