//! Sparse matrices.

use tegula_tensor::{Csr, Result, Tensor, ops};

use crate::beside_others;

#[test]
fn a_sparse_matrix_multiplies_on_either_side_and_passes_gradients() -> Result<()> {
    let _lock = beside_others();
    let values = Tensor::from_slice(&[3], &[2f32, 1.0, 3.0])?.variable()?;
    let (offsets, columns) = (Tensor::from_slice(&[3], &[0, 1, 3])?, Tensor::from_slice(&[3], &[1, 0, 2])?);
    let matrix = Csr::new([2, 3], &offsets, &columns, &values)?.scale(&Tensor::number(2))?;
    assert_eq!(matrix.to_dense()?.to_vec::<f32>()?, [0.0, 4.0, 0.0, 2.0, 0.0, 6.0]);

    let x = Tensor::from_slice(&[3], &[1f32, 10.0, 100.0])?;
    assert_eq!(matrix.matmul(&x)?.to_vec::<f32>()?, [40.0, 602.0]);
    assert_eq!(matrix.transpose()?.rmatmul(&x)?.to_vec::<f32>()?, [40.0, 602.0]);
    ops::sum(&matrix.matmul(&x)?, None, None, false)?.backward(None)?;
    assert_eq!(values.grad().unwrap().to_vec::<f32>()?, [20.0, 2.0, 200.0]);

    let refusal = Csr::new([2, 2], &offsets, &columns, &values).unwrap_err();
    assert_eq!(refusal.to_string(), "csr_matrix: each column must be at least 0 and less than 2");
    Ok(())
}
