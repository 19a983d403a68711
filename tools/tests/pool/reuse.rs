//! What a worker keeps between requests changes no reply, and does not grow.

use std::fs;

use tegula::service::{Emit, Request, Target};

use crate::workspace::Workspace;
use crate::{numbered, pool, request};

/// LLVM numbers the calls in PTX.
const CALLS: &str = r#"gpu.module @kernels {
  gpu.func @main(%x: f32) kernel {
    gpu.printf "%f\n", %x : f32
    gpu.return
  }
}"#;

/// MLIR numbers the texts of these.
const MESSAGES: &str = r#"func.func @main(%first: i1, %second: i1) {
  cf.assert %first, "first"
  cf.assert %second, "second"
  vector.print str "third"
  vector.print str "fourth"
  return
}"#;

fn with_struct(body: &str) -> String {
    format!(
        r#"func.func @main(%p: !llvm.ptr) {{
          %zero = llvm.mlir.zero : !llvm.struct<"pair", ({body})>
          llvm.store %zero, %p : !llvm.struct<"pair", ({body})>, !llvm.ptr
          return
        }}"#
    )
}

fn with_resource(byte: u8) -> String {
    format!(
        r#"llvm.mlir.global constant @table(dense_resource<blob> : tensor<1xi8>) : !llvm.array<1 x i8>
        {{-# dialect_resources: {{ builtin: {{ blob: "0x01000000{byte:02X}" }} }} #-}}"#
    )
}

/// Some of everything, for every kind of target.
fn medley(workspace: &Workspace) -> Vec<Request> {
    let text = |mlir: String, target| Request::new(mlir, target, Emit::Assembly);
    let mut requests = vec![text(CALLS.into(), Target::Gpu { capability: 80 }), request("nonsense")];
    requests.push(text(MESSAGES.into(), Target::host()));
    requests.extend(["i8", "i64, i64"].map(|body| request(with_struct(body))));
    requests.extend([1, 2].map(|byte| text(with_resource(byte), Target::host())));
    for (name, target) in [
        ("x86-64-v3", Target::cpu("x86_64", "x86-64-v3")),
        ("aarch64", Target::cpu("aarch64", "generic")),
        ("sm_90", Target::Gpu { capability: 90 }),
    ] {
        for example in ["add", "softmax"] {
            let file = format!("{}/../examples/{example}.mlir", env!("CARGO_MANIFEST_DIR"));
            workspace.succeeds(&format!("tegula compile '{file}' --target {name} --emit mlir -o low.mlir"));
            requests.push(text(workspace.read("low.mlir"), target.clone()));
        }
    }
    requests
}

#[test]
fn a_used_worker_replies_as_a_new_one_does() {
    let workspace = Workspace::empty();
    let (requests, new_pool) = (medley(&workspace), || pool(&workspace.path(""), |_| {}));
    let expected: Vec<_> = requests.iter().map(|request| new_pool().compile(request.clone()).unwrap()).collect();
    assert_eq!(expected.iter().filter(|reply| reply.code.is_none()).count(), 1, "{expected:?}");
    let (used, mut chance) = (new_pool(), fastrand::Rng::with_seed(0));
    let in_pairs = (0..requests.len()).flat_map(|position| [position; 2]);
    for position in in_pairs.chain((0..40).map(|_| chance.usize(..requests.len()))) {
        let reply = used.compile(requests[position].clone()).unwrap();
        assert!(reply == expected[position], "another reply to {}", requests[position].mlir);
    }
    assert_eq!(used.statistics().started, 1);
}

#[test]
fn a_worker_forgets_what_it_has_interned() {
    let workspace = Workspace::empty();
    let pool = pool(&workspace.path(""), |_| {});
    let kibibytes_after = |numbers: std::ops::Range<usize>| -> usize {
        for number in numbers {
            let place = format!("{number}{}", "x".repeat(100_000));
            assert!(pool.compile(request(format!("{} loc(\"{place}\")", numbered(number)))).unwrap().code.is_some());
        }
        let status = fs::read_to_string(format!("/proc/{}/status", pool.statistics().workers[0])).unwrap();
        status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    };
    let (early, late) = (kibibytes_after(0..50), kibibytes_after(50..300));
    assert!(
        late < early + 8_000 && pool.statistics().started == 1,
        "25 MB of names took it from {early} to {late} KiB"
    );
}
