//! Turns the terms that are computed, in guards, attributes and constants, into [`Formula`]s of known sorts.

use tegula_dialects::arith::IntPredicate;
use tegula_ir::support::Arity;
use tegula_ir::{Attr, AttrValue, Diagnostic, Name, Result, Type};

use super::draft::Draft;
use super::flags::Flags;
use super::formula::{Attribute, Binding, Formula, Sort, Value};
use super::functions::{self, FUNCTIONS};
use super::signature::Signature;
use super::term::{Callee, Form, Literal, Term, is_capital};
use super::typing::Classes;

/// Where a formula stands.
#[derive(Clone, Copy)]
pub(super) struct Context {
    flags: Flags,
    /// Only a guard may read a variable, since it is a set of values.
    is_guard: bool,
    /// The site whose type `MIN` and `MAX` have.
    limits: Option<usize>,
}

impl Context {
    pub(super) fn constant(flags: Flags) -> Self {
        Self { flags, is_guard: false, limits: None }
    }

    pub(super) fn guard(flags: Flags) -> Self {
        Self { flags, is_guard: true, limits: None }
    }
}

/// The formula that compares two of one sort.
pub(super) fn equal(sort: Sort, a: Formula, b: Formula) -> Formula {
    let function = functions::named("==").find(|function| function.parameters[0] == sort);
    Formula::Call(function.expect("attributes and shapes can be compared"), vec![a, b])
}

/// Whether a variable in this place stands for its type.
fn takes_type(word: &str, count: usize, position: usize) -> bool {
    let mut meanings = functions::named(word).filter(|function| function.parameters.len() == count).peekable();
    meanings.peek().is_some() && meanings.all(|function| function.parameters[position] == Sort::Type)
}

impl Draft<'_, '_> {
    /// The formula of a term that must be of one sort.
    pub(super) fn expect(&mut self, term: &Term, wanted: Sort, context: Context) -> Result<Formula> {
        if let Some(name) = term.as_name().filter(|&name| wanted == Sort::Bool && self.binding(name).is_none())
            && Flags::named(&name).is_none()
        {
            let error = self.error(term, format!("unknown flag `{name}`"));
            return Err(error
                .help(format!("the flags are `{}`", Flags::NAMES.join("`, `")))
                .suggest(&name, Flags::NAMES));
        }
        match self.formula(term, context)? {
            (formula, sort) if sort == wanted => Ok(formula),
            (_, sort) => {
                Err(self.error(term, format!("expected {}, but this is {}", wanted.description(), sort.description())))
            }
        }
    }

    pub(super) fn formula(&mut self, term: &Term, context: Context) -> Result<(Formula, Sort)> {
        Ok(match &term.form {
            Form::Name(name) => self.read(term, *name, context)?,
            &Form::Literal(Literal::Int(value)) => (Formula::Fixed(Value::Int(value.into())), Sort::Int),
            &Form::Literal(Literal::Float(value)) => (Formula::Fixed(Value::Float(value)), Sort::Float),
            &Form::Literal(Literal::Bool(value)) => (Formula::Fixed(Value::Bool(value)), Sort::Bool),
            &Form::Literal(limit) => {
                let untyped =
                    || self.error(term, "this limit has no type").help("compare it with a variable or a constant");
                (Formula::Limit(limit, context.limits.ok_or_else(untyped)?), Sort::Int)
            }
            Form::List(items) => (self.list(items, context)?, Sort::List),
            Form::Call(Callee::Word(word @ ("and" | "or")), parts) => {
                let parts = parts.iter().map(|part| self.expect(part, Sort::Bool, context)).collect::<Result<_>>()?;
                (Formula::Junction(*word == "or", parts), Sort::Bool)
            }
            Form::Call(Callee::Word(word), arguments) => self.call(term, word, arguments, context)?,
            Form::Quoted(_) | Form::Attr(_) => (Formula::Fixed(Value::Type(self.literal_type(term)?)), Sort::Type),
            Form::Closure(sort, closure) => (Formula::Closure(closure.clone()), *sort),
            Form::Call(..) | Form::Typed(_) | Form::Setting(..) => {
                return Err(self.error(term, "ops, attributes and written types belong on the sides of a rule"));
            }
        })
    }

    fn list(&mut self, items: &[Term], context: Context) -> Result<Formula> {
        let items: Vec<Formula> =
            items.iter().map(|item| self.expect(item, Sort::Int, context)).collect::<Result<_>>()?;
        let fixed = |item: &Formula| match item {
            Formula::Fixed(Value::Int(span)) => i64::try_from(span.single()?).ok(),
            _ => None,
        };
        let fixed: Option<_> = items.iter().map(fixed).collect();
        Ok(fixed.map_or(Formula::List(items), |items| Formula::Fixed(Value::List(items))))
    }

