//! The counters, on patterns whose cost is known.

use crate::{launch, module, run};

#[test]
fn sectors_are_those_that_each_access_touches() {
    let sectors = |stride: i32, access: &str| {
        run(32, &format!("mad.wide.s32 %d0, %t, {stride}, %out; {access};")).profile.total().global_sectors
    };
    assert_eq!(sectors(4, "ld.global.u32 %r0, [%d0]"), 4);
    assert_eq!(sectors(4, "ld.global.u32 %r0, [%d0+4]"), 5);
    assert_eq!(sectors(-4, "st.u32 [%d0+124], 0"), 4);
    assert_eq!(sectors(0, "ld.global.u32 %r0, [%d0]"), 1);
    assert_eq!(sectors(2, "setp.ge.u32 %p0, %t, 15; @%p0 st.global.u16 [%d0], 1"), 2);
    assert_eq!(sectors(1, "ld.global.u8 %r0, [%d0]"), 1);
    assert_eq!(sectors(16, "st.global.v2.u64 [%d0], {0, 0}"), 16);
    assert_eq!(sectors(128, "red.global.add.u32 [%d0], 1"), 32);
    assert_eq!(sectors(128, "setp.lt.u32 %p0, %t, 3; @%p0 ld.global.u32 %r0, [%d0]"), 3);
}

#[test]
fn wavefronts_are_the_most_words_in_one_bank() {
    let wavefronts = |stride: u32, ty: &str, value: &str| {
        let body = format!("mad.lo.u32 %r0, %t, {stride}, tile; st.shared.{ty} [%r0], {value};");
        run(32, &body).profile.total().shared_wavefronts
    };
    assert_eq!([0, 4, 8, 12, 64, 128, 132].map(|stride| wavefronts(stride, "u32", "0")), [1, 1, 2, 1, 16, 32, 1]);
    assert_eq!([1, 2, 8].map(|stride| wavefronts(stride, "u8", "0")), [1, 1, 2]);
    assert_eq!([0, 8, 16].map(|stride| wavefronts(stride, "u64", "0")), [1, 2, 4]);
    assert_eq!([0, 16, 32, 128].map(|stride| wavefronts(stride, "v2.u64", "{0, 0}")), [1, 4, 8, 32]);
}

#[test]
fn each_side_of_a_branch_and_each_barrier_counts_once_for_a_warp() {
    let instructions = |threads, body| {
        run(threads, body).profile.total().warp_instructions - run(threads, "").profile.total().warp_instructions
    };
    let branch = "setp.lt.u32 %p0, %t, 16; @%p0 bra A; mov.u32 %r0, 1; bra B; A: mov.u32 %r0, 2; B: mov.u32 %r1, 3;";
    assert_eq!(instructions(16, branch), 4);
    assert_eq!(instructions(64, branch), 6 + 5);
    assert_eq!(instructions(128, "bar.sync 0; bar.sync 0;"), 8);
}

#[test]
fn the_table_is_by_the_lines_of_the_kernel() {
    let text = ".version 8.0 .target sm_80 .address_size 64 .file 1 \"/src/add.py\" .file 2 \"library.py\"
        .entry test(.param .u64 out) { .reg .b64 %d;
            .loc 1 3 0 ld.param.u64 %d, [out];
            .loc 1 12 4 .loc 2 90 1, function_name f, inlined_at 1 12 4 st.global.u32 [%d], 0;
            .loc 1 12 9 ret;
        }";
    let expected = "\
line       warp_instructions  global_sectors  shared_wavefronts  mma_flops
add.py:3                  20               -                  -          -
add.py:12                 40              20                  -          -
total                     60              20                  -          -
";
    assert_eq!(launch(text, 10, 64, 3).unwrap().profile.to_string(), expected);
    assert!(launch(&module("", ""), 1, 1, 1).unwrap().profile.by_line().all(|(line, _)| line.file == "test.ptx"));
}
