//! Text that is refused, and text that must not matter.

use tegula_sim::Module;

use crate::{launch, module};

#[track_caller]
fn check_refused(text: &str, words: &str) {
    let Err(error) = Module::parse(text, "test.ptx") else { panic!("accepted {text}") };
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn an_error_has_its_place_and_its_line() {
    let error = Module::parse(&module("", "\n  frobnicate.u32 %r0;"), "test.ptx").err().unwrap();
    assert_eq!(error.to_string(), "test.ptx:11:3: `frobnicate.u32` is an unknown instruction\n    frobnicate.u32 %r0;");
}

#[test]
fn nothing_unknown_is_ignored() {
    for (body, words) in [
        ("add.fast.u32 %r0, 1, 2;", "modifier `.fast`"),
        ("add.ftz.f64 %d0, 1.0, 2.0;", "modifier `.ftz`"),
        ("add.u8 %r0, 1, 2;", "needs one of .u16"),
        ("add.u32 %r0, 1;", "needs more operands"),
        ("add.u32 %r0, 1, 2, 3;", "too many operands"),
        ("add.u32 %r0, %d0, 2;", "this register has 64 bits"),
        ("add.u32 %r16, 1, 2;", "`%r16` is not a declared register"),
        ("add.u32 1, 1, 2;", "expected a register"),
        ("add.f32 %r0, 1, 2;", "expected an operand of type .f32"),
        ("fma.f32 %r0, 1.0, 1.0, 1.0;", "needs one of .rn"),
        ("cvt.s32.f32 %r0, 1.0;", "needs one of .rni"),
        ("setp.lt.b32 %p0, 1, 2;", "needs a comparison that .b32 has"),
        ("ld.global.v4.u64 {%d0, %d1, %d2, %d3}, [%out];", "more than 16 bytes"),
        ("ld.global.v2.u32 %r0, [%out];", "a vector of 2 elements"),
        ("ld.global.u32 %r0, [tile];", "another state space"),
        ("st.param.u64 [out], 0;", "read-only"),
        ("@%r0 ret;", "type .pred"),
        ("{ A: } bra A;", "no label `A`"),
        ("A: A:", "defined twice"),
        ("mov.u32 %r0, 1/0;", "undefined"),
        ("mov.u32 %r0, 99999999999999999999;", "not a valid number"),
        ("barrier.cluster.arrive;", "no clusters"),
        (".local .b8 huge[1000000];", "at most 524288 bytes"),
        (".global .b8 huge[1000000][1000000][1000000][1000000];", "at most 1073741824 bytes"),
        (".global .b8 small[1] = {1, 2};", "no room"),
        ("/* open", "does not end"),
    ] {
        check_refused(&module("", body), words);
    }
    check_refused(&module(".extern .func __nv_expf();", "call __nv_expf;"), "`__nv_expf` is not defined");
    check_refused(&module(".func f(.reg .b32 a) {}", "call f;"), "do not match");
    check_refused("", "expected `.version`");
    check_refused(".version 8.0 .target sm_120", "not supported");
}

#[test]
fn an_instruction_needs_its_target() {
    let on = |target, body| module("", body).replace("sm_90a", target);
    check_refused(&on("sm_80", "elect.sync _|%p0, -1;"), "needs sm_90, but the target is sm_80");
    check_refused(&on("sm_80", "cvt.rn.satfinite.e4m3x2.f32 %h0, 1.0, 1.0;"), "needs sm_89");
    check_refused(&on("sm_80", "add.bf16 %h0, %h0, %h0;"), "needs sm_90");
    check_refused(&on("sm_75", "redux.sync.add.u32 %r0, 1, -1;"), "needs sm_80");
    check_refused(&on("sm_90", "setmaxnreg.inc.sync.aligned.u32 232;"), "needs sm_90a");
}

#[test]
fn nesting_and_sizes_are_bounded() {
    check_refused(&module("", &"{".repeat(100_000)), "nest at most");
    check_refused(&module("", &format!("mov.u32 %r0, {}1;", "(-".repeat(100_000))), "nest at most");
    check_refused(&module(&format!(".global .b8 a[1] = {};", "{".repeat(100_000)), ""), "expected an operand");
    let many = ".reg .b32 %many<4000000000>; mov.u32 %many3999999999, 1; st.u32 [%out], %many3999999999;";
    assert_eq!(launch(&module("", many), 1, 1, 1).unwrap().words[0], 1);
}

#[test]
fn line_ends_marks_and_comments_change_nothing() {
    let text = module("", "/* größe */ st.u32 [ %out + 2*(1+1) ], 010; // naïve\n.pragma \"nounroll\";");
    let dressed = format!("\u{feff}{}.section .debug_info {{ .b8 1 .b64 $L__tmp+4 }}", text.replace('\n', "\r\n\t"));
    assert_eq!(launch(&dressed, 1, 1, 1).unwrap().words[1], 8);
}

/// Every word of a kernel is swapped for others. What is accepted must also run without a panic.
#[test]
fn damaged_text_never_panics() {
    let declarations = ".global .u32 g[2] = {1, 2}; .func (.param .b32 r) f(.param .b32 a) { .reg .b32 x; \
        ld.param.b32 x, [a]; st.param.b32 [r], x; ret; } .file 1 \"é\"";
    let body = ".loc 1 2 3 .local .align 8 .b8 l[16]; st.local.v2.u32 [l+8], {%t, 1}; st.shared.u32 [%slot], %t; \
        bar.sync 0, 32; ld.global.v2.u32 {%r0, %r1}, [g]; call (%r2), f, (%r1); cvt.rn.f16x2.f32 %r3, %r0, 1.5; \
        shfl.sync.up.b32 %r4|%p0, %r3, 1, 0, -1; atom.add.u32 %r5, [%own], 1; mov.b64 %d0, {%r4, %r5}; \
        bfe.s64 %d1, %d0, %t, 9; setp.lt.and.s32 %p1, %r0, 4, !%p0; ld.s8 %d2, [%own]; st.u64 [%out], %d1;";
    let text = module(declarations, body);
    let words: Vec<_> = text.split_inclusive(|next: char| !next.is_alphanumeric()).collect();
    let extra = ["", "-1,", "b128 ", "v4.", "pred ", "u8 ", "f64 ", "é", "_,", "0x7fffffffffffffff]", "\"", "\\"];
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(0), 0);
    for _ in 0..20_000 {
        let mut damaged = words.clone();
        let choices = if random.bool() { &words[..] } else { &extra };
        damaged[random.usize(..words.len())] = choices[random.usize(..choices.len())];
        let damaged = damaged.concat();
        if Module::parse(&damaged, "test.ptx").is_ok_and(|module| module.kernel("test").is_ok()) {
            accepted += usize::from(launch(&damaged, 1, 32, 1).is_ok());
        }
    }
    assert!(accepted > 100);
}
