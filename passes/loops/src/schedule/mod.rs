//! Schedules as text: for each function, the steps to take on its loops, one a line.
//!
//! ```text
//! version 1
//! function @blur
//! split out.y 32 yo
//! compute-at rows out.yo      # a strip of rows at a time
//! parallelize out.yo
//! ```

mod line;
pub(crate) mod passes;
#[cfg(test)]
mod tests;

use std::fmt;

use tegula_ir::{Diagnostic, Ir, Location, Name, Result};

use self::line::{FORMS, Words};
use crate::lift::Function;
use crate::steps::Step;
use crate::tree::{Node, Program};

/// The version of the text that this release writes. It reads every earlier one too.
const VERSION: u32 = 1;

/// The steps to take on the loops of a module.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    sections: Vec<Section>,
    pub(crate) predicted_seconds: Option<f64>,
}

/// A block that has loops: its function, and its place from 1 among those of that function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    function: Name,
    block: usize,
}

/// The steps for one block.
#[derive(Clone, Debug)]
struct Section {
    /// If there is none, the first block that has loops, of the only function that has any.
    place: Option<Place>,
    location: Location,
    /// The loops that the steps start from, which are printed as a comment.
    loops: String,
    steps: Vec<(Step, Location)>,
}

impl Schedule {
    /// Reads the text of a schedule, which errors say is from `file`.
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let (mut schedule, file) = (Self::default(), Name::new(file));
        for (text, line) in text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')).zip(1..) {
            let mut words = Words::new(text, file, line);
            if words.is_empty() {
                continue;
            }
            let keyword = words.word("a step")?;
            let Some(form) = FORMS.iter().find(|form| form.split(' ').next() == Some(keyword)) else {
                let keywords = || FORMS.iter().filter_map(|form| form.split(' ').next());
                let all = format!("a line starts with one of: {}", keywords().collect::<Vec<_>>().join(", "));
                return Err(words
                    .error(format!("there is no step `{keyword}`"))
                    .help(all)
                    .suggest(keyword, keywords()));
            };
            let read = schedule.read_line(keyword, &mut words).and_then(|()| words.finish());
            read.map_err(|error| error.help(format!("write `{form}`")))?;
        }
        Ok(schedule)
    }

    fn read_line(&mut self, keyword: &str, words: &mut Words) -> Result {
        let location = words.location();
        let section = |place| Section { place, location: location.clone(), loops: String::new(), steps: Vec::new() };
        if let Some(step) = words.step(keyword)? {
            let mut last = self.sections.pop().unwrap_or_else(|| section(None));
            last.steps.push((step, location.clone()));
            self.sections.push(last);
        } else if keyword == "function" {
            let function = words.symbol()?;
            let block = if words.is_empty() { 1 } else { words.number(1..=i32::MAX.into())? };
            self.sections.push(section(Some(Place { function, block })));
        } else if let version @ 2.. = words.number::<u32>(1..=i32::MAX.into())? {
            return Err(words.error(format!("this release reads schedules up to version {VERSION}, not {version}")));
        }
        Ok(())
    }

    /// The steps for every block, in order.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.sections.iter().flat_map(|section| &section.steps).map(|(step, _)| step)
    }

    /// How long a cost model thinks that the scheduled loops take, if a search found the schedule.
    pub fn predicted_seconds(&self) -> Option<f64> {
        self.predicted_seconds
    }

    /// Takes each step on the loops of `module`, which is unchanged if one is not legal. Gives the same steps, with each
    /// block named and its loops described.
    pub fn apply(&self, module: &mut Ir) -> Result<Self> {
        let (mut changed, mut taken, mut places) = (module.clone(), Self::default(), Vec::new());
        for_each_block(&mut changed, |place, _, program| {
            let is_here = |section: &&Section| section.place.map_or(places.is_empty(), |named| named == place);
            let steps: Vec<_> = self.sections.iter().filter(is_here).flat_map(|section| &section.steps).collect();
            taken.add(place, program, steps.iter().map(|(step, _)| step.clone()));
            places.push(place);
            steps.iter().try_for_each(|(step, at)| program.apply(step).map_err(|error| refusal(step, at, &error)))
        })?;
        self.sections.iter().try_for_each(|section| section.check_place(&places))?;
        *module = changed;
        Ok(taken)
    }

    /// Adds the steps for a block whose loops are `program`.
    pub(crate) fn add(&mut self, place: Place, program: &Program, steps: impl IntoIterator<Item = Step>) {
        let steps = steps.into_iter().map(|step| (step, Location::Unknown)).collect();
        let loops = program.to_string();
        self.sections.push(Section { place: Some(place), location: Location::Unknown, loops, steps });
    }

    /// The same schedule, with other steps for one block, which are predicted to take `loss` seconds longer.
    pub(crate) fn with(&self, place: Place, steps: &[Step], loss: f64) -> Self {
        let mut other =
            Self { predicted_seconds: self.predicted_seconds.map(|seconds| seconds + loss), ..self.clone() };
        for section in other.sections.iter_mut().filter(|section| section.place == Some(place)) {
            section.steps = steps.iter().map(|step| (step.clone(), Location::Unknown)).collect();
        }
        other
    }
}

