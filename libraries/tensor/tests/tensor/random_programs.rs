//! Random ops and views, fused as the planner likes, against plain arrays. `TENSOR_PROGRAMS` says how many.

use fastrand::Rng;
use tegula_tensor::{Device, Result, Tensor, gradients, ops};

use crate::{beside_others, sample};

/// A number and its derivative along one direction.
type Dual = (f64, f64);

/// A tensor, and what it should hold.
#[derive(Clone)]
struct Pair {
    tensor: Tensor,
    elements: Vec<Dual>,
}

fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![Vec::new()], |all, &size| {
        all.iter().flat_map(|index| (0..size).map(move |place| [&index[..], &[place]].concat())).collect()
    })
}

impl Pair {
    fn new(tensor: Tensor, element: impl Fn(&[usize]) -> Dual) -> Self {
        Self { elements: indices(tensor.shape()).iter().map(|index| element(index)).collect(), tensor }
    }

    /// It broadcasts.
    fn at(&self, index: &[usize]) -> Dual {
        let axes = self.tensor.shape().iter().zip(&index[index.len() - self.tensor.rank()..]);
        self.elements[axes.fold(0, |position, (size, place)| position * size + place % size)]
    }

    fn along(&self, index: &[usize], axis: usize, place: usize) -> Dual {
        self.at(&[&index[..axis], &[place], &index[axis + 1..]].concat())
    }
}

fn times(a: Dual, b: Dual) -> Dual {
    (a.0 * b.0, a.0 * b.1 + a.1 * b.0)
}

fn total(terms: impl Iterator<Item = Dual>) -> Dual {
    terms.fold((0.0, 0.0), |sum, term| (sum.0 + term.0, sum.1 + term.1))
}

fn arithmetic(random: &mut Rng, x: &Pair, y: &Pair) -> Result<Pair> {
    let scale = [1.0, -1.0, 0.7][random.usize(..3)];
    Ok(match random.u8(..7) {
        0 | 1 => Pair::new(ops::add(&x.tensor, &y.tensor)?, |i| total([x.at(i), y.at(i)].into_iter())),
        2 | 3 => Pair::new(ops::multiply(&x.tensor, &y.tensor)?, |i| times(x.at(i), y.at(i))),
        4 => Pair::new(ops::multiply(&x.tensor, &Tensor::number(scale))?, |i| times(x.at(i), (scale, 0.0))),
        5 if x.tensor.rank().min(y.tensor.rank()) >= 2 => Pair::new(ops::matmul(&x.tensor, &y.tensor)?, |i| {
            let depth = x.tensor.shape()[x.tensor.rank() - 1];
            total((0..depth).map(|k| times(x.along(i, i.len() - 1, k), y.along(i, i.len() - 2, k))))
        }),
        _ => Pair::new(ops::sin(&x.tensor)?, |i| (x.at(i).0.sin(), x.at(i).0.cos() * x.at(i).1)),
    })
}

fn rearrangement(random: &mut Rng, x: &Pair) -> Result<Pair> {
    let (tensor, shape) = (&x.tensor, x.tensor.shape());
    let Some(axis) = random.choice(0..shape.len()) else { return Ok(x.clone()) };
    let (size, signed) = (shape[axis], axis as isize);
    Ok(match random.u8(..8) {
        0 | 1 => {
            let sum = |i: &[usize]| total((0..size).map(|k| x.along(i, axis, k)));
            let kept = Pair::new(ops::sum(tensor, Some(&[signed]), None, true)?, sum);
            if random.bool() { kept } else { Pair { tensor: ops::squeeze(&kept.tensor, Some(&[signed]))?, ..kept } }
        }
        2 => Pair::new(ops::moveaxis(tensor, &[signed], &[0])?, |i| {
            x.at(&[&i[1..=axis], &i[..1], &i[axis + 1..]].concat())
        }),
        3 => Pair::new(ops::flip(tensor, Some(&[signed]))?, |i| x.along(i, axis, size - 1 - i[axis])),
        4 => {
            let (start, step) = (random.usize(..2), random.usize(1..3));
            let slice = ops::slice(tensor, signed, Some(start as isize), None, step as isize)?;
            Pair::new(slice, |i| x.along(i, axis, start + step * i[axis]))
        }
        5 if shape.len() < 4 => Pair::new(ops::broadcast_to(tensor, &[&[2], shape].concat())?, |i| x.at(i)),
        _ => {
            let shapes: [&[isize]; 6] = [&[-1], &[-1, 2], &[4, -1], &[2, -1, 4], &[-1, 1, 4], &[2, 2, -1]];
            Pair { tensor: ops::reshape(tensor, shapes[random.usize(..6)])?, ..x.clone() }
        }
    })
}

fn check(seed: u64, device: Device) {
    let random = &mut Rng::with_seed(seed);
    let shapes: [&[usize]; 6] = [&[2, 4, 4], &[4, 4], &[4], &[4, 1], &[2, 1, 4], &[]];
    let input = |number: u64| {
        let shape = shapes[random.usize(..if number == 0 { 2 } else { 6 })];
        let [value, direction] = [0, 9].map(|other| sample(shape, seed + number + other, device));
        let elements = value.to_vec().unwrap().into_iter().zip(direction.to_vec().unwrap()).collect();
        Pair { tensor: value.variable().unwrap(), elements }
    };
    let inputs: Vec<Pair> = (0..3).map(input).collect();
    let mut pairs = inputs.clone();
    while pairs.len() < 14 {
        let x = &pairs[pairs.len() - 1 - random.usize(..3) * random.usize(..2)];
        let y = &pairs[random.usize(..pairs.len())];
        pairs.extend(if random.bool() { arithmetic(random, x, y) } else { rearrangement(random, x) });
    }
    let last = pairs.pop().unwrap();
    pairs.retain(|_| random.u8(..8) == 0);
    let is_close = |got: f64, wanted: f64| (got - wanted).abs() < 1e-9 * (1.0 + wanted.abs());
    for Pair { tensor, elements } in [&last].into_iter().chain(&pairs) {
        let got = tensor.to_vec::<f64>().unwrap_or_else(|error| panic!("seed {seed} on {device}: {error}"));
        assert!(got.iter().zip(elements).all(|(&got, wanted)| is_close(got, wanted.0)), "seed {seed} on {device}");
    }
    let cotangent = sample(last.tensor.shape(), seed, device);
    let found =
        gradients(&[(&last.tensor, Some(&cotangent))], &[&inputs[0].tensor, &inputs[1].tensor, &inputs[2].tensor]);
    let along = |weights: &Tensor, pair: &Pair| -> f64 {
        let weights = weights.to_vec::<f64>().unwrap_or_else(|error| panic!("seed {seed} on {device}: {error}"));
        weights.iter().zip(&pair.elements).map(|(weight, element)| weight * element.1).sum()
    };
    let backward = found.unwrap().iter().zip(&inputs).map(|(gradient, input)| along(gradient, input)).sum();
    assert!(is_close(backward, along(&cotangent, &last)), "the gradient of seed {seed} on {device}");
}

fn check_all(device: Device, first: u64) {
    let _guard = beside_others();
    let count = std::env::var("TENSOR_PROGRAMS").map_or(12, |count| count.parse().unwrap());
    (first..first + count).for_each(|seed| check(seed, device));
}

#[test]
fn values_and_gradients_are_right_on_the_cpu() {
    check_all(Device::Cpu, 0);
}

#[test]
fn values_and_gradients_are_right_on_the_simulator() {
    check_all(Device::Sim, 1_000_000);
}
