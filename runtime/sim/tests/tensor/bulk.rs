//! Bulk copies, tensor maps and proxy fences.

use tegula_sim::{FaultKind, Fill, Swizzle, TensorElement, TensorMap};

use crate::{Kernel, store_registers};

const BYTES_IN: &str =
    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%tile], [%in], 1024, [%bar];";
const WAIT: &str = "again: mbarrier.try_wait.parity.shared.b64 %p, [%bar], 0;\n@!%p bra again;";

/// One thread loads 1024 bytes with `copy`, and 64 threads write them out as they lie in shared memory.
fn load(copy: &str) -> Kernel {
    let body = format!(
        "mad.lo.u32 %at, %t, 16, %tile;
        @%first mbarrier.init.shared.b64 [%bar], 1;
        fence.mbarrier_init.release.cluster;
        bar.sync 0;
        @%first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], 1024;
        @%first {copy}
        {WAIT}
        ld.shared.v4.b32 {{%r0, %r1, %r2, %r3}}, [%at];
        {}",
        store_registers(4)
    );
    Kernel::new(64, body)
}

#[test]
fn bytes_are_loaded() {
    let (words, counters) = load(BYTES_IN).run();
    assert!(words[..256].iter().copied().eq(0..256));
    assert_eq!((counters.global_sectors, counters.shared_wavefronts), (2 * 32, 2 * 8));
    load(BYTES_IN).edit("[%in], 1024", "[%in], 1000").fails(FaultKind::Misaligned, &["1000 bytes"]);
    load(BYTES_IN).edit("[%in], 1024", "[%in + 65520], 1024").fails(FaultKind::OutOfBounds, &[]);
}

#[test]
fn a_load_needs_its_wait() {
    let kernel = load(BYTES_IN);
    kernel.edit(WAIT, "bar.sync 0;").fails(FaultKind::Race, &["ld.shared", "cp.async.bulk"]);
    kernel.edit(WAIT, "ret;").fails(FaultKind::Race, &["exits", "cp.async.bulk"]);
    kernel.edit(WAIT, "@%first mbarrier.inval.shared.b64 [%bar]; ret;").fails(FaultKind::Undefined, &["invalidated"]);
    kernel
        .edit("[%bar], 0;", "[%bar], 1;")
        .edit("again:", "bar.sync 0; again:")
        .fails(FaultKind::Deadlock, &["parity 1"]);
}

#[test]
fn expected_bytes_must_be_right() {
    let expecting = |bytes: u32| load(BYTES_IN).edit("[%bar], 1024", &format!("[%bar], {bytes}"));
    expecting(2048).fails(FaultKind::Deadlock, &["expects 2048 bytes in its phase 0, but gets 1024"]);
    expecting(512).fails(FaultKind::Undefined, &["expects 512 bytes in its phase 0, but gets 1024"]);
    let second = BYTES_IN.replace("[%tile]", "[%tile + 1024]");
    load(&format!("{BYTES_IN} @%first {second}")).fails(FaultKind::Undefined, &["too few arrivals or bytes"]);
}

#[test]
fn a_load_is_fenced_from_ordinary_accesses() {
    let write = "st.shared.b32 [%at], -1;\n";
    let read = format!("{write} fence.proxy.async; ld.shared.b32 %r0, [%at];\n");
    for (before, other) in [(write, "ordinary write"), (&read, "ordinary read")] {
        let kernel = load(BYTES_IN).edit("bar.sync 0;", &format!("{before} bar.sync 0;"));
        kernel.fails(FaultKind::Race, &["fence.proxy.async", other]);
        kernel.edit("bar.sync 0;", "fence.proxy.async.shared::cta; bar.sync 0;").run();
        kernel.edit("bar.sync 0;", "bar.sync 0; @%first fence.proxy.async;").run();
        kernel.edit("bar.sync 0;", "@%first fence.proxy.async; bar.sync 0;").fails(FaultKind::Race, &[other]);
        kernel.edit("bar.sync 0;", "bar.sync 0; @!%first fence.proxy.async;").fails(FaultKind::Race, &[other]);
        kernel.edit("bar.sync 0;", "fence.proxy.async.global; bar.sync 0;").fails(FaultKind::Race, &[other]);
    }
    let kernel = load(BYTES_IN).edit("bar.sync 0;", "@%first st.global.b32 [%in], 7; fence.proxy.async; bar.sync 0;");
    assert_eq!(kernel.run().0[..2], [7, 1]);
    kernel.edit("proxy.async", "proxy.async.shared::cta").fails(FaultKind::Race, &["same global memory"]);
}