    fn read(&mut self, term: &Term, name: Name, context: Context) -> Result<(Formula, Sort)> {
        let Some(binding) = self.binding(name) else { return self.keyword(term, name) };
        let sort = match binding {
            Binding::Variable(_) if !context.is_guard => {
                let error = self.error(term, format!("`{name}` is not a constant, so nothing can be computed from it"));
                return Err(
                    error.help("a constant starts with a capital; an op is written by its name, as `minsi(x, y)`")
                );
            }
            Binding::Constant(site) if self.is_float(site, context.flags) => Sort::Float,
            Binding::Variable(_) | Binding::Constant(_) => Sort::Int,
            Binding::Type(_) => Sort::Type,
            Binding::Attribute(_, attribute) => attribute.sort,
            Binding::Op(_) => return Err(self.misused(term, name, binding, "computed with")),
        };
        if let Binding::Variable(site) | Binding::Constant(site) = binding
            && let Err(found) =
                self.elements.narrow(site, if sort == Sort::Int { Classes::INT } else { Classes::FLOAT })
        {
            let error = self.error(term, format!("`{name}` is {found}, and only the values of integers are known"));
            return Err(error.help("a guard can test a float constant such as `K`, and flags such as `nnan`"));
        }
        Ok((Formula::Read(binding), sort))
    }

    /// A name that the left side does not bind.
    fn keyword(&self, term: &Term, name: Name) -> Result<(Formula, Sort)> {
        if Flags::named(&name).is_some() {
            return Err(self.error(term, format!("the flag `{name}` can only be joined to a guard by `and`")));
        }
        if let Some(predicate) = IntPredicate::from_keyword(&name) {
            return Ok((Formula::Fixed(Value::Predicate(predicate.to_attr())), Sort::Predicate));
        }
        let ty = self.literal_type(term).map_err(|_| self.unbound(term, name))?;
        Ok((Formula::Fixed(Value::Type(ty)), Sort::Type))
    }

    /// The first variable or constant that a term reads as a number.
    fn first_number(&self, term: &Term) -> Option<usize> {
        if let Some(Binding::Variable(site) | Binding::Constant(site)) =
            term.as_name().and_then(|name| self.binding(name))
        {
            return Some(site);
        }
        let (word, arguments) = term.as_call()?;
        let found =
            |(position, argument)| self.first_number(argument).filter(|_| !takes_type(word, arguments.len(), position));
        arguments.iter().enumerate().find_map(found)
    }

    fn call(&mut self, term: &Term, word: &str, arguments: &[Term], context: Context) -> Result<(Formula, Sort)> {
        if functions::named(word).next().is_none() {
            return Err(self.unknown_function(term, word));
        }
        let own = self.first_number(term);
        let context = Context { limits: context.limits.or(own).filter(|_| word != "not"), ..context };
        let (mut formulas, mut sorts) = (Vec::new(), Vec::new());
        for (position, argument) in arguments.iter().enumerate() {
            let site = argument.as_name().and_then(|name| self.binding(name)?.typed_site());
            let (formula, sort) = match site.filter(|_| takes_type(word, arguments.len(), position)) {
                Some(site) => (Formula::Read(Binding::Type(site)), Sort::Type),
                None => self.formula(argument, context)?,
            };
            formulas.push(formula);
            sorts.push(sort);
        }
        let function = functions::named(word).find(|function| function.parameters == sorts);
        let function = function.ok_or_else(|| self.wrong_arguments(term, word, &sorts))?;
        if function.takes_own_type {
            let widest = Value::Type(if sorts[0] == Sort::Float { Type::F64 } else { Type::I64 });
            formulas.push(own.map_or(Formula::Fixed(widest), |site| Formula::Read(Binding::Type(site))));
        }
        Ok((Formula::Call(function, formulas), function.result))
    }

    fn unknown_function(&self, term: &Term, word: &str) -> Diagnostic {
        if self.loader.op(word).is_some() || IntPredicate::from_keyword(word).is_some() {
            let error = self.error(term, format!("`{word}` is an op, but only functions can be used here"));
            return error.help("the operators are exact here, and `unsigned(x)` reads a value as unsigned");
        }
        self.error(term, format!("unknown function `{word}`"))
            .suggest(word, FUNCTIONS.iter().map(|function| function.name))
    }

