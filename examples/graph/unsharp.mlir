// An unsharp mask: each colour is scaled by how far the pixel's brightness is from a 7x7 Gaussian blur of it.
func.func @unsharp(%input: memref<3x?x?xf32>, %output: memref<3x?x?xf32>) {
  %of_red = arith.constant 0.299 : f32
  %of_green = arith.constant 0.587 : f32
  %of_blue = arith.constant 0.114 : f32
  %k0 = arith.constant 0.2707 : f32
  %k1 = arith.constant 0.2167 : f32
  %k2 = arith.constant 0.1113 : f32
  %k3 = arith.constant 0.0366 : f32
  %two = arith.constant 2.0 : f32
  %image = graph.load %input : memref<3x?x?xf32>
  %h = graph.dim %image, 1 : tensor<3x?x?xf32>
  %w = graph.dim %image, 2 : tensor<3x?x?xf32>

  %gray = graph.define "gray" (%y, %x) : !graph.field<f32, 2> {
    %red = graph.read %image[0, %y, %x] clamp : tensor<3x?x?xf32>
    %green = graph.read %image[1, %y, %x] clamp : tensor<3x?x?xf32>
    %blue = graph.read %image[2, %y, %x] clamp : tensor<3x?x?xf32>
    %r = arith.mulf %red, %of_red : f32
    %g = arith.mulf %green, %of_green : f32
    %b = arith.mulf %blue, %of_blue : f32
    %rg = arith.addf %r, %g : f32
    %rgb = arith.addf %rg, %b : f32
    graph.yield %rgb : f32
  }

  %blur_y = graph.define "blur_y" (%y, %x) : !graph.field<f32, 2> {
    %middle = graph.read %gray[%y, %x] : !graph.field<f32, 2>
    %sum0 = arith.mulf %middle, %k0 : f32
    %before1 = graph.read %gray[%y - 1, %x] : !graph.field<f32, 2>
    %after1 = graph.read %gray[%y + 1, %x] : !graph.field<f32, 2>
    %pair1 = arith.addf %before1, %after1 : f32
    %term1 = arith.mulf %pair1, %k1 : f32
    %sum1 = arith.addf %sum0, %term1 : f32
    %before2 = graph.read %gray[%y - 2, %x] : !graph.field<f32, 2>
    %after2 = graph.read %gray[%y + 2, %x] : !graph.field<f32, 2>
    %pair2 = arith.addf %before2, %after2 : f32
    %term2 = arith.mulf %pair2, %k2 : f32
    %sum2 = arith.addf %sum1, %term2 : f32
    %before3 = graph.read %gray[%y - 3, %x] : !graph.field<f32, 2>
    %after3 = graph.read %gray[%y + 3, %x] : !graph.field<f32, 2>
    %pair3 = arith.addf %before3, %after3 : f32
    %term3 = arith.mulf %pair3, %k3 : f32
    %sum3 = arith.addf %sum2, %term3 : f32
    graph.yield %sum3 : f32
  }

  %blur_x = graph.define "blur_x" (%y, %x) : !graph.field<f32, 2> {
    %middle = graph.read %blur_y[%y, %x] : !graph.field<f32, 2>
    %sum0 = arith.mulf %middle, %k0 : f32
    %before1 = graph.read %blur_y[%y, %x - 1] : !graph.field<f32, 2>
    %after1 = graph.read %blur_y[%y, %x + 1] : !graph.field<f32, 2>
    %pair1 = arith.addf %before1, %after1 : f32
    %term1 = arith.mulf %pair1, %k1 : f32
    %sum1 = arith.addf %sum0, %term1 : f32
    %before2 = graph.read %blur_y[%y, %x - 2] : !graph.field<f32, 2>
    %after2 = graph.read %blur_y[%y, %x + 2] : !graph.field<f32, 2>
    %pair2 = arith.addf %before2, %after2 : f32
    %term2 = arith.mulf %pair2, %k2 : f32
    %sum2 = arith.addf %sum1, %term2 : f32
    %before3 = graph.read %blur_y[%y, %x - 3] : !graph.field<f32, 2>
    %after3 = graph.read %blur_y[%y, %x + 3] : !graph.field<f32, 2>
    %pair3 = arith.addf %before3, %after3 : f32
    %term3 = arith.mulf %pair3, %k3 : f32
    %sum3 = arith.addf %sum2, %term3 : f32
    graph.yield %sum3 : f32
  }

  %ratio = graph.define "ratio" (%y, %x) : !graph.field<f32, 2> {
    %sharp = graph.read %gray[%y, %x] : !graph.field<f32, 2>
    %soft = graph.read %blur_x[%y, %x] : !graph.field<f32, 2>
    %twice = arith.mulf %sharp, %two : f32
    %sharper = arith.subf %twice, %soft : f32
    %scale = arith.divf %sharper, %sharp : f32
    graph.yield %scale : f32
  }

  %sharpened = graph.define "sharpened" (%c < 3, %y < %h, %x < %w) : tensor<3x?x?xf32> {
    %colour = graph.read %image[%c, %y, %x] : tensor<3x?x?xf32>
    %scale = graph.read %ratio[%y, %x] : !graph.field<f32, 2>
    %scaled = arith.mulf %colour, %scale : f32
    graph.yield %scaled : f32
  }

  graph.store %sharpened, %output : tensor<3x?x?xf32> to memref<3x?x?xf32>
  return
}
