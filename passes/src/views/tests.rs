//! Random kernels must leave the same memory before and after the passes.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tegula_dialects::arith::{Build as _, ExtUI, IntPredicate};
use tegula_dialects::scf::{self, Build as _};
use tegula_dialects::tile::{self, Load, Offset, Range, Splat, Store, shaped};
use tegula_ir::interp::{Datum, Machine};
use tegula_ir::{Builder, Ir, Registry, Result, Type, Value};

use crate::analysis::testing::{Dice, function, rearrange};

/// The elements of the buffer. Kernels get a pointer to its middle.
const ELEMENTS: u32 = 1 << 12;
const SMALL: [i64; 10] = [0, 1, 2, 3, 5, 8, 16, -1, -2, -7];
const HUGE: [i64; 4] = [i32::MAX as i64 - 2, i32::MIN as i64, i32::MIN as i64 + 3, i32::MAX as i64 - 15];

struct Generator {
    dice: Dice,
    base: Value,
    /// Small `i32`s.
    scalars: Vec<Value>,
    /// An `i32` that is close to wrapping.
    huge: Value,
    /// The tiles that the enclosing loops carry.
    carried: Vec<Value>,
}

impl Generator {
    fn scalar(&mut self, b: &mut Builder, ty: Type) -> Value {
        match self.dice.below(2) {
            0 => b.int(ty, self.dice.pick(&SMALL)),
            _ => b.cast_int(self.dice.pick(&self.scalars), ty),
        }
    }

    fn uniform(&mut self, b: &mut Builder, ty: Type) -> Value {
        let value = self.scalar(b, ty.element());
        if ty.is_tensor() { b.value(Splat { value, result: ty }) } else { value }
    }

    fn huge(&mut self, b: &mut Builder, ty: Type) -> Value {
        let value = b.cast_int(self.huge, ty);
        b.value(Splat { value, result: ty })
    }

    fn integer_type(&mut self, like: Type) -> Type {
        like.with_element(self.dice.pick(&[Type::I32, Type::I32, Type::I32, Type::I64, Type::I64, Type::I8]))
    }

    fn carried(&mut self, ir: &Ir, ty: Type) -> Option<Value> {
        self.carried.iter().rev().copied().find(|&tile| ir.ty(tile) == ty).filter(|_| self.dice.below(3) > 0)
    }

    /// Small integers, most often with strides.
    fn integers(&mut self, b: &mut Builder, ty: Type, depth: u32) -> Value {
        if !ty.is_tensor() {
            return self.scalar(b, ty);
        }
        let choice = if depth == 0 { 0 } else { self.dice.below(14) };
        if choice == 0 {
            return self.carried(b, ty).unwrap_or_else(|| match ty.rank() {
                1 => b.value(Range { start: self.dice.pick(&[0, 0, -3]), result: ty }),
                _ => rearrange(b, ty, 1 + self.dice.below(2), |b, ty| self.integers(b, ty, 0)),
            });
        }
        if choice <= 3 {
            return rearrange(b, ty, choice, |b, ty| self.integers(b, ty, depth - 1));
        }
        let source = if choice <= 5 { self.integer_type(ty) } else { ty };
        let tile = self.integers(b, source, depth - 1);
        let other = match choice {
            6 | 7 => self.integers(b, ty, depth - 1),
            12 => self.huge(b, ty),
            _ => self.uniform(b, ty),
        };
        match choice {
            4 if source.element().width() < ty.element().width() => b.value(ExtUI::new(tile, ty)),
            4 | 5 => b.cast_int(tile, ty),
            6..=8 => b.addi(tile, other),
            9 => b.subi(other, tile),
            10 | 11 => b.muli(tile, other),
            12 => {
                let wrapped = b.addi(tile, other);
                b.subi(wrapped, other)
            }
            _ => {
                let one = b.int(ty, 1);
                if self.dice.below(3) == 0 { b.xori(tile, one) } else { b.shli(tile, one) }
            }
        }
    }

