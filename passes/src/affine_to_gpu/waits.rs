//! Making the host wait for the device before it touches memory.

use tegula_dialects::gpu::{LaunchFunc, Wait};
use tegula_ir::limits::recurse;
use tegula_ir::{Block, Builder, Effect, Ir, Op, Traits};

/// Puts a `gpu.wait` before each op that may reach a buffer while a launch is under way.
pub(super) fn place(ir: &mut Ir) {
    let blocks = ir.function_body().map_or_else(Vec::new, |body| ir.blocks(body).to_vec());
    blocks.into_iter().for_each(|block| place_in(ir, block));
}

fn may_launch(ir: &Ir, op: Op) -> bool {
    ir.is::<LaunchFunc>(op) || ir.as_call(op).is_some()
}

/// At the start of a block the buffers may be the device's, since a function's arguments start there.
fn place_in(ir: &mut Ir, block: Block) {
    let mut is_busy = true;
    for op in ir.ops(block).collect::<Vec<_>>() {
        if ir.walk(op).any(|inner| may_launch(ir, inner)) {
            let blocks: Vec<Block> = ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).copied().collect();
            blocks.into_iter().for_each(|inner| recurse(|| place_in(ir, inner)));
            is_busy = true;
            continue;
        }
        let is_apart = |effect| matches!(effect, Effect::Allocate | Effect::Free(_));
        if is_busy && !ir.is::<LaunchFunc>(op) && !ir.has(op, Traits::Terminator) && !ir.all_effects(op, is_apart) {
            Builder::before(ir, op).build(Wait { after: Vec::new(), token: None });
            is_busy = false;
        }
        is_busy |= may_launch(ir, op);
    }
}
