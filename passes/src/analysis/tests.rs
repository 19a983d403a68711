//! The facts of random programs are held against every value that the interpreter computes for them.

use proptest::prelude::*;
use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::scf::Build as _;
use tegula_dialects::tile::{self, shaped};
use tegula_ir::interp::{Datum, Machine};
use tegula_ir::{Attr, Builder, Env, Eval, Evaluated, Flow, OpDef, OpState, Registry, Type, Value};
use tegula_ir::{op, row_major_strides, sign_extend, truncate};

use super::facts::{unit, width};
use super::testing::{Dice, function, rearrange};
use super::{BlockFacts, Facts};

/// Panics if the facts of a value do not hold for what it is now.
#[op("test.check")]
struct Check {
    pub value: Value,
}

impl Eval for Check {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let facts = env.ir.analysis::<BlockFacts>();
        let facts = facts.of(self.value);
        let lanes: Option<Vec<u64>> = env.get(self.value).lanes().iter().map(|lane| lane.bits()).collect();
        assert!(lanes.as_ref().is_none_or(|lanes| holds(facts, lanes)), "{facts:?} for {lanes:?} in\n{:?}", env.ir);
        Ok(Flow::NEXT)
    }
}

fn holds(facts: &Facts, lanes: &[u64]) -> bool {
    let (ty, strides) = (facts.ty, row_major_strides(facts.ty.shape()));
    let compared_bits = if tile::pointee(ty.element()).is_some() { 32 + unit(ty) } else { width(ty) };
    let runs_hold = |lane: usize, axis: usize| {
        let index = (lane as i64 / strides[axis] % ty.shape()[axis]) as u64;
        let back = |run: u32| index % (1 << run);
        let first = |run| lanes[lane - (back(run) * strides[axis] as u64) as usize];
        let super::facts::Axis { contiguity, constancy, .. } = facts.axes[axis];
        let counted = first(contiguity).wrapping_add(back(contiguity) << unit(ty));
        lanes[lane] == first(constancy)
            && truncate(lanes[lane] ^ counted, compared_bits) == 0
            && (0..6).all(|run| first(run).is_multiple_of(facts.alignment(axis, 1 << run)))
    };
    lanes.iter().enumerate().all(|(lane, &bits)| {
        facts.range().contains(&sign_extend(bits, width(ty)))
            && bits.is_multiple_of(facts.divisibility())
            && (0..ty.rank()).all(|axis| runs_hold(lane, axis))
    })
}

const INTEGERS: [Type; 3] = [Type::I8, Type::I32, Type::I64];
const NUMBERS: [i64; 16] = [0, 1, 2, 3, 4, 8, 16, 24, -1, -4, -16, 120, 126, -128, 0x7fff_fffc, i64::MAX - 5];

struct Generator {
    dice: Dice,
    visible: Vec<Value>,
}

impl Generator {
    fn value(&mut self, b: &mut Builder, ty: Type, depth: u32) -> Value {
        let value = match (depth, self.dice.below(16)) {
            (0, _) | (_, 0) => self.leaf(b, ty),
            (_, choice @ 1..=3) if ty.is_tensor() => rearrange(b, ty, choice, |b, ty| self.value(b, ty, depth - 1)),
            (_, 4) if ty.is_tensor() => self.regrouped(b, ty, depth - 1),
            (_, 5) => self.control(b, ty, depth - 1),
            _ if ty.element().is_int() => self.arithmetic(b, ty, depth - 1),
            _ => {
                let offsets = ty.with_element(self.dice.pick(&INTEGERS));
                let (pointer, offset) = (self.value(b, ty, depth - 1), self.value(b, offsets, depth - 1));
                b.value(tile::Offset { pointer, offset })
            }
        };
        b.build(Check { value });
        value
    }

    fn leaf(&mut self, b: &mut Builder, ty: Type) -> Value {
        let visible: Vec<Value> = self.visible.iter().copied().filter(|&value| b.ty(value) == ty).collect();
        match self.dice.below(4) {
            0..=2 if !visible.is_empty() => self.dice.pick(&visible),
            0 | 1 if ty.rank() == 1 && ty.shape()[0] <= 256 && INTEGERS.contains(&ty.element()) => {
                // The elements of a range must fit their type, which may be `i8`.
                let start = self.dice.pick(&[0, 0, 0, 16, 2, -8, 127]).min(128 - ty.shape()[0]);
                let range = b.value(tile::Range { start, result: ty });
                let value = self.leaf(b, ty.element());
                let shift = b.value(tile::Splat { value, result: ty });
                if self.dice.below(2) == 0 { range } else { b.addi(range, shift) }
            }
            choice if ty.element().is_int() && (choice == 3 || !ty.is_tensor()) => b.int(ty, self.dice.pick(&NUMBERS)),
            _ if ty.is_tensor() => rearrange(b, ty, 1 + self.dice.below(2), |b, ty| self.value(b, ty, 0)),
            _ => visible[0],
        }
    }

