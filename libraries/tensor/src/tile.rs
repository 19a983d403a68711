//! Users' own tile kernels, as recorded work.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use tegula::embedding::Routine;
use tegula::ir::Ir;
use tegula::runtime::Scalar;
use tegula::{Entry, GpuOptions, Target};

use crate::error::{ensure, error};
use crate::layout::Layout;
use crate::node::{State, Task, View};
use crate::{Device, Result, Tensor, host, lend, lock, record};

/// A kernel in the tile dialect, which takes pointers and numbers. Clones share their compiled code.
#[derive(Clone)]
pub struct TileKernel(Arc<Code>);

struct Code {
    module: Ir,
    entry: Entry,
    options: GpuOptions,
    routines: Mutex<FxHashMap<Target, Arc<Routine>>>,
}

/// What is passed for one parameter of a [`TileKernel`].
#[non_exhaustive]
pub enum TileArgument<'a> {
    /// A number of the parameter's type.
    Number(Scalar),
    /// A pointer to the first element of a tensor, which has its [strides](Tensor::strides).
    Read(&'a Tensor),
    /// A pointer to a row-major copy of a tensor, which the kernel may change.
    Written(&'a Tensor),
    /// The pointer of the earlier, written argument at this position. The kernel must be marked `may_alias`.
    Alias(usize),
}

pub(crate) struct Launch {
    pub(crate) kernel: TileKernel,
    pub(crate) grid: [u32; 3],
    pub(crate) parameters: Vec<Parameter>,
    /// That of each result.
    pub(crate) layouts: Vec<Layout>,
}

/// A [`TileArgument`], in terms of its node's inputs and results.
pub(crate) enum Parameter {
    Number(Scalar),
    Read(usize),
    Written { result: usize, before: Option<usize> },
}

impl TileKernel {
    /// The only function of some text, in Tegula's IR or in Triton's.
    pub fn parse(text: &str) -> Result<Self> {
        Self::new(host::REGISTRY.parse(text, "<kernel>")?, GpuOptions::default())
    }

    /// The only function of `module`.
    pub fn new(mut module: Ir, options: GpuOptions) -> Result<Self> {
        let entry = Entry::select(&host::REGISTRY, &mut module, None)?;
        Ok(Self(Arc::new(Code { module, entry, options, routines: Mutex::default() })))
    }

    /// Records a launch, and gives what each written argument holds after it. No gradient passes through it, unless it
    /// is [registered](crate::register) with one.
    pub fn launch(&self, grid: [u32; 3], arguments: &[TileArgument]) -> Result<Vec<Tensor>> {
        let signature = self.0.entry.signature();
        let (name, wanted, given) = (&signature.name, signature.parameters.len(), arguments.len());
        ensure!(wanted == given, Type, "`{name}` takes {wanted} arguments, not {given}");
        let device = record::device_of(arguments.iter().filter_map(|argument| match *argument {
            TileArgument::Number(_) | TileArgument::Alias(_) => None,
            TileArgument::Read(tensor) | TileArgument::Written(tensor) => Some(tensor),
        }))?;
        let (mut inputs, mut results, mut parameters) = (Vec::<View>::new(), Vec::new(), Vec::new());
        for argument in arguments {
            let parameter = match *argument {
                TileArgument::Number(number) => Parameter::Number(number),
                TileArgument::Read(tensor) => {
                    inputs.push(tensor.view.clone());
                    Parameter::Read(inputs.len() - 1)
                }
                TileArgument::Written(tensor) => {
                    let before = initial(&tensor.view)?.map(|view| inputs.push(view)).map(|()| inputs.len() - 1);
                    results.push((tensor.dtype(), tensor.shape().to_vec()));
                    Parameter::Written { result: results.len() - 1, before }
                }
                TileArgument::Alias(first) => match parameters.get(first) {
                    Some(&Parameter::Written { result, .. }) => Parameter::Written { result, before: None },
                    _ => return Err(error!(Value, "argument {first} of `{name}` is not an earlier, written one")),
                },
            };
            parameters.push(parameter);
        }
        // In a trace it cannot run at once, before others write what it reads.
        if inputs.iter().any(|input| input.node.is_symbolic) {
            inputs = inputs.iter().map(lend::snapshot).collect::<Result<_>>()?;
        }
        let layouts = results.iter().map(|(_, shape)| Layout::dense(shape)).collect();
        let task = Task::Launch(Arc::new(Launch { kernel: self.clone(), grid, parameters, layouts }));
        Ok(record::add(device, task, inputs, results)?.into_iter().map(|view| Tensor::new(view, None)).collect())
    }

    /// Compiles it for `device` now, rather than when the result of a launch is first read.
    pub fn compile(&self, device: Device) -> Result<()> {
        self.routine(device.target()?).map(drop)
    }

    pub(crate) fn routine(&self, target: Target) -> Result<Arc<Routine>> {
        let Code { module, entry, options, routines } = &*self.0;
        if let Some(known) = lock(routines).get(&target) {
            return Ok(known.clone());
        }
        let compile =
            |compiler: &tegula::Compiler| compiler.clone().with_options(*options).routine(module.clone(), entry);
        let routine = host::with_compiler(target, compile)?;
        Ok(lock(routines).entry(target).or_insert(routine.into()).clone())
    }
}

/// What a written argument starts as, with no other bytes around it, unless anything will do.
fn initial(view: &View) -> Result<Option<View>> {
    match view.node.state() {
        State::Constant { is_arbitrary: true, .. } => Ok(None),
        _ if view.layout.is_empty() => Ok(None),
        State::Pending(_) if view.is_whole() => Ok(Some(view.clone())),
        _ => record::dense_copy(view).map(Some),
    }
}
