//! One run of a program.

use std::io;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::launch::{Launch, Word};
use super::sharing::FEW;
use super::{Memory, Origin, Place, Program, Slot, Step, Storage};
use crate::gpu::{self, Device};
use crate::{Result, Scalar, cpu, error};

/// The least time between polls, which may be slow.
const PATIENCE: Duration = Duration::from_millis(20);

type Poll<'a> = &'a dyn Fn() -> ControlFlow<()>;

impl Program {
    /// Runs the steps at `place`, where the inputs and the weights must be, and gives the outputs.
    ///
    /// On a GPU the steps are queued on the default stream, and only a check waits. `TEGULA_THREADS` bounds the threads
    /// of the host. `poll` is called after about each 20 ms, and if it breaks the run ends with an error. That is
    /// between steps, and after [`cpu::handle_signals`] within the host's too.
    pub fn run(&self, place: &Place, inputs: &[Memory], poll: Poll) -> Result<Vec<Memory>> {
        self.run_with(place, inputs, super::threads()?, poll)
    }

    /// As [`run`](Self::run), on at most so many threads of the host's.
    pub(crate) fn run_with(
        &self,
        place: &Place,
        inputs: &[Memory],
        threads: Option<NonZeroUsize>,
        poll: Poll,
    ) -> Result<Vec<Memory>> {
        self.check_flaws()?;
        let mut run = Run { program: self, place, memory: self.bind(place, inputs)?, threads, poll };
        let mut polled = (self.steps.len() > 1).then(Instant::now);
        for (position, step) in self.steps.iter().enumerate() {
            run.step(step)?;
            for slot in step.slots().filter(|slot| self.slots[slot.0].last_step == position) {
                run.memory[slot.0] = None;
            }
            if polled.is_some_and(|polled| polled.elapsed() >= PATIENCE) {
                if poll().is_break() {
                    return Err(error!("the run was interrupted"));
                }
                polled = Some(Instant::now());
            }
        }
        self.outputs.iter().map(|&slot| run.memory(slot).cloned()).collect()
    }

    /// The memory of each slot that is not a temporary.
    fn bind(&self, place: &Place, inputs: &[Memory]) -> Result<Slots> {
        let wanted = self.inputs().count();
        if inputs.len() != wanted {
            return Err(error!("the program takes {wanted} inputs, but was given {}", inputs.len()));
        }
        let mut inputs = inputs.iter().enumerate();
        let bind = |storage: &Storage| match &storage.origin {
            Origin::Input => inputs.next().map(|(position, memory)| {
                storage.accept(place, memory).map_err(|cause| error!("input {position} {cause}"))
            }),
            Origin::Weight(memory) => Some(storage.accept(place, memory).map_err(|cause| error!("a weight {cause}"))),
            Origin::Temporary => None,
        };
        self.slots.iter().map(bind).map(Option::transpose).collect()
    }
}

impl Storage {
    /// `memory`, or a copy that is aligned as its kernels need.
    fn accept(&self, place: &Place, memory: &Memory) -> Result<Memory> {
        if memory.place() != place {
            let same_name = if memory.place().to_string() == place.to_string() { "another handle of " } else { "" };
            Err(error!("is on {same_name}{}, but the program runs on {place}", memory.place()))
        } else if memory.bytes() < self.bytes {
            Err(error!("has {} bytes, but needs {}", memory.bytes(), self.bytes))
        } else if memory.address().is_multiple_of(self.alignment as u64) {
            Ok(memory.clone())
        } else {
            memory.duplicate().map_err(|cause| error!("cannot be aligned: {cause}"))
        }
    }
}

type Slots = SmallVec<[Option<Memory>; 16]>;

struct Run<'a> {
    program: &'a Program,
    place: &'a Place,
    /// That of each slot, while it is needed.
    memory: Slots,
    threads: Option<NonZeroUsize>,
    poll: Poll<'a>,
}

impl Run<'_> {
    fn memory(&mut self, slot: Slot) -> Result<&Memory> {
        match &mut self.memory[slot.0] {
            Some(memory) => Ok(memory),
            absent => Ok(absent.insert(Memory::new(self.place, self.program.slots[slot.0].bytes)?)),
        }
    }

    fn step(&mut self, step: &Step) -> Result<()> {
        match (step, self.place) {
            (Step::Launch(launch), Place::Host) => self.on_host(launch),
            (Step::Launch(launch), Place::Gpu(device)) => self.on_gpu(launch, device),
            (&Step::Copy { to, from }, _) => {
                let from = self.memory(from)?.clone();
                // SAFETY: a copy goes to a temporary, which only this run has.
                unsafe { self.memory(to)?.overwrite(&from) }
            }
            (Step::Check { flag, message }, _) => {
                let mut byte = [0];
                self.memory(*flag)?.read(0, &mut byte)?;
                if byte == [1] { Ok(()) } else { Err(error!("{message}")) }
            }
        }
    }

    fn bits(&mut self, word: Word) -> Result<u64> {
        match word {
            Word::Number(bits) => Ok(bits),
            Word::Address(slot, start) => Ok(self.memory(slot)?.address() + start as u64),
        }
    }

    fn on_host(&mut self, launch: &Launch) -> Result<()> {
        let (kernel, grid) = (launch.code.on_host()?, cpu::Launch::new(launch.grid));
        let mut words = SmallVec::<[u64; cpu::USUAL_SLOTS]>::with_capacity(launch.words.len());
        for &word in &launch.words {
            words.push(self.bits(word)?);
        }
        // A grid says that there is work to share, however little data it has.
        let work = launch.elements.max((grid.programs()? as usize - 1).saturating_mul(FEW));
        launch.code.durations.share(work, self.threads, |threads| {
            // SAFETY: the words were checked against the signature, the slots and the contract when the step was added.
            unsafe { kernel.launch_slots(&words, &grid.with_threads(threads), &mut io::stdout(), self.poll) }.map(drop)
        })
    }

    fn on_gpu(&mut self, launch: &Launch, device: &Device) -> Result<()> {
        let (kernels, mut values) = (launch.code.on_gpu(device)?, SmallVec::<[gpu::Value; 16]>::new());
        for (parameter, &word) in launch.code.kernels()[launch.kernel].parameters.iter().zip(&launch.words) {
            values.push(match word {
                Word::Number(bits) => gpu::Value::Scalar(Scalar::from_bits(parameter.dtype(), bits)),
                Word::Address(..) => gpu::Value::Address(self.bits(word)?),
            });
        }
        let grid = gpu::Launch { host_threads: self.threads, ..gpu::Launch::new(launch.grid) };
        // SAFETY: zero is the default stream.
        unsafe { device.borrow_stream(0) }.launch(&kernels[launch.kernel], &grid, &values, &mut io::stdout())?;
        Ok(())
    }
}
