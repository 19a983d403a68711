use serde_json::{Value, json};

use super::Configuration;
use super::keys::Key;

const WATCHED: &str = "config_version=2, solver(s)=AMG, s:monitor_residual=1";

fn parse(text: &str) -> Configuration {
    Configuration::parse(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Checks some parts of the tree, each at a JSON pointer, and all the notes, each by how it begins.
#[track_caller]
fn check(text: &str, parts: Value, notes: &[&str]) {
    let parsed = parse(text);
    let tree = serde_json::to_value(&parsed.config).unwrap();
    for (pointer, expected) in parts.as_object().unwrap() {
        assert_eq!(tree.pointer(pointer), Some(expected), "{pointer} of {tree:#}");
    }
    let agree = parsed.notes.iter().zip(notes).all(|(note, start)| note.starts_with(start));
    assert!(agree && parsed.notes.len() == notes.len(), "{:#?}", parsed.notes);
}

/// The same, for settings of a multigrid solver in the scope `s`.
#[track_caller]
fn check_amg(settings: &str, parts: Value, notes: &[&str]) {
    check(&format!("{WATCHED}, {settings}"), parts, notes);
}

#[track_caller]
fn refuses(text: &str, message: &str) {
    let error = Configuration::parse(text).expect_err(text).to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn nothing_gives_the_defaults_of_amgx() {
    let parts = json!({
        "/iterations": 100,
        "/stop": {"norm": "l2", "absolute": 1e-12, "of_rhs": 0.0, "of_initial": 0.0},
        "/method/coarsening": {
            "kind": "classical", "selector": "pmis", "interpolation": "direct", "strength": 0.25, "max_row_sum": 1.1,
            "max_weights": null, "truncation": 0.0,
        },
        "/method/smoother/method": {"kind": "relaxation", "variant": "jacobi", "weight": 0.9},
        "/method/coarse_solver/method/kind": "dense_lu",
        "/method/coarse_rows": 128,
        "/method/sweeps": [1, 1],
    });
    for text in ["", " \n", "{}"] {
        check(text, parts.clone(), &["monitor_residual is taken as 1"]);
    }
}

#[test]
fn all_forms_agree() {
    let json = r#"{"config_version": 2, "solver": {
        "preconditioner": {"solver": "AMG", "max_iters": 1.0, "cycle": "W", "scope": "a", "print_grid_stats": 1},
        "solver": "PCG", "monitor_residual": 1, "tolerance": 1e-7, "convergence": "RELATIVE_INI_CORE"}}"#;
    let string = "config_version=2, solver(s)=PCG; s:monitor_residual = 1, s:tolerance=1e-7,\n\
        # a comment, with = in it\n a:max_iters=1\n a : cycle=W, a:print_grid_stats=1, s:preconditioner( a )=AMG,\
        s:convergence=RELATIVE_INI,";
    let expected = parse(json);
    assert!(expected.notes.is_empty() && expected.prints_grid && !expected.prints_residuals);
    assert_eq!(parse(string), expected);
    for text in [json, string] {
        assert_eq!(parse(&format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))), expected);
    }
}

#[test]
fn version_one_has_old_names() {
    let parts = json!({"/method": {"kind": "relaxation", "variant": "jacobi", "weight": 0.5}});
    let notes = ["solver=BLOCK_JACOBI stands for solver=JACOBI", "relaxation_factor=0.5 stands for smoother_weight"];
    check("solver=JACOBI, smoother_weight=0.5, monitor_residual=1", parts, &notes);
    check("solver(s)=CG, s:monitor_residual=1", json!({}), &["config_version is taken as 2"]);
}

#[test]
fn scopes_inherit_nothing() {
    check_amg("max_iters=7", json!({"/iterations": 100}), &["max_iters=7 is ignored: no solver reads it"]);
    check_amg("t:cycle=W", json!({"/method/cycle": "v"}), &["t:cycle=W is ignored"]);
}

#[test]
fn a_solver_without_a_scope_reads_the_top_level() {
    let (weight, named) = ("/method/smoother/method/weight", "s:smoother=MULTICOLOR_DILU");
    let note = "s:relaxation_factor=0.5 is ignored: as in AmgX, a smoother that is given by its name alone";
    check_amg(&format!("{named}, s:relaxation_factor=0.5"), json!({weight: 0.9}), &[note]);
    check_amg(&format!("{named}, relaxation_factor=0.5"), json!({weight: 0.5}), &[]);
}

