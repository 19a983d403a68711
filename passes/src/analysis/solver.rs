//! The fixed point. A value starts with no facts at all, as if it were never computed, and loses ground from there.

use std::collections::BTreeSet;

use tegula_dialects::{scf, tile};
use tegula_ir::{Analysis, Attr, Ir, Op, Value};

use super::{Facts, transfer};

/// How often a value that control flow carries may change before its range is widened.
const PATIENCE: u32 = 3;

/// The [`Facts`] of every value of a function. Get it from [`Ir::analysis`].
pub struct BlockFacts(Vec<Option<Facts>>);

impl BlockFacts {
    /// What is known of a value that was there when the analysis ran.
    #[track_caller]
    pub fn of(&self, value: Value) -> &Facts {
        self.0.get(value.index()).and_then(Option::as_ref).expect("the value is newer than the analysis")
    }
}

impl Analysis for BlockFacts {
    fn compute(ir: &Ir) -> Self {
        let graph = Graph::new(ir);
        let mut facts: Vec<Option<Facts>> = vec![None; ir.value_capacity()];
        let mut changes = vec![0; ir.value_capacity()];
        // Taking values in the order of the text settles each loop before anything that follows it.
        let mut pending: BTreeSet<usize> = (0..graph.values.len()).collect();
        while let Some(position) = pending.pop_first() {
            let (value, rule) = &graph.values[position];
            let Some(mut new) = rule.apply(ir, *value, &|value| facts[value.index()].as_ref()) else { continue };
            if let (Rule::Forwarded(_), Some(old)) = (rule, &facts[value.index()]) {
                new = new.join(old);
                if changes[value.index()] >= PATIENCE {
                    new.widen(old);
                }
            }
            if facts[value.index()].as_ref() != Some(&new) {
                changes[value.index()] += 1;
                facts[value.index()] = Some(new);
                pending.extend(&graph.dependents[value.index()]);
            }
        }
        for &(value, _) in &graph.values {
            facts[value.index()].get_or_insert_with(|| Facts::unknown(ir.ty(value)));
        }
        Self(facts)
    }
}

/// Where the facts of a value come from.
enum Rule {
    /// From outside, with this many low bits zero.
    Given(u32),
    /// From the operands of the op that has it as its one result.
    Computed(Op),
    /// From the lower bound, upper bound and step of the loop that it counts.
    Induction([Value; 3]),
    /// From any of these values.
    Forwarded(Vec<Value>),
}

impl Rule {
    fn inputs<'a>(&'a self, ir: &'a Ir) -> &'a [Value] {
        match self {
            Self::Given(_) => &[],
            Self::Computed(op) => ir.operands(*op),
            Self::Induction(inputs) => inputs,
            Self::Forwarded(sources) => sources,
        }
    }

    /// The facts of `value`, or nothing while its inputs have not been reached.
    fn apply<'a>(&self, ir: &Ir, value: Value, known: &dyn Fn(Value) -> Option<&'a Facts>) -> Option<Facts> {
        let inputs = self.inputs(ir).iter().map(|&input| known(input));
        match self {
            Self::Given(zeros) => Some(transfer::multiple(ir.ty(value), *zeros)),
            Self::Computed(op) => Some(transfer::result(ir, *op, &inputs.collect::<Option<Vec<_>>>()?)),
            Self::Induction([lower, upper, step]) => {
                Some(transfer::induction(known(*lower)?, known(*upper)?, known(*step)?))
            }
            Self::Forwarded(_) => inputs.flatten().cloned().reduce(|all, next| all.join(&next)),
        }
    }
}

struct Graph {
    /// Every value, in the order of the text.
    values: Vec<(Value, Rule)>,
    /// For each value, the positions in `values` of those whose rules read it.
    dependents: Vec<Vec<usize>>,
}

impl Graph {
    fn new(ir: &Ir) -> Self {
        let ops: Vec<Op> = std::iter::once(ir.root()).chain(ir.walk(ir.root())).collect();
        let mut rules = steered_rules(ir, &ops);
        let mut graph = Self { values: Vec::new(), dependents: vec![Vec::new(); ir.value_capacity()] };
        for op in ops {
            let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
            for value in blocks.flat_map(|&block| ir.arguments(block)).copied().chain(ir.results(op)) {
                let is_computed = ir.results(op).len() == 1 && ir.regions(op).is_empty();
                let rule = rules[value.index()].take();
                let rule = rule.unwrap_or(if is_computed { Rule::Computed(op) } else { Rule::Given(0) });
                rule.inputs(ir).iter().for_each(|input| graph.dependents[input.index()].push(graph.values.len()));
                graph.values.push((value, rule));
            }
        }
        graph
    }
}

/// The rules of parameters, induction variables, and the values that control flow hands on.
fn steered_rules(ir: &Ir, ops: &[Op]) -> Vec<Option<Rule>> {
    let mut rules: Vec<Option<Rule>> = std::iter::repeat_with(|| None).take(ir.value_capacity()).collect();
    let parameters = ir.function_body().map_or(&[][..], |body| ir.arguments(ir.entry(body)));
    for (position, parameter) in parameters.iter().enumerate() {
        let divisor = ir.parameter_attr(position, tile::DIVISIBILITY).and_then(Attr::as_int);
        rules[parameter.index()] = divisor.filter(|&divisor| divisor > 0).map(|n| Rule::Given(n.trailing_zeros()));
    }
    for &op in ops {
        for (source, target) in ir.forwarded(op) {
            if let Rule::Forwarded(sources) = rules[target.index()].get_or_insert(Rule::Forwarded(Vec::new())) {
                sources.push(source);
            }
        }
        if let Some(repeat) = ir.get::<scf::For>(op).filter(|repeat| !repeat.unsigned) {
            let rule = Rule::Induction([repeat.lower, repeat.upper, repeat.step]);
            rules[repeat.induction_variable(ir).index()] = Some(rule);
        }
        // A jump that does not say what it passes may pass anything.
        if ir.as_branch(op).is_none() {
            let arguments = ir.successors(op).iter().flat_map(|&block| ir.arguments(block));
            arguments.for_each(|argument| rules[argument.index()] = Some(Rule::Given(0)));
        }
    }
    rules
}
