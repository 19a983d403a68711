//! Making ops at a place in the IR.

use std::ops::{Deref, DerefMut};

use crate::{Ir, Location, Mapping, Op, OpDef, OpState, Point, Region, Traits, Type, Value};

/// An insertion point, with the location that new ops get. It dereferences to the [`Ir`].
///
/// ```text
/// let mut b = Builder::before(ir, op);
/// let sum = b.value(AddI { lhs, rhs, flags: Overflow::NONE });
/// b.replace(op, &[sum]);
/// ```
pub struct Builder<'ir> {
    ir: &'ir mut Ir,
    point: Point,
    location: Location,
}

impl<'ir> Builder<'ir> {
    /// Builds at `point`.
    pub fn new(ir: &'ir mut Ir, point: Point, location: Location) -> Self {
        Self { ir, point, location }
    }

    /// Builds just before `op`, with its location.
    pub fn before(ir: &'ir mut Ir, op: Op) -> Self {
        let location = ir.location(op).clone();
        Self::new(ir, Point::Before(op), location)
    }

    /// Builds just after `op`, with its location.
    pub fn after(ir: &'ir mut Ir, op: Op) -> Self {
        let location = ir.location(op).clone();
        Self::new(ir, Point::After(op), location)
    }

    /// A builder with the same location at another point.
    pub fn at(&mut self, point: Point) -> Builder<'_> {
        Builder::new(self.ir, point, self.location.clone())
    }

    /// Where the next op goes.
    pub fn point(&self) -> Point {
        self.point
    }

    /// Moves the insertion point.
    pub fn seek(&mut self, point: Point) {
        self.point = point;
    }

    /// Gives the ops that follow another location, and returns the one that they had.
    pub fn locate(&mut self, location: Location) -> Location {
        std::mem::replace(&mut self.location, location)
    }

    /// Makes an op from its struct.
    pub fn build<T: OpDef>(&mut self, op: T) -> Op {
        self.create(crate::declare::write(self.ir, op))
    }

    /// Makes an op that has one result, and gives that.
    #[track_caller]
    pub fn value<T: OpDef>(&mut self, op: T) -> Value {
        let op = self.build(op);
        self.ir.result(op)
    }

    /// Makes an op, and gives its results.
    pub fn values<T: OpDef>(&mut self, op: T) -> Vec<Value> {
        let op = self.build(op);
        self.ir.results(op).collect()
    }

    /// Makes an op of any kind from its parts.
    pub fn create(&mut self, state: OpState) -> Op {
        let op = self.ir.create(state, self.location.clone());
        self.place(op)
    }

    /// Puts a whole function or module here.
    pub fn insert(&mut self, isolated: Ir) -> Op {
        let op = self.ir.adopt(isolated);
        self.place(op)
    }

    /// Copies an op here, with its own location and with its operands looked up in `mapping`.
    pub fn clone_op(&mut self, op: Op, mapping: &mut Mapping) -> Op {
        let copy = self.ir.copy_op(None, op, mapping);
        self.place(copy)
    }

    /// Copies an op of another IR here. Each value that it uses from outside must be in `mapping`.
    pub fn import_op(&mut self, source: &Ir, op: Op, mapping: &mut Mapping) -> Op {
        let copy = self.ir.copy_op(Some(source), op, mapping);
        self.place(copy)
    }

    /// Copies the ops of a one-block region here, on `arguments`, and gives what the copy of its terminator would get.
    pub fn clone_body(&mut self, region: Region, arguments: &[Value], mapping: &mut Mapping) -> Vec<Value> {
        let block = self.ir.entry(region);
        mapping.zip(self.ir.arguments(block), arguments);
        let mut ops: Vec<Op> = self.ir.ops(block).collect();
        ops.pop();
        for op in ops {
            self.clone_op(op, mapping);
        }
        self.ir.yielded(region).iter().map(|&value| mapping.get(value)).collect()
    }

    /// Moves the ops of a one-block region here, on `arguments`, and gives what its terminator got.
    pub fn inline_body(&mut self, region: Region, arguments: &[Value]) -> Vec<Value> {
        let block = self.ir.entry(region);
        let terminator = self.ir.terminator(block);
        self.ir.inline_block(block, self.point, arguments);
        if let (Point::After(_) | Point::Start(_), Some(last)) = (self.point, self.ir.previous_op(terminator)) {
            self.point = Point::After(last);
        }
        let yielded = self.ir.operands(terminator).to_vec();
        self.ir.erase(terminator);
        yielded
    }

    /// Moves an op here.
    pub fn place(&mut self, op: Op) -> Op {
        self.ir.move_op(op, self.point);
        if let Point::After(_) | Point::Start(_) = self.point {
            self.point = Point::After(op);
        }
        op
    }

    /// Makes a region of one block for an op that is yet to be built. `fill` gets the block's arguments.
    pub fn region(&mut self, argument_types: &[Type], fill: impl FnOnce(&mut Builder, &[Value])) -> Region {
        let region = self.ir.new_region();
        let block = self.ir.add_block(region, argument_types);
        let arguments = self.ir.arguments(block).to_vec();
        fill(&mut self.at(Point::End(block)), &arguments);
        region
    }
}

impl Ir {
    /// Makes a function or a module. `root` builds its regions with [`Builder::region`], and gives its struct.
    pub fn build<T: OpDef>(location: Location, root: impl FnOnce(&mut Builder) -> T) -> Ir {
        assert!(T::INFO.has(Traits::Isolated), "`{}` is not isolated, so it cannot be a root", T::INFO.name());
        let mut ir = Ir::empty();
        let nowhere = ir.new_block(&[]);
        let fields = root(&mut Builder::new(&mut ir, Point::End(nowhere), location.clone()));
        assert!(ir.first_op(nowhere).is_none(), "ops were built outside the root's regions");
        ir.erase_blocks(&[nowhere]);
        let state = crate::declare::write(&ir, fields);
        ir.with_root(state, location)
    }
}

impl Deref for Builder<'_> {
    type Target = Ir;

    fn deref(&self) -> &Ir {
        self.ir
    }
}

impl DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Ir {
        self.ir
    }
}
