// RUN: sed -e '/WAS$/d' -e 's,^ *// NOW ,,' %s | not tegula equiv %s -
// What is not a result counts too.

memref.global "private" @count : memref<i32> = dense<4>
memref.global "private" @start : memref<i32> = dense<1> // WAS
// NOW memref.global "private" @start : memref<i32> = dense<2>
func.func private @log(i32)

func.func @printed(%x: i32, %y: i32) {
  vector.print %x : i32 // WAS
  // NOW vector.print %y : i32
  return
}

func.func @global(%x: i32) {
  %count = memref.get_global @count : memref<i32>
  memref.store %x, %count[] : memref<i32> // WAS
  return
}

func.func @initial_value() -> i32 {
  %start = memref.get_global @start : memref<i32>
  %got = memref.load %start[] : memref<i32>
  return %got : i32
}

func.func @outside(%x: i32) {
  call @log(%x) : (i32) -> () // WAS
  return
}

func.func @returned(%x: i32) -> memref<2xi32> {
  %cells = memref.alloc() : memref<2xi32>
  affine.store %x, %cells[0] : memref<2xi32>
  affine.store %x, %cells[1] : memref<2xi32> // WAS
  return %cells : memref<2xi32>
}

func.func @carried(%data: memref<4xi32>) {
  affine.for %i = 1 to 4 { // WAS
  // NOW affine.parallel (%i) = (1) to (4) {
    %previous = affine.load %data[%i - 1] : memref<4xi32>
    affine.store %previous, %data[%i] : memref<4xi32>
  }
  return
}

func.func @past_the_inferred_size(%data: memref<?x2xi8>) -> i8 {
  %last = affine.load %data[99, 1] : memref<?x2xi8>
  // NOW %beyond = affine.load %data[100, 0] : memref<?x2xi8>
  return %last : i8
}

func.func @overlapping(%a: memref<i32>, %b: memref<i32>, %x: i32) -> i32 attributes {tile.may_alias} {
  %got = memref.load %b[] : memref<i32> // WAS
  memref.store %x, %a[] : memref<i32>
  // NOW %got = memref.load %b[] : memref<i32>
  return %got : i32
}

func.func @grid(%out: !tile.ptr<i32>) {
  %id = tile.program_id 1
  %cell = tile.offset %out, %id : !tile.ptr<i32>, i32
  tile.store %id, %cell : !tile.ptr<i32> // WAS
  // NOW tile.store %id, %out : !tile.ptr<i32>
  return
}

func.func @gone() { return } // WAS

func.func @printed_in_order() {
  affine.for %i = 0 to 2 { // WAS
  // NOW affine.parallel (%i) = (0) to (2) {
    vector.print %i : index
  }
  return
}
