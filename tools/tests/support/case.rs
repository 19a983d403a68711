//! A random program with its inputs, and what the interpreter makes of them.

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tegula::Entry;
use tegula::ir::{Ir, Registry};
use tegula::runtime::{Argument, Buffer, DType, Scalar};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Runs a function on its arguments, and keeps what it prints.
pub type Run<'a> = &'a mut dyn FnMut(&mut [Argument], &mut Vec<u8>) -> Outcome;

/// No more of a draft's inputs are tried once so many have been defined.
const MOST_RUNS: usize = 3;

/// What a generator makes.
pub struct Draft {
    pub text: String,
    pub grid: [u32; 3],
    /// The arguments of each run.
    pub inputs: Vec<Vec<Argument>>,
    /// Whether the sign of a zero is unspecified.
    pub is_fast: bool,
}

pub struct Case {
    pub text: String,
    pub module: Ir,
    pub entry: Entry,
    pub grid: [u32; 3],
    /// Why the program is undefined on each input that was dropped.
    pub undefined: Vec<String>,
    is_fast: bool,
    /// The arguments of each run, and what it gives.
    expected: Vec<(Vec<Argument>, Observed)>,
}

struct Observed {
    arguments: Vec<Argument>,
    printed: Vec<u8>,
}

pub fn without_panic<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|cause| {
        let text = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref().copied());
        Err(format!("it panics: {}", text.unwrap_or_default()).into())
    })
}

impl Case {
    pub fn new(registry: &Registry, Draft { text, grid, inputs, is_fast }: Draft) -> Outcome<Self> {
        let mut module = registry.parse(&text, "random.mlir").map_err(|error| format!("{error}\n{text}"))?;
        module.verify().map_err(|error| format!("{error}\n{text}"))?;
        let entry = Entry::select(registry, &mut module, None)?;
        let mut case = Self { text, module, entry, grid, undefined: Vec::new(), is_fast, expected: Vec::new() };
        for input in inputs {
            let observed = observe(&input, &mut case.interpreter(&case.module));
            match observed {
                Ok(observed) => case.expected.push((input, observed)),
                Err(error) => case.undefined.push(error.to_string()),
            }
            if case.expected.len() == MOST_RUNS {
                break;
            }
        }
        Ok(case)
    }

    /// Whether there is an input to compare on.
    pub fn is_defined(&self) -> bool {
        !self.expected.is_empty()
    }

    pub fn interpreter<'a>(&'a self, module: &'a Ir) -> impl FnMut(&mut [Argument], &mut Vec<u8>) -> Outcome + 'a {
        |arguments, printed| Ok(tegula::interpret(module, &self.entry, arguments, self.grid, printed).map(drop)?)
    }

    /// Succeeds if `run` does just what the program does in the interpreter.
    pub fn agrees(&self, run: Run) -> Outcome {
        self.expected.iter().try_for_each(|(input, wanted)| {
            observe(input, run).and_then(|got| self.compare(wanted, &got)).map_err(|error| {
                let numbers = input.iter().filter_map(|argument| match argument {
                    Argument::Scalar(number) => Some(number.to_string()),
                    Argument::Buffer(_) => None,
                });
                format!("{error}\nwith the numbers {}", numbers.collect::<Vec<_>>().join(" ")).into()
            })
        })
    }

    fn compare(&self, wanted: &Observed, got: &Observed) -> Outcome {
        for (position, pair) in wanted.arguments.iter().zip(&got.arguments).enumerate() {
            let (Argument::Buffer(wanted), Argument::Buffer(got)) = pair else { continue };
            if wanted.bytes() == got.bytes() {
                continue;
            }
            let differs = |&(_, (wanted, got)): &(_, (Scalar, Scalar))| self.bits(wanted) != self.bits(got);
            if let Some((at, (wanted, got))) = elements(wanted).zip(elements(got)).enumerate().find(differs) {
                Err(format!("the results differ\nelement {at} of argument {position} is {got}, not {wanted}"))?;
            }
        }
        if got.printed != wanted.printed {
            Err("it prints something else")?;
        }
        Ok(())
    }

    /// A number's bits, with one pattern for those that may stand for each other.
    fn bits(&self, number: Scalar) -> u64 {
        let value = match (number.dtype(), number.bits()) {
            (DType::F16, bits) => half::f16::from_bits(bits as u16).into(),
            (DType::BF16, bits) => half::bf16::from_bits(bits as u16).into(),
            (DType::F32, bits) => f32::from_bits(bits as u32).into(),
            (DType::F64, bits) => f64::from_bits(bits),
            (_, bits) => return bits,
        };
        match value {
            _ if value.is_nan() => u64::MAX,
            0.0 if self.is_fast => 0,
            _ => number.bits(),
        }
    }
}

fn observe(input: &[Argument], run: Run) -> Outcome<Observed> {
    let copy = |argument: &Argument| match argument {
        Argument::Scalar(number) => Ok(Argument::Scalar(*number)),
        Argument::Buffer(buffer) => buffer.try_clone().map(Argument::Buffer),
    };
    let (mut arguments, mut printed) = (input.iter().map(copy).collect::<Result<Vec<_>, _>>()?, Vec::new());
    run(&mut arguments, &mut printed)?;
    Ok(Observed { arguments, printed })
}

fn elements(buffer: &Buffer) -> impl Iterator<Item = Scalar> {
    let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    buffer.bytes().chunks(buffer.dtype().size()).map(move |bytes| Scalar::from_bits(buffer.dtype(), bits(bytes)))
}

/// A buffer whose elements have the low bits of what `element` gives.
pub fn buffer(dtype: DType, shape: &[usize], mut element: impl FnMut() -> u64) -> Argument {
    let mut buffer = Buffer::zeros(dtype, shape).expect("it is small");
    for bytes in buffer.bytes_mut().chunks_mut(dtype.size()) {
        bytes.copy_from_slice(&element().to_le_bytes()[..bytes.len()]);
    }
    Argument::Buffer(buffer)
}
