//! The loops of a scan.
//!
//! Along the last axis the total is carried round the loop. Floats go four at a time, so that only one op in four
//! waits for the one before. Along any other axis the total is read back, and the loops inside are free for vectors:
//!
//! ```text
//! for i in 0..n / 4                                  for i in 0..1, j   r[i, j] = x[i, j]
//!   r[4i]     = total + x[4i]                        for i in 1..n, j   r[i, j] = r[i - 1, j] + x[i, j]
//!   r[4i + 1] = total + (x[4i] + x[4i + 1])
//!   ...
//! ```

use tegula_dialects::graph::Scan;
use tegula_dialects::{affine, arith};
use tegula_ir::{AffineExpr, AffineMap, Builder, Name, Op, Value};
use tegula_loops::sets::Index;

use super::intervals::Range;
use super::names::loop_names;
use super::nests::{Buffer, Emitter};

/// How many floats are combined among themselves before they meet the total. An add takes up to this many cycles.
const GROUP: i64 = 4;

/// What the nests of one scan share.
struct Scanner<'a> {
    emitter: &'a Emitter<'a>,
    scan: &'a Scan,
    source: &'a Buffer,
    target: &'a Buffer,
    loops: Vec<(&'a Range, Name)>,
    /// The size of the axis.
    length: Value,
}

impl Emitter<'_> {
    pub(super) fn scan(&mut self, b: &mut Builder, op: Op, scan: &Scan) {
        let (ranges, name) = (&self.bounds.boxes[&op], self.buffers[&b.result(op)].name);
        let is_last = scan.axis + 1 == ranges.len();
        let group = if is_last && scan.kind.is_float() { GROUP } else { 1 };
        let mut claim = |suffix| self.names.claim(&format!("{name}{suffix}"));
        let in_group: Vec<Name> = std::iter::once(name).chain((1..group).map(|_| claim(""))).collect();
        let edge = claim(if is_last { "_rest" } else { "_init" });
        let scanner = Scanner {
            emitter: self,
            scan,
            source: &self.buffers[&scan.source],
            target: &self.buffers[&b.result(op)],
            loops: ranges.iter().zip(loop_names(b, op)).collect(),
            length: self.bounds.unknowns.value(b, &ranges[scan.axis].upper),
        };
        if is_last {
            scanner.carrying(b, &in_group, edge)
        } else {
            scanner.reading_back(b, edge, name)
        }
        b.erase(op);
    }
}

impl Scanner<'_> {
    /// `index`, moved along the axis to the element that has the turn `index * scale + offset`.
    fn element(&self, b: &mut Builder, index: &[Value], scale: i64, offset: i64) -> Vec<Value> {
        let (turn, mut moved) = (AffineExpr::Dim(0) * scale + offset, index.to_vec());
        let (place, symbols) =
            if self.scan.reverse { (AffineExpr::Symbol(0) - turn + -1, vec![self.length]) } else { (turn, Vec::new()) };
        let (map, operands) = (AffineMap::new(1, symbols.len(), vec![place]), [vec![index[self.scan.axis]], symbols]);
        moved[self.scan.axis] = b.value(affine::Apply { map, operands: operands.concat() });
        moved
    }

    /// `in_group` names the store of each element of a group, and `rest` that of those which are left over.
    fn carrying(&self, b: &mut Builder, in_group: &[Name], rest: Name) {
        let (&(whole, name), outer) = self.loops.split_last().expect("a scan has an axis");
        let groups = Range::below(whole.upper.clone().floor_div(in_group.len() as i64));
        let left_over = Range { lower: groups.upper.clone() * in_group.len() as i64, upper: whole.upper.clone() };
        let identity = b.value(arith::Constant { value: self.scan.kind.identity(b.ty(self.target.memref).element()) });
        self.emitter.nest(b, outer, &[], &[], &mut |b, row, _| {
            let run = |b: &mut Builder, range: &Range, start, stores: &[Name]| {
                let body = &mut |b: &mut Builder, index: &[Value], total: &[Value]| {
                    vec![self.group(b, index, total[0], stores)]
                };
                self.emitter.nest(b, &[(range, name)], row, &[start], body)[0]
            };
            let total = run(b, &groups, identity, in_group);
            if in_group.len() > 1 {
                run(b, &left_over, total, &[rest]);
            }
            Vec::new()
        });
    }

    /// Scans the group at `index` on from `before`, and gives its last total.
    fn group(&self, b: &mut Builder, index: &[Value], before: Value, stores: &[Name]) -> Value {
        let (kind, mut own, mut total) = (self.scan.kind, None, before);
        for (offset, &name) in (0..).zip(stores) {
            let here = self.element(b, index, stores.len() as i64, offset);
            let element = self.emitter.load(b, self.source, &here);
            let partial = own.map_or(element, |own| kind.combine(b, own, element));
            (own, total) = (Some(partial), kind.combine(b, before, partial));
            self.emitter.store(b, total, self.target, &here, name);
        }
        total
    }

    fn reading_back(&self, b: &mut Builder, init: Name, name: Name) {
        let (emitter, length) = (self.emitter, &self.loops[self.scan.axis].0.upper);
        let over = |b: &mut Builder, range: Range, body: &dyn Fn(&mut Builder, &[Value])| {
            let mut loops = self.loops.clone();
            loops[self.scan.axis].0 = &range;
            emitter.nest(b, &loops, &[], &[], &mut |b, index, _| {
                body(b, index);
                Vec::new()
            });
        };
        if self.source.memref != self.target.memref {
            over(b, Range::below(Index::least([length.clone(), 1.into()])), &|b, index| {
                let first = self.element(b, index, 1, 0);
                let element = emitter.load(b, self.source, &first);
                emitter.store(b, element, self.target, &first, init);
            });
        }
        over(b, Range { lower: 1.into(), upper: length.clone() }, &|b, index| {
            let [before, here] = [-1, 0].map(|offset| self.element(b, index, 1, offset));
            let (total, element) = (emitter.load(b, self.target, &before), emitter.load(b, self.source, &here));
            let total = self.scan.kind.combine(b, total, element);
            emitter.store(b, total, self.target, &here, name);
        });
    }
}
