// Nothing but fused multiply-adds: `steps` on each lane, in twelve registers, so that they are not all waiting for one
// another. The benchmark tries other widths of register in place of 16.
!Lanes = vector<12x16xf32>
!Flat = vector<192xf32>

func.func @peak_fma(%lanes: memref<?x?xf32>, %factor: f32, %steps: index) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %id = tile.program_id 0
  %row = arith.index_cast %id : i32 to index
  %factors = vector.broadcast %factor : f32 to !Lanes
  %input = vector.load %lanes[%row, %zero] : memref<?x?xf32>, !Flat
  %first = vector.shape_cast %input : !Flat to !Lanes
  %last = scf.for %step = %zero to %steps step %one iter_args(%sum = %first) -> !Lanes {
    %next = vector.fma %factors, %factors, %sum : !Lanes
    scf.yield %next : !Lanes
  }
  %output = vector.shape_cast %last : !Lanes to !Flat
  vector.store %output, %lanes[%row, %zero] : memref<?x?xf32>, !Flat
  return
}
