//! PTX.

use tegula::service::{Emit, Target};

use crate::{assembly, compile, ptxas};

const KERNEL: &str = r#"
gpu.module @kernels {
  llvm.mlir.global external @shared() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>
  gpu.func @main(%data: !llvm.ptr<1>, %count: index, %a: vector<2xf16>) kernel {
    %thread = gpu.thread_id x
    %step = gpu.block_dim x
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %sums = scf.for %i = %thread to %count step %step iter_args(%sum = %zero) -> vector<4xf32> {
      %offset = arith.index_cast %i : index to i64
      %address = llvm.getelementptr %data[%offset] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, vector<4xf32>
      %x = llvm.load %address : !llvm.ptr<1> -> vector<4xf32> loc("données.mlir":12:3)
      %size = math.absf %x : vector<4xf32>
      %next = arith.maxnumf %size, %sum : vector<4xf32>
      scf.yield %next : vector<4xf32>
    }
    %total = vector.reduction <add>, %sums : vector<4xf32> into f32
    %power = llvm.inline_asm "ex2.approx.f32 $0, $1;", "=f,f" %total : (f32) -> f32
    %one = arith.constant 1 : i32
    %width = arith.constant 32 : i32
    %other, %valid = gpu.shuffle xor %power, %one, %width : f32
    %shared = llvm.mlir.addressof @shared : !llvm.ptr<3>
    llvm.store %other, %shared : f32, !llvm.ptr<3>
    gpu.barrier
    %c = llvm.load %shared : !llvm.ptr<3> -> f32
    %d = nvvm.mma.sync A[%a, %a, %a, %a] B[%a, %a] C[%c, %c, %c, %c]
      {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>}
      : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
    %first = llvm.extractvalue %d[0] : !llvm.struct<(f32, f32, f32, f32)>
    %square = arith.mulf %first, %first : f32
    %result = arith.addf %square, %c : f32 loc(callsite("callee.mlir":1:1 at "données.mlir":20:3))
    llvm.store %result, %data : f32, !llvm.ptr<1>
    cf.assert %valid, "a lane is missing"
    gpu.printf "%f\n", %first : f32
    gpu.return
  } loc("données.mlir":1:1)
}"#;

#[test]
fn a_kernel_assembles_for_both_targets() {
    for (capability, target) in [(80, ".target sm_80\n"), (90, ".target sm_90a\n")] {
        let ptx = assembly(KERNEL, Target::Gpu { capability });
        for expected in [target, ".entry main(", "ld.global.v4", "mma.sync.aligned.m16n8k16", "mul.rn.f32", "1 12 3"] {
            assert!(ptx.contains(expected), "no `{expected}` in {ptx}");
        }
        ptxas::assemble(&ptx);
    }
}

#[test]
fn what_would_need_linking_is_refused_by_name() {
    for (op, expected) in [
        ("llvm.call @__nv_expf(%x) : (f32) -> f32", "needs the external symbol `__nv_expf`"),
        ("math.exp %x : f32", "-:4:22: error: `math.exp` has no PTX instruction"),
    ] {
        let mlir = format!(
            "gpu.module @kernels {{
              llvm.func @__nv_expf(f32) -> f32
              gpu.func @main(%x: f32, %out: !llvm.ptr) kernel {{
                %y = {op}
                llvm.store %y, %out : f32, !llvm.ptr
                gpu.return
              }}
            }}"
        );
        let log = compile(&mlir, Target::Gpu { capability: 80 }, Emit::Assembly).unwrap_err();
        assert!(log.contains(expected), "{log}");
    }
}
