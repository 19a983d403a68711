//! What a pattern is given, and what it gives back.

use std::ops::Deref;

use crate::{Builder, Ir, Op, OpDef, Point, Value};

/// What a pattern gives: nothing if it does not match, in which case it has changed nothing.
pub type Rewrite = Option<Rewritten>;

/// Proof that a pattern consumed its [`Match`].
#[derive(Debug)]
pub struct Rewritten {
    pub(super) refusal: Option<String>,
}

impl Rewritten {
    const DONE: Rewrite = Some(Rewritten { refusal: None });

    pub(super) fn changed(&self) -> bool {
        self.refusal.is_none()
    }
}

/// An op that a pattern is looking at. It dereferences to the [`Ir`], for reading only.
pub struct Match<'ir> {
    ir: &'ir mut Ir,
    op: Op,
}

impl<'ir> Match<'ir> {
    pub(crate) fn new(ir: &'ir mut Ir, op: Op) -> Self {
        Self { ir, op }
    }

    /// The op.
    pub fn op(&self) -> Op {
        self.op
    }

    /// The result of an op that has just one.
    #[track_caller]
    pub fn result(&self) -> Value {
        self.ir.result(self.op)
    }

    /// Ends the pattern, through `?`, unless the condition holds.
    pub fn require(&self, condition: bool) -> Option<()> {
        condition.then_some(())
    }

    /// Lends the match to another pattern, so that several can be tried in turn:
    /// `first(m.attempt(), op).or_else(|| second(m, op))`.
    pub fn attempt(&mut self) -> Match<'_> {
        Match::new(self.ir, self.op)
    }

    /// Replaces the op with a new one that has as many results.
    #[track_caller]
    pub fn replace_with<T: OpDef>(self, op: T) -> Rewrite {
        self.rewrite(|b| b.values(op))
    }

    /// Replaces the op's results with values that exist already.
    #[track_caller]
    pub fn replace(self, values: &[Value]) -> Rewrite {
        // In unreachable code and in graph regions an op may use its own result, which cannot stand in for it.
        self.require(values.iter().all(|&value| self.defining_op(value) != Some(self.op)))?;
        self.ir.replace(self.op, values);
        Rewritten::DONE
    }

    /// Erases the op, whose results must be unused.
    #[track_caller]
    pub fn erase(self) -> Rewrite {
        self.ir.erase(self.op);
        Rewritten::DONE
    }

    /// Edits the op in place, as [`Ir::update`] does.
    #[track_caller]
    pub fn update<T: OpDef>(self, edit: impl FnOnce(&mut T)) -> Rewrite {
        self.ir.update(self.op, edit);
        Rewritten::DONE
    }

    /// Builds before the op, and replaces it with the values that `build` gives.
    #[track_caller]
    pub fn rewrite(self, build: impl FnOnce(&mut Builder) -> Vec<Value>) -> Rewrite {
        let values = build(&mut Builder::before(self.ir, self.op));
        self.ir.replace(self.op, &values);
        Rewritten::DONE
    }

    /// Makes any change, with a builder that stands before the op or, for the root, at the start of its body.
    pub fn edit(self, edit: impl FnOnce(&mut Builder)) -> Rewrite {
        let mut b = Builder::before(self.ir, self.op);
        if b.parent_block(self.op).is_none()
            && let Some(&entry) = b.regions(self.op).first().and_then(|&body| b.blocks(body).first())
        {
            b.seek(Point::Start(entry));
        }
        edit(&mut b);
        Rewritten::DONE
    }

    /// Leaves the op as it is, and says why. A [`Conversion`](super::Conversion) reports the reason unless another
    /// pattern converts the op; to the greedy driver this is just no match.
    pub fn refuse(self, reason: impl Into<String>) -> Rewrite {
        Some(Rewritten { refusal: Some(reason.into()) })
    }
}

impl Deref for Match<'_> {
    type Target = Ir;

    fn deref(&self) -> &Ir {
        self.ir
    }
}
