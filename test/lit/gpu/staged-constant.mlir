// RUN: tegula-opt %s --gpu=until=gpu --canonicalize | tegula run - --device sim -- 3 | FileCheck %s

// Folding leaves the gather's source as a constant in shared memory, and the kernel must still compile.

// CHECK: picked 40
func.func @pick(%at: i32) {
  %table = arith.constant dense<[10, 20, 30, 40, 50, 60]> : tensor<6xi32>
  %indices = tile.splat %at : tensor<1xi32>
  %picked = tile.gather %table[%indices] axis 0 : tensor<6xi32>, tensor<1xi32> to tensor<1xi32>
  tile.print "picked {}", %picked : tensor<1xi32>
  return
}
