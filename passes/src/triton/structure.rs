//! Turns branches that never go back, which is what early returns leave, into nested `scf.if`s. No op is copied.
//!
//! A block with one predecessor is placed in the arm that leads to it. One with several follows its immediate
//! dominator's `scf.if`, which yields its arguments; if that code may have left for elsewhere, it also yields a flag:
//!
//! ```text
//! if a:                    %goes_on = scf.if %a { f(); yield !%b } else { yield true }
//!     f()                  scf.if %goes_on { g() }
//!     if b: return
//! g()
//! ```

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use tegula_dialects::arith::Build;
use tegula_dialects::{cf, scf, ub};
use tegula_ir::limits::recurse;
use tegula_ir::{Block, Builder, Dominance, Ir, Location, OpInfo, OpState, Point, Region, Result, Type, Value};

/// Leaves `region` with one block, which ends in an `exit` that passes out values of the types `results`.
pub(super) fn structure(ir: &mut Ir, region: Region, exit: &'static OpInfo, results: &[Type]) -> Result {
    let order = topological_order(ir, region)?;
    for last in order.iter().map(|&block| ir.terminator(block)) {
        let is_exit = ir.info(last) == exit && ir.types(ir.operands(last)) == results;
        if !(is_exit || ir.is::<cf::Br>(last) || ir.is::<cf::CondBr>(last)) {
            return Err(ir.error(last, format!("expected a branch, or a `{}` of {}", exit.name(), Type::list(results))));
        }
    }
    if ir.blocks(region).len() == 1 {
        return Ok(());
    }
    let graph = Graph::new(ir, &order);
    let unreachable: Vec<Block> =
        ir.blocks(region).iter().copied().filter(|b| !graph.edges_in.contains_key(b)).collect();
    ir.erase_blocks(&unreachable);
    let location = ir.location(ir.terminator(order[order.len() - 1])).clone();
    let whole = ir.add_block(region, &ir.types(ir.arguments(order[0])));
    let arguments = ir.arguments(whole).to_vec();
    let mut b = Builder::new(ir, Point::End(whole), location);
    let mut state = OpState::new(exit);
    state.operands.extend(graph.place(&mut b, order[0], &arguments).into_values().flat_map(|jump| jump.arguments));
    b.create(state);
    Ok(())
}

/// The reachable blocks, each before its successors.
fn topological_order(ir: &Ir, region: Region) -> Result<Vec<Block>> {
    let (mut finished, mut is_open) = (Vec::new(), FxHashMap::default());
    let mut stack = vec![(ir.entry(region), 0)];
    while let Some((block, next)) = stack.pop() {
        let last = ir.terminator(block);
        let successor = ir.successors(last).get(next);
        is_open.insert(block, successor.is_some());
        let Some(&successor) = successor else {
            finished.push(block);
            continue;
        };
        stack.push((block, next + 1));
        match is_open.get(&successor) {
            None => stack.push((successor, 0)),
            Some(true) => return Err(ir.error(last, "a loop of branches cannot be imported; use `scf.while`")),
            Some(false) => {}
        }
    }
    finished.reverse();
    Ok(finished)
}

/// A jump that placed code may have made, to a block that is yet to be placed.
struct Jump {
    /// Whether it was made; nothing if it surely was.
    taken: Option<Value>,
    arguments: Vec<Value>,
}

/// The jumps of which placed code made exactly one, by target. No target stands for the exit.
type Jumps = IndexMap<Option<Block>, Jump>;

struct Graph {
    edges_in: FxHashMap<Block, usize>,
    /// The blocks with several predecessors that each block immediately dominates, in topological order.
    merges: FxHashMap<Block, Vec<Block>>,
}

impl Graph {
    fn new(ir: &Ir, order: &[Block]) -> Self {
        let mut edges_in = FxHashMap::from_iter([(order[0], 0)]);
        for &successor in order.iter().flat_map(|&block| ir.successors(ir.terminator(block))) {
            *edges_in.entry(successor).or_default() += 1;
        }
        let (dominance, mut merges) = (ir.analysis::<Dominance>(), FxHashMap::<_, Vec<_>>::default());
        let dominated = |&parent: &Block| dominance.children(parent).iter().map(move |&child| (child, parent));
        let parents: FxHashMap<Block, Block> = order.iter().flat_map(dominated).collect();
        for block in order.iter().filter(|block| edges_in[block] > 1) {
            merges.entry(parents[block]).or_default().push(*block);
        }
        Self { edges_in, merges }
    }

    /// Places a block, and all that it dominates.
    fn place(&self, b: &mut Builder, block: Block, arguments: &[Value]) -> Jumps {
        let (last, point) = (b.terminator(block), b.point());
        b.inline_block(block, point, arguments);
        let (branch, choice) = (b.get::<cf::Br>(last), b.get::<cf::CondBr>(last));
        let (returned, location) = (b.operands(last).to_vec(), b.location(last).clone());
        b.erase(last);
        let mut jumps = recurse(|| match (branch, choice) {
            (Some(branch), _) => self.jump(b, branch.target, &branch.arguments),
            (_, Some(choice)) => choose(
                b,
                choice.condition,
                &location,
                |b| self.jump(b, choice.true_target, &choice.true_arguments),
                |b| self.jump(b, choice.false_target, &choice.false_arguments),
            ),
            _ => Jumps::from([(None, Jump { taken: None, arguments: returned })]),
        });
        for &merge in self.merges.get(&block).into_iter().flatten() {
            let Jump { taken, arguments } = jumps.shift_remove(&Some(merge)).expect("its predecessors are placed");
            jumps = recurse(|| match taken {
                Some(taken) => choose(b, taken, &location, |b| self.place(b, merge, &arguments), |_| jumps),
                None => self.place(b, merge, &arguments),
            });
        }
        jumps
    }

