//! A run of a host function with no memory and no device, which notes what it would allocate and launch.
//!
//! Each buffer gets an address that only says which it is, in its high bits. So whatever arithmetic the function does,
//! the pointer that a kernel is passed still tells the buffer and the offset in it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use tegula_dialects::gpu;
use tegula_ir::constraint::{INDEX, MEMREF};
use tegula_ir::interp::{Datum, Machine, MemRef, Memory};
use tegula_ir::{DYNAMIC, Env, Eval, Evaluated, Ir, Name, Result, Type, Value, bail, ensure, op, row_major_strides};
use tegula_runtime::program::{Executable, Operand, Program, View};
use tegula_runtime::{DType, Parameter, Scalar, Signature};

use crate::Entry;
use crate::console::diagnostic;

const OFFSET_BITS: u32 = 44;

/// Where in its range of addresses a buffer starts, since a view of it may run backwards.
const MIDDLE: u64 = 1 << (OFFSET_BITS - 1);

/// The most steps of the interpreter's that a host function may take.
const FUEL: u64 = 1 << 22;

/// What a host function does for some sizes. Buffers are numbered as its operands, and then as its allocations.
#[derive(Default)]
pub(super) struct Rehearsal {
    /// The bytes of each.
    allocations: Vec<usize>,
    launches: Vec<Launch>,
}

struct Launch {
    kernel: usize,
    grid: [u32; 3],
    arguments: Vec<Argument>,
}

enum Argument {
    Scalar(Scalar),
    /// To so many bytes after the first element of a buffer.
    Pointer {
        dtype: DType,
        buffer: usize,
        offset: isize,
    },
}

impl Rehearsal {
    pub(super) fn of(module: &Ir, entry: &Entry, code: &Executable, operands: &[Operand]) -> Result<Self> {
        let recorder = Rc::new(RefCell::new(Recorder { kernels: code.kernels().to_vec(), launches: Vec::new() }));
        let mut machine = Machine::new(module);
        machine.fuel = FUEL;
        gpu::attach(&mut machine, recorder.clone());
        machine.state::<Reserved>().first = operands.len();
        let parameters = entry.signature().parameters.iter().zip(operands).enumerate();
        let data: Vec<_> =
            parameters.map(|(position, (parameter, operand))| datum(position, parameter, operand)).collect();
        machine.call(entry.function(module)?, &data)?;
        let launches = std::mem::take(&mut recorder.borrow_mut().launches);
        Ok(Self { allocations: std::mem::take(&mut machine.state::<Reserved>().bytes), launches })
    }

    /// Adds its steps to `program`, for `operands` of the sizes and strides that it was made with.
    pub(super) fn append(&self, program: &mut Program, code: &Arc<Executable>, operands: &[Operand]) -> Result {
        // A view with no elements may have any offset.
        let start =
            |view: &View| (view.slot, if view.shape.contains(&0) { 0 } else { view.offset * view.dtype.size() });
        let given = operands.iter().map(|operand| operand.as_view().map(start));
        let buffers: Vec<_> =
            given.chain(self.allocations.iter().map(|&bytes| Some((program.temporary(bytes), 0)))).collect();
        let operand = |argument: &Argument| match *argument {
            Argument::Scalar(number) => Some(Operand::Scalar(number)),
            Argument::Pointer { dtype, buffer, offset } => {
                let (slot, start) = (*buffers.get(buffer)?)?;
                let offset = start.checked_add_signed(offset)? / dtype.size();
                Some(Operand::View(View { offset, ..View::dense(slot, dtype, &[0]) }))
            }
        };
        self.launches.iter().try_for_each(|Launch { kernel, grid, arguments }| {
            let Some(operands) = arguments.iter().map(operand).collect::<Option<Vec<_>>>() else {
                bail!("`{}` is passed a pointer into no buffer", code.kernels()[*kernel].name)
            };
            program.launch(code, *kernel, *grid, &operands).map_err(diagnostic)
        })
    }
}

