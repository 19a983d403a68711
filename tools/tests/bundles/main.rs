//! Bundles on the command line, and those of version 1. `tests/gpu` runs them on `sim` and `cuda`.

mod version_1;
#[path = "../support/workspace.rs"]
mod workspace;

use std::{fs, io};

use tegula::runtime::gpu::{self, Device, Value};
use tegula::runtime::{Buffer, Bundle, npy};

use self::workspace::Workspace;

/// The start of a command that would fail if it needed the back end.
const RUN: &str = "TEGULA_BACKEND=absent tegula run";

const SEVERAL: &str = "
    func.func @square(%x: f32) -> f32 {
      %y = arith.mulf %x, %x : f32
      return %y : f32
    }
    func.func @tiles(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }
    func.func private @hidden() { return }
    func.func @store(%to: !tile.ptr<f32>, %x: f32, %n: i32 {tile.divisibility = 4 : i32}) {
      %y = func.call @square(%x) : (f32) -> f32
      tile.store %y, %to : !tile.ptr<f32>
      return
    }";

/// A folder with some sources, `add.bundle` for this processor, and an array that holds 0 to 1499.
fn workspace() -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("add.mlir", include_str!("../../../examples/add.mlir"));
    workspace.write("blur.mlir", include_str!("../../../examples/graph/blur.mlir"));
    workspace.write("several.mlir", SEVERAL);
    npy::write(&workspace.path("x.npy"), &Buffer::from_slice(&[1500], &multiples(1.0)).unwrap()).unwrap();
    workspace.succeeds("tegula compile add.mlir --target cpu --emit bundle -o add.bundle");
    workspace
}

fn multiples(factor: f32) -> Vec<f32> {
    (0..1500u16).map(|value| factor * f32::from(value)).collect()
}

impl Workspace {
    /// Each code of a bundle, as `entry/target`.
    fn codes(&self, name: &str) -> Vec<String> {
        let bundle = Bundle::read(self.path(name)).unwrap();
        bundle.codes().iter().map(|code| format!("{}/{}", code.entry(), code.target())).collect()
    }
}

#[test]
fn a_bundle_runs_with_no_back_end_whatever_its_name() {
    let workspace = workspace();
    let flags = "--grid 2 --repeat 3 --save out --report report.json -- x.npy x.npy x.npy 1500";
    workspace.fails(&format!("{RUN} add.mlir --no-cache {flags}"), 1, &["absent"]);
    for start in [format!("{RUN} add.bundle"), format!("cat add.bundle | {RUN} -"), format!("{RUN} 'é k.mlir'")] {
        workspace.succeeds(&format!("cp add.bundle 'é k.mlir'; rm -rf out; {start} {flags}"));
        assert_eq!(npy::read(&workspace.path("out/arg2.npy")).unwrap().as_slice(), Ok(&multiples(2.0)[..]));
        let report: serde_json::Value = serde_json::from_str(&workspace.read("report.json")).unwrap();
        assert_eq!((report["run_seconds"].as_array().unwrap().len(), &report["target"]), (3, &"cpu".into()));
    }
}

#[test]
fn the_bytes_do_not_depend_on_how_the_targets_are_given_or_compiled() {
    let workspace = workspace();
    let compile = "tegula compile add.mlir --emit bundle --num-warps 2";
    workspace.succeeds(&format!("{compile} --target x86-64-v3,x86-64-v4,aarch64,sm_80,sm_90 --jobs 1 -o a"));
    let targets = "--target sm_90 --target aarch64,sm_80 --target x86-64-v4,sm_90,x86-64-v3";
    workspace.succeeds(&format!("{compile} {targets} --jobs 3 > b && cmp a b"));
    for _ in 0..2 {
        workspace.succeeds(&format!("TEGULA_NO_CACHE=0 TEGULA_CACHE_DIR=$PWD/cache {compile} {targets} | cmp a"));
    }
    assert_eq!(workspace.codes("a"), ["add/aarch64", "add/x86-64-v3", "add/x86-64-v4", "add/sm_80", "add/sm_90"]);
    let bundle = Bundle::read(workspace.path("a")).unwrap();
    assert!(
        bundle.codes().iter().filter_map(|code| code.as_gpu()).all(|code| code.records[0].block == Some([64, 1, 1]))
    );
}

