//! From `affine` to `scf`, `arith`, `memref` and `vector`.
//!
//! ```text
//! affine.for %i = 0 to 8 {                  scf.for %i = %c0 to %c8 step %c1 {
//!   affine.store %x, %a[%i floordiv 2]  =>    %half = arith.shrsi %i, %c1
//! }                                           memref.store %x, %a[%half]
//!                                           }
//! ```
//!
//! Divisions correct the truncated quotient by the sign of its remainder. Unlike the usual `-(-x / d)`, that negates
//! nothing, so it is right for the lowest index too.

use tegula_dialects::affine::{self, Applied, Span};
use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::scf::{self, Build as _};
use tegula_dialects::{memref, vector};
use tegula_ir::limits::recurse;
use tegula_ir::{AffineExpr, AffineMap, AffineOperator, Builder, Conversion, Ir, Match, Result, Rewrite, Type, Value};
use tegula_ir::{Op, OpDef, pass, patterns};

/// Lowers affine ops to `scf`, `arith`, `memref` and `vector`. A parallel loop becomes sequential ones.
#[pass("lower-affine")]
pub(crate) fn lower_affine(ir: &mut Ir) -> Result {
    lower_affine_where(ir, |_| true)
}

/// Lowers the chosen affine ops. With an op, all that it holds must be chosen.
pub(crate) fn lower_affine_where(ir: &mut Ir, is_chosen: impl Fn(Op) -> bool) -> Result {
    Conversion::new()
        .illegal(|ir, op| is_affine(ir, op) && is_chosen(op))
        .patterns(patterns![
            lower_for,
            lower_parallel,
            lower_if,
            |m, affine::Yield { operands }| m.replace_with(scf::Yield { operands }),
            |m, op: affine::Apply| m.rewrite(|b| expand(b, &op.map, &op.operands)),
            |m, affine::Min { map, operands }| m.rewrite(|b| vec![least(b, &Applied { map, operands })]),
            |m, affine::Max { map, operands }| m.rewrite(|b| vec![greatest(b, &Applied { map, operands })]),
            |m, affine::Load { memref, indices, map }| access(m, &map, &indices, |at| memref::Load::new(memref, &at)),
            |m, affine::Store { value, memref, indices, map }| {
                access(m, &map, &indices, |at| memref::Store::new(value, memref, &at))
            },
            |m, affine::VectorLoad { memref, indices, map, result }| {
                vector_access(m, memref, &map, &indices, |indices| vector::Load::new(memref, indices, result))
            },
            |m, affine::VectorStore { value, memref, indices, map }| {
                vector_access(m, memref, &map, &indices, |indices| vector::Store::new(value, memref, indices))
            },
            |m, affine::Prefetch { memref, indices, map, is_write, locality, is_data }| {
                access(m, &map, &indices, |indices| memref::Prefetch { memref, indices, is_write, locality, is_data })
            },
            |m, affine::DmaWait { tag, indices, count, tag_map }| {
                access(m, &tag_map, &indices, |indices| memref::DmaWait { tag, indices, count })
            },
            lower_dma_start,
            lower_delinearize,
            lower_linearize,
        ])
        .apply(ir)
}

pub(crate) fn is_affine(ir: &Ir, op: Op) -> bool {
    ir.name(op).starts_with("affine.")
}

fn access<T: OpDef>(m: Match, map: &AffineMap, operands: &[Value], at: impl FnOnce(Vec<Value>) -> T) -> Rewrite {
    m.rewrite(|b| {
        let indices = expand(b, map, operands);
        b.values(at(indices))
    })
}

fn vector_access<T: OpDef>(
    m: Match,
    memref: Value,
    map: &AffineMap,
    operands: &[Value],
    at: impl FnOnce(Vec<Value>) -> T,
) -> Rewrite {
    match m.ty(memref).strides() {
        Some((strides, _)) if strides.last().is_none_or(|&stride| stride == 1) => access(m, map, operands, at),
        _ => m.refuse("the memref's last stride must be 1"),
    }
}

