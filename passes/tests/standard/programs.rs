//! Random functions of loops, branches, bytes and one-byte buffers, which record what they compute as they run.

use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use tegula_dialects::arith::{Build as _, IntPredicate, RemSI};
use tegula_dialects::func::{Func, Return};
use tegula_dialects::memref::{Alloca, Cast, Load, Store};
use tegula_dialects::scf::{self, Build as _};
use tegula_ir::interp::{Datum, Machine, MemRef};
use tegula_ir::{Builder, Env, Eval, Evaluated, Flow, Ir, Location, Op, Region, Type, Value, op};

/// Adds an [`Event`] to the trace.
#[op("test.observe")]
pub struct Observe {
    pub value: Value,
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub op: Op,
    pub value: Value,
    /// The byte, or the address of the buffer.
    pub bits: u64,
}

impl Eval for Observe {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let bits = match env.ir.ty(self.value).is_memref() {
            true => env.other::<MemRef>(self.value)?.base,
            false => env.scalar(self.value).defined("an observed value")?,
        };
        let event = Event { op: env.op(), value: self.value, bits };
        env.machine.state::<Vec<Event>>().push(event);
        Ok(Flow::NEXT)
    }
}

const NUMBERS: [i64; 10] = [0, 1, 1, 2, 3, 5, 7, -1, -6, 120];

/// A function, and the bytes to run it on. Each value is first observed just after its definition.
#[derive(Clone, Debug)]
pub struct Program {
    pub ir: Ir,
    arguments: Vec<u64>,
}

impl Program {
    pub fn any() -> impl Strategy<Value = Self> {
        vec(any::<u16>(), 0..400).prop_map(|rolls| {
            let mut generator = Generator { rolls, visible: Vec::new() };
            let arguments = (0..2).map(|_| u64::from(generator.pick(&NUMBERS) as u8)).collect();
            let ir = Ir::build(Location::Unknown, |b| {
                let body = b.region(&[Type::I8; 2], |b, parameters| {
                    generator.block(b, parameters, 3, &[]);
                    b.build(Return { operands: Vec::new() });
                });
                Func::new("random", Type::function(vec![Type::I8; 2], Vec::new()), body)
            });
            Self { ir, arguments }
        })
    }

    /// The same program after a pipeline.
    pub fn after(&self, pipeline: &str) -> Self {
        let mut after = self.clone();
        let done = crate::registry().run(pipeline, &mut after.ir).and_then(|()| after.ir.verify());
        done.unwrap_or_else(|error| panic!("{error}\n{:?}", self.ir));
        after
    }

    /// What it observes, and whether it gets to its end with no undefined behaviour.
    pub fn run(&self) -> (Vec<Event>, bool) {
        let mut machine = Machine::new(&self.ir);
        machine.fuel = 100_000;
        let arguments: Vec<Datum> = self.arguments.iter().map(|&bits| bits.into()).collect();
        let is_defined = machine.call(&self.ir, &arguments).is_ok();
        (std::mem::take(machine.state::<Vec<Event>>()), is_defined)
    }
}

struct Generator {
    /// Once they run out every choice is the first, so shrinking them shrinks the program.
    rolls: Vec<u16>,
    visible: Vec<Value>,
}

