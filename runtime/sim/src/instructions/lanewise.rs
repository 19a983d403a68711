//! Turns a function of one lane's operands into an instruction.
//!
//! [`unary`], [`binary`] and [`ternary`] compile the function into a loop over the whole warp, in the host's widest
//! vectors. They also run it on inactive lanes, so it must not panic. [`general`] is for all that is seldom executed:
//! one copy serves every type, a lane at a time. Each takes the types of the destination and then of the sources.

use multiversion::multiversion;
use smallvec::SmallVec;

use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::machine::{Context, Register, Value, lanes};
use crate::types::Type;

/// Runs `work`, which is inlined, with the vector instructions that the host has.
#[multiversion(targets("x86_64+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt"))]
pub(crate) fn vectorised<F: FnOnce() -> R, R>(work: F) -> R {
    work()
}

#[inline(always)]
fn store<R: Value>(context: &mut Context, to: Register, result: impl Fn(usize) -> R) {
    let mut results = [R::default(); 32];
    for (lane, slot) in results.iter_mut().enumerate() {
        *slot = result(lane);
    }
    context.set(to, &results);
}

/// An action that cannot fail.
pub(super) fn infallible(run: impl Fn(&mut Context) + Send + Sync + 'static) -> Parsed<Action> {
    action(move |context| {
        vectorised(
            #[inline(always)]
            || run(context),
        );
        Ok(())
    })
}

pub(super) fn unary<A: Value, R: Value>(
    statement: &mut Statement,
    types: [Type; 2],
    function: impl Fn(A) -> R + Send + Sync + 'static,
) -> Parsed<Action> {
    let (to, a) = (statement.destination(types[0])?, statement.source(types[1])?);
    infallible(
        #[inline(always)]
        move |context| {
            let a = context.get(a);
            store(context, to, |lane| function(a[lane]));
        },
    )
}

pub(super) fn binary<A: Value, B: Value, R: Value>(
    statement: &mut Statement,
    types: [Type; 3],
    function: impl Fn(A, B) -> R + Send + Sync + 'static,
) -> Parsed<Action> {
    let (to, a, b) = (statement.destination(types[0])?, statement.source(types[1])?, statement.source(types[2])?);
    infallible(
        #[inline(always)]
        move |context| {
            let (a, b) = (context.get(a), context.get(b));
            store(context, to, |lane| function(a[lane], b[lane]));
        },
    )
}

pub(super) fn ternary<A: Value, B: Value, C: Value, R: Value>(
    statement: &mut Statement,
    types: [Type; 4],
    function: impl Fn(A, B, C) -> R + Send + Sync + 'static,
) -> Parsed<Action> {
    let to = statement.destination(types[0])?;
    let (a, b, c) = (statement.source(types[1])?, statement.source(types[2])?, statement.source(types[3])?);
    infallible(
        #[inline(always)]
        move |context| {
            let (a, b, c) = (context.get(a), context.get(b), context.get(c));
            store(context, to, |lane| function(a[lane], b[lane], c[lane]));
        },
    )
}

/// Up to four sources, each extended to 64 bits as its type says. Those that are missing are zero.
pub(super) type Inputs = [u64; 4];

pub(super) fn general(
    statement: &mut Statement,
    types: &[Type],
    function: impl Fn(Inputs) -> u64 + Send + Sync + 'static,
) -> Parsed<Action> {
    boxed(statement, types, Box::new(function))
}

fn boxed(
    statement: &mut Statement,
    types: &[Type],
    function: Box<dyn Fn(Inputs) -> u64 + Send + Sync>,
) -> Parsed<Action> {
    let (ty, to) = (types[0], statement.destination(types[0])?);
    let sources: Vec<_> = types[1..].iter().map(|&ty| Ok((ty, statement.source(ty)?))).collect::<Parsed<_>>()?;
    action(move |context| {
        let read = |&(ty, source): &(Type, Register)| match ty {
            Type::Pred => context.get::<bool>(source).map(u64::from),
            _ => context.get::<u64>(source).map(|bits| ty.extend(bits)),
        };
        let values: SmallVec<[_; 4]> = sources.iter().map(read).collect();
        let mut results = [0; 32];
        for lane in lanes(context.active) {
            results[lane] =
                ty.extend(function(std::array::from_fn(|index| values.get(index).map_or(0, |own| own[lane]))));
        }
        match ty {
            Type::Pred => context.set(to, &results.map(|result| result != 0)),
            _ => context.set(to, &results),
        }
        Ok(())
    })
}

/// Lifts a function of elements to `ty`, which may pack two of them.
pub(super) fn elementwise(ty: Type, function: impl Fn(Inputs) -> u64) -> impl Fn(Inputs) -> u64 {
    move |inputs| {
        if !ty.is_packed() {
            return function(inputs);
        }
        let (element, bits) = (ty.element(), ty.element().bits());
        let half =
            |shift: u32| (function(inputs.map(|input| element.extend(input >> shift))) & ((1 << bits) - 1)) << shift;
        half(0) | half(bits)
    }
}
