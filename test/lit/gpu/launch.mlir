// RUN: tegula run %s --device interp --entry rotate --grid 2 -- 1
// RUN: not tegula run %s --device interp --entry rotate -- 0
// RUN: not tegula run %s --device interp --entry divergent
// RUN: not tegula run %s --device interp --entry misaligned

gpu.module @kernels {
  llvm.mlir.global external @memory() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>

  // Each thread reads what a thread of the other warp wrote, which is a race unless it waits.
  gpu.func @rotate(%waits: i1) kernel attributes {nvvm.reqntid = array<i32: 64, 1, 1>, tile.shared_bytes = 256} {
    %last = arith.constant 63 : i32
    %one = arith.constant 1 : i32
    %warp = arith.constant 32 : i32
    %id = gpu.thread_id x
    %thread = arith.index_cast %id : index to i32
    %partner = arith.xori %thread, %warp : i32
    %base = llvm.mlir.addressof @memory : !llvm.ptr<3>
    %own = llvm.getelementptr %base[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    %other = llvm.getelementptr %base[%partner] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    llvm.store %thread, %own : i32, !llvm.ptr<3>
    scf.if %waits {
      gpu.barrier
    }
    %read = llvm.load %other : !llvm.ptr<3> -> i32
    %passed, %valid = gpu.shuffle xor %read, %one, %warp : i32
    %prints = arith.cmpi eq, %thread, %last : i32
    scf.if %prints {
      %block = gpu.block_id x
      %blocks = gpu.grid_dim x
      gpu.printf "block %lld of %lld: %04d\n", %block, %blocks, %passed : index, index, i32
    }
    gpu.return
  }

  gpu.func @divergent() kernel attributes {nvvm.reqntid = array<i32: 64, 1, 1>} {
    %warp = arith.constant 32 : index
    %thread = gpu.thread_id x
    %first = arith.cmpi ult, %thread, %warp : index
    scf.if %first {
      gpu.barrier
    }
    gpu.return
  }

  gpu.func @misaligned() kernel attributes {nvvm.reqntid = array<i32: 32, 1, 1>, tile.shared_bytes = 256} {
    %id = gpu.thread_id x
    %thread = arith.index_cast %id : index to i32
    %base = llvm.mlir.addressof @memory : !llvm.ptr<3>
    %own = llvm.getelementptr %base[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    %pair = llvm.load %own {alignment = 8 : i64} : !llvm.ptr<3> -> vector<2xi32>
    gpu.return
  }
}