fn buffer() -> Type {
    Type::memref(&[], Type::I8)
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rolls.pop().map_or(0, |roll| usize::from(roll) % choices.len())]
    }

    /// A buffer is not always observed, since that keeps it from being promoted.
    fn define(&mut self, b: &mut Builder, value: Value) -> Value {
        if b.ty(value) == Type::I8 || !b.def::<Alloca>(value).is_some_and(|_| self.pick(&[true, true, false])) {
            b.build(Observe { value });
        }
        self.visible.push(value);
        value
    }

    fn value(&mut self, b: &mut Builder, ty: Type) -> Value {
        let visible: Vec<Value> = self.visible.iter().copied().filter(|&value| b.ty(value) == ty).collect();
        if !visible.is_empty() && self.pick(&[true, true, true, false]) {
            return self.pick(&visible);
        }
        let number = b.int(Type::I8, self.pick(&NUMBERS));
        self.define(b, number);
        if ty == Type::I8 {
            return number;
        }
        let memref = b.value(Alloca::new(ty));
        b.build(Store::new(number, memref, &[]));
        self.define(b, memref)
    }

    fn condition(&mut self, b: &mut Builder) -> Value {
        use IntPredicate::{Eq, Ne, Sge, Slt, Ult};
        let [lhs, rhs] = [(); 2].map(|()| self.value(b, Type::I8));
        b.cmpi(self.pick(&[Eq, Ne, Slt, Sge, Ult]), lhs, rhs)
    }

    fn block(&mut self, b: &mut Builder, arguments: &[Value], depth: u32, results: &[Type]) -> Vec<Value> {
        let outside = self.visible.len();
        arguments.iter().for_each(|&argument| _ = self.define(b, argument));
        for _ in 0..self.pick(&[1, 2, 3, 4]) + depth {
            self.statement(b, depth).into_iter().for_each(|value| _ = self.define(b, value));
        }
        let results = results.iter().map(|&ty| self.value(b, ty)).collect();
        self.visible.truncate(outside);
        results
    }

    fn arm(&mut self, b: &mut Builder, depth: u32, ty: Type) -> Region {
        b.region(&[], |b, _| {
            let operands = self.block(b, &[], depth, &[ty]);
            b.build(scf::Yield { operands });
        })
    }

    fn statement(&mut self, b: &mut Builder, depth: u32) -> Option<Value> {
        let ty = self.pick(&[Type::I8, Type::I8, Type::I8, Type::I8, buffer()]);
        let [x, y] = [(); 2].map(|()| self.value(b, Type::I8));
        Some(match self.pick(&[0, 1, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9]) {
            1 => b.andi(x, y),
            2 if b.constant_int(y).is_some_and(|divisor| divisor > 0) => b.value(RemSI::new(x, y)),
            3 => {
                let memref = self.value(b, buffer());
                b.value(Load::new(memref, &[]))
            }
            4 => {
                let memref = self.value(b, buffer());
                b.build(Store::new(x, memref, &[]));
                return None;
            }
            5 => {
                let (condition, yes, no) = (self.condition(b), self.value(b, ty), self.value(b, ty));
                b.select(condition, yes, no)
            }
            6 if ty != Type::I8 => {
                let source = self.value(b, ty);
                b.value(Cast { source, result: ty })
            }
            6 | 7 if depth > 0 => {
                let condition = self.condition(b);
                let [then_region, else_region] = [(); 2].map(|()| self.arm(b, depth - 1, ty));
                b.value(scf::If { condition, then_region, else_region, results: vec![ty] })
            }
            8 if depth > 0 => self.counted_loop(b, x, y, depth - 1, ty),
            9 if depth > 0 => {
                let index = b.cast_int(x, Type::INDEX);
                let (default_region, case_regions) = (self.arm(b, 0, ty), vec![self.arm(b, 0, ty), self.arm(b, 0, ty)]);
                b.value(scf::IndexSwitch { index, cases: vec![1, -1], default_region, case_regions, results: vec![ty] })
            }
            _ => b.addi(x, y),
        })
    }

    fn counted_loop(&mut self, b: &mut Builder, lower: Value, upper: Value, depth: u32, ty: Type) -> Value {
        let step = if self.pick(&[true, true, false]) {
            b.int(Type::I8, self.pick(&[3, 2, 4]))
        } else {
            self.value(b, Type::I8)
        };
        let init = self.value(b, ty);
        let result = b.for_loop(lower, upper, step, &[init], |b, counter, carried| {
            let remaining = b.subi(upper, counter);
            let size = b.minsi(step, remaining);
            self.block(b, &[counter, carried[0], size], depth, &[ty])
        })[0];
        let (op, unsigned) = (b.defining_op(result).unwrap(), self.pick(&[false, false, false, true]));
        b.update(op, |repeat: &mut scf::For| repeat.unsigned = unsigned);
        result
    }
}
