//! Finds out, at compile time, which interfaces an op's struct implements.
//!
//! `Probe::<T>::EVAL` names an inherent constant if `T: Eval`, and otherwise falls back on the one in [`Missing`]. So
//! an interface cannot be implemented and then forgotten in a list.

#![allow(missing_docs, reason = "what only the macros use is hidden from the API")]

use std::marker::PhantomData;

use super::{OpDef, read};
use crate::{
    Access, Branch, Call, Canonicalize, Channel, Choice, EffectList, Effects, Eval, Fold, Folded, Forwarding, Ir, Loop,
    Match, Op, OpState, Parser, Printer, Result, Rewrite, SymbolUser, Syntax, Value, Verify,
};

/// See the module's description.
pub struct Probe<T>(PhantomData<T>);

macro_rules! hooks {
    ($($field:ident $constant:ident: $interface:ident, $signature:ty = $function:expr;)*) => {
        /// An op's interfaces, as functions that read its struct and call the method.
        pub struct Hooks {
            $(pub $field: Option<$signature>,)*
        }

        impl Hooks {
            pub(super) const NONE: Self = Self { $($field: None,)* };
        }

        /// The hooks of an op that implements nothing.
        pub trait Missing {
            $(const $constant: Option<$signature> = None;)*
        }

        impl<T> Missing for Probe<T> {}

        $(impl<T: OpDef + $interface> Probe<T> {
            pub const $constant: Option<$signature> = Some($function);
        })*
    };
}

hooks! {
    parse PARSE: Syntax, fn(&mut Parser) -> Result<OpState> = |parser| {
        let fields = T::parse(parser)?;
        parser.state_of(fields)
    };
    print PRINT: Syntax, fn(&mut Printer, Op) = |printer, op| read::<T>(printer.ir(), op).print(printer, op);
    verify VERIFY: Verify, fn(&Ir, Op) -> Result = |ir, op| read::<T>(ir, op).verify(ir, op);
    symbols SYMBOLS: SymbolUser, fn(&Ir, Op, &Ir) -> Result = |ir, op, module| read::<T>(ir, op).verify_symbols(module);
    eval EVAL: Eval, fn(&Ir, Op) -> Box<dyn Eval> = |ir, op| Box::new(read::<T>(ir, op));
    fold FOLD: Fold, fn(&Ir, Op) -> Option<Folded> = |ir, op| read::<T>(ir, op).fold(ir);
    canonicalize CANONICALIZE: Canonicalize, fn(Match) -> Rewrite = |m| read::<T>(&m, m.op()).canonicalize(m);
    effects EFFECTS: Effects, fn(&Ir, Op) -> EffectList = |ir, op| read::<T>(ir, op).effects(ir);
    forwarding FORWARDING: Forwarding, fn(&Ir, Op) -> Vec<(Value, Value)> = |ir, op| read::<T>(ir, op).edges(ir, op);
    channels CHANNELS: Forwarding, fn(&Ir, Op) -> Vec<Channel> = |ir, op| read::<T>(ir, op).channels(ir, op);
    as_loop LOOP: Loop, fn(&Ir, Op) -> Box<dyn Loop> = |ir, op| Box::new(read::<T>(ir, op));
    as_branch BRANCH: Branch, fn(&Ir, Op) -> Box<dyn Branch> = |ir, op| Box::new(read::<T>(ir, op));
    as_choice CHOICE: Choice, fn(&Ir, Op) -> Box<dyn Choice> = |ir, op| Box::new(read::<T>(ir, op));
    as_access ACCESS: Access, fn(&Ir, Op) -> Box<dyn Access> = |ir, op| Box::new(read::<T>(ir, op));
    as_call CALL: Call, fn(&Ir, Op) -> Box<dyn Call> = |ir, op| Box::new(read::<T>(ir, op));
}

#[doc(hidden)]
#[macro_export]
macro_rules! hooks_of {
    ($op:ty) => {
        $crate::support::Hooks {
            parse: <$crate::support::Probe<$op>>::PARSE,
            print: <$crate::support::Probe<$op>>::PRINT,
            verify: <$crate::support::Probe<$op>>::VERIFY,
            symbols: <$crate::support::Probe<$op>>::SYMBOLS,
            eval: <$crate::support::Probe<$op>>::EVAL,
            fold: <$crate::support::Probe<$op>>::FOLD,
            canonicalize: <$crate::support::Probe<$op>>::CANONICALIZE,
            effects: <$crate::support::Probe<$op>>::EFFECTS,
            forwarding: <$crate::support::Probe<$op>>::FORWARDING,
            channels: <$crate::support::Probe<$op>>::CHANNELS,
            as_loop: <$crate::support::Probe<$op>>::LOOP,
            as_branch: <$crate::support::Probe<$op>>::BRANCH,
            as_choice: <$crate::support::Probe<$op>>::CHOICE,
            as_access: <$crate::support::Probe<$op>>::ACCESS,
            as_call: <$crate::support::Probe<$op>>::CALL,
        }
    };
}
