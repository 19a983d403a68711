//! The bytes on the pipes.
//!
//! A worker opens with [`MAGIC`] and a frame that holds its version; that much never changes, so any two versions can
//! tell that they differ. Then each [`Order`] to compile gets two [`Answer`]s. A frame is a 64-bit length and that many
//! bytes. Within one, numbers are little-endian, an enum is a tag and its fields, and a list or string is a count and
//! its items.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use crate::{Emit, Location, LogEntry, Reply, Request, Severity, Target};

const MAGIC: &[u8; 8] = b"\x7fTEGULA\n";

/// Both ends must agree on this. The protocol number changes with the messages and with the ABI of the code.
pub(crate) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 2)");

const LONGEST_GREETING: u64 = 256;

/// What a pool sends.
#[derive(Debug, PartialEq)]
pub(crate) enum Order {
    Compile { request: Arc<Request> },
    ShutDown {},
}

/// What a worker sends.
#[derive(Debug, PartialEq)]
pub(crate) enum Answer {
    /// It has read the request, which is to blame for a fault from here on.
    Taken {},
    Done {
        reply: Reply,
    },
}

/// Bytes that are not a message, and cannot become one.
#[derive(Debug, PartialEq)]
pub(crate) struct Garbled;

pub(crate) fn frame(message: &impl Wire) -> Vec<u8> {
    let mut frame = vec![0; 8];
    message.encode(&mut frame);
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    frame
}

/// Whether `bytes` start with a whole frame.
pub(crate) fn is_whole(mut bytes: &[u8]) -> bool {
    u64::decode(&mut bytes).is_some_and(|length| length <= bytes.len() as u64)
}

/// Takes a message of at most `longest` bytes off the front of `bytes`, if all of it has arrived.
pub(crate) fn take<T: Wire>(bytes: &mut &[u8], longest: u64) -> Result<Option<T>, Garbled> {
    let mut rest = *bytes;
    let Some(length) = u64::decode(&mut rest) else { return Ok(None) };
    let length = usize::try_from(length).ok().filter(|_| length <= longest).ok_or(Garbled)?;
    let Some(body) = rest.split_off(..length) else { return Ok(None) };
    *bytes = rest;
    decode_all(body).map(Some).ok_or(Garbled)
}

/// As [`take`], for the greeting. It gives the other end's version.
pub(crate) fn take_greeting(bytes: &mut &[u8]) -> Result<Option<String>, Garbled> {
    let Some(mut rest) = bytes.strip_prefix(MAGIC) else {
        return if MAGIC.starts_with(bytes) { Ok(None) } else { Err(Garbled) };
    };
    Ok(take(&mut rest, LONGEST_GREETING)?.inspect(|_| *bytes = rest))
}

fn decode_all<T: Wire>(mut body: &[u8]) -> Option<T> {
    T::decode(&mut body).filter(|_| body.is_empty())
}

pub(crate) fn send_greeting(output: &mut impl Write) -> io::Result<()> {
    output.write_all(MAGIC)?;
    send(output, &VERSION.to_owned())
}

pub(crate) fn send(output: &mut impl Write, message: &impl Wire) -> io::Result<()> {
    output.write_all(&frame(message))?;
    output.flush()
}

/// Waits for one message, or gives `None` if the stream ends before it.
pub(crate) fn receive<T: Wire>(input: &mut impl Read) -> io::Result<Option<T>> {
    let mut length = [0; 8];
    match input.read_exact(&mut length) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    // The buffer grows with what arrives, so that a wrong length cannot ask for all of memory.
    let length = u64::from_le_bytes(length);
    let mut body = Vec::new();
    if input.take(length).read_to_end(&mut body)? as u64 != length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    decode_all(&body).map(Some).ok_or(ErrorKind::InvalidData.into())
}

