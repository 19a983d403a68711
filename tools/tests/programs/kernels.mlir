!matrix = memref<?x?xf32, strided<[?, ?]>>

// The product of two matrices, less `scale` times the sum of its row. On a GPU that is several kernels and buffers.
func.func @layer(%left: !matrix, %right: !matrix, %scale: f32, %out: memref<?x?xf32>) {
  %x = graph.load %left : !matrix
  %w = graph.load %right : !matrix
  %rows = graph.dim %x, 0 : tensor<?x?xf32>
  %depth = graph.dim %x, 1 : tensor<?x?xf32>
  %columns = graph.dim %w, 1 : tensor<?x?xf32>
  %product = graph.define "product" (%i < %rows, %j < %columns) : tensor<?x?xf32> {
    %sum = graph.reduce addf (%k < %depth) : f32 {
      %a = graph.read %x[%i, %k] : tensor<?x?xf32>
      %b = graph.read %w[%k, %j] : tensor<?x?xf32>
      %term = arith.mulf %a, %b fastmath<fast> : f32
      graph.yield %term : f32
    }
    graph.yield %sum : f32
  }
  %sums = graph.define "sums" (%i < %rows) : tensor<?xf32> {
    %sum = graph.reduce addf (%j < %columns) : f32 {
      %term = graph.read %product[%i, %j] : tensor<?x?xf32>
      graph.yield %term : f32
    }
    graph.yield %sum : f32
  }
  %centred = graph.define "centred" (%i < %rows, %j < %columns) : tensor<?x?xf32> {
    %own = graph.read %product[%i, %j] : tensor<?x?xf32>
    %sum = graph.read %sums[%i] : tensor<?xf32>
    %part = arith.mulf %sum, %scale : f32
    %rest = arith.subf %own, %part : f32
    graph.yield %rest : f32
  }
  graph.store %centred, %out : tensor<?x?xf32> to memref<?x?xf32>
  return
}

// Its sizes are fixed, so a GPU would move whole vectors if it took the buffers to be aligned.
func.func @odd(%in: memref<4096xi32>, %doubled: memref<4096xi32>, %is_odd: memref<4096xi1>) {
  affine.parallel (%i) = (0) to (4096) {
    %x = affine.load %in[%i] : memref<4096xi32>
    %twice = arith.addi %x, %x : i32
    %low = arith.trunci %x : i32 to i1
    affine.store %twice, %doubled[%i] : memref<4096xi32>
    affine.store %low, %is_odd[%i] : memref<4096xi1>
  }
  return
}

func.func @is_positive(%in: memref<f32>, %flag: memref<i1>) {
  %zero = arith.constant 0.0 : f32
  %x = affine.load %in[] : memref<f32>
  %is_positive = arith.cmpf ogt, %x, %zero : f32
  affine.store %is_positive, %flag[] : memref<i1>
  return
}

func.func @show(%in: memref<f32>) {
  %x = affine.load %in[] : memref<f32>
  vector.print %x : f32
  return
}

func.func @answer() -> i32 {
  %answer = arith.constant 42 : i32
  return %answer : i32
}
