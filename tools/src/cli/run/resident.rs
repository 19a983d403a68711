//! Arguments that stay on a GPU or the simulator from one run of a kernel to the next.

use std::io;

use tegula_runtime::Argument;
use tegula_runtime::gpu::{Allocation, Device, Kernel, Launch, Parameter, Profile, Result, Stream, Value};

/// To clear the cache, so many times its size are written.
const CACHE_SIZES: usize = 4;

pub(super) struct Resident {
    stream: Stream,
    /// What the kernel is given, for each argument that is passed by its address.
    buffers: Vec<Option<Allocation>>,
    /// What those are restored from.
    inputs: Vec<Option<Allocation>>,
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
        let (stream, parameters) = (device.stream()?, &kernel.record().parameters);
        let buffers = upload(&stream, parameters, arguments)?;
        let inputs = if repeats { upload(&stream, parameters, arguments)? } else { Vec::new() };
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
        let parameters = kernel.record().parameters.iter().zip(arguments).zip(buffers);
        let values: Vec<_> =
            parameters.map(|((parameter, argument), buffer)| value(*parameter, argument, buffer)).collect();
        let (mut events, mut profile) = (Vec::new(), None);
        for _ in 0..runs {
            let mut pairs = buffers.iter().flatten().zip(inputs.iter().flatten());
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
        arguments.iter_mut().zip(&self.buffers).try_for_each(|pair| match pair {
            (Argument::Buffer(host), Some(buffer)) => self.stream.download(buffer, 0, host.bytes_mut()),
            _ => Ok(()),
        })
    }
}

/// For `--cold`, the memory whose filling clears the cache.
pub(super) fn sweep(device: &Device, cold: bool) -> Result<Option<Allocation>> {
    cold.then(|| device.allocate("`--cold`", CACHE_SIZES * device.properties().cache_bytes)).transpose()
}

fn upload(stream: &Stream, parameters: &[Parameter], arguments: &[Argument]) -> Result<Vec<Option<Allocation>>> {
    let upload = |(position, (parameter, argument)): (usize, (&Parameter, &Argument))| {
        let Some(host) = argument.as_buffer().filter(|_| parameter.takes_address()) else { return Ok(None) };
        let buffer = stream.device().allocate(&format!("argument {position}"), host.bytes().len())?;
        stream.upload(&buffer, 0, host.bytes()).map(|()| Some(buffer))
    };
    parameters.iter().zip(arguments).enumerate().map(upload).collect()
}

fn value<'a>(parameter: Parameter, argument: &'a Argument, buffer: &Option<Allocation>) -> Value<'a> {
    match (argument, buffer) {
        (_, Some(buffer)) => Value::Address(buffer.address()),
        (Argument::Scalar(null), None) if matches!(parameter, Parameter::Pointer(_)) => Value::Address(null.bits()),
        (Argument::Scalar(number), None) => Value::Scalar(*number),
        (Argument::Buffer(host), None) => Value::Bytes(host.bytes()),
    }
}