fn address(buffer: usize) -> u64 {
    (buffer as u64 + 1) << OFFSET_BITS | MIDDLE
}

fn datum(position: usize, parameter: &Parameter, operand: &Operand) -> Datum {
    match (parameter, operand) {
        (_, Operand::Scalar(number)) => number.bits().into(),
        (Parameter::MemRef(..), Operand::View(view)) => {
            let sizes = view.shape.iter().map(|&size| size as i64).collect();
            let strides = view.strides.iter().map(|&stride| stride as i64).collect();
            MemRef { base: address(position), offset: 0, sizes, strides }.into()
        }
        _ => address(position).into(),
    }
}

/// The allocations so far.
#[derive(Default)]
struct Reserved {
    /// The number of the first.
    first: usize,
    bytes: Vec<usize>,
}

/// Stands for the allocation of a row-major buffer. It is in no dialect, since it is never printed or parsed.
#[op("routine.reserve")]
#[syntax("`(` $sizes `)` attr-dict `:` type($result)")]
pub(super) struct Reserve {
    /// One for each dynamic size.
    #[ty(INDEX)]
    pub sizes: Vec<Value>,
    #[result]
    #[ty(MEMREF)]
    pub result: Type,
}

impl Eval for Reserve {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let mut dynamic = env.indices(&self.sizes, "a size")?.into_iter();
        let size = |&size: &i64| if size == DYNAMIC { dynamic.next().unwrap_or(0) } else { size };
        let sizes: Vec<i64> = self.result.shape().iter().map(size).collect();
        let grow = |bytes: usize, &size: &i64| bytes.checked_mul(size.try_into().ok()?);
        let bytes = self.result.element().bytes().and_then(|bytes| sizes.iter().try_fold(bytes, grow));
        let Some(bytes) = bytes.filter(|&bytes| (bytes as u64) < MIDDLE) else {
            bail!("a buffer of {} cannot have the shape {sizes:?}", self.result.element())
        };
        let reserved = env.machine.state::<Reserved>();
        let buffer = reserved.first + reserved.bytes.len();
        ensure!(buffer < 1 << (63 - OFFSET_BITS), "the host function is over its limit of {buffer} buffers");
        reserved.bytes.push(bytes);
        Ok(MemRef { base: address(buffer), offset: 0, strides: row_major_strides(&sizes), sizes }.into())
    }
}

/// A device that runs nothing.
struct Recorder {
    kernels: Vec<Signature>,
    launches: Vec<Launch>,
}

impl gpu::Device for Recorder {
    fn launch(&mut self, _: &Memory, name: Name, grid: [u32; 3], arguments: &[Datum]) -> Result {
        let kernel = self.kernels.iter().position(|kernel| kernel.name == name.as_str());
        let Some(kernel) = kernel else { bail!("the PTX has no kernel `{name}`") };
        let argument = |(parameter, datum): (&Parameter, &Datum)| {
            let dtype = parameter.dtype();
            if !parameter.is_buffer() {
                // A kernel may well ignore a number that is poison.
                return Ok(Argument::Scalar(Scalar::from_bits(dtype, datum.lane(0).bits().unwrap_or(0))));
            }
            let pointer = datum.lane(0).defined("an address")?;
            let buffer = ((pointer >> OFFSET_BITS) as usize).wrapping_sub(1);
            Ok(Argument::Pointer { dtype, buffer, offset: (pointer % (2 * MIDDLE)) as isize - MIDDLE as isize })
        };
        if !grid.contains(&0) {
            let arguments =
                self.kernels[kernel].parameters.iter().zip(arguments).map(argument).collect::<Result<_>>()?;
            self.launches.push(Launch { kernel, grid, arguments });
        }
        Ok(())
    }

    fn wait(&mut self, _: &mut Memory) -> Result {
        Ok(())
    }
}
