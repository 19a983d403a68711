//! From settings to the tree of solvers: how long each runs, and every method but multigrid.

use std::fmt::Display;

use tegula_base::{Result, ensure};

use super::keys::Value;
use super::settings::{Settings, TOP, label};
use super::{Configuration, MAX_DEPTH};
use crate::config::{
    Chebyshev, Config, Cycle, Krylov, KrylovVariant, Method, Multigrid, Norm, Relaxation, RelaxationVariant, Stop,
};

/// Solvers that we lack, and the nearest that we have.
const SUBSTITUTES: [(&str, &str); 6] = [
    ("IDRMSYNC", "IDR"),
    ("CF_JACOBI", "BLOCK_JACOBI"),
    ("KACZMARZ", "JACOBI_L1"),
    ("GS", "MULTICOLOR_GS"),
    ("FIXCOLOR_GS", "MULTICOLOR_GS"),
    ("MULTICOLOR_ILU", "MULTICOLOR_DILU"),
];
/// What AmgX refuses inside another solver, unless it has a scope of its own.
const NEED_SCOPES: [&str; 5] = ["AMG", "PCG", "PCGF", "PBICGSTAB", "FGMRES"];
const STOP_KEYS: [&str; 5] = ["monitor_residual", "convergence", "tolerance", "alt_rel_tolerance", "norm"];

/// A solver, and the setting that names it.
pub(super) struct Named {
    /// The scope of that setting.
    outer: String,
    /// Its key.
    role: &'static str,
    pub name: &'static str,
    /// The scope that the solver reads.
    pub scope: String,
}

pub(super) struct Translator {
    pub settings: Settings,
    /// All but the solver and the notes.
    pub found: Configuration,
    /// The scopes and keys that name the solvers around the current one.
    around: Vec<(String, &'static str)>,
}

impl Translator {
    pub fn new(settings: Settings) -> Self {
        Self { settings, found: Configuration::default(), around: Vec::new() }
    }

    pub fn finish(mut self) -> Result<Configuration> {
        let solver = self.named(TOP, "solver");
        let config = self.solver(&solver)?;
        let (settings, scope) = (&mut self.settings, &solver.scope);
        // Both are always so.
        settings.flag(scope, "store_res_history");
        settings.flag(scope, "use_scalar_norm");
        Ok(Configuration {
            config,
            prints_grid: settings.flag(scope, "print_grid_stats") || self.found.prints_grid,
            prints_residuals: settings.flag(scope, "print_solve_stats"),
            prints_timings: settings.flag(scope, "obtain_timings"),
            notes: self.settings.into_notes(),
            ..self.found
        })
    }

    pub fn named(&mut self, outer: &str, role: &'static str) -> Named {
        let (name, scope) = (self.settings.word(outer, role), self.settings.opened(outer, role));
        Named { outer: outer.into(), role, name, scope }
    }

    fn remark(&mut self, solver: &Named, remark: impl Display) {
        self.settings.remark(&solver.outer, solver.role, remark);
    }

    pub fn solver(&mut self, solver: &Named) -> Result<Config> {
        let (Named { outer, role, name, scope }, place) = (solver, (solver.outer.clone(), solver.role));
        let is_in_itself = self.around.contains(&place);
        ensure!(!is_in_itself, Value, "{}={name} would be inside itself: give it a scope", label(outer, role));
        ensure!(self.around.len() < MAX_DEPTH, Value, "solvers are nested more than {MAX_DEPTH} deep");
        self.around.push(place);
        let method = self.method(solver)?;
        self.around.pop();

        if *role == "solver" {
            return Ok(self.outermost(solver, method));
        }
        for key in ["print_solve_stats", "obtain_timings", "store_res_history"].into_iter().filter(|_| scope != TOP) {
            self.settings.ignore(scope, key, "only the outermost solver reports");
        }
        if scope == TOP && matches!(method, Method::Relaxation(_)) {
            for key in ["relaxation_factor", "symmetric_GS"] {
                let why = format!("as in AmgX, a {role} that is given by its name alone reads the top level");
                self.settings.ignore(outer, key, why);
            }
        }
        Ok(self.inner(solver, method))
    }

    fn outermost(&mut self, solver: &Named, method: Method) -> Config {
        let scope = &solver.scope;
        if !self.settings.flag(scope, "monitor_residual") {
            let place = label(scope, "monitor_residual");
            self.settings.note(format!("{place} is taken as 1, since success means that the tolerance is met"));
        }
        let iterations = if method == Method::Identity { 0 } else { self.settings.whole(scope, "max_iters") };
        Config { method, iterations: Some(iterations), stop: Some(self.stop(scope)) }
    }

