//! Writing out what one thread does.
//!
//! A tile becomes one scalar for each register of its layout, so an op on tiles becomes a few ops on scalars, and
//! control flow carries more values. Every thread has the same copy of each scalar of the kernel. Branches are
//! therefore uniform, and barriers and shuffles are safe wherever the kernel had an op.

mod access;
mod atomic;
mod combine;
mod convert;
mod copies;
mod dot;
mod kernel;
mod mma;
mod output;
mod reduce;
mod scan;
mod shape;
mod shared;
mod thread;
mod wgmma;
mod words;

use rustc_hash::FxHashMap;
use tegula_dialects::arith::Build;
use tegula_dialects::gpu::{self, Dimension, GLOBAL_SPACE, Resources};
use tegula_dialects::{arith, cf, func, llvm, ptx, simt, tile};
use tegula_ir::limits::recurse;
use tegula_ir::{Block, Builder, Ir, Location, Op, Point, Region, Result, Traits, Type, Value};

pub(super) use self::kernel::CONVERT_TILE_TO_GPU;
use self::thread::Thread;
use super::Target;
use super::assign::reachable_blocks;
use super::buffers::is_alias;
use super::coalesce::Run;
use super::encoding::{self, is_shared, layout_of};
use super::rules::{self, Need};
use super::scratch::buffer_bytes;
use crate::layout::Layout;

/// What a thread holds of a value: one scalar for each register. Of a tile in shared memory it holds the address.
type Registers = Vec<Value>;

/// The translation of one kernel.
struct Distributor<'a> {
    /// The tile kernel.
    ir: &'a Ir,
    resources: Resources,
    target: Target,
    thread: Thread,
    values: FxHashMap<Value, Registers>,
    blocks: FxHashMap<Block, Block>,
    /// The tensor maps that bulk copies need, each with the parameter that was added for it.
    maps: Vec<(gpu::TensorMap, Value)>,
}

/// The type that a thread holds the elements of `ty` in.
fn scalar_type(ty: Type) -> Type {
    if tile::pointee(ty.element()).is_some() { llvm::ptr_in(GLOBAL_SPACE) } else { ty.element() }
}

