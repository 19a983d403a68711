//! Writes the function of a recipe, in the `graph` dialect.
//!
//! A member's definition is copied, and each read of one of its inputs is then replaced: by a read of a buffer or of an
//! earlier stage, by a number, or by the body of the member that gives it.

use rustc_hash::FxHashMap;
use tegula::dialects::arith::{self, Build as _};
use tegula::dialects::graph::{Define, Dim, Load, Read, Reduce, Store};
use tegula::ir::{AffineExpr, AffineMap, Attr, Block, Builder, DYNAMIC, Ir, Location, Mapping, Op, Point, Type, Value};
use tegula::loops::search::Estimates;
use tegula::passes::cleanup;

use super::recipe::{Buffer, Member, Recipe, Size, Source};
use crate::define::{dimension, empty_function, entry, finish_function};
use crate::definition::{Extent, plain_subscript, size_parameters, tensor_parameters};
use crate::plan::Role;
use crate::types::ir_type;

const UNIT: Size = Size::Fixed(1);

pub(super) fn module(recipe: &Recipe) -> Ir {
    let (mut function, block) = empty_function("fused");
    let b = &mut Builder::new(&mut function, Point::End(block), Location::Unknown);
    let memrefs: Vec<Value> = recipe.buffers.iter().map(|buffer| b.add_argument(block, memref(buffer))).collect();
    let mut emitter = Emitter {
        recipe,
        numbers: recipe.numbers.iter().map(|&dtype| b.add_argument(block, ir_type(dtype))).collect(),
        sizes: (0..recipe.sizes).map(|_| b.add_argument(block, Type::INDEX)).collect(),
        buffers: memrefs.into_iter().map(|memref| b.value(Load { memref })).collect(),
        zero: b.index(0),
        stand_ins: b.new_block(&[]),
        stages: Vec::new(),
        elements: FxHashMap::default(),
    };
    for (position, member) in recipe.members.iter().enumerate() {
        let results = emitter.stage(b, position);
        for &tensor in results.iter().filter(|_| member.role == Role::Stored) {
            let ty = Type::memref(b.ty(tensor).shape(), b.ty(tensor).element());
            let memref = b.add_argument(block, ty);
            b.build(Store { tensor, memref });
        }
        emitter.stages.push(results);
    }
    function.erase_blocks(&[emitter.stand_ins]);
    finish_function(&mut function, &[]);
    cleanup::cse(&mut function);
    cleanup::dce(&mut function);
    estimate(&mut function, recipe.estimate);
    tegula_base::kernel::module_of(function)
}

fn memref(&Buffer { dtype, rank, is_packed }: &Buffer) -> Type {
    let (shape, mut strides) = (vec![DYNAMIC; rank], vec![DYNAMIC; rank]);
    strides.last_mut().filter(|_| is_packed).into_iter().for_each(|last| *last = 1);
    match strides[..] {
        [] | [1] => Type::memref(&shape, ir_type(dtype)),
        _ => Type::strided_memref(&shape, ir_type(dtype), &strides, 0),
    }
}

fn estimate(function: &mut Ir, likely: i64) {
    let number = |size: i64| Attr::int(Type::I64, if size == DYNAMIC { likely } else { size });
    for (position, ty) in function.types(function.arguments(entry(function))).into_iter().enumerate() {
        let sizes = ty.is_memref().then(|| Attr::Array(ty.shape().iter().copied().map(number).collect()));
        function.set_parameter_attr(
            position,
            Estimates::ATTRIBUTE,
            sizes.or((ty == Type::INDEX).then(|| number(likely))),
        );
    }
}

struct Emitter<'a> {
    recipe: &'a Recipe,
    buffers: Vec<Value>,
    numbers: Vec<Value>,
    sizes: Vec<Value>,
    zero: Value,
    /// Its arguments stand for the inputs of a member until their reads are replaced.
    stand_ins: Block,
    /// The tensors of each member so far. They have no axes of size 1.
    stages: Vec<Vec<Value>>,
    /// What has been inlined: in which block, of which member, and at which index.
    elements: FxHashMap<(Block, usize, Vec<Value>), Vec<Value>>,
}

