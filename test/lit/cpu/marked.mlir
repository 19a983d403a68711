// RUN: tegula-opt %s --cpu -o %t/lowered.mlir
// RUN: tegula-opt %s --lower-buffers --vectorize=remarks -o %t/vectors.mlir
// RUN: tegula run %s --device interp
// RUN: tegula run %t/lowered.mlir --device interp --entry main
// RUN: tegula run %s --device cpu --threads 3
// RUN: tegula run %t/lowered.mlir --device cpu --entry main

// Marked loops of each kind. `main` runs them on ranges that are empty, negative, shorter than a vector, whole and
// ragged, and prints a digest of all that each has written.

!row = memref<256xi32>
!grid = memref<48x?xi32>

func.func @spaced(%a: !row, %b: !row, %lower: index, %upper: index) {
  affine.for %i = %lower to %upper {
    %back = affine.load %a[100 - %i] : !row
    %even = affine.load %a[%i * 2 + 20] : !row
    %third = affine.load %a[200 - %i * 3] : !row
    %far = affine.load %a[%i * 5 + 40] : !row
    %half = affine.load %a[%i floordiv 2 + 9] : !row
    %0 = arith.subi %back, %even : i32
    %1 = arith.xori %third, %far : i32
    %2 = arith.addi %1, %half : i32
    affine.store %0, %b[50 - %i] : !row
    affine.store %2, %b[%i * 3 + 100] : !row
  } {schedule.mode = "vector", schedule.factor = 8}
  return
}

func.func @reductions(%a: !row, %b: !row, %lower: index, %upper: index) {
  %five = arith.constant 5 : i32
  %start = arith.constant 0.5 : f64
  %sum, %least, %real = affine.for %i = %lower to %upper step 2
      iter_args(%s = %five, %m = %five, %r = %start) -> (i32, i32, f64) {
    %x = affine.load %a[%i + 10] : !row
    %inner = affine.for %k = 0 to 3 iter_args(%t = %s) -> i32 {
      %weight = affine.load %a[%k] : !row
      %product = arith.muli %x, %weight : i32
      %next = arith.addi %t, %product : i32
      affine.yield %next : i32
    }
    %less = arith.subi %inner, %x : i32
    %odd = arith.trunci %x : i32 to i1
    %either = arith.select %odd, %less, %inner : i32
    %smaller = arith.minsi %x, %m : i32
    %byte = arith.trunci %x : i32 to i8
    %y = arith.uitofp %byte : i8 to f64
    %squares = math.fma %y, %y, %r fastmath<reassoc> : f64
    affine.yield %either, %smaller, %squares : i32, i32, f64
  } {schedule.mode = "vector", schedule.factor = 16}
  %whole = arith.fptosi %real : f64 to i32
  affine.store %sum, %b[0] : !row
  affine.store %least, %b[1] : !row
  affine.store %whole, %b[2] : !row
  return
}

// The outer loop only passes on the sum and the greatest, so they stay in lanes. It reads the parity, which cannot.
func.func @nested(%a: !row, %b: !row, %lower: index, %upper: index) {
  %five = arith.constant 5 : i32
  %all:3 = affine.for %row = %lower to 3 iter_args(%p0 = %five, %s0 = %five, %g0 = %five) -> (i32, i32, i32) {
    %sum, %greatest, %parity = affine.for %i = 0 to affine_map<()[n] -> (n * 2 + 3)>()[%upper]
        iter_args(%s = %s0, %g = %g0, %p = %p0) -> (i32, i32, i32) {
      %x = affine.load %a[%i + %row + 8] : !row
      %more = arith.addi %s, %x : i32
      %greater = arith.maxsi %g, %x : i32
      %flipped = arith.xori %p, %x : i32
      affine.yield %more, %greater, %flipped : i32, i32, i32
    } {schedule.mode = "vector", schedule.factor = 64}
    affine.store %parity, %b[%row + 20] : !row
    affine.yield %parity, %sum, %greatest : i32, i32, i32
  }
  affine.store %all#0, %b[0] : !row
  affine.store %all#1, %b[1] : !row
  affine.store %all#2, %b[2] : !row
  return
}

