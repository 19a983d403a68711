//! What the tuner and its child say to each other: a line of JSON, and then the bytes of the buffers that it lists.
//!
//! Both run the very same file, so this has no version.

use std::io::{self, BufRead, Read, Write};
use std::num::NonZeroUsize;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tegula_runtime::{Argument, Buffer, DType, Scalar, Signature};

use crate::tune::Flaw;

const LINE_LIMIT: u64 = 1 << 24;

/// What holds for every candidate.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::cli::run::tune) struct Setup {
    pub signature: Signature,
    pub on_gpu: bool,
    pub threads: Option<NonZeroUsize>,
    pub cold: bool,
    /// The fewest runs in a sample.
    pub runs: usize,
    pub tolerance: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// With the inputs, and then the outputs that are `known`. If that is complete, all others stay as they came.
    Start { setup: Setup, known: Vec<usize>, is_complete: bool },
    /// With the two parts of a [`Code`](super::Code) for each of these names.
    Load(Vec<String>),
    /// Without a duration, it runs once.
    Time { name: String, grid: [u32; 3], duration: Option<Duration> },
    /// Holds the last run's outputs against the reference.
    Compare,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Done,
    Seconds(f64),
    /// With the outputs that this run has added to the reference, which is now complete.
    Agrees {
        adopted: Vec<usize>,
    },
    Failed {
        flaw: Flaw,
        message: String,
        help: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
enum Attachment {
    Scalar(DType, u64),
    Buffer(DType, Vec<usize>),
}

pub(super) fn send(mut stream: impl Write, message: &impl Serialize, values: &[&Argument]) -> io::Result<()> {
    let describe = |value: &&Argument| match value {
        Argument::Scalar(number) => Attachment::Scalar(number.dtype(), number.bits()),
        Argument::Buffer(buffer) => Attachment::Buffer(buffer.dtype(), buffer.shape().into()),
    };
    let line = serde_json::to_string(&(message, values.iter().map(describe).collect::<Vec<_>>()))? + "\n";
    stream.write_all(line.as_bytes())?;
    values.iter().filter_map(|value| value.as_buffer()).try_for_each(|buffer| stream.write_all(buffer.bytes()))
}

pub(super) fn receive<T: DeserializeOwned>(stream: &mut impl BufRead) -> io::Result<(T, Vec<Argument>)> {
    let mut line = Vec::new();
    stream.take(LINE_LIMIT).read_until(b'\n', &mut line)?;
    let (message, attachments): (T, Vec<Attachment>) = serde_json::from_slice(&line)?;
    let read = |attachment| match attachment {
        Attachment::Scalar(dtype, bits) => Ok(Argument::Scalar(Scalar::from_bits(dtype, bits))),
        Attachment::Buffer(dtype, shape) => {
            let mut buffer = Buffer::zeros(dtype, &shape).map_err(io::Error::other)?;
            stream.read_exact(buffer.bytes_mut()).map(|()| Argument::Buffer(buffer))
        }
    };
    Ok((message, attachments.into_iter().map(read).collect::<io::Result<_>>()?))
}
