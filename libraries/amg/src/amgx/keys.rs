//! The keys that AmgX knows, with the values that each takes and its default.

use std::fmt;

use tegula_base::{Error, Result, ensure, error};

use self::Kind::{Choice, Flag, Real, Solver, Text, Whole};

/// The values that a key takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// 0 or 1.
    Flag,
    /// An integer from the first to the second.
    Whole(i32, i32),
    /// A number from the first to the second.
    Real(f64, f64),
    /// One of these words.
    Choice(&'static str),
    /// The name of a solver.
    Solver,
    Text,
}

const MOST: i32 = i32::MAX;
const COUNT: Kind = Whole(0, MOST);
const POSITIVE: Kind = Whole(1, MOST);
const SIZE: Kind = Real(0.0, f64::MAX);
const NUMBER: Kind = Real(f64::MIN, f64::MAX);

pub(super) const SOLVERS: &str = "AMG CG PCG PCGF BICGSTAB PBICGSTAB GMRES FGMRES IDR IDRMSYNC BLOCK_JACOBI JACOBI_L1 \
    CF_JACOBI GS MULTICOLOR_GS FIXCOLOR_GS MULTICOLOR_DILU MULTICOLOR_ILU KACZMARZ CHEBYSHEV CHEBYSHEV_POLY POLYNOMIAL \
    KPZ_POLYNOMIAL DENSE_LU_SOLVER NOSOLVER";
const SELECTORS: &str = "PMIS HMIS AGGRESSIVE_PMIS AGGRESSIVE_HMIS CR SIZE_2 SIZE_4 SIZE_8 MULTI_PAIRWISE GEO DUMMY \
    PARALLEL_GREEDY_SELECTOR";
const CRITERIA: &str = "ABSOLUTE RELATIVE_INI RELATIVE_INI_CORE RELATIVE_MAX RELATIVE_MAX_CORE COMBINED_REL_INI_ABS";
const COLOURINGS: &str = "MIN_MAX MIN_MAX_2RING PARALLEL_GREEDY ROUND_ROBIN MULTI_HASH UNIFORM GREEDY_MIN_MAX_2RING \
    SERIAL_GREEDY_BFS GREEDY_RECOLOR LOCALLY_DOWNWIND";

/// Names that share a kind and a default.
type Row = (&'static str, Kind, &'static str);

/// The keys that some solver reads.
const READ: &[Row] = &[
    ("config_version", Whole(1, 2), "1"),
    ("solver preconditioner", Solver, "AMG"),
    ("smoother", Solver, "BLOCK_JACOBI"),
    ("coarse_solver", Solver, "DENSE_LU_SOLVER"),
    ("max_iters", COUNT, "100"),
    ("convergence", Choice(CRITERIA), "ABSOLUTE"),
    ("tolerance alt_rel_tolerance", SIZE, "1e-12"),
    ("norm", Choice("L1 L2 LMAX"), "L2"),
    ("monitor_residual store_res_history use_scalar_norm determinism_flag rhs_from_a", Flag, "0"),
    ("print_solve_stats print_grid_stats obtain_timings", Flag, "0"),
    ("gmres_n_restart", POSITIVE, "20"),
    ("subspace_dim_s", POSITIVE, "8"),
    ("relaxation_factor", Real(0.0, 2.0), "0.9"),
    ("symmetric_GS", Flag, "0"),
    ("kpz_order", POSITIVE, "3"),
    ("chebyshev_polynomial_order", POSITIVE, "5"),
    ("chebyshev_lambda_estimate_mode", Whole(0, 3), "0"),
    ("cheby_min_lambda", SIZE, "0.125"),
    ("cheby_max_lambda", SIZE, "1"),
    ("algorithm", Choice("CLASSICAL AGGREGATION ENERGYMIN"), "CLASSICAL"),
    ("selector", Choice(SELECTORS), "PMIS"),
    ("interpolator", Choice("D1 D2 MULTIPASS"), "D1"),
    ("strength", Choice("AHAT ALL AFFINITY"), "AHAT"),
    ("strength_threshold", Real(0.0, 1.0), "0.25"),
    ("max_row_sum interp_truncation_factor", SIZE, "1.1"),
    ("interp_max_elements", Whole(-1, MOST), "-1"),
    ("aggregation_passes", POSITIVE, "3"),
    ("cycle", Choice("V W F CG CGF"), "V"),
    ("max_levels", POSITIVE, "100"),
    ("min_coarse_rows coarsest_sweeps", COUNT, "2"),
    ("dense_lu_num_rows", COUNT, "128"),
    ("presweeps postsweeps", COUNT, "1"),
    ("error_scaling", Whole(0, 3), "0"),
    ("structure_reuse_levels", Whole(-1, MOST), "0"),
];

