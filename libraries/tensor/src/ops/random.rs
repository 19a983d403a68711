//! Random numbers, by Threefry-2x32 with 20 rounds (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3").
//!
//! An element depends only on the `seed`, which is the key, and on its place in row-major order plus `offset`, which is
//! the counter. So a draw fuses as any elementwise op does, and every device and schedule gives the same bits.

use std::f64::consts::TAU;

use super::elementwise::{FLOATS, INTEGERS, fitted};
use super::{argsort, cast};
use crate::define::{Body, Expr};
use crate::dispatch::declare;
use crate::error::ensure;
use crate::types::{FLOAT, require, working};
use crate::{DType, Result, Tensor, record};

const ROTATIONS: [[i32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
const PARITY: i64 = 0x1BD1_1BDA;

/// The low and the high half of a `u64`.
fn halves(word: Expr) -> [Expr; 2] {
    [word, word >> 32].map(|half| half.cast(DType::U32))
}

fn whole<'b>([low, high]: [Expr<'b>; 2]) -> Expr<'b> {
    low.cast(DType::U64) | (high.cast(DType::U64) << 32)
}

fn threefry<'b>(key: Expr<'b>, counter: Expr<'b>) -> [Expr<'b>; 2] {
    let ([first, second], [low, high]) = (halves(key), halves(counter));
    let keys = [first, second, first ^ second ^ PARITY];
    let (mut x, mut y) = (low + keys[0], high + keys[1]);
    for group in 1..=5 {
        for rotation in ROTATIONS[(group - 1) % 2] {
            x = x + y;
            y = ((y << rotation) | (y >> (32 - rotation))) ^ x;
        }
        (x, y) = (x + keys[group % 3], y + (keys[(group + 1) % 3] + group));
    }
    [x, y]
}

/// The bits that belong to one element.
#[derive(Clone, Copy)]
struct Source<'b> {
    body: &'b Body,
    key: Expr<'b>,
    counter: Expr<'b>,
}

impl<'b> Source<'b> {
    fn first(self) -> [Expr<'b>; 2] {
        threefry(self.key, self.counter)
    }

    /// 64 more, from a counter that no offset reaches.
    fn second(self) -> [Expr<'b>; 2] {
        threefry(self.key, !self.counter)
    }
}

fn draw(
    seed: &Tensor,
    offset: usize,
    shape: &[usize],
    element: impl for<'b> FnOnce(Source<'b>) -> Expr<'b>,
) -> Result<Tensor> {
    require(seed.dtype(), INTEGERS)?;
    ensure!(seed.size() == 1, Value, "the seed must be one integer, not of shape {:?}", seed.shape());
    let seed = super::reshaped(seed, &[])?;
    record::graph(|body| {
        let (seed, offset) = (body.input(&seed), body.offset(offset as i64));
        let sizes: Vec<_> = shape.iter().map(|&size| body.size(size)).collect();
        body.define(&sizes, |index| {
            let place = index
                .iter()
                .zip(&sizes)
                .skip(1)
                .fold(index.first().copied(), |outer, (&inner, size)| Some(outer? * size.expr() + inner));
            let counter = place.map_or(offset, |place| place + offset).cast(DType::U64);
            element(Source { body, key: seed.at(&[]).cast(DType::U64), counter })
        })
    })
}

/// The top `bits` of a word as a fraction, which is exact in `dtype`.
fn fraction(word: Expr, bits: u32, dtype: DType) -> Expr {
    let signed = if word.dtype() == DType::U64 { DType::I64 } else { DType::I32 };
    (word >> (word.dtype().bits() - bits) as usize).bitcast(signed).cast(dtype) * 0.5_f64.powi(bits as i32)
}

/// The bits of a float's significand.
fn precision(dtype: DType) -> u32 {
    match dtype {
        DType::BF16 => 8,
        DType::F16 => 11,
        DType::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    }
}

/// The high half of the product of two `u64`s.
fn high_product<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let [[a_low, a_high], [b_low, b_high]] = [a, b].map(|word| halves(word).map(|half| half.cast(DType::U64)));
    let middle = a_high * b_low + ((a_low * b_low) >> 32);
    let other = a_low * b_high + (middle & 0xFFFF_FFFF_i64);
    a_high * b_high + (middle >> 32) + (other >> 32)
}

declare!(
    /// 64 random bits for each element. Draws with one `seed` are independent if their `offset`s are a size apart.
    pub fn random_bits(seed: &Tensor, offset: usize, shape: &[usize]) -> Result<Tensor> {
        draw(seed, offset, shape, |source| whole(source.first()))
    }

    /// Floats that are spread evenly from 0 up to 1, which never comes.
    pub fn random_uniform(seed: &Tensor, offset: usize, shape: &[usize], dtype: Option<DType>) -> Result<Tensor> {
        let dtype = require(dtype.unwrap_or(FLOAT), FLOATS)?;
        draw(seed, offset, shape, |source| {
            let word = if dtype == DType::F64 { whole(source.first()) } else { source.first()[1] };
            fraction(word, precision(dtype), working(dtype)).cast(dtype)
        })
    }

    /// Floats of the standard normal distribution, by Box and Muller's transform.
    pub fn random_normal(seed: &Tensor, offset: usize, shape: &[usize], dtype: Option<DType>) -> Result<Tensor> {
        let dtype = require(dtype.unwrap_or(FLOAT), FLOATS)?;
        draw(seed, offset, shape, |source| {
            let words = if dtype == DType::F64 { [source.first(), source.second()].map(whole) } else { source.first() };
            // All the bits go to the radius, since the small numbers make the tails.
            let bits = words[0].dtype().bits() - 1;
            let small = fraction(words[0] | 2, bits, working(dtype));
            let angle = fraction(words[1], precision(working(dtype)), working(dtype)) * TAU;
            ((small.log() * -2.0).sqrt() * angle.cos()).cast(dtype)
        })
    }

    /// Integers from `low` up to `high`, which never comes. Their chances differ by less than one part in 2³².
    pub fn random_integers(
        seed: &Tensor,
        offset: usize,
        shape: &[usize],
        low: i64,
        high: i64,
        dtype: Option<DType>,
    ) -> Result<Tensor> {
        let (dtype, span) = (dtype.unwrap_or(DType::I64), high.abs_diff(low));
        ensure!(low < high, Value, "there are no integers from {low} up to {high}");
        ensure!(dtype != DType::Bool || (low >= 0 && high <= 2), Value, "bool cannot hold {low} to {}", high - 1);
        [low, high - 1].into_iter().try_for_each(|end| fitted(&Tensor::number(end), dtype, seed.device()).map(drop))?;
        let drawn = draw(seed, offset, shape, |source| {
            let (word, width) = (whole(source.first()), source.body.offset(span as i64).cast(DType::U64));
            let mut scaled = high_product(word, width);
            if span > 1 << 32 {
                let rest = word * width;
                scaled = scaled + (rest + high_product(whole(source.second()), width)).lt(rest).cast(DType::U64);
            }
            scaled.bitcast(DType::I64) + source.body.offset(low).cast(DType::I64)
        })?;
        cast(&drawn, dtype)
    }

    /// The integers below `n`, in a random order.
    pub fn random_permutation(seed: &Tensor, offset: usize, n: usize) -> Result<Tensor> {
        argsort(&random_bits(seed, offset, &[n])?, 0, false)
    }
);
