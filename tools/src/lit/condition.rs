//! The conditions of `REQUIRES:`, `UNSUPPORTED:` and `XFAIL:`.
//!
//! ```text
//! list   = either ("," either)*
//! either = both ("||" both)*
//! both   = atom ("&&" atom)*
//! atom   = "!" atom | "(" either ")" | "*" | "true" | feature
//! ```

use super::Outcome;

const NESTING: usize = 100;

/// Whether each condition of the list holds.
pub(super) fn evaluate_list(text: &str, has_feature: &dyn Fn(&str) -> bool) -> Outcome<Vec<bool>> {
    let mut parser = Parser { rest: text, has_feature };
    let mut values = vec![parser.either(0)?];
    while parser.eat(",") && !parser.rest.is_empty() {
        values.push(parser.either(0)?);
    }
    if parser.rest.is_empty() { Ok(values) } else { Err(parser.expected("`,`, `&&` or `||`")) }
}

struct Parser<'a> {
    rest: &'a str,
    has_feature: &'a dyn Fn(&str) -> bool,
}

impl Parser<'_> {
    fn either(&mut self, depth: usize) -> Outcome<bool> {
        let mut holds = self.both(depth)?;
        while self.eat("||") {
            holds |= self.both(depth)?;
        }
        Ok(holds)
    }

    fn both(&mut self, depth: usize) -> Outcome<bool> {
        let mut holds = self.atom(depth)?;
        while self.eat("&&") {
            holds &= self.atom(depth)?;
        }
        Ok(holds)
    }

    fn atom(&mut self, depth: usize) -> Outcome<bool> {
        if depth > NESTING {
            return Err(format!("the condition is nested more deeply than the limit of {NESTING}"));
        } else if self.eat("!") {
            return Ok(!self.atom(depth + 1)?);
        } else if self.eat("(") {
            let holds = self.either(depth + 1)?;
            return if self.eat(")") { Ok(holds) } else { Err(self.expected("`)`")) };
        }
        let length = self.rest.find(|c: char| c.is_whitespace() || "!()&|,".contains(c)).unwrap_or(self.rest.len());
        let feature;
        (feature, self.rest) = self.rest.split_at(length);
        match feature {
            "" => Err(self.expected("a feature")),
            // Upstream's `target={{.*}}-windows` and the like describe builds of LLVM, and hold of none here.
            _ => Ok(feature == "*" || feature == "true" || (self.has_feature)(feature)),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at the end of the condition"),
            rest => format!("expected {what} in the condition, before `{rest:.30}`"),
        }
    }
}
