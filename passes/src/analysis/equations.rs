//! A function as the solver sees it: a list of rules, each of which applies once control can get to its gate.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tegula_ir::{Block, Counter, Folded, Ir, Op, Value};

/// A place that control may get to: a block, which has its own index, or one way out of an op.
pub(super) type Gate = usize;

pub(super) enum Rule {
    /// The value comes from somewhere that cannot be seen.
    Unknown(Value),
    /// The op's results follow from its operands.
    Compute(Op),
    /// The counter follows from these values among its bounds and step.
    Count(Box<Counter>, Vec<Value>),
    /// The target may be given the source.
    Pass { source: Value, target: Value },
    /// The selector decides which of the op's ways are taken.
    Choose { op: Op, selector: Value, ways: Range<Gate> },
    /// Control goes on to this gate.
    Open(Gate),
}

impl Rule {
    pub(super) fn inputs<'a>(&'a self, ir: &'a Ir) -> &'a [Value] {
        match self {
            Self::Unknown(_) | Self::Open(_) => &[],
            Self::Compute(op) => ir.operands(*op),
            Self::Count(_, inputs) => inputs,
            Self::Pass { source: input, .. } | Self::Choose { selector: input, .. } => std::slice::from_ref(input),
        }
    }
}

/// Positions in [`Equations::rules`].
type Positions = SmallVec<[usize; 2]>;

pub(super) struct Equations {
    /// In the order of the text.
    pub rules: Vec<(Gate, Rule)>,
    /// For each value, the rules that read it.
    pub readers: Vec<Positions>,
    /// For each gate, the rules behind it.
    pub guarded: Vec<Positions>,
    /// The gate of the root.
    pub start: Gate,
    /// The edges that wait for the terminator that passes them, as sources and targets.
    yielded: FxHashMap<Op, Vec<(Value, Value)>>,
    /// Whether a value has a rule yet.
    is_explained: Vec<bool>,
}

impl Equations {
    pub(super) fn new(ir: &Ir) -> Self {
        let start = ir.block_capacity();
        let mut equations = Self {
            rules: Vec::new(),
            readers: vec![Positions::new(); ir.value_capacity()],
            guarded: vec![Positions::new(); start + 1],
            start,
            yielded: FxHashMap::default(),
            is_explained: vec![false; ir.value_capacity()],
        };
        for op in std::iter::once(ir.root()).chain(ir.walk(ir.root())) {
            let gate = ir.parent_block(op).map_or(start, |block| block.index());
            equations.add_edges(ir, op, gate);
            equations.add_definitions(ir, op, gate);
            equations.add_ways(ir, op, gate);
        }
        equations
    }

    fn add(&mut self, ir: &Ir, gate: Gate, rule: Rule) {
        let position = self.rules.len();
        rule.inputs(ir).iter().for_each(|input| self.readers[input.index()].push(position));
        self.guarded[gate].push(position);
        self.rules.push((gate, rule));
    }

    /// The values that the op carries into and out of its regions, and those that it yields to its parent.
    fn add_edges(&mut self, ir: &Ir, op: Op, gate: Gate) {
        if !ir.regions(op).is_empty() {
            for channel in ir.channels(op) {
                for source in channel.sources {
                    let value = ir.operands(source.op)[source.position];
                    self.yielded.entry(source.op).or_default().extend(channel.targets.iter().map(|&to| (value, to)));
                }
                channel.targets.iter().for_each(|target| self.is_explained[target.index()] = true);
            }
        }
        let mut edges = self.yielded.remove(&op).unwrap_or_default();
        if ir.successors(op).is_empty() {
            edges.extend(ir.forwarded(op).into_iter().filter(|(_, target)| !self.is_explained[target.index()]));
        }
        for (source, target) in edges {
            self.is_explained[target.index()] = true;
            self.add(ir, gate, Rule::Pass { source, target });
        }
    }

    /// The op's results and the arguments of its entry blocks, where no edge leads to them.
    fn add_definitions(&mut self, ir: &Ir, op: Op, gate: Gate) {
        for counter in ir.as_loop(op).map_or_else(Vec::new, |repeat| repeat.counters(ir)) {
            let as_value = |bound: &Folded| if let Folded::Value(value) = bound { Some(*value) } else { None };
            let inputs = [&counter.lower, &counter.upper, &counter.step].into_iter().filter_map(as_value).collect();
            self.is_explained[counter.variable.index()] = true;
            self.add(ir, gate, Rule::Count(Box::new(counter), inputs));
        }
        let is_plain = ir.regions(op).is_empty() && ir.info(op).is_registered();
        if is_plain && ir.results(op).len() > 0 && !ir.results(op).any(|result| self.is_explained[result.index()]) {
            return self.add(ir, gate, Rule::Compute(op));
        }
        let entries = ir.regions(op).iter().filter_map(|&region| ir.blocks(region).first());
        for value in entries.flat_map(|&entry| ir.arguments(entry)).copied().chain(ir.results(op)) {
            if !self.is_explained[value.index()] {
                self.add(ir, gate, Rule::Unknown(value));
            }
        }
    }

    /// A gate for each of the op's successors and regions, and what opens them.
    fn add_ways(&mut self, ir: &Ir, op: Op, gate: Gate) {
        let first = self.guarded.len();
        let ways = first..first + ir.successors(op).len() + ir.regions(op).len();
        self.guarded.resize(ways.end, Positions::new());
        if let Some(choice) = ir.as_choice(op) {
            self.add(ir, gate, Rule::Choose { op, selector: choice.selector(), ways: ways.clone() });
        } else {
            ways.clone().for_each(|way| self.add(ir, gate, Rule::Open(way)));
        }
        let branch = ir.as_branch(op);
        for (position, &block) in ir.successors(op).iter().enumerate() {
            let passed = branch.as_ref().map(|branch| &ir.operands(op)[branch.passed(position)]);
            self.add_jump(ir, first + position, block, passed.unwrap_or_default());
        }
        for (way, &region) in ways.skip(ir.successors(op).len()).zip(ir.regions(op)) {
            ir.blocks(region).first().into_iter().for_each(|entry| self.add(ir, way, Rule::Open(entry.index())));
        }
    }

    /// A jump that does not say what it passes may pass anything.
    fn add_jump(&mut self, ir: &Ir, way: Gate, block: Block, passed: &[Value]) {
        for (position, &target) in ir.arguments(block).iter().enumerate() {
            self.add(
                ir,
                way,
                passed.get(position).map_or(Rule::Unknown(target), |&source| Rule::Pass { source, target }),
            );
        }
        self.add(ir, way, Rule::Open(block.index()));
    }
}
