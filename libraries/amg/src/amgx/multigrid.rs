//! From the settings of the solver `AMG` to a hierarchy and its cycle.

use tegula_base::Result;

use super::settings::Settings;
use super::solvers::Translator;
use crate::config::{Classical, Coarsening, Cycle, Interpolation, Multigrid, Pairwise, Selector};

const CLASSICAL_KEYS: [&str; 6] = [
    "interpolator",
    "strength",
    "strength_threshold",
    "max_row_sum",
    "interp_max_elements",
    "interp_truncation_factor",
];

impl Translator {
    pub fn multigrid(&mut self, scope: &str) -> Result<Multigrid> {
        let settings = &mut self.settings;
        self.found.prints_grid |= settings.flag(scope, "print_grid_stats");
        let reused = settings.number(scope, "structure_reuse_levels");
        self.found.reuses_structure |= reused != 0.0;
        if reused > 0.0 {
            settings.remark(scope, "structure_reuse_levels", "is replaced by -1: every level is kept");
        }

        let mut multigrid = Multigrid {
            coarsening: Some(coarsening(settings, scope)),
            max_levels: settings.whole(scope, "max_levels"),
            cycle: cycle(settings.word(scope, "cycle")),
            scales_correction: scales_correction(settings, scope),
            ..Multigrid::default()
        };
        self.last_level(scope, &mut multigrid)?;
        let smoother = self.named(scope, "smoother");
        if smoother.name == "NOSOLVER" {
            (multigrid.sweeps, multigrid.coarsest_sweeps) = ([0, 0], 0);
        } else {
            multigrid.sweeps = ["presweeps", "postsweeps"].map(|key| self.settings.whole(scope, key));
            multigrid.smoother = Some(Box::new(self.solver(&smoother)?));
        }
        Ok(multigrid)
    }

    fn last_level(&mut self, scope: &str, multigrid: &mut Multigrid) -> Result<()> {
        let solver = self.named(scope, "coarse_solver");
        let limit = if solver.name == "DENSE_LU_SOLVER" { "dense_lu_num_rows" } else { "min_coarse_rows" };
        multigrid.coarse_rows = self.settings.whole(scope, limit).max(1);
        self.settings.ignore(
            scope,
            "min_coarse_rows",
            "as in AmgX, dense_lu_num_rows overrides it for DENSE_LU_SOLVER",
        );
        if solver.name == "NOSOLVER" {
            multigrid.coarse_solver = None;
            multigrid.coarsest_sweeps = self.settings.whole(scope, "coarsest_sweeps");
        } else {
            multigrid.coarse_solver = Some(Box::new(self.solver(&solver)?));
            self.settings.ignore(scope, "coarsest_sweeps", format_args!("{} solves the last level", solver.name));
        }
        Ok(())
    }
}

fn cycle(name: &str) -> Cycle {
    match name {
        "W" => Cycle::W,
        "F" => Cycle::F,
        "CG" => Cycle::Cg,
        "CGF" => Cycle::Cgf,
        _ => Cycle::V,
    }
}

fn scales_correction(settings: &mut Settings, scope: &str) -> bool {
    let mode = settings.whole(scope, "error_scaling");
    if matches!(mode, 1 | 2) {
        settings.remark(scope, "error_scaling", "is replaced by 3: a correction is scaled to leave the least energy");
    }
    mode != 0
}

fn coarsening(settings: &mut Settings, scope: &str) -> Coarsening {
    match settings.word(scope, "algorithm") {
        "AGGREGATION" => Coarsening::Pairwise(pairwise(settings, scope)),
        "ENERGYMIN" => {
            settings.remark(scope, "algorithm", "is replaced by CLASSICAL");
            Coarsening::Classical(classical(settings, scope))
        }
        _ => Coarsening::Classical(classical(settings, scope)),
    }
}

fn pairwise(settings: &mut Settings, scope: &str) -> Pairwise {
    for key in CLASSICAL_KEYS {
        settings.ignore(scope, key, "it is for the algorithm CLASSICAL");
    }
    if settings.peek(scope, "selector").is_none() {
        settings.remark(scope, "algorithm", "names no selector, which AmgX refuses, so it gets SIZE_2");
    }
    let mut pairwise = Pairwise::default();
    pairwise.passes = match settings.word(scope, "selector") {
        "SIZE_2" => 1,
        "SIZE_4" => 2,
        "SIZE_8" => 3,
        "MULTI_PAIRWISE" => settings.whole(scope, "aggregation_passes"),
        _ => {
            settings.remark(scope, "selector", "is replaced by SIZE_2");
            1
        }
    };
    pairwise
}

fn classical(settings: &mut Settings, scope: &str) -> Classical {
    let mut classical = Classical::default();
    let selector = settings.word(scope, "selector");
    let (chosen, name) = if selector.ends_with("HMIS") { (Selector::Hmis, "HMIS") } else { (Selector::Pmis, "PMIS") };
    if selector != name {
        settings.remark(scope, "selector", format_args!("is replaced by {name}"));
    }
    classical.selector = chosen;

    let interpolator = settings.word(scope, "interpolator");
    if interpolator == "MULTIPASS" {
        settings.remark(scope, "interpolator", "is replaced by D2");
    }
    classical.interpolation = if interpolator == "D1" { Interpolation::Direct } else { Interpolation::DistanceTwo };

    let strength = settings.word(scope, "strength");
    match strength {
        "ALL" => settings.remark(scope, "strength", "is replaced by AHAT with a threshold of 0"),
        "AFFINITY" => settings.remark(scope, "strength", "is replaced by AHAT"),
        _ => {}
    }
    classical.strength = if strength == "ALL" { 0.0 } else { settings.number(scope, "strength_threshold") };
    classical.max_row_sum = settings.number(scope, "max_row_sum");
    classical.max_weights = Some(settings.whole(scope, "interp_max_elements")).filter(|&most| most > 0);
    // AmgX turns truncation off with a factor that would drop everything.
    let truncation = settings.number(scope, "interp_truncation_factor");
    classical.truncation = if truncation < 1.0 { truncation } else { 0.0 };
    classical
}