// The inner loop's bounds differ between lanes, and the branch reads only where it is in bounds.
func.func @ragged(%a: !row, %b: !row, %lower: index, %upper: index) {
  %one = arith.constant 1 : i32
  affine.for %i = %lower to %upper {
    %total = affine.for %k = affine_map<(i) -> (i + 8)>(%i) to affine_map<(i) -> (i * 2)>(%i) iter_args(%t = %one) -> i32 {
      %x = affine.load %a[%k] : !row
      %twice = arith.addi %t, %t : i32
      %next = arith.addi %twice, %x : i32
      affine.yield %next : i32
    }
    %left = affine.if affine_set<(i) : (i - 1 >= 0)>(%i) -> i32 {
      %x = affine.load %a[%i - 1] : !row
      affine.yield %x : i32
    } else {
      affine.yield %one : i32
    }
    %both = arith.addi %total, %left : i32
    affine.store %both, %b[%i + 8] : !row
  } {schedule.mode = "vector", schedule.factor = 4}
  return
}

// Subscripts that are clamped, wrapped and mirrored at the edges of 0..30.
func.func @edges(%a: !row, %b: !row, %lower: index, %upper: index) {
  %zero = arith.constant 0 : i32
  affine.for %i = %lower to %upper {
    %sum = affine.for %k = -1 to 2 iter_args(%t = %zero) -> i32 {
      %above = affine.max affine_map<(i, k) -> (i + k, 0)>(%i, %k)
      %clamped = affine.min affine_map<(x) -> (x, 29)>(%above)
      %absolute = affine.max affine_map<(i, k) -> (-i - k, i + k)>(%i, %k)
      %mirrored = affine.min affine_map<(x) -> (58 - x, x)>(%absolute)
      %x = memref.load %a[%clamped] : !row
      %y = memref.load %a[%mirrored] : !row
      %z = affine.load %a[(%i + %k) mod 30] : !row
      %0 = arith.xori %x, %t : i32
      %1 = arith.addi %0, %y : i32
      %2 = arith.muli %1, %z : i32
      %3 = arith.addi %2, %x : i32
      affine.yield %3 : i32
    }
    affine.store %sum, %b[%i + 8] : !row
  } {schedule.mode = "vector", schedule.factor = 4}
  return
}

// Lanes would lose each other's counts, and a recurrence has no partial results, so both stay scalar.
func.func @scalar(%a: !row, %b: !row, %lower: index, %upper: index) {
  %three = arith.constant 3 : i32
  affine.for %i = %lower to %upper {
    %count = affine.load %b[%i mod 3] : !row
    %more = arith.addi %count, %three : i32
    affine.store %more, %b[%i mod 3] : !row
  } {schedule.mode = "vector", schedule.factor = 8}
  %last = affine.for %i = %lower to %upper iter_args(%t = %three) -> i32 {
    %x = affine.load %a[%i + 8] : !row
    %twice = arith.addi %t, %t : i32
    %next = arith.addi %twice, %x : i32
    affine.yield %next : i32
  } {schedule.mode = "vector", schedule.factor = 8}
  affine.store %last, %b[5] : !row
  return
}