    fn wrong_arguments(&self, term: &Term, word: &str, sorts: &[Sort]) -> Diagnostic {
        let listed = |sorts: &[Sort]| {
            format!("({})", sorts.iter().map(|sort| sort.description()).collect::<Vec<_>>().join(", "))
        };
        let error = self.error(term, format!("`{word}` cannot be applied to {}", listed(sorts)));
        match sorts {
            [Sort::Int, Sort::Float] | [Sort::Float, Sort::Int] => {
                error.help("`0` is an integer, and `0.0` is a float")
            }
            [Sort::Bool] if word == "!" => error.help("write `not`"),
            [Sort::Bool, Sort::Bool] if matches!(word, "&" | "|") => error.help("write `and` or `or`"),
            _ => {
                let meanings: Vec<_> = functions::named(word).map(|function| listed(function.parameters)).collect();
                error.help(format!("it takes {}", meanings.join(" or ")))
            }
        }
    }

    /// Checks the names of an op's attributes. On the left, a new capital is bound to its attribute.
    pub(super) fn bind_attributes(&mut self, node: usize, signature: &Signature, settings: &[Term]) -> Result {
        let op = signature.info.name();
        for (position, setting) in settings.iter().enumerate() {
            let Form::Setting(name, value) = &setting.form else { continue };
            let Some(&(attribute, _)) = signature.attributes.iter().find(|entry| entry.0.name == *name) else {
                let names: Vec<_> = signature.attributes.iter().map(|entry| entry.0.name.as_str()).collect();
                let error = self.error(setting, format!("`{op}` has no attribute `{name}`"));
                return Err(match &names[..] {
                    [] if !signature.flags.is_empty() => error.help("flags are written in the guard, as `if nsw`"),
                    [] => error,
                    _ => error.help(format!("it has `{}`", names.join("`, `"))).suggest(name, names),
                });
            };
            if setting_of(&settings[..position], *name).is_some() {
                return Err(self.error(setting, format!("the attribute `{name}` is given twice")));
            }
            let is_new = |name: &Name| self.sites.is_none() && is_capital(name) && self.binding(*name).is_none();
            self.names.extend(value.as_name().filter(is_new).map(|name| (name, Binding::Attribute(node, attribute))));
        }
        let mut required =
            signature.attributes.iter().filter(|entry| entry.1.arity == Arity::One).map(|entry| entry.0.name);
        let Some(name) = required.find(|&name| setting_of(settings, name).is_none()) else { return Ok(()) };
        let error = self.error(self.nodes[node].term, format!("`{op}` needs the attribute `{name}`"));
        Err(error.help(format!("write `{name} = ...` after the operands; a capital matches any value")))
    }

    /// What a term gives for an attribute.
    pub(super) fn attribute(&mut self, term: &Term, attribute: Attribute, context: Context) -> Result<Setting> {
        let Attribute { name, codec, sort } = attribute;
        let wrong = |draft: &Self| draft.error(term, format!("the attribute `{name}` must be {}", codec.description));
        let parse = |text: &str| self.loader.registry.parse_fragment(text, codec.parse);
        let value = match &term.form {
            Form::Name(word) if self.binding(*word).is_none() && !is_capital(word) => {
                let cases = codec.description.split('`').skip(1).step_by(2);
                Value::Attribute(Some(parse(word).map_err(|_| wrong(self).suggest(word, cases))?))
            }
            Form::Quoted(text) => Value::Attribute(Some(parse(text).map_err(|error| self.place(term, error))?)),
            Form::Attr(attr) => Value::Attribute(Some(attr.clone())),
            _ => match self.formula(term, context)? {
                (Formula::Fixed(value), _) => value,
                (formula, own) if own == sort || is_free(sort, own, &formula) => {
                    return Ok(Setting::Computed(formula, own));
                }
                _ => return Err(wrong(self)),
            },
        };
        value.to_attr(codec).map(Setting::Fixed).ok_or_else(|| wrong(self))
    }
}

/// Whether it takes the value itself to tell if a formula suits an attribute.
fn is_free(wanted: Sort, own: Sort, formula: &Formula) -> bool {
    (wanted == Sort::Attribute && own != Sort::Predicate)
        || (own == Sort::Attribute && matches!(formula, Formula::Closure(_)))
}

/// The value of an attribute in a rule.
#[derive(Clone)]
pub(super) enum Setting {
    /// As it is stored.
    Fixed(Option<Attr>),
    Computed(Formula, Sort),
}

/// The term that is given for an attribute.
pub(super) fn setting_of(settings: &[Term], name: Name) -> Option<&Term> {
    settings.iter().find_map(|setting| match &setting.form {
        Form::Setting(own, value) if *own == name => Some(&**value),
        _ => None,
    })
}
