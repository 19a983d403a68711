//! Which ops of a function enter e-graphs, and which of them share one.
//!
//! Ops share a *scope* if equal operands give them equal results. That holds across loops and branches, but an op that
//! may do anything, such as a kernel launch, may run its regions somewhere else, so each of those is a scope of its
//! own. A scope that is too large for one graph is cut into *windows*, between expressions where that is possible.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tegula_dialects::llvm::Freeze;
use tegula_ir::limits::recurse;
use tegula_ir::{Block, Dominance, Ir, Op, Region, Traits};

use crate::cleanup::Spelling;

/// How many ops share an e-graph. With the work on each bounded, the pass is linear in the size of a function.
pub(super) const WINDOW: usize = 512;

/// Whether the op's results follow from its operands alone. Two freezes of equal numbers differ if one is poison.
pub(super) fn is_expression(ir: &Ir, op: Op) -> bool {
    let is_closed = || match ir.regions(op) {
        [] => ir.has(op, Traits::NoEffects),
        _ => Spelling::of(ir, op).is_some() && ir.is_effect_free(op),
    };
    ir.results(op).len() > 0 && !ir.has(op, Traits::Terminator) && !ir.is::<Freeze>(op) && is_closed()
}

pub(super) struct Survey {
    pub(super) dominance: Arc<Dominance>,
    /// The expressions of each scope, each after its operands. Constants are left out.
    pub(super) scopes: Vec<Vec<Op>>,
    /// The scope of each block whose ops may enter a graph.
    block_scopes: Vec<Option<u32>>,
    /// The reachable terminators that lead to each block.
    predecessors: FxHashMap<Block, Vec<Op>>,
}

impl Survey {
    pub(super) fn new(ir: &Ir) -> Self {
        let mut survey = Self {
            dominance: ir.analysis(),
            scopes: Vec::new(),
            block_scopes: vec![None; ir.block_capacity()],
            predecessors: FxHashMap::default(),
        };
        survey.add_regions(ir, ir.root(), None);
        survey
    }

    pub(super) fn scope_of(&self, ir: &Ir, op: Op) -> Option<u32> {
        *self.block_scopes.get(ir.parent_block(op)?.index())?
    }

    pub(super) fn predecessors(&self, block: Block) -> &[Op] {
        self.predecessors.get(&block).map_or(&[], Vec::as_slice)
    }

    fn add_regions(&mut self, ir: &Ir, op: Op, outer: Option<u32>) {
        // A mask changes what the ops under it mean, and without an order an op may use its own result.
        let is_closed =
            ir.has(op, Traits::Qualifier) || ir.has(op, Traits::GraphRegions) || !ir.info(op).is_registered();
        for &region in ir.regions(op) {
            let scope = (!is_closed).then(|| {
                outer.filter(|_| ir.own_effects(op).is_some()).unwrap_or_else(|| {
                    self.scopes.push(Vec::new());
                    self.scopes.len() as u32 - 1
                })
            });
            recurse(|| self.add_region(ir, region, scope));
        }
    }

    /// Going down the dominator tree leaves out unreachable blocks, in which ops may use each other in a cycle.
    fn add_region(&mut self, ir: &Ir, region: Region, scope: Option<u32>) {
        let mut pending = Vec::from_iter(ir.blocks(region).first().copied());
        while let Some(block) = pending.pop() {
            self.block_scopes[block.index()] = scope;
            for op in ir.ops(block) {
                self.add_regions(ir, op, scope);
                ir.successors(op).iter().for_each(|&next| self.predecessors.entry(next).or_default().push(op));
                if let Some(scope) = scope.filter(|_| is_expression(ir, op) && !ir.has(op, Traits::Constant)) {
                    self.scopes[scope as usize].push(op);
                }
            }
            pending.extend(self.dominance.children(block).iter().rev());
        }
    }
}

/// Cuts a scope's ops into windows, each in the order of `ops` and after those that it needs.
///
/// An op goes with the first whole expression that uses it, however far apart the two are in the text.
pub(super) fn windows(ir: &Ir, ops: &[Op]) -> Vec<Vec<Op>> {
    if ops.len() <= WINDOW {
        return Vec::from_iter((!ops.is_empty()).then(|| ops.to_vec()));
    }
    let positions: FxHashMap<Op, usize> = ops.iter().copied().zip(0..).collect();
    let is_whole =
        |&op: &Op| ir.results(op).flat_map(|result| ir.users(result)).all(|user| !positions.contains_key(&user));
    let (mut windows, mut is_taken) = (vec![Vec::new()], vec![false; ops.len()]);
    for last in (0..ops.len()).filter(|&position| is_whole(&ops[position])) {
        let (mut expression, mut pending) = (Vec::new(), vec![(last, false)]);
        while let Some((position, is_ready)) = pending.pop() {
            if is_ready {
                expression.push(position);
            } else if !std::mem::replace(&mut is_taken[position], true) {
                pending.push((position, true));
                let operands = ir.operands(ops[position]).iter().rev().filter_map(|&value| ir.defining_op(value));
                pending.extend(operands.filter_map(|op| Some((*positions.get(&op)?, false))));
            }
        }
        for part in expression.chunks(WINDOW) {
            match windows.last_mut().filter(|window| window.len() + part.len() <= WINDOW) {
                Some(window) => window.extend(part),
                None => windows.push(part.to_vec()),
            }
        }
    }
    let in_order = |mut window: Vec<usize>| {
        window.sort_unstable();
        window.into_iter().map(|position| ops[position]).collect()
    };
    windows.into_iter().map(in_order).collect()
}