// Each iteration has buffers of its own: small, large and of a run-time size.
func.func @cores(%a: !row, %b: !row, %lower: index, %upper: index) {
  %c9 = arith.constant 9 : index
  %width = arith.maxsi %upper, %c9 : index
  %wide = arith.cmpi sgt, %upper, %c9 : index
  affine.parallel (%i) = (symbol(%lower)) to (symbol(%upper)) step (3) {
    %flags = memref.alloca() : memref<9xi1>
    %large = memref.alloca() : memref<9000xindex>
    %grid = memref.alloc(%width) : !grid
    %at = affine.apply affine_map<(i) -> (i * 3 + 30)>(%i)
    %window = memref.subview %b[%at] [9] [1] : !row to memref<9xi32, strided<[1], offset: ?>>
    affine.for %j = 0 to 9 {
      %x = affine.load %a[%i + %j + 8] : !row
      %odd = arith.trunci %x : i32 to i1
      %flag = arith.xori %odd, %wide : i1
      affine.store %flag, %flags[%j] : memref<9xi1>
      affine.store %j, %large[%j * 1000] : memref<9000xindex>
      affine.store %x, %grid[%j, 2] : !grid
    } {schedule.mode = "vector", schedule.factor = 4}
    affine.for %j = 0 to 9 {
      %flag = affine.load %flags[8 - %j] : memref<9xi1>
      %index = affine.load %large[%j * 1000] : memref<9000xindex>
      %x = memref.load %a[%index] : !row
      %y = affine.load %grid[%j, 2] : !grid
      %z = arith.select %flag, %x, %y : i32
      affine.store %z, %window[%j] : memref<9xi32, strided<[1], offset: ?>>
    } {schedule.mode = "vector", schedule.factor = 8}
    memref.dealloc %grid : !grid
  } {schedule.mode = "cores"}
  return
}

memref.global "private" constant @ranges : memref<6x2xindex> = dense<[[5, -3], [0, 0], [-7, -2], [1, 2], [0, 32], [-5, 40]]>

func.func private @digest(%kernel: (!row, !row, index, index) -> ()) {
  %a = memref.alloca() : !row
  %b = memref.alloca() : !row
  %ranges = memref.get_global @ranges : memref<6x2xindex>
  %prime = arith.constant 16777619 : i32
  %digest = affine.for %round = 0 to 6 iter_args(%before = %prime) -> i32 {
    affine.for %i = 0 to 256 {
      %x = arith.index_cast %i : index to i32
      %y = arith.muli %x, %prime : i32
      affine.store %y, %a[%i] : !row
      affine.store %x, %b[%i] : !row
    }
    %lower = affine.load %ranges[%round, 0] : memref<6x2xindex>
    %upper = affine.load %ranges[%round, 1] : memref<6x2xindex>
    func.call_indirect %kernel(%a, %b, %lower, %upper) : (!row, !row, index, index) -> ()
    %after = affine.for %i = 0 to 256 iter_args(%hash = %before) -> i32 {
      %x = affine.load %b[%i] : !row
      %mixed = arith.xori %hash, %x : i32
      %next = arith.muli %mixed, %prime : i32
      affine.yield %next : i32
    }
    affine.yield %after : i32
  }
  vector.print %digest : i32
  return
}

func.func @main() {
  %spaced = func.constant @spaced : (!row, !row, index, index) -> ()
  %reductions = func.constant @reductions : (!row, !row, index, index) -> ()
  %nested = func.constant @nested : (!row, !row, index, index) -> ()
  %ragged = func.constant @ragged : (!row, !row, index, index) -> ()
  %edges = func.constant @edges : (!row, !row, index, index) -> ()
  %scalar = func.constant @scalar : (!row, !row, index, index) -> ()
  %cores = func.constant @cores : (!row, !row, index, index) -> ()
  call @digest(%spaced) : ((!row, !row, index, index) -> ()) -> ()
  call @digest(%reductions) : ((!row, !row, index, index) -> ()) -> ()
  call @digest(%nested) : ((!row, !row, index, index) -> ()) -> ()
  call @digest(%ragged) : ((!row, !row, index, index) -> ()) -> ()
  call @digest(%edges) : ((!row, !row, index, index) -> ()) -> ()
  call @digest(%scalar) : ((!row, !row, index, index) -> ()) -> ()
  call @digest(%cores) : ((!row, !row, index, index) -> ()) -> ()
  return
}
