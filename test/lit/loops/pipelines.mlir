// The loop passes compose, with sizes that are negative, zero, and no multiple of any factor.
// RUN: tegula run %s --device interp | FileCheck %s
// RUN: tegula-opt %s --affine-loop-skew --affine-loop-tile='tile-size=4 separate' --affine-parallelize > %t
// RUN: tegula run %t --device interp | FileCheck %s
// RUN: tegula run %t --device cpu | FileCheck %s
// RUN: tegula-opt %s --affine-loop-distribute --affine-loop-interchange --affine-loop-pack --affine-vectorize > %t
// RUN: tegula run %t --device cpu | FileCheck %s
// RUN: tegula-opt %s --affine-loop-fusion=maximal --affine-split-reduction=factor=4 --affine-loop-unroll-jam \
// RUN:   --affine-loop-unroll=unroll-factor=3 > %t
// RUN: tegula run %t --device interp | FileCheck %s
// RUN: tegula run %t --device cpu | FileCheck %s

// CHECK: {{^}}0{{$}}
// CHECK-NEXT: {{^}}0{{$}}
// CHECK-NEXT: {{^}}425{{$}}
// CHECK-NEXT: {{^}}181200{{$}}

!matrix = memref<16x16xi32>
#identity = affine_map<(i) -> (i)>

func.func @kernel(%n: index) -> i32 {
  %zero = arith.constant 0 : i32
  %a = memref.alloc() : !matrix
  %b = memref.alloc() : !matrix
  affine.for %i = 0 to 16 {
    affine.for %j = 0 to 16 {
      %0 = affine.apply affine_map<(i, j) -> ((3 * i + j) mod 7)>(%i, %j)
      %1 = arith.index_cast %0 : index to i32
      affine.store %1, %a[%i, %j] : !matrix
    }
  }
  // A wave, which is tiled only once it is skewed.
  affine.for %i = 1 to %n {
    affine.for %j = 0 to %n {
      %0 = affine.load %a[%i - 1, %j + 1] : !matrix
      %1 = affine.load %a[%i, %j] : !matrix
      %2 = arith.addi %0, %1 : i32
      affine.store %2, %a[%i, %j] : !matrix
    }
  }
  // The upper triangle of its square.
  affine.for %i = 0 to %n {
    affine.for %j = #identity(%i) to %n {
      %sum = affine.for %k = 0 to %n iter_args(%partial = %zero) -> i32 {
        %0 = affine.load %a[%i, %k] : !matrix
        %1 = affine.load %a[%k, %j] : !matrix
        %2 = arith.muli %0, %1 : i32
        %3 = arith.addi %partial, %2 : i32
        affine.yield %3 : i32
      }
      affine.store %sum, %b[%i, %j] : !matrix
    }
  }
  %total = affine.for %i = 0 to %n iter_args(%rows = %zero) -> i32 {
    %row = affine.for %j = #identity(%i) to %n iter_args(%partial = %rows) -> i32 {
      %0 = affine.load %b[%i, %j] : !matrix
      %1 = arith.addi %partial, %0 : i32
      affine.yield %1 : i32
    }
    affine.yield %row : i32
  }
  memref.dealloc %a : !matrix
  memref.dealloc %b : !matrix
  return %total : i32
}

func.func @print(%n: index) {
  %total = call @kernel(%n) : (index) -> i32
  vector.print %total : i32
  return
}

func.func @main() {
  %negative = arith.constant -5 : index
  %none = arith.constant 0 : index
  %few = arith.constant 3 : index
  %many = arith.constant 13 : index
  call @print(%negative) : (index) -> ()
  call @print(%none) : (index) -> ()
  call @print(%few) : (index) -> ()
  call @print(%many) : (index) -> ()
  return
}
