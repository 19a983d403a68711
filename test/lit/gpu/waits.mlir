// A copy's tile is there only after its wait, in a tile program and in one thread's code.
// RUN: tegula run %s --device interp --entry groups -- 0 | FileCheck %s --check-prefix=ZEROS
// RUN: not tegula run %s --device interp --entry groups -- 1 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not tegula run %s --device interp --entry groups -- 2 2>&1 | FileCheck %s --check-prefix=EMPTY
// RUN: tegula run %s --device interp --entry signals -- 16 1 | FileCheck %s --check-prefix=ZEROS
// RUN: not tegula run %s --device interp --entry signals -- 16 0 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not tegula run %s --device interp --entry signals -- 32 1 2>&1 | FileCheck %s --check-prefix=HANGS
// RUN: tegula run %s --device interp --entry thread -- 1 | FileCheck %s --check-prefix=ZEROS
// RUN: not tegula run %s --device interp --entry thread -- 0 2>&1 | FileCheck %s --check-prefix=POISON
// RUN: not tegula run %s --device interp --entry promise -- 3 2>&1 | FileCheck %s --check-prefix=BROKEN

// ZEROS:  holds 0
// EARLY:  error: slot 1 is read before a wait has covered its copy
// EMPTY:  error: slot 2 is read, but nothing was copied into it
// HANGS:  error: phase 0 of signal 1 never ends
// POISON: error: use of poison
// BROKEN: error: the view is `aligned`, but its base or a stride is no multiple of 16 bytes

!ring = !simt.ring<3, tensor<4xi32>>

func.func @groups(%slot: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %none = arith.constant dense<false> : tensor<4xi1>
  %nowhere = ub.poison : tensor<4x!tile.ptr<i32>>
  %ring = simt.ring : !ring
  simt.copy %nowhere mask %none into %ring[%c0] : tensor<4x!tile.ptr<i32>>, !ring
  simt.commit
  simt.copy %nowhere mask %none into %ring[%c1] : tensor<4x!tile.ptr<i32>>, !ring
  simt.commit
  simt.wait %ring pending 1 : !ring
  %tile = simt.slot %ring[%slot] : !ring
  tile.print "holds {}", %tile : tensor<4xi32>
  return
}

func.func @signals(%bytes: i32, %waits: i1) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  %zero = arith.constant 0 : i64
  %nowhere = ub.poison : !tile.ptr<i32>
  %empty = tile.view %nowhere[%zero] strides [%zero] : !tile.view<i32, 1>
  %ring = simt.ring : !ring
  %signals = simt.signals : !simt.signals<3>
  %is_exact = arith.cmpi eq, %bytes, %c16 : i32
  scf.if %is_exact {
    simt.expect %signals[%c1] bytes 16 : !simt.signals<3>
  } else {
    simt.expect %signals[%c1] bytes 32 : !simt.signals<3>
  }
  simt.bulk_read %empty[%zero] into %ring[%c1] signal %signals : !ring
  scf.if %waits {
    simt.await %signals[%c1] parity %c0 : !simt.signals<3>
  }
  %tile = simt.slot %ring[%c1] : !ring
  tile.print "holds {}", %tile : tensor<4xi32>
  simt.release %signals : !simt.signals<3>
  return
}

func.func @promise(%stride: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %null = tile.cast %zero : i64 to !tile.ptr<i32>
  %view = tile.view %null[%one, %one] strides [%stride, %one] aligned : !tile.view<i32, 2>
  %tile = tile.read %view[%one, %one] : tensor<1x1xi32>
  return
}

gpu.module @kernels {
  llvm.mlir.global external @memory() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>

  gpu.func @thread(%waits: i1) kernel attributes {nvvm.reqntid = array<i32: 32, 1, 1>, tile.shared_bytes = 128} {
    %c0 = arith.constant 0 : i32
    %zero = arith.constant 0 : i64
    %no = arith.constant false
    %id = gpu.thread_id x
    %thread = arith.index_cast %id : index to i32
    %null = llvm.inttoptr %zero : i64 to !llvm.ptr<1>
    %base = llvm.mlir.addressof @memory : !llvm.ptr<3>
    %own = llvm.getelementptr %base[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    ptx.copy_async 4 from %null offset 0 to %own offset 0 if %no
    nvvm.cp.async.commit.group
    scf.if %waits {
      nvvm.cp.async.wait.group 0
    }
    %read = llvm.load %own : !llvm.ptr<3> -> i32
    %is_zero = arith.cmpi eq, %read, %c0 : i32
    scf.if %is_zero {
      gpu.printf "holds %d\n", %read : i32
    }
    gpu.return
  }
}
