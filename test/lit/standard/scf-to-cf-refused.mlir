// RUN: tegula-opt %s --convert-scf-to-cf --verify-diagnostics
func.func @inside_affine(%c: i1) {
  affine.for %i = 0 to 4 {
    // expected-error @+1 {{`scf.if` cannot become blocks inside `affine.for`: lower that first}}
    scf.if %c {
    }
  }
  return
}
