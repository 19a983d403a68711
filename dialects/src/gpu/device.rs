//! Where the launches of an interpreted host function go: to the interpreter itself, or to an attached device.

use std::cell::RefCell;
use std::rc::Rc;

use tegula_ir::interp::{Datum, Machine, Memory};
use tegula_ir::{Env, Eval, Evaluated, Flow, Ir, Location, Name, Result, bail};

use super::{Func, LaunchFunc, launch};
use crate::tile::Program;

/// Runs kernels for a host function, on buffers of the host's memory.
pub trait Device {
    /// Starts `kernel`. The buffers that `arguments` point into are the device's until the next [`wait`](Self::wait).
    fn launch(&mut self, memory: &Memory, kernel: Name, grid: [u32; 3], arguments: &[Datum]) -> Result;

    /// Finishes every launch, and gives the host its buffers back.
    fn wait(&mut self, memory: &mut Memory) -> Result;
}

#[derive(Default)]
struct Attached(Option<Rc<RefCell<dyn Device>>>);

/// Sends each `gpu.launch_func` and `gpu.wait` that `machine` runs to `device`.
pub fn attach(machine: &mut Machine, device: Rc<RefCell<dyn Device>>) {
    *machine.state() = Attached(Some(device));
}

pub(super) fn attached(machine: &mut Machine) -> Option<Rc<RefCell<dyn Device>>> {
    machine.state::<Attached>().0.clone()
}

impl Eval for LaunchFunc {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let sizes = env.indices(&[self.grid_x, self.grid_y, self.grid_z], "the size of a grid")?;
        if let Some(size) = sizes.iter().find(|size| !(0..=i32::MAX.into()).contains(*size)) {
            bail!("a grid cannot have {size} blocks along an axis");
        }
        let (grid, arguments) = ([0, 1, 2].map(|axis| sizes[axis] as u32), env.data(&self.arguments));
        let machine = &mut *env.machine;
        match (attached(machine), machine.module.lookup(&self.kernel).map(|(kernel, _)| kernel)) {
            (Some(device), _) => {
                device.borrow_mut().launch(&machine.memory, self.kernel.path()[1], grid, &arguments)?;
            }
            (None, Some(kernel)) if kernel.is::<Func>(kernel.root()) => launch(machine, kernel, &arguments, grid)?,
            (None, Some(kernel)) if kernel.function_body().is_some() => programs(machine, kernel, &arguments, grid)?,
            _ => bail!("`{}` has no body, so it cannot be run", self.kernel),
        }
        Ok(Flow::Next(self.token.map(|_| Datum::other(())).into_iter().collect()))
    }
}

/// Runs a tile kernel at each point of `grid` in turn.
fn programs<'ir>(machine: &mut Machine<'ir>, kernel: &'ir Ir, arguments: &[Datum], grid: [u32; 3]) -> Result {
    let (grid, host) = (grid.map(|size| size as i32), *machine.state::<Program>());
    for id in (0..grid[2]).flat_map(|z| (0..grid[1]).flat_map(move |y| (0..grid[0]).map(move |x| [x, y, z]))) {
        *machine.state() = Program { id, grid };
        let place = || format!("in the program {id:?} of the grid {grid:?}");
        machine.call(kernel, arguments).map_err(|error| error.note(&Location::Unknown, place()))?;
    }
    *machine.state() = host;
    Ok(())
}
