//! Arguments that stay on a GPU or the simulator from one run of a kernel to the next.

use std::io;

use tegula_runtime::Argument;
use tegula_runtime::gpu::{Allocation, Copies, Device, Kernel, Launch, Profile, Result, Stream};

/// To clear the cache, so many times its size are written.
const CACHE_SIZES: usize = 4;

pub(super) struct Resident {
    stream: Stream,
    /// What the kernel is given, for each argument that is passed by its address.
    buffers: Copies,
    /// What those are restored from.
    inputs: Option<Copies>,
    sweep: Option<Allocation>,
}

impl Resident {
    /// Copies `arguments` to the device: twice if it `repeats`, so that each run can start from them.
    pub(super) fn new(
        device: &Device,
        kernel: &Kernel,
        arguments: &[Argument],
        repeats: bool,
        cold: bool,
    ) -> Result<Self> {
        let stream = device.stream()?;
        let buffers = stream.upload_arguments(kernel, arguments)?;
        let inputs = repeats.then(|| stream.upload_arguments(kernel, arguments)).transpose()?;
        Ok(Self { stream, buffers, inputs, sweep: sweep(device, cold)? })
    }

    /// Gives the seconds of each run, and the counters of the last.
    ///
    /// Nothing is waited for until all runs are queued. A GPU is therefore still busy with the copies before a run
    /// while the host prepares its launch, and no idle time falls between the events.
    pub(super) fn time(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        arguments: &[Argument],
        runs: usize,
    ) -> Result<(Vec<f64>, Option<Profile>)> {
        let Self { stream, buffers, inputs, sweep } = self;
        let values = buffers.values(arguments);
        let (mut events, mut profile) = (Vec::new(), None);
        for _ in 0..runs {
            let mut pairs = buffers.allocations().zip(inputs.iter().flat_map(Copies::allocations));
            pairs.try_for_each(|(buffer, input)| stream.copy(buffer, input))?;
            sweep.iter().try_for_each(|sweep| stream.fill(sweep, 0))?;
            let start = stream.record()?;
            profile = stream.launch(kernel, launch, &values, &mut io::stdout())?;
            events.push((start, stream.record()?));
        }
        stream.synchronize()?;
        Ok((events.iter().map(|(start, end)| end.seconds_since(start)).collect::<Result<_>>()?, profile))
    }

    /// Copies what the last run left into `arguments`.
    pub(super) fn download(&self, arguments: &mut [Argument]) -> Result {
        self.stream.download_arguments(&self.buffers, arguments)
    }
}

/// For `--cold`, the memory whose filling clears the cache.
pub(super) fn sweep(device: &Device, cold: bool) -> Result<Option<Allocation>> {
    cold.then(|| device.allocate("`--cold`", CACHE_SIZES * device.properties().cache_bytes)).transpose()
}
