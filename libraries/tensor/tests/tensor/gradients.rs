//! Variables, and walking the record backwards.

use tegula_tensor::{Device, Tensor, Tracking, gradients, ops};

use crate::{assert_close, beside_others, sample};

fn variable(elements: &[f64]) -> Tensor {
    Tensor::from_slice(&[elements.len()], elements).unwrap().variable().unwrap()
}

#[test]
fn gradients_add_up_until_they_are_cleared() {
    let (_guard, x) = (beside_others(), variable(&[1.0, -2.0]));
    let loss = ops::sum(&ops::square(&x).unwrap(), None, None, false).unwrap();
    (0..2).for_each(|_| loss.backward(None).unwrap());
    assert_close(&x.grad().unwrap(), &[4.0, -8.0], 0.0);
    x.set_grad(None).unwrap();
    assert!(x.grad().is_none() && loss.grad().is_none());
}

#[test]
fn a_gradient_has_a_gradient() {
    let (_guard, x) = (beside_others(), variable(&[0.3, 1.1]));
    let slope = |y: &Tensor| gradients(&[(&ops::sum(y, None, None, false).unwrap(), None)], &[&x]).unwrap().remove(0);
    let curvature = slope(&slope(&ops::tanh(&x).unwrap()));
    assert_close(&curvature, &[0.3_f64, 1.1].map(|x| -2.0 * x.tanh() / x.cosh().powi(2)), 1e-12);
}

#[test]
fn a_gradient_follows_a_tensor_back_to_its_device() {
    let (_guard, x) = (beside_others(), variable(&[1.0, 2.0]));
    let there = ops::square(&ops::to_device(&x, Device::Sim).unwrap()).unwrap();
    ops::sum(&there, None, None, false).unwrap().backward(None).unwrap();
    assert_eq!(x.grad().unwrap().device(), Device::Cpu);
    assert_close(&x.grad().unwrap(), &[2.0, 4.0], 0.0);
}

#[test]
fn nothing_is_kept_while_tracking_is_off() {
    let (_guard, x) = (beside_others(), variable(&[1.0]));
    let untracked = {
        let _off = Tracking::set(false);
        ops::exp(&x).unwrap()
    };
    assert!(!untracked.requires_grad() && ops::exp(&x).unwrap().requires_grad());
    assert!(!ops::exp(&x.detach()).unwrap().requires_grad());
}

#[test]
fn a_long_record_is_dropped_without_recursion() {
    let (_guard, x) = (beside_others(), variable(&[1.0, 2.0]));
    let flipped = (0..200_000).fold(x.clone(), |x, _| ops::flip(&x, None).unwrap());
    assert_close(&flipped, &[1.0, 2.0], 0.0);
}

#[test]
fn misuse_is_refused() {
    let (_guard, mut x) = (beside_others(), variable(&[1.0, 2.0]));
    let refusals = [
        (x.backward(None), "a tensor of shape [2] needs a cotangent"),
        (x.backward(Some(&sample(&[3], 0, Device::Cpu))), "its cotangent is float64[3] on cpu"),
        (x.detach().backward(None), "depends on no variable"),
        (x.assign(&x.detach()), "only while tracking is off"),
        (Tensor::from_slice(&[1], &[1_i32]).unwrap().variable().map(drop), "needs floats, not int32"),
    ];
    for (result, words) in refusals {
        assert!(result.unwrap_err().to_string().contains(words), "{words}");
    }
}
