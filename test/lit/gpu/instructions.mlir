// RUN: tegula-opt %s --split-input-file --verify-diagnostics --convert-ptx-to-llvm | grep -o -e '"[^"]*;[^"]*"' -e 'nvvm.*'

func.func @spelled(%global: !llvm.ptr<1>, %shared: !llvm.ptr<3>, %live: i1, %byte: i8, %x: f32, %n: i32) -> i32 {
  %pairs:2 = ptx.ldmatrix %shared offset 1024 transposed : !llvm.ptr<3> -> vector<2xf16>, vector<2xf16>
  ptx.stmatrix %shared offset 0 values %x : !llvm.ptr<3>, f32
  %loaded = ptx.load %global offset -1 if %live else %byte : !llvm.ptr<1>, i8
  ptx.store %global offset 16 if %live values %pairs#0, %pairs#1 : !llvm.ptr<1>, vector<2xf16>, vector<2xf16>
  %unused:2 = ptx.atomic add release device %global offset 0 if %live values %x, %x : !llvm.ptr<1>, f32, f32
  %old = ptx.atomic mins relaxed system %global offset 0 if %live values %n : !llvm.ptr<1>, i32
  ptx.require %live, "it must be live"
  %all = arith.constant -1 : i32
  %total = nvvm.redux.sync umax %old, %all : i32 -> i32
  return %total : i32
}

// -----

func.func @three(%global: !llvm.ptr<1>, %live: i1, %x: f32) {
  // expected-error @below {{moves 1, 2 or 4 registers of one type, up to 16 bytes}}
  ptx.store %global offset 0 if %live values %x, %x, %x : !llvm.ptr<1>, f32, f32, f32
  return
}

// -----

func.func @words(%shared: !llvm.ptr<3>) {
  // expected-error @below {{cannot transpose elements of 32 bits}}
  %x = ptx.ldmatrix %shared offset 0 transposed : !llvm.ptr<3> -> f32
  return
}

// -----

func.func @narrow(%global: !llvm.ptr<1>, %live: i1, %x: i16) {
  // expected-error @below {{cannot do this kind of update on i16}}
  %old = ptx.atomic add relaxed device %global offset 0 if %live values %x : !llvm.ptr<1>, i16
  return
}

// -----

func.func @hint(%x: tensor<4x4xi32>) {
  // expected-error @below {{needs a positive number for each axis in each list}}
  %hinted = simt.hint %x {contiguity = array<i64: 4>} : tensor<4x4xi32>
  return
}