impl Distributor<'_> {
    fn layout(&self, value: Value) -> Layout {
        layout_of(self.ir.ty(value), self.resources.warps)
    }

    /// One register of a value. A scalar stands for a splat.
    fn register(&self, value: Value, register: usize) -> Value {
        self.values[&value][if self.ir.ty(value).is_tensor() { register } else { 0 }]
    }

    fn flattened(&self, values: &[Value]) -> Registers {
        values.iter().flat_map(|value| &self.values[value]).copied().collect()
    }

    /// Deals out `registers` to the `values` that they make up.
    fn bind(&mut self, values: &[Value], registers: impl IntoIterator<Item = Value>) {
        let mut registers = registers.into_iter();
        for &value in values {
            self.values.insert(value, registers.by_ref().take(self.layout(value).registers().len()).collect());
        }
    }

    /// Translates the blocks of `region` into `new`, which may have its entry block already.
    fn region(&mut self, b: &mut Builder, region: Region, new: Region) -> Result {
        let (ir, blocks) = (self.ir, reachable_blocks(self.ir, region));
        for (position, &block) in blocks.iter().enumerate() {
            let existing = b.blocks(new).get(position).copied();
            let copy = existing.unwrap_or_else(|| b.add_block(new, &self.carried_types(ir.arguments(block))));
            let carried = b.arguments(copy).to_vec();
            self.bind(ir.arguments(block), words::unpack(&mut b.at(Point::End(copy)), &carried));
            self.blocks.insert(block, copy);
        }
        for block in blocks {
            let b = &mut b.at(Point::End(self.blocks[&block]));
            ir.ops(block).try_for_each(|op| self.op(b, op))?;
        }
        Ok(())
    }

    fn op(&mut self, b: &mut Builder, op: Op) -> Result {
        self.check(op)?;
        let outer = b.locate(plain(self.ir.location(op)));
        let results = recurse(|| self.lower(b, op))?;
        b.locate(outer);
        self.bind(&self.ir.results(op).to_vec(), results);
        Ok(())
    }

    /// Refuses an op whose layouts or buffer are not what the earlier passes would have given it.
    fn check(&self, op: Op) -> Result {
        let ir = self.ir;
        let (bytes, total) = (buffer_bytes(ir, op, self.resources.warps), self.resources.shared_bytes);
        if bytes > 0 && encoding::offset(ir, op).is_none_or(|offset| offset + bytes > total) {
            return Err(ir.error(op, "this op has no place in shared memory").help("run `simt-allocate-shared` first"));
        }
        let fits = match rules::own_tile(ir, op).map(|tile| self.layout(tile)) {
            Some(own) if !own.is_shared() => {
                let is_met = |(position, need): (usize, Need)| need.is_met_by(&self.layout(ir.operands(op)[position]));
                let given = rules::gives(ir, op, &own);
                rules::needs(ir, op, &own).into_iter().all(is_met)
                    && ir.results(op).all(|result| !ir.ty(result).is_tensor() || self.layout(result) == given)
            }
            _ if is_alias(ir, op) || ir.is::<simt::BulkWrite>(op) => true,
            _ => ir.is::<simt::Convert>(op) || !ir.operands(op).iter().any(|&operand| is_shared(ir.ty(operand))),
        };
        if fits { Ok(()) } else { Err(ir.error(op, format!("the layouts of this `{}` do not agree", ir.name(op)))) }
    }

    /// Emits an op, and gives the registers of all its results.
    fn lower(&mut self, b: &mut Builder, op: Op) -> Result<Registers> {
        let ir = self.ir;
        macro_rules! lower {
            ($($kind:ty => |$fields:pat_param| $lowering:expr,)*) => {$(
                if let Some($fields) = ir.get::<$kind>(op) {
                    return Ok($lowering);
                }
            )*};
        }
        if let Some(registers) = self.copy_op(b, op)? {
            return Ok(registers);
        }
        let dimension = |axis: usize| [Dimension::X, Dimension::Y, Dimension::Z][axis];
        lower! {
            tile::ProgramId => |id| position(b, gpu::BlockId::new(dimension(id.axis))),
            tile::NumPrograms => |count| position(b, gpu::GridDim::new(dimension(count.axis))),
            tile::Barrier => |_| b.values(gpu::Barrier {}),
            tile::Print => |print| self.print(b, op, &print),
            tile::Assert => |assert| self.assert(b, &assert),
            tile::Load => |load| self.load(b, op, &load),
            tile::Store => |store| self.store(b, op, &store),
            tile::Atomic => |atomic| self.atomic(b, op, &atomic),
            tile::CompareAndSwap => |swap| self.compare_and_swap(b, op, &swap),
            tile::Range => |range| self.range(b, op, &range),
            tile::Splat => |splat| vec![self.register(splat.value, 0); self.layout(ir.result(op)).registers().len()],
            tile::Extract => |extract| self.flattened(&[extract.source]),
            tile::Transpose => |transpose| self.flattened(&[transpose.source]),
            tile::Reshape => |reshape| self.reshape(b, op, &reshape),
            tile::Broadcast => |broadcast| self.broadcast(op, &broadcast),
            tile::Join => |join| self.join(b, op, &join),
            tile::Split => |split| self.split(b, op, &split),
            tile::Slice => |slice| self.slice(b, op, &slice),
            tile::Gather => |gather| self.gather(b, op, &gather),
            tile::Dot => |dot| self.dot(b, &dot),
            simt::Mma => |_| self.mma(b, op)?,
            simt::MmaAsync => |_| self.wgmma(b, op)?,
            simt::MmaWait => |wait| self.wgmma_wait(b, op, &wait)?,
            tile::Reduce => |reduce| self.reduce(b, op, &reduce)?,
            tile::Scan => |scan| self.scan(b, op, &scan)?,
            simt::Convert => |convert| self.convert(b, op, &convert)?,
            arith::Constant => |constant| self.constant(b, op, &constant.value)?,
            func::Return => |_| b.values(gpu::Return { operands: Vec::new() }),
            cf::CondBr => |branch| self.branch(b, &branch),
        }
        // The sizes of an op's groups of operands would be wrong once a tile had become several.
        let has_tiles = ir.operands(op).iter().any(|&operand| ir.ty(operand).is_tensor());
        let can_grow = !has_tiles || ir.attr(op, "operandSegmentSizes").is_none();
        match ir.info(op).dialect() {
            "scf" | "cf" if can_grow => self.control_flow(b, op),
            "arith" | "math" | "ub" if rules::own_tile(ir, op).is_none() || rules::keeps_layout(ir, op) => {
                Ok(self.on_words(b, op).unwrap_or_else(|| self.elementwise(b, op)))
            }
            _ if ir.is::<tile::Offset>(op)
                || ir.is::<tile::Cast>(op)
                || ir.is::<llvm::Assume>(op)
                || ir.is::<llvm::Freeze>(op)
                || ir.is::<ptx::Require>(op) =>
            {
                Ok(self.elementwise(b, op))
            }
            _ => Err(ir.error(op, format!("`{}` has no GPU lowering", ir.name(op)))),
        }
    }

    /// Copies an op that only passes tiles on, with their registers in their place.
    fn control_flow(&mut self, b: &mut Builder, op: Op) -> Result<Registers> {
        let (ir, mut state) = (self.ir, self.ir.state(op));
        state.operands = self.carried(b, ir.operands(op)).into();
        state.results = self.carried_types(&ir.results(op).to_vec()).into();
        state.successors.iter_mut().for_each(|block| *block = self.blocks[block]);
        for &region in ir.regions(op) {
            let copy = b.new_region();
            self.region(b, region, copy)?;
            state.regions.push(copy);
        }
        let copy = b.create(state);
        let carried: Registers = b.results(copy).collect();
        Ok(words::unpack(b, &carried))
    }

    fn branch(&self, b: &mut Builder, branch: &cf::CondBr) -> Registers {
        let [true_arguments, false_arguments] =
            [&branch.true_arguments, &branch.false_arguments].map(|values| self.carried(b, values));
        b.values(cf::CondBr {
            condition: self.register(branch.condition, 0),
            true_target: self.blocks[&branch.true_target],
            true_arguments,
            false_target: self.blocks[&branch.false_target],
            false_arguments,
            weights: branch.weights.clone(),
        })
    }

    /// Repeats the op for each register, but only once for registers that have the same operands.
    fn elementwise(&mut self, b: &mut Builder, op: Op) -> Registers {
        let ir = self.ir;
        let layout = self.own_layout(op);
        let types: Vec<Type> = ir.result_types(op).into_iter().map(scalar_type).collect();
        let (mut made, mut results) = (FxHashMap::<_, Registers>::default(), vec![Vec::new(); types.len()]);
        // The first answer of a comparison's run stands for them all.
        let run = Run::of(ir, op).filter(|_| ir.is::<arith::CmpI>(op));
        let alike = run.map_or(0, |run| run.in_registers(&layout));
        for index in layout.registers() {
            let register = layout.register_of(index & !alike);
            let operands: Registers = ir.operands(op).iter().map(|&operand| self.register(operand, register)).collect();
            // Padding holds any value at all, such as a zero to divide by.
            let may_run = if ir.has(op, Traits::Pure) {
                self.thread.truth(b, true)
            } else {
                self.thread.is_element(b, &layout, index)
            };
            let scalars = made.entry((operands.clone(), may_run)).or_insert_with(|| {
                let is_guarded = b.constant_int(may_run) != Some(-1);
                let zeros: Registers = types.iter().filter(|_| is_guarded).map(|&ty| self.thread.zero(b, ty)).collect();
                thread::guarded(b, may_run, &zeros, |b| scalar_op(b, ir, op, &operands, &types))
            });
            results.iter_mut().zip(&*scalars).for_each(|(result, &scalar)| result.push(scalar));
        }
        results.concat()
    }

    /// The layout that the op works in, which for an op on scalars is that of a scalar.
    fn own_layout(&self, op: Op) -> Layout {
        layout_of(rules::own_tile(self.ir, op).map_or(Type::I1, |tile| self.ir.ty(tile)), self.resources.warps)
    }
}

