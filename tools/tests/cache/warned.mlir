func.func @warned(%x: memref<8xvector<4xf32>>, %value: vector<4xf32>, %y: memref<8xf32>, %number: f32) {
  affine.parallel (%i) = (0) to (8) { // Too wide.
    affine.store %value, %x[%i] : memref<8xvector<4xf32>>
  } {schedule.mode = "blocks", schedule.factor = 0}
  affine.parallel (%i) = (0) to (8) {
    affine.store %number, %y[%i] : memref<8xf32>
  } {schedule.mode = "blocks", schedule.factor = 0}
  return
}
