//! Works out a function's [`Contract`] from its source.
//!
//! Functions are summarised from callees to callers. Where it is not known which buffer a write goes to, it counts
//! against all that it may reach.

use std::collections::HashMap;

use tegula_dialects::{llvm, memref, tile};
use tegula_ir::{Effect, Ir, Name, Op, Type, Value};
use tegula_passes::analysis::{CallGraph, Origins};
use tegula_runtime::Contract;

use crate::entry;

/// The contracts that are known so far, by the function's name.
type Summaries = HashMap<Name, Contract>;

/// The contract of `function`, which is in `module`.
pub(crate) fn of(module: &Ir, function: &Ir) -> Contract {
    let mut summaries = Summaries::new();
    let graph = CallGraph::new(module);
    for callee in graph.bottom_up().iter().flatten().filter(|&&op| graph.callers(op).next().is_some()) {
        if let Some((name, callee)) = module.symbol_name(*callee).zip(module.nested(*callee)) {
            summaries.extend(summarise(callee, &summaries).map(|summary| (name, summary)));
        }
    }
    let mut contract = summarise(function, &summaries).unwrap_or_default();
    // A recursive function was summarised before some of those that it calls.
    let mut recursive = graph.bottom_up().iter().flatten().filter(|&&op| graph.is_recursive(op));
    contract.reads_grid |= recursive.any(|&op| module.symbol_name(op).is_some_and(|name| summaries[&name].reads_grid));
    contract
}

/// Nothing, for a function that is only declared.
fn summarise(function: &Ir, summaries: &Summaries) -> Option<Contract> {
    let parameters = function.arguments(function.entry(function.function_body()?));
    let may_alias = function.attr(function.root(), tile::MAY_ALIAS).is_some();
    // What counts is the parameter that a write goes through, whichever others share its memory.
    let mut distinct = function.clone();
    distinct.set_attr(distinct.root(), tile::MAY_ALIAS, None);
    let origins = Origins::new(&distinct, true);

    let mut contract = Contract::default();
    contract.read_only = (0..parameters.len()).filter(|&at| is_buffer(function.ty(parameters[at]))).collect();
    contract.may_alias = may_alias;
    contract.reads_grid = entry::scratch_bytes(function).is_some();
    for op in function.walk(function.root()) {
        let callee = function.as_call(op).and_then(|call| summaries.get(call.callee().path().last()?));
        let asks = function.is::<tile::ProgramId>(op) || function.is::<tile::NumPrograms>(op);
        contract.reads_grid |= asks || callee.is_some_and(|callee| callee.reads_grid);
        for target in written(function, op, callee) {
            contract.read_only.retain(|&at| !origins.may_alias(target, parameters[at]));
        }
    }
    Some(contract)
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
        || function.get::<tile::Cast>(op).is_some_and(|cast| !is_buffer(cast.result))
        || function.is::<llvm::PtrToInt>(op)
        || function.is::<memref::ExtractAlignedPointerAsIndex>(op)
}

/// Whether a value of type `ty` can lead to memory.
fn is_buffer(ty: Type) -> bool {
    let element = if ty.is_tensor() || ty.is_vector() { ty.element() } else { ty };
    !element.is_int_or_index() && !element.is_float()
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
        assert_eq!(contract(include_str!("../../examples/add.mlir")), (vec![0, 1], false, true));
        assert_eq!(contract(include_str!("../../examples/matmul_f16.mlir")), (vec![0, 1], false, true));
        assert_eq!(contract(include_str!("../../examples/graph/blur.mlir")), (vec![0], false, false));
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
}
