//! What a kernel takes, and how the host works that out.
//!
//! A symbol is an `i64`. A memref is a pointer to its first element and those of its strides that its type leaves open.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::Build as _;
use tegula_dialects::{func, memref, tile};
use tegula_ir::{Attr, Builder, DYNAMIC, Definition, Ir, Name, Type, Value};
use tegula_loops::sets::{Index, Var};
use tegula_loops::tree::{BufferId, Node, Program, Storage, Term, Variable};

use super::formulas::outer_values;
use super::lanes::{Frame, on_device};
use crate::contractions::{Inputs, Memory};

/// What every allocation is aligned to, as far as the widest access cares.
const ALIGNMENT: i64 = 16;

/// The host's side of one launch.
pub(super) struct Arguments {
    inputs: Inputs,
    /// Each value of `inputs`, in a fixed order.
    values: Vec<Value>,
    /// The pointers that are known to be a multiple of something.
    aligned: FxHashMap<Value, i64>,
    may_alias: bool,
    /// The memrefs that live for just this launch.
    pub(super) scratch: Vec<Value>,
}

impl Arguments {
    /// Works out in the host all that `program` might need, and allocates its `scratch` buffers.
    pub(super) fn new(b: &mut Builder, program: &Program, scratch: &[BufferId]) -> Self {
        let (inputs, values, aligned, allocated) = Default::default();
        let may_alias = program.buffers.iter().any(|buffer| !buffer.overlaps.is_empty());
        let mut this = Self { inputs, values, aligned, may_alias, scratch: allocated };
        for (number, variable) in program.variables.iter().enumerate() {
            let value = match *variable {
                Variable::Loop => continue,
                Variable::Symbol(value) => value,
                Variable::Size(source, dimension) => {
                    let index = b.index(dimension as i64);
                    b.value(memref::Dim { source, index })
                }
            };
            let value = this.pass(b.cast_int(value, Type::I64));
            this.inputs.variables.insert(Var(number as u32), value);
        }
        for statement in program.body.iter().flat_map(Node::statements) {
            let outer = |term: &Term| if let Term::Outer(value, _) = *term { Some(value) } else { None };
            for outer in statement.terms.iter().filter_map(outer).chain(outer_values(b, statement)) {
                let value = this.pass(if b.ty(outer) == Type::INDEX { b.cast_int(outer, Type::I64) } else { outer });
                this.inputs.values.insert(outer, value);
            }
        }
        for (number, buffer) in program.buffers.iter().enumerate() {
            let id = BufferId(number as u32);
            match buffer.storage {
                Storage::Outer(memref) => this.add_buffer(b, id, memref),
                _ if scratch.contains(&id) => {
                    let memref = this.allocate(b, buffer.element, &buffer.sizes);
                    this.add_buffer(b, id, memref);
                }
                _ => {}
            }
        }
        this
    }

    fn pass(&mut self, value: Value) -> Value {
        if !self.values.contains(&value) {
            self.values.push(value);
        }
        value
    }

    /// An expression in symbols, as an `index` of the host's.
    pub(super) fn evaluate(&self, b: &mut Builder, index: &Index) -> Value {
        if let Some(constant) = index.as_constant() {
            return b.index(constant);
        }
        let variables = self.inputs.variables.iter().map(|(&var, &value)| (var, value.into())).collect();
        let value = Frame { axes: Vec::new(), variables }.index(b, index).value;
        b.cast_int(value, Type::INDEX)
    }

    fn allocate(&mut self, b: &mut Builder, element: Type, sizes: &[Index]) -> Value {
        let sizes: Vec<Index> = sizes.iter().map(|size| Index::greatest([size.clone(), 0.into()])).collect();
        let shape: Vec<i64> = sizes.iter().map(|size| size.as_constant().unwrap_or(DYNAMIC)).collect();
        let sizes =
            sizes.iter().filter(|size| size.as_constant().is_none()).map(|size| self.evaluate(b, size)).collect();
        let memref = b.value(memref::Alloc { sizes, ..memref::Alloc::new(Type::memref(&shape, element)) });
        self.scratch.push(memref);
        memref
    }

