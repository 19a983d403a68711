//! The simulator without its tensor cores and asynchronous copies, on hand-written PTX.

mod control;
mod counters;
mod faults;
mod instructions;
mod synchronisation;
mod text;

use tegula_sim::{Fault, FaultKind, Launch, Memory, Module, Profile};

/// The words of the buffer that each kernel gets.
const WORDS: usize = 1024;

/// A module whose kernel has `body`. `%t` is the thread's index, `%b` the block's, `%out` the buffer, `%own` the
/// address of its word `%t`, and `%slot` that of word `%t` of `tile`, in shared memory.
fn module(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.5\n.target sm_90a\n.address_size 64\n.shared .align 128 .b32 tile[1024];\n{declarations}
        .entry test(.param .u64 out) {{
            .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %t, %b, %slot, %r<16>; .reg .b64 %out, %own, %d<8>;
            ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x;
            mad.wide.u32 %own, %t, 4, %out; mad.lo.u32 %slot, %t, 4, tile;
            {body}
        }}"
    )
}

#[derive(Debug, PartialEq)]
struct Finished {
    words: Vec<u32>,
    printed: String,
    profile: Profile,
}

fn launch(text: &str, blocks: u32, threads: u32, host_threads: usize) -> Result<Finished, Fault> {
    let module = Module::parse(text, "test.ptx").unwrap_or_else(|error| panic!("{error}"));
    let (mut memory, mut printed, mut bytes) = (Memory::new(), Vec::new(), [0; 4 * WORDS]);
    let out = memory.allocate("out", bytes.len())?;
    let launch = Launch { grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes: 64, threads: host_threads };
    let profile = module.kernel("test").unwrap().launch(&launch, &[&out.to_le_bytes()], &mut memory, &mut printed)?;
    memory.read(out, &mut bytes)?;
    let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    Ok(Finished { words, printed: String::from_utf8(printed).unwrap(), profile })
}

/// Runs one block, which must not fault.
#[track_caller]
fn run(threads: u32, body: &str) -> Finished {
    launch(&module("", body), 1, threads, 1).unwrap_or_else(|fault| panic!("{fault}"))
}

/// Checks what each thread leaves in `%r0`.
#[track_caller]
fn check_threads(threads: u32, declarations: &str, body: &str, expected: impl Fn(u32) -> u32) {
    let text = module(declarations, &format!("{body}\nst.global.u32 [%own], %r0;"));
    let finished = launch(&text, 1, threads, 1).unwrap_or_else(|fault| panic!("{fault}"));
    assert_eq!(finished.words[..threads as usize], (0..threads).map(expected).collect::<Vec<_>>());
}

/// Checks that one block faults, with `words` in its report.
#[track_caller]
fn check_fault(threads: u32, body: &str, kind: FaultKind, words: &str) -> Fault {
    let Err(fault) = launch(&module("", body), 1, threads, 1) else { panic!("no fault in {body}") };
    assert!(fault.kind == kind && fault.to_string().contains(words), "{fault}");
    fault
}
