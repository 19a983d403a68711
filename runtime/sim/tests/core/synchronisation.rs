//! Races, barriers, locks and deadlocks.

use tegula_sim::FaultKind::*;

use crate::{check_fault, check_threads, launch, module, run};

/// Initialises each thread's slot, and makes `%r1` the slot of thread `%t ^ partner`.
fn with_partner(partner: u32, body: &str) -> String {
    format!("st.shared.u32 [%slot], 0; bar.sync 0; xor.b32 %r1, %slot, {}; add.u32 %r2, %t, 1; {body}", 4 * partner)
}

const WRITE: &str = "st.shared.u32 [%slot], %r2;";
const READ: &str = "ld.shared.u32 %r0, [%r1];";

#[test]
fn a_missing_barrier_is_found_whichever_warp_runs_first() {
    check_threads(64, "", &with_partner(32, &format!("{WRITE} bar.sync 0; {READ}")), |thread| (thread ^ 32) + 1);
    for writer in ["lt", "ge"] {
        let body = format!("setp.{writer}.u32 %p0, %t, 32;\n@%p0 {WRITE}\n@!%p0 {READ}");
        let fault = check_fault(64, &with_partner(32, &body), Race, "offset");
        assert_eq!(fault.sites[0].thread[0] ^ fault.sites[1].thread[0], 32);
        assert_ne!(fault.sites[0].ptx, fault.sites[1].ptx);
    }
}

#[test]
fn lanes_race_too_unless_the_warp_syncs() {
    check_fault(32, &with_partner(1, &format!("{WRITE} {READ}")), Race, "another thread's write");
    check_fault(32, &with_partner(1, &format!("{READ} {WRITE}")), Race, "another thread's read");
    check_fault(32, "st.shared.u32 [tile], %t;", Race, "another thread's write");
    check_fault(64, &with_partner(32, &format!("{WRITE} bar.warp.sync -1; {READ}")), Race, "");
    run(32, &with_partner(1, &format!("{WRITE} bar.warp.sync -1; {READ} bar.warp.sync -1; st.shared.u32 [%slot], 0;")));
    let by_halves =
        format!("{WRITE} setp.lt.u32 %p0, %t, 16; selp.b32 %r3, 0xffff, 0xffff0000, %p0; bar.warp.sync %r3; {READ}");
    run(32, &with_partner(8, &by_halves));
    check_fault(32, &with_partner(16, &by_halves), Race, "");
}

#[test]
fn an_earlier_reader_is_not_hidden_by_a_later_one() {
    let body = "ld.shared.u32 %r0, [tile]; setp.lt.u32 %p0, %t, 32; @%p0 bra END;
        bar.sync 1, 64; setp.eq.u32 %p0, %t, 95; @%p0 st.shared.u32 [tile], 1; END:";
    let fault = check_fault(96, &with_partner(0, body), Race, "another thread's read");
    assert!(fault.sites[1].thread[0] < 32);
}

#[test]
fn the_same_value_and_other_bytes_are_no_race() {
    check_threads(96, "", "st.shared.u32 [tile], 7; ld.shared.u32 %r0, [tile];", |_| 7);
    check_threads(64, "", "add.u32 %r1, %t, tile; st.shared.u8 [%r1], %t; ld.shared.u8 %r0, [%r1];", |thread| thread);
    // The first warp writes what is there already, but that still conflicts with another value.
    let body = "shr.u32 %r3, %t, 5; st.shared.u32 [tile], %r3;";
    check_fault(64, &with_partner(0, body), Race, "another thread's write");
}

#[test]
fn the_partners_of_a_butterfly_may_store_to_one_address() {
    let store = |lanes| {
        format!(
            "shfl.sync.bfly.b32 %r0, %t, 1, 31, -1; div.u32 %r1, %t, {lanes}; mad.lo.u32 %r1, %r1, 4, tile; st.shared.u32 [%r1], %t;"
        )
    };
    run(64, &store(2));
    check_fault(64, &store(4), Race, "another thread's write");
    check_fault(64, &format!("{} st.shared.u32 [%r1], 99;", store(2)), Race, "another thread's write");
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    let count = "red.shared.add.u32 [tile], 1;";
    check_threads(96, "", &with_partner(0, &format!("{count} bar.sync 0; ld.shared.u32 %r0, [tile];")), |_| 96);
    check_fault(96, &with_partner(0, &format!("{count} ld.shared.u32 %r0, [tile];")), Race, "");
}

#[test]
fn named_barriers_order_their_members() {
    let pipeline = |handshake: &str| {
        let body =
            format!("setp.lt.u32 %p0, %t, 32; @!%p0 bra TAKE; {handshake} bra END; TAKE: bar.sync 1, 64; {READ} END:");
        with_partner(32, &format!("mov.u32 %r0, 0; {body}"))
    };
    check_threads(64, "", &pipeline(&format!("{WRITE} bar.arrive 1, 64;")), |thread| thread.saturating_sub(31));
    check_fault(64, &pipeline(&format!("bar.arrive 1, 64; {WRITE}")), Race, "");
}

#[test]
fn barriers_reduce() {
    check_threads(70, "", "setp.lt.u32 %p0, %t, 40; bar.red.popc.u32 %r0, 0, !%p0;", |_| 30);
    let body =
        "setp.lt.u32 %p0, %t, 64; shr.u32 %r1, %t, 6; barrier.red.and.pred %p1, %r1, 64, %p0; selp.u32 %r0, 1, 0, %p1;";
    check_threads(128, "", body, |thread| (thread < 64).into());
}