const BOX_IN: &str =
    "cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [%tile], [%map, {4, -1}], [%bar];";

/// A box of 1024 bytes in a matrix of 6 rows, each 30 words of 64.
fn map(address: u64, columns: u32, swizzle: Swizzle) -> TensorMap {
    let (sizes, strides, box_sizes, element_strides) =
        (vec![30, 6], vec![256], vec![columns, 256 / columns], vec![1, 1]);
    TensorMap {
        element: TensorElement::F32,
        address,
        sizes,
        strides,
        box_sizes,
        element_strides,
        swizzle,
        fill: Fill::Zero,
    }
}

fn load_box(map: TensorMap) -> Kernel {
    Kernel { map: Some(map), ..load(BOX_IN) }
}

#[test]
fn a_box_is_padded_and_swizzled() {
    let swizzles =
        [(Swizzle::None, 32, 1), (Swizzle::Bytes32, 8, 2), (Swizzle::Bytes64, 16, 4), (Swizzle::Bytes128, 32, 8)];
    for (swizzle, columns, cells) in swizzles {
        let (words, _) = load_box(map(0, columns, swizzle)).run();
        for index in 0..256 {
            let (row, column) = (index / columns, index % columns + 4);
            let expected = if (1..7).contains(&row) && column < 30 { 64 * (row - 1) + column } else { 0 };
            assert_eq!(words[(index ^ (index / 32 % cells * 4)) as usize], expected, "{swizzle:?} at {index}");
        }
    }
    let (words, counters) = load_box(TensorMap { fill: Fill::Nan, ..map(0, 32, Swizzle::None) }).run();
    assert!(f32::from_bits(words[0]).is_nan() && f32::from_bits(words[32 + 26]).is_nan());
    assert_eq!(counters.global_sectors, 6 * 4 + 32);
}

#[test]
fn a_box_is_checked() {
    let kernel = load_box(map(0, 32, Swizzle::None));
    kernel.edit("{4, -1}", "{2, 0}").fails(FaultKind::Misaligned, &["8 bytes into"]);
    kernel.edit("[%tile], [%map", "[%tile + 64], [%map").fails(FaultKind::Misaligned, &["128"]);
    kernel.edit("{4, -1}", "{0}").edit(".2d", ".1d").fails(FaultKind::Undefined, &["rank 2"]);
    load(BOX_IN).fails(FaultKind::Undefined, &["invalid tensor map"]);
    kernel.edit("::bytes", "::bytes.multicast::cluster").is_refused("multicast");
}

/// Copies the parameter's map to `%d1` by way of shared memory, and makes its matrix three rows high.
const BUILD: &str = "
    add.u64 %d1, %out, 4096;
    setp.lt.u32 %p, %t, 32;
    @!%p bra built;
    mad.wide.u32 %d0, %t, 4, %map;
    ld.b32 %r0, [%d0];
    mad.lo.u32 %r1, %t, 4, %tile;
    st.shared.b32 [%r1 + 4096], %r0;
    bar.warp.sync -1;
    @%first tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%tile + 4096], 1, 3;
    bar.warp.sync -1;
    tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%d1], [%tile + 4096], 128;
    fence.proxy.tensormap::generic.acquire.gpu [%d1], 128;
    built: bar.sync 0;";

