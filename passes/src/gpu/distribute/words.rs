//! Narrow elements, packed into the 32-bit registers that instructions take.
//!
//! A thread's code has a scalar for each element. An instruction that gives *words*, such as a `vector<2xf16>`, has them
//! [unpacked](unpack) at once, and one that takes words has them [packed](pack). Packing finds the word that its elements
//! came from, so between two such instructions nothing is left, and arithmetic between them works on whole words too.

use tegula_dialects::arith::{self, Build};
use tegula_dialects::{llvm, math, ptx, vector};
use tegula_ir::{Builder, Ir, Op, Type, Value};

use super::super::conversions::means;
use super::super::encoding::element_bytes;
use super::{Distributor, Registers, scalar_type, thread};

/// How many elements of type `element` share a word.
pub(super) fn per_word(element: Type) -> usize {
    let means = means(element, false);
    if means.vectors { 1 << means.bits_within(4) } else { 1 }
}

/// The type of a vector of `count` elements, which for one is the element's.
pub(super) fn vector_type(element: Type, count: usize) -> Type {
    if count == 1 { element } else { Type::vector(&[count as i64], element) }
}

/// The words that hold `elements`, in order. Elements of 32 bits or more stay as they are.
pub(super) fn pack(b: &mut Builder, elements: &[Value]) -> Registers {
    elements.chunks(per_word(b.ty(elements[0]))).map(|part| join(b, part)).collect()
}

/// The `elements` as one value of their [`vector_type`].
pub(super) fn join(b: &mut Builder, elements: &[Value]) -> Value {
    let result = vector_type(b.ty(elements[0]), elements.len());
    match (elements, origin(b, elements)) {
        (&[only], _) => only,
        (_, Some(whole)) if b.ty(whole) == result => whole,
        _ => b.value(vector::FromElements { elements: elements.to_vec(), result }),
    }
}

/// The elements of `words`, or of any other vectors, in order.
pub(super) fn unpack(b: &mut Builder, words: &[Value]) -> Registers {
    let elements = |&word: &Value| match *b.ty(word).shape() {
        [count] => (0..count).map(|position| b.value(vector::Extract::at(b, word, &[position]))).collect(),
        _ => vec![word],
    };
    words.iter().flat_map(elements).collect()
}

/// The bits of a word, as an integer. A poison element gives any bits, so that it cannot spoil its neighbours.
pub(super) fn to_bits(b: &mut Builder, word: Value) -> Value {
    let ty = b.ty(word);
    let integer = Type::int(ty.element().width().unwrap_or(64) * ty.element_count().unwrap_or(1) as u32);
    if !ty.is_vector() {
        return thread::reinterpret(b, word, integer);
    }
    let source = b.value(llvm::Freeze { operand: word });
    let bits = b.value(vector::BitCast { source, result: Type::vector(&[1], integer) });
    b.value(vector::Extract::at(b, bits, &[0]))
}

/// The word of `element`s that has the given `bits`.
pub(super) fn from_bits(b: &mut Builder, bits: Value, element: Type) -> Value {
    let count = b.ty(bits).width().unwrap_or(64) / element.width().unwrap_or(64);
    if count == 1 {
        return thread::reinterpret(b, bits, element);
    }
    let source = b.value(vector::FromElements { elements: vec![bits], result: Type::vector(&[1], b.ty(bits)) });
    b.value(vector::BitCast { source, result: vector_type(element, count as usize) })
}

/// The vector of which `elements` are an aligned part, in order.
fn origin(ir: &Ir, elements: &[Value]) -> Option<Value> {
    let place = |&element: &Value| {
        let extract = ir.def::<vector::Extract>(element)?;
        Some((extract.source, *extract.position.first()?))
    };
    let ((source, first), count) = (place(&elements[0])?, elements.len() as i64);
    let follows = elements.iter().map(place).eq((first..first + count).map(|position| Some((source, position))));
    (follows && first % count == 0).then_some(source)
}

