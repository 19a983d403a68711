// A pipeline with a mirrored boundary and a sum gives one result under each way to move its storage.

// RUN: tegula run %s --device interp
// RUN: tegula-opt %s --expose-loops --apply-schedule='steps={inline square; partition across.x; vectorize across.x 8; \
// RUN:     split total.y 4 yo; compute-at across total.y; store-at across total.yo; partition total.y}' > %t.sliding
// RUN: tegula run %t.sliding --device interp
// RUN: tegula run %t.sliding --device cpu
// RUN: tegula-opt %s --expose-loops --apply-schedule='steps={split total.y 4 yo; compute-at across total.yo; \
// RUN:     compute-at square total.yo; pack across total.y P 1 0; split-reduction total.yo Q; parallelize total.yo}' \
// RUN:     > %t.strips
// RUN: tegula run %t.strips --device interp
// RUN: tegula run %t.strips --device cpu --threads 2
func.func @main() {
  %zero = arith.constant 0 : i32
  %square = memref.alloc() {schedule.name = "square"} : memref<13x21xi32>
  %across = memref.alloc() {schedule.name = "across"} : memref<13x21xi32>
  %total = memref.alloca() : memref<i32>
  affine.store %zero, %total[] : memref<i32>
  affine.for %y = 0 to 13 {
    affine.for %x = 0 to 21 {
      %position = affine.apply affine_map<(y, x) -> (y * 21 + x)>(%y, %x)
      %value = arith.index_cast %position : index to i32
      %product = arith.muli %value, %value : i32
      affine.store %product, %square[%y, %x] {schedule.name = "square"} : memref<13x21xi32>
    } {schedule.name = "x"}
  } {schedule.name = "y"}
  affine.for %y = 0 to 13 {
    affine.for %x = 0 to 21 {
      %left = affine.max affine_map<(x) -> (x - 2, 1 - x)>(%x)
      %right = affine.min affine_map<(x) -> (x + 2, 39 - x)>(%x)
      %a = memref.load %square[%y, %left] : memref<13x21xi32>
      %b = memref.load %square[%y, %right] : memref<13x21xi32>
      %both = arith.xori %a, %b : i32
      affine.store %both, %across[%y, %x] {schedule.name = "across"} : memref<13x21xi32>
    } {schedule.name = "x"}
  } {schedule.name = "y"}
  affine.for %y = 0 to 11 {
    affine.for %x = 0 to 21 {
      %a = affine.load %across[%y, %x] : memref<13x21xi32>
      %b = affine.load %across[%y + 2, %x] : memref<13x21xi32>
      %both = arith.xori %a, %b : i32
      %old = affine.load %total[] : memref<i32>
      %new = arith.addi %old, %both : i32
      affine.store %new, %total[] {schedule.name = "total"} : memref<i32>
    } {schedule.name = "x"}
  } {schedule.name = "y"}
  %result = affine.load %total[] : memref<i32>
  vector.print %result : i32
  memref.dealloc %square : memref<13x21xi32>
  memref.dealloc %across : memref<13x21xi32>
  return
}
