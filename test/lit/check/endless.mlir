// RUN: sed 's/br ^done$/br ^again/' %s | not tegula equiv %s - --check-steps 50000
// A function that ended must still end.
func.func @f() {
  cf.br ^again
^again:
  cf.br ^done
^done:
  return
}
