// RUN: tegula-opt %s --split-input-file --verify-diagnostics

func.func @not_wider(%a: i32) {
  // expected-error @+1 {{must convert to a wider type}}
  %0 = arith.extsi %a : i32 to i32
  return
}

// -----

func.func @other_shape(%a: vector<4xi32>) {
  // expected-error @+1 {{must keep its operand's shape}}
  %0 = arith.sitofp %a : vector<4xi32> to vector<8xf32>
  return
}

// -----

func.func @no_index(%a: i32) {
  // expected-error @+1 {{between index and an integer}}
  %0 = arith.index_cast %a : i32 to i64
  return
}

// -----

func.func @mask_of_other_shape(%mask: vector<2xi1>, %a: vector<4xf32>) {
  // expected-error @+1 {{needs a condition that is i1 or has the shape of vector<4xf32>}}
  %0 = arith.select %mask, %a, %a : vector<2xi1>, vector<4xf32>
  return
}

// -----

// expected-error @+1 {{must give signless integers}}
%0 = arith.constant 1 : ui8
