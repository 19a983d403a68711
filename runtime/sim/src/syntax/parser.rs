//! Modules, functions and their statements.

use rustc_hash::FxHashMap;

use super::declaration::space;
use super::lexer::{Kind, Lexer};
use super::{Form, Function, Instruction, Item, Operand, Tree};
use crate::error::{Parsed, refuse};
use crate::source::{Origin, Position};
use crate::types::{Space, Target};

const DEEPEST_SCOPE: usize = 256;

struct Parser<'a> {
    lexer: Lexer<'a>,
    tree: Tree<'a>,
    /// The current `.loc`, and the outermost call that it is inlined at.
    positions: Option<(Position, Position)>,
    /// The latter for each position that has been seen inlined.
    outermost: FxHashMap<Position, Position>,
}

pub(crate) fn parse(text: &str) -> Parsed<Tree<'_>> {
    let mut lexer = Lexer::new(text)?;
    let target = header(&mut lexer)?;
    let tree = Tree { target, variables: Vec::new(), functions: Vec::new(), files: FxHashMap::default() };
    let mut parser = Parser { lexer, tree, positions: None, outermost: FxHashMap::default() };
    while parser.lexer.token.kind != Kind::End {
        parser.top_level()?;
    }
    Ok(parser.tree)
}

fn header(lexer: &mut Lexer) -> Parsed<Target> {
    lexer.expect(".version")?;
    lexer.take(Kind::Number, "a version of PTX")?;
    lexer.expect(".target")?;
    let name = lexer.take(Kind::Word, "a target such as `sm_80`")?;
    let version = name.text.strip_prefix("sm_").and_then(|rest| rest.trim_end_matches('a').parse().ok());
    let Some(version @ 50..=90) = version else {
        return refuse(name.at, format!("the target `{}` is not supported: use sm_50 to sm_90a", name.text));
    };
    while lexer.eat(",")? {
        if !lexer.eat("debug")? && !lexer.eat("texmode_unified")? {
            lexer.expect("texmode_independent")?;
        }
    }
    if !(lexer.eat(".address_size")? && lexer.eat("64")?) {
        return refuse(lexer.token.at, "only `.address_size 64` is supported");
    }
    Ok(Target { version, specific: name.text.ends_with('a') })
}

impl<'a> Parser<'a> {
    fn top_level(&mut self) -> Parsed<()> {
        if self.annotation()? {
            return Ok(());
        }
        let is_external = self.lexer.eat(".extern")?;
        while matches!(self.lexer.token.text, ".visible" | ".weak" | ".common") {
            self.lexer.advance()?;
        }
        match space(self.lexer.token.text) {
            Some(Space::Global | Space::Constant | Space::Shared) => {
                self.tree.variables.extend(self.lexer.variables(is_external)?);
            }
            _ if matches!(self.lexer.token.text, ".entry" | ".func") => {
                let function = self.function()?;
                self.tree.functions.push(function);
            }
            _ => return self.lexer.unexpected("a kernel, a function or a variable"),
        }
        Ok(())
    }

