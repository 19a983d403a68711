//! The table of an op's fields, and the moves between an op's struct and its storage.

#![allow(missing_docs, reason = "what only the macros use is hidden from the API")]

use std::ops::Range;

use smallvec::SmallVec;

use super::constraint::Constraint;
use super::spans::Spans;
use super::{AttrCodec, AttrValue, OpDef, OpInfo};
use crate::{Attr, Block, Ir, Name, Op, OpState, Region, Type, Value, attribute};

/// The attribute that says how many operands each field has, where counting them cannot tell.
pub(crate) const SEGMENT_SIZES: &str = "operandSegmentSizes";

/// Which of an op's lists a field belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Operand,
    Result,
    Region,
    Successor,
    Attribute,
}

/// How many items a field holds. An attribute with a default is optional.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    Optional,
    Variadic,
}

type Rule = fn(Type) -> Option<Type>;

/// A field's type, as a function of another field's.
#[derive(Clone, Copy)]
pub struct Derived {
    /// The other field's position. If both are lists the rule applies pairwise.
    pub from: usize,
    /// Without a rule the two types are the same, and either gives the other.
    pub rule: Option<Rule>,
}

/// One field of an op.
pub struct Field {
    /// The name in the struct, which `$name` in a format refers to.
    pub name: &'static str,
    pub part: Part,
    pub arity: Arity,
    pub constraint: Option<&'static Constraint>,
    pub derived: Option<Derived>,
    /// For an attribute: its name in text, and how to handle its values.
    pub attribute: Option<(&'static str, AttrCodec)>,
    /// Whether this is a result that is not in the struct, since its type follows from the rest.
    pub inferred: bool,
}

/// For each field, its items' positions among the op's operands, results, regions or successors.
pub(crate) type Ranges = SmallVec<[Range<usize>; 8]>;

impl Derived {
    pub(crate) fn apply(self, source: Type) -> Option<Type> {
        self.rule.map_or(Some(source), |rule| rule(source))
    }
}

impl OpInfo {
    /// The table itself, for a tool that must type ops which do not exist yet.
    #[doc(hidden)]
    pub fn fields(&self) -> &'static [Field] {
        self.fields
    }

    /// The field that holds the attribute of this name.
    pub(crate) fn attribute(&self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.attribute.is_some_and(|(own, _)| own == name))
    }

    /// The interned name of the attribute that the field at `position` holds.
    pub(crate) fn attribute_name(&self, position: usize) -> Option<Name> {
        let intern = || self.fields.iter().map(|field| Some(Name::new(field.attribute?.0))).collect();
        self.attribute_names.get_or_init(intern)[position]
    }
}

/// Hands a generated `read` the fields of an op, in order.
pub struct Reader<'ir> {
    ir: &'ir Ir,
    op: Op,
    spans: Spans<'ir>,
}

pub(crate) fn read<T: OpDef>(ir: &Ir, op: Op) -> T {
    if let Some(nested) = ir.nested(op) {
        return read(nested, nested.root());
    }
    T::read(&mut Reader::new(ir, op))
}

impl<'ir> Reader<'ir> {
    fn new(ir: &'ir Ir, op: Op) -> Self {
        let malformed = |part| panic!("read a malformed `{}`: its {part:?} count is wrong", ir.name(op));
        Self { ir, op, spans: ir.spans(op).unwrap_or_else(malformed) }
    }

    #[inline]
    fn range(&mut self) -> Range<usize> {
        self.spans.next().expect("each field is read once")
    }

