//! The text of pipelines.
//!
//! ```text
//! pipeline = (step ("," step)*)?
//! step     = anchor "(" pipeline ")" | pass ("{" (name ("=" value)?)* "}")?
//! value    = word | '"' text '"' | "'" text "'" | "{" text "}"
//! ```

use super::pipeline::{Anchor, Invocation, Step};
use super::{Arguments, Body, Pass, Pipeline};
use crate::limits::{NESTING, recurse};
use crate::{Diagnostic, Dialect, Registry, Result, Traits, ensure};

/// `depth` counts the anchors and the named pipelines that the text is inside.
pub(super) fn pipeline(registry: &Registry, text: &str, depth: usize) -> Result<Pipeline> {
    let mut parser = Parser { registry, rest: text };
    let pipeline = parser.steps(depth)?;
    if parser.rest.is_empty() { Ok(pipeline) } else { Err(parser.expected("`,`")) }
}

struct Parser<'a> {
    registry: &'a Registry,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn steps(&mut self, depth: usize) -> Result<Pipeline> {
        ensure!(depth <= NESTING, "the pipeline is nested more deeply than the limit of {NESTING}");
        let mut pipeline = Pipeline::default();
        self.rest = self.rest.trim_start();
        let mut more = !self.rest.is_empty() && !self.rest.starts_with(')');
        while more {
            recurse(|| self.step(&mut pipeline, depth))?;
            more = self.eat(',');
        }
        Ok(pipeline)
    }

    fn step(&mut self, into: &mut Pipeline, depth: usize) -> Result {
        let name = self.name("the name of a pass")?;
        if self.eat('(') {
            into.steps.push(Step::Nest(self.anchor(name)?, self.steps(depth + 1)?));
            return if self.eat(')') { Ok(()) } else { Err(self.expected("`,` or `)`")) };
        }
        let pass = self.registry.find_pass(name).ok_or_else(|| {
            let names = self.registry.passes().map(|pass| pass.name());
            Diagnostic::new(format!("unknown pass `{name}`")).suggest(name, names)
        })?;
        let arguments = self.arguments(pass)?;
        match pass.body {
            Body::Run { scope, takes_context, run } => {
                into.steps.push(Step::Pass(Invocation { pass, scope, takes_context, run, arguments }));
            }
            Body::Pipeline(expand) => {
                let expansion = pipeline(self.registry, &expand(&arguments)?, depth + 1)?;
                // A named pipeline runs where it is named, whether or not its text spells the outer anchor.
                for step in expansion.steps {
                    match step {
                        Step::Nest(Anchor::MODULE, inner) => into.append(inner),
                        step => into.steps.push(step),
                    }
                }
            }
        }
        Ok(())
    }

    fn anchor(&self, name: &str) -> Result<Anchor> {
        let ops = || self.registry.dialects().flat_map(Dialect::ops);
        let isolated = || ops().filter(|info| info.has(Traits::Isolated)).map(|info| info.name());
        let anchors = || isolated().chain([Anchor::ANY.0]);
        anchors().find(|&anchor| anchor == name).map(Anchor).ok_or_else(|| {
            let error = Diagnostic::new(format!("passes cannot be nested under `{name}`: it is not an isolated op"));
            match self.registry.find_pass(name) {
                Some(_) => error.help(format!("options go in braces: `{name}{{option=value}}`")),
                None => error.suggest(name, anchors()),
            }
        })
    }

    fn arguments(&mut self, pass: &Pass) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        if self.eat('{') {
            while !self.eat('}') {
                let name = self.name("the name of an option, or `}`")?;
                let value = if self.eat('=') { self.value()? } else { "" };
                arguments.set(pass, name, value)?;
            }
        }
        Ok(arguments)
    }

    fn value(&mut self) -> Result<&'a str> {
        let closer = match self.rest.chars().next() {
            Some(quote @ ('"' | '\'')) => self.rest[1..].find(quote).map(|length| length + 1),
            Some('{') => closing_brace(self.rest),
            _ => return Ok(self.take_while(|c| !c.is_whitespace() && c != '}')),
        };
        let opener = &self.rest[..1];
        let end = closer.ok_or_else(|| Diagnostic::new(format!("a `{opener}` in the pipeline is never closed")))?;
        let value = &self.rest[1..end];
        self.rest = &self.rest[end + 1..];
        Ok(value)
    }

    fn name(&mut self, what: &str) -> Result<&'a str> {
        self.rest = self.rest.trim_start();
        match self.take_while(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            "" => Err(self.expected(what)),
            name => Ok(name),
        }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn eat(&mut self, token: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::new(match self.rest {
            "" => format!("expected {what} at the end of the pipeline"),
            rest => format!("expected {what} in the pipeline, before `{rest:.30}`"),
        })
    }
}

/// The position of the brace that closes the one with which `text` starts.
fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 0;
    text.bytes().position(|byte| {
        open += isize::from(byte == b'{') - isize::from(byte == b'}');
        open == 0
    })
}
