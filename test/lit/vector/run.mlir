// RUN: tegula-opt %s
// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu

func.func @lanes(%v: vector<2x3xi32>, %i: index) {
  %row = vector.extract %v[1] : vector<3xi32> from vector<2x3xi32>
  %x = vector.extract %row[%i] : i32 from vector<3xi32>
  %inserted = vector.insert %x, %v [0, %i] : i32 into vector<2x3xi32>
  %transposed = vector.transpose %inserted, [1, 0] : vector<2x3xi32> to vector<3x2xi32>
  vector.print %transposed : vector<3x2xi32>
  %flat = vector.shape_cast %v : vector<2x3xi32> to vector<6xi32>
  %mixed = vector.shuffle %flat, %row [7, 0] : vector<6xi32>, vector<3xi32>
  %halves = vector.bitcast %mixed : vector<2xi32> to vector<4xi16>
  %rows = vector.broadcast %halves : vector<4xi16> to vector<2x4xi16>
  vector.print %rows : vector<2x4xi16>
  %product = vector.reduction <mul>, %flat, %x : vector<6xi32> into i32
  %greatest = vector.reduction <maxui>, %flat : vector<6xi32> into i32
  %both = vector.from_elements %product, %greatest : vector<2xi32>
  vector.print %both : vector<2xi32>
  return
}

func.func @memory(%n: index) {
  %a = memref.alloca() : memref<6xf32>
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %v = arith.constant dense<[0.5, 1.0, 2.0, 3.0]> : vector<4xf32>
  %w = vector.fma %v, %v, %v : vector<4xf32>
  %mask = vector.create_mask %n : vector<4xi1>
  vector.store %v, %a[%c0] : memref<6xf32>, vector<4xf32>
  vector.maskedstore %a[%c4], %mask, %w : memref<6xf32>, vector<4xi1>, vector<4xf32>
  %tail = vector.maskedload %a[%c4], %mask, %v : memref<6xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %middle = vector.load %a[%n] : memref<6xf32>, vector<4xf32>
  %sum = vector.reduction <add>, %middle fastmath<reassoc> : vector<4xf32> into f32
  vector.print %mask : vector<4xi1>
  vector.print %tail : vector<4xf32>
  vector.print str "sum: "
  vector.print %sum : f32
  return
}

func.func @main() {
  %v = arith.constant dense<[[1, 2, 3], [4, -5, 6]]> : vector<2x3xi32>
  %c2 = arith.constant 2 : index
  call @lanes(%v, %c2) : (vector<2x3xi32>, index) -> ()
  call @memory(%c2) : (index) -> ()
  %steps = vector.step : vector<3xindex>
  vector.print %steps : vector<3xindex>
  %floats = arith.constant dense<[-0.0, 100000.0, 999999.5, 0.0001, 0.00001234567, 1.0e100]> : vector<6xf64>
  vector.print %floats : vector<6xf64>
  %special = arith.constant dense<[0xFF800000, 0x7FC00000, 0xFFC00000]> : vector<3xf32>
  vector.print %special : vector<3xf32>
  return
}
