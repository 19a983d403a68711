//! Reading and writing the elements that a tile of iterations names.
//!
//! Linear subscripts make a view whose dimensions are the *loops*, not the buffer's: for `in[y + ky, c]`, both `y` and
//! `ky` have the stride of a row. That covers transposed, strided, reversed, broadcast and sliding operands alike.
//! Any other access, and any that only the conditions keep in bounds, goes through a tile of pointers with a mask.

use tegula_dialects::arith::Build as _;
use tegula_dialects::tile;
use tegula_ir::{Builder, Type, Value};
use tegula_loops::tree::{Access, Subscript};

use super::arithmetic::{alike, combine, evaluate, number, scale, spread};
use super::frame::Frame;
use super::place::Span;

impl Frame<'_> {
    /// The elements of a factor.
    pub(super) fn load(&mut self, b: &mut Builder, access: &Access) -> Value {
        let is_safe = self.place.contraction.stays_in_bounds(access);
        if is_safe
            && self.is_varying(access)
            && let Some((view, offsets)) = self.view(b, access, |span| span.start)
        {
            return self.read(b, view, offsets);
        }
        let pointer = self.pointers(b, access);
        if is_safe && !b.ty(pointer).is_tensor() {
            return b.value(tile::Load::new(pointer, None, None));
        }
        let tests = [self.inside(b, &|_| true), if is_safe { Vec::new() } else { self.meets(b) }].concat();
        let (pointer, mask) = (spread(b, pointer, &self.shape), self.mask(b, tests));
        b.value(tile::Load::new(pointer, mask, None))
    }

    /// The elements of the result that this block owns, with zero for the others, which other cores may be writing.
    pub(super) fn load_target(&mut self, b: &mut Builder) -> Value {
        match self.target(b) {
            Target::View(view, offsets) => self.read(b, view, offsets),
            Target::Pointers(pointer, mask) => b.value(tile::Load::new(pointer, mask, None)),
        }
    }

    /// Writes the elements of the result that this block owns.
    pub(super) fn store_target(&mut self, b: &mut Builder, value: Value) {
        match self.target(b) {
            Target::View(view, offsets) => b.build(tile::Write { view, offsets, value }),
            Target::Pointers(pointer, mask) => b.build(tile::Store::new(pointer, value, mask)),
        };
    }

    fn target(&mut self, b: &mut Builder) -> Target {
        let target = &self.place.contraction.target;
        if self.conditions.is_empty()
            && let Some((view, offsets)) = self.view(b, target, |span| span.first)
        {
            return Target::View(view, offsets);
        }
        let pointer = self.pointers(b, target);
        Target::Pointers(spread(b, pointer, &self.shape), self.owned(b, &|_| true))
    }

    fn read(&self, b: &mut Builder, view: Value, offsets: Vec<Value>) -> Value {
        let (element, _) = tile::viewed(b.ty(view)).expect("it is a view");
        b.value(tile::Read { view, offsets, padding: None, result: Type::tensor(&self.shape, element) })
    }

    fn is_varying(&self, access: &Access) -> bool {
        let mut indices = access.subscripts.iter().filter_map(Subscript::as_affine);
        indices.any(|index| self.axes.iter().any(|&axis| index.uses(self.place.contraction.axes[axis].var)))
    }

    /// A view that begins at the position that `origin` takes from each block, and the tile's offsets in it.
    fn view(&self, b: &mut Builder, access: &Access, origin: fn(Span) -> Value) -> Option<(Value, Vec<Value>)> {
        let (indices, memory) = (access.indices()?, &self.place.inputs.buffers[&access.buffer]);
        let slopes = |&axis: &usize| {
            let axis = &self.place.contraction.axes[axis];
            indices.iter().map(|index| Some(index.stride(axis.var)?.wrapping_mul(axis.step))).collect()
        };
        let slopes: Vec<Vec<i64>> = self.axes.iter().map(slopes).collect::<Option<_>>()?;
        let (mut sizes, mut strides, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
        for (&axis, slopes) in self.axes.iter().zip(slopes) {
            let span = self.place.span(axis);
            // What is plain from constants needs no guard at run time.
            let is_at_start = span.start == origin(span);
            let is_whole = is_at_start && !span.cut.is_clipped;
            sizes.push(if is_whole { number(b, span.cut.size) } else { b.subi(span.extent, origin(span)) });
            offsets.push(if is_at_start { number(b, 0) } else { b.subi(span.start, origin(span)) });
            let moves: Vec<Value> = memory.strides.iter().zip(slopes).map(|(&by, slope)| scale(b, by, slope)).collect();
            strides.push(moves.into_iter().reduce(|sum, next| b.addi(sum, next))?);
        }
        let corner = indices.iter().map(|index| evaluate(b, index, &|b, var| self.place.variable(b, var, origin)));
        let corner: Vec<Value> = corner.collect();
        let base = self.address(b, access, &corner);
        let view = tile::View::new(b, base, sizes, strides);
        Some((b.value(view), offsets))
    }

    fn pointers(&mut self, b: &mut Builder, access: &Access) -> Value {
        let positions = access.subscripts.iter().map(|subscript| match subscript {
            Subscript::Affine(index) => self.index(b, index),
            Subscript::Computed(id) => self.term(b, *id),
        });
        let positions: Vec<Value> = positions.collect();
        self.address(b, access, &positions)
    }

    fn address(&self, b: &mut Builder, access: &Access, positions: &[Value]) -> Value {
        let memory = &self.place.inputs.buffers[&access.buffer];
        let mut offset = number(b, 0);
        for (&position, &stride) in positions.iter().zip(&memory.strides) {
            let distance = combine(b, Builder::muli, position, stride);
            offset = combine(b, Builder::addi, offset, distance);
        }
        let both = alike(b, &[memory.base, offset]);
        b.value(tile::Offset { pointer: both[0], offset: both[1] })
    }
}

/// How a block reaches its part of the result.
enum Target {
    View(Value, Vec<Value>),
    Pointers(Value, Option<Value>),
}
