//! What ops cost, which decides the form that extraction takes.
//!
//! A function costs the sum, over its ops, of the op's cost times the trips of the loops around it. An op's cost follows
//! from its kind and its types alone, so the saving of a rewrite is known exactly from the ops that it adds and removes.
//!
//! ```text
//! for 64 trips { (a + i) + b }     64 × 2 additions
//! s = a + b; for 64 trips { s + i }     1 + 64 additions
//! ```

mod targets;
#[cfg(test)]
mod tests;
mod work;

use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxBuildHasher, FxHashMap};
use tegula_ir::{Attr, Name, OpDef, OpInfo, Type};

pub use self::targets::Target;

/// The trips of a loop whose count is not known.
const UNKNOWN_TRIPS: u64 = 16;

/// Prices ops. Each [`Target`] is one, and a model of your own can fall back on them:
///
/// ```
/// use tegula_dialects::arith::MulI;
/// use tegula_passes::egraph::{CostModel, Operation, Target};
///
/// /// A core that multiplies in software.
/// struct NoMultiplier;
///
/// impl CostModel for NoMultiplier {
///     fn cost(&self, op: &Operation) -> u64 {
///         Target::Generic.cost(op).saturating_mul(if op.is::<MulI>() { 30 } else { 1 })
///     }
/// }
/// ```
pub trait CostModel: Sync {
    /// The cost of running the op once, in any unit. It must be the same whenever it is asked.
    fn cost(&self, op: &Operation) -> u64;

    /// How many times a loop's body counts, given its trip count if that is known.
    fn trips(&self, known: Option<u64>) -> u64 {
        known.unwrap_or(UNKNOWN_TRIPS)
    }
}

/// An op that is in the function, or that extraction thinks of building.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Operation<'a> {
    /// Its declaration.
    pub info: &'static OpInfo,
    /// Its attributes. One that has its default value is absent.
    pub attrs: &'a [(Name, Attr)],
    /// The types of its operands.
    pub operands: &'a [Type],
    /// The types of its results.
    pub results: &'a [Type],
}

impl<'a> Operation<'a> {
    /// An op with these parts.
    pub fn new(info: &'static OpInfo, attrs: &'a [(Name, Attr)], operands: &'a [Type], results: &'a [Type]) -> Self {
        Self { info, attrs, operands, results }
    }

    /// Whether it is a `T`.
    pub fn is<T: OpDef>(&self) -> bool {
        self.info == T::INFO
    }

    /// One of its attributes.
    pub fn attr(&self, name: &str) -> Option<&'a Attr> {
        self.attrs.iter().find(|(known, _)| known.as_str() == name).map(|(_, attr)| attr)
    }
}

type Attached = fn(&Operation, Target) -> u64;

static ATTACHED: RwLock<FxHashMap<&OpInfo, Attached>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

/// Tells every [`Target`] what a `T` costs. An op that they do not know otherwise costs two additions of its size.
///
/// ```text
/// attach_cost::<poly::Square>(|op, target| 3 * target.addition(op.results[0]));
/// ```
pub fn attach_cost<T: OpDef>(cost: fn(&Operation, Target) -> u64) {
    ATTACHED.write().unwrap_or_else(PoisonError::into_inner).insert(T::INFO, cost);
}

fn attached(info: &'static OpInfo) -> Option<Attached> {
    ATTACHED.read().unwrap_or_else(PoisonError::into_inner).get(info).copied()
}
