// RUN: tegula run %s --device interp
// RUN: tegula-opt %s --tile-to-affine | tegula run - --device interp
// RUN: tegula run %s

// The low halves may not replace the carried tile until the high ones have been worked out from it.
func.func @both_results_are_carried(%n: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %start = tile.range : tensor<2xi32>
  %factor = arith.constant dense<65536> : tensor<2xi32>
  %low, %high = scf.for %i = %zero to %n step %one iter_args(%a = %start, %b = %start)
      -> (tensor<2xi32>, tensor<2xi32>) : i32 {
    %halves:2 = arith.mului_extended %a, %factor : tensor<2xi32>
    scf.yield %halves#0, %halves#1 : tensor<2xi32>, tensor<2xi32>
  }
  tile.print "low {}, high {}", %low, %high : tensor<2xi32>, tensor<2xi32>
  return
}

// A tile keeps what it loaded, however often a later block overwrites the memory.
func.func @load_before_a_loop_of_branches(%p: !tile.ptr<i32>, %n: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %pointers = tile.splat %p : tensor<1x!tile.ptr<i32>>
  %loaded = tile.load %pointers : tensor<1x!tile.ptr<i32>>
  cf.br ^again(%zero : i32)
^again(%i: i32):
  tile.print "loaded {}", %loaded : tensor<1xi32>
  tile.store %i, %p : !tile.ptr<i32>
  %next = arith.addi %i, %one : i32
  %is_early = arith.cmpi slt, %next, %n : i32
  cf.cond_br %is_early, ^again(%next : i32), ^done
^done:
  return
}

func.func @use_is_written_before_its_definition() {
  cf.br ^define
^use:
  tile.print "square {}", %square : tensor<2x2xi32>
  return
^define:
  %row = tile.range : tensor<4xi32>
  %square = tile.reshape %row : tensor<4xi32> to tensor<2x2xi32>
  cf.br ^use
}

// Each iteration keeps its own tile in memory.
func.func @tiles_in_a_parallel_loop(%p: !tile.ptr<i32>) {
  affine.parallel (%i) = (0) to (4) {
    %at = arith.index_cast %i : index to i32
    %pointer = tile.offset %p, %at : !tile.ptr<i32>, i32
    %pointers = tile.splat %pointer : tensor<1x!tile.ptr<i32>>
    %old = tile.load %pointers : tensor<1x!tile.ptr<i32>>
    %new = arith.addi %old, %old : tensor<1xi32>
    tile.store %new, %pointers : tensor<1x!tile.ptr<i32>>
  }
  return
}

func.func @main() {
  %two = arith.constant 2 : i32
  %numbers = arith.constant dense<[5, 6, 7, 8]> : vector<4xi32>
  %zero = arith.constant 0 : index
  %memory = memref.alloca() : memref<4xi32>
  vector.store %numbers, %memory[%zero] : memref<4xi32>, vector<4xi32>
  %place = memref.extract_aligned_pointer_as_index %memory : memref<4xi32> -> index
  %address = arith.index_cast %place : index to i64
  %p = tile.cast %address : i64 to !tile.ptr<i32>
  call @both_results_are_carried(%two) : (i32) -> ()
  call @use_is_written_before_its_definition() : () -> ()
  call @tiles_in_a_parallel_loop(%p) : (!tile.ptr<i32>) -> ()
  call @load_before_a_loop_of_branches(%p, %two) : (!tile.ptr<i32>, i32) -> ()
  return
}