    fn inner(&mut self, solver: &Named, method: Method) -> Config {
        let scope = &solver.scope;
        let why_once = if solver.role == "smoother" {
            "a smoother runs once for each sweep"
        } else if matches!(method, Method::Identity | Method::DenseLu) {
            "this solver does not iterate"
        } else if scope == TOP && NEED_SCOPES.contains(&solver.name) {
            self.remark(solver, "has no scope, which AmgX refuses, so it runs once with the top level's settings");
            "a solver without a scope runs once"
        } else {
            return self.repeated(solver, method);
        };
        if self.settings.peek(scope, "max_iters") == Some(Value::Number(1.0)) {
            self.settings.whole(scope, "max_iters");
        }
        // What stands at the top level is hardly meant for a solver that only defaults to it.
        for key in STOP_KEYS.into_iter().chain(["max_iters"]).filter(|_| scope != TOP) {
            self.settings.ignore(scope, key, why_once);
        }
        method.into()
    }

    /// A preconditioner or a coarse solver that runs for as long as its scope says.
    fn repeated(&mut self, solver: &Named, method: Method) -> Config {
        let scope = &solver.scope;
        let is_own = scope != TOP && self.settings.peek(scope, "max_iters").is_some();
        let iterations = self.settings.whole(scope, "max_iters");
        if solver.role == "preconditioner" && !is_own && iterations > 1 {
            let trap = format!("runs {iterations} times at each use, as in AmgX: give it a scope with max_iters=1");
            self.remark(solver, trap);
        }
        let stop = (iterations > 1 && self.settings.flag(scope, "monitor_residual")).then(|| self.stop(scope));
        let why = if iterations > 1 { "this solver does not monitor its residual" } else { "this solver runs once" };
        for key in STOP_KEYS {
            self.settings.ignore(scope, key, why);
        }
        Config { method, iterations: Some(iterations), stop }
    }

    fn stop(&mut self, scope: &str) -> Stop {
        let settings = &mut self.settings;
        let norm = match settings.word(scope, "norm") {
            "L1" => Norm::L1,
            "LMAX" => Norm::Max,
            _ => Norm::L2,
        };
        let (tolerance, criterion) = (settings.number(scope, "tolerance"), settings.word(scope, "convergence"));
        if criterion.starts_with("RELATIVE_MAX") {
            settings.remark(scope, "convergence", "is replaced by RELATIVE_INI, which is no looser");
        }
        let (absolute, of_initial) = match criterion {
            "ABSOLUTE" => (tolerance, 0.0),
            "COMBINED_REL_INI_ABS" => (tolerance, settings.number(scope, "alt_rel_tolerance")),
            _ => (0.0, tolerance),
        };
        Stop { norm, absolute, of_rhs: 0.0, of_initial }
    }

    fn method(&mut self, solver: &Named) -> Result<Method> {
        let mut name = solver.name;
        if let Some((_, substitute)) = SUBSTITUTES.into_iter().find(|&(lacking, _)| lacking == name) {
            self.remark(solver, format_args!("is replaced by {substitute}"));
            name = substitute;
        }
        let scope = &solver.scope;
        match name {
            "NOSOLVER" => Ok(Method::Identity),
            "DENSE_LU_SOLVER" => Ok(Method::DenseLu),
            "AMG" => self.multigrid(scope).map(Method::Multigrid),
            "CG" | "PCG" => self.krylov(solver, KrylovVariant::Cg),
            "PCGF" => self.krylov(solver, KrylovVariant::FlexibleCg),
            "BICGSTAB" | "PBICGSTAB" => self.krylov(solver, KrylovVariant::Bicgstab),
            "GMRES" => self.krylov(solver, KrylovVariant::Gmres),
            "FGMRES" => self.krylov(solver, KrylovVariant::Fgmres),
            "IDR" => self.krylov(solver, KrylovVariant::Idr),
            "BLOCK_JACOBI" => self.relaxation(scope, RelaxationVariant::Jacobi),
            "JACOBI_L1" => self.relaxation(scope, RelaxationVariant::L1Jacobi),
            "MULTICOLOR_DILU" => self.relaxation(scope, RelaxationVariant::Dilu),
            "MULTICOLOR_GS" => match self.settings.flag(scope, "symmetric_GS") {
                true => self.relaxation(scope, RelaxationVariant::SymmetricGaussSeidel),
                false => self.relaxation(scope, RelaxationVariant::GaussSeidel),
            },
            "CHEBYSHEV" => self.chebyshev(solver),
            "CHEBYSHEV_POLY" => Ok(self.polynomial(solver, "chebyshev_polynomial_order")),
            "POLYNOMIAL" | "KPZ_POLYNOMIAL" => Ok(self.polynomial(solver, "kpz_order")),
            _ => unreachable!("the solver {name} is accepted but has no method"),
        }
    }

    fn relaxation(&mut self, scope: &str, variant: RelaxationVariant) -> Result<Method> {
        let weight = self.settings.number(scope, "relaxation_factor");
        ensure!(weight > 0.0, Value, "{} must be above 0", label(scope, "relaxation_factor"));
        Ok(Method::Relaxation(Relaxation { variant, weight }))
    }

