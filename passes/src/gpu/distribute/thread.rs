//! Arithmetic on a thread's number, and the small pieces that every lowering is built from.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{self, Build, IntPredicate};
use tegula_dialects::gpu::{self, Dimension, SHARED_SPACE, ShuffleMode, WARP_SIZE};
use tegula_dialects::llvm;
use tegula_dialects::scf::Build as _;
use tegula_ir::{Attr, Builder, Point, Symbol, Type, Value};

use super::{Registers, words};
use crate::layout::{Layout, Matrix};

/// The symbol of the block's shared memory.
pub(super) const SHARED_MEMORY: &str = "tegula_shared_memory";

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Constant(Attr),
    Null(Type),
    Image(Matrix),
    UniformImage(Matrix),
    /// Whether an image is less than a bound.
    Below(Matrix, u32),
    Buffer(u32),
}

/// The values that depend on nothing but the thread. Each is computed once, in the kernel's prologue.
pub(super) struct Thread {
    number: Value,
    prologue: Point,
    known: FxHashMap<Key, Value>,
}

impl Thread {
    /// Starts the prologue, in a block of `warps`.
    pub(super) fn new(b: &mut Builder, warps: u32) -> Self {
        let upper_bound = Some(gpu::Bound((warps * WARP_SIZE).into()));
        let index = b.value(gpu::ThreadId { dimension: Dimension::X, upper_bound });
        let number = b.cast_int(index, Type::I32);
        let prologue = Point::After(b.defining_op(number).expect("a cast was built"));
        Self { number, prologue, known: FxHashMap::default() }
    }

    fn once(&mut self, b: &mut Builder, key: Key, build: impl FnOnce(&mut Builder) -> Value) -> Value {
        *self.known.entry(key).or_insert_with(|| {
            let b = &mut b.at(self.prologue);
            let value = build(b);
            self.prologue = b.point();
            value
        })
    }

    pub(super) fn constant(&mut self, b: &mut Builder, value: Attr) -> Value {
        self.once(b, Key::Constant(value.clone()), |b| b.value(arith::Constant { value }))
    }

    pub(super) fn int(&mut self, b: &mut Builder, value: u32) -> Value {
        self.constant(b, Attr::int(Type::I32, value.into()))
    }

    pub(super) fn truth(&mut self, b: &mut Builder, value: bool) -> Value {
        self.constant(b, Attr::bool(value))
    }

    pub(super) fn zero(&mut self, b: &mut Builder, ty: Type) -> Value {
        if llvm::address_space(ty).is_none() {
            return self.constant(b, Attr::int(ty, 0));
        }
        let zero = self.zero(b, Type::I64);
        self.once(b, Key::Null(ty), |b| reinterpret(b, zero, ty))
    }

    /// The address of the buffer at a byte `offset` in shared memory.
    pub(super) fn buffer(&mut self, b: &mut Builder, offset: u32) -> Value {
        self.once(b, Key::Buffer(offset), |b| {
            let start = b
                .value(llvm::AddressOf { global_name: Symbol::new(SHARED_MEMORY), result: llvm::ptr_in(SHARED_SPACE) });
            let offset = b.int(Type::I32, offset.into());
            b.value(llvm::GetElementPtr::new(b, start, offset, Type::I8))
        })
    }

    /// The image of the thread's number under `map`.
    pub(super) fn image(&mut self, b: &mut Builder, map: &Matrix) -> Value {
        let number = self.number;
        self.once(b, Key::Image(map.clone()), |b| apply(b, map, number))
    }

    /// An [image](Self::image) that a warp's lanes all have. A shuffle shows `ptxas` that, so it can use a uniform register.
    pub(super) fn uniform_image(&mut self, b: &mut Builder, map: &Matrix) -> Value {
        if map.support() == 0 {
            return self.int(b, 0);
        }
        let (value, offset, width) = (self.image(b, map), self.int(b, 0), self.int(b, WARP_SIZE));
        let shuffle = gpu::Shuffle { mode: ShuffleMode::Index, value, offset, width };
        self.once(b, Key::UniformImage(map.clone()), |b| b.values(shuffle)[0])
    }