impl Distributor<'_> {
    /// What control flow passes on for `values`: their registers, as words where a thread holds neighbours.
    pub(super) fn carried(&self, b: &mut Builder, values: &[Value]) -> Registers {
        let parts = values.iter().flat_map(|value| self.values[value].chunks(self.carried_together(*value)));
        parts.map(|part| join(b, part)).collect()
    }

    /// The types of what is [carried](Self::carried) for `values`.
    pub(super) fn carried_types(&self, values: &[Value]) -> Vec<Type> {
        let types = |&value| {
            let (element, count) = (scalar_type(self.ir.ty(value)), self.carried_together(value));
            vec![vector_type(element, count); self.layout(value).registers().len() / count]
        };
        values.iter().flat_map(types).collect()
    }

    fn carried_together(&self, value: Value) -> usize {
        let (layout, count) = (self.layout(value), per_word(scalar_type(self.ir.ty(value))));
        if (0..layout.shape().rank()).any(|axis| layout.contiguity(axis) as usize >= count) { count } else { 1 }
    }

    /// Does an elementwise op on whole words, if PTX can and no word has to be put together for it.
    pub(super) fn on_words(&mut self, b: &mut Builder, op: Op) -> Option<Registers> {
        let ir = self.ir;
        let (result, operands) = (ir.results(op).next()?, ir.operands(op));
        let (element, registers) = (ir.ty(result).element(), self.layout(result).registers().len());
        let count = per_word(element);
        if count == 1 || registers < count || !has_packed_form(ir, op, element) {
            return None;
        }
        let part = |first: usize, operand| (first..first + count).map(|at| self.register(operand, at)).collect();
        let parts = |first| operands.iter().map(|&operand| part(first, operand)).collect();
        let words: Vec<Vec<Registers>> = (0..registers).step_by(count).map(parts).collect();
        let is_uniform = |part: &Registers| part.iter().all(|&value| value == part[0]);
        let is_whole = |part: &Registers| b.ty(part[0]) != Type::I1 && origin(b, part).is_some();
        let is_ready = |parts: &Vec<Registers>| {
            parts.iter().any(is_whole) && parts.iter().all(|part| is_whole(part) || is_uniform(part))
        };
        // A conversion packs its own result.
        if !ir.is::<arith::TruncF>(op) && !words.iter().all(is_ready) {
            return None;
        }
        let mut results = Vec::new();
        for parts in words {
            let mut state = ir.state(op);
            let operand = |part: &Registers| if b.ty(part[0]) == Type::I1 { part[0] } else { join(b, part) };
            state.operands = parts.iter().map(operand).collect();
            state.results = [vector_type(element, count)].into_iter().collect();
            let word = b.create(state);
            results.push(b.result(word));
        }
        Some(unpack(b, &results))
    }
}

/// Whether one instruction does the op on a word of `element`s.
fn has_packed_form(ir: &Ir, op: Op, element: Type) -> bool {
    macro_rules! is {
        ($($kind:ty),+) => { $(ir.is::<$kind>(op))||+ };
    }
    let is_half = element == Type::F16 || element == Type::BF16;
    is!(arith::AndI, arith::OrI, arith::XOrI, arith::Select, arith::Bitcast)
        || (is_half && is!(arith::AddF, arith::SubF, arith::MulF, arith::NegF, math::Fma, math::AbsF))
        || (is_half && is!(arith::MaxNumF, arith::MinNumF, arith::MaximumF, arith::MinimumF))
        || (is_half && is!(arith::TruncF) && ir.ty(ir.operands(op)[0]).element() == Type::F32)
}

/// Reads one aligned vector of `count` elements from a `place`: a pointer, and a number of bytes past it.
pub(super) fn load(b: &mut Builder, place: (Value, i32), element: Type, count: usize) -> Registers {
    let (address, ty) = (displaced(b, place), vector_type(element, count));
    let loaded = b.values(llvm::Load::new(address, ty, size(ty)));
    unpack(b, &loaded)
}

/// [Loads](load) where `predicate` is true, and gives `others` elsewhere.
pub(super) fn load_if(
    b: &mut Builder,
    (address, offset): (Value, i32),
    predicate: Value,
    others: &[Value],
) -> Registers {
    match b.constant_int(predicate) {
        Some(0) => others.to_vec(),
        Some(_) => load(b, (address, offset), b.ty(others[0]), others.len()),
        None => {
            let others = pack(b, others);
            let loaded = b.values(ptx::Load { address, offset, predicate, others });
            unpack(b, &loaded)
        }
    }
}

/// Writes `elements` as one aligned vector, where `predicate` is true.
pub(super) fn store(b: &mut Builder, (address, offset): (Value, i32), predicate: Value, elements: &[Value]) {
    match b.constant_int(predicate) {
        Some(0) => {}
        Some(_) => {
            let (address, value) = (displaced(b, (address, offset)), join(b, elements));
            b.build(llvm::Store::new(value, address, size(b.ty(value))));
        }
        None => {
            let values = pack(b, elements);
            b.build(ptx::Store { address, offset, predicate, values });
        }
    }
}

/// The pointer that is a number of bytes past another.
pub(super) fn displaced(b: &mut Builder, (address, offset): (Value, i32)) -> Value {
    if offset == 0 {
        return address;
    }
    let offset = b.int(Type::I32, offset.into());
    b.value(llvm::GetElementPtr::new(b, address, offset, Type::I8))
}

/// The bytes of a scalar or a vector.
pub(super) fn size(ty: Type) -> i64 {
    i64::from(element_bytes(ty)) * ty.element_count().unwrap_or(1) as i64
}
