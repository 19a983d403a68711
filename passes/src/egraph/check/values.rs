//! The numbers that rules are tried on: all of a narrow type in order of size, and seeded ones for the rest.
//!
//! Uniformly random bits meet no guard and no boundary. So most numbers are small, or at an edge of their type, or are
//! derived from a literal of the rule or from another number of the case: near `c`, `MAX - c`, `MAX / c` and so on.

use fastrand::Rng;
use tegula_ir::{FloatKind, Type, sign_extend, truncate};

use super::instance::{Case, Instance, width};
use super::rounding::smallest_normal;
use crate::egraph::rule::Rule;

#[derive(Clone, Copy)]
enum Style {
    /// Zeros and ones, of either sign.
    Unit,
    Small,
    Natural,
    Edge,
    Power,
    FromLiteral,
    FromNeighbour,
    Wild,
}

const STYLES: [Style; 8] = {
    use Style::*;
    [Unit, Small, Natural, Edge, Power, FromLiteral, FromNeighbour, Wild]
};

pub(super) struct Values<'rule> {
    rule: &'rule Rule,
    pub(super) random: Rng,
    /// Whether finite floats have few bits, so that a sum of their products is exact in any order.
    is_short: bool,
}

impl<'rule> Values<'rule> {
    pub(super) fn new(rule: &'rule Rule, is_short: bool, random: Rng) -> Self {
        Self { rule, random, is_short }
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    /// A case in one style, or with a style for each input, or with one for each number.
    pub(super) fn case(&mut self, instance: &Instance) -> Case {
        let (mut case, mixture, mut style) =
            (vec![0; instance.elements.len()], self.random.u8(..3), self.pick(&STYLES));
        for places in &instance.places {
            for place in places.clone() {
                if mixture == 2 || mixture == 1 && place == places.start {
                    style = self.pick(&STYLES);
                }
                case[place] = self.number(style, instance.elements[place], &case[..place], &instance.elements);
            }
        }
        case
    }

    /// Another number for one place of a case.
    pub(super) fn replacement(&mut self, instance: &Instance, case: &[u64], place: usize) -> u64 {
        let style = self.pick(&STYLES);
        self.number(style, instance.elements[place], case, &instance.elements)
    }

    fn number(&mut self, style: Style, ty: Type, others: &[u64], types: &[Type]) -> u64 {
        let source = match style {
            Style::FromLiteral => self.random.choice(literals(self.rule, ty)).map(|bits| (bits, ty)),
            Style::FromNeighbour => self.random.choice(0..others.len()).map(|place| (others[place], types[place])),
            _ => None,
        };
        let source = |wide| source.and_then(|(bits, from)| convert(bits, from, wide));
        match ty.float_kind() {
            Some(kind) => kind.encode(self.float(style, kind, source(Type::F64).map(f64::from_bits))),
            None => {
                let value = self.integer(style, width(ty), source(Type::I64).map(|bits| bits as i64));
                truncate(value as u64, width(ty))
            }
        }
    }

    fn integer(&mut self, style: Style, width: u32, source: Option<i64>) -> i64 {
        let (lowest, highest) = bounds(width);
        let wild = self.random.i64(..) >> (64 - self.random.u32(1..=width));
        let near = match (style, source) {
            (_, Some(c)) => {
                let (small, quotient) = (self.random.i64(-4..9), |bound: i64| bound.checked_div(c).unwrap_or(bound));
                let multiples = [c.wrapping_neg(), c.wrapping_mul(small), c.wrapping_mul(wild), c / 2];
                let limits = [
                    highest.wrapping_sub(c),
                    lowest.wrapping_sub(c),
                    lowest.wrapping_add(c),
                    quotient(highest),
                    quotient(lowest),
                ];
                let bits =
                    [i64::from(width).wrapping_sub(c), 1 << (c & 63), -1 << (c & 63), c & wild, c | wild, !c & wild];
                self.pick(
                    &[&[c, c, c, wild.checked_rem(c).unwrap_or(0).wrapping_abs()][..], &multiples, &limits, &bits]
                        .concat(),
                )
            }
            (Style::Power, _) => self.pick(&[1, 1, 1, -1]) << self.random.u32(..width),
            (Style::Unit, _) => return self.random.i64(-1..2),
            (Style::Small, _) => return self.random.i64(-20..21),
            (Style::Natural, _) => return self.random.i64(0..70),
            (Style::Edge, _) => return self.pick(&integer_edges(width)),
            _ => return wild,
        };
        near.wrapping_add(self.pick(&[0, 0, 0, 1, -1]))
    }

    fn float(&mut self, style: Style, kind: FloatKind, source: Option<f64>) -> f64 {
        let sign = self.pick(&[1.0, -1.0]);
        match (style, source) {
            (Style::Unit, _) => sign * self.pick(&[0.0, 1.0]),
            (Style::Natural, _) => f64::from(self.random.u8(1..8)),
            (Style::Edge, _) if self.is_short => {
                sign * self.pick(&[0.0, 0.0, 0.0, 1.0, 1.0, 2.0, f64::INFINITY, f64::NAN])
            }
            (Style::Edge, _) => self.pick(&float_edges(kind)),
            (Style::Power | Style::Wild, _) if self.is_short => sign * self.pick(&[0.0, 0.0, 1.0]),
            _ if self.is_short => f64::from(self.random.i8(-4..5)),
            (Style::Small, _) => f64::from(self.random.i8(-16..17)) / 4.0,
            // Just beside a tie of a narrower type, where rounding twice differs from rounding once.
            (Style::Power, _) if self.random.u8(..3) == 0 => {
                let tie = 1.0 + self.pick(&[1.0, 3.0]) * self.pick(&[-8.0f64, -11.0, -24.0]).exp2();
                sign * kind.decode(kind.encode(tie).wrapping_add_signed(self.random.i64(-1..2)))
            }
            (Style::Power, _) => {
                let reach = self.pick(&[8, 1 - kind.decode(1).log2() as i32]);
                sign * f64::from(self.random.i32(-reach..reach)).exp2()
            }
            (_, Some(c)) => {
                let beside = |step| kind.decode(truncate(kind.encode(c).wrapping_add_signed(step), kind.width()));
                self.pick(&[c, c, -c, c.recip(), c * 2.0, c + sign, beside(1), beside(-1)])
            }
            (Style::Wild, _) => kind.decode(truncate(self.random.u64(..), kind.width())),
            _ => sign * (1.0 + self.random.f64()) * f64::from(self.random.i8(-6..7)).exp2(),
        }
    }
}

fn bounds(width: u32) -> (i64, i64) {
    (i64::MIN >> (64 - width), i64::MAX >> (64 - width))
}

fn integer_edges(width: u32) -> [i64; 11] {
    let ((lowest, highest), width) = (bounds(width), i64::from(width));
    [0, 1, -1, lowest, highest, 2, -2, width - 1, width, lowest + 1, highest - 1]
}

fn float_edges(kind: FloatKind) -> [f64; 14] {
    let (infinity, normal, least) = (f64::INFINITY, smallest_normal(kind), kind.decode(1));
    let largest = kind.decode(kind.encode(infinity) - 1);
    [0.0, -0.0, 1.0, -1.0, infinity, f64::NAN, -infinity, 0.5, 3.0, largest, -largest, normal, least, -least]
}

/// The bits of a type's edge values, those that break most rules first.
pub(super) fn edges(ty: Type) -> Vec<u64> {
    match ty.float_kind() {
        Some(kind) => float_edges(kind).map(|value| kind.encode(value)).to_vec(),
        None => integer_edges(width(ty)).map(|value| truncate(value as u64, width(ty))).to_vec(),
    }
}

/// The bits of the numbers in a rule's text that a type can hold.
pub(super) fn literals(rule: &Rule, ty: Type) -> Vec<u64> {
    rule.literals().iter().filter_map(|literal| literal.bits(ty)).collect()
}

/// The same number in another type of its class, as nearly as may be.
pub(super) fn convert(bits: u64, from: Type, to: Type) -> Option<u64> {
    match (from.float_kind(), to.float_kind()) {
        (Some(from), Some(to)) => Some(to.encode(from.decode(bits))),
        (None, None) => Some(truncate(sign_extend(bits, width(from)) as u64, width(to))),
        _ => None,
    }
}

/// The case with this position among all those of `elements`, which have fewer than 64 bits together.
pub(super) fn nth_case(elements: &[Type], mut position: u64) -> impl Iterator<Item = u64> {
    elements.iter().map(move |&ty| {
        let bits = truncate(position, width(ty));
        position >>= width(ty);
        bits
    })
}

/// Numbers that are plainer to read than this one, the plainest first.
pub(super) fn simpler(bits: u64, ty: Type) -> Vec<u64> {
    let Some(kind) = ty.float_kind() else {
        let value = sign_extend(bits, width(ty));
        let steps = (1..64).map(|halvings| value / (1 << halvings.min(62))).take_while(|&step| step != 0);
        let nearer = steps.chain([value.signum()]).map(|step| value - step);
        let candidates = [0, 1, -1, 2, value.wrapping_neg()].into_iter().chain(nearer);
        let rank = |value: i64| (value.unsigned_abs(), value < 0);
        let candidates = candidates.map(|other| truncate(other as u64, width(ty)));
        return candidates.filter(|&other| rank(sign_extend(other, width(ty))) < rank(value)).collect();
    };
    let value = kind.decode(bits);
    let plain = [0.0, 1.0, -0.0, -1.0, 2.0, 3.0, -2.0, 0.5, f64::NAN, f64::INFINITY].map(|other| kind.encode(other));
    let Some(before) = plain.iter().position(|&other| other == bits) else {
        let shorter =
            (1..kind.precision()).rev().map(|dropped| bits >> dropped << dropped).filter(|&other| other != bits);
        let halved = (value.is_finite() && value.abs() >= 2.0).then(|| kind.encode(value / 2.0));
        let doubled = (value.abs() < 0.5).then(|| kind.encode(value * 2.0));
        return plain.into_iter().chain(shorter).chain(halved).chain(doubled).collect();
    };
    plain[..before].to_vec()
}
