//! What the semantics leave open, and how one run settles it.
//!
//! The default choices are the plain ones. A checker makes others, to learn whether a result depends on them: a loop
//! that was wrongly made parallel gives the right answer forwards, and a wrong one backwards.

use super::{Datum, Scalar};
use crate::Type;

/// How a run settles what is unspecified.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Choices {
    /// Whether iterations that may run in any order run from last to first.
    pub backwards: bool,
    /// The NaN whose sign and payload every NaN result takes, if not those that its op happens to give.
    pub nan: Option<f64>,
    /// The bits of a value that is defined but arbitrary, such as frozen poison.
    pub arbitrary: u64,
    has_ordered: bool,
}

impl Choices {
    /// Whether an op whose iterations may run in any order is to take them from last to first.
    pub fn runs_backwards(&mut self) -> bool {
        self.has_ordered = true;
        self.backwards
    }

    /// Whether any op has asked [`runs_backwards`](Self::runs_backwards).
    pub fn has_ordered(&self) -> bool {
        self.has_ordered
    }
}

/// Makes each NaN in `datum`, which is of type `ty`, as much like `nan` as that type allows.
pub(super) fn replace_nans(datum: &mut Datum, ty: Type, nan: f64) {
    let Some(kind) = ty.element().float_kind() else { return };
    let replace = |lane: &Scalar| match lane.bits() {
        Some(bits) if kind.decode(bits).is_nan() => kind.encode(nan).into(),
        _ => *lane,
    };
    match datum {
        Datum::Scalar(scalar) => *scalar = replace(scalar),
        Datum::Shaped(lanes) => *lanes = lanes.iter().map(replace).collect(),
        Datum::Dynamic(tensor) => *tensor = (tensor.0.clone(), tensor.1.iter().map(replace).collect()).into(),
        Datum::Other(_) => {}
    }
}
