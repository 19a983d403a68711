// RUN: tegula-opt %s --split-input-file --lower-buffers --outline-cores --vectorize --lower-affine --place-buffers --canonicalize --cse

// The sum is kept in lanes, what all lanes share is loaded once, and only the last vector is masked.
func.func @sum(%a: memref<?xf32>, %scale: memref<f32>, %n: index, %start: f32) -> f32 {
  %sum = affine.for %i = 0 to %n iter_args(%so_far = %start) -> f32 {
    %x = affine.load %a[%i] : memref<?xf32>
    %y = affine.load %scale[] : memref<f32>
    %next = math.fma %x, %y, %so_far fastmath<reassoc> : f32
    affine.yield %next : f32
  } {schedule.mode = "vector", schedule.factor = 2}
  return %sum : f32
}

// -----

// A whole tile has no loop and no tail, and a clamp is tested at the two ends of the vector.
func.func @clamped(%a: memref<?xf32>, %b: memref<?xf32>, %from: index) {
  affine.for %i = %from to affine_map<()[from] -> (from + 4)>()[%from] {
    %at = affine.max affine_map<(i) -> (i, 0)>(%i)
    %x = memref.load %a[%at] : memref<?xf32>
    affine.store %x, %b[%i] : memref<?xf32>
  } {schedule.mode = "vector", schedule.factor = 16}
  return
}

// -----

// The buffer of each iteration is allocated once for a range of them, and is too large for the stack.
func.func @cores(%out: memref<100xf32>, %x: f32) {
  affine.parallel (%i) = (0) to (100) {
    %own = memref.alloca() : memref<100000xf32>
    affine.store %x, %own[%i] : memref<100000xf32>
    %y = affine.load %own[%i] : memref<100000xf32>
    affine.store %y, %out[%i] : memref<100xf32>
  } {schedule.mode = "cores"}
  return
}

// -----

// The loop passes this buffer on to its next iteration, so each needs its own.
func.func @escapes(%first: memref<f32>, %n: index) -> f32 {
  %last = affine.for %i = 0 to %n iter_args(%before = %first) -> memref<f32> {
    %own = memref.alloca() : memref<f32>
    memref.copy %before, %own : memref<f32> to memref<f32>
    affine.yield %own : memref<f32>
  }
  %x = memref.load %last[] : memref<f32>
  return %x : f32
}
