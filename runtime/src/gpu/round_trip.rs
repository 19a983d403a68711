//! A launch on arguments that are in the host's memory.

use std::io::Write;

use super::{Allocation, Kernel, Launch, Parameter, Profile, Result, Stream, Value};
use crate::Argument;
use crate::signature::check_count;

impl Kernel {
    /// Copies each buffer of `arguments` to the device, launches the kernel, and copies them back when it has finished.
    /// To keep data on the device between launches, use a [`Stream`].
    pub fn run(
        &self,
        arguments: &mut [Argument],
        launch: &Launch,
        output: &mut (dyn Write + Send),
    ) -> Result<Option<Profile>> {
        let stream = self.device().stream()?;
        let copies = stream.upload_arguments(self, arguments)?;
        let values = copies.values(arguments);
        // An argument of the wrong type is a better explanation than a formula that has no value.
        self.record().pack(&values)?;
        self.contract.check(arguments)?;
        let profile = stream.launch(self, launch, &values, output)?;
        stream.synchronize()?;
        stream.download_arguments(&copies, arguments).map(|()| profile)
    }
}

/// A copy on the device of each argument of a kernel that is passed by its address.
#[doc(hidden)]
#[derive(Debug)]
pub struct Copies(Vec<(Parameter, Option<Allocation>)>);

impl Copies {
    /// Each of them, in the order of the arguments.
    pub fn allocations(&self) -> impl Iterator<Item = &Allocation> {
        self.0.iter().filter_map(|(_, copy)| copy.as_ref())
    }

    /// What to launch the kernel with, given the arguments that were copied. The number 0 is a null pointer.
    pub fn values<'a>(&self, arguments: &'a [Argument]) -> Vec<Value<'a>> {
        let value = |(copy, argument): (&(Parameter, Option<Allocation>), &'a Argument)| match (copy, argument) {
            ((_, Some(copy)), _) => Value::Address(copy.address()),
            ((Parameter::Pointer(_), None), Argument::Scalar(null)) if null.bits() == 0 => Value::Address(0),
            (_, Argument::Scalar(number)) => Value::Scalar(*number),
            (_, Argument::Buffer(host)) => Value::Bytes(host.bytes()),
        };
        self.0.iter().zip(arguments).map(value).collect()
    }
}

#[doc(hidden)]
impl Stream {
    /// Checks the types of the buffers among `arguments`, and copies them to the device.
    pub fn upload_arguments(&self, kernel: &Kernel, arguments: &[Argument]) -> Result<Copies> {
        let record = kernel.record();
        check_count(record, record.parameters.len(), arguments.len())?;
        let upload = |position: usize| {
            let parameter = record.parameters[position];
            let Some(host) = arguments[position].as_buffer().filter(|_| parameter.takes_address()) else {
                return Ok((parameter, None));
            };
            parameter.check(host).map_err(|error| record.blame(position, error))?;
            let copy = self.device().allocate(&format!("argument {position}"), host.bytes().len())?;
            self.upload(&copy, 0, host.bytes()).map(|()| (parameter, Some(copy)))
        };
        (0..arguments.len()).map(upload).collect::<Result<_>>().map(Copies)
    }

    /// Copies the buffers back to the arguments that they came from.
    pub fn download_arguments(&self, copies: &Copies, arguments: &mut [Argument]) -> Result {
        copies.0.iter().zip(arguments).try_for_each(|pair| match pair {
            ((_, Some(copy)), Argument::Buffer(host)) => self.download(copy, 0, host.bytes_mut()),
            _ => Ok(()),
        })
    }
}
