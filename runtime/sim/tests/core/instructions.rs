//! What instructions compute, above all at the edges.

use crate::{check_threads, run};

/// Each line is instructions that leave a result in `%h0`, `%r0`, `%d0` or `%p0`, then `=>`, and its bits.
#[track_caller]
fn check(table: &str) {
    let failures: Vec<_> = (table.lines().filter_map(|line| line.trim().split_once(" => ")))
        .filter_map(|(code, expected)| {
            let store = match ["%d0", "%r0", "%h0"].into_iter().find(|register| code.contains(register)) {
                Some("%d0") => "st.u64 [%out], %d0;",
                Some("%r0") => "st.u32 [%out], %r0;",
                Some(_) => "st.u16 [%out], %h0;",
                None => "@%p0 st.u32 [%out], 1;",
            };
            let words = run(1, &format!("{code}; {store}")).words;
            let got = u64::from(words[1]) << 32 | u64::from(words[0]);
            (got != u64::from_str_radix(expected, 16).unwrap()).then(|| format!("{code} => {got:x}, not {expected}"))
        })
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn integers() {
    check(
        "add.s64 %d0, 0xffffffff, 1 => 100000000
        add.s64 %d0, 5, -7 => fffffffffffffffe
        add.sat.s32 %r0, 0x7fffffff, 1 => 7fffffff
        sub.sat.s32 %r0, -2, 0x7fffffff => 80000000
        add.u16x2 %r0, 0x0001ffff, 0x00010001 => 20000
        add.u16 %h1, 0xffff, 2; shr.u16 %h0, %h1, 1 => 0
        mul.hi.s32 %r0, -2, 0x40000000 => ffffffff
        mul.hi.u32 %r0, -2, 0x40000000 => 3fffffff
        mul.hi.u64 %d0, -1, -1 => fffffffffffffffe
        mul.hi.s64 %d0, -1, -1 => 0
        mul.hi.s16 %h0, -32768, 4 => fffe
        mul.wide.s32 %d0, -3, 0x40000000 => ffffffff40000000
        mul.wide.u16 %r0, 0xffff, 0xffff => fffe0001
        mad.wide.s16 %r0, -2, 3, 100000 => 1869a
        mad.hi.sat.s32 %r0, 0x7fffffff, 0x7fffffff, 0x7fffffff => 7fffffff
        mul24.lo.s32 %r0, 0x01ffffff, 2 => fffffffe
        mul24.hi.u32 %r0, 0xffffff, 0xffffff => fffffe00
        div.s32 %r0, -7, 2 => fffffffd
        rem.s32 %r0, -7, 2 => ffffffff
        div.s32 %r0, 0x80000000, -1 => 80000000
        div.s64 %d0, 0x8000000000000000, -1 => 8000000000000000
        div.u32 %r0, 1, 0 => ffffffff
        rem.u16 %h0, 0xfffe, 7 => 0
        abs.s16 %h0, -5 => 5
        abs.s32 %r0, 0x80000000 => 80000000
        sad.s32 %r0, -3, 4, 10 => 11
        min.s16 %h0, -1, 1 => ffff
        max.u64 %d0, -1, 1 => ffffffffffffffff
        min.s32.relu %r0, -1, 1 => 0
        max.s16x2 %r0, 0xffff0002, 0x00018000 => 10002
        dp4a.s32.u32 %r0, 0xff010203, 0xff020202, 1 => ffffff0e
        dp2a.hi.u32.s32 %r0, 0x00020003, 0xff050000, 0 => d
        add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 4, 0 => 5
        sub.cc.u64 %d1, 0, 1; subc.u64 %d0, 5, 2 => 2
        mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0 => ffffffff",
    );
}

#[test]
fn bits() {
    check(
        "shl.b32 %r0, 1, 32 => 0
        shl.b64 %d0, 1, 63 => 8000000000000000
        shr.s32 %r0, -8, 100 => ffffffff
        shr.s16 %h0, 0x8000, 3 => f000
        shr.u64 %d0, -1, 64 => 0
        shf.l.wrap.b32 %r0, 0x80000000, 1, 33 => 3
        shf.l.clamp.b32 %r0, 7, 1, 33 => 7
        shf.r.wrap.b32 %r0, 0x10, 1, 4 => 10000001
        lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1e => 1e
        not.b64 %d0, 1 => fffffffffffffffe
        or.b32 %r0, 0xc, 0xa => e
        cnot.b32 %r0, 0 => 1
        mov.pred %p1, -1; xor.pred %p0, %p1, !%p1 => 1
        popc.b64 %r0, -1 => 40
        clz.b32 %r0, 0 => 20
        brev.b32 %r0, 6 => 60000000
        bfind.s32 %r0, -1 => ffffffff
        bfind.s32 %r0, -9 => 3
        bfind.shiftamt.u64 %r0, 1 => 3f
        fns.b32 %r0, 0xaaaaaaaa, 2, 2 => 5
        fns.b32 %r0, 0xaaaaaaaa, 2, -1 => 1
        bfe.u32 %r0, 0xabcd1234, 28, 8 => a
        bfe.s32 %r0, 0xabcd1234, 28, 8 => fffffffa
        bfe.s32 %r0, 0x80, 7, 1 => ffffffff
        bfe.s32 %r0, -1, 3, 0 => 0
        bfe.s64 %d0, -1, 200, 3 => ffffffffffffffff
        bfi.b32 %r0, 0xff, 0, 28, 8 => f0000000
        bfi.b64 %d0, 0, -1, 4, 8 => fffffffffffff00f
        bmsk.clamp.b32 %r0, 4, 40 => fffffff0
        szext.wrap.s32 %r0, 0x1f, 5 => ffffffff
        prmt.b32 %r0, 0x33221180, 0x77665544, 0x8740 => ff774480
        prmt.b32.f4e %r0, 0x33221100, 0x77665544, 1 => 44332211
        prmt.b32.b4e %r0, 0x33221100, 0x77665544, 0 => 55667700
        mov.b32 %r0, {1, 0xfffe} => fffe0001
        mov.b64 {_, %h0, _, _}, 0x1111222233334444 => 3333
        mov.b64 %d0, {1, 2} => 200000001
        { .reg .v2 .b32 %v; mov.v2.b32 %v, {3, 4}; sub.u32 %r0, %v.y, %v.x; } => 1",
    );
}

#[test]
fn floats() {
    check(
        "add.rz.f32 %r0, 1.0, 0f33C00000 => 3f800000
        add.rn.f32 %r0, 1.0, 0f33C00000 => 3f800001
        add.rp.f32 %r0, 1.0, 0f00000001 => 3f800001
        add.rm.f32 %r0, 1.0, -1.0 => 80000000
        sub.rm.f64 %d0, 1.0, 0d0000000000000001 => 3fefffffffffffff
        add.ftz.f32 %r0, 0f80000001, 0f80000000 => 80000000
        mul.f32 %r0, 0f00800000, 0.5 => 400000
        mul.ftz.f32 %r0, 0f00800000, 0.5 => 0
        mul.rz.f32 %r0, 0f7F7FFFFF, 2.0 => 7f7fffff
        mul.f32 %r0, 0f7F800000, 0.0 => 7fffffff
        mul.sat.f32 %r0, 0f7F800000, 0.0 => 0
        add.sat.f32 %r0, 0.75, 0.75 => 3f800000
        fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002 => 28800000
        fma.rm.f32 %r0, 0f3F000000, 252.0, 0f4B400001 => 4b40007f
        div.rz.f32 %r0, 1.0, 3.0 => 3eaaaaaa
        div.full.f32 %r0, 1.0, 0f7F000000 => 400000
        div.approx.f32 %r0, 1.0, 0f7F000000 => 0
        sqrt.rp.f32 %r0, 2.0 => 3fb504f4
        rcp.rn.f64 %d0, -0.0 => fff0000000000000
        rsqrt.approx.f32 %r0, 4.0 => 3f000000
        ex2.approx.f32 %r0, -140.0 => 200
        ex2.approx.ftz.f32 %r0, -140.0 => 0
        lg2.approx.f32 %r0, 0.0 => ff800000
        tanh.approx.f32 %r0, 0f7F800000 => 3f800000
        copysign.f32 %r0, -1.0, 2.0 => c0000000
        min.f32 %r0, 0.0, -0.0 => 80000000
        max.f64 %d0, -0.0, 0.0 => 0
        max.f32 %r0, 0f7FC00000, -1.0 => bf800000
        max.NaN.f32 %r0, -1.0, 0f7FC00000 => 7fffffff
        min.xorsign.abs.f32 %r0, -3.0, 2.0 => c0000000
        mov.b32 %r1, 0x7bff3c00; add.f16x2 %r0, %r1, %r1 => 7c004000
        mov.b32 %r1, 0xbf803fc0; fma.rn.relu.bf16x2 %r0, %r1, %r1, %r1 => 4070
        mov.b16 %h1, 0x0001; mul.ftz.f16 %h0, %h1, %h1 => 0
        mov.b32 %r1, 0xbc003c00; neg.f16x2 %r0, %r1 => 3c00bc00
        mov.b32 %r1, 0xbc003c00; ex2.approx.f16x2 %r0, %r1 => 38004000",
    );
}

#[test]
fn comparisons() {
    check(
        "setp.lt.s16 %p0, -1, 0 => 1
        setp.lo.u32 %p0, -1, 0 => 0
        setp.ne.f32 %p0, 0f7FC00000, 1.0 => 0
        setp.neu.f32 %p0, 0f7FC00000, 1.0 => 1
        setp.geu.f64 %p0, 0.0, 1.0 => 0
        setp.num.f32 %p0, 1.0, 2.0 => 1
        setp.eq.ftz.f32 %p0, 0f00000001, -0.0 => 1
        mov.pred %p1, 0; setp.gt.and.s64 %p2|%p0, -1, 0, !%p1 => 1
        mov.b32 %r1, 0x3c000000; mov.b32 %r2, 0; setp.gt.f16x2 %p1|%p0, %r1, %r2 => 1
        set.lt.f32.s32 %r0, 1, 2 => 3f800000
        set.eq.u32.f64 %r0, 1.0, 1.0 => ffffffff
        mov.b32 %r1, 0x3c000000; mov.b32 %r2, 0; set.eq.f16x2.f16x2 %r0, %r1, %r2 => 3c00
        slct.u32.f32 %r0, 1, 2, -0.0 => 1
        mov.pred %p1, 0; selp.b64 %d0, 1, -2, %p1 => fffffffffffffffe
        testp.subnormal.f32 %p0, 0f80000001 => 1
        testp.finite.f64 %p0, 0d7FF0000000000000 => 0",
    );
}

#[test]
fn conversions() {
    check(
        "cvt.s32.s8 %r0, 0x80 => ffffff80
        mov.b32 %r1, 0x1ff; cvt.u8.u32 %h0, %r1 => ff
        mov.b32 %r1, 0x1ff; cvt.s8.s32 %r0, %r1 => ffffffff
        mov.b64 %d1, 0x180000000; cvt.s64.s32 %d0, %d1 => ffffffff80000000
        cvt.u64.s32 %d0, -1 => ffffffffffffffff
        cvt.sat.u8.s32 %r0, -5 => 0
        cvt.sat.s16.u64 %h0, -1 => 7fff
        cvt.rni.s32.f32 %r0, 2.5 => 2
        cvt.rmi.s32.f32 %r0, -0.1 => ffffffff
        cvt.rpi.ftz.s32.f32 %r0, 0f00000001 => 0
        cvt.rzi.u32.f32 %r0, -3.0 => 0
        cvt.rzi.s32.f32 %r0, 1e30 => 7fffffff
        cvt.rzi.s32.f32 %r0, 0f7FC00000 => 0
        cvt.rzi.s64.f32 %d0, 0f7FC00000 => 8000000000000000
        cvt.rn.f32.u64 %r0, -1 => 5f800000
        cvt.rz.f32.u64 %r0, -1 => 5f7fffff
        cvt.rp.f32.s32 %r0, 16777217 => 4b800001
        cvt.rn.f16.s32 %h0, 100000 => 7c00
        cvt.rni.f32.f32 %r0, -0.5 => 80000000
        cvt.sat.f32.f32 %r0, 0f7FC00000 => 0
        cvt.rn.f16.f32 %h0, 65520.0 => 7c00
        cvt.rz.f16.f32 %h0, 1e9 => 7bff
        cvt.rn.satfinite.f16.f32 %h0, 0fFF800000 => fbff
        cvt.rn.f16.f64 %h0, 0d3FF0020000000001 => 3c01
        cvt.rn.bf16.f32 %h0, 0f3F818000 => 3f82
        cvt.rn.f16x2.f32 %r0, 1.0, -2.0 => 3c00c000
        cvt.rn.relu.bf16x2.f32 %r0, 1.0, -2.0 => 3f800000
        mov.b16 %h1, 1; cvt.f32.f16 %r0, %h1 => 33800000
        cvt.rna.tf32.f32 %r0, 0f3F801000 => 3f802000
        cvt.rn.tf32.f32 %r0, 0f3F801000 => 3f800000
        cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, 0f7FC00000 => 7e7f
        cvt.rn.satfinite.e5m2x2.f32 %h0, 0fFF800000, 1.0 => fb3c
        mov.b32 %r1, 0x3c00c000; cvt.rn.satfinite.e4m3x2.f16x2 %h0, %r1 => 38c0
        mov.b16 %h1, 0x7e01; cvt.rn.f16x2.e4m3x2 %r0, %h1 => 5f001800
        cvt.pack.sat.s8.s32.b32 %r0, 200, -200, 0x1234 => 12347f80",
    );
}

#[test]
fn memory() {
    check(
        "st.u32 [%out+16], 0x8081; ld.global.s8 %d0, [%out+17] => ffffffffffffff80
        st.u32 [%out+16], -1; st.global.u8 [%out+18], 0; ld.global.nc.L1::evict_last.u32 %r0, [%out+16] => ff00ffff
        st.shared.v4.b16 [tile], {1, 2, 3, 4}; ld.shared.v2.b32 {_, %r0}, [tile] => 40003
        st.shared.u32 [tile+4], 9; cvta.shared.u64 %d1, tile; ld.u32 %r0, [%d1+4] => 9
        cvta.shared.u64 %d1, tile; isspacep.shared %p0, %d1 => 1
        .local .align 8 .b8 own[16]; st.local.u64 [own+8], -3; cvta.local.u64 %d1, own; ld.u64 %d0, [%d1+8] => fffffffffffffffd
        createpolicy.fractional.L2::evict_first.b64 %d1, 1.0; ld.global.L2::cache_hint.u32 %r0, [%out+16], %d1 => 0
        st.u32 [%out+16], 5; atom.inc.u32 %r1, [%out+16], 5; atom.dec.u32 %r1, [%out+16], 9; ld.u32 %r0, [%out+16] => 9
        atom.global.cas.b64 %d1, [%out+16], 1, 7; atom.cas.b64 %d1, [%out+16], 0, 8; ld.u64 %d0, [%out+16] => 8
        red.global.min.s32 [%out+16], -4; red.release.gpu.max.u32 [%out+16], 3; ld.acquire.gpu.u32 %r0, [%out+16] => fffffffc
        atom.global.add.f32 %r1, [%out+16], 0f00000001; ld.u32 %r0, [%out+16] => 0
        red.global.v2.f32.add [%out+16], {1.0, 2.0}; ld.u64 %d0, [%out+16] => 400000003f800000
        mov.b16 %h1, 0x3c00; red.add.noftz.f16 [%out+18], %h1; red.add.noftz.f16 [%out+18], %h1; ld.u32 %r0, [%out+16] => 40000000",
    );
}

#[test]
fn a_range_of_lanes_moves_its_own_bytes_and_no_others() {
    for (ty, bytes) in [("u8", 1), ("u16", 2), ("u32", 4), ("u64", 8)] {
        let body = format!(
            "mad.wide.u32 %d0, %t, {bytes}, %out; cvt.u64.u32 %d1, %t; sub.u32 %r0, %t, 3; setp.lt.u32 %p0, %r0, 18;
            @%p0 st.global.{ty} [%d0], %d1; @%p0 ld.global.{ty} %d2, [%d0]; @%p0 st.global.{ty} [%d0+256], %d2;"
        );
        let stored: Vec<_> = run(32, &body).words.into_iter().flat_map(u32::to_le_bytes).collect();
        let expected =
            |at: usize| if at.is_multiple_of(bytes) && (3..21).contains(&(at / bytes)) { at / bytes } else { 0 };
        assert_eq!(stored[..512], (0..512).map(|at| expected(at % 256) as u8).collect::<Vec<_>>(), "{ty}");
    }
}

#[test]
fn shuffles_stay_in_their_segments() {
    check_threads(32, "", "shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;", |lane| lane ^ 5);
    check_threads(32, "", "shfl.sync.idx.b32 %r0, %t, 10, 0x181f, -1;", |lane| lane / 8 * 8 + 2);
    check_threads(
        32,
        "",
        "shfl.sync.up.b32 %r0, %t, 3, 0x1800, -1;",
        |lane| if lane % 8 < 3 { lane } else { lane - 3 },
    );
    let body = "shfl.sync.down.b32 %r0|%p0, %t, 2, 0x101f, -1; @!%p0 mov.u32 %r0, 99;";
    check_threads(32, "", body, |lane| if lane % 16 < 14 { lane + 2 } else { 99 });
}

#[test]
fn collectives_take_in_their_masks_alone() {
    let halves = "setp.lt.u32 %p1, %t, 16; selp.b32 %r1, 0xffff, 0xffff0000, %p1; and.b32 %r2, %t, 3;";
    let check = |body: &str, expected: fn(u32) -> u32| check_threads(32, "", &format!("{halves}{body}"), expected);
    check("redux.sync.add.u32 %r0, %t, %r1;", |lane| if lane < 16 { 120 } else { 376 });
    check("sub.s32 %r2, 3, %t; redux.sync.min.s32 %r0, %r2, -1;", |_| -28i32 as u32);
    check("setp.eq.u32 %p2, %r2, 0; vote.sync.ballot.b32 %r0, !%p2, %r1;", |lane| 0xeeee << (lane & 16));
    check("vote.sync.all.pred %p2, %p1, %r1; selp.b32 %r0, 1, 0, %p2;", |lane| (lane < 16).into());
    check("match.any.sync.b32 %r0, %r2, -1;", |lane| 0x11111111 << (lane % 4));
    check("match.all.sync.b32 %r0, %r1, %r1;", |lane| 0xffff << (lane & 16));
    check("elect.sync %r0|%p2, %r1; @%p2 mov.u32 %r0, 7;", |lane| if lane % 16 == 0 { 7 } else { lane & 16 });
    check_threads(40, "", "redux.sync.max.u32 %r0, %t, -1;", |thread| if thread < 32 { 31 } else { 39 });
}

#[test]
fn special_registers() {
    check_threads(40, "", "mov.u32 %r0, %lanemask_ge;", |thread| u32::MAX << (thread % 32));
    check_threads(40, "", "mad.lo.u32 %r0, %warpid, %ntid.x, %laneid;", |thread| thread / 32 * 40 + thread % 32);
    check_threads(1, "", "mov.u32 %r0, %dynamic_smem_size;", |_| 64);
}
