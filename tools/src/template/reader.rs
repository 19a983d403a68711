//! Finding the directives, the holes and the names of parameters in a file.

use tegula_ir::{Diagnostic, Location, Name, Position, Result};
use tegula_runtime::Signature;

use super::syntax::{Cursor, value_name};
use super::{Constant, Hole, Parameters, Template};
use crate::console::Source;

const PREFIX: &str = "tegula.";
const DIRECTIVES: [&str; 3] = ["constant", "grid", "require"];

const CONSTANT_LIMIT: usize = 64;
const VALUE_LIMIT: usize = 256;
const REQUIREMENT_LIMIT: usize = 64;

struct Line<'s> {
    text: &'s str,
    /// The bytes of the file before it.
    offset: usize,
    start: Position,
}

struct Directive<'s> {
    name: &'s str,
    location: Location,
    rest: Cursor<'s>,
}

pub(super) fn read(source: &Source) -> Result<Template<'_>> {
    let (constants, requirements, grid, holes, code) = Default::default();
    let mut template = Template { source, constants, requirements, grid, holes, code };
    // Most files end here, after one quick pass.
    if !source.text.contains(PREFIX) {
        return Ok(template);
    }
    let mut directives: Vec<_> = lines(source).filter_map(Directive::on).collect();
    // A comment may start with `tegula.jit`. Only beside a directive, or if it is nearly one, is that a mistake.
    if directives.iter().all(|directive| directive.unknown().advice().is_none()) {
        return Ok(template);
    }
    directives.sort_by_key(|directive| directive.name != "constant");
    directives.into_iter().try_for_each(|directive| template.obey(directive))?;
    lines(source).try_for_each(|line| template.find_holes(&line))?;
    Ok(template)
}

/// As for the parser, a carriage return by itself ends a comment, but does not count as a line.
fn lines(source: &Source) -> impl Iterator<Item = Line<'_>> {
    let text = source.text.strip_prefix('\u{feff}').unwrap_or(&source.text);
    let (mut offset, mut start) =
        (source.text.len() - text.len(), Position { file: Name::new(&source.name), line: 1, column: 1 });
    text.split_inclusive(['\n', '\r']).map(move |text| {
        let line = Line { text: text.trim_end(), offset, start };
        offset += text.len();
        (start.line, start.column) =
            if text.ends_with('\n') { (start.line + 1, 1) } else { (start.line, start.column + text.len() as u32) };
        line
    })
}

impl<'s> Directive<'s> {
    fn on(line: Line<'s>) -> Option<Self> {
        let mut rest = Cursor::new(line.text, line.start, 0);
        let location = rest.eat("//").then(|| rest.location())?;
        let name = rest.eat(PREFIX).then(|| rest.name())??;
        Some(Self { name, location, rest })
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(&self.location)
    }

    /// The error for a name that is not known, with advice if it is near one that is.
    fn unknown(&self) -> Diagnostic {
        self.error(format!("this version has no directive `{PREFIX}{}`", self.name)).suggest(self.name, DIRECTIVES)
    }
}

impl Template<'_> {
    fn obey(&mut self, mut directive: Directive) -> Result {
        match directive.name {
            "constant" if self.constants.len() == CONSTANT_LIMIT => {
                return Err(directive.error(format!("a file has at most {CONSTANT_LIMIT} constants")));
            }
            "require" if self.requirements.len() == REQUIREMENT_LIMIT => {
                return Err(directive.error(format!("a file has at most {REQUIREMENT_LIMIT} requirements")));
            }
            "grid" if !self.grid.is_empty() => {
                return Err(directive.error("a file has one grid").note(&self.grid[0].location, "this is the other"));
            }
            "constant" => self.declare(&mut directive.rest)?,
            "require" => self.requirements.push(directive.rest.expression(&self.constants)?),
            "grid" => self.read_grid(&mut directive.rest)?,
            _ => return Err(directive.unknown()),
        }
        directive.rest.expect_end()
    }

    fn declare(&mut self, rest: &mut Cursor) -> Result {
        let location = rest.location();
        let name = rest.name().ok_or_else(|| rest.error("expected a name, as in `BLOCK = 64, 128`"))?;
        if self.constants.iter().any(|other| other.name == name) {
            return Err(Diagnostic::new(format!("`{name}` is declared twice")).at(&location));
        }
        rest.expect("=")?;
        let mut values = vec![rest.number()?];
        while rest.eat(",") {
            if values.len() == VALUE_LIMIT {
                return Err(rest.error(format!("a constant has at most {VALUE_LIMIT} values")));
            }
            values.push(rest.number()?);
        }
        self.constants.push(Constant { name: name.into(), values });
        Ok(())
    }

    fn read_grid(&mut self, rest: &mut Cursor) -> Result {
        while self.grid.is_empty() || rest.eat(",") {
            if self.grid.len() == 3 {
                return Err(rest.error("a grid has at most three axes"));
            }
            self.grid.push(rest.expression(&self.constants)?);
        }
        Ok(())
    }

    fn find_holes(&mut self, line: &Line) -> Result {
        for (start, opening) in code(line.text).match_indices("${") {
            let mut rest = Cursor::new(line.text, line.start, start + opening.len());
            let expression = rest.expression(&self.constants)?;
            let bytes = line.offset + start..line.offset + rest.offset() + 1;
            rest.expect("}")?;
            self.holes.push(Hole {
                bytes,
                line: line.start.line,
                column: line.start.column + start as u32,
                expression,
            });
        }
        Ok(())
    }

    /// The IR does not keep the names of parameters, so they are read from the heading of `entry`.
    pub(super) fn parameters(&self, entry: &Signature) -> Parameters {
        let text = &self.source.text;
        let code = self.code.get_or_init(|| text.split_inclusive(['\n', '\r']).map(code).collect());
        let heading = |symbol: String| {
            let mut places = text.match_indices(&symbol).filter(|&(start, _)| code[start..].starts_with('@'));
            places.find_map(|(start, _)| declared(&code[start + symbol.len()..]))
        };
        let spellings = [format!("@{}", entry.name), format!("@\"{}\"", entry.name)];
        let mut names = spellings.into_iter().find_map(heading).unwrap_or_default();
        // A lowered function has those of its launch besides.
        names.truncate(entry.parameters.len());
        Parameters { signature: entry.clone(), names }
    }
}

/// `line`, with a space for each byte of a string or a comment.
fn code(line: &str) -> String {
    let (mut code, mut in_string, mut is_escaped) = (String::new(), false, false);
    for (offset, c) in line.char_indices() {
        if in_string {
            (in_string, is_escaped) = (is_escaped || c != '"', !is_escaped && c == '\\');
            code.extend(std::iter::repeat_n(' ', c.len_utf8()));
        } else if line[offset..].starts_with("//") {
            return code + &" ".repeat(line.len() - offset);
        } else {
            in_string = c == '"';
            code.push(c);
        }
    }
    code
}

/// The names in the list of parameters that `code` starts with.
fn declared(code: &str) -> Option<Vec<String>> {
    let list = code.trim_start().strip_prefix('(')?;
    let mut depth = 1;
    let list = &list[..list.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    })?];
    // A call has the same form, but no types among its operands.
    let names = list.split(',').filter_map(|parameter| Some(parameter.split_once(':')?.0.trim()));
    let names: Vec<_> = names.filter(|name| value_name(name).is_some()).map(String::from).collect();
    (!names.is_empty()).then_some(names)
}
