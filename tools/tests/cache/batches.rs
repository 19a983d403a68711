//! `tegula compile --jobs`, and a driver with a pass of its own.

use std::process::ExitCode;
use std::{env, fs};

use tegula::ir::{Ir, Result, pass};

use super::{ROLE, WARNED, Workspace, tests, times, workspace};

tests![
    output_and_diagnostics_are_the_same_on_any_number_of_jobs,
    a_pass_that_panics_on_one_file_loses_no_other,
    the_builds_of_the_driver_and_of_the_back_end_are_in_the_key,
];

/// Takes the place of one of the `cpu` pipeline's passes, which these programs can do without.
#[pass("place-buffers")]
fn fragile(ir: &mut Ir) -> Result {
    assert!(!ir.to_string().contains("constant 13 "), "thirteen is unlucky");
    Ok(())
}

pub(crate) fn driver() -> ExitCode {
    let mut registry = tegula::standard();
    registry.pass(&FRAGILE);
    tegula::cli::main(registry)
}

fn as_driver(program: &str, words: &str) -> String {
    format!("{ROLE}=driver '{program}' {words}")
}

fn this_program() -> String {
    env::current_exe().unwrap().display().to_string()
}

fn outputs(workspace: &Workspace, folder: &str) -> Vec<String> {
    workspace.cached(&format!("ls {folder}"))[0].lines().map(String::from).collect()
}

fn output_and_diagnostics_are_the_same_on_any_number_of_jobs() {
    let workspace = workspace();
    // The later files are larger, and so are started first.
    for number in 0..9 {
        let text = [WARNED, "nonsense", &workspace.read("add.mlir")][number % 3].to_owned();
        workspace.write(&format!("file{number}.mlir"), text + &"\n".repeat(2000 * number));
    }
    let compile = |jobs: usize, flag| {
        let before = workspace.backends().len();
        let command = format!("! tegula compile file*.mlir absent.mlir --target sm_80 --jobs {jobs} {flag} -o out");
        let printed = workspace.cached(&format!("rm -rf out; {command} && cat out/*"));
        assert!(workspace.backends().len() - before <= jobs);
        printed
    };
    let serial = compile(1, "--no-cache");
    let places: Vec<_> = (0..9).filter_map(|number| serial[1].find(&format!("file{number}.mlir:"))).collect();
    assert!(places.len() == 6 && places.is_sorted() && places[5] < serial[1].find("absent").unwrap(), "{}", serial[1]);
    assert_eq!(outputs(&workspace, "out").len(), 6);
    for (jobs, flag) in [(2, "--no-cache"), (3, ""), (16, "")] {
        assert_eq!(compile(jobs, flag), serial, "{jobs}");
    }
}

fn a_pass_that_panics_on_one_file_loses_no_other() {
    let workspace = workspace();
    (11..16).for_each(|factor| workspace.write(&format!("by{factor}.mlir"), times(factor)));
    for jobs in [1, 2] {
        let command = as_driver(&this_program(), &format!("compile by*.mlir --target cpu --jobs {jobs} -o out{jobs}"));
        let [status, errors] = workspace.cached(&format!("{command}; echo $?"));
        assert!(errors.contains("error: the compiler panicked on `by13.mlir`: thirteen is unlucky"), "{errors}");
        assert_eq!(status, "1\n");
        assert_eq!(outputs(&workspace, &format!("out{jobs}")), ["by11.s", "by12.s", "by14.s", "by15.s"]);
    }
}

fn the_builds_of_the_driver_and_of_the_back_end_are_in_the_key() {
    let (workspace, words) = (workspace(), "run times.mlir -- 6");
    let entries_after = |command: &str| {
        assert_eq!(workspace.cached(command), ["42\n", ""], "{command}");
        workspace.entries().len()
    };
    assert_eq!(entries_after(&format!("tegula {words}")), 1);
    assert_eq!(entries_after(&as_driver(&this_program(), words)), 2);

    let mut program = fs::read(this_program()).unwrap();
    workspace.write("copy", &program);
    assert_eq!(entries_after(&format!("install copy driver; {}", as_driver("./driver", words))), 2);
    let build_id = program.windows(8).position(|bytes| bytes == b"\x03\0\0\0GNU\0").unwrap() + 8;
    program[build_id] ^= 1;
    workspace.write("copy", &program);
    assert_eq!(entries_after(&format!("install copy driver; {}", as_driver("./driver", words))), 3);

    assert_eq!(entries_after(&format!("echo >> backend; tegula {words}")), 4);
    assert_eq!(entries_after(&format!("TEGULA_BACKEND= tegula {words}")), 5);
}
