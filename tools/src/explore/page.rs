//! The page's HTML: a list of steps, the source files, and a section of lines for each step.
//!
//! A source line is known as `file:line`, by the file's position in the page. It has that as its `data-line`, and each
//! line that came from it has that among its `data-from`.

use std::fmt::{self, Display, Formatter, Write};
use std::fs;
use std::path::Path;

use tegula_ir::Name;

use super::diff::{Change, diff};
use super::{Exploration, Line, Step};
use crate::console::Source;

/// Locations can name any file, and pages get passed around, so only source files are copied into one.
const SOURCE_EXTENSIONS: [&str; 3] = ["mlir", "ttir", "py"];

/// Displays as the whole page.
pub(super) struct Page<'a> {
    pub(super) title: &'a str,
    pub(super) sources: &'a [Source],
    pub(super) exploration: &'a Exploration,
}

/// A step, compared with the one before.
struct View<'a> {
    step: &'a Step,
    previous: Option<&'a Step>,
    rows: Vec<(Change, &'a Line)>,
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Exploration { passes, steps, error } = self.exploration;
        let (name, files) = (Escaped(self.title), self.exploration.files());
        let view = |(position, step): (usize, _)| View::new(step, position.checked_sub(1).map(|at| &steps[at]));
        let views: Vec<_> = steps.iter().enumerate().map(view).collect();

        writeln!(f, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{name}</title>")?;
        writeln!(f, "<style>\n{}</style>", include_str!("page.css"))?;
        writeln!(f, "<header><h1>{name}</h1><code>{}</code>", Escaped(passes))?;
        writeln!(f, "<span>Click a line to trace it. ↑ ↓ change the pass.</span>")?;
        writeln!(f, "<label><input type=\"checkbox\" id=\"diff\" checked> Show changes</label>")?;
        if let Some(error) = error {
            writeln!(f, "<p id=\"error\">The next step failed: {}</p>", Escaped(&error.to_string()))?;
        }
        writeln!(f, "</header>\n<nav>")?;
        views.iter().try_for_each(|view| view.write_button(f))?;
        writeln!(f, "</nav>\n<aside>")?;
        files.iter().enumerate().try_for_each(|(position, &file)| self.write_source(f, position, file))?;
        writeln!(f, "</aside>\n<main>")?;
        views.iter().try_for_each(|view| view.write_section(f, &files))?;
        writeln!(f, "</main>\n<script>\n{}</script>", include_str!("page.js"))
    }
}

impl Page<'_> {
    fn write_source(&self, f: &mut Formatter, position: usize, file: Name) -> fmt::Result {
        let path = Path::new(file.as_str());
        let is_source = path.is_file() && SOURCE_EXTENSIONS.iter().any(|&own| path.extension() == Some(own.as_ref()));
        let text = match self.sources.iter().find(|source| source.name == file.as_str()) {
            Some(source) => Some(source.text.clone()),
            None => is_source.then(|| fs::read_to_string(path).ok()).flatten(),
        };
        writeln!(f, "<h2>{}</h2>", Escaped(file.as_str()))?;
        let Some(text) = text else {
            return writeln!(f, "<p>This file is not at hand. Click a line of IR instead.</p>");
        };
        writeln!(f, "<div class=\"code\">")?;
        for (number, line) in (1..).zip(text.lines()) {
            writeln!(f, "<div data-line=\"{position}:{number}\">{}</div>", Escaped(line))?;
        }
        writeln!(f, "</div>")
    }
}

impl<'a> View<'a> {
    fn new(step: &'a Step, previous: Option<&'a Step>) -> Self {
        // Lines of different languages have nothing in common.
        let previous = previous.filter(|_| step.counts.is_some());
        let rows = match previous {
            Some(previous) => diff(&previous.lines, &step.lines),
            None => step.lines.iter().map(|line| (Change::Kept, line)).collect(),
        };
        Self { step, previous, rows }
    }

    fn count(&self, change: Change) -> usize {
        self.rows.iter().filter(|row| row.0 == change).count()
    }

    fn write_button(&self, f: &mut Formatter) -> fmt::Result {
        let Step { name, lines, time, counts } = self.step;
        let is_idle = self.previous.is_some() && self.count(Change::Kept) == self.rows.len();
        let size =
            counts.as_ref().map_or_else(|| format!("{} lines", lines.len()), |ops| format!("{} ops", ops.total()));
        let time = time.map(|time| format!("{:.1} ms", time.as_secs_f64() * 1e3)).unwrap_or_default();
        let class = if is_idle { " class=\"idle\"" } else { "" };
        writeln!(f, "<button{class}><b>{name}</b><output></output><span>{size}</span><span>{time}</span></button>")
    }

    fn write_section(&self, f: &mut Formatter, files: &[Name]) -> fmt::Result {
        write!(f, "<section hidden>\n<h2>{}", self.step.name)?;
        if self.previous.is_some() {
            write!(f, " <ins>+{}</ins> <del>−{}</del>", self.count(Change::Added), self.count(Change::Removed))?;
        }
        writeln!(f, "</h2>")?;
        self.write_counts(f)?;
        writeln!(f, "<div class=\"code\">")?;
        for &(change, Line { text, origins }) in &self.rows {
            f.write_str(match change {
                Change::Kept => "<div",
                Change::Added => "<div class=\"added\"",
                Change::Removed => "<div class=\"removed\"",
            })?;
            if change != Change::Removed && !origins.is_empty() {
                let number = |file| files.iter().position(|&other| other == file).expect("every file is listed");
                let keys: Vec<_> = origins.iter().map(|at| format!("{}:{}", number(at.file), at.line)).collect();
                write!(f, " data-from=\"{}\"", keys.join(" "))?;
            }
            writeln!(f, ">{}</div>", Escaped(text))?;
        }
        writeln!(f, "</div>\n</section>")
    }

    fn write_counts(&self, f: &mut Formatter) -> fmt::Result {
        let Some(counts) = &self.step.counts else { return Ok(()) };
        writeln!(f, "<details><summary>{} ops</summary><table>", counts.total())?;
        for (name, (count, change)) in
            counts.since(self.previous.and_then(|step| step.counts.as_ref()).unwrap_or(counts))
        {
            let change = if change == 0 { String::new() } else { format!("{change:+}") };
            writeln!(f, "<tr><td>{}<td>{count}<td>{change}", Escaped(name))?;
        }
        writeln!(f, "</table></details>")
    }
}

/// Text between tags. `>` needs no escape there, and IR is easier to search for without one.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '<' => f.write_str("&lt;"),
            '&' => f.write_str("&amp;"),
            other => f.write_char(other),
        })
    }
}
