//! Where the compiler meets the GPU runtime: the options of a compilation, the launch records that go with its PTX, and
//! the runtime's errors as diagnostics.

use std::fmt;

use tegula_dialects::gpu::{self, Formula, Resources, TensorMap};
use tegula_ir::{Builder, Diagnostic, Ir, Location, Name, Position, Result};
use tegula_runtime::gpu::{
    Device, Error, Expression, Fill, Kernel, Operator, Parameter, Place, Recipe, Record, Remark,
};
use tegula_runtime::{self as runtime, DType};

use crate::console::Source;
use crate::{Entry, entry};

const _: () = assert!(Recipe::SIZE_LIMIT == TensorMap::SIZE_LIMIT as u64);

/// How a kernel uses a GPU. What is not set is the compiler's choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct GpuOptions {
    /// The warps in a block.
    pub warps: Option<u32>,
    /// The buffers that each load of a pipelined loop takes turns in.
    pub stages: Option<u32>,
    /// Whether views may be moved by Hopper's copy engine.
    pub bulk_copies: bool,
}

impl Default for GpuOptions {
    fn default() -> Self {
        Self { warps: None, stages: None, bulk_copies: true }
    }
}

/// The options of the `gpu` pipeline that differ from its defaults, each after a space.
impl fmt::Display for GpuOptions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.warps.iter().try_for_each(|warps| write!(f, " num-warps={warps}"))?;
        self.stages.iter().try_for_each(|stages| write!(f, " num-stages={stages}"))?;
        f.write_str(if self.bulk_copies { "" } else { " bulk-copies=false" })
    }
}

/// Whether `affine-to-gpu` has left the function on the host.
pub(crate) fn is_host(function: &Ir) -> bool {
    function.attr(function.root(), "tile.host").is_some()
}

/// A copy of `module` with just its kernels, if it has host functions besides.
pub(crate) fn without_host(module: &Ir) -> Option<Ir> {
    let mut kernels = module.children().any(is_host).then(|| module.clone())?;
    let others = kernels.symbols().map(|(_, op)| op).filter(|&op| !kernels.is::<gpu::Module>(op));
    others.collect::<Vec<_>>().into_iter().for_each(|op| kernels.erase(op));
    Some(kernels)
}

/// Leaves only the name of each module of kernels, which is all that a launch needs once they are compiled.
pub(crate) fn remove_kernels(module: &mut Ir) -> &Ir {
    let kernels: Vec<_> = module.symbols().filter(|&(_, op)| module.is::<gpu::Module>(op)).collect();
    for (sym_name, op) in kernels {
        Builder::before(module, op).build(gpu::Binary { sym_name, handler: None, objects: Vec::new() });
        module.erase(op);
    }
    module
}

/// The record of each kernel of a lowered module. One that was written by hand may take what no record can describe,
/// and is then launched as another compiler's is.
pub(crate) fn records(module: &Ir) -> Result<Vec<Record>> {
    let kernels = entry::functions(module).filter(|(_, function)| function.is::<gpu::Func>(function.root()));
    kernels.filter_map(|(name, kernel)| record(&name, kernel).transpose()).collect()
}

fn record(name: &str, kernel: &Ir) -> Result<Option<Record>> {
    let maps = TensorMap::of(kernel).map_err(|error| error.at(kernel.location(kernel.root())))?;
    let (Some(resources), Ok(entry)) = (Resources::of(kernel), Entry::of(kernel, name)) else { return Ok(None) };
    let parameters = entry.signature().parameters.iter().map(|parameter| match *parameter {
        runtime::Parameter::Scalar(dtype) => Some(Parameter::Scalar(dtype)),
        runtime::Parameter::Pointer(dtype) => Some(Parameter::Pointer(Some(dtype))),
        _ => None,
    });
    let Some(parameters) = parameters.collect() else { return Ok(None) };
    let mut record = Record::new(name, parameters);
    record.divisors = entry.signature().divisors.clone();
    record.block = Some([resources.warps * gpu::WARP_SIZE, 1, 1]);
    record.shared_bytes = resources.shared_bytes;
    record.tensor_maps = maps.into_iter().map(recipe).collect();
    Ok(Some(record))
}

