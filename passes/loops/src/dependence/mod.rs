//! Which instances of statements must keep their order.
//!
//! ```text
//! for i in 1..n
//!   for j in 0..n - 1
//!     S0: a[i, j] = a[i - 1, j + 1]
//!
//! flow dependence on `a` from `S0` to `S0`, carried by `i`, at distance (i: 1, j: -1)
//! ```
//!
//! Two instances depend on each other if they touch one element and at least one writes it. A [`Dependence`] is the
//! integer set of all such pairs, for two accesses and one carrying loop. A transform is legal if it turns no pair
//! round, which it asks by [restricting](Dependence::restrict) the set to the pairs that it would.
//!
//! What is not known is dependent: a subscript that comes from data, buffers that overlap, an opaque op's buffers, and
//! a set that is too hard to decide.

mod domain;
mod find;
mod reduction;
mod references;
#[cfg(test)]
mod tests;

use std::fmt;

#[doc(no_inline)]
pub use petgraph::dot::Dot;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tegula_ir::{Diagnostic, Location, Name};
use tegula_sets::{Index, Interval, Set, Var};

use self::find::Query;
pub use self::reduction::Reduction;
use self::references::Placed;
use crate::tree::{BufferId, Condition, Node, Path, Program};

/// Why a sink must follow its source. Where a statement both reads and writes an element, it is the first that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// The source writes what the sink reads.
    Flow,
    /// The source reads what the sink overwrites.
    Anti,
    /// Both write.
    Output,
    /// One of them has effects beyond memory, such as printing.
    Effect,
}

/// One end of a dependence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The statement.
    pub name: Name,
    /// Where that is in the program.
    pub path: Path,
    /// Where its access came from.
    pub location: Location,
}

/// The pairs of an instance of one statement and a later instance of another, or of the same, that keep their order.
#[derive(Clone, Debug)]
pub struct Dependence {
    /// Why they do.
    pub kind: Kind,
    /// What runs first.
    pub source: Site,
    /// What runs later.
    pub sink: Site,
    /// The buffer that the source touches, unless the kind is [`Kind::Effect`].
    pub buffer: Option<BufferId>,
    /// The name and the index of each loop around both, outermost first.
    pub loops: Vec<(Name, Var)>,
    /// The position in `loops` of the first whose iteration differs, if any does.
    pub carrier: Option<usize>,
    /// Whether both only fold values into the element, in the same way, and may do so in either order.
    pub is_reduction: bool,
    buffer_names: Option<[Name; 2]>,
    /// The indices of which the sink has its own copy in `pairs`.
    sink_vars: SmallVec<[Var; 8]>,
    pairs: Set,
}

/// The dependences inside one run of the node at `path`, or of the program if that is empty.
pub fn within(program: &Program, path: &Path) -> Vec<Dependence> {
    let statements = Placed::under(program, path);
    Query { program, carriers: depth(program, path)..usize::MAX, uncarried: true }.run(&statements, &statements)
}

/// The program's statements in order, with an edge for each dependence. [`Dot`] prints it.
pub fn graph(program: &Program) -> DiGraph<Name, Dependence> {
    let mut graph = DiGraph::new();
    let names = program.body.iter().flat_map(Node::statements).map(|statement| statement.name);
    let nodes: FxHashMap<_, _> = names.map(|name| (name, graph.add_node(name))).collect();
    for dependence in within(program, &Path::default()) {
        graph.add_edge(nodes[&dependence.source.name], nodes[&dependence.sink.name], dependence);
    }
    graph
}

/// The dependences between different iterations of one run of the loop at `path`.
pub fn carried_by(program: &Program, path: &Path) -> Vec<Dependence> {
    let (statements, depth) = (Placed::under(program, path), depth(program, path));
    Query { program, carriers: depth..depth + 1, uncarried: false }.run(&statements, &statements)
}

