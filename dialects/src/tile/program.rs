//! A program's place in the grid, and its dealings with the outside.

use std::fmt::Write;

use tegula_ir::constraint::I32;
use tegula_ir::interp::Datum;
use tegula_ir::{
    Canonicalize, Effect, EffectList, Effects, Env, Eval, Evaluated, Flow, Ir, Match, Op, Result, Rewrite, Type, Value,
    Verify, ensure, op,
};

use super::types::{BOOLEANS, NUMBERS, lane_count};
use crate::vector::show_number;

/// The running program, which the interpreter keeps as `machine.state::<Program>()`.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// Its place along each axis.
    pub id: [i32; 3],
    /// The number of programs along each axis.
    pub grid: [i32; 3],
}

impl Default for Program {
    fn default() -> Self {
        Self { id: [0; 3], grid: [1; 3] }
    }
}

macro_rules! grid_query {
    ($(#[$doc:meta])* $name:ident, $text:literal, $field:ident) => {
        $(#[$doc])*
        #[op($text, Pure, result = I32)]
        #[syntax("$axis attr-dict")]
        pub struct $name {
            pub axis: usize,
        }

        impl Verify for $name {
            fn verify(&self, _: &Ir, _: Op) -> Result {
                ensure!(self.axis < 3, "asks for axis {}, but the grid has axes 0, 1 and 2", self.axis);
                Ok(())
            }
        }

        impl Eval for $name {
            fn eval(&self, env: &mut Env) -> Evaluated {
                Ok(u64::from(env.machine.state::<Program>().$field[self.axis] as u32).into())
            }
        }
    };
}

grid_query! {
    /// This program's place along one axis of the grid, as an `i32`.
    ///
    /// ```mlir
    /// %row = tile.program_id 0
    /// ```
    ProgramId, "tile.program_id", id
}

grid_query! {
    /// The number of programs along one axis of the grid, as an `i32`.
    ///
    /// ```mlir
    /// %rows = tile.num_programs 0
    /// ```
    NumPrograms, "tile.num_programs", grid
}

/// Finishes all of this program's accesses before any later one starts. No pass moves an access across it.
///
/// ```mlir
/// tile.barrier
/// ```
#[op("tile.barrier")]
#[syntax("attr-dict")]
pub struct Barrier {}

impl Effects for Barrier {
    fn effects(&self, _: &Ir) -> EffectList {
        [Effect::Read(None), Effect::Write(None)].into()
    }
}

impl Eval for Barrier {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(Flow::NEXT)
    }
}

/// Prints a line for each element, with the values in place of the `{}`s. The tiles have one shape, and a scalar
/// stands for a splat. Numbers are written as by `vector.print`. The order of the lines is unspecified.
///
/// ```mlir
/// tile.print "x[{}] = {}", %i, %x : tensor<8xi32>, tensor<8xf32>
/// ```
#[op("tile.print")]
#[syntax("$format (`,` $values^ `:` type($values))? attr-dict")]
pub struct Print {
    pub format: String,
    #[ty(NUMBERS)]
    pub values: Vec<Value>,
}

impl Print {
    /// The text before each value, and last the text after them all, without a line break.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.format.split("{}")
    }

    fn tile_type(&self, ir: &Ir) -> Option<Type> {
        self.values.iter().map(|&value| ir.ty(value)).find(|ty| ty.is_tensor())
    }
}

impl Verify for Print {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (places, values) = (self.texts().count() - 1, self.values.len());
        ensure!(places == values, "has {places} `{{}}` for {values} values");
        let shape = self.tile_type(ir).map(Type::shape);
        let fits = |ty: Type| !ty.is_tensor() || Some(ty.shape()) == shape;
        ensure!(ir.types(&self.values).into_iter().all(fits), "needs tiles of one shape");
        Ok(())
    }
}

impl Effects for Print {
    fn effects(&self, _: &Ir) -> EffectList {
        std::iter::once(Effect::Output).collect()
    }
}

impl Eval for Print {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let data = env.data(&self.values);
        for lane in 0..self.tile_type(env.ir).map_or(1, lane_count) {
            for (position, text) in self.texts().enumerate() {
                let shown = data.get(position).map(|datum| show(datum, lane, env.ir.ty(self.values[position])));
                let _ = write!(env.machine.output, "{text}{}", shown.as_deref().unwrap_or("\n"));
            }
        }
        Ok(Flow::NEXT)
    }
}

fn show(datum: &Datum, lane: usize, ty: Type) -> String {
    datum.lane(lane).bits().map_or("poison".into(), |bits| show_number(bits, ty.element()))
}

/// Ends the launch with a message unless every element is true.
///
/// ```mlir
/// tile.assert %inside, "an index is out of range" : tensor<64xi1>
/// ```
#[op("tile.assert")]
#[syntax("$condition `,` $message attr-dict `:` type($condition)")]
pub struct Assert {
    #[ty(BOOLEANS)]
    pub condition: Value,
    pub message: String,
}

impl Effects for Assert {
    fn effects(&self, _: &Ir) -> EffectList {
        std::iter::once(Effect::Output).collect()
    }
}

impl Eval for Assert {
    fn eval(&self, env: &mut Env) -> Evaluated {
        for lane in env.get(self.condition).lanes() {
            ensure!(lane.defined("an assertion's condition")? == 1, "assertion failed: {}", self.message);
        }
        Ok(Flow::NEXT)
    }
}

impl Canonicalize for Assert {
    fn canonicalize(self, m: Match) -> Rewrite {
        m.require(m.constant(self.condition)?.as_bits() == Some(1))?;
        m.erase()
    }
}