    fn jump(&self, b: &mut Builder, target: Block, arguments: &[Value]) -> Jumps {
        if self.edges_in[&target] == 1 {
            return self.place(b, target, arguments);
        }
        Jumps::from([(Some(target), Jump { taken: None, arguments: arguments.to_vec() })])
    }
}

/// Builds an `scf.if` that yields the jumps of both its arms.
fn choose(
    b: &mut Builder,
    condition: Value,
    location: &Location,
    then: impl FnOnce(&mut Builder) -> Jumps,
    otherwise: impl FnOnce(&mut Builder) -> Jumps,
) -> Jumps {
    let (point, mut arms) = (b.point(), Vec::new());
    let mut b = Builder::new(b, point, location.clone());
    let regions = [b.region(&[], |b, _| arms.push(then(b))), b.region(&[], |b, _| arms.push(otherwise(b)))];
    let targets: IndexMap<_, _> = arms.iter().flatten().map(|(&to, jump)| (to, b.types(&jump.arguments))).collect();
    let needs_flags = targets.len() > 1;
    for (region, arm) in regions.into_iter().zip(&arms) {
        let end = Point::End(b.entry(region));
        yield_jumps(&mut b.at(end), arm, &targets);
    }
    let results = b.types(b.yielded(regions[0]));
    let mut results =
        b.values(scf::If { condition, then_region: regions[0], else_region: regions[1], results }).into_iter();
    let receive = |(target, types): (_, Vec<Type>)| {
        let taken = needs_flags.then(|| results.next()).flatten();
        (target, Jump { taken, arguments: results.by_ref().take(types.len()).collect() })
    };
    targets.into_iter().map(receive).collect()
}

/// Yields a flag, unless there is just one target, and arguments for each of `targets`.
fn yield_jumps(b: &mut Builder, jumps: &Jumps, targets: &IndexMap<Option<Block>, Vec<Type>>) {
    let mut operands = Vec::new();
    for (target, types) in targets {
        let jump = jumps.get(target);
        if targets.len() > 1 {
            operands.push(jump.and_then(|jump| jump.taken).unwrap_or_else(|| b.int(Type::I1, jump.is_some().into())));
        }
        match jump {
            Some(jump) => operands.extend(&jump.arguments),
            None => operands.extend(types.iter().map(|&ty| b.value(ub::Poison::new(ty)))),
        }
    }
    b.build(scf::Yield { operands });
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use proptest::prelude::*;
    use tegula_dialects::func;
    use tegula_ir::interp::Machine;
    use tegula_ir::{OpDef, Registry};

    use super::*;

    /// A function whose result spells out the path taken. Block `i` tests bit `i` of the argument and skips ahead by
    /// one of its two steps; the last block, and any whose steps are both zero, returns.
    fn function(steps: &[(usize, usize)]) -> String {
        let mut text = "func.func @f(%bits: i64) -> i64 {\n cf.br ^b0(%bits : i64)\n".to_owned();
        for (i, &(yes, no)) in steps.iter().enumerate() {
            let _ = writeln!(
                text,
                "^b{i}(%in{i}: i64):
                 %i{i} = arith.constant {i} : i64
                 %shifted{i} = arith.shrui %bits, %i{i} : i64
                 %bit{i} = arith.trunci %shifted{i} : i64 to i1
                 %twice{i} = arith.addi %in{i}, %in{i} : i64
                 %out{i} = arith.addi %twice{i}, %i{i} : i64"
            );
            let [first, second] = [yes, no].map(|step| (i + step.max(1)).min(steps.len() - 1));
            let _ = match (yes, no) {
                _ if first == i || yes + no == 0 => writeln!(text, "return %out{i} : i64"),
                (0, _) => writeln!(text, "cf.br ^b{second}(%out{i} : i64)"),
                _ => writeln!(text, "cf.cond_br %bit{i}, ^b{first}(%out{i} : i64), ^b{second}(%twice{i} : i64)"),
            };
        }
        text + "}"
    }

    fn results(module: &Ir) -> Vec<Option<u64>> {
        let function = module.children().next().unwrap();
        (0..256).map(|bits| Machine::new(module).call(function, &[bits.into()]).unwrap()[0].lane(0).bits()).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn every_path_keeps_its_result(steps in prop::collection::vec((0..4usize, 0..4usize), 1..9)) {
            let mut registry = Registry::new();
            tegula_dialects::register(&mut registry);
            let mut module = registry.parse(&function(&steps), "paths.mlir").unwrap();
            let before = results(&module);
            let function = module.nested_mut(module.all::<func::Func>()[0]).unwrap();
            let body = function.function_body().unwrap();
            structure(function, body, func::Return::INFO, &[Type::I64]).unwrap();
            prop_assert_eq!(function.blocks(body).len(), 1);
            module.verify().unwrap();
            prop_assert_eq!(results(&module), before);
        }
    }
}