impl Member {
    /// The size of each axis of its results, if it is a stage.
    fn shape(&self) -> Option<Vec<Size>> {
        let size = |extent: &Extent| match *extent {
            Extent::Fixed(size) => Size::Fixed(size),
            Extent::Size(position) => self.sizes[position],
            Extent::Axis(input, axis) => self.inputs[input].1[axis],
        };
        Some(self.definition.outline.stage.as_ref()?.1.iter().map(size).collect())
    }
}

impl Emitter<'_> {
    fn size(&self, b: &mut Builder, size: Size) -> Value {
        match size {
            Size::Fixed(size) => b.index(size),
            Size::Parameter(position) => self.sizes[position],
        }
    }

    /// The tensors of a member, unless it is inlined.
    fn stage(&mut self, b: &mut Builder, position: usize) -> Vec<Value> {
        let member = &self.recipe.members[position];
        let Some(all) = member.shape() else {
            let function = &member.definition.function;
            let end = function.terminator(entry(function));
            let ops: Vec<Op> = function.ops(entry(function)).filter(|&op| op != end).collect();
            return self.copy(b, member, Mapping::default(), &ops, function.operands(end));
        };
        if member.role == Role::Inline {
            return Vec::new();
        }
        let live = || all.iter().copied().filter(|&size| size != UNIT);
        let shape: Vec<i64> = live().map(|size| if let Size::Fixed(size) = size { size } else { DYNAMIC }).collect();
        let sizes: Vec<Value> =
            live().filter(|size| !matches!(size, Size::Fixed(_))).map(|size| self.size(b, size)).collect();
        let define = Define::tensors(b, &shape, &sizes, |b, live| {
            let mut live = live.iter().copied();
            let index: Vec<Value> =
                all.iter().filter_map(|&size| if size == UNIT { Some(self.zero) } else { live.next() }).collect();
            self.element(b, member, &index)
        });
        b.values(define)
    }

    /// What the definition of a member that is a stage yields at `index`.
    fn element(&mut self, b: &mut Builder, member: &Member, index: &[Value]) -> Vec<Value> {
        let (function, mut mapping) = (&member.definition.function, Mapping::default());
        let stage = member.definition.outline.stage.as_ref().expect("it is a stage").0;
        let body = function.regions(stage)[0];
        let (block, end) = (function.entry(body), function.terminator(function.entry(body)));
        mapping.zip(function.arguments(block), index);
        let before = function.ops(entry(function)).take_while(|&op| op != stage);
        let ops: Vec<Op> = before.chain(function.ops(block).filter(|&op| op != end)).collect();
        self.copy(b, member, mapping, &ops, function.yielded(body))
    }

    /// Copies `ops` of a member's definition, and gives what stands for `results`.
    fn copy(
        &mut self,
        b: &mut Builder,
        member: &Member,
        mut mapping: Mapping,
        ops: &[Op],
        results: &[Value],
    ) -> Vec<Value> {
        let function = &member.definition.function;
        let tensors = tensor_parameters(function);
        let inputs: Vec<Value> =
            tensors.iter().map(|&tensor| b.add_argument(self.stand_ins, function.ty(tensor))).collect();
        mapping.zip(&tensors, &inputs);
        mapping
            .zip(&size_parameters(function), &member.sizes.iter().map(|&size| self.size(b, size)).collect::<Vec<_>>());
        let copies: Vec<Op> = ops.iter().map(|&op| b.import_op(function, op, &mut mapping)).collect();
        let mut results: Vec<Value> = results.iter().map(|&result| mapping.get(result)).collect();

        let input = |source: Value| inputs.iter().position(|&input| input == source).map(|input| &member.inputs[input]);
        let all: Vec<Op> = copies.iter().flat_map(|&op| std::iter::once(op).chain(b.walk(op))).collect();
        for op in all {
            let b = &mut Builder::before(b, op);
            let value = if let Some((dim, input)) = b.get(op).and_then(|dim: Dim| Some((dim.axis, input(dim.source)?)))
            {
                self.size(b, input.1[dim])
            } else if let Some((input, read)) = b.get(op).and_then(|read: Read| Some((input(read.source)?, read))) {
                self.read(b, &input.0, read)
            } else {
                self.drop_unit_loops(b, op);
                continue;
            };
            let old = b.result(op);
            results.iter_mut().filter(|result| **result == old).for_each(|result| *result = value);
            b.replace(op, &[value]);
        }
        results
    }

    fn read(&mut self, b: &mut Builder, source: &Source, read: Read) -> Value {
        let (element, map) = (b.ty(read.source).element(), read.map.clone());
        match source {
            Source::Nothing => read.fill.unwrap_or_else(|| b.zero(element)),
            Source::Literal(bits) => b.value(arith::Constant { value: Attr::bits(element, *bits) }),
            Source::Number(position) => self.numbers[*position],
            Source::Buffer(position, axes) => {
                let mut indices = Vec::new();
                let subscript = |&axis: &usize| self.renumbered(&read, &map.results()[axis], &mut indices);
                let subscripts = axes.iter().map(subscript).collect();
                let map = AffineMap::new(indices.len(), 0, subscripts);
                b.value(Read { source: self.buffers[*position], map, indices, ..read })
            }
            Source::Member(position, result, places) => {
                let subscript = |axis: usize| plain_subscript(&read, &map.results()[axis]).expect("it is read in step");
                let index: Vec<Value> = places.iter().map(|place| place.map_or(self.zero, subscript)).collect();
                self.read_member(b, *position, *result, index)
            }
        }
    }

    /// A subscript of `read` in terms of `indices`, which it adds to. No trace is left of a loop that was dropped.
    fn renumbered(&self, read: &Read, subscript: &AffineExpr, indices: &mut Vec<Value>) -> AffineExpr {
        match (subscript, plain_subscript(read, subscript)) {
            (AffineExpr::Binary(operator, sides), _) => {
                let [lhs, rhs] = [&sides.0, &sides.1].map(|side| self.renumbered(read, side, indices));
                AffineExpr::binary(*operator, lhs, rhs)
            }
            (_, Some(index)) if index == self.zero => AffineExpr::Constant(0),
            (_, Some(index)) => dimension(index, indices),
            (constant, None) => constant.clone(),
        }
    }

    fn read_member(&mut self, b: &mut Builder, position: usize, result: usize, index: Vec<Value>) -> Value {
        let member = &self.recipe.members[position];
        if member.role != Role::Inline {
            let axes = index.into_iter().zip(member.shape().expect("it is a stage"));
            let live: Vec<Value> = axes.filter(|&(_, size)| size != UNIT).map(|(place, _)| place).collect();
            return b.value(Read::new(self.stages[position][result], &live));
        }
        let block = match b.point() {
            Point::Before(op) => b.parent_block(op).expect("a read is in a block"),
            _ => unreachable!("a read is replaced in place"),
        };
        let key = (block, position, index);
        if !self.elements.contains_key(&key) {
            let elements = self.element(b, member, &key.2);
            self.elements.insert(key.clone(), elements);
        }
        self.elements[&key][result]
    }

    /// If `op` is a reduction, makes its constant sizes static, and leaves out those that are 1.
    fn drop_unit_loops(&self, ir: &mut Ir, op: Op) {
        let Some(reduce) = ir.get::<Reduce>(op) else { return };
        let (block, mut dynamic) = (ir.entry(reduce.body), reduce.sizes.iter().copied());
        let (mut shape, mut sizes) = (Vec::new(), Vec::new());
        for &size in &reduce.shape {
            let value = if size == DYNAMIC { dynamic.next() } else { None };
            match value.map_or(Some(size), |value| ir.constant_int(value)) {
                Some(1) => {
                    ir.replace_uses(ir.arguments(block)[shape.len()], self.zero);
                    ir.erase_argument(block, shape.len());
                }
                Some(size) => shape.push(size),
                None => {
                    shape.push(DYNAMIC);
                    sizes.extend(value);
                }
            }
        }
        ir.update(op, |reduce: &mut Reduce| {
            (reduce.shape, reduce.sizes, reduce.axes) = (shape, sizes, Default::default())
        });
    }
}
