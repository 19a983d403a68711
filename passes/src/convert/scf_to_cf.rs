//! Lowering structured control flow to jumps.
//!
//! A region is written out afresh from start to end: each op is moved once, and each block is appended once. Splitting
//! a block at every loop would move the ops after it again each time.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{Build, IntPredicate};
use tegula_dialects::cf::{Br, CondBr, Switch};
use tegula_dialects::scf::{ExecuteRegion, For, Forall, If, IndexSwitch, Parallel, Reduce, While};
use tegula_ir::limits::recurse;
use tegula_ir::{Block, Builder, DYNAMIC, Ir, Location, Op, OpDef, Point, Region, Result, Traits, Type, Value, pass};

/// Replaces the loops and branches of `scf` with blocks and the jumps of `cf`. Parallel loops run in order.
#[pass("convert-scf-to-cf")]
pub fn convert_scf_to_cf(ir: &mut Ir) -> Result {
    let mut regions = Vec::new();
    for op in ir.walk(ir.root()).filter(|&op| is_structured(ir, op)) {
        let block = ir.parent_block(op).expect("the op is inside the root");
        let holder = ir.block_owner(block).expect("its block is inside the root");
        check(ir, op, holder)?;
        regions.extend(ir.parent_region(block).filter(|_| !is_dissolved(ir, holder)));
    }
    regions.sort_unstable();
    regions.dedup();
    regions.into_iter().for_each(|region| flatten(ir, region));
    Ok(())
}

fn is_structured(ir: &Ir, op: Op) -> bool {
    let kinds =
        [For::INFO, If::INFO, While::INFO, ExecuteRegion::INFO, IndexSwitch::INFO, Parallel::INFO, Forall::INFO];
    kinds.contains(&ir.info(op))
}

/// Whether the op's regions become part of the one around it.
fn is_dissolved(ir: &Ir, op: Op) -> bool {
    is_structured(ir, op) || ir.is::<Reduce>(op)
}

fn check(ir: &Ir, op: Op, holder: Op) -> Result {
    let is_flat = ir.has(holder, Traits::SingleBlock) || ir.has(holder, Traits::GraphRegions);
    if !is_dissolved(ir, holder) && (is_flat || !ir.info(holder).is_registered()) {
        let (name, holder) = (ir.name(op), ir.name(holder));
        return Err(ir.error(op, format!("`{name}` cannot become blocks inside `{holder}`: lower that first")));
    }
    let has_updates = |forall: Forall| ir.walk(ir.terminator(ir.entry(forall.body))).next().is_some();
    if ir.get(op).is_some_and(has_updates) {
        return Err(ir.error(op, "an `scf.forall` that updates tensors cannot become blocks"));
    }
    Ok(())
}

fn flatten(ir: &mut Ir, region: Region) {
    let (entry, others) = (ir.entry(region), ir.blocks(region)[1..].to_vec());
    let mut writer = Writer { ir, region, end: entry, location: Location::Unknown };
    writer.write_blocks(entry, &others, None);
    ir.erase_blocks(&others);
}

/// A loop whose body is being written.
struct OpenLoop {
    /// It takes the counter and the carried values.
    header: Block,
    exit: Block,
    upper: Value,
    step: Value,
    /// Whether the value after the last may not fit the type, which only a parallel loop allows.
    may_wrap: bool,
}

struct Writer<'a> {
    ir: &'a mut Ir,
    region: Region,
    /// The block being filled.
    end: Block,
    /// That of the op being lowered.
    location: Location,
}

