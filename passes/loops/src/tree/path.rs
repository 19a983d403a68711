//! Finding nodes, by position and by name.

use std::fmt;

use smallvec::SmallVec;
use tegula_ir::{Diagnostic, Name, Result};

use super::{BufferId, Loop, Node, Program};

/// How schedules refer to a loop: `S1.k` is the loop called `k` around the statement `S1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopName {
    /// Any statement inside the loop.
    pub statement: Name,
    /// The loop's own name.
    pub name: Name,
}

/// The way to a node: at each level, which body of the node above, and the position in it. Paths sort in program order.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub SmallVec<[(u8, u32); 8]>);

impl Path {
    /// The path of a node directly inside this one. The empty path stands for the program.
    pub fn child(&self, body: usize, position: usize) -> Self {
        Self(self.0.iter().copied().chain([(body as u8, position as u32)]).collect())
    }

    /// The path of the node around this one.
    pub fn parent(&self) -> Self {
        self.prefix(self.0.len() - 1)
    }

    /// The first `depth` levels.
    pub fn prefix(&self, depth: usize) -> Self {
        Self(self.0[..depth].into())
    }

    /// The node's position among its siblings.
    pub fn position(&self) -> usize {
        self.0[self.0.len() - 1].1 as usize
    }

    /// Whether `inner` is this node, or is inside it.
    pub fn contains(&self, inner: &Self) -> bool {
        inner.0.starts_with(&self.0)
    }
}

impl Program {
    /// The list that holds the node at `path`.
    pub fn siblings(&self, path: &Path) -> &[Node] {
        let down = path.0.windows(2);
        down.fold(&self.body, |nodes, pair| &nodes[pair[0].1 as usize].bodies()[pair[1].0 as usize])
    }

    /// The list that holds the node at `path`, to change.
    pub fn siblings_mut(&mut self, path: &Path) -> &mut Vec<Node> {
        let down = path.0.windows(2);
        down.fold(&mut self.body, |nodes, pair| &mut nodes[pair[0].1 as usize].bodies_mut()[pair[1].0 as usize])
    }

    /// The node at `path`.
    pub fn node(&self, path: &Path) -> &Node {
        &self.siblings(path)[path.position()]
    }

    /// The node at `path`, to change.
    pub fn node_mut(&mut self, path: &Path) -> &mut Node {
        &mut self.siblings_mut(path)[path.position()]
    }

    /// The loop that `path` is known to lead to.
    pub fn loop_at(&self, path: &Path) -> &Loop {
        self.node(path).as_loop().expect("the path leads to a loop")
    }

    /// The loop that `path` is known to lead to, to change.
    pub fn loop_at_mut(&mut self, path: &Path) -> &mut Loop {
        let Node::Loop(inner) = self.node_mut(path) else { panic!("the path leads to a loop") };
        inner
    }

    /// Every node with its path, each before those inside it.
    pub fn walk(&self) -> Vec<(Path, &Node)> {
        let roots = self.body.iter().enumerate().map(|(position, node)| (Path::default().child(0, position), node));
        let (mut found, mut pending) = (Vec::new(), roots.rev().collect::<Vec<_>>());
        while let Some((path, node)) = pending.pop() {
            for (body, nodes) in node.bodies().iter().enumerate().rev() {
                pending.extend(nodes.iter().enumerate().rev().map(|(at, inner)| (path.child(body, at), inner)));
            }
            found.push((path, node));
        }
        found
    }

    /// The loops around the node at `path`, outermost first.
    pub fn loops_around(&self, path: &Path) -> Vec<(Path, &Loop)> {
        let around = (1..path.0.len()).map(|depth| path.prefix(depth));
        around.filter_map(|path| self.node(&path).as_loop().map(|inner| (path, inner))).collect()
    }

    /// The statement with this name.
    pub fn find_statement(&self, name: Name) -> Result<Path> {
        let is_it = |node: &Node| matches!(node, Node::Statement(statement) if statement.name == name);
        self.walk().into_iter().find_map(|(path, node)| is_it(node).then_some(path)).ok_or_else(|| {
            let names = self.body.iter().flat_map(Node::statements).map(|statement| statement.name.as_str());
            Diagnostic::new(format!("there is no statement `{name}`")).suggest(&name, names)
        })
    }

    /// The loop with this name.
    pub fn find_loop(&self, wanted: LoopName) -> Result<Path> {
        let around = self.loops_around(&self.find_statement(wanted.statement)?);
        around.iter().find(|(_, inner)| inner.name == wanted.name).map(|(path, _)| path.clone()).ok_or_else(|| {
            let error = Diagnostic::new(format!("there is no loop `{}` around `{}`", wanted.name, wanted.statement));
            let names: Vec<_> = around.iter().map(|(_, inner)| inner.name.as_str()).collect();
            if names.is_empty() { error } else { error.help(format!("its loops are: {}", names.join(", "))) }
        })
    }

    /// The buffer with this name.
    pub fn find_buffer(&self, name: Name) -> Result<BufferId> {
        let position = self.buffers.iter().position(|buffer| buffer.name == name);
        position.map(|position| BufferId(position as u32)).ok_or_else(|| {
            let names = self.buffers.iter().map(|buffer| buffer.name.as_str());
            Diagnostic::new(format!("there is no buffer `{name}`")).suggest(&name, names)
        })
    }

    /// A name for the loop at `path`, unless it holds no statement.
    pub fn name_of(&self, path: &Path) -> Option<LoopName> {
        Some(LoopName { statement: self.node(path).statements().first()?.name, name: self.loop_at(path).name })
    }
}

impl fmt::Display for LoopName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.statement, self.name)
    }
}
