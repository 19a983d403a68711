//! Removing the symbols that nothing leads to.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_ir::limits::recurse;
use tegula_ir::{Ir, Name, Op, Traits, pass};

use crate::analysis::each_reference;

/// Erases the private functions, globals and modules that no public symbol leads to, even if they refer to each other.
#[pass("symbol-dce", module)]
pub fn symbol_dce(module: &mut Ir) {
    sweep_tree(module, &mut FxHashSet::default());
}

/// `entered` has each name that a live path such as `@kernels::@add` gives after its first.
fn sweep_tree(table: &mut Ir, entered: &mut FxHashSet<Name>) {
    if !table.has(table.root(), Traits::SymbolTable) {
        return;
    }
    let kept: FxHashSet<Name> = table.symbols().map(|(name, _)| name).filter(|name| entered.contains(name)).collect();
    let is_removable = |table: &Ir, name, op| table.results(op).len() == 0 && !kept.contains(&name);
    entered.extend(erase_unreferenced(table, is_removable, |_| {}));
    for op in table.all_ops() {
        if let Some(nested) = table.nested_mut(op) {
            recurse(|| sweep_tree(nested, entered));
        }
    }
}

/// Erases the removable private symbols that nothing else leads to. `prepare` may change each isolated op that stays,
/// before its references are followed. Gives the names that those references have after their first.
pub(super) fn erase_unreferenced(
    table: &mut Ir,
    is_removable: impl Fn(&Ir, Name, Op) -> bool,
    mut prepare: impl FnMut(&mut Ir),
) -> Vec<Name> {
    let removable = table.symbols().filter(|&(name, op)| table.is_private(op) && is_removable(table, name, op));
    let mut unused: FxHashMap<Name, Op> = removable.collect();
    let removable: FxHashSet<Op> = unused.values().copied().collect();
    let blocks = table.regions(table.root()).iter().flat_map(|&region| table.blocks(region));
    let mut pending: Vec<Op> =
        blocks.flat_map(|&block| table.ops(block)).filter(|op| !removable.contains(op)).collect();
    pending.reverse();
    pending.push(table.root());
    let mut inner_names = Vec::new();
    while let Some(op) = pending.pop() {
        if let Some(nested) = table.nested_mut(op) {
            prepare(nested);
        }
        let contents = table.walk(op).filter(|_| op != table.root()).collect::<Vec<_>>();
        for op in std::iter::once(op).chain(contents) {
            each_reference(table, op, &mut |path| {
                pending.extend(unused.remove(&path[0]));
                inner_names.extend(&path[1..]);
            });
        }
    }
    let dead: Vec<Op> = table.symbols().filter_map(|(name, _)| unused.remove(&name)).collect();
    dead.into_iter().for_each(|symbol| table.erase(symbol));
    inner_names
}
