//! Seeded numbers, in styles that each reach a different kind of bug.
//!
//! Uniformly random integers are nearly useless: they make no valid size, stride or index, and hit no boundary. So the
//! first inputs are ordinary, the next put every number at the same edge, and the rest mix the two.

use std::rc::Rc;

use fastrand::Rng;
use tegula_ir::{FloatKind, Type, truncate};

use super::profile::Profile;

/// The largest landmark that is taken for a size.
const LARGEST_SIZE: i64 = 4096;

/// How many edge values each type has.
const EDGES: u32 = 8;

#[derive(Clone, Copy)]
enum Style {
    /// Every integer is this one, so that sizes and strides agree.
    Same(i64),
    /// Not negative, and below this.
    Below(i64),
    /// Small, and of either sign.
    Signed,
    /// Next to a constant of the program.
    Landmark,
    /// One of the edge values.
    Edge(u32),
    /// Any bits.
    Wild,
    /// Another style for each parameter.
    Mixed,
    /// Another style for each number.
    Scattered,
}

#[derive(Clone)]
pub(super) struct Numbers {
    style: Style,
    random: Rng,
    profile: Rc<Profile>,
}

impl Numbers {
    /// The numbers of the input with this position.
    pub(super) fn new(profile: Rc<Profile>, seed: u64, trial: u32) -> Self {
        let largest = profile.landmarks.iter().rfind(|&&landmark| landmark <= LARGEST_SIZE);
        let style = match trial {
            0 => Style::Same(5),
            1 => Style::Below(8),
            2 => Style::Same(largest.map_or(0, |&size| size.max(0)) + 3),
            3 => Style::Signed,
            _ if trial - 4 < EDGES => Style::Edge(trial - 4),
            _ if trial.is_multiple_of(6) => Style::Below(i64::from(trial / 6)),
            _ => Style::Mixed,
        };
        Self { style, random: Rng::with_seed(Rng::with_seed(seed).u64(..) ^ u64::from(trial)), profile }
    }

    /// The numbers of one parameter.
    pub(super) fn fork(&mut self) -> Self {
        let style = match (self.style, self.is_one_in(4)) {
            (Style::Mixed, true) => Style::Scattered,
            (Style::Mixed, false) => self.any_style(),
            (style, _) => style,
        };
        Self { style, random: self.random.fork(), profile: self.profile.clone() }
    }

    /// The numbers of the elements of one tile or buffer. Equal elements would hide one that is out of place.
    pub(super) fn fork_elements(&mut self) -> Self {
        let mut numbers = self.fork();
        numbers.style = match numbers.style {
            Style::Same(bound) => Style::Below(bound),
            Style::Edge(_) if self.is_one_in(2) => Style::Scattered,
            style => style,
        };
        numbers
    }

    fn any_style(&mut self) -> Style {
        match self.random.u8(..10) {
            0..2 => Style::Below(8),
            2 => Style::Below(70),
            3 => Style::Signed,
            4..6 => Style::Landmark,
            6..9 => Style::Edge(self.random.u32(..EDGES)),
            _ => Style::Wild,
        }
    }

    pub(super) fn is_one_in(&mut self, count: u8) -> bool {
        self.random.u8(..count) == 0
    }

    /// A size for a dynamic axis to start from.
    pub(super) fn size(&mut self) -> i64 {
        match self.style {
            Style::Same(size) => size.min(70),
            Style::Edge(edge @ 0..2) => edge.into(),
            Style::Below(bound) => bound,
            _ => self.random.i64(1..10),
        }
    }

    /// The number of programs along an axis of the grid.
    pub(super) fn programs(&mut self) -> u32 {
        if matches!(self.style, Style::Same(_)) { 2 } else { self.random.u32(1..4) }
    }

    /// The bits of a number of type `ty`.
    pub(super) fn next(&mut self, ty: Type) -> u64 {
        let style = if matches!(self.style, Style::Mixed | Style::Scattered) { self.any_style() } else { self.style };
        match (ty.float_kind(), ty.width().unwrap_or(64)) {
            (Some(kind), _) => kind.encode(self.float(style, kind)),
            (None, 1) if !matches!(style, Style::Edge(_)) => self.random.bool().into(),
            (None, width) => truncate(self.integer(style, width) as u64, width),
        }
    }

    fn integer(&mut self, style: Style, width: u32) -> i64 {
        let spare = 64 - if self.profile.has_affine { width.min(32) } else { width };
        let (lowest, highest) = (i64::MIN >> spare, i64::MAX >> spare);
        match style {
            Style::Same(value) => value,
            Style::Below(bound) => self.random.i64(0..bound.max(1)),
            Style::Landmark if !self.profile.landmarks.is_empty() => {
                let position = self.random.u64(..self.profile.landmarks.len() as u64) as usize;
                self.profile.landmarks[position].saturating_add(self.random.i64(-1..2)).clamp(lowest, highest)
            }
            Style::Edge(edge) => [0, 1, -1, lowest, highest, 2, lowest + 1, i64::from(width) - 1][edge as usize],
            Style::Wild => self.random.i64(..) >> spare,
            _ => self.random.i64(-20..21),
        }
    }

    /// Where rounding may differ, the numbers have few bits and like sizes. Most sums are then exact in any order.
    fn float(&mut self, style: Style, kind: FloatKind) -> f64 {
        let is_exact = self.profile.tolerance().is_none();
        let fraction = if is_exact { self.random.f64() } else { f64::from(self.random.u8(..32)) / 32.0 };
        match style {
            Style::Edge(edge) => {
                let largest = kind.decode(kind.encode(f64::INFINITY).saturating_sub(1));
                let (huge, tiny) = if is_exact { (largest, kind.decode(1)) } else { (2.0, -1.0) };
                [0.0, 1.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, huge, tiny][edge as usize]
            }
            Style::Wild if is_exact => (fraction - 0.5) * f64::from(self.random.i8(-40..40)).exp2(),
            Style::Same(_) | Style::Below(_) => 0.25 + 2.0 * fraction,
            Style::Landmark => f64::from(self.random.i8(-8..9)) / 2.0,
            _ => 4.0 * fraction - 2.0,
        }
    }
}
