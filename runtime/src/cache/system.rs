//! What the cache asks of the system, beyond files.

#![allow(unsafe_code, reason = "only the loader can say what it has loaded")]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{io, slice};

use rustix::process::{self, Resource};

/// The user who owns the files that this process creates.
pub(super) fn user() -> u32 {
    process::geteuid().as_raw()
}

/// Fails for a file that is over this process's limit, where a write would be answered with a fatal signal.
pub(super) fn check_file_size(bytes: u64) -> io::Result<()> {
    match process::getrlimit(Resource::Fsize).current {
        Some(limit) if bytes > limit => Err(io::ErrorKind::FileTooLarge.into()),
        _ => Ok(()),
    }
}

/// The program, or a shared object, in this process's memory.
pub(super) struct Loaded {
    pub(super) path: PathBuf,
    /// What the loader added to its addresses.
    pub(super) base: usize,
    pub(super) segments: Vec<Range<usize>>,
    /// The alignment and the bytes of each segment of notes.
    pub(super) notes: Vec<(u64, Vec<u8>)>,
}

pub(super) fn loaded() -> Vec<Loaded> {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object that stays loaded during this call, and `all` is the vector below.
        unsafe { (*all.cast::<Vec<Loaded>>()).push(describe(&*object)) };
        0
    }
    let mut all = Vec::<Loaded>::new();
    // SAFETY: `visit` is called only before this returns, and takes `all` for what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut all).cast()) };
    all
}

/// # Safety
///
/// `object` must be the loader's description of an object that is still loaded.
unsafe fn describe(object: &libc::dl_phdr_info) -> Loaded {
    // SAFETY: the loader gives the object's program headers and its name, which is empty for the program itself.
    let (headers, name) = unsafe {
        (slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()), CStr::from_ptr(object.dlpi_name))
    };
    let base = object.dlpi_addr as usize;
    let of_type = |wanted| {
        headers.iter().filter(move |header| header.p_type == wanted).map(move |header| {
            let start = base.wrapping_add(header.p_vaddr as usize);
            (header.p_align, start..start + header.p_memsz as usize)
        })
    };
    let segments: Vec<_> = of_type(libc::PT_LOAD).map(|(_, range)| range).collect();
    let is_mapped = |range: &Range<usize>| segments.iter().any(|all| all.start <= range.start && range.end <= all.end);
    let notes = of_type(libc::PT_NOTE).filter(|(_, range)| is_mapped(range)).map(|(alignment, range)| {
        // SAFETY: the range is inside a segment that the loader mapped, and nothing writes to notes.
        let bytes = unsafe { slice::from_raw_parts(std::ptr::with_exposed_provenance(range.start), range.len()) };
        (alignment, bytes.to_vec())
    });
    let path = if name.is_empty() { "/proc/self/exe".into() } else { OsStr::from_bytes(name.to_bytes()).into() };
    Loaded { path, base, notes: notes.collect(), segments }
}

/// The processor's vendor, model and features, from where LLVM learns them.
#[cfg(target_arch = "x86_64")]
pub(super) fn processor() -> io::Result<Vec<u8>> {
    let cpuid = |leaf, subleaf| {
        let answer = std::arch::x86_64::__cpuid_count(leaf, subleaf);
        [answer.eax, answer.ebx, answer.ecx, answer.edx]
    };
    Ok(describe_x86(cpuid))
}

/// Leaves out what tells one core from another, so that the answer is the same on all.
#[cfg(any(target_arch = "x86_64", test))]
pub(super) fn describe_x86(cpuid: impl Fn(u32, u32) -> [u32; 4]) -> Vec<u8> {
    const EXTENDED: u32 = 0x8000_0000;
    /// Each leaf and subleaf, and its registers that count. In leaf 0xd, `ebx` shows which state the system saves.
    const LEAVES: [(u32, u32, &str); 12] = [
        (0, 0, "abcd"),
        (1, 0, "acd"),
        (7, 0, "abcd"),
        (7, 1, "abcd"),
        (0xd, 0, "ab"),
        (0xd, 1, "a"),
        (0x14, 0, "b"),
        (0x19, 0, "b"),
        (0x1e, 1, "a"),
        (0x24, 0, "b"),
        (EXTENDED + 1, 0, "cd"),
        (EXTENDED + 8, 0, "b"),
    ];
    let [last, last_extended] = [0, EXTENDED].map(|leaf| cpuid(leaf, 0)[0]);
    let present = LEAVES.iter().filter(|(leaf, ..)| *leaf <= if *leaf < EXTENDED { last } else { last_extended });
    let words = present.flat_map(|&(leaf, subleaf, registers)| {
        let answer = cpuid(leaf, subleaf);
        registers.bytes().map(move |register| answer[usize::from(register - b'a')])
    });
    words.flat_map(u32::to_le_bytes).collect()
}

/// The processor's vendor, model and features, from where LLVM learns them.
#[cfg(not(target_arch = "x86_64"))]
pub(super) fn processor() -> io::Result<Vec<u8>> {
    let text = std::fs::read_to_string("/proc/cpuinfo")?;
    let lines: std::collections::BTreeSet<_> =
        text.lines().filter(|line| line.starts_with("CPU ") || line.starts_with("Features")).collect();
    Ok(Vec::from_iter(lines).join("\n").into())
}
