//! Reading an op by its [`Format`].

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::format::{Element, Format, Inference, Item, Typed};
use super::scope::counted;
use super::{Parser, Unresolved};
use crate::declare::{Arity, Part};
use crate::{Attr, Block, OpState, Region, Result, Traits, Type, attribute, bail, ensure};

/// Where one field's items and types lie in the lists of a [`Reading`].
#[derive(Clone, Default)]
struct Found {
    items: Range<usize>,
    types: Range<usize>,
}

/// An op that is being read. The lists are in the order of the text, which need not be that of the fields.
struct Reading<'p, 'a> {
    format: &'p Format,
    parser: &'p mut Parser<'a>,
    state: OpState,
    found: SmallVec<[Found; 8]>,
    operands: SmallVec<[Unresolved; 8]>,
    types: SmallVec<[Type; 8]>,
    regions: SmallVec<[Region; 4]>,
    successors: SmallVec<[Block; 4]>,
    /// The types of `operands` or `results` as a whole, which are shared out once all the operands are counted.
    shared: SmallVec<[(Part, Range<usize>); 2]>,
}

impl Format {
    /// Reads what follows the op's name.
    pub(super) fn parse(&self, parser: &mut Parser) -> Result<OpState> {
        let (state, found) = (OpState::new(self.info), smallvec![Found::default(); self.info.fields.len()]);
        let (operands, types, regions, successors, shared) = Default::default();
        let mut reading = Reading { format: self, parser, state, found, operands, types, regions, successors, shared };
        self.items.iter().try_for_each(|item| reading.item(item))?;
        reading.parser.merge_attr_dict(&mut reading.state)?;
        while let Some((part, types)) = reading.shared.pop() {
            reading.share_out(part, types)?;
        }
        self.inferences.iter().try_for_each(|&(field, inference)| reading.infer(field, inference))?;
        reading.assemble()?;
        Ok(reading.state)
    }
}

impl Parser<'_> {
    /// Runs `read`, for something that may be absent: that is so if it fails at its very first token.
    fn attempt<T>(&mut self, required: bool, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let start = self.mark().offset;
        match read(self) {
            Err(_) if !required && self.mark().offset == start => Ok(None),
            result => result.map(Some),
        }
    }

    /// Reads into `list` as many items as `arity` allows, and gives their place in it.
    fn run<T, const N: usize>(
        &mut self,
        list: &mut SmallVec<[T; N]>,
        arity: Arity,
        read: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Range<usize>> {
        let start = list.len();
        list.push(read(self)?);
        while arity == Arity::Variadic && self.eat(",") {
            list.push(read(self)?);
        }
        Ok(start..list.len())
    }
}

impl Reading<'_, '_> {
    fn item(&mut self, item: &Item) -> Result {
        match item.element {
            Element::Literal(text) => self.parser.expect(text),
            Element::Blank | Element::Newline => Ok(()),
            Element::Field(position) => {
                let arity = self.format.info.fields[position].arity;
                let required = arity == Arity::One || (item.is_anchor && arity == Arity::Optional);
                self.field(position, required).map(drop)
            }
            Element::Types(typed) => self.types(typed, item.is_anchor || self.has_values(typed)).map(drop),
            Element::FunctionalType(inputs, results) => self.functional_type(inputs, results),
            Element::AttrDict { keyword: false } => self.parser.attr_dict(),
            Element::AttrDict { keyword: true } => self.parser.attr_dict_with_keyword(),
            Element::Group(ref items, _) => self.group(items),
        }
    }

    /// Reads a group if its first element is there.
    fn group(&mut self, items: &[Item]) -> Result {
        let mut items = items.iter().filter(|item| !item.element.is_spacing());
        let present = match items.next().map(|first| &first.element) {
            Some(Element::Literal(text)) => self.parser.eat(text),
            Some(&Element::Field(position)) => self.field(position, false)?,
            Some(&Element::Types(typed)) => self.types(typed, false)?,
            _ => unreachable!("the start of a group is checked when its format is compiled"),
        };
        if present { items.try_for_each(|item| self.item(item)) } else { Ok(()) }
    }

    /// Reads a field's items, and says whether there were any.
    fn field(&mut self, position: usize, required: bool) -> Result<bool> {
        let (info, parser) = (self.format.info, &mut *self.parser);
        let field = &info.fields[position];
        if let (Some((_, codec)), Some(name)) = (field.attribute, info.attribute_name(position)) {
            let Some(value) = parser.attempt(required, codec.parse)? else { return Ok(false) };
            self.state.set_attr(name, codec.unless_default(value));
            return Ok(true);
        }
        let region = |parser: &mut Parser| {
            let region = parser.region(&[])?;
            if info.has(Traits::SingleBlock) && parser.ir().blocks(region).is_empty() {
                parser.ir().add_block(region, &[]);
            }
            Ok(region)
        };
        self.found[position].items = match field.part {
            Part::Operand if required || parser.peek("%") => {
                parser.run(&mut self.operands, field.arity, Parser::operand)?
            }
            Part::Successor if required || parser.peek("^") => {
                parser.run(&mut self.successors, field.arity, Parser::successor)?
            }
            Part::Region if required || parser.peek("{") => parser.run(&mut self.regions, field.arity, region)?,
            _ => return Ok(false),
        };
        Ok(true)
    }

