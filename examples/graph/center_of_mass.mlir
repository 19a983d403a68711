// The centre of mass of each diffraction pattern in a scan. The data are [scan y, scan x, row, column].
func.func @center_of_mass(%input: memref<?x?x?x?xf32>, %rows_out: memref<?x?xf32>, %columns_out: memref<?x?xf32>) {
  %data = graph.load %input : memref<?x?x?x?xf32>
  %h = graph.dim %data, 0 : tensor<?x?x?x?xf32>
  %w = graph.dim %data, 1 : tensor<?x?x?x?xf32>
  %rows = graph.dim %data, 2 : tensor<?x?x?x?xf32>
  %columns = graph.dim %data, 3 : tensor<?x?x?x?xf32>

  %mass, %row_moment, %column_moment = graph.define "mass", "row_moment", "column_moment" (%y, %x)
      : !graph.field<f32, 2>, !graph.field<f32, 2>, !graph.field<f32, 2> {
    %sums:3 = graph.reduce addf (%r < %rows, %c < %columns) : f32, f32, f32 {
      %counts = graph.read %data[%y, %x, %r, %c] : tensor<?x?x?x?xf32>
      %r32 = arith.index_cast %r : index to i32
      %c32 = arith.index_cast %c : index to i32
      %row = arith.sitofp %r32 : i32 to f32
      %column = arith.sitofp %c32 : i32 to f32
      %by_row = arith.mulf %counts, %row : f32
      %by_column = arith.mulf %counts, %column : f32
      graph.yield %counts, %by_row, %by_column : f32, f32, f32
    }
    graph.yield %sums#0, %sums#1, %sums#2 : f32, f32, f32
  }

  %center:2 = graph.define "row", "column" (%y < %h, %x < %w) : tensor<?x?xf32>, tensor<?x?xf32> {
    %total = graph.read %mass[%y, %x] : !graph.field<f32, 2>
    %by_row = graph.read %row_moment[%y, %x] : !graph.field<f32, 2>
    %by_column = graph.read %column_moment[%y, %x] : !graph.field<f32, 2>
    %row = arith.divf %by_row, %total : f32
    %column = arith.divf %by_column, %total : f32
    graph.yield %row, %column : f32, f32
  }

  graph.store %center#0, %rows_out : tensor<?x?xf32> to memref<?x?xf32>
  graph.store %center#1, %columns_out : tensor<?x?xf32> to memref<?x?xf32>
  return
}