    fn pointers(&mut self, b: &mut Builder, ty: Type, depth: u32) -> Value {
        match if depth == 0 { 0 } else { 1 + self.dice.below(8) } {
            _ if !ty.is_tensor() => self.base,
            0 => self.carried(b, ty).unwrap_or_else(|| b.value(Splat { value: self.base, result: ty })),
            2 => rearrange(b, ty, self.dice.below(3), |b, ty| self.pointers(b, ty, depth)),
            _ => {
                let offsets = self.integer_type(ty);
                let (pointer, offset) = (self.pointers(b, ty, depth - 1), self.integers(b, offsets, 3));
                b.value(Offset { pointer, offset })
            }
        }
    }

    fn mask(&mut self, b: &mut Builder, ty: Type, depth: u32) -> Value {
        use IntPredicate::*;
        match if depth == 0 { 0 } else { self.dice.below(6) } {
            1 | 2 => {
                let [lhs, rhs] = [(); 2].map(|()| self.mask(b, ty, depth - 1));
                b.andi(lhs, rhs)
            }
            3 if ty.is_tensor() => rearrange(b, ty, self.dice.below(3), |b, ty| self.mask(b, ty, depth - 1)),
            _ => {
                let (compared, depth) = (self.integer_type(ty), self.dice.below(3) as u32);
                let mut sides = [self.integers(b, compared, depth), self.uniform(b, compared)];
                if ty.is_tensor() && self.dice.below(6) == 0 {
                    let (side, huge) = (self.dice.below(2), self.huge(b, compared));
                    sides[side] = b.addi(sides[side], huge);
                }
                sides.rotate_left(self.dice.below(2));
                b.cmpi(self.dice.pick(&[Slt, Sle, Sgt, Sge, Slt, Sle, Sgt, Sge, Ult, Uge, Eq, Ne]), sides[0], sides[1])
            }
        }
    }

    /// Loads a tile and stores it elsewhere. Row-major pointers on one side make sure that every element shows.
    fn access(&mut self, b: &mut Builder, ty: Type) {
        let numbers = ty.with_element(Type::I32);
        let count = ty.shape().iter().product();
        let flat = b.value(Range { start: 100 * self.dice.below(8) as i64, result: shaped(&[count], Type::I32) });
        let (pointer, offset) = (self.pointers(b, ty, 0), b.value(tile::Reshape { source: flat, result: numbers }));
        let plain = b.value(Offset { pointer, offset });
        let depth = 1 + self.dice.below(2) as u32;
        let pointer = self.pointers(b, ty, depth);
        let mask = (self.dice.below(5) > 0).then(|| self.mask(b, ty.with_element(Type::I1), 2));
        if self.dice.below(2) == 0 {
            let other = mask.filter(|_| self.dice.below(2) == 0).map(|_| self.uniform(b, numbers));
            let value = b.value(Load::new(pointer, mask, other));
            b.build(Store::new(plain, value, None));
        } else {
            let value = b.value(Load::new(plain, None, None));
            b.build(Store::new(pointer, value, mask));
        }
    }

    /// `tile` after some steps, which are most often uniform.
    fn advanced(&mut self, b: &mut Builder, tile: Value, depth: u32) -> Value {
        let (ty, choice) = (b.ty(tile), self.dice.below(10));
        let steps = if ty.element().is_int() { ty } else { self.integer_type(ty) };
        let step = if choice == 9 { self.integers(b, steps, 1) } else { self.uniform(b, steps) };
        let next = match ty.element().is_int() {
            true if choice % 2 == 0 => b.subi(tile, step),
            true => b.addi(step, tile),
            false => b.value(Offset { pointer: tile, offset: step }),
        };
        let condition = self.mask(b, Type::I1, 0);
        match choice {
            1 => b.select(condition, next, tile),
            2 => b.if_else(condition, &[ty], |_| vec![tile], |_| vec![next])[0],
            3 | 4 if depth > 0 => self.repeat(b, &[next], depth - 1)[0],
            _ => next,
        }
    }

