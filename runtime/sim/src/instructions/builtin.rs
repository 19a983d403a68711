//! The functions that the driver supplies.

use super::moves::{space_of, window};
use super::printf::{self, Arguments};
use crate::fault::FaultKind;
use crate::machine::{Context, MOST_OUTPUT_BYTES, Outcome};
use crate::types::Space;

const LONGEST_STRING: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    Print,
    Fail,
}

impl Builtin {
    pub fn named(name: &str, arguments: usize) -> Option<Self> {
        match (name, arguments) {
            ("vprintf", 2) => Some(Self::Print),
            ("__assertfail", 5) => Some(Self::Fail),
            _ => None,
        }
    }

    /// One lane's call, with the bytes of each argument.
    pub fn call(self, context: &mut Context, lane: usize, arguments: &[Vec<u8>]) -> Outcome<u32> {
        let argument = |index: usize| arguments[index].iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte));
        let mut reader = Reader { context, lane, next: argument(1), count: 0 };
        let text = reader.string(argument(0))?;
        match self {
            Self::Print => {
                let printed = printf::format(&text, &mut reader)?;
                let output = &mut reader.context.block.output;
                if output.len() < MOST_OUTPUT_BYTES {
                    output.extend(printed);
                }
                Ok(reader.count)
            }
            Self::Fail => {
                let file = reader.string(argument(1))?;
                let [text, file] = [&text, &file].map(|bytes| String::from_utf8_lossy(bytes));
                Err(context.fault(FaultKind::Assertion, lane, format!("{text} ({file}:{})", argument(2) as u32)))
            }
        }
    }
}

/// Reads what one thread's generic addresses point to.
struct Reader<'a, 'b> {
    context: &'a mut Context<'b>,
    lane: usize,
    /// The address of the next of `vprintf`'s values, and how many have been read.
    next: u64,
    count: u32,
}

impl Reader<'_, '_> {
    fn byte(&mut self, address: u64) -> Outcome<u8> {
        let (Self { context, lane, .. }, space) = (self, space_of(address));
        let (address, mut byte) = (address - window(space), [0]);
        match space {
            Space::Shared => byte[0] = context.read_shared(context.actor(1 << *lane), address, 1)?[0],
            Space::Local => byte[0] = super::access::local(context, *lane, address, 1)?[0],
            _ => context.read_global(*lane, address, &mut byte)?,
        }
        Ok(byte[0])
    }
}

impl Arguments for Reader<'_, '_> {
    fn next(&mut self, bytes: u64) -> Outcome<u64> {
        let start = self.next.checked_next_multiple_of(bytes).unwrap_or(0);
        (self.next, self.count) = (start.wrapping_add(bytes), self.count + 1);
        (0..bytes).try_fold(0, |all, index| Ok(all | u64::from(self.byte(start + index)?) << (8 * index)))
    }

    fn string(&mut self, address: u64) -> Outcome<Vec<u8>> {
        let bytes = (0..LONGEST_STRING).map(|index| self.byte(address.wrapping_add(index)));
        bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
    }
}
