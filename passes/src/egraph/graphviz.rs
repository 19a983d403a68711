//! An e-graph as Graphviz: a dotted box for each class, with its type and facts, and an arrow from each op to each of
//! its operands' boxes.

use std::fmt::{self, Display, Formatter};

use egg::Id;
use tegula_ir::{Definition, Ir, Value};

use super::graph::Graph;
use super::known::{is_tracked, limits};
use super::node::{Head, Kind};

pub(super) struct Drawing<'a> {
    pub(super) ir: &'a Ir,
    pub(super) graph: &'a Graph,
}

impl Display for Drawing<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let graph = self.graph;
        let mut classes: Vec<Id> = graph.classes().collect();
        classes.sort_unstable();
        writeln!(f, "digraph egraph {{\n  compound=true\n  ordering=out\n  node [shape=box, style=rounded]")?;
        for &class in &classes {
            writeln!(f, "  subgraph cluster_{class} {{\n    style=dotted\n    label={}", quoted(&self.facts(class)))?;
            for (position, node) in graph.nodes(class).iter().enumerate() {
                writeln!(f, "    n{class}_{position} [label={}]", quoted(&self.head(node.head)))?;
            }
            writeln!(f, "  }}")?;
        }
        for &class in &classes {
            for (position, node) in graph.nodes(class).iter().enumerate() {
                for (operand, &child) in node.children.iter().enumerate() {
                    // Graphviz cannot end an arrow at the box that it starts in.
                    let end = if child == class { "style=dashed".to_owned() } else { format!("lhead=cluster_{child}") };
                    writeln!(f, "  n{class}_{position} -> n{child}_0 [{end}, taillabel={operand}]")?;
                }
            }
        }
        writeln!(f, "}}")
    }
}

impl Drawing<'_> {
    fn facts(&self, class: Id) -> String {
        let (ty, known) = (self.graph.ty(class), self.graph.known(class));
        match known.divisor {
            _ if !is_tracked(ty) || known == limits(ty) || known.min == known.max => ty.to_string(),
            1 => format!("{ty} in {}..={}", known.min, known.max),
            divisor => format!("{ty} in {}..={} by {divisor}", known.min, known.max),
        }
    }

    fn head(&self, head: Head) -> String {
        match head {
            Head::Constant(id) => self.graph.tables().constant(id).to_string(),
            Head::Leaf(value) => self.leaf(value),
            Head::Op(id) => op(self.graph.kind(id)),
        }
    }

    fn leaf(&self, value: Value) -> String {
        let (op, role) = match self.ir.definition(value) {
            Definition::Result(op, position) => (op, format!("result {position}")),
            Definition::Argument(block, position) => {
                (self.ir.block_owner(block).unwrap_or(self.ir.root()), format!("argument {position}"))
            }
        };
        let line = self.ir.location(op).position().map_or_else(String::new, |at| format!(", line {}", at.line));
        format!("{role} of {}{line}", self.ir.name(op))
    }
}

fn op(kind: &Kind) -> String {
    let result = (kind.results.len() > 1).then(|| format!("result {}", kind.position));
    let flags = (!kind.flags.is_empty()).then(|| kind.flags.to_string());
    let attrs = kind.attrs.iter().map(|(name, attr)| format!("{name} = {attr}"));
    [kind.info.name().to_owned()].into_iter().chain(result).chain(flags).chain(attrs).collect::<Vec<_>>().join("\n")
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
