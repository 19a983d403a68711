//! `atom` and `red`. Lanes take their turns in order, and so do blocks, so a plain read and write is atomic here.

use super::access::{Access, bytes_of, scope, set_bytes};
use super::float::Extreme;
use super::integer::number;
use super::lanewise::elementwise;
use super::moves::{pack, space, unpack};
use super::rounding::{Format, Rounding};
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::fault::FaultKind;
use crate::machine::lanes;
use crate::types::Space;
use crate::types::Type::{self, *};

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    And,
    Or,
    Xor,
    Add,
    Increment,
    Decrement,
    Min,
    Max,
    Exchange,
    CompareAndSwap,
}

const OPERATIONS: [(&str, Operation); 10] = [
    ("and", Operation::And),
    ("or", Operation::Or),
    ("xor", Operation::Xor),
    ("add", Operation::Add),
    ("inc", Operation::Increment),
    ("dec", Operation::Decrement),
    ("min", Operation::Min),
    ("max", Operation::Max),
    ("exch", Operation::Exchange),
    ("cas", Operation::CompareAndSwap),
];

impl Operation {
    fn types(self, is_vector: bool) -> &'static [Type] {
        match self {
            Self::Add if is_vector => &[F32, F16, F16x2, BF16, BF16x2],
            Self::Min | Self::Max if is_vector => &[F16, F16x2, BF16, BF16x2],
            Self::And | Self::Or | Self::Xor => &[B32, B64],
            Self::Add => &[U32, S32, U64, F32, F64, F16, F16x2, BF16, BF16x2],
            Self::Increment | Self::Decrement => &[U32],
            Self::Min | Self::Max => &[U32, S32, U64, S64],
            Self::Exchange => &[B32, B64, B128],
            Self::CompareAndSwap => &[B16, B32, B64, B128],
        }
    }

    /// The new value of one element, for any operation but the exchanges.
    fn apply(self, ty: Type, old: u64, operand: u64, space: Space) -> u64 {
        let format = Format::of(ty);
        match self {
            Self::Add if ty.is_float() => {
                // Only the unit in front of global memory flushes.
                let flush = |bits| if ty == F32 && space == Space::Global { format.flush(bits) } else { bits };
                let [a, b] = [old, operand].map(|bits| format.value(flush(bits)));
                flush(format.multiply_add(a, 1.0, b, Rounding::Nearest))
            }
            Self::Min | Self::Max if ty.is_float() => {
                Extreme { is_max: self == Self::Max, keeps_nan: false, by_magnitude: false }.apply(format, old, operand)
            }
            Self::And => old & operand,
            Self::Or => old | operand,
            Self::Xor => old ^ operand,
            Self::Add => old.wrapping_add(operand),
            Self::Increment if old >= operand => 0,
            Self::Increment => old + 1,
            Self::Decrement if (1..=operand).contains(&old) => old - 1,
            Self::Min | Self::Max if (number(ty, old) > number(ty, operand)) == (self == Self::Max) => old,
            _ => operand,
        }
    }

    fn apply_to_all(self, ty: Type, count: usize, [old, first, second]: [u128; 3], space: Space) -> u128 {
        match self {
            Self::Exchange => first,
            Self::CompareAndSwap if old == first => second,
            Self::CompareAndSwap => old,
            _ => (0..count as u32).map(|index| index * ty.bits()).fold(0, |all, shift| {
                let inputs = [old, first, 0, 0].map(|bits| ty.extend((bits >> shift) as u64));
                let new = elementwise(ty, |[old, operand, ..]| self.apply(ty, old, operand, space))(inputs);
                all | u128::from(new & u64::MAX >> (64 - ty.bits())) << shift
            }),
        }
    }
}

pub(super) fn decode(statement: &mut Statement) -> Parsed<Action> {
    let gives_old = statement.name == "atom";
    let order = statement.take_any(&["relaxed", "release", "acquire", "acq_rel"][..if gives_old { 4 } else { 2 }]);
    scope(statement)?;
    let space = space(statement)?;
    let operation = statement.one_of(&OPERATIONS[..if gives_old { 10 } else { 8 }])?;
    let count = statement.choose(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    let ty = statement.ty(operation.types(count > 1))?;
    if ty.is_float() && ty.element().bits() == 16 {
        statement.expect("noftz")?;
    }
    let (has_policy, bytes) = (statement.take("L2::cache_hint"), ty.bytes() * count);
    statement.require(if count > 1 || matches!(ty.element(), BF16 | B128) {
        90
    } else {
        70 * u32::from(order.is_some())
    })?;
    statement.ensure(bytes <= 16 && (count == 1 || ty.is_float()), "has no such vector form")?;
    let is_allowed = matches!(space, Space::Generic | Space::Global) || (space == Space::Shared && count == 1);
    statement.ensure(is_allowed, "cannot be used in this state space")?;

    let destinations = if gives_old { statement.destinations_or_sink(ty, count)? } else { Vec::new() };
    let (address, first) = (statement.address()?, statement.sources(ty, count)?);
    let second = if operation == Operation::CompareAndSwap { statement.sources(ty, 1)? } else { Vec::new() };
    if has_policy && statement.operands_left() > 0 {
        statement.source(B64)?;
    }
    let releases = matches!(order, Some("release" | "acq_rel"));
    let access = Access { space, address, bytes, is_strong: true, releases, writes: true }.resolve(statement)?;
    action(move |context| {
        let (first, second, mut results) = (pack(context, &first, ty), pack(context, &second, ty), [[0; 32]; 4]);
        access.for_each_part(context, |context, part| {
            for lane in lanes(part.lanes) {
                if part.space == Space::Local {
                    return Err(context.fault(FaultKind::Undefined, lane, "an atomic operation on local memory"));
                }
                let old = access.read(context, part.space, 1 << lane, part.addresses[lane])?;
                let values = [old, bytes_of(&first, lane), bytes_of(&second, lane)].map(u128::from_le_bytes);
                let new = operation.apply_to_all(ty, count, values, part.space);
                access.write(context, part.space, 1 << lane, part.addresses[lane], new.to_le_bytes())?;
                set_bytes(&mut results, lane, old);
            }
            Ok(())
        })?;
        unpack(context, &destinations, ty, &results);
        context.warp.polled |= gives_old;
        Ok(())
    })
}
