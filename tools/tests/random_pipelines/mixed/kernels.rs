//! Tile kernels of up to three axes, in which each program of a small grid has its own half of what is written.

use tegula::runtime::DType;

use super::numbers::Contents;
use super::{LENGTH, Style, Type, Writer, control, spell};
use crate::case::Draft;

/// No tile has more elements, so that every other one of a program's half of a buffer can hold it.
const MOST_ELEMENTS: usize = 192;

const STYLE: Style = Style { leaf: Writer::tile_leaf, compound: Writer::tile_op, controls: control::KINDS.len() };

pub fn draft(seed: u64) -> Draft {
    let mut writer = Writer::new(seed, STYLE);
    writer.text.line(format!("%id = tile.program_id 0\n%length = arith.constant {} : i32", LENGTH / 2));
    writer.text.line("%half = arith.muli %id, %length : i32".into());
    writer.scope.values.push(("%id".into(), Type::scalar(DType::I32)));
    let shape = writer.shape();
    for _ in 0..writer.rng.u8(1..3) {
        let ty = Type { element: writer.element(), shape: shape.clone() };
        let depth = writer.rng.u32(2..4);
        let value = writer.value(&ty, depth);
        writer.store(&value, &ty);
    }
    let programs = writer.rng.u32(1..3);
    writer.finish(|element| format!("!tile.ptr<{}>", spell(element)), [programs, 1, 1])
}

fn count(shape: &[usize]) -> usize {
    shape.iter().product()
}

impl Writer {
    fn shape(&mut self) -> Vec<usize> {
        let rank = self.pick(&[0, 1, 1, 1, 2, 2, 2, 2, 3]);
        (0..rank).fold(Vec::new(), |shape, _| self.with_axis(&shape, 0).unwrap_or(shape))
    }

    /// `shape` with a new axis at `axis`, unless it has enough.
    fn with_axis(&mut self, shape: &[usize], axis: usize) -> Option<Vec<usize>> {
        let size = self.pick(&[1, 2, 2, 3, 4, 5, 8, 8, 9, 16, 33, 64]).min(MOST_ELEMENTS / count(shape));
        (shape.len() < 3).then(|| [&shape[..axis], &[size], &shape[axis..]].concat())
    }

    fn spread(&mut self, scalar: &str, ty: &Type) -> String {
        if ty.shape.is_empty() { scalar.into() } else { self.text.op(format!("tile.splat {scalar} : {ty}")) }
    }

    /// Each element's row-major position, as `i32`.
    fn positions(&mut self, ty: &Type) -> String {
        let (ints, line) = (ty.of(DType::I32), Type { element: DType::I32, shape: vec![count(&ty.shape)] });
        if ty.shape.is_empty() {
            return self.constant(0, &ints);
        }
        let range = self.text.op(format!("tile.range : {line}"));
        if line == ints { range } else { self.text.op(format!("tile.reshape {range} : {line} to {ints}")) }
    }

    /// Pointers into this program's half of `buffer` with perhaps a mask, and their type.
    /// They differ if `are_distinct`.
    fn pointers(&mut self, buffer: &str, ty: &Type, are_distinct: bool) -> (String, String) {
        let (pointer, ints) = (format!("!tile.ptr<{}>", spell(ty.element)), ty.of(DType::I32));
        let base = self.text.op(format!("tile.offset {buffer}, %half : {pointer}, i32"));
        let (stride, start) = self.pick(&[(1, 0), (1, 0), (1, 3), (2, 1), (-1, 200)]);
        let mut offsets = if !are_distinct && self.one_in(4) { self.small(&ints, 15, 0) } else { self.positions(ty) };
        let mask = self.one_in(3).then(|| {
            let (bound, predicate) =
                (self.text.op("arith.index_cast %many : index to i32".into()), self.pick(&["slt", "sge"]));
            let bound = self.spread(&bound, &ints);
            let inside = self.text.op(format!("arith.cmpi {predicate}, {offsets}, {bound} : {ints}"));
            if self.rng.bool() { inside } else { self.value(&ty.of(DType::Bool), 0) }
        });
        for (operator, constant, neutral) in [("muli", stride, 1), ("addi", start, 0)] {
            if constant != neutral {
                offsets = self.with_constant(operator, &offsets, constant, &ints);
            }
        }
        let types = ty.around(&pointer);
        let bases = if ty.shape.is_empty() { base } else { self.text.op(format!("tile.splat {base} : {types}")) };
        let pointers = self.text.op(format!("tile.offset {bases}, {offsets} : {types}, {ints}"));
        (pointers + &mask.map_or(String::new(), |mask| format!(" mask {mask}")), types)
    }

