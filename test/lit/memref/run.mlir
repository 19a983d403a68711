// RUN: tegula run %s --device interp
// RUN: tegula run %s --device cpu

memref.global "private" constant @table : memref<2x3xi32> = dense<[[1, 2, 3], [4, 5, 6]]>
memref.global "private" @counter : memref<i32> = dense<40>

func.func @count() {
  %counter = memref.get_global @counter : memref<i32>
  %old = memref.load %counter[] : memref<i32>
  %one = arith.constant 1 : i32
  %new = arith.addi %old, %one : i32
  memref.store %new, %counter[] : memref<i32>
  vector.print %new : i32
  return
}

func.func @main() {
  call @count() : () -> ()
  call @count() : () -> ()

  // The last column of the table, copied to a dense buffer.
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %table = memref.get_global @table : memref<2x3xi32>
  %column = memref.subview %table[0, %c2] [2, 1] [1, 1] : memref<2x3xi32> to memref<2xi32, strided<[3], offset: ?>>
  %copy = memref.alloc(%c2) : memref<?xi32>
  memref.copy %column, %copy : memref<2xi32, strided<[3], offset: ?>> to memref<?xi32>
  %pair = vector.load %copy[%c0] : memref<?xi32>, vector<2xi32>
  vector.print %pair : vector<2xi32>
  %any = memref.cast %copy : memref<?xi32> to memref<*xi32>
  %rank = memref.rank %any : memref<*xi32>
  %size = memref.dim %any, %c0 : memref<*xi32>
  vector.print %rank : index punctuation <comma>
  vector.print %size : index
  memref.dealloc %copy : memref<?xi32>

  %transposed = memref.reinterpret_cast %table to offset: [0], sizes: [3, 2], strides: [1, 3]
    : memref<2x3xi32> to memref<3x2xi32, strided<[1, 3]>>
  %x = memref.load %transposed[%c2, %c0] : memref<3x2xi32, strided<[1, 3]>>
  vector.print %x : i32
  return
}
