//! Native code: compiled, loaded and run.

use std::num::NonZeroUsize;

use tegula::runtime::cpu::{Kernel, Kind, Launch};
use tegula::runtime::{Argument, Buffer, DType, Parameter, Signature};
use tegula::service::{Emit, Target};

use crate::{assembly, compile};

fn load(mlir: &str, target: Target, parameters: &[Parameter], results: &[DType], kind: Kind) -> Kernel {
    let signature = Signature::new("main", parameters.into(), results.into());
    Kernel::load(&compile(mlir, target, Emit::Object).unwrap(), signature, kind).unwrap()
}

/// What `@main` prints, given `words` for its scalars. The host and a processor with no extensions, which leans on
/// the runtime's helpers, must agree.
fn printed(mlir: &str, words: &[(DType, &str)]) -> String {
    let (parameters, words): (Vec<_>, Vec<_>) =
        words.iter().map(|&(dtype, word)| (Parameter::Scalar(dtype), word)).unzip();
    let [host, plain] = [Target::host(), Target::cpu(std::env::consts::ARCH, "generic")].map(|target| {
        let kernel = load(mlir, target, &parameters, &[], Kind::Function);
        let (mut arguments, mut output) = (kernel.signature().parse_arguments(&words).unwrap(), Vec::new());
        kernel.launch(&mut arguments, &Launch::default(), &mut output).unwrap();
        String::from_utf8(output).unwrap()
    });
    assert_eq!(host, plain);
    host
}

fn integers(argument: &Argument) -> Vec<i32> {
    argument.as_buffer().unwrap().bytes().as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes)).collect()
}

#[test]
fn values_print_as_upstream_prints_them() {
    let mlir = r#"func.func @main(%i: i8, %b: i1, %x: f32, %h: f16, %g: bf16) {
      vector.print %i : i8
      vector.print %b : i1
      vector.print %x : f32
      vector.print %h : f16
      vector.print %g : bf16
      vector.print str "text\n"
      %v = arith.constant dense<[[1.5, 1.0e10], [0.1, -0.0]]> : vector<2x2xf64>
      vector.print %v : vector<2x2xf64>
      return
    }"#;
    let words = [(DType::I8, "-3"), (DType::Bool, "1"), (DType::F32, "1e-05"), (DType::F16, "0.1"), (DType::BF16, "3")];
    assert_eq!(printed(mlir, &words), "-3\n1\n1e-05\n0.0999756\n3\ntext\n( ( 1.5, 1e+10 ), ( 0.1, -0 ) )\n");
}

#[test]
fn maths_and_narrow_floats_find_their_helpers() {
    let mlir = "func.func @main(%x: f64, %tiny: f32, %n: i32) {
      %h = arith.truncf %x : f64 to f16
      %hh = arith.mulf %h, %h : f16
      vector.print %hh : f16
      %g = arith.truncf %x : f64 to bf16
      %gg = arith.addf %g, %g : bf16
      vector.print %gg : bf16
      %v = vector.broadcast %x : f64 to vector<2xf64>
      %erf = math.erf %v : vector<2xf64>
      vector.print %erf : vector<2xf64>
      %even = math.roundeven %x : f64
      vector.print %even : f64
      %power = math.fpowi %x, %n : f64, i32
      vector.print %power : f64
      %cube = math.ipowi %n, %n : i32
      vector.print %cube : i32
      %near = math.expm1 %tiny : f32
      vector.print %near : f32
      %far = math.expm1 %v : vector<2xf64>
      vector.print %far : vector<2xf64>
      %log = math.log1p %tiny : f32
      vector.print %log : f32
      return
    }";
    let output = printed(mlir, &[(DType::F64, "2.5"), (DType::F32, "1e-7"), (DType::I32, "3")]);
    assert_eq!(output, "6.25\n5\n( 0.999593, 0.999593 )\n2\n15.625\n27\n1e-07\n( 11.1825, 11.1825 )\n1e-07\n");
}

#[test]
fn a_module_may_reuse_the_names_of_the_c_library() {
    let mlir = "
      memref.global @free : memref<f64> = dense<2.0>
      func.func @exp(%x: f64) -> f64 { return %x : f64 }
      func.func @malloc() -> memref<f64> {
        %m = memref.get_global @free : memref<f64>
        return %m : memref<f64>
      }
      func.func @tegula_entry() { return }
      func.func @main(%x: f64) {
        %heap = memref.alloc() : memref<f64>
        %global = call @malloc() : () -> memref<f64>
        memref.copy %global, %heap : memref<f64> to memref<f64>
        %two = memref.load %heap[] : memref<f64>
        memref.dealloc %heap : memref<f64>
        %ours = call @exp(%two) : (f64) -> f64
        %theirs = math.exp %x : f64
        vector.print %ours : f64
        vector.print %theirs : f64
        return
      }";
    assert_eq!(printed(mlir, &[(DType::F64, "1")]), "2\n2.71828\n");
}

#[test]
fn a_mask_takes_any_bound() {
    let mlir = "func.func @main(%n: index) {
      %mask = vector.create_mask %n : vector<2xi1>
      vector.print %mask : vector<2xi1>
      return
    }";
    for (bound, expected) in [("1", "( 1, 0 )\n"), ("4294967296", "( 1, 1 )\n"), ("-4294967295", "( 0, 0 )\n")] {
        assert_eq!(printed(mlir, &[(DType::Index, bound)]), expected);
    }
}

