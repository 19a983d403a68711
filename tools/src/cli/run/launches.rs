//! A run on `sim` or `cuda` of a host function, which launches kernels.

use std::cell::RefCell;
use std::io;
use std::num::NonZeroUsize;
use std::rc::Rc;

use serde_json::json;
use tegula_dialects::gpu::{self as dialect, Device as _};
use tegula_ir::interp::Machine;
use tegula_ir::{Ir, Result, ensure};
use tegula_runtime::gpu::{Allocation, Counters, Device, Stream};
use tegula_runtime::{Argument, Scalar};

use super::resident::sweep;
use super::variants::Ready;
use super::{Flags, Outcome, Report};
use crate::Entry;
use crate::gpu::Ptx;
use crate::interpret::{export, import, launch};
use crate::launcher::{Launcher, Tally};

/// A host function, with its kernels on a device.
pub(super) struct Host<'a> {
    module: &'a Ir,
    entry: &'a Entry,
    launcher: Rc<RefCell<Launcher>>,
    sweep: Option<Allocation>,
}

pub(super) fn run(device: &Device, ready: Ready<(Ir, Ptx)>, flags: &Flags) -> Result<Outcome> {
    let Ready { code: (module, ptx), entry, mut arguments, grid, compiling } = ready;
    let host = Host::new(device, &module, &entry, ptx, flags.threads, flags.cold)?;
    let (run_seconds, results) = host.time(&mut arguments, grid, flags.repeat.get())?;
    Ok(outcome(device, &host.launcher.borrow(), Report::new(compiling, run_seconds), arguments, &results, flags))
}

impl<'a> Host<'a> {
    pub(super) fn new(
        device: &Device,
        module: &'a Ir,
        entry: &'a Entry,
        ptx: Ptx,
        threads: Option<NonZeroUsize>,
        cold: bool,
    ) -> Result<Self> {
        let launcher = Launcher::new(device, ptx, threads)?;
        let sweep = launcher.on_stream(|_| sweep(device, cold))?;
        Ok(Self { module, entry, launcher: Rc::new(RefCell::new(launcher)), sweep })
    }

    /// Gives the seconds of each run and the results of the last, whose buffers it leaves in `arguments`.
    pub(super) fn time(
        &self,
        arguments: &mut [Argument],
        grid: [u32; 3],
        runs: usize,
    ) -> Result<(Vec<f64>, Vec<Scalar>)> {
        let Self { module, entry, launcher, sweep } = self;
        ensure!(grid == [1; 3], "`@{}` launches its own kernels, so it takes no `--grid`", entry.signature().name);
        let (mut run_seconds, mut results) = (Vec::new(), Vec::new());
        for remaining in (0..runs).rev() {
            let mut machine = Machine::new(module);
            dialect::attach(&mut machine, launcher.clone());
            let (data, addresses) = import(&mut machine, entry, arguments)?;
            launcher.borrow_mut().reset();
            for (position, address) in addresses.iter().enumerate().filter_map(|(at, address)| Some((at, (*address)?)))
            {
                launcher.borrow_mut().send(&machine.memory, address, &format!("argument {position}"))?;
            }
            launcher.borrow().on_stream(|stream| sweep.iter().try_for_each(|sweep| stream.fill(sweep, 0)))?;

            let start = launcher.borrow().on_stream(Stream::record)?;
            let returned = launch(&mut machine, entry.function(module)?, &data, grid, &mut io::stdout())?;
            run_seconds.push(launcher.borrow().on_stream(|stream| stream.record()?.seconds_since(&start))?);
            if remaining == 0 {
                launcher.borrow_mut().wait(&mut machine.memory)?;
                results = export(&mut machine, entry, arguments, addresses, returned)?;
            }
        }
        Ok((run_seconds, results))
    }
}

fn outcome(
    device: &Device,
    launcher: &Launcher,
    mut report: Report,
    arguments: Vec<Argument>,
    results: &[Scalar],
    flags: &Flags,
) -> Outcome {
    let mut total = Counters::default();
    launcher.tallies().filter_map(|(_, tally)| tally.counters).for_each(|counters| total += counters);
    let launches = launcher.tallies().map(|(_, tally)| tally.launches).sum();
    report.add("device", json!(device.properties().name));
    report.add("launches", json!(launches));
    if device.properties().is_simulated {
        report.add("counters", total.named().collect());
    }
    let mut output: String = results.iter().map(|result| format!("{result}\n")).collect();
    if flags.profile {
        output += &table(launcher.tallies().chain([("total", Tally { launches, counters: Some(total) })]).collect());
    }
    Outcome { arguments, output, report }
}

/// A row for each kernel.
fn table(rows: Vec<(&str, Tally)>) -> String {
    let columns =
        |tally: Tally| [("launches", tally.launches)].into_iter().chain(tally.counters.unwrap_or_default().named());
    let first = rows.iter().map(|(name, _)| name.len()).fold("kernel".len(), usize::max);
    let headings: String = columns(Tally::default()).map(|(heading, _)| format!("  {heading}")).collect();
    let row = |&(name, tally): &(&str, Tally)| {
        let cells: String = columns(tally).map(|(heading, count)| format!("  {count:>0$}", heading.len())).collect();
        format!("{name:first$}{cells}\n")
    };
    format!("{:first$}{headings}\n", "kernel") + &rows.iter().map(row).collect::<String>()
}