#[test]
fn the_best_code_runs_unless_a_target_is_named() {
    let workspace = workspace();
    let [own, foreign] = if cfg!(target_arch = "x86_64") { ["x86-64-v3", "aarch64"] } else { ["aarch64", "x86-64-v3"] };
    workspace.succeeds("tegula compile add.mlir --target x86-64-v3,aarch64,cpu --emit bundle -o k");
    let run = |flags: &str| format!("{RUN} k {flags} --report report.json -- x.npy x.npy x.npy 8");
    workspace.fails(&run(&format!("--target {foreign}")), 1, &["was compiled for", "but this processor is"]);
    workspace.fails(&run("--target x86-64-v4"), 1, &["no code for x86-64-v4, only for aarch64, cpu, x86-64-v3"]);
    workspace.fails(&run("--device sim"), 1, &["`add` was not compiled for a GPU"]);
    for (flags, expected) in [(String::new(), "cpu"), (format!("--target {own}"), own)] {
        workspace.succeeds(&run(&flags));
        assert!(workspace.read("report.json").contains(&format!(r#""target": "{expected}""#)));
    }
}

#[test]
fn a_functions_attributes_cannot_add_to_the_features_that_are_recorded() {
    let workspace = workspace();
    for attribute in [
        r#"target_cpu = "skylake-avx512""#,
        r#"target_features = #llvm.target_features<["+avx512f"]>"#,
        r#"passthrough = [["target-features", "+avx512f"]]"#,
    ] {
        let body = "%x = affine.vector_load %data[0] : memref<64xf32>, vector<64xf32>
            %y = arith.mulf %x, %x : vector<64xf32>
            affine.vector_store %y, %data[0] : memref<64xf32>, vector<64xf32>
            return";
        workspace.write("f.mlir", format!("func.func @f(%data: memref<64xf32>) attributes {{{attribute}}} {{{body}}}"));
        workspace.succeeds("tegula compile f.mlir --target x86-64-v3 -o f.s && grep ymm f.s && ! grep zmm f.s");
    }
}

#[test]
fn every_public_function_that_can_be_launched_goes_in() {
    let workspace = workspace();
    workspace.succeeds("tegula compile several.mlir --target cpu,sm_80 --emit bundle -o k 2> warnings");
    assert_eq!(workspace.codes("k"), ["square/cpu", "store/cpu", "store/sm_80"]);
    let warnings = workspace.read("warnings");
    let causes = ["`@tiles` cannot be launched: parameter 0", "`@square` cannot be launched on a GPU"];
    assert!(causes.iter().all(|cause| warnings.contains(cause)) && warnings.matches("warning").count() == 2);

    assert_eq!(workspace.run(&format!("{RUN} k --entry square -- -3")).stdout, b"9.0\n");
    workspace.fails(&format!("{RUN} k"), 1, &["2 entries, and none is called `main`", "square, store"]);
    workspace.fails(&format!("{RUN} k --entry hidden"), 1, &["no entry `hidden`"]);
    workspace.fails(&format!("{RUN} k --entry store -- x.npy 1 6"), 1, &["is 6", "promises a multiple of 4"]);
    workspace.fails(&format!("{RUN} k --entry store -- x.npy"), 1, &["takes 3 arguments"]);

    workspace.succeeds("tegula compile several.mlir --entry hidden --target cpu --emit bundle -o k");
    assert_eq!(workspace.codes("k"), ["hidden/cpu"]);
}

#[test]
fn a_files_grid_and_requirements_go_with_it() {
    let workspace = workspace();
    let source = format!("{}// tegula.require %size <= size(%x)\n", include_str!("../../../examples/tunable/add.mlir"));
    workspace.write("tunable.mlir", &source);
    workspace.succeeds("tegula compile tunable.mlir -D BLOCK=256 --target cpu,sm_80 --emit bundle -o k");
    workspace.succeeds("tegula inspect k | grep -F 'cdiv(%size, 256)'");
    for device in ["cpu", "sim"] {
        let run = |flags, size| format!("{RUN} k --device {device} {flags} --save out -- x.npy x.npy x.npy {size}");
        for (flags, added) in [("", 1500), ("--grid 2", 512)] {
            workspace.succeeds(&run(flags, 1500));
            let expected = [&multiples(2.0)[..added], &multiples(1.0)[added..]].concat();
            assert_eq!(npy::read(&workspace.path("out/arg2.npy")).unwrap().as_slice(), Ok(&expected[..]));
            workspace.fails(&run(flags, 1501), 1, &["do not meet the requirement `%size <= size(%x)`"]);
        }
        workspace.fails(&run("", -300), 1, &["`cdiv(%size, 256)` is -1"]);
    }
    for (wrong, expected) in [("size(%xs)", "`@add` has no parameter `%xs`"), ("%x", "`%x` is not an integer")] {
        workspace.write("tunable.mlir", source.replace("size(%x)", wrong));
        workspace.fails("tegula compile tunable.mlir --target cpu --emit bundle -o l", 1, &[expected, "tunable.mlir:"]);
    }
}

#[test]
fn a_helper_that_the_directives_do_not_fit_is_left_out() {
    let workspace = workspace();
    workspace.write("several.mlir", format!("// tegula.require %n > 0\n{SEVERAL}"));
    workspace.succeeds("tegula compile several.mlir --target cpu,sm_80 --emit bundle -o k 2> warnings");
    assert!(workspace.read("warnings").contains("`@square` has no parameter `%n`"));
    let bundle = Bundle::read(workspace.path("k")).unwrap();
    assert!(bundle.entries().eq(["store"]) && bundle.targets().eq(["cpu", "sm_80"]));
    assert_eq!(bundle.contract(None).unwrap().parameter_names, ["to", "x", "n"]);
}

#[test]
fn a_launch_on_addresses_checks_the_requirements_on_numbers() {
    let workspace = workspace();
    workspace.write("several.mlir", format!("// tegula.require %n > 0\n// tegula.require size(%to) > 9\n{SEVERAL}"));
    workspace.succeeds("tegula compile several.mlir --entry store --target sm_80 --emit bundle -o k");
    let device = Device::simulator(80);
    let kernel = Bundle::read(workspace.path("k")).unwrap().load_on(&device, None).unwrap();
    let (stream, to) = (device.stream().unwrap(), device.allocate("to", 4).unwrap());
    let launch = |n: i32| {
        let values = [Value::Address(to.address()), Value::Scalar(2f32.into()), Value::Scalar(n.into())];
        stream.launch(&kernel, &gpu::Launch::new([1; 3]), &values, &mut io::sink())
    };
    launch(4).unwrap();
    assert_eq!(launch(0).unwrap_err().to_string(), "the arguments do not meet the requirement `%n > 0`");
}

#[test]
fn several_files_give_a_folder() {
    let workspace = workspace();
    workspace.succeeds("tegula compile add.mlir blur.mlir --target cpu,aarch64 --autoschedule --emit bundle -o out");
    assert_eq!(workspace.codes("out/add.bundle"), ["add/aarch64", "add/cpu"]);
    assert_eq!(workspace.codes("out/blur.bundle"), ["blur/aarch64", "blur/cpu"]);
}

#[test]
fn each_target_gets_its_own_schedule_or_the_one_given() {
    let workspace = workspace();
    workspace.write("blur.schedule", include_str!("../../../examples/graph/blur.schedule"));
    let compile = |flags: String| {
        let line = format!("cat blur.schedule | tegula compile blur.mlir --emit bundle {flags}");
        Bundle::from_bytes(&workspace.run(&line).stdout).unwrap()
    };
    for flag in ["--autoschedule", "--schedule -"] {
        let [v3, v4] = ["x86-64-v3", "x86-64-v4"].map(|target| compile(format!("{flag} --target {target}")));
        assert!(compile(format!("{flag} --target x86-64-v3,x86-64-v4")) == v3.merge(v4).unwrap(), "{flag}");
    }
}

#[test]
fn what_cannot_be_bundled_is_refused() {
    let workspace = workspace();
    workspace.write("empty.mlir", "");
    workspace
        .write("external.mlir", "func.func private @far()\nfunc.func @f() { func.call @far() : () -> ()\nreturn }");
    for (flags, status, expected) in [
        ("add.mlir --emit bundle -o k", 2, "--target"),
        ("add.mlir --target cpu,sm_80 -o k", 2, "several targets need `--emit bundle`"),
        ("add.mlir --target cpu,aarch64 --emit bundle --num-warps 2 -o k", 2, "`--num-warps` needs a GPU target"),
        ("add.mlir --target cpu --emit bundle > /dev/ptmx", 2, "not written to a terminal"),
        ("add.mlir --target cpu --emit bundle --entry ad -o k", 1, "there is no function `@ad`"),
        ("empty.mlir --target cpu --emit bundle -o k", 1, "there is no function"),
        ("external.mlir --target aarch64 --emit bundle -o k", 1, "`far`, which neither it nor the runtime defines"),
        ("blur.mlir --target sm_80 --emit bundle -o k", 1, "`@blur` becomes a host function"),
        ("several.mlir --entry square --target cpu,sm_90 --emit bundle -o k", 1, "while compiling `@square` for sm_90"),
    ] {
        workspace.fails(&format!("tegula compile {flags}"), status, &[expected]);
    }
}

#[test]
fn what_cannot_apply_to_a_bundle_is_refused() {
    let workspace = workspace();
    let for_gpus = ["--num-warps 2", "--num-stages 2", "--no-bulk-copies", "--block 32", "--shared-bytes 0"];
    let for_all = ["--fast-math", "--no-egraph", "--autoschedule", "--search beam", "--schedule s", "-D N=1"];
    for flag in for_gpus.into_iter().chain(for_all) {
        let expected = format!("`{}` cannot change a bundle", flag.split(' ').next().unwrap());
        workspace.fails(&format!("tegula run add.bundle --device sim {flag}"), 2, &[&expected]);
    }
    workspace.fails("tegula run add.bundle --device interp", 2, &["a bundle has only compiled code"]);
    for tool in [
        "tegula compile add.bundle --target cpu",
        "tegula explore add.bundle --target cpu -o page.html",
        "tegula tune add.bundle",
        "tegula equiv add.mlir add.bundle",
        "tegula-opt add.bundle",
    ] {
        workspace.fails(tool, 1, &["`add.bundle` is a bundle", "only `tegula run` and `tegula inspect`"]);
    }
    workspace.fails("tegula inspect add.mlir", 1, &["it is not a bundle", "--emit bundle"]);
}

#[test]
fn a_file_that_is_not_as_it_was_written_is_refused_by_name() {
    let workspace = workspace();
    let bytes = fs::read(workspace.path("add.bundle")).unwrap();
    let changed = |position: usize| [&bytes[..position], &[bytes[position] ^ 2], &bytes[position + 1..]].concat();
    for (contents, expected) in [
        (Vec::new(), "it is empty"),
        (bytes[..5].to_vec(), "cut short"),
        (bytes[..bytes.len() - 1].to_vec(), "cut short"),
        (changed(12), "is of version 3, but this Tegula reads up to version 2"),
        (changed(bytes.len() / 2), "its checksum is wrong"),
        (bytes.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]), "copy it again as binary data"),
    ] {
        workspace.write("k.bundle", contents);
        for tool in ["run", "inspect"] {
            workspace.fails(&format!("tegula {tool} k.bundle"), 1, &["cannot read `k.bundle`", expected]);
        }
        assert!(Bundle::read(workspace.path("k.bundle")).unwrap_err().to_string().contains(expected));
    }
    assert_eq!(Bundle::read("/dev/zero").unwrap_err().to_string(), "cannot read `/dev/zero`: it is not a bundle");
}

#[test]
fn inspecting_lists_what_a_caller_must_know() {
    let workspace = workspace();
    workspace.succeeds("tegula compile several.mlir --target x86-64-v4,cpu,sm_90 --num-warps 2 --emit bundle -o k");
    workspace.succeeds("TEGULA_BACKEND=absent tegula inspect - < k > listing");
    let listing = workspace.read("listing").split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in [
        "version 1 square for cpu:",
        "signature square(f32) results f32",
        "signature store(ptr<f32>, f32, i32) multiples argument 2 of 4",
        "architecture x86_64 features sse3",
        "avx512dq avx512vl runs here",
        "runs here yes, and it is the best code",
        "blocks of 64 x 1 x 1 threads, with 0 bytes of dynamic shared memory architecture sm_90a",
    ] {
        assert!(listing.contains(expected), "{expected}\n{listing}");
    }
}