/// The keys that none reads, by the reason. In place of a default each has the value, if there is one, that asks for
/// what happens anyway.
const IGNORED: &[(&str, &[Row])] = &[
    ("errors are always reported to the caller", &[("exception_handling", Flag, "0")]),
    (
        "the matrix is not scaled",
        &[("scaling", Choice("NONE DIAGONAL_SYMMETRIC BINORMALIZATION NBINORMALIZATION"), "NONE")],
    ),
    ("a solver finds by itself that it diverges", &[("rel_div_tolerance", NUMBER, "-1")]),
    ("GMRES keeps every vector until it restarts", &[("gmres_krylov_dim", COUNT, "0")]),
    ("a Krylov cycle takes two steps", &[("cycle_iters", COUNT, "2")]),
    ("a coarse solver runs its own max_iters", &[("max_coarse_iters", COUNT, "")]),
    (
        "the scale of each correction is found afresh, without smoothing",
        &[("reuse_scale scaling_smoother_steps", COUNT, "0")],
    ),
    (
        "there is no aggressive coarsening",
        &[
            ("aggressive_levels", COUNT, "0"),
            ("aggressive_selector", Choice("DEFAULT PMIS HMIS"), ""),
            ("aggressive_interpolator", Choice("D1 D2 MULTIPASS"), ""),
        ],
    ),
    (
        "every level is smoothed alike",
        &[
            ("fine_smoother coarse_smoother", Solver, ""),
            ("finest_sweeps fine_levels", Whole(-1, MOST), "-1"),
            ("intensive_smoothing", Flag, "0"),
        ],
    ),
    (
        "the set-up decides when a level is too small or too large",
        &[("min_fine_rows coarsen_threshold", SIZE, "1"), ("dense_lu_max_rows", COUNT, "0")],
    ),
    (
        "the smoothers have no such setting",
        &[
            ("ilu_sparsity_level GS_L1_variant use_bsrxmv", COUNT, "0"),
            ("jacobi_iters kpz_mu kaczmarz_coloring_needed cf_smoothing_mode", COUNT, ""),
        ],
    ),
    (
        "classical coarsening has no such setting",
        &[("energymin_interpolator energymin_selector", Text, ""), ("affinity_iterations affinity_vectors", COUNT, "")],
    ),
    (
        "there is one way to find pairs",
        &[(
            "handshaking_phases aggregation_edge_weight_component max_matching_iterations max_unassigned_percentage \
             weight_formula filter_weights filter_weights_alpha full_ghost_level notay_weights ghost_offdiag_limit \
             merge_singletons serial_matching modified_handshake aggregate_size",
            NUMBER,
            "",
        )],
    ),
    (
        "there is one way to colour, and it leaves no row out",
        &[
            ("matrix_coloring_scheme", Choice(COLOURINGS), ""),
            ("coloring_custom_arg", Text, ""),
            ("max_uncolored_percentage", Real(0.0, 1.0), "0"),
            (
                "coloring_level reorder_cols_by_color insert_diag_while_reordering max_num_hash num_colors \
                 initial_color coloring_try_remove_last_colors weakness_bound late_rejection geometric_dim",
                NUMBER,
                "",
            ),
        ],
    ),
    (
        "there is one way to multiply matrices",
        &[
            ("coarseAgenerator coarseAgenerator_coarse", Choice("LOW_DEG THRUST HYBRID"), ""),
            ("spmm_gmem_size spmm_no_sort spmm_max_attempts", NUMBER, ""),
        ],
    ),
    (
        "there is no such report",
        &[
            ("solver_verbose print_config print_vis_data print_aggregation_info print_coloring_info", Flag, "0"),
            ("verbosity_level convergence_analysis spmm_verbose", COUNT, "0"),
        ],
    ),
    (
        "matrices are read as they are, and not written",
        &[
            ("complex_conversion block_convert", COUNT, "0"),
            ("matrix_writer", Choice("matrixmarket binary"), ""),
            // Ignoring COL_MAJOR would solve another system.
            ("block_format", Choice("ROW_MAJOR"), "ROW_MAJOR"),
        ],
    ),
    (
        "the runtime manages the device's memory and streams",
        &[(
            "device_mem_pool_size device_consolidation_pool_size device_mem_pool_max_alloc_size \
             device_alloc_scaling_factor device_alloc_scaling_threshold device_mem_pool_size_limit num_streams \
             serialize_threads high_priority_stream amg_host_levels_rows",
            NUMBER,
            "",
        )],
    ),
    (
        "a solve runs in one process",
        &[
            ("communicator", Choice("MPI MPI_DIRECT"), ""),
            ("separation_interior separation_exterior", Choice("INTERIOR OWNED FULL ALL"), ""),
            ("boundary_coloring halo_coloring", Choice("FIRST SYNC_COLORS LAST"), ""),
            (
                "fine_level_consolidation use_cuda_ipc_consolidation amg_consolidation_flag exact_coarse_solve \
                 matrix_consolidation_lower_threshold matrix_consolidation_upper_threshold min_rows_latency_hiding \
                 matrix_halo_exchange use_sum_stopping_criteria",
                NUMBER,
                "",
            ),
        ],
    ),
];