    fn body(&mut self, b: &mut Builder, counter: Value, tiles: &[Value], depth: u32) -> Vec<Value> {
        let outside = self.carried.len();
        self.carried.extend(tiles);
        self.scalars.push(counter);
        self.access(b, b.ty(tiles[0]).with_element(b.ty(self.base)));
        let mut next: Vec<Value> = tiles.iter().map(|&tile| self.advanced(b, tile, depth)).collect();
        if next.len() == 2 && b.ty(next[0]) == b.ty(next[1]) && self.dice.below(2) == 0 {
            next.swap(0, 1);
        }
        self.scalars.pop();
        self.carried.truncate(outside);
        next
    }

    /// An `scf.for` or an `scf.while` that carries the tiles.
    fn repeat(&mut self, b: &mut Builder, tiles: &[Value], depth: u32) -> Vec<Value> {
        let [zero, one, trips] = [0, 1, self.dice.pick(&[3, 2, 0])].map(|number| b.int(Type::I32, number));
        if self.dice.below(2) == 0 {
            return b.for_loop(zero, trips, one, tiles, |b, counter, tiles| self.body(b, counter, tiles, depth));
        }
        let inits = [&[zero], tiles].concat();
        let results = b.types(&inits);
        let before = b.region(&results, |b, arguments| {
            let condition = b.cmpi(IntPredicate::Slt, arguments[0], trips);
            let mut arguments = arguments.to_vec();
            arguments[1] = self.advanced(b, arguments[1], 0);
            b.build(scf::Condition { condition, arguments });
        });
        let after = b.region(&results, |b, arguments| {
            let operands =
                [vec![b.addi(arguments[0], one)], self.body(b, arguments[0], &arguments[1..], depth)].concat();
            b.build(scf::Yield { operands });
        });
        b.values(scf::While { inits, before, after, results }).split_off(1)
    }
}

fn kernel(mut dice: Dice) -> Ir {
    let pointer = tile::ptr(Type::I32);
    let ty = shaped(dice.pick(&[&[8][..], &[6], &[4, 8], &[3, 4], &[1, 4]]), pointer);
    function(&[pointer, Type::I32, Type::I32, Type::I32], |b, parameters| {
        let &[base, huge, first, second] = parameters else { unreachable!() };
        let mut generator = Generator { dice, base, huge, scalars: vec![first, second], carried: Vec::new() };
        if generator.dice.below(2) == 0 {
            let pointers = generator.pointers(b, ty, 1);
            let second = match generator.dice.below(2) {
                0 => generator.integers(b, ty.with_element(Type::I32), 1),
                _ => generator.advanced(b, pointers, 0),
            };
            generator.carried = generator.repeat(b, &[pointers, second], 1);
        }
        generator.access(b, ty);
    })
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    crate::register(&mut registry);
    registry
}

/// The buffer after a run.
fn run(ir: &Ir, numbers: [i64; 3]) -> Result<Vec<u8>> {
    let mut machine = Machine::new(ir);
    let buffer = machine.memory.import("the buffer", (0..ELEMENTS).flat_map(u32::to_le_bytes).collect())?;
    let numbers = numbers.map(|number| Datum::from(u64::from(number as u32)));
    machine.call(ir, &[&[(buffer + 2 * u64::from(ELEMENTS)).into()], &numbers[..]].concat())?;
    machine.memory.free(buffer)
}