    fn add_buffer(&mut self, b: &mut Builder, id: BufferId, source: Value) {
        let ty = b.ty(source);
        let Some((strides, offset)) = ty.strides() else { return };
        let indices = vec![Type::INDEX; ty.rank()];
        let base = Type::memref(&[], ty.element());
        let metadata = (offset == DYNAMIC || strides.contains(&DYNAMIC)).then(|| {
            let (sizes, strides) = (indices.clone(), indices);
            b.values(memref::ExtractStridedMetadata { source, base, offset: Type::INDEX, sizes, strides })
        });
        let number = |b: &mut Builder, known: i64, position: usize| match &metadata {
            Some(metadata) if known == DYNAMIC => b.cast_int(metadata[position], Type::I64),
            _ => b.int(Type::I64, known),
        };
        let address = b.value(memref::ExtractAlignedPointerAsIndex { source });
        let address = b.cast_int(address, Type::I64);
        let mut pointer = b.value(tile::Cast { source: address, result: tile::ptr(on_device(ty.element())) });
        if offset != 0 {
            let offset = number(b, offset, 1);
            pointer = b.value(tile::Offset { pointer, offset });
        } else if let Some(alignment) = alignment(b, source) {
            self.aligned.insert(pointer, alignment);
        }
        let pointer = self.pass(pointer);
        let strides = strides.iter().enumerate().map(|(at, &stride)| self.pass(number(b, stride, 2 + ty.rank() + at)));
        let strides = strides.collect();
        self.inputs.buffers.insert(id, Memory { base: pointer, strides });
    }

    /// The kernel whose body `write` builds, and what the host passes to it: just what it uses, and no constants.
    pub(super) fn kernel(
        &self,
        host: &Builder,
        name: Name,
        write: impl FnOnce(&mut Builder, &Inputs),
    ) -> (Ir, Vec<Value>) {
        let mut passed: Vec<Value> =
            self.values.iter().copied().filter(|&value| host.constant(value).is_none()).collect();
        let mut kernel = Ir::build(host.location(host.root()).clone(), |b| {
            let body = b.region(&host.types(&passed), |b, parameters| {
                let mut copies: FxHashMap<Value, Value> =
                    passed.iter().copied().zip(parameters.iter().copied()).collect();
                for (&value, constant) in self.values.iter().filter_map(|value| Some((value, host.constant(*value)?))) {
                    copies.insert(value, Frame::default().constant(b, constant, 0).value);
                }
                write(b, &copied(&self.inputs, &copies));
                b.build(func::Return { operands: Vec::new() });
            });
            let entry = b.entry(body);
            for position in (0..passed.len()).rev() {
                if !b.is_used(b.arguments(entry)[position]) {
                    b.erase_argument(entry, position);
                    passed.remove(position);
                }
            }
            func::Func::new(name, Type::function(host.types(&passed), Vec::new()), body)
        });
        for (position, value) in passed.iter().enumerate() {
            if let Some(&alignment) = self.aligned.get(value) {
                kernel.set_parameter_attr(position, tile::DIVISIBILITY, Attr::int(Type::I64, alignment));
            }
        }
        kernel.set_attr(kernel.root(), tile::MAY_ALIAS, self.may_alias.then_some(Attr::Unit));
        (kernel, passed)
    }
}

/// `inputs`, with the kernel's copy of each value.
fn copied(inputs: &Inputs, copies: &FxHashMap<Value, Value>) -> Inputs {
    let memory = |Memory { base, strides }: &Memory| Memory {
        base: copies[base],
        strides: strides.iter().map(|stride| copies[stride]).collect(),
    };
    Inputs {
        variables: inputs.variables.iter().map(|(&var, value)| (var, copies[value])).collect(),
        values: inputs.values.iter().map(|(&outer, value)| (outer, copies[value])).collect(),
        buffers: inputs.buffers.iter().map(|(&id, passed)| (id, memory(passed))).collect(),
    }
}

/// What the start of `memref` is a multiple of. An entry's is a whole allocation, unless its `tile.divisibility` says.
fn alignment(ir: &Ir, memref: Value) -> Option<i64> {
    match ir.definition(memref) {
        Definition::Result(op, _) => (ir.is::<memref::Alloc>(op) || ir.is::<memref::Alloca>(op)).then_some(ALIGNMENT),
        Definition::Argument(block, position) => {
            ir.function_body().filter(|&body| ir.entry(body) == block && !ir.is_private(ir.root()))?;
            let promised = ir.parameter_attr(position as usize, tile::DIVISIBILITY).and_then(Attr::as_int);
            Some(promised.unwrap_or(ALIGNMENT)).filter(|&alignment| alignment > 1)
        }
    }
}
