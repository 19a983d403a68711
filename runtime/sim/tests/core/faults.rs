//! Stray accesses, and launches that cannot be.

use tegula_sim::FaultKind::*;
use tegula_sim::{Launch, Memory, Module};

use crate::{check_fault, launch, module, run};

#[test]
fn bounds_are_exact() {
    run(32, "ld.global.u32 %r0, [%own+3968]; st.shared.u32 [%slot+3968], 0;");
    let fault = check_fault(32, "ld.global.u32 %r0, [%own+3972];", OutOfBounds, "offset 4096 of out, which has 4096");
    assert_eq!(fault.sites[0].thread, [31, 0, 0]);
    check_fault(32, "st.u8 [%own+-1], 0;", OutOfBounds, "a write of 1 bytes at offset -1 of out");
    check_fault(1, "ld.global.u32 %r0, [0];", OutOfBounds, "null");
    check_fault(32, "st.shared.u32 [%slot+3972], 0;", OutOfBounds, "offset 4096 of shared `tile`");
    check_fault(1, "st.shared.u32 [%slot-4], 0;", OutOfBounds, "offset -4 of shared `tile`");
    check_fault(1, "cvta.shared.u64 %d0, tile; st.global.u32 [%d0], 0;", OutOfBounds, "not in global memory");
    check_fault(1, ".local .b32 own[2]; ld.local.u32 %r0, [own+8];", OutOfBounds, "local memory, which has 8 bytes");
    check_fault(1, "ld.param.u64 %d0, [out+8];", OutOfBounds, "the kernel's parameters");
    check_fault(
        1,
        ".const .b32 fixed; st.u32 [%out], 0; mov.u64 %d0, fixed; st.u32 [%d0], 1;",
        OutOfBounds,
        "read-only",
    );
}

#[test]
fn dynamic_shared_memory_has_the_size_of_the_launch() {
    let store =
        |offset| launch(&module(".extern .shared .b8 more[];", &format!("st.shared.u8 [more+{offset}], 1;")), 1, 1, 1);
    assert!(store(63).is_ok());
    assert!(store(64).unwrap_err().message.contains("dynamic shared memory, which has 64 bytes"));
}

#[test]
fn lanes_that_are_off_touch_nothing() {
    run(32, "setp.eq.u32 %p0, %t, 0; mad.wide.u32 %d0, %t, 100001, %out; @%p0 st.global.u32 [%d0], 1;");
}

#[test]
fn accesses_are_aligned_to_their_whole_vector() {
    check_fault(1, "ld.global.u32 %r0, [%out+2];", Misaligned, "multiple of 4");
    check_fault(2, "st.shared.v2.u32 [%slot], {0, 0};", Misaligned, "thread (1, 0, 0)");
    check_fault(1, "atom.add.u64 %d0, [%out+4], 1;", Misaligned, "multiple of 8");
}

#[test]
fn every_byte_of_a_shared_read_has_been_written() {
    check_fault(1, "st.shared.u16 [tile], 0; ld.shared.u32 %r0, [tile];", Uninitialised, "offset 2 of shared `tile`");
    let in_first_block = "setp.eq.u32 %p0, %b, 0; @%p0 st.shared.u32 [tile], 1; ld.shared.u32 %r0, [tile];";
    let fault = launch(&module("", in_first_block), 2, 1, 1).unwrap_err();
    assert_eq!((fault.kind, fault.sites[0].block), (Uninitialised, [1, 0, 0]));
}

#[test]
fn a_fault_names_its_source_line() {
    let body = ".loc 1 7 3\n.loc 2 40 5, function_name $L__name, inlined_at 1 7 3\nsetp.ge.u32 %p0, %b, 5;\n@%p0 trap;";
    let text = module(".file 1 \"kernel.py\"\n.file 2 \"/lib\" \"standard.py\"", body);
    for host_threads in [1, 4] {
        assert_eq!(
            launch(&text, 50, 32, host_threads).unwrap_err().to_string(),
            "trap: the kernel has stopped itself\n  in thread (0, 0, 0) of block (5, 0, 0) at /lib/standard.py:40, \
             inlined at kernel.py:7\n    test.ptx:14: @%p0 trap;"
        );
    }
}

#[test]
fn undefined_uses() {
    check_fault(32, "shfl.sync.idx.b32 %r0, %t, 0, 31, 1;", Undefined, "lane 1 is not in its own member mask");
    check_fault(32, "bar.sync 16;", Undefined, "no barrier 16");
    check_fault(32, "bar.sync 0, 48;", Undefined, "no multiple of 32");
    check_fault(3, "table: .branchtargets A, A; brx.idx %t, table; A:", Undefined, "index 2 into 2 targets");
}

#[test]
fn launches_that_the_driver_would_refuse() {
    let text = ".version 8.0 .target sm_80 .address_size 64 .entry k(.param .u32 n) .reqntid 64 { ret; }";
    let module = Module::parse(text, "k.ptx").unwrap();
    let good = Launch { grid: [1; 3], block: [64, 1, 1], shared_bytes: 163 << 10, threads: 0 };
    let run = |launch, argument: &[u8]| {
        module.kernel("k").unwrap().launch(&launch, &[argument], &mut Memory::new(), &mut Vec::new())
    };
    assert!(run(good, &[0; 4]).is_ok());
    for (launch, argument, words) in [
        (good, &[0; 8][..], "has 4 bytes"),
        (Launch { grid: [1, 0, 1], ..good }, &[0; 4], "a grid has"),
        (Launch { block: [32, 2, 1], ..good }, &[0; 4], "requires blocks of [64, 1, 1]"),
        (Launch { block: [u32::MAX; 3], ..good }, &[0; 4], "from 1 to 1024 threads"),
        (Launch { shared_bytes: usize::MAX, ..good }, &[0; 4], "sm_80 has 166912"),
    ] {
        let fault = run(launch, argument).unwrap_err();
        assert!(fault.kind == InvalidLaunch && fault.message.contains(words), "{fault}");
    }
    assert!(module.kernel("other").err().unwrap().message.contains("the module has `k`"));
}

#[test]
fn the_host_is_checked_too() {
    let (mut memory, mut bytes) = (Memory::new(), [0; 7]);
    let buffer = memory.allocate("odd", 7).unwrap();
    memory.write(buffer + 1, &[1, 2, 3, 4, 5, 6]).unwrap();
    memory.read(buffer, &mut bytes).unwrap();
    assert_eq!((buffer % 256, bytes), (0, [0, 1, 2, 3, 4, 5, 6]));
    assert_eq!(memory.read(buffer + 1, &mut bytes).unwrap_err().kind, OutOfBounds);
    assert_eq!(memory.allocate("huge", usize::MAX).unwrap_err().kind, Limit);
    memory.free(buffer).unwrap();
    assert!(memory.read(buffer, &mut bytes).unwrap_err().message.contains("freed"));
    assert!(memory.free(buffer).is_err());
}