#[test]
fn inner_solvers_run_as_long_as_in_amgx() {
    let outer = "config_version=2, solver(s)=FGMRES, s:monitor_residual=1, s:preconditioner(p)=JACOBI_L1";
    let (iterations, stop) = ("/method/preconditioner/iterations", "/method/preconditioner/stop");
    check(outer, json!({iterations: 100, stop: null}), &["s:preconditioner=JACOBI_L1 runs 100 times"]);
    let watched = format!("{outer}, p:max_iters=9, p:monitor_residual=1, p:convergence=RELATIVE_INI, p:tolerance=0.1");
    check(&watched, json!({iterations: 9, format!("{stop}/of_initial"): 0.1}), &[]);
    let parts = json!({"/method/smoother/iterations": null});
    check_amg("s:smoother(m)=JACOBI_L1, m:max_iters=5", parts.clone(), &["m:max_iters=5 is ignored: a smoother runs"]);
    check_amg("s:smoother(m)=JACOBI_L1, m:max_iters=1", parts, &[]);
}

#[test]
fn missing_preconditioners_are_supplied() {
    let parts = json!({"/method/preconditioner/method/kind": "multigrid", "/method/preconditioner/iterations": null});
    check("solver=PCG, monitor_residual=1", parts, &["solver=PCG names no preconditioner"]);
    let parts = json!({"/method/coarse_solver/method/preconditioner/method/kind": "identity"});
    check_amg("s:coarse_solver(c)=PCG", parts, &["s:coarse_solver=PCG names no preconditioner"]);
}

#[test]
fn plain_krylov_methods_take_no_preconditioner() {
    let parts = json!({"/method/variant": "cg", "/method/preconditioner/method/kind": "identity"});
    check("solver=CG, monitor_residual=1, preconditioner=GS", parts.clone(), &["preconditioner=GS is ignored: as in"]);
    check("solver=CG, monitor_residual=1, preconditioner=NOSOLVER", parts, &[]);
}

#[test]
fn krylov_methods_become_flexible_where_they_must() {
    for (solver, settings, variant) in [
        ("PCG", "a:smoother=MULTICOLOR_GS", "cg"),
        ("PCG", "a:presweeps=0", "flexible_cg"),
        ("PCG", "a:error_scaling=3", "flexible_cg"),
        ("GMRES", "a:presweeps=0", "gmres"),
        ("GMRES", "a:cycle=CG", "fgmres"),
        ("GMRES", "a:coarse_solver(c)=CG", "fgmres"),
    ] {
        let outer = format!("config_version=2, solver(s)={solver}, s:monitor_residual=1, s:preconditioner(a)=AMG");
        let note = format!("solver={solver} is replaced");
        let notes = if variant.starts_with('f') { vec![note.as_str()] } else { vec![] };
        check(&format!("{outer}, a:max_iters=1, {settings}"), json!({"/method/variant": variant}), &notes);
    }
}

#[test]
fn criteria() {
    let stop = |norm, size, part| json!({"/stop": {"norm": norm, "absolute": size, "of_rhs": 0.0, "of_initial": part}});
    check_amg("s:tolerance=0, s:norm=L1", stop("l1", 0.0, 0.0), &[]);
    let combined = "s:convergence=COMBINED_REL_INI_ABS, s:tolerance=2, s:alt_rel_tolerance=0.5, s:norm=LMAX";
    check_amg(combined, stop("max", 2.0, 0.5), &[]);
    check_amg("s:convergence=RELATIVE_MAX", stop("l2", 0.0, 1e-12), &["s:convergence=RELATIVE_MAX is replaced"]);
}

#[test]
fn coarsenings() {
    let passes = "/method/coarsening/passes";
    check_amg("s:algorithm=AGGREGATION, s:selector=SIZE_8", json!({passes: 3}), &[]);
    check_amg("s:algorithm=AGGREGATION, s:selector=MULTI_PAIRWISE, s:aggregation_passes=4", json!({passes: 4}), &[]);
    let notes = ["s:algorithm=AGGREGATION names no selector", "s:interpolator=D2 is ignored: it is for the algorithm"];
    check_amg("s:algorithm=AGGREGATION, s:interpolator=D2", json!({passes: 1}), &notes);

    let settings = "s:selector=AGGRESSIVE_HMIS, s:interpolator=D2, s:interp_max_elements=3, s:strength_threshold=0.5, \
        s:interp_truncation_factor=0.2, s:max_row_sum=0.8, s:aggressive_levels=1";
    let parts = json!({"/method/coarsening": {
        "kind": "classical", "selector": "hmis", "interpolation": "distance_two", "strength": 0.5, "max_row_sum": 0.8,
        "max_weights": 3, "truncation": 0.2,
    }});
    check_amg(settings, parts, &["s:selector=AGGRESSIVE_HMIS is replaced by HMIS", "s:aggressive_levels=1 is ignored"]);
}

#[test]
fn the_last_level() {
    let notes = ["s:min_coarse_rows=32 is ignored: as in AmgX", "s:coarsest_sweeps=4 is ignored: DENSE_LU_SOLVER"];
    let settings = "s:min_coarse_rows=32, s:coarsest_sweeps=4";
    check_amg(settings, json!({"/method/coarse_rows": 128}), &notes);
    let parts = json!({"/method/coarse_rows": 32, "/method/coarse_solver": null, "/method/coarsest_sweeps": 4});
    check_amg(&format!("{settings}, s:coarse_solver=NOSOLVER"), parts, &[]);
}