#[test]
fn random_kernels_keep_their_meaning() {
    let registry = registry();
    let config = ProptestConfig { failure_persistence: None, ..Default::default() };
    let (cases, with_views) = (config.cases, Cell::new(0));
    let outcome = TestRunner::new(config).run(&Dice::any(), |mut dice| {
        let numbers = [dice.pick(&HUGE), dice.pick(&SMALL), dice.pick(&SMALL)];
        let (original, mut ir) = (kernel(dice.clone()), kernel(dice));
        let Ok(expected) = run(&original, numbers) else { return Ok(()) };
        for pass in ["tile-sink-increments", "tile-infer-views"] {
            let after = registry.run(pass, &mut ir).and_then(|()| ir.verify()).and_then(|()| run(&ir, numbers));
            let error = after.as_ref().err();
            prop_assert!(after.as_ref().ok() == Some(&expected), "{pass} {error:?} {numbers:?}\n{original:?}\n{ir:?}");
        }
        with_views.set(with_views.get() + u32::from(!ir.all::<tile::View>().is_empty()));
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
    assert!(with_views.get() > cases / 2, "only {} of {cases} kernels ran with a view", with_views.get());
}

/// Runs a body that makes the pointers `%p` and the mask `%live` of a load, which must become a read of `expected`.
fn check_read(body: &str, huge: i64, expected: [i32; 4]) {
    let text = format!(
        "func.func @f(%x: !tile.ptr<i32>, %huge: i32, %zero: i32, %two: i32) {{
           %base = tile.splat %x : POINTERS
           %range = tile.range : INTEGERS
           %huges = tile.splat %huge : INTEGERS
           %twos = tile.splat %two : INTEGERS
           %plain = tile.offset %base, %range : POINTERS, INTEGERS
           {body}
           %values = tile.load %p mask %live : POINTERS
           tile.store %values, %plain : POINTERS
           return
         }}"
    );
    let text = text.replace("POINTERS", "tensor<4x!tile.ptr<i32>>").replace("INTEGERS", "tensor<4xi32>");
    let mut module = registry().parse(&text.replace("WIDE", "tensor<4xi64>"), "test").unwrap();
    for loads in [1, 0] {
        let ir = module.children().next().unwrap();
        assert_eq!(ir.all::<Load>().len(), loads);
        let memory = run(ir, [huge, 0, 2]).unwrap();
        assert_eq!(memory[2 * ELEMENTS as usize..][..16], *expected.map(i32::to_le_bytes).as_flattened());
        registry().run("tile-infer-views", &mut module).unwrap();
    }
}

#[test]
fn the_address_may_wrap_before_the_first_active_element() {
    let body = "%half = arith.constant dense<0x80000000> : WIDE
                %far = tile.offset %base, %half : POINTERS, WIDE
                %index = arith.addi %huges, %range : INTEGERS
                %p = tile.offset %far, %index : POINTERS, INTEGERS
                %live = arith.cmpi sge, %range, %twos : INTEGERS";
    check_read(body, i64::from(i32::MAX) - 1, [0, 0, 2048, 2049]);
}

#[test]
fn wraps_in_two_offsets_may_cancel() {
    let body = "%steps = arith.muli %range, %huges : INTEGERS
                %far = tile.offset %base, %steps : POINTERS, INTEGERS
                %start = arith.subi %range, %huges : INTEGERS
                %back = arith.addi %steps, %start : INTEGERS
                %further = tile.offset %far, %back : POINTERS, INTEGERS
                %half = arith.constant dense<0x80000000> : WIDE
                %p = tile.offset %further, %half : POINTERS, WIDE
                %live = arith.cmpi slt, %range, %twos : INTEGERS";
    check_read(body, i32::MIN.into(), [2048, 2049, 0, 0]);
}

#[test]
fn a_bound_may_be_further_away_than_its_type_can_say() {
    let body = "%p = tile.offset %base, %range : POINTERS, INTEGERS
                %index = tile.range from -2 : WIDE
                %most = arith.constant 0x7fffffffffffffff : i64
                %nothing = arith.extsi %zero : i32 to i64
                %limit = arith.addi %most, %nothing : i64
                %limits = tile.splat %limit : WIDE
                %live = arith.cmpi sle, %index, %limits : WIDE";
    check_read(body, 0, [2048, 2049, 2050, 2051]);
}

#[test]
fn an_address_that_is_masked_off_may_be_poison() {
    let body = "%steps = arith.shli %range, %huges : INTEGERS
                %p = tile.offset %base, %steps : POINTERS, INTEGERS
                %live = arith.cmpi slt, %huges, %twos : INTEGERS";
    check_read(body, 99, [0; 4]);
}
