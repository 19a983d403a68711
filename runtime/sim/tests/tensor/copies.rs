//! `cp.async` and mbarriers.

use tegula_sim::FaultKind;

use crate::{Kernel, store_registers};

/// Each of 64 threads copies 16 bytes in one group and 16 in another, and reads the first of its mirror image.
fn mirror() -> Kernel {
    let body = "
        mad.wide.u32 %d0, %t, 16, %in;
        mad.lo.u32 %at, %t, 16, %tile;
        cp.async.cg.shared.global [%at], [%d0], 16;
        cp.async.commit_group;
        cp.async.cg.shared.global [%at + 1024], [%d0 + 1024], 16;
        cp.async.commit_group;
        cp.async.wait_group 1;
        bar.sync 0;
        xor.b32 %r9, %at, 1008;
        ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%r9];";
    Kernel::new(64, body.to_owned() + &store_registers(4))
}

fn mirrored(word: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..256).map(|index| word(index ^ 252)).collect()
}

#[test]
fn a_copy_is_seen_after_its_wait_and_a_barrier() {
    let (words, counters) = mirror().run();
    assert_eq!(words[..256], mirrored(|word| word));
    assert_eq!((counters.global_sectors, counters.shared_wavefronts), (3 * 32, 3 * 8));
    mirror()
        .edit("[%r9]", "[%r9 + 1024]")
        .edit("cp.async.commit_group;\n        cp.async.wait_group 1", "cp.async.wait_all")
        .run();
}

#[test]
fn and_not_before() {
    let both = ["ld.shared", "cp.async.cg"];
    mirror().edit("wait_group 1", "wait_group 2").fails(FaultKind::Race, &both);
    mirror().edit("cp.async.commit_group;", "").fails(FaultKind::Race, &both);
    mirror().edit("[%r9]", "[%at + 1024]").fails(FaultKind::Race, &both);
    mirror()
        .edit("cp.async.wait_group 1;\n        bar.sync 0;", "bar.sync 0;\ncp.async.wait_group 1;")
        .fails(FaultKind::Race, &both);
    mirror().edit("bar.sync 0;", "bar.sync 0;\nst.shared.b32 [%at + 1024], -1;").fails(FaultKind::Race, &["st.shared"]);
}

#[test]
fn each_thread_counts_its_own_groups() {
    let kernel = mirror().edit("cp.async.wait_group 1", "@%first cp.async.commit_group; cp.async.wait_group 1");
    kernel.edit("bar.sync 0;", "@%first ld.shared.b32 %r0, [%at + 1024]; bar.sync 0;").run();
    kernel.edit("bar.sync 0;", "@!%first ld.shared.b32 %r0, [%at + 1024]; bar.sync 0;").fails(FaultKind::Race, &[]);
}

#[test]
fn what_is_not_read_is_zero() {
    let (words, _) = mirror().edit("[%d0], 16;", "[%d0], 16, 8;").run();
    assert_eq!(words[..256], mirrored(|word| if word % 4 < 2 { word } else { 0 }));
    let (words, _) = mirror().edit("[%d0], 16;", "[%d0], 16, %first;").run();
    assert_eq!(words[..256], mirrored(|word| if word < 4 { 0 } else { word }));
    let (words, counters) = mirror().edit("[%d0], 16;", "[%d0 + 999999], 16, 0;").run();
    assert_eq!((&words[..256], counters.global_sectors), (&[0; 256][..], 2 * 32));
}

#[test]
fn a_copy_is_checked() {
    mirror().edit("[%d0], 16;", "[%d0 + 8], 16;").fails(FaultKind::Misaligned, &[]);
    mirror().edit("[%d0], 16;", "[%d0 + 65520], 16;").fails(FaultKind::OutOfBounds, &[]);
    mirror().edit("[%d0], 16;", "[%d0], 16, 17;").fails(FaultKind::Undefined, &["read 17"]);
    mirror().edit("[%d0], 16;", "[%d0], 8;").is_refused("16 bytes only");
}

