//! The table of an op's fields, and the moves between an op's struct and its storage.

#![allow(missing_docs, reason = "what only the macros use is hidden from the API")]

use std::ops::Range;

use smallvec::SmallVec;

use super::constraint::Constraint;
use super::{AttrCodec, AttrValue, OpDef, OpInfo, Traits};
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
    /// The field that holds the attribute of this name.
    pub(crate) fn attribute(&self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.attribute.is_some_and(|(own, _)| own == name))
    }

    pub(crate) fn has_segment_sizes(&self) -> bool {
        let open = self.fields.iter().filter(|field| field.part == Part::Operand && field.arity != Arity::One);
        open.count() > 1 && !self.has(Traits::EqualGroups)
    }

    /// Shares out so many operands, results, regions and successors among the fields, or names the part that won't fit.
    pub(crate) fn ranges(&self, counts: [usize; 4], attrs: &[(Name, Attr)]) -> Result<Ranges, Part> {
        let (mut single, mut open, mut next) = ([0; 5], [0; 5], [0; 5]);
        for field in self.fields {
            *(if field.arity == Arity::One { &mut single } else { &mut open }.get_mut(field.part as usize))
                .expect("there are five parts") += 1;
        }
        let mut segments = None;
        if open[Part::Operand as usize] > 1 && !self.has(Traits::EqualGroups) {
            let Some(Attr::DenseArray(_, sizes)) = attribute::find(attrs, SEGMENT_SIZES) else {
                return Err(Part::Operand);
            };
            segments = Some(sizes.iter().map(|&size| size as u32 as usize));
        }
        let mut ranges = Ranges::new();
        for field in self.fields {
            let part = field.part as usize;
            let length = match (field.part, field.arity, &mut segments) {
                (Part::Attribute, ..) => 0,
                (Part::Operand, _, Some(sizes)) => sizes.next().ok_or(Part::Operand)?,
                (_, Arity::One, _) => 1,
                _ => counts[part].saturating_sub(single[part]) / open[part],
            };
            let fits = match field.arity {
                Arity::One => length == 1 || field.part == Part::Attribute,
                Arity::Optional => length <= 1,
                Arity::Variadic => true,
            };
            if !fits {
                return Err(field.part);
            }
            ranges.push(next[part]..next[part] + length);
            next[part] += length;
        }
        if segments.is_some_and(|mut sizes| sizes.next().is_some()) {
            return Err(Part::Operand);
        }
        let parts = [Part::Operand, Part::Result, Part::Region, Part::Successor];
        parts.into_iter().find(|&part| next[part as usize] != counts[part as usize]).map_or(Ok(ranges), Err)
    }
}

impl Ir {
    /// Where each field of the op lies. For an isolated op, call it on its own IR.
    pub(crate) fn field_ranges(&self, op: Op) -> Result<Ranges, Part> {
        let counts =
            [self.operands(op).len(), self.results(op).len(), self.regions(op).len(), self.successors(op).len()];
        self.info(op).ranges(counts, self.attrs(op))
    }
}

/// Hands a generated `read` the fields of an op, in order.
pub struct Reader<'ir> {
    ir: &'ir Ir,
    op: Op,
    ranges: smallvec::IntoIter<[Range<usize>; 8]>,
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
        Self { ir, op, ranges: ir.field_ranges(op).unwrap_or_else(malformed).into_iter() }
    }

    fn range(&mut self) -> Range<usize> {
        self.ranges.next().expect("each field is read once")
    }

    pub fn operands(&mut self) -> &'ir [Value] {
        &self.ir.operands(self.op)[self.range()]
    }

    pub fn results(&mut self) -> SmallVec<[Type; 2]> {
        let range = self.range();
        self.ir.results(self.op).take(range.end).skip(range.start).map(|value| self.ir.ty(value)).collect()
    }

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
    fn add<T: Copy, const N: usize>(list: &mut SmallVec<[T; N]>, ranges: &mut Ranges, items: &[T]) {
        ranges.push(list.len()..list.len() + items.len());
        list.extend_from_slice(items);
    }

    pub fn operands(&mut self, values: &[Value]) {
        self.sizes.push(values.len());
        Self::add(&mut self.state.operands, &mut self.ranges, values);
    }

    pub fn results(&mut self, types: &[Type]) {
        Self::add(&mut self.state.results, &mut self.ranges, types);
    }

    pub fn regions(&mut self, regions: &[Region]) {
        Self::add(&mut self.state.regions, &mut self.ranges, regions);
    }

    pub fn successors(&mut self, blocks: &[Block]) {
        Self::add(&mut self.state.successors, &mut self.ranges, blocks);
    }

    pub fn attribute(&mut self, name: &str, value: Option<Attr>) {
        self.ranges.push(0..0);
        if value.is_some() {
            self.state.set_attr(name, value);
        }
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
