// STREAM's triad, a = b + scale c, written directly as vector code. Each program takes one row.
func.func @triad(%a: memref<?x65536xf32>, %b: memref<?x65536xf32>, %c: memref<?x65536xf32>, %scale: f32) {
  %id = tile.program_id 0
  %row = arith.index_cast %id : i32 to index
  %scales = vector.broadcast %scale : f32 to vector<16xf32>
  affine.for %at = 0 to 65536 step 16 {
    %x = vector.load %b[%row, %at] : memref<?x65536xf32>, vector<16xf32>
    %y = vector.load %c[%row, %at] : memref<?x65536xf32>, vector<16xf32>
    %z = vector.fma %scales, %y, %x : vector<16xf32>
    vector.store %z, %a[%row, %at] : memref<?x65536xf32>, vector<16xf32>
  }
  return
}