/// As [`mirror`], with `between` for its wait and barrier.
fn through_mbarrier(count: u32, between: &str) -> Kernel {
    let start = format!("@%first mbarrier.init.shared.b64 [%bar], {count};\nbarrier.sync 1;\nmad.wide");
    mirror().edit("mad.wide", &start).edit("cp.async.wait_group 1;", "").edit("bar.sync 0;", between)
}

const BY_STATE: &str = "
    cp.async.mbarrier.arrive.shared.b64 [%bar];
    mbarrier.arrive.shared.b64 %d1, [%bar];
    again: mbarrier.test_wait.shared.b64 %p, [%bar], %d1;
    @!%p bra again;";

const BY_PARITY: &str = "
    cp.async.mbarrier.arrive.noinc.shared.b64 [%bar];
    again: mbarrier.try_wait.parity.shared.b64 %p, [%bar], 0;
    @!%p bra again;";

#[test]
fn an_mbarrier_passes_copies_on() {
    for between in [BY_STATE, BY_PARITY] {
        assert_eq!(through_mbarrier(64, between).run().0[..256], mirrored(|word| word));
    }
    let unsignalled = through_mbarrier(64, BY_STATE).edit("cp.async.mbarrier", "@!%first cp.async.mbarrier");
    unsignalled.fails(FaultKind::Race, &["ld.shared", "cp.async.cg"]);
}

#[test]
fn an_mbarrier_orders_stores_unless_it_is_relaxed() {
    let kernel = through_mbarrier(64, BY_STATE)
        .edit("cp.async.cg.shared.global [%at], [%d0], 16;", "st.shared.v4.b32 [%at], {%t, %t, %t, %t};");
    assert_eq!(kernel.run().0[..256], mirrored(|word| word / 4));
    kernel
        .edit("mbarrier.arrive.shared.b64 %d1", "mbarrier.arrive.relaxed.cta.shared.b64 %d1")
        .fails(FaultKind::Race, &[]);
}

#[test]
fn an_mbarrier_is_checked() {
    through_mbarrier(65, BY_PARITY).fails(FaultKind::Deadlock, &["lacks 1 of 65 arrivals"]);
    through_mbarrier(16, BY_PARITY).fails(FaultKind::Undefined, &["before a wait has seen its phase 0"]);
    through_mbarrier(0, BY_PARITY).fails(FaultKind::Undefined, &["count of 0"]);
    let kernel = through_mbarrier(64, BY_PARITY);
    kernel.edit("barrier.sync 1;", "").fails(FaultKind::Race, &["mbarrier.init"]);
    kernel.edit("[%bar], 0;", "[%bar], 1;").fails(FaultKind::Uninitialised, &["ld.shared"]);
    for (extra, cause) in [
        ("mbarrier.inval.shared.b64 [%bar]", "is not initialised"),
        ("mbarrier.init.shared.b64 [%bar], 1", "initialised again"),
        ("st.shared.b32 [%bar], 1", "overwritten"),
        ("mbarrier.arrive.shared.b64 _, [%bar], 65", "needs only 64"),
        ("mbarrier.arrive.noComplete.shared.b64 %d1, [%bar], 64", ".noComplete"),
    ] {
        kernel
            .edit("barrier.sync 1;", &format!("@%first {extra}; barrier.sync 1;"))
            .fails(FaultKind::Undefined, &[cause]);
    }
}

#[test]
fn dropping_out_lowers_later_counts() {
    let body = "
        mbarrier.init.shared.b64 [%bar], 5;
        mbarrier.arrive_drop.noComplete.shared.b64 %d0, [%bar], 2;
        mbarrier.pending_count.b64 %r0, %d0;
        mbarrier.arrive.shared.b64 %d0, [%bar], 3;
        mbarrier.test_wait.shared.b64 %p, [%bar], %d0;
        selp.u32 %r1, 1, 0, %p;
        mbarrier.arrive.noComplete.shared.b64 %d0, [%bar], 1;
        mbarrier.pending_count.b64 %r2, %d0;
        mbarrier.try_wait.shared.b64 %p, [%bar], %d0, 100;
        selp.u32 %r3, 1, 0, %p;";
    assert_eq!(Kernel::new(1, body.to_owned() + &store_registers(4)).run().0[..4], [5, 1, 3, 0]);
}