impl Writer<'_> {
    fn builder(&mut self) -> Builder<'_> {
        Builder::new(self.ir, Point::End(self.end), self.location.clone())
    }

    fn jump(&mut self, target: Block, arguments: Vec<Value>) {
        self.builder().build(Br { target, arguments });
    }

    fn branch(&mut self, condition: Value, true_target: Block, false_target: Block) {
        let (true_arguments, false_arguments, weights) = Default::default();
        self.builder().build(CondBr { condition, true_target, true_arguments, false_target, false_arguments, weights });
    }

    /// Goes on in a block that is in no region yet, and gives its arguments.
    fn start(&mut self, block: Block) -> Vec<Value> {
        self.ir.move_block(block, self.region, self.ir.blocks(self.region).len());
        self.end = block;
        self.ir.arguments(block).to_vec()
    }

    /// Writes all of a block but its terminator, and gives that.
    fn write_ops(&mut self, block: Block, arguments: &[Value]) -> Op {
        for (old, &new) in self.ir.arguments(block).to_vec().into_iter().zip(arguments) {
            self.ir.replace_uses(old, new);
        }
        let terminator = self.ir.terminator(block);
        for op in self.ir.ops(block).filter(|&op| op != terminator).collect::<Vec<_>>() {
            if is_structured(self.ir, op) {
                let outer = std::mem::replace(&mut self.location, self.ir.location(op).clone());
                let results = recurse(|| self.lower(op));
                self.location = outer;
                self.ir.replace(op, &results);
            } else {
                self.ir.move_op(op, Point::End(self.end));
            }
        }
        terminator
    }

    /// Writes a region of at most one block, and gives what it yields.
    fn write_body(&mut self, region: Region, arguments: &[Value]) -> Vec<Value> {
        let Some(&entry) = self.ir.blocks(region).first() else { return Vec::new() };
        let terminator = self.write_ops(entry, arguments);
        self.ir.operands(terminator).to_vec()
    }

    /// Writes blocks that jump to each other. With an `exit`, the terminators that would leave them jump there.
    fn write_blocks(&mut self, entry: Block, others: &[Block], exit: Option<Block>) {
        let mut copy = |&block: &Block| (block, self.ir.new_block(&self.ir.types(self.ir.arguments(block))));
        let copies: FxHashMap<Block, Block> = others.iter().map(&mut copy).collect();
        for block in std::iter::once(&entry).chain(others) {
            let arguments = copies.get(block).map_or_else(Vec::new, |&copy| self.start(copy));
            let terminator = self.write_ops(*block, &arguments);
            if let Some(exit) = exit.filter(|_| self.ir.successors(terminator).is_empty()) {
                self.jump(exit, self.ir.operands(terminator).to_vec());
                continue;
            }
            for (position, successor) in self.ir.successors(terminator).to_vec().into_iter().enumerate() {
                self.ir.set_successor(terminator, position, copies[&successor]);
            }
            self.ir.move_op(terminator, Point::End(self.end));
        }
    }

    /// Writes the op as blocks, and gives its results.
    fn lower(&mut self, op: Op) -> Vec<Value> {
        if let Some(For { lower, upper, step, inits, body, unsigned }) = self.ir.get(op) {
            let open = self.open_loop([lower, upper, step], &inits, unsigned);
            let arguments = self.ir.arguments(open.header).to_vec();
            let next = self.write_body(body, &arguments);
            return self.close_loop(open, next);
        }
        if let Some(parallel) = self.ir.get(op) {
            return self.lower_parallel(parallel);
        }
        if let Some(forall) = self.ir.get(op) {
            return self.lower_forall(forall);
        }
        if let Some(repeat) = self.ir.get(op) {
            return self.lower_while(repeat);
        }
        let exit = self.ir.new_block(&self.ir.result_types(op));
        if let Some(ExecuteRegion { body, .. }) = self.ir.get(op) {
            let blocks = self.ir.blocks(body).to_vec();
            self.write_blocks(blocks[0], &blocks[1..], Some(exit));
        } else {
            self.lower_choice(op, exit);
        }
        self.start(exit)
    }

    fn lower_choice(&mut self, op: Op, exit: Block) {
        let regions = self.ir.regions(op).to_vec();
        let arm = |&region: &Region| if self.ir.blocks(region).is_empty() { exit } else { self.ir.new_block(&[]) };
        let arms: Vec<Block> = regions.iter().map(arm).collect();
        if let Some(IndexSwitch { index, cases, .. }) = self.ir.get(op) {
            let jump = |target| Br { target, arguments: Vec::new() };
            let cases: Vec<_> = cases.iter().zip(&arms[1..]).map(|(&case, &arm)| (case as u64, jump(arm))).collect();
            let b = &mut self.builder();
            // Anything narrower would take indices that differ only in their high bits for the same case.
            let flag = b.cast_int(index, Type::I64);
            let switch = Switch::new(b, flag, jump(arms[0]), &cases);
            b.build(switch);
        } else {
            self.branch(self.ir.operands(op)[0], arms[0], arms[1]);
        }
        for (region, arm) in regions.into_iter().zip(arms).filter(|&(_, arm)| arm != exit) {
            self.start(arm);
            let results = self.write_body(region, &[]);
            self.jump(exit, results);
        }
    }

    fn lower_while(&mut self, While { inits, before, after, .. }: While) -> Vec<Value> {
        let header = self.ir.new_block(&self.ir.types(&inits));
        let (body, exit) = (self.ir.new_block(&[]), self.ir.new_block(&[]));
        self.jump(header, inits);
        let carried = self.start(header);
        let mut passed = self.write_body(before, &carried);
        self.branch(passed.remove(0), body, exit);
        self.start(body);
        let next = self.write_body(after, &passed);
        self.jump(header, next);
        self.start(exit);
        passed
    }

    fn lower_parallel(&mut self, parallel: Parallel) -> Vec<Value> {
        let combiners = parallel.combiners(self.ir).to_vec();
        self.write_nest([&parallel.lower, &parallel.upper, &parallel.steps], parallel.inits, |writer, point, totals| {
            writer.write_ops(writer.ir.entry(parallel.body), point);
            let combine = |(position, (combiner, total))| {
                let part = writer.ir.yielded(parallel.body)[position];
                writer.write_body(combiner, &[total, part])[0]
            };
            combiners.into_iter().zip(totals).enumerate().map(combine).collect()
        })
    }

    fn lower_forall(&mut self, forall: Forall) -> Vec<Value> {
        let b = &mut self.builder();
        let mut values = |numbers: &[i64], dynamic: &[Value]| -> Vec<Value> {
            let mut dynamic = dynamic.iter().copied();
            let value = |&number: &i64| if number == DYNAMIC { dynamic.next() } else { Some(b.index(number)) };
            numbers.iter().filter_map(value).collect()
        };
        let (lower, upper) = (values(&forall.static_lower, &forall.lower), values(&forall.static_upper, &forall.upper));
        let steps = values(&forall.static_steps, &forall.steps);
        self.write_nest([&lower, &upper, &steps], Vec::new(), |writer, point, _| {
            writer.write_body(forall.body, &[point, &forall.outputs].concat())
        });
        forall.outputs
    }

    /// One loop for each axis. `body` gets the counters and the carried values.
    fn write_nest(
        &mut self,
        [lower, upper, steps]: [&[Value]; 3],
        mut carried: Vec<Value>,
        body: impl FnOnce(&mut Self, &[Value], Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (mut nest, mut point) = (Vec::new(), Vec::new());
        for ((&lower, &upper), &step) in lower.iter().zip(upper).zip(steps) {
            let [end, stride] = [upper, step].map(|value| self.ir.constant_int(value));
            let fits =
                stride == Some(1) || end.zip(stride).is_some_and(|(end, stride)| end.checked_add(stride).is_some());
            let open = OpenLoop { may_wrap: !fits, ..self.open_loop([lower, upper, step], &carried, false) };
            point.push(self.ir.arguments(open.header)[0]);
            carried = self.ir.arguments(open.header)[1..].to_vec();
            nest.push(open);
        }
        let next = body(self, &point, carried);
        nest.into_iter().rev().fold(next, |next, open| self.close_loop(open, next))
    }

    fn open_loop(&mut self, [lower, upper, step]: [Value; 3], inits: &[Value], is_unsigned: bool) -> OpenLoop {
        let first = [&[lower], inits].concat();
        let header = self.ir.new_block(&self.ir.types(&first));
        let (body, exit) = (self.ir.new_block(&[]), self.ir.new_block(&[]));
        self.jump(header, first);
        let counter = self.start(header)[0];
        let runs = self.builder().cmpi(if is_unsigned { IntPredicate::Ult } else { IntPredicate::Slt }, counter, upper);
        self.branch(runs, body, exit);
        self.start(body);
        OpenLoop { header, exit, upper, step, may_wrap: false }
    }

    /// Gives the loop's results.
    fn close_loop(
        &mut self,
        OpenLoop { header, exit, upper, step, may_wrap }: OpenLoop,
        next: Vec<Value>,
    ) -> Vec<Value> {
        let counter = self.ir.arguments(header)[0];
        let b = &mut self.builder();
        let mut stepped = b.addi(counter, step);
        if may_wrap {
            let fits = b.cmpi(IntPredicate::Sgt, stepped, counter);
            stepped = b.select(fits, stepped, upper);
        }
        self.jump(header, [vec![stepped], next].concat());
        self.start(exit);
        self.ir.arguments(header)[1..].to_vec()
    }
}