    /// `%view[...]` over this program's half of `buffer`, where a tile may hang over any edge.
    fn window(&mut self, buffer: &str, ty: &Type) -> String {
        let (element, rank) = (spell(ty.element), ty.shape.len());
        let base = self.text.op(format!("tile.offset {buffer}, %half : !tile.ptr<{element}>, i32"));
        let mut lists = [(); 3].map(|()| Vec::new());
        for (axis, &size) in ty.shape.iter().enumerate() {
            let (size, start) = (size as i64 - self.pick(&[0, 0, 1]), self.pick(&[0, 0, 0, 1, -1]));
            for (list, number) in lists.iter_mut().zip([size, count(&ty.shape[axis + 1..]) as i64, start]) {
                list.push(self.text.constant(number, "i64"));
            }
        }
        let [sizes, strides, starts] = lists.map(|list| list.join(", "));
        let view =
            self.text.op(format!("tile.view {base}[{sizes}] strides [{strides}] : !tile.view<{element}, {rank}>"));
        format!("{view}[{starts}]")
    }

    fn store(&mut self, value: &str, ty: &Type) {
        if matches!(ty.element, DType::I32 | DType::I64) && self.one_in(4) {
            return self.accumulate(value, ty);
        }
        let buffer = self.shared(ty.element, Contents::Output);
        let line = if !ty.shape.is_empty() && self.one_in(3) {
            format!("tile.write {value}, {} : {ty}", self.window(&buffer, ty))
        } else {
            let (pointers, types) = self.pointers(&buffer, ty, true);
            format!("tile.store {value}, {pointers} : {types}")
        };
        self.text.line(line);
    }

    /// An atomic update whose lanes may meet.
    fn accumulate(&mut self, value: &str, ty: &Type) {
        let buffer = self.shared(ty.element, Contents::Output);
        let ((pointers, types), kind) =
            (self.pointers(&buffer, ty, false), self.pick(&["add", "xor", "or", "maxs", "mins", "maxu"]));
        let (pointers, mask) = pointers.split_once(' ').unwrap_or((&pointers, ""));
        self.text.op(format!("tile.atomic {kind} {pointers}, {value} {mask} : {types}"));
    }

    fn tile_leaf(&mut self, ty: &Type) -> String {
        let contents = if self.one_in(8) { Contents::Output } else { Contents::Input };
        let op = match self.rng.u8(..10) {
            0 if ty.shape.is_empty() => return self.affine_number(ty.element),
            0 => {
                let positions = self.positions(ty);
                return self.convert(&positions, &ty.of(DType::I32), ty.element);
            }
            1 | 2 if !ty.shape.is_empty() => format!("tile.splat {} : {ty}", self.value(&ty.shaped(&[]), 0)),
            3..6 if !ty.shape.is_empty() => {
                let (buffer, padding) = (self.shared(ty.element, contents), self.any_constant(&ty.shaped(&[])));
                format!("tile.read {} padding {padding} : {ty}", self.window(&buffer, ty))
            }
            _ => {
                let buffer = self.shared(ty.element, contents);
                let (pointers, types) = self.pointers(&buffer, ty, false);
                let other = (pointers.contains("mask") && self.rng.bool()).then(|| self.any_constant(ty));
                format!("tile.load {pointers}{} : {types}", other.map_or(String::new(), |it| format!(" other {it}")))
            }
        };
        self.text.op(op)
    }

    fn tile_op(&mut self, ty: &Type, depth: u32) -> String {
        let op = match self.rng.u8(..12) {
            0 => {
                let value = self.value(ty, depth);
                self.store(&value, ty);
                return value;
            }
            1 | 2 => self.reduce(ty, depth),
            _ if ty.shape.is_empty() => self.reduce(ty, depth),
            3 => Some(self.scan(ty, depth)),
            4 => self.dot(ty, depth),
            5 => self.pairs(ty, depth),
            _ => Some(self.rearrange(ty, depth)),
        };
        match op {
            Some(op) => self.text.op(op),
            None => self.arithmetic(ty, depth),
        }
    }

    fn combiner_region(&mut self, element: DType) -> String {
        let ([a, b, c], operator, ty) = ([(); 3].map(|()| self.text.name()), self.combiner(element), spell(element));
        format!("({a}, {b}) {{\n{c} = arith.{operator} {a}, {b} : {ty}\ntile.yield {c} : {ty}\n}}")
    }