/// The error of a step, moved to its line in the schedule. What it pointed at in the program becomes notes.
fn refusal(step: &Step, at: &Location, error: &Diagnostic) -> Diagnostic {
    let moved = Diagnostic::new(format!("in `{step}`: {}", error.message())).at(at);
    let own = (error.location().position().is_some()).then(|| (error.location().clone(), "at this op".to_owned()));
    let noted = own.iter().chain(error.notes()).fold(moved, |moved, (location, note)| moved.note(location, note));
    error.advice().into_iter().fold(noted, Diagnostic::help)
}

impl Section {
    /// Checks that it is for just one of `places`.
    fn check_place(&self, places: &[Place]) -> Result {
        let error = |message: String| Diagnostic::new(message).at(&self.location);
        let Some(Place { function, block }) = self.place else {
            return match places.iter().find(|other| other.function != places[0].function) {
                _ if places.is_empty() => Err(error("the program has no affine loops to schedule".into())),
                Some(other) => Err(error("several functions have loops, and the schedule names none".into())
                    .help(format!("start with a line such as `function @{}`", other.function))),
                None => Ok(()),
            };
        };
        match places.iter().filter(|place| place.function == function).count() {
            0 => Err(error(format!("there is no function `@{function}` with affine loops"))
                .suggest(&function, places.iter().map(|place| place.function.as_str()))),
            count if block > count => {
                let plural = if count == 1 { "" } else { "s" };
                Err(error(format!("`@{function}` has loops in {count} block{plural}, not in {block}")))
            }
            _ => Ok(()),
        }
    }
}

/// Lets `change` work on each block of `module` that has affine loops, in an order that the text of `module` decides.
/// It is given the block's function too.
pub(crate) fn for_each_block(module: &mut Ir, mut change: impl FnMut(Place, &Ir, &mut Program) -> Result) -> Result {
    if module.function_body().is_some() {
        let error = Diagnostic::new("a schedule is for a whole module, whose calls decide which buffers may overlap");
        return Err(error.help("take the pass out of `func.func(...)`"));
    }
    let describe = |op| {
        let child = module.nested(op).filter(|child| child.function_body().is_some())?;
        let lifting = Function { writes_names: true, ..Function::in_module(module, child) };
        Some((op, child.symbol_name(child.root())?, lifting))
    };
    for (op, function, lifting) in module.walk(module.root()).filter_map(describe).collect::<Vec<_>>() {
        let ir = module.nested_mut(op).expect("a function is isolated");
        let mut block = 0;
        lifting.rewrite_inside(ir, ir.root(), &mut |ir, program| {
            if !program.walk().iter().any(|(_, node)| matches!(node, Node::Loop(_))) {
                return Ok(());
            }
            block += 1;
            change(Place { function, block }, ir, program)
        })?;
    }
    Ok(())
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "version {VERSION}")?;
        for section in &self.sections {
            match section.place {
                Some(Place { function, block: 1 }) => writeln!(f, "\nfunction {}", line::symbol(function))?,
                Some(Place { function, block }) => writeln!(f, "\nfunction {} {block}", line::symbol(function))?,
                None => {}
            }
            section.loops.lines().try_for_each(|line| writeln!(f, "# {line}"))?;
            section.steps.iter().try_for_each(|(step, _)| writeln!(f, "{step}"))?;
        }
        Ok(())
    }
}
