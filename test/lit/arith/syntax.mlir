// RUN: tegula-opt %s

func.func @integers(%a: i32, %v: vector<4xi64>, %i: index) {
  %0 = arith.addi %a, %a overflow<nsw, nuw> : i32
  %1 = arith.divsi %v, %v exact : vector<4xi64>
  %2 = arith.maxui %i, %i : index
  %3:2 = arith.addui_extended %v, %v : vector<4xi64>, vector<4xi1>
  %4:2 = arith.mului_extended %a, %a : i32
  %5 = arith.cmpi ule, %v, %v : vector<4xi64>
  %6 = arith.select %5, %v, %1 : vector<4xi1>, vector<4xi64>
  %7 = arith.trunci %a overflow<nuw> : i32 to i1
  %8 = arith.select %7, %v, %1 : vector<4xi64>
  %9 = arith.index_castui %i : index to i8
  %10 = math.ctlz %a : i32
  return
}

func.func @floats(%x: f32, %t: tensor<2xf16>, %n: i32) {
  %0 = arith.constant dense<[1.0, 2.5]> : tensor<2xf16>
  %1 = arith.mulf %t, %0 fastmath<contract, nsz> : tensor<2xf16>
  %2 = arith.cmpf une, %x, %x fastmath<fast> : f32
  %3 = arith.extf %t : tensor<2xf16> to tensor<2xf64>
  %4 = arith.truncf %x toward_zero : f32 to bf16
  %5 = math.fma %x, %x, %x : f32
  %6 = math.clampf %x to [%5, %x] : f32
  %7 = math.fpowi %x, %n : f32, i32
  %8 = math.isnan %t : tensor<2xf16>
  %9 = ub.poison : tensor<2xf16>
  return
}
