//! One direction of a rule while it is checked: its terms as numbered nodes, its names, and what is known of its types.
//!
//! The left side's nodes come first, and become its sites. On the right, a variable is the very node that the left has.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tegula_dialects::arith::NegF;
use tegula_ir::{Attr, Diagnostic, Name, OpDef, OpInfo, Registry, Result};

use super::formula::Binding;
use super::functions::{self, FUNCTIONS};
use super::operators::{Meaning, Operator};
use super::signature::Signature;
use super::term::{Callee, Form, Literal, Statement, Term, error_at, is_capital};
use super::typing::{Classes, Groups, Rank};

/// The dialects whose prefix may be left out.
const PREFIXES: [&str; 2] = ["arith.", "math."];

/// What the rules of one set share.
pub(super) struct Loader<'a> {
    pub(super) registry: &'a Registry,
    signatures: FxHashMap<(&'static OpInfo, usize), Rc<Signature>>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(registry: &'a Registry) -> Self {
        Self { registry, signatures: FxHashMap::default() }
    }

    fn signature(&mut self, info: &'static OpInfo, operands: usize) -> Result<Rc<Signature>> {
        if let Some(known) = self.signatures.get(&(info, operands)) {
            return Ok(known.clone());
        }
        let signature = Rc::new(Signature::new(info, operands)?);
        self.signatures.insert((info, operands), signature.clone());
        Ok(signature)
    }

    pub(super) fn op(&self, word: &str) -> Option<&'static OpInfo> {
        if word.contains('.') {
            return self.registry.op(word);
        }
        PREFIXES.iter().find_map(|prefix| self.registry.op(&[prefix, word].concat()))
    }

    fn unknown_op(&self, word: &str) -> Diagnostic {
        let ops = || self.registry.dialects().flat_map(|dialect| dialect.ops()).map(|info| info.name());
        let error = Diagnostic::new(format!("unknown op or function `{word}`"));
        let mut prefixed = ops().filter(|name| name.split_once('.').is_some_and(|name| name.1 == word)).peekable();
        if prefixed.peek().is_some() {
            return error.help(format!("did you mean `{}`?", prefixed.collect::<Vec<_>>().join("` or `")));
        }
        let short = ops().filter_map(|name| PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)));
        error.suggest(word, ops().chain(short).chain(FUNCTIONS.iter().map(|function| function.name)))
    }
}

pub(super) struct Node<'a> {
    pub(super) what: What<'a>,
    pub(super) operands: SmallVec<[usize; 3]>,
    pub(super) term: &'a Term,
}

#[derive(Clone)]
pub(super) enum What<'a> {
    Variable(Name),
    /// With the site that has its bits.
    Constant(Name, usize),
    Literal(Literal),
    Computed,
    Op {
        signature: Rc<Signature>,
        predicate: Option<Attr>,
        settings: &'a [Term],
    },
    /// An operator that has yet to choose between these, for integers and for floats.
    Either(Meaning, Meaning),
    /// With the site that has its op.
    Any(Name, usize),
}

pub(super) struct Draft<'a, 'r> {
    pub(super) loader: &'a mut Loader<'r>,
    pub(super) statement: &'a Statement,
    pub(super) nodes: Vec<Node<'a>>,
    /// How many nodes the left side has, once it is complete.
    pub(super) sites: Option<usize>,
    pub(super) names: Vec<(Name, Binding)>,
    pub(super) elements: Groups<Classes>,
    pub(super) shapes: Groups<Rank>,
    /// The nodes that have a type written on them.
    pub(super) written: Vec<(usize, &'a Term)>,
    /// Each `-x` that is known to be on floats. Any other is laid out as `0 - x`.
    pub(super) negations: Vec<&'a Term>,
}

impl<'a, 'r> Draft<'a, 'r> {
    pub(super) fn new(loader: &'a mut Loader<'r>, statement: &'a Statement, negations: Vec<&'a Term>) -> Self {
        let (nodes, elements, shapes) = (Vec::with_capacity(16), Groups::new(), Groups::new());
        Self {
            loader,
            statement,
            nodes,
            sites: None,
            names: Vec::new(),
            elements,
            shapes,
            written: Vec::new(),
            negations,
        }
    }

    pub(super) fn error(&self, term: &Term, message: impl Into<String>) -> Diagnostic {
        error_at(self.statement.start, term.column, message)
    }

