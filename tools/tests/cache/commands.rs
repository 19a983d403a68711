//! `tegula compile`, `run` and `cache`, one after another.

use std::fs;

use super::{CACHED, WARNED, Workspace, tests, times, workspace};

tests![
    a_hit_starts_no_back_end_and_gives_the_same_text,
    a_cached_kernel_runs_alike_and_the_report_says_that_it_was_cached,
    warnings_are_shown_again_with_the_lines_of_today,
    errors_are_not_cached,
    the_cache_can_be_left_alone,
    a_damaged_entry_is_rebuilt,
    a_cache_that_cannot_be_used_gets_one_warning,
    the_environment_says_where_the_cache_is,
    the_kernel_that_was_used_longest_ago_goes_first,
    tuning_uses_the_cache_and_its_record_outlasts_it,
    info_counts_and_clear_removes_only_what_tegula_wrote,
];

/// Runs a kernel, and gives what it printed and saved, and whether it came from the cache.
fn run(workspace: &Workspace, words: &str) -> (Vec<Vec<u8>>, bool) {
    let [output, errors] = workspace.cached(&format!("rm -rf saved; tegula run --report report --save saved {words}"));
    assert_eq!(errors, "");
    let saved = (0..3).filter_map(|position| fs::read(workspace.path(&format!("saved/arg{position}.npy"))).ok());
    let report: serde_json::Value = serde_json::from_str(&workspace.read("report")).unwrap();
    (saved.chain([output.into_bytes()]).collect(), report["cached"].as_bool().unwrap())
}

fn a_hit_starts_no_back_end_and_gives_the_same_text() {
    let workspace = workspace();
    for words in [
        "add.mlir --target cpu",
        "add.mlir --target cpu --emit llvm",
        "add.mlir --target aarch64 --entry add",
        "add.mlir --target x86-64-v3,sm_90 --emit bundle",
        "add.mlir --target sm_80",
        "add.mlir --target sm_80 --emit llvm",
        "diffuse.mlir --target cpu --autoschedule",
        "diffuse.mlir --target sm_90 --autoschedule",
        "diffuse.mlir --target x86-64-v3 --autoschedule --emit schedule",
    ] {
        let (command, entries) = (format!("tegula compile {words}"), workspace.entries().len());
        let (fresh, miss) = (workspace.cached(&format!("{command} --no-cache")), workspace.cached(&command));
        let (backends, stored) = (workspace.backends(), workspace.entries().len());
        assert!(stored > entries && !backends.is_empty(), "{command}");
        assert_eq!([&miss, &workspace.cached(&command)], [&fresh; 2], "{command}");
        assert_eq!((workspace.backends(), workspace.entries().len()), (backends, stored), "{command}");
    }
}

fn a_cached_kernel_runs_alike_and_the_report_says_that_it_was_cached() {
    let workspace = workspace();
    workspace.write("by-hand", "split S0.j 32 jo\nblocks S0.jo x\nthreads S0.j\n");
    for words in [
        "times.mlir -- 6",
        "add.mlir -- x.npy x.npy x.npy 50",
        "add.mlir --device sim -- x.npy x.npy x.npy 50",
        "diffuse.mlir --autoschedule -- x.npy 2",
        "diffuse.mlir --autoschedule --device sim -- x.npy 2",
        "diffuse.mlir --schedule by-hand --device sim -- x.npy 2",
    ] {
        let ((file, _), (_, arguments)) = (words.split_once(' ').unwrap(), words.split_once(" -- ").unwrap());
        let (expected, is_cached) = run(&workspace, &format!("{file} --device interp -- {arguments}"));
        assert_eq!((is_cached, run(&workspace, words)), (false, (expected.clone(), false)), "{words}");
        let backends = workspace.backends();
        assert_eq!(run(&workspace, words), (expected, true), "{words}");
        assert_eq!(workspace.backends(), backends, "{words}");
    }
    assert!(run(&workspace, "times.mlir -- 5").1, "code does not depend on arguments");
    assert!(!run(&workspace, "diffuse.mlir --autoschedule -- x.npy 3").1, "a search does");
}

