//! Memory, streams and events.

use std::{ptr, slice};

use crate::export;
use crate::state::{Event, Result, STALE, State, Status, require};

impl State {
    pub(crate) fn enqueue(
        &mut self,
        stream: u64,
        work: impl FnOnce(&mut State) -> std::result::Result<(), Status> + Send + 'static,
    ) -> Result {
        self.check_stream(stream)?;
        self.queue.push_back(Box::new(work));
        Ok(())
    }

    fn check_stream(&self, stream: u64) -> Result {
        if stream == 0 || self.streams.contains(&stream) { Ok(()) } else { Err(STALE) }
    }

    pub(crate) fn check_range(&self, address: u64, bytes: usize) -> Result {
        let nearest = self.allocations.range(..=address).next_back();
        let fits = nearest.is_some_and(|(start, size)| address - start + bytes as u64 <= *size as u64);
        require(fits, Status::InvalidValue, "the bytes are not within one allocation")
    }

    fn read(&self, address: u64, bytes: usize) -> Vec<u8> {
        let mut contents = vec![0; bytes];
        self.memory.read(address, &mut contents).expect("the range was checked");
        contents
    }

    fn write(&mut self, address: u64, contents: &[u8]) -> std::result::Result<(), Status> {
        self.clock += 1;
        self.memory.write(address, contents).map_err(|_| Status::IllegalAddress)
    }
}

export! {
    [Health] fn cuMemAlloc_v2(state, address: *mut u64, bytes: usize) {
        require(bytes > 0, Status::InvalidValue, "the size must not be 0")?;
        let start = state.memory.allocate("an allocation", bytes).map_err(|_| Status::OutOfMemory)?;
        state.memory.write(start, &vec![0xcd; bytes]).expect("it was just allocated");
        state.allocations.insert(start, bytes);
        *address = start;
    }

    [Context] fn cuMemFree_v2(state, address: u64) {
        require(state.queue.is_empty(), Status::InvalidValue, "queued work may still use the memory")?;
        state.allocations.remove(&address).ok_or(STALE)?;
        state.memory.free(address).expect("it was allocated");
    }

    [Health] fn cuMemcpyHtoDAsync_v2(state, to: u64, from: usize, bytes: usize, stream: u64) {
        state.check_range(to, bytes)?;
        state.enqueue(stream, move |state| {
            state.write(to, slice::from_raw_parts(ptr::with_exposed_provenance(from), bytes))
        })?;
    }

    [Health] fn cuMemcpyDtoHAsync_v2(state, to: usize, from: u64, bytes: usize, stream: u64) {
        state.check_range(from, bytes)?;
        state.enqueue(stream, move |state| {
            ptr::with_exposed_provenance_mut::<u8>(to).copy_from(state.read(from, bytes).as_ptr(), bytes);
            Ok(())
        })?;
    }

    [Health] fn cuMemcpyDtoDAsync_v2(state, to: u64, from: u64, bytes: usize, stream: u64) {
        state.check_range(to, bytes).and(state.check_range(from, bytes))?;
        state.enqueue(stream, move |state| state.write(to, &state.read(from, bytes)))?;
    }

    [Health] fn cuMemsetD8Async(state, to: u64, value: u8, bytes: usize, stream: u64) {
        state.check_range(to, bytes)?;
        state.enqueue(stream, move |state| state.write(to, &vec![value; bytes]))?;
    }

    [Health] fn cuStreamCreate(state, stream: *mut u64, flags: u32) {
        require(flags <= 1, Status::InvalidValue, "the flags are unknown")?;
        *stream = state.fresh_handle();
        state.streams.insert(*stream);
    }

    [Context] fn cuStreamDestroy_v2(state, stream: u64) {
        state.streams.take(&stream).ok_or(STALE)?;
    }

    [Context] fn cuStreamSynchronize(state, stream: u64) {
        state.check_stream(stream)?;
        state.finish()?;
    }

    [Health] fn cuStreamWaitEvent(state, stream: u64, event: u64, flags: u32) {
        require(flags == 0, Status::InvalidValue, "the flags must be 0 outside a capture")?;
        state.check_stream(stream)?;
        state.events.get(&event).ok_or(STALE)?;
    }

    [Health] fn cuEventCreate(state, event: *mut u64, flags: u32) {
        require(flags <= 1, Status::InvalidValue, "the mock has only events that can be timed")?;
        *event = state.fresh_handle();
        state.events.insert(*event, Event::Created);
    }

    [Context] fn cuEventDestroy_v2(state, event: u64) {
        state.events.remove(&event).ok_or(STALE)?;
    }

    [Health] fn cuEventRecord(state, event: u64, stream: u64) {
        *state.events.get_mut(&event).ok_or(STALE)? = Event::Queued;
        state.enqueue(stream, move |state| {
            let clock = state.clock;
            state.events.entry(event).and_modify(|event| *event = Event::Happened { clock });
            Ok(())
        })?;
    }

    [Health] fn cuEventSynchronize(state, event: u64) {
        if *state.events.get(&event).ok_or(STALE)? == Event::Queued {
            state.finish()?;
        }
    }

    [Health] fn cuEventElapsedTime(state, milliseconds: *mut f32, start: u64, end: u64) {
        match (state.events.get(&start).ok_or(STALE)?, state.events.get(&end).ok_or(STALE)?) {
            (Event::Happened { clock: start }, Event::Happened { clock: end }) => {
                require(start <= end, Status::InvalidValue, "the end comes before the start")?;
                *milliseconds = (end - start) as f32;
            }
            (Event::Created, _) | (_, Event::Created) => require(false, Status::InvalidHandle, "it was never recorded")?,
            _ => require(false, Status::NotReady, "an event has not been waited for")?,
        }
    }
}
