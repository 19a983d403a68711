// Converts to and from the 16-bit floats with the helpers for processors that have no instructions for that.
func.func private @__truncsfhf2(f32) -> f16
func.func private @__truncdfhf2(f64) -> f16
func.func private @__truncsfbf2(f32) -> bf16
func.func private @__truncdfbf2(f64) -> bf16
func.func private @__extendhfsf2(f16) -> f32
func.func private @__extendhfdf2(f16) -> f64

func.func @narrow(%singles: memref<?xf32>, %doubles: memref<?xf64>, %narrow: memref<?x4xi16>, %wide: memref<?x2xi64>) {
  %zero = arith.constant 0 : index
  %count = memref.dim %singles, %zero : memref<?xf32>
  affine.for %i = 0 to %count {
    %single = affine.load %singles[%i] : memref<?xf32>
    %double = affine.load %doubles[%i] : memref<?xf64>
    %a = func.call @__truncsfhf2(%single) : (f32) -> f16
    %b = func.call @__truncdfhf2(%double) : (f64) -> f16
    %c = func.call @__truncsfbf2(%single) : (f32) -> bf16
    %d = func.call @__truncdfbf2(%double) : (f64) -> bf16
    %a_bits = arith.bitcast %a : f16 to i16
    %b_bits = arith.bitcast %b : f16 to i16
    %c_bits = arith.bitcast %c : bf16 to i16
    %d_bits = arith.bitcast %d : bf16 to i16
    affine.store %a_bits, %narrow[%i, 0] : memref<?x4xi16>
    affine.store %b_bits, %narrow[%i, 1] : memref<?x4xi16>
    affine.store %c_bits, %narrow[%i, 2] : memref<?x4xi16>
    affine.store %d_bits, %narrow[%i, 3] : memref<?x4xi16>

    %bits = arith.index_cast %i : index to i16
    %half = arith.bitcast %bits : i16 to f16
    %e = func.call @__extendhfsf2(%half) : (f16) -> f32
    %f = func.call @__extendhfdf2(%half) : (f16) -> f64
    %e_bits = arith.bitcast %e : f32 to i32
    %e_wide = arith.extui %e_bits : i32 to i64
    %f_bits = arith.bitcast %f : f64 to i64
    affine.store %e_wide, %wide[%i, 0] : memref<?x2xi64>
    affine.store %f_bits, %wide[%i, 1] : memref<?x2xi64>
  }
  return
}
