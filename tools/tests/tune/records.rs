//! What `tegula run` and a second `tegula tune` make of a winner.

use std::fs;
use std::path::PathBuf;

use crate::workspace::Workspace;
use crate::{assert_mentions, multiples, workspace};

/// The default does not divide the size, which leaves one candidate.
const TUNE: &str = "tegula tune scale.ttir -- 48.npy 3";
const RUN: &str = "tegula run scale.ttir --save out -- 48.npy 5";

fn only_record(workspace: &Workspace) -> PathBuf {
    let [record] = fs::read_dir(workspace.path("cache/tuning")).unwrap().collect::<Vec<_>>().try_into().unwrap();
    record.unwrap().path()
}

#[test]
fn a_winner_is_remembered() {
    let workspace = workspace();
    assert_eq!(workspace.says(TUNE).0, "-D BLOCK=16\n");
    assert_eq!(workspace.tuned(RUN).as_deref(), Some("-D BLOCK=16"));
    assert_eq!(workspace.saved_floats(0), multiples(5.0, 48));

    let (flags, said) = workspace.says(&format!("TEGULA_BACKEND=missing {TUNE}"));
    assert!(flags == "-D BLOCK=16\n" && said.contains("remembered"), "{said}");
    assert_mentions(&workspace.says(&TUNE.replace(" -- ", " --again -- ")).1, &["tried the only"]);
    workspace.says("tegula cache clear --tuning");
    assert_mentions(&workspace.says(TUNE).1, &["tried the only"]);
}

#[test]
fn it_holds_only_for_what_it_was_found_for() {
    let workspace = workspace();
    let with = |command, flags| format!("tegula {command} add.mlir {flags} -- 64.npy 64.npy 64.npy 64");
    let run = with("run", "--threads 2");
    assert_eq!(workspace.tuned(&run), None);
    let (flags, _) = workspace.says(&with("tune", "--threads 2 --candidates 2"));
    assert_eq!(workspace.tuned(&run).as_deref(), Some(flags.trim_end()));
    for flag in ["--untuned", "--grid 1", "-D BLOCK=64", "--fast-math", "--no-egraph", "--device interp"] {
        assert_eq!(workspace.tuned(&run.replace(" -- ", &format!(" {flag} -- "))), None, "{flag}");
    }
    for (old, new) in [
        ("--threads 2", "--threads 3"),
        ("npy 64.npy 64.npy", "npy 1500.npy 64.npy"),
        ("64.npy 64.npy 64.npy 64", "64.npy 64.npy 64.npy 63"),
    ] {
        assert_eq!(workspace.tuned(&run.replace(old, new)), None, "{new}");
    }
    workspace.write("add.mlir", workspace.read("add.mlir").replace('\n', "\r\n"));
    assert!(workspace.tuned(&run).is_some());
    workspace.write("add.mlir", workspace.read("add.mlir").replace("addf", "subf"));
    assert_eq!(workspace.tuned(&run), None);
}

#[test]
fn a_record_that_cannot_be_used_only_warns() {
    let workspace = workspace();
    let (tune, run) = (TUNE.replace("48", "64"), RUN.replace("48", "64"));
    workspace.says(&tune);
    let record = only_record(&workspace);
    let kept: serde_json::Value = serde_json::from_slice(&fs::read(&record).unwrap()).unwrap();
    let [mut later, mut stale] = [kept.clone(), kept];
    (later["version"], stale["winner"]["BLOCK"]) = (2.into(), 128.into());
    for (text, warning) in
        [(stale.to_string(), "cannot be compiled"), (later.to_string(), "is of version 2"), ("{".into(), "is damaged")]
    {
        fs::write(&record, text).unwrap();
        assert_mentions(&workspace.says(&run).1, &["warning", warning]);
        assert_eq!(workspace.saved_floats(0), multiples(5.0, 64));
    }
    assert_mentions(&workspace.says(&tune).1, &["is damaged", "tried"]);
    assert_eq!(workspace.says(&run).1, "");
}

#[test]
fn a_winner_that_cannot_be_kept_is_still_given() {
    let workspace = workspace();
    workspace.write("cache", "not a folder");
    let (flags, said) = workspace.says(&TUNE.replace(" -- ", " --save out -- "));
    assert!(flags == "-D BLOCK=16\n" && said.contains("cannot be remembered"), "{said}");
    assert_eq!(workspace.saved_floats(0), multiples(3.0, 48));
}
