// RUN: tegula-opt %s --lower-buffers --vectorize --canonicalize --cse

// The 32 lanes cover two cache lines, and each is prefetched. `%weights` does not ask for it.

func.func @weigh(%stream: memref<64xf32> {schedule.prefetch = 4096}, %weights: memref<64xf32>) {
  affine.for %i = 0 to 64 {
    %x = affine.load %stream[%i] : memref<64xf32>
    %w = affine.load %weights[%i] : memref<64xf32>
    %y = arith.mulf %x, %w : f32
    affine.store %y, %weights[%i] : memref<64xf32>
  } {schedule.mode = "vector", schedule.factor = 32}
  return
}
