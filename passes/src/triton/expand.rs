//! Triton's operations that are built from several ops.

use tegula_dialects::arith::{self, Build, FloatPredicate, IntPredicate};
use tegula_dialects::scf::{self, Build as _};
use tegula_dialects::tile::{self, Ordering};
use tegula_dialects::{math, tt};
use tegula_ir::{Builder, Match, Pattern, Rewrite, Type, Value, patterns};

use super::{along, spread};

/// What one try of a poll counts for against its timeout, in nanoseconds: kernels have no clock.
const POLL_NANOSECONDS: i64 = 64;

pub(super) fn patterns() -> Vec<Pattern<'static>> {
    patterns![
        |m, op: tt::MulHiUI| m.rewrite(|b| vec![high_product(b, op.lhs, op.rhs)]),
        clamp,
        |m, op: tt::FpToFp| {
            m.require(m.ty(op.source).shape() == op.result.shape() && op.result.element().is_float())?;
            m.rewrite(|b| vec![convert_float(b, op.source, op.result, op.rounding == Some(tt::Rounding::TowardZero))])
        },
        concatenate,
        |m, op: tt::Histogram| {
            let &[bins] = op.result.shape() else { return None };
            m.require(m.ty(op.source).element() == Type::I32 && op.result.element() == Type::I32)?;
            m.rewrite(|b| vec![histogram(b, op.source, op.mask, bins)])
        },
        |m, op: tt::AtomicPoll| m.rewrite(|b| vec![poll(b, op.pointer, op.expected, op.timeout, op.ordering)]),
        |m, op: tt::Print| {
            m.require(op.values.len() == op.is_signed.len())?;
            let values: Vec<_> =
                op.values.iter().zip(&op.is_signed).map(|(&value, &sign)| (value, sign != 0)).collect();
            m.rewrite(|b| {
                print(b, &op.prefix, &values);
                Vec::new()
            })
        },
    ]
}

/// The high half of an unsigned product.
pub fn high_product(b: &mut Builder, lhs: Value, rhs: Value) -> Value {
    let (ty, width) = (b.ty(lhs), b.ty(lhs).element().width().unwrap_or(64));
    let wide = ty.with_element(Type::I64);
    if width < 64 {
        let [lhs, rhs] = [lhs, rhs].map(|factor| b.value(arith::ExtUI::new(factor, wide)));
        let (product, width) = (b.muli(lhs, rhs), b.int(wide, width.into()));
        let high = b.shrui(product, width);
        return b.cast_int(high, ty);
    }
    // Long multiplication in base 2^32. No partial sum overflows.
    let (mask, half) = (b.int(wide, u32::MAX.into()), b.int(wide, 32));
    let digits = |b: &mut Builder, value| (b.andi(value, mask), b.shrui(value, half));
    let multiply_add = |b: &mut Builder, x, y, addend| {
        let product = b.muli(x, y);
        b.addi(product, addend)
    };
    let ((x0, x1), (y0, y1)) = (digits(b, lhs), digits(b, rhs));
    let lowest = b.muli(x0, y0);
    let carry = b.shrui(lowest, half);
    let middle = multiply_add(b, x1, y0, carry);
    let (middle, first_carry) = digits(b, middle);
    let middle = multiply_add(b, x0, y1, middle);
    let second_carry = b.shrui(middle, half);
    let high = multiply_add(b, x1, y1, first_carry);
    b.addi(high, second_carry)
}

fn clamp(m: Match, op: tt::ClampF) -> Rewrite {
    m.rewrite(|b| match op.propagate_nan {
        tt::PropagateNan::None => vec![clamp_numbers(b, op.source, op.low, op.high)],
        tt::PropagateNan::All => {
            let raised = b.value(arith::MaximumF::new(op.source, op.low));
            b.values(arith::MinimumF::new(raised, op.high))
        }
    })
}

/// A clamp that takes NaN to `low`.
pub(super) fn clamp_numbers(b: &mut Builder, value: Value, low: Value, high: Value) -> Value {
    let raised = b.value(arith::MaxNumF::new(value, low));
    b.value(arith::MinNumF::new(raised, high))
}

/// Converts among float types. What does not fit is rounded to the nearest, or else towards zero.
pub fn convert_float(b: &mut Builder, mut source: Value, to: Type, toward_zero: bool) -> Value {
    let (mut from, width) = (b.ty(source), |ty: Type| ty.element().width().unwrap_or(64));
    if from == to {
        return source;
    }
    if width(from) < width(to) {
        return b.value(arith::ExtF::new(source, to));
    }
    if width(from) == width(to) {
        // Between f16 and bf16, by way of a type that holds both exactly.
        from = from.with_element(Type::F32);
        source = b.value(arith::ExtF::new(source, from));
    }
    let nearest = b.value(arith::TruncF::new(source, to));
    if !toward_zero {
        return nearest;
    }
    // Where the nearest float is the larger in size, its predecessor is the answer.
    let widened = b.value(arith::ExtF::new(nearest, from));
    let [rounded, exact] = [widened, source].map(|value| b.value(math::AbsF::new(value)));
    let (grew, integers) = (b.cmpf(FloatPredicate::Ogt, rounded, exact), to.with_element(Type::int(width(to))));
    let (bits, step) = (b.value(arith::Bitcast::new(nearest, integers)), b.value(arith::ExtUI::new(grew, integers)));
    let bits = b.subi(bits, step);
    b.value(arith::Bitcast::new(bits, to))
}

