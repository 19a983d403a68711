//! Programs as text, for people to read.
//!
//! ```text
//! for i in 0..s0 step 4 (cores)
//!   local b0[4]
//!   if i - 1 >= 0
//!     S0: b0[i mod 4] = arg0[i] * 2.0
//! ```
//!
//! Symbols are `s0`, `s1` and so on, and other values from outside are `v` and a number. Temporaries are not declared.

use std::fmt::{self, Write};

use tegula_ir::{Attr, Name};
use tegula_sets::{Atom, Index, Var};

use super::{Access, Action, BufferId, Condition, Loop, Mode, Node, Path, Program, Statement, Storage};
use super::{Subscript, Term, TermId, Variable};

/// A program, and the names of the loops around the part that is being written.
struct Writer<'a> {
    program: &'a Program,
    loops: Vec<(Var, Name)>,
}

fn list<T>(items: &[T], separator: &str, show: impl FnMut(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(separator)
}

impl Writer<'_> {
    fn var(&self, var: Var) -> String {
        let (variables, position) = (&self.program.variables, var.0 as usize);
        let owner = |memref| self.program.buffers.iter().find(|buffer| buffer.storage == Storage::Outer(memref));
        match variables.get(position) {
            _ if let Some((_, name)) = self.loops.iter().rfind(|(own, _)| *own == var) => name.to_string(),
            Some(&Variable::Size(memref, axis)) if let Some(buffer) = owner(memref) => {
                format!("size({}, {axis})", buffer.name)
            }
            Some(Variable::Size(memref, axis)) => format!("size(v{}, {axis})", memref.index()),
            Some(Variable::Symbol(_)) => {
                format!("s{}", variables[..position].iter().filter(|it| matches!(it, Variable::Symbol(_))).count())
            }
            _ => format!("?{position}"),
        }
    }

    fn atom(&self, atom: &Atom, is_alone: bool) -> String {
        let divided = |dividend: &Index, operator, divisor| {
            let dividend = dividend.as_var().map_or_else(|| format!("({})", self.index(dividend)), |var| self.var(var));
            if is_alone {
                format!("{dividend} {operator} {divisor}")
            } else {
                format!("({dividend} {operator} {divisor})")
            }
        };
        match atom {
            Atom::Var(var) => self.var(*var),
            Atom::Quotient(dividend, divisor) => divided(dividend, "floordiv", divisor),
            Atom::Remainder(dividend, divisor) => divided(dividend, "mod", divisor),
            Atom::Min(choices) => format!("min({})", list(choices, ", ", |choice| self.index(choice))),
            Atom::Max(choices) => format!("max({})", list(choices, ", ", |choice| self.index(choice))),
        }
    }

    fn index(&self, index: &Index) -> String {
        let atoms = index.terms().iter().map(|(atom, times)| match times.unsigned_abs() {
            1 => (*times < 0, self.atom(atom, *times > 0)),
            factor => (*times < 0, format!("{factor} * {}", self.atom(atom, false))),
        });
        let mut parts: Vec<(bool, String)> = atoms.collect();
        if index.offset() != 0 || parts.is_empty() {
            parts.push((index.offset() < 0, index.offset().unsigned_abs().to_string()));
        }
        if let Some(first) = parts.iter().position(|(is_negative, _)| !is_negative) {
            parts[..=first].rotate_right(1);
        }
        let sign =
            |position, is_negative| [["", "-"], [" + ", " - "]][usize::from(position > 0)][usize::from(is_negative)];
        parts
            .iter()
            .enumerate()
            .flat_map(|(position, (is_negative, text))| [sign(position, *is_negative), text])
            .collect()
    }

    fn conditions(&self, conditions: &[Condition]) -> String {
        let show = |it: &Condition| format!("{} {} 0", self.index(&it.index), if it.is_equality { "==" } else { ">=" });
        if conditions.is_empty() { "true".into() } else { list(conditions, " and ", show) }
    }

    fn access(&self, access: &Access, terms: &[(String, bool)]) -> String {
        let subscripts = list(&access.subscripts, ", ", |subscript| match subscript {
            Subscript::Affine(index) => self.index(index),
            Subscript::Computed(id) => format!("{{{}}}", terms.get(id.0 as usize).map_or("?", |(text, _)| text)),
        });
        format!("{}[{subscripts}]", self.program.buffer(access.buffer).name)
    }

    /// The text of a term, and whether it needs brackets as an operand.
    fn term(&self, term: &Term, earlier: &[(String, bool)]) -> (String, bool) {
        let (operation, operands) = match term {
            Term::Constant(attr) => return (number(attr), false),
            Term::Outer(value, _) => return (format!("v{}", value.index()), false),
            Term::Index(index) => return (self.index(index), index.as_var().is_none()),
            Term::Holds(conditions) => return (self.conditions(conditions), true),
            Term::Load(access, _) => return (self.access(access, earlier), false),
            Term::Apply(operation, operands) => (operation, operands),
        };
        let name = operation.info.name().rsplit('.').next().unwrap_or_default();
        let operator = match name {
            "addf" | "addi" => " + ",
            "subf" | "subi" => " - ",
            "mulf" | "muli" => " * ",
            "divf" => " / ",
            _ => return (format!("{name}({})", list(operands, ", ", |id| earlier[id.0 as usize].0.clone())), false),
        };
        let operand = |id: &TermId| match &earlier[id.0 as usize] {
            (text, true) => format!("({text})"),
            (text, false) => text.clone(),
        };
        (list(operands, operator, operand), true)
    }

    fn statement(&self, statement: &Statement) -> String {
        /// A longer term gets a name, since one that is used twice at each level would take exponential room.
        const LONGEST: usize = 200;
        let (mut terms, mut named) = (Vec::new(), Vec::new());
        for term in &statement.terms {
            let mut shown = self.term(term, &terms);
            if shown.0.len() > LONGEST {
                let name = format!("#{}", named.len());
                named.push(format!("{name} = {}", shown.0));
                shown = (name, false);
            }
            terms.push(shown);
        }
        let action = match &statement.action {
            Action::Store(access, value) => format!("{} = {}", self.access(access, &terms), terms[value.0 as usize].0),
            Action::Opaque { inputs, outputs, reads, writes, is_barrier, .. } => {
                let outputs: String = outputs.iter().flatten().map(|it| self.access(it, &terms) + " = ").collect();
                let inputs = list(inputs, ", ", |(_, id)| terms[id.0 as usize].0.clone());
                let buffers = |verb, buffers: &[BufferId]| match buffers {
                    [] => String::new(),
                    _ => format!(" {verb} {}", list(buffers, ", ", |&id| self.program.buffer(id).name.to_string())),
                };
                let kind = if *is_barrier { "barrier" } else { "opaque" };
                format!("{outputs}{kind}({inputs}){}{}", buffers("reads", reads), buffers("writes", writes))
            }
        };
        let definitions = if named.is_empty() { String::new() } else { format!(" where {}", named.join(", ")) };
        format!("{}: {action}{definitions}", statement.name)
    }

    fn header(&self, inner: &Loop) -> String {
        let mut text = format!("for {} in {}..{}", inner.name, self.index(&inner.lower), self.index(&inner.upper));
        if inner.step != 1 {
            _ = write!(text, " step {}", inner.step);
        }
        match inner.mode.spelling() {
            (Some(keyword), Some(factor)) => format!("{text} ({keyword} {factor})"),
            (Some(keyword), None) => format!("{text} ({keyword})"),
            _ if inner.mode == Mode::Independent => text + " (independent)",
            _ => text,
        }
    }

    fn body(&mut self, f: &mut fmt::Formatter, locals: &[BufferId], nodes: &[Node], indent: usize) -> fmt::Result {
        for local in locals.iter().map(|&id| self.program.buffer(id)).filter(|it| it.storage != Storage::Temporary) {
            writeln!(f, "{:indent$}local {}[{}]", "", local.name, list(&local.sizes, ", ", |size| self.index(size)))?;
        }
        for node in nodes {
            match node {
                Node::Statement(statement) => writeln!(f, "{:indent$}{}", "", self.statement(statement))?,
                Node::Loop(inner) => {
                    writeln!(f, "{:indent$}{}", "", self.header(inner))?;
                    self.loops.push((inner.var, inner.name));
                    self.body(f, &inner.locals, &inner.body, indent + 2)?;
                    self.loops.pop();
                }
                Node::Guard(guard) => {
                    writeln!(f, "{:indent$}if {}", "", self.conditions(&guard.conditions))?;
                    self.body(f, &[], &guard.bodies[0], indent + 2)?;
                    if !guard.bodies[1].is_empty() {
                        writeln!(f, "{:indent$}else", "")?;
                        self.body(f, &[], &guard.bodies[1], indent + 2)?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn number(attr: &Attr) -> String {
    match attr.ty() {
        Some(ty) if let Some(float) = attr.as_float().filter(|_| ty.is_float()) => format!("{float:?}"),
        Some(ty) if let Some(int) = attr.as_int().filter(|_| ty.is_int_or_index()) => int.to_string(),
        _ => attr.to_string(),
    }
}

impl Program {
    /// The text of an expression in the symbols, and in the loops at and around `path`.
    pub fn show_index(&self, path: &Path, index: &Index) -> String {
        self.writer(path).index(index)
    }

    /// The text of an access of the statement at `path`.
    pub fn show_access(&self, path: &Path, access: &Access) -> String {
        self.writer(path).access(access, &[])
    }

    fn writer(&self, path: &Path) -> Writer<'_> {
        let loops = (1..=path.0.len()).filter_map(|depth| self.node(&path.prefix(depth)).as_loop());
        Writer { program: self, loops: loops.map(|inner| (inner.var, inner.name)).collect() }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.writer(&Path::default()).body(f, &self.locals, &self.body, 0)
    }
}
