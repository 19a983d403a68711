//! Running a host function against a GPU or the simulator.
//!
//! The interpreter runs the host function, which is loops and index arithmetic, and hands each launch to a [`Launcher`].
//! Every buffer that a kernel takes has a copy on the device. It moves there at its first launch, and moves back only at
//! a `gpu.wait`, as CUDA's managed memory does.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;

use tegula_dialects::gpu as dialect;
use tegula_ir::interp::{Datum, Memory};
use tegula_ir::{Name, Result, bail};
use tegula_runtime::Scalar;
use tegula_runtime::gpu::{self, Allocation, Counters, Device, Kernel, Launch, Parameter, Stream, Value};

use crate::gpu::Ptx;

/// A buffer's copy on the device.
struct Mirror {
    allocation: Allocation,
    /// Whether it, and not the host's, is the one that counts.
    is_current: bool,
}

/// What the launches of one kernel came to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) launches: u64,
    /// Only the simulator has them.
    pub(crate) counters: Option<Counters>,
}

pub(crate) struct Launcher {
    ptx: Ptx,
    stream: Stream,
    /// In the order of the module.
    kernels: Vec<(Kernel, Tally)>,
    /// By the address of the host's buffer.
    mirrors: BTreeMap<u64, Mirror>,
    /// The copies of buffers that were freed. Giving one back would wait for the device, so they are used again.
    spare: Vec<Allocation>,
    host_threads: Option<NonZeroUsize>,
}

impl Launcher {
    pub(crate) fn new(device: &Device, ptx: Ptx, host_threads: Option<NonZeroUsize>) -> Result<Self> {
        let kernels = ptx.load_all(device)?.into_iter().map(|kernel| (kernel, Tally::default())).collect();
        let stream = device.stream().map_err(|error| ptx.explain(&error))?;
        Ok(Self { ptx, stream, kernels, mirrors: BTreeMap::new(), spare: Vec::new(), host_threads })
    }

    /// Does something on the stream, and explains its failure.
    pub(crate) fn on_stream<T>(&self, action: impl FnOnce(&Stream) -> gpu::Result<T>) -> Result<T> {
        action(&self.stream).map_err(|error| self.ptx.explain(&error))
    }

    /// Forgets the last run, and keeps its memory for the next.
    pub(crate) fn reset(&mut self) {
        self.spare.extend(std::mem::take(&mut self.mirrors).into_values().map(|mirror| mirror.allocation));
        self.kernels.iter_mut().for_each(|(_, tally)| *tally = Tally::default());
    }

    pub(crate) fn tallies(&self) -> impl Iterator<Item = (&str, Tally)> {
        self.kernels.iter().map(|(kernel, tally)| (kernel.record().name.as_str(), *tally))
    }

    /// Moves the buffer that `address` is in to the device, and gives the address there. Faults call it `name`.
    pub(crate) fn send(&mut self, memory: &Memory, address: u64, name: &str) -> Result<u64> {
        let Some(contents) = memory.contents(address) else { bail!("a kernel was given a buffer that has been freed") };
        let mut mirror = match self.mirrors.remove(&contents.start) {
            Some(mirror) => mirror,
            None => Mirror { allocation: self.allocate(memory, name, contents.bytes.len())?, is_current: false },
        };
        let is_untouched = contents.reach == 0 && contents.poisoned.first() == Some(&true);
        if !mirror.is_current && !is_untouched {
            self.on_stream(|stream| stream.upload(&mirror.allocation, 0, contents.bytes))?;
        }
        mirror.is_current = true;
        let moved = mirror.allocation.address().wrapping_add(address.wrapping_sub(contents.start));
        self.mirrors.insert(contents.start, mirror);
        Ok(moved)
    }

    fn allocate(&mut self, memory: &Memory, name: &str, bytes: usize) -> Result<Allocation> {
        self.collect_freed(memory);
        if let Some(position) = self.spare.iter().position(|spare| spare.bytes() == bytes) {
            return Ok(self.spare.remove(position));
        }
        self.spare.drain(..self.spare.len().saturating_sub(SPARE_LIMIT));
        self.on_stream(|stream| stream.device().allocate(name, bytes))
    }

    fn collect_freed(&mut self, memory: &Memory) {
        let (live, freed): (_, BTreeMap<_, _>) =
            std::mem::take(&mut self.mirrors).into_iter().partition(|(start, _)| memory.contents(*start).is_some());
        self.mirrors = live;
        self.spare.extend(freed.into_values().map(|mirror| mirror.allocation));
    }
}

/// How many freed buffers are kept while none of them fits.
const SPARE_LIMIT: usize = 16;

impl dialect::Device for Launcher {
    fn launch(&mut self, memory: &Memory, name: Name, grid: [u32; 3], arguments: &[Datum]) -> Result {
        let position = self.kernels.iter().position(|(kernel, _)| kernel.record().name == name.as_str());
        let Some(position) = position else { bail!("the PTX has no kernel `{name}`") };
        let mut values = Vec::new();
        for (parameter, argument) in self.kernels[position].0.record().parameters.clone().into_iter().zip(arguments) {
            values.push(match parameter {
                // A kernel may well ignore a number that is poison.
                Parameter::Scalar(dtype) => {
                    Value::Scalar(Scalar::from_bits(dtype, argument.lane(0).bits().unwrap_or(0)))
                }
                _ => Value::Address(self.send(memory, argument.lane(0).defined("an address")?, "a local buffer")?),
            });
        }
        let mut launch = Launch::new(grid);
        launch.host_threads = self.host_threads;
        let profile =
            self.on_stream(|stream| stream.launch(&self.kernels[position].0, &launch, &values, &mut io::stdout()))?;
        let tally = &mut self.kernels[position].1;
        tally.launches += u64::from(!grid.contains(&0));
        profile.iter().for_each(|profile| *tally.counters.get_or_insert_default() += profile.total());
        Ok(())
    }

    fn wait(&mut self, memory: &mut Memory) -> Result {
        self.collect_freed(memory);
        for (&start, Mirror { allocation, .. }) in self.mirrors.iter().filter(|(_, mirror)| mirror.is_current) {
            let bytes = memory.overwrite(start, allocation.bytes())?;
            self.on_stream(|stream| stream.download(allocation, 0, bytes))?;
        }
        self.mirrors.values_mut().for_each(|mirror| mirror.is_current = false);
        self.on_stream(Stream::synchronize)
    }
}
