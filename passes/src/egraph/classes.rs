//! What each class knows of itself: its type, the constant that it is, and for integers a range and a divisor.

use egg::{Analysis, DidMerge, EGraph, Id, Language};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use tegula_ir::{Attr, Ir, Location, Traits, Type, builtin};

use super::domain::{Domain, moves};
use super::explain::{Log, Reason, Term};
use super::known::{self, is_static, is_tracked, limits};
use super::node::{ConstantId, Head, Kind, KindId, Node};
use super::rule::{Known, Workspace};

/// How often a class's range may narrow. On a cycle such as `x = min(x, x - 1)` it would take a step for each number.
const NARROWINGS: u8 = 12;

/// The most elements that a constant is spelt out to, for folding an op that is not elementwise.
const FOLDED_ELEMENTS: usize = 1024;

pub(super) type Kinds = IndexSet<Kind, FxBuildHasher>;

/// What the graphs of one function share, so that a small one is quick to make.
#[derive(Default)]
pub(super) struct Tables {
    kinds: Kinds,
    domains: Vec<Domain>,
    constants: IndexSet<Attr, FxBuildHasher>,
    workspace: Workspace,
}

impl Tables {
    pub(super) fn intern(&mut self, kind: Kind) -> KindId {
        let (position, is_new) = self.kinds.insert_full(kind);
        if is_new {
            self.domains.push(Domain::of(self.kinds[position].info));
        }
        KindId(position as u32)
    }

    pub(super) fn kind(&self, id: KindId) -> &Kind {
        &self.kinds[id.0 as usize]
    }

    pub(super) fn kinds(&self) -> &Kinds {
        &self.kinds
    }

    /// What a rule reads, and what it writes, as it is applied.
    pub(super) fn lend(&mut self) -> (&Kinds, &mut Workspace) {
        (&self.kinds, &mut self.workspace)
    }

    pub(super) fn domain(&self, id: KindId) -> Domain {
        self.domains[id.0 as usize]
    }

    pub(super) fn intern_constant(&mut self, constant: Attr) -> ConstantId {
        ConstantId(self.constants.insert_full(constant).0 as u32)
    }

    pub(super) fn constant(&self, id: ConstantId) -> &Attr {
        &self.constants[id.0 as usize]
    }

    /// The result of running the op, unless it is poison or undefined.
    fn fold(&mut self, id: KindId, operands: &[ConstantId]) -> Option<ConstantId> {
        let kind = &self.kinds[id.0 as usize];
        let operands: SmallVec<[&Attr; 3]> = operands.iter().map(|id| &self.constants[id.0 as usize]).collect();
        if !has_constants(kind.ty()) || kind.regions.is_some() {
            return None;
        }
        let scalar = |constant: &&Attr| Some((constant.ty()?.element(), constant.as_bits()?));
        let result = match operands.iter().map(scalar).collect::<Option<SmallVec<[_; 3]>>>() {
            Some(scalars) if moves(kind.info) => Attr::bits(kind.ty(), scalars[0].1),
            Some(scalars) if kind.info.has(Traits::Elementwise) && kind.results.len() == 1 => {
                Attr::bits(kind.ty(), self.workspace.fold(kind.info, &kind.attrs, &scalars, kind.ty().element())?)
            }
            _ => evaluate(kind, &operands)?,
        };
        drop(operands);
        Some(self.intern_constant(result))
    }
}

/// Whether `arith.constant` can make a value of this type.
pub(super) fn has_constants(ty: Type) -> bool {
    is_static(ty) && (ty.element().is_int_or_index() || ty.element().is_float())
}

