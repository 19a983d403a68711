//! Loop nests on a GPU. Each is held against the unscheduled nest on the interpreter, on whole numbers, which any order
//! of a sum leaves exact.

use tegula::runtime::{Buffer, DType, npy};

use crate::{MOCKED, Workspace, workspace};

const AUTO: &str = "--autoschedule";
const FAST: &str = "--autoschedule --fast-math";

/// The usual tiles of two loops.
const TILES: &str = "split S0.i 32 io\nsplit S0.j 32 jo\nreorder S0 jo i\nblocks S0.io y\nblocks S0.jo x\n\
                     threads S0.i\nthreads S0.j\n";

/// A program of the folder `loops`, with its arguments: a shape such as `4x8` for a buffer, and `=3` for a number.
struct Case {
    workspace: Workspace,
    words: String,
    buffers: Vec<usize>,
    printed: String,
}

/// What a run's report counts.
struct Counts(serde_json::Value);

impl Counts {
    fn of(&self, name: &str) -> u64 {
        self.0["counters"].get(name).unwrap_or(&self.0[name]).as_u64().unwrap()
    }
}

impl Case {
    fn new(name: &str, arguments: &[&str]) -> Self {
        let (workspace, mut words, mut buffers) = (workspace(), String::new(), Vec::new());
        let source = format!("{}/tests/gpu/loops/{name}.mlir", env!("CARGO_MANIFEST_DIR"));
        workspace.write("in.mlir", std::fs::read(source).unwrap());
        for (position, argument) in arguments.iter().enumerate() {
            if let Some(number) = argument.strip_prefix('=') {
                words += &format!(" {number}");
                continue;
            }
            let shape: Vec<usize> = argument.split('x').map(|size| size.parse().unwrap()).collect();
            let value = |at: usize| ((at * at / 7 + at + position) % 9) as f32 - 4.0;
            let bytes: Vec<u8> = (0..shape.iter().product()).flat_map(|at| value(at).to_le_bytes()).collect();
            let buffer = Buffer::from_bytes(DType::F32, &shape, &bytes).unwrap();
            npy::write(&workspace.path(&format!("in{position}.npy")), &buffer).unwrap();
            words += &format!(" in{position}.npy");
            buffers.push(position);
        }
        let printed = workspace.output(&format!("tegula run in.mlir --device interp --save expected --{words}"));
        Self { workspace, words, buffers, printed }
    }

    /// Checks a command that runs the program.
    fn command(&self, run: &str) -> Counts {
        let line = format!("rm -rf out; {run} --save out --report report.json --{}", self.words);
        assert_eq!(self.workspace.output(&line), self.printed, "{line}");
        for position in &self.buffers {
            let expected = npy::read(&self.workspace.path(&format!("expected/arg{position}.npy"))).unwrap();
            assert!(
                self.workspace.saved(*position) == crate::floats(expected.bytes()),
                "argument {position} of {line}"
            );
        }
        Counts(self.workspace.report())
    }

    fn with(&self, flags: &str) -> Counts {
        self.command(&format!("tegula run in.mlir --device sim {flags}"))
    }

    fn scheduled(&self, schedule: &str, flags: &str) -> Counts {
        self.workspace.write("by-hand", schedule);
        self.with(&format!("--schedule by-hand {flags}"))
    }
}

#[test]
fn a_transposition_touches_each_sector_once() {
    let case = Case::new("transpose", &["512x256", "256x512"]);
    let least = 2 * 512 * 256 * 4 / 32;
    assert_eq!(case.scheduled(TILES, "").of("global_sectors"), least);
    assert_eq!(case.with(AUTO).of("global_sectors"), least);
    let by_rows = case.scheduled("blocks S0.i x\nsplit S0.j 128 jo\nthreads S0.j", "");
    assert!(by_rows.of("global_sectors") > 4 * least);
}

#[test]
fn edges_and_empty_loops_are_masked() {
    for [a, b] in [["33x70", "70x33"], ["1x1", "1x1"], ["0x5", "5x0"], ["5x0", "0x5"]] {
        Case::new("transpose", &[a, b]).scheduled(TILES, "");
    }
}

#[test]
fn staged_tiles_are_read_from_shared_memory() {
    let case = Case::new("product", &["40x64", "64x64", "40x64"]);
    let direct = case.scheduled(TILES, "");
    let packs = "split S0.k 32 ko\nreorder S0 ko i j\npack arg0 S0.i A\nthreads A.p0\nthreads A.p1\n\
                 pack arg1 S0.i B\nthreads B.p0\nthreads B.p1";
    let staged = case.scheduled(&format!("{TILES}{packs}"), "");
    assert!(staged.of("shared_wavefronts") > 0);
    assert!(staged.of("global_sectors") * 3 < direct.of("global_sectors"));
}

