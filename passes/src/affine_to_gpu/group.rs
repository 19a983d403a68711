//! Which parts of a program become kernels.
//!
//! ```text
//! for k in 0..n                      for k in 0..n                  on the host
//!   S0: pivot[] = 1 / a[k, k]          blocks in 0..1               one block
//!   S1: a[k, k] = 1               =>     S0, S1
//!   blocks i in k + 1..n               blocks i in k + 1..n         a grid
//!     ...                                ...
//! ```
//!
//! The host keeps the loops and branches around grids, and what no kernel can do. All else goes to the device as well,
//! however serial it is, so that the data can stay there.

use tegula_ir::{Diagnostic, Ir, Location, Name};
use tegula_loops::tree::{Action, BufferId, Loop, Mode, Node, Program, Storage};

use super::statements::obstacle;

/// Makes each part that is to be a kernel an outermost loop whose mode is `blocks` or `contraction`. It gives a warning
/// for each marked loop that must stay on the host.
pub(super) fn group(ir: &Ir, program: &mut Program) -> Vec<Diagnostic> {
    let (body, mut warnings) = (std::mem::take(&mut program.body), Vec::new());
    let mut locals = std::mem::take(&mut program.locals);
    program.body = Grouper { ir, program, warnings: &mut warnings }.on_host(body, &mut locals);
    program.locals = locals;
    warnings
}

pub(super) fn is_kernel(mode: Mode) -> bool {
    matches!(mode, Mode::Blocks(_) | Mode::Contraction)
}

/// Whether a loop that has been lifted by itself needs nothing of the host's but its inputs.
pub(super) fn is_whole(ir: &Ir, nest: &Program) -> bool {
    let [only @ Node::Loop(_)] = &nest.body[..] else { return false };
    nest.locals.is_empty() && only.statements().iter().all(|statement| obstacle(ir, nest, statement).is_none())
}

fn has_grid(node: &Node) -> bool {
    node.as_loop().is_some_and(|inner| is_kernel(inner.mode)) || node.bodies().iter().flatten().any(has_grid)
}

struct Grouper<'a> {
    ir: &'a Ir,
    program: &'a mut Program,
    warnings: &'a mut Vec<Diagnostic>,
}

impl Grouper<'_> {
    fn obstacle(&self, node: &Node) -> Option<(String, Location)> {
        let mut statements = node.statements().into_iter();
        statements.find_map(|each| Some((obstacle(self.ir, self.program, each)?, each.location.clone())))
    }

    /// Groups a body of the host's, which owns `locals`.
    fn on_host(&mut self, nodes: Vec<Node>, locals: &mut Vec<BufferId>) -> Vec<Node> {
        let (mut grouped, mut serial, mut single_blocks) = (Vec::new(), Vec::new(), Vec::new());
        let mut nodes = nodes.into_iter().peekable();
        while let Some(node) = nodes.next() {
            let is_serial = |this: &Self, node: &Node| !has_grid(node) && this.obstacle(node).is_none();
            if !is_serial(self, &node) {
                grouped.push(self.around_kernels(node));
                continue;
            }
            serial.push(node);
            if !nodes.peek().is_some_and(|next| is_serial(self, next)) {
                single_blocks.push(grouped.len());
                grouped.push(self.single_block(std::mem::take(&mut serial)));
            }
        }
        locals.retain(|&local| !self.settle(local, &mut grouped, &single_blocks));
        grouped
    }

    /// Hands a local to the one block that uses it, if there is one. Otherwise kernels must share it through memory.
    fn settle(&mut self, local: BufferId, nodes: &mut [Node], single_blocks: &[usize]) -> bool {
        let users: Vec<usize> = (0..nodes.len()).filter(|&at| mentions(&nodes[at], local)).collect();
        if let [only] = users[..]
            && let (true, Node::Loop(block)) = (single_blocks.contains(&only), &mut nodes[only])
        {
            block.locals.push(local);
            return true;
        }
        let is_on_device = |node: &Node| has_grid(node) && mentions(node, local);
        if nodes.iter().any(is_on_device) {
            self.program.buffer_mut(local).storage = Storage::Local;
        }
        false
    }

    fn single_block(&mut self, body: Vec<Node>) -> Node {
        let first = body.iter().flat_map(Node::statements).next();
        let location = first.map_or(Location::Unknown, |statement| statement.location.clone());
        let (name, var, mode) = (Name::new("block"), self.program.new_var(), Mode::Blocks(0));
        Loop { name, var, lower: 0.into(), upper: 1.into(), step: 1, mode, locals: Vec::new(), body, location }.into()
    }

    fn around_kernels(&mut self, mut node: Node) -> Node {
        let obstacle = self.obstacle(&node);
        match (&mut node, obstacle) {
            (Node::Loop(inner), None) if is_kernel(inner.mode) => {}
            (Node::Loop(inner), obstacle) => {
                if let Some((what, place)) = obstacle.filter(|_| is_kernel(inner.mode) || inner.mode == Mode::Threads) {
                    let warning = Diagnostic::warning(format!("the loop `{}` stays on the host", inner.name));
                    self.warnings
                        .push(warning.at(&inner.location).note(&place, format!("a kernel cannot have {what}")));
                }
                inner.mode = Mode::Serial;
                inner.body = self.on_host(std::mem::take(&mut inner.body), &mut inner.locals);
            }
            (Node::Guard(guard), _) => {
                guard.bodies = std::mem::take(&mut guard.bodies).map(|body| self.on_host(body, &mut Vec::new()));
            }
            (Node::Statement(_), _) => {}
        }
        node
    }
}

fn mentions(node: &Node, buffer: BufferId) -> bool {
    node.statements().iter().any(|statement| {
        let is_in_action = match &statement.action {
            Action::Store(target, _) => target.buffer == buffer,
            Action::Opaque { outputs, reads, writes, .. } => {
                outputs.iter().flatten().any(|output| output.buffer == buffer)
                    || reads.contains(&buffer)
                    || writes.contains(&buffer)
            }
        };
        is_in_action || statement.loads().any(|load| load.buffer == buffer)
    })
}
