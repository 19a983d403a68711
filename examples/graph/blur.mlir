// A 3x3 box blur in two passes, which repeats the image's edges.
func.func @blur(%input: memref<?x?xf32>, %output: memref<?x?xf32>) {
  %third = arith.constant 0.333333343 : f32
  %image = graph.load %input : memref<?x?xf32>
  %h = graph.dim %image, 0 : tensor<?x?xf32>
  %w = graph.dim %image, 1 : tensor<?x?xf32>

  %blur_x = graph.define "blur_x" (%y, %x) : !graph.field<f32, 2> {
    %left = graph.read %image[%y, %x - 1] clamp : tensor<?x?xf32>
    %middle = graph.read %image[%y, %x] clamp : tensor<?x?xf32>
    %right = graph.read %image[%y, %x + 1] clamp : tensor<?x?xf32>
    %two = arith.addf %left, %middle : f32
    %three = arith.addf %two, %right : f32
    %mean = arith.mulf %three, %third : f32
    graph.yield %mean : f32
  }

  %blur_y = graph.define "blur_y" (%y < %h, %x < %w) : tensor<?x?xf32> {
    %above = graph.read %blur_x[%y - 1, %x] : !graph.field<f32, 2>
    %middle = graph.read %blur_x[%y, %x] : !graph.field<f32, 2>
    %below = graph.read %blur_x[%y + 1, %x] : !graph.field<f32, 2>
    %two = arith.addf %above, %middle : f32
    %three = arith.addf %two, %below : f32
    %mean = arith.mulf %three, %third : f32
    graph.yield %mean : f32
  }

  graph.store %blur_y, %output : tensor<?x?xf32> to memref<?x?xf32>
  return
}
