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
