//! Reads one line of rules, by precedence climbing. docs/rules.md has the grammar.

use tegula_ir::{Diagnostic, Name, Position, Result};

use super::term::{Callee, Form, Literal, Statement, Term, error_at};

/// The most tokens in a rule. It bounds every recursion over one.
const TOKENS: usize = 256;

/// Each comes before any that it starts with.
const SYMBOLS: [&str; 27] = [
    "(", ")", ",", "<=>", "=>", "+", "-", "*", "/", "%", "<<", ">>", "<=", ">=", "==", "!=", "<", ">", "&", "^", "|",
    "!", ":", "=", "[", "]", "?",
];

const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const PREFIX: u8 = 11;

/// How tightly an infix operator binds.
fn precedence(symbol: &str) -> Option<u8> {
    Some(match symbol {
        "or" => 1,
        "and" => 2,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => COMPARISON,
        "|" => 5,
        "^" => 6,
        "&" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    /// Punctuation or a keyword.
    Symbol(&'static str),
    Word(&'a str),
    Literal(Literal),
    Quoted(&'a str),
    End,
}

struct Parser<'a> {
    line: &'a str,
    start: Position,
    token: Token<'a>,
    /// The bytes of the token.
    from: usize,
    to: usize,
    /// How many tokens the terms so far stand for.
    spent: usize,
}

/// The rule on a line, unless that is blank or a comment.
pub(super) fn statement(line: &str, start: Position) -> Result<Option<Statement>> {
    let mut parser = Parser { line, start, token: Token::End, from: 0, to: 0, spent: 0 };
    parser.advance()?;
    if parser.token == Token::End { Ok(None) } else { parser.statement().map(Some) }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.'
}

fn word(text: &str) -> Token<'_> {
    match text {
        "and" => Token::Symbol("and"),
        "or" => Token::Symbol("or"),
        "not" => Token::Symbol("not"),
        "if" => Token::Symbol("if"),
        "for" => Token::Symbol("for"),
        "true" | "false" => Token::Literal(Literal::Bool(text == "true")),
        "MIN" => Token::Literal(Literal::Min),
        "MAX" => Token::Literal(Literal::Max),
        "inf" => Token::Literal(Literal::Float(f64::INFINITY)),
        "nan" => Token::Literal(Literal::Float(f64::NAN)),
        _ => Token::Word(text),
    }
}

/// A number is a float if it has a point or an exponent.
fn number(text: &str) -> Option<Literal> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|value| Literal::Int(value.into())),
        None if text.contains(['.', 'e', 'E']) => text.parse().ok().filter(|x: &f64| x.is_finite()).map(Literal::Float),
        None => text.parse::<u64>().ok().map(|value| Literal::Int(value.into())),
    }
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> Result {
        let rest = self.line[self.to..].trim_ascii_start();
        let rest = if rest.as_bytes().first().is_some_and(u8::is_ascii) { rest } else { rest.trim_start() };
        self.from = self.line.len() - rest.len();
        let run = |start: usize| start + rest.bytes().skip(start).take_while(|&byte| is_word(byte)).count();
        let (token, length) = match rest.as_bytes().first() {
            None | Some(b'#') => (Token::End, 0),
            Some(b'0'..=b'9') => {
                let length = run(0);
                let is_exponent = rest[..length].ends_with(['e', 'E']) && !rest.starts_with("0x");
                let text = &rest
                    [..if is_exponent && rest[length..].starts_with(['+', '-']) { run(length + 1) } else { length }];
                let wrong = || self.error(format!("`{text}` is not a number of at most 64 bits"));
                (Token::Literal(number(text).ok_or_else(wrong)?), text.len())
            }
            Some(b'a'..=b'z' | b'A'..=b'Z' | b'_') => {
                let length = run(0);
                (word(&rest[..length]), length)
            }
            Some(b'`') => {
                let length =
                    rest[1..].find('`').ok_or_else(|| self.error("this quotation has no closing backquote"))?;
                (Token::Quoted(&rest[1..=length]), length + 2)
            }
            Some(&first) => {
                let is_here = |symbol: &&&str| symbol.as_bytes()[0] == first && rest.starts_with(**symbol);
                let symbol = SYMBOLS.iter().find(is_here).ok_or_else(|| self.stray(rest))?;
                (Token::Symbol(symbol), symbol.len())
            }
        };
        (self.token, self.to) = (token, self.from + length);
        self.spend(1)
    }

    fn spend(&mut self, tokens: usize) -> Result {
        self.spent += tokens;
        if self.spent > TOKENS { Err(self.error(format!("a rule may have at most {TOKENS} tokens"))) } else { Ok(()) }
    }

    fn column(&self) -> u32 {
        self.from as u32 + 1
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        error_at(self.start, self.column(), message)
    }

    fn stray(&self, rest: &str) -> Diagnostic {
        let character = rest.chars().next().unwrap_or_default();
        let error = self.error(format!("unexpected character `{}`", character.escape_debug()));
        match character {
            '~' => error.help("`!x` flips every bit"),
            ';' => error.help("a rule ends with its line"),
            '\0' => error.help("the file must be UTF-8"),
            _ if !character.is_ascii() => error.help("outside comments, rules are ASCII"),
            _ => error,
        }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let error = match self.token {
            Token::End => self.error(format!("expected {what}, but the rule ends")),
            _ => self.error(format!("expected {what}, but found `{}`", &self.line[self.from..self.to])),
        };
        let around =
            |symbol: &str| self.line[..self.to].ends_with(symbol) || self.line[self.from..].starts_with(symbol);
        let hints = [
            ("//", "a comment starts with `#`"),
            ("&&", "write `and`"),
            ("||", "write `or`"),
            ("->", "the arrow is `=>`"),
            (":", "a term with its type is written in parentheses, as `(x: i32)`"),
            ("for", "`for` comes after the right side, and before `if`"),
        ];
        match hints.iter().find(|hint| around(hint.0)) {
            Some(hint) => error.help(hint.1),
            None if self.token == Token::End => error.help("a rule is written on one line"),
            None => error,
        }
    }

    #[inline]
    fn eat(&mut self, symbol: &'static str) -> Result<bool> {
        let found = matches!(self.token, Token::Symbol(own) if own == symbol);
        if found { self.advance().map(|()| true) } else { Ok(false) }
    }

    fn statement(&mut self) -> Result<Statement> {
        let start = Position { column: self.column(), ..self.start };
        let rest = &self.line[self.from..];
        let length = rest.bytes().take_while(|&byte| is_word(byte) || byte == b'-').count();
        let is_named = length > 0 && rest[length..].trim_start().starts_with(':');
        if is_named {
            self.to = self.from + length;
            self.advance()?;
            self.advance()?;
        }
        let (name, from) = (is_named.then(|| Name::new(&rest[..length])), self.from);
        let left = self.term(0)?;
        let is_two_way = self.eat("<=>")?;
        if !is_two_way && !self.eat("=>")? {
            return Err(self.expected("`=>` or `<=>`"));
        }
        let (right, mut domain) = (self.term(0)?, Vec::new());
        while self.eat(if domain.is_empty() { "for" } else { "," })? {
            domain.push(self.primary()?);
        }
        let guard = if self.eat("if")? { Some(self.term(0)?) } else { None };
        if self.token != Token::End {
            return Err(self.expected(if guard.is_some() {
                "`and` or the rule's end"
            } else {
                "`for`, `if` or the rule's end"
            }));
        }
        let text = self.line[from..self.from].trim_end().into();
        Ok(Statement { name, left, right, is_two_way, domain, guard, text, start })
    }

    /// The infix operator that is next, if it binds more tightly than `floor`.
    fn infix(&self, floor: u8) -> Option<(&'static str, u8)> {
        let Token::Symbol(symbol) = self.token else { return None };
        precedence(symbol).filter(|&level| level > floor).map(|level| (symbol, level))
    }

    fn term(&mut self, floor: u8) -> Result<Term> {
        let mut term = self.primary()?;
        // In a chain of comparisons, the right operand of the last.
        let mut middle = None;
        while let Some((symbol, level)) = self.infix(floor) {
            let (column, before) = (self.column(), self.spent);
            self.advance()?;
            let right = self.term(level)?;
            let call = |word, left, right| Term::new(Form::Call(Callee::Word(word), vec![left, right]), column);
            let is_chained = level == COMPARISON && self.infix(floor).is_some_and(|next| next.1 == COMPARISON);
            if is_chained {
                self.spend(self.spent - before)?;
            }
            term = match std::mem::replace(&mut middle, is_chained.then(|| right.clone())) {
                Some(left) => call("and", term, call(symbol, left, right)),
                None => call(symbol, term, right),
            };
        }
        Ok(term)
    }

    fn primary(&mut self) -> Result<Term> {
        let (token, column) = (self.token, self.column());
        if matches!(token, Token::End)
            || matches!(token, Token::Symbol(symbol) if !matches!(symbol, "(" | "[" | "?" | "-" | "!" | "not"))
        {
            return Err(self.expected("a term"));
        }
        self.advance()?;
        let form = match token {
            Token::Literal(literal) => Form::Literal(literal),
            Token::Quoted(text) => Form::Quoted(text.into()),
            Token::Word(word) if self.eat("(")? => {
                Form::Call(Callee::Word(Name::new(word).as_str()), self.list(")", Self::argument)?)
            }
            Token::Word(word) => Form::Name(Name::new(word)),
            Token::Symbol("[") => Form::List(self.list("]", |parser| parser.term(0))?),
            Token::Symbol("?") => self.any_op(column as usize - 1)?,
            Token::Symbol("(") => {
                let term = self.typed()?;
                return if self.eat(")")? { Ok(term) } else { Err(self.expected("`)`")) };
            }
            Token::Symbol(prefix) => match (prefix, self.term(if prefix == "not" { NOT } else { PREFIX })?) {
                ("-", Term { form: Form::Literal(Literal::Int(value)), .. }) => Form::Literal(Literal::Int(-value)),
                ("-", Term { form: Form::Literal(Literal::Float(value)), .. }) => Form::Literal(Literal::Float(-value)),
                (_, operand) => Form::Call(Callee::Word(prefix), vec![operand]),
            },
            Token::End => unreachable!("it was refused above"),
        };
        Ok(Term::new(form, column))
    }

    /// What follows the `?` at `start`.
    fn any_op(&mut self, start: usize) -> Result<Form> {
        if !matches!(self.token, Token::Word(_)) || self.from != start + 1 {
            return Err(self.expected("a name for the op, straight after `?`"));
        }
        let name = Name::new(&self.line[start..self.to]);
        self.advance()?;
        if !self.eat("(")? {
            return Err(self.expected("`(`").help("`?f(x)` is any elementwise op; a variable needs no `?`"));
        }
        Ok(Form::Call(Callee::Any(name), self.list(")", Self::argument)?))
    }

    fn typed(&mut self) -> Result<Term> {
        let term = self.term(0)?;
        if !self.eat(":")? {
            return Ok(term);
        }
        let column = term.column;
        Ok(Term::new(Form::Typed(Box::new([term, self.term(0)?])), column))
    }

    fn argument(&mut self) -> Result<Term> {
        let term = self.typed()?;
        match term.form {
            Form::Name(name) if self.eat("=")? => {
                Ok(Term::new(Form::Setting(name, Box::new(self.term(0)?)), term.column))
            }
            _ => Ok(term),
        }
    }

    fn list(&mut self, close: &'static str, item: fn(&mut Self) -> Result<Term>) -> Result<Vec<Term>> {
        let mut items = Vec::new();
        while !self.eat(close)? {
            if !items.is_empty() && !self.eat(",")? {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}
