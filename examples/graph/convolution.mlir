// A layer of a network: a 3x3 convolution with no padding, a bias and a ReLU. Images are [batch, y, x, channel], and
// the weights are [y, x, channel in, channel out].
func.func @convolution(%input: memref<?x?x?x?xf32>, %filter: memref<3x3x?x?xf32>, %offsets: memref<?xf32>,
                       %output: memref<?x?x?x?xf32>) {
  %zero = arith.constant 0.0 : f32
  %border = arith.constant 2 : index
  %images = graph.load %input : memref<?x?x?x?xf32>
  %weights = graph.load %filter : memref<3x3x?x?xf32>
  %bias = graph.load %offsets : memref<?xf32>
  %batch = graph.dim %images, 0 : tensor<?x?x?x?xf32>
  %rows = graph.dim %images, 1 : tensor<?x?x?x?xf32>
  %columns = graph.dim %images, 2 : tensor<?x?x?x?xf32>
  %inputs = graph.dim %images, 3 : tensor<?x?x?x?xf32>
  %outputs = graph.dim %weights, 3 : tensor<3x3x?x?xf32>
  %h = arith.subi %rows, %border : index
  %w = arith.subi %columns, %border : index

  %conv = graph.define "conv" (%n, %y, %x, %c) : !graph.field<f32, 4> {
    %sum = graph.reduce addf (%ry < 3, %rx < 3, %k < %inputs) : f32 {
      %pixel = graph.read %images[%n, %y + %ry, %x + %rx, %k] : tensor<?x?x?x?xf32>
      %weight = graph.read %weights[%ry, %rx, %k, %c] : tensor<3x3x?x?xf32>
      %product = arith.mulf %pixel, %weight : f32
      graph.yield %product : f32
    }
    graph.yield %sum : f32
  }

  %relu = graph.define "relu" (%n < %batch, %y < %h, %x < %w, %c < %outputs) : tensor<?x?x?x?xf32> {
    %sum = graph.read %conv[%n, %y, %x, %c] : !graph.field<f32, 4>
    %offset = graph.read %bias[%c] : tensor<?xf32>
    %biased = arith.addf %sum, %offset : f32
    %active = arith.maxnumf %biased, %zero : f32
    graph.yield %active : f32
  }

  graph.store %relu, %output : tensor<?x?x?x?xf32> to memref<?x?x?x?xf32>
  return
}
