//! A configuration in words: `CG with multigrid (V-cycle, classical, smoothed by Jacobi, ending in dense LU)`.

use std::fmt;

use crate::config::*;

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let preconditioned = |f: &mut fmt::Formatter, preconditioner: &Self| match preconditioner.method {
            Method::Identity => Ok(()),
            _ => write!(f, " with {preconditioner}"),
        };
        match &self.method {
            Method::Automatic => f.write_str("an automatic choice"),
            Method::Identity => f.write_str("Richardson"),
            Method::DenseLu => f.write_str("dense LU"),
            Method::Relaxation(relaxation) => f.write_str(match relaxation.variant {
                RelaxationVariant::Jacobi => "Jacobi",
                RelaxationVariant::L1Jacobi => "L1 Jacobi",
                RelaxationVariant::GaussSeidel => "Gauss-Seidel",
                RelaxationVariant::SymmetricGaussSeidel => "symmetric Gauss-Seidel",
                RelaxationVariant::Dilu => "DILU",
            }),
            Method::Chebyshev(Chebyshev { degree, preconditioner, .. }) => {
                write!(f, "Chebyshev({degree})").and_then(|()| preconditioned(f, preconditioner))
            }
            Method::Krylov(krylov) => name(krylov, f).and_then(|()| preconditioned(f, &krylov.preconditioner)),
            Method::Multigrid(multigrid) => hierarchy(multigrid, f),
        }
    }
}

fn name(Krylov { variant, restart, shadows, .. }: &Krylov, f: &mut fmt::Formatter) -> fmt::Result {
    match variant {
        KrylovVariant::Cg | KrylovVariant::CgOrGmres => f.write_str("CG"),
        KrylovVariant::FlexibleCg => f.write_str("flexible CG"),
        KrylovVariant::Gmres => write!(f, "GMRES({restart})"),
        KrylovVariant::Fgmres => write!(f, "FGMRES({restart})"),
        KrylovVariant::Bicgstab => f.write_str("BiCGStab"),
        KrylovVariant::Cgs => f.write_str("CGS"),
        KrylovVariant::Idr => write!(f, "IDR({shadows})"),
    }
}

fn hierarchy(multigrid: &Multigrid, f: &mut fmt::Formatter) -> fmt::Result {
    write!(f, "multigrid ({}-cycle", format!("{:?}", multigrid.cycle).to_uppercase())?;
    f.write_str(match multigrid.coarsening {
        Some(Coarsening::Classical(_)) => ", classical",
        Some(Coarsening::Pairwise(_)) => ", pairwise aggregation",
        Some(Coarsening::Smoothed(_)) => ", smoothed aggregation",
        _ => "",
    })?;
    multigrid.smoother.iter().try_for_each(|smoother| write!(f, ", smoothed by {smoother}"))?;
    multigrid.coarse_solver.iter().try_for_each(|solver| write!(f, ", ending in {solver}"))?;
    f.write_str(")")
}
