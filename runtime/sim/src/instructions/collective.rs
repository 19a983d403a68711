//! The instructions by which the lanes of a warp exchange values. None of them orders memory accesses.

use super::integer::number;
use super::lanewise::vectorised;
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::machine::{GARBAGE, Gathered, Lanes, Mask, lanes, mask_of};
use crate::types::Type::*;

#[derive(Clone, Copy)]
enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

impl Shuffle {
    /// The lane that `lane` reads, and whether that is within its segment's range.
    #[inline(always)]
    fn source(self, lane: i32, operand: i32, control: i32) -> (i32, bool) {
        let (operand, segment) = (operand & 31, control >> 8 & 31);
        let limit = lane & segment | control & 31 & !segment;
        let source = match self {
            Self::Up => lane - operand,
            Self::Down => lane + operand,
            Self::Butterfly => lane ^ operand,
            Self::Index => lane & segment | operand & !segment,
        };
        (source, if matches!(self, Self::Up) { source >= limit } else { source <= limit })
    }

    /// The value that each lane gets, and the lanes that were in range.
    #[inline(always)]
    fn apply(
        self,
        values: &Lanes<u32>,
        members: &Lanes<Mask>,
        operands: &Lanes<i32>,
        controls: &Lanes<i32>,
    ) -> (Lanes<u32>, Mask) {
        let (mut sources, mut in_range) = ([0; 32], [false; 32]);
        for lane in 0..32 {
            let (source, is_valid) = self.source(lane as i32, operands[lane], controls[lane]);
            (sources[lane], in_range[lane]) = (if is_valid { source as u32 } else { lane as u32 }, is_valid);
        }
        for (source, members) in sources.iter_mut().zip(members) {
            let value = values[*source as usize % 32];
            *source = if members >> (*source % 32) & 1 != 0 { value } else { GARBAGE };
        }
        (sources, mask_of(|lane| in_range[lane]))
    }
}

pub(super) fn shuffle(statement: &mut Statement) -> Parsed<Action> {
    statement.expect("sync")?;
    let (kind, mode) = statement.one_of(&[
        ("up", ("shfl.up", Shuffle::Up)),
        ("down", ("shfl.down", Shuffle::Down)),
        ("bfly", ("shfl.bfly", Shuffle::Butterfly)),
        ("idx", ("shfl.idx", Shuffle::Index)),
    ])?;
    statement.ty(&[B32])?;
    let (to, in_range) = statement.destination_pair(B32)?;
    let (value, operand) = (statement.source(B32)?, statement.source(B32)?);
    let (control, masks) = (statement.source(B32)?, statement.source(B32)?);
    action(move |context| {
        let (values, members) = if context.is_gathered(masks) {
            (context.get::<u32>(value), [context.active; 32])
        } else {
            let gathered = context.gather(kind, masks, context.get(value))?;
            (gathered.values.map(|value| value as u32), gathered.members)
        };
        let (operands, controls) = (context.get(operand), context.get(control));
        let (results, valid) = vectorised(
            #[inline(always)]
            || mode.apply(&values, &members, &operands, &controls),
        );
        if matches!(mode, Shuffle::Butterfly) {
            context.warp.butterflies |= operands[context.first_lane()] as u32 % 32;
        }
        context.set(to, &results);
        in_range.iter().for_each(|&flag| context.warp.registers.set_predicate(flag, context.active, valid));
        Ok(())
    })
}

impl Gathered {
    /// Computes a result once for each mask, from its members.
    fn per_mask<T: Copy + Default>(&self, active: Mask, result: impl Fn(Mask) -> T) -> Lanes<T> {
        let (mut results, mut pending) = ([T::default(); 32], active);
        while let Some(first) = lanes(pending).next() {
            let (members, value) = (self.members[first], result(self.members[first]));
            lanes(members).for_each(|lane| results[lane] = value);
            pending &= !(members | 1 << first);
        }
        results
    }

    /// Those of `members` that brought `value`.
    fn holders(&self, members: Mask, value: u64) -> Mask {
        lanes(members).fold(0, |all, lane| all | u32::from(self.values[lane] == value) << lane)
    }
}

