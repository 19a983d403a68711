//! Putting what the e-graph found back into the IR, one op at a time.
//!
//! An op is replaced only if the new ops cost less than those that die, so shared terms count once.
//!
//! The members of a class are equal as numbers but not as poison: `(a + b) - b` is poison when `b` is, and `a` is not.
//! So a replacement is built with no flags, and only from values whose poison already reaches the op that it replaces.

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::arith::Build;
use tegula_dialects::tile;
use tegula_ir::{Builder, Dominance, Ir, Op, Type, Value};

use super::graph::{Graph, Head, Node};
use super::term::{Operator, splatted};

/// How many ops above the one being replaced are looked at.
const HORIZON: usize = 96;

/// How many forms of one op are tried, and how many steps the planning of each may take.
const FORMS: usize = 16;
const PLANNING_STEPS: usize = 64;

pub(super) fn improve(ir: &mut Ir, dominance: &Dominance, graph: &Graph, window: &[Op]) {
    let mut forms = Forms { graph, cheapest: cheapest_nodes(graph), existing: FxHashMap::default() };
    for (&value, &class) in &graph.values {
        forms.existing.entry(graph.classes.find(class)).or_default().push((value, ir.defining_op(value)));
    }
    for &op in window {
        if !ir.contains(op) || cost(ir, op).is_none() {
            continue;
        }
        let class = graph.classes.find(graph.values[&ir.result(op)]);
        let mut planner = Planner { ir, dominance, forms: &forms, op, inputs: strict_inputs(ir, op), steps: 0 };
        if let Some((plan, dead)) = planner.best(class) {
            let value = forms.build(&mut Builder::before(ir, op), &plan);
            ir.replace_uses(ir.result(op), value);
            dead.into_iter().for_each(|op| ir.erase(op));
        }
    }
}

fn weight(head: Head, ty: Type) -> u64 {
    let each = match head {
        Head::Binary(operator) => operator.cost(),
        Head::Splat => 1,
        _ => 0,
    };
    each.saturating_mul(ty.element_count().unwrap_or(1) as u64)
}

/// The cost of an op that the rules know.
fn cost(ir: &Ir, op: Op) -> Option<u64> {
    let head = Operator::of(ir, op).map(Head::Binary).or_else(|| splatted(ir, op).map(|_| Head::Splat))?;
    Some(weight(head, ir.ty(ir.result(op))))
}

/// Values that make `op` poison if they are.
fn strict_inputs(ir: &Ir, op: Op) -> FxHashSet<Value> {
    let (mut inputs, mut ops, mut done) = (FxHashSet::default(), vec![op], 0);
    while done < ops.len().min(HORIZON) {
        let new = ir.operands(ops[done]).iter().filter(|&&operand| inputs.insert(operand));
        ops.extend(new.filter_map(|&operand| ir.defining_op(operand)).filter(|&op| cost(ir, op).is_some()));
        done += 1;
    }
    inputs
}

type Cheapest<'a> = FxHashMap<Id, (u64, &'a Node)>;

fn tree_cost(cheapest: &Cheapest, node: &Node, ty: Type) -> Option<u64> {
    if let Head::Other(_) = node.head {
        return Some(0);
    }
    node.children.iter().try_fold(weight(node.head, ty), |sum, child| Some(sum.saturating_add(cheapest.get(child)?.0)))
}

/// For each class, the node that starts its cheapest tree.
fn cheapest_nodes(graph: &Graph) -> Cheapest<'_> {
    let (mut cheapest, mut changed) = (Cheapest::default(), true);
    while std::mem::take(&mut changed) {
        for (class, node) in graph.classes.classes().flat_map(|class| class.iter().map(|node| (class.id, node))) {
            if let Some(cost) = tree_cost(&cheapest, node, graph.ty(class))
                && cheapest.get(&class).is_none_or(|known| cost < known.0)
            {
                cheapest.insert(class, (cost, node));
                changed = true;
            }
        }
    }
    cheapest
}

enum Plan {
    Existing(Value),
    New(Id, Head, Vec<Plan>),
}

struct Forms<'a> {
    graph: &'a Graph,
    cheapest: Cheapest<'a>,
    /// The values that are in each class, with their ops, which may since have been erased.
    existing: FxHashMap<Id, Vec<(Value, Option<Op>)>>,
}

impl Forms<'_> {
    fn build(&mut self, b: &mut Builder, plan: &Plan) -> Value {
        let (class, head, operands) = match plan {
            Plan::Existing(value) => return *value,
            Plan::New(class, head, operands) => (*class, *head, operands),
        };
        let operands: Vec<Value> = operands.iter().map(|operand| self.build(b, operand)).collect();
        let ty = self.graph.ty(class);
        let value = match head {
            Head::Constant(bits) => b.int(ty, bits as i64),
            Head::Binary(operator) if operator.is_commutative() && b.constant(operands[0]).is_some() => {
                operator.build(b, operands[1], operands[0])
            }
            Head::Binary(operator) => operator.build(b, operands[0], operands[1]),
            Head::Splat => b.value(tile::Splat { value: operands[0], result: ty }),
            Head::Leaf(_) | Head::Other(_) => unreachable!("only what the rules know is planned"),
        };
        self.existing.entry(class).or_default().push((value, b.defining_op(value)));
        value
    }
}