/// The dependences from the node at `first` to the later one at `second`, in one iteration of the loops around both.
pub fn between(program: &Program, first: &Path, second: &Path) -> Vec<Dependence> {
    let query = Query { program, carriers: usize::MAX..usize::MAX, uncarried: true };
    query.run(&Placed::under(program, first), &Placed::under(program, second))
}

fn depth(program: &Program, path: &Path) -> usize {
    program.loops_around(path).len()
}

/// The sink's copy of a loop's index.
fn sink_var(var: Var) -> Var {
    Var(!var.0)
}

impl Dependence {
    /// What `index` is at the sink. In a [condition](Self::restrict), a plain expression speaks of the source.
    pub fn at_sink(&self, index: &Index) -> Index {
        index.substitute(&|var| self.sink_vars.contains(&var).then(|| sink_var(var).into()))
    }

    /// How much greater `index` is at the sink than at the source.
    pub fn gap(&self, index: &Index) -> Index {
        self.at_sink(index) - index.clone()
    }

    /// Bounds on the [gap](Self::gap) of the index of the loop at this position in [`loops`](Self::loops).
    pub fn distance(&self, level: usize) -> Interval {
        if self.carrier.is_none_or(|carrier| level < carrier) {
            return Interval::between(0, 0);
        }
        self.pairs.range(&self.gap(&self.loops[level].1.into())).unwrap_or(Interval::ALL)
    }

    /// The pairs that meet all the `conditions`, unless there are none.
    pub fn restrict(&self, conditions: &[Condition]) -> Option<Self> {
        let mut pairs = self.pairs.clone();
        conditions.iter().for_each(|condition| condition.restrict(&mut pairs));
        self.with_pairs(pairs)
    }

    /// Some pairs whose sink would run first if loops with these indices, outermost first, decided the order.
    pub fn reversed_by(&self, order: &[Var]) -> Option<Self> {
        let carrier = self.carrier?;
        let mut undecided = self.pairs.clone();
        for &var in order {
            match self.loops.iter().position(|(_, own)| *own == var) {
                Some(level) if level < carrier => continue,
                Some(level) if level == carrier => return None,
                _ => {}
            }
            let (gap, mut reversed) = (self.gap(&var.into()), undecided.clone());
            reversed.require(&(-gap.clone() - 1));
            if let Some(found) = self.with_pairs(reversed) {
                return Some(found);
            }
            undecided.require_zero(&gap);
        }
        None
    }

    /// The error for an `attempt`, such as "cannot parallelize `S0.i`", that it stands in the way of.
    pub fn refusal(&self, attempt: impl fmt::Display) -> Diagnostic {
        let article = if self.kind == Kind::Flow { "a" } else { "an" };
        Diagnostic::new(format!("{attempt}: there is {article} {self}"))
            .note(&self.source.location, format!("this, in `{}`, must run first", self.source.name))
            .note(&self.sink.location, format!("and this, in `{}`, after it", self.sink.name))
    }

    fn with_pairs(&self, pairs: Set) -> Option<Self> {
        (!pairs.is_empty()).then(|| Self { pairs, ..self.clone() })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Flow => "flow",
            Self::Anti => "anti",
            Self::Output => "output",
            Self::Effect => "effect",
        })
    }
}

impl fmt::Display for Dependence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} dependence", self.kind)?;
        match self.buffer_names {
            Some([first, second]) if first == second => write!(f, " on `{first}`")?,
            Some([first, second]) => write!(f, " on `{first}`, which may overlap `{second}`,")?,
            None => {}
        }
        write!(f, " from `{}` to `{}`", self.source.name, self.sink.name)?;
        if let Some(carrier) = self.carrier {
            let distance = |(level, (name, _)): (usize, &(Name, Var))| format!("{name}: {}", self.distance(level));
            let distances: Vec<String> = self.loops.iter().enumerate().map(distance).collect();
            write!(f, ", carried by `{}`, at distance ({})", self.loops[carrier].0, distances.join(", "))?;
        }
        if self.is_reduction { f.write_str(", in a reduction") } else { Ok(()) }
    }
}
