//! Works out a function's [`Contract`] from its source.
//!
//! Functions are summarised from callees to callers. Where it is not known which buffer a write goes to, it counts
//! against all that it may reach.

use std::collections::{HashMap, HashSet};

use tegula_dialects::{arith, llvm, memref, tile};
use tegula_ir::{Effect, Ir, Location, Name, Op, Traits, Value};
use tegula_passes::analysis::CallGraph;
use tegula_runtime::Contract;

use super::sources::{Sources, is_buffer};
use crate::entry;

/// The contracts that are known so far, by the function's name.
type Summaries = HashMap<Name, Contract>;

/// The contract of `function`, which is in `module`.
pub(crate) fn of(module: &Ir, function: &Ir) -> Contract {
    let graph = CallGraph::new(module);
    let summaries = summarise_callees(module, &graph);
    let mut contract = summarise(function, &summaries).unwrap_or_default();
    // A recursive function was summarised before some of those that it calls.
    let mut recursive = graph.bottom_up().iter().flatten().filter(|&&op| graph.is_recursive(op));
    contract.reads_grid |= recursive.any(|&op| module.symbol_name(op).is_some_and(|name| summaries[&name].reads_grid));
    contract
}

/// For each parameter of `function`, the first place where it may be written through.
pub(super) fn writes(module: &Ir, function: &Ir) -> Vec<Option<Location>> {
    let summaries = summarise_callees(module, &CallGraph::new(module));
    first_writes(function, &summaries).into_iter().map(|op| Some(function.location(op?).clone())).collect()
}

fn summarise_callees(module: &Ir, graph: &CallGraph) -> Summaries {
    let mut summaries = Summaries::new();
    for callee in graph.bottom_up().iter().flatten().filter(|&&op| graph.callers(op).next().is_some()) {
        if let Some((name, callee)) = module.symbol_name(*callee).zip(module.nested(*callee)) {
            summaries.extend(summarise(callee, &summaries).map(|summary| (name, summary)));
        }
    }
    summaries
}

/// Nothing, for a function that is only declared.
fn summarise(function: &Ir, summaries: &Summaries) -> Option<Contract> {
    let parameters = function.arguments(function.entry(function.function_body()?));
    let writes = first_writes(function, summaries);
    let reads_grid = |op| {
        let asks = function.is::<tile::ProgramId>(op) || function.is::<tile::NumPrograms>(op);
        asks || callee(function, op, summaries).is_some_and(|callee| callee.reads_grid)
    };
    let mut contract = Contract::default();
    contract
        .read_only
        .extend((0..writes.len()).filter(|&at| is_buffer(function.ty(parameters[at])) && writes[at].is_none()));
    contract.may_alias = function.attr(function.root(), tile::MAY_ALIAS).is_some();
    contract.reads_grid = entry::scratch_bytes(function).is_some() || function.walk(function.root()).any(reads_grid);
    Some(contract)
}

fn callee<'s>(function: &Ir, op: Op, summaries: &'s Summaries) -> Option<&'s Contract> {
    summaries.get(function.as_call(op)?.callee().path().last()?)
}

/// What counts is the parameter that a write goes through, whichever others share its memory.
fn first_writes(function: &Ir, summaries: &Summaries) -> Vec<Option<Op>> {
    let targets = |op| written(function, op, callee(function, op, summaries)).into_iter().map(move |to| (op, to));
    let (sources, writes): (_, Vec<_>) =
        (Sources::new(function), function.walk(function.root()).flat_map(targets).collect());
    let first = |(position, &ty)| {
        writes.iter().find(|&&(_, target)| is_buffer(ty) && sources.may_be(target, position)).map(|&(op, _)| op)
    };
    function.function_type().unwrap_or_default().0.iter().enumerate().map(first).collect()
}

/// The operands through which `op` may change memory, or whose addresses it gives away to whatever may do so later.
fn written(function: &Ir, op: Op, callee: Option<&Contract>) -> Vec<Value> {
    let effects = function.own_effects(op);
    let is_written = |&(position, operand): &(usize, Value)| match (callee, &effects) {
        (Some(callee), _) => !callee.read_only.contains(&position),
        (None, Some(effects)) => {
            let changes = [Effect::Write(None), Effect::Write(Some(operand)), Effect::Free(operand)];
            changes.iter().any(|effect| effects.contains(effect)) || gives_away(function, op, operand, effects)
        }
        (None, None) => true,
    };
    let operands = function.operands(op).iter().copied().enumerate();
    operands.filter(is_written).map(|(_, operand)| operand).filter(|&it| is_buffer(function.ty(it))).collect()
}

