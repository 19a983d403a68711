//! Reading and writing the elements that a tile of iterations names.
//!
//! Linear subscripts make a view whose dimensions are the *loops*, not the buffer's: for `in[y + ky, c]`, both `y` and
//! `ky` have the stride of a row. That covers transposed, strided, reversed, broadcast and sliding operands alike.
//! Any other access, and any that only the conditions keep in bounds, goes through a tile of pointers with a mask.

use tegula_dialects::arith::Build as _;
use tegula_dialects::tile;
use tegula_ir::{Builder, Ir, Type, Value};
use tegula_loops::contraction::Role;
use tegula_loops::tree::{Access, Subscript};

use super::arithmetic::{alike, combine, evaluate, number, scale, spread};
use super::frame::{Frame, reshape};
use super::place::Span;

impl Frame<'_> {
    /// The elements of a factor.
    pub(super) fn load(&mut self, b: &mut Builder, access: &Access) -> Value {
        let is_safe = self.place.contraction.stays_in_bounds(access);
        if is_safe
            && self.is_varying(access)
            && let Some(window) = self.window(b, access, |span| span.start)
        {
            return self.read(b, window);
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
            Target::Window(window) => self.read(b, window),
            Target::Pointers(pointer, mask) => b.value(tile::Load::new(pointer, mask, None)),
        }
    }

    /// Writes the elements of the result that this block owns.
    pub(super) fn store_target(&mut self, b: &mut Builder, value: Value) {
        match self.target(b) {
            Target::Window(Window { view, offsets, shape }) => {
                let value = reshape(b, value, &shape);
                b.build(tile::Write { view, offsets, value })
            }
            Target::Pointers(pointer, mask) => b.build(tile::Store::new(pointer, value, mask)),
        };
    }

    fn target(&mut self, b: &mut Builder) -> Target {
        let target = &self.place.contraction.target;
        if self.conditions.is_empty()
            && let Some(window) = self.window(b, target, |span| span.first)
        {
            return Target::Window(window);
        }
        let pointer = self.pointers(b, target);
        Target::Pointers(spread(b, pointer, &self.shape), self.owned(b, &|_| true))
    }

    fn read(&self, b: &mut Builder, Window { view, offsets, shape }: Window) -> Value {
        let (element, _) = tile::viewed(b.ty(view)).expect("it is a view");
        let tile = b.value(tile::Read { view, offsets, padding: None, result: Type::tensor(&shape, element) });
        reshape(b, tile, &self.shape)
    }

    fn is_varying(&self, access: &Access) -> bool {
        let mut indices = access.subscripts.iter().filter_map(Subscript::as_affine);
        indices.any(|index| self.axes.iter().any(|&axis| index.uses(self.place.contraction.axes[axis].var)))
    }

    /// The tile in a view that begins at the position that `origin` takes from each block, if `access` is linear.
    fn window(&self, b: &mut Builder, access: &Access, origin: fn(Span) -> Value) -> Option<Window> {
        let indices = access.indices()?;
        let mut dimensions: Vec<Dimension> = Vec::new();
        for &position in &self.axes {
            let axis = &self.place.contraction.axes[position];
            let stride = self.stride(b, access, position)?;
            let span = self.place.span(position);
            let inner = Dimension::new(b, axis.role, span, origin(span), stride);
            match dimensions.last_mut() {
                Some(outer) if outer.runs_on_from(b, &inner) => outer.absorb(b, &inner),
                _ => dimensions.push(inner),
            }
        }
        let corner = indices.iter().map(|index| evaluate(b, index, &|b, var| self.place.variable(b, var, origin)));
        let corner: Vec<Value> = corner.collect();
        let base = self.address(b, access, &corner);
        let each = |field: fn(&Dimension) -> Value| dimensions.iter().map(field).collect();
        let view = tile::View::new(b, base, each(|it| it.room), each(|it| it.stride));
        let shape = dimensions.iter().map(|dimension| dimension.length).collect();
        Some(Window { view: b.value(view), offsets: each(|it| it.offset), shape })
    }

    /// How many elements apart neighbours along an axis are, if `access` is linear in it.
    pub(super) fn stride(&self, b: &mut Builder, access: &Access, axis: usize) -> Option<Value> {
        let axis = &self.place.contraction.axes[axis];
        let slopes = access.indices()?.into_iter().map(|index| Some(index.stride(axis.var)?.wrapping_mul(axis.step)));
        Some(weigh(b, &slopes.collect::<Option<Vec<i64>>>()?, &self.place.inputs.buffers[&access.buffer].strides))
    }

    pub(super) fn pointers(&mut self, b: &mut Builder, access: &Access) -> Value {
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
    Window(Window),
    Pointers(Value, Option<Value>),
}

/// A tile in a view.
struct Window {
    view: Value,
    offsets: Vec<Value>,
    shape: Vec<i64>,
}

/// One dimension of a [`Window`].
struct Dimension {
    role: Role,
    /// The tile's size.
    length: i64,
    /// The view's size.
    room: Value,
    offset: Value,
    stride: Value,
}

impl Dimension {
    /// Its numbers are constants where they can be, since what constants decide needs no guard at run time.
    fn new(b: &mut Builder, role: Role, span: Span, origin: Value, stride: Value) -> Self {
        let (length, is_at_start) = (span.cut.size, span.start == origin);
        let room = if is_at_start && !span.cut.is_clipped { number(b, length) } else { b.subi(span.extent, origin) };
        let offset = if is_at_start { number(b, 0) } else { b.subi(span.start, origin) };
        Self { role, length, room, offset, stride }
    }

    /// Whether each step along it starts where `inner` ends, so that the two can be read as one long row.
    fn runs_on_from(&self, ir: &Ir, inner: &Self) -> bool {
        let reach = ir.constant_int(inner.stride).and_then(|stride| stride.checked_mul(inner.length));
        let is_whole = ir.constant_int(inner.room) == Some(inner.length);
        self.role == inner.role && is_whole && reach.is_some() && reach == ir.constant_int(self.stride)
    }

    fn absorb(&mut self, b: &mut Builder, inner: &Self) {
        [self.room, self.offset] = [self.room, self.offset].map(|value| weigh(b, &[inner.length], &[value]));
        (self.length, self.stride) = (self.length * inner.length, inner.stride);
    }
}

/// The sum of each value times its weight, as a constant if it is one.
fn weigh(b: &mut Builder, weights: &[i64], values: &[Value]) -> Value {
    let (mut known, mut parts) = (0_i64, Vec::new());
    for (&weight, &value) in weights.iter().zip(values).filter(|(weight, _)| **weight != 0) {
        match b.constant_int(value) {
            Some(constant) => known = known.wrapping_add(constant.wrapping_mul(weight)),
            None => parts.push(scale(b, value, weight)),
        }
    }
    parts.into_iter().fold(number(b, known), |sum, part| b.addi(sum, part))
}