#[test]
fn a_contraction_is_one_kernel_of_dots() {
    let case = Case::new("product", &["40x64", "64x64", "40x64"]);
    assert_eq!(case.scheduled("contract S0.i", "--fast-math").of("launches"), 1);
    assert!(
        case.workspace
            .output("tegula compile in.mlir --target sm_80 --schedule by-hand --fast-math --emit gpu")
            .contains("dot")
    );
    case.with(AUTO);
    case.with(&format!("{FAST} --target sm_90"));
}

#[test]
fn a_long_sum_is_shared_among_blocks_only_if_it_may_be_reordered() {
    let case = Case::new("sum", &["100001"]);
    let counts = case.with(FAST);
    assert!(counts.of("launches") > 1);
    // Each of the two reductions reads every sector once.
    assert!(counts.of("global_sectors") < 3 * 100_001 * 4 / 32);
    Case::new("sum", &["1000"]).with(AUTO);
    Case::new("sum", &["0"]).with(FAST);
}

#[test]
fn a_block_sums_its_row_and_then_uses_the_sum() {
    let case = Case::new("centre", &["9x1000"]);
    let schedule = "blocks S0.i x\nsplit S1.j 128 jo\nthreads S1.j\nsplit S2.j 128 jo\nthreads S2.j";
    let counts = case.scheduled(schedule, "--fast-math");
    assert_eq!((counts.of("launches"), counts.of("global_sectors")), (1, 3 * 9 * 1000 * 4 / 32));
    case.with(FAST);
    case.with(&format!("{AUTO} --repeat 2"));
    case.command(&format!("{MOCKED} tegula run in.mlir --device cuda {FAST} --repeat 2 --cold"));
}

#[test]
fn a_time_loop_stays_on_the_host_at_every_stage_and_on_every_device() {
    let case = Case::new("diffuse", &["300", "=3"]);
    let spread = |name| format!("split {name}.j 128 jo\nblocks {name}.jo x\nthreads {name}.j\n");
    assert_eq!(case.scheduled(&(spread("S0") + &spread("S1")), "").of("launches"), 3 * 3);
    case.command(&format!("{MOCKED} tegula run in.mlir --device cuda --schedule by-hand"));
    for stage in ["gpu", "threads", "mlir"] {
        case.workspace
            .succeeds(&format!("tegula compile in.mlir --target sm_80 --schedule by-hand --emit {stage} -o stage"));
        case.command("tegula run stage --device sim");
        if stage != "mlir" {
            case.command("tegula run stage --device interp");
        }
    }
    case.with("");
    Case::new("diffuse", &["300", "=-1"]).with(AUTO);
    let gridded = format!("tegula run in.mlir --device sim --grid 2 --{}", case.words);
    case.workspace.fails(&gridded, 1, &["launches its own kernels"]);
}

#[test]
fn ragged_nests_stay_right() {
    for [low, high] in [["=-20", "=20"], ["=-7", "=4"], ["=5", "=-5"]] {
        let case = Case::new("ragged", &["40x40", "40x40", low, high]);
        case.scheduled("blocks S0.i y\nsplit S0.j 8 jo\nblocks S0.jo x\nthreads S0.j", "");
        case.scheduled("split S0.i 8 io\nblocks S0.io x\nthreads S0.i\nsplit S0.j 16 jo\nthreads S0.j", "");
        case.with(AUTO);
    }
}

#[test]
fn a_local_is_in_shared_memory_if_threads_fill_it_together() {
    let case = Case::new("reverse", &["37x50"]);
    let together = case.scheduled("blocks S0.i x\nthreads S0.j\nthreads S1.j", "");
    assert!(together.of("shared_wavefronts") > 0);
    let apart = case.scheduled("split S0.i 32 io\nblocks S0.io x\nthreads S0.i", "");
    assert!(apart.of("global_sectors") > 4 * together.of("global_sectors"));
    case.scheduled("blocks S0.i x\nthreads S1.j", "");
}

#[test]
fn a_recurrence_in_two_loops_runs_by_diagonals() {
    let case = Case::new("sweep", &["90x70"]);
    assert!(case.with(AUTO).of("warp_instructions") * 2 < case.with("").of("warp_instructions"));
}

#[test]
fn the_profile_has_a_row_for_each_kernel() {
    let case = Case::new("sum", &["1000"]);
    let table = case.workspace.output(&format!("tegula run in.mlir --device sim --profile --{}", case.words));
    let rows = table.lines().skip(2).map(|row| row.split_whitespace().take(2).collect::<Vec<_>>().join(" "));
    assert_eq!(rows.collect::<Vec<_>>(), ["kernel launches", "sum_0 1", "total 1"]);
}

#[test]
fn a_contraction_over_a_triangle_adds_only_its_own_terms() {
    Case::new("triangle", &["40x64", "64x64", "40x64"]).scheduled("contract S0.i", "--fast-math");
}
