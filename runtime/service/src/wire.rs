//! The bytes on the pipes.
//!
//! The back end opens with [`MAGIC`] and a frame that holds its version; that much never changes, so any two versions
//! can tell that they differ. A frame is a 64-bit length and that many bytes. Within one, numbers are little-endian,
//! an enum is a tag and its fields, and a list or string is a count and its items.

use std::io::{self, ErrorKind, Read, Write};

use crate::{Emit, Location, LogEntry, Reply, Request, Severity, Target};

const MAGIC: &[u8; 8] = b"\x7fTEGULA\n";

/// Both ends must agree on this. The protocol number changes with the messages and with the ABI of the code.
pub(crate) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 1)");

pub(crate) fn send_greeting(output: &mut impl Write) -> io::Result<()> {
    output.write_all(MAGIC)?;
    send(output, &VERSION.to_owned())
}

/// Reads the other end's version.
pub(crate) fn receive_greeting(input: &mut impl Read) -> io::Result<String> {
    let mut magic = [0; MAGIC.len()];
    input.read_exact(&mut magic)?;
    if magic != *MAGIC {
        return Err(ErrorKind::InvalidData.into());
    }
    receive(input)?.ok_or(ErrorKind::UnexpectedEof.into())
}

pub(crate) fn send(output: &mut impl Write, message: &impl Wire) -> io::Result<()> {
    let mut frame = vec![0; 8];
    message.encode(&mut frame);
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    output.write_all(&frame)?;
    output.flush()
}

/// Reads one message, or `None` if the stream ends before it.
pub(crate) fn receive<T: Wire>(input: &mut impl Read) -> io::Result<Option<T>> {
    let mut length = [0; 8];
    match input.read_exact(&mut length) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    // The buffer grows with what arrives, so that a wrong length cannot ask for all of memory.
    let length = u64::from_le_bytes(length);
    let mut frame = Vec::new();
    if input.take(length).read_to_end(&mut frame)? as u64 != length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let mut rest = frame.as_slice();
    T::decode(&mut rest).filter(|_| rest.is_empty()).map(Some).ok_or(ErrorKind::InvalidData.into())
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
wire_enum!(Target { 0 => Cpu { triple, name, features }, 1 => Gpu { capability } });
wire_enum!(Emit { 0 => LlvmIr {}, 1 => Assembly {}, 2 => Object {} });
wire_enum!(Severity { 0 => Error {}, 1 => Warning {}, 2 => Note {} });

impl Wire for String {
    fn encode(&self, bytes: &mut Vec<u8>) {
        (self.len() as u64).encode(bytes);
        bytes.extend(self.as_bytes());
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let length = u64::decode(bytes)?.try_into().ok()?;
        Self::from_utf8(bytes.split_off(..length)?.to_vec()).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn encode(&self, bytes: &mut Vec<u8>) {
        (self.len() as u64).encode(bytes);
        self.iter().for_each(|item| item.encode(bytes));
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        (0..u64::decode(bytes)?).map(|_| T::decode(bytes)).collect()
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
        let mut bytes = Vec::new();
        send(&mut bytes, &message).unwrap();
        assert_eq!(receive(&mut bytes.as_slice()).unwrap(), Some(message));
        for length in 8..bytes.len() {
            assert!(receive::<T>(&mut &bytes[..length]).is_err(), "a frame cut at {length} was accepted");
        }
    }

    #[test]
    fn messages_survive_whole_and_are_refused_when_cut() {
        check(Request { mlir: "é".into(), target: Target::host(), emit: Emit::Object, entry: Some("f".into()) });
        check(Request { mlir: String::new(), target: Target::Gpu { capability: 90 }, emit: Emit::LlvmIr, entry: None });
        let location = Some(Location { file: "a.mlir".into(), line: 3, column: 7 });
        let log = vec![LogEntry { severity: Severity::Warning, location, message: "odd".into() }];
        check(Reply { code: Some(vec![0, 255]), log });
    }
}