    fn regrouped(&mut self, b: &mut Builder, ty: Type, depth: u32) -> Value {
        if self.dice.below(2) == 0 {
            let source = self.value(b, shaped(&[ty.shape().iter().product()], ty.element()), depth);
            return b.value(tile::Reshape { source, result: ty });
        }
        let larger: Vec<i64> = ty.shape().iter().map(|size| size + 4).collect();
        let source = self.value(b, shaped(&larger, ty.element()), depth);
        let offsets = larger.iter().map(|_| self.dice.pick(&[0, 4, 2, 1])).collect();
        b.value(tile::Slice { source, offsets, result: ty })
    }

    fn control(&mut self, b: &mut Builder, ty: Type, depth: u32) -> Value {
        let first = self.value(b, ty, depth);
        if self.dice.below(2) == 0 {
            let conditions = self.dice.pick(&[Type::I1, ty.with_element(Type::I1)]);
            let (condition, second) = (self.value(b, conditions, depth), self.value(b, ty, depth));
            return b.select(condition, first, second);
        }
        let [lower, upper] = [(); 2].map(|()| self.value(b, Type::I8, depth.min(1)));
        let step = b.int(Type::I8, self.dice.pick(&[16, 24, 7]));
        b.for_loop(lower, upper, step, &[first], |b, counter, carried| {
            let outside = self.visible.len();
            self.visible.extend([counter, carried[0]]);
            b.build(Check { value: counter });
            b.build(Check { value: carried[0] });
            let next = self.value(b, ty, depth);
            self.visible.truncate(outside);
            vec![next]
        })[0]
    }

    fn arithmetic(&mut self, b: &mut Builder, ty: Type, depth: u32) -> Value {
        macro_rules! any {
            ($($name:ident)+) => { self.dice.pick(&[$(arith::$name::INFO),+]) };
        }
        let other = ty.with_element(self.dice.pick(&INTEGERS));
        if ty.element() == Type::I1 && self.dice.below(4) > 0 {
            use IntPredicate::*;
            let predicate = self.dice.pick(&[Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge, Eq, Ne]);
            let [lhs, rhs] = [(); 2].map(|()| self.value(b, other, depth));
            return b.cmpi(predicate, lhs, rhs);
        }
        let (info, operands) = match self.dice.below(8) {
            0 | 1 if width(other) < width(ty) => (any!(ExtSI ExtUI), vec![other]),
            0 if width(other) > width(ty) => (any!(TruncI), vec![other]),
            0..=4 => (any!(AddI AddI AddI SubI MulI), vec![ty; 2]),
            5 => (any!(DivSI DivUI RemSI RemUI ShLI ShRSI ShRUI), vec![ty; 2]),
            _ => (any!(AndI OrI XOrI MinSI MaxSI MinUI MaxUI), vec![ty; 2]),
        };
        let mut state = OpState::new(info);
        state.results.push(ty);
        state.operands = operands.into_iter().map(|ty| self.value(b, ty, depth)).collect();
        // Most random divisors would be zero somewhere, and most random shifts too far.
        if !info.has(tegula_ir::Traits::Commutative) && state.operands.len() == 2 && self.dice.below(3) > 0 {
            state.operands[1] = b.int(ty, self.dice.pick(&[4, 2, 6, 1, 16, -4]));
        }
        let op = b.create(state);
        b.result(op)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4 * ProptestConfig::default().cases, ..Default::default() })]

    #[test]
    fn facts_hold_for_every_value_computed(mut dice in Dice::any()) {
        let parameters = [tile::ptr(Type::F32), Type::I8, Type::I8, Type::I32, Type::I32, Type::I64];
        let divisors = parameters.map(|_| dice.pick(&[16, 4, 1]));
        let arguments: Vec<Datum> = (parameters.iter().zip(divisors))
            .map(|(&ty, divisor)| truncate((dice.pick(&NUMBERS) & -divisor) as u64, width(ty)).into())
            .collect();
        let element = dice.pick(&[Type::I8, Type::I32, Type::I64, Type::I1, parameters[0]]);
        let ty = shaped(dice.pick(&[&[16][..], &[12], &[4, 8], &[6, 4]]), element);
        let mut ir = function(&parameters, |b, parameters| {
            let depth = 2 + dice.below(4) as u32;
            Generator { dice, visible: parameters.to_vec() }.value(b, ty, depth);
        });
        for (position, divisor) in divisors.into_iter().enumerate() {
            ir.set_parameter_attr(position, tile::DIVISIBILITY, Attr::int(Type::I64, divisor));
        }
        // A run may end early on a division by zero. All that it computed until then has been checked.
        let _ = Machine::new(&ir).call(&ir, &arguments);
    }
}

