//! Finding the accesses that a barrier should have separated.

use rustc_hash::FxHashMap;
use tegula_ir::{Ir, Result};

use crate::llvm::{Access, AccessKind};

/// Checks the accesses that the threads of a block made between two barriers, each listed with its thread.
///
/// Two threads race if one writes a byte that the other touches, unless both are atomic or both write the same value.
/// In global memory any two writes may collide, since a scatter lets any one of them win.
pub(super) fn check(kernel: &Ir, accesses: &[(u32, Access)]) -> Result {
    let word = |access: &Access| access.address / 8;
    let mut writes: FxHashMap<u64, Vec<&(u32, Access)>> = FxHashMap::default();
    for entry in accesses.iter().filter(|(_, access)| access.kind != AccessKind::Read) {
        writes.entry(word(&entry.1)).or_default().push(entry);
    }
    for (thread, access) in accesses {
        let mut rivals = writes.get(&word(access)).into_iter().flatten();
        if let Some((writer, write)) = rivals.find(|(writer, write)| writer != thread && races(write, access)) {
            let space = if access.is_shared { "shared" } else { "global" };
            let message = format!("race on {space} memory: thread {thread} touches what thread {writer} writes");
            let error = kernel.error(access.op, message).note(kernel.location(write.op), "the write is here");
            return Err(error.help("a barrier must come between them"));
        }
    }
    Ok(())
}

fn races(write: &Access, other: &Access) -> bool {
    let overlaps = write.address < other.address + other.bytes && other.address < write.address + write.bytes;
    overlaps
        && match (write.kind, other.kind) {
            (AccessKind::Atomic, AccessKind::Atomic) => false,
            (AccessKind::Write(first), AccessKind::Write(second)) => write.is_shared && first != second,
            _ => true,
        }
}
