//! The dialects and passes that a tool knows. Only reading text needs one: an op carries its own declaration.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Analysis, Attr, Builder, Ir, OpInfo, Parametric, Pass, Type, Value, builtin};

/// Builds the constant op for an attribute and a type, if the dialect has one for them.
type Materialize = fn(&mut Builder, &Attr, Type) -> Option<Value>;

/// The result of an analysis of any type.
pub(crate) type Survey = Arc<dyn Any + Send + Sync>;

/// A group of ops, types and attributes with a common prefix.
///
/// ```text
/// pub static DIALECT: Dialect = Dialect::new("poly", ops![Add, Mul]).types(&[&POLYNOMIAL]);
/// ```
pub struct Dialect {
    name: &'static str,
    ops: &'static [&'static OpInfo],
    types: &'static [&'static Parametric],
    attributes: &'static [&'static Parametric],
    materialize: Option<Materialize>,
    is_partial: bool,
}

/// Lists the declarations of op structs, for [`Dialect::new`].
#[macro_export]
macro_rules! ops {
    ($($op:ty),* $(,)?) => { &[$(<$op as $crate::OpDef>::INFO),*] };
}

impl Dialect {
    /// A dialect of these ops.
    pub const fn new(name: &'static str, ops: &'static [&'static OpInfo]) -> Self {
        Self { name, ops, types: &[], attributes: &[], materialize: None, is_partial: false }
    }

    /// Gives it types.
    pub const fn types(self, types: &'static [&'static Parametric]) -> Self {
        Self { types, ..self }
    }

    /// Gives it attributes.
    pub const fn attributes(self, attributes: &'static [&'static Parametric]) -> Self {
        Self { attributes, ..self }
    }

    /// Gives it a way to turn folded attributes back into ops. It gives nothing for those that it has no op for.
    pub const fn constants(self, materialize: Materialize) -> Self {
        Self { materialize: Some(materialize), ..self }
    }

    /// Says that it is only part of upstream's dialect. The rest is treated as an unregistered dialect is.
    pub const fn partial(self) -> Self {
        Self { is_partial: true, ..self }
    }

    /// The prefix.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The ops.
    pub fn ops(&self) -> &'static [&'static OpInfo] {
        self.ops
    }

    /// The examples of its [sampled](Parametric::sampled) types.
    pub fn sampled_types(&self) -> impl Iterator<Item = Type> + use<> {
        self.types.iter().filter_map(|declaration| declaration.sampling).flat_map(|sampling| sampling.types())
    }

    /// The names of its types and then its attributes, each after its sigil.
    pub(crate) fn parametric_names(&self) -> impl Iterator<Item = String> {
        let types = self.types.iter().map(|declaration| format!("!{}", declaration.name));
        types.chain(self.attributes.iter().map(|declaration| format!("#{}", declaration.name)))
    }
}

/// The dialects and passes that text can name.
#[derive(Clone)]
pub struct Registry {
    dialects: Vec<&'static Dialect>,
    ops: FxHashMap<&'static str, &'static OpInfo>,
    passes: BTreeMap<&'static str, &'static Pass>,
    pub(crate) surveys: Vec<fn(&Ir) -> Survey>,
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl Registry {
    /// A registry of the builtin dialect alone.
    pub fn new() -> Self {
        let mut registry =
            Self { dialects: Vec::new(), ops: FxHashMap::default(), passes: BTreeMap::new(), surveys: Vec::new() };
        registry.dialect(&builtin::DIALECT);
        registry
    }

    /// Adds a dialect.
    pub fn dialect(&mut self, dialect: &'static Dialect) -> &mut Self {
        self.ops.extend(dialect.ops.iter().map(|&info| (info.name(), info)));
        self.dialects.push(dialect);
        self
    }

    /// Adds a pass, in place of any other of its name.
    pub fn pass(&mut self, pass: &'static Pass) -> &mut Self {
        self.passes.insert(pass.name(), pass);
        self
    }

    /// Has `A` worked out for the whole program before each pass that takes a context. A pass on one function cannot
    /// see the others, but can [ask](crate::PassContext::survey) for this.
    pub fn survey<A: Analysis>(&mut self) -> &mut Self {
        self.surveys.push(|ir| ir.analysis::<A>());
        self
    }

    /// The address of the code of each survey, by which a cache tells one registry from another.
    #[doc(hidden)]
    pub fn survey_addresses(&self) -> impl Iterator<Item = usize> + '_ {
        self.surveys.iter().map(|&survey| survey as usize)
    }

    /// The dialects, in the order that they were added.
    pub fn dialects(&self) -> impl Iterator<Item = &'static Dialect> + '_ {
        self.dialects.iter().copied()
    }

    /// The passes, by name.
    pub fn passes(&self) -> impl Iterator<Item = &'static Pass> + '_ {
        self.passes.values().copied()
    }

    /// The pass of this name.
    pub fn find_pass(&self, name: &str) -> Option<&'static Pass> {
        self.passes.get(name).copied()
    }

    /// The op of this name.
    pub fn op(&self, name: &str) -> Option<&'static OpInfo> {
        self.ops.get(name).copied()
    }

    /// Builds a constant, with the first dialect that has an op for it.
    pub fn materialize(&self, builder: &mut Builder, attr: &Attr, ty: Type) -> Option<Value> {
        self.dialects().find_map(|dialect| dialect.materialize?(builder, attr, ty))
    }

    /// Parses every op's `#[syntax]` now rather than at first use, and panics at a malformed one. Call it in a test.
    pub fn check_formats(&self) {
        for info in self.dialects().flat_map(Dialect::ops) {
            info.format();
        }
    }

    pub(crate) fn has_dialect(&self, name: &str) -> bool {
        self.dialects().any(|dialect| dialect.name == name)
    }

    /// Whether the dialect of `name` is declared in full, so that what it does not declare is a mistake.
    pub(crate) fn is_closed(&self, name: &str) -> bool {
        let prefix = name.split_once('.').map_or(name, |(prefix, _)| prefix);
        self.dialects().any(|dialect| dialect.name == prefix && !dialect.is_partial)
    }

    pub(crate) fn op_names(&self) -> impl Iterator<Item = &'static str> + '_ {
        self.dialects().flat_map(Dialect::ops).map(|info| info.name())
    }

    pub(crate) fn type_names(&self) -> impl Iterator<Item = &'static str> + '_ {
        self.dialects().flat_map(|dialect| dialect.types).map(|declaration| declaration.name)
    }

    pub(crate) fn type_declaration(&self, name: &str) -> Option<&'static Parametric> {
        self.dialects().flat_map(|dialect| dialect.types).copied().find(|declaration| declaration.name == name)
    }

    pub(crate) fn attribute_declaration(&self, name: &str) -> Option<&'static Parametric> {
        self.dialects().flat_map(|dialect| dialect.attributes).copied().find(|declaration| declaration.name == name)
    }
}
