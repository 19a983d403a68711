// RUN: tegula-opt %s --gpu='target=sm_80 until=gpu' | grep -c 'simt.mma '
// RUN: tegula-opt %s --gpu='target=sm_90 until=threads' | grep -c gpu.launch_func

// Factors that are widened from `f16` reach the tensor cores. The host passes no tensor maps, so on `sm_90` these
// aligned operands must not be moved by bulk copies.
func.func @product(%a: memref<128x256xf16>, %b: memref<256x192xf16>, %c: memref<128x192xf32>) {
  affine.for %i = 0 to 128 {
    affine.for %j = 0 to 192 {
      affine.for %k = 0 to 256 {
        %x = affine.load %a[%i, %k] : memref<128x256xf16>
        %y = affine.load %b[%k, %j] : memref<256x192xf16>
        %wide_x = arith.extf %x : f16 to f32
        %wide_y = arith.extf %y : f16 to f32
        %old = affine.load %c[%i, %j] : memref<128x192xf32>
        %new = math.fma %wide_x, %wide_y, %old fastmath<reassoc> : f32
        affine.store %new, %c[%i, %j] : memref<128x192xf32>
      }
    }
  } {schedule.mode = "contraction"}
  return
}
