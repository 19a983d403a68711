// RUN: tegula-opt %s --canonicalize

func.func @offsets(%x: tensor<4xi32>) -> tensor<4xi32> {
  %one = arith.constant dense<1> : tensor<4xi32>
  %five = arith.constant dense<5> : tensor<4xi32>
  %0 = arith.addi %one, %x overflow<nsw> : tensor<4xi32>
  %1 = arith.subi %0, %five : tensor<4xi32>
  return %1 : tensor<4xi32>
}

// Only the subtraction goes, and the division becomes a multiplication.
func.func @zeros(%x: f32) -> (f32, f32, f32, f32) {
  %zero = arith.constant 0.0 : f32
  %four = arith.constant 4.0 : f32
  %0 = arith.addf %x, %zero : f32
  %1 = arith.subf %x, %zero : f32
  %2 = arith.mulf %x, %zero : f32
  %3 = arith.divf %x, %four : f32
  return %0, %1, %2, %3 : f32, f32, f32, f32
}

// What is undefined or poison is left for run time.
func.func @traps() -> (i32, i32, i32) {
  %lowest = arith.constant -2147483648 : i32
  %minus_one = arith.constant -1 : i32
  %thousand = arith.constant 1000 : i32
  %0 = arith.divsi %lowest, %minus_one : i32
  %1 = arith.shli %minus_one, %thousand : i32
  %2 = arith.ceildivsi %lowest, %thousand : i32
  return %0, %1, %2 : i32, i32, i32
}

// In unreachable code a chain may be a cycle.
func.func @cycle() -> i32 {
  %one = arith.constant 1 : i32
  return %one : i32
^first:
  %0 = arith.addi %1, %one : i32
  cf.br ^second
^second:
  %1 = arith.addi %0, %one : i32
  return %1 : i32
}
