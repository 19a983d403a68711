// RUN: tegula-opt %s
// RUN: tegula-opt %s --mlir-print-op-generic | tegula-opt -o /dev/null

func.func @scalable(%a: memref<?x?xf32>, %part: vector<4xf32>, %pad: f32) -> vector<[8]xf32> {
  %n = vector.vscale
  %mask = vector.create_mask %n : vector<[4]xi1>
  %0 = vector.transfer_read %a[%n, %n], %pad, %mask : memref<?x?xf32>, vector<[4]xf32>
  %1 = vector.interleave %0, %0 : vector<[4]xf32> -> vector<[8]xf32>
  %2 = vector.scalable.insert %part, %1[4] : vector<4xf32> into vector<[8]xf32>
  %3 = vector.scalable.extract %2[0] : vector<[4]xf32> from vector<[8]xf32>
  vector.store %3, %a[%n, %n] {nontemporal = true} : memref<?x?xf32>, vector<[4]xf32>
  return %2 : vector<[8]xf32>
}
