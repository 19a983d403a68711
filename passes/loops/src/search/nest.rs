//! Naming a loop nest in a way that outlasts the steps that are taken on it.

use std::collections::BTreeSet;

use tegula_ir::Name;

use super::{Choice, Decision, Draft};
use crate::tree::{Loop, LoopName, Node, Path, Program, Statement};

/// The loop that is at some depth around a statement, whichever loop that is by now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Nest {
    pub(super) statement: Name,
    pub(super) depth: usize,
}

/// The start of a nest: loops of which each is the whole body of the one before.
pub(super) struct Band<'a> {
    pub(super) nest: Nest,
    pub(super) path: Path,
    pub(super) loops: Vec<&'a Loop>,
    /// The typical iterations of each.
    pub(super) trips: Vec<f64>,
    /// How often statements run, in all, each time that the nest does.
    pub(super) work: f64,
}

fn perfect(outermost: &Loop) -> Vec<&Loop> {
    let mut loops = vec![outermost];
    while let [Node::Loop(inner)] = &loops[loops.len() - 1].body[..] {
        loops.push(inner);
    }
    loops
}

impl Nest {
    /// The nest of the loop at `path`, unless that holds no statement.
    pub(super) fn at(program: &Program, path: &Path) -> Option<Self> {
        Some(Self { statement: program.name_of(path)?.statement, depth: program.loops_around(path).len() })
    }

    /// The outermost loops among `nodes`, which have `depth` loops around them.
    pub(super) fn among(nodes: &[Node], depth: usize) -> Vec<Self> {
        let of = |node: &Node| match node {
            Node::Loop(_) => {
                node.statements().first().map(|first| Self { statement: first.name, depth }).into_iter().collect()
            }
            _ => node.bodies().iter().flat_map(|body| Self::among(body, depth)).collect::<Vec<_>>(),
        };
        nodes.iter().flat_map(of).collect()
    }

    /// The loops at `depth` around any of these statements, in order.
    pub(super) fn around(program: &Program, statements: &[Name], depth: usize) -> Vec<Self> {
        let paths: BTreeSet<_> =
            statements.iter().filter_map(|&statement| Self { statement, depth }.path(program)).collect();
        paths.iter().filter_map(|path| Self::at(program, path)).collect()
    }

    /// The nests inside the band that starts at `path`.
    pub(super) fn inside(program: &Program, path: &Path) -> Vec<Self> {
        let band = perfect(program.loop_at(path));
        Self::among(&band[band.len() - 1].body, program.loops_around(path).len() + band.len())
    }

    pub(super) fn path(self, program: &Program) -> Option<Path> {
        let around = program.loops_around(&program.find_statement(self.statement).ok()?);
        around.into_iter().nth(self.depth).map(|(path, _)| path)
    }

    pub(super) fn band(self, draft: &Draft) -> Option<Band<'_>> {
        let path = self.path(draft.program())?;
        let loops = perfect(draft.program().loop_at(&path));
        let mut sample = draft.sample(&path);
        let work = sample.executions(std::slice::from_ref(draft.program().node(&path)));
        let trips = loops.iter().map(|inner| sample.enter(inner)).collect();
        Some(Band { nest: self, path, loops, trips, work })
    }

    /// A decision about its band, which is looked up when the time comes.
    pub(super) fn decide(self, choices: impl Fn(&Draft, &Band) -> Vec<Choice> + Send + Sync + 'static) -> Decision {
        Decision::new(move |draft| self.band(draft).map_or_else(Vec::new, |band| choices(draft, &band)))
    }
}

impl<'a> Band<'a> {
    pub(super) fn name(&self, position: usize) -> LoopName {
        LoopName { statement: self.nest.statement, name: self.loops[position].name }
    }

    pub(super) fn loop_names(&self) -> Vec<LoopName> {
        (0..self.loops.len()).map(|position| self.name(position)).collect()
    }

    pub(super) fn statement_names(&self) -> Vec<Name> {
        self.statements().iter().map(|statement| statement.name).collect()
    }

    pub(super) fn path_of(&self, position: usize) -> Path {
        (0..position).fold(self.path.clone(), |path, _| path.child(0, 0))
    }

    /// What its last loop holds.
    pub(super) fn body(&self) -> &'a [Node] {
        &self.loops[self.loops.len() - 1].body
    }

    pub(super) fn statements(&self) -> Vec<&'a Statement> {
        self.body().iter().flat_map(Node::statements).collect()
    }
}