pub(super) fn vote(statement: &mut Statement) -> Parsed<Action> {
    statement.expect("sync")?;
    let (kind, decide) = statement.one_of::<(_, fn(Mask, Mask) -> u32)>(&[
        ("all", ("vote.all", |ayes, members| (ayes == members).into())),
        ("any", ("vote.any", |ayes, _| (ayes != 0).into())),
        ("uni", ("vote.uni", |ayes, members| (ayes == 0 || ayes == members).into())),
        ("ballot", ("vote.ballot", |ayes, _| ayes)),
    ])?;
    let ty = statement.ty(if kind == "vote.ballot" { &[B32] } else { &[Pred] })?;
    let (to, own, masks) = (statement.destination(ty)?, statement.source(Pred)?, statement.source(B32)?);
    action(move |context| {
        let gathered = context.gather(kind, masks, context.get::<bool>(own).map(u64::from))?;
        let results = gathered.per_mask(context.active, |members| decide(gathered.holders(members, 1), members));
        if ty == Pred {
            context.set(to, &results.map(|result| result != 0))
        } else {
            context.set(to, &results)
        }
        Ok(())
    })
}

/// `match`
pub(super) fn matching(statement: &mut Statement) -> Parsed<Action> {
    statement.require(70)?;
    statement.expect("sync")?;
    let kind = statement.one_of(&[("any", "match.any"), ("all", "match.all")])?;
    let ty = statement.ty(&[B32, B64])?;
    let (to, flag) =
        if kind == "match.all" { statement.destination_pair(B32)? } else { (statement.destination(B32)?, None) };
    let (value, masks) = (statement.source(ty)?, statement.source(B32)?);
    action(move |context| {
        let gathered = context.gather(kind, masks, context.get(value))?;
        let results: Lanes<Mask> = std::array::from_fn(|lane| {
            let alike = gathered.holders(gathered.members[lane], gathered.values[lane]);
            if kind == "match.any" || alike == gathered.members[lane] { alike } else { 0 }
        });
        context.set(to, &results);
        flag.iter().for_each(|&flag| context.set(flag, &results.map(|result| result != 0)));
        Ok(())
    })
}

/// `redux`
pub(super) fn reduce(statement: &mut Statement) -> Parsed<Action> {
    statement.require(80)?;
    statement.expect("sync")?;
    let (kind, is_logic, combine) = statement.one_of::<(_, _, fn(i128, i128) -> i128)>(&[
        ("add", ("redux.add", false, |a, b| a + b)),
        ("min", ("redux.min", false, i128::min)),
        ("max", ("redux.max", false, i128::max)),
        ("and", ("redux.and", true, |a, b| a & b)),
        ("or", ("redux.or", true, |a, b| a | b)),
        ("xor", ("redux.xor", true, |a, b| a ^ b)),
    ])?;
    let ty = statement.ty(if is_logic { &[B32] } else { &[U32, S32] })?;
    let (to, value, masks) = (statement.destination(ty)?, statement.source(ty)?, statement.source(B32)?);
    action(move |context| {
        let gathered = context.gather(kind, masks, context.get(value))?;
        let numbers = |members| lanes(members).map(|lane| number(ty, ty.extend(gathered.values[lane])));
        context.set(
            to,
            &gathered.per_mask(context.active, |members| numbers(members).reduce(combine).unwrap_or(0) as u32),
        );
        Ok(())
    })
}

/// The leader is the lowest lane.
pub(super) fn elect(statement: &mut Statement) -> Parsed<Action> {
    statement.require(90)?;
    statement.expect("sync")?;
    let (leader, Some(is_leader)) = statement.destination_pair(B32)? else {
        return Err(statement.error("needs the destinations `d|p`"));
    };
    let masks = statement.source(B32)?;
    action(move |context| {
        let leaders = context.gather("elect", masks, [0; 32])?.members.map(u32::trailing_zeros);
        context.set(leader, &leaders);
        context.set(is_leader, &std::array::from_fn(|lane| leaders[lane] == lane as u32));
        Ok(())
    })
}

pub(super) fn active_mask(statement: &mut Statement) -> Parsed<Action> {
    statement.ty(&[B32])?;
    let to = statement.destination(B32)?;
    action(move |context| {
        context.set(to, &[context.active; 32]);
        Ok(())
    })
}
