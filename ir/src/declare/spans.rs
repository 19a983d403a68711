//! Sharing out an op's operands, results, regions and successors among its fields.
//!
//! Every read of an op does this, so what depends on the declaration alone is counted at compile time.

use std::ops::Range;
use std::slice;

use super::fields::SEGMENT_SIZES;
use super::{Arity, Field, OpInfo, Part, Traits};
use crate::{Attr, Ir, Op, attribute};

const LISTS: [Part; 4] = [Part::Operand, Part::Result, Part::Region, Part::Successor];

/// How many fields of one part hold one item, at most one, and any number.
#[derive(Clone, Copy)]
pub(super) struct Census {
    single: u16,
    optional: u16,
    variadic: u16,
}

impl Census {
    /// The census of each [`Part`].
    pub(super) const fn of(mut fields: &[Field]) -> [Self; 5] {
        let mut parts = [Self { single: 0, optional: 0, variadic: 0 }; 5];
        while let [field, rest @ ..] = fields {
            let census = &mut parts[field.part as usize];
            match field.arity {
                Arity::One => census.single += 1,
                Arity::Optional => census.optional += 1,
                Arity::Variadic => census.variadic += 1,
            }
            fields = rest;
        }
        parts
    }

    fn open(self) -> u16 {
        self.optional + self.variadic
    }

    /// What each field that is not single gets of `count` items, if they can be shared out evenly.
    #[inline]
    fn share(self, count: usize) -> Option<usize> {
        let spare = count.checked_sub(self.single.into())?;
        let share = match usize::from(self.open()) {
            0 => return (spare == 0).then_some(0),
            1 => spare,
            open => spare.is_multiple_of(open).then_some(spare / open)?,
        };
        (share <= 1 || self.optional == 0).then_some(share)
    }
}

/// For each field in turn, its items' positions among the op's operands, results, regions or successors.
pub(crate) struct Spans<'ir> {
    fields: slice::Iter<'static, Field>,
    /// The number of operands in each field, where counting them cannot tell.
    segments: slice::Iter<'ir, u64>,
    shares: [u32; 4],
    next: [u32; 4],
}

impl Iterator for Spans<'_> {
    type Item = Range<usize>;

    #[inline]
    fn next(&mut self) -> Option<Range<usize>> {
        let field = self.fields.next()?;
        let length = match (field.part, field.arity) {
            (Part::Attribute, _) => return Some(0..0),
            (Part::Operand, _) if let Some(&size) = self.segments.next() => size as u32,
            (_, Arity::One) => 1,
            (part, _) => self.shares[part as usize],
        };
        let next = &mut self.next[field.part as usize];
        *next += length;
        Some((*next - length) as usize..*next as usize)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.fields.size_hint()
    }
}

impl OpInfo {
    #[inline]
    pub(crate) fn has_segment_sizes(&self) -> bool {
        self.census[Part::Operand as usize].open() > 1 && !self.has(Traits::EqualGroups)
    }

    /// Whether `sizes` is a way to share out `count` operands.
    fn fits_segments(&self, sizes: &[u64], count: usize) -> bool {
        let fields = || self.fields.iter().filter(|field| field.part == Part::Operand);
        let fits = |(field, &size): (&Field, &u64)| match field.arity {
            Arity::One => size == 1,
            Arity::Optional => size <= 1,
            Arity::Variadic => size <= count as u64,
        };
        fields().count() == sizes.len() && fields().zip(sizes).all(fits) && sizes.iter().sum::<u64>() == count as u64
    }
}

impl Ir {
    /// Where each field of the op lies, or the part that does not fit. For an isolated op, call it on its own IR.
    #[inline]
    pub(crate) fn spans(&self, op: Op) -> Result<Spans<'_>, Part> {
        let (info, counts) = self.outline(op);
        let mut spans = Spans { fields: info.fields.iter(), segments: [].iter(), shares: [0; 4], next: [0; 4] };
        for (position, part) in LISTS.into_iter().enumerate() {
            if part == Part::Operand && info.has_segment_sizes() {
                match attribute::find(self.attrs(op), SEGMENT_SIZES) {
                    Some(Attr::DenseArray(_, sizes)) if info.fits_segments(sizes, counts[position]) => {
                        spans.segments = sizes.iter();
                    }
                    _ => return Err(part),
                }
            } else {
                spans.shares[position] = info.census[position].share(counts[position]).ok_or(part)? as u32;
            }
        }
        Ok(spans)
    }
}
