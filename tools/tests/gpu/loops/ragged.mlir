// Negative, strided and triangular bounds, a guard, a division, and a subscript that comes from data.
func.func @ragged(%a: memref<40x40xf32>, %out: memref<40x40xf32>, %low: index, %high: index) {
  %seven = arith.constant 7 : i32
  affine.for %i = %low to %high step 2 {
    affine.for %j = affine_map<(i) -> (i)>(%i) to 20 {
      affine.if affine_set<(i, j) : ((i + j) mod 3 - 1 >= 0)>(%i, %j) {
        %x = affine.load %a[%i + 20, %j floordiv 3 + 20] : memref<40x40xf32>
        %whole = arith.fptosi %x : f32 to i32
        %square = arith.muli %whole, %whole : i32
        %divisor = arith.addi %square, %seven : i32
        %gap = affine.apply affine_map<(i, j) -> (50 * (j - i))>(%i, %j)
        %dividend = arith.index_cast %gap : index to i32
        %rest = arith.remsi %dividend, %divisor : i32
        %row = arith.index_cast %rest : i32 to index
        %c3 = arith.constant 3 : index
        %picked = memref.load %a[%row, %c3] : memref<40x40xf32>
        affine.store %picked, %out[%i + 20, %j + 20] : memref<40x40xf32>
      } else {
        affine.for %k = affine_map<(i) -> (i)>(%i) to affine_map<(j) -> (j)>(%j) {
          %x = affine.load %a[%k + 20, %j + 20] : memref<40x40xf32>
          %old = affine.load %out[%i + 20, %j + 20] : memref<40x40xf32>
          %new = arith.subf %x, %old : f32
          affine.store %new, %out[%i + 20, %j + 20] : memref<40x40xf32>
        }
      }
    }
  }
  return
}