fn recipe(map: TensorMap) -> Recipe {
    let TensorMap { base, box_sizes, swizzle, .. } = map;
    let element = [DType::U8, DType::U16, DType::U32, DType::U64][map.element_bytes.ilog2() as usize];
    let [sizes, strides] = [map.sizes, map.strides].map(|formulas| formulas.iter().map(expression).collect());
    Recipe { element, base, offset: expression(&map.offset), sizes, strides, box_sizes, swizzle, fill: Fill::Zero }
}

fn expression(formula: &Formula) -> Expression {
    match formula {
        Formula::Constant(value) => Expression::Constant(*value),
        Formula::Parameter(position) => Expression::Parameter(*position),
        Formula::Wrap(bits, value) => Expression::Wrap(*bits, expression(value).into()),
        Formula::Binary(operator, pair) => {
            let operator = match operator {
                gpu::Operator::Add => Operator::Add,
                gpu::Operator::Sub => Operator::Sub,
                gpu::Operator::Mul => Operator::Mul,
                gpu::Operator::Div => Operator::Div,
                gpu::Operator::Min => Operator::Min,
                gpu::Operator::Max => Operator::Max,
                gpu::Operator::And => Operator::And,
            };
            Expression::Binary(operator, expression(&pair[0]).into(), expression(&pair[1]).into())
        }
    }
}

/// An entry that has been compiled for a GPU.
pub(crate) struct Program {
    pub(crate) ptx: Ptx,
    /// If the entry is not a kernel but launches them, the module in which the interpreter runs it.
    pub(crate) host: Option<Ir>,
}

/// PTX, and whether the user has it as a file that errors can point into.
#[derive(Clone)]
pub struct Ptx {
    name: String,
    text: String,
    is_given: bool,
}

impl Ptx {
    pub(crate) fn given(source: &Source) -> Self {
        Self { name: source.name.clone(), text: source.text.clone(), is_given: true }
    }

    /// What the compiler made of the function `entry`.
    pub fn compiled(entry: &str, text: String) -> Self {
        Self { name: format!("{entry}.ptx"), text, is_given: false }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Loads the kernel of that name, or else the only one.
    pub fn load(&self, device: &Device, kernel: Option<&str>) -> Result<Kernel> {
        let loaded = device.load(&self.text, &self.name).and_then(|module| module.kernel(kernel));
        loaded.map_err(|error| self.explain(&error))
    }

    pub(crate) fn load_all(&self, device: &Device) -> Result<Vec<Kernel>> {
        let module = device.load(&self.text, &self.name).map_err(|error| self.explain(&error))?;
        let kernels = module.records().iter().map(|record| module.kernel(Some(&record.name)));
        kernels.map(|kernel| kernel.map_err(|error| self.explain(&error))).collect()
    }

    /// Shows each part of `error` at its source line, and then at its instruction.
    pub fn explain(&self, error: &Error) -> Diagnostic {
        let cause = Diagnostic::new(&error.cause().message).at(&self.place(error.cause()));
        let with_note = |diagnostic: Diagnostic, note: &Remark| {
            self.with_instruction(diagnostic.note(&self.place(note), &note.message), note)
        };
        let diagnostic = error.notes().iter().fold(self.with_instruction(cause, error.cause()), with_note);
        error.help().into_iter().fold(diagnostic, Diagnostic::help)
    }

    fn place(&self, remark: &Remark) -> Location {
        remark.source.as_ref().or(remark.ptx.as_ref().filter(|_| self.is_given)).map_or(Location::Unknown, location)
    }

    fn with_instruction(&self, diagnostic: Diagnostic, remark: &Remark) -> Diagnostic {
        match &remark.ptx {
            Some(place) if !self.is_given => {
                let line = self.text.lines().nth(place.line.saturating_sub(1) as usize).unwrap_or_default();
                let instruction = line.split_whitespace().collect::<Vec<_>>().join(" ");
                diagnostic.note(&Location::Unknown, format!("line {} of the PTX is `{instruction}`", place.line))
            }
            Some(place) if remark.source.is_some() => diagnostic.note(&location(place), "in the PTX"),
            _ => diagnostic,
        }
    }
}

fn location(place: &Place) -> Location {
    Location::File(Position { file: Name::new(&place.file), line: place.line, column: place.column })
}
