//! Every tool takes a file that names its sizes.

use tegula::runtime::Buffer;

use crate::{assert_mentions, multiples, workspace};

#[test]
fn every_tool_takes_the_defaults_or_a_definition() {
    let workspace = workspace();
    for tool in ["tegula-opt", "tegula compile --target cpu --emit tile", "tegula explore -p cse"] {
        assert_mentions(&workspace.says(&format!("{tool} add.mlir")).0, &["1024xf32"]);
        assert_mentions(&workspace.says(&format!("{tool} add.mlir -D BLOCK=1 -DBLOCK=96")).0, &["96xf32"]);
        workspace.fails(&format!("{tool} add.mlir -D BLOKC=96"), 1, &["no constant `BLOKC`", "did you mean `BLOCK`?"]);
        workspace.fails(&format!("{tool} add.mlir -D BLOCK"), 2, &["-D BLOCK=64"]);
    }
    assert_mentions(&workspace.says("tegula reduce add.mlir -D BLOCK=96 --test 'grep -q 96x'").0, &["96x"]);
    assert_mentions(&workspace.says("tegula equiv plain.mlir add.mlir -D BLOCK=1024").0, &["unchanged"]);
    workspace.fails("tegula equiv plain.mlir plain.mlir -D BLOCK=1", 1, &["// tegula.constant BLOCK = 1"]);
}

#[test]
fn the_grid_follows_the_sizes_on_every_device() {
    let workspace = workspace();
    for device in ["cpu", "interp", "sim"] {
        workspace.says(&format!(
            "tegula run add.mlir --device {device} -D BLOCK=128 --save out -- 1500.npy 1500.npy 1500.npy 1500"
        ));
        assert_eq!(workspace.saved_floats(2), multiples(2.0, 1500));
        workspace.says(&format!("tegula run - --device {device} --save out -- 64.npy 3 < scale.ttir"));
        assert_eq!(workspace.saved_floats(0), multiples(3.0, 64));
    }
    workspace.says("tegula run scale.ttir --grid 1 --save out -- 64.npy 0");
    assert_eq!(workspace.saved_floats(0)[31..33], [0.0, 32.0]);
}

#[test]
fn errors_show_the_file_as_it_was_written() {
    let workspace = workspace();
    let shown = ["scale.ttir:2:", "size(%x) % BLOCK == 0", "requirement is not met", "with BLOCK = 32"];
    workspace.fails("tegula run scale.ttir -- 48.npy 3", 1, &shown);
    workspace.fails("tegula compile matmul_f16.mlir --target sm_80 -D BM=256 -D BN=256", 1, &["BM * BN <= 32768"]);
    workspace.fails("tegula-opt moody.mlir -D MOOD=5", 1, &["moody.mlir:14:", "with MOOD = 5"]);
    workspace.fails(
        "tegula run add.mlir --device interp -- 64.npy 64.npy 64.npy 65",
        1,
        &["tile.load %x_pointers", "${BLOCK}"],
    );
}

#[test]
fn a_tuned_bundle_is_one_command_away() {
    let workspace = workspace();
    let [a, b] = [7, 5].map(|period| Vec::from_iter((0..40 * 40).map(|at| (at % period) as f32)));
    let product: Vec<f32> =
        (0..1600).map(|at| (0..40).map(|k| a[at / 40 * 40 + k] * b[k * 40 + at % 40]).sum()).collect();
    for (name, elements) in [("a.npy", &a), ("b.npy", &b)] {
        workspace.save(name, Buffer::from_slice(&[40, 40], elements).unwrap());
    }
    let arguments = "--save out -- a.npy b.npy a.npy 40 40 40";
    let (flags, said) = workspace
        .says(&format!("tegula tune matmul.mlir -D BM=16 --fast-math --candidates 3 --budget 600 {arguments}"));
    assert_mentions(&said, &["tried 3 candidates, as many as `--candidates` allows", "its grid is 3,1,1"]);
    assert!(flags.starts_with("-D BM=16 -D BN=") && flags.ends_with(" --fast-math\n") && !said.contains("wrong"));
    assert_eq!(workspace.saved_floats(2), product);
    workspace.says(&format!("rm -r out && tegula compile matmul.mlir --target cpu --emit bundle -o tuned {flags}"));
    workspace.says(&format!("tegula run tuned {arguments}"));
    assert_eq!(workspace.saved_floats(2), product);
}

#[test]
fn what_cannot_be_tuned_is_refused() {
    let workspace = workspace();
    let tune = |flags: &str| format!("tegula tune {flags} -- 64.npy 64.npy 64.npy 64");
    workspace.fails(&tune("plain.mlir"), 1, &["no sizes left", "// tegula.constant BLOCK =", "${BLOCK}"]);
    workspace.fails(&tune("add.mlir -D BLOCK=64"), 1, &["no sizes left"]);
    workspace.fails(&tune("add.mlir --expect nowhere"), 1, &["`nowhere` has no file"]);
    workspace.succeeds("mkdir other && cp 48.npy other/arg2.npy");
    workspace.fails(
        &tune("add.mlir --expect other"),
        1,
        &["holds f32 of shape [48], but argument 2 is f32 of shape [64]"],
    );
    for flags in ["--rtol=-1", "--rtol nan", "--time-limit 0", "--untuned", "--device sim", "--candidates 0"] {
        workspace.fails(&tune(&format!("add.mlir {flags}")), 2, &[]);
    }
    workspace.fails("tegula tune scale.ttir -- 1500.npy 2", 1, &["no candidate meets the requirements"]);
}
