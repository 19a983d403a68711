//! `--view-op-graph`: the IR as a Graphviz graph.
//!
//! Ops and block arguments are nodes, and an op with regions is also a box around its blocks. A solid edge goes from a
//! value to its use, and a dashed one from a branch to its target.

use std::fmt::{self, Formatter};

use tegula_ir::{Block, Definition, Ir, Op, Result, Type, limits, pass};

use crate::console;

/// Prints the ops and the values between them to standard error, as a Graphviz graph.
#[pass("view-op-graph", module)]
pub(crate) fn view_op_graph(
    ir: &mut Ir,
    /// The most characters to show of an attribute or of the result types.
    #[default(40)]
    max_label_len: usize,
) -> Result {
    let graph = Graph { ir, prefix: String::new(), max_label_len };
    let body = fmt::from_fn(|f| graph.op(f, ir.root()));
    console::remark(format_args!("digraph G {{\nnode [shape=box];\n{body}}}\n"));
    Ok(())
}

/// The part of the graph for one isolated op.
struct Graph<'a> {
    ir: &'a Ir,
    /// Starts each node's name, since handles are unique only within one `Ir`.
    prefix: String,
    max_label_len: usize,
}

impl Graph<'_> {
    fn op(&self, f: &mut Formatter, op: Op) -> fmt::Result {
        let (ir, node) = (self.ir, self.op_node(op));
        if let Some(nested) = ir.nested(op) {
            return Graph { ir: nested, prefix: node + "_", ..*self }.op(f, nested.root());
        }
        if ir.regions(op).is_empty() {
            return writeln!(f, "{node} [label=\"{}\"];", self.label(op));
        }
        writeln!(f, "subgraph cluster_{node} {{\n{node} [label=\"{}\", style=bold];", self.label(op))?;
        let blocks = || ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
        limits::recurse(|| blocks().try_for_each(|&block| self.block(f, block)))?;
        writeln!(f, "}}")?;
        // An edge pulls its ends into the box that it is written in, so the edges come once all boxes are closed.
        if op == ir.root() { ir.walk(op).try_for_each(|op| self.edges(f, op)) } else { Ok(()) }
    }

    fn block(&self, f: &mut Formatter, block: Block) -> fmt::Result {
        writeln!(f, "subgraph cluster_{}block{} {{", self.prefix, block.index())?;
        for (position, &argument) in self.ir.arguments(block).iter().enumerate() {
            let ty = self.shortened(&self.ir.ty(argument).to_string());
            writeln!(f, "{}value{} [label=\"arg{position} : {ty}\", shape=ellipse];", self.prefix, argument.index())?;
        }
        self.ir.ops(block).try_for_each(|op| self.op(f, op))?;
        writeln!(f, "}}")
    }

    fn edges(&self, f: &mut Formatter, op: Op) -> fmt::Result {
        let (ir, user) = (self.ir, self.op_node(op));
        for (position, &operand) in ir.operands(op).iter().enumerate() {
            let source = match ir.definition(operand) {
                Definition::Result(op, _) => self.op_node(op),
                _ => format!("{}value{}", self.prefix, operand.index()),
            };
            writeln!(f, "{source} -> {user} [label=\"{position}\"];")?;
        }
        let mut targets = ir.successors(op).iter().filter_map(|&block| ir.first_op(block));
        targets.try_for_each(|target| writeln!(f, "{user} -> {} [style=dashed];", self.op_node(target)))
    }

    fn op_node(&self, op: Op) -> String {
        format!("{}op{}", self.prefix, op.index())
    }

    fn label(&self, op: Op) -> String {
        let (mut label, types) = (escaped(self.ir.name(op)), self.ir.result_types(op));
        if !types.is_empty() {
            label += &format!(" : {}", self.shortened(&Type::list(&types)));
        }
        for (name, value) in self.ir.attrs(op) {
            label += &format!("\\n{} = {}", escaped(name), self.shortened(&value.to_string()));
        }
        label
    }

    fn shortened(&self, text: &str) -> String {
        text.char_indices()
            .nth(self.max_label_len)
            .map_or_else(|| escaped(text), |(end, _)| escaped(&text[..end]) + "...")
    }
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}
