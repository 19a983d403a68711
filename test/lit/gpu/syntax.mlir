// RUN: tegula-opt %s

module attributes {gpu.container_module} {
  gpu.module @kernels [#nvvm.target<chip = "sm_80">] {
    gpu.func @twice(%x: f32) -> f32 workgroup(%shared: memref<4xf32, 3> {tile.note}) private(%own: memref<4xf32, 5>) {
      %sum = arith.addf %x, %x : f32
      gpu.return %sum : f32
    }
    gpu.func @together(%x: f32, %i: i32, %m: memref<32x32xf16>) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
      %thread = gpu.thread_id x upper_bound 32
      %lane = gpu.lane_id
      %size = gpu.subgroup_size : index
      %0 = gpu.all_reduce add %x uniform {} : (f32) -> f32
      %1 = gpu.all_reduce %x {
      ^bb0(%a: f32, %b: f32):
        gpu.yield %a : f32
      } : (f32) -> f32
      %2 = gpu.subgroup_reduce maxnumf %x cluster(size = 4, stride = 2) : (f32) -> f32
      %3, %valid = gpu.rotate %x, 1, 16 : f32
      %4 = gpu.subgroup_broadcast %x, specific_lane %i : f32
      %5 = gpu.warp_execute_on_lane_0(%lane)[32] -> (vector<1xf32>) {
        %whole = vector.broadcast %x : f32 to vector<32xf32>
        gpu.yield %whole : vector<32xf32>
      }
      %c = gpu.subgroup_mma_load_matrix %m[%lane, %lane] {leadDimension = 32 : index} : memref<32x32xf16> -> !gpu.mma_matrix<16x16xf16, "COp">
      gpu.subgroup_mma_store_matrix %c, %m[%lane, %lane] {leadDimension = 32 : index, transpose} : !gpu.mma_matrix<16x16xf16, "COp">, memref<32x32xf16>
      gpu.return
    }
  }
  func.func @host(%n: index, %x: f32, %i: i32, %m: memref<32x32xf16>) {
    %start = gpu.wait async
    %buffer, %ready = gpu.alloc async [%start] host_shared (%n) : memref<?xf32>
    %filled = gpu.memset async [%ready] %buffer, %x : memref<?xf32>, f32
    gpu.launch_func @kernels::@together blocks in (%n, %n, %n) threads in (%n, %n, %n) dynamic_shared_memory_size %i args(%x : f32, %i : i32, %m : memref<32x32xf16>)
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) workgroup(%w: memref<4xf32, 3>) {
      memref.store %x, %w[%tx] : memref<4xf32, 3>
      gpu.terminator
    }
    gpu.wait [%filled]
    gpu.dealloc %buffer : memref<?xf32>
    return
  }
}
