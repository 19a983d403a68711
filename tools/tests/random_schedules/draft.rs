//! A nest of any kind, with its inputs.

use fastrand::Rng;
use tegula::ir::Ir;
use tegula::loops::{lift_in, tree::Program};
use tegula::runtime::{Argument, DType, Scalar};

use crate::case::{Draft, buffer};
use crate::nest::{ARGUMENTS, SIDE, SYMBOLS};
use crate::{products, stages, tangles};

pub fn nest(seed: u64) -> Draft {
    let mut rng = Rng::with_seed(seed);
    let generate = [tangles::generate, stages::generate, tangles::generate, products::generate, tangles::generate];
    let writer = generate[seed as usize % generate.len()](rng.fork());
    let mut dtypes = [DType::I32, DType::I64, DType::F32, DType::F64].into_iter();
    let dtype = dtypes.find(|dtype| dtype.to_string() == writer.element).expect("the type is known");
    // Loops that are long enough for whole tiles, loops that run once or never, and any.
    let sizes = [9..=11, 0..=1, SYMBOLS[0].clone()];
    let inputs = sizes.map(|sizes| arguments(dtype, [rng.i64(sizes), rng.i64(SYMBOLS[1].clone())])).into();
    Draft { is_fast: !writer.flags.is_empty(), text: writer.finish(), grid: [1; 3], inputs }
}

fn arguments(dtype: DType, symbols: [i64; 2]) -> Vec<Argument> {
    let numbers = ["-2", "-1", "0", "1", "2", "3", "5"].map(|word| Scalar::parse(dtype, word).unwrap().bits());
    let mut rng = Rng::with_seed(0);
    let buffers =
        ARGUMENTS.map(|(_, rank)| buffer(dtype, &vec![SIDE as usize; rank], || numbers[rng.usize(..numbers.len())]));
    let symbols = symbols.map(|symbol| Argument::Scalar(Scalar::from_bits(DType::Index, symbol as u64)));
    buffers.into_iter().chain(symbols).collect()
}

/// The loops of a nest's module, as schedules see them.
pub fn loops(module: &Ir) -> Program {
    lift_in(module, module.children().next().expect("there is a function")).pop().expect("it has a loop")
}