    /// Takes a directive that does not change what the program does, if one is next.
    fn annotation(&mut self) -> Parsed<bool> {
        if self.lexer.eat(".loc")? {
            self.location()?;
        } else if self.lexer.eat(".file")? {
            self.file()?;
        } else if self.lexer.eat(".section")? {
            self.lexer.skip_past("}")?;
        } else if self.lexer.eat(".pragma")? {
            self.lexer.list(";", |lexer| lexer.take(Kind::String, "a string"))?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn file(&mut self) -> Parsed<()> {
        let number = self.number()?;
        let mut path = String::new();
        // LLVM may give a directory and a name.
        while path.is_empty() || self.lexer.token.kind == Kind::String {
            let part = unquote(self.lexer.take(Kind::String, "a file name")?.text);
            path = if path.is_empty() || part.starts_with('/') { part } else { format!("{path}/{part}") };
            if self.lexer.token.kind != Kind::String {
                break;
            }
        }
        while self.lexer.eat(",")? {
            self.lexer.natural(u64::MAX)?;
        }
        self.tree.files.insert(number, path);
        Ok(())
    }

    fn location(&mut self) -> Parsed<()> {
        let own = self.position()?;
        let mut outermost = own;
        while self.lexer.eat(",")? {
            if self.lexer.eat("inlined_at")? {
                let call = self.position()?;
                outermost = self.outermost.get(&call).copied().unwrap_or(call);
            } else {
                self.lexer.expect("function_name")?;
                if !self.lexer.eat(".debug_str")? {
                    self.lexer.take(Kind::Word, "a label")?;
                }
                self.lexer.offset()?;
            }
        }
        self.outermost.insert(own, outermost);
        self.positions = Some((own, outermost));
        Ok(())
    }

    fn position(&mut self) -> Parsed<Position> {
        Ok(Position { file: self.number()?, line: self.number()?, column: self.number()? })
    }

    fn number(&mut self) -> Parsed<u32> {
        Ok(self.lexer.natural(u32::MAX.into())? as u32)
    }

    fn function(&mut self) -> Parsed<Function<'a>> {
        let is_kernel = self.lexer.advance()?.text == ".entry";
        let results = if is_kernel { Vec::new() } else { self.lexer.parameters()? };
        let name = self.lexer.take(Kind::Word, "a name")?;
        let parameters = self.lexer.parameters()?;
        let (mut required_threads, mut most_threads) = (None, None);
        while self.lexer.token.kind == Kind::Dotted {
            if self.annotation()? {
                continue;
            }
            let directive = self.lexer.advance()?;
            match directive.text {
                ".reqntid" => required_threads = Some(self.extent()?),
                ".maxntid" => most_threads = Some(self.extent()?),
                ".maxnreg" | ".minnctapersm" | ".maxnctapersm" | ".maxclusterrank" => _ = self.number()?,
                ".reqnctapercluster" if self.extent()? == [1; 3] => {}
                ".reqnctapercluster" => return refuse(directive.at, "clusters of several blocks are not supported"),
                ".noreturn" | ".explicitcluster" => {}
                other => return refuse(directive.at, format!("the directive `{other}` is not supported")),
            }
        }
        self.positions = None;
        let body = if self.lexer.eat(";")? { Vec::new() } else { self.body()? };
        let (at, name) = (name.at, name.text);
        Ok(Function { at, name, is_kernel, results, parameters, required_threads, most_threads, body })
    }

    fn extent(&mut self) -> Parsed<[u32; 3]> {
        let mut extent = [self.number()?, 1, 1];
        for size in &mut extent[1..] {
            if self.lexer.eat(",")? {
                *size = self.number()?;
            }
        }
        Ok(extent)
    }

    fn body(&mut self) -> Parsed<Vec<Item<'a>>> {
        self.lexer.expect("{")?;
        let (mut items, mut depth) = (vec![Item::Open], 1);
        while depth > 0 {
            let origin = Origin { at: self.lexer.token.at, positions: self.positions };
            if self.lexer.eat("{")? {
                depth += 1;
                if depth > DEEPEST_SCOPE {
                    return refuse(origin.at, format!("scopes nest at most {DEEPEST_SCOPE} deep"));
                }
                items.push(Item::Open);
            } else if self.lexer.eat("}")? {
                depth -= 1;
                items.push(Item::Close(origin));
            } else if space(self.lexer.token.text).is_some() {
                items.extend(self.lexer.variables(false)?.into_iter().map(Item::Variable));
            } else if !self.lexer.eat(";")? && !self.annotation()? {
                items.push(self.statement(origin)?);
            }
        }
        Ok(items)
    }

    fn statement(&mut self, origin: Origin) -> Parsed<Item<'a>> {
        let lexer = &mut self.lexer;
        let mut guard = None;
        if lexer.eat("@")? {
            let negated = lexer.eat("!")?;
            let name = lexer.take(Kind::Word, "a predicate")?;
            let form = Form::Name { name: name.text, component: None, negated, offset: 0 };
            guard = Some(Operand { at: name.at, form });
        }
        let name = lexer.take(Kind::Word, "an instruction")?.text;
        if guard.is_none() && lexer.eat(":")? {
            if lexer.eat(".branchtargets")? {
                let targets = lexer.list(";", |lexer| Ok(lexer.take(Kind::Word, "a label")?.text))?;
                return Ok(Item::Targets(origin.at, name, targets));
            }
            if lexer.eat(".callprototype")? || lexer.eat(".calltargets")? {
                return lexer.skip_past(";").map(|()| Item::Targets(origin.at, name, Vec::new()));
            }
            return Ok(Item::Label(origin.at, name));
        }
        let mut modifiers = Vec::new();
        while lexer.token.kind == Kind::Dotted {
            modifiers.push(&lexer.advance()?.text[1..]);
        }
        let operands = lexer.list(";", |lexer| lexer.operand(name == "call"))?;
        Ok(Item::Instruction(Instruction { origin, guard, name, modifiers, operands }))
    }
}

/// The text of a string, in which LLVM spells other bytes than ASCII in octal.
fn unquote(string: &str) -> String {
    let (mut rest, mut bytes) = (&string.as_bytes()[1..string.len() - 1], Vec::new());
    while !rest.is_empty() {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 3) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', escaped, ..] => (escaped, 2),
            _ => (rest[0], 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
