// Tiles in layouts that the compiler would seldom choose. Each kernel asserts where its elements end up.
// RUN: tegula run %s --device interp --target sm_80 --entry shuffles
// RUN: tegula run %s --device interp --target sm_80 --entry pairs
// RUN: tegula compile %s --target sm_80 | ptxas -arch sm_80 - -o /dev/null

!rows = tensor<64xi64, #simt.layout<registers = [1], lanes = [2, 4, 8, 16, 32], warps = [0]>>
!columns = tensor<64xi64, #simt.layout<registers = [32], lanes = [16, 8, 4, 2, 1], warps = [0]>>
!halves = tensor<64xi64, #simt.layout<lanes = [16, 8, 4, 2, 1], warps = [32]>>
!truths = tensor<64xi1, #simt.layout<lanes = [16, 8, 4, 2, 1], warps = [32]>>

func.func @shuffles() attributes {nvvm.reqntid = array<i32: 64, 1, 1>} {
  %rows = tile.range from 4294967290 : !rows
  %columns = simt.convert %rows : !rows to !columns
  %halves = simt.convert %columns : !columns to !halves
  %expected = tile.range from 4294967290 : !halves
  %same = arith.cmpi eq, %halves, %expected : !halves
  tile.assert %same, "an element is misplaced" : !truths
  return
}

!line = tensor<32xi16, #simt.layout<lanes = [1, 2, 4, 8, 16], warps = [0]>>
!pairs = tensor<32x2xi16, #simt.layout<lanes = [2, 4, 8, 16, 32], warps = [1]>>
!checks = tensor<32xi1, #simt.layout<lanes = [1, 2, 4, 8, 16], warps = [0]>>

// Each warp holds one side of every pair.
func.func @pairs() attributes {nvvm.reqntid = array<i32: 64, 1, 1>} {
  %low = tile.range from -40 : !line
  %high = tile.range from 300 : !line
  %pairs = tile.join %low, %high : !line to !pairs
  %twice = arith.addi %pairs, %pairs : !pairs
  %left, %right = tile.split %twice : !pairs to !line
  %gap = arith.subi %right, %left : !line
  %expected = arith.constant dense<680> : !line
  %same = arith.cmpi eq, %gap, %expected : !line
  tile.assert %same, "an element is misplaced" : !checks
  return
}
