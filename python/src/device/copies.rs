//! A launch on copies of the caller's arrays.
//!
//! Arrays that overlap are copied as one *region*, so that the kernel still sees a write to one through the other. When
//! it has finished, only the bytes that it changed go back, and only into arrays that it may write. The gaps of a
//! strided view, which may be another thread's, are thus left alone, and a launch that fails changes nothing.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use pyo3::prelude::*;
use tegula::ir::{Diagnostic, Result};
use tegula::runtime::Scalar;

use super::gpu::{self, Gpu};
use super::task::{self, Task};
use super::{Argument, Array, diagnostic, refuse};

/// The largest region, which is the interpreter's largest buffer.
const REGION_LIMIT: u64 = tegula::ir::limits::INTERPRETER_BUFFER_BYTES as u64;

/// The most that a kernel is told of an array's alignment.
const ALIGNMENT: u64 = 16;

/// What a launch was given.
pub(super) struct Call<'a> {
    pub(super) arguments: &'a [Argument],
    pub(super) names: &'a [String],
}

/// All that a device needs for a launch. It holds none of the caller's memory, so it can outlive the call.
pub(super) struct Copies {
    pub(super) regions: Vec<Region>,
    /// Each argument, with the region that its address is counted from, if it was copied.
    arguments: Vec<(Passed, Option<usize>)>,
}

pub(super) struct Region {
    /// What errors call it.
    pub(super) name: String,
    pub(super) bytes: Vec<u8>,
    pub(super) is_written: bool,
}

/// What a kernel gets for one parameter.
#[derive(Clone, Copy)]
pub(super) enum Passed {
    Scalar(Scalar),
    Address(u64),
}

impl Copies {
    /// The kernel's arguments, on a device that has put each region at its start in `starts`, a multiple of 16.
    pub(super) fn arguments(&self, starts: &[u64]) -> impl Iterator<Item = Passed> {
        self.arguments.iter().map(|&argument| match argument {
            (Passed::Address(offset), Some(region)) => Passed::Address(starts[region].wrapping_add(offset)),
            (passed, _) => passed,
        })
    }
}

impl Call<'_> {
    /// Copies the arrays that need it, has `work` change the copies, and then changes the arrays likewise.
    ///
    /// # Safety
    /// As for [`Executable::launch`](super::Executable::launch).
    pub(super) unsafe fn on_copies(
        &self,
        py: Python,
        needs_copy: fn(&Array) -> bool,
        work: impl FnOnce(&mut Copies, &Arc<Task>) -> Result + Send + 'static,
    ) -> PyResult<()> {
        let groups = self.groups(py, needs_copy)?;
        // SAFETY: a group's span is within those of its arrays, for which the caller vouches.
        let (mut copies, before) = py.detach(|| unsafe { self.copy(&groups) }).map_err(|error| refuse(py, &error))?;
        let worked = task::run(py, move |task| work(&mut copies, task).map(|()| copies))?;
        let after = worked.map_err(|error| refuse(py, &error))?.regions;
        // SAFETY: likewise.
        let update = |index: usize| unsafe { groups[index].write_back(&before[index], &after[index].bytes) };
        py.detach(|| (0..groups.len()).try_for_each(update)).map_err(|error| refuse(py, &error))
    }

    fn groups(&self, py: Python, needs_copy: fn(&Array) -> bool) -> PyResult<Vec<Group<'_>>> {
        let arrays = self.arguments.iter().enumerate().filter_map(|(at, argument)| Some((at, argument.array()?)));
        let mut arrays: Vec<_> = arrays.filter(|(_, array)| needs_copy(array)).collect();
        // An empty array overlaps nothing, wherever it is.
        arrays.sort_by_key(|(_, array)| (array.span.is_empty(), array.gpu, array.span.start));
        let mut groups = Vec::<Group>::new();
        for (position, array @ Array { span, gpu, .. }) in arrays {
            match groups.last_mut() {
                Some(last) if !span.is_empty() && last.arrays[0].1.gpu == *gpu && span.start < last.span.end => {
                    last.span.end = last.span.end.max(span.end);
                    last.arrays.push((position, array));
                }
                _ => {
                    let gpu = gpu.map(|ordinal| gpu::open(py, ordinal)).transpose()?;
                    groups.push(Group { arrays: vec![(position, array)], span: span.clone(), gpu });
                }
            }
        }
        Ok(groups)
    }

    /// The copies, and a second one of each region that may be written.
    unsafe fn copy(&self, groups: &[Group]) -> Result<(Copies, Vec<Vec<u8>>)> {
        let passed = |argument: &Argument| match argument {
            Argument::Scalar(number) => (Passed::Scalar(*number), None),
            Argument::Array(array) => (Passed::Address(array.address), None),
        };
        let mut copies = Copies { regions: Vec::new(), arguments: self.arguments.iter().map(passed).collect() };
        let mut before = Vec::new();
        for (index, group) in groups.iter().enumerate() {
            let (name, start) = (group.name(self.names), group.start());
            let mut bytes = zeros(group.span.end - start, &name)?;
            // SAFETY: the caller vouches for the span.
            unsafe { group.read(&mut bytes[(group.span.start - start) as usize..])? };
            let is_written = group.arrays.iter().any(|(_, array)| array.is_written);
            let original = if is_written { &bytes[..] } else { &[] };
            let mut kept = zeros(original.len() as u64, &name)?;
            kept.copy_from_slice(original);
            before.push(kept);
            for &(position, array) in &group.arrays {
                copies.arguments[position] = (Passed::Address(array.address.wrapping_sub(start)), Some(index));
            }
            copies.regions.push(Region { name, bytes, is_written });
        }
        Ok((copies, before))
    }
}

