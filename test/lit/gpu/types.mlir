// Booleans, pointers and narrow floats cross threads, and every kind of atomic has PTX, as has an op from nowhere.
// RUN: tegula compile %s --target sm_80 | ptxas -arch sm_80 - -o /dev/null
// RUN: tegula compile %s --target sm_90 | ptxas -arch sm_90a - -o /dev/null

func.func @main(%table: !tile.ptr<!tile.ptr<bf16>>, %flags: !tile.ptr<i1>, %bytes: !tile.ptr<i8>, %half: !tile.ptr<f16>) {
  %steps = tile.range : tensor<200xi16>
  %tables = tile.splat %table : tensor<200x!tile.ptr<!tile.ptr<bf16>>>
  %entries = tile.offset %tables, %steps : tensor<200x!tile.ptr<!tile.ptr<bf16>>>, tensor<200xi16>
  %pointers = tile.load %entries : tensor<200x!tile.ptr<!tile.ptr<bf16>>>
  %some = tile.slice %pointers [7] : tensor<200x!tile.ptr<bf16>> to tensor<5x!tile.ptr<bf16>>
  %values = tile.load %some volatile : tensor<5x!tile.ptr<bf16>>
  %old = tile.atomic add %some, %values scope system : tensor<5x!tile.ptr<bf16>>
  %older = tile.atomic exchange %some, %old ordering release scope program : tensor<5x!tile.ptr<bf16>>
  %all = tile.load %pointers : tensor<200x!tile.ptr<bf16>>
  %odd = arith.cmpf uno, %all, %all : tensor<200xbf16>
  %any, %where = tile.reduce %odd, %pointers axis 0 : tensor<200xi1>, tensor<200x!tile.ptr<bf16>> to i1, !tile.ptr<bf16> (%a, %p, %b, %q) {
    %either = arith.ori %a, %b : i1
    %chosen = arith.select %a, %p, %q : !tile.ptr<bf16>
    tile.yield %either, %chosen : i1, !tile.ptr<bf16>
  }
  tile.store %any, %flags : !tile.ptr<i1> loc(callsite(unknown at "caller.py":1:1))
  %found = tile.load %where atomic acquire : !tile.ptr<bf16>
  %byte = arith.fptosi %found : bf16 to i8
  %least = tile.atomic mins %bytes, %byte mask %any : !tile.ptr<i8>
  %small = arith.sitofp %least : i8 to f16
  %swapped = tile.compare_and_swap %half, %small, %small : !tile.ptr<f16>
  tile.store %swapped, %half atomic release : !tile.ptr<f16>
  return
}