fn concatenate(m: Match, op: tt::Cat) -> Rewrite {
    m.rewrite(|b| {
        let (pairs, rank) = (b.value(tile::Join::new(b, op.lhs, op.rhs)), b.ty(op.lhs).rank());
        let source = b.value(tile::Transpose::new(b, pairs, std::iter::once(rank).chain(0..rank).collect()));
        b.values(tile::Reshape { source, result: op.result })
    })
}

/// Sums a tile of integers along all its axes.
fn sum(b: &mut Builder, mut tile: Value) -> Value {
    for axis in (0..b.ty(tile).rank()).rev() {
        let reduce = tile::Reduce::new(b, &[tile], axis, |b, left, right| vec![b.addi(left[0], right[0])]);
        tile = b.value(reduce);
    }
    tile
}

/// How many of the `i32`s in `source` are each of `0..bins`. It counts one bin at a time, so that no tile is larger than
/// the source or the result.
pub fn histogram(b: &mut Builder, source: Value, mask: Option<Value>, bins: i64) -> Value {
    let (values, result) = (b.ty(source), Type::tensor(&[bins], Type::I32));
    let [first, end, step] = [0, bins, 1].map(|bound| b.int(Type::I32, bound));
    let (places, empty) = (b.value(tile::Range::new(bins, Type::I32)), b.zero(result));
    b.for_loop(first, end, step, &[empty], |b, bin, counts| {
        let (wanted, place) = (spread(b, bin, values), spread(b, bin, result));
        let hits = b.cmpi(IntPredicate::Eq, source, wanted);
        let hits = mask.map_or(hits, |mask| b.andi(hits, mask));
        let ones = b.value(arith::ExtUI::new(hits, values));
        let count = sum(b, ones);
        let (is_here, count) = (b.cmpi(IntPredicate::Eq, places, place), spread(b, count, result));
        vec![b.select(is_here, count, counts[0])]
    })[0]
}

/// Loads until each lane has shown its value once, or the tries are used up, and gives the lanes that did.
pub fn poll(b: &mut Builder, pointer: Value, expected: Value, timeout: Option<Value>, ordering: Ordering) -> Value {
    let flags = b.ty(pointer).with_element(Type::I1);
    let inits = vec![b.zero(flags), timeout.unwrap_or_else(|| b.zero(Type::I64))];
    let results = b.types(&inits);
    let before = b.region(&results, |b, carried| {
        let found = b.value(tile::Load { ordering: Some(ordering), ..tile::Load::new(pointer, None, None) });
        let matches = b.cmpi(IntPredicate::Eq, found, expected);
        let seen = b.ori(carried[0], matches);
        let ones = b.value(arith::ExtUI::new(seen, flags.with_element(Type::I32)));
        let (count, all) = (sum(b, ones), b.int(Type::I32, flags.shape().iter().product()));
        let (waits, cost) = (b.cmpi(IntPredicate::Ne, count, all), b.int(Type::I64, POLL_NANOSECONDS));
        let has_time = timeout.map(|_| b.cmpi(IntPredicate::Uge, carried[1], cost));
        let condition = has_time.map_or(waits, |has_time| b.andi(waits, has_time));
        let arguments = vec![seen, b.subi(carried[1], cost)];
        b.build(scf::Condition { condition, arguments });
    });
    let after = b.region(&results, |b, carried| {
        b.build(scf::Yield { operands: carried.to_vec() });
    });
    b.values(scf::While { inits, before, after, results })[0]
}

/// Prints as Triton does: `pid (1, 0, 0) idx (3) x: 2.5`. Each operand comes with whether it is signed.
pub fn print(b: &mut Builder, prefix: &str, operands: &[(Value, bool)]) {
    let prefix = prefix.replace("{}", "{ }");
    let program = [0, 1, 2].map(|axis| b.value(tile::ProgramId { axis }));
    if operands.is_empty() {
        let format = format!("pid ({{}}, {{}}, {{}}) {}", prefix.trim_start());
        b.build(tile::Print { format, values: program.to_vec() });
    }
    for (position, &(value, is_signed)) in operands.iter().enumerate() {
        let (shape, mut values) = (b.ty(value).shape(), program.to_vec());
        for (axis, &size) in shape.iter().enumerate() {
            let places = b.value(tile::Range::new(size, Type::I32));
            values.push(along(b, places, axis, shape));
        }
        values.push(printable(b, value, is_signed));
        let operand = if operands.len() > 1 { format!("(operand {position}) ") } else { String::new() };
        let index = vec!["{}"; shape.len()].join(", ");
        b.build(tile::Print { format: format!("pid ({{}}, {{}}, {{}}) idx ({index}){prefix}{operand}{{}}"), values });
    }
}

fn printable(b: &mut Builder, value: Value, is_signed: bool) -> Value {
    let (element, result) = (b.ty(value).element(), b.ty(value).with_element(Type::I64));
    match () {
        () if tile::pointee(element).is_some() => b.value(tile::Cast { source: value, result }),
        () if element.is_int() && !is_signed && element != Type::I64 => b.value(arith::ExtUI::new(value, result)),
        () => value,
    }
}
