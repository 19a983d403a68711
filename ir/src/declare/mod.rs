//! What `#[op]` turns a struct into: a table of fields that the builder, verifier, parser and printer all read.
//!
//! The macro generates little more than that table, so dialects compile quickly and there is one copy of the logic.

mod attr_value;
pub mod constraint;
mod enums;
mod fields;
pub(crate) mod hooks;
mod parametric;
mod reference;
mod spans;

use std::any::Any;
use std::fmt;
use std::sync::{OnceLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

pub use self::attr_value::{AttrCodec, AttrValue};
pub use self::enums::Enumeration;
pub use self::fields::{Arity, Derived, Field, Part, Reader, Writer};
pub(crate) use self::fields::{Ranges, SEGMENT_SIZES, read, try_write, write};
use self::hooks::Hooks;
pub use self::parametric::Parametric;
use self::spans::Census;
use crate::text::Format;
use crate::{Ir, Name, Op};

/// A struct that declares an op. [`#[op]`](crate::op) implements it.
pub trait OpDef: Sized + 'static {
    /// The declaration.
    const INFO: &'static OpInfo;

    #[doc(hidden)]
    fn read(reader: &mut Reader) -> Self;

    #[doc(hidden)]
    fn write(self, writer: &mut Writer);
}

/// Facts that hold for every op of a kind. An op that declares none may do anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traits(u32);

#[allow(non_upper_case_globals, reason = "they are written like trait names in `#[op]`")]
impl Traits {
    /// No traits.
    pub const None: Self = Self(0);
    /// Touches no memory, but may trap, as a division does.
    pub const NoEffects: Self = Self(1);
    /// Touches no memory and cannot trap, so it may run where the program would not have run it.
    pub const Pure: Self = Self(1 | 2);
    /// Is pure, and makes no poison unless a flag such as `nsw` asks for it, so rewrite rules may match and build it.
    /// If it is elementwise, or has no tensors or vectors, an element is poison whenever one that it comes from is.
    pub const Total: Self = Self(1 << 16 | Self::Pure.0);
    /// Has the effects of the ops in its regions, besides any that [`Effects`](crate::Effects) lists.
    pub const RecursiveEffects: Self = Self(1 << 2);
    /// Its two operands may be swapped.
    pub const Commutative: Self = Self(1 << 3);
    /// On tensors and vectors, does to each element what it does to scalars. A scalar operand stands for a splat.
    pub const Elementwise: Self = Self(1 << 4);
    /// Its one result is its `value` attribute.
    pub const Constant: Self = Self(1 << 5 | Self::Pure.0);
    /// Ends a block.
    pub const Terminator: Self = Self(1 << 6);
    /// Its blocks need no terminator.
    pub const NoTerminator: Self = Self(1 << 7);
    /// Each of its regions has at most one block.
    pub const SingleBlock: Self = Self(1 << 8);
    /// In its regions a use may come before its definition.
    pub const GraphRegions: Self = Self(1 << 9);
    /// Has no operands or results, and its regions use no value from outside. It has an [`Ir`] of its own.
    pub const Isolated: Self = Self(1 << 10);
    /// The ops directly inside it have distinct `sym_name`s, by which they are looked up.
    pub const SymbolTable: Self = Self(1 << 11 | Self::Isolated.0);
    /// Can be called: it has a `sym_name`, a `function_type`, and a body as its first region.
    pub const Function: Self = Self(1 << 12 | Self::Isolated.0);
    /// The values at its top level are symbols to the affine ops inside it.
    pub const AffineScope: Self = Self(1 << 13);
    /// Directly inside it, the ops of its dialect may be written without their prefix.
    pub const DefaultDialect: Self = Self(1 << 14);
    /// Its variadic operand groups all have the same length, so it needs no `operandSegmentSizes`.
    pub const EqualGroups: Self = Self(1 << 15);

    /// In the generic form its attributes are written in `{...}`, since upstream does not make them all properties.
    pub const PlainAttributes: Self = Self(1 << 24);
    /// A function whose body may have more arguments after its parameters.
    pub const ExtraArguments: Self = Self(1 << 25);
    /// Changes what the ops directly inside it mean, as a mask does, so they equal no op outside.
    pub const Qualifier: Self = Self(1 << 28);