#[test]
fn divergent_barriers() {
    let split = |at, body: &str| format!("setp.lt.u32 %p0, %t, {at}; {body}");
    let two_places =
        |barrier| format!("@%p0 bra OTHER; {barrier} 0; bra END; OTHER: {barrier} 0; END: st.u32 [%own], 1;");
    for at in [16, 32] {
        check_fault(64, &split(at, &two_places("bar.sync")), DivergentBarrier, "");
        check_fault(64, &split(at, "@%p0 bar.sync 0; st.u32 [%own], 1;"), DivergentBarrier, "");
        check_fault(64, &split(at, "@%p0 bra SKIP; bar.sync 0; SKIP: st.u32 [%own], 1;"), DivergentBarrier, "");
        check_fault(64, &split(at, "@%p0 bra SKIP; bar.sync 0; SKIP: ret;"), DivergentBarrier, "");
        run(64, &split(at, &two_places("barrier.sync")));
        assert_eq!(run(64, &split(at, "@%p0 bra END; bar.sync 0; st.u32 [%own], 1; END: ret;")).words[63], 1);
    }
}

#[test]
fn a_lock_within_a_warp_ends_and_orders_what_it_guards() {
    let guarded = |release| {
        let body = format!(
            "SPIN: atom.acquire.cta.shared.cas.b32 %r3, [tile], 0, 1; setp.ne.u32 %p0, %r3, 0; @%p0 bra SPIN;
            ld.shared.u32 %r3, [tile+4]; add.u32 %r3, %r3, 1; st.shared.u32 [tile+4], %r3;
            {release} bar.sync 0; ld.shared.u32 %r0, [tile+4];"
        );
        with_partner(0, &body)
    };
    check_threads(64, "", &guarded("st.release.cta.shared.u32 [tile], 0;"), |_| 64);
    check_threads(64, "", &guarded("membar.cta; atom.shared.exch.b32 %r3, [tile], 0;"), |_| 64);
    check_fault(64, &guarded("atom.shared.exch.b32 %r3, [tile], 0;"), Race, "");
}

#[test]
fn deadlocks() {
    let apart = "shr.u32 %r0, %t, 5; bar.sync %r0, 64;";
    check_fault(64, apart, Deadlock, "waits for ever for the other threads of a barrier");
    let absent = "setp.lt.u32 %p0, %t, 16; @%p0 bra OTHER; bar.warp.sync -1; OTHER: barrier.sync 0; st.u32 [%own], 1;";
    check_fault(32, absent, Deadlock, "member mask");
    check_fault(64, "LOOP: bra LOOP;", Deadlock, "spins");
    for load in
        ["ld.volatile.global.u32 %r0, [%out]", "ld.global.u32 %r0, [%out]", "ld.volatile.shared.u32 %r0, [tile]"]
    {
        let counting =
            format!("LOOP: add.u32 %r2, %r2, 1; {load}; bar.sync 0; setp.eq.u32 %p0, %r0, 0; @%p0 bra LOOP;");
        check_fault(64, &with_partner(0, &format!("{counting} st.u32 [%own], %r2;")), Deadlock, "spins");
    }
}

#[test]
fn a_spin_that_gives_up_is_no_deadlock() {
    let body = "mov.u32 %r0, 0;
        LOOP: add.u32 %r0, %r0, 1; ld.volatile.global.u32 %r1, [%out+512]; setp.ge.u32 %p1, %r0, 3000;
        setp.ne.or.u32 %p0, %r1, 0, %p1; @!%p0 bra LOOP;";
    check_threads(32, "", body, |_| 3000);
}

#[test]
fn blocks_wait_for_each_other_if_the_gpu_could_hold_them() {
    let meeting = "setp.ne.u32 %p0, %t, 0; @%p0 bra MET; red.release.gpu.add.u32 [%out], 1;
        SPIN: ld.acquire.gpu.u32 %r0, [%out]; setp.lt.u32 %p0, %r0, %nctaid.x; @%p0 bra SPIN;
        MET: bar.sync 0; red.add.u32 [%out+4], 1;";
    let text = module("", meeting);
    let finished = launch(&text, 40, 64, 1).unwrap();
    assert_eq!(finished.words[..2], [40, 40 * 64]);
    assert_eq!(launch(&text, 40, 64, 4).unwrap(), finished);
    assert!(launch(&text, 2 * 132, 1024, 2).is_ok());
    assert_eq!(launch(&text, 2 * 132 + 1, 1024, 2).unwrap_err().kind, Deadlock);
}

#[test]
fn atomics_give_the_same_on_any_number_of_host_threads() {
    let body = "cvt.rn.f32.u32 %r1, %b; ex2.approx.f32 %r1, %r1; sin.approx.f32 %r1, %r1; red.add.f32 [%out], %r1;
        atom.add.u32 %r0, [%out+4], 1; mad.wide.u32 %d0, %b, 4, %out; st.u32 [%d0+8], %r0;";
    let text = module("", body);
    assert_eq!(launch(&text, 100, 1, 8).unwrap(), launch(&text, 100, 1, 1).unwrap());
}