#[test]
fn a_map_built_on_the_device_needs_its_fences() {
    let kernel = load_box(map(0, 32, Swizzle::None)).edit("bar.sync 0;", BUILD).edit("[%map, ", "[%d1, ");
    let (words, _) = kernel.run();
    assert_eq!((words[3 * 32], words[4 * 32]), (2 * 64 + 4, 0));
    let acquire = "fence.proxy.tensormap::generic.acquire.gpu [%d1], 128;";
    kernel.edit(acquire, "").fails(FaultKind::Race, &["fence.proxy.tensormap", "cp_fenceproxy"]);

    let change = "@%first tensormap.replace.tile.global_dim.global.b1024.b32 [%d1], 1, 2;\n";
    let release = "fence.proxy.tensormap::generic.release.gpu;";
    assert_eq!(kernel.edit(acquire, &format!("{change}{release}{acquire}")).run().0[3 * 32], 0);
    for wrong in [format!("{change}{acquire}"), format!("{acquire}{change}{release}")] {
        kernel.edit(acquire, &wrong).fails(FaultKind::Race, &["fence.proxy.tensormap", "replace"]);
    }
    load(BOX_IN).edit("[%map, ", "[%in, ").fails(FaultKind::Race, &["no acquiring"]);
}

const BYTES_OUT: &str = "cp.async.bulk.global.shared::cta.bulk_group [%out], [%tile], 1024;";

/// Each of 256 threads puts its number plus one in shared memory, and one stores them with `copy`.
fn store(copy: &str) -> Kernel {
    let body = format!(
        "mad.lo.u32 %at, %t, 4, %tile;
        add.u32 %r0, %t, 1;
        st.shared.b32 [%at], %r0;
        fence.proxy.async.shared::cta;
        bar.sync 0;
        @%first {copy}
        cp.async.bulk.commit_group;
        cp.async.bulk.wait_group.read 0;
        bar.sync 0;
        st.shared.b32 [%at], 0;"
    );
    Kernel::new(256, body)
}

#[test]
fn a_store_holds_its_source_and_its_target_until_their_waits() {
    let kernel = store(BYTES_OUT);
    assert!(kernel.run().0[..256].iter().copied().eq(1..257));
    kernel.edit("fence.proxy.async.shared::cta;", "").fails(FaultKind::Race, &["fence.proxy.async", "st.shared"]);
    let early = kernel.edit("read 0", "read 1");
    early.fails(FaultKind::Race, &["st.shared", "cp.async.bulk.global"]);
    early.edit("st.shared.b32 [%at], 0;", "").fails(FaultKind::Race, &["exits"]);
    let reading = kernel.edit("st.shared.b32 [%at], 0;", "ld.global.b32 %r0, [%out];");
    reading.fails(FaultKind::Race, &["may still be writing"]);
    reading.edit(".read", "").run();
}

#[test]
fn a_store_is_clipped_in_whole_cells() {
    let copy = "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {16, 4}], [%tile];";
    let kernel = Kernel { map: Some(map(1, 32, Swizzle::None)), ..store(copy) };
    for (index, word) in (0..).zip(kernel.run().0) {
        let (row, column) = (index / 64, index % 64);
        let is_written = (4..6).contains(&row) && (16..32).contains(&column);
        assert_eq!(word, if is_written { 32 * (row - 4) + column - 15 } else { 0 });
    }
    kernel.edit("{16, 4}", "{16, -1}").fails(FaultKind::Undefined, &["negative"]);
    kernel.edit("async.bulk.tensor", "reduce.async.bulk.min.tensor").fails(FaultKind::Undefined, &["Min of F32"]);
}

#[test]
fn reductions_need_no_order_among_themselves() {
    let add = "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%out], [%tile], 1024;";
    let prefetch = "cp.async.bulk.prefetch.L2.global [%out], 1024;";
    let (words, _) = store(&format!("{prefetch} @%first {add} @%first {add}")).run();
    assert!(words[..256].iter().copied().eq((1..257).map(|value| 2 * value)));
    store(&format!("{BYTES_OUT} @%first {add}")).fails(FaultKind::Race, &["may still be writing"]);
}
