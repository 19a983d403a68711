//! Programs that name their tunable sizes.
//!
//! A tile's shape is part of its type, so a size cannot be an argument. It is put into the text before that is parsed:
//!
//! ```text
//! // tegula.constant BLOCK = 1024, 256, 4096
//! // tegula.require BLOCK <= 2 * %size
//! // tegula.grid cdiv(%size, BLOCK)
//! func.func @add(%x: !tile.ptr<f32>, %size: i32) {
//!   %lanes = tile.range : tensor<${BLOCK}xi32>
//! ```
//!
//! A file with no such directive is a template too, which expands to itself.

mod expansion;
mod expression;
mod reader;
mod syntax;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::OnceLock;

use clap::Args;
use tegula_ir::{Diagnostic, Location, Result};
use tegula_runtime::{Argument, Contract, Signature};

pub(crate) use self::expansion::Expansion;
use self::expression::{Expression, Scope};
use crate::console::{Source, diagnostic};

/// A program's text, and what its directives say.
pub(crate) struct Template<'s> {
    source: &'s Source,
    constants: Vec<Constant>,
    requirements: Vec<Expression>,
    /// The programs along each axis; empty if the file does not say.
    grid: Vec<Expression>,
    holes: Vec<Hole>,
    /// The text with its strings and comments blank, once a function has been looked for.
    code: OnceLock<String>,
}

/// A named size.
pub(crate) struct Constant {
    pub(crate) name: String,
    /// The default, and then the others that are worth trying.
    pub(crate) values: Vec<i64>,
}

/// A `${...}` in the text.
struct Hole {
    bytes: Range<usize>,
    line: u32,
    column: u32,
    expression: Expression,
}

/// An entry's parameters, and the names that the text gives them.
struct Parameters {
    signature: Signature,
    names: Vec<String>,
}

/// The arguments of a launch, by name.
pub(crate) struct Arguments<'a> {
    parameters: Parameters,
    values: &'a [Argument],
}

impl<'s> Template<'s> {
    pub(crate) fn read(source: &'s Source) -> Result<Self> {
        reader::read(source)
    }

    pub(crate) fn constants(&self) -> &[Constant] {
        &self.constants
    }

