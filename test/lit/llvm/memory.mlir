// RUN: tegula-opt %s
// RUN: tegula run %s --device interp

func.func @main() {
  %buffer = memref.alloca() {alignment = 16 : i64} : memref<4xi32>
  %start = builtin.unrealized_conversion_cast %buffer : memref<4xi32> to !llvm.ptr
  %address = llvm.ptrtoint %start : !llvm.ptr to i64
  %base = llvm.inttoptr %address : i64 to !llvm.ptr
  %values = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  %backwards = arith.constant dense<[3, 2, 1, 99]> : vector<4xi32>
  %mask = arith.constant dense<[true, true, true, false]> : vector<4xi1>
  %one = arith.constant 1 : i32
  %minus = arith.constant -7 : i32
  llvm.store %values, %base {alignment = 16 : i64} : vector<4xi32>, !llvm.ptr
  %pointers = llvm.getelementptr %base[%backwards] : (!llvm.ptr, vector<4xi32>) -> vector<4x!llvm.ptr>, i32
  %gathered = llvm.intr.masked.gather %pointers, %mask, %backwards {alignment = 4 : i32}
      : (vector<4x!llvm.ptr>, vector<4xi1>, vector<4xi32>) -> vector<4xi32>
  vector.print %gathered : vector<4xi32>

  %second = llvm.getelementptr %base[%one] : (!llvm.ptr, i32) -> !llvm.ptr, i32
  llvm.intr.masked.store %gathered, %second, %mask {alignment = 4 : i32} : vector<4xi32>, vector<4xi1> into !llvm.ptr
  %old = llvm.atomicrmw umax %second, %minus syncscope("device") monotonic : !llvm.ptr, i32
  llvm.fence acq_rel
  %pair = llvm.cmpxchg %base, %one, %old acq_rel acquire : !llvm.ptr, i32
  %swapped = llvm.extractvalue %pair[1] : !llvm.struct<(i32, i1)>
  llvm.intr.assume %swapped : i1
  %all = llvm.load volatile %base : !llvm.ptr -> vector<4xi32>
  vector.print %all : vector<4xi32>
  return
}