/// The value of a setting.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value {
    Number(f64),
    /// A choice or a solver. Free text is never read, so it is kept as an empty word.
    Word(&'static str),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) if number.fract() == 0.0 && number.abs() < 1e15 => write!(f, "{number}"),
            Self::Number(number) => write!(f, "{number:?}"),
            Self::Word(word) => f.write_str(word),
        }
    }
}

/// One of AmgX's keys.
#[derive(Clone, Copy)]
pub(super) struct Key {
    pub name: &'static str,
    pub kind: Kind,
    default: &'static str,
    /// Why no solver reads it, if none does.
    pub why_ignored: Option<&'static str>,
}

impl Key {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        let ignored = IGNORED.iter().flat_map(|&(reason, rows)| rows.iter().map(move |row| (row, Some(reason))));
        READ.iter().map(|row| (row, None)).chain(ignored).flat_map(|(&(names, kind, default), why_ignored)| {
            names.split_whitespace().map(move |name| Self { name, kind, default, why_ignored })
        })
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::all().find(|key| key.name == name).ok_or_else(|| match nearest(name, Self::all().map(|key| key.name)) {
            Some(near) => error!(Value, "unknown key `{}`; did you mean `{near}`?", excerpt(name)),
            None => error!(Value, "unknown key `{}`", excerpt(name)),
        })
    }

    pub fn default(&self) -> Option<Value> {
        self.value(self.default).ok().filter(|_| !self.default.is_empty())
    }

    /// The value that `text` spells, if the key takes it. An integer may still have a fraction.
    pub fn value(&self, text: &str) -> Result<Value> {
        let (least, most) = match self.kind {
            Choice(words) => return word(text, words),
            Solver => return word(text, SOLVERS),
            Text => return Ok(Value::Word("")),
            Flag => (0.0, 1.0),
            Whole(least, most) => (least.into(), most.into()),
            Real(least, most) => (least, most),
        };
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        let number = number.ok_or_else(|| error!(Value, "`{}` is not a finite number", excerpt(text)))?;
        ensure!(number >= least, Value, "{} is below the least value, {least}", Value::Number(number));
        ensure!(number <= most, Value, "{} is above the greatest value, {most}", Value::Number(number));
        Ok(Value::Number(number))
    }
}

fn word(text: &str, words: &'static str) -> Result<Value> {
    ensure!(text != "COL_MAJOR", Value, "`COL_MAJOR` is not supported: transpose each block, and give `ROW_MAJOR`");
    words.split_whitespace().find(|&word| word == text).map(Value::Word).ok_or_else(|| unknown_word(text, words))
}

fn unknown_word(text: &str, words: &'static str) -> Error {
    match nearest(text, words.split_whitespace()) {
        Some(near) => error!(Value, "unknown value `{}`; did you mean `{near}`?", excerpt(text)),
        None => error!(Value, "unknown value `{}`; it takes {}", excerpt(text), words.replace(' ', ", ")),
    }
}

fn nearest(text: &str, names: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let text = excerpt(text).to_lowercase();
    let scored = names.map(|name| (strsim::jaro_winkler(&text, &name.to_lowercase()), name));
    scored.filter(|&(score, _)| score > 0.84).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// As much of some input as a message should quote.
pub(super) fn excerpt(text: &str) -> String {
    text.chars().take(60).flat_map(|c| if c.is_control() { c.escape_debug().collect() } else { vec![c] }).collect()
}
