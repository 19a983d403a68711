//! Where the lanes of a `membermask` meet, as `shfl.sync` and its like have them do.
//!
//! They are nearly always on one path, and then there is nothing to do. Otherwise each leaves its value and waits
//! for the rest, who may be at another instruction of the same kind.

use super::{Context, Lanes, Mask, Outcome, Register, Stop, lanes};
use crate::fault::FaultKind;

/// What the lanes of one or more disjoint masks have brought.
pub(crate) struct Gathered {
    pub values: Lanes<u64>,
    /// For each active lane, the lanes of its mask that have not exited.
    pub members: Lanes<Mask>,
}

#[derive(Default)]
pub(super) struct Rendezvous {
    arrived: Mask,
    /// For each lane that has arrived: its kind of instruction, its mask and its value.
    offers: Lanes<(&'static str, Mask, u64)>,
    /// The lanes whose meeting is over, but which have not gone on yet, with its members and their values.
    results: Vec<(Mask, Mask, Lanes<u64>)>,
}

impl Rendezvous {
    pub fn state(&self) -> (Mask, Mask) {
        (self.arrived, self.served())
    }

    fn served(&self) -> Mask {
        self.results.iter().fold(0, |served, result| served | result.0)
    }
}

/// The kind of meeting that orders memory accesses.
const WARP_SYNC: &str = "bar.warp.sync";

impl Context<'_> {
    /// Whether the active lanes are all those that each of them names in `masks`.
    #[inline]
    pub fn is_gathered(&self, masks: Register) -> bool {
        let (masks, live) = (self.warp.registers.row(masks.row), self.warp.live);
        let is_idle = self.warp.rendezvous.arrived == 0 && self.warp.rendezvous.results.is_empty();
        is_idle && self.active == live && masks.iter().fold(live, |all, &mask| all & mask) == live
    }

    pub fn sync_warp(&mut self, masks: Register) -> Outcome {
        if self.is_gathered(masks) {
            self.block.order.sync_lanes(self.warp.index, self.active, self.warp.live);
            return Ok(());
        }
        self.gather(WARP_SYNC, masks, [0; 32]).map(drop)
    }

    /// Waits until every lane that `masks` names has come to an instruction of the same `kind`.
    pub fn gather(&mut self, kind: &'static str, masks: Register, values: Lanes<u64>) -> Outcome<Gathered> {
        if self.is_gathered(masks) {
            return Ok(Gathered { values, members: [self.active; 32] });
        }
        let masks = self.get::<u32>(masks);
        if let Some(lane) = lanes(self.active).find(|&lane| masks[lane] >> lane & 1 == 0) {
            let message = format!("lane {lane} is not in its own member mask, {:#010x}", masks[lane]);
            return Err(self.fault(FaultKind::Undefined, lane, message));
        }
        let meeting = &mut self.warp.rendezvous;
        for lane in lanes(self.active & !meeting.served()) {
            meeting.offers[lane] = (kind, masks[lane], values[lane]);
            meeting.arrived |= 1 << lane;
        }
        for lane in lanes(self.active) {
            let members = masks[lane] & self.warp.live;
            let agrees = |other: usize| (meeting.offers[other].0, meeting.offers[other].1) == (kind, masks[lane]);
            if meeting.arrived & members == members && lanes(members).all(agrees) {
                meeting.arrived &= !members;
                meeting.results.push((members, members, meeting.offers.map(|offer| offer.2)));
                if kind == WARP_SYNC {
                    self.block.order.sync_lanes(self.warp.index, members, self.warp.live);
                }
            }
        }
        if self.active & !meeting.served() != 0 {
            return Err(Stop::Wait("the other lanes of its member mask"));
        }
        let mut gathered = Gathered { values, members: [0; 32] };
        for (pending, members, values) in meeting.results.iter_mut().filter(|result| result.0 & self.active != 0) {
            lanes(*members).for_each(|lane| gathered.values[lane] = values[lane]);
            lanes(*pending & self.active).for_each(|lane| gathered.members[lane] = *members);
            *pending &= !self.active;
        }
        meeting.results.retain(|result| result.0 != 0);
        Ok(gathered)
    }
}