    /// The traits of both.
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The declaration of one kind of op. Two are equal only if they are the same one.
pub struct OpInfo {
    name: &'static str,
    doc: &'static str,
    traits: Traits,
    /// The struct's fields in order, then the results whose types are inferred.
    pub(crate) fields: &'static [Field],
    census: [Census; 5],
    attribute_names: OnceLock<Box<[Option<Name>]>>,
    syntax: Option<&'static str>,
    pub(crate) hooks: Hooks,
    registered: bool,
    format: OnceLock<Format>,
    attached: RwLock<Vec<&'static (dyn Any + Send + Sync)>>,
}

type View<I> = fn(&Ir, Op) -> Box<I>;

impl OpInfo {
    #[doc(hidden)]
    pub const fn new(
        name: &'static str,
        doc: &'static str,
        traits: Traits,
        fields: &'static [Field],
        syntax: Option<&'static str>,
        hooks: Hooks,
    ) -> Self {
        let census = Census::of(fields);
        let attribute_names = OnceLock::new();
        let format = OnceLock::new();
        let attached = RwLock::new(Vec::new());
        Self { name, doc, traits, fields, census, attribute_names, syntax, hooks, registered: true, format, attached }
    }

    /// The stand-in for an op that no dialect declares. Its `<{...}>` is kept as its [`Self::PROPERTIES`] attribute.
    pub(crate) fn unregistered(name: &str) -> &'static OpInfo {
        static KNOWN: RwLock<FxHashMap<Name, &'static OpInfo>> =
            RwLock::new(FxHashMap::with_hasher(rustc_hash::FxBuildHasher));
        let name = Name::new(name);
        KNOWN.write().unwrap_or_else(PoisonError::into_inner).entry(name).or_insert_with(|| {
            let info = Self::new(name.as_str(), "", Traits::None, &[], None, Hooks::NONE);
            Box::leak(Box::new(Self { registered: false, ..info }))
        })
    }

    pub(crate) const PROPERTIES: &'static str = "<properties>";

    /// The name, such as `arith.addi`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The name's prefix, such as `arith`.
    pub fn dialect(&self) -> &'static str {
        self.name.split_once('.').map_or("", |(dialect, _)| dialect)
    }

    /// The doc comment of the op's struct.
    pub fn doc(&self) -> &'static str {
        self.doc
    }

    /// Whether ops of this kind have all of `traits`.
    #[inline]
    pub fn has(&self, traits: Traits) -> bool {
        self.traits.0 & traits.0 == traits.0
    }

    /// Whether a dialect declares this op. Nothing is known about one that is not registered.
    pub fn is_registered(&self) -> bool {
        self.registered
    }

    /// Whether `name` is one of the op's own attributes, rather than a note that any pass may drop.
    pub fn is_inherent(&self, name: &str) -> bool {
        self.attribute(name).is_some() || (name == SEGMENT_SIZES && self.has_segment_sizes())
    }

    /// The op's `#[syntax]`, parsed. A malformed one panics.
    pub(crate) fn format(&'static self) -> Option<&'static Format> {
        self.syntax.map(|syntax| self.format.get_or_init(|| Format::new(self, syntax)))
    }
}

/// Gives every `T` an interface that its own crate knows nothing of. [`Ir::interface`] then finds it.
///
/// ```text
/// attach::<arith::DivF, dyn Latency>(|ir, op| Box::new(ir.get::<arith::DivF>(op).unwrap()));
/// ```
pub fn attach<T: OpDef, I: ?Sized + 'static>(view: fn(&Ir, Op) -> Box<I>) {
    let mut attached = T::INFO.attached.write().unwrap_or_else(PoisonError::into_inner);
    if !attached.iter().any(|known| known.is::<View<I>>()) {
        attached.push(Box::leak(Box::new(view)));
    }
}

impl Ir {
    /// The op as an interface that was [attached](attach) to its kind.
    pub fn interface<I: ?Sized + 'static>(&self, op: Op) -> Option<Box<I>> {
        let attached = self.info(op).attached.read().unwrap_or_else(PoisonError::into_inner);
        let view = attached.iter().find_map(|known| known.downcast_ref::<View<I>>().copied());
        drop(attached);
        Some(view?(self, op))
    }
}

/// Compares, hashes and shows a declaration by its identity.
macro_rules! by_address {
    ($($declaration:ty),*) => {$(
        impl PartialEq for $declaration {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $declaration {}

        impl std::hash::Hash for $declaration {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self, state);
            }
        }

        impl fmt::Debug for $declaration {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(self.name)
            }
        }
    )*};
}

by_address!(OpInfo, Parametric, Enumeration);