    /// The coordinate along `axis` of the element that the thread holds in the register for `index`.
    pub(super) fn coordinate(&mut self, b: &mut Builder, layout: &Layout, index: u32, axis: usize) -> Value {
        let shape = layout.shape();
        let first = self.image(b, &layout.threads().map(|basis| shape.coordinate(basis, axis)));
        // The two have no bit in common. A sum, unlike an exclusive or, can become part of an address.
        let step = self.int(b, shape.coordinate(index, axis));
        b.addi(first, step)
    }

    /// Whether the image of the thread's number under `map` is less than `bound`.
    pub(super) fn is_below(&mut self, b: &mut Builder, map: Matrix, bound: u32) -> Value {
        if bound == 0 || map.support() < bound {
            return self.truth(b, bound > 0);
        }
        let (image, limit) = (self.image(b, &map), self.int(b, bound));
        self.once(b, Key::Below(map, bound), |b| b.cmpi(IntPredicate::Ult, image, limit))
    }

    /// Whether the image of the thread's number under `map` is `image`.
    pub(super) fn has_image(&mut self, b: &mut Builder, map: &Matrix, image: u32) -> Value {
        if map.support() == 0 {
            return self.truth(b, image == 0);
        }
        let (own, wanted) = (self.image(b, map), self.int(b, image));
        b.cmpi(IntPredicate::Eq, own, wanted)
    }

    /// Whether the thread's number has none of `bits`.
    pub(super) fn lacks(&mut self, b: &mut Builder, bits: u32) -> Value {
        self.is_below(b, Matrix::identity(u32::BITS - bits.leading_zeros()).map(|bit| bit & bits), 1)
    }

    /// Whether the thread holds an element at `index`, and not padding.
    pub(super) fn is_element(&mut self, b: &mut Builder, layout: &Layout, index: u32) -> Value {
        let (shape, threads) = (layout.shape(), layout.threads());
        (0..shape.rank()).fold(self.truth(b, true), |so_far, axis| {
            let room = shape.sizes()[axis].saturating_sub(shape.coordinate(index, axis));
            let fits = self.is_below(b, threads.map(|basis| shape.coordinate(basis, axis)), room);
            self.both(b, so_far, fits)
        })
    }

    /// Whether the thread holds an element at `index`, and is the first of those that hold copies of it.
    pub(super) fn is_owner(&mut self, b: &mut Builder, layout: &Layout, index: u32) -> Value {
        let (is_first, is_element) = (self.lacks(b, layout.threads().free_bits()), self.is_element(b, layout, index));
        self.both(b, is_first, is_element)
    }

    /// Whether both hold. Where `first` is false, `second` may be poison.
    pub(super) fn both(&mut self, b: &mut Builder, first: Value, second: Value) -> Value {
        let no = self.truth(b, false);
        if b.constant_int(second).is_some_and(|truth| truth != 0) { first } else { select(b, first, second, no) }
    }

    /// What `option` gives for the image of the thread's number under `map`. Every option is computed.
    pub(super) fn choose(
        &mut self,
        b: &mut Builder,
        map: &Matrix,
        option: &mut dyn FnMut(&mut Builder, u32) -> Value,
    ) -> Value {
        let deciding: Vec<(Value, u32)> = map
            .columns()
            .enumerate()
            .filter(|&(_, column)| column != 0)
            .map(|(bit, column)| (self.lacks(b, 1 << bit), column))
            .collect();
        choose(b, &deciding, 0, option)
    }