    pub(super) fn place(&self, term: &Term, error: Diagnostic) -> Diagnostic {
        error.at(self.error(term, "").location())
    }

    pub(super) fn binding(&self, name: Name) -> Option<Binding> {
        self.names.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub(super) fn unbound(&self, term: &Term, name: Name) -> Diagnostic {
        let error = self.error(term, format!("`{name}` is not bound by the side that is matched"));
        if self.names.is_empty() {
            return error;
        }
        let names: Vec<_> = self.names.iter().map(|entry| entry.0.as_str()).collect();
        error.help(format!("that side binds `{}`", names.join("`, `")))
    }

    pub(super) fn misused(&self, term: &Term, name: Name, binding: Binding, wanted: &str) -> Diagnostic {
        self.error(term, format!("`{name}` stands for {}, so it cannot be {wanted}", binding.description()))
    }

    fn push(&mut self, what: What<'a>, term: &'a Term, classes: Classes) -> usize {
        self.nodes.push(Node { what, operands: SmallVec::new(), term });
        self.elements.push(classes);
        self.shapes.push(Rank::Any);
        self.nodes.len() - 1
    }

    /// Adds the nodes of a term, and gives the one for the whole.
    pub(super) fn add(&mut self, term: &'a Term) -> Result<usize> {
        match &term.form {
            Form::Name(name) => self.name(term, *name),
            Form::Literal(literal) => {
                let classes = match literal {
                    Literal::Float(_) => Classes::FLOAT,
                    Literal::Bool(_) => Classes::BOOL,
                    Literal::Int(_) | Literal::Min | Literal::Max => Classes::INT,
                };
                Ok(self.push(What::Literal(*literal), term, classes))
            }
            Form::Typed(parts) => self.typed(&parts[0], &parts[1]),
            Form::Call(Callee::Word(word), arguments) => self.word(term, word, arguments),
            Form::Call(Callee::Op(info), arguments) => self.op(term, info, arguments),
            Form::Call(Callee::Any(name), arguments) => self.any_op(term, *name, arguments),
            Form::Closure(..) => self.computed(term, "a closure"),
            Form::Setting(name, _) => {
                Err(self.error(term, format!("the attribute `{name}` must follow the operands of a named op")))
            }
            Form::List(_) | Form::Quoted(_) | Form::Attr(_) => Err(self
                .error(term, "expected a value")
                .help("an attribute is written `name = ...`, and a type after `:`")),
        }
    }

    fn name(&mut self, term: &'a Term, name: Name) -> Result<usize> {
        if name.contains('.') {
            return Err(self
                .error(term, format!("`{name}` cannot be a variable"))
                .help(format!("an op is written `{name}(...)`")));
        }
        let site = self.nodes.len();
        match (self.binding(name), self.sites) {
            (Some(Binding::Variable(site)), _) | (Some(Binding::Constant(site)), None) => Ok(site),
            (Some(Binding::Constant(site)), Some(_)) => {
                let node = self.push(What::Constant(name, site), term, Classes::ANY);
                self.same_element(site, node, term).map(|()| node)
            }
            (Some(Binding::Attribute(..)), Some(_)) => self.computed(term, "an attribute"),
            (Some(binding), _) => Err(self.misused(term, name, binding, "an operand")),
            (None, Some(_)) => Err(self.unbound(term, name)),
            (None, None) if is_capital(&name) => {
                self.names.push((name, Binding::Constant(site)));
                Ok(self.push(What::Constant(name, site), term, Classes::NUMBER))
            }
            (None, None) => {
                self.names.push((name, Binding::Variable(site)));
                Ok(self.push(What::Variable(name), term, Classes::ANY))
            }
        }
    }

    fn typed(&mut self, term: &'a Term, ty: &'a Term) -> Result<usize> {
        let node = self.add(term)?;
        match ty.as_name().filter(|&name| self.sites.is_none() && is_capital(&name) && self.binding(name).is_none()) {
            Some(name) => self.names.push((name, Binding::Type(node))),
            None => self.written.push((node, ty)),
        }
        Ok(node)
    }

    fn computed(&mut self, term: &'a Term, what: &str) -> Result<usize> {
        if self.sites.is_none() {
            let error = self.error(term, format!("{what} computes a constant, so it cannot be matched"));
            return Err(error.help("match a constant such as `K`, and compare it in the guard"));
        }
        Ok(self.push(What::Computed, term, Classes::NUMBER))
    }

    fn word(&mut self, term: &'a Term, word: &'static str, arguments: &'a [Term]) -> Result<usize> {
        if let Some(operator) = Operator::named(word) {
            return self.operator(term, word, operator, arguments);
        }
        if matches!(word, "and" | "or" | "not") {
            let error = self.error(term, "`and`, `or`, `not` and chains of comparisons are for guards");
            return Err(error.help("the ops are `&`, `|` and `!`"));
        }
        if functions::named(word).next().is_some() {
            let suggest = |error: Diagnostic, op: Option<&OpInfo>| match op {
                Some(op) => error.help(format!("the op is written `{}`", op.name())),
                None => error,
            };
            return self.computed(term, &format!("`{word}`")).map_err(|error| suggest(error, self.loader.op(word)));
        }
        let info = self.loader.op(word).ok_or_else(|| self.place(term, self.loader.unknown_op(word)))?;
        self.op(term, info, arguments)
    }

    fn operator(&mut self, term: &'a Term, word: &str, operator: Operator, arguments: &'a [Term]) -> Result<usize> {
        if self.negations.iter().any(|&known| std::ptr::eq(known, term)) {
            return self.op(term, NegF::INFO, arguments);
        }
        let (Operator::Only(meaning) | Operator::Either { int: meaning, .. }) = &operator;
        let is_prefix = arguments.len() == 1 && matches!(word, "-" | "!");
        let signature = self.signature(term, meaning.0, arguments.len() + usize::from(is_prefix))?;
        let what = match operator {
            Operator::Only((_, predicate)) => What::Op { signature: signature.clone(), predicate, settings: &[] },
            Operator::Either { int, float } => What::Either(int, float),
        };
        let node = self.push(what, term, Classes::ANY);
        if is_prefix && word == "-" {
            self.implicit_operand(node, 0);
        }
        self.operands(node, arguments)?;
        if word == "!" {
            self.implicit_operand(node, -1);
        }
        self.constrain(node, &signature).map(|()| node)
    }

    fn implicit_operand(&mut self, node: usize, value: i128) {
        let operand = self.push(What::Literal(Literal::Int(value)), self.nodes[node].term, Classes::ANY);
        self.nodes[node].operands.push(operand);
    }

    pub(super) fn signature(&mut self, term: &Term, info: &'static OpInfo, operands: usize) -> Result<Rc<Signature>> {
        self.loader.signature(info, operands).map_err(|error| self.place(term, error))
    }

    fn operands(&mut self, node: usize, arguments: &'a [Term]) -> Result {
        for argument in arguments {
            let operand = self.add(argument)?;
            self.nodes[node].operands.push(operand);
        }
        Ok(())
    }

    fn op(&mut self, term: &'a Term, info: &'static OpInfo, arguments: &'a [Term]) -> Result<usize> {
        let is_setting = |argument: &Term| matches!(argument.form, Form::Setting(..));
        let (operands, settings) = arguments.split_at(arguments.iter().take_while(|&term| !is_setting(term)).count());
        if let Some(late) = settings.iter().find(|&term| !is_setting(term)) {
            return Err(self.error(late, "an op's operands come before its attributes"));
        }
        let signature = self.signature(term, info, operands.len())?;
        let node = self.push(What::Op { signature: signature.clone(), predicate: None, settings }, term, Classes::ANY);
        self.operands(node, operands)?;
        self.bind_attributes(node, &signature, settings)?;
        self.constrain(node, &signature).map(|()| node)
    }

    /// Each use of `?f` is the same op on the same element types. Only the shape may differ.
    fn any_op(&mut self, term: &'a Term, name: Name, arguments: &'a [Term]) -> Result<usize> {
        let site = match (self.binding(name), self.sites) {
            (Some(Binding::Op(site)), _) => site,
            (_, Some(_)) => return Err(self.unbound(term, name)),
            (_, None) => {
                self.names.push((name, Binding::Op(self.nodes.len())));
                self.nodes.len()
            }
        };
        let node = self.push(What::Any(name, site), term, Classes::ANY);
        let count = self.nodes[site].term.parts().len().max(1);
        if arguments.len() != count {
            let operands = if count == 1 { "1 operand".to_owned() } else { format!("{count} operands") };
            return Err(self.error(term, format!("`{name}` takes {operands}, but is given {}", arguments.len())));
        }
        self.operands(node, arguments).map(|()| node)
    }
}
