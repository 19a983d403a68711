//! Moving a tile from one distributed layout to another.

use super::{Input, LANE_BITS, Layout, Matrix};

/// How far the elements travel in a conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    /// The layouts are the same.
    None,
    /// Every thread already holds what it needs.
    Registers,
    /// Every warp already holds what it needs, so shuffles suffice.
    Warp,
    /// Elements cross warps, through shared memory.
    Shared,
}

/// Where each place of a new layout finds its element in an old one.
///
/// Register `r` of thread `t` takes register `register(r) ^ register_by_thread(t)` of thread
/// `t ^ partner(r) ^ partner_by_thread(t)`. Of an element's copies, that is the nearest.
#[derive(Clone, Debug)]
pub struct Conversion {
    /// What the new register contributes to the old register.
    pub register: Matrix,
    /// What the thread contributes to the old register.
    pub register_by_thread: Matrix,
    /// What the new register contributes to the bits in which the two threads differ.
    pub partner: Matrix,
    /// What the thread contributes to the bits in which the two threads differ.
    pub partner_by_thread: Matrix,
}

impl Conversion {
    /// The conversion between two distributed layouts of the same elements on the same threads.
    pub fn between(from: &Layout, to: &Layout) -> Self {
        let places = from.bases(Input::Register).beside(&from.threads()).partial_inverse(from.shape().bits());
        let by_register = to.bases(Input::Register).then(&places);
        // Solving for the difference from what the thread holds itself keeps it among its own copies.
        let (old, new) = (from.threads(), to.threads());
        let by_thread = old.columns().zip(new.columns()).map(|(old, new)| old ^ new).collect::<Matrix>().then(&places);
        let register_bits = from.bases(Input::Register).bits();
        let register = |place| place & ((1 << register_bits) - 1);
        let thread = |place| place >> register_bits;
        Self {
            register: by_register.map(register),
            register_by_thread: by_thread.map(register),
            partner: by_register.map(thread),
            partner_by_thread: by_thread.map(thread),
        }
    }

    /// The shortest way that the elements can take.
    pub fn route(&self) -> Route {
        let partners = self.partner.support() | self.partner_by_thread.support();
        let keeps_registers = self.register == Matrix::identity(self.register.bits());
        match partners {
            0 if keeps_registers && self.register_by_thread.support() == 0 => Route::None,
            0 => Route::Registers,
            _ if partners >> LANE_BITS == 0 => Route::Warp,
            _ => Route::Shared,
        }
    }
}

/// An exchange of what a bit of the lane and a bit of the register stand for. Each lane keeps half its registers, and
/// trades the others with one partner.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Swap {
    pub(crate) lane: u32,
    /// The basis of the register bit.
    pub(crate) register: u32,
}

impl Swap {
    /// A swap after which one more of the bits that `to` has in its lanes is in a lane, if there is one. Once there is
    /// none, threads that hold no copies all want the same register of their partners.
    pub(crate) fn towards(from: &Layout, to: &Layout) -> Option<Self> {
        let has_register = |layout: &Layout, basis| layout.bases(Input::Register).position(basis).is_some();
        let (old, new) = (from.bases(Input::Lane), to.bases(Input::Lane));
        let (wanted, register) = (0..).zip(new.columns()).find(|&(_, basis)| has_register(from, basis))?;
        let lane = std::iter::once(wanted).chain(0..LANE_BITS).find(|lane| has_register(to, old.apply(1 << lane)))?;
        Some(Self { lane, register })
    }

    /// What `layout` becomes.
    pub(crate) fn applied(self, layout: &Layout) -> Layout {
        let both = layout.bases(Input::Lane).apply(1 << self.lane) | self.register;
        layout.map(layout.shape().clone(), |basis| if basis & both == 0 { basis } else { basis ^ both })
    }
}