    /// The `value`, a scalar or a word, of the lane that `mode` and `lane` name.
    pub(super) fn shuffle(&mut self, b: &mut Builder, mode: ShuffleMode, value: Value, lane: Value) -> Value {
        let (ty, width) = (b.ty(value), self.int(b, WARP_SIZE));
        let word = |b: &mut Builder, value| b.values(gpu::Shuffle { mode, value, offset: lane, width })[0];
        if ty == Type::F32 {
            return word(b, value);
        }
        // A shuffle moves 32 bits, so a narrower value is widened and a wider one goes in halves.
        let bits = words::to_bits(b, value);
        let low = b.cast_int(bits, Type::I32);
        let low = word(b, low);
        let bits = if b.ty(bits) == Type::I64 {
            let half = b.int(Type::I64, 32);
            let high = b.shrui(bits, half);
            let high = b.cast_int(high, Type::I32);
            let [low, high] = [low, word(b, high)].map(|part| b.value(arith::ExtUI::new(part, Type::I64)));
            let high = b.shli(high, half);
            b.ori(high, low)
        } else {
            b.cast_int(low, b.ty(bits))
        };
        words::from_bits(b, bits, ty.element())
    }

    /// [Shuffles](Self::shuffle) all of `values`, as many at once as fit a word.
    pub(super) fn shuffle_all(
        &mut self,
        b: &mut Builder,
        mode: ShuffleMode,
        values: &[Value],
        lane: Value,
    ) -> Registers {
        let received: Registers =
            words::pack(b, values).into_iter().map(|word| self.shuffle(b, mode, word, lane)).collect();
        words::unpack(b, &received)
    }
}

fn choose(
    b: &mut Builder,
    deciding: &[(Value, u32)],
    image: u32,
    option: &mut dyn FnMut(&mut Builder, u32) -> Value,
) -> Value {
    let Some((&(is_clear, column), rest)) = deciding.split_first() else { return option(b, image) };
    let (clear, set) = (choose(b, rest, image, option), choose(b, rest, image ^ column, option));
    select(b, is_clear, clear, set)
}

/// The bits of `value` as a `ty` of the same width.
pub(super) fn reinterpret(b: &mut Builder, value: Value, ty: Type) -> Value {
    match (llvm::address_space(b.ty(value)), llvm::address_space(ty)) {
        _ if b.ty(value) == ty => value,
        (Some(_), _) => b.value(llvm::PtrToInt { operand: value, result: ty }),
        (_, Some(_)) => b.value(llvm::IntToPtr { operand: value, result: ty }),
        _ => b.value(arith::Bitcast::new(value, ty)),
    }
}

/// The image of an `i32` under `map`. The bits that move the same distance move together.
pub(super) fn apply(b: &mut Builder, map: &Matrix, vector: Value) -> Value {
    let mut diagonals = BTreeMap::<i64, i64>::new();
    for (from, column) in (0..).zip(map.columns()) {
        for to in (0..32).filter(|to| column >> to & 1 == 1) {
            *diagonals.entry(to - from).or_default() |= 1 << from;
        }
    }
    let mut image = None;
    for (distance, mask) in diagonals {
        let (mask, places) = (b.int(Type::I32, mask), b.int(Type::I32, distance.abs()));
        let bits = b.andi(vector, mask);
        let moved = if distance < 0 { b.shrui(bits, places) } else { b.shli(bits, places) };
        image = Some(image.map_or(moved, |so_far| b.xori(so_far, moved)));
    }
    image.unwrap_or_else(|| b.zero(Type::I32))
}

/// A select, unless its outcome is plain already.
pub(super) fn select(b: &mut Builder, condition: Value, yes: Value, no: Value) -> Value {
    match b.constant_int(condition) {
        None if yes != no => b.select(condition, yes, no),
        Some(0) => no,
        _ => yes,
    }
}

/// What `build` gives, running only where `condition` holds, and `otherwise` elsewhere.
pub(super) fn guarded(
    b: &mut Builder,
    condition: Value,
    otherwise: &[Value],
    build: impl FnOnce(&mut Builder) -> Registers,
) -> Registers {
    match b.constant_int(condition) {
        Some(0) => otherwise.to_vec(),
        Some(_) => build(b),
        None if otherwise.is_empty() => {
            b.if_then(condition, |b| _ = build(b));
            Vec::new()
        }
        None => b.if_else(condition, &b.types(otherwise), build, |_| otherwise.to_vec()),
    }
}