fn lower_dma_start(m: Match, op: affine::DmaStart) -> Rewrite {
    let (places, counts) = op.parts(&m).ok()?;
    m.rewrite(|b| {
        let [source, target, tag] =
            places.map(|(memref, at)| [vec![memref], expand(b, &at.map, &at.operands)].concat());
        b.values(memref::DmaStart { operands: [&source, &target, &counts[..1], &tag, &counts[1..]].concat() })
    })
}

fn lower_delinearize(m: Match, op: affine::DelinearizeIndex) -> Rewrite {
    m.rewrite(|b| {
        let (mut rest, mut digits) = (op.index, Vec::new());
        for (number, value) in op.radices().into_iter().rev() {
            let radix = value.map_or(number.into(), |_| AffineExpr::Symbol(0));
            let parts = [AffineOperator::Mod, AffineOperator::FloorDiv];
            let parts = parts.map(|operator| AffineExpr::binary(operator, AffineExpr::Dim(0), radix.clone()));
            let [digit, quotient] = parts.map(|part| compute(b, &part, &[rest], value.as_slice()));
            digits.push(digit);
            rest = quotient;
        }
        [rest].into_iter().chain(digits.into_iter().rev()).collect()
    })
}

fn lower_linearize(m: Match, op: affine::LinearizeIndex) -> Rewrite {
    m.rewrite(|b| {
        let append = |total, (&digit, (number, value)): (&Value, (i64, Option<Value>))| {
            let radix = value.unwrap_or_else(|| b.index(number));
            let shifted = b.muli(total, radix);
            b.addi(shifted, digit)
        };
        vec![op.indices[1..].iter().zip(op.radices()).fold(op.indices[0], append)]
    })
}

fn lower_for(m: Match, op: affine::For) -> Rewrite {
    m.rewrite(|b| {
        let ([lower, upper, step], body) = (bounds(b, &op.span()), b.take_region(op.body));
        b.values(scf::For { lower, upper, step, inits: op.inits, body, unsigned: false })
    })
}

fn lower_parallel(m: Match, op: affine::Parallel) -> Rewrite {
    m.rewrite(|b| {
        let axes: Vec<_> = op.spans().iter().map(|span| bounds(b, span)).collect();
        let identities = op.reductions.iter().zip(&op.results).map(|(kind, &ty)| kind.identity(ty));
        let totals: Vec<Value> = identities.map(|value| b.value(arith::Constant { value })).collect();
        nest(b, &op, &axes, &mut Vec::new(), &totals)
    })
}

/// Builds the loops inside those whose indices are `point`, and gives the totals after them.
fn nest(
    b: &mut Builder,
    op: &affine::Parallel,
    axes: &[[Value; 3]],
    point: &mut Vec<Value>,
    totals: &[Value],
) -> Vec<Value> {
    let Some(&[lower, upper, step]) = axes.get(point.len()) else {
        let yielded = b.inline_body(op.body, point);
        let parts = op.reductions.iter().zip(totals).zip(yielded);
        return parts.map(|((kind, &total), value)| kind.combine(b, total, value)).collect();
    };
    b.for_loop(lower, upper, step, totals, |b, index, totals| {
        point.push(index);
        recurse(|| nest(b, op, axes, point, totals))
    })
}

fn lower_if(m: Match, op: affine::If) -> Rewrite {
    m.rewrite(|b| {
        let (sides, zero) = (expand(b, op.condition.constraints(), &op.operands), b.index(0));
        let predicates =
            op.condition.is_equality().iter().map(|&equal| if equal { IntPredicate::Eq } else { IntPredicate::Sge });
        let tests: Vec<Value> = predicates.zip(sides).map(|(predicate, side)| b.cmpi(predicate, side, zero)).collect();
        let condition = tests.into_iter().reduce(|all, test| b.andi(all, test)).unwrap_or_else(|| b.int(Type::I1, 1));
        let (then_region, else_region) = (b.take_region(op.then_region), b.take_region(op.else_region));
        b.values(scf::If { condition, then_region, else_region, results: op.results })
    })
}

