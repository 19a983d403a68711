//! The library from Rust. The tests of the Python package try each method in each role.

use tegula_amg::config::{Config, Krylov, KrylovVariant, Method, Multigrid, Norm, Stop};
use tegula_amg::{Csr, DType, Device, Options, Solver, Status, amgx};

/// Five-point diffusion on a square, times `scale`.
fn diffusion(side: usize, scale: f64) -> Csr {
    let rows = side * side;
    let pairs =
        (0..rows).flat_map(|row| [(row % side > 0).then(|| (row, row - 1)), row.checked_sub(side).map(|up| (row, up))]);
    let neighbours = pairs.flatten().flat_map(|(row, other)| [(row, other, -scale), (other, row, -scale)]);
    Csr::from_entries([rows; 2], (0..rows).map(|row| (row, row, 4.0 * scale)).chain(neighbours).collect()).unwrap()
}

fn length(vector: &[f64]) -> f64 {
    vector.iter().map(|value| value * value).sum::<f64>().sqrt()
}

fn solved(solver: &Solver, matrix: &Csr) -> (Status, f64, usize) {
    let (b, mut x) = (vec![1.0; matrix.shape()[0]], vec![0.0; matrix.shape()[0]]);
    let outcome = solver.solve(&b, &mut x).unwrap();
    (outcome.status, length(&matrix.residual(&b, &x)) / length(&b), outcome.residuals.len() - 1)
}

#[test]
fn a_composed_solver_converges_on_each_device_and_again_with_new_values() {
    let mut krylov = Krylov::default();
    krylov.variant = KrylovVariant::Bicgstab;
    *krylov.preconditioner = Method::Multigrid(Multigrid::default()).into();
    let (matrix, scaled) = (diffusion(19, 1.0), diffusion(19, -1e30));
    for device in [Device::Cpu, Device::Sim] {
        let mut options = Options::default();
        options.device = device;
        let solver = Solver::new(matrix.clone(), &Method::Krylov(krylov.clone()).into(), &options).unwrap();
        assert!(solver.to_string().starts_with("BiCGStab with multigrid (V-cycle") && solver.levels().len() == 2);
        for (solver, matrix) in [(&solver.updated(scaled.clone()).unwrap(), &scaled), (&solver, &matrix)] {
            let (status, residual, iterations) = solved(solver, matrix);
            assert!(status == Status::Converged && residual <= 1e-8 && iterations <= 6, "{residual} {iterations}");
        }
    }
}

#[test]
fn a_tolerance_below_rounding_stalls_with_the_true_residual() {
    let (matrix, mut options, mut stop) = (diffusion(30, 1.0), Options::default(), Stop::default());
    (options.dtype, stop.norm) = (DType::F32, Norm::Max);
    let solver = Solver::new(matrix.clone(), &Config::default(), &options).unwrap();
    let (b, mut x) = (vec![1.0; 900], vec![0.0; 900]);
    let outcome = solver.solve_within(&b, &mut x, None, Some(stop)).unwrap();
    assert_eq!(outcome.status, Status::Stalled);
    assert_eq!(outcome.residuals.last().copied(), matrix.residual(&b, &x).into_iter().map(f64::abs).reduce(f64::max));
    assert!(x.iter().all(|&value| f64::from(value as f32) == value) && outcome.residuals.len() < 40);
}

#[test]
fn a_configuration_of_amgx_solves() {
    let text = "config_version=2, solver(s)=PCG, s:monitor_residual=1, s:tolerance=1e-6, s:convergence=RELATIVE_INI, \
                s:preconditioner(p)=MULTICOLOR_DILU, p:max_iters=1";
    let (matrix, config) = (diffusion(12, 1.0), amgx::Configuration::parse(text).unwrap().config);
    let (status, residual, _) = solved(&Solver::new(matrix.clone(), &config, &Options::default()).unwrap(), &matrix);
    assert!(status == Status::Converged && (1e-8..=1e-6).contains(&residual), "{residual}");
}

#[test]
fn what_cannot_be_solved_is_refused() {
    let refusal =
        |matrix, options: &Options| Solver::new(matrix, &Config::default(), options).err().unwrap().to_string();
    let wide = Csr::from_entries([2, 3], Vec::new()).unwrap();
    assert_eq!(refusal(wide, &Options::default()), "the matrix must be square, but has 2 rows and 3 columns");
    let mut options = Options::default();
    options.block = Some(2);
    assert_eq!(refusal(diffusion(3, 1.0), &options), "blocks of 2 unknowns do not divide 9 rows");
    options.dtype = DType::F32;
    assert!(refusal(diffusion(2, 1e50), &options).ends_with("which is out of the range of f32"));

    let solver = Solver::new(diffusion(2, 1.0), &Config::default(), &Options::default()).unwrap();
    let refusal = |b: &[f64]| solver.solve(b, &mut [0.0; 4]).unwrap_err().to_string();
    assert_eq!(refusal(&[1.0; 3]), "the right-hand side has 3 elements, but the matrix has 4 rows");
    assert_eq!(refusal(&[1.0, f64::NAN, 1.0, 1.0]), "the right-hand side has NaN in row 1, but must be finite");
}