fn evaluate(kind: &Kind, operands: &[&Attr]) -> Option<Attr> {
    let types: Vec<Type> = operands.iter().map(|constant| constant.ty()).collect::<Option<_>>()?;
    if types.iter().chain(&kind.results).any(|ty| ty.element_count().is_none_or(|count| count > FOLDED_ELEMENTS)) {
        return None;
    }
    let ir = Ir::build(Location::Unknown, |b| builtin::Module {
        sym_name: None,
        body: b.region(&types, |b, arguments| _ = b.create(kind.state(arguments))),
    });
    ir.evaluate(ir.walk(ir.root()).next()?, operands)?.into_iter().nth(kind.position)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Class {
    pub(super) ty: Type,
    pub(super) constant: Option<ConstantId>,
    /// It says nothing unless the type is tracked.
    pub(super) known: Known,
    /// The time on [`Knowledge::clock`] at which it last gained a node or a fact.
    pub(super) changed: u32,
    /// How large its smallest tree is, at most. Constants do not count.
    pub(super) size: f64,
    /// Whether it holds a value that control flow forwards, which says nothing of the size of its other forms.
    pub(super) is_joined: bool,
    narrowings: u8,
}

/// Two things that cannot be equal, and have been found so.
#[derive(Clone, Copy, Debug)]
pub(super) enum Contradiction {
    Constants(ConstantId, ConstantId),
    Ranges,
    /// No fault of a rule, since which NaN an op gives is unspecified.
    Payloads,
}

#[derive(Default)]
pub(super) struct Knowledge {
    pub(super) tables: Tables,
    /// The type of the leaf that is being added.
    pub(super) leaf_type: Option<Type>,
    /// Whether the class that is being changed has just become a constant by its range alone, and not through a node.
    pub(super) is_pinned: bool,
    pub(super) clock: u32,
    pub(super) contradiction: Option<Contradiction>,
    pub(super) log: Option<Log>,
}

impl Knowledge {
    /// A class with these facts, and with whichever of the constant and the range follows from the other.
    pub(super) fn class(&mut self, ty: Type, mut constant: Option<ConstantId>, mut known: Known) -> Class {
        if is_tracked(ty) {
            match constant {
                Some(id) => known = self.tables.constant(id).as_int().map_or(known, Known::exactly),
                None if known.min == known.max => {
                    constant = Some(self.tables.intern_constant(Attr::int(ty, known.min)))
                }
                None => {}
            }
        }
        let size = if constant.is_some() { 0.0 } else { 1.0 };
        Class { ty, constant, known, changed: self.clock, size, is_joined: false, narrowings: 0 }
    }

    /// What holds for both, unless they cannot be equal.
    pub(super) fn meet(&self, a: &Class, b: &Class) -> Result<Known, Contradiction> {
        let is_nan = |id| self.tables.constant(id).as_float().is_some_and(f64::is_nan);
        match (a.constant, b.constant) {
            (Some(a), Some(b)) if a != b && is_nan(a) && is_nan(b) => Err(Contradiction::Payloads),
            (Some(a), Some(b)) if a != b => Err(Contradiction::Constants(a, b)),
            _ => known::meet(a.known, b.known).ok_or(Contradiction::Ranges),
        }
    }
}

fn of_op(graph: &mut EGraph<Node, Knowledge>, id: KindId, children: &[Id]) -> Class {
    let operands: SmallVec<[Class; 3]> = children.iter().map(|&child| graph[child].data).collect();
    let knowledge = &mut graph.analysis;
    let constants: Option<SmallVec<[_; 3]>> = operands.iter().map(|operand| operand.constant).collect();
    // With no operands, the result may depend on where the op runs.
    let constant = constants.filter(|all| !all.is_empty()).and_then(|all| knowledge.tables.fold(id, &all));
    let kind = knowledge.tables.kind(id);
    let ty = kind.ty();
    let known = match constant.is_none() && is_tracked(ty) && operands.iter().all(|operand| is_tracked(operand.ty)) {
        true => known::transfer(kind, &operands.iter().map(|x| (x.ty, x.known)).collect::<SmallVec<[_; 3]>>()),
        false => limits(ty),
    };
    let size = operands.iter().fold(1.0, |size, operand| size + operand.size);
    Class { size, ..knowledge.class(ty, constant, known) }
}

/// Logs why a node is a constant.
fn log_constant(graph: &mut EGraph<Node, Knowledge>, node: &Node, constant: ConstantId) {
    if graph.analysis.log.is_none() || node.is_leaf() {
        return;
    }
    let operands = node.children.iter().map(|&child| graph[child].data.constant.map(Term::constant));
    let (operands, reason) = match operands.collect() {
        Some(constants) => (constants, Reason::Folding),
        None => (node.children.iter().copied().map(Term::Class).collect(), Reason::Ranges),
    };
    let Some(log) = &mut graph.analysis.log else { return };
    log.equal(Term::Node(node.head, operands), Term::constant(constant), reason);
}

impl Analysis<Node> for Knowledge {
    type Data = Class;

    fn make(graph: &mut EGraph<Node, Self>, node: &Node, _: Id) -> Class {
        let (ty, constant) = match node.head {
            Head::Constant(id) => (graph.analysis.tables.constant(id).ty(), Some(id)),
            Head::Leaf(_) => (graph.analysis.leaf_type, None),
            Head::Op(id) => {
                let class = of_op(graph, id, &node.children);
                class.constant.into_iter().for_each(|constant| log_constant(graph, node, constant));
                return class;
            }
        };
        let ty = ty.expect("constants and leaves are added with their types");
        graph.analysis.class(ty, constant, limits(ty))
    }

    fn merge(&mut self, own: &mut Class, other: Class) -> DidMerge {
        let known = match self.meet(own, &other) {
            Ok(known) => known,
            Err(contradiction) => {
                self.contradiction.get_or_insert(contradiction);
                return DidMerge(false, false);
            }
        };
        let narrowings = own.narrowings.max(other.narrowings);
        let known = if narrowings < NARROWINGS || known.min == known.max { known } else { own.known };
        let both = self.class(own.ty, own.constant.or(other.constant), known);
        self.is_pinned = both.constant.is_some() && own.constant.or(other.constant).is_none();
        let differs = |class: &Class| (class.constant, class.known) != (both.constant, both.known);
        let changes = DidMerge(differs(own), differs(&other));
        let (size, is_joined) = (own.size.min(other.size), own.is_joined || other.is_joined);
        let narrowings = narrowings.saturating_add(changes.0.into());
        *own = Class { changed: own.changed, size, is_joined, narrowings, ..both };
        changes
    }

    fn modify(graph: &mut EGraph<Node, Self>, id: Id) {
        let clock = graph.analysis.clock;
        let class = &mut graph[id];
        class.data.changed = clock;
        let Some(constant) = class.data.constant else { return };
        let node = Node::leaf(Head::Constant(constant));
        if class.nodes.contains(&node) {
            // Zero has endless other forms, and none is of use.
            return class.nodes.retain(|other| *other == node);
        }
        let is_pinned = std::mem::take(&mut graph.analysis.is_pinned);
        if let Some(log) = graph.analysis.log.as_mut().filter(|_| is_pinned) {
            log.equal(Term::Class(id), Term::constant(constant), Reason::Ranges);
        }
        let same = graph.add(node);
        graph.union(id, same);
    }
}