#[test]
fn chebyshev_bounds() {
    let smoother = "s:smoother(c)=CHEBYSHEV, c:preconditioner=NOSOLVER, c:cheby_max_lambda=8";
    let bounds = "/method/smoother/method/bounds";
    check_amg(&format!("{smoother}, c:chebyshev_lambda_estimate_mode=3"), json!({bounds: [0.125, 8.0]}), &[]);
    check_amg(smoother, json!({bounds: null}), &["c:cheby_max_lambda=8 is ignored"]);
    refuses("solver=CHEBYSHEV, chebyshev_lambda_estimate_mode=3, cheby_min_lambda=2", "must be below");
}

#[test]
fn what_happens_anyway_needs_no_note() {
    check_amg("determinism_flag=1, s:scaling=NONE, s:aggressive_levels=0, s:print_vis_data=0", json!({}), &[]);
}

#[test]
fn oddities_of_json_are_noted() {
    let text = r#"{"solver": {"scope": "s", "solver": "AMG", "monitor_residual": 1, "max_iters": 3, "max_iters": 7.5,
        "determinism_flag": 1, "print_solve_stats": true, "cycle": null, "presweeps": [2],
        "smoother": {"scope": "s", "solver": "JACOBI_L1", "relaxation_factor": "1"}}}"#;
    let notes = [
        "s:max_iters=7 stands for max_iters=7.5; it is the last of several",
        "s:determinism_flag=1 belongs at the top level",
        "s:print_solve_stats is ignored, as in AmgX, because it is a boolean",
        "s:cycle is ignored",
        "s:presweeps is ignored",
        "the scope `s` is taken",
    ];
    check(text, json!({"/iterations": 7, "/method/smoother/method/weight": 1.0}), &notes);
}

#[test]
fn mistakes_are_named() {
    refuses("max_iter=3", "unknown key `max_iter`; did you mean `max_iters`?");
    refuses(r#"{"solver": {"solver": "CG", "scope": "s", "tolerence": true}}"#, "in scope `s`: unknown key");
    refuses("solver=pcg", "solver: unknown value `pcg`; did you mean `PCG`?");
    refuses("s:cycle=Z", "s:cycle: unknown value `Z`; it takes V, W, F, CG, CGF");
    refuses("matrix_coloring_scheme=MINMAX", "did you mean `MIN_MAX`?");
    refuses("max_iters=-1", "-1 is below the least value, 0");
    refuses("max_iters=1e30", "above the greatest value");
    refuses("tolerance=nan", "not a finite number");
    refuses("config_version=3", "above the greatest value, 2");
    refuses("solver=GS, relaxation_factor=0", "must be above 0");
    for item in ["solver", "=1", "a:b:c=1", "solver(=CG", "solver()=CG"] {
        refuses(item, "is not of the form");
    }
    refuses("cycle(c)=V", "cannot have a scope");
    refuses(r#"{"cycle": {"solver": "CG"}}"#, "takes no object");
    refuses(r#"{"solver": {"max_iters": 1}}"#, "needs the key `solver`");
    refuses(r#"{"solver": {"solver": {}}}"#, "must be a name");
    refuses("{\n\"solver\": }", "at line 2");
    refuses("[]", "must be an object");
}

#[test]
fn nesting_is_bounded() {
    refuses("solver=PCG, preconditioner=PCG", "preconditioner=PCG would be inside itself");
    refuses("smoother=AMG", "would be inside itself");
    refuses("solver(a)=PCG, a:preconditioner(a)=PCG", "two solvers have the scope `a`");
    let chain: String = (0..100).map(|depth| format!(", s{depth}:preconditioner(s{})=PCG", depth + 1)).collect();
    refuses(&format!("solver(s0)=PCG{chain}"), "nested more than 8 deep");
    for (depth, message) in [(20, "nested more than 8 deep"), (100_000, "recursion limit")] {
        let inner = r#"{"solver": "PCG", "preconditioner": "#.repeat(depth);
        refuses(&format!(r#"{{"solver": {inner}"GS"{}}}"#, "}".repeat(depth)), message);
    }
}

#[test]
fn every_solver_can_have_every_role() {
    for name in super::keys::SOLVERS.split_whitespace() {
        parse(&format!("solver={name}"));
        for (outer, role) in [("PCG", "preconditioner"), ("AMG", "smoother"), ("AMG", "coarse_solver")] {
            parse(&format!("solver(s)={outer}, s:{role}(inner)={name}"));
            parse(&format!("solver(s)={outer}, s:{role}={name}"));
        }
    }
}

#[test]
fn keys_are_distinct_and_those_that_are_read_have_defaults() {
    for key in Key::all() {
        assert_eq!(Key::all().filter(|other| other.name == key.name).count(), 1, "{}", key.name);
        assert!(key.why_ignored.is_some() || key.default().is_some(), "{}", key.name);
    }
}