    /// Whether it is already certain that `typed` is at least one value.
    fn has_values(&self, typed: Typed) -> bool {
        let mut fields = self.format.info.fields.iter().zip(&self.found).enumerate();
        fields.any(|(position, (field, found))| {
            let is_named = typed == Typed::Field(position) || typed == Typed::All(field.part);
            is_named && (field.arity == Arity::One || !found.items.is_empty())
        })
    }

    /// Reads the types of a directive, and says whether there were any.
    fn types(&mut self, typed: Typed, required: bool) -> Result<bool> {
        let arity = match typed {
            Typed::Field(position) => self.format.info.fields[position].arity,
            Typed::All(_) => Arity::Variadic,
        };
        let types = self.parser.attempt(required, |parser| parser.run(&mut self.types, arity, Parser::ty))?;
        let present = types.is_some();
        self.assign(typed, types.unwrap_or_default());
        Ok(present)
    }

    fn functional_type(&mut self, inputs: Typed, results: Typed) -> Result {
        let mark = self.parser.mark();
        let Some(signature) = self.parser.ty()?.signature() else {
            return Err(self.parser.error_at(mark, "expected a function type, such as `(i32) -> ()`"));
        };
        for (typed, types) in [(inputs, signature.0), (results, signature.1)] {
            self.types.extend_from_slice(types);
            self.assign(typed, self.types.len() - types.len()..self.types.len());
        }
        Ok(())
    }

    fn assign(&mut self, typed: Typed, types: Range<usize>) {
        match typed {
            Typed::Field(position) => self.found[position].types = types,
            Typed::All(part) => self.shared.push((part, types)),
        }
    }

    /// Divides the types of all the operands, or of all the results, among their fields.
    fn share_out(&mut self, part: Part, types: Range<usize>) -> Result {
        if part == Part::Operand {
            self.parser.check_type_count(&self.operands, &self.types[types.clone()])?;
        }
        let fields = self.format.info.fields;
        let count = |single| fields.iter().filter(|f| f.part == part && (f.arity == Arity::One) == single).count();
        let share = types.len().saturating_sub(count(true)).checked_div(count(false)).unwrap_or(0);
        let mut next = types.start;
        for (field, found) in fields.iter().zip(&mut self.found).filter(|(field, _)| field.part == part) {
            let length = match (part, field.arity) {
                (Part::Operand, _) => found.items.len(),
                (_, Arity::One) => 1,
                _ => share,
            };
            found.types = next..next + length;
            next += length;
        }
        ensure!(next == types.end, "`{}` cannot have {}", self.format.info.name(), counted(types.len(), "result"));
        Ok(())
    }

    fn infer(&mut self, position: usize, inference: Inference) -> Result {
        let fields = self.format.info.fields;
        let field = &fields[position];
        let count = match (field.part, field.arity) {
            (Part::Operand, _) => Some(self.found[position].items.len()),
            (_, Arity::One) => Some(1),
            _ => None,
        };
        let start = self.types.len();
        match inference {
            _ if count == Some(0) => {}
            Inference::Exact(ty) => self.types.extend(std::iter::repeat_n(ty, count.unwrap_or(1))),
            Inference::Derived(derived) => {
                let source = &fields[derived.from];
                let mut types: SmallVec<[Type; 4]> = match source.attribute {
                    Some((name, _)) => {
                        attribute::find(&self.state.attrs, name).and_then(Attr::ty).into_iter().collect()
                    }
                    None => self.types[self.found[derived.from].types.clone()].into(),
                };
                let is_pairwise = source.arity == Arity::Variadic && field.arity == Arity::Variadic;
                if let Some(count) = count.filter(|_| !is_pairwise) {
                    let Some(&first) = types.first() else {
                        bail!("the type of `{}` comes from `{}`, which has none", field.name, source.name)
                    };
                    types = smallvec![first; count];
                }
                for ty in types {
                    let Some(inferred) = derived.apply(ty) else { bail!("`{}` may not have type {ty}", source.name) };
                    self.types.push(inferred);
                }
            }
        }
        self.found[position].types = start..self.types.len();
        Ok(())
    }

    /// Puts the parts into the op, in the order of its fields.
    fn assemble(&mut self) -> Result {
        let (fields, state) = (self.format.info.fields, &mut self.state);
        for (field, found) in fields.iter().zip(&self.found) {
            let (items, types) = (found.items.clone(), &self.types[found.types.clone()]);
            match field.part {
                Part::Operand => {
                    self.parser.check_type_count(&self.operands[items.clone()], types)?;
                    for (&operand, &ty) in self.operands[items].iter().zip(types) {
                        state.operands.push(self.parser.resolve(operand, ty)?);
                    }
                }
                Part::Result => state.results.extend_from_slice(types),
                Part::Region if items.is_empty() && field.arity == Arity::One => {
                    state.regions.push(self.parser.empty_region());
                }
                Part::Region => state.regions.extend_from_slice(&self.regions[items]),
                Part::Successor => state.successors.extend_from_slice(&self.successors[items]),
                Part::Attribute => {}
            }
        }
        let groups = || fields.iter().zip(&self.found).filter(|(field, _)| field.part == Part::Operand);
        if let Some(name) = self.format.segment_sizes {
            state.set_attr(name, Attr::int_array(Type::I32, groups().map(|(_, found)| found.items.len() as i64)));
        } else if state.info.has(Traits::EqualGroups) {
            let mut sizes = groups().filter(|(field, _)| field.arity != Arity::One).map(|(_, found)| found.items.len());
            let first = sizes.next();
            ensure!(sizes.all(|size| Some(size) == first), "the lists of operands must all have the same length");
        }
        Ok(())
    }
}
