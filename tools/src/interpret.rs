//! The `interp` device: a launch on the IR's interpreter, which checks every access and every use of poison.

use std::io::Write;

use tegula_dialects::{gpu, tile::Program};
use tegula_ir::interp::{Datum, Machine, MemRef};
use tegula_ir::{Ir, Location, Result};
use tegula_runtime::cpu::Launch;
use tegula_runtime::{Argument, Parameter, Scalar};

use crate::console::diagnostic;
use crate::entry::{self, Entry};

/// Runs `entry` at each point of `grid` in turn, x fastest, and gives its results if there is just one.
///
/// It stands in for [`Kernel::launch`](tegula_runtime::cpu::Kernel::launch), at any stage up to the back end.
pub fn interpret(
    module: &Ir,
    entry: &Entry,
    arguments: &mut [Argument],
    grid: [u32; 3],
    output: &mut dyn Write,
) -> Result<Vec<Scalar>> {
    entry.check(arguments)?;
    let count = Launch::new(grid).programs().map_err(diagnostic)?;
    let (function, mut machine) = (entry.function(module)?, Machine::new(module));
    let (data, addresses) = import(&mut machine, entry, arguments)?;

    let results = launch(&mut machine, function, &data, grid, output)?;

    let results = if count == 1 { results } else { Vec::new() };
    export(&mut machine, entry, arguments, addresses, results)
}

/// Copies the buffers out of the machine, and gives the entry's results as numbers.
pub(crate) fn export(
    machine: &mut Machine,
    entry: &Entry,
    arguments: &mut [Argument],
    addresses: Vec<Option<u64>>,
    results: Vec<Datum>,
) -> Result<Vec<Scalar>> {
    let function = entry.function(machine.module)?;
    for (argument, address) in arguments.iter_mut().zip(addresses) {
        if let (Argument::Buffer(buffer), Some(address)) = (argument, address) {
            buffer.bytes_mut().copy_from_slice(&machine.memory.free(address)?);
        }
    }
    let results = entry.signature().results.iter().zip(results);
    let result = |(&dtype, datum): (_, Datum)| Ok(Scalar::from_bits(dtype, datum.lane(0).defined("a result")?));
    results.map(result).collect::<Result<_>>().map_err(|error| error.at(function.location(function.root())))
}

/// Copies the buffers into the machine, and gives each argument's value and each buffer's address.
pub(crate) fn import(
    machine: &mut Machine,
    entry: &Entry,
    arguments: &[Argument],
) -> Result<(Vec<Datum>, Vec<Option<u64>>)> {
    let import = |(position, (parameter, argument))| match argument {
        &Argument::Scalar(number) => Ok((number.bits().into(), None)),
        Argument::Buffer(buffer) => {
            let base = machine.memory.import(&format!("argument {position}"), buffer.bytes().to_vec())?;
            let signed = |counts: &[usize]| counts.iter().map(|&count| count as i64).collect();
            let memref =
                || MemRef { base, offset: 0, sizes: signed(buffer.shape()), strides: signed(&buffer.strides()) };
            Ok((if matches!(parameter, &Parameter::MemRef(..)) { memref().into() } else { base.into() }, Some(base)))
        }
    };
    entry.signature().parameters.iter().zip(arguments).enumerate().map(import).collect()
}

/// Runs a function or a GPU kernel at each point of `grid`, and gives the results of the last program.
pub(crate) fn launch<'m>(
    machine: &mut Machine<'m>,
    function: &'m Ir,
    data: &[Datum],
    grid: [u32; 3],
    output: &mut dyn Write,
) -> Result<Vec<Datum>> {
    if function.is::<gpu::Func>(function.root()) {
        let launched = gpu::launch(machine, function, data, grid);
        return flush(machine, output).and(launched).map(|()| Vec::new());
    }
    let mut results = Vec::new();
    each_program(grid, |program| {
        let returned = run_program(machine, function, data, program);
        flush(machine, output).and(returned).map(|returned| results = returned)
    })?;
    Ok(results)
}

/// Calls `run` at each point of `grid` in turn, x fastest, and adds to its error which program that was.
pub fn each_program(grid: [u32; 3], mut run: impl FnMut(Program) -> Result) -> Result {
    let count = Launch::new(grid).programs().map_err(diagnostic)?;
    let ([width, height, _], grid) = (grid.map(u64::from), grid.map(|size| size as i32));
    (0..count).try_for_each(|position| {
        let id = [position % width, position / width % height, position / width / height].map(|id| id as i32);
        run(Program { id, grid }).map_err(|error| match grid {
            [1, 1, 1] => error,
            _ => error.note(&Location::Unknown, format!("in the program {id:?} of the grid {grid:?}")),
        })
    })
}

fn flush(machine: &mut Machine, output: &mut dyn Write) -> Result {
    let printed = output.write_all(std::mem::take(&mut machine.output).as_bytes());
    printed.map_err(|cause| diagnostic(format!("cannot write what the kernel prints: {cause}")))
}

fn run_program<'m>(
    machine: &mut Machine<'m>,
    function: &'m Ir,
    data: &[Datum],
    program: Program,
) -> Result<Vec<Datum>> {
    let place = program.id.into_iter().chain(program.grid).map(|number| Datum::from(number as u64));
    *machine.state() = program;
    let Some(bytes) = entry::scratch_bytes(function) else { return Ok(machine.call(function, data)?.into_vec()) };
    // Fresh each time, so that reading what an earlier program left there gives poison.
    let scratch = machine.memory.allocate("the scratch memory", bytes)?;
    let data: Vec<_> = data.iter().cloned().chain(place).chain([scratch.into()]).collect();
    let results = machine.call(function, &data)?;
    machine.memory.free(scratch).map(|_| results.into_vec())
}
