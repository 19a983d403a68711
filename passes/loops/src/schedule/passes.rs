//! The passes that find a schedule, and that apply one.

use std::fs;

use tegula_ir::{Diagnostic, Ir, PassContext, Result, ensure, pass};

use super::Schedule;
use crate::search::{Autoscheduler, CostModel, Cpu, Gpu, Space, Strategy};

/// Searches for the fastest schedule of each function's affine loops, and applies it.
#[pass("autoschedule", module)]
#[allow(clippy::too_many_arguments, reason = "they are the pass's options")]
pub(crate) fn autoschedule(
    ir: &mut Ir,
    context: &PassContext,
    /// Which choices to try.
    search: Strategy,
    /// Schedules for a GPU, and not for a CPU.
    gpu: bool,
    /// The width of a CPU's vector registers.
    #[default(256)]
    vector_bits: u32,
    /// How many vector registers a CPU has.
    #[default(16)]
    vector_registers: u32,
    /// How many cores a CPU has.
    #[default(8)]
    cores: u16,
    /// The KiB in each of a CPU's three levels of cache. By default, 32, 512 and 16384.
    caches: Option<Vec<u32>>,
    /// Shows the schedule, as a remark.
    print: bool,
) -> Result {
    let mut cpu = Cpu { vector_bits, vector_registers, cores: cores.into(), ..Cpu::default() };
    ensure!(
        vector_bits.is_power_of_two() && (64..=2048).contains(&vector_bits),
        "`vector-bits` must be a power of two from 64 to 2048"
    );
    ensure!(cores > 0, "`cores` must be at least 1");
    match caches.as_deref() {
        None => {}
        Some(sizes @ &[first, second, third]) if !sizes.contains(&0) => {
            cpu.caches = [first, second, third].map(|size| u64::from(size) << 10)
        }
        Some(_) => return Err(Diagnostic::new("`caches` must be three sizes, none of them zero")),
    }
    let device = Gpu::default();
    let (space, model): (&dyn Space, &dyn CostModel) = if gpu { (&device, &device) } else { (&cpu, &cpu) };
    let found = Autoscheduler { space, model, search: &*search.search() }.schedule(ir, 0)?;
    for schedule in found.iter().filter(|_| print) {
        context.report(ir, Diagnostic::remark(format!("the schedule is:\n{}", schedule.to_string().trim_end())));
    }
    Ok(())
}

/// Applies a schedule to each function's affine loops, or says which step is not legal and why.
#[pass("apply-schedule", module)]
pub(crate) fn apply_schedule(
    ir: &mut Ir,
    /// The file that holds the schedule.
    file: Option<String>,
    /// The schedule itself, with `;` between its lines.
    steps: Option<String>,
) -> Result {
    let schedule = match (file, steps) {
        (Some(file), None) => {
            let unreadable = |cause| Diagnostic::new(format!("cannot read the schedule in `{file}`: {cause}"));
            Schedule::parse(&fs::read_to_string(&file).map_err(unreadable)?, &file)?
        }
        (None, Some(steps)) => Schedule::parse(&steps.replace(';', "\n"), "<steps>")?,
        _ => return Err(Diagnostic::new("`apply-schedule` takes either `file` or `steps`")),
    };
    schedule.apply(ir).map(drop)
}