    #[inline]
    pub fn operands(&mut self) -> &'ir [Value] {
        &self.ir.operands(self.op)[self.range()]
    }

    pub fn results(&mut self) -> SmallVec<[Type; 2]> {
        let range = self.range();
        self.ir.results(self.op).take(range.end).skip(range.start).map(|value| self.ir.ty(value)).collect()
    }

    #[inline]
    pub fn regions(&mut self) -> &'ir [Region] {
        &self.ir.regions(self.op)[self.range()]
    }

    pub fn successors(&mut self) -> &'ir [Block] {
        &self.ir.successors(self.op)[self.range()]
    }

    pub fn optional<A: AttrValue>(&mut self, name: &str) -> Option<A> {
        self.range();
        self.ir.attr(self.op, name).map(|attr| A::from_attr(attr).unwrap_or_else(|| self.malformed(name)))
    }

    pub fn required<A: AttrValue>(&mut self, name: &str) -> A {
        self.optional(name).unwrap_or_else(|| self.malformed(name))
    }

    fn malformed(&self, name: &str) -> ! {
        panic!("read a malformed `{}`: its `{name}` attribute is missing or wrong", self.ir.name(self.op))
    }
}

/// Takes the fields of an op from a generated `write`, in order.
pub struct Writer {
    state: OpState,
    sizes: SmallVec<[usize; 8]>,
    /// For each field, its range in the struct's own list of that part.
    ranges: Ranges,
}

/// The parts of the op that `fields` describes.
pub(crate) fn write<T: OpDef>(ir: &Ir, fields: T) -> OpState {
    try_write(ir, fields).unwrap_or_else(|error| panic!("cannot build `{}`: {}", T::INFO.name(), error.message()))
}

/// As [`write()`], for fields that came from text: it is an error if a result's type does not follow from them.
pub(crate) fn try_write<T: OpDef>(ir: &Ir, fields: T) -> crate::Result<OpState> {
    let mut writer = Writer { state: OpState::new(T::INFO), sizes: SmallVec::new(), ranges: Ranges::new() };
    fields.write(&mut writer);
    writer.finish(ir)
}

impl Writer {
    #[inline]
    fn add<T: Copy, const N: usize>(list: &mut SmallVec<[T; N]>, ranges: &mut Ranges, items: &[T]) {
        ranges.push(list.len()..list.len() + items.len());
        items.iter().for_each(|&item| list.push(item));
    }

    #[inline]
    pub fn operands(&mut self, values: &[Value]) {
        self.sizes.push(values.len());
        Self::add(&mut self.state.operands, &mut self.ranges, values);
    }

    pub fn results(&mut self, types: &[Type]) {
        Self::add(&mut self.state.results, &mut self.ranges, types);
    }

    #[inline]
    pub fn regions(&mut self, regions: &[Region]) {
        Self::add(&mut self.state.regions, &mut self.ranges, regions);
    }

    pub fn successors(&mut self, blocks: &[Block]) {
        Self::add(&mut self.state.successors, &mut self.ranges, blocks);
    }

    pub fn attribute(&mut self, value: Option<Attr>) {
        if value.is_some() {
            let name = self.state.info.attribute_name(self.ranges.len());
            self.state.set_attr(name.expect("the field is an attribute"), value);
        }
        self.ranges.push(0..0);
    }

    fn finish(self, ir: &Ir) -> crate::Result<OpState> {
        let Self { mut state, sizes, ranges } = self;
        let info = state.info;
        if info.has_segment_sizes() {
            state.set_attr(SEGMENT_SIZES, Attr::int_array(Type::I32, sizes.iter().map(|&size| size as i64)));
        }
        for field in info.fields.iter().filter(|field| field.inferred) {
            let Some(derived) = field.derived else {
                let exact = field.constraint.and_then(Constraint::exact);
                state.results.push(exact.expect("an inferred result has a rule or one possible type"));
                continue;
            };
            let (source, range) = (&info.fields[derived.from], ranges[derived.from].clone());
            let types: SmallVec<[Type; 2]> = match source.attribute {
                Some((name, _)) => attribute::find(&state.attrs, name).and_then(Attr::ty).into_iter().collect(),
                None if source.part == Part::Operand => state.operands[range].iter().map(|&v| ir.ty(v)).collect(),
                None => state.results[range].into(),
            };
            for ty in types {
                let Some(result) = derived.apply(ty) else { crate::bail!("`{}` may not have type {ty}", source.name) };
                state.results.push(result);
            }
        }
        Ok(state)
    }
}
