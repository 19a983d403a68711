//! The ways to compile one file for one target: its constants' values, and on a GPU its warps and stages.
//!
//! What a flag fixes has one value only. `tegula tune` searches the rest, and `tegula run` takes what that found.

use std::ops::RangeInclusive;

use tegula_ir::{Diagnostic, Ir, Location, Registry, Result};
use tegula_runtime::Argument;
use tegula_runtime::gpu::Properties;

use super::{Compiling, Device, Flags};
use crate::console::{self, Source};
use crate::template::{Arguments, Template};
use crate::tune::{Axis, Key, Point, Records, Space, Winner};
use crate::{Compiler, Entry, Target};

const WARPS: [i64; 5] = [1, 2, 4, 8, 16];
const STAGES: RangeInclusive<i64> = 1..=6;

/// The names of a GPU's axes are those of their flags, which no constant can have.
const GPU_AXES: [&str; 2] = ["num-warps", "num-stages"];

pub(super) struct Variants<'a> {
    registry: &'a Registry,
    flags: &'a Flags,
    source: &'a Source,
    template: Template<'a>,
    target: Target,
    /// An axis for each constant, and then the GPU's.
    pub(super) space: Space,
}

/// A program that is compiled for its arguments.
pub(super) struct Ready<T> {
    pub(super) code: T,
    pub(super) entry: Entry,
    pub(super) arguments: Vec<Argument>,
    pub(super) grid: [u32; 3],
    pub(super) compiling: Compiling,
}

impl<'a> Variants<'a> {
    pub(super) fn new(registry: &'a Registry, flags: &'a Flags, source: &'a Source, target: Target) -> Result<Self> {
        crate::cli::refuse_ptx(source)?;
        let (template, definitions) = (Template::read(source)?, &flags.program.definitions);
        let axis = |name, fixed: Option<i64>, default, others: &[i64]| match fixed {
            Some(_) => Axis::new(name, fixed, []),
            None => Axis::new(name, default, others.iter().copied()),
        };
        let constants = template.constants().iter().zip(definitions.values(&template)?);
        let mut axes: Vec<_> = constants
            .map(|(each, default)| axis(&each.name, definitions.get(&each.name), Some(default), &each.values))
            .collect();
        if target.is_gpu() {
            let options = flags.gpu.options();
            axes.push(axis(GPU_AXES[0], options.warps.map(i64::from), None, &WARPS));
            axes.push(axis(GPU_AXES[1], options.stages.map(i64::from), None, &Vec::from_iter(STAGES)));
        }
        Ok(Self { registry, flags, source, template, target, space: Space::new(axes) })
    }

    /// Whether the file has a constant with values to choose from, which no flag fixes.
    pub(super) fn has_sizes(&self) -> bool {
        self.space.fixed()[..self.template.constants().len()].contains(&None)
    }

    fn values(&self, point: &Point) -> Vec<i64> {
        point[..self.template.constants().len()].iter().flatten().copied().collect()
    }

    pub(super) fn parse(&self, point: &Point) -> Result<(Ir, Entry)> {
        let (values, program) = (self.values(point), &self.flags.program);
        let parsed = self.template.expand(&values).and_then(|text| program.parse_expansion(self.registry, &text));
        // A requirement that is not met is the better explanation.
        let mut module = parsed.or_else(|error| self.template.check(&values, None).and(Err(error)))?;
        let entry = Entry::select(self.registry, &mut module, program.entry.as_deref())?;
        Ok((module, entry))
    }