/// A value that can cross the pipe.
pub(crate) trait Wire: Sized {
    fn encode(&self, bytes: &mut Vec<u8>);
    fn decode(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! wire_numbers {
    ($($number:ty),*) => {$(
        impl Wire for $number {
            fn encode(&self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_le_bytes());
            }

            fn decode(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self::from_le_bytes(bytes.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )*};
}

macro_rules! wire_struct {
    ($name:ident { $($field:ident),* }) => {
        impl Wire for $name {
            fn encode(&self, bytes: &mut Vec<u8>) {
                $(self.$field.encode(bytes);)*
            }

            fn decode(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::decode(bytes)?),* })
            }
        }
    };
}

macro_rules! wire_enum {
    ($name:ident { $($tag:literal => $variant:ident { $($field:ident),* }),* }) => {
        impl Wire for $name {
            fn encode(&self, bytes: &mut Vec<u8>) {
                match self {
                    $(Self::$variant { $($field),* } => {
                        bytes.push($tag);
                        $($field.encode(bytes);)*
                    })*
                }
            }

            fn decode(bytes: &mut &[u8]) -> Option<Self> {
                match u8::decode(bytes)? {
                    $($tag => Some(Self::$variant { $($field: Wire::decode(bytes)?),* }),)*
                    _ => None,
                }
            }
        }
    };
}

wire_numbers!(u8, u32, u64);
wire_struct!(Request { mlir, target, emit, entry });
wire_struct!(Reply { code, log });
wire_struct!(LogEntry { severity, location, message });
wire_struct!(Location { file, line, column });
wire_enum!(Order { 0 => Compile { request }, 1 => ShutDown {} });
wire_enum!(Answer { 0 => Taken {}, 1 => Done { reply } });
wire_enum!(Target { 0 => Cpu { triple, name, features, tune }, 1 => Gpu { capability } });
wire_enum!(Emit { 0 => LlvmIr {}, 1 => Assembly {}, 2 => Object {} });
wire_enum!(Severity { 0 => Error {}, 1 => Warning {}, 2 => Note {} });

impl Wire for String {
    fn encode(&self, bytes: &mut Vec<u8>) {
        encode_bytes(self.as_bytes(), bytes);
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Wire::decode(bytes)?).ok()
    }
}

impl Wire for Vec<u8> {
    fn encode(&self, bytes: &mut Vec<u8>) {
        encode_bytes(self, bytes);
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let length = u64::decode(bytes)?.try_into().ok()?;
        Some(bytes.split_off(..length)?.to_vec())
    }
}

fn encode_bytes(content: &[u8], bytes: &mut Vec<u8>) {
    (content.len() as u64).encode(bytes);
    bytes.extend_from_slice(content);
}

impl Wire for Vec<LogEntry> {
    fn encode(&self, bytes: &mut Vec<u8>) {
        (self.len() as u64).encode(bytes);
        self.iter().for_each(|entry| entry.encode(bytes));
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        (0..u64::decode(bytes)?).map(|_| LogEntry::decode(bytes)).collect()
    }
}

impl<T: Wire> Wire for Arc<T> {
    fn encode(&self, bytes: &mut Vec<u8>) {
        T::encode(self, bytes);
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        T::decode(bytes).map(Self::new)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(self.is_some().into());
        self.iter().for_each(|value| value.encode(bytes));
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        match u8::decode(bytes)? {
            0 => Some(None),
            1 => T::decode(bytes).map(Some),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Wire + PartialEq + std::fmt::Debug>(message: T) {
        let bytes = frame(&message);
        for length in 8..bytes.len() {
            assert!(receive::<T>(&mut &bytes[..length]).is_err(), "a frame cut at {length} was accepted");
            assert_eq!(take::<T>(&mut &bytes[..length], u64::MAX), Ok(None));
        }
        assert_eq!(take::<T>(&mut &bytes[..8], 0), Err(Garbled));
        assert_eq!(receive(&mut bytes.as_slice()).unwrap().as_ref(), Some(&message));
        assert_eq!(take(&mut bytes.as_slice(), u64::MAX), Ok(Some(message)));
    }

    #[test]
    fn messages_survive_whole_and_are_refused_when_cut() {
        for (target, entry) in [(Target::host(), Some("f".into())), (Target::Gpu { capability: 90 }, None)] {
            check(Order::Compile { request: Request { mlir: "é".into(), target, emit: Emit::Object, entry }.into() });
        }
        check(Order::ShutDown {});
        let location = Some(Location { file: "a.mlir".into(), line: 3, column: 7 });
        let log = vec![LogEntry { severity: Severity::Warning, location, message: "odd".into() }];
        check(Answer::Done { reply: Reply { code: Some(vec![0, 255]), log } });
    }

    #[test]
    fn the_greeting_of_protocol_1_is_understood_byte_by_byte() {
        let greeting = b"\x7fTEGULA\n\x1a\0\0\0\0\0\0\0\x12\0\0\0\0\0\0\x000.1.0 (protocol 1)";
        assert!((0..greeting.len()).all(|length| take_greeting(&mut &greeting[..length]) == Ok(None)));
        assert_eq!(take_greeting(&mut &greeting[..]), Ok(Some("0.1.0 (protocol 1)".into())));
    }
}
