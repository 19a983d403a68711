//! Divergence, calls, variables and printing.

use tegula_sim::{FaultKind, Launch, Memory, Module};

use crate::{check_threads, launch, module};

#[test]
fn lanes_meet_again_however_blocks_are_laid_out() {
    let cold_block_last = "setp.lt.u32 %p0, %t, 5; @%p0 bra COLD;
        JOIN: activemask.b32 %r0; bra END;
        COLD: add.u32 %r1, %t, 1; bra JOIN;
        END:";
    check_threads(32, "", cold_block_last, |_| u32::MAX);
    let exit_before_loop = "mov.u32 %r1, 0; bra LOOP;
        AFTER: activemask.b32 %r0; bra END;
        LATCH: add.u32 %r1, %r1, 1;
        LOOP: setp.ge.u32 %p0, %r1, %t; @%p0 bra AFTER; bra LATCH;
        END:";
    check_threads(32, "", exit_before_loop, |_| u32::MAX);
    let inside = "mov.u32 %r0, 0; setp.lt.u32 %p0, %t, 4; @!%p0 bra END; activemask.b32 %r0; END:";
    check_threads(32, "", inside, |lane| if lane < 4 { 0xf } else { 0 });
}

#[test]
fn a_shuffle_may_meet_one_in_another_branch() {
    let body = "setp.lt.u32 %p0, %t, 16; @%p0 bra LOW;
        add.u32 %r1, %t, 100; shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1; bra END;
        LOW: shfl.sync.bfly.b32 %r0, %t, 16, 31, -1;
        END:";
    check_threads(32, "", body, |lane| if lane < 16 { lane + 116 } else { lane - 16 });
}

#[test]
fn scopes_have_their_own_registers_and_labels() {
    let count = "{ .reg .pred again; .reg .b32 %r<1>; mov.u32 %r0, 0;
        LOOP: add.u32 %r0, %r0, 1; add.u32 %r1, %r1, 1; setp.lt.u32 again, %r0, 3; @again bra LOOP; }";
    check_threads(2, "", &format!("mov.u32 %r0, 10; mov.u32 %r1, 0; {count} {count} add.u32 %r0, %r0, %r1;"), |_| 16);
}

#[test]
fn indexed_branches() {
    let body = "rem.u32 %r1, %t, 3; table: .branchtargets A, B, A; brx.idx %r1, table;
        A: mov.u32 %r0, 10; bra END;
        B: mov.u32 %r0, 20;
        END:";
    check_threads(32, "", body, |lane| if lane % 3 == 1 { 20 } else { 10 });
}

#[test]
fn recursion_keeps_registers_and_frames_apart() {
    let fibonacci = ".func (.param .b32 result) fibonacci(.param .b32 n) {
        .reg .pred %p; .reg .b32 %n, %a, %b;
        ld.param.b32 %n, [n]; mov.u32 %a, %n; setp.lt.u32 %p, %n, 2; @%p bra DONE;
        { .param .b32 to; .param .b32 from;
          sub.u32 %a, %n, 1; st.param.b32 [to], %a; call (from), fibonacci, (to); ld.param.b32 %a, [from];
          sub.u32 %b, %n, 2; st.param.b32 [to], %b; call (from), fibonacci, (to); ld.param.b32 %b, [from]; }
        add.u32 %a, %a, %b;
        DONE: st.param.b32 [result], %a; ret;
    }";
    check_threads(12, fibonacci, "call (%r0), fibonacci, (%t);", |n| (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0);
    let endless = module(".func again() { call again; }", "call again;");
    assert_eq!(launch(&endless, 1, 32, 1).unwrap_err().kind, FaultKind::Limit);
}

#[test]
fn each_lane_may_call_another_function() {
    let functions = ".func (.reg .b32 y) double(.reg .b32 x) { add.u32 y, x, x; }
        .func (.reg .b32 y) square(.reg .b32 x) { mul.lo.u32 y, x, x; }
        .global .u64 table[] = {double, square};";
    let body = "and.b32 %r1, %t, 1; mad.wide.u32 %d1, %r1, 8, table; ld.global.u64 %d1, [%d1];
        shape: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (%r0), %d1, (%t), shape;";
    check_threads(32, functions, body, |lane| if lane % 2 == 0 { 2 * lane } else { lane * lane });
}

#[test]
fn variables_have_their_initial_values() {
    let variables = ".const .align 4 .s32 grid[2][3] = {{1, 2}, {-4, 5, 6}};
        .global .u64 pointer = generic(grid) + 4;";
    let body = "ld.global.u64 %d1, [pointer]; mad.wide.u32 %d1, %t, 4, %d1; ld.u32 %r0, [%d1];";
    check_threads(5, variables, body, |thread| [2, 0, -4, 5, 6][thread as usize] as u32);
}

#[test]
fn variables_last_from_launch_to_launch() {
    let text = module(".global .u32 count = 5;", "atom.global.add.u32 %r0, [count], 1; st.u32 [%out], %r0;");
    let (module, mut memory, mut word) = (Module::parse(&text, "test.ptx").unwrap(), Memory::new(), [0; 4]);
    let out = memory.allocate("out", 4).unwrap();
    let launch = Launch { grid: [1; 3], block: [1; 3], shared_bytes: 0, threads: 1 };
    for expected in [5, 6] {
        module.kernel("test").unwrap().launch(&launch, &[&out.to_le_bytes()], &mut memory, &mut Vec::new()).unwrap();
        memory.read(out, &mut word).unwrap();
        assert_eq!(u32::from_le_bytes(word), expected);
    }
}

fn string(name: &str, text: &str) -> String {
    let bytes: Vec<_> = text.bytes().chain([0]).map(|byte| byte.to_string()).collect();
    format!(".global .b8 {name}[] = {{{}}};", bytes.join(", "))
}

#[test]
fn printing_follows_c_and_the_order_of_blocks() {
    let declarations = ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);".to_owned()
        + &string("format", "%-3d|%#06x|%lld|%8.2f|%e|%g|%s|%%\n")
        + &string("word", "tile");
    let body = ".local .align 8 .b8 values[48];
        st.local.v2.u32 [values], {%b, 255}; st.local.u64 [values+8], -5; st.local.f64 [values+16], 3.14159;
        st.local.f64 [values+24], 1234.5; st.local.f64 [values+32], 0.00001; st.local.u64 [values+40], word;
        cvta.local.u64 %d1, values; mov.u64 %d2, format; call (%r0), vprintf, (%d2, %d1);";
    let expected: String =
        (0..9).map(|block| format!("{block}  |0x00ff|-5|    3.14|1.234500e+03|1e-05|tile|%\n")).collect();
    assert_eq!(launch(&module(&declarations, body), 9, 1, 4).unwrap().printed, expected);
}

#[test]
fn a_failed_assertion_gives_its_text() {
    let declarations = ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, \
        .param .b64 e);"
        .to_owned()
        + &string("text", "x > 0")
        + &string("file", "a.cu");
    let body =
        "mov.u64 %d1, text; mov.u64 %d2, file; setp.eq.u32 %p0, %t, 3; @%p0 call __assertfail, (%d1, %d2, 12, %d2, 1);";
    let fault = launch(&module(&declarations, body), 1, 32, 1).unwrap_err();
    assert_eq!(
        (fault.kind, &*fault.message, fault.sites[0].thread),
        (FaultKind::Assertion, "x > 0 (a.cu:12)", [3, 0, 0])
    );
}
