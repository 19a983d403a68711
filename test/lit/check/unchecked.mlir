// RUN: sed -e '/WAS$/d' -e 's,^ *// NOW ,,' %s | tegula equiv %s - --check-steps 100000
// What cannot be run is named.

func.func @unknown_region() {
  // NOW %unused = arith.constant 0 : i32
  "other.repeat"() ({ "other.end"() : () -> () }) : () -> ()
  return
}

func.func @unknown_op(%x: i32) -> i32 {
  // NOW %unused = arith.constant 0 : i32
  %y = "other.scramble"(%x) : (i32) -> i32
  return %y : i32
}

func.func @unknown_input(%x: tensor<?xf32>) {
  // NOW %unused = arith.constant 0 : i32
  return
}

func.func @always_undefined(%x: i32) {
  %zero = arith.constant 0 : i32
  %quotient = arith.divui %x, %zero : i32 // WAS
  return
}

func.func @endless() {
  // NOW %unused = arith.constant 0 : i32
  cf.br ^again
^again:
  cf.br ^again
}

func.func @other_signature(%x: i32) { return } // WAS
// NOW func.func @other_signature() { return }

%loose = arith.constant 1 : i32
