//! Tiles that pass through control flow. Each [channel](tegula_ir::Channel) gets one buffer, which its sources are
//! copied into.
//!
//! A tile that a loop yields is worked out straight into the carried buffer when nothing needs the old contents any
//! more, so an accumulator is updated in place.

use tegula_ir::{Builder, Ir, Op, Traits, Value};

use super::scratch::Buffer;
use super::{Lowering, is_tile};

impl Lowering {
    /// Gives a buffer to each tile that `op` carries or gives.
    pub(super) fn open_channels(&mut self, b: &mut Builder, op: Op) {
        for channel in b.channels(op) {
            let Some(ty) = channel.targets.first().map(|&target| b.ty(target)).filter(|ty| ty.is_tensor()) else {
                continue;
            };
            let buffer = self.allocate(b, ty);
            self.buffers.extend(channel.targets.iter().map(|&target| (target, buffer)));
            for source in &channel.sources {
                self.passed.entry(source.op).or_default().push((b.operands(source.op)[source.position], buffer));
            }
            self.channels.push(channel);
        }
    }

    /// Copies the tiles that `op` passes on, and says whether those are all its tiles.
    pub(super) fn pass_on(&mut self, b: &mut Builder, op: Op) -> bool {
        let copies = self.passed.remove(&op).unwrap_or_default();
        // Carried tiles that change places are first set aside, or one would be written over before it was read.
        let mut set_aside = Vec::new();
        for &(source, _) in &copies {
            let is_overwritten =
                |held: &Buffer| copies.iter().any(|(other, target)| target == held && *other != source);
            if let Some(held) = self.buffers.get(&source).copied().filter(is_overwritten) {
                let spare = self.allocate(b, held.tile);
                self.copy(b, source, spare);
                self.buffers.insert(source, spare);
                set_aside.push((source, held));
            }
        }
        copies.iter().for_each(|&(source, target)| self.copy(b, source, target));
        self.buffers.extend(set_aside);
        b.operands(op).iter().filter(|&&value| is_tile(b, value)).count() == copies.len()
    }

    /// The buffer to work `tile` out into. The nest reads each element of `aligned` only to make the one at the same
    /// position, and reads `scattered` in any order.
    pub(super) fn destination(&self, b: &mut Builder, tile: Value, aligned: &[Value], scattered: &[Value]) -> Buffer {
        let ty = b.ty(tile);
        self.carried_buffer(b, tile, aligned, scattered).unwrap_or_else(|| self.allocate(b, ty))
    }

    fn carried_buffer(&self, ir: &Ir, tile: Value, aligned: &[Value], scattered: &[Value]) -> Option<Buffer> {
        let (op, block) = (ir.defining_op(tile)?, ir.defining_block(tile)?);
        // Each result has a nest of its own, and a later one still reads the old contents.
        if ir.results(op).last() != Some(tile) {
            return None;
        }
        let &(_, buffer) = self.passed.get(&ir.terminator(block))?.iter().find(|(source, _)| *source == tile)?;
        let old = *ir.arguments(block).iter().find(|argument| self.buffers.get(argument) == Some(&buffer))?;
        let is_done = |&site: &Op| ir.ancestor_in(block, site).is_some_and(|site| site == op || ir.is_before(site, op));
        let moves = self.expression(ir, aligned).into_iter().filter(|&op| !ir.has(op, Traits::Elementwise));
        let scattered: Vec<Value> = moves.flat_map(|op| ir.operands(op)).chain(scattered).copied().collect();
        let reads_old = |op: Op| ir.operands(op).contains(&old);
        let is_scattered = scattered.contains(&old) || self.expression(ir, &scattered).into_iter().any(reads_old);
        (self.plan.sites(old).iter().all(is_done) && !is_scattered).then_some(buffer)
    }
}
