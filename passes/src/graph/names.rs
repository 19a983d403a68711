//! The names by which schedules know stages and their loops.

use rustc_hash::FxHashMap;
use tegula_dialects::graph::{Define, Names, Reduce, Scan, Scatter};
use tegula_ir::{Ir, Name, Op};

/// The attribute that names a loop, a store or an allocation.
pub(super) const NAME: &str = "schedule.name";

/// The names that are in use in one scope, each with the last number that has been put after it.
#[derive(Default)]
pub(super) struct Namer(FxHashMap<Name, u32>);

impl Namer {
    /// `wanted`, with a number after it if that is taken.
    pub(super) fn claim(&mut self, wanted: &str) -> Name {
        let (stem, mut name) = (Name::new(wanted), Name::new(wanted));
        while self.0.contains_key(&name) {
            let number = self.0.entry(stem).and_modify(|number| *number += 1).or_default();
            name = Name::new(&format!("{stem}_{number}"));
        }
        self.0.insert(name, 0);
        name
    }

    fn claim_loops(&mut self, ir: &Ir, op: Op) -> Vec<Name> {
        let rank = |body| ir.arguments(ir.entry(body)).len();
        let (axes, rank) = match () {
            () if let Some(Define { axes, body, .. }) = ir.get(op) => (axes, rank(body)),
            () if let Some(Reduce { axes, body, .. }) = ir.get(op) => (axes, rank(body)),
            () if let Some(Scatter { axes, body, .. }) = ir.get(op) => (axes, rank(body)),
            () if let Some(Scan { source, .. }) = ir.get(op) => (Names::default(), ir.ty(source).rank()),
            () => return Vec::new(),
        };
        let name = |axis| {
            let is_free = |letter: &Name| !self.0.contains_key(letter) && !axes.0.contains(letter);
            let letter = || ('i'..='z').map(|letter| Name::new(&letter.to_string())).find(is_free);
            let wanted = axes.get(axis).or_else(letter);
            self.claim(wanted.map_or("i", Name::as_str))
        };
        (0..rank).map(name).collect()
    }
}

/// A name for each index of a stage or a reduction, which no index around it has. The default is the first free letter
/// from `i` on.
pub(super) fn loop_names(ir: &Ir, op: Op) -> Vec<Name> {
    let (mut namer, nest) = (Namer::default(), ir.ancestors(op).collect::<Vec<_>>());
    nest.into_iter().rev().fold(Vec::new(), |_, op| namer.claim_loops(ir, op))
}
