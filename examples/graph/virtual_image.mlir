// What a detector of any shape would have seen: each diffraction pattern of a scan, weighted by a mask and summed. The
// data are unsigned counts, as [scan y, scan x, row, column].
func.func @virtual_image(%input: memref<?x?x?x?xi16>, %detector: memref<?x?xf32>, %output: memref<?x?xf32>) {
  %data = graph.load %input : memref<?x?x?x?xi16>
  %mask = graph.load %detector : memref<?x?xf32>
  %h = graph.dim %data, 0 : tensor<?x?x?x?xi16>
  %w = graph.dim %data, 1 : tensor<?x?x?x?xi16>
  %rows = graph.dim %data, 2 : tensor<?x?x?x?xi16>
  %columns = graph.dim %data, 3 : tensor<?x?x?x?xi16>

  %image = graph.define "image" (%y < %h, %x < %w) : tensor<?x?xf32> {
    %sum = graph.reduce addf (%r < %rows, %c < %columns) : f32 {
      %raw = graph.read %data[%y, %x, %r, %c] : tensor<?x?x?x?xi16>
      %weight = graph.read %mask[%r, %c] : tensor<?x?xf32>
      %counts = arith.uitofp %raw : i16 to f32
      %seen = arith.mulf %counts, %weight : f32
      graph.yield %seen : f32
    }
    graph.yield %sum : f32
  }

  graph.store %image, %output : tensor<?x?xf32> to memref<?x?xf32>
  return
}
