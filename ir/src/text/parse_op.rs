//! Reading one op: its results, its name, and its custom or generic form.

use std::mem::{replace, take};

use smallvec::SmallVec;

use super::scope::{Binding, Scope, counted};
use super::{Parser, Unresolved};
use crate::verify::LocalChecks;
use crate::{
    Attr, AttrValue, Block, Diagnostic, Location, Name, Op, OpDef, OpInfo, OpState, Point, Result, Traits, attribute,
    bail, declare, ensure,
};

/// What the parser keeps about an op while it reads it.
#[derive(Clone)]
pub(super) struct Frame {
    pub(super) location: Location,
    /// The dialect whose prefix may be left out in the op's regions.
    default_dialect: Option<&'static str>,
    /// The entries of its `attr-dict`.
    attrs: Vec<(Name, Attr)>,
}

impl Frame {
    pub(super) fn top_level() -> Self {
        Self { location: Location::Unknown, default_dialect: None, attrs: Vec::new() }
    }
}

/// The names before an op's `=`, each with the number of results that it stands for.
type ResultNames = SmallVec<[(Unresolved, u32); 2]>;

impl Parser<'_> {
    /// Reads an op and puts it at the end of `block`.
    pub(super) fn operation(&mut self, block: Block) -> Result<Op> {
        let names = self.result_names()?;
        let location = self.location();
        let generic = self.peek("\"");
        let info = if generic { self.quoted_op_name() } else { self.bare_op_name() };
        let info = info.map_err(|error| error.at(&location))?;
        let default_dialect = info.has(Traits::DefaultDialect).then(|| info.dialect());
        let outer = replace(&mut self.frame, Frame { location, default_dialect, attrs: Vec::new() });
        let op = if info.has(Traits::Isolated) {
            self.isolated_op(info, generic)
        } else {
            self.op_parts(info, generic).map(|(state, location)| self.scope.ir.create(state, location))
        };
        let location = replace(&mut self.frame, outer).location;
        let op = op.map_err(|error| error.at(&location))?;
        self.scope.ir.move_op(op, Point::End(block));
        self.bind_results(op, &names).map(|()| op)
    }

    fn result_names(&mut self) -> Result<ResultNames> {
        let mut names = ResultNames::new();
        if !self.peek("%") {
            return Ok(names);
        }
        while names.is_empty() || self.eat(",") {
            let name = self.argument()?;
            let count = if self.eat(":") { self.integer()? } else { 1 };
            if count == 0 {
                return Err(self.error_at(name.mark, "a name must stand for at least one result"));
            }
            names.push((name, count));
        }
        self.expect("=")?;
        Ok(names)
    }

    fn bind_results(&mut self, op: Op, names: &ResultNames) -> Result {
        let named: u64 = names.iter().map(|&(_, count)| u64::from(count)).sum();
        let made = self.scope.ir.results(op).len() as u64;
        if let Some((first, _)) = names.first().filter(|_| named != made) {
            let (name, results) = (self.scope.ir.name(op), counted(made, "result"));
            return Err(self.error_at(first.mark, format!("`{name}` has {results}, but the text names {named}")));
        }
        let mut first = 0;
        for &(name, count) in names {
            self.bind(name, Binding::Results { op, first, count })?;
            first += count;
        }
        Ok(())
    }

    fn bare_op_name(&mut self) -> Result<&'static OpInfo> {
        let name = self.keyword().map_err(|_| self.expected("an op"))?;
        if name.contains('.') {
            return self.registry.op(name).ok_or_else(|| self.unknown_op(name));
        }
        let mut dialects = self.frame.default_dialect.into_iter().chain(["builtin"]);
        let info = dialects.find_map(|dialect| self.registry.op(&[dialect, name].join(".")));
        info.ok_or_else(|| self.unknown_op(name))
    }

    fn quoted_op_name(&mut self) -> Result<&'static OpInfo> {
        let name = self.borrowed_string()?;
        if let Some(info) = self.registry.op(&name) {
            return Ok(info);
        }
        ensure!(!name.is_empty(), "an op's name cannot be empty");
        if self.options.allow_unregistered && !(name.contains('.') && self.registry.is_closed(&name)) {
            return Ok(OpInfo::unregistered(&name));
        }
        Err(self.unknown_op(&name))
    }

    fn unknown_op(&self, name: &str) -> Diagnostic {
        let error = Diagnostic::new(format!("unknown op `{name}`"));
        let error = match name.split_once('.') {
            Some((dialect, _)) if !self.registry.has_dialect(dialect) => error.help(format!(
                "there is no `{dialect}` dialect; where unregistered dialects are allowed, their ops take generic form"
            )),
            Some(_) => error,
            None => {
                let unprefixed = |full: &&str| full.split_once('.').is_some_and(|(_, own)| own == name);
                match self.registry.op_names().filter(unprefixed).min() {
                    Some(full) => return error.help(format!("did you mean `{full}`?")),
                    None => error,
                }
            }
        };
        error.suggest(name, self.registry.op_names())
    }

    /// Reads an isolated op straight into an IR of its own.
    fn isolated_op(&mut self, info: &'static OpInfo, generic: bool) -> Result<Op> {
        let outer = replace(&mut self.scope, Scope::new());
        let (state, location) = self.op_parts(info, generic)?;
        let self_contained = state.operands.is_empty() && state.results.is_empty() && state.successors.is_empty();
        ensure!(self_contained, "`{}` is isolated, so it can have no operands, results or successors", info.name());
        let mut nested = self.close_scope(outer)?.with_root(state, location);
        nested.trim();
        // The verifier will want this, and it is cheapest while the ops are still in the processor's cache.
        nested.analysis::<LocalChecks>();
        Ok(self.scope.ir.adopt(nested))
    }

    /// Reads all that follows an op's name.
    fn op_parts(&mut self, info: &'static OpInfo, generic: bool) -> Result<(OpState, Location)> {
        let mut state = match (generic, info.hooks.parse, info.format()) {
            (true, ..) => self.generic_form(info)?,
            (_, Some(parse), _) => parse(self)?,
            (_, _, Some(format)) => format.parse(self)?,
            _ => bail!("`{0}` has no custom form: write it as `\"{0}\"(...)`", info.name()),
        };
        self.merge_attr_dict(&mut state)?;
        let location = self.optional_location()?.unwrap_or_else(|| self.frame.location.clone());
        Ok((state, location))
    }

    /// Reads `(operands) [successors] <properties> (regions) {attributes} : type`.
    fn generic_form(&mut self, info: &'static OpInfo) -> Result<OpState> {
        let mut state = OpState::new(info);
        let operands = self.delimited("(", ")", Self::operand)?;
        if self.peek("[") {
            state.successors = self.delimited("[", "]", Self::successor)?.into();
        }
        if self.eat("<") {
            self.properties(&mut state)?;
            self.expect(">")?;
        }
        if self.peek("(") {
            state.regions = self.delimited("(", ")", |parser| parser.region(&[]))?.into();
        }
        self.attr_dict()?;
        self.expect(":")?;
        let mark = self.mark();
        let Some((inputs, results)) = self.ty()?.signature() else {
            return Err(self.error_at(mark, "expected a function type, such as `(i32) -> ()`"));
        };
        self.check_type_count(&operands, inputs)?;
        for (operand, &ty) in operands.into_iter().zip(inputs) {
            state.operands.push(self.resolve(operand, ty)?);
        }
        state.results = results.into();
        Ok(state)
    }

    fn properties(&mut self, state: &mut OpState) -> Result {
        let info = state.info;
        if !info.is_registered() {
            state.set_attr(OpInfo::PROPERTIES, self.attr()?);
            return Ok(());
        }
        let mark = self.mark();
        for (name, value) in self.dictionary()?.as_dictionary().unwrap_or_default() {
            if !info.is_inherent(name) {
                let known = info.fields.iter().filter_map(|field| Some(field.attribute?.0));
                let error = self.error_at(mark, format!("`{}` has no property `{name}`", info.name()));
                return Err(error.suggest(name, known));
            }
            state.set_attr(*name, stored_form(info, *name, value.clone()));
        }
        Ok(())
    }

    /// Reads `{name = value, ...}` if it is there. The entries are given to the op once it has been read.
    pub fn attr_dict(&mut self) -> Result {
        if self.peek("{") { self.required_attr_dict() } else { Ok(()) }
    }

    /// Does as [`attr_dict`](Self::attr_dict) for `attributes {name = value, ...}`.
    pub fn attr_dict_with_keyword(&mut self) -> Result {
        if self.eat("attributes") { self.required_attr_dict() } else { Ok(()) }
    }

    /// Takes an entry out of the [`attr_dict`](Self::attr_dict) that has been read, for a field of the op's struct.
    pub fn take_attr<A: AttrValue>(&mut self, name: &str) -> Result<Option<A>> {
        let Some(position) = self.frame.attrs.iter().position(|entry| &*entry.0 == name) else { return Ok(None) };
        let value = A::from_attr(&self.frame.attrs.remove(position).1);
        ensure!(value.is_some(), "attribute `{name}` must be {}", A::DESCRIPTION);
        Ok(value)
    }

    /// Gives the op an attribute, as if its [`attr_dict`](Self::attr_dict) had held it.
    pub fn give_attr(&mut self, name: Name, value: Attr) {
        self.frame.attrs.push((name, value));
    }

    fn required_attr_dict(&mut self) -> Result {
        let dictionary = self.dictionary()?;
        self.frame.attrs.extend_from_slice(dictionary.as_dictionary().unwrap_or_default());
        Ok(())
    }

    /// Gives the op the entries of its `attr-dict`. None may contradict the rest of its text.
    pub(super) fn merge_attr_dict(&mut self, state: &mut OpState) -> Result {
        if self.frame.attrs.is_empty() {
            return Ok(());
        }
        for (name, value) in take(&mut self.frame.attrs) {
            let value = stored_form(state.info, name, value);
            let earlier = attribute::find(&state.attrs, &name);
            ensure!(earlier.is_none() || earlier == value.as_ref(), "attribute `{name}` is given twice");
            state.set_attr(name, value);
        }
        Ok(())
    }

    /// The parts of the op that a [`Syntax`](crate::Syntax) impl has read.
    pub(crate) fn state_of<T: OpDef>(&mut self, fields: T) -> Result<OpState> {
        declare::try_write(&self.scope.ir, fields)
    }
}

/// An attribute as the op stores it, which is not at all if it has its default value. A malformed one is kept as it
/// is, for the verifier to report.
fn stored_form(info: &OpInfo, name: Name, value: Attr) -> Option<Attr> {
    let Some((_, codec)) = info.attribute(&name).and_then(|field| field.attribute) else { return Some(value) };
    codec.unless_default((codec.normalize)(&value).unwrap_or(value))
}
