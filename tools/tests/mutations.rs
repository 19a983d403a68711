//! The simulator must catch each barrier, wait, fence and mask that is taken out of working PTX.

#[path = "support/simulate.rs"]
mod simulate;

use simulate::{number, simulate, small_numbers};
use tegula::runtime::{Argument, DType};
use tegula::{Compiler, GpuOptions, Stage, Target};

struct Kernel {
    ptx: String,
    /// For each of `sizes`.
    arguments: fn(usize) -> Vec<Argument>,
    sizes: &'static [usize],
}

fn compile(text: &str, target: Target, bulk_copies: bool) -> String {
    let (registry, mut options) = (tegula::standard(), GpuOptions::default());
    // With one warpgroup, its own wait for a product would do for some of the barriers.
    (options.warps, options.bulk_copies) = (Some(8), bulk_copies);
    let module = registry.parse(text, "kernel.mlir").unwrap();
    Compiler::new(&registry, target).with_options(options).emit(module, Stage::Assembly, None).unwrap()
}

/// A row that is shorter than the tile.
fn softmax() -> Kernel {
    let arguments =
        |size| vec![small_numbers(DType::F32, size, 0), small_numbers(DType::F32, size, 1), number(DType::I64, size)];
    Kernel { ptx: compile(include_str!("../../examples/softmax.mlir"), Target::Sm80, true), arguments, sizes: &[900] }
}

/// A product that fills no tile, and goes round its ring of buffers, to end in each slot in turn.
fn matmul(target: Target, bulk_copies: bool) -> Kernel {
    let arguments = |k| {
        let [m, n] = [100, 72];
        let buffers = [m * k, k * n, m * n].map(|count| small_numbers(DType::F16, count, count as u64));
        buffers.into_iter().chain([m, n, k].map(|size| number(DType::I64, size))).collect()
    };
    Kernel {
        ptx: compile(include_str!("../../examples/matmul_f16.mlir"), target, bulk_copies),
        arguments,
        sizes: &[264, 328, 392, 456],
    }
}

impl Kernel {
    fn fault(&self, ptx: &str) -> Option<String> {
        self.sizes.iter().find_map(|&size| Some(simulate(ptx, [1; 3], &mut (self.arguments)(size)).err()?.to_string()))
    }

    /// What the simulator says when each line that holds `instruction` is changed in turn.
    fn faults(&self, instruction: &str, change: fn(&str) -> String) -> Vec<Option<String>> {
        assert_eq!(self.fault(&self.ptx), None);
        let lines: Vec<&str> = self.ptx.lines().collect();
        let places: Vec<usize> = (0..lines.len()).filter(|&at| lines[at].contains(instruction)).collect();
        assert!(!places.is_empty(), "there is no `{instruction}` in\n{}", self.ptx);
        let mutant = |at: usize| [&lines[..at], &[&change(lines[at])], &lines[at + 1..]].concat().join("\n");
        places.into_iter().map(|at| self.fault(&mutant(at))).collect()
    }

    fn without_each(&self, instruction: &str) -> Vec<Option<String>> {
        self.faults(instruction, |_| String::new())
    }
}

#[track_caller]
fn assert_caught(faults: &[Option<String>], causes: &[&str]) {
    let is_located = |fault: &str| fault.starts_with("kernel.mlir:") && fault.contains("in thread");
    let is_named = |fault: &String| is_located(fault) && causes.iter().any(|cause| fault.contains(cause));
    assert!(!faults.is_empty() && faults.iter().all(|fault| fault.as_ref().is_some_and(is_named)), "{faults:#?}");
}

#[test]
fn a_missing_barrier() {
    for kernel in [softmax(), matmul(Target::Sm80, true), matmul(Target::Sm90, false)] {
        assert_caught(&kernel.without_each("bar.sync"), &["race", "uninitialised"]);
    }
    // This kernel could do without the one after its mbarriers are made, since the loop has its own, and without the
    // one after the loop, since each warpgroup happens to overwrite only the rows that it has read itself.
    let [_, in_loop, _, before_store, ..] = &matmul(Target::Sm90, true).without_each("bar.sync")[..] else { panic!() };
    assert_caught(&[in_loop.clone(), before_store.clone()], &["race", "deadlock", "mbarrier"]);
}

#[test]
fn a_missing_wait_for_a_copy() {
    for target in [Target::Sm80, Target::Sm90] {
        assert_caught(&matmul(target, false).without_each("cp.async.wait_group"), &["not been waited for"]);
    }
    let mut bulk = matmul(Target::Sm90, true);
    assert_caught(&bulk.without_each("cp.async.bulk.wait_group"), &["wait"]);
    // The wait for an `mbarrier` is a loop of two lines.
    bulk.ptx = bulk.ptx.replace(";\n\t@!has_ended", "; @!has_ended");
    assert_caught(&bulk.without_each("mbarrier.try_wait"), &["has not seen complete"]);
}

#[test]
fn a_missing_wait_for_a_product() {
    for bulk_copies in [false, true] {
        // The first comes before any product, and only keeps the assembler from moving the sums.
        let faults = matmul(Target::Sm90, bulk_copies).without_each("wgmma.wait_group");
        assert_caught(&faults[1..], &["not been waited for", "no `wgmma.wait_group` has completed"]);
    }
}

#[test]
fn a_missing_fence() {
    for fence in ["fence.proxy.async", "wgmma.fence"] {
        assert_caught(&matmul(Target::Sm90, false).without_each(fence), &[fence]);
    }
}

/// Only the last vector of the row hangs over its end.
#[test]
fn a_missing_mask() {
    let unguarded =
        |line: &str| line.split_whitespace().filter(|word| !word.starts_with('@')).collect::<Vec<_>>().join(" ");
    for access in ["ld.global", "st.global"] {
        let faults = softmax().faults(access, unguarded);
        let (last, inside) = faults.split_last().unwrap();
        assert!(inside.iter().all(Option::is_none), "{faults:#?}");
        assert_caught(std::slice::from_ref(last), &["out of bounds"]);
    }
}
