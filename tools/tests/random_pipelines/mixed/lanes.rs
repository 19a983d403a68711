//! Loops for the lanes of a vector, which load through tables of subscripts and in every other pattern.
//!
//! Each iteration has its own place `%at`, and writes only there, so whatever mark a loop has is right.

use tegula::runtime::DType;

use super::numbers::Contents;
use super::{INTEGERS, Style, Type, Writer, spell};
use crate::case::Draft;

const STYLE: Style = Style { leaf: Writer::lane_leaf, compound: Writer::lane_op, controls: 4 };

const INDEX: Type = Type { element: DType::Index, shape: Vec::new() };

pub fn draft(seed: u64) -> Draft {
    let mut writer = Writer::new(seed, STYLE);
    let (start, end) = writer.pick(&[
        ("%row = arith.constant 0 : index", ""),
        ("%row = arith.constant 0 : index", ""),
        ("affine.for %row = 0 to %few {", "}"),
        ("affine.parallel (%row) = (0) to (symbol(%few)) {", "} {schedule.mode = \"cores\"}"),
    ]);
    writer.text.line(start.into());
    writer.lanes();
    writer.text.line(end.into());
    writer.finish(memref, [1; 3])
}

fn memref(element: DType) -> String {
    format!("memref<?x{}>", spell(element))
}

impl Writer {
    fn lanes(&mut self) {
        let (lower, upper) = (self.pick(&[0, 0, 0, 1, 3]), self.pick(&["%many", "%many", "32", "37"]));
        let (lanes, step) = (self.pick(&[2, 4, 4, 8, 8, 16, 32]), self.pick(&[1, 1, 1, 1, 1, 2]));
        let mark = format!("{{schedule.mode = \"vector\", schedule.factor = {lanes}}}");
        let header = format!("affine.for %i = {lower} to {upper} step {step}");
        let kind = self.rng.u8(..8);
        match kind {
            0 => self.text.line(format!("affine.parallel (%i) = ({lower}) to (symbol(%many)) {{")),
            1 | 2 => return self.total(&header, &mark),
            _ => self.text.line(header + " {"),
        }
        self.enter();
        for _ in 0..self.rng.u8(1..3) {
            self.statement();
        }
        self.text.line(format!("}} {}", if kind > 3 { &mark } else { "" }));
    }

    fn enter(&mut self) {
        self.text.line("%at = affine.apply affine_map<(row, i) -> (row * 80 + i)>(%row, %i)".into());
        self.scope.indices.push("%i".into());
    }

    /// A loop that carries a reduction.
    fn total(&mut self, header: &str, mark: &str) {
        let ty = Type::scalar(self.element());
        let (first, operator) = (self.any_constant(&ty), self.combiner(ty.element));
        self.text.line(format!("%total = {header} iter_args(%so_far = {first}) -> {ty} {{"));
        self.enter();
        let value = self.value(&ty, 2);
        let (next, buffer) = (self.binary(operator, "%so_far", &value, &ty), self.buffer(ty.element, Contents::Output));
        self.text.line(format!("affine.yield {next} : {ty}\n}} {mark}"));
        self.text.line(format!("affine.store %total, {buffer}[%row] : {}", memref(ty.element)));
    }

    fn statement(&mut self) {
        if self.one_in(6) {
            let condition = self.comparison(&Type::scalar(DType::Bool), 0);
            self.text.line(format!("scf.if {condition} {{"));
            self.scoped(Self::statement);
            return self.text.line("}".into());
        }
        let (ty, depth) = (Type::scalar(self.element()), self.rng.u32(..3));
        let (value, buffer) = (self.value(&ty, depth), self.buffer(ty.element, Contents::Output));
        let place = self.pick(&["%at", "%at", "%at", "%at * 2 + 1", "%at * 3", "300 - %at"]);
        self.text.line(format!("affine.store {value}, {buffer}[{place}] : {}", memref(ty.element)));
    }

    fn lane_leaf(&mut self, ty: &Type) -> String {
        const PLACES: &[&str] = &[
            "%at",
            "%at",
            "%at + 5",
            "%at * 2",
            "%at * 4 + 1",
            "300 - %at",
            "600 - %at * 2",
            "%row",
            "%i floordiv 2",
            "(%i + 3) mod 20",
        ];
        match self.rng.u8(..10) {
            0 => self.affine_number(ty.element),
            1..6 => self.look_up(ty, None),
            _ => {
                let (buffer, place) = (self.shared(ty.element, Contents::Input), self.pick(PLACES));
                self.text.op(format!("affine.load {buffer}[{place}] : {}", memref(ty.element)))
            }
        }
    }

