//! What only `--device sim` does: counters, and faults at their source lines.

use crate::{REVERSE, workspace};

#[test]
fn counters_go_to_the_report_and_to_a_table_by_line() {
    let workspace = workspace();
    let flags = "--device sim --block 64 --shared-bytes 256 --repeat 2 --profile --report report.json";
    let table = workspace.output(&format!("tegula run reverse.ptx {flags} -- 64.npy 1.0 0 0"));
    // Two warps, each of which runs 17 instructions, and reads and writes 128 bytes of each memory.
    let counters = serde_json::json!({
        "global_sectors": 16, "shared_wavefronts": 4, "warp_instructions": 34, "mma_flops": 0
    });
    assert_eq!(workspace.report()["counters"], counters);
    let lines: Vec<_> = table.lines().filter_map(|row| row.split_whitespace().next()).collect();
    assert_eq!(lines, ["line", "reverse.src:2", "reverse.src:3", "total"]);
}

#[test]
fn a_fault_shows_its_source_line_thread_and_instruction() {
    let workspace = workspace();
    let line = "tegula run add.mlir --device sim --save out -- 64.npy 8.npy 64.npy 64";
    let expected = ["out of bounds", "argument 1", "add.mlir:20:", "%right = tile.load", "in thread [", "ld.global"];
    workspace.fails(line, 1, &expected);
}

#[test]
fn a_race_shows_both_sides() {
    let workspace = workspace();
    workspace.write("racy.ptx", REVERSE.replace("bar.sync 0;", "st.shared.f32 [%base], %value;"));
    let line = "tegula run racy.ptx --device sim --block 64 --shared-bytes 256 -- 64.npy 1.0 0 0";
    workspace.fails(line, 1, &["race", "stash = data", "racy.ptx:22:5", "with thread ["]);
}

#[test]
fn the_target_sets_the_simulated_limits() {
    let workspace = workspace();
    let large = "tegula run reverse.ptx --device sim --block 64 --shared-bytes 200000";
    workspace.fails(&format!("{large} -- 64.npy 1.0 0 0"), 1, &["200000", "sm_80", "166912"]);
    workspace.write("reverse.ptx", REVERSE.replace("sm_80", "sm_90"));
    workspace.output(&format!("{large} -- 64.npy 1.0 0 0"));
    workspace.fails("tegula run corner.ptx --device sim --target sm_80", 1, &["is for sm_90a", "sm_80"]);
}

#[test]
fn missing_scratch_pointers_are_pointed_out() {
    let workspace = workspace();
    workspace.write(
        "two.ptx",
        ".version 8.0 .target sm_80 .address_size 64 .entry f(.param .u64 .ptr a, .param .u64 .ptr b) { ret; }",
    );
    workspace.fails("tegula run two.ptx --device sim --block 1", 1, &["takes 2 arguments", "two scratch pointers"]);
}