    /// Names the `values` that `entry` is given.
    pub(crate) fn arguments<'a>(&self, entry: &Signature, values: &'a [Argument]) -> Arguments<'a> {
        let is_needed = self.grid.iter().chain(&self.requirements).any(Expression::needs_arguments);
        let unnamed = || Parameters { signature: entry.clone(), names: Vec::new() };
        Arguments { parameters: if is_needed { self.parameters(entry) } else { unnamed() }, values }
    }

    /// The place of the first requirement that `values` break. Without `arguments`, those that need some are passed
    /// over.
    pub(crate) fn broken_requirement(
        &self,
        values: &[i64],
        arguments: Option<&Arguments>,
    ) -> Result<Option<&Location>> {
        for requirement in self.requirements.iter().filter(|each| arguments.is_some() || !each.needs_arguments()) {
            if self.evaluate(requirement, values, arguments)? == 0 {
                return Ok(Some(&requirement.location));
            }
        }
        Ok(None)
    }

    /// Makes an error of a [broken requirement](Self::broken_requirement).
    pub(crate) fn check(&self, values: &[i64], arguments: Option<&Arguments>) -> Result {
        let Some(location) = self.broken_requirement(values, arguments)? else { return Ok(()) };
        Err(self.with_values(Diagnostic::new("this requirement is not met").at(location), values))
    }

    /// The number of programs along each axis, if the file says.
    pub(crate) fn grid(&self, values: &[i64], arguments: &Arguments) -> Result<Option<[u32; 3]>> {
        let mut grid = [1; 3];
        for (slot, axis) in grid.iter_mut().zip(&self.grid) {
            let bound = axis.bind(Scope { constants: values, parameters: Some(&arguments.parameters) })?;
            let fit = |size| bound.formula.programs(size).map_err(|cause| diagnostic(cause).at(&axis.location));
            *slot = bound.evaluate(arguments.values).and_then(fit).map_err(|error| self.with_values(error, values))?;
        }
        Ok((!self.grid.is_empty()).then_some(grid))
    }

    /// Adds what the file says of a launch to the `contract` of an entry, for these `values` of the constants.
    pub(crate) fn bind(&self, values: &[i64], entry: &Signature, contract: &mut Contract) -> Result {
        let parameters = self.parameters(entry);
        let scope = Scope { constants: values, parameters: Some(&parameters) };
        let formula = |expression: &Expression| Ok(expression.bind(scope)?.formula);
        let requirements = self.requirements.iter().filter(|each| each.needs_arguments());
        contract.grid = self.grid.iter().map(formula).collect::<Result<_>>()?;
        contract.requirements = requirements.map(formula).collect::<Result<_>>()?;
        contract.parameter_names = parameters.names.iter().map(|name| name[1..].into()).collect();
        Ok(())
    }

    fn evaluate(&self, expression: &Expression, values: &[i64], arguments: Option<&Arguments>) -> Result<i64> {
        let bound =
            expression.bind(Scope { constants: values, parameters: arguments.map(|given| &given.parameters) })?;
        bound.evaluate(arguments.map_or(&[], |given| given.values)).map_err(|error| self.with_values(error, values))
    }

    fn with_values(&self, error: Diagnostic, values: &[i64]) -> Diagnostic {
        self.describe(values).into_iter().fold(error, |error, note| error.note(&Location::Unknown, note))
    }

    /// A note that says what each constant is, unless there are none.
    fn describe(&self, values: &[i64]) -> Option<String> {
        let pairs = self.constants.iter().zip(values).map(|(constant, value)| format!("{} = {value}", constant.name));
        pairs.reduce(|all, next| all + ", " + &next).map(|all| format!("with {all}"))
    }
}

// The flag by which every tool that reads a program sets its constants.
#[derive(Args, Clone, Default)]
pub(crate) struct Definitions {
    /// Give a value to a constant that the file declares with `// tegula.constant`
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = parse_definition)]
    definitions: Vec<(String, i64)>,
}

fn parse_definition(text: &str) -> Result<(String, i64), String> {
    let (name, value) = text.split_once('=').ok_or("expected a name and a value, as in `-D BLOCK=64`")?;
    let value = value.trim().parse().map_err(|_| format!("`{value}` is not a whole number of 64 bits"))?;
    Ok((name.trim().into(), value))
}

impl Definitions {
    pub(crate) fn is_empty(&self) -> bool {
        self.definitions.is_empty()
    }

    /// The last value that was given for `name`.
    pub(crate) fn get(&self, name: &str) -> Option<i64> {
        self.definitions.iter().rev().find(|(other, _)| other == name).map(|(_, value)| *value)
    }

    /// The value of each constant of `template`: the one given, or else its default.
    pub(crate) fn values(&self, template: &Template) -> Result<Vec<i64>> {
        let names = || template.constants.iter().map(|constant| constant.name.as_str());
        if let Some((name, value)) = self.definitions.iter().find(|(name, _)| !names().any(|other| other == name)) {
            let error = Diagnostic::new(format!("`{}` has no constant `{name}` for `-D`", template.source.name));
            return Err(error
                .help(format!("declare it: `// tegula.constant {name} = {value}`"))
                .suggest(name, names()));
        }
        Ok(template.constants.iter().map(|constant| self.get(&constant.name).unwrap_or(constant.values[0])).collect())
    }

    /// The program that `source` stands for.
    pub(crate) fn expand<'s>(&self, source: &'s Source) -> Result<Expansion<'s>> {
        let template = Template::read(source)?;
        let values = self.values(&template)?;
        template.check(&values, None)?;
        template.expand(&values)
    }
}