    fn reduce(&mut self, ty: &Type, depth: u32) -> Option<String> {
        let axis = self.rng.usize(..=ty.shape.len());
        let from = ty.shaped(&self.with_axis(&ty.shape, axis)?);
        let (tile, region) = (self.value(&from, depth), self.combiner_region(ty.element));
        Some(format!("tile.reduce {tile} axis {axis} : {from} to {ty} {region}"))
    }

    fn scan(&mut self, ty: &Type, depth: u32) -> String {
        let (axis, direction) = (self.rng.usize(..ty.shape.len()), self.pick(&["", "reverse"]));
        format!(
            "tile.scan {} axis {axis} {direction} : {ty} {}",
            self.value(ty, depth),
            self.combiner_region(ty.element)
        )
    }

    /// Floats are small, whole and not negative, so that every order gives one sum.
    fn dot(&mut self, ty: &Type, depth: u32) -> Option<String> {
        let (batch, &[rows, columns]) = ty.shape.split_last_chunk().filter(|(batch, _)| batch.len() < 2)?;
        let factor = match ty.element {
            DType::I32 => self.pick(&[DType::I8, DType::I32]),
            DType::F32 => self.pick(&[DType::F16, DType::BF16, DType::F32]),
            DType::F16 | DType::F64 | DType::I64 => ty.element,
            _ => return None,
        };
        let inner = self.pick(&[1, 3, 8, 16]).min(MOST_ELEMENTS / count(batch) / rows.max(columns));
        let [left, right] = [[rows, inner], [inner, columns]].map(|own| ty.of(factor).shaped(&[batch, &own].concat()));
        let [a, b, c] = [(&left, depth), (&right, 0), (ty, 0)]
            .map(|(ty, depth)| if factor.is_float() { self.small(ty, 3, depth) } else { self.value(ty, depth) });
        Some(format!("tile.dot {a}, {b}, {c} : {left}, {right} to {ty}"))
    }

    /// A join, or a split whose halves are put together again.
    fn pairs(&mut self, ty: &Type, depth: u32) -> Option<String> {
        if let [rest @ .., 2] = &ty.shape[..]
            && !rest.is_empty()
        {
            let [x, y] = self.pair(&ty.shaped(rest), depth);
            return Some(format!("tile.join {x}, {y} : {} to {ty}", ty.shaped(rest)));
        }
        let from = ty.shaped(&[&ty.shape[..], &[2]].concat());
        (count(&from.shape) <= MOST_ELEMENTS).then_some(())?;
        let (tile, [even, odd]) = (self.value(&from, depth), [(); 2].map(|()| self.text.name()));
        self.text.line(format!("{even}, {odd} = tile.split {tile} : {from} to {ty}"));
        Some(format!("arith.sub{} {even}, {odd} : {ty}", if ty.element.is_float() { 'f' } else { 'i' }))
    }

    /// An op that only moves elements.
    fn rearrange(&mut self, ty: &Type, depth: u32) -> String {
        let (mut shape, axis) = (ty.shape.clone(), self.rng.usize(..ty.shape.len()));
        let room = MOST_ELEMENTS / (count(&shape) / shape[axis]);
        let (op, detail) = match self.rng.u8(..5) {
            0 => {
                let mut order: Vec<usize> = (0..shape.len()).collect();
                self.rng.shuffle(&mut order);
                order.iter().zip(&ty.shape).for_each(|(&from, &size)| shape[from] = size);
                ("transpose", format!("{order:?}"))
            }
            1 => {
                self.rng.shuffle(&mut shape);
                shape = if self.rng.bool() { vec![count(&shape)] } else { shape };
                ("reshape", String::new())
            }
            2 => {
                shape[axis] = 1;
                ("broadcast", String::new())
            }
            3 => {
                let mut starts = vec![0; shape.len()];
                shape[axis] = (shape[axis] + self.rng.usize(..9)).min(room);
                starts[axis] = self.rng.usize(..=shape[axis] - ty.shape[axis]);
                ("slice", format!("{starts:?}"))
            }
            _ => {
                shape[axis] = self.rng.usize(1..=room.min(20));
                let (from, ints) = (ty.shaped(&shape), ty.of(DType::I32));
                let (tile, wanted) = (self.value(&from, depth), self.value(&ints, 0));
                let indices = self.with_constant("remui", &wanted, shape[axis] as i64, &ints);
                return format!("tile.gather {tile}[{indices}] axis {axis} : {from}, {ints} to {ty}");
            }
        };
        let from = ty.shaped(&shape);
        format!("tile.{op} {} {detail} : {from} to {ty}", self.value(&from, depth))
    }
}
