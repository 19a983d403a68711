//! Users' kernels in the table of ops.

use tegula_tensor::{Argument, DType, Device, Kernel, Layout, Result, Tensor, TileArgument, TileKernel};
use tegula_tensor::{call, ops, register};

use crate::{DEVICES, alone, assert_close, beside_others};

/// The example's sum of two vectors of `f32`.
fn added(x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let kernel = TileKernel::parse(include_str!("../../../../examples/add.mlir"))?;
    let (x, y, sum) = (ops::copy(x)?, ops::copy(y)?, ops::empty(x.shape(), Some(DType::F32), x.device())?);
    let size = TileArgument::Number((x.size() as i32).into());
    Ok(kernel
        .launch([1; 3], &[TileArgument::Read(&x), TileArgument::Read(&y), TileArgument::Written(&sum), size])?
        .remove(0))
}

fn doubling() -> Kernel {
    Kernel::new(|arguments| match arguments {
        [Argument::Tensor(x)] if x.dtype() == DType::F32 => Ok(Some(Argument::Tensor(added(x, x)?))),
        _ => Ok(None),
    })
}

fn variable(device: Device) -> Tensor {
    ops::to_device(&Tensor::from_slice(&[2], &[1_f32, 3.0]).unwrap(), device).unwrap().variable().unwrap()
}

/// Checks `y`, and the gradient of its sum.
#[track_caller]
fn check(x: &Tensor, y: &Tensor, values: [f64; 2], gradient: [f64; 2]) {
    ops::sum(y, None, None, false).unwrap().backward(None).unwrap();
    assert_close(&ops::astype(y, DType::F64).unwrap(), &values, 0.0);
    assert_close(&ops::astype(&x.grad().unwrap(), DType::F64).unwrap(), &gradient, 0.0);
    x.set_grad(None).unwrap();
}

#[test]
fn a_kernel_replaces_an_op_on_its_device_and_keeps_its_gradient() {
    let (_guard, [here, there]) = (alone(), DEVICES.map(variable));
    let registration = register("square", Some(Device::Sim), Layout::Strided, doubling());
    check(&there, &ops::square(&there).unwrap(), [2.0, 6.0], [2.0, 6.0]);
    check(&here, &ops::square(&here).unwrap(), [1.0, 9.0], [2.0, 6.0]);
    check(&there, &ops::square(&ops::astype(&there, DType::F64).unwrap()).unwrap(), [1.0, 9.0], [2.0, 6.0]);
    registration.remove();
    check(&there, &ops::square(&there).unwrap(), [1.0, 9.0], [2.0, 6.0]);
}

#[test]
fn a_new_op_needs_its_own_gradient() {
    let _guard = alone();
    let bare = register("double", None, Layout::Strided, doubling());
    let refusal = call("double", &[Argument::Tensor(variable(Device::Cpu))]).unwrap_err();
    assert_eq!(refusal.to_string(), "`double` was registered with no gradient, but an argument needs one");
    bare.remove();

    let kernel = doubling().with_gradient(|_, _, cotangent| match cotangent {
        Argument::Tensor(cotangent) => Ok(vec![Some(added(cotangent, cotangent)?)]),
        _ => unreachable!("the result is a tensor"),
    });
    let registration = register("double", None, Layout::Strided, kernel);
    for x in DEVICES.map(variable) {
        let Argument::Tensor(y) = call("double", &[Argument::Tensor(x.clone())]).unwrap() else { panic!() };
        check(&x, &ops::square(&y).unwrap(), [4.0, 36.0], [8.0, 24.0]);
    }
    registration.remove();
}

#[test]
fn a_call_by_name_checks_its_arguments() {
    let (_guard, x) = (beside_others(), Argument::Tensor(variable(Device::Cpu)));
    let refusal = |name: &str, arguments: &[Argument]| call(name, arguments).unwrap_err().to_string();
    assert_eq!(refusal("exp", &[]), "exp: takes 1 arguments (x), not 0");
    assert_eq!(
        refusal("astype", &[x.clone(), Argument::Integer(3)]),
        "astype: `dtype` must be a dtype, not an integer"
    );
    assert_eq!(refusal("flip", &[x.clone(), Argument::Integer(3)]), "flip: there is no axis 3 among 1");
    assert_eq!(refusal("nothing", &[x]), "`nothing` has no kernel for these arguments on cpu");
}
