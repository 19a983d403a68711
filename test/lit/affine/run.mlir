// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu

func.func @divide(%x: index) {
  %floor = affine.apply affine_map<(d0) -> (d0 floordiv 3)>(%x)
  %ceil = affine.apply affine_map<(d0) -> (d0 ceildiv 3)>(%x)
  %mod = affine.apply affine_map<(d0) -> (d0 mod 3)>(%x)
  %all = vector.from_elements %floor, %ceil, %mod : vector<3xindex>
  %signed = arith.index_cast %all : vector<3xindex> to vector<3xi64>
  vector.print %signed : vector<3xi64>
  return
}

// The sum and the least of 10 * i - j, for i in 0, 1, 2 and j in 1, 3 below %n.
func.func @reduce(%n: index) {
  %sum, %least = affine.parallel (%i, %j) = (0, 1) to (3, min(symbol(%n), 5)) step (1, 2)
      reduce ("addi", "mins") -> (i32, i32) {
    %k = affine.apply affine_map<(d0, d1) -> (d0 * 10 - d1)>(%i, %j)
    %x = arith.index_cast %k : index to i32
    affine.yield %x, %x : i32, i32
  }
  vector.print %sum : i32 punctuation <comma>
  vector.print %least : i32
  return
}

func.func @main() {
  %lowest = arith.constant -9223372036854775808 : index
  %highest = arith.constant 9223372036854775807 : index
  %negative = arith.constant -7 : index
  call @divide(%lowest) : (index) -> ()
  call @divide(%highest) : (index) -> ()
  call @divide(%negative) : (index) -> ()
  call @reduce(%highest) : (index) -> ()
  call @reduce(%negative) : (index) -> ()

  %a = memref.alloca() : memref<8xi32>
  %one = arith.constant 1 : i32
  %power = affine.for %i = 0 to 8 iter_args(%x = %one) -> i32 {
    affine.store %x, %a[7 - %i] : memref<8xi32>
    %twice = arith.addi %x, %x : i32
    affine.yield %twice : i32
  }
  %v = affine.vector_load %a[1] : memref<8xi32>, vector<4xi32>
  vector.print %v : vector<4xi32>
  vector.print %power : i32
  return
}
