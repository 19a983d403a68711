//! The functions of a module, and what each of them depends on.

use std::collections::{HashMap, HashSet};
use std::ptr;

use tegula_ir::limits::recurse;
use tegula_ir::{Attr, AttrValue, Ir, Location, Name, Op, PrintOptions, Symbol, Traits};

/// A function, or an op that stands where one stood.
pub(super) struct Function<'ir> {
    /// Its path from the outermost module, such as `@kernels::@add`. A module with no name goes by its position.
    pub(super) name: String,
    /// The module in which its symbols are looked up.
    pub(super) table: &'ir Ir,
    pub(super) ir: &'ir Ir,
    op: Op,
}

impl Function<'_> {
    pub(super) fn location(&self) -> &Location {
        self.ir.location(self.op)
    }

    pub(super) fn is_private(&self) -> bool {
        self.ir.is_private(self.op)
    }

    pub(super) fn has_body(&self) -> bool {
        self.op == self.ir.root() && self.ir.function_body().is_some()
    }
}

/// An op with a name, such as a function or a global.
pub(super) struct Part<'ir> {
    pub(super) ir: &'ir Ir,
    pub(super) op: Op,
    /// Equal texts mean equal ops.
    pub(super) text: String,
    references: Vec<Key>,
}

/// An op, among those of all the IRs of a module.
type Key = (*const Ir, Op);

#[derive(Default)]
pub(super) struct Program<'ir> {
    symbols: Vec<Function<'ir>>,
    by_path: HashMap<String, usize>,
    /// The last function of each name, in whichever module.
    by_name: HashMap<Name, usize>,
    parts: HashMap<Key, Part<'ir>>,
    referred_to: HashSet<Key>,
    /// Whether a module holds code directly, outside any function.
    pub(super) has_loose_ops: bool,
}

impl<'ir> Program<'ir> {
    pub(super) fn new(module: &'ir Ir) -> Self {
        let mut program = Self::default();
        program.add_table(module, "");
        program
    }

    fn add_table(&mut self, table: &'ir Ir, prefix: &str) {
        let tables = table.children().filter(|child| child.has(child.root(), Traits::SymbolTable));
        for (position, inner) in tables.enumerate() {
            let name = inner.symbol_name(inner.root()).map_or(position.to_string(), |name| name.to_string());
            recurse(|| self.add_table(inner, &format!("{prefix}@{name}::")));
        }
        let is_loose = |op| table.nested(op).is_none() && table.symbol_name(op).is_none();
        self.has_loose_ops |= table.walk(table.root()).any(is_loose);
        for (name, op) in table.symbols() {
            let (ir, op) = table.nested(op).map_or((table, op), |nested| (nested, nested.root()));
            if ir.has(op, Traits::SymbolTable) {
                continue;
            }
            let part = Part::new(table, ir, op);
            self.referred_to.extend(part.references.iter().filter(|&&other| other != (ptr::from_ref(ir), op)));
            self.parts.insert((ir, op), part);
            let function = Function { name: format!("{prefix}@{name}"), table, ir, op };
            self.by_path.insert(function.name.clone(), self.symbols.len());
            self.by_name.insert(name, self.symbols.len());
            self.symbols.push(function);
        }
    }

    /// The functions that may be given any input.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Function<'ir>> {
        let is_internal = |function: &Function| {
            function.is_private() && self.referred_to.contains(&(ptr::from_ref(function.ir), function.op))
        };
        self.symbols.iter().filter(move |function| function.has_body() && !is_internal(function))
    }

    /// What `original`, of another program, has become. A kernel may have moved into a module of its own.
    pub(super) fn counterpart(&self, original: &Function) -> Option<&Function<'ir>> {
        let moved = || self.by_name.get(&original.ir.symbol_name(original.op)?).filter(|_| !original.is_private());
        Some(&self.symbols[*self.by_path.get(&original.name).or_else(moved)?])
    }

    /// The function, and all that it refers to, however indirectly.
    pub(super) fn closure(&self, function: &Function) -> Vec<&Part<'ir>> {
        let start = (ptr::from_ref(function.ir), function.op);
        let (mut parts, mut seen, mut pending) = (Vec::new(), HashSet::from([start]), vec![start]);
        while let Some(key) = pending.pop() {
            let Some(part) = self.parts.get(&key) else { continue };
            pending.extend(part.references.iter().filter(|&&other| seen.insert(other)));
            parts.push(part);
        }
        parts
    }
}

impl<'ir> Part<'ir> {
    fn new(table: &'ir Ir, ir: &'ir Ir, op: Op) -> Self {
        let printing = PrintOptions { generic: true, ..PrintOptions::default() };
        let attrs = || ir.attrs(op).iter().map(|(name, attr)| format!("{name} = {attr}, ")).collect();
        let text = if op == ir.root() { ir.print(&printing) } else { attrs() };
        let symbols = ir.walk(op).flat_map(|op| ir.attrs(op)).filter(|(_, attr)| matches!(attr, Attr::Symbol(_)));
        let referents = symbols.filter_map(|(_, attr)| table.lookup(&Symbol::from_attr(attr)?));
        Self { ir, op, text, references: referents.map(|(ir, op)| (ptr::from_ref(ir), op)).collect() }
    }
}
