// RUN: tegula-opt %s --egraph
func.func private @use(index)

func.func @a_sum_leaves_its_loop(%a: index, %b: index, %n: index, %step: index) {
  scf.for %i = %a to %n step %step {
    %0 = arith.addi %a, %i : index
    %1 = arith.addi %0, %b : index
    func.call @use(%1) : (index) -> ()
  }
  return
}

// The square is moved because the new sum needs it. The exclusive or could be too, but that is another pass's job.
func.func @each_part_goes_as_far_as_it_can(%a: index, %b: index, %n: index, %step: index) {
  scf.for %i = %a to %n step %step {
    scf.for %j = %a to %n step %step {
      %square = arith.muli %b, %b : index
      %0 = arith.addi %j, %square : index
      %1 = arith.addi %0, %i : index
      %2 = arith.addi %1, %a : index
      func.call @use(%2) : (index) -> ()
      %other = arith.xori %a, %b : index
      func.call @use(%other) : (index) -> ()
    }
  }
  return
}

func.func @nothing_leaves_a_branch(%a: index, %b: index, %n: index, %step: index, %rare: i1) {
  scf.for %i = %a to %n step %step {
    scf.if %rare {
      %0 = arith.addi %a, %i : index
      %1 = arith.addi %0, %b : index
      func.call @use(%1) : (index) -> ()
    }
  }
  return
}

// The first quotient does not dominate the second, and neither may run where `b` could be zero.
func.func @a_division_stays_where_it_ran(%a: index, %b: index, %n: index, %step: index) {
  scf.for %i = %a to %n step %step {
    %quotient = arith.divui %a, %b : index
    %0 = arith.addi %quotient, %i : index
    %1 = arith.addi %0, %n : index
    func.call @use(%1) : (index) -> ()
  }
  %again = arith.divui %a, %b : index
  func.call @use(%again) : (index) -> ()
  return
}

// The two indices are equal, but the first is computed from the loop's index. What stands for both is a symbol.
func.func @symbols_stay_symbols(%buffer: memref<?xf32>, %a: index, %b: index, %zero: f32) {
  affine.for %i = 0 to 8 {
    %0 = arith.addi %i, %a : index
    %1 = arith.addi %0, %b : index
    %2 = arith.subi %1, %i : index
    func.call @use(%2) : (index) -> ()
    %symbol = arith.addi %a, %b : index
    affine.store %zero, %buffer[%i + symbol(%symbol)] : memref<?xf32>
  }
  return
}
