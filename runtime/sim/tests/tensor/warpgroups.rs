//! `wgmma`, against the ISA's canonical layouts.

use tegula_sim::FaultKind;

use crate::{BYTES, Kernel, bytes, encode, pack, sample, store_registers, vector};

/// Where in the tile B starts, and where in the input each thread's fragment of A does.
const RIGHT: usize = 16384;
const FRAGMENTS: usize = 49152;

/// How an operand lies in shared memory. A `width` of 16 is no swizzle.
#[derive(Clone, Copy)]
struct Layout {
    width: usize,
    k_major: bool,
}

impl Layout {
    /// The leading and the stride byte offset.
    fn offsets(self) -> (usize, usize) {
        match (self.width, self.k_major) {
            (16, _) => (128, 256),
            (width, true) => (16, 8 * width),
            (width, false) => (16 * width, 8 * width),
        }
    }

    fn address(self, size: usize, outer: usize, k: usize) -> usize {
        let (width, (leading, stride)) = (self.width, self.offsets());
        let plain = match (width, self.k_major) {
            (16, true) => outer % 8 * 16 + outer / 8 * stride + k * size % 16 + k * size / 16 * leading,
            (_, true) => outer % 8 * width + outer / 8 * stride + k * size,
            (16, false) => outer % 8 * size + outer / 8 * stride + k % 8 * 16 + k / 8 * leading,
            (_, false) => outer * size % width + outer * size / width * leading + k % 8 * width + k / 8 * stride,
        };
        plain ^ (plain / 128 % (width / 16) * 16)
    }

    /// Makes the descriptor `register`.
    fn describe(self, register: &str, start: usize) -> String {
        let mode = [16, 128, 64, 32].iter().position(|&width| width == self.width).unwrap();
        let (leading, stride) = self.offsets();
        let bits = mode << 62 | stride >> 4 << 32 | leading >> 4 << 16 | start >> 4;
        format!("shr.u32 %at, %tile, 4; cvt.u64.u32 {register}, %at; add.u64 {register}, {register}, {bits:#x};\n")
    }
}

const SWIZZLED: Layout = Layout { width: 128, k_major: true };

/// Multiplies twice, the first time into nothing. A is in registers if it has no layout. Gives the right output too.
fn product(sum: &str, ty: &str, n: usize, left: Option<Layout>, right: Layout) -> (Kernel, Vec<u8>) {
    let (size, mut input) = (encode(ty, 0).0, vec![0; BYTES]);
    let (k, per_word) = (32 / size, 4 / size);
    for (outer, at) in (0..n.max(64)).flat_map(|outer| (0..k).map(move |at| (outer, at))) {
        let thread = outer / 16 * 32 + outer % 8 * 4 + at / per_word % 4;
        let in_fragment = FRAGMENTS + 16 * thread + 4 * (outer / 8 % 2) + 8 * (2 * at / k) + at % per_word * size;
        let of_left = left.map_or(in_fragment, |left| left.address(size, outer, at));
        if outer < 64 {
            input[of_left..][..size].copy_from_slice(&pack(ty, [sample(1, outer, at)]));
        }
        input[RIGHT + right.address(size, outer, at)..][..size].copy_from_slice(&pack(ty, [sample(2, at, outer)]));
    }
    let count = n * encode(sum, 0).0 / 8;
    let mut flags = if sum == "s32" { String::new() } else { ", 1, 1".to_owned() };
    if size == 2 {
        flags.extend(left.iter().chain([&right]).map(|layout| if layout.k_major { ", 0" } else { ", 1" }));
    }
    let a = if left.is_some() { "%d1".to_owned() } else { vector("%r", 190..194) };
    let multiply =
        format!("wgmma.mma_async.sync.aligned.m64n{n}k{k}.{sum}.{ty}.{ty} {}, {a}, %d2", vector("%r", 0..count));
    let body = format!(
        "mad.wide.u32 %d0, %t, 16, %in;
        ld.global.v4.b32 {{%r190, %r191, %r192, %r193}}, [%d0 + {FRAGMENTS}];
        mad.lo.u32 %r199, %t, 16, %tile;
        {}
        cp.async.wait_all;
        fence.proxy.async;
        bar.sync 0;
        {}{}
        wgmma.fence.sync.aligned;
        {multiply}, 0{flags};
        {multiply}, 1{flags};
        wgmma.commit_group.sync.aligned;
        wgmma.wait_group.sync.aligned 0;
        {}",
        (0..FRAGMENTS)
            .step_by(2048)
            .map(|at| format!("cp.async.cg.shared.global [%r199 + {at}], [%d0 + {at}], 16;\n"))
            .collect::<String>(),
        left.unwrap_or(right).describe("%d1", 0),
        right.describe("%d2", RIGHT),
        store_registers(count),
    );
    let sums = (0..128).flat_map(|thread| (0..n / 2).map(move |i| (thread, i))).map(|(thread, i)| {
        let (row, column) = (thread / 32 * 16 + thread % 32 / 4 + (i & 2) * 4, i / 4 * 8 + thread % 4 * 2 + i % 2);
        (0..k).map(|at| 2 * sample(1, row, at) * sample(2, at, column)).sum()
    });
    (Kernel { input, ..Kernel::new(128, body) }, pack(sum, sums))
}

