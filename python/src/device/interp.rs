//! The `interp` device: the kernel as it was written, on the IR's interpreter.

use std::io::Write;
use std::mem;
use std::sync::Arc;

use tegula::dialects::scf;
use tegula::ir::interp::{Datum, Env, Eval, Evaluated, Flow, Machine};
use tegula::ir::{Builder, Ir, Location, Point, Result, op};

use super::copies::{Copies, Passed, Region};
use super::task::Task;
use super::{diagnostic, fork};

/// A module with a [`Checkpoint`] in each loop.
pub(super) struct Code(Ir);

impl Code {
    pub(super) fn new(mut module: Ir) -> Result<Self> {
        module.for_each_child(false, |kernel| {
            for repeat in [kernel.all::<scf::For>(), kernel.all::<scf::While>()].concat() {
                let start = Point::Start(kernel.entry(kernel.regions(repeat)[0]));
                Builder::new(kernel, start, Location::Unknown).build(Checkpoint {});
            }
            Ok(())
        })?;
        Ok(Self(module))
    }

    pub(super) fn run(&self, copies: &mut Copies, grid: [u32; 3], task: &Arc<Task>) -> Result {
        let mut machine = Machine::new(&self.0);
        machine.stop = Some(&task.stop);
        *machine.state() = Caller { task: task.clone(), hold: Some(fork::hold_off()) };
        let import = |region: &mut Region| machine.memory.import(&region.name, mem::take(&mut region.bytes));
        let starts: Vec<_> = copies.regions.iter_mut().map(import).collect::<Result<_>>()?;
        let datum = |passed| match passed {
            Passed::Scalar(number) => Datum::from(number.bits()),
            Passed::Address(address) => Datum::from(address),
        };
        let data: Vec<_> = copies.arguments(&starts).map(datum).collect();
        tegula::embedding::each_program(grid, |program| {
            *machine.state() = program;
            let returned = machine.call(super::kernel(&self.0), &data);
            pause(&mut machine).and(returned).map(drop)
        })?;
        for (region, start) in copies.regions.iter_mut().zip(starts) {
            region.bytes = machine.memory.free(start)?;
        }
        Ok(())
    }
}

/// What a machine keeps for the Python that waits for it.
#[derive(Default)]
struct Caller {
    task: Arc<Task>,
    hold: Option<fork::Hold>,
}

/// Passes on what has been printed, and lets a fork that is waiting go first.
fn pause(machine: &mut Machine) -> Result {
    let (text, Caller { task, hold }) = (mem::take(&mut machine.output), machine.state());
    *hold = None;
    let written = (&task.output).write_all(text.as_bytes());
    *hold = Some(fork::hold_off());
    written.map_err(diagnostic)
}

/// Pauses the interpreter, so that not even a program that never ends keeps its output back, or a fork waiting.
#[op("python.checkpoint")]
struct Checkpoint {}

impl Eval for Checkpoint {
    fn eval(&self, env: &mut Env) -> Evaluated {
        pause(env.machine).map(|()| Flow::NEXT)
    }
}
