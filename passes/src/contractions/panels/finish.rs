//! What becomes of a finished sum: the statements before it run, it is added in, and the statements after it run.
//!
//! Each element is stored once, at the end. Until then, a statement that reads what another wrote takes that value.

use indexmap::IndexMap;
use tegula_dialects::arith::Build as _;
use tegula_dialects::tile;
use tegula_ir::{Builder, Value};
use tegula_loops::tree::{Access, Action, Statement, Term};

use super::line::Range;
use super::numbers::{Numbers as _, each};
use super::pack::Rows;
use super::{Block, Panels};
use crate::contractions::frame::Frame;
use crate::contractions::place::Place;

/// The elements that have been written so far.
type Written<'a> = IndexMap<&'a Access, Value>;

impl Panels<'_> {
    /// Finishes the elements of a strip of `block`.
    pub(super) fn finish(&self, b: &mut Builder, block: &Block, strip: Range, sums: Rows) {
        let first = b.plus(block.rows.start, strip.start);
        each(b, 0, strip.count, 1, |b, row| {
            let position = b.plus(first, row);
            let place = self.rows.enter(b, &block.place, position);
            self.columns.in_lanes(b, &place, block.columns, self.lanes, |b, place, column| {
                let address = sums.at(b, row, column);
                let sum = self.load(b, address, self.element);
                self.finish_element(b, place, sum);
            });
        });
    }

    fn finish_element(&self, b: &mut Builder, place: &Place, sum: Value) {
        let (contraction, mut written) = (self.contraction, Written::new());
        contraction.before.iter().for_each(|statement| run(b, place, statement, &mut written));
        let start = frame(place, &contraction.statement, &written).term(b, contraction.accumulator);
        let total = match () {
            () if b.constant(start).and_then(|start| start.as_bits()) == Some(0) => sum,
            () if self.element.is_float() => b.addf(start, sum),
            () => b.addi(start, sum),
        };
        written.insert(&contraction.target, total);
        contraction.after.iter().for_each(|statement| run(b, place, statement, &mut written));
        for (access, value) in written.into_iter().filter(|(access, _)| !self.unseen.contains(&access.buffer)) {
            let pointer = Frame::scalar(place, &contraction.statement).pointers(b, access);
            b.build(tile::Store::new(pointer, value, None));
        }
    }
}

fn frame<'a>(place: &'a Place<'a>, statement: &'a Statement, written: &Written) -> Frame<'a> {
    let known = |term: &Term| if let Term::Load(access, _) = term { written.get(access).copied() } else { None };
    Frame { terms: statement.terms.iter().map(known).collect(), ..Frame::scalar(place, statement) }
}

fn run<'a>(b: &mut Builder, place: &Place, statement: &'a Statement, written: &mut Written<'a>) {
    let Action::Store(target, value) = &statement.action else { unreachable!("a contraction's statements store") };
    let value = frame(place, statement, written).term(b, *value);
    written.insert(target, value);
}
