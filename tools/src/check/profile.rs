//! What the original's text says about the inputs worth trying, and about how exact its floats are.

use std::collections::BTreeSet;

use tegula_dialects::arith::FastMath;
use tegula_dialects::{gpu, memref, tile};
use tegula_ir::{AttrValue, Ir, Op, Type};

use super::program::Part;

/// The ops whose floats may be combined in any order.
const UNORDERED: &[&str] = &[
    "affine.parallel",
    "gpu.all_reduce",
    "gpu.subgroup_reduce",
    "scf.parallel",
    "tile.atomic",
    "tile.dot",
    "tile.reduce",
    "tile.scan",
    "vector.contract",
    "vector.multi_reduction",
    "vector.outerproduct",
];

/// The ops of `math` that have one right answer. The rest may be approximated.
const EXACT_MATH: &[&str] = &[
    "math.absf",
    "math.ceil",
    "math.clampf",
    "math.copysign",
    "math.floor",
    "math.fma",
    "math.round",
    "math.roundeven",
    "math.sqrt",
    "math.trunc",
];

/// The bits of a `tf32` significand.
const TF32_PRECISION: u32 = 11;

#[derive(Default)]
pub(super) struct Profile {
    /// The integer constants and the tile sizes, in order. Behaviour tends to change near them.
    pub(super) landmarks: Vec<i64>,
    /// Affine expressions are simplified as if nothing overflowed, so they are given no more than 32 bits.
    pub(super) has_affine: bool,
    /// The axes of the grid that a program may ask about.
    pub(super) axes: [bool; 3],
    /// The globals that it may write.
    pub(super) globals: Vec<memref::Global>,
    /// Whether fast-math flags let zeros lose their signs, and infinities and NaNs stand for each other.
    pub(super) is_fast: bool,
    is_inexact: bool,
    /// The significand bits of the narrowest float.
    precision: Option<u32>,
}

impl Profile {
    pub(super) fn of(parts: &[&Part]) -> Self {
        let (mut profile, mut landmarks) = (Self::default(), BTreeSet::new());
        for &&Part { ir, op, .. } in parts {
            profile.globals.extend(ir.get::<memref::Global>(op).filter(|global| !global.constant));
            if ir.is::<gpu::Func>(op) || ir.attr(op, "tile.scratch_bytes").is_some() {
                profile.axes = [true, true, false];
            }
            for op in ir.walk(op) {
                profile.add_floats(ir, op);
                profile.has_affine |= ir.info(op).dialect() == "affine";
                let id = ir.get(op).map(|id: tile::ProgramId| id.axis);
                if let Some(axis) = id.or(ir.get(op).map(|count: tile::NumPrograms| count.axis)) {
                    profile.axes[axis] = true;
                }
                for result in ir.results(op) {
                    landmarks.extend(ir.constant_int(result));
                    landmarks.extend(ir.ty(result).shape().iter().filter(|&&size| size > 1));
                }
            }
        }
        Self { landmarks: Vec::from_iter(landmarks), ..profile }
    }

    fn add_floats(&mut self, ir: &Ir, op: Op) {
        let precision = |ty: Type| Some(ty.element().float_kind()?.precision());
        let Some(own) = ir.results(op).filter_map(|value| precision(ir.ty(value))).min() else { return };
        let is_tf32 = ir.get::<tile::Dot>(op).is_some_and(|dot| dot.precision == tile::Precision::Tf32);
        let narrowest = self.precision.unwrap_or(own).min(own);
        self.precision = Some(if is_tf32 { narrowest.min(TF32_PRECISION) } else { narrowest });

        let flags = ir.attrs(op).iter().find_map(|(_, attr)| FastMath::from_attr(attr)).unwrap_or_default();
        let allows = |options: &[FastMath]| options.iter().any(|&option| flags.contains(option));
        let is_approximate = ir.info(op).dialect() == "math" && !EXACT_MATH.contains(&ir.name(op));
        self.is_fast |= allows(&[FastMath::REASSOC, FastMath::NSZ, FastMath::ARCP, FastMath::AFN]);
        self.is_inexact |=
            self.is_fast || allows(&[FastMath::CONTRACT]) || is_approximate || UNORDERED.contains(&ir.name(op));
    }

    /// The relative error that rounding in another way may explain: half of the narrowest float's bits. There is none
    /// where every float has one right value.
    pub(super) fn tolerance(&self) -> Option<f64> {
        self.precision.filter(|_| self.is_inexact).map(|bits| (-f64::from(bits) / 2.0).exp2())
    }
}
