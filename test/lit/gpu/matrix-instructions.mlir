// RUN: tegula-opt %s --split-input-file --verify-diagnostics --convert-ptx-to-llvm

func.func @warp(%w: i32, %h: vector<2xf16>) {
  %halves = nvvm.mma.sync A[%h, %h, %h, %h] B[%h, %h] C[%h, %h] {layoutA = #nvvm.mma_layout<row>,
    layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>}
    : (vector<2xf16>, vector<2xf16>, vector<2xf16>) -> !llvm.struct<(vector<2xf16>, vector<2xf16>)>
  return
}

// -----

func.func @warpgroup(%w: i32, %x: f32, %a: i64) {
  %c:2 = ptx.wgmma.fence [%x, %x] reads [%w] : (f32, f32, i32) -> (f32, f32)
  %d:4 = ptx.wgmma bf16 [%a] transposed, %a into [] : (i64, i64) -> (f32, f32, f32, f32)
  %e:4 = ptx.wgmma s8 [%w, %w, %w, %w], %a into [%w, %w, %w, %w]
    : (i32, i32, i32, i32, i64, i32, i32, i32, i32) -> (i32, i32, i32, i32)
  nvvm.wgmma.commit.group.sync.aligned
  %f = ptx.wgmma.wait %d#0 pending 1 : f32
  ptx.wgmma.wait pending 0 pinned
  return
}

// -----

func.func @shape(%w: i32, %x: f32) {
  // expected-error @+1 {{is supported only in the shape #nvvm.shape<m = 16, n = 8, k = 8>}}
  %d = nvvm.mma.sync A[%w, %w] B[%w] C[%x, %x, %x, %x] {layoutA = #nvvm.mma_layout<row>,
    layoutB = #nvvm.mma_layout<col>, multiplicandAPtxType = #nvvm.mma_type<tf32>,
    multiplicandBPtxType = #nvvm.mma_type<tf32>, shape = #nvvm.shape<m = 16, n = 8, k = 4>}
    : (i32, i32, f32) -> !llvm.struct<(f32, f32, f32, f32)>
  return
}

// -----

func.func @transposed(%a: i64) {
  // expected-error @+1 {{can transpose only 16-bit types}}
  %d:4 = ptx.wgmma tf32 [%a], %a transposed into [] : (i64, i64) -> (f32, f32, f32, f32)
  return
}

// -----

func.func @columns(%a: i64) {
  // expected-error @+1 {{cannot have 4 columns}}
  %d:2 = ptx.wgmma f16 [%a], %a into [] : (i64, i64) -> (f32, f32)
  return
}