    pub(super) fn name<'v>(&self, entry: &Entry, arguments: &'v [Argument]) -> Arguments<'v> {
        self.template.arguments(entry.signature(), arguments)
    }

    /// Whether `point` breaks no requirement. One that cannot be evaluated is left for [`grid`](Self::grid) to report.
    pub(super) fn allows(&self, point: &Point, arguments: &Arguments) -> bool {
        !matches!(self.template.broken_requirement(&self.values(point), Some(arguments)), Ok(Some(_)))
    }

    /// Checks the requirements, and gives the grid of the flag, or else of the file.
    pub(super) fn grid(&self, point: &Point, arguments: &Arguments) -> Result<[u32; 3]> {
        let values = self.values(point);
        self.template.check(&values, Some(arguments))?;
        self.flags.grid.map_or_else(|| Ok(self.template.grid(&values, arguments)?.unwrap_or([1; 3])), Ok)
    }

    pub(super) fn compiler(&self, point: &Point) -> Compiler<'a> {
        let mut options = self.flags.gpu.options();
        if let [warps, stages] = point[self.template.constants().len()..] {
            [options.warps, options.stages] = [warps, stages].map(|count| count?.try_into().ok());
        }
        self.flags.compiler(self.registry, self.target).with_options(options)
    }

    /// The flags that choose `point`.
    pub(super) fn spell(&self, point: &Point) -> Vec<String> {
        let spell = |(name, value)| match GPU_AXES.contains(&name) {
            true => format!("--{name} {value}"),
            false => format!("-D {name}={value}"),
        };
        self.space.settings(point).map(spell).collect()
    }

    /// The flags that were given which change the code of every point.
    pub(super) fn switches(&self) -> impl Iterator<Item = String> {
        let Flags { program, gpu, .. } = self.flags;
        let switches = [
            ("--fast-math", program.fast_math),
            ("--no-egraph", program.no_egraph),
            ("--no-bulk-copies", gpu.no_bulk_copies),
        ];
        switches.into_iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag.into())
    }

    /// What a winner for these arguments holds for, on `gpu` or else on this processor.
    pub(super) fn key(&self, gpu: Option<&Properties>, entry: &Entry, arguments: &[Argument]) -> Key {
        let machine = gpu.map_or_else(|| Key::processor(self.flags.threads), |gpu| gpu.name.clone());
        let mut flags = vec![format!("--target {}", self.target)];
        flags.extend(self.spell(&self.space.fixed()).into_iter().chain(self.switches()));
        flags.extend(self.flags.grid.map(|[x, y, z]| format!("--grid {x},{y},{z}")));
        Key::new(machine, &self.source.text, &entry.signature().name, flags, arguments)
    }

    /// The winner of an earlier search. A record that cannot be used is only warned of.
    pub(super) fn recall(&self, key: impl FnOnce() -> Key) -> Option<Winner> {
        let found = Records::of_user().ok()?.find(key, &self.space);
        found.inspect_err(|warning| console::report(warning, None)).ok().flatten()
    }

    /// Reads the arguments, and has `compile` make code of the variant that was tuned for them, or else of the default.
    pub(super) fn prepare<T>(
        &self,
        gpu: Option<&Properties>,
        compile: impl Fn(&Compiler, Ir, &Entry) -> Result<T>,
    ) -> Result<Ready<T>> {
        let (mut compiling, default) = (Compiling::default(), self.space.default_point());
        let (module, entry) = compiling.step(|| self.parse(&default))?;
        // A wrong argument should not have to wait for the compiler.
        let arguments = entry.parse_arguments(&self.flags.arguments)?;
        let build = |point: &Point, (mut module, entry): (Ir, Entry)| {
            entry.check(&arguments)?;
            let (grid, compiler) = (self.grid(point, &self.name(&entry, &arguments))?, self.compiler(point));
            self.flags.schedule(&compiler, &mut module, &entry, &arguments)?;
            Ok((compile(&compiler, module, &entry)?, entry, grid, compiler.has_only_recalled()))
        };
        let tuned = compiling.step(|| {
            let point = self.tuned(|| self.key(gpu, &entry, &arguments))?;
            let built = self.parse(&point).and_then(|parsed| build(&point, parsed));
            Some((built.inspect_err(|error| self.warn_of_stale(&point, error)).ok()?, self.spell(&point).join(" ")))
        });
        let ((code, entry, grid, is_cached), tuned) = match tuned {
            Some((built, flags)) => (built, Some(flags)),
            None => (compiling.step(|| build(&default, (module, entry)))?, None),
        };
        Ok(Ready { code, entry, arguments, grid, compiling: Compiling { is_cached, tuned, ..compiling } })
    }

    fn tuned(&self, key: impl FnOnce() -> Key) -> Option<Point> {
        let Flags { chosen, untuned, device, schedule, .. } = self.flags;
        let is_timed = matches!(device, Device::Cpu | Device::Cuda);
        let may_be_tuned = is_timed && !untuned && schedule.given().is_none() && self.space.has_choices();
        chosen.clone().or_else(|| Some(may_be_tuned.then(|| self.recall(key))??.point))
    }

    /// A record outlasts the compiler that it was made with.
    fn warn_of_stale(&self, point: &Point, error: &Diagnostic) {
        let flags = self.spell(point).join(" ");
        let warning = Diagnostic::warning(format!("the tuned `{flags}` cannot be compiled, so the defaults are used"));
        console::report(
            &warning.note(&Location::Unknown, error.message()).help("`tegula tune --again` searches again"),
            None,
        );
    }
}
