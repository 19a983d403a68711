//! A host function that needs only sizes, and so can be run before there is any data.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use tegula_dialects::{cf, gpu, memref};
use tegula_ir::{Builder, Effect, Ir, Name, Op, Result, Traits, TypeKind};
use tegula_runtime::program::{Executable, Operand};

use super::rehearsal::{Rehearsal, Reserve};
use crate::Entry;

/// So many rehearsals are remembered.
const REMEMBERED: usize = 64;

/// All that a host function can know of its operands: their numbers, sizes and strides.
type Key = Vec<u64>;

pub(super) struct Host {
    module: Ir,
    entry: Entry,
    /// The latest to be used is first.
    recent: Mutex<VecDeque<(Key, Arc<Rehearsal>)>>,
}

impl Host {
    pub(super) fn new(mut module: Ir, entry: &Entry) -> Result<Self> {
        let name = Name::new(&entry.signature().name);
        module.for_each_child(false, |function| {
            if function.symbol_name(function.root()) != Some(name) {
                return Ok(());
            }
            let (root, ops) = (function.root(), function.all_ops());
            ops.into_iter().filter(|&op| op != root).try_for_each(|op| prepare(function, op, name))
        })?;
        Ok(Self { module, entry: entry.clone(), recent: Mutex::default() })
    }

    /// What it does with `operands`, which must suit its signature.
    pub(super) fn rehearse(&self, code: &Executable, operands: &[Operand]) -> Result<Arc<Rehearsal>> {
        let mut key = Key::new();
        for operand in operands {
            match operand {
                Operand::Scalar(number) => key.push(number.bits()),
                Operand::View(view) => {
                    key.push(view.shape.len() as u64);
                    key.extend(view.shape.iter().map(|&size| size as u64));
                    key.extend(view.strides.iter().map(|&stride| stride as u64));
                }
            }
        }
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let known = {
            let mut recent = recent();
            recent.iter().position(|(own, _)| *own == key).and_then(|position| recent.remove(position))
        };
        let rehearsal = match known {
            Some((_, rehearsal)) => rehearsal,
            None => Rehearsal::of(&self.module, &self.entry, code, operands)?.into(),
        };
        let mut recent = recent();
        recent.truncate(REMEMBERED - 1);
        recent.push_front((key, rehearsal.clone()));
        Ok(rehearsal)
    }
}

/// Makes an op of the function `name` do without memory, or refuses it.
fn prepare(ir: &mut Ir, op: Op, name: Name) -> Result {
    let allocation = ir.get(op).map(|memref::Alloc { sizes, result, .. }| (sizes, result));
    let allocation = allocation.or_else(|| ir.get(op).map(|memref::Alloca { sizes, result, .. }| (sizes, result)));
    let is_harmless = |effect: &Effect| *effect == Effect::Output && ir.is::<cf::Assert>(op);
    let is_apart = || ir.own_effects(op).is_some_and(|effects| effects.iter().all(is_harmless));
    match allocation {
        Some((sizes, result)) if matches!(result.kind(), TypeKind::MemRef { layout: None, .. }) => {
            let reserved = Builder::before(ir, op).value(Reserve { sizes, result });
            ir.replace_uses(ir.result(op), reserved);
            ir.erase(op);
        }
        // A program knows when a temporary ends. And whatever a wait is there for is refused by its own name.
        _ if ir.is::<memref::Dealloc>(op) || ir.is::<gpu::Wait>(op) && ir.results(op).len() == 0 => ir.erase(op),
        _ if ir.is::<gpu::LaunchFunc>(op) || ir.has(op, Traits::Terminator) => {}
        _ if is_apart() && !ir.is::<memref::GetGlobal>(op) => {}
        _ => {
            let message =
                format!("`@{name}` leaves `{}` on the host, which a program for a GPU cannot run", ir.name(op));
            return Err(ir.error(op, message).help("its host may only work out sizes, allocate, assert and launch"));
        }
    }
    Ok(())
}
