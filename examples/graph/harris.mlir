// Harris's measure of corners, from Sobel gradients summed over 3x3 windows. The result is for the pixels that are at
// least 2 from every edge, so it is 4 smaller than the image each way.
func.func @harris(%input: memref<3x?x?xf32>, %output: memref<?x?xf32>) {
  %of_red = arith.constant 0.299 : f32
  %of_green = arith.constant 0.587 : f32
  %of_blue = arith.constant 0.114 : f32
  %sixth = arith.constant 0.166666672 : f32
  %twelfth = arith.constant 0.0833333358 : f32
  %sensitivity = arith.constant 0.04 : f32
  %border = arith.constant 4 : index
  %image = graph.load %input : memref<3x?x?xf32>
  %rows = graph.dim %image, 1 : tensor<3x?x?xf32>
  %columns = graph.dim %image, 2 : tensor<3x?x?xf32>
  %h = arith.subi %rows, %border : index
  %w = arith.subi %columns, %border : index

  %gray = graph.define "gray" (%y, %x) : !graph.field<f32, 2> {
    %red = graph.read %image[0, %y, %x] : tensor<3x?x?xf32>
    %green = graph.read %image[1, %y, %x] : tensor<3x?x?xf32>
    %blue = graph.read %image[2, %y, %x] : tensor<3x?x?xf32>
    %r = arith.mulf %red, %of_red : f32
    %g = arith.mulf %green, %of_green : f32
    %b = arith.mulf %blue, %of_blue : f32
    %rg = arith.addf %r, %g : f32
    %rgb = arith.addf %rg, %b : f32
    graph.yield %rgb : f32
  }

  %iy = graph.define "iy" (%y, %x) : !graph.field<f32, 2> {
    %low0 = graph.read %gray[%y - 1, %x - 1] : !graph.field<f32, 2>
    %high0 = graph.read %gray[%y + 1, %x - 1] : !graph.field<f32, 2>
    %step0 = arith.subf %high0, %low0 : f32
    %low1 = graph.read %gray[%y - 1, %x] : !graph.field<f32, 2>
    %high1 = graph.read %gray[%y + 1, %x] : !graph.field<f32, 2>
    %step1 = arith.subf %high1, %low1 : f32
    %low2 = graph.read %gray[%y - 1, %x + 1] : !graph.field<f32, 2>
    %high2 = graph.read %gray[%y + 1, %x + 1] : !graph.field<f32, 2>
    %step2 = arith.subf %high2, %low2 : f32
    %sides = arith.addf %step0, %step2 : f32
    %outer = arith.mulf %sides, %twelfth : f32
    %inner = arith.mulf %step1, %sixth : f32
    %slope = arith.addf %outer, %inner : f32
    graph.yield %slope : f32
  }

  %ix = graph.define "ix" (%y, %x) : !graph.field<f32, 2> {
    %low0 = graph.read %gray[%y - 1, %x - 1] : !graph.field<f32, 2>
    %high0 = graph.read %gray[%y - 1, %x + 1] : !graph.field<f32, 2>
    %step0 = arith.subf %high0, %low0 : f32
    %low1 = graph.read %gray[%y, %x - 1] : !graph.field<f32, 2>
    %high1 = graph.read %gray[%y, %x + 1] : !graph.field<f32, 2>
    %step1 = arith.subf %high1, %low1 : f32
    %low2 = graph.read %gray[%y + 1, %x - 1] : !graph.field<f32, 2>
    %high2 = graph.read %gray[%y + 1, %x + 1] : !graph.field<f32, 2>
    %step2 = arith.subf %high2, %low2 : f32
    %sides = arith.addf %step0, %step2 : f32
    %outer = arith.mulf %sides, %twelfth : f32
    %inner = arith.mulf %step1, %sixth : f32
    %slope = arith.addf %outer, %inner : f32
    graph.yield %slope : f32
  }

  %ixx = graph.define "ixx" (%y, %x) : !graph.field<f32, 2> {
    %a = graph.read %ix[%y, %x] : !graph.field<f32, 2>
    %product = arith.mulf %a, %a : f32
    graph.yield %product : f32
  }

  %iyy = graph.define "iyy" (%y, %x) : !graph.field<f32, 2> {
    %a = graph.read %iy[%y, %x] : !graph.field<f32, 2>
    %product = arith.mulf %a, %a : f32
    graph.yield %product : f32
  }

  %ixy = graph.define "ixy" (%y, %x) : !graph.field<f32, 2> {
    %a = graph.read %ix[%y, %x] : !graph.field<f32, 2>
    %b = graph.read %iy[%y, %x] : !graph.field<f32, 2>
    %product = arith.mulf %a, %b : f32
    graph.yield %product : f32
  }

  %sxx = graph.define "sxx" (%y, %x) : !graph.field<f32, 2> {
    %v0 = graph.read %ixx[%y - 1, %x - 1] : !graph.field<f32, 2>
    %v1 = graph.read %ixx[%y - 1, %x] : !graph.field<f32, 2>
    %v2 = graph.read %ixx[%y - 1, %x + 1] : !graph.field<f32, 2>
    %v3 = graph.read %ixx[%y, %x - 1] : !graph.field<f32, 2>
    %v4 = graph.read %ixx[%y, %x] : !graph.field<f32, 2>
    %v5 = graph.read %ixx[%y, %x + 1] : !graph.field<f32, 2>
    %v6 = graph.read %ixx[%y + 1, %x - 1] : !graph.field<f32, 2>
    %v7 = graph.read %ixx[%y + 1, %x] : !graph.field<f32, 2>
    %v8 = graph.read %ixx[%y + 1, %x + 1] : !graph.field<f32, 2>
    %s1 = arith.addf %v0, %v1 : f32
    %s2 = arith.addf %s1, %v2 : f32
    %s3 = arith.addf %s2, %v3 : f32
    %s4 = arith.addf %s3, %v4 : f32
    %s5 = arith.addf %s4, %v5 : f32
    %s6 = arith.addf %s5, %v6 : f32
    %s7 = arith.addf %s6, %v7 : f32
    %s8 = arith.addf %s7, %v8 : f32
    graph.yield %s8 : f32
  }

  %syy = graph.define "syy" (%y, %x) : !graph.field<f32, 2> {
    %v0 = graph.read %iyy[%y - 1, %x - 1] : !graph.field<f32, 2>
    %v1 = graph.read %iyy[%y - 1, %x] : !graph.field<f32, 2>
    %v2 = graph.read %iyy[%y - 1, %x + 1] : !graph.field<f32, 2>
    %v3 = graph.read %iyy[%y, %x - 1] : !graph.field<f32, 2>
    %v4 = graph.read %iyy[%y, %x] : !graph.field<f32, 2>
    %v5 = graph.read %iyy[%y, %x + 1] : !graph.field<f32, 2>
    %v6 = graph.read %iyy[%y + 1, %x - 1] : !graph.field<f32, 2>
    %v7 = graph.read %iyy[%y + 1, %x] : !graph.field<f32, 2>
    %v8 = graph.read %iyy[%y + 1, %x + 1] : !graph.field<f32, 2>
    %s1 = arith.addf %v0, %v1 : f32
    %s2 = arith.addf %s1, %v2 : f32
    %s3 = arith.addf %s2, %v3 : f32
    %s4 = arith.addf %s3, %v4 : f32
    %s5 = arith.addf %s4, %v5 : f32
    %s6 = arith.addf %s5, %v6 : f32
    %s7 = arith.addf %s6, %v7 : f32
    %s8 = arith.addf %s7, %v8 : f32
    graph.yield %s8 : f32
  }

  %sxy = graph.define "sxy" (%y, %x) : !graph.field<f32, 2> {
    %v0 = graph.read %ixy[%y - 1, %x - 1] : !graph.field<f32, 2>
    %v1 = graph.read %ixy[%y - 1, %x] : !graph.field<f32, 2>
    %v2 = graph.read %ixy[%y - 1, %x + 1] : !graph.field<f32, 2>
    %v3 = graph.read %ixy[%y, %x - 1] : !graph.field<f32, 2>
    %v4 = graph.read %ixy[%y, %x] : !graph.field<f32, 2>
    %v5 = graph.read %ixy[%y, %x + 1] : !graph.field<f32, 2>
    %v6 = graph.read %ixy[%y + 1, %x - 1] : !graph.field<f32, 2>
    %v7 = graph.read %ixy[%y + 1, %x] : !graph.field<f32, 2>
    %v8 = graph.read %ixy[%y + 1, %x + 1] : !graph.field<f32, 2>
    %s1 = arith.addf %v0, %v1 : f32
    %s2 = arith.addf %s1, %v2 : f32
    %s3 = arith.addf %s2, %v3 : f32
    %s4 = arith.addf %s3, %v4 : f32
    %s5 = arith.addf %s4, %v5 : f32
    %s6 = arith.addf %s5, %v6 : f32
    %s7 = arith.addf %s6, %v7 : f32
    %s8 = arith.addf %s7, %v8 : f32
    graph.yield %s8 : f32
  }

  %corners = graph.define "corners" (%y < %h, %x < %w) : tensor<?x?xf32> {
    %xx = graph.read %sxx[%y + 2, %x + 2] : !graph.field<f32, 2>
    %yy = graph.read %syy[%y + 2, %x + 2] : !graph.field<f32, 2>
    %xy = graph.read %sxy[%y + 2, %x + 2] : !graph.field<f32, 2>
    %diagonal = arith.mulf %xx, %yy : f32
    %across = arith.mulf %xy, %xy : f32
    %determinant = arith.subf %diagonal, %across : f32
    %trace = arith.addf %xx, %yy : f32
    %square = arith.mulf %trace, %trace : f32
    %penalty = arith.mulf %square, %sensitivity : f32
    %response = arith.subf %determinant, %penalty : f32
    graph.yield %response : f32
  }

  graph.store %corners, %output : tensor<?x?xf32> to memref<?x?xf32>
  return
}
