//! Reading and writing scattered elements of a base, which is a memref or a tensor. Writing a tensor gives a new one.

use smallvec::{SmallVec, smallvec};
use tegula_ir::constraint::Constraint;
use tegula_ir::interp::{Datum, MemRef, Scalar};
use tegula_ir::{Effect, EffectList, Env, Evaluated, Flow, Result, Type, Value, ensure};

use super::shape::{lanes, ravel};
use crate::memref::access::lane_address;

pub(super) const BASE: Constraint = Constraint::new("a ranked memref or tensor", |ty| ty.is_memref() || ty.is_tensor());

/// The indices of an element, and which of its lanes is meant if it is a vector.
pub(super) type Place = (SmallVec<[i64; 4]>, usize);

/// The effect, unless the base is a tensor.
pub(super) fn effects(base: Type, effect: Effect) -> EffectList {
    if base.is_memref() { smallvec![effect] } else { EffectList::new() }
}

/// What an op that writes to the base gives.
pub(super) fn written(base: Type) -> Option<Type> {
    base.is_tensor().then_some(base)
}

pub(super) fn verify_written(base: Type, result: Option<Type>) -> Result {
    ensure!(result == written(base), "must give the new tensor if it writes to one, and otherwise nothing");
    Ok(())
}

pub(super) fn sizes(env: &Env, base: Value) -> Result<Vec<i64>> {
    let ty = env.ir.ty(base);
    if ty.is_memref() {
        return Ok(env.other::<MemRef>(base)?.sizes.clone());
    }
    let is_held = !ty.element().is_vector() && ty.element_count() == Some(env.get(base).lanes().len());
    ensure!(is_held, "values of type {ty} cannot be run");
    Ok(ty.shape().to_vec())
}

fn address(env: &Env, memref: Value, (indices, lane): &Place) -> Result<u64> {
    let element = env.ir.ty(memref).element();
    lane_address(env.other(memref)?, element, indices, element, *lane)
}

fn position(shape: &[i64], (indices, _): &Place) -> Result<usize> {
    let is_inside = indices.iter().zip(shape).all(|(index, &size)| (0..size).contains(index));
    ensure!(is_inside, "out-of-bounds access: index {indices:?} in a tensor of shape {shape:?}");
    Ok(ravel(indices.iter().copied(), shape))
}

/// Reads each lane of the running op's result from its place, or takes `other` for it if it has none.
pub(super) fn read(env: &Env, base: Value, places: &[Option<Place>], other: impl Fn(usize) -> Scalar) -> Evaluated {
    let (ty, shape) = (env.ir.ty(base), sizes(env, base)?);
    let lane = |lane: usize| match &places[lane] {
        None => Ok(other(lane)),
        Some(place) if ty.is_memref() => env.machine.memory.load(address(env, base, place)?, ty.element().element()),
        Some(place) => Ok(env.get(base).lane(position(&shape, place)?)),
    };
    Ok((0..lanes(env.result_type().shape())).map(lane).collect::<Result<Datum>>()?.into())
}

/// Writes, in order, each lane of `value` that has a place.
pub(super) fn write(env: &mut Env, base: Value, places: &[Option<Place>], value: Value) -> Evaluated {
    let (ty, shape, value) = (env.ir.ty(base), sizes(env, base)?, env.get(value).clone());
    let writes = places.iter().zip(value.lanes()).filter_map(|(place, &scalar)| Some((place.as_ref()?, scalar)));
    if ty.is_memref() {
        for (place, scalar) in writes {
            let address = address(env, base, place)?;
            env.machine.memory.store(address, ty.element().element(), scalar)?;
        }
        return Ok(Flow::NEXT);
    }
    let mut elements = env.get(base).lanes().to_vec();
    for (place, scalar) in writes {
        elements[position(&shape, place)?] = scalar;
    }
    Ok(elements.into_iter().collect::<Datum>().into())
}
