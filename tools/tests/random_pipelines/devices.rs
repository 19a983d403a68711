//! Running what a pipeline has made of a program, and comparing that with the program itself.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use tegula::embedding::Routine;
use tegula::ir::{Ir, Registry};
use tegula::runtime::cpu::Launch;
use tegula::runtime::program::{Memory, Operand, Place, Program, View};
use tegula::runtime::{Argument, gpu};
use tegula::{Compiler, Stage, Target};

use crate::case::{Case, Outcome};
use crate::families::Family;
use crate::host::simulate_host;
use crate::passes::BEFORE_GPU;
use crate::simulate::simulate;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Device {
    Interp,
    Cpu,
    Sim,
}

impl Device {
    /// Succeeds if `module` does here just what `case` does in the interpreter.
    pub fn agrees(self, registry: &Registry, target: Target, family: Family, case: &Case, mut module: Ir) -> Outcome {
        let compiler = Compiler::new(registry, target).with_cache(None).with_reporter(|_| {});
        match self {
            Self::Interp => case.agrees(&mut case.interpreter(&module)),
            Self::Cpu => {
                let kernel = compiler.load(module, &case.entry)?;
                let launch = Launch::new(case.grid).with_threads(NonZeroUsize::new(1));
                case.agrees(&mut |arguments, printed| Ok(kernel.launch(arguments, &launch, printed).map(drop)?))
            }
            Self::Sim if family.is_loops() => simulate_loops(&compiler, case, module),
            Self::Sim => {
                registry.run(BEFORE_GPU, &mut module)?;
                let ptx = compiler.emit(module, Stage::Assembly, Some(&case.entry))?;
                case.agrees(&mut |arguments, _| Ok(simulate(&ptx, case.grid, arguments)?))
            }
        }
    }
}

/// A routine runs in this process. A host function that touches memory or prints cannot be one.
fn simulate_loops(compiler: &Compiler, case: &Case, module: Ir) -> Outcome {
    let (text, target) = (module.to_string(), compiler.target());
    match compiler.routine(module, &case.entry) {
        Ok(routine) => case.agrees(&mut |arguments, _| run(&routine, target, arguments)),
        Err(error) if error.message().contains("on the host, which a program for a GPU cannot run") => {
            case.agrees(&mut |arguments, printed| simulate_host(&text, target, arguments).map(|all| *printed = all))
        }
        Err(error) => Err(error.into()),
    }
}

fn run(routine: &Routine, target: Target, arguments: &mut [Argument]) -> Outcome {
    let place = Place::Gpu(gpu::Device::simulator(if target == Target::Sm90 { 90 } else { 80 }));
    let (mut program, mut inputs, mut operands) = (Program::default(), Vec::new(), Vec::new());
    for argument in &*arguments {
        operands.push(match argument {
            Argument::Scalar(number) => Operand::Scalar(*number),
            Argument::Buffer(buffer) => {
                let (given, copy) = (program.input(buffer.bytes().len()), program.temporary(buffer.bytes().len()));
                inputs.push(Memory::copy_of(&place, buffer.bytes())?);
                program.copy(copy, given);
                Operand::View(View::dense(copy, buffer.dtype(), buffer.shape()))
            }
        });
    }
    routine.append(&mut program, [1; 3], &operands)?;
    operands.iter().filter_map(Operand::as_view).for_each(|view| program.output(view.slot));
    let mut outputs = program.run(&place, &inputs, &|| ControlFlow::Continue(()))?.into_iter();
    for argument in arguments {
        if let Argument::Buffer(buffer) = argument {
            outputs.next().expect("each buffer is an output").read(0, buffer.bytes_mut())?;
        }
    }
    Ok(())
}
