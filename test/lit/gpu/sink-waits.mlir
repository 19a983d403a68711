// RUN: tegula-opt %s --simt-sink-waits

!h = tensor<64x64xf16>
!f = tensor<64x64xf32>

// The exponential and the second product overlap the first, whose wait then leaves one in flight.
func.func @overlap(%a: !h, %c: !f) -> !f {
  %p = simt.mma_async %a, %a, %c : !h, !h to !f
  %first = simt.mma_wait %p pending 0 : !f
  %e = math.exp %c : !f
  %q = simt.mma_async %a, %a, %e : !h, !h to !f
  %second = simt.mma_wait %q pending 0 : !f
  %negated = arith.negf %first : !f
  %sum = arith.addf %negated, %second : !f
  return %sum : !f
}

// The hardware keeps two products on one accumulator in order. A wait does not pass a loop.
func.func @chain(%a: !h, %c: !f, %n: index) -> !f {
  %p = simt.mma_async %a, %a, %c : !h, !h to !f
  %first = simt.mma_wait %p pending 0 : !f
  %q = simt.mma_async %a, %a, %first : !h, !h to !f
  %second = simt.mma_wait %q pending 0 : !f
  scf.for %i = %n to %n step %n {
  }
  return %second : !f
}
