// RUN: tegula run %s --device interp --entry waited | FileCheck %s
// RUN: not tegula run %s --device interp --entry early 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: tegula run %s --device interp --entry unwaited | FileCheck %s --check-prefix=UNWAITED

!h = tensor<1x1xf16>
!f = tensor<1x1xf32>

func.func private @start(%c: !f) -> !f {
  %a = arith.constant dense<3.0> : !h
  %p = simt.mma_async %a, %a, %c : !h, !h to !f
  return %p : !f
}

// CHECK: 10{{.*}} 19
func.func @waited() {
  %c = arith.constant dense<1.0> : !f
  %p = call @start(%c) : (!f) -> !f
  %q = call @start(%p) : (!f) -> !f
  %first = simt.mma_wait %p pending 1 : !f
  simt.mma_wait pending 1
  %second = simt.mma_wait %q pending 0 : !f
  tile.print "{} {}", %first, %second : !f, !f
  return
}

// EARLY: this wait leaves in flight a product that it gives
func.func @early() {
  %c = arith.constant dense<1.0> : !f
  %p = call @start(%c) : (!f) -> !f
  %d = simt.mma_wait %p pending 1 : !f
  return
}

// UNWAITED: poison
func.func @unwaited() {
  %c = arith.constant dense<1.0> : !f
  %p = call @start(%c) : (!f) -> !f
  tile.print "{}", %p : !f
  return
}
