//! A warp's registers: rows of 32 words, one word for each lane.
//!
//! A 64-bit register is two rows, the low words and then the high ones. A narrower one leaves the rest of its word
//! unspecified. A predicate is a mask in the first word of its row. Constants, special registers and the addresses of
//! variables are rows too, filled when a block starts, so an operand is never anything but a row.

/// A value for each lane of a warp.
pub(crate) type Lanes<T> = [T; 32];

/// A set of lanes, lane 0 in the lowest bit.
pub(crate) type Mask = u32;

pub(crate) const ALL: Mask = u32::MAX;

/// What a register holds before it is written: a NaN as an `f32`, and as each `f16` and `bf16`.
pub(crate) const GARBAGE: u32 = 0xffdd_ffad;

/// The lanes of `mask`, lowest first.
#[inline]
pub(crate) fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 32);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lanes for which `test` holds.
#[inline(always)]
pub(crate) fn mask_of(test: impl Fn(usize) -> bool) -> Mask {
    let mut mask = 0;
    for (lane, bit) in BITS.iter().enumerate() {
        mask |= if test(lane) { *bit } else { 0 };
    }
    mask
}

/// A decoded operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register {
    /// Its first row.
    pub row: u32,
    /// Its declared width: 1 for a predicate.
    pub bits: u8,
    /// Whether it is a predicate written as `!%p`.
    pub negated: bool,
}

impl Register {
    pub fn rows(self) -> std::ops::Range<u32> {
        self.row..self.row + u32::from(self.bits).div_ceil(32)
    }

    /// The 32-bit register that is word `index` of this one.
    pub fn word(self, index: u32) -> Self {
        Self { row: self.row + index, bits: 32, negated: false }
    }
}

#[derive(Clone, Copy, PartialEq)]
#[repr(align(64))]
struct Row(Lanes<u32>);

#[derive(Clone, Default)]
pub(crate) struct Registers(Vec<Row>);

impl Registers {
    /// Makes `rows` rows of garbage.
    pub fn reset(&mut self, rows: u32) {
        self.0.clear();
        self.0.resize(rows as usize, Row([GARBAGE; 32]));
    }

    #[inline(always)]
    pub fn row(&self, row: u32) -> &Lanes<u32> {
        &self.0[row as usize].0
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: u32) -> &mut Lanes<u32> {
        &mut self.0[row as usize].0
    }

    #[inline(always)]
    pub fn get<T: Value>(&self, register: Register) -> Lanes<T> {
        T::get(self, register)
    }

    /// Writes the lanes of `mask`.
    #[inline(always)]
    pub fn set<T: Value>(&mut self, register: Register, mask: Mask, values: &Lanes<T>) {
        T::set(self, register, mask, values);
    }

    #[inline(always)]
    pub fn predicate(&self, register: Register) -> Mask {
        self.row(register.row)[0] ^ if register.negated { ALL } else { 0 }
    }

    #[inline(always)]
    pub fn set_predicate(&mut self, register: Register, mask: Mask, value: Mask) {
        let word = &mut self.row_mut(register.row)[0];
        *word = *word & !mask | value & mask;
    }

    #[inline(always)]
    fn set_row(&mut self, row: u32, mask: Mask, values: &Lanes<u32>) {
        if mask == ALL { *self.row_mut(row) = *values } else { blend(self.row_mut(row), mask, values) }
    }
}

#[inline(always)]
fn blend(row: &mut Lanes<u32>, mask: Mask, values: &Lanes<u32>) {
    for lane in 0..32 {
        row[lane] = if mask & BITS[lane] != 0 { values[lane] } else { row[lane] };
    }
}

/// `1 << lane` as a table, which vectorises where a shift by the lane does not.
const BITS: Lanes<u32> = {
    let (mut bits, mut lane) = ([0; 32], 0);
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// A type that registers can be read and written as.
pub(crate) trait Value: Copy + Default + 'static {
    fn get(registers: &Registers, register: Register) -> Lanes<Self>;
    fn set(registers: &mut Registers, register: Register, mask: Mask, values: &Lanes<Self>);
}

/// `array::from_fn`, but sure to be inlined into code for the host's vector width.
#[inline(always)]
fn each<T: Copy + Default>(value: impl Fn(usize) -> T) -> Lanes<T> {
    let mut values = [T::default(); 32];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

macro_rules! one_row {
    ($($ty:ty: $from:expr, $to:expr;)*) => {$(
        impl Value for $ty {
            #[inline(always)]
            fn get(registers: &Registers, register: Register) -> Lanes<Self> {
                let row = registers.row(register.row);
                each(|lane| $from(row[lane]))
            }

            #[inline(always)]
            fn set(registers: &mut Registers, register: Register, mask: Mask, values: &Lanes<Self>) {
                registers.set_row(register.row, mask, &each(|lane| $to(values[lane])));
            }
        }
    )*};
}

one_row! {
    u32: std::convert::identity, std::convert::identity;
    i32: u32::cast_signed, i32::cast_unsigned;
    f32: f32::from_bits, f32::to_bits;
}

/// These serve narrower registers too: those read as their word extended by zeros, and take the low word.
macro_rules! two_rows {
    ($($ty:ty: $from:expr, $to:expr;)*) => {$(
        impl Value for $ty {
            #[inline(always)]
            fn get(registers: &Registers, register: Register) -> Lanes<Self> {
                let low = registers.row(register.row);
                let high = if register.bits > 32 { registers.row(register.row + 1) } else { &[0; 32] };
                each(|lane| $from(u64::from(high[lane]) << 32 | u64::from(low[lane])))
            }

            #[inline(always)]
            fn set(registers: &mut Registers, register: Register, mask: Mask, values: &Lanes<Self>) {
                registers.set_row(register.row, mask, &each(|lane| $to(values[lane]) as u32));
                if register.bits > 32 {
                    registers.set_row(register.row + 1, mask, &each(|lane| ($to(values[lane]) >> 32) as u32));
                }
            }
        }
    )*};
}

two_rows! {
    u64: std::convert::identity, std::convert::identity;
    i64: u64::cast_signed, i64::cast_unsigned;
    f64: f64::from_bits, f64::to_bits;
}

impl Value for bool {
    #[inline(always)]
    fn get(registers: &Registers, register: Register) -> Lanes<Self> {
        let mask = registers.predicate(register);
        each(|lane| mask & BITS[lane] != 0)
    }

    #[inline(always)]
    fn set(registers: &mut Registers, register: Register, mask: Mask, values: &Lanes<Self>) {
        registers.set_predicate(register, mask, mask_of(|lane| values[lane]));
    }
}
