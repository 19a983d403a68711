//! Runs a function and its gradients. In the text of a test, `T2` is `tensor<?x?xf64>` and `I1` is `tensor<?xindex>`.

use tegula_autodiff::gradient;
use tegula_ir::interp::{Datum, Machine, Scalar};
use tegula_ir::{Ir, Registry, Type};

/// A number or a tensor, whatever its type.
#[derive(Clone, Debug)]
pub struct Input {
    shape: Vec<i64>,
    elements: Vec<f64>,
}

pub fn number(value: f64) -> Input {
    tensor(&[], &[value])
}

pub fn tensor(shape: &[i64], elements: &[f64]) -> Input {
    Input { shape: shape.to_vec(), elements: elements.to_vec() }
}

pub fn list(elements: &[f64]) -> Input {
    tensor(&[elements.len() as i64], elements)
}

/// Elements from -1 to 1, which depend only on the shape and the seed.
pub fn noise(shape: &[i64], seed: u64) -> Input {
    let mut random = fastrand::Rng::with_seed(seed);
    tensor(shape, &(0..shape.iter().product()).map(|_| random.f64() * 2.0 - 1.0).collect::<Vec<_>>())
}

pub fn noises(shapes: &[&[i64]]) -> Vec<Input> {
    shapes.iter().zip(1..).map(|(shape, seed)| noise(shape, seed)).collect()
}

pub fn parse(text: &str) -> Ir {
    let mut text = text.replace("I1", "tensor<?xindex>");
    for rank in 0..5 {
        text = text.replace(&format!("T{rank}"), &format!("tensor<{}f64>", "?x".repeat(rank)));
    }
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    let module = registry.parse(&text, "test.mlir").unwrap_or_else(|error| panic!("{error}\n{text}"));
    module.verify().unwrap_or_else(|error| panic!("{error}\n{text}"));
    module.children().next().expect("there is a function").clone()
}

/// The gradient, which must be valid and have no dead code.
pub fn derive(function: &Ir, parameter: usize) -> Ir {
    let new = gradient(function, parameter).unwrap_or_else(|error| panic!("{error}\n{function}"));
    new.verify().unwrap_or_else(|error| panic!("{error}\n{function}\n{new}"));
    assert!(new.walk(new.root()).all(|op| !new.is_dead(op) && !new.name(op).starts_with("scf")), "{new}");
    new
}

fn run(function: &Ir, inputs: &[Input]) -> Vec<Input> {
    let (parameters, results) = function.function_type().unwrap();
    let encode = |(input, &ty): (&Input, &Type)| {
        let bits = |&value: &f64| ty.element().float_kind().map_or(value as i64 as u64, |kind| kind.encode(value));
        let lanes: Vec<Scalar> = input.elements.iter().map(|value| bits(value).into()).collect();
        if ty.is_tensor() { Datum::tensor(ty, &input.shape, lanes.into()) } else { lanes[0].into() }
    };
    let decode = |(datum, &ty): (&Datum, &Type)| {
        let count = datum.shape(ty).iter().product::<i64>() as usize;
        let bits = (0..count).map(|lane| datum.lane(lane).bits().unwrap_or_else(|| panic!("poison from {function}")));
        let value = |bits: u64| ty.element().float_kind().map_or(bits as i64 as f64, |kind| kind.decode(bits));
        tensor(datum.shape(ty), &bits.map(value).collect::<Vec<_>>())
    };
    let arguments: Vec<Datum> = inputs.iter().zip(parameters).map(encode).collect();
    let outputs =
        Machine::new(function).call(function, &arguments).unwrap_or_else(|error| panic!("{error}\n{function}"));
    outputs.iter().zip(results).map(decode).collect()
}

fn floats(function: &Ir, results: Vec<Input>) -> impl Iterator<Item = Input> {
    let types = function.function_type().unwrap().1;
    results.into_iter().zip(types).filter(|(_, ty)| ty.element().is_float()).map(|(result, _)| result)
}

/// The gradient of the sum of all the results.
pub fn slope(text: &str, parameter: usize, inputs: &[Input]) -> Vec<f64> {
    let function = parse(text);
    let results = run(&function, inputs);
    let ones = floats(&function, results.clone()).map(|it| tensor(&it.shape, &vec![1.0; it.elements.len()]));
    let arguments = [inputs, &results, &ones.collect::<Vec<_>>()].concat();
    run(&derive(&function, parameter), &arguments).remove(0).elements
}

/// Compares the gradient for each `f64` parameter with central differences.
pub fn check(text: &str, inputs: &[Input]) {
    check_function(&parse(text), inputs);
}

pub fn check_function(function: &Ir, inputs: &[Input]) {
    const STEP: f64 = 1e-6;
    let cotangents = cotangents(function, inputs);
    let loss = |inputs: &[Input]| -> f64 {
        let results = floats(function, run(function, inputs)).flat_map(|result| result.elements);
        results.zip(cotangents.iter().flat_map(|it| &it.elements)).map(|(result, weight)| result * weight).sum()
    };
    let parameters = function.function_type().unwrap().0;
    for parameter in (0..inputs.len()).filter(|&position| parameters[position].element() == Type::F64) {
        let new = derive(function, parameter);
        let found = run(&new, &gradient_inputs(function, inputs)).remove(0);
        assert_eq!(found.shape, inputs[parameter].shape, "{function}\n{new}");
        for (position, found) in found.elements.into_iter().enumerate() {
            let moved = |step: f64| {
                let mut inputs = inputs.to_vec();
                inputs[parameter].elements[position] += step;
                loss(&inputs)
            };
            let wanted = (moved(STEP) - moved(-STEP)) / (2.0 * STEP);
            let is_close = (found - wanted).abs() <= 1e-6 * (1.0 + wanted.abs());
            assert!(is_close, "element {position} is {found}, not {wanted}\n{function}\n{new}");
        }
    }
}

fn cotangents(function: &Ir, inputs: &[Input]) -> Vec<Input> {
    floats(function, run(function, inputs)).zip(100..).map(|(result, seed)| noise(&result.shape, seed)).collect()
}

/// The inputs, the results, and some cotangents.
pub fn gradient_inputs(function: &Ir, inputs: &[Input]) -> Vec<Input> {
    [inputs, &run(function, inputs), &cotangents(function, inputs)].concat()
}