/// The facts of what a function's body returns.
fn returned(ty: &str, body: &str) -> Facts {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    let text = format!(
        "func.func @f(%x: !tile.ptr<f32> {{tile.divisibility = 16}}, %n: i32 {{tile.divisibility = 16}}, %m: i32) -> {ty} {{
           %size = arith.constant 64 : i32
           %range = tile.range : tensor<64xi32>
           %ns = tile.splat %n : tensor<64xi32>
           %ms = tile.splat %m : tensor<64xi32>
           %xs = tile.splat %x : tensor<64x!tile.ptr<f32>>
           {body}
           return %out : {ty}
         }}"
    );
    let module = registry.parse(&text, "test").unwrap_or_else(|error| panic!("{error}"));
    let ir = module.children().next().unwrap();
    ir.analysis::<BlockFacts>().of(ir.yielded(ir.function_body().unwrap())[0]).clone()
}

#[test]
fn a_bound_that_is_a_multiple_gives_constant_runs() {
    let facts = returned("tensor<64xi1>", "%out = arith.cmpi slt, %range, %ns : tensor<64xi32>");
    assert_eq!(facts.constancy(0), 16);
    let facts = returned("tensor<64xi1>", "%out = arith.cmpi sle, %range, %ns : tensor<64xi32>");
    assert_eq!(facts.constancy(0), 1);
}

#[test]
fn pointers_stay_contiguous_and_aligned_round_a_loop() {
    let ty = "tensor<64x!tile.ptr<f32>>";
    let advanced_by = |step| {
        let facts = returned(
            ty,
            &format!(
                "%first = tile.offset %xs, %range : {ty}, tensor<64xi32>
                 %out = scf.for %i = %n to %m step %size iter_args(%p = %first) -> ({ty}) : i32 {{
                   %next = tile.offset %p, {step} : {ty}, tensor<64xi32>
                   scf.yield %next : {ty}
                 }}"
            ),
        );
        (facts.contiguity(0), facts.alignment(0, 4))
    };
    assert_eq!(advanced_by("%ns"), (64, 16));
    assert_eq!(advanced_by("%ms"), (64, 4));
}

#[test]
fn widening_keeps_only_the_runs_that_cannot_wrap() {
    let widened = |start| {
        let body = format!(
            "%index = arith.addi {start}, %range : tensor<64xi32>
             %out = arith.extsi %index : tensor<64xi32> to tensor<64xi64>"
        );
        returned("tensor<64xi64>", &body).contiguity(0)
    };
    assert_eq!((widened("%ns"), widened("%ms")), (16, 1));
}

#[test]
fn a_signed_remainder_counts_up_only_if_its_dividend_is_not_negative() {
    let remainder = |hint| {
        let body = format!(
            "%start = arith.muli %m, %size : i32
             %starts = tile.splat %start : tensor<64xi32>
             %index = arith.addi %starts, %range : tensor<64xi32>
             %hinted = simt.hint %index {hint} : tensor<64xi32>
             %out = arith.remsi %hinted, %ns : tensor<64xi32>"
        );
        returned("tensor<64xi32>", &body).contiguity(0)
    };
    assert_eq!((remainder(""), remainder("{least = 0}")), (1, 16));
}

#[test]
fn a_promised_divisor_holds_only_for_the_first_of_each_known_run() {
    let hinted = |contiguity| {
        let body = format!(
            "%index = arith.remsi %range, %ms : tensor<64xi32>
             %out = simt.hint %index {{contiguity = array<i64: {contiguity}>, divisibility = array<i64: 32>}} : tensor<64xi32>"
        );
        let facts = returned("tensor<64xi32>", &body);
        (facts.contiguity(0), facts.alignment(0, 64), facts.divisibility())
    };
    assert_eq!([1, 8, 64].map(hinted), [(1, 1, 1), (8, 8, 1), (64, 32, 1)]);
}

#[test]
fn an_induction_variable_leaves_room_for_its_step() {
    let body = "%zero = arith.constant 0 : i32
                %out = scf.for %i = %zero to %m step %size iter_args(%last = %zero) -> (i32) : i32 {
                  scf.yield %i : i32
                }";
    let facts = returned("i32", body);
    assert_eq!((facts.range(), facts.divisibility()), (0..=i64::from(i32::MAX) - 127, 64));
}
