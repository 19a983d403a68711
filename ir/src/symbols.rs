//! Finding functions and globals by name.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Analysis, Attr, Ir, Name, Op, Region, Traits, Type};

/// A reference to a symbol: `@name`, or `@module::@name` for one in a nested table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub(crate) Arc<[Name]>);

impl Symbol {
    /// `@name`
    pub fn new(name: impl Into<Name>) -> Self {
        Self([name.into()].into())
    }

    /// `@table::@name`
    pub fn nested(table: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self([table.into(), name.into()].into())
    }

    /// The names, from the outermost table inwards.
    pub fn path(&self) -> &[Name] {
        &self.0
    }
}

/// The first op of each name directly inside the root.
struct SymbolTable(FxHashMap<Name, Op>);

impl Analysis for SymbolTable {
    fn compute(ir: &Ir) -> Self {
        let mut table = FxHashMap::default();
        for (name, op) in ir.symbols() {
            table.entry(name).or_insert(op);
        }
        Self(table)
    }
}

impl Ir {
    /// The op's `sym_name`.
    pub fn symbol_name(&self, op: Op) -> Option<Name> {
        self.attr(op, "sym_name")?.as_str().map(Name::new)
    }

    /// Whether the op is a symbol that only its own module can refer to.
    pub fn is_private(&self, op: Op) -> bool {
        self.attr(op, "sym_visibility").and_then(Attr::as_str) == Some("private")
    }

    /// The named ops directly inside the root, in order.
    pub fn symbols(&self) -> impl Iterator<Item = (Name, Op)> + '_ {
        let blocks = self.regions(self.root()).iter().flat_map(|&region| self.blocks(region));
        blocks.flat_map(|&block| self.ops(block)).filter_map(|op| Some((self.symbol_name(op)?, op)))
    }

    /// What `symbol` refers to, seen from this module: an op, and the IR that it belongs to. For an isolated op such
    /// as a function, that is its own IR and root.
    pub fn lookup(&self, symbol: &Symbol) -> Option<(&Ir, Op)> {
        symbol.path().iter().try_fold((self, self.root()), |(table, op), name| {
            if op != table.root() || !table.has(op, Traits::SymbolTable) {
                return None;
            }
            let op = *table.analysis::<SymbolTable>().0.get(name)?;
            Some(table.nested(op).map_or((table, op), |nested| (nested, nested.root())))
        })
    }

    /// The parameter and result types of the root, if it is a function.
    pub fn function_type(&self) -> Option<(&'static [Type], &'static [Type])> {
        self.attr(self.root(), "function_type")
            .filter(|_| self.has(self.root(), Traits::Function))?
            .as_type()?
            .signature()
    }

    /// The body of the root, if it is a function and not just a declaration.
    pub fn function_body(&self) -> Option<Region> {
        let body = *self.regions(self.root()).first()?;
        (self.has(self.root(), Traits::Function) && !self.blocks(body).is_empty()).then_some(body)
    }

    /// An attribute of one of the root function's parameters.
    pub fn parameter_attr(&self, position: usize, name: &str) -> Option<&Attr> {
        self.attr(self.root(), "arg_attrs")?.as_array()?.get(position)?.get(name)
    }

    /// Sets or removes an attribute of one of the root function's parameters.
    pub fn set_parameter_attr(&mut self, position: usize, name: &str, value: impl Into<Option<Attr>>) {
        let count = self.function_type().expect("only a function has parameters").0.len();
        let mut all = self.attr(self.root(), "arg_attrs").and_then(Attr::as_array).unwrap_or_default().to_vec();
        all.resize(count, Attr::dictionary(Vec::new()));
        let mut entries = all[position].as_dictionary().unwrap_or_default().to_vec();
        crate::attribute::assign(&mut entries, Name::new(name), value.into());
        all[position] = Attr::dictionary(entries);
        let is_needed = all.iter().any(|attrs| attrs.as_dictionary().is_some_and(|entries| !entries.is_empty()));
        self.set_attr(self.root(), "arg_attrs", is_needed.then(|| Attr::Array(all.into())));
    }
}