/// The lower bound, upper bound and step.
pub(crate) fn bounds(b: &mut Builder, span: &Span) -> [Value; 3] {
    [greatest(b, &span.lower), least(b, &span.upper), b.index(span.step)]
}

fn least(b: &mut Builder, Applied { map, operands }: &Applied) -> Value {
    expand(b, map, operands).into_iter().reduce(|x, y| b.minsi(x, y)).expect("a bound is verified to have a result")
}

fn greatest(b: &mut Builder, Applied { map, operands }: &Applied) -> Value {
    expand(b, map, operands).into_iter().reduce(|x, y| b.maxsi(x, y)).expect("a bound is verified to have a result")
}

/// Computes each result of a map.
pub(crate) fn expand(b: &mut Builder, map: &AffineMap, operands: &[Value]) -> Vec<Value> {
    let (dims, symbols) = operands.split_at(map.dims());
    map.results().iter().map(|expr| compute(b, expr, dims, symbols)).collect()
}

fn compute(b: &mut Builder, expr: &AffineExpr, dims: &[Value], symbols: &[Value]) -> Value {
    let (operator, (lhs, rhs)) = match expr {
        AffineExpr::Dim(position) => return dims[*position],
        AffineExpr::Symbol(position) => return symbols[*position],
        AffineExpr::Constant(number) => return b.index(*number),
        AffineExpr::Binary(operator, sides) => (*operator, &**sides),
    };
    let side = |b: &mut Builder, expr| recurse(|| compute(b, expr, dims, symbols));
    let (lhs, known) = (side(b, lhs), rhs.as_constant().filter(|&number| number > 0));
    if let Some(result) = known.and_then(|divisor| divide_by_shift(b, operator, lhs, divisor)) {
        return result;
    }
    let rhs = side(b, rhs);
    match operator {
        AffineOperator::Add => b.addi(lhs, rhs),
        AffineOperator::Mul => b.muli(lhs, rhs),
        _ if known.is_some() => divide(b, operator, lhs, rhs),
        _ => {
            // A divisor that is not positive gives poison here, but `arith` could trap on it.
            let one = b.index(1);
            let divisor = b.maxsi(rhs, one);
            divide(b, operator, lhs, divisor)
        }
    }
}

/// A `mod` or `floordiv` by a power of two, which is one op.
fn divide_by_shift(b: &mut Builder, operator: AffineOperator, dividend: Value, divisor: i64) -> Option<Value> {
    match operator {
        AffineOperator::Mod if divisor.count_ones() == 1 => {
            let mask = b.index(divisor - 1);
            Some(b.andi(dividend, mask))
        }
        AffineOperator::FloorDiv if divisor.count_ones() == 1 => {
            let places = b.index(divisor.ilog2().into());
            Some(b.value(arith::ShRSI::new(dividend, places)))
        }
        _ => None,
    }
}

/// A `mod`, `floordiv` or `ceildiv` by a positive number.
fn divide(b: &mut Builder, operator: AffineOperator, dividend: Value, divisor: Value) -> Value {
    let (remainder, zero) = (b.value(arith::RemSI::new(dividend, divisor)), b.index(0));
    let (truncated, correction, when) = match operator {
        AffineOperator::Mod => (remainder, divisor, IntPredicate::Slt),
        AffineOperator::FloorDiv => (b.value(arith::DivSI::new(dividend, divisor)), b.index(-1), IntPredicate::Slt),
        _ => (b.value(arith::DivSI::new(dividend, divisor)), b.index(1), IntPredicate::Sgt),
    };
    let (is_off, corrected) = (b.cmpi(when, remainder, zero), b.addi(truncated, correction));
    b.select(is_off, corrected, truncated)
}
