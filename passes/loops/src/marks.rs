//! How a schedule shows in IR: as attributes that every other pass, and the interpreter, may ignore.
//!
//! ```mlir
//! affine.for %j = 0 to %n {
//!   affine.store %x, %a[%j] {schedule.name = "fill"} : memref<?xf32>
//! } {schedule.factor = 8, schedule.mode = "vector", schedule.name = "x"}
//! ```

use tegula_dialects::affine::Parallel;
use tegula_ir::{Attr, Ir, Name, Op, Type};

use crate::tree::Mode;

/// What schedules call a loop, a store, an allocation or a parameter.
pub const NAME: &str = "schedule.name";
/// How a loop's iterations run.
pub const MODE: &str = "schedule.mode";
/// The factor, the number of lanes or the axis that goes with a mode.
pub const FACTOR: &str = "schedule.factor";
/// On a parameter that is streamed from memory: how many bytes ahead of its reads a CPU's vector loops prefetch.
pub const PREFETCH: &str = "schedule.prefetch";

impl Mode {
    /// The mode of an affine loop. A mark that makes no sense on it counts for nothing.
    pub fn of(ir: &Ir, op: Op) -> Self {
        let factor = ir.attr(op, FACTOR).and_then(Attr::as_int).unwrap_or(0);
        let is_parallel = ir.is::<Parallel>(op);
        match (ir.attr(op, MODE).and_then(Attr::as_str), u32::try_from(factor)) {
            (Some("unrolled"), Ok(factor @ 1..)) => Self::Unrolled(factor),
            (Some("jammed"), Ok(factor @ 1..)) => Self::Jammed(factor),
            (Some("vector"), Ok(lanes @ 1..)) => Self::Vector(lanes),
            (Some("cores"), _) if is_parallel => Self::Cores,
            (Some("blocks"), Ok(axis @ 0..3)) if is_parallel => Self::Blocks(axis as u8),
            (Some("threads"), _) => Self::Threads,
            (Some("contraction"), _) => Self::Contraction,
            _ if is_parallel => Self::Independent,
            _ => Self::Serial,
        }
    }

    /// The values of [`MODE`] and [`FACTOR`].
    pub(crate) fn spelling(self) -> (Option<&'static str>, Option<u32>) {
        match self {
            Self::Serial | Self::Independent => (None, None),
            Self::Unrolled(factor) => (Some("unrolled"), Some(factor)),
            Self::Jammed(factor) => (Some("jammed"), Some(factor)),
            Self::Cores => (Some("cores"), None),
            Self::Vector(lanes) => (Some("vector"), Some(lanes)),
            Self::Blocks(axis) => (Some("blocks"), Some(axis.into())),
            Self::Threads => (Some("threads"), None),
            Self::Contraction => (Some("contraction"), None),
        }
    }

    /// Marks a loop with this mode.
    pub(crate) fn mark(self, ir: &mut Ir, op: Op) {
        let (keyword, factor) = self.spelling();
        ir.set_attr(op, MODE, keyword.map(Attr::string));
        ir.set_attr(op, FACTOR, factor.map(|factor| Attr::int(Type::I64, factor.into())));
    }
}

/// The name that the op is marked with.
pub(crate) fn name(ir: &Ir, op: Op) -> Option<Name> {
    ir.attr(op, NAME)?.as_str().map(Name::new)
}

/// The name of an unmarked loop that has `depth` loops around it.
pub(crate) fn loop_name(depth: usize) -> Name {
    ["i", "j", "k", "l", "m", "n"].get(depth).map_or_else(|| numbered("i", depth), |name| Name::new(name))
}

/// A name such as `S3`.
pub(crate) fn numbered(stem: &str, number: usize) -> Name {
    Name::new(&format!("{stem}{number}"))
}
