// RUN: tegula-opt %s --split-input-file --affine-to-gpu

// The time loop stays on the host. The last tile is masked.
func.func @steps(%x: memref<8x?xf32>, %y: memref<?xf32>, %n: index) {
  affine.for %t = 0 to 8 {
    affine.parallel (%io) = (0) to (symbol(%n)) step (128) {
      affine.for %i = affine_map<(io) -> (io)>(%io) to min affine_map<(io)[n] -> (io + 128, n)>(%io)[%n] {
        %value = affine.load %x[%t, %i] : memref<8x?xf32>
        affine.store %value, %y[%i] : memref<?xf32>
      } {schedule.mode = "threads"}
    } {schedule.mode = "blocks", schedule.factor = 0}
  }
  return
}

// -----

// Lanes meet once, after the serial loop, and the host waits before it reads the sum.
func.func @total(%x: memref<4x64xi32>) -> i32 {
  %zero = arith.constant 0 : i32
  %total = affine.for %i = 0 to 4 iter_args(%outer = %zero) -> i32 {
    %row = affine.for %j = 0 to 64 iter_args(%sum = %outer) -> i32 {
      %value = affine.load %x[%i, %j] : memref<4x64xi32>
      %next = arith.addi %sum, %value : i32
      affine.yield %next : i32
    } {schedule.mode = "threads"}
    affine.yield %row : i32
  }
  return %total : i32
}

// -----

// A parallel loop with no marks is mapped by the autoscheduler.
func.func @fill(%x: memref<1048576xf32>, %value: f32) {
  affine.parallel (%i) = (0) to (1048576) {
    affine.store %value, %x[%i] : memref<1048576xf32>
  }
  return
}

// -----

// What no kernel can do stays on the host, with a warning.
func.func @wide(%x: memref<8xvector<4xf32>>, %value: vector<4xf32>) {
  affine.parallel (%i) = (0) to (8) {
    affine.store %value, %x[%i] : memref<8xvector<4xf32>>
  } {schedule.mode = "blocks", schedule.factor = 0}
  return
}
