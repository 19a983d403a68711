//! Functions that are recorded once.

use tegula_tensor::{DType, Device, Input, Tensor, ops, trace};

use crate::{DEVICES, assert_close, beside_others, sample};

#[test]
fn a_trace_gives_what_its_function_does() {
    let _guard = beside_others();
    for device in DEVICES {
        let weights = ops::exp(&sample(&[3, 3], 1, device)).unwrap();
        let function = |x: &[Tensor]| {
            let product = ops::matmul(&x[0], &weights)?;
            let turned = ops::matrix_transpose(&product)?;
            let ones = ops::ones(&[2], Some(DType::F64), device)?;
            Ok(vec![product, turned, ops::flip(&x[0], None)?, weights.clone(), ones])
        };
        let traced = trace(&[Input::new(DType::F64, &[2, 3])], device, function).unwrap();
        assert!(device != Device::Cpu || traced.launches() == 1);
        let turned = ops::matrix_transpose(&sample(&[3, 2], 3, device)).unwrap();
        for x in [[sample(&[2, 3], 2, device)], [turned], [ops::ones(&[2, 3], Some(DType::F64), device).unwrap()]] {
            for (got, wanted) in traced.run(&x).unwrap().iter().zip(function(&x).unwrap()) {
                assert_close(got, &wanted.to_vec().unwrap(), 1e-14);
            }
        }
    }
}

#[test]
fn misuse_is_refused() {
    let (_guard, inputs) = (beside_others(), [Input::new(DType::F64, &[2])]);
    let peek = trace(&inputs, Device::Cpu, |x| x[0].to_buffer().map(|_| Vec::new()));
    assert!(peek.err().unwrap().to_string().contains("has no elements to read"));

    let mut kept = None;
    let traced = trace(&inputs, Device::Cpu, |x| Ok(vec![kept.insert(x[0].clone()).clone()])).unwrap();
    let refusal = |inputs: &[Tensor]| traced.run(inputs).unwrap_err().to_string();
    assert_eq!(refusal(&[]), "the traced function takes 1 tensors, not 0");
    assert!(refusal(&[sample(&[3], 0, Device::Cpu)]).starts_with("input 0 was traced as float64[2] on cpu"));

    let kept = kept.unwrap();
    for function in [ops::exp, |x: &Tensor| Ok(x.clone())] {
        let mixed = trace(&inputs, Device::Cpu, |_| Ok(vec![function(&kept)?]));
        assert!(mixed.err().unwrap().to_string().contains("another trace"));
    }
}
