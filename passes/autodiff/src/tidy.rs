//! Shares what is computed twice, and erases what is not used, down to single results of a definition.

use rustc_hash::FxHashMap;
use tegula_dialects::graph::{Define, Names, Read};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, Block, Builder, Ir, Name, Op, Type, Value};

use crate::nest::top;
use crate::subscripts::compose;

/// The name, operands, attributes and result types of an op with no regions.
type Key = (&'static str, Vec<Value>, Vec<(Name, Attr)>, Vec<Type>);

pub(crate) fn tidy(ir: &mut Ir) {
    let block = top(ir);
    prune(ir, block);
    share(ir, block, FxHashMap::default());
    prune(ir, block);
}

/// The blocks of an op's regions, but for those that jump to one another.
fn blocks(ir: &Ir, op: Op) -> Vec<Block> {
    ir.regions(op)
        .iter()
        .filter_map(|&region| if let &[block] = ir.blocks(region) { Some(block) } else { None })
        .collect()
}

fn share(ir: &mut Ir, block: Block, mut known: FxHashMap<Key, Op>) {
    for op in ir.ops(block).collect::<Vec<_>>() {
        for inner in blocks(ir, op) {
            recurse(|| share(ir, inner, known.clone()));
        }
        if let Some(read) = ir.get::<Read>(op) {
            let composed = compose(ir, &read);
            ir.update(op, |read| *read = composed);
        }
        if ir.regions(op).is_empty() && ir.results(op).len() > 0 && ir.is_effect_free(op) {
            let key = (ir.name(op), ir.operands(op).to_vec(), ir.attrs(op).to_vec(), ir.result_types(op));
            let first = *known.entry(key).or_insert(op);
            if first != op {
                ir.replace(op, &ir.results(first).to_vec());
            }
        }
    }
}

fn prune(ir: &mut Ir, block: Block) {
    for op in ir.ops(block).collect::<Vec<_>>().into_iter().rev() {
        if ir.is_dead(op) {
            ir.erase(op);
            continue;
        }
        let op = without_unused_results(ir, op);
        for inner in blocks(ir, op) {
            recurse(|| prune(ir, inner));
        }
    }
}

fn without_unused_results(ir: &mut Ir, op: Op) -> Op {
    let Some(define) = ir.get::<Define>(op).filter(|_| !ir.results(op).all(|result| ir.is_used(result))) else {
        return op;
    };
    let pairs = ir.results(op).zip(ir.yielded(define.body).iter().copied());
    let (used, elements): (Vec<Value>, Vec<Value>) = pairs.filter(|&(result, _)| ir.is_used(result)).unzip();
    ir.set_operands(ir.terminator(ir.entry(define.body)), &elements);
    let (body, results) = (ir.take_region(define.body), ir.types(&used));
    let new = Builder::before(ir, op).build(Define { body, results, names: Names::default(), ..define });
    used.into_iter().zip(ir.results(new)).for_each(|(old, new)| ir.replace_uses(old, new));
    ir.erase(op);
    new
}