/// The search for a replacement of one op.
struct Planner<'a> {
    ir: &'a Ir,
    dominance: &'a Dominance,
    forms: &'a Forms<'a>,
    op: Op,
    inputs: FxHashSet<Value>,
    steps: usize,
}

impl Planner<'_> {
    /// The plan that saves most, if any saves something, with the ops that it makes dead, each before its operands.
    fn best(&mut self, class: Id) -> Option<(Plan, Vec<Op>)> {
        let Forms { graph, cheapest, .. } = self.forms;
        let mut nodes: Vec<&Node> = graph.classes[class].iter().collect();
        nodes.sort_by_cached_key(|node| tree_cost(cheapest, node, graph.ty(class)));
        let forms = [None].into_iter().chain(nodes.into_iter().take(FORMS).map(Some));
        let plans = forms.filter_map(|node| {
            self.steps = PLANNING_STEPS;
            let plan = match node {
                None => self.reuse(class)?,
                Some(node) => self.plan(class, node)?,
            };
            let mut kept = Vec::new();
            let added = self.added_cost(&plan, &mut kept);
            let dead = self.dying(&kept);
            // An op of an outer block may run less often than the new ones will, so its death counts for nothing.
            let nearby = dead.iter().filter(|&&op| self.ir.parent_block(op) == self.ir.parent_block(self.op));
            let saved = nearby.filter_map(|&op| cost(self.ir, op)).fold(0, u64::saturating_add);
            (saved > added).then(|| (saved - added, plan, dead))
        });
        plans.min_by_key(|(gain, ..)| std::cmp::Reverse(*gain)).map(|(_, plan, dead)| (plan, dead))
    }

    fn step(&mut self) -> Option<()> {
        self.steps.checked_sub(1).map(|left| self.steps = left)
    }

    fn plan(&mut self, class: Id, node: &Node) -> Option<Plan> {
        self.step().filter(|()| !matches!(node.head, Head::Leaf(_) | Head::Other(_)))?;
        let operand = |&child| self.reuse(child).or_else(|| self.plan(child, self.forms.cheapest.get(&child)?.1));
        Some(Plan::New(class, node.head, node.children.iter().map(operand).collect::<Option<_>>()?))
    }

    fn reuse(&mut self, class: Id) -> Option<Plan> {
        let Self { ir, dominance, forms, op, .. } = *self;
        let alive = forms.existing.get(&class)?.iter().filter(|(_, definer)| definer.is_none_or(|op| ir.contains(op)));
        let mut visible = alive.map(|&(value, _)| value).filter(|&value| dominance.dominates(ir, value, op));
        visible.find(|&value| self.adds_no_poison(value)).map(Plan::Existing)
    }

    fn adds_no_poison(&mut self, value: Value) -> bool {
        let ir = self.ir;
        if self.inputs.contains(&value) || ir.constant(value).is_some_and(|constant| constant.ty().is_some()) {
            return true;
        }
        // Any flag is an attribute.
        let total =
            ir.defining_op(value).filter(|&op| op != self.op && cost(ir, op).is_some() && ir.attrs(op).is_empty());
        total.is_some_and(|op| {
            self.step().is_some() && ir.operands(op).iter().all(|&operand| self.adds_no_poison(operand))
        })
    }

    /// Also lists the values that the plan keeps alive.
    fn added_cost(&self, plan: &Plan, kept: &mut Vec<Value>) -> u64 {
        match plan {
            Plan::Existing(value) => {
                kept.push(*value);
                0
            }
            Plan::New(class, head, operands) => {
                let own = weight(*head, self.forms.graph.ty(*class));
                operands.iter().fold(own, |sum, operand| sum.saturating_add(self.added_cost(operand, kept)))
            }
        }
    }

    fn dying(&self, kept: &[Value]) -> Vec<Op> {
        let ir = self.ir;
        let (mut dead, mut done) = (vec![self.op], 0);
        let mut lost_uses = FxHashMap::<Value, usize>::default();
        while done < dead.len().min(HORIZON) {
            for &operand in ir.operands(dead[done]) {
                let lost = *lost_uses.entry(operand).and_modify(|lost| *lost += 1).or_insert(1);
                if ir.uses(operand).nth(lost).is_none() && !kept.contains(&operand) {
                    dead.extend(ir.defining_op(operand).filter(|&op| cost(ir, op).is_some()));
                }
            }
            done += 1;
        }
        dead
    }
}