    fn krylov(&mut self, solver: &Named, variant: KrylovVariant) -> Result<Method> {
        let (Named { name, scope, .. }, mut krylov) = (solver, Krylov { variant, ..Krylov::default() });
        let is_inside_multigrid = self.around.iter().any(|(_, role)| matches!(*role, "smoother" | "coarse_solver"));
        if matches!(*name, "CG" | "BICGSTAB") {
            self.settings.ignore(scope, "preconditioner", format_args!("as in AmgX, {name} takes none; P{name} does"));
        } else if self.settings.peek(scope, "preconditioner").is_none() && is_inside_multigrid {
            self.remark(solver, "names no preconditioner, which AmgX refuses, so it has none");
        } else {
            if self.settings.peek(scope, "preconditioner").is_none() {
                self.remark(solver, "names no preconditioner, which AmgX refuses, so it gets one cycle of AMG");
            }
            let preconditioner = self.named(scope, "preconditioner");
            *krylov.preconditioner = self.solver(&preconditioner)?;
        }

        match variant {
            KrylovVariant::Gmres | KrylovVariant::Fgmres => {
                krylov.restart = self.settings.whole(scope, "gmres_n_restart");
            }
            KrylovVariant::Idr => krylov.shadows = self.settings.whole(scope, "subspace_dim_s"),
            _ => {}
        }
        if variant == KrylovVariant::Cg && !is_symmetric(&krylov.preconditioner) {
            self.remark(solver, "is replaced by PCGF, since its preconditioner varies or is not symmetric");
            krylov.variant = KrylovVariant::FlexibleCg;
        } else if variant == KrylovVariant::Gmres && varies(&krylov.preconditioner) {
            self.remark(solver, "is replaced by FGMRES, since its preconditioner varies");
            krylov.variant = KrylovVariant::Fgmres;
        }
        Ok(Method::Krylov(krylov))
    }

    fn chebyshev(&mut self, solver: &Named) -> Result<Method> {
        const MODE: &str = "chebyshev_lambda_estimate_mode";
        let scope = &solver.scope;
        let degree = self.settings.whole(scope, "chebyshev_polynomial_order");
        let mut chebyshev = Chebyshev { degree, ..Chebyshev::default() };
        if self.settings.peek(scope, "preconditioner").is_some() {
            let preconditioner = self.named(scope, "preconditioner");
            *chebyshev.preconditioner = self.solver(&preconditioner)?;
        } else {
            self.remark(solver, "names no preconditioner, which AmgX refuses, so it gets Jacobi");
        }
        match self.settings.whole(scope, MODE) {
            1 => {}
            3 => {
                let [least, most] =
                    ["cheby_min_lambda", "cheby_max_lambda"].map(|key| self.settings.number(scope, key));
                ensure!(least < most, Value, "{} must be below cheby_max_lambda", label(scope, "cheby_min_lambda"));
                chebyshev.bounds = Some([least, most]);
            }
            _ => self.settings.remark(scope, MODE, "is replaced by 1: the greatest eigenvalue is estimated"),
        }
        Ok(Method::Chebyshev(chebyshev))
    }

    fn polynomial(&mut self, solver: &Named, order: &'static str) -> Method {
        self.remark(solver, "is replaced by CHEBYSHEV, preconditioned by Jacobi");
        Method::Chebyshev(Chebyshev { degree: self.settings.whole(&solver.scope, order), ..Chebyshev::default() })
    }
}

fn parts(multigrid: &Multigrid) -> impl Iterator<Item = &Config> {
    multigrid.smoother.as_deref().into_iter().chain(multigrid.coarse_solver.as_deref())
}

/// Whether what a solver gives is no linear function of its right-hand side.
fn varies(config: &Config) -> bool {
    let method_varies = match &config.method {
        Method::Krylov(_) => true,
        Method::Chebyshev(chebyshev) => varies(&chebyshev.preconditioner),
        Method::Multigrid(multigrid) => {
            let is_krylov = matches!(multigrid.cycle, Cycle::Cg | Cycle::Cgf);
            is_krylov || multigrid.scales_correction || parts(multigrid).any(varies)
        }
        _ => false,
    };
    method_varies || config.stop.is_some()
}

/// Whether it is a symmetric linear function, given a symmetric matrix.
fn is_symmetric(config: &Config) -> bool {
    let is_gauss_seidel = |config: &Config| {
        matches!(config.method, Method::Relaxation(Relaxation { variant: RelaxationVariant::GaussSeidel, .. }))
    };
    let method_is = match &config.method {
        Method::Chebyshev(chebyshev) => is_symmetric(&chebyshev.preconditioner),
        // A cycle turns Gauss-Seidel round after the coarse correction.
        Method::Multigrid(multigrid) => {
            multigrid.sweeps[0] == multigrid.sweeps[1]
                && multigrid.smoother.as_deref().is_none_or(|part| is_symmetric(part) || is_gauss_seidel(part))
                && multigrid.coarse_solver.as_deref().is_none_or(is_symmetric)
        }
        _ => !is_gauss_seidel(config),
    };
    method_is && !varies(config)
}
