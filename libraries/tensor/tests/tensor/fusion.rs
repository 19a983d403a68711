//! What is compiled, launched and allocated.

use tegula_tensor::{DType, Device, Input, Result, Tensor, Tracking, evaluate, ops, statistics, trace};

use crate::{alone, assert_close, beside_others, sample};

fn launches(shapes: &[&[usize]], function: impl FnOnce(&[Tensor]) -> Result<Tensor>) -> usize {
    let inputs: Vec<_> = shapes.iter().map(|shape| Input::new(DType::F64, shape)).collect();
    trace(&inputs, Device::Cpu, |inputs| Ok(vec![function(inputs)?])).unwrap().launches()
}

fn softmax(x: &Tensor) -> Result<Tensor> {
    let powers = ops::exp(&ops::subtract(x, &ops::max(x, Some(&[-1]), true)?)?)?;
    ops::divide(&powers, &ops::sum(&powers, Some(&[-1]), None, true)?)
}

fn layer(x: &Tensor, weights: &Tensor, bias: &Tensor) -> Result<Tensor> {
    ops::tanh(&ops::add(&ops::matmul(x, weights)?, bias)?)
}

#[test]
fn reductions_and_views_do_not_cut_a_kernel() {
    let _guard = beside_others();
    assert_eq!(launches(&[&[2, 3, 5], &[5]], |x| softmax(&ops::multiply(&x[0], &x[1])?)), 1);
    let through_views = |x: &[Tensor]| {
        let y = ops::reshape(&ops::tanh(&ops::add(&x[0], &x[1])?)?, &[2, 3, 5])?;
        ops::sum(&ops::square(&ops::slice(&y, 1, None, None, -2)?)?, None, None, false)
    };
    assert_eq!(launches(&[&[6, 5], &[5]], through_views), 1);
}

#[test]
fn a_product_does_the_elementwise_work_after_it() {
    let _guard = beside_others();
    let two_layers = |x: &[Tensor]| ops::matmul(&layer(&x[0], &x[1], &x[2])?, &x[1]);
    assert_eq!(launches(&[&[2, 3, 4], &[4, 4], &[4]], two_layers), 2);
}

#[test]
fn new_sizes_ranks_and_numbers_compile_nothing() {
    let _guard = alone();
    let run = |shape: &[usize], scale: f64| {
        let x = sample(shape, 1, Device::Cpu);
        let y = softmax(&ops::multiply(&x, &Tensor::number(scale)).unwrap()).unwrap();
        let row = &x.to_vec::<f64>().unwrap()[..shape[shape.len() - 1]];
        let first = (row[0] * scale).exp() / row.iter().map(|x| (x * scale).exp()).sum::<f64>();
        assert!((y.to_vec::<f64>().unwrap()[0] - first).abs() < 1e-12);
        statistics().kernels
    };
    let kernels = run(&[4, 4], 0.5);
    assert_eq!([run(&[3, 7], 2.5), run(&[300, 1000], 0.1), run(&[2, 3, 4, 5], 3.0)], [kernels; 3]);
}

#[test]
fn a_training_loop_settles_on_its_kernels_and_its_buffers() {
    let _guard = alone();
    let x = sample(&[64, 8], 1, Device::Cpu);
    let mut variables = [&[8, 16][..], &[16]].map(|shape| sample(shape, 2, Device::Cpu).variable().unwrap());
    let mut step = |rate: f64| -> Result<_> {
        let loss = ops::mean(&ops::square(&layer(&x, &variables[0], &variables[1])?)?, None, false)?;
        loss.backward(None)?;
        let _off = Tracking::set(false);
        for variable in &mut variables {
            let change = ops::multiply(&variable.grad().unwrap(), &Tensor::number(rate))?;
            variable.assign(&ops::subtract(variable, &change)?)?;
            variable.set_grad(None)?;
        }
        let counts = (statistics().kernels, Device::Cpu.place()?.usage().fresh_allocations);
        Ok((loss.to_vec::<f64>()?[0], counts))
    };
    let history: Vec<(f64, _)> = (0..30).map(|count| step(0.9 - f64::from(count) / 100.0).unwrap()).collect();
    assert!(history[29].0 < history[0].0 * 0.8);
    assert_eq!(history[29].1, history[4].1);
}

#[test]
fn a_long_chain_runs_in_pieces() {
    let _guard = beside_others();
    let step = sample(&[3], 1, Device::Cpu);
    let total = (1..20_000).fold(step.clone(), |total, _| ops::add(&total, &step).unwrap());
    assert_close(&total, &step.to_vec::<f64>().unwrap().iter().map(|x| x * 2e4).collect::<Vec<_>>(), 1e-9);
}

#[test]
fn results_that_are_asked_for_together_share_a_kernel() {
    let _guard = alone();
    let sum = ops::add(&sample(&[5], 1, Device::Cpu), &sample(&[5], 2, Device::Cpu)).unwrap();
    let (square, before) = (ops::square(&sum).unwrap(), statistics().launches);
    evaluate(&[&square, &sum]).unwrap();
    assert_close(&square, &sum.to_vec::<f64>().unwrap().iter().map(|x| x * x).collect::<Vec<_>>(), 0.0);
    assert_eq!(statistics().launches - before, 1);
}