fn warnings_are_shown_again_with_the_lines_of_today() {
    let (workspace, command) = (workspace(), "tegula compile warned.mlir --target sm_80");
    let first = workspace.cached(command);
    assert!(first[1].starts_with("warning: the loop") && first[1].contains("// Too wide."), "{}", first[1]);
    assert_eq!(workspace.cached(command), first);
    workspace.write("warned.mlir", WARNED.replace("// Too wide.", "// Too long."));
    assert_eq!(workspace.cached(command), first.map(|text| text.replace("// Too wide.", "// Too long.")));
    assert_eq!(workspace.backends().len(), 1);
}

fn errors_are_not_cached() {
    let workspace = workspace();
    workspace.cached("mv script real; printf '#!/bin/sh\\ntest -e mended && exec sh real\\n' > backend");
    workspace.cached("! tegula run times.mlir -- 6");
    workspace.cached("! tegula compile add.mlir --target sm_80 --num-warps 3");
    assert_eq!(workspace.entries().len(), 0);
    assert_eq!(workspace.cached("touch mended; tegula run times.mlir -- 6")[0], "42\n");
    assert_eq!(workspace.entries().len(), 1);
}

fn the_cache_can_be_left_alone() {
    let workspace = workspace();
    let commands = [
        "tegula run times.mlir --no-cache -- 6",
        "TEGULA_NO_CACHE=1 tegula run times.mlir -- 6",
        "tegula compile times.mlir --target cpu --no-cache",
    ];
    commands.iter().for_each(|command| drop(workspace.cached(command)));
    assert!(!workspace.path("cache").exists());
    workspace.cached("tegula run times.mlir -- 6 && tegula compile times.mlir --target cpu");
    commands.iter().for_each(|command| drop(workspace.cached(command)));
    assert_eq!(workspace.backends().len(), 3 + 2 + 3);
}

fn a_damaged_entry_is_rebuilt() {
    let (workspace, words) = (workspace(), "diffuse.mlir --autoschedule -- x.npy 2");
    let (expected, _) = run(&workspace, words);
    let entries = workspace.entries();
    let sound: Vec<_> = entries.iter().map(|entry| fs::read(entry).unwrap()).collect();
    assert_eq!(entries.len(), 2, "a schedule and its code");
    for (at, (entry, bytes)) in entries.iter().zip(&sound).enumerate() {
        let (front, back) = bytes.split_at(bytes.len() / 2);
        let flipped = [front, &[!back[0]], &back[1..]].concat();
        for damaged in [&[], front, &bytes[..bytes.len() - 1], &flipped, &sound[1 - at]] {
            fs::write(entry, damaged).unwrap();
            assert_eq!(run(&workspace, words), (expected.clone(), false));
            assert_eq!(&fs::read(entry).unwrap(), bytes);
        }
    }
    assert_eq!(run(&workspace, words), (expected, true));
}

fn a_cache_that_cannot_be_used_gets_one_warning() {
    // This reads and writes twice: for the schedule, and for the code.
    let command = "tegula compile diffuse.mlir --target cpu --autoschedule";
    let [expected, _] = workspace().cached(command);
    for (trouble, cause) in [
        ("touch cache;", "cache` is not a folder"),
        ("touch cache; TEGULA_CACHE_DIR=cache/below", "Not a directory"),
        ("umask 077; mkdir -p cache/entries/tegula-ledger;", "cannot write to the cache"),
        ("ulimit -f 1;", "file too large"),
        ("mkdir -m 777 cache;", "not trusted: anyone may write to it"),
        ("TEGULA_CACHE_SIZE=plenty", "TEGULA_CACHE_SIZE is `plenty`"),
        ("TEGULA_CACHE_DIR= XDG_CACHE_HOME= HOME=nowhere", "the cache has no folder"),
    ] {
        let workspace = workspace();
        let [output, errors] = workspace.cached(&format!("{trouble} {command}"));
        assert_eq!(output, expected, "{trouble}");
        assert!(errors.matches("warning:").count() == 1 && errors.contains(cause), "{trouble}\n{errors}");
        assert!(workspace.entries().is_empty() && !workspace.path("cache/entries/tegula-draft").exists(), "{trouble}");
    }
}