/// Whether `op` makes a number of the address in `operand`, or stores it. From there it cannot be followed.
fn gives_away(function: &Ir, op: Op, operand: Value, effects: &[Effect]) -> bool {
    let ty = function.ty(operand);
    let is_address = ty.is_memref() || tile::pointee(ty.element()).is_some() || llvm::address_space(ty).is_some();
    let writes = effects.iter().any(|effect| matches!(effect, Effect::Write(_)));
    is_address && writes && !effects.contains(&Effect::Read(Some(operand)))
        || function.get::<tile::Cast>(op).is_some_and(|cast| !is_buffer(cast.result) && !is_only_tested(function, op))
        || function.is::<llvm::PtrToInt>(op)
        || function.is::<memref::ExtractAlignedPointerAsIndex>(op)
}

/// Whether nothing but comparisons comes of the number that `op` gives, as in a test for null or for alignment.
fn is_only_tested(function: &Ir, op: Op) -> bool {
    let (mut pending, mut seen) = (vec![op], HashSet::new());
    while let Some(op) = pending.pop() {
        let gives_number = function.results(op).len() == 1 && !is_buffer(function.ty(function.result(op)));
        if !(gives_number && function.has(op, Traits::NoEffects)) {
            return false;
        }
        let users = function.users(function.result(op));
        pending.extend(users.filter(|&user| !function.is::<arith::CmpI>(user) && seen.insert(user)));
    }
    true
}

#[cfg(test)]
mod tests {
    use crate::Entry;

    fn contract(text: &str) -> (Vec<usize>, bool, bool) {
        let registry = crate::standard();
        let mut module = registry.parse(text, "test.mlir").unwrap();
        let contract = Entry::select(&registry, &mut module, None).unwrap().contract(&module).unwrap();
        (contract.read_only, contract.may_alias, contract.reads_grid)
    }

    #[test]
    fn the_examples_change_only_their_outputs() {
        assert_eq!(contract(include_str!("../../../examples/add.mlir")), (vec![0, 1], false, true));
        assert_eq!(contract(include_str!("../../../examples/matmul_f16.mlir")), (vec![0, 1], false, true));
        assert_eq!(contract(include_str!("../../../examples/graph/blur.mlir")), (vec![0], false, false));
    }

    #[test]
    fn writes_are_followed_through_calls_and_choices() {
        let text = "
          func.func @put(%from: memref<i32>, %to: memref<i32>) {
            %id = tile.program_id 0
            memref.store %id, %to[] : memref<i32>
            return
          }
          func.func @main(%a: memref<i32>, %b: memref<i32>, %c: i1) attributes {tile.may_alias} {
            %either = arith.select %c, %a, %b : memref<i32>
            call @put(%a, %b) : (memref<i32>, memref<i32>) -> ()
            return
          }";
        assert_eq!(contract(text), (vec![0], true, true));
        assert_eq!(contract(&text.replace("@put(%a, %b)", "@put(%a, %either)")), (vec![], true, true));
    }

    #[test]
    fn a_buffer_whose_address_is_given_away_may_be_written() {
        let as_number = "
          func.func @put(%address: i64, %x: i32) {
            %to = tile.cast %address : i64 to !tile.ptr<i32>
            tile.store %x, %to : !tile.ptr<i32>
            return
          }
          func.func @main(%from: !tile.ptr<i32>, %to: !tile.ptr<i32>) {
            %x = tile.load %from : !tile.ptr<i32>
            %address = tile.cast %to : !tile.ptr<i32> to i64
            call @put(%address, %x) : (i64, i32) -> ()
            return
          }";
        let in_memory = "
          func.func @put(%table: memref<memref<i32>>, %x: i32) {
            %to = memref.load %table[] : memref<memref<i32>>
            memref.store %x, %to[] : memref<i32>
            return
          }
          func.func @main(%from: memref<i32>, %to: memref<i32>) {
            %x = memref.load %from[] : memref<i32>
            %table = memref.alloca() : memref<memref<i32>>
            memref.store %to, %table[] : memref<memref<i32>>
            call @put(%table, %x) : (memref<memref<i32>>, i32) -> ()
            return
          }";
        assert_eq!([as_number, in_memory].map(|text| contract(text).0), [[0], [0]]);
    }

    #[test]
    fn a_buffer_that_is_only_tested_and_read_is_not_written_by_a_choice_among_others() {
        let text = "
          func.func @main(%from: !tile.ptr<i32>, %left: !tile.ptr<i32>, %right: !tile.ptr<i32>, %mask: i64) {
            %address = tile.cast %from : !tile.ptr<i32> to i64
            %low = arith.andi %address, %mask : i64
            %is_odd = arith.cmpi eq, %low, %mask : i64
            %to = arith.select %is_odd, %left, %right : !tile.ptr<i32>
            %x = tile.load %from : !tile.ptr<i32>
            tile.store %x, %to : !tile.ptr<i32>
            return
          }";
        assert_eq!(contract(text).0, [0]);
    }
}
