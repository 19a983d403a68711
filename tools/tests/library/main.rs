//! Shared libraries, as C programs use them. Those for a GPU run on the mock of the driver.

mod agreement;
mod calls;
mod cuda;
mod directives;
mod output;
#[path = "../support/workspace.rs"]
mod workspace;

use self::workspace::Workspace;

const STRICT: &str = "-Wall -Wextra -pedantic -Werror";

/// A folder with the examples, and the tests' own kernels and header.
fn workspace() -> Workspace {
    let workspace = Workspace::empty();
    let root = env!("CARGO_MANIFEST_DIR");
    workspace.succeeds(&format!("cp -r '{root}/../examples/'* '{root}/tests/library/'* ."));
    workspace
}

impl Workspace {
    /// What a command prints. It must succeed with nothing to say on standard error, where the mock complains.
    fn printed(&self, line: &str) -> String {
        let output = self.run(line);
        let [printed, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(output.status.success() && errors.is_empty(), "{line}\n{}\n{printed}{errors}", output.status);
        printed
    }

    /// Makes `libk.so`.
    fn emit(&self, files: &str, targets: &str) {
        self.printed(&format!("tegula compile {files} --target {targets} --emit library -o libk.so"));
    }

    /// Builds `./program` from a C file, and any other inputs.
    fn build(&self, inputs: &str) {
        self.printed(&format!("cc -std=gnu11 -Wall -Werror {inputs} -pthread -ldl -Wl,-rpath,'$ORIGIN' -o program"));
    }

    /// What a C program with this `body` prints, when linked with `libk.so`.
    fn main_prints(&self, body: &str) -> String {
        self.write("main.c", format!("#include \"k.h\"\n#include \"test.h\"\nint main(void) {{\n{body}\n}}\n"));
        self.build("main.c libk.so");
        self.printed("./program")
    }
}

#[test]
fn the_example_runs_by_its_own_instructions() {
    let (workspace, example) = (Workspace::empty(), include_str!("../../../examples/c/softmax.c"));
    workspace.succeeds(&format!("ln -s '{}/../examples' examples", env!("CARGO_MANIFEST_DIR")));
    let commands: Vec<_> = example.lines().filter_map(|line| line.strip_prefix("//     ")).collect();
    let printed = workspace.printed(&commands.join(" && "));
    let failure = "examples/softmax.mlir:10:3: assertion failed: a row has more than 1024 columns";
    assert_eq!(printed, format!("0.0321 0.0871 0.2369 0.6439\n0.2500 0.2500 0.2500 0.2500\n{failure}\n"));
}
