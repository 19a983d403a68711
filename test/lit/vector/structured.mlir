// RUN: tegula-opt %s --canonicalize --cse --check-semantics --check-inputs 2 -o /dev/null
// RUN: tegula-opt %s
// RUN: tegula run %s --device interp

func.func @products(%m: vector<2x3xi32>, %v: vector<3xi32>, %acc: vector<2xi32>) {
  %0 = vector.contract {
    indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
    iterator_types = ["parallel", "reduction"]
  } %m, %v, %acc : vector<2x3xi32>, vector<3xi32> into vector<2xi32>
  vector.print %0 : vector<2xi32>
  %1 = vector.outerproduct %acc, %v, %m : vector<2xi32>, vector<3xi32>
  vector.print %1 : vector<2x3xi32>
  %2 = vector.multi_reduction <mul>, %m, %v [0] : vector<2x3xi32> to vector<3xi32>
  vector.print %2 : vector<3xi32>
  %3:2 = vector.scan <add>, %m, %acc {inclusive = false, reduction_dim = 1} : vector<2x3xi32>, vector<2xi32>
  vector.print %3#0 : vector<2x3xi32>
  %4 = vector.extract_strided_slice %m {offsets = [1, 1], sizes = [1, 2], strides = [1, 1]} : vector<2x3xi32> to vector<1x2xi32>
  %5 = vector.insert_strided_slice %4, %m {offsets = [0, 0], strides = [1, 1]} : vector<1x2xi32> into vector<2x3xi32>
  %6 = vector.interleave %5, %m : vector<2x3xi32> -> vector<2x6xi32>
  %even, %odd = vector.deinterleave %6 : vector<2x6xi32> -> vector<2x3xi32>
  vector.print %even : vector<2x3xi32>
  return
}

// The masked sum is neither folded as if it had no mask, nor taken for the whole one.
func.func @masked() {
  %v = arith.constant dense<[1, 2, 4]> : vector<3xi32>
  %mask = vector.constant_mask [2] : vector<3xi1>
  %whole = vector.reduction <add>, %v : vector<3xi32> into i32
  %part = vector.mask %mask { vector.reduction <add>, %v : vector<3xi32> into i32 } : vector<3xi1> -> i32
  vector.print %whole : i32
  vector.print %part : i32
  return
}

func.func @memory(%m: vector<2x3xi32>, %v: vector<3xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pad = arith.constant -1 : i32
  %mask = arith.constant dense<[true, false, true]> : vector<3xi1>
  %steps = arith.constant dense<[2, 9, 0]> : vector<3xi8>
  %a = memref.alloca() : memref<2x3xi32>
  vector.transfer_write %m, %a[%c0, %c0] : vector<2x3xi32>, memref<2x3xi32>
  %0 = vector.transfer_read %a[%c0, %c1], %pad {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<2x3xi32>, vector<3x2xi32>
  vector.print %0 : vector<3x2xi32>
  %1 = vector.gather %a[%c1, %c0] [%steps], %mask, %v : memref<2x3xi32>, vector<3xi8>, vector<3xi1>, vector<3xi32> into vector<3xi32>
  vector.print %1 : vector<3xi32>
  %2 = vector.expandload %a[%c1, %c0], %mask, %v : memref<2x3xi32>, vector<3xi1>, vector<3xi32> into vector<3xi32>
  vector.print %2 : vector<3xi32>
  vector.scatter %a[%c0, %c0] [%steps], %mask, %v : memref<2x3xi32>, vector<3xi8>, vector<3xi1>, vector<3xi32>
  vector.compressstore %a[%c1, %c1], %mask, %v {alignment = 4} : memref<2x3xi32>, vector<3xi1>, vector<3xi32>
  %whole = vector.type_cast %a : memref<2x3xi32> to memref<vector<2x3xi32>>
  %3 = memref.load %whole[] : memref<vector<2x3xi32>>
  vector.print %3 : vector<2x3xi32>
  return
}

func.func @main() {
  %m = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : vector<2x3xi32>
  %v = arith.constant dense<[10, 20, 30]> : vector<3xi32>
  %acc = arith.constant dense<[1, 2]> : vector<2xi32>
  call @products(%m, %v, %acc) : (vector<2x3xi32>, vector<3xi32>, vector<2xi32>) -> ()
  call @masked() : () -> ()
  call @memory(%m, %v) : (vector<2x3xi32>, vector<3xi32>) -> ()
  return
}