/// A place in a file, and the outermost call that led there. MLIR 22 crashes as it writes line information for a call
/// site that has no place.
fn plain(location: &Location) -> Location {
    let Some(own) = location.position().map(Location::File) else { return Location::Unknown };
    let caller = location.outermost_caller().map(Location::File).filter(|caller| *caller != own);
    caller.map(|caller| own.called_from(&caller)).unwrap_or(own)
}

fn position(b: &mut Builder, query: impl tegula_ir::OpDef) -> Registers {
    let index = b.value(query);
    vec![b.cast_int(index, Type::I32)]
}

/// The elementwise `op` of `ir`, on one element of each operand.
fn scalar_op(b: &mut Builder, ir: &Ir, op: Op, operands: &[Value], types: &[Type]) -> Registers {
    if let Some(tile::Offset { pointer, .. }) = ir.get(op) {
        let element = scalar_type(tile::pointee(ir.ty(pointer).element()).expect("verified to be a pointer"));
        return b.values(llvm::GetElementPtr::new(b, operands[0], operands[1], element));
    } else if ir.is::<tile::Cast>(op) {
        return vec![thread::reinterpret(b, operands[0], types[0])];
    }
    let mut state = ir.state(op);
    (state.operands, state.results) = (operands.into(), types.into());
    let copy = b.create(state);
    b.results(copy).collect()
}
