//! What can watch the passes run.

use std::fmt;
use std::time::{Duration, Instant};

use tegula_ir::{Diagnostic, Ir, Location, Observer, ParseOptions, Pass, PrintOptions, Registry, Result};

use super::Flags;
use crate::console;

/// Prints the IR around the passes that the flags choose.
pub(super) struct Dumps<'a> {
    flags: &'a Flags,
    printing: &'a PrintOptions,
    /// The input of the running pass, if it is to be printed only after a change.
    input: Option<String>,
}

impl<'a> Dumps<'a> {
    pub(super) fn new(flags: &'a Flags, printing: &'a PrintOptions) -> Self {
        Self { flags, printing, input: None }
    }

    fn is_wanted_after(&self, pass: &Pass) -> bool {
        let Flags { mlir_print_ir_after_all: all, mlir_print_ir_after: named, .. } = self.flags;
        *all || named.iter().any(|name| name == pass.name())
            || (self.flags.mlir_print_ir_after_change && named.is_empty())
    }

    fn dump(&self, when: &str, pass: &Pass, ir: &Ir) {
        console::remark(format_args!(
            "// -----// IR Dump {when} {} //----- //\n{}\n",
            pass.name(),
            ir.print(self.printing)
        ));
    }
}

impl Observer for Dumps<'_> {
    fn before(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
        if self.flags.mlir_print_ir_before_all || self.flags.mlir_print_ir_before.iter().any(|name| name == pass.name())
        {
            self.dump("Before", pass, ir);
        }
        let is_compared = self.flags.mlir_print_ir_after_change && self.is_wanted_after(pass);
        self.input = is_compared.then(|| ir.print(self.printing));
        Ok(())
    }

    fn after(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
        if self.is_wanted_after(pass) && self.input.take().is_none_or(|input| input != ir.print(self.printing)) {
            self.dump("After", pass, ir);
        }
        Ok(())
    }
}

/// Adds up the time of each pass, its verification included.
#[derive(Default)]
pub(super) struct Timer {
    totals: Vec<(&'static str, Duration)>,
    pass_start: Option<Instant>,
}

impl Timer {
    pub(super) fn time<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        self.add(name, start.elapsed());
        result
    }

    fn add(&mut self, name: &'static str, time: Duration) {
        match self.totals.iter_mut().find(|(other, _)| *other == name) {
            Some((_, total)) => *total += time,
            None => self.totals.push((name, time)),
        }
    }
}

impl Observer for Timer {
    fn before(&mut self, _: &'static Pass, _: &Ir) -> Result {
        self.pass_start = Some(Instant::now());
        Ok(())
    }

    fn after(&mut self, pass: &'static Pass, _: &Ir) -> Result {
        self.add(pass.name(), self.pass_start.map_or(Duration::ZERO, |start| start.elapsed()));
        Ok(())
    }
}

impl fmt::Display for Timer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let total: Duration = self.totals.iter().map(|(_, time)| time).sum();
        self.totals.iter().chain(&[("total", total)]).try_for_each(|(name, time)| {
            writeln!(f, "{:9.4} s {:6.1}%  {name}", time.as_secs_f64(), 100.0 * time.div_duration_f64(total))
        })
    }
}

/// Checks that nothing is lost in text.
pub(super) struct RoundTrip<'a> {
    pub(super) registry: &'a Registry,
    pub(super) allow_unregistered: bool,
}

impl RoundTrip<'_> {
    /// The generic form spells out everything, so it is the one that is compared.
    pub(super) fn check(&self, ir: &Ir, subject: &str) -> Result {
        let generic = PrintOptions { generic: true, locations: false };
        let reading = ParseOptions { allow_unregistered: self.allow_unregistered, ..ParseOptions::default() };
        let wanted = ir.print(&generic);
        for (form, text) in [("custom", &ir.to_string()), ("generic", &wanted)] {
            let failure = |how: &str| Diagnostic::new(format!("the {form} form of {subject} {how}"));
            let got = self.registry.parse_with(text, "<printed>", &reading).map_err(|error| {
                failure("does not parse").note(&Location::Unknown, error.render(false, |_| Some(text.clone())))
            })?;
            // Subscripts such as `[%i, %i]` do not say how their map numbers its operands, nor how often it takes each.
            let may_renumber = form == "custom" && got.to_string() == *text;
            let is_kept = |(was, now): &(&str, &str)| was == now || (may_renumber && was.contains("\"affine."));
            let got = got.print(&generic);
            let lines = |text| str::lines(text).chain([""]);
            if let Some((before, after)) = lines(&wanted).zip(lines(&got)).find(|pair| !is_kept(pair)) {
                let change = format!("was: {}\nnow: {}", before.trim(), after.trim());
                return Err(failure("changes when it is read back").note(&Location::Unknown, change));
            }
        }
        Ok(())
    }
}

impl Observer for RoundTrip<'_> {
    fn after(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
        self.check(ir, &format!("the output of `{}`", pass.name()))
    }
}