    fn lane_op(&mut self, ty: &Type, depth: u32) -> String {
        match self.rng.u8(..4) {
            0 => self.ragged(ty),
            1 => {
                let subscript = self.small(&INDEX, 127, depth);
                self.load(ty.element, Contents::Input, &subscript)
            }
            _ => self.arithmetic(ty, depth),
        }
    }

    /// A row of a sparse product, whose length differs between lanes.
    fn ragged(&mut self, ty: &Type) -> String {
        let (first, [zero, one]) = (self.any_constant(ty), [0, 1].map(|bound| self.index(bound)));
        let length = if self.one_in(3) { "%few".into() } else { self.small(&INDEX, 3, 0) };
        let [index, carried] = [(); 2].map(|()| self.text.name());
        let header = format!("scf.for {index} = {zero} to {length} step {one} iter_args({carried} = {first})");
        let result = self.text.op(format!("{header} -> {ty} {{"));
        let next = self.scoped(|this| {
            let start = this.with_constant("muli", &index, 50, &INDEX);
            let place = this.binary("addi", &start, "%at", &INDEX);
            let term = this.look_up(ty, Some(&place));
            this.binary(if ty.element.is_float() { "addf" } else { "addi" }, &carried, &term, ty)
        });
        self.text.line(format!("scf.yield {next} : {ty}\n}}"));
        result
    }

    fn load(&mut self, element: DType, contents: Contents, subscript: &str) -> String {
        let buffer = self.shared(element, contents);
        self.text.op(format!("memref.load {buffer}[{subscript}] : {}", memref(element)))
    }

    /// An element whose subscript comes from a table, which is read at `place` or else at the iteration's own.
    fn look_up(&mut self, ty: &Type, place: Option<&str>) -> String {
        let (entry, mut contents) = (self.pick(INTEGERS), self.pick(&[Contents::Table, Contents::WildTable]));
        let read = if place.is_none() && self.one_in(8) {
            contents = Contents::Overwritten;
            let (table, other) = (self.buffer(entry, contents), self.constant(5, &Type::scalar(entry)));
            let read = self.text.op(format!("affine.load {table}[%at] : {}", memref(entry)));
            self.text.line(format!("affine.store {other}, {table}[%at] : {}", memref(entry)));
            read
        } else {
            self.load(entry, contents, place.unwrap_or("%at"))
        };
        let mut subscript = self.subscript(&read, &Type::scalar(entry), contents);
        if self.one_in(8) {
            let again = self.load(entry, Contents::Table, &subscript);
            subscript = self.subscript(&again, &Type::scalar(entry), Contents::Table);
        }
        self.load(ty.element, Contents::Input, &subscript)
    }

    /// Brings an entry of a table within bounds.
    fn subscript(&mut self, entry: &str, ty: &Type, contents: Contents) -> String {
        let (low, high, shift) = (self.rng.i64(0..20), self.rng.i64(20..128), self.rng.i64(-9..9));
        let anything: [&[(&str, i64)]; 6] = [
            &[("maxsi", low), ("minsi", high)],
            &[("minsi", high), ("maxsi", low)],
            &[("minui", high)],
            &[("andi", 127)],
            &[("remui", high)],
            &[("addi", shift), ("minui", high)],
        ];
        let is_clamped = contents == Contents::WildTable || self.one_in(3);
        let (mut value, mut ty) = (entry.to_owned(), ty.clone());
        if is_clamped {
            if self.rng.bool() {
                let other = self.pick(&[DType::Index, DType::I64, DType::I32, DType::I8]);
                (value, ty) = (self.convert(&value, &ty, other), ty.of(other));
            }
            for &(operator, constant) in self.pick(&anything) {
                value = self.with_constant(operator, &value, constant, &ty);
            }
        }
        let index = match ty.element {
            _ if is_clamped || ty.element == DType::I8 => self.convert(&value, &ty, DType::Index),
            _ => self.text.op(format!("arith.index_cast {value} : {ty} to index")),
        };
        let index = if is_clamped && self.rng.bool() { index } else { self.with_constant("addi", &index, 128, &INDEX) };
        match self.rng.u8(..10) {
            0 => self.binary("addi", &index, "%at", &INDEX),
            1 => self.binary("addi", &index, "%many", &INDEX),
            2 => self.with_constant("muli", &index, 2, &INDEX),
            _ => index,
        }
    }
}
