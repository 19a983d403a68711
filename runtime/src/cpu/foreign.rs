//! A launch inside a host, such as Python: on memory that the host owns, and with regard for its signals.
//!
//! Hosts make many tiny launches, and waking a thread takes longer than one of those. So each kernel remembers how long
//! its programs take, and a launch that should be brief starts alone. If a [tick](signals) finds it still running, the
//! other threads join in then.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::pool::{self, Chunks};
use super::program::Session;
use super::{Kernel, Launch, signals};
use crate::formula::Operand;
use crate::signature::check_count;
use crate::{Parameter, Result, Scalar, error};

/// A launch that takes one thread less than this is not worth sharing.
const BRIEF: Duration = Duration::from_micros(10);

/// A thread with less stack than this left runs the kernel on another.
const LEAST_STACK_BYTES: usize = 1 << 20;

/// What is passed for one parameter of [`Kernel::launch_foreign`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// For a [`Parameter::Scalar`].
    Scalar(Scalar),
    /// For a [`Parameter::Pointer`].
    Address(u64),
    /// For a [`Parameter::MemRef`].
    Strided {
        /// That of the first element.
        address: u64,
        /// The size along each axis.
        shape: &'a [usize],
        /// The distance between neighbours along each axis, in elements.
        strides: &'a [isize],
    },
}

impl Operand for Value<'_> {
    fn number(&self) -> Option<Scalar> {
        if let Self::Scalar(number) = *self { Some(number) } else { None }
    }

    fn shape(&self) -> Option<&[usize]> {
        if let Self::Strided { shape, .. } = *self { Some(shape) } else { None }
    }
}

impl Kernel {
    /// As [`launch`](Self::launch), on memory that the caller owns. A brief launch allocates nothing, makes no system
    /// call and wakes no thread. The caller's stack may be small.
    ///
    /// Once [`handle_signals`](super::handle_signals) has been called, a fault of the kernel's is an error, and `poll`
    /// is called on this thread after about each 20 ms of its time, even within a program that never ends. It may do
    /// anything. If it breaks, the launch ends with an error as soon as every thread has left the kernel.
    ///
    /// # Safety
    /// The kernel must keep within the memory that it is given, which must have its parameters' element types, and
    /// any strides that a memref's type fixes. Unless the kernel allows it, memory that it writes may overlap no other.
    pub unsafe fn launch_foreign(
        &self,
        arguments: &[Value],
        launch: &Launch,
        output: &mut (dyn Write + Send),
        poll: &dyn Fn() -> ControlFlow<()>,
    ) -> Result<Vec<Scalar>> {
        let slots = self.foreign_slots(arguments)?;
        self.contract.check_numbers(arguments)?;
        // SAFETY: the slots follow the signature, and the caller vouches for the memory.
        unsafe { self.launch_slots(&slots, launch, output, poll) }
    }

    /// As [`launch_foreign`](Self::launch_foreign), on `slots` that must follow the signature and keep its promises.
    pub(crate) unsafe fn launch_slots(
        &self,
        slots: &[u64],
        launch: &Launch,
        output: &mut (dyn Write + Send),
        poll: &dyn Fn() -> ControlFlow<()>,
    ) -> Result<Vec<Scalar>> {
        let count = launch.programs()?;
        let (session, results) = (Session::new(output, launch.threads, true), OnceLock::new());
        let chunks = Chunks::new(count, launch.threads);
        let take_part = || self.take_part(slots, launch.grid, &chunks, &session, &results);
        let help = |_| _ = session.as_worker(take_part);
        let lead = |crew: &pool::Crew| {
            if !self.pace.is_brief(count) || !signals::are_handled() {
                crew.call();
            }
            let attend = || {
                crew.call();
                if !session.has_failed() && poll().is_break() {
                    session.fail(error!("the launch was interrupted"));
                }
                !session.has_failed()
            };
            signals::watched(&|| Session::aside(attend), || {
                let start = (chunks.threads() > 1).then(Instant::now);
                let programs = take_part();
                start.inspect(|start| self.pace.record(start.elapsed(), programs));
                crew.dismiss();
            });
        };
        stacker::maybe_grow(LEAST_STACK_BYTES, pool::STACK_BYTES, || pool::with_crew(chunks.threads(), &help, lead));
        session.finish().map(|()| results.into_inner().unwrap_or_default())
    }

    fn foreign_slots(&self, arguments: &[Value]) -> Result<SmallVec<[u64; super::USUAL_SLOTS]>> {
        let (signature, mut slots) = (&self.signature, SmallVec::new());
        check_count(signature, signature.parameters.len(), arguments.len())?;
        for (position, (parameter, &argument)) in signature.parameters.iter().zip(arguments).enumerate() {
            let size = match (parameter, argument) {
                (Parameter::Scalar(dtype), Value::Scalar(number)) if dtype.accepts(number.dtype()) => {
                    slots.push(number.bits());
                    if dtype.is_float() { 0 } else { number.signed().unsigned_abs() }
                }
                (Parameter::Pointer(_), Value::Address(address)) => {
                    slots.push(address);
                    address
                }
                (Parameter::MemRef(_, wanted), Value::Strided { address, shape, strides })
                    if Parameter::fits(wanted, shape) && strides.len() == shape.len() =>
                {
                    slots.extend([address, address, 0]);
                    slots.extend(shape.iter().map(|&size| size as u64).chain(strides.iter().map(|&step| step as u64)));
                    address
                }
                _ => return Err(signature.blame(position, &error!("it cannot take {argument:?}"))),
            };
            if let Some(divisor) = signature.divisors.get(position).filter(|&&by| by > 1 && size % by != 0) {
                return Err(signature.blame(position, &error!("the kernel was compiled for a multiple of {divisor}")));
            }
        }
        Ok(slots)
    }
}

/// How long a kernel's programs have taken of late, in nanoseconds each. It is zero if that is not known.
#[derive(Debug, Default)]
pub(super) struct Pace(AtomicU64);

impl Pace {
    fn is_brief(&self, programs: u64) -> bool {
        (1..BRIEF.as_nanos() as u64).contains(&self.0.load(Relaxed).saturating_mul(programs))
    }

    /// It rises at once and falls slowly, so that a kernel which has both long and brief launches shares them all.
    fn record(&self, time: Duration, programs: u64) {
        let latest = (time.as_nanos() as u64).div_ceil(programs.max(1));
        self.0.store(latest.max(self.0.load(Relaxed) / 2), Relaxed);
    }
}