#[track_caller]
fn check((kernel, expected): (Kernel, Vec<u8>)) {
    assert!(bytes(kernel.run().0).starts_with(&expected), "{}", kernel.body);
}

#[test]
fn every_layout_multiplies() {
    for (width, k_major) in [16, 32, 64, 128].into_iter().flat_map(|width| [(width, true), (width, false)]) {
        let layout = Layout { width, k_major };
        check(product("f32", "f16", 136, Some(layout), layout));
    }
}

#[test]
fn every_type_multiplies() {
    let types = [("f16", "f16", 8), ("f32", "bf16", 256), ("f32", "tf32", 24), ("s32", "s8", 48), ("f32", "e4m3", 40)];
    for (sum, ty, n) in types {
        check(product(sum, ty, n, Some(SWIZZLED), SWIZZLED));
        check(product(sum, ty, n, None, SWIZZLED));
    }
}

fn small(left: Option<Layout>) -> Kernel {
    product("f32", "f16", 16, left, SWIZZLED).0
}

#[test]
fn factors_are_negated() {
    let (words, _) = small(None).edit("%d2, 1, 1, 1", "%d2, 1, -1, 1").run();
    assert!(words.iter().all(|&word| f32::from_bits(word) == 0.0));
    assert_eq!(small(None).edit("%d2, 1, 1, 1", "%d2, 1, -1, -1").run().0, small(None).run().0);
}

#[test]
fn shared_factors_are_counted_once_for_the_warpgroup() {
    let filling = FRAGMENTS as u64 / 128;
    let [shared, registers] = [Some(SWIZZLED), None].map(|left| small(left).run().1);
    assert_eq!((shared.shared_wavefronts, registers.shared_wavefronts), (filling + 2 * (16 + 4), filling + 2 * 4));
    assert_eq!(shared.mma_flops, 2 * 2 * 64 * 16 * 16);
}

const FENCE: &str = "wgmma.fence.sync.aligned;";
const COMMIT: &str = "wgmma.commit_group.sync.aligned;";

#[test]
fn registers_are_out_of_reach_from_the_fence_to_the_wait() {
    let kernel = small(None);
    kernel.edit("aligned 0;", "aligned 1;").fails(FaultKind::Race, &["a read of the accumulator", "st.global"]);
    kernel.edit(COMMIT, "").fails(FaultKind::Race, &["a read of the accumulator"]);
    kernel.edit(COMMIT, &format!("{COMMIT} mov.b32 %r191, 0;")).fails(FaultKind::Race, &["a write to a fragment of A"]);
    kernel.edit(FENCE, "").fails(FaultKind::Race, &["no `wgmma.fence`"]);
    kernel
        .edit(FENCE, &format!("{FENCE} not.b32 %r190, %r190;"))
        .fails(FaultKind::Race, &["no `wgmma.fence`", "not.b32"]);
    let narrower = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, %d2, %d2, 1, 1, 1, 0, 0;";
    kernel.edit(COMMIT, &format!("{narrower}{COMMIT}")).fails(FaultKind::Race, &["another role or shape"]);
}

#[test]
fn the_halves_of_an_accumulator_are_in_flight_as_it_is() {
    let split = format!("{COMMIT} .reg .b16 %low, %high; mov.b32 {{%low, %high}}, %r0;");
    let (kernel, expected) = product("f16", "f16", 8, None, SWIZZLED);
    let kernel = kernel.edit(COMMIT, &split);
    check((kernel.edit("aligned 0;", "aligned 0; mov.b32 %r0, {%low, %high};"), expected));
    let early = kernel.edit("wgmma.wait_group", "mov.b32 %r9, {%low, %high}; wgmma.wait_group");
    early.fails(FaultKind::Race, &["a read of the accumulator"]);
}

#[test]
fn shared_factors_are_fenced_and_then_left_alone() {
    let kernel = small(Some(SWIZZLED));
    kernel.edit("fence.proxy.async;", "").fails(FaultKind::Race, &["fence.proxy.async", "cp.async.cg"]);
    let too_early =
        kernel.edit("fence.proxy.async;", "").edit("cp.async.wait_all;", "fence.proxy.async; cp.async.wait_all;");
    too_early.fails(FaultKind::Race, &["fence.proxy.async"]);
    kernel.edit("cp.async.wait_all;", "").fails(FaultKind::Race, &["wgmma.mma_async", "cp.async.cg"]);
    let overwrite = "bar.sync 0; @%first st.shared.b32 [%tile], -1;\n";
    kernel.edit(COMMIT, &format!("{COMMIT}{overwrite}")).fails(FaultKind::Race, &["st.shared", "wgmma.mma_async"]);
    kernel.edit("aligned 0;", &format!("aligned 0; {overwrite}")).run();
}

#[test]
fn a_warpgroup_acts_as_one() {
    let kernel = small(Some(SWIZZLED));
    let in_one_warp = |instruction: &str| format!("setp.ge.u32 %p, %t, 96; @%p {instruction} {FENCE}");
    kernel.edit(FENCE, &in_one_warp("ret;")).fails(FaultKind::DivergentBarrier, &["not all four warps"]);
    kernel.edit(FENCE, &in_one_warp(FENCE)).fails(FaultKind::DivergentBarrier, &["different `wgmma` instructions"]);
    kernel.edit(FENCE, &in_one_warp("add.u64 %d1, %d1, 2;")).fails(FaultKind::Undefined, &["different descriptors"]);
}
