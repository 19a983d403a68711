//! Which of a module's functions call which, and what else refers to a symbol.

use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, Ir, Name, Op, Traits};

/// The direct calls among the functions of one module. A function is named by its op in the module.
///
/// It does not see calls through a function value, nor calls from or into a nested module.
pub struct CallGraph {
    graph: DiGraph<Op, ()>,
    nodes: FxHashMap<Op, NodeIndex>,
    components: Vec<Vec<Op>>,
    is_recursive: Vec<bool>,
}

impl CallGraph {
    /// The graph of the module as it is now.
    pub fn new(module: &Ir) -> Self {
        let mut graph = DiGraph::new();
        let functions = module.symbols().filter(|&(_, op)| module.has(op, Traits::Function));
        let by_name: FxHashMap<Name, NodeIndex> = functions.map(|(name, op)| (name, graph.add_node(op))).collect();
        let mut is_recursive = vec![false; module.op_capacity()];
        for caller in graph.node_indices() {
            let Some(ir) = module.nested(graph[caller]) else { continue };
            let mut seen = FxHashSet::default();
            let callees = ir.walk(ir.root()).filter_map(|op| by_name.get(&callee_name(ir, op)?));
            callees.filter(|&&callee| seen.insert(callee)).for_each(|&callee| _ = graph.add_edge(caller, callee, ()));
            is_recursive[graph[caller].index()] = seen.contains(&caller);
        }
        let ops = |component: Vec<NodeIndex>| component.into_iter().map(|node| graph[node]).collect();
        let components: Vec<Vec<Op>> = kosaraju_scc(&graph).into_iter().map(ops).collect();
        components.iter().filter(|group| group.len() > 1).flatten().for_each(|op| is_recursive[op.index()] = true);
        let nodes = graph.node_indices().map(|node| (graph[node], node)).collect();
        Self { graph, nodes, components, is_recursive }
    }

    /// The functions that `function` calls, once each.
    pub fn callees(&self, function: Op) -> impl Iterator<Item = Op> + '_ {
        self.neighbours(function, Outgoing)
    }

    /// The functions that call `function`, once each.
    pub fn callers(&self, function: Op) -> impl Iterator<Item = Op> + '_ {
        self.neighbours(function, Incoming)
    }

    /// Whether a chain of calls leads from the function back to it.
    pub fn is_recursive(&self, function: Op) -> bool {
        self.is_recursive[function.index()]
    }

    /// All the functions, in groups whose members lead to each other. Each group comes after those that it calls.
    pub fn bottom_up(&self) -> &[Vec<Op>] {
        &self.components
    }

    fn neighbours(&self, function: Op, direction: Direction) -> impl Iterator<Item = Op> + '_ {
        let node = self.nodes.get(&function).into_iter();
        node.flat_map(move |&node| self.graph.neighbors_directed(node, direction)).map(|node| self.graph[node])
    }
}

/// The function of the same module that the op calls.
pub(crate) fn callee_name(ir: &Ir, op: Op) -> Option<Name> {
    if let &[name] = ir.as_call(op)?.callee().path() { Some(name) } else { None }
}

/// Visits the path of each symbol in the op's attributes and, if it is isolated, in those of its contents.
pub(crate) fn each_reference(ir: &Ir, op: Op, visit: &mut dyn FnMut(&[Name])) {
    let mut pending: Vec<&Attr> = ir.attrs(op).iter().map(|(_, attr)| attr).collect();
    while let Some(attr) = pending.pop() {
        match attr {
            Attr::Symbol(path) => visit(path),
            Attr::Array(elements) | Attr::Dialect(_, elements) => pending.extend(elements.iter()),
            Attr::Dictionary(entries) => pending.extend(entries.iter().map(|(_, attr)| attr)),
            _ => {}
        }
    }
    if let Some(nested) = ir.nested(op) {
        recurse(|| nested.walk(nested.root()).for_each(|op| each_reference(nested, op, visit)));
    }
}
