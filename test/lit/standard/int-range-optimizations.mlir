// RUN: tegula-opt %s --int-range-optimizations --check-semantics
func.func @counter(%out: memref<8xindex>) {
  %eight = arith.constant 8 : index
  affine.for %i = 0 to 8 {
    %inside = arith.cmpi slt, %i, %eight : index
    cf.assert %inside, "out of bounds"
    %wrapped = arith.remui %i, %eight : index
    memref.store %wrapped, %out[%i] : memref<8xindex>
  }
  return
}

// The sum may wrap to a negative number, so only the first comparison is decided.
func.func @wrapping(%x: i8) -> (i1, i1) {
  %zero = arith.constant 0 : i8
  %mask = arith.constant 127 : i8
  %low = arith.andi %x, %mask : i8
  %sum = arith.addi %low, %low : i8
  %first = arith.cmpi sge, %low, %zero : i8
  %second = arith.cmpi sge, %sum, %zero : i8
  return %first, %second : i1, i1
}
