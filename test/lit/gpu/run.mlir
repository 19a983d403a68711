// Each program prints the same as tiles, as tiles with layouts, and as threads.
// RUN: tegula run %s --device interp -- 2
// RUN: tegula compile %s --target sm_90 --emit gpu | tegula run - --device interp -- 2
// RUN: tegula compile %s --target sm_90 --emit gpu | tegula run - --device interp --target sm_90 -- 2
// RUN: tegula compile %s --target sm_90 --emit mlir | tegula run - --device interp -- 2
// RUN: not tegula run %s --device interp --target sm_80 -- 100
// RUN: tegula compile %s --target sm_90 | ptxas -arch sm_90a - -o /dev/null

func.func @main(%rounds: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %table = arith.constant dense<[[1.5, -2.0, 0.25], [4.0, 8.0, -1.0]]> : tensor<2x3xbf16>
  cf.br ^head(%rounds, %table : i32, tensor<2x3xbf16>)
^exit:
  %largest = tile.reduce %tile axis 1 : tensor<2x3xbf16> to tensor<2xbf16> (%a, %b) {
    %greater = arith.cmpf ogt, %a, %b : bf16
    %0 = scf.if %greater -> bf16 {
      scf.yield %a : bf16
    } else {
      scf.yield %b : bf16
    }
    tile.yield %0 : bf16
  }
  %rows = tile.range : tensor<2xi8>
  tile.print "100% of row {} is at most {}", %rows, %largest : tensor<2xi8>, tensor<2xbf16>
  return
^head(%left: i32, %tile: tensor<2x3xbf16>):
  %limit = arith.constant dense<1000.0> : tensor<2x3xbf16>
  %small = arith.cmpf olt, %tile, %limit : tensor<2x3xbf16>
  tile.assert %small, "an element is too large" : tensor<2x3xi1>
  %done = arith.cmpi eq, %left, %zero : i32
  %fewer = arith.subi %left, %one : i32
  %twice = arith.addf %tile, %tile : tensor<2x3xbf16>
  cf.cond_br %done, ^exit, ^head(%fewer, %twice : i32, tensor<2x3xbf16>)
}
