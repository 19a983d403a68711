//! Arithmetic on `i64` counts, which may be values or constants, and loops over them.

use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::llvm;
use tegula_dialects::scf::Build as _;
use tegula_ir::{Builder, Type, Value};

use crate::contractions::arithmetic::number;

/// A count that is known at run time, or already.
pub(super) trait Count: Copy {
    fn value(self, b: &mut Builder) -> Value;
}

impl Count for Value {
    fn value(self, _: &mut Builder) -> Value {
        self
    }
}

impl Count for i64 {
    fn value(self, b: &mut Builder) -> Value {
        number(b, self)
    }
}

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident($b:ident, $lhs:ident, $rhs:ident) $body:block)+) => {
        /// Builds arithmetic on counts. No dividend may be negative, and every divisor must be positive.
        pub(super) trait Numbers {
            $($(#[$doc])* fn $name(&mut self, lhs: impl Count, rhs: impl Count) -> Value;)+
        }

        impl Numbers for Builder<'_> {
            $(fn $name(&mut self, lhs: impl Count, rhs: impl Count) -> Value {
                let ($lhs, $rhs, $b) = (lhs.value(self), rhs.value(self), self);
                $body
            })+
        }
    };
}

numbers! {
    plus(b, lhs, rhs) { b.addi(lhs, rhs) }
    minus(b, lhs, rhs) { b.subi(lhs, rhs) }
    times(b, lhs, rhs) { b.muli(lhs, rhs) }
    least(b, lhs, rhs) { b.minsi(lhs, rhs) }
    most(b, lhs, rhs) { b.maxsi(lhs, rhs) }
    is_less(b, lhs, rhs) { b.cmpi(IntPredicate::Slt, lhs, rhs) }
    over(b, lhs, rhs) { b.value(arith::DivUI::new(lhs, rhs)) }
    rest(b, lhs, rhs) { b.value(arith::RemUI::new(lhs, rhs)) }
    /// The quotient, rounded up.
    over_up(b, lhs, rhs) {
        let nearly = b.minus(rhs, 1);
        let raised = b.plus(lhs, nearly);
        b.over(raised, rhs)
    }
    /// The least multiple of the second that is not below the first.
    round_up(b, lhs, rhs) {
        let multiples = b.over_up(lhs, rhs);
        b.times(multiples, rhs)
    }
}

pub(super) fn choose(b: &mut Builder, condition: Value, yes: impl Count, no: impl Count) -> Value {
    let (yes, no) = (yes.value(b), no.value(b));
    b.select(condition, yes, no)
}

/// Emits a loop that carries nothing.
pub(super) fn each(
    b: &mut Builder,
    start: impl Count,
    end: impl Count,
    step: impl Count,
    body: impl FnOnce(&mut Builder, Value),
) {
    let (start, end, step) = (start.value(b), end.value(b), step.value(b));
    b.for_loop(start, end, step, &[], |b, at, _| {
        body(b, at);
        Vec::new()
    });
}

/// The address that is so many of `element` past `base`.
pub(super) fn advance(b: &mut Builder, base: Value, count: impl Count, element: Type) -> Value {
    let count = count.value(b);
    let address = llvm::GetElementPtr::new(b, base, count, element);
    b.value(address)
}