fn zeros(count: u64, name: &str) -> Result<Vec<u8>> {
    let refusal = |reason| Diagnostic::new(format!("this device runs on a copy of {name}, but {reason}"));
    if count > REGION_LIMIT {
        let error = refusal(format!("its {count} bytes are over the limit of {} GiB", REGION_LIMIT >> 30));
        return Err(error.help("try the kernel on smaller arrays; a strided view counts with its gaps"));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(count as usize).map_err(|_| refusal(format!("there is no memory for {count} bytes")))?;
    bytes.resize(count as usize, 0);
    Ok(bytes)
}

/// Arrays that overlap, with their positions among the arguments.
struct Group<'a> {
    arrays: Vec<(usize, &'a Array)>,
    span: Range<u64>,
    gpu: Option<Gpu>,
}

impl Group<'_> {
    /// The address that its region stands for. That is its span's, so that a stray access is caught at once, unless one
    /// of its arrays would then be less aligned than it was.
    fn start(&self) -> u64 {
        let twos = self.arrays.iter().map(|(_, array)| (array.address | ALIGNMENT).trailing_zeros()).max();
        if self.span.is_empty() { self.span.end } else { self.span.start & (u64::MAX << twos.unwrap_or(0)) }
    }

    fn name(&self, names: &[String]) -> String {
        let quoted: Vec<_> = self.arrays.iter().map(|&(position, _)| format!("`{}`", names[position])).collect();
        match &quoted[..] {
            [others @ .., last] if !others.is_empty() => format!("the memory of {} and {last}", others.join(", ")),
            _ => quoted.concat(),
        }
    }

    /// Fills `bytes` from its span. On a GPU it first waits for all work, since any stream may be making the arrays.
    unsafe fn read(&self, bytes: &mut [u8]) -> Result {
        let (start, count) = (self.span.start, bytes.len());
        // SAFETY: the caller vouches for the span.
        unsafe {
            match &self.gpu {
                _ if count == 0 => {}
                None => bytes.as_mut_ptr().copy_from(ptr::with_exposed_provenance(start as usize), count),
                Some(gpu) => {
                    let download = |()| gpu.borrow_stream(0).download(&gpu.borrow_memory(start, count), 0, bytes);
                    gpu.synchronize().and_then(download).map_err(diagnostic)?;
                }
            }
        }
        Ok(())
    }

    /// Makes the changes between two copies of its region in the arrays that may be written.
    unsafe fn write_back(&self, before: &[u8], after: &[u8]) -> Result {
        let start = self.start();
        for (_, Array { span, .. }) in self.arrays.iter().filter(|(_, array)| array.is_written) {
            let offsets = span.clone().map(|address| (address - start) as usize);
            let mut changed = offsets.filter(|&offset| before[offset] != after[offset]);
            // SAFETY: the caller vouches for the span, and only bytes within it are written.
            unsafe {
                let Some(gpu) = &self.gpu else {
                    let region = ptr::with_exposed_provenance_mut::<u8>(start as usize);
                    changed.for_each(|offset| region.wrapping_add(offset).write(after[offset]));
                    continue;
                };
                // A copy for each run of changes would take too long, so there the gaps between them are written too.
                let Some(first) = changed.next() else { continue };
                let bytes = &after[first..=changed.next_back().unwrap_or(first)];
                let to = gpu.borrow_memory(start + first as u64, bytes.len());
                gpu.borrow_stream(0).upload(&to, 0, bytes).map_err(diagnostic)?;
            }
        }
        Ok(())
    }
}