fn the_environment_says_where_the_cache_is() {
    let workspace = workspace();
    for (variables, folder) in [
        (r#"TEGULA_CACHE_DIR="my é" XDG_CACHE_HOME="$PWD/xdg""#, "my é"),
        (r#"TEGULA_CACHE_DIR= XDG_CACHE_HOME="$PWD/xdg""#, "xdg/tegula"),
        ("TEGULA_CACHE_DIR= XDG_CACHE_HOME=relative", "home/.cache/tegula"),
    ] {
        assert!(!workspace.path(folder).exists());
        let command = format!(r#"export HOME="$PWD/home" {variables}; tegula run times.mlir -- 6; tegula cache info"#);
        let [output, _] = workspace.cached(&command);
        assert!(output.contains(&format!("/{folder}\n")) && output.contains("entries:        1\n"), "{output}");
        assert_eq!(workspace.cached(&format!("stat -c %a '{folder}'"))[0], "700\n");
    }
}

fn the_kernel_that_was_used_longest_ago_goes_first() {
    let workspace = workspace();
    let is_hit = |factor| {
        let backends = workspace.backends();
        workspace.write("times.mlir", times(factor));
        let [output, _] = workspace.cached("TEGULA_CACHE_SIZE=14K tegula run times.mlir -- 1");
        assert_eq!(output, format!("{factor}\n"));
        workspace.backends() == backends
    };
    // There is room for three.
    assert_eq!([1, 2, 3, 1, 4].map(is_hit), [false, false, false, true, false]);
    assert_eq!([1, 3, 4, 2].map(is_hit), [true, true, true, false]);
}

fn tuning_uses_the_cache_and_its_record_outlasts_it() {
    let workspace = workspace();
    workspace.write("tunable.mlir", include_str!("../../../examples/tunable/add.mlir"));
    let tune = |flag| workspace.cached(&format!("tegula tune tunable.mlir {flag} -- x.npy x.npy x.npy 64"));
    tune("--no-cache");
    assert_eq!(workspace.entries().len(), 0);
    tune("--again --budget 600");
    let backends = workspace.backends();
    tune("--again");
    assert!(run(&workspace, "tunable.mlir -- x.npy x.npy x.npy 64").1 && workspace.backends() == backends);
    assert!(workspace.cached("tegula cache clear")[0].contains("kept 1 tuning record"));
    assert!(tune("")[1].contains("remembered"));
}

fn info_counts_and_clear_removes_only_what_tegula_wrote() {
    let workspace = workspace();
    // The folder is the user's, with all that is in it.
    let own = "chmod 700 .; umask 077; export TEGULA_CACHE_DIR=.";
    let cached = |command: &str| workspace.cached(&format!("{own}; {command}"))[0].clone();
    assert_eq!(cached("tegula cache clear"), "removed 0 entries (0 B) and 0 reproducers\n");
    let theirs = "entries/notes.txt tuning/notes.json reproducers/tegula-notes.mlir";
    let ours = format!("tuning/{:032x}.json reproducers/tegula-{:016x}.mlir", 7, 7);
    cached(&format!("mkdir entries tuning reproducers; touch {theirs} {ours}; tegula run times.mlir -- 6"));
    let info = cached("TEGULA_CACHE_SIZE='1.5 MiB' tegula cache info");
    let expected = "in use:         yes\nentries:        1\nsize:           4.00 KiB\nsize limit:     1.50 MiB\n\
                    tuning records: 1\nreproducers:    1\n";
    assert_eq!(info.split_once('\n').unwrap().1, expected);
    let kept = "removed 1 entry (4.00 KiB) and 1 reproducer\nkept 1 tuning record, which `--tuning` would remove\n";
    assert_eq!(cached("tegula cache clear"), kept);
    assert_eq!(cached("tegula cache clear --tuning"), "removed 0 entries (0 B), 0 reproducers and 1 tuning record\n");
    cached(&format!("ls times.mlir {theirs}"));
    workspace.fails(&format!("{CACHED} TEGULA_CACHE_DIR=times.mlir tegula cache clear"), 1, &["is not a folder"]);
}
