// RUN: tegula-opt %s --contractions-to-tile --canonicalize --cse

// Each of 16 blocks is a loop of dots. The transposed operand is only a view with other strides.
func.func @product(%a: memref<256x256xf32>, %b: memref<256x256xf32>, %c: memref<256x256xf32>) {
  affine.for %i = 0 to 256 {
    affine.for %k = 0 to 256 {
      affine.for %j = 0 to 256 {
        %x = affine.load %a[%i, %k] : memref<256x256xf32>
        %y = affine.load %b[%j, %k] : memref<256x256xf32>
        %old = affine.load %c[%i, %j] : memref<256x256xf32>
        %new = math.fma %x, %y, %old fastmath<reassoc> : f32
        affine.store %new, %c[%i, %j] : memref<256x256xf32>
      }
    }
  } {schedule.mode = "contraction"}
  return
}
