//! The `interp` device: the kernel as it was written, on the IR's interpreter.

use std::io::Write;
use std::mem;

use tegula::dialects::tile::Program;
use tegula::ir::interp::{Datum, Machine};
use tegula::ir::{Ir, Location, Result};
use tegula::runtime::cpu::Launch;

use super::copies::{Copies, Passed};
use super::diagnostic;
use super::task::Task;

pub(super) struct Code(Ir);

impl Code {
    pub(super) fn new(module: Ir) -> Self {
        Self(module)
    }

    pub(super) fn run(&self, copies: &mut Copies, grid: [u32; 3], mut task: &Task) -> Result {
        let (mut machine, kernel) = (Machine::new(&self.0), self.0.children().next().expect("it has a kernel"));
        machine.stop = Some(&task.stop);
        let import =
            |region: &mut super::copies::Region| machine.memory.import(&region.name, mem::take(&mut region.bytes));
        let starts: Vec<_> = copies.regions.iter_mut().map(import).collect::<Result<_>>()?;
        let datum = |passed| match passed {
            Passed::Scalar(number) => Datum::from(number.bits()),
            Passed::Address(address) => Datum::from(address),
        };
        let data: Vec<_> = copies.arguments(&starts).map(datum).collect();

        let [width, height, _] = grid.map(u64::from);
        for position in 0..Launch::new(grid).programs().map_err(diagnostic)? {
            let id = [position % width, position / width % height, position / width / height].map(|id| id as i32);
            *machine.state() = Program { id, grid: grid.map(|size| size as i32) };
            let returned = machine.call(kernel, &data);
            task.write_all(mem::take(&mut machine.output).as_bytes()).map_err(diagnostic)?;
            returned.map_err(|error| match grid {
                [1, 1, 1] => error,
                _ => error.note(&Location::Unknown, format!("in the program {id:?} of the grid {grid:?}")),
            })?;
        }
        for (region, start) in copies.regions.iter_mut().zip(starts) {
            region.bytes = machine.memory.free(start)?;
        }
        Ok(())
    }
}
