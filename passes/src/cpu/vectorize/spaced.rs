//! Accesses whose lanes are a few elements apart, or backwards: whole vectors of memory, and a shuffle.
//!
//! ```text
//! a[2 * i]       load a0 a1 a2 a3, load a3 a4 a5 a6, and pick a0 a2 a4 a6
//! a[n - i]       load from a[n - 3], and reverse
//! ```

use tegula_dialects::arith::Build as _;
use tegula_dialects::{llvm, ub, vector};
use tegula_ir::{Builder, Ir, Op, Type, Value};

use crate::cpu::{alignment, zero};

/// Beyond this many elements between lanes, a gather moves less.
const WIDEST: u64 = 4;

/// Whether the op picks lanes out of two vectors of memory, as an unmasked [`Spaced::load`] does.
pub(super) fn has_gaps(ir: &Ir, op: Op) -> bool {
    let is_loaded = |&value: &Value| ir.defining_op(value).is_some_and(|source| ir.is::<llvm::Load>(source));
    ir.is::<vector::Shuffle>(op) && ir.operands(op).iter().all(is_loaded)
}

/// The addresses `first + spacing * lane`, in elements.
#[derive(Clone, Copy)]
pub(super) struct Spaced {
    first: Value,
    spacing: i64,
    lanes: i64,
    element: Type,
}

impl Spaced {
    /// The addresses that are `step` bytes apart, if that is a small number of elements.
    pub(super) fn new(first: Value, step: i64, lanes: i64, element: Type) -> Option<Self> {
        let spacing = (step % alignment(element) == 0).then(|| step / alignment(element))?;
        ((1..=WIDEST).contains(&spacing.unsigned_abs()) && lanes > 1).then_some(Self { first, spacing, lanes, element })
    }

    /// How many elements there are from the lowest address to the highest.
    fn span(self) -> i64 {
        self.spacing.abs() * (self.lanes - 1) + 1
    }

    /// The position of a lane's element in the span.
    fn position(self, lane: i64) -> i64 {
        self.spacing.abs() * if self.spacing > 0 { lane } else { self.lanes - 1 - lane }
    }

    /// The address of a position in the span.
    fn address(self, b: &mut Builder, position: i64) -> Value {
        let offset = b.int(Type::I64, position - self.position(0));
        b.value(llvm::GetElementPtr::new(b, self.first, offset, self.element))
    }

    pub(super) fn load(self, b: &mut Builder, mask: Option<Value>) -> Value {
        let (align, positions) = (alignment(self.element), (0..self.lanes).map(|lane| self.position(lane)));
        if let Some(active) = mask {
            let (start, mask) = (self.address(b, 0), self.spread_mask(b, mask));
            // The zeros come after the shuffle. LLVM's x86 may abort on a load whose own zeros are partly unused.
            let off = b.value(ub::Poison::new(b.ty(mask).with_element(self.element)));
            let all = b.value(llvm::MaskedLoad::new(start, mask, off, align));
            let (picked, source) =
                (b.value(vector::Shuffle::new(b, all, all, positions.collect())), zero(b, self.element));
            let zeros = b.value(vector::Broadcast { source, result: b.ty(picked) });
            return b.select(active, picked, zeros);
        }
        // The two halves overlap, so that neither reaches past the last element.
        let length = self.lanes * ((self.spacing.abs() + 1) / 2);
        let second = self.span() - length;
        let [low, high] = [0, second].map(|position| {
            let address = self.address(b, position);
            b.value(llvm::Load::new(address, Type::vector(&[length], self.element), align))
        });
        let picks = positions.map(|position| if position < length { position } else { length + position - second });
        b.value(vector::Shuffle::new(b, low, high, picks.collect()))
    }

    pub(super) fn store(self, b: &mut Builder, value: Value, mask: Option<Value>) {
        let (start, value, align) = (self.address(b, 0), self.spread(b, value, value), alignment(self.element));
        if mask.is_none() && self.span() == self.lanes {
            b.build(llvm::Store::new(value, start, align));
        } else {
            let mask = self.spread_mask(b, mask);
            b.build(llvm::MaskedStore::new(value, start, mask, align));
        }
    }

    /// Puts each lane at its position, and the first lane of `filler` in the gaps and up to a power of two.
    fn spread(self, b: &mut Builder, value: Value, filler: Value) -> Value {
        let mut picks = vec![self.lanes; (self.span() as usize).next_power_of_two()];
        (0..self.lanes).for_each(|lane| picks[self.position(lane) as usize] = lane);
        b.value(vector::Shuffle::new(b, value, filler, picks))
    }

    fn spread_mask(self, b: &mut Builder, mask: Option<Value>) -> Value {
        let [none, all] = [0, 1].map(|bit| b.int(Type::vector(&[self.lanes], Type::I1), bit));
        self.spread(b, mask.unwrap_or(all), none)
    }
}