#[test]
fn memrefs_go_in_and_results_come_out() {
    let mlir = "
      memref.global constant @block : memref<2x2xi32> = dense<[[1, 2], [3, 4]]>
      func.func @main(%m: memref<?x?xi32>, %row: index) -> (index, i1, f32) {
        %block = memref.get_global @block : memref<2x2xi32>
        %view = memref.subview %m[%row, 1] [2, 2] [1, 1] : memref<?x?xi32> to memref<2x2xi32, strided<[?, 1], offset: ?>>
        memref.copy %block, %view : memref<2x2xi32> to memref<2x2xi32, strided<[?, 1], offset: ?>>
        %columns = memref.dim %m, %row : memref<?x?xi32>
        %true = arith.constant true
        %half = arith.constant 0.5 : f32
        return %columns, %true, %half : index, i1, f32
      }";
    let parameters = [Parameter::MemRef(DType::I32, vec![None, None]), Parameter::Scalar(DType::Index)];
    let kernel = load(mlir, Target::host(), &parameters, &[DType::Index, DType::Bool, DType::F32], Kind::Function);
    let row = Argument::Scalar(tegula::runtime::Scalar::from_bits(DType::Index, 1));
    let mut arguments = [Argument::Buffer(Buffer::zeros(DType::I32, &[3, 4]).unwrap()), row];
    let results = kernel.launch(&mut arguments, &Launch::default(), &mut Vec::new()).unwrap();
    assert_eq!(results.iter().map(ToString::to_string).collect::<Vec<_>>(), ["4", "1", "0.5"]);
    assert_eq!(integers(&arguments[0]), [0, 0, 0, 0, 0, 1, 2, 0, 0, 3, 4, 0]);
}

/// Each program adds its linear id, by way of its scratch memory, to its own element, and asserts that there is one.
const GRID: &str = r#"
  func.func @main(%out: memref<?xi32>, %x: i32, %y: i32, %z: i32, %w: i32, %h: i32, %d: i32, %scratch: !llvm.ptr) {
    %plane = arith.muli %z, %h : i32
    %row = arith.addi %plane, %y : i32
    %start = arith.muli %row, %w : i32
    %id = arith.addi %start, %x : i32
    llvm.store volatile %id, %scratch : i32, !llvm.ptr
    %i = arith.index_cast %id : i32 to index
    %zero = arith.constant 0 : index
    %size = memref.dim %out, %zero : memref<?xi32>
    %inside = arith.cmpi ult, %i, %size : index
    cf.assert %inside, "too many programs" loc("grid.mlir":9:5)
    %kept = llvm.load volatile %scratch : !llvm.ptr -> i32
    %old = memref.atomic_rmw addi %kept, %out[%i] : (i32, memref<?xi32>) -> i32
    return
  }"#;

#[test]
fn a_grid_runs_each_program_once_and_survives_a_failed_assertion() {
    let parameters = [Parameter::MemRef(DType::I32, vec![None])];
    let kernel = load(GRID, Target::host(), &parameters, &[], Kind::Grid { scratch_bytes: 4 });
    let run = |grid, threads, size| {
        let mut arguments = [Argument::Buffer(Buffer::zeros(DType::I32, &[size]).unwrap())];
        let launch = Launch::new(grid).with_threads(NonZeroUsize::new(threads));
        kernel.launch(&mut arguments, &launch, &mut Vec::new()).map(|_| integers(&arguments[0]))
    };
    for threads in [0, 1, 4] {
        let failure = run([1000, 1, 1], threads, 500).unwrap_err();
        assert_eq!(failure.to_string(), "grid.mlir:9:5: assertion failed: too many programs");
        for grid in [[1, 1, 1], [0, 4, 1], [7, 5, 3], [100, 100, 10]] {
            let count = grid.iter().product::<u32>() as usize;
            assert_eq!(run(grid, threads, count), Ok((0..count as i32).collect()));
        }
    }
}

#[test]
fn bad_objects_are_refused() {
    let signature = Signature::new("main", vec![], vec![]);
    let message = |object: &[u8]| Kernel::load(object, signature.clone(), Kind::Function).unwrap_err().to_string();
    let mlir = "func.func private @absent()  func.func @main() { call @absent() : () -> ()  return }";
    let object = compile(mlir, Target::host(), Emit::Object).unwrap();
    assert!(message(&object).contains("it uses `absent`"));
    assert!(message(&object[..100]).contains("malformed"));
    let other = Target::cpu(if cfg!(target_arch = "aarch64") { "x86_64" } else { "aarch64" }, "generic");
    assert!(message(&compile(mlir, other, Emit::Object).unwrap()).contains("not an object for this processor"));
}

#[test]
fn vectors_stay_whole_and_contract_only_when_allowed() {
    let kernel = |flags| {
        format!(
            "func.func @main(%p: !llvm.ptr) {{
              %x = llvm.load %p : !llvm.ptr -> vector<16xf32>
              %square = arith.mulf %x, %x fastmath<{flags}> : vector<16xf32>
              %sum = arith.addf %square, %x fastmath<{flags}> : vector<16xf32>
              llvm.store %sum, %p : vector<16xf32>, !llvm.ptr
              return
            }}"
        )
    };
    for (architecture, name, fused, instructions) in [
        ("x86_64", "x86-64-v3", "vfmadd", 2),
        ("x86_64", "x86-64-v4", "vfmadd", 1),
        ("x86_64", "skylake-avx512", "vfmadd", 1),
        ("aarch64", "generic", "fmla", 4),
    ] {
        let count = |flags| assembly(&kernel(flags), Target::cpu(architecture, name)).matches(fused).count();
        assert_eq!((count("contract"), count("none")), (instructions, 0), "on {name}");
    }
}
