//! Tegula's IR, with no dialect but `builtin`.
//!
//! | To | Start at |
//! |---|---|
//! | read and change ops | [`Ir`], [`Builder`] |
//! | declare an op | [`op`], [`Dialect`], and the interfaces such as [`Verify`], [`Eval`] and [`Effects`] |
//! | parse and print | [`Registry::parse`], [`Ir::print`] |
//! | rewrite | [`Match`], [`Greedy`], [`Conversion`] |
//! | write and run a pass | [`pass`](macro@pass), [`PassManager`] |
//! | run a program | [`interp::Machine`] |

// The macros name this crate by its outside name.
extern crate self as tegula_ir;

mod affine;
mod attribute;
mod builder;
pub mod builtin;
mod channel;
mod declare;
mod diagnostic;
mod dominance;
mod dominators;
mod float;
mod interfaces;
mod intern;
pub mod interp;
pub mod limits;
mod location;
mod pass;
mod registry;
mod rewrite;
mod storage;
mod symbols;
mod text;
mod threads;
mod types;
mod verify;

pub use tegula_macros::{op, pass};

pub use self::affine::{AffineExpr, AffineMap, AffineOperator, IntegerSet};
pub use self::attribute::{Attr, sign_extend, truncate};
pub use self::builder::Builder;
pub use self::channel::Channel;
pub use self::declare::{AttrValue, Enumeration, OpDef, OpInfo, Parametric, Traits, attach, constraint};
pub use self::diagnostic::{Diagnostic, Result, Severity};
pub use self::dominance::Dominance;
pub use self::float::FloatKind;
pub use self::interfaces::{
    Access, Branch, Call, Canonicalize, Choice, Counter, Effect, EffectList, Effects, Fold, Folded, Forwarding, Loop,
    SymbolUser, Syntax, Verify,
};
pub use self::intern::Name;
pub use self::interp::{Env, Eval, Evaluated, Flow};
pub use self::location::{Location, Position};
pub use self::pass::{Observer, OptionValue, Pass, PassContext, PassManager, PassOption, Pipeline};
pub use self::registry::{Dialect, Registry};
pub use self::rewrite::{Conversion, Greedy, Match, Pattern, Rewrite, Rewritten};
pub use self::storage::{Analysis, Block, Definition, Ir, Mapping, Op, OpState, Point, Region, Results, Use, Value};
pub use self::symbols::Symbol;
pub use self::text::{FunctionSignature, ParseOptions, Parser, PrintOptions, Printer, RegionStyle, Unresolved};
pub use self::threads::with_threads;
pub use self::types::{DYNAMIC, Signedness, Type, TypeKind, row_major_strides};

/// What the macros' expansions refer to. It is not part of the API.
#[doc(hidden)]
pub mod support {
    pub use crate::declare::hooks::{Hooks, Missing, Probe};
    pub use crate::declare::{Arity, AttrCodec, Derived, Field, Part, Reader, Writer};
    pub use crate::pass::support::*;
}
