// tegula-reproducer: 1
// backend: "0.1.0 (protocol 2)"
// fault: "died before it replied (signal: 6 (SIGABRT))"
// triple: "x86_64-unknown-linux-gnu"
// cpu: "x86-64-v3"
// features: ""
// emit: "assembly"
// entry: "double"

func.func @double(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}
