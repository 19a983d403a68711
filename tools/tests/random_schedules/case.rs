//! A random nest with its inputs, and what the interpreter makes of them.

use std::error::Error;

use fastrand::Rng;
use tegula::Entry;
use tegula::ir::{Ir, Registry};
use tegula::loops::{lift_in, tree::Program};
use tegula::runtime::{Argument, Buffer, DType, Scalar};

use crate::nest::{ARGUMENTS, SIDE, SYMBOLS};
use crate::{products, stages, tangles};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Runs a function on its arguments, and keeps what it prints.
pub type Run<'a> = &'a mut dyn FnMut(&mut [Argument], &mut Vec<u8>) -> Outcome;

pub struct Case {
    pub text: String,
    pub module: Ir,
    pub entry: Entry,
    dtype: DType,
    /// Whether the sign of a zero is unspecified.
    is_fast: bool,
    /// The symbols of each run, and what it gives.
    expected: Vec<([i64; 2], Observed)>,
}

struct Observed {
    buffers: Vec<Vec<u64>>,
    printed: Vec<u8>,
}

impl Case {
    pub fn new(registry: &Registry, seed: u64) -> Outcome<Self> {
        let mut rng = Rng::with_seed(seed);
        let generate = [tangles::generate, stages::generate, tangles::generate, products::generate, tangles::generate];
        let writer = generate[seed as usize % generate.len()](rng.fork());
        let dtype = [DType::I32, DType::I64, DType::F32, DType::F64]
            .into_iter()
            .find(|dtype| dtype.to_string() == writer.element);
        let (is_fast, text) = (!writer.flags.is_empty(), writer.finish());
        let mut module = registry.parse(&text, "random.mlir").map_err(|error| format!("{error}\n{text}"))?;
        module.verify().map_err(|error| format!("{error}\n{text}"))?;
        let entry = Entry::select(registry, &mut module, None)?;
        let mut case =
            Self { text, module, entry, dtype: dtype.ok_or("the type is known")?, is_fast, expected: Vec::new() };
        // Loops that are long enough for whole tiles, loops that run once or never, and any.
        for sizes in [9..=11, 0..=1, SYMBOLS[0].clone()] {
            let symbols = [rng.i64(sizes), rng.i64(SYMBOLS[1].clone())];
            let observed = case.observe(symbols, &mut case.interpreter(&case.module))?;
            case.expected.push((symbols, observed));
        }
        Ok(case)
    }

    pub fn program(&self) -> Program {
        let function = self.module.children().next().expect("there is a function");
        lift_in(&self.module, function).pop().expect("it has a loop")
    }

    pub fn interpreter<'a>(&'a self, module: &'a Ir) -> impl FnMut(&mut [Argument], &mut Vec<u8>) -> Outcome + 'a {
        |arguments, printed| Ok(tegula::interpret(module, &self.entry, arguments, [1; 3], printed).map(drop)?)
    }

    /// Succeeds if `run` does just what the nest does in the interpreter.
    pub fn agrees(&self, run: Run) -> Outcome {
        for (symbols, wanted) in &self.expected {
            let got = self.observe(*symbols, run).map_err(|error| format!("with the symbols {symbols:?}: {error}"))?;
            for ((name, _), (wanted, got)) in ARGUMENTS.iter().zip(wanted.buffers.iter().zip(&got.buffers)) {
                if let Some(at) = wanted.iter().zip(got).position(|(wanted, got)| wanted != got) {
                    let [wanted, got] = [wanted[at], got[at]].map(|bits| Scalar::from_bits(self.dtype, bits));
                    Err(format!("with the symbols {symbols:?}, element {at} of {name} is {got}, not {wanted}"))?;
                }
            }
            if got.printed != wanted.printed {
                Err(format!("with the symbols {symbols:?}, it prints something else"))?;
            }
        }
        Ok(())
    }

    fn observe(&self, symbols: [i64; 2], run: Run) -> Outcome<Observed> {
        let numbers =
            ["-2", "-1", "0", "1", "2", "3", "5"].map(|word| Scalar::parse(self.dtype, word).expect("it is a number"));
        let (numbers, mut rng) = (numbers.map(|number| number.bits().to_le_bytes()), Rng::with_seed(0));
        let mut arguments = Vec::new();
        for (_, rank) in ARGUMENTS {
            let mut buffer = Buffer::zeros(self.dtype, &vec![SIDE as usize; rank])?;
            for element in buffer.bytes_mut().chunks_mut(self.dtype.size()) {
                element.copy_from_slice(&numbers[rng.usize(..numbers.len())][..element.len()]);
            }
            arguments.push(Argument::Buffer(buffer));
        }
        arguments.extend(symbols.map(|symbol| Argument::Scalar(Scalar::from_bits(DType::Index, symbol as u64))));
        let mut printed = Vec::new();
        run(&mut arguments, &mut printed)?;
        let elements =
            |buffer: &Buffer| buffer.bytes().chunks(self.dtype.size()).map(|bytes| self.bits(bytes)).collect();
        Ok(Observed { buffers: arguments.iter().filter_map(Argument::as_buffer).map(elements).collect(), printed })
    }

    /// An element's bits, with one pattern for those that may stand for each other.
    fn bits(&self, bytes: &[u8]) -> u64 {
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        let bits = u64::from_le_bytes(word);
        let value = match self.dtype {
            DType::F32 => f32::from_bits(bits as u32).into(),
            DType::F64 => f64::from_bits(bits),
            _ => return bits,
        };
        match value {
            _ if value.is_nan() => u64::MAX,
            0.0 if self.is_fast => 0,
            _ => bits,
        }
    }
}
