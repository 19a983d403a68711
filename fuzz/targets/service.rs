//! The messages between a pool and its back ends, as either end reads them.

#![no_main]
#![allow(dead_code)]

// The service keeps its wire format private, so its two files are compiled here again.
#[path = "../../runtime/service/src/message.rs"]
mod message;
#[path = "../../runtime/service/src/wire.rs"]
mod wire;

use message::{Emit, Location, LogEntry, Reply, Request, Severity, Target};
use wire::{Answer, Order, Wire};

/// A message has one spelling, and both readers agree on it.
fn check<T: Wire + PartialEq + std::fmt::Debug>(bytes: &[u8]) {
    let mut rest = bytes;
    let taken = wire::take::<T>(&mut rest, u64::MAX).ok().flatten();
    assert_eq!(wire::receive::<T>(&mut &bytes[..]).ok().flatten(), taken);
    if let Some(message) = taken {
        assert!(wire::is_whole(bytes));
        assert_eq!(wire::frame(&message), bytes[..bytes.len() - rest.len()]);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = wire::take_greeting(&mut &input[..]);
    let framed = [&(input.len() as u64).to_le_bytes(), input].concat();
    for bytes in [input, &framed] {
        check::<Order>(bytes);
        check::<Answer>(bytes);
    }
});
