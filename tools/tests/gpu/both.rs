//! What `tegula run` does alike on the two devices.

use crate::{MOCKED, REVERSE, Workspace, multiples, workspace};

fn on_each(test: impl Fn(&Workspace, &str)) {
    test(&workspace(), "tegula run --device sim");
    test(&workspace(), &format!("{MOCKED} tegula run --device cuda"));
}

#[test]
fn every_stage_runs_and_our_ptx_needs_no_flags() {
    on_each(|workspace, run| {
        for stage in ["tile", "gpu", "threads", "mlir", "ptx"] {
            workspace.succeeds(&format!("tegula compile add.mlir --target sm_80 --num-warps 2 --emit {stage} -o é"));
            workspace.output(&format!("rm -rf out; {run} é --grid 2 --save out -- 1500.npy 1500.npy 1500.npy 1500"));
            assert_eq!(workspace.saved(2), multiples(2.0, 0..1500), "{stage}");
        }
        assert!(workspace.read("é").contains(r#""block":[64,1,1]"#));
        workspace.fails(&format!("{run} é --block 32 -- 8.npy 8.npy 8.npy 8"), 1, &["requires blocks of [64, 1, 1]"]);

        workspace.succeeds("tegula compile softmax.mlir --target sm_80 -o softmax.ptx");
        workspace.output(&format!("{run} softmax.ptx --save out -- 8.npy 8.npy 2"));
        assert!((workspace.saved(1)[0] - 1.0 / (1.0 + 1f32.exp())).abs() < 1e-6);
        let starved = format!("{run} softmax.ptx --shared-bytes 4 -- 8.npy 8.npy 2");
        workspace.fails(&starved, 1, &["requires", "bytes of dynamic shared memory, not 4"]);
    });
}

#[test]
fn another_compilers_ptx_is_known_by_its_contents_and_repeats_from_its_inputs() {
    on_each(|workspace, run| {
        workspace.write("kernel", format!("\u{feff}// é\r\n{}", REVERSE.replace('\n', "\r\n")));
        // More shared memory than a kernel gets without asking.
        let flags = "--block 64 --shared-bytes 70256 --repeat 2 --threads 1 --save out --report report.json";
        for scale in ["-2.0", "-2:f32"] {
            workspace.output(&format!("cat kernel | {run} - {flags} -- 64.npy {scale} 70000 0"));
            assert_eq!(workspace.saved(0), multiples(-2.0, (0..64).rev()));
            assert_eq!(workspace.report()["run_seconds"].as_array().unwrap().len(), 2);
        }
    });
}

#[test]
fn tensor_maps_are_built_from_the_arguments() {
    on_each(|workspace, run| {
        for (arguments, expected) in [
            ("64.npy 8.npy 5 8", [4., 5., 6., 0., 12., 13., 14., 0.]),
            ("64.npy 8.npy 1 -7", [4., 5., 6., 0., 0., 0., 0., 0.]),
            ("0 8.npy -1 7", [0.; 8]),
        ] {
            workspace.output(&format!("{run} corner.ptx --save out -- {arguments}"));
            assert_eq!(workspace.saved(1), expected, "{arguments}");
        }
        for (arguments, expected) in
            [("2 7", "stride of 28 bytes"), ("2 -8", "stride of -32"), ("2147483647 8", "at most")]
        {
            let line = format!("{run} corner.ptx -- 64.npy 8.npy {arguments}");
            workspace.fails(&line, 1, &["argument 0", expected, "--no-bulk-copies"]);
        }
    });
}

#[test]
fn grids_and_buffers_may_be_empty() {
    on_each(|workspace, run| {
        workspace.output(&format!("{run} add.mlir --grid 4,0 --save out -- 8.npy 8.npy 8.npy 8"));
        assert_eq!(workspace.saved(2), multiples(1.0, 0..8));
        workspace.output(&format!("{run} add.mlir --repeat 2 --save out -- 0.npy 0.npy 0.npy 0"));
        assert_eq!(workspace.saved(2), [0f32; 0]);
    });
}

#[test]
fn a_launch_that_cannot_be_is_refused_with_its_figures() {
    on_each(|workspace, run| {
        for (words, expected) in [
            ("-- 64.npy 1.0 0 0", "give `--block`"),
            ("--block 64 --grid 1,65536 -- 64.npy 1.0 0 0", "grid is at most 65535 along y, not 65536"),
            ("--block 1,1,65 -- 64.npy 1.0 0 0", "block is at most 64 along z, not 65"),
            ("--block 64,32 -- 64.npy 1.0 0 0", "1 to 1024 threads, not 2048"),
            ("--block 0 -- 64.npy 1.0 0 0", "1 to 1024 threads, not 0"),
            ("--block 64 --shared-bytes 4294967295 -- 64.npy 1.0 0 0", "needs 4294967295 bytes of shared memory"),
            ("--block 64 --entry other", "there is no kernel `other`"),
            ("--block 64 -- 64.npy", "`reverse(i64 or ptr, b32, i32, ptr)` takes 4 arguments, but 1 was given"),
            ("--block 64 -- 64.npy 1.0 0.5 0", "argument 2 of `reverse` (i32): `0.5` is not an integer"),
            ("--block 64 -- 64.npy 1:f64 0 0", "argument 1 of `reverse` (b32): got a number of type f64"),
            ("--block 64 -- 64.npy 8.npy 0 0", "argument 1 of `reverse` (b32): got 32 bytes"),
            ("--block 64 -- 64.npy 1.0 0 8", "or 0 for null"),
        ] {
            workspace.fails(&format!("{run} reverse.ptx --save out --report report.json {words}"), 1, &[expected]);
        }
    });
}

#[test]
fn bad_ptx_is_shown_at_its_line() {
    on_each(|workspace, run| {
        workspace.write("bad.ptx", REVERSE.replace("xor.b32", "zor.b32"));
        workspace.fails(&format!("{run} bad.ptx"), 1, &["bad.ptx:24:5", "zor.b32 %thread, %thread, 63;"]);
    });
}

#[test]
fn kernels_print_and_assert() {
    on_each(|workspace, run| {
        workspace.write("say.mlir", "func.func @say(%n: i32) {\n tile.print \"n is {}\", %n : i32\n return\n}");
        assert_eq!(workspace.output(&format!("{run} say.mlir -- -7")), "n is -7\n");
        let line = format!("{run} softmax.mlir --save out -- 1500.npy 1500.npy 1500");
        workspace.fails(&line, 1, &["a row has more than 1024 columns"]);
    });
}

#[test]
fn flags_that_do_not_go_together_are_wrong_usage() {
    let workspace = workspace();
    for (line, expected) in [
        ("run add.mlir --device sim --target cpu", "cannot run on a GPU"),
        ("run add.mlir --target sm_80", "cannot run on the CPU"),
        ("run add.mlir --num-warps 4", "`--num-warps` needs a GPU"),
        ("compile add.mlir --target cpu --num-stages 2", "`--num-stages` needs a GPU"),
        ("run add.mlir --device sim --block 32", "`--block` is for PTX"),
        ("run reverse.ptx --device sim --num-stages 2", "`--num-stages` cannot change PTX"),
        ("run add.mlir --device cuda --profile", "needs `--device sim`"),
        ("run add.mlir --device sim --cold", "needs `--device cuda`"),
    ] {
        workspace.fails(&format!("tegula {line}"), 2, &[expected]);
    }
    for line in ["run reverse.ptx", "run reverse.ptx --device interp", "compile reverse.ptx --target sm_80"] {
        workspace.fails(&format!("tegula {line}"), 1, &["is PTX", "--device sim"]);
    }
}
